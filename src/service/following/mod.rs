//! Keeps the targets at work, and carries what they see over to the plans.

mod health;

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

pub use self::health::Targets;
use super::state::{Followed, Term};
use crate::{
    delivery::Entries,
    model::UserName,
    runtime::{Phase, Turn},
    targets::Observed,
};

/// A change of nodes writes its plans anew with all of their nodes. So the pause between two, unless
/// someone is waiting, grows with the cluster.
const PAUSE_PER_NODE: Duration = Duration::from_micros(500);

pub fn start(term: &Arc<Term>) {
    for followed in term.targets.all() {
        let kind = followed.target.kind();
        let target = followed.target.clone();
        term.supervise(format!("the target {kind}"), move |term| {
            let target = target.clone();
            async move { target.work(&term.store, &|| term.now()).await }
        });
        let followed = followed.clone();
        term.supervise(format!("observing the target {kind}"), move |term| {
            keep_observing(term, followed.clone())
        });
    }
}

async fn keep_observing(term: Arc<Term>, followed: Arc<Followed>) -> anyhow::Result<()> {
    let mut pause = Duration::ZERO;
    loop {
        let news = async {
            sleep(pause).await;
            followed.target.changed().await;
        };
        tokio::select! {
            () = followed.look.wanted() => {}
            () = news => {}
        }
        let _round = followed.look.begin();
        let Observed { nodes, entries } = followed.target.observe().await;
        pause = PAUSE_PER_NODE * nodes.as_ref().map_or(0, |nodes| nodes.all.len() as u32);
        if let Some(nodes) = nodes {
            *followed.nodes.write() = Some(nodes.into());
            term.deal.ask();
        }
        try_other_nodes(&term, &followed);
        take_in(&term, entries).await?;
    }
}

/// A slot that is at risk may go to other nodes once its work has left.
fn try_other_nodes(term: &Term, followed: &Followed) {
    for owed in followed.owed().plans.values().filter(|owed| owed.has_risk()) {
        if let Some(plan) = term.plans.get(&owed.name) {
            plan.owner.tell(|state, turn| state.look_at_work(turn.now));
        }
    }
}

async fn take_in(term: &Term, entries: Entries) -> anyhow::Result<()> {
    let Entries { rows, warnings, idle } = entries;
    let mut turn = Turn::at(term.now());
    turn.rows().append(rows);
    for warning in warnings {
        turn.record(&UserName::SERVER, warning);
    }
    term.commit(turn).await?;
    for id in idle {
        // By the time that a plan is loaded, the slot may be in use.
        if let Some(plan) = term.owner_of(id).await?
            && plan.owner.phase() == Phase::Serving
        {
            plan.out_of_lull().await;
            plan.owner.tell(move |state, turn| state.release_idle(id, turn));
        }
    }
    Ok(())
}
