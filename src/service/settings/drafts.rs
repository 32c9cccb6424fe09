//! A plan on its way to new settings: a snapshot of it, a draft made from that, and its pause.

use std::{sync::Arc, time::Instant};

use crate::{
    model::{Groups, PlanVersion, Reservation, Timestamp},
    plan::{Plan, Repair, Reshaping},
    runtime::{Pause, State, Turn},
    service::{
        Result,
        state::{PlanHandle, PlanState},
    },
};

/// So many repairs take about 50 ms to write.
const MOST_WRITTEN_IN_A_PAUSE: usize = 1000;

/// A plan as its owner had it at one time.
pub struct PlanSnapshot {
    pub plan: Plan,
    pub loaded_at: Instant,
    pub now: Timestamp,
}

impl PlanSnapshot {
    fn take(state: &mut PlanState, turn: &mut Turn) -> Self {
        state.look_at_work(turn.now);
        // A pause may follow, and what has been decided so far must be told before it.
        state.end_turn(turn);
        Self { plan: state.plan.clone(), loaded_at: state.loaded_at, now: turn.now }
    }

    pub async fn of(plan: &PlanHandle) -> Result<Self> {
        plan.owner.ask(Self::take).await.map_err(|why| plan.explain(why))
    }
}

/// A plan under its new settings.
pub struct Draft {
    pub owner: Arc<PlanHandle>,
    version: PlanVersion,
    pub reshaping: Reshaping,
    /// The repairs that have been written ahead.
    pub written: Vec<Repair>,
    /// Bookings that are made under the old settings are then as good under the new, if they fit.
    changes_only_capacity: bool,
    loaded_at: Instant,
}

/// A plan that stands still for the commit.
pub struct Paused {
    pub owner: Arc<PlanHandle>,
    pub snapshot: PlanSnapshot,
    pub pause: Pause<PlanState>,
}

impl Paused {
    pub async fn of(owner: Arc<PlanHandle>) -> Result<Self> {
        let pausing = owner.owner.pause(PlanSnapshot::take).await;
        let (snapshot, pause) = pausing.map_err(|why| owner.explain(why))?;
        Ok(Self { owner, snapshot, pause })
    }
}

impl Draft {
    /// `past` has ended reservations that the new rules look back on.
    pub fn new(
        owner: Arc<PlanHandle>,
        PlanSnapshot { plan, loaded_at, now }: PlanSnapshot,
        version: PlanVersion,
        groups: &Groups,
        past: &[Arc<Reservation>],
    ) -> Result<Self> {
        check_series(&plan, &version, now)?;
        let reshaping = plan.reshape(version.clone(), groups, past, now);
        let changes_only_capacity = plan.settings().differs_only_in_capacity(&version.settings);
        Ok(Self {
            owner,
            version,
            reshaping,
            written: Vec::new(),
            changes_only_capacity,
            loaded_at,
        })
    }

    pub fn is_worth_writing_ahead(&self) -> bool {
        self.changes_only_capacity && self.reshaping.count_repairs() > MOST_WRITTEN_IN_A_PAUSE
    }

    /// It cannot catch up with a plan that has been loaded anew.
    pub fn can_catch_up_with(&self, snapshot: &PlanSnapshot) -> bool {
        self.loaded_at == snapshot.loaded_at
    }

    pub fn catch_up(self, current: &Plan, now: Timestamp) -> Result<Self> {
        check_series(current, &self.version, now)?;
        Ok(Self { reshaping: self.reshaping.catch_up(current, now), ..self })
    }
}

fn check_series(plan: &Plan, version: &PlanVersion, now: Timestamp) -> Result<()> {
    let checked = plan.check_series(&version.settings, now);
    Ok(checked.map_err(|invalid| invalid.within(format!("plans.{}", version.name)))?)
}
