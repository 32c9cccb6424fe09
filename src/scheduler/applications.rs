//! Applications: admitting, counting, moving and ending them.

use std::{cmp::Reverse, collections::BTreeSet, ops::Range, sync::Arc};

use super::{
    Error, Result, Scheduler, Timer,
    amounts::{Parts, Size, Vector},
    driver::{DRIVER_TIMEOUT, Mailbox},
    line::{Class, Rank},
    nodes::NodeId,
    tree::{Load, QueueId},
};
use crate::model::{
    Invalid, Policy, QueuePath, QueueState, Timestamp, UserName,
    cluster::{
        Account, Application, ApplicationId, ApplicationRequest, ApplicationState, Ask,
        AskProgress, Attempt, Container, ContainerId, Ending, Progress, Shape, Trimmed,
    },
};

#[derive(Debug)]
pub struct App {
    pub record: Application,
    pub queue: QueueId,
    /// The request's own ask, if it has one, and then the driver's in order of priority.
    pub wants: Vec<Want>,
    pub containers: BTreeSet<ContainerId>,
    pub usage: Vector,
    /// Whether it counts against limits on running applications.
    pub is_running: bool,
    pub place: Option<(Class, Rank)>,
    /// The nodes that keep room for it, once for each container of that size.
    pub hold: Option<(Size, Vec<NodeId>)>,
    pub starving_since: Timestamp,
    pub mailbox: Mailbox,
    pub is_touched: bool,
}

#[derive(Debug)]
pub struct Want {
    pub ask: Arc<Ask>,
    pub shape: Arc<Shape>,
    pub size: Size,
    pub granted: u32,
    /// When it began to wait for its preferred nodes.
    pub since: Timestamp,
    pub failures: u32,
    pub next_try: Timestamp,
    /// Where the search for its last container ended.
    pub cursor: NodeId,
}

impl App {
    pub fn has_own(&self) -> bool {
        !self.record.request.outside_driver
    }

    pub fn is_driver(&self, ask: usize) -> bool {
        ask == 0 && self.record.request.driver.is_some()
    }

    /// Whether the scheduler asked for it, and not a driver.
    pub fn is_own(&self, container: &Container) -> bool {
        self.record.request.own_ask().is_some_and(|ask| ask.name == container.shape.ask)
    }

    /// The ask that a container came from, unless its driver's attempt is over.
    #[inline]
    pub fn find(&self, container: &Container) -> Option<usize> {
        let is_current =
            self.record.request.job.is_some() || container.attempt == self.record.attempt;
        self.wants.iter().position(|want| is_current && want.ask.name == container.shape.ask)
    }

    /// The number of a job's gang, and the ids of its members.
    pub fn gang_of(&self, container: &Container) -> (u32, Range<ContainerId>) {
        let size = self.wants[0].ask.gang.unwrap_or(1);
        let first = container.id.0 - i64::from(container.index % size);
        (container.index / size, ContainerId(first)..ContainerId(first + i64::from(size)))
    }

    #[inline]
    pub fn pending(&self, ask: usize) -> u32 {
        let want = &self.wants[ask];
        let again = self.record.progress.requeued.len() as u32 * want.ask.gang.unwrap_or(1);
        if self.record.state.is_over() {
            0
        } else {
            want.ask.containers.saturating_sub(want.granted) + again
        }
    }

    /// How many containers its next grant must have.
    #[inline]
    pub fn step(&self, ask: usize) -> u32 {
        self.pending(ask).min(self.wants[ask].ask.gang.unwrap_or(1))
    }

    #[inline]
    pub fn wanted(&self) -> impl Iterator<Item = usize> {
        (0..self.wants.len()).filter(|ask| self.pending(*ask) > 0)
    }

    pub fn export(&self) -> Application {
        let mut record = self.record.clone();
        let asks = self.wants.iter().enumerate().map(|(index, want)| AskProgress {
            ask: (index > 0 || !self.has_own()).then(|| want.ask.clone()),
            granted: want.granted,
        });
        record.progress.asks = asks.collect();
        record
    }

    fn class(&self) -> Option<Class> {
        let mut wanted = self.wanted();
        let first = wanted.next()?;
        let Want { ask, size, .. } = &self.wants[first];
        let is_particular = ask.names_places()
            || ask.constraint.is_some()
            || ask.tries.is_some()
            || !(ask.tags.is_empty() && ask.labels.is_empty() && ask.avoid.is_empty());
        Some(
            if is_particular
                || self.is_driver(first)
                || self.hold.is_some()
                || wanted.next().is_some()
            {
                Class::Alone(self.record.id)
            } else {
                Class::Alike {
                    size: size.clone(),
                    gang: self.step(first),
                    owner: self.record.owner.clone(),
                    is_running: self.is_running,
                }
            },
        )
    }
}

impl Scheduler {
    #[inline]
    pub(super) fn app_mut(&mut self, id: ApplicationId) -> &mut App {
        self.apps.get_mut(&id).expect("an application stays while anything names it")
    }

    /// An application that is not over.
    pub fn application(&self, id: ApplicationId) -> Option<&Application> {
        self.apps.get(&id).map(|app| &app.record).filter(|record| !record.state.is_over())
    }

    /// Takes a settled request. With a reservation, `queue` is the queue of its plan.
    pub fn submit(
        &mut self,
        owner: UserName,
        account: Account,
        mut request: ApplicationRequest,
        queue: &QueuePath,
        secret: [u8; 32],
    ) -> Result<(ApplicationId, Vec<Trimmed>)> {
        self.refresh_shares();
        let leaf = if request.reservation.is_some() { None } else { Some(self.open_leaf(queue)?) };
        let (field, mut trimmed) = (request.own_field(), Vec::new());
        if let Some(ask) = request.job.as_mut().or(request.driver.as_mut()).map(Arc::make_mut) {
            let containers = ask.containers;
            trimmed.extend(self.judge(ask, 0, leaf, &account, field)?);
            if ask.containers < containers {
                return Err(Error::NeverFits(format!(
                    "{field}: it must keep to hosts and racks that are not known"
                )));
            }
        }
        self.last_application.0 += 1;
        let id = self.last_application;
        self.tell("application.submitted", &id, request.reservation);
        self.adopt(Application {
            id,
            owner,
            account,
            secret,
            queue: request.reservation.map_or_else(
                || self.tree[leaf.unwrap_or_default()].path.clone(),
                |id| queue.child(id),
            ),
            reservation: request.reservation,
            priority: request.priority,
            state: ApplicationState::Waiting,
            attempt: 1,
            exit_code: None,
            reason: None,
            submitted_at: self.now,
            started_at: None,
            ended_at: None,
            progress: Progress {
                asks: request
                    .own_ask()
                    .map(|_| AskProgress { ask: None, granted: 0 })
                    .into_iter()
                    .collect(),
                ..Progress::default()
            },
            request: request.into(),
        });
        self.review(id);
        Ok((id, trimmed))
    }

    /// The leaf that a path means, if it takes one more application.
    fn open_leaf(&self, path: &QueuePath) -> Result<QueueId> {
        let id = self.leaf(path)?;
        for queue in self.tree.ancestry(id).map(|id| &self.tree[id]) {
            if queue.settings.state == QueueState::Stopped {
                return Err(Error::QueueClosed(format!("queue {} is stopped", queue.path)));
            } else if let Some(most) = queue
                .settings
                .max_applications
                .filter(|most| queue.load.applications as u32 >= *most)
            {
                return Err(Error::QueueClosed(format!(
                    "queue {} has its limit of {most} applications",
                    queue.path
                )));
            }
        }
        Ok(id)
    }

    /// A plan's queue stands for its default leaf.
    pub(super) fn leaf(&self, path: &QueuePath) -> Result<QueueId> {
        let find = |path: &QueuePath| {
            self.tree.ids.get(path).copied().filter(|id| !self.tree[*id].is_retired)
        };
        let id =
            find(path).ok_or_else(|| Invalid::new("queue", format!("there is no queue {path}")))?;
        let id =
            self.tree[id].plan.as_ref().and_then(|_| find(&path.child("default"))).unwrap_or(id);
        match self.tree[id].children.iter().find(|child| !self.tree[**child].is_retired) {
            Some(child) => Err(Invalid::new(
                "queue",
                format!("{path} is not a leaf; name one such as {}", self.tree[*child].path),
            )
            .into()),
            None => Ok(id),
        }
    }

    pub(super) fn want(&mut self, ask: Arc<Ask>, granted: u32) -> Want {
        let shape = Shape {
            ask: ask.name.clone(),
            resources: ask.resources.clone(),
            tags: ask.tags.clone(),
        };
        let (columns, size) = (self.columns.count(), self.columns.size(&ask.resources));
        self.tree.is_stale |= self.columns.count() > columns;
        Want {
            ask,
            shape: shape.into(),
            size,
            granted,
            since: self.now,
            failures: 0,
            next_try: self.now,
            cursor: 0,
        }
    }

    pub(super) fn adopt(&mut self, mut record: Application) {
        let (id, own) = (record.id, record.request.own_ask().cloned());
        let asks = std::mem::take(&mut record.progress.asks).into_iter();
        let wants = asks
            .filter_map(|progress| Some(self.want(progress.ask.or(own.clone())?, progress.granted)))
            .collect();
        let is_live = !record.state.is_over();
        let queue = match record.reservation.filter(|_| is_live) {
            Some(reservation) => self.slot(reservation, &record.queue).leaf,
            None if is_live => self.tree.ensure(record.queue.clone()),
            None => super::tree::ROOT,
        };
        record.reservation = record.reservation.filter(|_| is_live);
        if record.request.job.is_none() {
            self.wake(self.now + DRIVER_TIMEOUT, Timer::Driver(id));
        }
        let (containers, usage, mailbox) =
            (BTreeSet::new(), Vector::default(), Mailbox::new(self.now));
        let app = App {
            record,
            queue,
            wants,
            containers,
            usage,
            is_running: false,
            place: None,
            hold: None,
            starving_since: self.now,
            mailbox,
            is_touched: false,
        };
        self.apps.insert(id, app);
        if is_live {
            self.count_in(id, 1);
        }
    }

    /// Counts an application and all that it has in its queue or, with a `sign` of -1, takes it out.
    fn count_in(&mut self, id: ApplicationId, sign: i32) {
        self.drop_hold(id);
        self.line_up(id, None);
        let app = &self.apps[&id];
        let leaf = &mut self.tree[app.queue];
        if sign > 0 {
            leaf.members.insert(id)
        } else {
            leaf.members.remove(&id)
        };
        if app.record.progress.is_charged {
            leaf.drivers.add(&app.wants[0].size, sign.into());
        }
        let (usage, running) = (app.usage.clone(), i32::from(app.is_running));
        self.change_load(id, |load| {
            load.usage.add_vector(&usage, sign.into());
            load.applications += sign;
            load.running += sign * running;
        });
        self.touched.pass = true;
    }

    #[inline]
    fn change_load(&mut self, id: ApplicationId, change: impl Fn(&mut Load)) {
        let app = &self.apps[&id];
        self.tree.climb(app.queue, |queue| {
            queue.rank = None;
            change(&mut queue.load);
            let user = queue.users.entry(app.record.owner.clone()).or_default();
            change(user);
            if user.applications == 0 {
                queue.users.remove(&app.record.owner);
            }
        });
    }

    #[inline]
    pub(super) fn charge(&mut self, id: ApplicationId, size: &Parts, count: i64) {
        let app = self.app_mut(id);
        app.usage.add(size, count);
        if !app.record.state.is_over() {
            self.change_load(id, |load| load.usage.add(size, count));
            self.touched.pass |= count < 0;
        }
    }

    /// Brings an application's state and its place in line up to date, and marks it as changed.
    #[inline]
    pub(super) fn review(&mut self, id: ApplicationId) {
        let app = self.apps.get_mut(&id).expect("an application stays while anything names it");
        if !std::mem::replace(&mut app.is_touched, true) {
            self.touched.applications.push(id);
        }
        if app.record.state.is_over() {
            return;
        }
        let is_running = !app.containers.is_empty();
        let has_driver = app.record.progress.sequence.is_some();
        app.record.state = if is_running || has_driver {
            ApplicationState::Running
        } else {
            ApplicationState::Waiting
        };
        if std::mem::replace(&mut app.is_running, is_running) != is_running {
            let (is_first, reservation) = (app.record.started_at.is_none(), app.record.reservation);
            app.record.started_at.get_or_insert(self.now);
            self.change_load(id, |load| load.running += if is_running { 1 } else { -1 });
            if is_first {
                self.tell("application.started", &id, reservation);
            }
        }
        self.reorder(id);
    }

    #[inline]
    pub(super) fn reorder(&mut self, id: ApplicationId) {
        let app = &self.apps[&id];
        let place = app.class().map(|class| {
            let share = match self.tree[app.queue].settings.policy {
                Policy::Fifo => 0,
                policy => self.portion(&app.usage, policy).to_bits(),
            };
            (class, (Reverse(app.record.priority), share, id))
        });
        if place != app.place {
            if place.is_none() {
                self.drop_hold(id);
            }
            self.line_up(id, place);
        }
    }

    pub(super) fn reorder_all(&mut self) {
        let waiting: Vec<_> =
            self.apps.values().filter(|app| app.place.is_some()).map(|app| app.record.id).collect();
        waiting.into_iter().for_each(|id| self.reorder(id));
    }

    fn line_up(&mut self, id: ApplicationId, place: Option<(Class, Rank)>) {
        let app = self.apps.get_mut(&id).expect("an application stays while anything names it");
        let (leaf, old) = (&mut self.tree[app.queue], std::mem::replace(&mut app.place, place));
        old.iter().for_each(|(class, rank)| leaf.line.leave(class, *rank));
        app.place.iter().for_each(|(class, rank)| leaf.line.join(class, *rank));
        self.touched.pass |= app.place.is_some();
        let more = isize::from(app.place.is_some()) - isize::from(old.is_some());
        if more != 0 {
            app.starving_since = self.now;
            let reservation = leaf.reservation;
            self.tree
                .climb(app.queue, |queue| queue.wanting = queue.wanting.strict_add_signed(more));
            reservation.into_iter().for_each(|reservation| self.stir_slot(reservation));
        }
    }

    fn live(&self, id: ApplicationId) -> Result<&Application> {
        self.application(id).ok_or_else(|| Error::NotFound(format!("live application {id}")))
    }

    pub fn set_priority(&mut self, id: ApplicationId, priority: i32) -> Result<()> {
        self.live(id)?;
        self.app_mut(id).record.priority = priority;
        self.review(id);
        Ok(())
    }

    /// It leaves its reservation, if it had one.
    pub fn move_to(&mut self, id: ApplicationId, path: &QueuePath) -> Result<()> {
        self.live(id)?;
        self.refresh_shares();
        if self.leaf(path)? != self.apps[&id].queue {
            let leaf = self.open_leaf(path)?;
            let app = &self.apps[&id];
            app.wanted().try_for_each(|ask| {
                self.check_could_fit(&app.wants[ask].ask, Some(leaf), "queue")
            })?;
            self.transfer(id, leaf);
        }
        Ok(())
    }

    pub(super) fn transfer(&mut self, id: ApplicationId, leaf: QueueId) {
        self.leave_queue(id);
        let path = self.tree[leaf].path.clone();
        let app = self.app_mut(id);
        (app.queue, app.record.queue) = (leaf, path);
        self.count_in(id, 1);
        self.tell("application.moved", &id, None);
        self.review(id);
    }

    /// From here on its containers are borrowers.
    fn leave_queue(&mut self, id: ApplicationId) {
        self.count_in(id, -1);
        let app = self.app_mut(id);
        let (queue, reservation) =
            (std::mem::replace(&mut app.queue, super::tree::ROOT), app.record.reservation.take());
        match reservation {
            Some(reservation) => self.reseat(reservation),
            None => self.tree.tidy(queue),
        }
    }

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
        let (app, now) = (&self.apps[&id], self.now);
        let slot = app.record.reservation.map(|reservation| &self.slots[&reservation]);
        let kill_at = now + slot.map_or(self.tree.grace(app.queue), |slot| slot.grace);
        let kind = match state {
            ApplicationState::Succeeded => "application.succeeded",
            ApplicationState::Failed => "application.failed",
            _ => "application.killed",
        };
        self.tell(kind, &id, app.record.reservation);
        self.leave_queue(id);
        let record = &mut self.app_mut(id).record;
        (record.state, record.exit_code, record.reason, record.ended_at) =
            (state, exit_code, reason, Some(now));
        self.stop_all(id, kill_at);
        self.review(id);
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
        (record.attempt, record.reason) = (record.attempt + 1, Some(reason));
        let reservation = record.reservation;
        self.tell("application.retried", &id, reservation);
        true
    }

    /// Nothing passes from one driver to the next.
    pub(super) fn next_attempt(&mut self, id: ApplicationId, kill_at: Timestamp) {
        let app = self.apps.get_mut(&id).expect("its attempt is current");
        if app.record.progress.is_charged {
            self.tree[app.queue].drivers.add(&app.wants[0].size, -1);
        }
        app.record.progress =
            Progress { failures: app.record.progress.failures, ..Progress::default() };
        app.wants.truncate(1);
        (app.wants[0].granted, app.mailbox) = (0, Mailbox::new(self.now));
        self.drop_hold(id);
        self.stop_all(id, kill_at);
        self.review(id);
    }
}
