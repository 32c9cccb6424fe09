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
    if !settings.target.delivers() || terms.earliest_start >= now + settings.grace {
        return Some(Delay::Nobody);
    }
    let workload = term.targets.workload_of(plan);
    let displaces =
        !workload.is_empty() && displaces_borrowers(plan, terms, preview()?, &workload, now);
    Some(if displaces { Delay::Borrowers } else { Delay::Nobody })
}
