//! `drover status`

use ops::board::{Code, Result, Time};
use ops::operations;
use ops::views::status::{Glance, OpenRun, ProfileStatus};

use crate::output::{Output, cell, maybe};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Status {
    /// Exit with 1 if the daemon is dead or stalled
    #[arg(long)]
    check: bool,
}

impl Status {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let glance = session.perform(operations::Status {})?;
        if session.out.json { session.out.value(&glance) } else { print(&mut session.out, &glance) }?;
        match glance.pulse.cause() {
            Some(_) if self.check && !glance.daemon.running && !glance.hosts.is_empty() => Code::DaemonFailed
                .fail("no daemon is running on this host, and `--check` asks about no other"),
            Some(cause) if self.check && (glance.daemon.stalled || !glance.daemon.running) => {
                Code::DaemonFailed.fail(cause.message)
            }
            Some(_) | None => Ok(()),
        }
    }
}

fn print(out: &mut Output, glance: &Glance) -> Result<()> {
    let now = glance.now;
    let ago = |at: Time| format!("{} ago", now.since(at).coarse());
    let last_tick = glance
        .daemon
        .last_tick_at
        .map(|at| format!(", last tick {} ago", Time::now().since(at).coarse()))
        .unwrap_or_default();
    let daemon = match (glance.pulse.cause(), glance.daemon.pid) {
        (_, None) if !glance.hosts.is_empty() => {
            format!("not running on this host{last_tick}; `drover start` starts it")
        }
        (_, None) => format!("not running{last_tick}; `drover start` starts it"),
        (None, Some(pid)) => format!("running, pid {pid}{last_tick}"),
        (Some(cause), Some(_)) => cause.message,
    };
    out.line(format_args!("daemon: {daemon}{}", if glance.paused { "; the fleet is paused" } else { "" }))?;
    let counts: Vec<String> = glance
        .tasks
        .iter()
        .filter(|(_, tasks)| **tasks > 0)
        .map(|(state, tasks)| format!("{tasks} {state}"))
        .collect();
    out.line(format_args!("tasks:  {}", if counts.is_empty() { "none".into() } else { counts.join(", ") }))?;
    if glance.workspaces.count > 0 {
        out.line(format_args!("kept:   {}; `drover gc --dry-run` says why", glance.workspaces))?;
    }
    out.line("")?;

    let profile = |profile: &ProfileStatus| {
        let seats = format!("{}/{}", profile.running, profile.concurrency.unwrap_or(0));
        vec![cell(&profile.name), cell(seats), cell(profile.ready), cell(profile.standing())]
    };
    out.table(&["PROFILE", "RUNNING", "READY", "STATE"], glance.profiles.iter().map(profile))?;
    if !glance.hosts.is_empty() {
        out.line("")?;
        super::host::table(out, &glance.hosts)?;
    }
    if !glance.pools.is_empty() {
        out.line("")?;
        out.table(
            &["POOL", "RUNNING"],
            glance
                .pools
                .iter()
                .map(|pool| vec![cell(&pool.name), cell(format!("{}/{}", pool.running, pool.seats))]),
        )?;
    }
    if !glance.runs.is_empty() {
        let row = |OpenRun { run, title }: &OpenRun| {
            let state = if run.parked {
                "parked".into()
            } else if run.verifying {
                "verifying".into()
            } else if run.state.is_live() {
                run.state.to_string()
            } else {
                format!("{}, stopping", run.state)
            };
            let beat =
                run.heartbeat_at.map(|at| format!("{} {}", ago(at), run.note.as_deref().unwrap_or_default()));
            let age = now.since(run.started_at).coarse();
            vec![
                cell(run.task),
                cell(run.id),
                cell(if glance.hosts.is_empty() {
                    run.actor.to_string()
                } else {
                    format!("{}@{}", run.actor, run.host)
                }),
                cell(state),
                maybe(run.pid),
                cell(age),
                cell(title),
                maybe(beat),
            ]
        };
        out.line("")?;
        out.table(
            &["TASK", "RUN", "WORKER", "STATE", "PID", "AGE", "TITLE", "HEARTBEAT"],
            glance.runs.iter().map(row),
        )?;
    }
    let holds = glance.profiles.iter().filter_map(|profile| {
        let until = profile.held_until.map(|until| format!(" (for {} more)", until.since(now).coarse()));
        Some(format!(
            "{} is held: {}{}",
            profile.name,
            profile.held_reason.as_ref()?,
            until.unwrap_or_default()
        ))
    });
    let missing = glance
        .profiles
        .iter()
        .filter_map(|profile| profile.error.clone())
        .filter(|error| !glance.problems.iter().any(|known| known.starts_with(error)));
    holds
        .chain(missing)
        .chain(
            glance
                .receivers
                .iter()
                .filter_map(|backlog| Some(ops::dispatcher::why::receiver(backlog, now)?.message)),
        )
        .chain(glance.problems.iter().cloned())
        .try_for_each(|warning| out.line(format_args!("\n! {warning}")))
}
