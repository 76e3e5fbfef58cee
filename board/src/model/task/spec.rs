//! What a task asks for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Base, File, Name, Span, Time};

/// What a task asks for. It is stored apart from the task's progress, which changes far more often.
/// The body and the prerequisites can be large, and are stored apart from both.
#[serde_with::apply(bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")])]
#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub title: String,
    pub profile: Option<Name>,
    pub priority: i32,
    pub needs: Vec<String>,
    pub labels: Vec<String>,
    pub command: Option<Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    pub dir: Option<String>,
    pub base: Option<Base>,
    pub origin: Option<Origin>,
    /// On a shared board, the host on which its command was given.
    pub host: Option<crate::HostId>,
    pub attempts: Option<u32>,
    pub timeout: Option<Span>,
    /// A shell command that a result must pass, in place of its profile's.
    pub verify: Option<String>,
    /// In place of its profile's.
    pub model: Option<String>,
    /// It is a service.
    pub restart: Option<Restart>,
    pub not_before: Option<Time>,
    pub files: Vec<File>,
    /// How many results it wants.
    pub runs: u32,
    /// It was published by `open`, and ends with its one run.
    pub opened: bool,
    /// The root of the repository in which that was done.
    pub opened_in: Option<String>,
    /// Its command was written for cron, so exit codes 75 and 78 are failures like any other.
    pub plain_exit_codes: bool,
    /// Random, and the same in all the task's runs, for receivers that drop repeats.
    pub idempotency_key: String,
    pub publisher: Option<Name>,
    pub slot: Option<Slot>,
    /// How many runs in a row published this task and its forebears.
    pub generation: u32,
    pub created_at: Time,
}

impl Spec {
    /// Remembers where its command was first given, as `origin` does.
    pub fn note_host(&mut self, host: Option<crate::HostId>) {
        self.host = self.host.or(host).filter(|_| self.command.is_some());
    }
}

/// After which exits a service is started again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Restart {
    Always,
    OnFailure,
}

impl std::str::FromStr for Restart {
    type Err = crate::Error;

    fn from_str(given: &str) -> crate::Result<Self> {
        let named = [Self::Always, Self::OnFailure].into_iter().find(|it| it.to_string() == given);
        named.ok_or_else(|| crate::Code::InvalidInput.error("`restart` is `always` or `on-failure`"))
    }
}

/// Where a command was typed. It runs there, with that `PATH`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub dir: String,
    pub path: Option<String>,
}

/// The slot that published a task.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot {
    pub schedule: Name,
    pub at: Time,
}
