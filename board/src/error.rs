//! The one error type that reaches users: a stable code, and a sentence with the cause and the next step.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::{Advice, Remedy};

/// The result of anything that can be refused or fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Something was refused or failed, and changed nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, schemars::JsonSchema)]
#[error("{message}")]
#[schemars(rename = "Problem")]
pub struct Error {
    pub code: Code,
    pub message: String,
    /// What was found, if the board is damaged. A file that is not the board has other remedies for it.
    #[serde(skip)]
    pub damage: Option<String>,
    /// What the message advises.
    #[serde(skip_deserializing)]
    pub remedies: Vec<Remedy>,
}

impl Error {
    /// The same error, saying where in the caller's input it arose.
    pub fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// A failure of the operating system while `doing` something ("read /a/b").
    pub fn io(doing: impl Display, cause: impl Into<std::io::Error>) -> Self {
        use std::io::ErrorKind::{QuotaExceeded, StorageFull};
        let cause = cause.into();
        if matches!(cause.kind(), StorageFull | QuotaExceeded) {
            Code::DiskFull.error(format!("cannot {doing}: the disk is full; free some space and try again"))
        } else {
            Code::Io.error(format!("cannot {doing}: {cause}"))
        }
    }
}

/// What went wrong. Scripts depend on these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumIter, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    Io,
    DiskFull,
    BoardBusy,
    BoardDamaged,
    BoardMoved,
    BoardReplaced,
    BoardTooNew,
    BoardUnavailable,
    UnsafeFileSystem,
    DaemonFailed,
    AlertUndelivered,
    WorkUnfinished,
    Usage,
    InvalidInput,
    InvalidSettings,
    LimitExceeded,
    Cycle,
    NoSuchTask,
    NoSuchRun,
    NoSuchProfile,
    NoSuchComment,
    NoSuchAgent,
    NoSuchQuestion,
    NoSuchReceiver,
    NoSuchMessage,
    NoSuchEffect,
    NoSuchSchedule,
    NoSuchArtifact,
    NoSuchRoute,
    NoSuchHost,
    WrongState,
    TaskChanged,
    RunLive,
    PrerequisiteCancelled,
    KeyReused,
    NotAllowed,
    NoIdentity,
    BadToken,
    ForeignOrigin,
    WouldDeadlock,
    AmbiguousRun,
    NameTaken,
    NotEnrolled,
    AgentStale,
    NotClaimable,
    Paused,
    LockHeld,
    QuestionOpen,
    NoteOpen,
    OwnerPresent,
    EffectInDoubt,
    DaemonRunning,
    RunOver,
    Timeout,
    NothingToClaim,
}

/// The kinds of error that a caller treats differently. Each one's number is its exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Failed = 1,
    Invalid = 2,
    NotFound = 3,
    Refused = 4,
    RunOver = 5,
    NothingYet = 6,
}

impl Code {
    /// An error with this code.
    pub fn error(self, message: impl Into<Advice>) -> Error {
        let Advice { text, remedies } = message.into();
        Error { code: self, message: text, remedies, damage: None }
    }

    /// An error with this code, ready to return.
    pub fn fail<T>(self, message: impl Into<Advice>) -> Result<T> {
        Err(self.error(message))
    }

    /// Which kind of error this is.
    pub fn class(self) -> Class {
        match self {
            Self::Io
            | Self::DiskFull
            | Self::BoardBusy
            | Self::BoardDamaged
            | Self::BoardMoved
            | Self::BoardReplaced
            | Self::BoardTooNew
            | Self::BoardUnavailable
            | Self::UnsafeFileSystem
            | Self::DaemonFailed
            | Self::AlertUndelivered
            | Self::WorkUnfinished => Class::Failed,
            Self::Usage | Self::InvalidInput | Self::InvalidSettings | Self::LimitExceeded | Self::Cycle => {
                Class::Invalid
            }
            Self::NoSuchTask
            | Self::NoSuchRun
            | Self::NoSuchProfile
            | Self::NoSuchComment
            | Self::NoSuchAgent
            | Self::NoSuchQuestion
            | Self::NoSuchReceiver
            | Self::NoSuchMessage
            | Self::NoSuchSchedule
            | Self::NoSuchArtifact
            | Self::NoSuchRoute
            | Self::NoSuchHost
            | Self::NoSuchEffect => Class::NotFound,
            Self::WrongState
            | Self::TaskChanged
            | Self::RunLive
            | Self::PrerequisiteCancelled
            | Self::KeyReused
            | Self::NotAllowed
            | Self::NoIdentity
            | Self::BadToken
            | Self::ForeignOrigin
            | Self::WouldDeadlock
            | Self::AmbiguousRun
            | Self::NameTaken
            | Self::NotEnrolled
            | Self::AgentStale
            | Self::NotClaimable
            | Self::Paused
            | Self::LockHeld
            | Self::QuestionOpen
            | Self::NoteOpen
            | Self::OwnerPresent
            | Self::EffectInDoubt
            | Self::DaemonRunning => Class::Refused,
            Self::RunOver => Class::RunOver,
            Self::Timeout | Self::NothingToClaim => Class::NothingYet,
        }
    }
}
