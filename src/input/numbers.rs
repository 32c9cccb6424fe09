//! `4`, `4.0` and `"4"` are one count: some programs write every number as a float, and templates
//! write every value as text.

use std::{fmt, marker::PhantomData};

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};

use crate::model::ParseError;

pub fn whole_number<T: TryFrom<i128>>(text: &str) -> Result<T, ParseError> {
    let text = text.trim();
    if text.is_empty() {
        return Err(ParseError("is empty; give a whole number".into()));
    }
    let whole = match (text.parse::<i128>(), text.parse::<f64>()) {
        (Ok(whole), _) => whole,
        (_, Ok(float)) if float.fract() == 0.0 => float as i128,
        _ => {
            return Err(ParseError(format!(
                "{:.64} is no whole number",
                text.escape_debug().to_string()
            )));
        }
    };
    T::try_from(whole).map_err(|_| ParseError(format!("{text:.64} is out of range")))
}

struct WholeNumber<T>(PhantomData<T>);

impl<T: TryFrom<i128>> Visitor<'_> for WholeNumber<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        whole_number(text).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

/// A deserializer that reads every integer field with [`whole_number`]. It also wraps the visitors,
/// lists and maps that it passes on, so that this holds at any depth.
pub struct AnyNumbers<T>(pub T);

macro_rules! read_whole {
    ($($method:ident $visit:ident,)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
            visitor.$visit(self.0.deserialize_any(WholeNumber(PhantomData))?)
        }
    )+};
}

macro_rules! read_as_usual {
    ($($method:ident($($name:ident: $type:ty),*),)+) => {$(
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, D::Error> {
            self.0.$method($($name,)* AnyNumbers(visitor))
        }
    )+};
}

type Names = &'static [&'static str];

impl<'de, D: Deserializer<'de>> Deserializer<'de> for AnyNumbers<D> {
    type Error = D::Error;

    read_whole! {
        deserialize_u8 visit_u8, deserialize_u16 visit_u16,
        deserialize_u32 visit_u32, deserialize_u64 visit_u64,
        deserialize_i8 visit_i8, deserialize_i16 visit_i16,
        deserialize_i32 visit_i32, deserialize_i64 visit_i64,
    }

    read_as_usual! {
        deserialize_any(), deserialize_ignored_any(), deserialize_identifier(),
        deserialize_bool(), deserialize_f32(), deserialize_f64(), deserialize_char(),
        deserialize_str(), deserialize_string(), deserialize_bytes(), deserialize_byte_buf(),
        deserialize_option(), deserialize_unit(), deserialize_seq(), deserialize_map(),
        deserialize_tuple(length: usize),
        deserialize_unit_struct(name: &'static str),
        deserialize_newtype_struct(name: &'static str),
        deserialize_tuple_struct(name: &'static str, length: usize),
        deserialize_struct(name: &'static str, fields: Names),
        deserialize_enum(name: &'static str, variants: Names),
    }
}

macro_rules! visit_as_usual {
    ($($method:ident($($name:ident: $type:ty)?),)+) => {$(
        fn $method<E: de::Error>(self, $($name: $type)?) -> Result<V::Value, E> {
            self.0.$method($($name)?)
        }
    )+};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for AnyNumbers<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    visit_as_usual! {
        visit_none(), visit_unit(), visit_bool(value: bool), visit_str(text: &str),
        visit_u64(number: u64), visit_i64(number: i64), visit_f64(number: f64),
        visit_borrowed_str(text: &'de str), visit_bytes(bytes: &[u8]),
    }

    fn visit_some<D: Deserializer<'de>>(self, input: D) -> Result<V::Value, D::Error> {
        self.0.visit_some(AnyNumbers(input))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, input: D) -> Result<V::Value, D::Error> {
        self.0.visit_newtype_struct(AnyNumbers(input))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<V::Value, A::Error> {
        self.0.visit_seq(AnyNumbers(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<V::Value, A::Error> {
        self.0.visit_map(AnyNumbers(fields))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, word: A) -> Result<V::Value, A::Error> {
        self.0.visit_enum(word)
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for AnyNumbers<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(AnyNumbers(input))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for AnyNumbers<A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.0.next_element_seed(AnyNumbers(seed))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for AnyNumbers<A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.0.next_key_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.0.next_value_seed(AnyNumbers(seed))
    }
}
