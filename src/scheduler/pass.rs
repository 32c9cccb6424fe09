//! One pass: reservations first, then the tree, until nothing more can be granted.

use super::{
    Scheduler, Timer,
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
            while let Some(node) = self.touched.contested.pop_first() {
                self.clear(node);
            }
            // Clearing frees at once the room of containers that no node has heard of.
            self.serve_bookings();
            let starving = self.serve(ROOT);
            self.touched.pass = false;
            for (id, ask) in starving {
                self.consider_setting_aside(id, ask);
            }
        }
    }

    fn serve_bookings(&mut self) {
        let open = self.bookings.values().filter(|booking| booking.owed.has_any());
        let leaves = open.map(|booking| booking.leaf).filter(|leaf| self.tree[*leaf].wanting > 0);
        for leaf in leaves.collect::<Vec<_>>() {
            self.serve(leaf);
        }
    }

    /// Serves a queue and all below it. Returns the first application of each that found no room.
    fn serve(&mut self, top: QueueId) -> Vec<(ApplicationId, usize)> {
        let mut visited = Vec::new();
        let mut starving = Vec::<(ApplicationId, usize)>::new();
        while let Some(id) = self.next_turn(top, &mut visited) {
            let queue = self.apps[&id].queue;
            if let Err(lacking) = self.take_turn(id) {
                self.tree[queue].line.pass_over();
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
                    self.grant(id, ask, &nodes);
                    return Ok(());
                }
                Err(waiting) => refusals.push((ask, waiting)),
            }
        }
        let lacking = refusals
            .iter()
            .find(|(_, why)| matches!(why, Waiting::NoRoom | Waiting::Constraint))
            .map(|(ask, _)| *ask);
        for (ask, why) in refusals {
            self.count_failure(id, ask, &why);
        }
        Err(lacking)
    }

    /// A try counts only when nothing else of the application could be placed, so an ask may
    /// depend on one that is listed after it.
    fn count_failure(&mut self, id: ApplicationId, ask: usize, why: &Waiting) {
        let reason = match why {
            Waiting::Locality { until } => return self.wake(*until, Timer::Pass),
            Waiting::SlotNotOpen { .. } | Waiting::Reclaiming => return,
            Waiting::NoRoom | Waiting::Constraint | Waiting::ReservationFull { .. } => {
                RejectionReason::CouldNotPlace
            }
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
        self.refresh_shares();
        match self.place(id, ask) {
            Ok(nodes) => {
                self.unplace(id, ask, &nodes);
                None
            }
            Err(Waiting::NoRoom) if self.is_being_cleared_for(id) => Some(Waiting::Reclaiming),
            Err(waiting) => Some(waiting),
        }
    }
}
