//! Setting what delivers a plan, and showing how that is going.

use anyhow::Result;

use crate::{
    cli::{
        error::Usage,
        output::{cell, joined},
        when,
    },
    model::{
        LabelName, Labels, NamespaceName, Namespaces, PlanSettings, Principal, Target, TargetKind,
    },
    wire::{Plan, TargetHealth},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Target")]
pub struct TargetFlags {
    /// What delivers it: none, for a plain calendar, builtin or kubernetes
    #[arg(long, value_name = "KIND")]
    target: Option<TargetKind>,
    /// On Kubernetes: who may book for a namespace, such as lab=ada,group:ml; lab= removes it
    #[arg(long, value_name = "NAME=WHO", value_parser = tenancy)]
    namespace: Vec<(NamespaceName, Vec<Principal>)>,
    /// On Kubernetes: the taints with which a node still counts as in service
    #[arg(long, value_name = "KEY", num_args = 0.., value_delimiter = ',')]
    tolerate: Option<Vec<LabelName>>,
    /// On Kubernetes: change nothing there, and only list what would be done
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    target_dry_run: Option<bool>,
}

fn tenancy(text: &str) -> Result<(NamespaceName, Vec<Principal>)> {
    let Some((name, who)) = text.split_once('=') else {
        anyhow::bail!("say who may book for it, as in {text}=ada")
    };
    let who = who.split_terminator(',').map(str::parse).collect::<Result<_, _>>()?;
    Ok((name.parse()?, who))
}

impl TargetFlags {
    pub fn apply(self, settings: &mut PlanSettings) -> Result<()> {
        let is_implied = settings.follow.is_some() && !settings.target.delivers();
        let kind = self.target.or(is_implied.then_some(TargetKind::Builtin));
        match kind.filter(|kind| *kind != settings.target.kind()) {
            Some(TargetKind::None) => settings.target = Target::None {},
            Some(TargetKind::Builtin) => settings.target = Target::Builtin { queue: None },
            Some(TargetKind::Kubernetes) => {
                settings.target = Target::Kubernetes {
                    namespaces: Namespaces::new(),
                    tolerate: Vec::new(),
                    dry_run: false,
                };
                if settings.capacity.is_none() && settings.nodes.is_empty() {
                    settings.follow.get_or_insert_with(Labels::new);
                }
            }
            None => {}
        }
        if let Target::Kubernetes { namespaces, tolerate, dry_run } = &mut settings.target {
            namespaces.extend(self.namespace);
            namespaces.retain(|_, who| !who.is_empty());
            *tolerate = self.tolerate.unwrap_or(std::mem::take(tolerate));
            *dry_run = self.target_dry_run.unwrap_or(*dry_run);
        } else if !self.namespace.is_empty()
            || self.tolerate.is_some()
            || self.target_dry_run.is_some()
        {
            let detail = "--namespace, --tolerate and --target-dry-run need --target kubernetes";
            return Err(Usage(detail.into()).into());
        }
        Ok(())
    }
}

pub fn describe(plan: &Plan) -> String {
    let target = &plan.settings.target;
    match plan.settings.queue(&plan.name) {
        Some(queue) => format!("builtin, at {queue}"),
        None if target.is_dry_run() => format!("{}, as a dry run", target.kind()),
        None => target.kind().to_string(),
    }
}

pub fn namespaces(target: &Target) -> String {
    let lines = target.namespaces().iter();
    joined(lines.map(|(name, who)| format!("{name}: {}", joined(who, ", "))), "\n")
}

pub fn health(health: &TargetHealth) -> Vec<(&'static str, String)> {
    let well = match (health.kind, health.dry_run) {
        (TargetKind::None, _) => "",
        (_, true) => "healthy, but a dry run delivers nothing",
        _ => "healthy",
    };
    let shortfall = health.shortfall.iter();
    let shortfall = shortfall.map(|one| format!("reservation {}: {}", one.reservation, one.detail));
    vec![
        ("Health", health.problem.clone().unwrap_or(well.into())),
        ("Last pass", cell(&health.last_pass.map(when::show))),
        ("Shortfall", joined(shortfall, "\n")),
        ("Would", joined(&health.would, "\n")),
    ]
}
