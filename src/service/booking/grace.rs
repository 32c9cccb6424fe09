//! Where borrowers would have to leave, the earliest start is now plus their grace period.

use crate::{
    delivery::displaces_borrowers,
    model::{Allocation, Terms, Timestamp},
    plan::{Moment, Plan},
    service::state::Term,
};

/// Whom new room has to wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delay {
    Nobody,
    Borrowers,
}

impl Delay {
    pub fn moment(self, plan: &Plan, now: Timestamp) -> Moment {
        match self {
            Self::Nobody => Moment::at(now),
            Self::Borrowers => Moment { now, not_before: now + plan.settings().grace },
        }
    }
}

pub fn delay_for(term: &Term, plan: &Plan, terms: &Terms, now: Timestamp) -> Delay {
    judge(term, plan, terms, now, || plan.preview(terms, now)).unwrap_or(Delay::Nobody)
}

/// `None` if it takes a longer search to tell.
pub fn delay_for_quickly(term: &Term, plan: &Plan, terms: &Terms, now: Timestamp) -> Option<Delay> {
    judge(term, plan, terms, now, || plan.preview_quickly(terms, now))
}

fn judge(
    term: &Term,
    plan: &Plan,
    terms: &Terms,
    now: Timestamp,
    preview: impl FnOnce() -> Option<Allocation>,
) -> Option<Delay> {
    let settings = plan.settings();
    let Some(followed) = term.targets.of(settings.target.kind()) else {
        return Some(Delay::Nobody);
    };
    let node_use = followed.target.node_use();
    if terms.earliest_start >= now + settings.grace || node_use.lock().borrowed.is_empty() {
        return Some(Delay::Nobody);
    }
    let allocation = preview()?;
    let nodes = followed.nodes.read().clone().unwrap_or_default();
    let borrowed = node_use.lock().borrowed.clone();
    let displaces = displaces_borrowers(plan, terms, &allocation, &nodes, &borrowed, now);
    Some(if displaces { Delay::Borrowers } else { Delay::Nobody })
}
