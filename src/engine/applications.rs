//! Submitting, steering and reading applications, and who may do so.

use std::sync::Arc;

use super::{
    Conflict, Engine, Error, Result, Turn, keys,
    scheduling::{Scheduling, Topic},
};
use crate::{
    model::{
        Caller, Duration, Groups, Idempotency, IdempotencyKey, Invalid, PlanName, Principal,
        QueuePath, Reservation, ReservationId, Resources, TokenHash,
        cluster::{
            Account, Application, ApplicationId, ApplicationRequest, Attempt, Container,
            ContainerId, Trimmed, Waiting,
        },
    },
    plan,
    scheduler::{Answer, Wishes},
    store::{ApplicationFilter, Listed},
};

/// An application, with what only some callers or some calls get.
pub struct Described {
    pub application: Application,
    /// Whether the caller may see its command and environment.
    pub is_open: bool,
    pub waiting: Option<Waiting>,
    pub attempts: Vec<Attempt>,
    pub trimmed: Vec<Trimmed>,
    pub token: Option<String>,
}

pub enum ApplicationChange {
    Kill,
    Amend { queue: Option<QueuePath>, priority: Option<i32> },
}

impl Scheduling {
    fn lists(&self, list: &[Principal], caller: &Caller) -> bool {
        let none = Groups::new();
        let groups = self.snapshot.as_ref().map_or(&none, |snapshot| &snapshot.settings.groups);
        list.iter().any(|entry| entry.includes(&caller.user, groups))
    }

    fn administers(&self, caller: &Caller, queue: &QueuePath) -> bool {
        caller.is_admin()
            || self
                .scheduler
                .lineage(queue)
                .any(|(settings, _)| self.lists(&settings.administer, caller))
    }

    /// The nearest list decides, so closing a leaf closes it. A plan's queue is for those who may book.
    fn may_submit(&self, caller: &Caller, queue: &QueuePath) -> bool {
        let listed =
            self.scheduler.lineage(queue).find_map(|(settings, _)| settings.submit.as_ref());
        let plan = self
            .scheduler
            .lineage(queue)
            .find_map(|(_, plan)| self.snapshot.as_ref()?.plans.get(plan?));
        let may_book = plan.is_none_or(|plan| {
            self.lists(plan.settings.access.bookers(), caller)
                || self.lists(&plan.settings.access.administer, caller)
        });
        self.administers(caller, queue)
            || (may_book && listed.is_none_or(|list| self.lists(list, caller)))
    }

    fn check_may_submit(&self, caller: &Caller, queue: &QueuePath) -> Result<()> {
        Error::unless(self.may_submit(caller, queue), || {
            format!("{} may not submit to queue {queue}", caller.user)
        })
    }

    fn allowed_priority(&self, caller: &Caller, queue: &QueuePath, wanted: i32) -> i32 {
        let most = self.scheduler.lineage(queue).find_map(|(settings, _)| settings.max_priority);
        if self.administers(caller, queue) { wanted } else { wanted.min(most.unwrap_or(0)) }
    }

    fn submit(
        &mut self,
        caller: &Caller,
        mut request: ApplicationRequest,
        queue: &QueuePath,
        key: Option<Idempotency>,
        turn: &mut Turn,
    ) -> Result<(ApplicationId, Vec<Trimmed>)> {
        if request.reservation.is_none() {
            self.check_may_submit(caller, queue)?;
        }
        request.priority = self.allowed_priority(caller, queue, request.priority);
        let unmapped = if caller.is_admin() { Account::Worker } else { Account::Unmapped };
        let account = self.accounts.get(&caller.user).cloned().map_or(unmapped, Account::Mapped);
        let reservation = request.reservation;
        let (id, trimmed) = self.scheduler.on_behalf_of(caller.user.clone(), |scheduler| {
            scheduler.submit(caller.user.clone(), account, request, queue, crate::random_bytes())
        })?;
        // Only now, so that news of its end cannot reach the scheduler before the application.
        self.relay.newly_awaited().extend(reservation);
        if let Some(key) = key {
            self.keys.insert(&caller.user, &key, id, turn.now);
            turn.rows().keys.push((id, key));
        }
        Ok((id, trimmed))
    }

    fn describe(&mut self, caller: &Caller, application: Application) -> Described {
        let (is_open, waiting) = (
            caller.is_admin() || application.owner == caller.user,
            self.scheduler.why_waiting(application.id),
        );
        Described {
            application,
            is_open,
            waiting,
            attempts: Vec::new(),
            trimmed: Vec::new(),
            token: None,
        }
    }
}

impl Engine {
    /// A repeat with the same key submits nothing, and gets the first application as it is now.
    pub async fn submit(
        &self,
        caller: Caller,
        request: ApplicationRequest,
        key: Option<IdempotencyKey>,
    ) -> Result<Described> {
        let key = keys::tie(key, &request);
        let request = request.settle()?;
        let queue = match request.reservation {
            Some(id) => self.plan_queue(&caller, id, &request).await,
            None => Ok(request
                .queue
                .clone()
                .unwrap_or_else(|| QueuePath::root().child(PlanName::default()))),
        };
        let submitter = caller.clone();
        let submitting = self.schedule(move |scheduling, turn| {
            let is_outside = request.outside_driver;
            let (id, trimmed) = match scheduling.keys.outcome(&submitter.user, key.as_ref())? {
                // Its reservation may be over by now, so it needs no queue.
                Some(id) => (id, Vec::new()),
                None => scheduling.submit(&submitter, request, &queue?, key, turn)?,
            };
            let token = if is_outside { scheduling.scheduler.driver_token(id) } else { None };
            Ok((id, trimmed, token))
        });
        let (id, trimmed, token) = submitting.await?;
        Ok(Described { trimmed, token, ..self.application(&caller, id).await? })
    }

    /// The queue of a reservation's plan, if the caller may run this on it.
    async fn plan_queue(
        &self,
        caller: &Caller,
        id: ReservationId,
        request: &ApplicationRequest,
    ) -> Result<QueuePath> {
        let (caller, ask) = (caller.clone(), request.own_ask().cloned());
        let field = request.own_field();
        self.plan(move |planning, turn| {
            let wrong = |detail: String| Error::from(Invalid::new("reservation", detail));
            let found =
                plan::find(&planning.plans, id).filter(|(_, found)| found.is_live(turn.now));
            let (plan, reservation) = found.ok_or_else(|| {
                wrong(format!("there is no reservation {id} that is running or still to come"))
            })?;
            let terms = &reservation.terms;
            let is_named = terms
                .shared_with
                .iter()
                .any(|entry| entry.includes(&caller.user, &planning.groups));
            Error::unless(terms.owner == caller.user || is_named, || {
                format!("reservation {id} is for its owner and those whom the owner names")
            })?;
            if let Some(ask) =
                ask.filter(|ask| !could_hold(reservation, &ask.resources, ask.gang.unwrap_or(1)))
            {
                let detail = format!(
                    "{field}: reservation {id} does not hold {} x {} at once",
                    ask.gang.unwrap_or(1),
                    ask.resources
                );
                return Err(Error::Conflict(Conflict::NeverFits, detail));
            }
            plan.settings().queue(&terms.plan).ok_or_else(|| {
                wrong(format!(
                    "plan {} does not have the target builtin, so nothing runs in it here",
                    terms.plan
                ))
            })
        })
        .await
    }

    /// Killing what is already over changes nothing, and is no error.
    pub async fn change_application(
        &self,
        caller: Caller,
        id: ApplicationId,
        change: ApplicationChange,
    ) -> Result<Described> {
        let (stored, changer) = (self.stored_application(id).await?, caller.clone());
        let changing = self.schedule(move |scheduling, _| {
            let live = scheduling.scheduler.application(id).map(|live| live.queue.clone());
            let may_change = stored.owner == changer.user
                || scheduling.administers(&changer, live.as_ref().unwrap_or(&stored.queue));
            Error::unless(may_change, || format!("application {id} belongs to another user"))?;
            let by = changer.user.clone();
            match (change, live) {
                (ApplicationChange::Kill, None) => Ok(()),
                (ApplicationChange::Kill, _) => {
                    Ok(scheduling.scheduler.on_behalf_of(by, |scheduler| {
                        scheduler.kill(id, format!("killed by {}", changer.user))
                    })?)
                }
                (_, None) => Err(Error::Conflict(
                    Conflict::Over,
                    format!("application {id} is over, and cannot change"),
                )),
                (ApplicationChange::Amend { queue, priority }, Some(current)) => {
                    if let Some(queue) = queue.as_ref().filter(|queue| **queue != current) {
                        scheduling.check_may_submit(&changer, queue)?;
                        scheduling
                            .scheduler
                            .on_behalf_of(by, |scheduler| scheduler.move_to(id, queue))?;
                    }
                    let wanted = priority.or(queue.as_ref().map(|_| stored.priority));
                    let allowed = wanted.map(|wanted| {
                        scheduling.allowed_priority(
                            &changer,
                            queue.as_ref().unwrap_or(&current),
                            wanted,
                        )
                    });
                    Ok(allowed.map_or(Ok(()), |priority| {
                        scheduling.scheduler.set_priority(id, priority)
                    })?)
                }
            }
        });
        changing.await?;
        self.application(&caller, id).await
    }

    pub(super) async fn stored_application(&self, id: ApplicationId) -> Result<Application> {
        self.store().application(id).await?.ok_or_else(|| Error::not_found("application", id))
    }

    pub async fn application(&self, caller: &Caller, id: ApplicationId) -> Result<Described> {
        let (application, caller) = (self.stored_application(id).await?, caller.clone());
        let has_attempts = application.attempt > 1 || application.reason.is_some();
        let describing = self.schedule(move |scheduling, _| {
            let is_shown = application.owner == caller.user
                || scheduling.may_submit(&caller, &application.queue);
            Error::unless(is_shown, || format!("application {id} belongs to another user"))?;
            Ok(scheduling.describe(&caller, application))
        });
        let described = describing.await?;
        Ok(Described {
            attempts: if has_attempts { self.store().attempts(id).await? } else { Vec::new() },
            ..described
        })
    }

    /// The caller's own, and all in the queues that the caller may submit to.
    pub async fn applications(
        &self,
        caller: Caller,
        filter: &ApplicationFilter,
    ) -> Result<Listed<Described>> {
        let viewer = caller.clone();
        let shown = self.schedule(move |scheduling, _| {
            Ok(scheduling
                .scheduler
                .paths()
                .filter(|path| !viewer.is_admin() && scheduling.may_submit(&viewer, path))
                .cloned()
                .collect::<Vec<_>>())
        });
        let shown = shown.await?;
        let found = self
            .store()
            .applications(filter, (!caller.is_admin()).then_some((&caller.user, &shown[..])))
            .await?;
        self.schedule(move |scheduling, _| Ok(found.map(|one| scheduling.describe(&caller, one))))
            .await
    }

    pub async fn containers(
        &self,
        caller: &Caller,
        id: ApplicationId,
        after: Option<ContainerId>,
        limit: u32,
    ) -> Result<Vec<Container>> {
        self.application(caller, id).await?;
        Ok(self.store().containers(id, after, limit).await?)
    }

    pub async fn allocate(
        &self,
        token: &str,
        id: ApplicationId,
        wishes: Wishes,
        wait: Duration,
    ) -> Result<Arc<Answer>> {
        let (token, sequence, is_last) =
            (TokenHash::of(token), wishes.sequence, wishes.finish.is_some());
        let check = move |scheduling: &Scheduling| match scheduling.scheduler.is_driver(id, token) {
            true => Ok(()),
            false => Err(Error::NOT_THE_DRIVER),
        };
        self.poll(
            Topic::Application(id),
            wait,
            move |scheduling| {
                check(scheduling).and_then(|()| Ok(scheduling.scheduler.allocate(id, wishes)?))
            },
            move |scheduling, is_up| match is_last && scheduling.scheduler.application(id).is_none()
            {
                true => Ok(Some(Arc::default())),
                false => check(scheduling)
                    .and_then(|()| Ok(scheduling.scheduler.answer(id, sequence, is_up)?)),
            },
        )
        .await
    }
}

/// Whether all of its stages together have so many containers' worth.
fn could_hold(reservation: &Reservation, size: &Resources, count: u32) -> bool {
    let mut left = Resources::default();
    reservation
        .terms
        .stages
        .iter()
        .for_each(|stage| left.add_times(&stage.resources, stage.containers.into()));
    left.add_times(size, -i64::from(count));
    left.iter().all(|(_, amount)| amount >= 0)
}
