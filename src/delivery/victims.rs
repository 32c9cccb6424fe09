//! Which of a node's occupants give way when room is short. Nothing else ranks them.

use std::cmp::Ordering;

use super::amounts::Amounts;
use crate::model::Timestamp;

/// Whatever takes room on a node and can be told to leave, such as a container or a pod.
#[derive(Debug, Clone)]
pub struct Occupant<Id, A> {
    /// Of two that are as old, the larger counts as the younger.
    pub id: Id,
    pub size: A,
    pub standing: Standing,
    pub priority: i32,
    /// How many are lost if it is, counting itself.
    pub takes_down: u32,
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
    /// As few as will do. Of those that help as much, the cheapest to lose.
    Fewest,
    /// The lowest priority first, and then the youngest, however many that takes.
    LeastImportant,
}

impl Choice {
    /// Picks occupants to make up what is `short`, which is lowered by what they free. It takes
    /// from each of the `groups` only once those before it cannot help.
    pub fn pick<'a, Id: Ord, A: Amounts>(
        self,
        short: &mut A,
        groups: impl IntoIterator<Item = Vec<&'a Occupant<Id, A>>>,
        node: &A,
    ) -> Vec<&'a Occupant<Id, A>> {
        let needed = short.clone();
        let mut victims = Vec::new();
        for mut candidates in groups {
            candidates.sort_by(|one, other| self.compare_losses(one, other, node));
            let picked_before = victims.len();
            while let Some(next) = self.next(&candidates, short, &needed) {
                let victim = candidates.remove(next);
                *short -= &victim.size;
                victims.push(victim);
            }
            victims[picked_before..].sort_by(|one, other| self.compare_losses(one, other, node));
        }
        // A later pick may have made an earlier one needless. The dearest is spared first.
        for index in (0..victims.len()).rev() {
            let freed = victims[index].size.only(&needed);
            let mut without = short.clone();
            without += &victims[index].size;
            if !without.only(&freed).has_any() {
                victims.remove(index);
                *short = without;
            }
        }
        victims
    }

    /// The smaller is the cheaper to lose.
    fn compare_losses<Id: Ord, A: Amounts>(
        self,
        one: &Occupant<Id, A>,
        other: &Occupant<Id, A>,
        node: &A,
    ) -> Ordering {
        let by_priority = one.priority.cmp(&other.priority);
        let youngest_first = (other.since, &other.id).cmp(&(one.since, &one.id));
        match self {
            Self::Fewest => {
                let by_company = one.takes_down.cmp(&other.takes_down);
                let by_size = || one.size.part_of(node).total_cmp(&other.size.part_of(node));
                by_company.then(by_priority).then_with(by_size).then(youngest_first)
            }
            Self::LeastImportant => by_priority.then(youngest_first),
        }
    }

    /// The position of the next victim, if any helps. The `candidates` begin with the cheapest.
    fn next<Id, A: Amounts>(
        self,
        candidates: &[&Occupant<Id, A>],
        short: &A,
        needed: &A,
    ) -> Option<usize> {
        let missing = short.above(&A::default());
        let helps = candidates.iter().map(|one| one.size.at_most(&missing).part_of(needed));
        let mut helpful = helps.enumerate().filter(|(_, help)| *help > 0.0);
        let best = match self {
            Self::Fewest => helpful.reduce(|best, one| if one.1 > best.1 { one } else { best }),
            Self::LeastImportant => helpful.next(),
        };
        best.map(|(position, _)| position)
    }
}
