//! Which of a node's occupants give way when room is short. Nothing else ranks them.

use std::collections::BTreeMap;

use super::{
    amounts::Amounts,
    losses::{Lot, cheapest, work_lost},
};
use crate::model::Timestamp;

/// Whatever takes room on a node and can be told to leave, such as a container or a pod.
#[derive(Debug, Clone)]
pub struct Occupant<Id, A> {
    pub id: Id,
    /// The first of those that leave together. Of two that are as old, the larger counts as the younger.
    pub gang: Id,
    pub size: A,
    /// All that is lost with it on any node, counting itself.
    pub loses: A,
    pub standing: Standing,
    pub priority: i32,
    pub since: Timestamp,
    /// Once it has been told to stop: when it will be killed.
    pub leaves_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// It is work of the node's claim with this index.
    Booked(usize),
    /// It came on a reservation that no longer has room for it.
    Outstaying,
    Borrower,
}

/// How a target promises to choose among borrowers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// Those who together lose the least work. Priority only breaks ties.
    LeastWork,
    /// The same within each priority, and the lowest priority first.
    LeastImportant,
}

/// The members of a gang on one node.
type Gang<'a, Id, A> = Vec<&'a Occupant<Id, A>>;

impl<Id, A: Amounts> Occupant<Id, A> {
    /// The work that is lost if it is killed at that instant, on a scale that the `whole` sets.
    pub fn loss(&self, whole: &A, instant: Timestamp) -> f64 {
        work_lost(&self.loses, whole, self.since, instant)
    }
}

impl Choice {
    /// Picks occupants to make up what is `short`, which is lowered by what they free. It takes
    /// from each of the `groups` only once those before it cannot help.
    pub fn pick<'a, Id: Ord + Copy, A: Amounts>(
        self,
        short: &mut A,
        groups: impl IntoIterator<Item = Vec<&'a Occupant<Id, A>>>,
        node: &A,
        deadline: Timestamp,
    ) -> Vec<&'a Occupant<Id, A>> {
        let needed = short.clone();
        let mut victims = Vec::new();
        for tier in groups.into_iter().flat_map(|group| self.tiers(group)) {
            let missing = short.above(&A::default());
            if !missing.has_any() {
                break;
            }
            let gangs = gangs(tier, node, deadline);
            let lots: Vec<_> = gangs.iter().map(|gang| lot(gang, node, deadline)).collect();
            for index in cheapest(&lots, &missing, true) {
                *short -= &lots[index].size;
                victims.push((lots[index].size.clone(), gangs[index].clone()));
            }
        }
        // A later pick may have made an earlier one needless. The dearest is spared first.
        for index in (0..victims.len()).rev() {
            let (size, _) = &victims[index];
            let mut without = short.clone();
            without += size;
            if !without.only(&size.only(&needed)).has_any() {
                victims.remove(index);
                *short = without;
            }
        }
        victims.into_iter().flat_map(|(_, gang)| gang).collect()
    }

    fn tiers<Id, A>(self, mut group: Vec<&Occupant<Id, A>>) -> Vec<Vec<&Occupant<Id, A>>> {
        match self {
            Self::LeastWork => vec![group],
            Self::LeastImportant => {
                group.sort_by_key(|one| one.priority);
                group.chunk_by(|a, b| a.priority == b.priority).map(Vec::from).collect()
            }
        }
    }
}

/// The cheapest to lose first.
fn gangs<'a, Id: Ord + Copy, A: Amounts>(
    occupants: Vec<&'a Occupant<Id, A>>,
    node: &A,
    deadline: Timestamp,
) -> Vec<Gang<'a, Id, A>> {
    let mut by_gang = BTreeMap::<_, Gang<Id, A>>::new();
    for one in occupants {
        by_gang.entry(one.gang).or_default().push(one);
    }
    let mut youngest_first: Vec<_> = by_gang.into_values().rev().collect();
    youngest_first.sort_by(|one, other| {
        let by_loss = one[0].loss(node, deadline).total_cmp(&other[0].loss(node, deadline));
        by_loss.then(one[0].priority.cmp(&other[0].priority))
    });
    youngest_first
}

fn lot<Id, A: Amounts>(gang: &Gang<Id, A>, node: &A, deadline: Timestamp) -> Lot<A> {
    let mut size = A::default();
    for member in gang {
        size += &member.size;
    }
    Lot { size, loss: gang[0].loss(node, deadline) }
}
