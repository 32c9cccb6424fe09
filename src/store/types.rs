//! How the model's values cross to and from PostgreSQL.

use chrono::{DateTime, Utc};
use sqlx::{
    Decode, Encode, Postgres, Type,
    encode::IsNull,
    error::BoxDynError,
    postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo, PgValueRef},
    types::Json,
};

use crate::model::{
    AccountName, Combine, EventId, EventKind, GroupName, IdempotencyKey, IfFull, Label,
    NamespaceName, NodeName, PlanName, Prefer, QueuePath, RackName, RefusalCode, ReservationEvent,
    ReservationId, Resources, Role, Tag, Timestamp, TokenId, UserName, WebhookId, YarnId,
    cluster::{ApplicationId, ApplicationState, ContainerId, ContainerState, Ending, Stream},
};

/// Stores a type as another: `to` gives what is written, and `from` takes what is read.
macro_rules! stored_as {
    ($stored:ty, |$value:ident| $to:expr, |$read:ident| $from:expr; $($type:ty),+) => {$(
        impl Type<Postgres> for $type {
            fn type_info() -> PgTypeInfo {
                <$stored as Type<Postgres>>::type_info()
            }
        }

        impl PgHasArrayType for $type {
            fn array_type_info() -> PgTypeInfo {
                <$stored as PgHasArrayType>::array_type_info()
            }
        }

        impl Encode<'_, Postgres> for $type {
            fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
                let $value = self;
                Encode::<Postgres>::encode($to, buffer)
            }
        }

        impl Decode<'_, Postgres> for $type {
            fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
                let $read = <$stored as Decode<Postgres>>::decode(value)?;
                Ok($from)
            }
        }
    )+};
}

stored_as!(
    &str, |word| word.as_str(), |text| text.parse()?;
    PlanName, NodeName, UserName, GroupName, Label, IdempotencyKey, QueuePath, Combine, Prefer, Role,
    IfFull, NamespaceName, AccountName, RackName, Tag, RefusalCode, ReservationEvent, ApplicationState,
    ContainerState, Ending, Stream
);
stored_as!(&str, |value| value.to_string(), |text| text.parse()?; YarnId, EventKind);
stored_as!(
    i64, |id| id.0, |number| Self(number);
    EventId, ReservationId, TokenId, WebhookId, ApplicationId, ContainerId
);
stored_as!(DateTime<Utc>, |time| DateTime::from(*time), |time| time.into(); Timestamp);
stored_as!(Json<Self>, |resources| Json(resources), |json| json.0; Resources);
