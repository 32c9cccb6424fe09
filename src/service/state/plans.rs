//! The plans' owners, and the ways to use one.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use super::{PlanState, Term};
use crate::{
    model::{Groups, PlanName, Timestamp, UserName},
    plan::Plan,
    runtime::{Owner, Phase, Turn, Unanswered, at_leisure},
    service::{Error, Result},
};

#[derive(Default)]
pub struct PlanHandles(RwLock<BTreeMap<PlanName, Arc<PlanHandle>>>);

pub struct PlanHandle {
    pub name: PlanName,
    pub owner: Owner<PlanState>,
    /// The groups by which its quotas are counted. A change of them does not wait for its load.
    pub groups: Mutex<Arc<Groups>>,
    /// Nodes and groups may have changed since it was read. It takes bookings once it has them.
    is_up_to_date: watch::Receiver<bool>,
    pub(super) is_in_lull: watch::Sender<bool>,
    is_closing: AtomicBool,
    is_removed: AtomicBool,
}

/// While it lives, new bookings are refused at once. They would wait only to find the plan gone.
pub struct Closing(Arc<PlanHandle>);

/// While it lives, the plan only adds bookings, and all else waits. A large change can then be written
/// without pausing it.
pub struct Lull(Arc<PlanHandle>);

impl PlanHandles {
    pub fn get(&self, name: &PlanName) -> Option<Arc<PlanHandle>> {
        self.0.read().get(name).cloned()
    }

    pub fn existing(&self, name: &PlanName) -> Result<Arc<PlanHandle>> {
        self.get(name).ok_or_else(|| Error::not_found("plan", name))
    }

    pub fn all(&self) -> Vec<Arc<PlanHandle>> {
        self.0.read().values().cloned().collect()
    }

    pub fn not_serving(&self) -> BTreeSet<PlanName> {
        let plans = self.0.read();
        let out = plans.values().filter(|plan| plan.owner.phase() != Phase::Serving);
        out.map(|plan| plan.name.clone()).collect()
    }

    pub(super) fn add(
        &self,
        name: PlanName,
        owner: Owner<PlanState>,
        is_up_to_date: watch::Receiver<bool>,
    ) -> Arc<PlanHandle> {
        let plan = Arc::new(PlanHandle {
            name: name.clone(),
            owner,
            groups: Mutex::default(),
            is_up_to_date,
            is_in_lull: watch::Sender::new(false),
            is_closing: false.into(),
            is_removed: false.into(),
        });
        self.0.write().insert(name, plan.clone());
        plan
    }

    pub(super) fn remove(&self, name: &PlanName) {
        if let Some(plan) = self.0.write().remove(name) {
            plan.is_removed.store(true, SeqCst);
        }
    }
}

impl PlanHandle {
    /// Waits until it takes bookings.
    pub async fn ready(&self) -> Result<()> {
        let is_up_to_date = *self.is_up_to_date.borrow();
        if !is_up_to_date {
            self.owner.loaded().await.map_err(|why| self.explain(why))?;
            let has_ended = self.is_up_to_date.clone().wait_for(|is| *is).await.is_err();
            if has_ended {
                return Err(self.explain(Unanswered::NotDone));
            }
        }
        Ok(())
    }

    /// Runs a command on the plan as of now, and returns once all that it saw is committed. Its
    /// time is charged to the user.
    pub async fn call<T: Send + 'static>(
        &self,
        user: UserName,
        command: impl FnOnce(&mut PlanState, &mut Turn) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ready().await?;
        let calling = self.owner.call(Some(user), |state, turn| {
            state.pass_time(turn);
            command(state, turn)
        });
        calling.await.map_err(|why| self.explain(why))?
    }

    /// It holds for the commands that are given from here on.
    pub fn begin_lull(self: &Arc<Self>) -> Lull {
        self.is_in_lull.send_replace(true);
        Lull(self.clone())
    }

    /// Another may have begun by the time that a command runs.
    pub async fn out_of_lull(&self) {
        let _ = self.is_in_lull.subscribe().wait_for(|is_in_lull| !is_in_lull).await;
    }

    pub fn close(self: &Arc<Self>) -> Closing {
        self.is_closing.store(true, SeqCst);
        Closing(self.clone())
    }

    pub fn is_closing(&self) -> bool {
        self.is_closing.load(SeqCst)
    }

    pub fn explain(&self, why: Unanswered) -> Error {
        let name = &self.name;
        match why {
            Unanswered::NotDone if self.is_removed.load(SeqCst) => Error::not_found("plan", name),
            Unanswered::NotDone if self.owner.phase() == Phase::Failed => Error::Unavailable(
                format!("plan {name} cannot be loaded; the server's log has the cause").into(),
            ),
            _ => why.into(),
        }
    }
}

impl Drop for Lull {
    fn drop(&mut self) {
        self.0.is_in_lull.send_replace(false);
        self.0.owner.tell(|_, _| {});
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        self.0.is_closing.store(false, SeqCst);
    }
}

impl Term {
    /// Answers from a snapshot of the plan and its time, away from the owner.
    pub async fn question<T: Send + 'static>(
        &self,
        asker: &UserName,
        plan: &PlanHandle,
        answer: impl FnOnce(&Plan, Timestamp) -> T + Send + 'static,
    ) -> Result<T> {
        let lock = self.questions.lock((asker.clone(), Some(plan.name.clone()))).await;
        let taking = plan.call(asker.clone(), |state, turn| Ok((state.plan.clone(), turn.now)));
        let (snapshot, now) = taking.await?;
        let answering = at_leisure(move || {
            let _held_until_answered = lock;
            answer(&snapshot, now)
        });
        Ok(answering.await)
    }
}
