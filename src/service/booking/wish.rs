//! From what a caller wishes to what their plan is asked, if they may ask it.

use std::sync::Arc;

use super::{
    edit::{self, Edit},
    rights::{may_ask, may_change},
};
use crate::{
    model::{
        Caller, Idempotency, Interval, Request, Reservation, ReservationId, Terms, Timestamp,
        UserName, Versions, Window, YarnId,
    },
    plan::{Petition, Plan},
    runtime::Lock,
    service::{Error, Result, state::Term},
    targets::{self, Booker, Unsuited},
};

pub struct Wish {
    pub caller: Caller,
    pub aim: Aim,
    pub key: Option<Idempotency>,
    /// On its key or YARN id. It is held until the outcome is known to everyone.
    pub lock: Option<Lock>,
}

pub enum Aim {
    Book { request: Request, yarn_id: Option<YarnId> },
    Change { id: ReservationId, edit: Edit, version: Option<Versions> },
}

/// What is to be done for a wish, in a plan as it is.
#[expect(clippy::large_enum_variant, reason = "nearly all are asks")]
pub enum Step {
    Petition(Petition),
    /// The plan need not be asked.
    Decided(Decided),
}

pub enum Decided {
    Made(Arc<Reservation>),
    /// The reservation to be changed is long over, or never was.
    NotInPlan,
}

/// A portal that books for everyone with one token is not slowed by one user's hard requests.
pub fn asker(caller: &Caller, request: &Request) -> UserName {
    match &request.owner {
        Some(owner) if caller.is_admin() => owner.clone(),
        _ => caller.user.clone(),
    }
}

/// The terms of a new request, if the caller may make it.
pub fn new_terms(
    term: &Term,
    caller: &Caller,
    request: &Request,
    plan: &Plan,
    now: Timestamp,
) -> Result<Terms> {
    let mut terms = request.settle(plan.settings(), &caller.user, now)?;
    may_ask(&term.catalog.now(), caller, &terms, plan.settings().max_priority)?;
    complete_for_target(term, caller, plan, &mut terms, None)?;
    Ok(terms)
}

fn complete_for_target(
    term: &Term,
    caller: &Caller,
    plan: &Plan,
    terms: &mut Terms,
    before: Option<&Terms>,
) -> Result<()> {
    let settings = plan.settings();
    let booker = Booker { caller, groups: &term.catalog.now().groups };
    let outcome = match term.targets.of(settings.target.kind()) {
        Some(followed) => followed.target.complete(terms, before, settings, booker),
        None => targets::needs_nothing(terms),
    };
    outcome.map_err(|unsuited| match unsuited {
        Unsuited::Invalid(invalid) => invalid.into(),
        Unsuited::Forbidden(why) => Error::Forbidden(why),
    })
}

impl Wish {
    /// Whose time it takes.
    pub fn asker(&self) -> UserName {
        match &self.aim {
            Aim::Book { request, .. } => asker(&self.caller, request),
            Aim::Change { .. } => self.caller.user.clone(),
        }
    }

    /// The reservation that it would change.
    pub fn subject(&self) -> Option<ReservationId> {
        match self.aim {
            Aim::Book { .. } => None,
            Aim::Change { id, .. } => Some(id),
        }
    }

    /// `takes` is shown the terms for which it would take new room, if any.
    pub fn read(
        &self,
        term: &Term,
        plan: &Plan,
        now: Timestamp,
        takes: impl FnOnce(&Terms),
    ) -> Result<Step> {
        match &self.aim {
            Aim::Book { request, yarn_id } => {
                let mut terms = new_terms(term, &self.caller, request, plan, now)?;
                terms.yarn_id = *yarn_id;
                takes(&terms);
                let id = term.index.next_id();
                Ok(Step::Petition(Petition::Book { id, terms, within: request.within() }))
            }
            Aim::Change { id, edit, version } => {
                let Some(old) = plan.reservation(*id) else {
                    return Ok(Step::Decided(Decided::NotInPlan));
                };
                may_change(&term.catalog.now(), &self.caller, old)?;
                if !old.is_live(now) {
                    if edit.ends() {
                        return Ok(Step::Decided(Decided::Made(old.clone())));
                    }
                    return Err(edit::over(old, now));
                }
                edit::check_is_own_to_change(old)?;
                Error::unless_current(*version, old.version)?;
                Ok(Step::Petition(self.read_edit(term, plan, old, edit, now, takes)?))
            }
        }
    }

    fn read_edit(
        &self,
        term: &Term,
        plan: &Plan,
        old: &Reservation,
        edit: &Edit,
        now: Timestamp,
        takes: impl FnOnce(&Terms),
    ) -> Result<Petition> {
        let id = old.id;
        let take_if_allowed = |terms: &Terms| {
            let max_priority = plan.settings().max_priority.max(old.terms.priority);
            may_ask(&term.catalog.now(), &self.caller, terms, max_priority)?;
            takes(terms);
            Result::Ok(())
        };
        let update = |terms| Petition::Update { id, terms, within: Interval::ALWAYS };
        Ok(match *edit {
            Edit::Cancel => Petition::Cancel { id, reason: None },
            Edit::Release if old.is_running(now) => Petition::Release { id, reason: None },
            Edit::Release => return Err(edit::not_running(old, now)),
            Edit::Skip(key) => update(edit::except(old, key, None)?),
            Edit::Resize(resize) => {
                take_if_allowed(&old.terms)?;
                Petition::Resize { id, resize }
            }
            Edit::Move(key, earliest_start, deadline) => {
                let deadline = deadline.unwrap_or(earliest_start + old.terms.window().length());
                let window = Window { earliest_start, deadline };
                let terms = edit::except(old, key, Some(window))?;
                take_if_allowed(&terms.once_within(window.into()))?;
                update(terms)
            }
            Edit::Replace(ref request) => {
                let mut terms = edit::replaced(plan.settings(), old, (**request).clone(), now)?;
                complete_for_target(term, &self.caller, plan, &mut terms, Some(&old.terms))?;
                take_if_allowed(&terms)?;
                Petition::Update { id, terms, within: request.within() }
            }
        })
    }
}
