//! Judging a new ask against the nodes and limits that exist, so that nothing waits for ever.

use super::{Error, Result, Scheduler, amounts::Vector, nodes::Host, tree::QueueId};
use crate::model::{
    Share,
    cluster::{Account, Ask, Trimmed},
    has_labels,
};

impl Host {
    /// Whether the ask allows this node, leaving aside room and tags.
    #[inline]
    pub fn suits(&self, ask: &Ask, account: &Account) -> bool {
        let (name, spec) = (&self.record.name, &self.record.spec);
        (!ask.strict
            || ask.hosts.contains(name)
            || spec.rack.as_ref().is_some_and(|rack| ask.racks.contains(rack)))
            && !ask.avoid.contains(name)
            && has_labels(&spec.labels, &ask.labels)
            && (!spec.single_account || *account == Account::Worker || ask.command.is_empty())
    }
}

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
        self.columns.check_room(&format!("{field}.resources"), &ask.resources)?;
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
        if ask.containers > granted
            && !self.host_ids.is_empty()
            && self.most_at_once(ask, account, gang) < gang
        {
            if self.most_at_once(ask, &Account::Worker, gang) == gang {
                let advice = "the workers that could run this cannot switch Unix accounts, so they run only administrators' commands; start one as root";
                return Err(Error::Forbidden(advice.into()));
            }
            let what = if gang == 1 {
                "no node could ever hold a container".into()
            } else {
                format!("the nodes could never hold a gang of {gang} containers")
            };
            return Err(Error::NeverFits(format!("{field}: {what} of {}", ask.resources)));
        }
        self.check_could_fit(ask, leaf, field)?;
        Ok(is_trimmed.then(|| Trimmed {
            ask: ask.name.clone(),
            hosts,
            racks,
            containers: ask.containers,
        }))
    }

    /// How many of its containers the nodes could hold if they were empty, counting up to `enough`.
    fn most_at_once(&self, ask: &Ask, account: &Account, enough: u32) -> u32 {
        let mut size = self.columns.known(&ask.resources);
        size.retain(|(_, amount)| *amount > 0);
        let is_known = size.len() == ask.resources.iter().filter(|(_, amount)| *amount > 0).count();
        let mut most = 0;
        for host in self.hosts.iter().filter(|host| is_known && host.suits(ask, account)) {
            most += host.nominal.fits(&size);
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
        let mut path: Vec<_> = leaf
            .into_iter()
            .flat_map(|leaf| self.tree.ancestry(leaf))
            .map(|id| &self.tree[id])
            .collect();
        path.retain(|queue| {
            queue.settings.maximum.is_some() || queue.settings.user_limit.is_some()
        });
        let mut whole = Vector::default();
        self.hosts
            .iter()
            .filter(|_| !path.is_empty())
            .for_each(|host| whole.add_vector(&host.nominal, 1));
        let size = self.columns.known(&ask.resources);
        for queue in path.into_iter().rev() {
            for (what, share) in [
                ("maximum", &queue.settings.maximum),
                ("limit for one user", &queue.settings.user_limit),
            ] {
                let share = share.as_ref().filter(|share| {
                    !self.host_ids.is_empty() || matches!(share, Share::Amounts(_))
                });
                let limit =
                    share.map(|share| self.columns.share(share, &whole)).unwrap_or_default();
                if let Some(column) =
                    Vector::default().would_pass(&limit, &size, ask.gang.unwrap_or(1))
                {
                    let resource = self.columns.name(column);
                    return Err(Error::NeverFits(format!(
                        "{field}: it needs more {resource} than the {what} of queue {}",
                        queue.path
                    )));
                }
                limit
                    .into_iter()
                    .filter(|_| what == "maximum")
                    .for_each(|(column, most)| *whole.at(column) = most.min(whole.get(column)));
            }
        }
        Ok(())
    }
}
