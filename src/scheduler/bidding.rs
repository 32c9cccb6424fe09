//! The turn of a job with a time limit. Where another would be granted room, it bids for a booking.
//!
//! So it is booked in the order of the queues, and within their limits. If there is room for it now,
//! that is held while the plan is asked. Otherwise it bids for the soonest start, which is a promise.

use foldhash::HashMap;

use super::{
    Scheduler,
    state::{App, OpenBid, QueueId, UserId, Vector},
};
use crate::{
    delivery::Amounts,
    model::cluster::{ApplicationId, Waiting},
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
    /// One has no time limit, or is too large for what its plan may still promise.
    has_unpromised: bool,
    /// The queue and priority of each job that only its owner's other promises keep from one.
    capped: Vec<(QueueId, i32)>,
    /// By user, how many jobs have been declined. They count like promises.
    declined: HashMap<UserId, i32>,
}

impl Precedence {
    pub fn note_untimed(&mut self, lacks_room: bool) {
        self.has_unpromised |= lacks_room;
    }

    /// Within one queue and priority, each user gets promises. Among queues that would give every
    /// user as many starts, whatever their shares.
    fn is_ahead_of(&self, app: &App) -> bool {
        let is_ahead =
            |&(queue, priority): &_| queue != app.queue || priority > app.record.priority;
        self.has_unpromised || self.capped.iter().any(is_ahead)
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
    /// Bids for one gang. If it cannot, it returns the job's ask if room should be set aside for it.
    pub(super) fn take_timed_turn(
        &mut self,
        id: ApplicationId,
        precedence: &mut Precedence,
    ) -> Result<(), Option<usize>> {
        let user = self.apps[&id].user;
        let plan = self.timed_mut(id).plan.clone();
        let desk = &self.desks[&plan];
        if !desk.takes_bids(self.now) || !self.calendars.contains_key(&plan) {
            return Err(None);
        }
        let bidder = desk.bidder(user);
        let stirs = desk.stirs;
        match self.place(id, 0) {
            Ok(nodes) if bidder.wary_until > Some(self.now) => self.unplace(id, 0, &nodes),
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
            Err(_) if self.take_guarantee_if_owed(id) => return Ok(()),
            Err(_) => {}
        }

        let app = &self.apps[&id];
        let declined = precedence.declined.get(&user).copied().unwrap_or(0);
        if !app.can_be_promised() {
            return Err(Some(0));
        } else if bidder.promises + declined >= PROMISES_PER_USER {
            precedence
                .capped
                .extend((bidder.promises > 0).then_some((app.queue, app.record.priority)));
            return Err(None);
        } else if precedence.is_ahead_of(app) {
            return Err(None);
        } else if self.has_promised_enough(app) {
            precedence.has_unpromised = true;
            return Err(None);
        }
        match app.timed.as_ref().and_then(|timed| timed.refusal.as_ref()) {
            Some((why, at)) if *at == stirs => {
                precedence.declined.insert(user, declined + 1);
                Err((*why == Declined::NoRoom).then_some(0))
            }
            _ => {
                self.bid(OpenBid { application: id, held: Vec::new() });
                Ok(())
            }
        }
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
            (_, Some((Declined::Quota, _))) => quota(),
            (None, _) if bidder.wary_until > Some(self.now) => quota(),
            (None, _) => Waiting::BeingBooked,
            (Some(_), None) if app.can_be_promised() => Waiting::BehindOthers,
            (Some(why), _) => why,
        })
    }
}
