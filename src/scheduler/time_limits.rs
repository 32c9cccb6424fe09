//! How long an application may run, and stopping it then.

use foldhash::HashMap;

use super::{
    Error, Result, Scheduler, Timer,
    state::{Grant, Host, QueueId, Vector},
};
use crate::delivery::Amounts;
use crate::model::{
    Duration, Interval, Invalid, PlanName, PlanSettings, QueuePath, Resources, TimeLimits,
    Timestamp,
    cluster::{Account, ApplicationRequest, ApplicationState, Ask, ContainerId, Node},
    has_labels,
};

impl Scheduler {
    /// The plan in which the jobs of a leaf are booked: its own, or else `default`.
    pub(super) fn plan_of_leaf(&self, leaf: QueueId) -> Option<(&PlanName, &PlanSettings)> {
        let own = self.tree.ancestry(leaf).find_map(|queue| self.tree[queue].plan.clone());
        let (name, settings) = self.plans.get_key_value(&own.unwrap_or_default())?;
        Some((name, settings))
    }

    pub(super) fn time_limits(&self, leaf: QueueId) -> TimeLimits {
        let of_queues = self.tree.lineage(leaf).map(|queue| queue.time_limits());
        let of_plan = self.plan_of_leaf(leaf).map(|(_, plan)| plan.time_limits());
        of_queues.chain(of_plan).fold(TimeLimits::default(), TimeLimits::within)
    }

    /// The plan in which this would be booked, if it were in that queue.
    pub fn plan_to_book_in(
        &self,
        queue: &QueuePath,
        request: &ApplicationRequest,
    ) -> Option<&PlanName> {
        let leaf = self.leaf(queue).ok()?;
        let limit = request.time_limit.or(self.time_limits(leaf).unstated());
        let (plan, _) = self.plan_of_leaf(leaf)?;
        (request.job.is_some() && limit.is_some()).then_some(plan)
    }

    /// Refuses a limit that the leaf does not allow, and a job that its plan could never book.
    pub(super) fn check_time_limit_in(
        &self,
        leaf: QueueId,
        request: &ApplicationRequest,
        account: &Account,
    ) -> Result<()> {
        let wrong = |detail: String| Err(Invalid::new("time_limit", detail).into());
        let path = &self.tree[leaf].path;
        let limit = match (request.time_limit, self.time_limits(leaf).most) {
            (None, None) => return Ok(()),
            (None, Some(most)) => {
                return wrong(format!("queue {path} needs one, of at most {most}"));
            }
            (Some(limit), Some(most)) if limit > most => {
                return wrong(format!(
                    "{limit} is over the {most} that queue {path} and its plan allow"
                ));
            }
            (Some(limit), _) => limit,
        };
        let (Some(ask), Some((name, plan))) = (&request.job, self.plan_of_leaf(leaf)) else {
            return Ok(());
        };
        let most = plan.max_length.unwrap_or(plan.horizon).min(plan.horizon);
        if limit > most {
            return wrong(format!(
                "{limit} is over the {most} for which plan {name} can be booked"
            ));
        }
        if !self.could_ever_book(name, ask, account) {
            return Err(Error::NeverFits(format!(
                "job: with a time limit it is booked in plan {name}, which could never hold it; \
                 name the queue of the plan that has its nodes, such as root.PLAN"
            )));
        }
        Ok(())
    }

    /// Whether one gang would fit into what the other plans leave of the nodes that this one has or may
    /// take. Until a first node joins, nothing is known of that.
    pub(super) fn could_ever_book(&self, name: &PlanName, ask: &Ask, account: &Account) -> bool {
        let mut of_others = HashMap::<_, Vector>::default();
        for (_, other) in self.plans.iter().filter(|(other, _)| *other != name) {
            for node in &other.nodes {
                of_others
                    .entry(&node.name)
                    .or_default()
                    .add(&self.columns.known(&node.capacity), 1);
            }
        }
        let Some(plan) = self.plans.get(name).map(PlanSettings::as_stated) else { return false };
        let left = |host: &Host| {
            let Node { name, spec, .. } = &host.record;
            let may_take = match &plan.follow {
                Some(labels) => has_labels(&spec.labels, labels),
                None => plan.capacity.is_some() || plan.node(name).is_some(),
            };
            match of_others.get(name) {
                _ if !may_take => Vector::default(),
                Some(taken) => host.balance.nominal.above(taken),
                None => host.balance.nominal.clone(),
            }
        };
        let gang = ask.gang.unwrap_or(1);
        let mut needed = Resources::default();
        needed.add_times(&ask.resources, gang.into());
        plan.capacity.as_ref().is_none_or(|total| total.covers(&needed))
            && (self.host_ids.is_empty() || self.most_at_once_in(left, ask, account, gang) == gang)
    }

    /// Whether an application with that limit may be in a leaf.
    pub(super) fn allows_time_limit(&self, leaf: QueueId, limit: Option<Duration>) -> bool {
        self.time_limits(leaf).most.is_none_or(|most| limit.is_some_and(|limit| limit <= most))
    }

    /// A gang's time counts from its grant, and so does a driver's. That of an outside driver counts
    /// from its first container.
    pub(super) fn set_time_limit(&mut self, id: ContainerId) {
        let grant = &self.containers[&id];
        let app = &self.apps[&grant.record.application];
        let Some(limit) = app.record.request.time_limit else { return };
        let since = match (app.is_own(&grant.record), app.has_own()) {
            (true, _) => grant.record.granted_at,
            (false, false) => app.record.started_at.unwrap_or(self.now),
            (false, true) => return,
        };
        // A job's booking began a moment before the grant, and the next may begin when it ends.
        let booking = self.reservation_of(grant).map(|id| &self.bookings[&id]);
        let booked =
            booking.filter(|one| one.job().is_some()).and_then(|one| one.reservation.as_ref());
        let end = booked.map_or(Timestamp::MAX, |booked| booked.span.end).min(since + limit);
        // A notice at the very start would come before the program could have set up its handler.
        let half = Duration::from_millis(limit.millis() / 2);
        let last_call = Interval::ending(end, self.grace_of(app).min(half));
        let grant = self.containers.get_mut(&id).expect("it is live");
        if let Some(old) = grant.last_call.replace(last_call) {
            self.drop_time_limit(id, old);
        }
        self.wake(last_call.start, Timer::Limit(id));
        self.wake(last_call.end, Timer::Limit(id));
    }

    pub(super) fn drop_time_limit(&mut self, id: ContainerId, last_call: Interval) {
        self.timers.remove(&(last_call.start, Timer::Limit(id)));
        self.timers.remove(&(last_call.end, Timer::Limit(id)));
    }

    pub(super) fn check_time_limit(&mut self, id: ContainerId) {
        let Some(grant) = self.containers.get(&id).filter(|grant| !grant.is_stopping()) else {
            return;
        };
        let Grant { record, node, last_call, .. } = grant;
        let application = record.application;
        match self.application(application).and_then(|live| live.request.time_limit) {
            Some(limit) if last_call.is_some_and(|call| call.end <= self.now) => {
                let reason = format!("it reached its time limit of {limit}");
                self.finish(application, ApplicationState::Killed, None, Some(reason));
            }
            _ => self.alert(*node),
        }
    }

    /// When its reservation's room or its time limit ends, if it has either.
    pub(super) fn end_of(&self, grant: &Grant) -> Option<Timestamp> {
        let claim =
            self.reservation_of(grant).and_then(|id| self.hosts[grant.node].balance.claim(id));
        let of_claim = claim.map(|claim| claim.end(self.now));
        of_claim.into_iter().chain(grant.last_call.map(|call| call.end)).min()
    }
}
