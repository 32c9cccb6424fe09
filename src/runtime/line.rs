//! The order in which an owner takes commands: as they came, except that a user whose commands
//! take long gets only a share of the time while others are calling.

use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

use crate::{allowance::Allowance, model::UserName};

/// What a command may take at no charge. An ordinary booking takes a tenth of it.
pub const FREE: Duration = Duration::from_micros(100);
/// One user gets one part in so many.
const SHARES: u32 = 10;
const BURST: Duration = Duration::from_millis(50);
/// Once nobody else has called for this long, there is no one to share with.
const QUIET: Duration = Duration::from_millis(250);

/// A command, and the user who is charged for it.
pub type Entry<T> = (Option<UserName>, T);

pub struct Line<T> {
    arrived: VecDeque<Entry<T>>,
    debtors: BTreeMap<UserName, Debtor<T>>,
    /// The last two different users who called, the later one first.
    recent: [Option<(UserName, Instant)>; 2],
}

struct Debtor<T> {
    allowance: Allowance,
    waiting: VecDeque<T>,
}

impl<T> Line<T> {
    pub fn new() -> Self {
        Self { arrived: VecDeque::new(), debtors: BTreeMap::new(), recent: [None, None] }
    }

    pub fn push(&mut self, entry: Entry<T>, now: Instant) {
        if let Some(user) = &entry.0 {
            if self.recent[0].as_ref().is_some_and(|(last, _)| last != user) {
                self.recent.swap(0, 1);
            }
            self.recent[0] = Some((user.clone(), now));
        }
        self.arrived.push_back(entry);
    }

    pub fn pop(&mut self, now: Instant) -> Option<Entry<T>> {
        self.debtors.retain(|_, one| !(one.waiting.is_empty() && one.allowance.is_repaid(now)));
        loop {
            if let Some((Duration::ZERO, user)) = self.next_debtor(now) {
                let user = user.clone();
                let debtor = self.debtors.get_mut(&user)?;
                if !debtor.allowance.wait(now).is_zero() {
                    // Time that nobody else wanted is not owed.
                    debtor.allowance = Allowance::new(BURST, now);
                }
                return Some((Some(user), debtor.waiting.pop_front()?));
            }
            let (user, command) = self.arrived.pop_front()?;
            match user.as_ref().and_then(|user| self.debtors.get_mut(user)) {
                Some(debtor) => debtor.waiting.push_back(command),
                None => return Some((user, command)),
            }
        }
    }

    pub fn charge(&mut self, user: UserName, took: Duration, now: Instant) {
        let new = || Debtor { allowance: Allowance::new(BURST, now), waiting: VecDeque::new() };
        let debtor = self.debtors.entry(user).or_insert_with(new);
        debtor.allowance.spend(took.saturating_sub(FREE) * SHARES, now);
    }

    /// How long until [`Self::pop`] may have something, if nothing more arrives.
    pub fn wait(&self, now: Instant) -> Duration {
        let debtors = self.next_debtor(now).map_or(Duration::MAX, |(wait, _)| wait);
        if self.arrived.is_empty() { debtors } else { Duration::ZERO }
    }

    fn next_debtor(&self, now: Instant) -> Option<(Duration, &UserName)> {
        let waiting = self.debtors.iter().filter(|(_, debtor)| !debtor.waiting.is_empty());
        let waits = waiting.map(|(user, debtor)| {
            let other = self.recent.iter().flatten().find(|(other, _)| other != user);
            let quiet_at = other.map_or(now, |(_, called)| *called + QUIET);
            (debtor.allowance.wait(now).min(quiet_at.saturating_duration_since(now)), user)
        });
        waits.min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each user sends the next command once the last has run. Returns the time that each got.
    fn share_out(costs: &[Duration], total: Duration) -> Vec<Duration> {
        let user = |index: usize| Some(format!("u{index}").parse().unwrap());
        let (mut line, start) = (Line::new(), Instant::now());
        let (mut now, mut got) = (start, vec![Duration::ZERO; costs.len()]);
        (0..costs.len()).for_each(|index| line.push((user(index), index), now));
        while now < start + total {
            let Some((sender, index)) = line.pop(now) else {
                now += line.wait(now);
                continue;
            };
            now += costs[index];
            got[index] += costs[index];
            line.charge(sender.unwrap(), costs[index], now);
            line.push((user(index), index), now);
        }
        got
    }

    #[test]
    fn hard_commands_get_a_tenth_of_the_time_beside_others_and_all_of_it_alone() {
        let total = Duration::from_secs(20);
        for hard in [2, 30, 200].map(Duration::from_millis) {
            let got = share_out(&[hard, FREE], total);
            let share = got[0].div_duration_f64(total);
            assert!((0.08..0.12).contains(&share), "{hard:?} got {share}");
            assert!(got[0] + got[1] >= total);
            assert!(share_out(&[hard], total)[0] >= total);
        }
    }
}
