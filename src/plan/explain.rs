//! Why a search failed: never, not under this policy, or not then.

use super::{
    Plan,
    agent::Holds,
    budget::Budget,
    demand::{Columns, times},
    direction::Direction,
    pool::Pool,
    search::{Effort, Failure, Search},
    seating::seated,
    task::Task,
};
use crate::model::{
    Combine, Duration, Interval, Refusal, RefusalCode, Rejection, Shortfall, Stage, Terms,
    Timestamp,
};

/// Enough to show what is in the way; the availability call has the rest.
const MOST_SHORTFALLS: usize = 10;

fn refusal(terms: &Terms, code: RefusalCode, detail: String, shortfall: Vec<Shortfall>) -> Refusal {
    Refusal { terms: terms.clone(), code, detail, shortfall, is_proved: true }
}

/// Such as "16 containers of gpu=1 for 3h".
fn describe(terms: &Terms, stage: usize) -> String {
    let asked = &terms.stages[stage];
    let plural = if asked.gang == 1 { "" } else { "s" };
    let which = if terms.stages.len() > 1 { format!(" (stage {stage})") } else { String::new() };
    let labels: Vec<_> =
        asked.labels.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let on = if labels.is_empty() {
        String::new()
    } else {
        format!(" on nodes with {}", labels.join(", "))
    };
    let rack = if asked.same_rack { " in one rack" } else { "" };
    let Stage { gang, resources, duration, .. } = asked;
    format!("{gang} container{plural} of {resources}{on}{rack} for {duration}{which}")
}

impl Plan {
    #[cold]
    pub(super) fn explain(
        &mut self,
        search: &Search,
        terms: &Terms,
        failure: Failure,
        now: Timestamp,
    ) -> Rejection {
        let pinned = search.pinned.iter().map(|pin| &pin.task);
        let tasks: Vec<&Task> = pinned.chain(&search.tasks).collect();
        let too_large: Vec<_> =
            tasks.iter().filter(|task| !self.could_ever_hold(task, now)).collect();
        if let Some(task) = too_large.first()
            && (terms.combine != Combine::Any || too_large.len() == tasks.len())
        {
            return self.too_large(terms, task.stage.into(), search.reach());
        }

        let mut refusal = self.no_room_or_over_quota(search, &tasks, terms, now);
        if !failure.is_proved {
            refusal.is_proved = false;
            refusal.detail +=
                "; the search reached its limit, so there may be a way that it missed";
        }
        refusal.into()
    }

    fn no_room_or_over_quota(
        &mut self,
        search: &Search,
        tasks: &[&Task],
        terms: &Terms,
        now: Timestamp,
    ) -> Refusal {
        let columns = self.columns.clone();
        let mut agent = self.agent(&terms.owner, now);
        // Where no rule binds, the search would only fail in the same way again.
        let effort = if agent.accounts.is_empty() { Effort::Quick } else { search.effort };
        if (Search { effort, ..search.ignoring_policy() }).run(&mut agent, terms) {
            let holds = agent.holds.clone();
            agent.give_back(0);
            return self.over_quota(terms, &holds, now);
        }
        // The request's own earlier gangs are part of what stood in the way.
        let (stage, holds) = agent.stuck.take().unwrap_or((tasks[0].stage, Vec::new()));
        holds.into_iter().for_each(|hold| agent.take(hold));
        let pool = &*agent.pool;
        let stuck = tasks.iter().filter(|task| task.stage == stage).chain(tasks);
        let mut evidence = stuck.map(|task| {
            let window = worst_window(pool, task, search);
            (window, shortfall(pool, &columns, task, window))
        });
        let found = evidence.find(|(_, shortfall)| !shortfall.is_empty());
        let (window, shortfall) = found.unwrap_or((search.reach(), Vec::new()));
        agent.give_back(0);
        let each =
            if search.shifts.is_some() { " at the same time in each occurrence, as" } else { "" };
        let detail = format!("no room for {}{each} from {window}", describe(terms, stage.into()));
        refusal(terms, RefusalCode::NoRoom, detail, shortfall)
    }

    fn could_ever_hold(&self, task: &Task, now: Timestamp) -> bool {
        let (pool, ever, forward) =
            (&self.capacity, Interval::ALWAYS.since(now), Direction::Forward);
        if pool.has_nodes() {
            pool.first_fit_on_nodes(task, ever, forward, &mut Budget::default()).is_some()
        } else {
            pool.total
                .first_fit(&times(&task.size, task.gang), task.length, ever, forward)
                .is_some()
        }
    }

    #[cold]
    pub(super) fn too_large(&self, terms: &Terms, stage: usize, window: Interval) -> Rejection {
        let (asked, plan) = (&terms.stages[stage], &terms.plan);
        let what = describe(terms, stage);
        let Some(task) = self.task(terms, stage) else {
            let unknown = asked
                .resources
                .iter()
                .filter(|(name, amount)| *amount > 0 && self.columns.find(name).is_none());
            let shortfall: Vec<_> = unknown
                .map(|(resource, amount)| {
                    Shortfall::new(resource, window, amount.saturating_mul(asked.gang.into()), 0)
                })
                .collect();
            let detail = match shortfall.first() {
                Some(Shortfall { resource, .. }) => {
                    let has = Some(self.settings().nominal())
                        .filter(|has| !has.is_empty())
                        .map_or("no nodes".into(), |has| has.to_string());
                    format!("plan {plan} has no {resource}; it has {has}")
                }
                None => format!("no node of plan {plan} has the labels for {what}"),
            };
            return refusal(terms, RefusalCode::ExceedsCapacity, detail, shortfall).into();
        };
        let on_nodes = if self.capacity.has_nodes() { "the nodes of " } else { "" };
        let nominal = self.settings().nominal();
        let detail = format!("{on_nodes}plan {plan} ({nominal}) could never hold {what}");
        let shortfall = shortfall(&self.capacity, &self.columns, &task, window);
        refusal(terms, RefusalCode::ExceedsCapacity, detail, shortfall).into()
    }

    /// Takes `holds`, which ignore the policy, one by one until a rule objects.
    fn over_quota(&mut self, terms: &Terms, holds: &Holds, now: Timestamp) -> Refusal {
        let columns = self.columns.clone();
        let mut agent = self.agent(&terms.owner, now);
        let mut found = (format!("the plan's policy leaves {} no room", terms.owner), Vec::new());
        for hold in holds {
            let (quotas, accounts, budget) = (&*agent.quotas, &agent.accounts, &mut agent.budget);
            let mut broken_by =
                |need| quotas.broken_by(accounts, &need, hold.interval, now, budget);
            let need = times(&hold.size, hold.containers);
            let Some(rule) = broken_by(need.clone()) else {
                agent.take(hold.clone());
                continue;
            };
            let over = need.iter().filter_map(|&(column, needed)| {
                let (mut free, mut too_much) = (0, needed + 1);
                while free + 1 < too_much {
                    let middle = i64::midpoint(free, too_much);
                    match broken_by([(column, middle)].into_iter().collect()) {
                        Some(_) => too_much = middle,
                        None => free = middle,
                    }
                }
                (free < needed)
                    .then(|| Shortfall::new(columns.name(column), hold.interval, needed, free))
            });
            found = (format!("over quota: {rule}"), over.collect());
            break;
        }
        agent.give_back(0);
        refusal(terms, RefusalCode::QuotaExceeded, found.0, found.1)
    }
}

/// The window of the first occurrence that has no room for a gang, or else of the first that has
/// too little at some time.
fn worst_window(pool: &Pool, task: &Task, search: &Search) -> Interval {
    let Some(shifts) = &search.shifts else { return search.reach() };
    let windows =
        [&Duration::ZERO].into_iter().chain(shifts.iter()).map(|by| search.window.shifted(*by));
    let fits = |window: &Interval, length| {
        let budget = &mut Budget::default();
        let task = &Task { length, ..task.clone() };
        pool.total.first_fit(&task.need(), length, *window, Direction::Forward).is_some()
            && (!pool.has_nodes()
                || pool.first_fit_on_nodes(task, *window, Direction::Forward, budget).is_some())
    };
    let full = windows.clone().find(|window| !fits(window, task.length));
    full.or_else(|| windows.clone().find(|window| !fits(window, window.length())))
        .unwrap_or(search.window)
}

/// Where the window lacks room for one gang. Where the total would do but the nodes do not,
/// `free` counts only what whole containers could use.
fn shortfall(pool: &Pool, columns: &Columns, task: &Task, window: Interval) -> Vec<Shortfall> {
    let need = times(&task.size, task.gang);
    let short = |(column, needed), interval, free| {
        Shortfall::new(columns.name(column), interval, needed, free)
    };
    let mut found: Vec<_> = need
        .iter()
        .flat_map(|&need| {
            let stretches = pool.total.short_stretches(need, window, MOST_SHORTFALLS).into_iter();
            stretches.map(move |stretch| short(need, stretch, pool.total.least(stretch, need.0)))
        })
        .collect();
    found.sort_by_key(|shortfall| shortfall.start);
    found.truncate(MOST_SHORTFALLS);
    if found.is_empty() && pool.has_nodes() {
        let slot = Interval::starting(window.start, task.length);
        let seats = seated(&pool.seats(task, slot, task.gang, &mut Budget::default()));
        let usable = need.iter().zip(times(&task.size, seats)).filter(|_| seats < task.gang);
        found.extend(usable.map(|(need, (_, free))| short(*need, slot, free)));
    }
    found
}
