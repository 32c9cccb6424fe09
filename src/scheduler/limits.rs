//! What a queue allows, whatever room there is.

use super::{
    Scheduler,
    state::{App, QueueId},
};
use crate::{
    delivery::Amounts,
    model::{Amount, Percent, cluster::Waiting},
};

impl Scheduler {
    /// Whether the application may have so many more containers of one of its asks.
    #[inline]
    pub(super) fn check_limits(&self, app: &App, ask: usize, count: u32) -> Result<(), Waiting> {
        if app.is_full() {
            return Err(Waiting::ContainerLimit);
        }
        let size = &app.wants[ask].size;
        for queue in self.tree.ancestry(app.queue).map(|id| &self.tree[id]) {
            let path = || queue.path.clone();
            if let Some(column) = queue.load.would_pass(&queue.maximum, size, count) {
                return Err(Waiting::QueueMaximum {
                    queue: path(),
                    resource: self.columns.name(column),
                });
            }
            if queue.user_limit.is_empty() && app.is_running {
                continue;
            }
            let user = &queue.users[&app.user];
            if let Some(column) = user.would_pass(&queue.user_limit, size, count) {
                return Err(Waiting::UserLimit {
                    queue: path(),
                    resource: self.columns.name(column),
                });
            }
            let is_full =
                |running: i32, most: Option<u32>| most.is_some_and(|most| running as u32 >= most);
            let settings = &queue.settings;
            if !app.is_running
                && (is_full(queue.load.running, settings.max_running)
                    || is_full(user.running, settings.max_running_per_user))
            {
                return Err(Waiting::ApplicationLimit { queue: path() });
            }
        }
        if app.is_driver(ask) && !app.record.progress.is_charged {
            self.check_driver_share(app)
        } else {
            Ok(())
        }
    }

    fn check_driver_share(&self, app: &App) -> Result<(), Waiting> {
        let leaf = &self.tree[app.queue];
        let parts = self.tree.driver_share(app.queue);
        // A small reservation could otherwise start nothing at all.
        if parts == Percent::PARTS || (leaf.reservation.is_some() && !leaf.drivers.has_any()) {
            return Ok(());
        }
        let limit = |column| {
            (self.fair_share(app.queue, column) as u128 * u128::from(parts))
                .div_ceil(Percent::PARTS.into()) as Amount
        };
        match app.wants[0]
            .size
            .iter()
            .find(|&&(column, amount)| leaf.drivers.get(column) + amount > limit(column))
        {
            Some(&(column, _)) => Err(Waiting::DriverShare {
                queue: leaf.path.clone(),
                resource: self.columns.name(column),
            }),
            None => Ok(()),
        }
    }

    /// What a queue would get of one resource if every queue with an application wanted more.
    pub(super) fn fair_share(&self, id: QueueId, column: usize) -> Amount {
        let queue = &self.tree[id];
        if let Some(reservation) = queue.reservation {
            return self.bookings[&reservation].owed.get(column);
        }
        let Some(parent) = queue.parent else { return self.total.get(column) };
        let whole = i128::from(self.fair_share(parent, column));
        // Each active child gets its weight times one level, within its guarantee and maximum.
        let at_level = |child: QueueId, level: i128| {
            let child = &self.tree[child];
            let named = |parts: &[(usize, Amount)]| {
                parts
                    .iter()
                    .find(|(named, _)| *named == column)
                    .map(|(_, amount)| i128::from(*amount))
            };
            let weighed = (level * i128::from(child.settings.weight)) >> 20;
            weighed
                .max(named(&child.guarantee).unwrap_or(0))
                .min(named(&child.maximum).unwrap_or(whole))
        };
        let active = self.tree[parent]
            .children
            .iter()
            .filter(|child| self.tree[**child].load.applications > 0);
        let mut low = 0;
        let mut high = whole << 20;
        while low < high {
            let level = (low + high) / 2;
            if active.clone().map(|child| at_level(*child, level)).sum::<i128>() < whole {
                low = level + 1
            } else {
                high = level
            }
        }
        at_level(id, low).min(whole) as Amount
    }
}
