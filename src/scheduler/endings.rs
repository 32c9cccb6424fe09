//! How attempts and applications end.

use super::{
    Result, Scheduler,
    state::{App, Mailbox},
};
use crate::model::{
    ApplicationEvent, Duration, Event, Timestamp,
    cluster::{ApplicationId, ApplicationState, Attempt, Container, Ending, Progress},
};

impl Scheduler {
    pub fn kill(&mut self, id: ApplicationId, reason: String) -> Result<()> {
        self.live(id)?;
        self.finish(id, ApplicationState::Killed, None, Some(reason));
        Ok(())
    }

    pub(super) fn finish(
        &mut self,
        id: ApplicationId,
        state: ApplicationState,
        exit_code: Option<i32>,
        reason: Option<String>,
    ) {
        let app = &self.apps[&id];
        let now = self.now;
        let kill_at = now + self.grace_of(app);
        let what = match state {
            ApplicationState::Succeeded => ApplicationEvent::Succeeded,
            ApplicationState::Failed => ApplicationEvent::Failed,
            _ => ApplicationEvent::Killed,
        };
        self.tell(Event::Application { what, id, reservation: app.record.reservation });
        self.leave_queue(id);
        let record = &mut self.app_mut(id).record;
        record.state = state;
        record.exit_code = exit_code;
        record.reason = reason;
        record.ended_at = Some(now);
        self.stop_all(id, kill_at);
        self.review(id);
    }

    /// That of the plan in which it is booked, or else of its queue.
    pub(super) fn grace_of(&self, app: &App) -> Duration {
        let of_plan = match (app.record.reservation, &app.timed) {
            (Some(reservation), _) => Some(self.bookings[&reservation].grace),
            (None, Some(timed)) => self.plans.get(&timed.plan).map(|plan| plan.grace),
            (None, None) => None,
        };
        of_plan.unwrap_or_else(|| self.tree.grace(app.queue))
    }

    fn stop_all(&mut self, id: ApplicationId, kill_at: Timestamp) {
        for container in self.apps[&id].containers.clone() {
            self.stop(container, Ending::Aborted, kill_at);
        }
    }

    /// Ends the attempt that a container's loss has spoilt. Returns whether there is another.
    /// Only an exit of its own uses up a try.
    pub(super) fn close_attempt(&mut self, container: &Container, ending: Ending) -> bool {
        let cause = match (ending, container.exit_code) {
            (Ending::Exited, Some(code)) => format!("exited with code {code}"),
            (Ending::Exited, None) | (Ending::Expired, _) => "could not be started".into(),
            (Ending::NodeLost, _) => "was lost with its node".into(),
            _ => format!("was {ending}"),
        };
        let reason = format!("container {} on {} {cause}", container.id, container.node);
        self.fail_attempt(
            container.application,
            reason,
            ending == Ending::Exited,
            container.exit_code,
        )
    }

    pub(super) fn fail_attempt(
        &mut self,
        id: ApplicationId,
        reason: String,
        uses_a_try: bool,
        exit_code: Option<i32>,
    ) -> bool {
        let record = &mut self.apps.get_mut(&id).expect("its attempt is current").record;
        record.progress.failures += u32::from(uses_a_try);
        self.changes.rows.attempts.push(Attempt {
            application: id,
            number: record.attempt,
            ended_at: self.now,
            reason: reason.clone(),
        });
        if record.request.outside_driver || Some(record.progress.failures) > record.request.retries
        {
            self.finish(id, ApplicationState::Failed, exit_code, Some(reason));
            return false;
        }
        record.attempt += 1;
        record.reason = Some(reason);
        let reservation = record.reservation;
        self.tell(Event::Application { what: ApplicationEvent::Retried, id, reservation });
        true
    }

    /// Nothing passes from one driver to the next.
    pub(super) fn next_attempt(&mut self, id: ApplicationId, kill_at: Timestamp) {
        let app = self.apps.get_mut(&id).expect("its attempt is current");
        if app.record.progress.is_charged {
            self.tree[app.queue].drivers.subtract(&app.wants[0].size);
        }
        app.record.progress =
            Progress { failures: app.record.progress.failures, ..Progress::default() };
        app.wants.truncate(1);
        app.wants[0].granted = 0;
        app.mailbox = Mailbox::new(self.now);
        self.drop_set_aside(id);
        self.stop_all(id, kill_at);
        self.review(id);
    }
}
