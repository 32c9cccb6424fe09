//! The targets of a term: what each is told, and what it was last seen to have.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::{Catalog, Term};
use crate::{
    delivery::{Inventory, Owed, QueuesAndGroups, Snapshot, Workload},
    model::{PlanName, TargetKind},
    plan::{Calendar, Plan},
    runtime::Chore,
    targets::{self, Target},
};

pub struct FollowedTargets(Vec<Arc<Followed>>);

pub struct Followed {
    pub target: Arc<dyn Target>,
    /// `None` until it has been heard from, which is not the same as having no nodes.
    pub nodes: RwLock<Option<Arc<Inventory>>>,
    pub look: Chore,
    board: Mutex<Board>,
}

/// Where the plans post what they owe. Only the committer's task changes it, so the target never
/// sees half of a change that spans plans.
struct Board {
    snapshot: Snapshot,
    handed_out: Option<u64>,
}

impl FollowedTargets {
    pub(super) fn new(builtin: Arc<dyn Target>, catalog: &Catalog) -> Self {
        let all = targets::all(builtin).into_iter().map(|target| {
            let snapshot = Snapshot { target: target.kind(), ..Snapshot::default() };
            let board = Mutex::new(Board { snapshot, handed_out: None });
            Arc::new(Followed { target, nodes: RwLock::default(), look: Chore::default(), board })
        });
        let targets = Self(all.collect());
        targets.configure(catalog);
        targets
    }

    pub fn all(&self) -> &[Arc<Followed>] {
        &self.0
    }

    pub fn of(&self, kind: TargetKind) -> Option<&Followed> {
        self.0.iter().find(|followed| followed.target.kind() == kind).map(Arc::as_ref)
    }

    /// `None` if the plan is gone, or has no target. Call it only as a publication.
    pub fn post(&self, plan: &PlanName, owed: Option<Arc<Owed>>) {
        for followed in &self.0 {
            followed.board.lock().snapshot.post(plan, owed.clone());
        }
    }

    /// Likewise.
    pub fn show(&self, plan: &PlanName, calendar: Arc<Calendar>) {
        if let Some(followed) = self.of(calendar.settings.target.kind()) {
            followed.target.show(plan, calendar);
        }
    }

    /// What runs on the nodes of a plan's target at this moment.
    pub fn workload_of(&self, plan: &Plan) -> Arc<Workload> {
        let followed = self.of(plan.settings().target.kind());
        followed
            .map(|followed| followed.target.node_use().lock().workload.clone())
            .unwrap_or_default()
    }

    pub(super) fn configure(&self, catalog: &Catalog) {
        for followed in &self.0 {
            let settings = QueuesAndGroups {
                queues: (*catalog.queues).clone(),
                groups: (*catalog.groups).clone(),
            };
            followed.board.lock().snapshot.configure(settings);
        }
    }

    /// Tells each target what has changed, once all of its plans have posted. It would take a
    /// missing plan for one that owes nothing, and end its work.
    pub(super) fn hand_out(&self, catalog: &Catalog) {
        for followed in &self.0 {
            let Board { snapshot, handed_out } = &mut *followed.board.lock();
            if *handed_out == Some(snapshot.version) {
                continue;
            }
            let plans = catalog.plans.values();
            let own = plans.filter(|plan| plan.settings.target.kind() == snapshot.target);
            if handed_out.is_some() || own.count() == snapshot.plans.len() {
                *handed_out = Some(snapshot.version);
                followed.target.deliver(snapshot.clone());
            }
        }
    }
}

impl Followed {
    pub fn owed(&self) -> Snapshot {
        self.board.lock().snapshot.clone()
    }
}

impl Term {
    /// Returns once the plans that are serving have this target's nodes as it knows them now.
    pub async fn sync_nodes(&self, kind: TargetKind) {
        if let Some(followed) = self.targets.of(kind) {
            followed.look.have_done().await;
            self.deal.have_done().await;
        }
    }
}
