//! The replay in which some jobs book and the others borrow, on simulated nodes.
//!
//! A job that is told to leave works on until it is killed, and then starts again from nothing.

use std::{cmp::Reverse, collections::BinaryHeap, num::NonZeroU32};

use foldhash::HashMap;
use serde::Serialize;

use super::{lab::Lab, log::Job, processors};
use crate::model::{
    Duration, Groups, Invalid, Labels, NodeName, NodeSettings, PlanName, PlanSettings, Request,
    ResourceName, Target, Timestamp,
    cluster::{
        self, ApplicationId, ApplicationRequest, ApplicationState, Ask, Container, ContainerId,
        ContainerState, Ending, Exit, Phase, Rows,
    },
};

pub const PROCESSORS_PER_NODE: u32 = 8;
const LONGEST_RUN: Duration = Duration::HOUR.times(72);
const ORIGIN: Timestamp = Timestamp::from_millis(0);
const KILLED: i32 = 137;

#[derive(Debug, Clone, Copy)]
pub struct Mix {
    pub nodes: u32,
    /// Of so many jobs, the last books.
    pub book_every: NonZeroU32,
    /// Whether the others state a time limit: the one in the log, or their run time if that is longer.
    pub has_time_limits: bool,
}

/// Hours are processor-hours, except those of the delay.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Report {
    pub requests: usize,
    pub accepted: usize,
    pub refused: usize,
    /// What the accepted requests booked.
    pub processor_hours: f64,
    /// What their jobs needed of that, and did not get in their slots.
    pub undelivered_hours: f64,
    pub unbooked_jobs: usize,
    /// How many more never got to their end: they do not fit, or were stopped at a time limit.
    pub unfinished: usize,
    /// The work of the unbooked jobs, each counted once.
    pub unbooked_hours: f64,
    /// What they did besides, and lost by being stopped.
    pub lost_hours: f64,
    /// How often a job was preempted.
    pub preempted: usize,
    /// From an unbooked job's submission to its end, less its run time.
    pub mean_delay_hours: f64,
    /// The share of the capacity that did work which was kept, up to the last end.
    pub utilisation: f64,
}

/// A job of the log, from its submission to its end.
struct Live {
    job: Job,
    is_booked: bool,
    /// Processor-milliseconds on its reservation.
    delivered: i64,
}

struct Replay {
    mix: Mix,
    lab: Lab,
    now: Timestamp,
    live: HashMap<ApplicationId, Live>,
    exits: BinaryHeap<Reverse<(Timestamp, ContainerId, NodeName)>>,
    report: Report,
    delay_hours: f64,
    last_end: Timestamp,
}

/// `policy` is a plan whose capacity plays no part. `progress` is told of each job.
pub fn replay(
    jobs: &[Job],
    mix: Mix,
    policy: PlanSettings,
    groups: &Groups,
    mut progress: impl FnMut(),
) -> Result<Report, Invalid> {
    let settings = PlanSettings {
        capacity: None,
        nodes: (0..mix.nodes).map(node).collect(),
        target: Target::Builtin { queue: None },
        ..policy
    };
    settings.check()?;
    let mut replay = Replay {
        mix,
        lab: Lab::new(settings, groups, ORIGIN),
        now: ORIGIN,
        live: HashMap::default(),
        exits: BinaryHeap::new(),
        report: Report::default(),
        delay_hours: 0.0,
        last_end: ORIGIN,
    };
    for (job, position) in jobs.iter().zip(1_u32..) {
        let submitted = replay.now.max(ORIGIN + job.submitted);
        while replay.next_due() < submitted {
            replay.go_to(replay.next_due());
        }
        replay.go_to(submitted);
        let job = Job { run_time: job.run_time.min(LONGEST_RUN), ..job.clone() };
        replay.submit(job, position % mix.book_every == 0);
        progress();
    }
    while !replay.live.is_empty() && replay.next_due() < Timestamp::LAST {
        replay.go_to(replay.next_due());
    }
    Ok(replay.finish())
}

fn node(number: u32) -> NodeSettings {
    NodeSettings {
        name: format!("n{number}").parse().expect("a letter and a number make a name"),
        capacity: processors(PROCESSORS_PER_NODE),
        rack: None,
        labels: Labels::new(),
    }
}

fn hours(millis: i64) -> f64 {
    millis as f64 / Duration::HOUR.millis() as f64
}

impl Job {
    /// How many containers it has, and the processors of each.
    fn gang(&self) -> (u32, u32) {
        (self.processors.div_ceil(PROCESSORS_PER_NODE), self.processors.min(PROCESSORS_PER_NODE))
    }

    /// In processor-milliseconds.
    fn work(&self, time: Duration) -> i64 {
        let (containers, each) = self.gang();
        i64::from(containers) * i64::from(each) * time.millis()
    }
}

impl Replay {
    fn next_due(&self) -> Timestamp {
        let exit = self.exits.peek().map_or(Timestamp::MAX, |Reverse((at, ..))| *at);
        exit.min(self.lab.next_due()).max(self.now)
    }

    /// What ends at that instant has done so before any slot or limit does.
    fn go_to(&mut self, now: Timestamp) {
        self.now = now;
        self.lab.scheduler.set_clock(now);
        while self.exits.peek().is_some_and(|Reverse((at, ..))| *at <= now)
            && let Some(Reverse((_, id, node))) = self.exits.pop()
        {
            self.tell(&node, Vec::new(), vec![Exit { id, exit_code: Some(0) }]);
        }
        self.lab.advance(now);
        self.come_to_rest();
    }

    fn submit(&mut self, job: Job, is_booked: bool) {
        let (containers, each) = job.gang();
        let ask = Ask { command: vec!["work".into()], ..Ask::new(processors(each), containers) };
        let mut request = ApplicationRequest { job: Some(ask.into()), ..Default::default() };
        if is_booked {
            let stages = Request::new(processors(each), containers, job.duration()).stages;
            let booking = Request { stages, ..job.request(&PlanName::default(), ORIGIN) };
            self.report.requests += 1;
            let Some(booked) = self.lab.book(&booking) else { return };
            self.report.accepted += 1;
            self.report.processor_hours += hours(job.work(job.duration()));
            request.reservation = Some(booked.id);
        } else if self.mix.has_time_limits {
            request.time_limit = Some(job.requested_time.unwrap_or_default().max(job.run_time));
        }
        match self.lab.submit(job.user.clone(), request) {
            Some(id) => drop(self.live.insert(id, Live { job, is_booked, delivered: 0 })),
            None => self.count_unrun(&job, is_booked),
        }
        self.come_to_rest();
    }

    /// The scheduler and the nodes take turns until neither has anything new.
    fn come_to_rest(&mut self) {
        while let Some(changes) = self.lab.step() {
            self.count(&changes.rows);
            for node in &changes.nodes_to_tell {
                self.obey(node);
            }
        }
    }

    fn obey(&mut self, node: &NodeName) {
        let orders = self.lab.scheduler.orders(node, 0).expect("its nodes stay");
        let mut started = Vec::new();
        let mut killed = Vec::new();
        for order in orders.containers {
            if order.phase == Phase::Kill {
                killed.push(Exit { id: order.id, exit_code: Some(KILLED) });
            } else if order.ask.is_some() {
                let end = self.now + self.live[&order.application].job.run_time;
                self.exits.push(Reverse((end, order.id, node.clone())));
                started.push(order.id);
            }
        }
        self.tell(node, started, killed);
    }

    /// The scheduler ignores the exit of what has been killed before.
    fn tell(&mut self, node: &NodeName, running: Vec<ContainerId>, ended: Vec<Exit>) {
        let report = cluster::Report { running, ended, ..cluster::Report::default() };
        self.lab.scheduler.report(node, &report).expect("its nodes stay");
    }

    fn count(&mut self, rows: &Rows) {
        self.report.preempted += rows.attempts.len();
        for container in rows.containers.iter().filter(|one| one.state == ContainerState::Ended) {
            self.count_run(container);
        }
        for application in rows.applications.iter().filter(|one| one.state.is_over()) {
            let Some(Live { job, is_booked, delivered }) = self.live.remove(&application.id) else {
                continue;
            };
            let work = job.work(job.run_time);
            self.last_end = self.now;
            if is_booked {
                self.report.undelivered_hours += hours((work - delivered).max(0));
            } else if application.state == ApplicationState::Succeeded {
                let delay = self.now - application.submitted_at - job.run_time;
                self.report.unbooked_jobs += 1;
                self.report.unbooked_hours += hours(work);
                self.delay_hours += hours(delay.millis());
            } else {
                self.report.unfinished += 1;
            }
        }
    }

    fn count_unrun(&mut self, job: &Job, is_booked: bool) {
        if is_booked {
            self.report.undelivered_hours += hours(job.work(job.run_time));
        } else {
            self.report.unfinished += 1;
        }
    }

    fn count_run(&mut self, container: &Container) {
        let time = container.started_at.map_or(Duration::ZERO, |start| self.now - start);
        let work = container.shape.resources.get(&ResourceName::CPU) / 1000 * time.millis();
        if container.ending != Some(Ending::Exited) {
            self.report.lost_hours += hours(work);
        } else if container.reservation.is_some()
            && let Some(live) = self.live.get_mut(&container.application)
        {
            live.delivered += work;
        }
    }

    fn finish(mut self) -> Report {
        for (_, Live { job, is_booked, .. }) in std::mem::take(&mut self.live) {
            self.count_unrun(&job, is_booked);
        }
        let Self { mix, report, .. } = self;
        let capacity = f64::from(mix.nodes * PROCESSORS_PER_NODE);
        let available = capacity * hours((self.last_end - ORIGIN).millis().max(1));
        let kept = report.processor_hours - report.undelivered_hours + report.unbooked_hours;
        Report {
            refused: report.requests - report.accepted,
            mean_delay_hours: self.delay_hours / report.unbooked_jobs.max(1) as f64,
            utilisation: kept / available,
            ..report
        }
    }
}
