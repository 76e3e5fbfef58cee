//! What an examination finds.

use std::path::PathBuf;

use board::text;
use home::Home;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    pub home: PathBuf,
    /// No finding is a failure.
    pub ok: bool,
    pub checks: Vec<Checked>,
    pub findings: Vec<Found>,
}

#[derive(Serialize)]
pub struct Found {
    pub check: Check,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Serialize)]
pub struct Checked {
    pub name: Check,
    /// That of its worst finding.
    pub status: Status,
    /// If it found nothing: what it saw, or why it was skipped.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Check {
    Settings,
    Programs,
    Sandbox,
    Forge,
    Board,
    Kernel,
    Limits,
    FileSystem,
    Space,
    Permissions,
    Daemon,
    Processes,
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Ok,
    Skipped,
    Warning,
    Failure,
}

#[derive(Serialize)]
pub struct Finding {
    pub code: FindingCode,
    pub severity: Status,
    pub message: String,
    pub fix: String,
    /// The processes that it is about.
    pub pids: Vec<u32>,
}

/// Scripts depend on these names.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FindingCode {
    HomeMissing,
    SettingsInvalid,
    ProfileInvalid,
    BoardUnused,
    ProgramMissing,
    DirMissing,
    RepositoryUnusable,
    VariableUnset,
    AgentNotSetUp,
    SandboxUnavailable,
    ForgeUnavailable,
    LimitUnenforced,
    BoardUnavailable,
    BoardDamaged,
    BoardTooNew,
    BoardMoved,
    BoardLocked,
    WalLarge,
    KernelUnsupported,
    UnsafeFileSystem,
    DiskLow,
    DiskFull,
    WrongOwner,
    NoAccess,
    NotPrivate,
    DaemonDown,
    DaemonDied,
    DaemonStalled,
    KeeperGone,
    StrayProcess,
}

impl FindingCode {
    /// Work cannot go on as it should, or data is at risk.
    pub fn failure(self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        let (message, fix) = (message.into(), fix.into());
        Finding { code: self, severity: Status::Failure, message, fix, pids: Vec::new() }
    }

    /// It may be meant, or do no harm yet.
    pub fn warning(self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { severity: Status::Warning, ..self.failure(message, fix) }
    }
}

/// What came of one check.
pub enum Outcome {
    Fine(String),
    Skipped(String),
    Found(Vec<Finding>),
}

impl Outcome {
    pub fn of(findings: Vec<Finding>, otherwise: impl Into<String>) -> Self {
        if findings.is_empty() { Self::Fine(otherwise.into()) } else { Self::Found(findings) }
    }
}

impl From<Finding> for Outcome {
    fn from(finding: Finding) -> Self {
        Self::Found(vec![finding])
    }
}

impl Report {
    pub fn new(home: &Home, outcomes: impl IntoIterator<Item = (Check, Outcome)>) -> Self {
        let (mut checks, mut findings) = (Vec::new(), Vec::new());
        for (name, outcome) in outcomes {
            let (status, detail) = match outcome {
                Outcome::Fine(seen) => (Status::Ok, Some(seen)),
                Outcome::Skipped(why) => (Status::Skipped, Some(why)),
                Outcome::Found(found) => {
                    let worst = found.iter().map(|finding| finding.severity).max();
                    findings.extend(found.into_iter().map(|finding| Found { check: name, finding }));
                    (worst.unwrap_or(Status::Ok), None)
                }
            };
            checks.push(Checked { name, status, detail });
        }
        let ok = checks.iter().all(|check| check.status != Status::Failure);
        Self { home: home.path().into(), ok, checks, findings }
    }
}

/// `path` as one word of a command that a person can paste.
pub fn shell_word(path: &std::path::Path) -> String {
    text::command_line(&[path.display().to_string()])
}
