//! Sending a plan its bids, and hearing what came of them.

use super::{
    Scheduler, Timer,
    state::{App, Host, NodeId, OpenBid, Refusal, Round},
};
use crate::{
    delivery::Amounts,
    model::{
        Duration, NodeName, PlanName, PlanSettings, Request, Resources, Terms,
        cluster::{ApplicationId, ApplicationState, NodeState},
    },
    plan::{Bid, Bids, Choices, Declined, Start},
};

/// Passing time alone can bring room, as the horizon and the policy's lead times move on.
const RETRY_AFTER: Duration = Duration::MINUTE;
/// After a plan has not answered, or somebody has been quicker to book what was held.
const SOON: Duration = Duration::SECOND;

impl Scheduler {
    /// Notes that room may have come free in the plans that are picked.
    pub(super) fn stir(&mut self, is_picked: impl Fn(&PlanName) -> bool) {
        let soon = self.now + SOON;
        for (_, desk) in self.desks.iter_mut().filter(|(plan, _)| is_picked(plan)) {
            desk.stirs += 1;
            self.touched.pass = true;
            // So may some of a quota.
            for bidder in desk.bidders.values_mut().filter(|one| one.wary_until > Some(soon)) {
                bidder.wary_until = Some(soon);
                self.timers.insert((soon, Timer::Pass));
            }
        }
    }

    /// What a plan declined under its old settings says nothing of the new ones.
    pub(super) fn forget_refusals(&mut self, plan: &PlanName) {
        let timed = self.apps.values_mut().filter_map(|app| app.timed.as_mut());
        for timed in timed.filter(|timed| timed.plan == *plan) {
            timed.refusal = None;
        }
        self.stir(|stirred| stirred == plan);
    }

    /// Room that has come free goes to those who were promised a start, before a pass can lend it.
    pub(super) fn send_rounds_that_come_first(&mut self) {
        let due = self.desks.iter().filter(|(_, desk)| {
            desk.round != Round::Answered
                && desk.takes_bids(self.now)
                && (desk.has_hopes() || !desk.spent.is_empty())
        });
        for plan in due.map(|(plan, _)| plan.clone()).collect::<Vec<_>>() {
            self.send_round(plan);
        }
    }

    /// For the end of a pass.
    pub(super) fn send_rounds(&mut self) {
        let mut due = Vec::new();
        for (plan, desk) in self.desks.iter_mut().filter(|(_, desk)| desk.takes_bids(self.now)) {
            desk.round = Round::None;
            if desk.has_hopes() || !desk.spent.is_empty() || !desk.bids.is_empty() {
                due.push(plan.clone());
            }
        }
        for plan in due {
            self.send_round(plan);
        }
    }

    fn send_round(&mut self, plan: PlanName) {
        self.desk_mut(&plan).bids.retain(Option::is_some);
        let desk = &self.desks[&plan];
        // Nodes that the plan has, but that not every job can start on.
        let is_odd = |host: &&Host| {
            host.record.state() == NodeState::Ready
                && (!host.takes_work() || host.record.spec.single_account)
        };
        let odd: Vec<_> = self.hosts.iter().filter(is_odd).collect();
        let mut bids = Bids { spent: desk.spent.iter().copied().collect(), ..Bids::default() };
        bids.new = desk.bids.iter().flatten().map(|bid| self.spell_out(bid, &plan, &odd)).collect();
        if desk.has_hopes() || !desk.spent.is_empty() {
            let hopeful =
                desk.promises.iter().filter(|(start, _)| *start > self.now).map(|(_, id)| {
                    let job = self.bookings[id].job().expect("a promise is a job's");
                    (*id, self.choices(&self.apps[&job.application], &odd))
                });
            bids.hopeful = hopeful.collect();
        }
        if !bids.hopeful.is_empty() || desk.bids.iter().flatten().any(|bid| bid.held.is_empty()) {
            bids.taken = self.hosts.iter().filter_map(|host| self.taken_of(host)).collect();
        }
        let desk = self.desk_mut(&plan);
        desk.round = Round::Out;
        desk.stirs_tried = desk.stirs;
        self.changes.bids.push((plan, bids));
    }

    fn taken_of(&self, host: &Host) -> Option<(NodeName, Resources)> {
        let mut taken = host.borrowed();
        taken -= &host.held;
        taken += &host.set_aside;
        taken += &self.least_borrowed_memory(host);
        taken.has_any().then(|| (host.record.name.clone(), self.columns.resources(&taken)))
    }

    fn spell_out(&self, bid: &OpenBid, plan: &PlanName, odd: &[&Host]) -> Bid {
        let app = &self.apps[&bid.application];
        let names = |nodes: &[NodeId]| {
            nodes.iter().map(|node| self.hosts[*node].record.name.clone()).collect()
        };
        let start = if bid.held.is_empty() {
            let set_aside = app.set_aside.as_ref().map_or(&[][..], |set_aside| &set_aside.nodes);
            Start::Soonest { choices: self.choices(app, odd), set_aside: names(set_aside) }
        } else {
            Start::Now(names(&bid.held))
        };
        Bid { terms: self.terms_for(app, plan), start }
    }

    /// For just what one gang has, so the plan's defaults for containers play no part.
    fn terms_for(&self, app: &App, plan: &PlanName) -> Terms {
        let ask = &app.wants[0].ask;
        let limit = app.record.request.time_limit.expect("only a job with a limit bids");
        let mut request = Request::new(ask.resources.clone(), ask.gang.unwrap_or(1), limit);
        request.stages[0].labels = ask.labels.clone();
        request.plan = Some(plan.clone());
        request.name = app.record.request.name.clone();
        let terms = request.settle(&PlanSettings::default(), &app.record.owner, self.now);
        Terms {
            application: Some(app.record.id),
            ..terms.expect("a sound ask makes a sound stage")
        }
    }

    fn choices(&self, app: &App, odd: &[&Host]) -> Choices {
        let ask = &app.wants[0].ask;
        let suits = |host: &&Host| host.takes_work() && host.suits(ask, &app.record.account);
        let takes_any = !ask.strict && ask.avoid.is_empty() && odd.iter().all(suits);
        let names =
            || self.hosts.iter().filter(suits).map(|host| host.record.name.clone()).collect();
        (!takes_any).then(names)
    }

    /// Takes a plan's verdict on each new bid of the round that is out, or `None` if it gave none. The
    /// bookings themselves must have been followed.
    pub fn hear(&mut self, plan: &PlanName, verdicts: Option<Vec<Result<(), Declined>>>) {
        let now = self.now;
        let desk = self.desk_mut(plan);
        let bids = std::mem::take(&mut desk.bids);
        if verdicts.is_some() {
            desk.round = Round::Answered;
        } else {
            desk.round = Round::NotBefore(now + SOON);
            self.wake(now + SOON, Timer::Bids);
        }
        self.touched.pass = true;
        let mut verdicts = verdicts.unwrap_or_default().into_iter();
        let mut failures = Vec::new();
        let mut homeless = Vec::new();
        for bid in bids {
            let verdict = verdicts.next();
            let Some(bid) = bid else { continue };
            match verdict {
                Some(Err(Declined::Invalid(invalid))) => failures.push((bid.application, invalid)),
                Some(Err(Declined::NoRoom)) if self.has_outgrown(plan, bid.application) => {
                    homeless.push(bid.application);
                }
                Some(Err(why)) => self.note_declined(plan, &bid, why),
                _ => {}
            }
            self.take_back_bid(bid);
        }
        for id in homeless {
            self.leave_plan(id);
            self.review_place(id);
        }
        for (id, invalid) in failures {
            self.fail_unbookable(id, format!("plan {plan} cannot book it: {}", invalid.detail));
        }
    }

    /// Whether other plans have taken so much that it could never be booked. It then runs unbooked.
    fn has_outgrown(&self, plan: &PlanName, id: ApplicationId) -> bool {
        let app = &self.apps[&id];
        !self.could_ever_book(plan, &app.wants[0].ask, &app.record.account)
    }

    fn note_declined(&mut self, plan: &PlanName, bid: &OpenBid, why: Declined) {
        let now = self.now;
        let user = self.apps[&bid.application].user;
        let desk = self.desk_mut(plan);
        if !bid.held.is_empty() {
            let until = now + if why == Declined::Quota { RETRY_AFTER } else { SOON };
            desk.bidders.entry(user).or_default().wary_until = Some(until);
            return self.wake(until, Timer::Pass);
        }
        let stirs = desk.stirs_tried;
        if desk.retry_at <= now {
            desk.retry_at = now + RETRY_AFTER;
            self.wake(now + RETRY_AFTER, Timer::Bids);
        }
        self.timed_mut(bid.application).refusal = Some(Refusal { why, stirs });
    }

    fn fail_unbookable(&mut self, id: ApplicationId, reason: String) {
        if self.application(id).is_some() {
            self.finish(id, ApplicationState::Failed, None, Some(reason));
        }
    }
}
