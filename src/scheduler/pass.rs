//! One pass: reservations first, then the tree, until nothing more can be granted.

use super::{
    Scheduler, Timer,
    bidding::Precedence,
    state::{QueueId, ROOT},
};
use crate::{
    delivery::Amounts,
    model::{
        Duration,
        cluster::{ApplicationId, Rejected, RejectionReason, Waiting},
    },
};

const BETWEEN_TRIES: Duration = Duration::SECOND;

impl Scheduler {
    /// Grants all that can be granted, and starts to clear the room that is owed.
    pub fn schedule(&mut self) {
        self.refresh_shares();
        while self.touched.pass
            || !self.touched.contested.is_empty()
            || !self.touched.bookings.is_empty()
        {
            self.serve_bookings();
            while let Some(id) = self.touched.bookings.pop_first() {
                self.call_back(id);
                self.note_usage(id);
            }
            self.clear_contested();
            // Clearing frees at once the room of containers that no node has heard of.
            self.serve_bookings();
            self.send_rounds_that_come_first();
            let starving = self.serve(ROOT);
            self.touched.pass = false;
            for (id, ask) in starving {
                self.consider_setting_aside(id, ask);
            }
        }
        self.send_rounds();
    }

    fn serve_bookings(&mut self) {
        let is_wanted = |leaf: &QueueId| self.tree[*leaf].wanting > 0;
        let leaves = self.bookings.values().filter_map(|booking| {
            booking.leaf().filter(|leaf| is_wanted(leaf) && booking.owed.has_any())
        });
        for leaf in leaves.collect::<Vec<_>>() {
            self.serve(leaf);
        }
        self.start_promised();
    }

    /// Serves a queue and all below it. Returns the first application of each that found no room.
    fn serve(&mut self, top: QueueId) -> Vec<(ApplicationId, usize)> {
        let mut visited = Vec::new();
        let mut starving = Vec::<(ApplicationId, usize)>::new();
        let mut precedence = Precedence::default();
        self.longest_lives.get_mut().clear();
        while let Some(id) = self.next_turn(top, &mut visited) {
            let app = &self.apps[&id];
            let queue = app.queue;
            let turn = if app.timed.is_some() {
                self.take_timed_turn(id, &mut precedence)
            } else {
                self.take_turn(id)
            };
            if let Err(lacking) = turn {
                self.tree[queue].line.pass_over();
                if lacking.is_some() && !self.desks.is_empty() && self.expects_room(&self.apps[&id])
                {
                    precedence.untimed.push(id);
                }
                if let Some(ask) = lacking
                    && starving.iter().all(|(other, _)| self.apps[other].queue != queue)
                {
                    starving.push((id, ask));
                }
                self.review_rejected(id);
            }
        }
        for id in visited {
            let queue = &mut self.tree[id];
            queue.is_visited = false;
            queue.is_spent = false;
            queue.line.reopen();
        }
        starving
    }

    /// The order is fixed before any node is looked at.
    #[inline]
    fn next_turn(&mut self, id: QueueId, visited: &mut Vec<QueueId>) -> Option<ApplicationId> {
        loop {
            let policy = self.tree[id].settings.policy;
            let mut best = None;
            for index in 0..self.tree[id].children.len() {
                let child = self.tree[id].children[index];
                if self.tree[child].wanting > 0 && !self.tree[child].is_spent {
                    let rank = self.rank(child, policy);
                    if best.is_none_or(|(least, _)| rank < least) {
                        best = Some((rank, child));
                    }
                }
            }
            let Some((_, child)) = best else { break };
            if let Some(found) = self.next_turn(child, visited) {
                return Some(found);
            }
        }
        let queue = &mut self.tree[id];
        let first = queue.line.first();
        if !std::mem::replace(&mut queue.is_visited, true) {
            visited.push(id);
        }
        queue.is_spent = first.is_none();
        first
    }

    /// Grants one gang. If it cannot, it returns the first ask that lacked only room.
    #[inline]
    fn take_turn(&mut self, id: ApplicationId) -> Result<(), Option<usize>> {
        let mut refusals = Vec::new();
        for ask in 0..self.apps[&id].wants.len() {
            if self.apps[&id].pending(ask) == 0 {
                continue;
            }
            match self.place(id, ask) {
                Ok(nodes) => {
                    self.use_set_aside(id, ask, &nodes);
                    let now = self.now;
                    let last = nodes[nodes.len() - 1];
                    let want = &mut self.apps.get_mut(&id).expect("it has the turn").wants[ask];
                    want.cursor = last;
                    if want.ask.hosts.contains(&self.hosts[last].record.name) {
                        want.since = now;
                    }
                    self.grant(id, ask, &nodes, None);
                    return Ok(());
                }
                Err(waiting) => refusals.push((ask, waiting)),
            }
        }
        let lacking = refusals.iter().find(|(_, why)| why.lacks_only_room()).map(|(ask, _)| *ask);
        for (ask, why) in refusals {
            self.count_failure(id, ask, &why);
        }
        Err(lacking)
    }

    /// A try counts only when nothing else of the application could be placed, so an ask may
    /// depend on one that is listed after it.
    pub(super) fn count_failure(&mut self, id: ApplicationId, ask: usize, why: &Waiting) {
        let reason = match why {
            Waiting::Locality { until } | Waiting::WouldNotLast { until } => {
                return self.wake(*until, Timer::Pass);
            }
            Waiting::SlotNotOpen { .. } | Waiting::Reclaiming | Waiting::BeingBooked => return,
            Waiting::ReservationFull { .. } => RejectionReason::CouldNotPlace,
            _ if why.lacks_only_room() => RejectionReason::CouldNotPlace,
            _ => RejectionReason::CouldNotSchedule,
        };
        let now = self.now;
        let app = self.app_mut(id);
        let is_own = app.has_own() && ask == 0;
        let containers = app.pending(ask);
        let want = &mut app.wants[ask];
        let tries = want.ask.tries.unwrap_or(
            if want.ask.tags.is_empty() && want.ask.constraint.is_none() { 0 } else { 3 },
        );
        if is_own || tries == 0 || now < want.next_try {
            return;
        }
        want.failures += 1;
        want.next_try = now + BETWEEN_TRIES;
        if want.failures < tries {
            return self.wake(now + BETWEEN_TRIES, Timer::Pass);
        }
        std::sync::Arc::make_mut(&mut want.ask).containers = want.granted;
        app.mailbox.rejected.push(Rejected { ask: want.ask.name.clone(), containers, reason });
    }

    fn review_rejected(&mut self, id: ApplicationId) {
        if !self.apps[&id].mailbox.rejected.is_empty() {
            self.review(id);
        }
    }

    /// Why the application's first unmet ask is not being granted.
    pub fn why_waiting(&mut self, id: ApplicationId) -> Option<Waiting> {
        let ask = self.apps.get(&id)?.wanted().next()?;
        if let Some(waiting) = self.why_spoken_for(id) {
            return Some(waiting);
        }
        self.refresh_shares();
        self.longest_lives.get_mut().clear();
        let obstacle = match self.place(id, ask) {
            Ok(nodes) => {
                self.unplace(id, ask, &nodes);
                None
            }
            Err(Waiting::NoRoom) if self.is_being_cleared_for(id) => {
                return Some(Waiting::Reclaiming);
            }
            Err(waiting) => Some(waiting),
        };
        self.why_unbooked(id, obstacle)
    }
}
