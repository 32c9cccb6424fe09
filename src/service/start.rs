//! Putting a term together, once the lease has been taken.

use std::{convert::Infallible, sync::Arc, time::Duration};

use futures_util::future::join_all;

use super::{
    Manner, Result, Settings, Tokens, following, history, settings,
    state::{Surroundings, Term},
    webhooks,
};
use crate::{
    model::{Caller, Configuration, PlanName, PlanSettings, Role, TokenHash, UserName},
    runtime::{Committer, Failure, Lead, Tasks},
    store::Tenure,
    wire::TokenRequest,
};

/// A server is ready once all of its plans are. But none must be kept waiting by a large one, so
/// on a database that has had many reservations it soon opens anyway.
const MANY_RESERVATIONS: i64 = 10_000;
const WAIT_FOR_LARGE_PLANS: Duration = Duration::from_millis(100);
const WAIT_FOR_SMALL_PLANS: Duration = Duration::from_secs(10);

/// What a server makes sure of whenever it takes the lead.
#[derive(Debug, Clone)]
pub struct Bootstrap {
    /// Becomes an administrator's token, unless it is known, be it as a revoked one.
    pub admin_token: TokenHash,
    /// Becomes the plan `default`, on a database that has never had a plan.
    pub default_plan: PlanSettings,
}

/// Leads until the database or the lead is lost.
pub async fn term(
    surroundings: Surroundings,
    bootstrap: Bootstrap,
    lead: Lead<Term>,
    tenure: Tenure,
) -> std::result::Result<Infallible, Failure> {
    let Surroundings { store, clock, .. } = &surroundings;
    let (writer, mut loaded) = store.lead(clock.now()).await?;
    clock.go_on_from(loaded.last_event_at);
    // Be it long revoked, it must not be taken for a new one.
    loaded.tokens.extend(store.token_with(bootstrap.admin_token).await?);
    let has_many = loaded.last_reservation.0 > MANY_RESERVATIONS;
    let patience = if has_many { WAIT_FOR_LARGE_PLANS } else { WAIT_FOR_SMALL_PLANS };
    let fenced = writer.fenced();
    let (committer, commits) = Committer::new(writer, tenure.clone());
    let (tasks, _lifetime) = Tasks::new();
    let term = Term::start(surroundings, loaded, tenure.clone(), committer, fenced, tasks);
    following::start(&term);
    term.supervise("dealing out nodes", settings::keep_dealing);

    let opening = async {
        if let Err(error) = make_sure_of(bootstrap, &term).await {
            tracing::error!("the first token and plan could not be made: {error}");
            return Failure::Fault;
        }
        let plans = term.plans.all();
        let ready = join_all(plans.iter().map(|plan| plan.ready()));
        let _ = tokio::time::timeout(patience, ready).await;
        term.supervise("writing out series", history::keep_series_written_out);
        term.supervise("feeding webhooks", webhooks::keep_fed);
        tracing::info!(epoch = term.fenced.epoch(), "leading");
        lead.open(term.clone(), tenure);
        std::future::pending().await
    };
    tokio::select! {
        biased;
        Err(error) = commits.run(&term) => Err(error.into()),
        failure = opening => Err(failure),
    }
}

async fn make_sure_of(bootstrap: Bootstrap, term: &Arc<Term>) -> Result<()> {
    let catalog = term.catalog.now();
    if catalog.tokens.with_hash(&bootstrap.admin_token).is_none() {
        let request = TokenRequest {
            user: Some(UserName::ADMIN),
            role: Role::Admin,
            name: "the admin-token file".parse().ok(),
            ..TokenRequest::default()
        };
        let tokens = Tokens { term: term.clone() };
        tokens.add(&Caller::SERVER, request, bootstrap.admin_token).await?;
    }
    if catalog.plans.is_empty() && catalog.removed_plans.is_empty() {
        let plans = [(PlanName::default(), bootstrap.default_plan)].into();
        let configuration = Configuration { plans, ..Configuration::default() };
        let settings = Settings { term: term.clone() };
        settings.apply(Caller::SERVER, configuration, Manner::default()).await?;
    }
    Ok(())
}
