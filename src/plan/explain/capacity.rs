//! Why a plan could never hold a gang.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{describe, refusal, shortfall};
use crate::{
    model::{
        Interval, NodeSettings, RefusalCode, Rejection, Resources, Shortfall, Stage, Terms,
        Timestamp, has_labels,
    },
    plan::{Plan, budget::Budget, direction::Direction, task::Task},
};

/// How many other values of a label are named.
const MOST_VALUES: usize = 10;

impl Plan {
    pub(super) fn could_ever_hold(&self, task: &Task, now: Timestamp) -> bool {
        let ever = Interval::ALWAYS.since(now);
        let slot = if self.capacity.has_nodes() {
            self.capacity.first_fit_on_nodes(task, ever, Direction::Forward, &mut Budget::default())
        } else {
            self.capacity.total.first_fit(&task.need(), task.length, ever, Direction::Forward)
        };
        slot.is_some()
    }

    #[cold]
    pub(in crate::plan) fn too_large(
        &self,
        terms: &Terms,
        stage: usize,
        window: Interval,
    ) -> Rejection {
        let asked = &terms.stages[stage];
        let (detail, shortfall) = self
            .lacks_resource(asked, window)
            .or_else(|| Some((self.lacks_labels(asked)?, Vec::new())))
            .or_else(|| self.lacks_large_node(asked, window))
            .unwrap_or_else(|| self.is_too_small(terms, stage, window));
        refusal(terms, RefusalCode::ExceedsCapacity, detail, shortfall).into()
    }

    fn lacks_resource(&self, asked: &Stage, window: Interval) -> Option<(String, Vec<Shortfall>)> {
        let named = asked.resources.iter().filter(|(_, amount)| *amount > 0);
        let unknown = named.filter(|(resource, _)| self.columns.find(resource).is_none());
        let shortfall: Vec<_> = unknown
            .map(|(resource, amount)| {
                Shortfall::new(resource, window, amount.saturating_mul(asked.gang.into()), 0)
            })
            .collect();
        let nominal = self.settings().nominal();
        let has = if nominal.is_empty() { "no nodes".into() } else { nominal.to_string() };
        let lacking = &shortfall.first()?.resource;
        Some((format!("plan {} has no {lacking}; it has {has}", self.version.name), shortfall))
    }

    fn lacks_labels(&self, asked: &Stage) -> Option<String> {
        if asked.labels.is_empty() || self.nodes_for(asked).next().is_some() {
            return None;
        }
        let plan = &self.version.name;
        for (name, value) in &asked.labels {
            let nodes = self.settings().nodes.iter();
            let values: BTreeSet<_> = nodes.filter_map(|node| node.labels.get(name)).collect();
            if !values.contains(value) {
                let others = if values.is_empty() {
                    format!("none has a label {name}")
                } else {
                    format!("there is {name}={}", values.iter().take(MOST_VALUES).join(", "))
                };
                return Some(format!(
                    "no node of plan {plan} has the label {name}={value}; {others}"
                ));
            }
        }
        let all = asked.labels.iter().map(|(name, value)| format!("{name}={value}")).join(", ");
        Some(format!("no one node of plan {plan} has all of the labels {all}"))
    }

    /// The shortfall is then of one container, against the largest node.
    fn lacks_large_node(
        &self,
        asked: &Stage,
        window: Interval,
    ) -> Option<(String, Vec<Shortfall>)> {
        asked.resources.iter().find_map(|(resource, needed)| {
            let largest = self.nodes_for(asked).map(|node| node.capacity.get(resource)).max();
            let largest = largest.filter(|largest| *largest < needed)?;
            let with_labels = if asked.labels.is_empty() { "" } else { " with those labels" };
            let detail = format!(
                "a container lies on one node, and {resource}={} is more than any node of plan \
                 {}{with_labels} has; the largest has {}",
                resource.describe(needed),
                self.version.name,
                resource.describe(largest),
            );
            Some((detail, vec![Shortfall::new(resource, window, needed, largest)]))
        })
    }

    fn is_too_small(
        &self,
        terms: &Terms,
        stage: usize,
        window: Interval,
    ) -> (String, Vec<Shortfall>) {
        let asked = &terms.stages[stage];
        let plan = &terms.plan;
        let pool = if self.capacity.has_nodes() {
            let mut total = Resources::default();
            self.nodes_for(asked).for_each(|node| total.add_times(&node.capacity, 1));
            let with_labels = if asked.labels.is_empty() { "" } else { " with those labels" };
            format!("the nodes of plan {plan}{with_labels} ({total})")
        } else {
            format!("plan {plan} ({})", self.settings().nominal())
        };
        let task = self.task(terms, stage);
        let shortfall = task.map(|task| shortfall(&self.capacity, &self.columns, &task, window));
        (
            format!("{pool} could never hold {}", describe(terms, stage)),
            shortfall.unwrap_or_default(),
        )
    }

    fn nodes_for(&self, asked: &Stage) -> impl Iterator<Item = &NodeSettings> {
        self.settings().nodes.iter().filter(|node| has_labels(&node.labels, &asked.labels))
    }
}
