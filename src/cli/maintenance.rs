//! `maintenance`: changes of a plan's capacity over time.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{
    apply::{describe_cleared, describe_hits},
    error::Usage,
    output::{Output, joined},
    plans::change,
    when::{self, Clock, When},
};
use crate::{
    client::Client,
    model::{
        CapacityChange, Configuration, Duration, Interval, Label, NodeName, PlanName, Resources,
        Timestamp,
    },
    wire::ApplyOptions,
};

#[derive(clap::Args)]
#[command(
    after_help = "Example: earmark maintenance --node n7 --from \"monday 08:00\" --for 4h --dry-run"
)]
pub struct Maintenance {
    /// The plan that changes
    #[arg(long, default_value = "default", env = "EARMARK_PLAN")]
    plan: PlanName,
    /// When the change begins
    #[arg(long, value_name = "TIME")]
    from: When,
    /// When it ends; a day counts in full [default: never]
    #[arg(long, value_name = "TIME")]
    to: Option<When>,
    /// How long it lasts
    #[arg(long = "for", value_name = "DURATION", conflicts_with = "to")]
    duration: Option<Duration>,
    /// The nodes that change [default: the whole plan]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    node: Vec<NodeName>,
    /// What is out of service, such as gpu=4 [default: everything]
    #[arg(long, value_name = "NAME=N")]
    remove: Option<Resources>,
    /// Capacity to come, such as gpu=8
    #[arg(long, value_name = "NAME=N")]
    add: Option<Resources>,
    /// Why, for those who read the plan
    #[arg(long)]
    reason: Option<Label>,
    /// Take back the changes that begin at --from
    #[arg(long, conflicts_with_all = ["to", "duration", "remove", "add", "reason"])]
    undo: bool,
    /// Only say who would be hit
    #[arg(long)]
    dry_run: bool,
    /// Go ahead even if reservations lose their time
    #[arg(long)]
    force: bool,
}

impl Maintenance {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let plan = client.plan(&self.plan).await?;
        let mut settings = plan.settings;
        let clock = Clock::read();
        let changes: Vec<_> = if self.undo {
            let start = self.start_to_undo(&settings.capacity_changes, &clock)?;
            let is_meant = |known: &mut CapacityChange| known.start == start && self.covers(known);
            settings.capacity_changes.extract_if(.., is_meant).collect()
        } else {
            let changes = self.changes(&clock)?;
            settings.capacity_changes.extend(changes.clone());
            changes
        };
        // Only `apply` says who is hit, and only `set_plan` guards against another's change.
        let plans = [(self.plan.clone(), settings.clone())].into();
        let configuration = Configuration { plans, ..Configuration::default() };
        let applied =
            client.apply(&configuration, ApplyOptions { dry_run: true, force: true }).await?;
        if !self.dry_run {
            client.set_plan(&self.plan, &settings, Some(plan.version), self.force).await?;
        }
        output.show(&applied, |applied| {
            let changes = changes
                .iter()
                .map(|one| format!("{}{}", if self.undo { "No longer " } else { "" }, change(one)));
            let nobody = applied.hit.is_empty().then(|| "No reservation loses its time.".into());
            let losses =
                describe_hits(&applied.hit).chain(nobody).chain(describe_cleared(&applied.cleared));
            let note = self.dry_run.then(|| "Nothing was changed.".into());
            joined(changes.chain(losses).chain(note), "\n")
        })
    }

    fn covers(&self, change: &CapacityChange) -> bool {
        self.node.is_empty() || change.node.as_ref().is_some_and(|node| self.node.contains(node))
    }

    /// Looks ahead, and then back, since a change may be under way.
    fn start_to_undo(&self, known: &[CapacityChange], clock: &Clock) -> Result<Timestamp> {
        let ahead = clock.span(&self.from, clock.now)?;
        let past = clock.past_span(&self.from)?;
        for span in [ahead, past] {
            let named = span.hull(Interval::starting(span.start, Duration::SECOND));
            let is_meant = |one: &&CapacityChange| {
                // Only a time that can mean nothing else rewrites the past.
                let is_over = one.end.is_some_and(|end| end <= clock.now);
                self.covers(one) && named.contains(one.start) && (span == ahead || !is_over)
            };
            let starts: BTreeSet<_> = known.iter().filter(is_meant).map(|one| one.start).collect();
            match starts.first() {
                None => {}
                Some(first) if starts.len() == 1 || (span.is_empty() && *first == span.start) => {
                    return Ok(*first);
                }
                Some(_) => {
                    let starts = joined(starts.into_iter().map(when::show), ", ");
                    return Err(Usage(format!("several changes begin then: {starts}")).into());
                }
            }
        }
        let from = when::show(ahead.start);
        Err(Usage(format!("plan {} has no such change from {from}", self.plan)).into())
    }

    fn changes(&self, clock: &Clock) -> Result<Vec<CapacityChange>> {
        let start = clock.exact_start(&self.from, clock.now)?;
        let to = self.to.as_ref().map(|to| clock.end(to, start)).transpose()?;
        let nodes = self.node.iter().cloned().map(Some).chain(self.node.is_empty().then_some(None));
        let change = |node| CapacityChange {
            start,
            end: to.or(self.duration.map(|duration| start + duration)),
            node,
            add: self.add.clone().unwrap_or_default(),
            remove: self.remove.clone().unwrap_or_default(),
            reason: self.reason.clone(),
        };
        Ok(nodes.map(change).collect())
    }
}
