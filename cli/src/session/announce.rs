//! What an agent tells the people beside it: what it has taken on, which files it holds, and what it changed.

use ops::Operation;
use ops::board::view::{RunView, TaskView};
use ops::board::{File, Name, Result, TaskId, text};
use ops::client::Grant;

use crate::session::Session;

fn heading(task: TaskId, verb: &str, actor: &Name, title: &str) -> String {
    format!("task {task} {verb} by {actor}: {}", text::line(title, usize::MAX))
}

fn files_line(files: &[impl std::fmt::Display]) -> String {
    if files.is_empty() { String::new() } else { format!("\n  files:   {}", text::list(files, 100)) }
}

/// Announces a run that was just claimed or opened, with its token.
pub fn new_run(session: &mut Session, grant: &Grant, verb: &str) -> Result<()> {
    let Grant { run, token, .. } = grant;
    let heading = heading(grant.task, verb, &grant.agent, &grant.title) + &files_line(&grant.files);
    let run = format!("{run}, with a lease until {}", grant.lease_expires_at.local());
    session.out.either(grant, format_args!("{heading}\n  run:     {run}\n  token:   {token}"))
}

/// Announces that the caller's run holds more files.
pub fn new_locks(session: &mut Session, task: &TaskView, added: &[File]) -> Result<()> {
    let actor = session.with_client(|client| client.own_run())?.actor;
    let heading = heading(task.id, "widened", &actor, &task.title);
    let (added, files) = (text::list(added, 100), files_line(&task.files));
    session.out.either(task, format_args!("{heading}\n  added:   {added}{files}"))
}

/// Announces the end of the caller's run, which `end` gives.
pub fn end_of_run(session: &mut Session, end: impl Operation<Output = RunView>) -> Result<()> {
    let run = session.perform(end)?;
    let task = session.read(|tx| tx.task(run.task))?;
    if !run.pulled && task.spec.files.is_empty() {
        return session.report(&run);
    }
    let ending = run.ended_as.filter(|_| task.spec.opened).map_or(run.state.to_string(), |it| it.to_string());
    let mut line = heading(task.id, &ending, &run.actor, &task.spec.title) + &files_line(&task.spec.files);
    if let Some(result) = run.summary.as_ref().or(run.detail.as_ref()) {
        line += &format!("\n  result:  {}", text::line(result, 500));
    }
    if let Some(changed) = &run.changed {
        let files = text::partial_list(changed, 100, run.changed_left_out);
        line += &format!("\n  changed: {}", if changed.is_empty() { "nothing" } else { &files });
    }
    session.out.either(&run, format_args!("{line}\n  state:   {}", task.state))
}
