//! Measuring and bounding values whose size a caller chooses.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, MapAccess, Visitor},
};

const MOST_ENTRIES: usize = 10_000;

pub fn json_length(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).expect("the model's values are JSON").len()
}

/// Stops reading at the limit, as an entry can take a hundred times the room of its text.
pub fn bounded_map<'de, D, K, V>(input: D) -> Result<BTreeMap<K, V>, D::Error>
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
