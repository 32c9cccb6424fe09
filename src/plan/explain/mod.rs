//! Why a search failed: never, not under this policy, or not then.

mod capacity;
mod quota;

use itertools::Itertools;

use super::{
    agent::{Agent, Hold},
    budget::Budget,
    decision::Decision,
    demand::{Columns, times},
    direction::Direction,
    pool::Pool,
    search::{Effort, Failure, Search},
    seating::seated,
    task::Task,
};
use crate::model::{
    Combine, Duration, Interval, Refusal, RefusalCode, Rejection, Shortfall, Stage, Terms,
};

/// Enough to show what is in the way; the availability call has the rest.
const MOST_SHORTFALLS: usize = 10;
/// For how many stages evidence is sought, each of which may cost a look at every occurrence.
const MOST_STAGES_TRIED: usize = 4;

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
    let Stage { gang, resources, .. } = asked;
    let duration = asked.duration.rough();
    format!("{gang} container{plural} of {resources}{on}{rack} for {duration}{which}")
}

impl Decision<'_> {
    /// A quick decision gives up instead, since explaining takes more searches.
    #[cold]
    pub(super) fn explain(
        &mut self,
        search: &Search,
        terms: &Terms,
        failure: Failure,
    ) -> Rejection {
        if self.gives_up() || !self.explains {
            return refusal(terms, RefusalCode::SearchLimit, String::new(), Vec::new()).into();
        }
        let pinned = search.pinned.iter().map(|pin| &pin.task);
        let tasks: Vec<&Task> = pinned.chain(&search.tasks).unique_by(|task| task.stage).collect();
        let too_large: Vec<_> =
            tasks.iter().filter(|task| !self.could_ever_hold(task, self.now)).collect();
        if let Some(task) = too_large.first()
            && (terms.combine != Combine::Any || too_large.len() == tasks.len())
        {
            return self.too_large(terms, task.stage.into(), search.reach());
        }

        let mut refusal = self.no_room_or_over_quota(search, &tasks, terms);
        refusal.is_proved = failure.is_proved;
        let is_unexplained = !failure.lacks_room && refusal.code == RefusalCode::NoRoom;
        if is_unexplained && let Some(short) = self.too_short_a_period(search, terms) {
            refusal.shortfall.clear();
            refusal.detail = format!(
                "the clocks go forward in the occurrence from {}, so it overlaps the next, and no \
                 room was found for both; ask for {} or less",
                short.start,
                short.length()
            );
        } else if is_unexplained {
            let most = self.most_placements();
            refusal.code = RefusalCode::SearchLimit;
            refusal.shortfall.clear();
            refusal.detail = format!(
                "the search reached its limit, of work or of {most} placements, before it knew \
                 whether there is room; fewer stages, gangs or occurrences are easier to place"
            );
        } else if !failure.is_proved {
            refusal.detail +=
                "; the search reached its limit, so there may be a way that it missed";
        }
        refusal.into()
    }

    /// The first time from one occurrence to the next that is less than the stages need.
    fn too_short_a_period(&self, search: &Search, terms: &Terms) -> Option<Interval> {
        let shifts = [&Duration::ZERO].into_iter().chain(search.shifts.as_ref()?.iter());
        let starts = shifts.map(|by| search.window.start + *by);
        let mut periods = starts.tuple_windows().map(|(start, next)| Interval::new(start, next));
        periods.find(|period| period.length() < self.lengths(terms).0)
    }

    fn no_room_or_over_quota(
        &mut self,
        search: &Search,
        tasks: &[&Task],
        terms: &Terms,
    ) -> Refusal {
        let mut agent = self.plan.agent(&terms.owner, self.now);
        // Where no rule binds, the search would only fail in the same way again.
        let effort = if agent.accounts.is_empty() { Effort::Quick } else { search.effort };
        let has_room = Search { effort, ..search.ignoring_policy() }.run(&mut agent, terms);
        let holds = agent.holds.clone();
        agent.give_back(0);
        let Agent { budget, stuck, .. } = agent;
        self.work += budget.spent();
        if !has_room {
            let (stage, own_holds) = stuck.unwrap_or((tasks[0].stage, Vec::new()));
            return self.no_room(search, tasks, terms, stage, own_holds);
        }
        self.plan.over_quota(terms, &holds, self.now).unwrap_or_else(|| {
            let detail = format!("no room for it from {}", search.reach());
            refusal(terms, RefusalCode::NoRoom, detail, Vec::new())
        })
    }

    /// For a search that got stuck at a stage. What it held by then is part of what was in the way.
    fn no_room(
        &mut self,
        search: &Search,
        tasks: &[&Task],
        terms: &Terms,
        stage: u16,
        holds: Vec<Hold>,
    ) -> Refusal {
        let own = holds.iter().filter(|hold| hold.stage == stage && hold.repeat == 0);
        let placed: u32 = own.map(|hold| hold.containers).sum();
        let columns = self.columns.clone();
        let mut agent = self.plan.agent(&terms.owner, self.now);
        holds.into_iter().for_each(|hold| agent.take(hold));
        let pool = &*agent.pool;
        let stuck = tasks.iter().filter(|task| task.stage == stage).chain(tasks);
        let mut evidence = stuck.take(MOST_STAGES_TRIED).map(|task| {
            let window = worst_window(pool, task, search);
            (window, shortfall(pool, &columns, task, window))
        });
        let found = evidence.find(|(_, shortfall)| !shortfall.is_empty());
        let (window, shortfall) = found.unwrap_or((search.reach(), Vec::new()));
        agent.give_back(0);

        let each =
            if search.shifts.is_some() { " at the same time in each occurrence, as" } else { "" };
        let mut detail =
            format!("no room for {}{each} from {window}", describe(terms, stage.into()));
        let asked = &terms.stages[usize::from(stage)];
        if placed >= asked.gang && placed < asked.containers {
            let gangs = asked.containers / asked.gang;
            detail += &format!("; {} of its {gangs} gangs fit", placed / asked.gang);
        }
        refusal(terms, RefusalCode::NoRoom, detail, shortfall)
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
/// `free` counts only what whole containers could use or, if not one fits, the most on any node.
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
        if seats == 0 {
            found.extend(task.size.iter().filter_map(|&(column, needed)| {
                let nodes = pool.sites(task).iter().flatten();
                let free = nodes.map(|node| pool.nodes[*node].least(slot, column)).max()?;
                (free < needed).then(|| short((column, needed), slot, free))
            }));
        }
        if found.is_empty() && seats < task.gang {
            let usable = need.iter().zip(times(&task.size, seats));
            found.extend(usable.map(|(need, (_, free))| short(*need, slot, free)));
        }
    }
    found
}
