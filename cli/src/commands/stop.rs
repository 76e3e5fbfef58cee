//! `drover stop`

use board::{Code, Result, Span, text};
use daemon::control::Call;
use daemon::{offline, presence};

use crate::follow::Pace;
use crate::session::{Opened, Session};

#[derive(clap::Args)]
pub struct Stop {
    /// First wait for the running workers to finish, starting no new ones
    #[arg(long, conflicts_with = "kill")]
    drain: bool,
    /// Stop the workers too, daemon or no daemon. Their tasks are ready again, with no failure counted
    #[arg(long)]
    kill: bool,
    /// Stop waiting after this long, with exit code 6. The daemon goes on stopping
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
}

impl Stop {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.require_operator("stop the daemon")?;
        let home = session.home_for_stopping()?;
        let call = if self.kill {
            Call::Kill
        } else if self.drain {
            Call::Drain
        } else {
            Call::Leave
        };
        let found = presence::look(&home)?.pid;
        let (mut pace, mut sent) = (Pace::new(self.timeout), false);
        while let Some(pid) = found.filter(|_| presence::look(&home).is_ok_and(|now| now.pid == found)) {
            // A daemon that has only just started is not listening yet.
            sent = sent || call.send(&home).is_ok();
            if !pace.rest() {
                return Code::Timeout.fail(format!(
                    "the daemon (pid {pid}) has not gone yet; `drover why` says what it waits for"
                ));
            }
        }
        let mut killed = 0;
        if self.kill && presence::look(&home)?.pid.is_none() {
            // Whatever state the board is in, the workers are stopped.
            killed = kill_workers(session).or_else(|error| {
                offline::stop_all_workers(&home).and(
                    Err(error)
                        .map_err(|error| error.within("the workers are stopped, but that is not recorded")),
                )
            })?;
        }
        while self.drain && presence::look(&home)?.pid.is_none() && session.read(|tx| tx.workers_here())? > 0
        {
            let Opened { home, board, .. } = session.open()?;
            if self.timeout.is_none() {
                offline::drain(home, board)?;
                break;
            }
            offline::collect_exits(home, board)?;
            if !pace.rest() {
                return Code::Timeout.fail("some workers are still running; `drover status` lists them");
            }
        }
        // The daemon has gone, whatever state the board is in.
        let (left, shared) =
            session.read(|tx| Ok((tx.workers_here()?, tx.here.is_some()))).unwrap_or_default();
        if shared && left == 0 && presence::look(&home)?.pid.is_none() {
            home.forget_board_address();
        }
        let in_time = if shared { ", or to be stopped if none starts within host_lease" } else { "" };
        let daemon = if found.is_some() { "the daemon has stopped" } else { "no daemon was running" };
        let workers = if left > 0 {
            format!("; {} left for the next one to adopt{in_time}", text::count(left, "worker"))
        } else if killed > 0 {
            format!("; {} stopped", text::count(killed, "worker"))
        } else {
            String::new()
        };
        session.out.either(
            &serde_json::json!({ "running": false, "was_running": found.is_some(), "workers": left }),
            format_args!("{daemon}{workers}"),
        )
    }
}

/// Returns how many there were.
fn kill_workers(session: &mut Session) -> Result<u32> {
    session.collect_exits()?;
    let Opened { home, board, .. } = session.open()?;
    let workers = board.write(|tx| tx.workers_here().and_then(|workers| tx.shut_down().map(|()| workers)))?;
    offline::stop_ended_runs(home, board, None).map(|()| workers)
}
