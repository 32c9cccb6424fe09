//! Between a document and the model's value of the same shape.

use std::{collections::BTreeMap, sync::Arc};

use smallvec::SmallVec;

/// Turns either into the other, also within options, lists and maps, where `From` cannot reach.
pub trait Convert {
    type Other;

    fn convert(self) -> Self::Other;
}

/// Implements `From` both ways. It must name every field of both structs, or it does not compile.
///
/// A field that the model calls something else is written `name as model_name`. Those under
/// `converting` hold documents themselves. Those under `omitting` are the model's alone, and get
/// their defaults. With no fields, it uses `From` as it is written by hand.
macro_rules! mirror {
    ($document:ident = $value:path) => {
        impl $crate::wire::Convert for $document {
            type Other = $value;

            fn convert(self) -> $value {
                self.into()
            }
        }

        impl $crate::wire::Convert for $value {
            type Other = $document;

            fn convert(self) -> $document {
                self.into()
            }
        }
    };
    (
        $document:ident = $value:path { $($field:ident $(as $renamed:ident)?),+ }
        $(converting { $($nested:ident),+ })?
        $(omitting { $($inner:ident),+ })?
    ) => {
        mirror! { $document = $value }

        impl From<$value> for $document {
            fn from(value: $value) -> Self {
                let $value { $($($renamed:)? $field,)+ $($($inner: _,)+)? } = value;
                $($(let $nested = $crate::wire::Convert::convert($nested);)+)?
                Self { $($field),+ }
            }
        }

        impl From<$document> for $value {
            fn from(document: $document) -> Self {
                let $document { $($field),+ } = document;
                $($(let $nested = $crate::wire::Convert::convert($nested);)+)?
                Self { $($($renamed:)? $field,)+ $($($inner: Default::default(),)+)? }
            }
        }
    };
}

pub(super) use mirror;

/// For `#[serde(with)]`: a field holds the model's value, and is spelled as its document.
pub(super) mod as_document {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Convert;

    pub fn serialize<T, S: Serializer>(value: &T, output: S) -> Result<S::Ok, S::Error>
    where
        T: Clone + Convert<Other: Serialize>,
    {
        value.clone().convert().serialize(output)
    }

    pub fn deserialize<'de, T, D: Deserializer<'de>>(input: D) -> Result<T, D::Error>
    where
        T: Convert<Other: Deserialize<'de> + Convert<Other = T>>,
    {
        T::Other::deserialize(input).map(Convert::convert)
    }
}

impl<T: Convert> Convert for Option<T> {
    type Other = Option<T::Other>;

    fn convert(self) -> Self::Other {
        self.map(T::convert)
    }
}

impl<T: Convert> Convert for Box<T> {
    type Other = Box<T::Other>;

    fn convert(self) -> Self::Other {
        Box::new(T::convert(*self))
    }
}

impl<T: Convert + Clone> Convert for Arc<T> {
    type Other = Arc<T::Other>;

    fn convert(self) -> Self::Other {
        Arc::new(T::convert(Arc::unwrap_or_clone(self)))
    }
}

impl<T: Convert> Convert for Vec<T> {
    type Other = Vec<T::Other>;

    fn convert(self) -> Self::Other {
        self.into_iter().map(T::convert).collect()
    }
}

impl<T: Convert> Convert for SmallVec<[T; 1]> {
    type Other = SmallVec<[T::Other; 1]>;

    fn convert(self) -> Self::Other {
        self.into_iter().map(T::convert).collect()
    }
}

impl<K: Ord, T: Convert> Convert for BTreeMap<K, T> {
    type Other = BTreeMap<K, T::Other>;

    fn convert(self) -> Self::Other {
        self.into_iter().map(|(key, value)| (key, value.convert())).collect()
    }
}
