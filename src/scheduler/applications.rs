//! Applications: admitting, counting and moving them.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use super::{
    Error, Result, Scheduler, Timer,
    state::{
        App, Booking, Class, DRIVER_TIMEOUT, Load, Mailbox, Parts, QueueId, ROOT, Rank, Vector,
        Want,
    },
};
use crate::model::{
    ApplicationEvent, Event, Invalid, Policy, QueuePath, QueueState, ReservationId, UserName,
    cluster::{
        Account, Application, ApplicationId, ApplicationRequest, ApplicationState, Ask,
        AskProgress, Progress, Shape, Trimmed,
    },
};

impl Scheduler {
    #[inline]
    pub(super) fn app_mut(&mut self, id: ApplicationId) -> &mut App {
        self.apps.get_mut(&id).expect("an application stays while anything names it")
    }

    /// An application that is not over.
    pub fn application(&self, id: ApplicationId) -> Option<&Application> {
        self.apps.get(&id).map(|app| &app.record).filter(|record| !record.state.is_over())
    }

    /// Takes a request that has been checked. With a reservation, `queue` is the queue of its plan.
    pub fn submit(
        &mut self,
        owner: UserName,
        account: Account,
        mut request: ApplicationRequest,
        queue: &QueuePath,
        secret: [u8; 32],
    ) -> Result<(ApplicationId, Vec<Trimmed>)> {
        self.refresh_shares();
        let leaf = match request.reservation {
            Some(id) => {
                self.check_takes_more(id, queue)?;
                None
            }
            None => Some(self.open_leaf(queue)?),
        };
        let trimmed = self.judge_own_ask(&mut request, leaf, &account)?;
        if let Some(leaf) = leaf {
            request.time_limit = request.time_limit.or(self.time_limits(leaf).unstated());
            self.check_time_limit_in(leaf, &request, &account)?;
        }
        let queue = match request.reservation {
            Some(id) => queue.child(id),
            None => self.tree[leaf.unwrap_or(ROOT)].path.clone(),
        };
        let own_ask = request.own_ask().map(|_| AskProgress { ask: None, granted: 0 });
        self.last_application.0 += 1;
        let id = self.last_application;
        self.tell(Event::Application {
            what: ApplicationEvent::Submitted,
            id,
            reservation: request.reservation,
        });
        self.adopt(Application {
            id,
            owner,
            account,
            secret,
            queue,
            reservation: request.reservation,
            priority: request.priority,
            state: ApplicationState::Waiting,
            attempt: 1,
            exit_code: None,
            reason: None,
            submitted_at: self.now,
            started_at: None,
            ended_at: None,
            progress: Progress { asks: Vec::from_iter(own_ask), ..Progress::default() },
            request: request.into(),
        });
        self.review(id);
        Ok((id, Vec::from_iter(trimmed)))
    }

    /// A job or a driver is of no use with fewer containers than it asks for.
    fn judge_own_ask(
        &self,
        request: &mut ApplicationRequest,
        leaf: Option<QueueId>,
        account: &Account,
    ) -> Result<Option<Trimmed>> {
        let field = request.own_field();
        let Some(ask) = request.job.as_mut().or(request.driver.as_mut()) else { return Ok(None) };
        let containers = ask.containers;
        let trimmed = self.judge(Arc::make_mut(ask), 0, leaf, account, field)?;
        if ask.containers < containers {
            let detail = format!("{field}: it must keep to hosts and racks that are not known");
            return Err(Error::NeverFits(detail));
        }
        Ok(trimmed)
    }

    /// The leaf that a path means, if it takes one more application.
    fn open_leaf(&self, path: &QueuePath) -> Result<QueueId> {
        let id = self.leaf(path)?;
        let mut above = self.tree.ancestry(id).map(|id| &self.tree[id]);
        if let Some(stopped) = above.find(|queue| queue.settings.state == QueueState::Stopped) {
            return Err(Error::QueueClosed(format!("queue {} is stopped", stopped.path)));
        }
        self.check_application_limits(&self.tree[id].path)?;
        Ok(id)
    }

    /// A reservation always takes one application, so that others cannot keep its owner out.
    fn check_takes_more(&self, id: ReservationId, plan_queue: &QueuePath) -> Result<()> {
        let leaf = self.bookings.get(&id).and_then(Booking::leaf);
        let is_first = leaf.is_none_or(|leaf| self.tree[leaf].members.is_empty());
        if is_first { Ok(()) } else { self.check_application_limits(plan_queue) }
    }

    /// Applications on reservations count in the queues above their plan.
    fn check_application_limits(&self, path: &QueuePath) -> Result<()> {
        let queues =
            path.ancestry().filter_map(|path| Some(&self.tree[*self.tree.ids.get(&path)?]));
        for queue in queues {
            let Some(most) = queue.settings.max_applications else { continue };
            let leaves =
                self.bookings.values().filter_map(Booking::leaf).map(|leaf| &self.tree[leaf]);
            let below = leaves.filter(|leaf| leaf.path.ancestry().any(|above| above == queue.path));
            let booked: i32 = below.map(|leaf| leaf.load.applications).sum();
            if (queue.load.applications + booked) as u32 >= most {
                let detail = format!("queue {} has its limit of {most} applications", queue.path);
                return Err(Error::QueueClosed(detail));
            }
        }
        Ok(())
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
        let columns = self.columns.count();
        let size = self.columns.size(&ask.resources);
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
            yielded_memory: 0,
            lost_run: None,
        }
    }

    pub(super) fn adopt(&mut self, mut record: Application) {
        let id = record.id;
        let own = record.request.own_ask().cloned();
        let asks = std::mem::take(&mut record.progress.asks).into_iter();
        let wants = asks
            .filter_map(|progress| Some(self.want(progress.ask.or(own.clone())?, progress.granted)))
            .collect();
        let is_live = !record.state.is_over();
        if !is_live {
            record.reservation = None;
        }
        let queue = match record.reservation {
            Some(reservation) => self.ensure_leaf(reservation, &record.queue),
            None if is_live => self.tree.ensure(record.queue.clone()),
            None => ROOT,
        };
        if record.request.job.is_none() {
            self.wake(self.now + DRIVER_TIMEOUT, Timer::Driver(id));
        }
        let unused = self.user_ids.len();
        let user = *self.user_ids.entry(record.owner.clone()).or_insert(unused);
        let app = App {
            user,
            record,
            queue,
            wants,
            containers: BTreeSet::new(),
            usage: Vector::default(),
            is_running: false,
            place: None,
            set_aside: None,
            starving_since: self.now,
            timed: None,
            mailbox: Mailbox::new(self.now),
            is_touched: false,
        };
        self.apps.insert(id, app);
        if is_live {
            self.count_in(id);
        }
    }

    /// Counts an application, and all that it has, in its queue.
    fn count_in(&mut self, id: ApplicationId) {
        let app = &self.apps[&id];
        let leaf = &mut self.tree[app.queue];
        leaf.members.insert(id);
        if app.record.progress.is_charged {
            leaf.drivers.add(&app.wants[0].size, 1);
        }
        let usage = app.usage.clone();
        let running = i32::from(app.is_running);
        self.change_load(id, |load| {
            load.usage += &usage;
            load.applications += 1;
            load.running += running;
        });
        self.review_plan_of(id);
        self.touched.pass = true;
    }

    fn count_out(&mut self, id: ApplicationId) {
        self.leave_plan(id);
        self.drop_set_aside(id);
        self.line_up(id, None);
        let app = &self.apps[&id];
        let leaf = &mut self.tree[app.queue];
        leaf.members.remove(&id);
        if app.record.progress.is_charged {
            leaf.drivers.subtract(&app.wants[0].size);
        }
        let usage = app.usage.clone();
        let running = i32::from(app.is_running);
        self.change_load(id, |load| {
            load.usage -= &usage;
            load.applications -= 1;
            load.running -= running;
        });
        self.touched.pass = true;
    }

    #[inline]
    pub(super) fn change_load(&mut self, id: ApplicationId, change: impl Fn(&mut Load)) {
        let app = &self.apps[&id];
        self.tree.climb(app.queue, |queue| {
            queue.rank = None;
            change(&mut queue.load);
            let user = queue.users.entry(app.user).or_default();
            change(user);
            if user.applications == 0 {
                queue.users.remove(&app.user);
            }
        });
    }

    /// Counts so many containers against an application and its queues.
    #[inline]
    pub(super) fn charge(&mut self, id: ApplicationId, size: &Parts, count: u32) {
        self.change_usage(id, |usage| usage.add(size, count.into()));
    }

    #[inline]
    pub(super) fn discharge(&mut self, id: ApplicationId, size: &Parts) {
        self.change_usage(id, |usage| usage.subtract(size));
        self.touched.pass = true;
    }

    #[inline]
    fn change_usage(&mut self, id: ApplicationId, change: impl Fn(&mut Vector)) {
        let app = self.app_mut(id);
        change(&mut app.usage);
        if !app.record.state.is_over() {
            self.change_load(id, |load| change(&mut load.usage));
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
        self.touched.bookings.extend(app.record.reservation);
        let has_containers = !app.containers.is_empty();
        let has_driver = app.record.progress.sequence.is_some();
        app.record.state = if has_containers || has_driver {
            ApplicationState::Running
        } else {
            ApplicationState::Waiting
        };
        let is_starting = has_containers && app.record.started_at.is_none();
        let reservation = app.record.reservation;
        if is_starting {
            app.record.started_at = Some(self.now);
            self.tell(Event::Application { what: ApplicationEvent::Started, id, reservation });
        }
        self.review_place(id);
    }

    /// The part of that which is not on record.
    #[inline]
    pub(super) fn review_place(&mut self, id: ApplicationId) {
        let app = self.app_mut(id);
        let is_expected = app.timed.as_ref().is_some_and(|timed| timed.spoken_for() > 0);
        let is_running = !app.containers.is_empty() || is_expected;
        if std::mem::replace(&mut app.is_running, is_running) != is_running {
            self.change_load(id, |load| load.running += if is_running { 1 } else { -1 });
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
            if place.is_none() && !app.is_bidding() {
                self.drop_set_aside(id);
            }
            self.line_up(id, place);
        }
    }

    pub(super) fn reorder_all(&mut self) {
        let waiting: Vec<_> =
            self.apps.values().filter(|app| app.place.is_some()).map(|app| app.record.id).collect();
        for id in waiting {
            self.reorder(id);
        }
    }

    fn line_up(&mut self, id: ApplicationId, place: Option<(Class, Rank)>) {
        let app = self.apps.get_mut(&id).expect("an application stays while anything names it");
        let leaf = &mut self.tree[app.queue];
        let old = std::mem::replace(&mut app.place, place);
        if let Some((class, rank)) = &old {
            leaf.line.leave(class, *rank);
        }
        if let Some((class, rank)) = &app.place {
            leaf.line.join(class, *rank);
            self.touched.pass = true;
        }
        let more = isize::from(app.place.is_some()) - isize::from(old.is_some());
        if more != 0 {
            // A job that is declined leaves the line for each bid, but has waited all along.
            if app.timed.as_ref().is_none_or(|timed| timed.refusal.is_none()) {
                app.starving_since = self.now;
            }
            self.tree
                .climb(app.queue, |queue| queue.wanting = queue.wanting.strict_add_signed(more));
        }
    }

    pub(super) fn live(&self, id: ApplicationId) -> Result<&Application> {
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
            for ask in app.wanted() {
                self.check_could_fit(&app.wants[ask].ask, Some(leaf), "queue")?;
            }
            self.check_time_limit_in(leaf, &app.record.request, &app.record.account)?;
            self.transfer(id, leaf);
        }
        Ok(())
    }

    pub(super) fn transfer(&mut self, id: ApplicationId, leaf: QueueId) {
        self.leave_queue(id);
        let path = self.tree[leaf].path.clone();
        let app = self.app_mut(id);
        app.queue = leaf;
        app.record.queue = path;
        self.count_in(id);
        self.tell(Event::Application { what: ApplicationEvent::Moved, id, reservation: None });
        self.review(id);
    }

    /// From here on its containers are borrowers.
    pub(super) fn leave_queue(&mut self, id: ApplicationId) {
        self.count_out(id);
        let app = self.app_mut(id);
        let queue = std::mem::replace(&mut app.queue, ROOT);
        let reservation = app.record.reservation.take();
        match reservation {
            Some(reservation) => self.review_booking(reservation),
            None => self.tree.tidy(queue),
        }
    }
}
