//! Several tasks at once: how they are chosen, and what can be decided about them together.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Code, Draft, Error, Name, Origin, Result, TaskId, TaskState, text};

/// An id, or a range of them with both of its ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Ids {
    One(TaskId),
    Range(TaskId, TaskId),
}

impl FromStr for Ids {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        let ends = given.split_once('-').and_then(|(first, last)| first.parse().ok().zip(last.parse().ok()));
        match ends {
            Some((first, last)) if first <= last => Ok(Self::Range(first, last)),
            Some((first, last)) => {
                Code::InvalidInput.fail(format!("{given} runs backwards; write {last}-{first}"))
            }
            None => given.parse().map(Self::One),
        }
    }
}

/// `ids`, lowest first, as they would be typed: `3-7`, `9`.
pub fn id_ranges(ids: &[TaskId]) -> Vec<String> {
    let mut ids = ids.to_vec();
    ids.sort();
    ids.dedup();
    let words = |run: &[TaskId]| match run {
        [first, _, .., last] => vec![format!("{first}-{last}")],
        few => few.iter().map(TaskId::to_string).collect(),
    };
    ids.chunk_by(|a, b| a.0 + 1 == b.0).flat_map(words).collect()
}

/// A task as its caller last saw it. It is written `ID.REVISION`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Seen {
    pub task: TaskId,
    pub revision: u32,
}

impl FromStr for Seen {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        let parts = given.trim().split_once('.');
        let seen = parts.and_then(|(task, revision)| {
            Some(Self { task: task.parse().ok()?, revision: revision.parse().ok()? })
        });
        seen.ok_or_else(|| {
            Code::InvalidInput
                .error(format!("{} is not a task's id and revision, such as 12.3", text::quote(given)))
        })
    }
}

/// A state to look for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StateFilter {
    Is(TaskState),
    /// Blocked, for having used up its attempts.
    Failed,
}

impl std::fmt::Display for StateFilter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Is(state) => state.fmt(f),
            Self::Failed => f.write_str("failed"),
        }
    }
}

impl FromStr for StateFilter {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        if given == "failed" {
            return Ok(Self::Failed);
        }
        let hint = || text::suggest(given, TaskState::ALL.iter().map(<&str>::from).chain(["failed"]));
        let unknown = |_| Code::InvalidInput.error(format!("no task has that state; {}", hint()));
        given.parse().map(Self::Is).map_err(unknown)
    }
}

/// The tasks among `ids` that pass every filter. With no ids, all that pass and are not archived.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Selection {
    pub ids: Vec<Ids>,
    pub states: Vec<StateFilter>,
    pub profile: Option<Name>,
    pub labels: Vec<String>,
    pub schedule: Option<Name>,
    /// Any of these that has changed is passed over.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<crate::Seen>,
}

impl Selection {
    pub fn has_filters(&self) -> bool {
        !self.states.is_empty()
            || self.profile.is_some()
            || !self.labels.is_empty()
            || self.schedule.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty() && !self.has_filters()
    }

    /// The task, if one id is all there is to it.
    pub fn single(&self) -> Option<TaskId> {
        if let ([Ids::One(id)], false) = (&self.ids[..], self.has_filters()) { Some(*id) } else { None }
    }
}

/// What can be decided about many tasks in one write.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Retry,
    Cancel {
        force: bool,
        cascade: bool,
    },
    Block {
        reason: String,
    },
    Unblock {
        note: Option<String>,
    },
    Close {
        note: Option<String>,
    },
    Archive,
    Reassign {
        profile: Name,
    },
    Edit {
        changes: Box<Draft>,
        no_after: Vec<TaskId>,
        #[serde(skip)]
        origin: Option<Origin>,
    },
}

/// Tasks of one state that a range or a filter chose, and that the decision does not fit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PassedOver {
    pub state: TaskState,
    pub tasks: Vec<TaskId>,
    /// Why the first of them was.
    pub reason: String,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn ranges_that_are_printed_are_read_as_the_same_ids(ids in prop::collection::btree_set(1..40_u64, 0..30)) {
            let ids: Vec<TaskId> = ids.into_iter().map(TaskId).collect();
            let read = id_ranges(&ids).into_iter().flat_map(|word| match word.parse().unwrap() {
                Ids::One(id) => id.0..=id.0,
                Ids::Range(first, last) => first.0..=last.0,
            });
            prop_assert_eq!(read.map(TaskId).collect::<Vec<_>>(), ids);
        }
    }
}
