//! `plan list`, `show`, `target`, `set` and `remove`.

mod target;

use anyhow::Result;

use self::target::TargetFlags;
use super::{
    chart,
    output::{Output, cell, facts, joined},
    size::Size,
    when::{self, Clock, When},
};
use crate::{
    client::{self, Client},
    model::{
        AtEnd, CapacityChange, Duration, Label, LabelName, PlanName, PlanSettings, Rule, Share,
        Zone,
    },
    wire::{Code, Plan, TimeRange},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the plans that you may use
    List,
    /// Show a plan, and draw its load in the coming days
    Show {
        #[arg(default_value = "default", env = "EARMARK_PLAN")]
        name: PlanName,
        /// How many days to draw
        #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..=366))]
        days: u16,
        /// The first day to draw [default: today]
        #[arg(long, value_name = "TIME")]
        from: Option<When>,
    },
    /// Show how a plan's delivery is going: health, last pass and shortfall
    Target {
        #[arg(default_value = "default", env = "EARMARK_PLAN")]
        name: PlanName,
    },
    /// Add a plan, or change what is given of one; `apply` sets everything else
    Set(Box<Set>),
    /// Remove a plan; its history is kept
    Remove {
        name: PlanName,
        /// Cancel its live reservations
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args)]
pub struct Set {
    name: PlanName,
    #[command(flatten)]
    capacity: Size,
    /// Take the nodes with these labels, such as pool=gpu, in place of a capacity
    #[arg(long, value_name = "NAME=VALUE", num_args = 0.., value_parser = crate::worker::label)]
    follow: Option<Vec<(LabelName, Label)>>,
    /// What becomes of work when its reservation ends: move or stop [default: move]
    #[arg(long, value_name = "WHAT")]
    at_end: Option<AtEnd>,
    /// Release a slot in which nothing has run or waited for this long
    #[arg(long, value_name = "DURATION")]
    idle: Option<Duration>,
    /// How far ahead a reservation may end [default: 365d]
    #[arg(long, value_name = "DURATION")]
    horizon: Option<Duration>,
    /// How long borrowers get to leave [default: 30s]
    #[arg(long, value_name = "DURATION")]
    grace: Option<Duration>,
    /// Go ahead even if reservations lose their time
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    policy: PolicyFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Policy")]
pub struct PolicyFlags {
    /// The most that a user may hold at once, such as 50% or gpu=8
    #[arg(long, value_name = "SHARE")]
    peak: Option<Share>,
    /// The most that a user may hold on average
    #[arg(long, value_name = "SHARE")]
    average: Option<Share>,
    /// What that average is taken over [default: 24h]
    #[arg(long, value_name = "DURATION")]
    window: Option<Duration>,
    /// Round durations up to this, and start at multiples of it
    #[arg(long, value_name = "DURATION")]
    granularity: Option<Duration>,
    /// The zone by whose clocks the granularity counts [default: UTC]
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<Zone>,
    /// Start nothing sooner than this after it is booked
    #[arg(long, value_name = "DURATION")]
    notice: Option<Duration>,
    /// Move nothing that starts within this time to make room [default: 10m]
    #[arg(long, value_name = "DURATION")]
    freeze: Option<Duration>,
    /// The longest reservation
    #[arg(long, value_name = "DURATION")]
    max_length: Option<Duration>,
    /// The time limit of an unbooked job that states none
    #[arg(long, value_name = "DURATION")]
    default_time_limit: Option<Duration>,
    /// The longest time limit that one may state
    #[arg(long, value_name = "DURATION")]
    max_time_limit: Option<Duration>,
}

impl PolicyFlags {
    pub fn apply(self, settings: &mut PlanSettings) {
        let old = settings.quota.take().unwrap_or_default();
        let quota = Rule {
            peak: self.peak.or(old.peak),
            average: self.average.or(old.average),
            window: self.window.or(old.window),
            ..old
        };
        settings.quota = (quota != Rule::default()).then_some(quota);
        settings.granularity = self.granularity.or(settings.granularity);
        if let Some(zone) = self.time_zone {
            settings.time_zone = zone;
        }
        settings.freeze = self.freeze.unwrap_or(settings.freeze);
        settings.notice = self.notice.or(settings.notice);
        settings.max_length = self.max_length.or(settings.max_length);
        settings.default_time_limit = self.default_time_limit.or(settings.default_time_limit);
        settings.max_time_limit = self.max_time_limit.or(settings.max_time_limit);
    }
}

impl Command {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self {
            Self::List => output.list(
                client.plans().await?,
                "No plans.",
                ["NAME", "CAPACITY", "NODES", "TARGET"],
                |plan| {
                    let nodes = Some(plan.settings.nodes.len()).filter(|count| *count > 0);
                    [
                        plan.name.to_string(),
                        plan.settings.nominal().to_string(),
                        cell(&nodes),
                        target::describe(plan),
                    ]
                },
            ),
            Self::Show { name, days, from } => {
                let plan = client.plan(&name).await?;
                if output.json {
                    return output.show(&plan, details);
                }
                let clock = Clock::read();
                let from = clock.look_ahead(from.as_ref(), None)?.from;
                let days = chart::Days::starting(from.unwrap_or(clock.now), days);
                let range =
                    TimeRange { from: Some(days.interval().start), to: Some(days.interval().end) };
                let load = client.availability(&name, &range).await?;
                let mut shown = settings(&plan);
                shown.extend(target::health(&client.target(&name).await?));
                output.show(&plan, |_| format!("{}\n{}", facts(shown), days.draw(&load)))
            }
            Self::Target { name } => output.show(&client.target(&name).await?, |health| {
                facts(
                    [("Target", health.kind.to_string())].into_iter().chain(target::health(health)),
                )
            }),
            Self::Set(set) => output.show(&set.run(client).await?, details),
            Self::Remove { name, force } => output
                .show(&client.remove_plan(&name, force).await?, |_| {
                    format!("Removed plan {name}.")
                }),
        }
    }
}

impl Set {
    async fn run(self, client: &Client) -> Result<Plan> {
        let (version, mut settings) = match client.plan(&self.name).await {
            Err(client::Error::Problem(problem)) if problem.code == Code::NotFound => {
                (0, PlanSettings::default())
            }
            found => found.map(|plan| (plan.version, plan.settings))?,
        };
        if !self.capacity.resources().is_empty() {
            if settings.follow.take().is_some() {
                settings.nodes.clear();
            }
            self.capacity.apply(settings.capacity.get_or_insert_default());
        }
        if let Some(labels) = self.follow {
            settings.follow = Some(labels.into_iter().collect());
            settings.capacity = None;
        }
        settings.idle = self.idle.or(settings.idle);
        settings.at_end = self.at_end.unwrap_or(settings.at_end);
        self.target.apply(&mut settings)?;
        settings.horizon = self.horizon.unwrap_or(settings.horizon);
        settings.grace = self.grace.unwrap_or(settings.grace);
        self.policy.apply(&mut settings);
        Ok(client.set_plan(&self.name, &settings, Some(version), self.force).await?)
    }
}

pub fn change(change: &CapacityChange) -> String {
    let span = change.end.map_or(format!("from {}", when::show(change.start)), |end| {
        when::show_span(change.start, end)
    });
    let parts = [
        change.node.as_ref().map(ToString::to_string),
        change.is_outage().then(|| "out of service".into()),
        (!change.add.is_empty()).then(|| format!("gains {}", change.add)),
        (!change.remove.is_empty()).then(|| format!("loses {}", change.remove)),
        change.reason.as_ref().map(|reason| format!("({reason})")),
    ];
    format!("{span}: {}", joined(parts.iter().flatten(), " "))
}

fn details(plan: &Plan) -> String {
    facts(settings(plan))
}

fn settings(plan: &Plan) -> Vec<(&'static str, String)> {
    let settings = &plan.settings;
    let nodes = Some(settings.nodes.len()).filter(|count| *count > 0);
    vec![
        ("Plan", format!("{}, version {}", plan.name, plan.version)),
        ("Capacity", settings.nominal().to_string()),
        ("Nodes", cell(&nodes)),
        ("Changes", joined(settings.capacity_changes.iter().map(change), "\n")),
        ("Target", target::describe(plan)),
        ("Horizon", settings.horizon.to_string()),
        ("Granularity", cell(&settings.granularity)),
        ("Time zone", cell(&(settings.time_zone != Zone::UTC).then_some(&settings.time_zone))),
        ("Notice", cell(&settings.notice)),
        ("Longest", cell(&settings.max_length)),
        ("Default time limit", cell(&settings.default_time_limit)),
        ("Longest time limit", cell(&settings.max_time_limit)),
        ("Policy", joined(settings.all_rules(), "\n")),
        ("Who may book", joined(settings.access.bookers(), ", ").replace('*', "everyone")),
        ("Namespaces", target::namespaces(&settings.target)),
    ]
}
