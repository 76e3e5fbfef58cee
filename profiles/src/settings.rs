//! `drover.toml`: the settings that bind the whole fleet.

use std::collections::BTreeMap;
use std::path::PathBuf;

use board::{Age, Code, Fleet, Name, Result, Span};
use serde::{Deserialize, Deserializer, de};

use crate::file;
use crate::size::size;

/// The fleet's settings.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub max_workers: u32,
    pub default_profile: Option<Name>,
    pub question_timeout: Span,
    pub agent_ttl: Span,
    #[serde(deserialize_with = "crate::receiver::all")]
    pub notify: Vec<crate::Receiver>,
    pub logs: LogLimits,
    pub retention: Retention,
    /// How many seats the profiles of each pool share.
    pub pools: BTreeMap<Name, u32>,
    /// The PostgreSQL database that holds the board, if it is not the home's own SQLite file.
    pub board: Option<BoardUrl>,
    pub board_password_file: Option<PathBuf>,
    /// How long this host may be out of touch with a shared board before it stops its workers.
    pub host_lease: Span,
    /// What other hosts call this one, if not its hostname.
    pub host_name: Option<Name>,
}

/// How much of the logs is kept.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogLimits {
    #[serde(deserialize_with = "size")]
    pub max_run_size: u64,
    #[serde(deserialize_with = "size")]
    pub max_total_size: u64,
    #[serde(deserialize_with = "finite_age")]
    pub keep: Span,
}

/// How long things are kept once their task is final.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub workspaces: WorkspaceRetention,
    /// `None` is for ever.
    #[serde(deserialize_with = "age")]
    pub tasks: Option<Span>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum WorkspaceRetention {
    /// A week for a worktree, whose work is in git. A scratch folder's files are nowhere else, so they stay.
    #[default]
    Unset,
    For(Span),
    Forever,
}

impl WorkspaceRetention {
    /// After how long a workspace may go, if ever.
    pub fn age(self) -> Option<Span> {
        match self {
            Self::Unset => Some(Span::hours(7 * 24)),
            Self::For(age) => Some(age),
            Self::Forever => None,
        }
    }
}

impl<'de> Deserialize<'de> for WorkspaceRetention {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(age(deserializer)?.map_or(Self::Forever, Self::For))
    }
}

/// The URL of a PostgreSQL database, as it was written. It may hold a password, so it has no `Display`.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct BoardUrl(toml::Spanned<String>);

/// Says what is wrong with a board's URL. Only a database driver can tell, and this crate has none.
pub type UrlCheck = fn(&str) -> Result<()>;

impl BoardUrl {
    pub fn reveal(&self) -> &str {
        self.0.get_ref()
    }
}

impl std::fmt::Debug for BoardUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("BoardUrl")
    }
}

/// The parser quotes what it stumbled on, which may be a webhook's URL, or the board's under another key.
fn without_secrets(said: &str) -> String {
    // A password may hold anything, so there is no telling where this kind of URL ends.
    match ["postgres:/", "postgresql:/"].iter().filter_map(|scheme| said.find(scheme)).min() {
        Some(start) => format!(
            "{}…: a board's URL goes in `board = \"…\"`, above the first [table]",
            crate::without_urls(&said[..start])
        ),
        None => crate::without_urls(said),
    }
}

fn finite_age<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Span, D::Error> {
    Age::deserialize(deserializer).map(|Age(span)| span)
}

fn age<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Span>, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(word) if matches!(word.as_str(), "forever" | "for ever") => Ok(None),
        given => Age::deserialize(given)
            .map(|Age(span)| Some(span))
            .map_err(|error| de::Error::custom(format!("{}; \"forever\" keeps them all", error.message()))),
    }
}

impl Default for Settings {
    fn default() -> Self {
        let Fleet { max_workers, default_profile, question_timeout, agent_ttl, .. } = Fleet::default();
        Self {
            max_workers,
            default_profile,
            question_timeout,
            agent_ttl,
            notify: Vec::new(),
            logs: LogLimits::default(),
            retention: Retention::default(),
            pools: BTreeMap::new(),
            board: None,
            board_password_file: None,
            host_lease: Span::minutes(2),
            host_name: None,
        }
    }
}

impl Default for LogLimits {
    fn default() -> Self {
        Self { max_run_size: 64 << 20, max_total_size: 2 << 30, keep: Span::hours(30 * 24) }
    }
}

impl LogLimits {
    /// The most that one run's log holds. It cannot be more than all of them may.
    pub fn run_size(&self) -> u64 {
        self.max_run_size.min(self.max_total_size)
    }

    /// The size at which the daemon's log, or a worker's, moves to its one older file.
    pub fn line_log_size(&self) -> u64 {
        (self.max_total_size / 16).clamp(16 << 10, 16 << 20)
    }
}

impl Settings {
    pub fn parse(text: &str, check_url: UrlCheck) -> Result<Self> {
        let settings: Self =
            file::toml(text).map_err(|error| error.code.error(without_secrets(&error.message)))?;
        if let Some(BoardUrl(url)) = &settings.board {
            let line = file::line_at(file::unix_lines(text).as_bytes(), url.span().start);
            let place = format!("line {line}, at {}", board::text::quote("board"));
            check_url(url.get_ref())
                .map_err(|error| Code::InvalidInput.error(error.message).within(place))?;
        }
        if settings.host_lease < Span::seconds(1) {
            return Err(file::at_key(text, "host_lease", "`host_lease` must be at least 1s"));
        }
        if settings.max_workers == 0 {
            return Err(file::at_key(
                text,
                "max_workers",
                "max_workers must be at least 1; `drover pause` stops all work",
            ));
        }
        for (key, span) in
            [("question_timeout", settings.question_timeout), ("agent_ttl", settings.agent_ttl)]
        {
            if span == Span::ZERO {
                return Err(file::at_key(text, key, format!("`{key}` must be longer than zero")));
            }
        }
        match settings.pools.iter().find(|(_, seats)| **seats == 0) {
            Some((pool, _)) => Err(file::at_path(
                text,
                ["pools", pool.as_str()],
                format!("pool `{pool}` needs at least 1 seat"),
            )),
            None => Ok(settings),
        }
    }
}
