//! `drover daemon`

use ops::board::{Code, Result, TaskId, TaskState, text};

use crate::session::Session;
use crate::session::events::Events;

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
        let home = session.home()?;
        home.file_system_warning()?.into_iter().for_each(|warning| session.out.note(warning));
        let began =
            daemon::run(&home, daemon::Options { until_idle: self.until_idle, detached: self.detached })?;
        if self.until_idle { verdict(session, began) } else { Ok(()) }
    }
}

/// Sums up what happened after the event `began`.
fn verdict(session: &mut Session, began: u64) -> Result<()> {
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
    let trouble: Vec<String> = (!blocked.is_empty())
        .then(|| format!("task {} blocked", text::list(&blocked, 10)))
        .into_iter()
        .chain(held)
        .collect();
    if trouble.is_empty() {
        Ok(())
    } else {
        Code::WorkUnfinished.fail(format!("{}; see `drover why`", trouble.join("; ")))
    }
}
