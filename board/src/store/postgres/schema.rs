//! Making the board's tables, migrating them, and telling them from anybody else's.

use super::columns::{get, only, query};
use super::line::Step;
use super::refusals::{explain, is_mismatch, lacks_rights};
use super::session::{Pace, Session};
use crate::store::damaged;
use crate::{Code, Error, Result};

/// Each script takes the board from the version that is its index to the next.
const MIGRATIONS: &[&str] = &[include_str!("001_board.sql")];

pub(super) const CURRENT: i32 = MIGRATIONS.len() as i32;

/// Whether the schema exists, whether it may be used, how many things it holds, and whether the format is among them.
const SURVEY: &str =
    "SELECT count(DISTINCT n.oid) > 0, coalesce(bool_and(has_schema_privilege(n.oid, 'USAGE')), true),
        count(c.oid), coalesce(bool_or(c.relname = 'board_format'), false)
    FROM pg_namespace n LEFT JOIN pg_class c ON c.relnamespace = n.oid WHERE n.nspname = 'drover'";

pub(super) const VERSION: &str = "SELECT version FROM drover.board_format";

/// Whether a board of this version needs no migration.
pub(super) fn is_current(version: i32) -> Result<bool> {
    let version = usize::try_from(version).map_err(damaged)?;
    if version > MIGRATIONS.len() {
        return Code::BoardTooNew.fail(format!(
            "the board has format {version}, and this drover knows up to {}; upgrade drover",
            MIGRATIONS.len()
        ));
    }
    Ok(version == MIGRATIONS.len())
}

fn anothers() -> Error {
    Code::BoardUnavailable.error(
        "the schema `drover` in this database is another program's; rename it, or set `board` to another database",
    )
}

impl Session {
    /// Makes the board or migrates it, if need be.
    pub fn prepare(&mut self) -> Result<()> {
        match self.opening(Pace::Slow, || vec![query!(VERSION)])? {
            Ok(answers) if is_current(get(only(&answers[0])?, 0)?)? => return Ok(()),
            Err(failure) if !is_mismatch(&failure) => return Err(explain(&failure)),
            Ok(_) | Err(_) => {}
        }
        self.migrate().inspect_err(|_| self.roll_back())
    }

    fn migrate(&mut self) -> Result<()> {
        // Another process may do all this while this one waits for the lock.
        let (begin, pace) =
            self.taking_the_lock(Some(self.patience.lock.max(super::session::LONGEST_STATEMENT)));
        let answers = self.opening(pace, || vec![Step::Script(begin.clone()), query!(SURVEY)])?;
        let answers = answers.map_err(|failure| explain(&failure))?;
        let (exists, version) = self.read_survey(only(&answers[1])?)?;
        if is_current(version)? {
            self.roll_back();
            return Ok(());
        }
        let mut script = String::from("SET LOCAL statement_timeout = 0;");
        script += match exists {
            true => "",
            false => "CREATE SCHEMA drover;",
        };
        script.extend(MIGRATIONS.iter().copied().skip(version.unsigned_abs() as usize));
        script += &format!("UPDATE board_format SET version = {}; COMMIT", MIGRATIONS.len());
        self.exchange(Pace::Slow, vec![Step::Script(script.into())])
            .map(drop)
            .map_err(|failure| explain(&failure))
    }

    /// Whether `prepare` would have nothing to do.
    pub fn is_prepared(&mut self) -> Result<bool> {
        let answers = self.opening(Pace::Slow, || vec![query!(SURVEY)])?;
        let answers = answers.map_err(|failure| explain(&failure))?;
        is_current(self.read_survey(only(&answers[0])?)?.1)
    }

    /// Whether the schema exists, and its version.
    fn read_survey(&mut self, found: &tokio_postgres::Row) -> Result<(bool, i32)> {
        let (exists, usable, things, formatted) =
            (get(found, 0)?, get(found, 1)?, get::<i64>(found, 2)?, get(found, 3)?);
        let version = match (usable, formatted) {
            (_, false) if things > 0 => return Err(anothers()),
            (false, _) => return Err(lacks_rights("permission denied for schema drover")),
            (true, false) => 0,
            (true, true) => self.version()?,
        };
        Ok((exists, version))
    }

    pub fn version(&mut self) -> Result<i32> {
        match self.exchange(Pace::Slow, vec![query!(VERSION)]) {
            Ok(answers) => get(only(&answers[0])?, 0).map_err(|_| anothers()),
            Err(failure) if is_mismatch(&failure) => Err(anothers()),
            Err(failure) => Err(explain(&failure)),
        }
    }
}
