//! `drover status`

use comfy_table::Cell;
use ops::board::view::services::ServiceView;
use ops::board::{Code, Result, RunState, Time, text};
use ops::dispatcher::why;
use ops::operations;
use ops::views::status::{FleetStatus, OpenRun, ProfileStatus};

use super::host;
use crate::print::output::{Output, cell, maybe};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Status {
    /// Exit with 1 if the daemon is dead or stalled
    #[arg(long)]
    check: bool,
}

impl Status {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let fleet = session.perform(operations::Status {})?;
        if session.out.json { session.out.value(&fleet) } else { print(&mut session.out, &fleet) }?;
        match fleet.health.cause() {
            Some(_) if self.check && !fleet.daemon.running && !fleet.hosts.is_empty() => Code::DaemonFailed
                .fail("no daemon is running on this host, and `--check` asks about no other"),
            Some(cause) if self.check && (fleet.daemon.stalled || !fleet.daemon.running) => {
                Code::DaemonFailed.fail(cause.message)
            }
            Some(_) | None => Ok(()),
        }
    }
}

fn print(out: &mut Output, fleet: &FleetStatus) -> Result<()> {
    let last_tick = fleet.daemon.last_tick_at.map(|at| Time::now().since(at).coarse());
    let last_tick = last_tick.map(|ago| format!(", last tick {ago} ago")).unwrap_or_default();
    let here = if fleet.hosts.is_empty() { "" } else { " on this host" };
    let daemon = match (fleet.health.cause(), fleet.daemon.pid) {
        (_, None) => format!("not running{here}{last_tick}; `drover start` starts it"),
        (None, Some(pid)) => format!("running, pid {pid}{last_tick}"),
        (Some(cause), Some(_)) => cause.message,
    };
    out.line(format_args!("daemon: {daemon}{}", if fleet.paused { "; the fleet is paused" } else { "" }))?;
    let counts = fleet.tasks.iter().filter(|(_, tasks)| **tasks > 0);
    let counts: Vec<String> = counts.map(|(state, tasks)| format!("{tasks} {state}")).collect();
    let sent_back = if fleet.sent_back > 0 {
        format!("; {} sent back, and not yet reworked", fleet.sent_back)
    } else {
        String::new()
    };
    out.line(format_args!(
        "tasks:  {}{sent_back}",
        if counts.is_empty() { "none".into() } else { counts.join(", ") }
    ))?;
    if fleet.workspaces.count > 0 {
        out.line(format_args!("kept:   {}; `drover gc --dry-run` says why", fleet.workspaces))?;
    }
    let profiles = fleet.profiles.iter().map(|profile| {
        let seats = format!("{}/{}", profile.running, profile.concurrency.unwrap_or(0));
        vec![cell(&profile.name), cell(seats), cell(profile.ready), cell(profile.standing())]
    });
    out.line("")?;
    out.table(&["PROFILE", "RUNNING", "READY", "STATE"], profiles)?;
    section(out, host::HEADINGS, &fleet.hosts, host::row)?;
    section(out, &["POOL", "RUNNING"], &fleet.pools, |pool| {
        vec![cell(&pool.name), cell(format!("{}/{}", pool.running, pool.seats))]
    })?;
    section(out, &["TARGET", "QUEUED", "STATE", "REPOSITORY"], &fleet.merge_queues, |queue| {
        let state = match (&queue.checking, queue.stalled) {
            (Some(tasks), _) if !tasks.is_empty() => format!("checking task {}", text::list(tasks, 8)),
            (_, Some(cause)) => cause.to_string(),
            (Some(_), None) => "checking the target".into(),
            (None, None) => "queued".into(),
        };
        vec![cell(&queue.target), cell(queue.length), cell(state), maybe(queue.repository.as_ref())]
    })?;
    let headings = ["TASK", "RUN", "WORKER", "STATE", "PID", "AGE", "TITLE", "HEARTBEAT"];
    let is_a_service = |run: &&OpenRun| fleet.services.iter().any(|service| service.task == run.run.task);
    let runs: Vec<&OpenRun> = fleet.runs.iter().filter(|run| !is_a_service(run)).collect();
    section(out, &headings, &runs, |run| run_row(fleet, run))?;
    let headings = ["SERVICE", "STATE", "PID", "UPTIME", "RESTARTS", "TITLE", "LAST EXIT"];
    section(out, &headings, &fleet.services, |service| service_row(fleet, service))?;
    warnings(fleet).try_for_each(|warning| out.line(format_args!("\n! {warning}")))
}

/// A table after a blank line, unless it has no rows.
fn section<T>(out: &mut Output, headings: &[&str], items: &[T], row: impl Fn(&T) -> Vec<Cell>) -> Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    out.line("")?;
    out.table(headings, items.iter().map(row))
}

fn service_row(fleet: &FleetStatus, service: &ServiceView) -> Vec<Cell> {
    let state = match (service.up_since, service.retry_at) {
        _ if service.crash_loop => cell("crash loop"),
        (Some(_), _) => cell("up"),
        (None, Some(at)) if at > fleet.now => cell(format!("restarts in {}", at.since(fleet.now).coarse())),
        (None, _) => cell(service.state),
    };
    let uptime = service.up_since.map(|since| fleet.now.since(since).coarse());
    let last_exit = service.last_exit.as_ref().map(|exit| text::line(exit, 60));
    vec![
        cell(service.task),
        state,
        maybe(service.pid),
        maybe(uptime),
        cell(service.restarts),
        cell(&service.title),
        maybe(last_exit),
    ]
}

fn run_row(fleet: &FleetStatus, OpenRun { run, title, round }: &OpenRun) -> Vec<Cell> {
    let state = match run.state {
        _ if run.parked => cell("parked"),
        _ if run.verifying => cell("verifying"),
        RunState::Working if run.reviews.is_some() => cell("reviewing"),
        state if state.is_live() => cell(state),
        state => cell(format!("{state}, stopping")),
    };
    let host = if fleet.hosts.is_empty() { String::new() } else { format!("@{}", run.host) };
    let (worker, note) = (cell(format!("{}{host}", run.actor)), run.note.as_deref().unwrap_or_default());
    let beat = run.heartbeat_at.map(|at| format!("{} ago {note}", fleet.now.since(at).coarse()));
    let age = fleet.now.since(run.started_at).coarse();
    let title = if *round > 1 { format!("{title} (round {round})") } else { title.clone() };
    vec![cell(run.task), cell(run.id), worker, state, maybe(run.pid), cell(age), cell(title), maybe(beat)]
}

fn warnings(fleet: &FleetStatus) -> impl Iterator<Item = String> {
    let holds =
        fleet.profiles.iter().filter_map(|ProfileStatus { name, held_reason, held_until, .. }| {
            let until = held_until.map(|until| format!(" (for {} more)", until.since(fleet.now).coarse()));
            Some(format!("{name} is held: {}{}", held_reason.as_ref()?, until.unwrap_or_default()))
        });
    let errors = fleet.profiles.iter().filter_map(|profile| profile.error.clone());
    let missing = errors.filter(|error| !fleet.problems.iter().any(|known| known.starts_with(error)));
    let alerts = fleet.receivers.iter().filter_map(|it| Some(why::receiver(it, fleet.now)?.message));
    holds.chain(missing).chain(alerts).chain(fleet.problems.iter().cloned())
}
