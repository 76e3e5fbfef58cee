//! Whether a daemon runs in a home, and whether its loop is alive.
//!
//! The daemon holds a lock on `daemon.lock`, and after each tick writes the time into it. The
//! writing is done by the loop itself, so a loop that has died or hung cannot look healthy.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use board::store::format;
use board::{Code, Error, Result, Time, text};
use dispatcher::why::DaemonHealth;
use serde::{Deserialize, Serialize};
use stores::sqlite::FileIds;

use crate::{Home, cannot};

/// A daemon that has not finished a tick for this long is stalled.
const STALLED: Duration = Duration::from_secs(8);
const REWRITE_EVERY: Duration = Duration::from_millis(200);
/// The content is padded to one size, so that rewriting it needs no room on a full disk.
const CONTENT_BYTES: usize = 1024;

/// Lateness or drift below this is the ordinary noise of a busy machine.
pub const CLOCK_TOLERANCE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct LockContent {
    pid: u32,
    /// The newest format of the board that the daemon knows.
    format: usize,
    last_tick_at: Option<Time>,
    /// The machine's uptime at the last tick, or at the start. Unlike the clock, it never steps.
    uptime: Duration,
    /// The same at the last tick that failed.
    tried: Duration,
    stopping: bool,
    /// Those of a SQLite board that it has open.
    board_files: Option<FileIds>,
    /// The error that made it exit.
    failure: Option<String>,
    /// It left in good order.
    stopped: bool,
    trouble: Option<String>,
}

impl LockContent {
    /// A read may cross a write, so it is tried again.
    fn read(file: &File) -> Option<Self> {
        (0..3).find_map(|_| {
            let mut bytes = [0; CONTENT_BYTES];
            let length = file.read_at(&mut bytes, 0).ok()?;
            serde_json::from_slice(&bytes[..length]).ok()
        })
    }
}

/// What another process can tell of the daemon.
#[derive(Debug, Clone, PartialEq)]
pub struct DaemonStatus {
    pub pid: Option<u32>,
    pub last_tick_at: Option<Time>,
    pub health: DaemonHealth,
    /// It is healthy, and the clock has jumped forward since its last tick.
    pub clock_jumped: bool,
    /// The last tick of a daemon that has gone, and not in good order.
    pub died_after: Option<Time>,
    /// The error that made a daemon exit, if the last one did.
    pub failure: Option<String>,
    /// For how long its loop has neither finished a tick nor failed in one.
    pub unresponsive: Duration,
    pub board_files: Option<FileIds>,
}

impl DaemonStatus {
    fn bare(pid: Option<u32>) -> Self {
        let health = pid.map_or(DaemonHealth::Down, |_| DaemonHealth::Healthy);
        let (last_tick_at, clock_jumped, died_after, failure, unresponsive, board_files) = Default::default();
        Self { pid, last_tick_at, health, clock_jumped, died_after, failure, unresponsive, board_files }
    }

    /// Why the last daemon exited, in a sentence, if it was not asked to.
    pub fn failure_message(&self) -> Option<String> {
        self.failure.as_ref().map(|failure| format!("the last daemon exited with an error: {failure}"))
    }
}

/// Whether this process is the daemon.
static IS_DAEMON: AtomicBool = AtomicBool::new(false);

/// Looks for the daemon.
pub fn find_daemon(home: &Home) -> Result<DaemonStatus> {
    // If the daemon opened the file, closing it would drop its lock.
    if IS_DAEMON.load(Ordering::Relaxed) {
        return Ok(DaemonStatus::bare(Some(std::process::id())));
    }
    let path = home.daemon_lock();
    let unreadable = cannot("read", &path);
    let file = match File::open(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(DaemonStatus::bare(None)),
        file => file.map_err(unreadable)?,
    };
    let pid = sys::lock_owner(&file).map_err(unreadable)?;
    let content =
        LockContent::read(&file).filter(|content| pid.is_none_or(|pid| pid == content.pid || pid == 0));
    let Some(content) = content else { return Ok(DaemonStatus::bare(pid)) };
    let (silent, last_tick_at) = (sys::uptime().saturating_sub(content.uptime), content.last_tick_at);
    let health = match pid {
        None => DaemonHealth::Down,
        Some(pid) if silent > STALLED || content.trouble.is_some() => {
            DaemonHealth::Stalled { pid, silent: silent.into(), trouble: content.trouble }
        }
        Some(pid) if content.stopping => DaemonHealth::Stopping { pid },
        Some(_) => DaemonHealth::Healthy,
    };
    let jumped = |at| Duration::from(Time::now().since(at)) > silent + CLOCK_TOLERANCE;
    Ok(DaemonStatus {
        pid,
        last_tick_at,
        clock_jumped: health == DaemonHealth::Healthy && last_tick_at.is_some_and(jumped),
        health,
        died_after: last_tick_at.filter(|_| pid.is_none() && !content.stopped),
        failure: content.failure.filter(|_| pid.is_none()),
        unresponsive: sys::uptime().saturating_sub(content.uptime.max(content.tried)),
        board_files: content.board_files,
    })
}

/// The pid of the daemon, if one runs and its release does not know this one's format of the board.
pub fn older_daemon(home: &Home) -> Option<u32> {
    let file = (!IS_DAEMON.load(Ordering::Relaxed)).then(|| File::open(home.daemon_lock()).ok())??;
    let (pid, content) = (sys::lock_owner(&file).ok()??, LockContent::read(&file)?);
    ((pid == content.pid || pid == 0) && content.format < format::CURRENT).then_some(content.pid)
}

/// The one daemon's hold on its home.
pub struct DaemonLock {
    /// Never closed: the lock must last until the process has gone.
    file: &'static File,
    path: PathBuf,
    content: LockContent,
    /// The last tick of the daemon before this one, if that one died.
    pub died_after: Option<Time>,
}

impl DaemonLock {
    pub fn take(home: &Home) -> Result<Self> {
        let path = home.daemon_lock();
        let failed = cannot("lock", &path);
        let file = sys::open_in_place(&path).map_err(failed)?;
        if !sys::lock_for_self(&file).map_err(failed)? {
            let (home, owner) = (home.path().display(), sys::lock_owner(&file).ok().flatten());
            let pid = owner.map(|pid| format!(", as pid {pid}")).unwrap_or_default();
            return Code::DaemonRunning
                .fail(format!("a daemon already runs in {home}{pid}; `drover stop` stops it"));
        }
        IS_DAEMON.store(true, Ordering::Relaxed);
        let died_after =
            LockContent::read(&file).filter(|last| !last.stopped).and_then(|last| last.last_tick_at);
        let (pid, uptime) = (std::process::id(), sys::uptime());
        let content = LockContent { pid, format: format::CURRENT, uptime, ..LockContent::default() };
        let lock = Self { file: Box::leak(Box::new(file)), path: path.clone(), content, died_after };
        lock.write().map(|()| lock).map_err(failed)
    }

    /// A tick has been committed.
    pub fn ticked(&mut self, stopping: bool) {
        let uptime = sys::uptime();
        let news = self.content.trouble.is_some()
            || self.content.stopping != stopping
            || self.content.last_tick_at.is_none();
        if news || uptime - self.content.uptime >= REWRITE_EVERY {
            let content = &mut self.content;
            (content.last_tick_at, content.uptime) = (Some(Time::now()), uptime);
            (content.stopping, content.stopped, content.trouble) = (stopping, false, None);
            // If this fails the daemon looks stalled, which is the safe way to be wrong.
            let _ = self.write();
        }
    }

    /// The daemon is leaving in good order.
    pub fn stopped(&mut self) {
        self.content.stopped = true;
        let _ = self.write();
    }

    /// A tick has failed.
    pub fn tick_failed(&mut self, error: &Error) {
        self.content.trouble = Some(text::line(&error.message, 300));
        let _ = self.write();
    }

    /// The loop is going round, whether or not its ticks succeed.
    pub fn tried(&mut self) {
        self.content.tried = sys::uptime();
        let _ = self.write();
    }

    /// The daemon has opened these files as its board.
    pub fn opened(&mut self, files: FileIds) {
        self.content.board_files = Some(files);
        let _ = self.write();
    }

    /// The daemon is exiting because of `error`.
    pub fn failed(&mut self, error: &Error) {
        (self.content.trouble, self.content.failure) = (None, Some(text::line(&error.message, 500)));
        let _ = self.write();
    }

    /// Fails if the lock file was deleted or replaced, since another daemon could then start.
    pub fn check(&self) -> Result<()> {
        match (self.path.metadata(), self.file.metadata()) {
            (Ok(there), Ok(held)) if there.ino() == held.ino() => Ok(()),
            _ => Code::DaemonFailed.fail(format!(
                "{} was removed, so this daemon can no longer be sure that it is the only one",
                self.path.display()
            )),
        }
    }

    fn write(&self) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(&self.content)?;
        bytes.resize(CONTENT_BYTES - 1, b' ');
        bytes.push(b'\n');
        self.file.write_all_at(&bytes, 0)
    }
}
