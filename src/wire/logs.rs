//! What containers print.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::convert::mirror;
use crate::model::{
    Duration,
    cluster::{self, ContainerId, Stream},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Follow {
    /// The `cursor` of the reply before.
    pub cursor: i64,
    /// How long to wait for more; at most 30s count.
    pub wait: Duration,
}

/// What an application's containers printed, in the order in which it arrived.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Logs {
    pub items: Vec<Chunk>,
    pub cursor: i64,
    /// There will be no more.
    pub complete: bool,
}

/// A piece of what a container printed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Chunk {
    pub container: ContainerId,
    /// How many bytes the container had printed before, on both streams.
    pub position: u32,
    pub stream: Stream,
    pub data: Data,
}

mirror! { Chunk = cluster::Chunk }

impl From<cluster::Chunk> for Chunk {
    fn from(cluster::Chunk { container, position, stream, data }: cluster::Chunk) -> Self {
        let data = match String::from_utf8(data) {
            Ok(text) => Data::Text(text),
            Err(error) => Data::Bytes { hex: error.into_bytes() },
        };
        Self { container, position, stream, data }
    }
}

impl From<Chunk> for cluster::Chunk {
    fn from(Chunk { container, position, stream, data }: Chunk) -> Self {
        Self { container, position, stream, data: data.bytes().into() }
    }
}

/// Text where the bytes are UTF-8, and otherwise `{"hex": ...}`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Data {
    Text(String),
    Bytes {
        #[serde(serialize_with = "to_hex", deserialize_with = "from_hex")]
        #[schema(value_type = String)]
        hex: Vec<u8>,
    },
}

fn to_hex<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&hex::encode(bytes))
}

fn from_hex<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<u8>, D::Error> {
    hex::decode(String::deserialize(input)?).map_err(serde::de::Error::custom)
}

impl Data {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes { hex } => hex,
        }
    }
}
