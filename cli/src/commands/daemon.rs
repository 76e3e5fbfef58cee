//! Running the daemon, in the background or in the foreground.

use ops::board::{Code, Error, Result, TaskId, TaskState, text};
use ops::dispatcher::why::DaemonHealth;
use serde::Deserialize;

use crate::session::Session;
use crate::session::events::Events;

#[derive(clap::Args)]
pub struct Start {}

#[derive(Deserialize)]
struct Refusal {
    error: Error,
}

impl Start {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.require_operator("start the daemon")?;
        // Only the daemon opens the board, since the last one may have used another.
        let home = session.checked_home()?;
        let path = home.path().to_string_lossy();
        let (pid, said) = ops::admin::start_detached(&["daemon", "--detached", "--json", "--home", &path])?;
        if let Ok(Refusal { error }) = serde_json::from_str(&said) {
            return Err(error);
        }
        let daemon = ops::home::find_daemon(&home)?;
        if daemon.pid != Some(pid) {
            let message =
                format!("the daemon exited as it started; see `drover logs --daemon`. {}", said.trim());
            return Code::DaemonFailed.fail(message);
        }
        if let DaemonHealth::Stalled { trouble: Some(trouble), .. } = daemon.health {
            session.out.note(format_args!("it cannot work yet, and keeps trying: {trouble}"));
        }
        home.problems(&home.config()).iter().for_each(|problem| session.out.note(problem));
        let view = serde_json::json!({ "running": true, "pid": pid });
        session.out.either(&view, format_args!("the daemon is running, as pid {pid}"))
    }
}

#[derive(clap::Args)]
pub struct Daemon {
    /// Exit once nothing runs and nothing could start without a person or a start time: with 1 if a
    /// task blocked meanwhile or a profile is held
    #[arg(long)]
    until_idle: bool,
    /// For `drover start`
    #[arg(long, hide = true)]
    detached: bool,
}

impl Daemon {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.require_operator("run the daemon")?;
        let home = session.checked_home()?;
        let began =
            daemon::run(&home, daemon::Options { until_idle: self.until_idle, detached: self.detached })?;
        if self.until_idle { sum_up(session, began) } else { Ok(()) }
    }
}

/// Sums up what happened after the event `began`.
fn sum_up(session: &mut Session, began: u64) -> Result<()> {
    let (mut done, mut blocked) = (0_u64, Vec::<TaskId>::new());
    Events { after: began, task: None }.read(session, |_, event| {
        match event.data {
            ops::board::EventData::Blocked { .. } => blocked.extend(event.task),
            what => done += u64::from(what.task_state() == Some(TaskState::Done)),
        }
        Ok(())
    })?;
    blocked.sort();
    blocked.dedup();
    let (census, states, here) = session.read(|tx| Ok((tx.census()?, tx.profile_states()?, tx.here)))?;
    let left = census.count(TaskState::Ready) + census.count(TaskState::Waiting);
    let summary = serde_json::json!({ "done": done, "blocked": blocked, "left": left });
    session.out.either(&summary, format_args!("{done} done, {} blocked, {left} left", blocked.len()))?;

    // A missing secret holds a profile even when there is no work, which is then no failure.
    let unfinished = left + census.count(TaskState::Running) > 0;
    let held = states.values().filter_map(|state| {
        let missing = state.missing_secret_on(here).filter(|_| unfinished);
        let reason = missing.or_else(|| Some(&state.hold.as_ref()?.reason))?;
        Some(format!("profile `{}` is held: {reason}", state.name))
    });
    let blocked = (!blocked.is_empty()).then(|| format!("task {} blocked", text::list(&blocked, 10)));
    let trouble: Vec<String> = blocked.into_iter().chain(held).collect();
    if trouble.is_empty() {
        return Ok(());
    }
    Code::WorkUnfinished.fail(format!("{}; see `drover why`", trouble.join("; ")))
}
