//! Groups whose members an identity provider decides.

use std::collections::BTreeSet;

use super::{Engine, Manner, Result};
use crate::model::{Caller, Configuration, Groups, UserName};

/// Keeps the provider's groups apart from those that administrators fill.
const PREFIX: &str = "sso.";

impl Engine {
    /// Makes the user a member of just those groups `sso.NAME` whose `NAME` is given. Stored like
    /// any membership, they bind quotas too, and hold while the provider is away.
    pub async fn adopt_groups(&self, user: &UserName, names: BTreeSet<String>) -> Result<()> {
        if regrouped(&self.term()?.directory().groups, user, &names).is_empty() {
            return Ok(());
        }
        let user = user.clone();
        self.plan_for(user.clone(), move |planning, turn| {
            let groups = regrouped(&planning.groups, &user, &names);
            let configuration = Configuration { groups, ..Configuration::default() };
            let manner = Manner { force: true, ..Manner::default() };
            planning.apply(&Caller::SERVER, configuration, manner, &[], turn).map(drop)
        })
        .await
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
