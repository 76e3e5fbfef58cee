//! The queue in front of SQLite's write lock.
//!
//! SQLite's own busy handler sleeps and retries, so under load some writers starve for seconds.
//! Writers queue on file locks instead, which the kernel hands on the moment they are free. Clients
//! pass a turnstile first, and the daemon does not, so it has one rival at most. SQLite's
//! lock still decides who writes: these files only make the wait fair.

use std::cell::{Cell, RefCell};
use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use board::{Error, Result};

use super::errors::busy;

pub(super) struct Gate {
    /// In the order in which they are taken.
    locks: Vec<Lock>,
    max_wait: Duration,
}

impl Gate {
    pub fn new(database: &Path, role: Role) -> Result<Self> {
        let names: &[&str] = match role {
            Role::Client => &["turnstile", "gate"],
            Role::Daemon => &["gate"],
        };
        let locks =
            names.iter().map(|name| Lock::new(database.with_extension(name))).collect::<Result<_>>()?;
        Ok(Self { locks, max_wait: role.max_wait() })
    }

    pub fn enter(&self, max_wait: Option<Duration>) -> Result<()> {
        let deadline = Instant::now() + max_wait.unwrap_or(self.max_wait);
        self.locks.iter().try_for_each(|lock| lock.take(deadline)).inspect_err(|_| self.leave())?;
        // The next client can be waking up while this one writes.
        self.locks.iter().rev().skip(1).for_each(Lock::release);
        Ok(())
    }

    pub fn leave(&self) {
        self.locks.iter().rev().for_each(Lock::release);
    }
}

struct Lock {
    path: PathBuf,
    file: RefCell<File>,
    held: Cell<bool>,
    /// A thread that is blocked on the lock. `flock` has no timeout, so a thread does the waiting.
    waiter: Cell<Option<Receiver<io::Result<File>>>>,
}

impl Lock {
    fn new(path: PathBuf) -> Result<Self> {
        Ok(Self { file: RefCell::new(open(&path)?), path, held: Cell::new(false), waiter: Cell::new(None) })
    }

    fn take(&self, deadline: Instant) -> Result<()> {
        let failed = |error| Error::io(format_args!("lock {}", self.path.display()), error);
        loop {
            match self.file.borrow().try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(failed(error)),
            }
            let waiter = match self.waiter.take() {
                Some(waiter) => waiter,
                None => wait_for(open(&self.path)?).map_err(failed)?,
            };
            match waiter.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(locked) => {
                    self.file.replace(locked.map_err(failed)?);
                    break;
                }
                // It got the lock while nobody was listening, and let it go.
                Err(RecvTimeoutError::Disconnected) => {}
                Err(RecvTimeoutError::Timeout) => {
                    self.waiter.set(Some(waiter));
                    return Err(busy());
                }
            }
        }
        self.held.set(true);
        Ok(())
    }

    fn release(&self) {
        if self.held.replace(false) {
            // Unlocking a descriptor that is open and locked cannot fail.
            let _ = self.file.borrow().unlock();
        }
    }
}

fn wait_for(file: File) -> io::Result<Receiver<io::Result<File>>> {
    let (handover, waiter) = sync_channel(0);
    std::thread::Builder::new().stack_size(64 * 1024).spawn(move || {
        let _ = handover.try_send(file.lock().map(|()| file));
    })?;
    Ok(waiter)
}

fn open(path: &Path) -> Result<File> {
    let file = OpenOptions::new().append(true).create(true).mode(0o600).open(path);
    file.map_err(|error| Error::io(format_args!("open {}", path.display()), error))
}

/// Who opens the board, which decides its place in the queue of writers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Client,
    /// Goes ahead of clients, and gives up sooner, so that it can attend to signals and try again.
    Daemon,
}

impl Role {
    pub(super) fn max_wait(self) -> Duration {
        match self {
            Self::Client => Duration::from_secs(120),
            Self::Daemon => Duration::from_secs(1),
        }
    }
}
