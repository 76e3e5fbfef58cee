//! What a forge tells of. Where the forges write a thing alike, it is read straight from their JSON.

use board::Time;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_with::{DefaultOnNull, serde_as};

/// One that has been deleted has no name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct User {
    pub login: String,
}

/// What somebody may do to a repository's code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Write,
    Less,
    /// The forge does not tell this token.
    Unknown,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Repository {
    pub id: u64,
    pub html_url: String,
    created_at: Option<Time>,
    pub(crate) permissions: Option<Permissions>,
}

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Permissions {
    pub pull: bool,
    pub push: bool,
}

impl Repository {
    /// What tells it from all others, even once it or its server has been renamed.
    pub fn key(&self) -> String {
        format!("{}-{}", self.id, self.created_at.unwrap_or_default().0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Open,
    Closed,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged)]
pub(crate) enum Label {
    Whole { name: String },
    Name(String),
}

impl Label {
    pub fn is(&self, wanted: &str) -> bool {
        let (Self::Whole { name } | Self::Name(name)) = self;
        name.to_lowercase() == wanted.to_lowercase()
    }
}

#[serde_as]
#[derive(Debug, Clone, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub html_url: String,
    pub state: State,
    pub title: String,
    #[serde_as(as = "DefaultOnNull")]
    #[serde(default)]
    pub body: String,
    #[serde_as(as = "DefaultOnNull")]
    pub user: User,
    pub updated_at: Time,
    #[serde_as(as = "DefaultOnNull")]
    labels: Vec<Label>,
    /// GitHub lists pull requests among the issues.
    pull_request: Option<IgnoredAny>,
}

impl Issue {
    pub fn is_open_with(&self, label: &str) -> bool {
        self.state == State::Open
            && self.pull_request.is_none()
            && self.labels.iter().any(|own| own.is(label))
    }
}

/// The setting of a label. A later one has a greater id.
#[derive(Debug, Clone)]
pub struct Labelling {
    pub id: u64,
    pub by: User,
    pub at: Time,
}

#[serde_as]
#[derive(Debug, Clone, Deserialize)]
pub struct Comment {
    pub id: u64,
    #[serde_as(as = "DefaultOnNull")]
    pub user: User,
    #[serde(default)]
    pub body: String,
    pub created_at: Time,
    pub updated_at: Time,
}

/// What can be closed.
#[derive(Debug, Clone, Copy)]
pub enum Subject {
    Issue(u64),
    Pull(u64),
}

#[derive(Debug, Clone, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub html_url: String,
    pub state: State,
    pub body: Option<String>,
    pub head: Branch,
    pub base: Branch,
    pub updated_at: Time,
    pub merged_at: Option<Time>,
    pub merge_commit_sha: Option<String>,
    /// `None` while the forge is working that out, and in GitHub's lists.
    pub mergeable: Option<bool>,
    #[serde(default)]
    pub draft: bool,
}

impl Pull {
    /// Whether its branch is the repository's own, and not a fork's.
    pub fn is_from_the_repository(&self) -> bool {
        self.head.repo == self.base.repo
    }

    /// Whether it asks to merge the repository's own `branch`. A fork may have one of the same name.
    pub(crate) fn is_from(&self, branch: &str) -> bool {
        // Once a branch is deleted, Gitea has its name only in the label.
        (self.head.name == branch || self.head.label.as_deref() == Some(branch))
            && self.is_from_the_repository()
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Branch {
    #[serde(rename = "ref")]
    pub name: String,
    pub sha: String,
    label: Option<String>,
    repo: Option<RepositoryId>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
struct RepositoryId {
    id: u64,
}

/// A commit status, or one of GitHub's check runs.
#[derive(Debug, Clone)]
pub struct Check {
    /// Another attempt at it has another.
    pub id: String,
    pub name: String,
    pub state: CheckState,
    pub report: String,
    /// The job of GitHub Actions that has its log.
    pub job: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CheckState {
    Running,
    Passed,
    Failed,
    /// It ended without judging the code, as when somebody cancels it.
    Undecided,
}

/// A review that approves or requests changes, and has not been dismissed.
#[derive(Debug, Clone)]
pub struct Review {
    pub id: u64,
    pub user: User,
    pub approves: bool,
    pub commit: String,
    pub body: String,
}

/// A review's comment on the code.
#[derive(Debug, Clone)]
pub struct LineComment {
    pub path: String,
    pub line: Option<u64>,
    pub body: String,
}
