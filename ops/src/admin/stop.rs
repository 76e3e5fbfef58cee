//! Getting a daemon to stop, whatever state it is in, and saying what that waits for.

use std::time::{Duration, Instant};

use board::text;
use dispatcher::why::DaemonHealth;
use home::{DaemonCommand, Home};
use keeper::record::{self, Record};
use sys::{Process, Signal};

/// A daemon that has only just started is not listening yet.
const SOCKET_TIMEOUT: Duration = Duration::from_secs(1);
/// A daemon whose loop has not gone round for this long since it was asked is hung.
const HUNG: Duration = Duration::from_secs(15);

/// One request to one daemon.
pub struct StopRequest {
    pub pid: u32,
    /// `None` if it is in another pid namespace.
    process: Option<Process>,
    command: DaemonCommand,
    began: Instant,
    sent: bool,
    /// It was hung, and has been sent SIGKILL.
    pub killed: bool,
}

impl StopRequest {
    pub fn new(pid: u32, command: DaemonCommand) -> Self {
        let process = Process::with_pid(pid);
        Self { pid, process, command, began: Instant::now(), sent: false, killed: false }
    }

    /// Does what is due to make the daemon go. Returns whether it is still there.
    pub fn advance(&mut self, home: &Home) -> bool {
        // That it still has the lock also proves that `process` is the daemon, and not a later owner of its pid.
        let Some(daemon) = home::find_daemon(home).ok().filter(|daemon| daemon.pid == Some(self.pid)) else {
            return false;
        };
        self.sent = self.sent || self.command.send(home).is_ok();
        let Some(process) = self.process else { return true };
        if !self.sent && self.began.elapsed() >= SOCKET_TIMEOUT {
            let signal = match self.command {
                DaemonCommand::Poke | DaemonCommand::Leave => Signal::SIGTERM,
                DaemonCommand::Drain => Signal::SIGUSR1,
                DaemonCommand::Kill => Signal::SIGINT,
            };
            process.signal(&[signal, Signal::SIGCONT]);
            self.sent = true;
        }
        if self.sent && process.is_stopped() {
            process.resume();
        }
        // No work is lost with a daemon. But one that is to drain may be all that keeps its host's lease.
        if self.command != DaemonCommand::Drain && self.began.elapsed().min(daemon.unresponsive) >= HUNG {
            process.kill();
            self.killed = true;
        }
        true
    }
}

/// What keeps `command` from being over. The board is not asked, since it may be what is stuck.
pub fn waits_for(home: &Home, command: DaemonCommand) -> String {
    if let Some(holder) = home.lock_holder() {
        let cause = holder.cause();
        return format!("the board: {}; {}", cause.message, cause.fix.unwrap_or_default());
    }
    let daemon = home::find_daemon(home).ok();
    let who = daemon.as_ref().and_then(|daemon| daemon.pid).map(|pid| format!("the daemon (pid {pid})"));
    let mut runs: Vec<_> = home
        .keepers()
        .records()
        .filter(|path| record::keeper_is_alive(path))
        .map(|path| Record::read(&path))
        .filter_map(|record| record.launch.filter(|_| record.exit.is_none()).map(|marker| marker.id.run))
        .collect();
    runs.sort();
    let runs = Some(text::list(&runs, 10)).filter(|runs| !runs.is_empty());
    match (who, daemon.map(|daemon| daemon.health), command, runs) {
        (Some(who), Some(DaemonHealth::Stalled { trouble: Some(trouble), .. }), ..) => {
            format!("{who}, which cannot write to the board: {trouble}")
        }
        (Some(who), Some(DaemonHealth::Stalled { .. } | DaemonHealth::Healthy), ..) => {
            match sys::can_signal() {
                Ok(()) => format!("{who}, which has not answered"),
                Err(error) => {
                    format!("{who}, which has not answered, and cannot be signalled from here: {error}")
                }
            }
        }
        (.., DaemonCommand::Drain, Some(runs)) => {
            format!("run {runs} to finish; `drover stop --kill` stops the workers")
        }
        (.., DaemonCommand::Kill, Some(runs)) => {
            format!("run {runs} to exit; SIGKILL follows SIGTERM after `kill_grace`")
        }
        (Some(who), ..) => format!("{who} to finish its runs' records, its alerts and its logs"),
        (None, ..) => "the workers' exits to be recorded".into(),
    }
}
