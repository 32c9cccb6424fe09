//! Who may submit to a queue, and who administers it.

use crate::{
    model::{Caller, Principal, QueuePath, cluster::ApplicationRequest},
    service::{Error, Result, state::Scheduling},
};

impl Scheduling {
    fn lists(&self, list: &[Principal], caller: &Caller) -> bool {
        let groups = &self.snapshot.settings.groups;
        list.iter().any(|entry| entry.includes(&caller.user, groups))
    }

    pub(super) fn administers(&self, caller: &Caller, queue: &QueuePath) -> bool {
        caller.is_admin()
            || self
                .scheduler
                .lineage(queue)
                .any(|(settings, _)| self.lists(&settings.administer, caller))
    }

    /// The nearest list decides, so closing a leaf closes it. A plan's queue is for those who may book.
    pub(super) fn may_submit(&self, caller: &Caller, queue: &QueuePath) -> bool {
        let listed =
            self.scheduler.lineage(queue).find_map(|(settings, _)| settings.submit.as_ref());
        let plan =
            self.scheduler.lineage(queue).find_map(|(_, plan)| self.snapshot.plans.get(plan?));
        let may_book = plan.is_none_or(|plan| {
            self.lists(plan.settings.access.bookers(), caller)
                || self.lists(&plan.settings.access.administer, caller)
        });
        self.administers(caller, queue)
            || (may_book && listed.is_none_or(|list| self.lists(list, caller)))
    }

    pub(super) fn check_may_submit(&self, caller: &Caller, queue: &QueuePath) -> Result<()> {
        Error::unless(self.may_submit(caller, queue), || {
            format!("{} may not submit to queue {queue}", caller.user)
        })
    }

    /// A time limit is no way into a plan.
    pub(super) fn check_may_book(
        &self,
        caller: &Caller,
        queue: &QueuePath,
        request: &ApplicationRequest,
    ) -> Result<()> {
        let Some(plan) = self.scheduler.plan_to_book_in(queue, request) else { return Ok(()) };
        Error::unless(self.term.catalog.now().rights(caller, plan).book, || {
            format!(
                "a job with a time limit is booked in plan {plan}, where {} may not book",
                caller.user
            )
        })
    }

    pub(super) fn allowed_priority(&self, caller: &Caller, queue: &QueuePath, wanted: i32) -> i32 {
        let most = self.scheduler.lineage(queue).find_map(|(settings, _)| settings.max_priority);
        if self.administers(caller, queue) { wanted } else { wanted.min(most.unwrap_or(0)) }
    }
}
