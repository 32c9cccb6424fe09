//! Groups whose members an identity provider decides.

use std::collections::BTreeSet;

use super::{Manner, Settings, proposal::Wanted, reconfiguring::reconfigure};
use crate::{
    model::{Caller, Configuration, Groups, UserName},
    service::Result,
};

/// Keeps the provider's groups apart from those that administrators fill.
const PREFIX: &str = "sso.";

impl Settings {
    /// Makes the user a member of just those groups `sso.NAME` whose `NAME` is given. Stored like
    /// any membership, they bind quotas too, and hold while the provider is away.
    pub async fn adopt_groups(&self, user: &UserName, names: BTreeSet<String>) -> Result<()> {
        if regrouped(&self.term.catalog.now().groups, user, &names).is_empty() {
            return Ok(());
        }
        let manner = Manner { force: true, ..Manner::default() };
        let server = Caller::SERVER;
        let adopting = reconfigure(&self.term, &server, manner, |catalog| {
            let groups = regrouped(&catalog.groups, user, &names);
            Ok(Wanted::Set(Configuration { groups, ..Configuration::default() }))
        });
        adopting.await.map(drop)
    }
}

/// The groups that must change, with their new members.
fn regrouped(groups: &Groups, user: &UserName, names: &BTreeSet<String>) -> Groups {
    let changed = groups.iter().filter_map(|(group, members)| {
        let belongs = names.contains(group.as_str().strip_prefix(PREFIX)?);
        let toggled = || members ^ &BTreeSet::from([user.clone()]);
        (belongs != members.contains(user)).then(|| (group.clone(), toggled()))
    });
    changed.collect()
}
