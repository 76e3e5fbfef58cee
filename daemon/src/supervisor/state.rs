//! What the daemon's loop holds between ticks.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use board::{Board, Error, Host, Name};
use dispatcher::Mode;
use home::{DaemonLock, Home};
use keeper::Keepers;
use profiles::{Config, ConfigStamp};
use sys::DaemonSignals;

use crate::alerts::receivers::Alerts;
use crate::clock::ClockMonitor;
use crate::housekeeping::thread::Housekeeper;
use crate::launch::launcher::Launcher;
use crate::lease::holder::LeaseHolder;
use crate::log::Log;
use crate::overwrites::OverwriteDetector;

/// The longest sleep. It bounds how late a lost poke or an edited profile is noticed.
pub const LONGEST_SLEEP: Duration = Duration::from_millis(1250);
/// News that frees no seat waits this long for company, since each commit costs a sync.
pub const BATCH_DELAY: Duration = Duration::from_millis(3);
/// Half the pause after a tick that failed. It doubles, up to a limit, while the failures last.
pub const TRY_AGAIN: Duration = Duration::from_millis(125);

/// How to run.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Exit once nothing runs and nothing could start without a person or a start time.
    pub until_idle: bool,
    /// Say nothing on stderr, and close it once ready.
    pub detached: bool,
}

pub struct Supervisor<'a> {
    pub home: &'a Home,
    pub options: Options,
    pub log: &'a Log,
    pub lock: DaemonLock,
    pub signals: DaemonSignals,
    pub commands: tokio::net::UnixDatagram,
    pub stamp: ConfigStamp,
    pub reloaded: Instant,
    pub config: Config,
    /// Why profiles are held, as it follows from `config`.
    pub missing_secrets: BTreeMap<Name, String>,
    pub board: Board,
    pub overwrites: Option<OverwriteDetector>,
    pub host: Host,
    pub lease: Option<LeaseHolder>,
    pub keepers: Keepers,
    pub launcher: Launcher,
    pub housekeeper: Housekeeper,
    pub alerts: Alerts,
    pub clock: ClockMonitor,
    pub timer: sys::IntervalTimer,
    /// The limit on open files that workers get.
    pub open_files: u64,
    pub mode: Mode,
    /// Exit after the next tick, whatever is running.
    pub leave: bool,
    /// The board may hold a seated run that no keeper answers for.
    pub unaccounted: bool,
    /// The last event that the housekeeper was told of.
    pub seq: u64,
    /// Why the last tick failed.
    pub trouble: Option<Error>,
    pub pause: Duration,
    /// The workers were stopped while the board could not be written, after this many of the reports.
    pub abandoned_after: Option<usize>,
}
