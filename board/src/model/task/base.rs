//! Where a task's git branch starts, and where a run left it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::draft::is_numeric;
use crate::{After, Code, Error, Name, Result, Task, limits, text};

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

/// A worktree, as a run left it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    /// `None` if no branch was checked out.
    pub branch: Option<String>,
    pub commit: String,
    /// What its branch was cut from, and the commit that this meant at the time.
    pub base: String,
    pub base_commit: String,
}

impl Task {
    /// What sets its workspace and its branch apart. Independent runs must not see each other's work.
    pub fn workspace_name(&self, profile: &Name) -> String {
        if self.spec.runs > 1 { format!("{}-{profile}", self.id) } else { self.id.to_string() }
    }

    /// The branch that `profile` works on. Git forbids dots in several places that a name allows them.
    pub fn branch(&self, profile: &Name) -> String {
        format!("drover/{}", self.workspace_name(profile).replace('.', "+"))
    }
}
