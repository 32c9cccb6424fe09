//! The flags that describe a request, for both booking and updating.

use std::path::PathBuf;

use anyhow::Result;

use super::{apply::read_text, exit::Usage, when};
use crate::model::{
    Amount, Duration, IfFull, Label, LabelName, ParseError, PlanName, Prefer, Principal,
    Recurrence, Request, ResourceName, Resources, StageRequest, Timestamp, UserName,
};

/// The size of one container.
#[derive(Debug, clap::Args)]
pub struct Size {
    /// Cores, such as 4 or 0.5
    #[arg(long, value_name = "N", value_parser = |text: &str| ResourceName::CPU.parse_amount(text))]
    cpu: Option<Amount>,
    /// Memory, such as 64Gi
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    memory: Option<Amount>,
    /// GPUs
    #[arg(long, value_name = "N", value_parser = |text: &str| ResourceName::GPU.parse_amount(text))]
    gpu: Option<Amount>,
    /// Any other resource, such as gpu.a100=2; may be repeated
    #[arg(long, value_name = "NAME=N")]
    resource: Vec<Resources>,
}

/// `--memory 64` is a slip far more often than it means 64 bytes.
fn memory(text: &str) -> Result<Amount, ParseError> {
    match text.trim().parse::<u32>() {
        Ok(1..1_000_000) => {
            Err(ParseError(format!("give a unit, such as {0}Mi or {0}Gi", text.trim())))
        }
        _ => ResourceName::MEMORY.parse_amount(text),
    }
}

impl Size {
    /// Sets the resources that were given, and leaves the others.
    pub fn apply(&self, resources: &mut Resources) {
        let named = [
            (&ResourceName::CPU, self.cpu),
            (&ResourceName::MEMORY, self.memory),
            (&ResourceName::GPU, self.gpu),
        ];
        let named = named.into_iter().filter_map(|(resource, amount)| Some((resource, amount?)));
        for (resource, amount) in named.chain(self.resource.iter().flat_map(Resources::iter)) {
            resources.add(resource, amount - resources.get(resource));
        }
    }

    pub fn resources(&self) -> Resources {
        let mut resources = Resources::default();
        self.apply(&mut resources);
        resources
    }
}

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
    #[arg(long, value_name = "NAME=VALUE", value_parser = super::cluster::label)]
    label: Vec<(LabelName, Label)>,
    /// Keep each gang within one rack
    #[arg(long)]
    same_rack: bool,
    /// For how long, such as 90m or 2d
    #[arg(long = "for", value_name = "DURATION")]
    duration: Option<Duration>,
    /// The earliest start, such as 18:00, "friday 6pm" or "in 2h" [default: now]
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    from: Option<Timestamp>,
    /// When it must have ended [default: the plan's horizon]
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    by: Option<Timestamp>,
    /// Start exactly then, or not at all
    #[arg(long, value_name = "TIME", value_parser = when::parse, conflicts_with_all = ["from", "by"])]
    at: Option<Timestamp>,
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
    namespace: Option<crate::model::NamespaceName>,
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

#[derive(Debug, Default, PartialEq, clap::Args)]
struct Repeat {
    /// Repeat with this exact period, such as 6h
    #[arg(long, value_name = "DURATION", conflicts_with = "rule")]
    every: Option<Duration>,
    /// Repeat by an iCalendar rule, such as "FREQ=WEEKLY;BYDAY=MO,WE"
    #[arg(long)]
    rule: Option<Label>,
    /// The zone whose clocks the rule follows [default: yours]
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<Label>,
    /// Repeat so many times in all [default: until cancelled]
    #[arg(long, value_name = "N")]
    count: Option<u32>,
    /// Repeat until then
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    until: Option<Timestamp>,
}

impl Repeat {
    fn over(self, old: Option<Box<Recurrence>>) -> Result<Option<Box<Recurrence>>> {
        if self == Self::default() {
            return Ok(old);
        }
        let mut new = old.unwrap_or_default();
        if self.every.is_some() || self.rule.is_some() {
            (new.every, new.rule) = (self.every, self.rule);
        }
        let kept = new.time_zone.take().filter(|_| new.rule.is_some());
        new.time_zone = self.time_zone.or(kept);
        if new.rule.is_some() && new.time_zone.is_none() {
            let unknown = || Usage("your time zone has no known name; give --time-zone".into());
            new.time_zone = Some(when::zone().ok_or_else(unknown)?);
        }
        (new.count, new.until) = (self.count.or(new.count), self.until.or(new.until));
        Ok(Some(new))
    }
}

impl RequestFlags {
    pub fn for_booking(self, plan: Option<PlanName>, owner: Option<UserName>) -> Result<Request> {
        let request = self.over(Request::default())?;
        Ok(Request { plan: plan.or(request.plan), owner: owner.or(request.owner), ..request })
    }

    /// `base` or the file, with the flags laid over it.
    pub fn over(self, base: Request) -> Result<Request> {
        let mut request = match &self.file {
            Some(path) => serde_json::from_str(&read_text(path)?)
                .map_err(|error| Usage(format!("{}: {error}", path.display())))?,
            None => base,
        };
        self.shape(&mut request.stages)?;
        request.earliest_start = self.at.or(self.from).or(request.earliest_start);
        request.deadline = self.by.or(request.deadline);
        if let Some(start) = self.at {
            let [stage] = &request.stages[..] else { return Err(several_stages()) };
            request.deadline = Some(start + stage.duration);
        }
        request.prefer = self.prefer.unwrap_or(request.prefer);
        request.movable = self.movable.unwrap_or(request.movable);
        request.priority = self.priority.unwrap_or(request.priority);
        request.shared_with = self.share_with.unwrap_or(request.shared_with);
        request.namespace = self.namespace.or(request.namespace);
        request.if_full = if self.wait { IfFull::Wait } else { request.if_full };
        request.recurrence = self.repeat.over(request.recurrence)?;
        request.name = self.name.or(request.name);
        Ok(request)
    }

    pub fn sets_deadline(&self) -> bool {
        self.by.or(self.at).is_some() || self.file.is_some()
    }

    fn shape(&self, stages: &mut Vec<StageRequest>) -> Result<()> {
        let resources = self.size.resources();
        if stages.is_empty() {
            let duration = self.duration.filter(|_| !resources.is_empty());
            let duration = duration.ok_or_else(|| {
                Usage("say what you need and for how long, as in --cpu 4 --for 2h".into())
            })?;
            stages.push(StageRequest {
                resources,
                containers: self.containers,
                gang: self.gang,
                duration,
                ..StageRequest::default()
            });
        } else if let [stage] = &mut stages[..] {
            self.size.apply(&mut stage.resources);
            stage.gang = self.gang.or(stage.gang.filter(|_| stage.gang != stage.containers));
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

fn several_stages() -> anyhow::Error {
    Usage("the request has several stages, which only --file can describe".into()).into()
}
