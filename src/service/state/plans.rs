//! The plans' owners, and the ways to use one.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use parking_lot::RwLock;
use tokio::sync::watch;

use super::{PlanState, Term};
use crate::{
    model::{Invalid, PlanName, Timestamp, UserName},
    plan::Plan,
    runtime::{Owner, Phase, Turn, Unanswered, at_leisure},
    service::{Error, Result},
};

#[derive(Default)]
pub struct Plans(RwLock<BTreeMap<PlanName, Arc<PlanOwner>>>);

pub struct PlanOwner {
    pub name: PlanName,
    pub owner: Owner<PlanState>,
    /// Nodes may have come and gone since it was stored. It takes bookings once it has caught up.
    pub(super) has_its_nodes: watch::Sender<bool>,
    is_being_removed: AtomicBool,
}

/// While it lives, calls to a plan are refused at once. They would wait only to find it gone.
pub struct Closing(Option<Arc<PlanOwner>>);

impl Plans {
    pub fn get(&self, name: &PlanName) -> Option<Arc<PlanOwner>> {
        self.0.read().get(name).cloned()
    }

    pub fn existing(&self, name: &PlanName) -> Result<Arc<PlanOwner>> {
        self.get(name).ok_or_else(|| Error::not_found("plan", name))
    }

    pub fn all(&self) -> Vec<Arc<PlanOwner>> {
        self.0.read().values().cloned().collect()
    }

    pub fn not_serving(&self) -> BTreeSet<PlanName> {
        let plans = self.0.read();
        let out = plans.values().filter(|plan| plan.owner.phase() != Phase::Serving);
        out.map(|plan| plan.name.clone()).collect()
    }

    pub(super) fn add(&self, name: PlanName, owner: Owner<PlanState>) -> Arc<PlanOwner> {
        let plan = Arc::new(PlanOwner {
            name: name.clone(),
            owner,
            has_its_nodes: watch::Sender::new(false),
            is_being_removed: false.into(),
        });
        self.0.write().insert(name, plan.clone());
        plan
    }

    pub(super) fn remove(&self, name: &PlanName) {
        self.0.write().remove(name);
    }
}

impl PlanOwner {
    /// Waits until it takes bookings.
    pub async fn ready(&self) -> Result<()> {
        if self.is_being_removed.load(SeqCst) {
            return Err(self.explain(Unanswered::NotDone));
        }
        if !*self.has_its_nodes.borrow() {
            self.owner.loaded().await.map_err(|why| self.explain(why))?;
            let _ = self.has_its_nodes.subscribe().wait_for(|has| *has).await;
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

    pub fn close(self: &Arc<Self>) -> Closing {
        self.is_being_removed.store(true, SeqCst);
        Closing(Some(self.clone()))
    }

    pub fn explain(&self, why: Unanswered) -> Error {
        let name = &self.name;
        match why {
            Unanswered::NotDone if self.is_being_removed.load(SeqCst) => {
                Invalid::new("plan", format!("plan {name} is being removed")).into()
            }
            Unanswered::NotDone if self.owner.phase() == Phase::Failed => Error::Unavailable(
                format!("plan {name} cannot be loaded; the server's log has the cause").into(),
            ),
            _ => why.into(),
        }
    }
}

impl Closing {
    pub fn for_good(mut self) {
        self.0 = None;
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        if let Some(plan) = &self.0 {
            plan.is_being_removed.store(false, SeqCst);
        }
    }
}

impl Term {
    /// Answers from a snapshot of the plan and its time, away from the owner.
    pub async fn question<T: Send + 'static>(
        &self,
        asker: &UserName,
        plan: &PlanOwner,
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
