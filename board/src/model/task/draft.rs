//! A task as its author writes it: on the command line, in a file's row, or as an edit.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_with::skip_serializing_none;

use crate::{At, Base, File, Name, Span, TaskId};

/// The fields that an author gave. What is absent keeps its default, or in an edit its value.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a task: an object with a title or a command")]
pub struct Draft {
    /// What other rows of the same file call this one.
    pub name: Option<String>,
    pub key: Option<String>,
    /// A task whose fields are the starting point.
    pub like: Option<TaskId>,
    pub title: Option<String>,
    pub body: Option<String>,
    pub profile: Option<Name>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Option<OneOrMany>")]
    pub needs: Option<Vec<String>>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Option<Prerequisites>")]
    pub after: Option<Vec<After>>,
    #[serde(deserialize_with = "whole")]
    pub priority: Option<i32>,
    pub at: Option<At>,
    #[serde(alias = "label", deserialize_with = "one_or_many")]
    #[schemars(with = "Option<OneOrMany>")]
    pub labels: Option<Vec<String>>,
    #[serde(deserialize_with = "whole")]
    pub attempts: Option<u32>,
    pub timeout: Option<Span>,
    pub verify: Option<String>,
    pub dir: Option<String>,
    pub base: Option<Base>,
    pub env: Option<BTreeMap<String, String>>,
    #[serde(alias = "sh")]
    pub command: Option<Command>,
    pub hold: Option<bool>,
    /// As typed, until the front end has resolved them.
    #[serde(alias = "file", deserialize_with = "one_or_many")]
    #[schemars(with = "Option<OneOrMany>")]
    pub files: Option<Vec<File>>,
    pub own: Option<bool>,
    #[serde(deserialize_with = "whole")]
    pub runs: Option<u32>,
    /// Where in its file it stands ("line 3"), for errors.
    #[serde(skip)]
    pub place: Option<String>,
}

/// These stand for the forms that `one_or_many` reads, in a schema.
pub(crate) struct OneOrMany;
pub(crate) struct Prerequisites;

/// A program with its arguments, or a script for `sh -c`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a command must be an array of strings, or one string for `sh -c`")]
pub enum Command {
    Argv(Vec<String>),
    Script(String),
}

impl Command {
    pub fn argv(&self) -> Vec<String> {
        match self {
            Self::Argv(argv) => argv.clone(),
            Self::Script(script) => vec!["/bin/sh".into(), "-c".into(), script.clone()],
        }
    }

    /// Whether there is nothing to run.
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Argv(argv) => argv.first().is_none_or(String::is_empty),
            Self::Script(script) => script.trim().is_empty(),
        }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argv(argv) => f.write_str(&crate::text::command_line(argv)),
            Self::Script(script) => f.write_str(script.trim()),
        }
    }
}

/// A prerequisite: a task on the board, or another row of the same file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum After {
    Task(TaskId),
    Row(String),
}

impl<'de> Deserialize<'de> for After {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "`after` holds task ids, or the names of other rows")]
        enum Given {
            #[serde(deserialize_with = "whole")]
            Number(Option<i64>),
            Text(String),
        }
        let given = match Given::deserialize(deserializer)? {
            Given::Text(name) if !is_numeric(&name) => return Ok(Self::Row(name)),
            Given::Text(id) => id,
            Given::Number(id) => id.map_or("null".into(), |id| id.to_string()),
        };
        given.trim().parse().map(Self::Task).map_err(de::Error::custom)
    }
}

/// Whether `name` could be taken for a task's id.
pub(crate) fn is_numeric(name: &str) -> bool {
    name.trim().bytes().all(|byte| byte.is_ascii_digit())
}

/// Reads a whole number. An export from a data frame spells one `5.0` if its column has gaps.
fn whole<'de, D: Deserializer<'de>, T: TryFrom<i64>>(deserializer: D) -> Result<Option<T>, D::Error> {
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
fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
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
