//! The names of things: ids, actors' names and runs' tokens.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{Code, Error, Result, limits, text};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $noun:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(given: &str) -> Result<Self> {
                parse_id(given, $noun).map(Self)
            }
        }
    };
}

id!(
    /// A task's id. Ids are never reused.
    TaskId, "task"
);
id!(
    /// A run's id, unique across all tasks.
    RunId, "run"
);
id!(
    /// A comment's id, unique across all tasks.
    CommentId, "comment"
);

id!(
    /// A question's id, unique across all tasks.
    QuestionId, "question"
);
id!(
    /// A message's id.
    MessageId, "message"
);

/// Reads the id of a `noun`.
pub fn parse_id(given: &str, noun: &str) -> Result<u64> {
    // Databases count in signed integers.
    match given.parse::<i64>() {
        Ok(id) if id > 0 => Ok(id.unsigned_abs()),
        Ok(_) | Err(_) => Code::InvalidInput
            .fail(format!("{} is not a {noun} id: ids are positive integers", text::quote(given))),
    }
}

/// One start of a run's worker. Reports about processes carry this rather than the run's id, so
/// that a repeated report of one start can never be taken for news of another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LaunchId {
    pub run: RunId,
    pub nth: u32,
    /// From its token, since a board that was restored or made anew gives out the same ids again.
    pub tag: u32,
}

/// A home, among those that share a board. It is random, and kept in that home.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct HostId(pub u64);

impl fmt::Display for HostId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for HostId {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        let id = u64::from_str_radix(given, 16).ok().filter(|_| given.len() == 16);
        id.map(Self).ok_or_else(|| {
            Code::InvalidInput
                .error(format!("{} is not a host's id: those are 16 hex digits", text::quote(given)))
        })
    }
}

/// An actor's name. It is safe as a file's name and as a word in a shell.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    /// A person at the terminal.
    pub fn operator() -> Self {
        Self("operator".into())
    }

    /// The author of what nobody asked for: expiries, exits and their consequences.
    pub fn drover() -> Self {
        Self("drover".into())
    }

    /// The built-in profile, which runs each task's own command.
    pub fn shell() -> Self {
        Self("shell".into())
    }

    /// The program whose boards can be imported, and the author of what it does not say who did.
    pub fn hermes() -> Self {
        Self("hermes".into())
    }

    /// Refuses the names that no worker may take, since events use them for others.
    pub fn for_worker(self) -> Result<Self> {
        if self == Self::operator() || self == Self::drover() {
            return Code::InvalidInput.fail(format!("the name `{self}` is reserved; choose another"));
        }
        Ok(self)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        let well_formed = name.len() <= limits::NAME_BYTES
            && name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'));
        if !well_formed {
            return Code::InvalidInput.fail(format!(
                "{} is not a valid name: use up to {} letters, digits, `-`, `_` and `.`, starting with a \
                 letter or a digit",
                text::quote(&name),
                limits::NAME_BYTES
            ));
        }
        Ok(Self(name))
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The proof that a write comes from a run: its id, a dot, and 128 random bits.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token(String);

impl Token {
    pub fn new(run: RunId, random: u128) -> Self {
        Self(format!("{run}.{random:032x}"))
    }

    /// The run that this token claims to be for.
    pub(crate) fn run(&self) -> Option<RunId> {
        self.0.split_once('.')?.0.parse().ok()
    }

    /// A few of its bits, which tell it from others and leave the rest unguessable.
    pub(crate) fn tag(&self) -> u32 {
        self.0
            .get(self.0.len().saturating_sub(8)..)
            .and_then(|end| u32::from_str_radix(end, 16).ok())
            .unwrap_or(0)
    }

    /// The secret itself. There is no `Display`, so that it cannot reach a log by accident.
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl From<String> for Token {
    fn from(given: String) -> Self {
        Self(given.trim().to_owned())
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}
