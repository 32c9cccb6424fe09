//! The flags that describe a request, for both booking and updating.

use std::path::PathBuf;

use anyhow::Result;

use super::{
    error::Usage,
    files::read_text,
    repeat::Repeat,
    size::Size,
    when::{Clock, When, localise},
};
use crate::{
    input::json,
    model::{
        Duration, IfFull, Label, LabelName, NamespaceName, PlanName, Prefer, Principal, Replaced,
        Request, StageRequest, Terms, Timestamp, UserName,
    },
    wire::{self, Reservation},
};

/// How far ahead an exact start of "now" is put, so that it is not past when the server sees it.
const MOMENT: Duration = Duration::SECOND.times(5);

#[derive(Debug, clap::Args)]
pub struct RequestFlags {
    #[command(flatten)]
    size: Size,
    /// How many containers of that size [default: 1]
    #[arg(long, short = 'n', value_name = "N")]
    containers: Option<u32>,
    /// How many of them must run together [default: all]
    #[arg(long, value_name = "N")]
    gang: Option<u32>,
    /// Only on nodes with this label, such as gpu=a100; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = crate::worker::label)]
    label: Vec<(LabelName, Label)>,
    /// Keep each gang within one rack
    #[arg(long)]
    same_rack: bool,
    /// For how long, such as 90m or 2d [default: all the time between --from and --by]
    #[arg(long = "for", value_name = "DURATION")]
    duration: Option<Duration>,
    /// The earliest start, such as 18:00, "friday 6pm" or "in 2h" [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<When>,
    /// When it must have ended; a day counts in full [default: the plan's horizon]
    #[arg(long, value_name = "TIME")]
    by: Option<When>,
    /// Start exactly then, or not at all
    #[arg(long, value_name = "TIME", conflicts_with_all = ["from", "by"])]
    at: Option<When>,
    /// Where in the window to go: earliest, latest or spread [default: earliest]
    #[arg(long, value_name = "WHERE")]
    prefer: Option<Prefer>,
    /// Let it be moved within its window before it starts
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    movable: Option<bool>,
    /// When capacity is lost, the larger priority keeps its room [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Let these users, or group:NAME, run work on it too
    #[arg(long, value_name = "WHO", value_delimiter = ',')]
    share_with: Option<Vec<Principal>>,
    /// On Kubernetes: where its pods run [default: your only one]
    #[arg(long)]
    namespace: Option<NamespaceName>,
    /// Join the waitlist if there is no room
    #[arg(long)]
    wait: bool,
    /// What to call it
    #[arg(long)]
    name: Option<Label>,
    /// Start from a request in JSON, which may have several stages; - is standard input
    #[arg(long, short, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    repeat: Repeat,
}

impl RequestFlags {
    pub fn for_booking(
        mut self,
        plan: Option<PlanName>,
        owner: Option<UserName>,
    ) -> Result<Request> {
        let clock = self.clock();
        let mut request = self.read_file(&[])?.unwrap_or_default();
        request.plan = plan.or(request.plan);
        request.owner = owner.or(request.owner);
        self.set_window(&mut request, &clock, clock.now)?;
        if request.stages.is_empty()
            && self.duration.is_none()
            && let Some(from) = request.earliest_start
            && let Some(by) = request.deadline
        {
            let start = if from > clock.now { from } else { soonest(&clock) };
            if by <= start {
                return Err(Usage("--by must be after --from, and still to come".into()).into());
            }
            request.earliest_start = Some(start);
            self.duration = Some(by - start);
        }
        self.over(request, &clock)
    }

    /// Changes only what the flags name.
    pub fn for_update(self, old: &Reservation) -> Result<Request> {
        let clock = self.clock();
        let file = self.read_file(Reservation::READ_ONLY)?;
        let keeps_deadline = file.is_none() && self.by.is_none() && self.at.is_none();
        let mut request = file.unwrap_or_else(|| old.terms.clone().into());
        let since = self.start_of_search(old, &clock)?;
        self.set_window(&mut request, &clock, since)?;
        let is_moved = self.from.is_some();
        let mut request = self.over(request, &clock)?;
        // The deadline of a booking for an exact time follows its length. Only an earlier --from
        // makes a window of it.
        if let [was] = &old.terms.stages[..]
            && let [is] = &request.stages[..]
            && let Some(start) = request.earliest_start
            && keeps_deadline
            && old.terms.deadline - old.terms.earliest_start == was.duration
        {
            let end = start + is.duration;
            request.deadline = Some(if is_moved { end.max(old.terms.deadline) } else { end });
        }
        keep_days(&mut request, old, &clock)?;
        Ok(request)
    }

    fn clock(&self) -> Clock {
        Clock { zone: self.repeat.time_zone.clone(), ..Clock::read() }
    }

    fn read_file(&self, ignored: &[&str]) -> Result<Option<Request>> {
        let Some(path) = &self.file else { return Ok(None) };
        let request = json::read_ignoring::<wire::Request>(read_text(path)?.as_bytes(), ignored);
        Ok(Some(request.map_err(|error| Usage(format!("{}: {error}", path.display())))?.into()))
    }

    fn keeps_its_day(&self) -> bool {
        self.at.as_ref().or(self.from.as_ref()).is_some_and(When::lacks_day)
    }

    /// A new start with no day stays on the reservation's day, and a series keeps its first day.
    fn start_of_search(&self, old: &Reservation, clock: &Clock) -> Result<Timestamp> {
        if !self.keeps_its_day() {
            return Ok(clock.now);
        }
        let is_series = old.terms.recurrence.is_some();
        let start =
            if is_series || self.at.is_none() { old.terms.earliest_start } else { old.start };
        let morning = clock.day_of(start)?.start;
        Ok(if is_series { morning } else { morning.max(clock.day_of(clock.now)?.start) })
    }

    /// `since` is where the search for a start begins.
    fn set_window(&self, request: &mut Request, clock: &Clock, since: Timestamp) -> Result<()> {
        if let Some(at) = &self.at {
            let start = clock.exact_start(at, since)?;
            request.earliest_start = Some(if start == clock.now { soonest(clock) } else { start });
        }
        if let Some(from) = &self.from {
            request.earliest_start = Some(clock.span(from, since)?.start);
        }
        if let Some(by) = &self.by {
            let mut start = request.earliest_start.unwrap_or(clock.now);
            // The first window of a series may be long past, and still stands for all the others.
            if request.recurrence.is_none() {
                start = start.max(clock.now);
            }
            request.deadline = Some(clock.end(by, start)?);
        }
        Ok(())
    }

    /// Lays the other flags over a request that has its window.
    fn over(self, mut request: Request, clock: &Clock) -> Result<Request> {
        self.shape(&mut request.stages)?;
        // An offer's request is tied to the time that it showed, until another is asked for.
        if self.at.is_some()
            || self.from.is_some()
            || self.by.is_some()
            || self.duration.is_some()
            || self.wait
        {
            request.offered = None;
        }
        let start = request.earliest_start.unwrap_or(clock.now);
        if self.at.is_some() {
            let [stage] = &request.stages[..] else { return Err(several_stages()) };
            request.deadline = Some(start + stage.duration);
        }
        request.prefer = self.prefer.unwrap_or(request.prefer);
        request.movable = self.movable.unwrap_or(request.movable);
        request.priority = self.priority.unwrap_or(request.priority);
        request.shared_with = self.share_with.unwrap_or(request.shared_with);
        request.namespace = self.namespace.or(request.namespace);
        if self.wait {
            request.if_full = IfFull::Wait;
        }
        request.recurrence = self.repeat.over(request.recurrence, clock, start.max(clock.now))?;
        request.name = self.name.or(request.name);
        Ok(request)
    }

    fn shape(&self, stages: &mut Vec<StageRequest>) -> Result<()> {
        let resources = self.size.resources();
        if stages.is_empty() {
            if resources.is_empty() {
                return Err(Usage("say what you need, as in --cpu 4 --for 2h".into()).into());
            }
            let advice = "say for how long, as in --for 2h, or give both --from and --by";
            let duration = self.duration.ok_or_else(|| Usage(advice.into()))?;
            stages.push(StageRequest {
                resources,
                containers: self.containers,
                gang: self.gang,
                duration,
                ..StageRequest::default()
            });
        } else if let [stage] = &mut stages[..] {
            self.size.apply(&mut stage.resources);
            // One gang stays one, however many containers it gets.
            if stage.gang == stage.containers {
                stage.gang = None;
            }
            stage.gang = self.gang.or(stage.gang);
            stage.containers = self.containers.or(stage.containers);
            stage.duration = self.duration.unwrap_or(stage.duration);
        } else if !resources.is_empty()
            || self.containers.or(self.gang).is_some()
            || self.duration.is_some()
        {
            return Err(several_stages());
        }
        for stage in stages {
            stage.labels.extend(self.label.iter().cloned());
            stage.same_rack |= self.same_rack;
        }
        Ok(())
    }
}

/// Keeps the skips and moves of a series by period on their days. The server, which does not know
/// the user's zone, would have to refuse most changes of the time of day.
fn keep_days(request: &mut Request, old: &Reservation, clock: &Clock) -> Result<()> {
    let Some(first) = request.earliest_start else { return Ok(()) };
    let Some(recurrence) = &mut request.recurrence else { return Ok(()) };
    let terms = &Terms::from(old.terms.clone());
    if recurrence.every.is_none() || terms.exceptions().next().is_none() {
        return Ok(());
    }
    let next = old.series.as_ref().and_then(|series| series.next.as_ref());
    let is_coming = &|key| match next {
        Some(next) if next.occurrence == key => clock.now <= next.start,
        _ => terms.moved(key).is_some_and(|window| clock.now < window.end),
    };
    let zone = clock.zone()?;
    let old = Replaced { terms, is_coming, zone: Some(&zone) };
    let carried = recurrence.carry_exceptions(first, old, clock.now);
    Ok(carried.map_err(|invalid| Usage(localise(&invalid.to_string())))?)
}

fn soonest(clock: &Clock) -> Timestamp {
    (clock.now + MOMENT).round_down(Duration::SECOND)
}

fn several_stages() -> anyhow::Error {
    Usage("the request has several stages, which only --file can describe".into()).into()
}
