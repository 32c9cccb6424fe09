//! Putting questions to the agent.

use super::{
    Plan,
    agent::{Agent, Hold, Holds, Shifts},
    budget::Budget,
    counting::tidy,
    decision::Decision,
    quota::Accounts,
    task::{Pin, Task, Tasks},
};
use crate::model::{
    Allocation, Combine, Interval, Placement, Rejection, Terms, Timestamp, UserName,
};

/// What each further occurrence of a series adds to the budget, and so does each placement found.
const WORK_PER_PLACEMENT: usize = 64;
/// More gangs than this are not told apart where they share a slot.
const MOST_GANGS_APART: usize = 64;

/// How hard to try once placing each gang in its first slot has failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effort {
    /// Backtracks for some tens of milliseconds, and may move others.
    Full,
    /// For a search that holds up the plan's bookings: the same on a smaller scale.
    Brief,
    /// For one of many searches: backtracks a little, and moves nobody.
    Quick,
}

impl Effort {
    /// The most work in all, and the most in backtracking.
    fn limits(self) -> (usize, usize) {
        match self {
            Self::Full => (2_000_000, 400_000),
            Self::Brief => (200_000, 20_000),
            Self::Quick => (200_000, 2000),
        }
    }
}

/// One question for the agent.
#[derive(Debug, Clone)]
pub(super) struct Search {
    pub pinned: Vec<Pin>,
    /// What a gapless chain has run so far.
    pub begun: Option<Interval>,
    pub tasks: Tasks,
    pub window: Interval,
    pub shifts: Option<Shifts>,
    pub obeys_policy: bool,
    pub effort: Effort,
}

/// A search that found nothing.
#[derive(Debug, Clone, Copy)]
pub(super) struct Failure {
    /// There is no room as the others stand. Otherwise the search reached its limit first.
    pub lacks_room: bool,
    /// Nor would any moves make room.
    pub is_proved: bool,
}

impl Failure {
    /// It lacks room, and moves might have made some.
    pub const UNPROVED: Self = Self { lacks_room: true, is_proved: false };
}

impl Search {
    /// For these containers alone.
    #[inline]
    pub fn of(pinned: Vec<Pin>) -> Self {
        let tasks = Tasks::new();
        let window = Interval::new(Timestamp::MAX, Timestamp::MIN);
        Self {
            pinned,
            begun: None,
            tasks,
            window,
            shifts: None,
            obeys_policy: true,
            effort: Effort::Full,
        }
    }

    pub fn ignoring_policy(&self) -> Self {
        Self { obeys_policy: false, ..self.clone() }
    }

    #[inline]
    pub fn run(&self, agent: &mut Agent<'_>, terms: &Terms) -> bool {
        agent.obeys_policy = self.obeys_policy;
        agent.begun = self.begun;
        let (work, backtracking) = self.effort.limits();
        agent.budget.allow(work);
        agent.effort = backtracking;
        if self.effort != Effort::Quick {
            agent.work_per_hold = WORK_PER_PLACEMENT;
        }
        if let Some(shifts) = &self.shifts {
            agent.budget.grant(WORK_PER_PLACEMENT * shifts.len());
            agent.shifts = Some(shifts.clone());
        }
        agent.attempt(|agent| {
            self.pinned.iter().all(|pin| agent.pin(pin))
                && (self.tasks.is_empty()
                    || agent.allocate(&self.tasks, terms.combine, terms.prefer, self.window))
        })
    }

    /// From the first instant at which it might take room to the last.
    pub fn reach(&self) -> Interval {
        let last = self.shifts.as_ref().and_then(|shifts| shifts.last().copied());
        let window = Interval::new(self.window.start, self.window.end + last.unwrap_or_default());
        let searched = (!self.tasks.is_empty()).then_some(window);
        let slots = self.pinned.iter().map(|pin| pin.slot);
        slots.chain(searched).reduce(Interval::hull).unwrap_or(window)
    }

    /// Whether it might take room in the interval.
    pub fn touches(&self, interval: Interval) -> bool {
        let shifts = self.shifts.as_deref().unwrap_or_default();
        let next = shifts.partition_point(|by| self.window.end + *by <= interval.start);
        shifts.get(next).is_some_and(|by| self.window.start + *by < interval.end)
            || self.window.overlaps(interval)
            || self.pinned.iter().any(|pin| pin.slot.overlaps(interval))
    }

    /// The gangs of the tasks, at the times that the holds give them.
    pub fn gangs_of(&self, holds: &Holds) -> Vec<Pin> {
        let mut pinned: u32 = self.pinned.iter().map(|pin| pin.containers).sum();
        let mut pins: Vec<Pin> = Vec::new();
        for hold in holds {
            if pinned > 0 {
                pinned -= hold.containers;
            } else if let Some(task) = self.tasks.iter().find(|task| task.stage == hold.stage) {
                Pin::gather(&mut pins, task, hold.interval, hold.containers);
            }
        }
        if self.tasks.iter().map(|task| task.gangs as usize).sum::<usize>() > MOST_GANGS_APART {
            return pins;
        }
        let apart = |pin: Pin| {
            let gangs = (pin.containers / pin.task.gang) as usize;
            std::iter::repeat_n(Pin { containers: pin.task.gang, ..pin }, gangs)
        };
        pins.into_iter().flat_map(apart).collect()
    }
}

impl Plan {
    /// The search for all of the terms. Under `any`, it leaves out stages that name a resource
    /// or labels which the plan lacks.
    #[inline]
    pub(super) fn search(&self, terms: &Terms, window: Interval) -> Result<Search, Rejection> {
        let mut tasks = Tasks::new();
        for stage in 0..terms.stages.len() {
            match self.task(terms, stage) {
                Some(task) => tasks.push(task),
                None if terms.combine == Combine::Any => {}
                None => return Err(self.too_large(terms, stage, window)),
            }
        }
        if tasks.is_empty() {
            return Err(self.too_large(terms, 0, window));
        }
        Ok(Search { tasks, window, ..Search::of(Vec::new()) })
    }

    /// One for each stage, or `None` for one that names what the plan lacks.
    pub(super) fn tasks(&self, terms: &Terms) -> Vec<Option<Task>> {
        (0..terms.stages.len()).map(|stage| self.task(terms, stage)).collect()
    }

    #[inline]
    pub(super) fn task(&self, terms: &Terms, index: usize) -> Option<Task> {
        let stage = &terms.stages[index];
        let is_anywhere = stage.labels.is_empty() && !stage.same_rack;
        Some(Task {
            stage: index as u16,
            size: self.columns.demand(&stage.resources)?,
            gang: stage.gang,
            gangs: stage.containers / stage.gang,
            length: self.rounded(stage.duration),
            not_before: Timestamp::MIN,
            sites: if is_anywhere { None } else { Some(self.sites(stage)?) },
        })
    }

    #[inline]
    pub(super) fn agent(&mut self, owner: &UserName, now: Timestamp) -> Agent<'_> {
        let accounts = self.quotas.accounts(owner);
        Agent { accounts, ..self.agent_without_accounts(now) }
    }

    /// It takes room, and charges nobody.
    #[inline]
    pub(super) fn agent_without_accounts(&mut self, now: Timestamp) -> Agent<'_> {
        Agent {
            most_holds: self.most_placements(),
            most_holds_so_far: 0,
            work_per_hold: 0,
            grid: &self.grid,
            accounts: Accounts::new(),
            pool: &mut self.free,
            quotas: &mut self.quotas,
            obeys_policy: false,
            now,
            budget: Budget::default(),
            effort: 0,
            cut_corners: false,
            shifts: None,
            begun: None,
            holds: Holds::new(),
            stuck: None,
        }
    }

    pub(super) fn give_back(&mut self, terms: &Terms, holds: Holds, now: Timestamp) {
        Agent { holds, ..self.agent(&terms.owner, now) }.give_back(0);
    }

    #[inline]
    pub(super) fn placement(&self, hold: &Hold) -> Placement {
        Placement {
            stage: hold.stage,
            start: hold.interval.start,
            end: hold.interval.end,
            containers: hold.containers,
            node: hold.node.map(|node| self.settings().nodes[node].name.clone()),
            resources: None,
        }
    }

    #[inline]
    pub(super) fn allocation(&self, holds: &[Hold]) -> Allocation {
        tidy(holds.iter().map(|hold| self.placement(hold)).collect())
    }
}

impl Decision<'_> {
    /// Finds room and takes it.
    #[inline]
    pub(super) fn hold(&mut self, search: &Search, terms: &Terms) -> Result<Holds, Failure> {
        if self.has_given_up() {
            return Err(Failure::UNPROVED);
        }
        let mut agent = self.plan.agent(&terms.owner, self.now);
        agent.budget.set_ceiling(self.work_left.unwrap_or(usize::MAX));
        let found = search.run(&mut agent, terms);
        let failure = Failure { lacks_room: agent.is_sure(), is_proved: agent.is_sure() };
        let Agent { budget, holds, .. } = agent;
        self.work += budget.spent();
        if let Some(left) = &mut self.work_left {
            *left = budget.left_below_ceiling();
        }
        if self.has_given_up() {
            // It was cut short, so the whole search might have found something better.
            self.plan.give_back(terms, holds, self.now);
            return Err(Failure::UNPROVED);
        }
        if found { Ok(holds) } else { Err(failure) }
    }

    /// Finds room, and leaves it free.
    pub(super) fn probe(&mut self, search: &Search, terms: &Terms) -> Result<Holds, Failure> {
        let holds = self.hold(search, terms)?;
        self.plan.give_back(terms, holds.clone(), self.now);
        Ok(holds)
    }
}
