//! What a call must look up before it knows its owner, or that spans all plans: where a reservation
//! is, who has a YARN id, what an idempotency key made, and who drives an application.
//!
//! It fills while the server already serves. Until it is whole, a miss is checked in the database.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    time::Duration as Wait,
};

use dashmap::{DashMap, DashSet};
use foldhash::fast::RandomState;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{PlanHandle, Term, keys::Keys};
use crate::{
    model::{
        Change, Event, Idempotency, IdempotencyKey, PlanName, Reservation, ReservationId,
        Timestamp, TokenHash, UserName, YarnId,
        cluster::{Application, ApplicationId, Rows},
    },
    runtime::{Lock, Locks, off_thread},
    service::Result,
    store::{Loaded, Repeatable, StoredKey},
};

const BETWEEN_SWEEPS: Wait = Wait::from_secs(600);

pub struct Index {
    /// At least the live ones.
    homes: DashMap<ReservationId, Home, RandomState>,
    /// The last reservation that had each id, whether or not it still holds it.
    yarn_ids: DashMap<YarnId, Arc<Reservation>, RandomState>,
    /// With the version of a reservation that each call made.
    keys: Mutex<Keys<(ReservationId, u32)>>,
    /// The token and the owner of each live application that has a driver.
    drivers: DashMap<ApplicationId, (TokenHash, UserName), RandomState>,
    last_reservation: AtomicI64,
    /// Whether it has the keys of earlier terms, and the YARN ids of what has ended.
    has_repeatable: watch::Sender<bool>,
    unloaded_plans: DashSet<PlanName>,
    /// Calls that bring the same name go one after the other, whatever their plans.
    key_locks: Locks<(UserName, IdempotencyKey)>,
    yarn_locks: Locks<YarnId>,
}

struct Home {
    plan: PlanName,
    accepted_at: Timestamp,
    live_until: Timestamp,
}

impl Index {
    pub(super) fn of(loaded: &Loaded) -> Self {
        let index = Self {
            homes: DashMap::default(),
            yarn_ids: DashMap::default(),
            keys: Mutex::default(),
            drivers: DashMap::default(),
            last_reservation: loaded.last_reservation.0.into(),
            has_repeatable: watch::Sender::new(false),
            unloaded_plans: loaded.plans.iter().map(|plan| plan.name.clone()).collect(),
            key_locks: Locks::default(),
            yarn_locks: Locks::default(),
        };
        index.learn_drivers(&loaded.cluster.applications);
        index
    }

    pub(super) fn learn(&self, committed: &[Change], rows: &Rows) {
        for change in committed {
            let Event::Reservation { before, after, key, .. } = &change.event else { continue };
            let given_up = before.as_ref().and_then(|before| before.terms.yarn_id);
            self.note_home(after);
            self.note_yarn_id(after.terms.yarn_id.or(given_up), after);
            if let Some(key) = key {
                self.keys.lock().insert(&change.by, key, (after.id, after.version), change.at);
            }
        }
        self.learn_drivers(&rows.applications);
    }

    /// Takes all that a plan has in memory.
    pub(super) fn learn_plan(&self, name: &PlanName, reservations: &[Arc<Reservation>]) {
        for reservation in reservations {
            self.note_home(reservation);
            self.note_yarn_id(reservation.terms.yarn_id, reservation);
        }
        self.unloaded_plans.remove(name);
    }

    fn learn_repeatable(&self, Repeatable { keys, ended_with_yarn_ids }: Repeatable) {
        for ended in &ended_with_yarn_ids {
            self.note_yarn_id(ended.terms.yarn_id, ended);
        }
        let mut earlier = Keys::default();
        for StoredKey { user, key, at, outcome } in keys {
            earlier.insert(&user, &key, outcome, at);
        }
        self.keys.lock().put_after(earlier);
        self.has_repeatable.send_replace(true);
    }

    fn learn_drivers(&self, applications: &[Application]) {
        for application in applications {
            match application.driver_token() {
                Some(token) if !application.state.is_over() => {
                    let driver = (TokenHash::of(&token), application.owner.clone());
                    self.drivers.insert(application.id, driver);
                }
                _ => {
                    self.drivers.remove(&application.id);
                }
            }
        }
    }

    fn note_home(&self, reservation: &Reservation) {
        let home = Home {
            plan: reservation.terms.plan.clone(),
            accepted_at: reservation.accepted_at,
            live_until: reservation.live_until(),
        };
        self.homes.insert(reservation.id, home);
    }

    /// A load may bring an older version than a commit has.
    fn note_yarn_id(&self, id: Option<YarnId>, reservation: &Arc<Reservation>) {
        let Some(id) = id else { return };
        let mut known = self.yarn_ids.entry(id).or_insert_with(|| reservation.clone());
        if (known.id, known.version) < (reservation.id, reservation.version) {
            *known = reservation.clone();
        }
    }

    fn sweep(&self, now: Timestamp) {
        self.homes.retain(|_, home| now < home.live_until);
        self.keys.lock().expire(now);
        self.yarn_ids.retain(|id, last| holds(last, *id, now));
    }

    fn is_whole(&self) -> bool {
        *self.has_repeatable.borrow() && self.unloaded_plans.is_empty()
    }

    /// The owner of the application, if that is its driver's token.
    pub fn driver(&self, id: ApplicationId, token: TokenHash) -> Option<UserName> {
        let (hash, owner) = &*self.drivers.get(&id)?;
        (*hash == token).then(|| owner.clone())
    }

    /// A reservation's plan, and until when it is live. `None` if that is not known yet.
    pub(super) fn life_of(&self, id: ReservationId) -> Option<(Option<PlanName>, Timestamp)> {
        let has_all = self.unloaded_plans.is_empty();
        match self.homes.get(&id) {
            Some(home) => Some((Some(home.plan.clone()), home.live_until)),
            None => has_all.then_some((None, Timestamp::MIN)),
        }
    }

    /// It is true of each live reservation that was, and saves looking most others up.
    pub fn may_be_accepted_at(&self, id: ReservationId, millis: i64) -> bool {
        let has_all = self.unloaded_plans.is_empty();
        self.homes.get(&id).map_or(!has_all, |home| home.accepted_at.millis() == millis)
    }

    pub async fn has_what_has_ended(&self) {
        let _ = self.has_repeatable.subscribe().wait_for(|has| *has).await;
    }

    /// Those of the plan that have ended, but still hold a YARN id.
    pub fn ended_yarn_holders(&self, plan: &PlanName, now: Timestamp) -> Vec<Arc<Reservation>> {
        let ended = self.yarn_ids.iter().filter(|entry| {
            let (id, last) = entry.pair();
            !last.is_live(now) && last.terms.plan == *plan && holds(last, *id, now)
        });
        ended.map(|entry| entry.value().clone()).collect()
    }

    /// The id that the next reservation would get.
    pub fn next_id(&self) -> ReservationId {
        ReservationId(self.last_reservation.load(SeqCst) + 1)
    }

    pub fn take_id(&self) -> ReservationId {
        ReservationId(self.last_reservation.fetch_add(1, SeqCst) + 1)
    }

    /// So a refusal leaves no gap, unless another plan has taken an id meanwhile.
    pub fn give_back(&self, id: ReservationId) {
        let _ = self.last_reservation.compare_exchange(id.0, id.0 - 1, SeqCst, SeqCst);
    }
}

/// A reservation holds its YARN id until it is cancelled, or for as long after its end as a
/// repeated call is recognised.
fn holds(reservation: &Reservation, id: YarnId, now: Timestamp) -> bool {
    reservation.terms.yarn_id == Some(id)
        && !reservation.status.is_cancelled()
        && now < reservation.span.end + Idempotency::LIFETIME
}

impl Term {
    /// The owner of a reservation's plan, unless there is no such reservation or plan.
    pub async fn owner_of(&self, id: ReservationId) -> Result<Option<Arc<PlanHandle>>> {
        let home = self.index.homes.get(&id).map(|home| home.plan.clone());
        let plan = match home {
            Some(plan) => Some(plan),
            None => self.store.reservation(id, None).await?.map(|found| found.terms.plan.clone()),
        };
        Ok(plan.and_then(|plan| self.plans.get(&plan)))
    }

    /// What the first call with this key made. That stays true while the lock is held.
    pub async fn lock_key(
        &self,
        user: &UserName,
        key: &Idempotency,
    ) -> Result<(Lock, Option<(ReservationId, u32)>)> {
        let lock = self.index.key_locks.lock((user.clone(), key.key.clone())).await;
        let has_all = *self.index.has_repeatable.borrow();
        if !has_all && let Some(stored) = self.store.key(user, &key.key, self.now()).await? {
            self.index.keys.lock().insert(user, &stored.key, stored.outcome, stored.at);
        }
        let outcome = self.index.keys.lock().outcome(user, key, self.now())?;
        Ok((lock, outcome))
    }

    /// The reservation that was booked under this id. No other gets it while the lock is held.
    pub async fn lock_yarn_id(&self, id: YarnId) -> Result<(Lock, Option<Arc<Reservation>>)> {
        let lock = self.index.yarn_locks.lock(id).await;
        let last = if self.index.is_whole() {
            self.index.yarn_ids.get(&id).map(|last| last.clone())
        } else {
            self.store.holder_of(id, self.now()).await?
        };
        Ok((lock, last.filter(|last| holds(last, id, self.now()))))
    }
}

/// Fills it with what belongs to no plan's load, and then keeps it small.
pub(super) async fn keep(term: Arc<Term>) -> anyhow::Result<()> {
    let is_filled = *term.index.has_repeatable.borrow();
    if !is_filled {
        let repeatable = term.store.load_repeatable(term.now()).await?;
        let term = term.clone();
        off_thread(move || term.index.learn_repeatable(repeatable)).await;
    }
    loop {
        tokio::time::sleep(BETWEEN_SWEEPS).await;
        let term = term.clone();
        off_thread(move || term.index.sweep(term.now())).await;
    }
}
