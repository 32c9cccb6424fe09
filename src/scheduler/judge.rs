//! Judging a new ask against the nodes and limits that exist, so that nothing waits for ever.

use super::{
    Error, Result, Scheduler,
    state::{Columns, Host, Parts, Queue, QueueId, Vector},
};
use crate::model::{
    Amount, Share,
    cluster::{Account, Ask, Trimmed},
};

impl Scheduler {
    /// Refuses an ask that could never be served, and trims one that names unknown places.
    pub(super) fn judge(
        &self,
        ask: &mut Ask,
        granted: u32,
        leaf: Option<QueueId>,
        account: &Account,
        field: &str,
    ) -> Result<Option<Trimmed>> {
        if *account == Account::Unmapped && !ask.command.is_empty() {
            let advice = "you have no Unix account to run commands under; an administrator sets one with `earmark account set USER ACCOUNT`";
            return Err(Error::Forbidden(advice.into()));
        }
        if ask.containers <= granted {
            return Ok(None);
        }
        self.columns.check_count(&format!("{field}.resources"), &ask.resources)?;
        let hosts: Vec<_> =
            ask.hosts.extract_if(.., |host| !self.host_ids.contains_key(host)).collect();
        let racks: Vec<_> =
            ask.racks.extract_if(.., |rack| !self.racks.contains_key(rack)).collect();
        let is_trimmed = !hosts.is_empty() || !racks.is_empty();
        let gang = ask.gang.unwrap_or(1);
        if is_trimmed && ask.strict {
            ask.containers = ask
                .containers
                .min(granted + self.most_at_once(ask, account, ask.containers) / gang * gang);
        }
        // Until a first node joins, nothing is known of what could fit.
        if ask.containers > granted && !self.host_ids.is_empty() {
            self.check_nodes_could_fit(ask, account, field)?;
        }
        self.check_could_fit(ask, leaf, field)?;
        Ok(is_trimmed.then(|| Trimmed {
            ask: ask.name.clone(),
            hosts,
            racks,
            containers: ask.containers,
        }))
    }

    fn check_nodes_could_fit(&self, ask: &Ask, account: &Account, field: &str) -> Result<()> {
        let gang = ask.gang.unwrap_or(1);
        if self.most_at_once(ask, account, gang) == gang {
            return Ok(());
        }
        if self.most_at_once(ask, &Account::Worker, gang) == gang {
            let advice = "the workers that could run this cannot switch Unix accounts, so they run only administrators' commands; start one as root";
            return Err(Error::Forbidden(advice.into()));
        }
        let what = if gang == 1 {
            "no node could ever hold a container".into()
        } else {
            format!("the nodes could never hold a gang of {gang} containers")
        };
        Err(Error::NeverFits(format!("{field}: {what} of {}", ask.resources)))
    }

    /// How many of its containers the nodes could run if they were empty, counting up to `enough`.
    fn most_at_once(&self, ask: &Ask, account: &Account, enough: u32) -> u32 {
        self.most_at_once_in(|host| host.balance.nominal.clone(), ask, account, enough)
    }

    /// The same, if each had only that `room`.
    pub(super) fn most_at_once_in(
        &self,
        room: impl Fn(&Host) -> Vector,
        ask: &Ask,
        account: &Account,
        enough: u32,
    ) -> u32 {
        let mut size = self.columns.known(&ask.resources);
        size.retain(|(_, amount)| *amount > 0);
        let is_known = size.len() == ask.resources.iter().filter(|(_, amount)| *amount > 0).count();
        if !is_known {
            return 0;
        }
        let mut most = 0;
        for host in self.hosts.iter().filter(|host| host.suits(ask, account)) {
            most += room(host).count(&size);
            if most >= enough.into() {
                return enough;
            }
        }
        most as u32
    }

    /// A percentage is taken of all nodes, also those that are out of service for now.
    pub(super) fn check_could_fit(
        &self,
        ask: &Ask,
        leaf: Option<QueueId>,
        field: &str,
    ) -> Result<()> {
        let Some(leaf) = leaf else { return Ok(()) };
        let mut limiting: Vec<_> = self.tree.ancestry(leaf).map(|id| &self.tree[id]).collect();
        limiting.retain(|queue| {
            queue.settings.maximum.is_some() || queue.settings.user_limit.is_some()
        });
        if limiting.is_empty() {
            return Ok(());
        }
        let mut whole = Vector::default();
        for host in &self.hosts {
            whole += &host.balance.nominal;
        }
        for queue in limiting.into_iter().rev() {
            let maximum = self.limit_of(queue.settings.maximum.as_ref(), &whole);
            check_within(&maximum, ask, &self.columns, field, "maximum", queue)?;
            for (column, most) in maximum {
                *whole.at(column) = most.min(whole.get(column));
            }
            let user_limit = self.limit_of(queue.settings.user_limit.as_ref(), &whole);
            check_within(&user_limit, ask, &self.columns, field, "limit for one user", queue)?;
        }
        Ok(())
    }

    /// Until a first node joins, a percentage limits nothing.
    fn limit_of(&self, share: Option<&Share>, whole: &Vector) -> Vec<(usize, Amount)> {
        match share {
            None => Vec::new(),
            Some(Share::Percent(_)) if self.host_ids.is_empty() => Vec::new(),
            Some(share) => self.columns.share(share, whole),
        }
    }
}

/// Refuses an ask of which one gang alone is above a limit.
fn check_within(
    limit: &Parts,
    ask: &Ask,
    columns: &Columns,
    field: &str,
    what: &str,
    queue: &Queue,
) -> Result<()> {
    let size = columns.known(&ask.resources);
    match Vector::default().would_pass(limit, &size, ask.gang.unwrap_or(1)) {
        None => Ok(()),
        Some(column) => Err(Error::NeverFits(format!(
            "{field}: it needs more {} than the {what} of queue {}",
            columns.name(column),
            queue.path
        ))),
    }
}
