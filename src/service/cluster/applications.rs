//! Submitting, steering and reading applications, and who may do so.

use std::sync::Arc;

use crate::{
    model::{
        Caller, Duration, Idempotency, IdempotencyKey, Invalid, PlanName, QueuePath, Reservation,
        ReservationId, Resources, Timestamp, TokenHash,
        cluster::{
            Account, Application, ApplicationId, ApplicationRequest, Attempt, Container,
            ContainerId, Trimmed, Waiting,
        },
    },
    runtime::Turn,
    scheduler::{Answer, Wishes},
    service::{
        Conflict, Error, Result,
        state::{Scheduling, Term, Topic, tie},
    },
    store::{ApplicationFilter, Listed},
};

pub struct Applications {
    pub(in crate::service) term: Arc<Term>,
}

/// An application, with what only some callers or some calls get.
pub struct Described {
    pub application: Application,
    /// Whether the caller may see its command and environment.
    pub is_open: bool,
    pub waiting: Option<Waiting>,
    pub safe_until: Option<Timestamp>,
    pub attempts: Vec<Attempt>,
    pub trimmed: Vec<Trimmed>,
    pub token: Option<String>,
}

pub enum ApplicationChange {
    Kill,
    Amend { queue: Option<QueuePath>, priority: Option<i32> },
}

impl Scheduling {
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
            self.check_may_book(caller, queue, &request)?;
        }
        request.priority = self.allowed_priority(caller, queue, request.priority);
        let unmapped = if caller.is_admin() { Account::Worker } else { Account::Unmapped };
        let account = self.term.catalog.now().accounts.get(&caller.user).cloned();
        let account = account.map_or(unmapped, Account::Mapped);
        let reservation = request.reservation;
        let (id, trimmed) = self.scheduler.on_behalf_of(caller.user.clone(), |scheduler| {
            scheduler.submit(caller.user.clone(), account, request, queue, crate::random_bytes())
        })?;
        // Only now, so that news of its end cannot reach the scheduler before the application.
        if let Some(reservation) = reservation {
            self.term.awaited.lock().add(reservation);
        }
        if let Some(key) = key {
            self.keys.insert(&caller.user, &key, id, turn.now);
            turn.rows().keys.push((id, key));
        }
        Ok((id, trimmed))
    }

    fn amend(
        &mut self,
        caller: &Caller,
        stored: &Application,
        current: QueuePath,
        queue: Option<QueuePath>,
        mut priority: Option<i32>,
    ) -> Result<()> {
        if let Some(queue) = &queue {
            if *queue != current {
                self.check_may_submit(caller, queue)?;
                if stored.request.time_limit.is_some() {
                    self.check_may_book(caller, queue, &stored.request)?;
                }
                let by = caller.user.clone();
                self.scheduler.on_behalf_of(by, |scheduler| scheduler.move_to(stored.id, queue))?;
            }
            // Its new queue may not allow the priority that it has.
            priority.get_or_insert(stored.priority);
        }
        if let Some(wanted) = priority {
            let allowed = self.allowed_priority(caller, &queue.unwrap_or(current), wanted);
            self.scheduler.set_priority(stored.id, allowed)?;
        }
        Ok(())
    }

    fn describe(&mut self, caller: &Caller, application: Application) -> Described {
        let is_open = caller.is_admin() || application.owner == caller.user;
        let waiting = self.scheduler.why_waiting(application.id);
        Described {
            safe_until: self.scheduler.safe_until(application.id),
            application,
            is_open,
            waiting,
            attempts: Vec::new(),
            trimmed: Vec::new(),
            token: None,
        }
    }
}

impl Applications {
    /// A repeat with the same key submits nothing, and gets the first application as it is now.
    pub async fn submit(
        &self,
        caller: Caller,
        request: ApplicationRequest,
        key: Option<IdempotencyKey>,
    ) -> Result<Described> {
        let key = tie(key, &request);
        let request = request.settle()?;
        let queue = match request.reservation {
            Some(id) => self.plan_queue(&caller, id, &request).await,
            None => Ok(request
                .queue
                .clone()
                .unwrap_or_else(|| QueuePath::root().child(PlanName::default()))),
        };
        let submitter = caller.clone();
        let submitting = self.term.schedule(move |scheduling, turn| {
            let is_outside = request.outside_driver;
            let earlier = match &key {
                Some(key) => scheduling.keys.outcome(&submitter.user, key, turn.now)?,
                None => None,
            };
            let (id, trimmed) = match earlier {
                // Its reservation may be over by now, so it needs no queue.
                Some(id) => (id, Vec::new()),
                None => scheduling.submit(&submitter, request, &queue?, key, turn)?,
            };
            let token = if is_outside { scheduling.scheduler.driver_token(id) } else { None };
            Ok((id, trimmed, token))
        });
        let (id, trimmed, token) = submitting.await?;
        Ok(Described { trimmed, token, ..self.get(&caller, id).await? })
    }

    /// The queue of a reservation's plan, if the caller may run this on it.
    async fn plan_queue(
        &self,
        caller: &Caller,
        id: ReservationId,
        request: &ApplicationRequest,
    ) -> Result<QueuePath> {
        let wrong = |detail: String| Error::from(Invalid::new("reservation", detail));
        let missing =
            move || wrong(format!("there is no reservation {id} that is running or still to come"));
        let plan = self.term.owner_of(id).await?.ok_or_else(missing)?;
        let finding = plan.call(caller.user.clone(), move |state, turn| {
            let found = state.plan.reservation(id).filter(|found| found.is_live(turn.now));
            let found = found.ok_or_else(missing)?;
            Ok((found.clone(), state.plan.settings().queue(&found.terms.plan)))
        });
        let (reservation, queue) = finding.await?;
        let terms = &reservation.terms;
        if let Some(application) = terms.application {
            return Err(wrong(format!(
                "reservation {id} is booked for application {application} alone"
            )));
        }
        let groups = self.term.catalog.now().groups.clone();
        let is_named = terms.shared_with.iter().any(|entry| entry.includes(&caller.user, &groups));
        Error::unless(terms.owner == caller.user || is_named, || {
            format!("reservation {id} is for its owner and those whom the owner names")
        })?;
        if let Some(ask) = request.own_ask() {
            let count = ask.gang.unwrap_or(1);
            if !could_hold(&reservation, &ask.resources, count) {
                let field = request.own_field();
                let size = &ask.resources;
                let detail =
                    format!("{field}: reservation {id} does not hold {count} x {size} at once");
                return Err(Error::Conflict(Conflict::NeverFits, detail));
            }
        }
        queue.ok_or_else(|| {
            let plan = &terms.plan;
            wrong(format!(
                "plan {plan} does not have the target builtin, so nothing runs in it here"
            ))
        })
    }

    /// Killing what is already over changes nothing, and is no error.
    pub async fn change(
        &self,
        caller: Caller,
        id: ApplicationId,
        change: ApplicationChange,
    ) -> Result<Described> {
        let stored = self.stored(id).await?;
        let changer = caller.clone();
        let changing = self.term.schedule(move |scheduling, _| {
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
                    scheduling.amend(&changer, &stored, current, queue, priority)
                }
            }
        });
        changing.await?;
        self.get(&caller, id).await
    }

    pub(super) async fn stored(&self, id: ApplicationId) -> Result<Application> {
        self.term.store.application(id).await?.ok_or_else(|| Error::not_found("application", id))
    }

    pub async fn get(&self, caller: &Caller, id: ApplicationId) -> Result<Described> {
        let application = self.stored(id).await?;
        let caller = caller.clone();
        let has_attempts = application.attempt > 1 || application.reason.is_some();
        let describing = self.term.schedule(move |scheduling, _| {
            let is_shown = application.owner == caller.user
                || scheduling.may_submit(&caller, &application.queue);
            Error::unless(is_shown, || format!("application {id} belongs to another user"))?;
            Ok(scheduling.describe(&caller, application))
        });
        let described = describing.await?;
        Ok(Described {
            attempts: if has_attempts { self.term.store.attempts(id).await? } else { Vec::new() },
            ..described
        })
    }

    /// The caller's own, and all in the queues that the caller may submit to.
    pub async fn list(
        &self,
        caller: Caller,
        filter: &ApplicationFilter,
    ) -> Result<Listed<Described>> {
        let viewer = caller.clone();
        let shown = self.term.schedule(move |scheduling, _| {
            Ok(scheduling
                .scheduler
                .paths()
                .filter(|path| !viewer.is_admin() && scheduling.may_submit(&viewer, path))
                .cloned()
                .collect::<Vec<_>>())
        });
        let shown = shown.await?;
        let found = self
            .term
            .store
            .applications(filter, (!caller.is_admin()).then_some((&caller.user, &shown[..])))
            .await?;
        self.term
            .schedule(move |scheduling, _| Ok(found.map(|one| scheduling.describe(&caller, one))))
            .await
    }

    pub async fn containers(
        &self,
        caller: &Caller,
        id: ApplicationId,
        after: Option<ContainerId>,
        limit: u32,
    ) -> Result<Vec<Container>> {
        self.get(caller, id).await?;
        Ok(self.term.store.containers(id, after, limit).await?)
    }

    pub async fn allocate(
        &self,
        token: &str,
        id: ApplicationId,
        wishes: Wishes,
        wait: Duration,
    ) -> Result<Arc<Answer>> {
        let token = TokenHash::of(token);
        let sequence = wishes.sequence;
        let is_last = wishes.finish.is_some();
        let check = move |scheduling: &Scheduling| {
            if scheduling.scheduler.is_driver(id, token) {
                Ok(())
            } else {
                Err(Error::NOT_THE_DRIVER)
            }
        };
        let polling = self.term.poll(
            Topic::Application(id),
            wait,
            move |scheduling| {
                check(scheduling)?;
                Ok(scheduling.scheduler.allocate(id, wishes)?)
            },
            move |scheduling, is_up| {
                if is_last && scheduling.scheduler.application(id).is_none() {
                    return Ok(Some(Arc::default()));
                }
                check(scheduling)?;
                Ok(scheduling.scheduler.answer(id, sequence, is_up)?)
            },
        );
        polling.await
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
