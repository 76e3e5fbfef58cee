//! Where a home's board is, and opening it there.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use board::store::Store;
use board::store::format::{self, Opener};
use board::{Board, Code, Result};
use profiles::Config;
use stores::postgres::{Address, Postgres, Timeouts};
use stores::sqlite::{Role, Sqlite};

use super::password;
use crate::daemon::lock::older_daemon;
use crate::opened_for::{OpenedFor, SavedAddress, SharedBoard};
use crate::{Home, find_daemon, home_identity, rule_context};

/// Marks a home that keeps to its own SQLite file whatever `DROVER_BOARD` says.
const PRIVATE: &str = "private-board";
/// A SQLite board up to this size is checked page by page at start. In a larger one, damage is found when it is read.
const CHECKED_BYTES: u64 = 64 << 20;
const CLIENT_LOCK_TIMEOUT: Duration = Duration::from_secs(120);
/// The daemon's loop has signals and keepers to see to, and tries again by itself.
const DAEMON_LOCK_TIMEOUT: Duration = Duration::from_secs(1);
/// An HTTP client would rather hear of an outage than hang through it.
const SERVER_OUTAGE_TIMEOUT: Duration = Duration::from_secs(10);

fn variable(name: &str) -> Result<Option<String>> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.into_string());
    value.transpose().map_err(|_| Code::InvalidSettings.error(format!("{name} is not valid UTF-8")))
}

impl Home {
    /// The same home, for a run. It waits for a database that is restarting, since giving up would cost the run.
    pub fn for_run(self) -> Self {
        Self { opened_for: OpenedFor::Run, ..self }
    }

    pub fn for_web_server(self) -> Self {
        Self { opened_for: OpenedFor::WebServer(self.saved_address().ok().map(Arc::new)), ..self }
    }

    /// The same home, for whoever stops the daemon. It still finds that daemon's board afterwards.
    pub fn for_stopping(self) -> Self {
        Self { opened_for: OpenedFor::Stop(self.saved_address().ok().map(Arc::new)), ..self }
    }

    /// The same home, for a daemon that is starting. It and its clones stay on one board, and never wait for it.
    pub fn for_daemon(&self, config: &Config) -> Result<Self> {
        let shared = self.locate(config, SavedAddress::default())?;
        Ok(Self { opened_for: OpenedFor::Daemon(shared.map(Arc::new)), ..self.clone() })
    }

    /// Has this home use its own SQLite file from now on, whatever the environment says.
    pub fn keep_board_private(&self) -> io::Result<()> {
        sys::create_private_dir(&self.state("")).and_then(|()| fs::write(self.state(PRIVATE), ""))
    }

    /// `None` if the board is the home's own SQLite file.
    pub fn shared_address(&self, config: &Config) -> Result<Option<Address>> {
        Ok(self.shared(config)?.map(|shared| shared.address))
    }

    /// The address in `url`, with the password that this home would use there.
    pub fn address_of(&self, config: &Config, url: &str) -> Result<Address> {
        Ok(self.with_password(config, Address::parse(url)?, None, SavedAddress::default())?.address)
    }

    /// Opens the board as a client, under `config`, masking `secrets` in what it writes.
    pub fn board(&self, config: &Config, secrets: Vec<String>) -> Result<Board> {
        self.impatient_board(config, secrets, CLIENT_LOCK_TIMEOUT)
    }

    /// As `board`. If that is shared, a write waits for its turn no longer than `max_wait`.
    pub fn impatient_board(
        &self,
        config: &Config,
        secrets: Vec<String>,
        max_wait: Duration,
    ) -> Result<Board> {
        if let Some(shared) = self.shared(config)? {
            return self.connect(&shared, config, secrets, max_wait);
        }
        self.refuse_lost_board()?;
        let store = match self.refuse_older_daemon() {
            Ok(()) => Sqlite::open(&self.database(), Role::Client)?,
            Err(_) if self.cannot_wait() => Sqlite::open_unmigrated(&self.database())?,
            Err(refusal) => return Err(refusal),
        };
        Ok(self.board_on(store, config, secrets))
    }

    /// As `board`, on a store that is open already.
    pub fn board_on(&self, store: impl Store + 'static, config: &Config, secrets: Vec<String>) -> Board {
        Board::new(Box::new(store), rule_context(self, secrets), config.fleet())
    }

    /// Opens the board for the daemon's loop. Only then is the saved address rewritten, so that a daemon with a wrong
    /// URL does not lead the last one's workers astray.
    pub fn daemon_board(&self, config: &Config, secrets: Vec<String>) -> Result<Board> {
        let Some(shared) = self.shared(config)? else {
            self.file_system_warning()?;
            self.refuse_lost_board()?;
            let store = Sqlite::open(&self.database(), Role::Daemon)?;
            if self.database().metadata().is_ok_and(|file| file.len() <= CHECKED_BYTES) {
                store.check()?;
            }
            self.forget_board_address();
            return Ok(self.board_on(store, config, secrets));
        };
        let board = self.connect(&shared, config, secrets, DAEMON_LOCK_TIMEOUT)?;
        match shared.saved {
            Some(saved) => self.save_address(&saved)?,
            None => self.forget_board_address(),
        }
        Ok(board)
    }

    /// The errors in the settings and profiles, and anything about the board that would surprise.
    pub fn problems(&self, config: &Config) -> Vec<String> {
        let now = || self.locate(config, SavedAddress::default()).map(|now| now.map(|shared| shared.address));
        let changed = matches!(&self.opened_for, OpenedFor::Daemon(kept)
            if now().is_ok_and(|now| now.as_ref() != kept.as_ref().map(|kept| &kept.address)));
        let restart =
            "the board's URL or password has changed; commands use the new one, so restart the daemon";
        let of_the_board = self.unused_board(config).into_iter().chain(changed.then(|| restart.into()));
        config.problems().into_iter().chain(of_the_board).collect()
    }

    /// A warning, if the home has a SQLite board and is set to use another.
    pub fn unused_board(&self, config: &Config) -> Option<String> {
        let has_moved = || self.own_board().ok()?.move_marker().ok()?.filter(|mark| mark.arrived);
        let address =
            self.shared_address(config).ok()?.filter(|_| self.has_own_board() && has_moved().is_none())?;
        Some(format!(
            "the board is {address}, so the tasks in {} are not in use; `drover move` takes them along, \
             or remove that file",
            self.database().display()
        ))
    }

    /// A warning, if the home is on a file system that may break the locks of a SQLite board.
    pub fn file_system_warning(&self) -> Result<Option<String>> {
        let (kind, refused) = match sys::file_system(&self.path) {
            sys::FileSystem::Local => return Ok(None),
            sys::FileSystem::Network(kind) => (kind, true),
            sys::FileSystem::Shared(kind) => (kind, false),
        };
        if self.shared_address(&self.config())?.is_some() {
            return Ok(None);
        }
        let message = format!(
            "{} is on {kind}, where SQLite's write-ahead log is not safe from corruption; choose a --home on a local disk",
            self.path.display()
        );
        if refused { Code::UnsafeFileSystem.fail(message) } else { Ok(Some(message)) }
    }

    /// Comes before opening the SQLite file, since its migration would stop an older daemon that uses it.
    pub fn refuse_older_daemon(&self) -> Result<()> {
        older_daemon(self).map_or(Ok(()), |pid| Err(format::older_daemon_refusal(pid)))
    }

    pub fn opener(&self) -> Opener {
        let is_upgraded = self.host_id_file().exists() && older_daemon(self).is_none();
        let id = is_upgraded.then(|| self.host_id().ok()).flatten();
        Opener { upgraded: id.map(|id| (id, home_identity(self))), cannot_wait: self.cannot_wait() }
    }

    /// A run's result must not be refused in the middle of an upgrade, and nor must the stop that is part of one.
    fn cannot_wait(&self) -> bool {
        match &self.opened_for {
            OpenedFor::Run | OpenedFor::Stop(_) => true,
            OpenedFor::Operator | OpenedFor::WebServer(_) | OpenedFor::Daemon(_) => false,
        }
    }

    pub fn has_own_board(&self) -> bool {
        self.database().metadata().is_ok_and(|file| file.len() > 0)
    }

    /// The SQLite file, even if its board has moved.
    pub fn own_board(&self) -> Result<Sqlite> {
        if !self.database().exists() {
            return Code::WrongState.fail(format!(
                "{} has no SQLite board to move; a new board needs only `board` in drover.toml",
                self.path().display()
            ));
        }
        self.refuse_lost_board()?;
        self.refuse_older_daemon()?;
        Sqlite::open_even_if_moved(&self.database())
    }

    fn shared(&self, config: &Config) -> Result<Option<SharedBoard>> {
        match &self.opened_for {
            OpenedFor::Daemon(shared) => Ok(shared.as_deref().cloned()),
            OpenedFor::Operator | OpenedFor::Run => self.locate(config, self.saved_address()?),
            OpenedFor::WebServer(first) | OpenedFor::Stop(first) => {
                let now = self.saved_address()?;
                let gone = now == SavedAddress::default() && find_daemon(self)?.pid.is_none();
                self.locate(config, first.as_deref().filter(|_| gone).cloned().unwrap_or(now))
            }
        }
    }

    fn locate(&self, config: &Config, saved: SavedAddress) -> Result<Option<SharedBoard>> {
        let given = variable("DROVER_BOARD")?.filter(|_| !self.state(PRIVATE).exists());
        let address = match (&given, &saved.url, &config.settings.board) {
            (Some(url), ..) => Address::parse(url).map_err(|error| error.within("DROVER_BOARD"))?,
            (None, Some(url), _) => {
                Address::parse(url).map_err(|error| error.within(self.address_file().display()))?
            }
            (None, None, Some(url)) => Address::parse(url.reveal())?,
            (None, None, None) => return self.refuse_to_guess(config).map(|()| None),
        };
        self.with_password(config, address, given, saved).map(Some)
    }

    /// Work that is put on a SQLite board by mistake would never run, and nobody would look for it there.
    fn refuse_to_guess(&self, config: &Config) -> Result<()> {
        let was_shared = !self.has_own_board() && self.host_id_file().exists();
        // A run that is under way belongs to the board that is there, whatever is being typed meanwhile.
        let under_way = || matches!(self.opened_for, OpenedFor::Run) && self.has_own_board();
        match &config.settings_error {
            Some(error) if was_shared || (config.broken_settings_name_a_board && !under_way()) => {
                Code::InvalidSettings
                    .fail(format!("{error} (until that is mended, the board cannot be found)"))
            }
            None if was_shared => Code::InvalidSettings.fail(format!(
                "this home has used a PostgreSQL board, and now none is named; set `board` in drover.toml or \
                 DROVER_BOARD, or remove {} and run `drover restore --empty` to begin a SQLite board",
                self.host_id_file().display()
            )),
            Some(_) | None => Ok(()),
        }
    }

    /// Finds the password for `address`. `url` is where that came from, if it was the environment.
    fn with_password(
        &self,
        config: &Config,
        address: Address,
        url: Option<String>,
        left: SavedAddress,
    ) -> Result<SharedBoard> {
        let mut saved = SavedAddress { url, of: address.to_string(), ..SavedAddress::default() };
        let left = if left.of == saved.of { left } else { SavedAddress::default() };
        let mut password = address.reveal_password();
        // A run's PGPASSWORD is likely for a database of its own work, so there it is the last resort.
        let (libpqs, is_run) = (variable("PGPASSWORD")?, matches!(self.opened_for, OpenedFor::Run));
        if password.is_none() {
            saved.password = variable("DROVER_BOARD_PASSWORD")?.or(libpqs.clone().filter(|_| !is_run));
            let in_its_url = || Address::parse(left.url.as_ref()?).ok()?.reveal_password();
            password = saved.password.clone().or(left.password).or_else(in_its_url);
        }
        if let (None, Some(file)) = (&password, &config.settings.board_password_file) {
            password = Some(password::in_file(&self.path().join(file))?);
        }
        if password.is_none() {
            let own = variable("PGPASSFILE")?.and_then(|list| std::path::absolute(list).ok());
            let own = address.password_list().map(|list| self.path().join(list)).or(own);
            let own = own.or_else(|| Some(std::env::home_dir()?.join(".pgpass")));
            let look_up = |list: &Option<PathBuf>| password::in_list(list.as_ref()?, &address);
            password = look_up(&left.password_list).or(libpqs).or_else(|| look_up(&own));
            saved.password_list = own.filter(|_| password.is_some());
        }
        let needed = saved.url.is_some() || saved.password.is_some() || saved.password_list.is_some();
        Ok(SharedBoard {
            address: address.or_password(password).relative_to(self.path()),
            lease: config.settings.host_lease,
            saved: needed.then_some(saved),
        })
    }

    fn connect(
        &self,
        shared: &SharedBoard,
        config: &Config,
        secrets: Vec<String>,
        lock: Duration,
    ) -> Result<Board> {
        let lease = Duration::from(shared.lease);
        // By then this host's workers have been stopped.
        let outage = lease * 3 / 2 + Duration::from_secs(5);
        let (connect, reconnect) = match &self.opened_for {
            OpenedFor::Operator | OpenedFor::Stop(_) => (Duration::ZERO, outage),
            OpenedFor::Run => (outage, outage),
            OpenedFor::WebServer(_) => (Duration::ZERO, outage.min(SERVER_OUTAGE_TIMEOUT)),
            OpenedFor::Daemon(_) => (Duration::ZERO, Duration::ZERO),
        };
        let idle = (lease / 3).clamp(Duration::from_secs(1), Duration::from_secs(10));
        let store = Postgres::open_as(
            shared.address.clone(),
            Timeouts { connect, reconnect, lock, idle },
            &self.opener(),
        )?;
        Ok(self.board_on(store, config, secrets).at(self.host_id()?))
    }
}
