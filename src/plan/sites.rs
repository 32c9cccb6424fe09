//! The nodes on which a stage may run, by their labels and racks.

use std::collections::BTreeMap;

use super::{
    Plan,
    task::{Sites, Task},
};
use crate::model::{Placement, Reservation, Stage, has_labels};

impl Plan {
    /// A plan that is only a total counts as one node with no labels. A node with no rack is a
    /// rack of its own.
    #[cold]
    pub(super) fn sites(&self, stage: &Stage) -> Option<Sites> {
        let mut sites = BTreeMap::<_, Vec<usize>>::new();
        for (position, node) in self.settings().nodes.iter().enumerate() {
            if has_labels(&node.labels, &stage.labels) {
                let rack = stage.same_rack.then(|| node.rack.as_ref().ok_or(position));
                sites.entry(rack).or_default().push(position);
            }
        }
        let mut sites: Vec<_> = sites.into_values().collect();
        sites.sort_unstable();
        if stage.labels.is_empty() && sites.is_empty() {
            sites.push(Vec::new());
        }
        (!sites.is_empty()).then(|| sites.into())
    }

    /// Whether a placement lies on a site that has only whole gangs of those that run with it.
    pub(super) fn is_on_site(
        &self,
        owner: &Reservation,
        placement: &Placement,
        task: &Task,
    ) -> bool {
        let (Some(sites), Some(node)) = (&task.sites, self.position(placement)) else {
            return true;
        };
        let Some(site) = sites.iter().find(|site| site.binary_search(&node).is_ok()) else {
            return false;
        };
        let together = owner.allocation.iter().filter(|other| {
            (other.stage, other.interval()) == (placement.stage, placement.interval())
                && self.position(other).is_some_and(|node| site.binary_search(&node).is_ok())
        });
        sites.len() == 1 || together.map(|other| other.containers).sum::<u32>() % task.gang == 0
    }
}

impl Task {
    pub fn may_use(&self, node: usize) -> bool {
        let has_it = |sites: &Sites| sites.iter().any(|site| site.binary_search(&node).is_ok());
        self.sites.as_ref().is_none_or(has_it)
    }

    /// The same, kept to the site of that node.
    pub fn beside(&self, node: Option<usize>) -> Self {
        let sites = self.sites.iter().flat_map(|sites| sites.iter());
        let site = sites.clone().find(|site| node.is_some_and(|node| site.contains(&node)));
        Self {
            sites: site.map(|site| [site.clone()].into()).or(self.sites.clone()),
            ..self.clone()
        }
    }
}
