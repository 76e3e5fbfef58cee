//! Reading the fields of a draft as spreadsheets and people spell them.

use std::fmt;

use serde::{Deserialize, Deserializer, de};

/// Reads a whole number. An export from a data frame spells one `5.0` if its column has gaps.
pub(crate) fn whole<'de, D: Deserializer<'de>, T: TryFrom<i64>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a whole number, with no quotes")]
    enum Given {
        Whole(i64),
        Decimal(f64),
    }
    let number = match Option::deserialize(deserializer)? {
        None => return Ok(None),
        Some(Given::Whole(number)) => number,
        Some(Given::Decimal(number)) if number as i64 as f64 == number => number as i64,
        Some(Given::Decimal(number)) => {
            return Err(de::Error::custom(format!("{number:?} is not a whole number")));
        }
    };
    T::try_from(number).map(Some).map_err(|_| de::Error::custom(format!("{number} is out of range")))
}

/// Reads a list, or a lone value as a list of one.
pub fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<Vec<T>>, D::Error> {
    use de::IntoDeserializer;

    struct List<T>(std::marker::PhantomData<T>);

    impl<'de, T: Deserialize<'de>> de::Visitor<'de> for List<T> {
        type Value = Option<Vec<T>>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_str<E: de::Error>(self, one: &str) -> Result<Self::Value, E> {
            Ok(Some(vec![T::deserialize(one.into_deserializer())?]))
        }

        fn visit_i64<E: de::Error>(self, one: i64) -> Result<Self::Value, E> {
            Ok(Some(vec![T::deserialize(one.into_deserializer())?]))
        }

        fn visit_u64<E: de::Error>(self, one: u64) -> Result<Self::Value, E> {
            Ok(Some(vec![T::deserialize(one.into_deserializer())?]))
        }

        fn visit_f64<E: de::Error>(self, one: f64) -> Result<Self::Value, E> {
            Ok(Some(vec![T::deserialize(one.into_deserializer())?]))
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, many: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(many)).map(Some)
        }
    }

    deserializer.deserialize_any(List(std::marker::PhantomData))
}
