//! A task as its author writes it: on the command line, in a file's row, or as an edit.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::lenient::{one_or_many, whole};
use crate::{After, At, Base, File, Name, Span, TaskId};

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
    pub model: Option<String>,
    pub restart: Option<crate::Restart>,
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

impl Draft {
    /// This draft, with the fields of `defaults` for those that it leaves out.
    pub fn or(mut self, defaults: &Self) -> Self {
        macro_rules! fill {
            ($($field:ident)*) => {{
                let Self { $($field,)* env: _ } = defaults;
                $(self.$field = self.$field.or_else(|| $field.clone());)*
            }};
        }
        fill!(name key like title body profile needs after priority at labels attempts timeout verify model restart
            dir base command hold files own runs place);
        for (name, value) in defaults.env.iter().flatten() {
            self.env.get_or_insert_default().entry(name.clone()).or_insert_with(|| value.clone());
        }
        self
    }

    /// What would publish a copy of the task that has `spec` and `body`.
    pub(crate) fn of(spec: crate::Spec, body: String) -> Self {
        let some = |list: Vec<String>| Some(list).filter(|list| !list.is_empty());
        Self {
            title: Some(spec.title),
            body: Some(body).filter(|body| !body.is_empty()),
            profile: spec.profile,
            needs: some(spec.needs),
            priority: Some(spec.priority).filter(|priority| *priority != 0),
            labels: some(spec.labels),
            attempts: spec.attempts,
            timeout: spec.timeout,
            verify: spec.verify,
            model: spec.model,
            dir: spec.dir.or(spec.origin.map(|origin| origin.dir)),
            base: spec.base,
            env: Some(spec.env).filter(|env| !env.is_empty()),
            command: spec.command.map(Command::Argv),
            files: Some(spec.files).filter(|files| !files.is_empty()),
            runs: Some(spec.runs).filter(|runs| *runs > 1),
            ..Self::default()
        }
    }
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
