//! Keeps the plans in line with their targets' nodes.

use std::{sync::Arc, time::Duration};

use super::{Manner, proposal::Wanted, reconfiguring::reconfigure};
use crate::{
    delivery::next_deal,
    model::{Caller, Timestamp},
    service::state::Term,
};

const AFTER_A_FAILURE: Duration = Duration::from_secs(1);

/// It deals when it is asked to, and when capacity to come falls due or ends.
pub async fn keep_dealing(term: Arc<Term>) -> anyhow::Result<()> {
    let manner = Manner { force: true, ..Manner::default() };
    let mut last_failure = None;
    loop {
        let round = term.deal.begin();
        let last_deal = term.now();
        let outcome = reconfigure(&term, &Caller::SERVER, manner, |_| Ok(Wanted::Deal)).await;
        drop(round);
        let failure = outcome.err().map(|error| error.to_string());
        if let Some(cause) = &failure
            && failure != last_failure
        {
            tracing::error!("the plans cannot take in a change of nodes: {cause}");
        }
        last_failure = failure;
        tokio::select! {
            () = term.deal.wanted() => {}
            () = time_calls_for_a_deal(&term, last_deal) => {}
            () = tokio::time::sleep(AFTER_A_FAILURE), if last_failure.is_some() => {}
        }
    }
}

async fn time_calls_for_a_deal(term: &Term, last_deal: Timestamp) {
    let mut catalogs = term.catalog.watch();
    loop {
        let plans = catalogs.borrow_and_update().plans.clone();
        let due = plans.values().map(|plan| next_deal(&plan.settings, last_deal)).min();
        tokio::select! {
            () = term.clock.reaches(due.unwrap_or(Timestamp::MAX), last_deal) => return,
            _ = catalogs.changed() => {}
        }
    }
}
