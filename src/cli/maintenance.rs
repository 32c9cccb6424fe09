//! `maintenance`: changes of a plan's capacity over time.

use anyhow::Result;

use super::{Output, apply::describe_hits, exit::Usage, output::joined, plans::change, when};
use crate::{
    client::Client,
    model::{
        CapacityChange, Configuration, Duration, Label, NodeName, PlanName, Resources, Timestamp,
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
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    from: Timestamp,
    /// When it ends [default: never]
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    to: Option<Timestamp>,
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
        let changes: Vec<_> = if self.undo {
            settings.capacity_changes.extract_if(.., |known| self.names(known)).collect()
        } else {
            settings.capacity_changes.extend(self.changes());
            self.changes()
        };
        if changes.is_empty() {
            let from = when::show(self.from);
            return Err(Usage(format!("plan {} has no such change from {from}", self.plan)).into());
        }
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
            let note = self.dry_run.then(|| "Nothing was changed.".into());
            joined(changes.chain(describe_hits(&applied.hit)).chain(nobody).chain(note), "\n")
        })
    }

    fn names(&self, change: &CapacityChange) -> bool {
        let is_named = change.node.as_ref().is_some_and(|node| self.node.contains(node));
        change.start == self.from && (self.node.is_empty() || is_named)
    }

    fn changes(&self) -> Vec<CapacityChange> {
        let nodes = self.node.iter().cloned().map(Some).chain(self.node.is_empty().then_some(None));
        let change = |node| CapacityChange {
            start: self.from,
            end: self.to.or(self.duration.map(|duration| self.from + duration)),
            node,
            add: self.add.clone().unwrap_or_default(),
            remove: self.remove.clone().unwrap_or_default(),
            reason: self.reason.clone(),
        };
        nodes.map(change).collect()
    }
}
