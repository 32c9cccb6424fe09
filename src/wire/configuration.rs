//! Several settings that are applied together, as a file for `apply` has them.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, MapAccess, Visitor},
};
use utoipa::{IntoParams, ToSchema};

use super::{PlanSettings, QueueSettings, Reservation, convert::mirror};
use crate::model::{
    self, GroupName, Label, Members, NodeName, PlanName, QueuePath, UserName,
    cluster::{self, ApplicationId},
    words,
};

const MOST_ENTRIES: usize = 10_000;

/// Groups, queues and plans to add or replace in one step. What it does not name stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Configuration {
    #[serde(deserialize_with = "bounded_map")]
    #[schema(value_type = BTreeMap<String, Vec<UserName>>)]
    pub groups: BTreeMap<GroupName, Members>,
    #[serde(deserialize_with = "bounded_map")]
    #[schema(value_type = BTreeMap<String, QueueSettings>)]
    pub queues: BTreeMap<QueuePath, QueueSettings>,
    #[serde(deserialize_with = "bounded_map")]
    #[schema(value_type = BTreeMap<String, PlanSettings>)]
    pub plans: BTreeMap<PlanName, PlanSettings>,
}

mirror! {
    Configuration = model::Configuration {
        groups, queues, plans
    } converting { queues, plans }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ApplyOptions {
    /// Only say what would happen.
    pub dry_run: bool,
    /// Go ahead even if reservations lose their time.
    pub force: bool,
}

/// What a configuration changed, or would change.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Applied {
    pub items: Vec<Effect>,
    /// The reservations that lose their time, as they then are: moved or at risk.
    pub hit: Vec<Reservation>,
    /// The unbooked work that runs now where this change takes capacity out of service. What still
    /// runs then is stopped with grace, and queues again.
    #[serde(default)]
    pub cleared: Vec<Cleared>,
}

/// What a configuration does to one group, queue or plan.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Effect {
    pub kind: SettingKind,
    pub name: String,
    pub outcome: Outcome,
}

words! {
    SettingKind {
        Group = "group",
        Queue = "queue",
        Plan = "plan",
    }
}

words! {
    Outcome {
        Created = "created",
        Updated = "updated",
        Unchanged = "unchanged",
    }
}

impl Outcome {
    pub fn of<T: PartialEq>(old: Option<&T>, new: &T) -> Self {
        old.map_or(Self::Created, |old| if old == new { Self::Unchanged } else { Self::Updated })
    }
}

/// An application that maintenance will clear off a node.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Cleared {
    pub application: ApplicationId,
    pub name: Option<Label>,
    pub owner: UserName,
    pub node: NodeName,
}

mirror! { Cleared = cluster::Cleared { application, name, owner, node } }

/// Stops reading at the limit, as an entry can take a hundred times the room of its text.
fn bounded_map<'de, D, K, V>(input: D) -> Result<BTreeMap<K, V>, D::Error>
where
    D: Deserializer<'de>,
    K: Deserialize<'de> + Ord,
    V: Deserialize<'de>,
{
    input.deserialize_map(BoundedMap(PhantomData))
}

struct BoundedMap<K, V>(PhantomData<(K, V)>);

impl<'de, K: Deserialize<'de> + Ord, V: Deserialize<'de>> Visitor<'de> for BoundedMap<K, V> {
    type Value = BTreeMap<K, V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("settings by name")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut map = BTreeMap::new();
        while let Some((key, value)) = entries.next_entry()? {
            map.insert(key, value);
            if map.len() > MOST_ENTRIES {
                return Err(A::Error::custom(format!("at most {MOST_ENTRIES} may be set at once")));
            }
        }
        Ok(map)
    }
}
