//! The shapes that JSON and TOML share.

use std::fmt;

use ops::board::Draft;
use serde::Deserialize;
use serde::de::{self, Deserializer};

/// Tasks under one key, as `[[task]]` makes them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    #[serde(default, alias = "tasks")]
    pub task: Rows,
}

/// One task. Left to itself, serde would take an array's items for the fields in order.
#[derive(Default)]
pub struct Row(pub Draft);

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> de::Visitor<'de> for Row {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a task, which must be an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<Self, A::Error> {
        Draft::deserialize(de::value::MapAccessDeserializer::new(fields)).map(Self)
    }
}

/// A list of tasks.
#[derive(Default)]
pub struct Rows(pub Vec<Draft>);

impl<'de> Deserialize<'de> for Rows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> de::Visitor<'de> for Rows {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of tasks; in TOML, start each with [[task]]")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut rows: A) -> Result<Self, A::Error> {
        while let Some(Row(draft)) = rows.next_element()? {
            self.0.push(draft);
        }
        Ok(self)
    }
}
