//! Records: JSON documents on named shelves, found by key, by group or by due time.
//!
//! Tasks, runs and events have tables of their own. Everything else is a record, so a new kind needs no SQL.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Code, Remedy, Result, Time, advice};

/// The kinds of record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[derive(strum::IntoStaticStr, strum::VariantArray)]
#[serde(into = "&'static str")]
#[strum(serialize_all = "snake_case")]
pub enum Shelf {
    Agent,
    Comment,
    Effect,
    Lock,
    Freed,
    Message,
    Question,
    Receiver,
    Unread,
    Schedule,
    Plan,
    #[strum(serialize = "underway")]
    ScheduledTask,
    #[strum(serialize = "reliance")]
    SchedulePrerequisite,
    #[strum(serialize = "outage")]
    Downtime,
    Counter,
    Fleet,
    Key,
    Profile,
    LogEnd,
    #[strum(serialize = "parcel")]
    Upload,
    #[strum(serialize = "chunk")]
    UploadChunk,
    Receipt,
    Host,
    #[strum(serialize = "offer")]
    HostFleet,
    Imported,
    Extension,
    MergeQueue,
    QueuedTask,
    Service,
    PullRequest,
    Issue,
    Forge,
    Tally,
}

impl Shelf {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Whether only a daemon acts on its records' due times, so that one in the past is no work for a client.
    pub fn needs_a_daemon(self) -> bool {
        self == Self::Schedule
    }
}

/// A record as the store sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stored {
    pub group: Option<String>,
    pub due_at: Option<Time>,
    pub doc: String,
}

/// Something that is kept on a shelf.
pub trait Record: Serialize + DeserializeOwned {
    const SHELF: Shelf;

    fn key(&self) -> String;

    /// What it is listed under.
    fn group(&self) -> Option<String> {
        None
    }

    /// When time alone will next change it.
    fn due_at(&self) -> Option<Time> {
        None
    }
}

/// An id as a key that sorts as the number does.
pub fn id_key(id: u64) -> String {
    format!("{id:019}")
}

pub fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value)
        .map_err(|error| Code::InvalidInput.error(format!("cannot store this: {error}")))
}

pub fn decode<T: DeserializeOwned>(doc: &str) -> Result<T> {
    serde_json::from_str(doc).map_err(damaged)
}

/// The error for a board whose contents make no sense.
pub fn damaged(cause: impl std::fmt::Display) -> crate::Error {
    let error = Code::BoardDamaged.error(advice!(
        "the board is damaged ({cause}); restore a backup with `{}` (on SQLite that keeps board.db and \
         board.db-wal, which `sqlite3 board.db .recover` may salvage; on PostgreSQL it needs a new database)",
        Remedy::Restore
    ));
    crate::Error { damage: Some(cause.to_string()), ..error }
}

/// Implements [`Record`]: the type, its shelf, and a closure for each method.
#[macro_export]
macro_rules! record {
    ($type:ty, $shelf:expr, key: $key:expr $(, group: $group:expr)? $(, due_at: $due_at:expr)? $(,)?) => {
        impl $crate::store::Record for $type {
            const SHELF: $crate::store::Shelf = $shelf;

            fn key(&self) -> String {
                ($key as fn(&Self) -> _)(self)
            }
            $(fn group(&self) -> Option<String> {
                ($group as fn(&Self) -> _)(self)
            })?
            $(fn due_at(&self) -> Option<$crate::Time> {
                ($due_at as fn(&Self) -> _)(self)
            })?
        }
    };
}
