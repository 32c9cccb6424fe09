//! The turn of a job with a time limit. Where another would be granted room, it bids for a booking.
//!
//! So it is booked in the order of the queues, and within their limits. If there is room for it now,
//! that is held while the plan is asked. Otherwise it bids for the soonest start, which is a promise.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{
    Scheduler,
    place::GangNodes,
    setting_aside::Guarantee,
    state::{App, Class, NodeId, OpenBid, QueueId, Refusal, Size, UserId, Vector},
};
use crate::{
    delivery::Amounts,
    model::{
        Duration, PlanName,
        cluster::{Account, ApplicationId, Waiting},
    },
    plan::Declined,
};

/// How many gangs of one user may be promised a start in one plan. The rest of a sweep waits in its
/// queue, and leaves the calendar to others.
const PROMISES_PER_USER: i32 = 2;
/// Beyond so many promises, a plan makes more only while all of them together would not fill it for
/// so long. A long line of them would leave no room to book tomorrow.
const PROMISES_OF_ANY_SIZE: i32 = 4;
const MOST_PROMISED_MINUTES: i64 = 6 * 60;

/// Who has been left without room so far in a pass. A promise must not overtake them.
#[derive(Default)]
pub(super) struct Precedence {
    /// Those with no time limit, for whom room is set aside or soon will be.
    pub untimed: Vec<ApplicationId>,
    /// The plans in which one is too large for what may still be promised.
    full: Vec<PlanName>,
    /// The plan, queue and priority of each job that only its owner's other promises keep from one.
    capped: BTreeSet<(PlanName, QueueId, i32)>,
    /// By user, how many jobs have been declined for lack of room. They count like promises.
    declined: HashMap<UserId, i32>,
    /// The shortest limit for which like gangs have found no room now. Longer ones need not look.
    too_long: HashMap<Likeness, Duration>,
}

/// A plan, a size, a gang, and whether it runs as the worker's own account.
type Likeness = (PlanName, Size, u32, bool);

impl Precedence {
    /// Within one queue and priority, each user gets promises. Among queues that would give every
    /// user as many starts, whatever their shares.
    fn has_timed_ahead_of(&self, app: &App, plan: &PlanName) -> bool {
        let is_ahead = |(of, queue, priority): &(PlanName, QueueId, i32)| {
            of == plan && (*queue != app.queue || *priority > app.record.priority)
        };
        self.full.contains(plan) || self.capped.iter().any(is_ahead)
    }
}

impl App {
    /// A plan cannot tell where constraints or shared memory will let a job run later.
    fn can_be_promised(&self) -> bool {
        let want = &self.wants[0];
        want.ask.tags.is_empty() && want.ask.constraint.is_none() && want.yielded_memory == 0
    }
}

impl Scheduler {
    /// Bids for one gang. Like any turn that fails, it returns the ask, which is the first, if room
    /// should be set aside for it.
    pub(super) fn take_timed_turn(
        &mut self,
        id: ApplicationId,
        precedence: &mut Precedence,
    ) -> Result<(), Option<usize>> {
        let plan = self.timed_mut(id).plan.clone();
        if !self.desks[&plan].takes_bids(self.now) || !self.calendars.contains_key(&plan) {
            return Err(None);
        }
        match self.place_timed(id, &plan, precedence) {
            Ok(nodes) if self.is_wary_of(&self.apps[&id]) => self.unplace(id, 0, &nodes),
            Ok(nodes) => {
                self.use_set_aside(id, 0, &nodes);
                self.app_mut(id).wants[0].cursor = nodes[nodes.len() - 1];
                self.bid(OpenBid { application: id, held: nodes.into_vec() });
                return Ok(());
            }
            Err(why) if !why.lacks_only_room() => {
                self.count_failure(id, 0, &why);
                return Err(None);
            }
            Err(_) if self.is_being_cleared_for(id) => return Err(None),
            Err(_) => match self.take_guarantee_if_owed(id) {
                Guarantee::Taken => return Ok(()),
                Guarantee::NotYet => return Err(None),
                Guarantee::None => {}
            },
        }
        self.bid_for_promise(id, &plan, precedence)
    }

    fn place_timed(
        &mut self,
        id: ApplicationId,
        plan: &PlanName,
        precedence: &mut Precedence,
    ) -> Result<GangNodes, Waiting> {
        let app = &self.apps[&id];
        let Some((Class::Alike { size, gang, limit: Some(limit), .. }, _)) = app.place.clone()
        else {
            return self.place(id, 0);
        };
        let likeness = (plan.clone(), size, gang, app.record.account == Account::Worker);
        if precedence.too_long.get(&likeness).is_some_and(|shortest| *shortest <= limit) {
            self.check_limits(app, 0, gang)?;
            return Err(Waiting::NoRoom);
        }
        let placed = self.place(id, 0);
        if placed.as_ref().is_err_and(Waiting::lacks_only_room) {
            precedence.too_long.insert(likeness, limit);
        }
        placed
    }

    /// Whether room that is held for it would probably be declined.
    fn is_wary_of(&self, app: &App) -> bool {
        app.timed.as_ref().is_some_and(|timed| {
            matches!(timed.refusal, Some(Refusal { why: Declined::Quota, .. }))
                || self.desks[&timed.plan].bidder(app.user).wary_until > Some(self.now)
        })
    }

    fn bid_for_promise(
        &mut self,
        id: ApplicationId,
        plan: &PlanName,
        precedence: &mut Precedence,
    ) -> Result<(), Option<usize>> {
        let app = &self.apps[&id];
        let desk = &self.desks[plan];
        let promises = desk.bidder(app.user).promises;
        let declined = precedence.declined.get(&app.user).copied().unwrap_or(0);
        if promises + declined >= PROMISES_PER_USER {
            precedence
                .capped
                .extend((promises > 0).then(|| (plan.clone(), app.queue, app.record.priority)));
            return Err(None);
        }
        if !app.can_be_promised()
            || precedence.untimed.iter().any(|other| self.waits_in(*other, plan))
        {
            return Err(Some(0));
        }
        if precedence.has_timed_ahead_of(app, plan) {
            return Err(None);
        }
        if self.has_promised_enough(app) {
            precedence.full.push(plan.clone());
            return Err(None);
        }
        let refusal = app.timed.as_ref().and_then(|timed| timed.refusal.as_ref());
        match refusal.filter(|refusal| refusal.stirs == desk.stirs) {
            Some(Refusal { why: Declined::NoRoom, .. }) => {
                precedence.declined.insert(app.user, declined + 1);
                Err(Some(0))
            }
            Some(_) => Err(None),
            None => {
                self.bid(OpenBid { application: id, held: Vec::new() });
                Ok(())
            }
        }
    }

    /// Whether the room that it waits for may be that plan's.
    fn waits_in(&self, id: ApplicationId, plan: &PlanName) -> bool {
        let is_in_plan = |node: &NodeId| self.place_in(plan, &self.hosts[*node]).is_some();
        self.apps[&id]
            .set_aside
            .as_ref()
            .is_none_or(|set_aside| set_aside.nodes.iter().any(is_in_plan))
    }

    /// Whether a promise for its next gang would be one too many for its plan.
    fn has_promised_enough(&self, app: &App) -> bool {
        let Some(timed) = &app.timed else { return false };
        let desk = &self.desks[&timed.plan];
        if desk.promised_gangs < PROMISES_OF_ANY_SIZE {
            return false;
        }
        let mut promised = desk.promised_minutes.clone();
        promised.add(&app.wants[0].size, app.gang_minutes());
        let whole = self.columns.known(&self.plans[&timed.plan].nominal());
        !promised.fits_in(&Vector::of(&whole, MOST_PROMISED_MINUTES))
    }

    /// What is held counts as used, so that the next turns go as they will once it has started.
    fn bid(&mut self, bid: OpenBid) {
        let id = bid.application;
        let held = bid.held.len() as u32;
        let timed = self.timed_mut(id);
        timed.bids += 1;
        let plan = timed.plan.clone();
        self.desk_mut(&plan).bids.push(Some(bid));
        if held == 0 {
            self.count_promise(id, 1);
        } else {
            self.charge(id, &self.apps[&id].wants[0].size.clone(), held);
            self.review_place(id);
        }
    }

    pub(super) fn take_back_bid(&mut self, OpenBid { application: id, held }: OpenBid) {
        self.timed_mut(id).bids -= 1;
        self.touched.pass = true;
        if held.is_empty() {
            return self.count_promise(id, -1);
        }
        self.unplace(id, 0, &held);
        let size = self.apps[&id].wants[0].size.clone();
        for _ in &held {
            self.discharge(id, &size);
        }
        self.review_place(id);
    }

    /// A booking that comes of one all the same is given back, unless its job still has a use for it.
    pub(super) fn drop_bids(&mut self, is_picked: impl Fn(&OpenBid) -> bool) {
        let all = self.desks.values_mut().flat_map(|desk| &mut desk.bids);
        let dropped: Vec<_> = all.filter_map(|bid| bid.take_if(|bid| is_picked(bid))).collect();
        for bid in dropped {
            self.take_back_bid(bid);
        }
    }

    /// What a job's next gang waits for, if that has a promise or a bid.
    pub(super) fn why_spoken_for(&self, id: ApplicationId) -> Option<Waiting> {
        let timed = self.apps[&id].timed.as_ref()?;
        match timed.promises.first() {
            Some(&(start, reservation)) => Some(Waiting::Promised { reservation, start }),
            None => (timed.bids > 0 && timed.refusal.is_none()).then_some(Waiting::BeingBooked),
        }
    }

    /// Adds what is known of a job's bids to the `obstacle` to its starting now.
    pub(super) fn why_unbooked(
        &self,
        id: ApplicationId,
        obstacle: Option<Waiting>,
    ) -> Option<Waiting> {
        let app = &self.apps[&id];
        let Some(timed) = &app.timed else { return obstacle };
        let bidder = self.desks[&timed.plan].bidder(app.user);
        let quota = || Waiting::Quota { plan: timed.plan.clone() };
        Some(match (obstacle, &timed.refusal) {
            (Some(why), _) if !why.lacks_only_room() => why,
            (_, Some(Refusal { why: Declined::Quota, .. })) => quota(),
            (None, _) if bidder.wary_until > Some(self.now) => quota(),
            (None, _) => Waiting::BeingBooked,
            (Some(_), None) if app.can_be_promised() => Waiting::BehindOthers,
            (Some(why), _) => why,
        })
    }
}
