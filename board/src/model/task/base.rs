//! What a task comes after, and where its git branch starts.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::lenient::whole;
use crate::{Code, Error, Result, TaskId, limits, text};

/// What a task's branch is cut from.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub enum Base {
    /// Anything that git takes for a commit. It never looks like an option.
    Ref(String),
    /// The last commit of a prerequisite. A row's name becomes an id when the task is published.
    Task(After),
}

impl Base {
    /// The prerequisite that it implies.
    pub fn after(&self) -> Option<&After> {
        match self {
            Self::Ref(_) => None,
            Self::Task(after) => Some(after),
        }
    }
}

impl FromStr for Base {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        limits::PATH.check(given.len())?;
        match given.strip_prefix("task:") {
            Some(id) if is_numeric(id) => Ok(Self::Task(After::Task(id.trim().parse()?))),
            Some(name) => Ok(Self::Task(After::Row(name.to_owned()))),
            None if given.is_empty()
                || given.starts_with(['-', '^'])
                || given.contains(|c: char| c.is_whitespace() || c.is_control()) =>
            {
                Code::InvalidInput.fail(format!(
                    "{} is not a base: give a branch, a tag or a commit, or task:ID",
                    text::quote(given)
                ))
            }
            None => Ok(Self::Ref(given.to_owned())),
        }
    }
}

impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ref(name) => f.write_str(name),
            Self::Task(After::Task(id)) => write!(f, "task:{id}"),
            Self::Task(After::Row(name)) => write!(f, "task:{name}"),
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
