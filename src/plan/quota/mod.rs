//! A plan's policy, and the books that it needs: who has booked how much, and when.

mod average;

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use self::average::Average;
use super::{
    budget::Budget,
    demand::{Columns, Demand},
    direction::Direction,
    timeline::Timeline,
};
use crate::model::{
    Amount, Duration, Groups, Interval, PlanSettings, Resources, Rule, Share, Timestamp, UserName,
};

/// The accounts that one user's bookings are charged to.
pub type Accounts = SmallVec<[usize; 2]>;

#[derive(Debug, Clone)]
pub struct Quotas {
    columns: usize,
    limits: Arc<[Limit]>,
    accounts: Vec<Account>,
    /// A user's own account is opened when they first book.
    personal: Arc<HashMap<UserName, Option<usize>>>,
    shared: Arc<HashMap<UserName, Accounts>>,
}

/// A user or a group.
#[derive(Debug, Clone)]
struct Account {
    /// What is booked, negated, so that "at most" is a search for enough room.
    ledger: Timeline,
    limits: Arc<[usize]>,
}

/// A rule, in amounts.
#[derive(Debug, Clone)]
struct Limit {
    rule: Rule,
    peak: Vec<Option<Amount>>,
    /// Amount times milliseconds, in any one window.
    average: Vec<Option<i128>>,
}

/// What a rule allows of one resource, and what is booked.
pub enum Excess {
    Peak {
        column: usize,
        most: Amount,
        booked: Amount,
    },
    /// Amounts times milliseconds.
    Average {
        column: usize,
        most: i128,
        booked: i128,
    },
}

/// A search for a slot that the policy allows.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub need: &'a Demand,
    pub length: Duration,
    pub window: Interval,
    pub direction: Direction,
    pub now: Timestamp,
}

impl Quotas {
    pub fn new(settings: &PlanSettings, columns: &Columns, groups: &Groups) -> Self {
        let nominal = settings.nominal();
        let mut quotas = Self {
            columns: columns.count(),
            limits: settings.all_rules().map(|rule| Limit::new(rule, columns, &nominal)).collect(),
            accounts: Vec::new(),
            personal: Arc::default(),
            shared: Arc::default(),
        };
        for (group, members) in groups {
            if let Some(account) = quotas.open(|rule| rule.group.as_ref() == Some(group)) {
                for member in members {
                    let shared = Arc::make_mut(&mut quotas.shared);
                    shared.entry(member.clone()).or_default().push(account);
                }
            }
        }
        quotas
    }

    /// Whether these new books would charge everyone as the old ones do, and look as far back.
    pub fn has_accounts_of(&self, old: &Self) -> bool {
        let binds_alike = |(new, old): (&Limit, &Limit)| {
            let new = &new.rule;
            let old = &old.rule;
            (&new.user, &new.group, new.window()) == (&old.user, &old.group, old.window())
                && new.average.is_some() == old.average.is_some()
        };
        let mut accounts = self.accounts.iter().enumerate();
        (self.limits.len(), &self.shared) == (old.limits.len(), &old.shared)
            && self.limits.iter().zip(old.limits.iter()).all(binds_alike)
            && accounts.all(|(index, new)| {
                old.accounts.get(index).is_some_and(|old| old.limits == new.limits)
            })
    }

    pub fn copy_accounts(&mut self, old: &Self) {
        self.accounts = old.accounts.clone();
        self.personal = old.personal.clone();
    }

    pub fn count_accounts(&self) -> usize {
        self.accounts.len()
    }

    /// One for each account: what is booked, negated.
    pub fn set_ledgers(&mut self, ledgers: impl Iterator<Item = Timeline>) {
        for (account, ledger) in self.accounts.iter_mut().zip(ledgers) {
            account.ledger = ledger;
        }
    }

    /// Opens an account for the rules that `binds` picks, if there are any.
    fn open(&mut self, binds: impl Fn(&Rule) -> bool) -> Option<usize> {
        let limits: Arc<[_]> =
            (0..self.limits.len()).filter(|i| binds(&self.limits[*i].rule)).collect();
        (!limits.is_empty()).then(|| {
            self.accounts.push(Account { ledger: Timeline::new(self.columns), limits });
            self.accounts.len() - 1
        })
    }

    #[inline]
    pub fn accounts(&mut self, user: &UserName) -> Accounts {
        if self.limits.is_empty() {
            return Accounts::new();
        }
        let personal = self.personal.get(user).copied().unwrap_or_else(|| {
            let own =
                |rule: &Rule| rule.group.is_none() && rule.user.as_ref().is_none_or(|u| u == user);
            let account = self.open(own);
            Arc::make_mut(&mut self.personal).insert(user.clone(), account);
            account
        });
        personal.into_iter().chain(self.shared.get(user).into_iter().flatten().copied()).collect()
    }

    /// Charges so many containers; a negative count gives them back.
    #[inline]
    pub fn charge(&mut self, accounts: &Accounts, interval: Interval, size: &Demand, count: i64) {
        accounts
            .iter()
            .for_each(|account| self.accounts[*account].ledger.add(interval, size, -count));
    }

    pub fn forget_before(&mut self, instant: Timestamp) {
        self.accounts.iter_mut().for_each(|account| account.ledger.forget_before(instant));
    }

    fn binding(&self, accounts: &Accounts) -> impl Iterator<Item = (&Limit, &Timeline)> {
        accounts.iter().map(|account| &self.accounts[*account]).flat_map(|account| {
            account.limits.iter().map(|limit| (&self.limits[*limit], &account.ledger))
        })
    }

    pub fn rules(&self, accounts: &Accounts) -> impl Iterator<Item = &Rule> {
        self.binding(accounts).map(|(limit, _)| &limit.rule)
    }

    /// By how much what is booked breaks a rule around that slot.
    pub fn excess(&self, accounts: &Accounts, rule: &Rule, slot: Interval) -> Option<Excess> {
        let (limit, ledger) = self.binding(accounts).find(|(limit, _)| limit.rule == *rule)?;
        (0..self.columns).find_map(|column| {
            let booked = -ledger.least(slot, column);
            if let Some(most) = limit.peak[column].filter(|most| booked > *most) {
                return Some(Excess::Peak { column, most, booked });
            }
            let most = limit.average[column]?;
            let average =
                Average { ledger, column, most, span: rule.window(), since: Timestamp::MIN };
            let booked = average.most_booked(slot);
            (booked > most).then_some(Excess::Average { column, most, booked })
        })
    }

    /// The steps of each of a user's ledgers.
    #[cfg(test)]
    pub fn charged(
        &mut self,
        user: &UserName,
        interval: Interval,
    ) -> Vec<Vec<(Interval, super::timeline::Amounts)>> {
        let accounts = self.accounts(user);
        accounts
            .iter()
            .map(|account| self.accounts[*account].ledger.steps(interval, usize::MAX))
            .collect()
    }

    pub fn has_average(&self, accounts: &Accounts) -> bool {
        self.binding(accounts).any(|(limit, _)| limit.rule.average.is_some())
    }

    /// The window's first slot if every rule allows it. Otherwise a later one, before which none
    /// is allowed, and which the caller must ask about in turn.
    pub fn next_candidate(
        &self,
        accounts: &Accounts,
        query: Query<'_>,
        budget: &mut Budget,
    ) -> Option<Interval> {
        let first = query.direction.first_slot(query.window, query.length)?;
        self.binding(accounts).try_fold(first, |slot, (limit, ledger)| {
            let window = query.direction.from(slot, query.window);
            limit.next_candidate(ledger, Query { window, ..query }, budget)
        })
    }

    /// The first rule that forbids `need` in that slot.
    pub fn broken_by(
        &self,
        accounts: &Accounts,
        need: &Demand,
        slot: Interval,
        now: Timestamp,
        budget: &mut Budget,
    ) -> Option<&Rule> {
        let query =
            Query { need, length: slot.length(), window: slot, direction: Direction::Forward, now };
        let mut binding = self.binding(accounts);
        let broken =
            binding.find(|(limit, ledger)| limit.next_candidate(ledger, query, budget).is_none());
        broken.map(|(limit, _)| &limit.rule)
    }
}

impl Limit {
    fn new(rule: &Rule, columns: &Columns, nominal: &Resources) -> Self {
        let over = |share: &Option<Share>, time: i128| -> Vec<Option<i128>> {
            let resources = (0..columns.count()).map(|column| columns.name(column));
            let most = resources.map(|resource| match share.as_ref()? {
                Share::Percent(percent) => {
                    Some(percent.of(i128::from(nominal.get(resource)) * time))
                }
                Share::Amounts(amounts) => Some(i128::from(amounts.named(resource)?) * time),
            });
            most.collect()
        };
        Self {
            rule: rule.clone(),
            peak: over(&rule.peak, 1).into_iter().map(|most| most?.try_into().ok()).collect(),
            average: over(&rule.average, rule.window().millis().into()),
        }
    }

    fn next_candidate(
        &self,
        ledger: &Timeline,
        query: Query<'_>,
        budget: &mut Budget,
    ) -> Option<Interval> {
        let Query { need, length, window, direction, now } = query;
        budget.spend(1);
        let since = self.rule.beyond.map_or(Timestamp::MIN, |lead| now + lead);
        let mut room: Demand = smallvec![];
        room.extend(need.iter().filter_map(|&(c, amount)| Some((c, amount - self.peak[c]?))));
        let slot = ledger.first_fit_since(since, &room, length, window, direction)?;
        need.iter().try_fold(slot, |slot, &(column, amount)| {
            let Some(most) = self.average[column] else { return Some(slot) };
            let average = Average { ledger, column, most, span: self.rule.window(), since };
            average.next_candidate(amount, length, direction.from(slot, window), direction, budget)
        })
    }
}
