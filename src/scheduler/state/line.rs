//! The order in which one queue's applications take their turns.
//!
//! Applications that must fare alike form a class. When one cannot be served, its whole class is
//! passed over for the pass, so ten thousand like jobs on a full cluster cost one try.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use foldhash::HashMap;

use super::amounts::Size;
use crate::model::{Duration, UserName, cluster::ApplicationId};

/// Priority, then share under a fair policy, then age.
pub type Rank = (Reverse<i32>, u64, ApplicationId);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Class {
    Alike { size: Size, gang: u32, owner: UserName, is_running: bool, limit: Option<Duration> },
    Alone(ApplicationId),
}

#[derive(Debug, Default)]
pub struct Line {
    classes: HashMap<Class, Members>,
    /// The first of each class that has not been passed over.
    heads: BTreeMap<Rank, Class>,
    passed_over: Vec<Class>,
}

#[derive(Debug, Default)]
struct Members {
    ranks: BTreeSet<Rank>,
    is_passed_over: bool,
}

impl Line {
    #[inline]
    pub fn first(&self) -> Option<ApplicationId> {
        self.heads.first_key_value().map(|((.., id), _)| *id)
    }

    pub fn join(&mut self, class: &Class, rank: Rank) {
        self.change(class, |ranks| ranks.insert(rank));
    }

    pub fn leave(&mut self, class: &Class, rank: Rank) {
        self.change(class, |ranks| ranks.remove(&rank));
    }

    fn change(&mut self, class: &Class, change: impl FnOnce(&mut BTreeSet<Rank>) -> bool) {
        let members = self.classes.entry(class.clone()).or_default();
        if let Some(head) = members.ranks.first() {
            self.heads.remove(head);
        }
        change(&mut members.ranks);
        match members.ranks.first() {
            None => drop(self.classes.remove(class)),
            Some(head) if !members.is_passed_over => drop(self.heads.insert(*head, class.clone())),
            Some(_) => {}
        }
    }

    /// Leaves the first class out until the line reopens.
    pub fn pass_over(&mut self) {
        if let Some((_, class)) = self.heads.pop_first() {
            self.classes.entry(class.clone()).or_default().is_passed_over = true;
            self.passed_over.push(class);
        }
    }

    pub fn reopen(&mut self) {
        for class in std::mem::take(&mut self.passed_over) {
            if let Some(members) = self.classes.get_mut(&class) {
                members.is_passed_over = false;
                if let Some(head) = members.ranks.first() {
                    self.heads.insert(*head, class);
                }
            }
        }
    }
}
