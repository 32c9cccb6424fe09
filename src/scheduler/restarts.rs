//! When a job that was preempted starts again.
//!
//! It needs longer than it ran, so a start on room that is booked sooner would only lose that work
//! once more. But it may have saved its work, so it waits no longer than it ran.

use super::{Scheduler, state::NodeId};
use crate::model::{
    Duration, Timestamp,
    cluster::{ApplicationId, Container},
};

/// A shorter run is not worth waiting for.
const SHORTEST: Duration = Duration::MINUTE.times(10);
/// The exit codes of a program that SIGKILL or SIGTERM has ended. Any other has heeded the signal,
/// and is taken to have saved its work.
const UNSAVED: [i32; 2] = [137, 143];

impl Scheduler {
    /// For a job's container that has ended by preemption.
    pub(super) fn note_lost_run(&mut self, container: &Container) {
        let now = self.now;
        let ran = now - container.granted_at;
        let want = &mut self.app_mut(container.application).wants[0];
        let longest = want.lost_run.map_or(ran, |(before, _)| before.max(ran));
        let is_lost = container.exit_code.is_some_and(|code| UNSAVED.contains(&code));
        want.lost_run = (is_lost && longest >= SHORTEST).then_some((longest, now));
    }

    /// If a gang that has just been placed would not get as far as before: until when it waits for
    /// better room.
    #[inline]
    pub(super) fn is_doomed_until(
        &self,
        id: ApplicationId,
        ask: usize,
        nodes: &[NodeId],
    ) -> Option<Timestamp> {
        let app = &self.apps[&id];
        let (ran, lost_at) = app.wants[ask].lost_run?;
        let until = lost_at + ran;
        let is_borrower = app.record.reservation.is_none() && app.timed.is_none();
        let is_short = |node: &NodeId| self.life_on(*node, &[]) < self.now + ran;
        (is_borrower && self.now < until && nodes.iter().any(is_short)).then_some(until)
    }
}
