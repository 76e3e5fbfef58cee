//! Finding the process that keeps everyone else from writing to the board.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use board::store::LockSession;
use board::{Code, Error, text};
use dispatcher::why::{Cause, WhyCode};
use sys::Process;

use crate::{Home, find_daemon};

/// A writer takes the last of these first. So whoever has an earlier one is who the others wait for.
const FILES: [&str; 3] = ["board.db-shm", "board.gate", "board.turnstile"];
/// In SQLite's "WAL-mode File Format", the byte of the index that a writer locks, and those that readers do.
const WRITERS_BYTE: u64 = 120;
const READERS_BYTES: std::ops::RangeInclusive<u64> = 123..=127;
/// A daemon that has ticked within this time has had the lock itself.
const TICKING: Duration = Duration::from_secs(2);
/// A process that is at work counts only if it has the lock at each of these looks.
const LOOKS: u32 = 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

/// Who has the board's write lock, and is not about to let go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LockHolder {
    pub pid: u32,
    pub stopped: bool,
    program: String,
}

impl LockHolder {
    fn of(process: Process) -> Self {
        // Its arguments may hold a secret.
        Self { pid: process.pid, stopped: process.is_stopped(), program: text::quote(process.name().trim()) }
    }

    pub fn cause(&self) -> Cause {
        let Self { pid, program, stopped } = self;
        let (state, go_on) = match stopped {
            true => ("is stopped while it holds", format!("`kill -CONT {pid}` lets it finish")),
            false => ("holds", "wait for it to finish".into()),
        };
        WhyCode::BoardLocked
            .because(format!("pid {pid} ({program}) {state} the board's write lock, so other writers wait"))
            .fix(format!("{go_on}; if it is ended, its unfinished write is undone"))
    }
}

/// As `LockHolder::cause`, for a shared board.
pub fn held_by_session(LockSession { backend, application, address }: &LockSession) -> Cause {
    let from = address.as_ref().map(|address| format!(" from {address}")).unwrap_or_default();
    WhyCode::BoardLocked
        .because(format!(
            "the session of {}{from} (server pid {backend}) holds the board's write lock, so other writers wait",
            text::quote(application)
        ))
        .fix(format!("let it finish, or undo its write with `SELECT pg_terminate_backend({backend})`"))
}

impl Home {
    /// Of a SQLite board. A process of another user's, or in another container, is not seen.
    pub fn lock_holder(&self) -> Option<LockHolder> {
        let files = FILES.map(|name| self.path().join(name));
        files[1].metadata().ok()?;
        let daemon = find_daemon(self).ok()?;
        let ticking = daemon.pid.is_some()
            && daemon.last_tick_at.is_some_and(|at| Duration::from(board::Time::now().since(at)) < TICKING);
        // Going through every process is slow, and this is asked by each `status`.
        if ticking && !files[1..].iter().any(|file| seems_held(file)) {
            return None;
        }
        let rank = |process: Process| {
            let locks = sys::locks_of(process.pid, &files).into_iter();
            let writers = locks
                .filter(|(nth, lock)| lock.exclusive && (*nth > 0 || lock.bytes.contains(&WRITERS_BYTE)));
            writers.map(|(nth, _)| nth).min()
        };
        // The daemon has the lock for most of a busy day.
        let suspects = sys::other_processes()
            .filter(|process| process.is_stopped() || !(ticking || daemon.pid == Some(process.pid)));
        let (_, holder) = suspects.filter_map(|process| Some((rank(process)?, process))).min()?;
        let lasts = |_| {
            std::thread::sleep(BETWEEN_LOOKS);
            rank(holder).is_some()
        };
        (holder.is_stopped() || (0..LOOKS).all(lasts)).then(|| LockHolder::of(holder))
    }

    /// If `error` is that the board was busy, says with whom.
    pub fn name_lock_holder(&self, error: Error) -> Error {
        let holder = (error.code == Code::BoardBusy).then(|| self.lock_holder()).flatten();
        let Some(Cause { message, fix, .. }) = holder.map(|holder| holder.cause()) else { return error };
        error.code.error(format!("the board is busy: {message}; {}", fix.unwrap_or_default()))
    }

    /// The processes that are in a transaction on a SQLite board, and so keep its log from being reused.
    pub fn readers(&self) -> Vec<u32> {
        let index = [self.path().join(FILES[0])];
        let reads = |pid: &u32| {
            sys::locks_of(*pid, &index).iter().any(|(_, lock)| READERS_BYTES.contains(lock.bytes.start()))
        };
        sys::other_processes().map(|process| process.pid).filter(reads).collect()
    }
}

/// The look is itself a lock, though only for an instant.
fn seems_held(path: &Path) -> bool {
    let _deferred = sys::defer_suspend();
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
}
