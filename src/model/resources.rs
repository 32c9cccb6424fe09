//! A set of named amounts.

use std::{
    fmt,
    ops::{AddAssign, SubAssign},
    str::FromStr,
};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeSeed, MapAccess, Visitor},
};
use smallvec::SmallVec;
use utoipa::openapi::{
    RefOr, Schema,
    schema::{ObjectBuilder, SchemaType, Type},
};

use super::{Amount, ParseError, ResourceName};

/// Amounts by resource, in the order of their names. What is not named is zero.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Resources(SmallVec<[(ResourceName, Amount); 2]>);

impl Resources {
    /// Each resource is a column of every timeline, so their number sets the cost of a plan.
    pub const MAX_NAMES: usize = 64;

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&ResourceName, Amount)> {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }

    pub fn named(&self, resource: &ResourceName) -> Option<Amount> {
        self.iter().find(|(name, _)| *name == resource).map(|(_, amount)| amount)
    }

    pub fn get(&self, resource: &ResourceName) -> Amount {
        self.named(resource).unwrap_or(0)
    }

    /// Whether no resource is named.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_zero(&self) -> bool {
        self.iter().all(|(_, amount)| amount == 0)
    }

    /// Whether there is as much of each resource as `other` asks for.
    pub fn covers(&self, other: &Self) -> bool {
        other.iter().all(|(resource, amount)| amount <= self.get(resource).max(0))
    }

    /// Adds to one resource, naming it if need be.
    pub fn add(&mut self, resource: &ResourceName, amount: Amount) {
        match self.0.binary_search_by(|(name, _)| name.cmp(resource)) {
            Ok(index) => self.0[index].1 = self.0[index].1.saturating_add(amount),
            Err(index) => self.0.insert(index, (resource.clone(), amount)),
        }
    }

    /// Adds `other` so many times; a negative count takes it away.
    pub fn add_times(&mut self, other: &Self, count: i64) {
        for (resource, amount) in other.iter() {
            self.add(resource, amount.saturating_mul(count));
        }
    }

    /// The smaller amount of each resource. It names all that this names, even at zero.
    pub fn at_most(&self, other: &Self) -> Self {
        self.iter().map(|(name, amount)| (name.clone(), amount.min(other.get(name)))).collect()
    }

    /// How far this is above `other`. It names only the resources of which that is so.
    pub fn above(&self, other: &Self) -> Self {
        let mut difference = self.clone();
        difference -= other;
        difference.positive()
    }

    /// Without the resources that are at zero or below.
    pub fn positive(mut self) -> Self {
        self.0.retain(|(_, amount)| *amount > 0);
        self
    }

    /// Adds a resource that input names, which it may do only once.
    fn declare(&mut self, resource: &ResourceName, amount: Amount) -> Result<(), ParseError> {
        if self.named(resource).is_some() {
            return Err(ParseError(format!("{resource} is given twice")));
        }
        if self.0.len() == Self::MAX_NAMES {
            return Err(ParseError(format!("at most {} resources may be named", Self::MAX_NAMES)));
        }
        self.add(resource, amount);
        Ok(())
    }
}

impl AddAssign<&Self> for Resources {
    fn add_assign(&mut self, other: &Self) {
        self.add_times(other, 1);
    }
}

impl SubAssign<&Self> for Resources {
    fn sub_assign(&mut self, other: &Self) {
        self.add_times(other, -1);
    }
}

impl FromIterator<(ResourceName, Amount)> for Resources {
    fn from_iter<I: IntoIterator<Item = (ResourceName, Amount)>>(amounts: I) -> Self {
        let mut resources = Self::default();
        for (resource, amount) in amounts {
            resources.add(&resource, amount);
        }
        resources
    }
}

/// Reads `cpu=8,memory=64Gi`.
impl FromStr for Resources {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut resources = Self::default();
        for pair in text.split(',') {
            let (name, amount) = pair
                .split_once('=')
                .ok_or_else(|| ParseError::new(pair, "is not NAME=AMOUNT, such as gpu=2"))?;
            let resource: ResourceName = name.trim().parse()?;
            resources.declare(&resource, resource.parse_typed_amount(amount)?)?;
        }
        Ok(resources)
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (resource, amount)) in self.iter().enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            write!(f, "{separator}{resource}={}", resource.describe(amount))?;
        }
        Ok(())
    }
}

impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(name, amount)| (name, name.number(amount))))
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(ResourcesVisitor)
    }
}

pub(super) struct ResourcesVisitor;

impl<'de> Visitor<'de> for ResourcesVisitor {
    type Value = Resources;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("amounts by resource, such as {\"cpu\": 8, \"memory\": \"64Gi\"}")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Resources, A::Error> {
        let mut resources = Resources::default();
        while let Some(resource) = map.next_key::<ResourceName>()? {
            let amount = map.next_value_seed(AmountOf(&resource))?;
            resources.declare(&resource, amount).map_err(de::Error::custom)?;
        }
        Ok(resources)
    }
}

/// An amount's unit depends on the key before it.
struct AmountOf<'a>(&'a ResourceName);

impl<'de> DeserializeSeed<'de> for AmountOf<'_> {
    type Value = Amount;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Amount, D::Error> {
        input.deserialize_any(self)
    }
}

impl Visitor<'_> for AmountOf<'_> {
    type Value = Amount;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, or a quantity such as \"64Gi\"")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Amount, E> {
        self.0.parse_amount(text).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Amount, E> {
        self.visit_str(&compact_str::ToCompactString::to_compact_string(&number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Amount, E> {
        self.visit_str(&number.to_string())
    }

    // The shortest text that reads back as this float is what the sender wrote: 0.1 stays 0.1.
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Amount, E> {
        self.visit_str(&number.to_string())
    }
}

impl utoipa::ToSchema for Resources {}

impl utoipa::PartialSchema for Resources {
    fn schema() -> RefOr<Schema> {
        let amount = SchemaType::from_iter([Type::Number, Type::String]);
        ObjectBuilder::new()
            .description(Some(
                "Amounts by resource. They go in as numbers or Kubernetes quantities \
                 (`500m`, `64Gi`) and come out as numbers: cores, bytes and counts.",
            ))
            .additional_properties(Some(ObjectBuilder::new().schema_type(amount)))
            .examples([serde_json::json!({"cpu": 1, "memory": "1Gi"})])
            .into()
    }
}
