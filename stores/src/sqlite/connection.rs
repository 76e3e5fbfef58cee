//! Opening the file, migrating it, and running statements on it.

use std::cell::Cell;
use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use board::store::{damaged, format};
use board::{Code, Error, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::errors::{failure, get};
use super::file_ids::{FileIds, paths};
use super::gate::{Gate, Role};
use super::log_sync;

/// Each script takes the board from the version that is its index to the next.
const MIGRATIONS: [&str; format::CURRENT] =
    [include_str!("001_board.sql"), include_str!("002_documents.sql")];

/// "drov", in the file's header.
pub(super) const APPLICATION_ID: i64 = 0x6472_6f76;
/// Added to the format's number once the board has moved.
pub(super) const MOVED: usize = 1 << 20;

/// A connection to a board in a SQLite file.
pub struct Sqlite {
    pub(super) connection: Connection,
    gate: Option<Gate>,
    /// The write-ahead log, until its name is known to be durable.
    new_log: Cell<Option<PathBuf>>,
    even_if_moved: bool,
    /// The board's, when it was last read. Each transaction begins by reading it.
    format: Cell<usize>,
    /// The path of a board that others use too, and the files that were opened there.
    pub(super) files: Option<(PathBuf, Cell<FileIds>)>,
    /// How long SQLite waits for a writer that did not come through the gate.
    pub(super) max_wait: Duration,
}

impl Sqlite {
    /// Opens the board at `path`, making it or migrating it if need be.
    pub fn open(path: &Path, role: Role) -> Result<Self> {
        Self::open_as(path, role, false, format::CURRENT)
    }

    /// Leaves an older format as it is, for the sake of an older daemon that is still running.
    pub fn open_unmigrated(path: &Path) -> Result<Self> {
        Self::open_as(path, Role::Client, false, format::OLDEST_USABLE)
    }

    /// For the one who moves it, or takes that back.
    pub fn open_even_if_moved(path: &Path) -> Result<Self> {
        Self::open_as(path, Role::Client, true, format::CURRENT)
    }

    fn open_as(path: &Path, role: Role, even_if_moved: bool, oldest: usize) -> Result<Self> {
        // SQLite would make the file readable by all. It is opened here only if it is new, because
        // closing any descriptor of a file drops the locks that SQLite holds on it in this process.
        if let Err(error) = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
            && error.kind() != std::io::ErrorKind::AlreadyExists
        {
            return Err(Error::io(format_args!("create {}", path.display()), error));
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let store = Self {
            connection: Connection::open_with_flags_and_vfs(path, flags, log_sync::vfs()).map_err(failure)?,
            gate: Some(Gate::new(path, role)?),
            new_log: Cell::new(paths(path).into_iter().nth(1)),
            even_if_moved,
            format: Cell::new(0),
            files: Some((path.into(), Cell::default())),
            max_wait: role.max_wait(),
        };
        store.prepare(role, oldest).map_err(|error| store.note_damage(error).within(path.display()))?;
        store.require_in_place().map(|()| store)
    }

    /// An empty board that lasts as long as this value.
    pub fn in_memory() -> Result<Self> {
        let store = Self::ungated(Connection::open_in_memory().map_err(failure)?, false);
        store.prepare(Role::Client, format::CURRENT)?;
        Ok(store)
    }

    /// For a connection that takes no turn among the board's writers.
    pub(super) fn ungated(connection: Connection, even_if_moved: bool) -> Self {
        let max_wait = Role::Client.max_wait();
        Self {
            connection,
            gate: None,
            new_log: Cell::new(None),
            even_if_moved,
            format: Cell::new(0),
            files: None,
            max_wait,
        }
    }

    /// Reads every page, and reports the first damage.
    pub fn check(&self) -> Result<()> {
        self.expect_ok("PRAGMA quick_check(1)")
    }

    /// As `check`, and also compares each index with its table, which is slower.
    pub fn check_with_indexes(&self) -> Result<()> {
        self.expect_ok("PRAGMA integrity_check(1)")
    }

    fn expect_ok(&self, pragma: &str) -> Result<()> {
        let verdict: String = self.one(pragma, [])?;
        if verdict == "ok" { Ok(()) } else { Err(self.note_damage(damaged(verdict.replace('\n', " ")))) }
    }

    /// Migrates a board whose format is before `oldest`.
    pub(super) fn prepare(&self, role: Role, oldest: usize) -> Result<()> {
        self.connection.busy_timeout(Role::Client.max_wait()).map_err(failure)?;
        self.connection.set_prepared_statement_cache_capacity(64);
        let version = self.version()?;
        self.batch(
            // On macOS a plain sync leaves the data in the drive's cache.
"PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 8388608;",
        )?;
        if version < oldest {
            self.enter(Some(Role::Client.max_wait()))?;
            let migrated = self.migrate();
            self.finish();
            migrated?;
        }
        // A backup or a salvaged database that was put in place by hand has no write-ahead log.
        if role == Role::Daemon {
            self.batch("PRAGMA journal_mode = WAL; PRAGMA user_version")?;
        }
        self.connection.busy_timeout(role.max_wait()).map_err(failure)
    }

    /// The version of the schema, if this release can use it.
    pub(super) fn version(&self) -> Result<usize> {
        let version: usize = self.one("PRAGMA user_version", [])?;
        if version & MOVED != 0
            && !self.even_if_moved
            && let Some(forwarding) = self.move_marker()?
        {
            return Err(forwarding.refusal());
        }
        let version = version & !MOVED;
        self.format.set(version);
        format::is_current(version).map(|_| version)
    }

    /// Whether it has the tables of today's format. Under an older daemon, it is used without them.
    pub(super) fn is_migrated(&self) -> bool {
        self.format.get() == format::CURRENT
    }

    pub(super) fn refuse_foreign_database(&self) -> Result<()> {
        let tables: u64 = self.one("SELECT count(*) FROM sqlite_schema", [])?;
        if tables > 0 && self.one::<i64>("PRAGMA application_id", [])? != APPLICATION_ID {
            return Code::BoardUnavailable
                .fail("this is another program's database; move it away or choose another --home");
        }
        Ok(())
    }

    fn migrate(&self) -> Result<()> {
        self.refuse_foreign_database()?;
        // A commit writes every page that it touched, and most rows are small.
        self.batch("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE")?;
        self.sync_folder()?;
        let moved = self.one::<usize>("PRAGMA user_version", [])? & MOVED;
        // Another process may have migrated it while this one queued.
        for (done, script) in MIGRATIONS.iter().enumerate().skip(self.version()?) {
            self.batch(script)?;
            self.connection.pragma_update(None, "user_version", done + 1 + moved).map_err(failure)?;
            self.connection.pragma_update(None, "application_id", APPLICATION_ID).map_err(failure)?;
        }
        self.index_new_tasks()?;
        self.batch("COMMIT")
    }

    /// A log that has just been made is lost with the power unless its folder is synced. Each writer sees
    /// to that before the log's first frame, so a log that is not empty needs nothing.
    pub(super) fn sync_folder(&self) -> Result<()> {
        let Some(log) = self.new_log.take().filter(|log| !log.metadata().is_ok_and(|log| log.len() > 0))
        else {
            return Ok(());
        };
        log.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all()).map_err(|error| {
            self.new_log.set(Some(log));
            Error::io("sync the board's folder", error)
        })
    }

    pub(super) fn enter(&self, max_wait: Option<Duration>) -> Result<()> {
        self.gate.as_ref().map_or(Ok(()), |gate| gate.enter(max_wait))
    }

    /// Abandons the transaction, if one is open, and lets the next writer in.
    pub(super) fn finish(&self) {
        if !self.connection.is_autocommit() {
            // If even this fails, the next BEGIN reports it.
            let _ = self.execute("ROLLBACK", []);
        }
        self.gate.iter().for_each(Gate::leave);
    }

    /// Passes `error` on. After damage, closing must not copy the log over what might be salvaged.
    pub(super) fn note_damage(&self, error: Error) -> Error {
        if error.code == Code::BoardDamaged {
            let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
        error
    }

    pub(super) fn batch(&self, sql: &str) -> Result<()> {
        self.connection.execute_batch(sql).map_err(failure)
    }

    pub(super) fn execute(&self, sql: &str, params: impl rusqlite::Params) -> Result<()> {
        let changed = self.connection.prepare_cached(sql).and_then(|mut statement| statement.execute(params));
        changed.map(drop).map_err(|error| self.note_damage(failure(error)))
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
        read: impl Fn(&rusqlite::Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let collect = || {
            let mut statement = self.connection.prepare_cached(sql).map_err(failure)?;
            let mut rows = statement.query(params).map_err(failure)?;
            let mut all = Vec::new();
            while let Some(row) = rows.next().map_err(failure)? {
                all.push(read(row)?);
            }
            Ok(all)
        };
        collect().map_err(|error| self.note_damage(error))
    }

    pub(super) fn one<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        params: impl rusqlite::Params,
    ) -> Result<T> {
        self.all(sql, params, |row| get(row, 0))?.pop().ok_or_else(|| damaged("a row is missing"))
    }
}
