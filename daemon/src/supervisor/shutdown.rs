//! Being told to stop, and stopping.

use std::time::{Duration, Instant};

use board::rules::hosts::leases;
use board::{EventData, Name, Result};
use dispatcher::{Mode, RemainingWork};
use home::DaemonCommand::{self, Drain, Kill, Leave, Poke};
use sys::Signal::{SIGINT, SIGTERM, SIGUSR1};

use super::event_loop::{BATCH_DELAY, Supervisor};

/// How long a daemon that is leaving waits for its idle keepers to go first.
const KEEPERS_EXIT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a daemon that was told to stop goes on sending alerts.
const LAST_ALERTS: Duration = Duration::from_secs(5);
/// The same for one that ran out of work. Nobody is waiting for it, and the next may be a day away.
const LAST_ALERTS_WHEN_IDLE: Duration = Duration::from_secs(15);

impl Supervisor<'_> {
    pub fn handle_signals(&mut self) {
        // A second Ctrl-C leaves the keepers to finish the stopping.
        let interrupt = if self.mode == Mode::Kill { Leave } else { Kill };
        for (signal, command) in [(SIGTERM, Leave), (SIGUSR1, Drain), (SIGINT, interrupt)] {
            if self.signals.take(signal) {
                self.handle_command(command);
            }
        }
        let mut byte = [0];
        while self.commands.try_recv(&mut byte).is_ok() {
            DaemonCommand::from_byte(byte[0]).into_iter().for_each(|command| self.handle_command(command));
        }
    }

    fn handle_command(&mut self, command: DaemonCommand) {
        let (mode, how) = match command {
            Poke => return,
            Leave => (Mode::Drain, "and leaving the workers running for the next daemon"),
            Drain => (Mode::Drain, "once the workers have finished"),
            Kill => (Mode::Kill, "once the workers have been stopped"),
        };
        if mode > self.mode || (command == Leave && !self.leave) {
            tracing::info!("stopping, {how}");
        }
        self.mode = self.mode.max(mode);
        self.leave |= command == Leave;
    }

    pub fn is_finished(&mut self, seated: u32) -> Result<bool> {
        // A service never finishes, so it is left to the next daemon unless it is being stopped.
        let awaited = if self.mode == Mode::Kill { seated } else { seated - self.services };
        if self.leave || awaited > 0 {
            return Ok(self.leave);
        }
        Ok(self.mode != Mode::Dispatch
            || (self.options.until_idle
                && self.board.read(dispatcher::remaining_work)? == RemainingWork::Idle))
    }

    /// Sees the idle keepers out, and brings the logs up to date.
    pub async fn shut_down(mut self, orderly: bool, seated: u32) {
        let grace = if self.mode == Mode::Dispatch && orderly { LAST_ALERTS_WHEN_IDLE } else { LAST_ALERTS };
        self.mode = self.mode.max(Mode::Drain);
        self.landers.finish();
        let deadline = Instant::now() + KEEPERS_EXIT_TIMEOUT;
        while orderly
            && Instant::now() < deadline
            && (!self.keepers.maintain(true) || self.keepers.any_leaving())
        {
            self.keepers.receive_within(BATCH_DELAY).await;
            if self.keepers.reports.is_empty() {
                self.keepers.recorded();
            } else if self.tick().is_err() {
                break;
            }
        }
        if orderly {
            let _ = self.board.write(|tx| {
                let host = tx.here.map(|_| self.host.name.clone());
                tx.emit_fleet(&Name::drover(), None, EventData::DaemonStopped { left_running: seated, host })
            });
        }
        self.alerts.finish(grace, || {
            if orderly {
                self.lock.ticked(true);
            }
            !(self.signals.take(SIGTERM) || self.signals.take(SIGINT))
        });
        if orderly {
            // Only now, since another host then takes over the receivers that the two share.
            let _ = self.lease.is_some().then(|| self.board.write(|tx| leases::leave_host(tx, &self.host)));
            if seated == 0 {
                self.home.forget_board_address();
            }
            self.lock.stopped();
            tracing::info!("stopped, with {} still running", board::text::count(seated, "worker"));
        }
        self.housekeeper.finish();
    }
}
