//! `drover stop`

use std::io::Write;
use std::time::Duration;

use ops::admin::stop::{self, StopRequest};
use ops::board::rules::runs::supervision;
use ops::board::{Code, Result, Span, text};
use ops::client::{OpenHome, Poller};
use ops::home::{self, DaemonCommand, Home, offline};

use crate::session::Session;

const EXPLAIN_AFTER: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Stop {
    /// First wait for the running workers to finish, starting no new ones. Services are left running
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
        let command = match (self.kill, self.drain) {
            (true, _) => DaemonCommand::Kill,
            (false, true) => DaemonCommand::Drain,
            (false, false) => DaemonCommand::Leave,
        };
        let found = home::find_daemon(&home)?.pid;
        // With --json, an error must be alone on stderr.
        if !session.out.json {
            explain_the_wait(home.clone(), command);
        }
        let mut poller = Poller::new(self.timeout);
        if let Some(mut daemon) = found.map(|pid| StopRequest::new(pid, command)) {
            while daemon.advance(&home) {
                if !poller.wait() {
                    let (pid, what) = (daemon.pid, stop::waits_for(&home, command));
                    return Code::Timeout
                        .fail(format!("the daemon (pid {pid}) has not gone yet; waiting for {what}"));
                }
            }
            if daemon.killed {
                session.out.note(format_args!("the daemon (pid {}) was hung, so it was killed", daemon.pid));
            }
        }
        let mut killed = 0;
        if self.kill && home::find_daemon(&home)?.pid.is_none() {
            // Whatever state the board is in, the workers are stopped.
            killed = kill_workers(session).or_else(|error| {
                offline::stop_all_workers(&home)?;
                Err(error.within("the workers are stopped, but that is not recorded"))
            })?;
        }
        while self.drain
            && home::find_daemon(&home)?.pid.is_none()
            && session.read(|tx| Ok(tx.seats()?.on(tx.here)))? > 0
        {
            let OpenHome { home, board, .. } = session.open()?;
            if self.timeout.is_none() {
                offline::drain(home, board)?;
                break;
            }
            offline::collect_exits(home, board)?;
            if !poller.wait() {
                return Code::Timeout.fail("some workers are still running; `drover status` lists them");
            }
        }
        // The daemon has gone, whatever state the board is in.
        let (left, shared) =
            session.read(|tx| Ok((tx.workers_here()?, tx.here.is_some()))).unwrap_or_default();
        if shared && left == 0 && home::find_daemon(&home)?.pid.is_none() {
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
        let view = serde_json::json!({ "running": false, "was_running": found.is_some(), "workers": left });
        session.out.either(&view, format_args!("{daemon}{workers}"))
    }
}

/// Says what the command is waiting for, whenever that changes, until it exits. It has a thread, since
/// some of the waits are inside the board's.
fn explain_the_wait(home: Home, command: DaemonCommand) {
    let explain = move || {
        let mut said = String::new();
        loop {
            std::thread::sleep(EXPLAIN_AFTER);
            let what = stop::waits_for(&home, command);
            if what != said {
                let _ = writeln!(std::io::stderr(), "note: waiting for {}", text::printable(&what));
                said = what;
            }
        }
    };
    let _ = std::thread::Builder::new().spawn(explain);
}

/// Returns how many there were.
fn kill_workers(session: &mut Session) -> Result<u32> {
    session.client()?.collect_exits()?;
    let OpenHome { home, board, .. } = session.open()?;
    let workers = board
        .write(|tx| tx.workers_here().and_then(|workers| supervision::shut_down(tx).map(|()| workers)))?;
    offline::stop_ended_runs(home, board, None).map(|()| workers)
}
