//! Making the board's tables, migrating them, and telling them from anybody else's.

use board::store::format::{self, Opener};
use board::store::{damaged, decode, encode};
use board::{Code, Error, HostState, Result, Time};

use super::columns::{get, only, query};
use super::connection::Step;
use super::errors::{explain, is_mismatch, lacks_rights};
use super::session::{ExpectedWait, Session};

/// Each script takes the board from the version that is its index to the next.
const MIGRATIONS: [&str; format::CURRENT] =
    [include_str!("001_board.sql"), include_str!("002_documents.sql")];

/// Whether the schema exists, whether it may be used, how many things it holds, and whether the format is among them.
const SURVEY: &str =
    "SELECT count(DISTINCT n.oid) > 0, coalesce(bool_and(has_schema_privilege(n.oid, 'USAGE')), true),
        count(c.oid), coalesce(bool_or(c.relname = 'board_format'), false)
    FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid WHERE n.nspname = 'drover'";

pub(super) const VERSION: &str = "SELECT version FROM drover.board_format";

/// Each host, whether it has workers, and the time.
const HOSTS: &str = "SELECT doc,
        EXISTS (SELECT FROM seats WHERE host = convert_from(prefix, 'UTF8') AND runs > 0),
        floor(date_part('epoch', clock_timestamp()) * 1000)::bigint
    FROM records WHERE shelf = 'host'";

/// The format that the table `board_format` names, unless it is too new.
pub(super) fn known(version: i32) -> Result<usize> {
    let version = usize::try_from(version).map_err(damaged)?;
    format::is_current(version).map(|_| version)
}

fn foreign_schema() -> Error {
    Code::BoardUnavailable.error(
        "the schema `drover` in this database is another program's; rename it, or set `board` to another database",
    )
}

impl Session {
    /// Makes the board or migrates it, if need be. Returns the format that it then has.
    pub fn prepare(&mut self, opener: &Opener) -> Result<usize> {
        match self.opening(ExpectedWait::Slow, || vec![query!(VERSION)])? {
            Ok(answers) if known(get(only(&answers[0])?, 0)?)? == format::CURRENT => {
                return Ok(format::CURRENT);
            }
            Err(failure) if !is_mismatch(&failure) => return Err(explain(&failure)),
            Ok(_) | Err(_) => {}
        }
        self.migrate(opener).inspect_err(|_| self.roll_back())
    }

    fn migrate(&mut self, opener: &Opener) -> Result<usize> {
        // Another process may do all this while this one waits for the lock.
        let (begin, wait) =
            self.taking_the_lock(Some(self.timeouts.lock.max(super::session::LONGEST_STATEMENT)));
        let answers = self.opening(wait, || vec![Step::Script(begin.clone()), query!(SURVEY)])??;
        let (exists, version) = self.read_survey(only(&answers[1])?)?;
        if version == format::CURRENT {
            self.roll_back();
            return Ok(version);
        }
        let (own, others) = self.older_hosts(version, opener)?;
        if !others.is_empty() {
            // Otherwise two hosts that have both been upgraded would wait for each other.
            own.into_iter().try_for_each(|own| self.record_upgrade(own))?;
            self.roll_back();
            return match opener.cannot_wait && version >= format::OLDEST_USABLE {
                true => Ok(version),
                false => Err(format::older_hosts_refusal(&others)),
            };
        }
        let mut script = String::from("SET LOCAL statement_timeout = 0;");
        script += if exists { "" } else { "CREATE SCHEMA drover;" };
        script.extend(MIGRATIONS.iter().copied().skip(version));
        script += &format!("UPDATE board_format SET version = {}; COMMIT", MIGRATIONS.len());
        self.exchange(ExpectedWait::Slow, vec![Step::Script(script.into())])
            .map(|_| format::CURRENT)
            .map_err(Error::from)
    }

    /// The hosts that a migration from `version` would harm: the opener's own, and the others.
    fn older_hosts(&mut self, version: usize, opener: &Opener) -> Result<(Vec<HostState>, Vec<HostState>)> {
        let mut older = Vec::new();
        if (1..format::CURRENT).contains(&version) {
            let answers = self.exchange(ExpectedWait::Quick, vec![query!(HOSTS)])?;
            for row in &answers[0] {
                let host = decode(get(row, 0)?)?;
                if format::delays_migration(&host, get(row, 1)?, Time(get(row, 2)?)) {
                    older.push(host);
                }
            }
        }
        Ok(older.into_iter().partition(|host| opener.is_own_host(host)))
    }

    /// Commits the open transaction. An older daemon that starts on `host` after all drops these fields again.
    fn record_upgrade(&mut self, host: HostState) -> Result<()> {
        let key = host.id.to_string();
        let doc =
            encode(&HostState { release: Some(format::RELEASE.into()), format: format::CURRENT, ..host })?;
        let update =
            query!("UPDATE records SET doc = $2 WHERE shelf = 'host' AND prefix = $1", key.as_bytes(), doc);
        self.exchange(ExpectedWait::Quick, vec![update, Step::Script("COMMIT".into())])
            .map(drop)
            .map_err(Error::from)
    }

    /// The board's format, which is 0 if it has yet to be made. It changes nothing, and refuses what `prepare` would.
    pub fn survey(&mut self, opener: &Opener) -> Result<usize> {
        let answers = self.opening(ExpectedWait::Slow, || vec![query!(SURVEY)])??;
        let (_, version) = self.read_survey(only(&answers[0])?)?;
        let (_, others) = self.older_hosts(version, opener)?;
        if others.is_empty() { Ok(version) } else { Err(format::older_hosts_refusal(&others)) }
    }

    /// Whether the schema exists, and its version.
    fn read_survey(&mut self, found: &tokio_postgres::Row) -> Result<(bool, usize)> {
        let (exists, usable, things, formatted) =
            (get(found, 0)?, get(found, 1)?, get::<i64>(found, 2)?, get(found, 3)?);
        let version = match (usable, formatted) {
            (_, false) if things > 0 => return Err(foreign_schema()),
            (false, _) => return Err(lacks_rights("permission denied for schema drover")),
            (true, false) => 0,
            (true, true) => known(self.version()?)?,
        };
        Ok((exists, version))
    }

    pub fn version(&mut self) -> Result<i32> {
        match self.exchange(ExpectedWait::Slow, vec![query!(VERSION)]) {
            Ok(answers) => get(only(&answers[0])?, 0).map_err(|_| foreign_schema()),
            Err(failure) if is_mismatch(&failure) => Err(foreign_schema()),
            Err(failure) => Err(explain(&failure)),
        }
    }
}
