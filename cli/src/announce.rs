//! What an agent tells the people beside it: what it has taken on, which files it holds, and what it changed.

use std::path::Path;

use board::store::RunQuery;
use board::view::RunView;
use board::{Answer, Claimant, File, Request, Result, Run, RunId, Task, text};
use ops::workspaces::Baseline;

use crate::session::Session;

/// Where this command was typed, and by which process.
pub fn claimant(session: &mut Session) -> Result<Claimant> {
    let host = ops::home::host(&session.open()?.config).name;
    let dir = std::env::current_dir().ok().map(|dir| dir.to_string_lossy().into_owned());
    Ok(Claimant { host, pid: Some(std::os::unix::process::parent_id()), dir })
}

fn heading(task: &Task, run: &Run, verb: &str) -> String {
    format!("task {} {verb} by {}: {}", task.id, run.actor, text::line(&task.spec.title, usize::MAX))
}

fn files_line(task: &Task) -> String {
    if task.spec.files.is_empty() {
        String::new()
    } else {
        format!("\n  files:   {}", text::list(&task.spec.files, 100))
    }
}

fn run_and_task(session: &mut Session, id: RunId) -> Result<(Run, Task)> {
    session.read(|tx| tx.run(id).and_then(|run| Ok((tx.task(run.task)?, run)))).map(|(task, run)| (run, task))
}

/// Notes how the files of a run stand, so that its end can tell which changed.
fn mark_start(session: &mut Session, run: &Run, task: &Task) -> Result<()> {
    if task.spec.files.is_empty() || !run.state.is_live() || session.read(|tx| Ok(tx.is_elsewhere(run)))? {
        return Ok(());
    }
    let home = session.home()?;
    let baseline = match Baseline::load(&home.baseline(run.id)) {
        Some(mut earlier) => {
            earlier.declare(&task.spec.files);
            earlier
        }
        None => Baseline::take(Path::new(run.workspace.as_deref().unwrap_or(".")), &task.spec.files)
            .backdated(run.started_at),
    };
    baseline.save(&home.baseline(run.id));
    let open = session.read(|tx| tx.runs(&RunQuery::Open))?;
    home.forget_baselines(run.id, &open);
    Ok(())
}

/// Announces a run that was just claimed or opened, with its token.
pub fn beginning(session: &mut Session, id: RunId) -> Result<()> {
    let (run, task) = run_and_task(session, id)?;
    mark_start(session, &run, &task)?;
    let grant = ops::worker::grant(&run, &task);
    let heading = heading(&task, &run, if task.spec.opened { "opened" } else { "claimed" });
    let lease = run.lease_expires_at.local();
    session.out.either(
        &grant,
        format_args!(
            "{heading}{}\n  run:     {id}, with a lease until {lease}\n  token:   {}",
            files_line(&task),
            run.token.reveal()
        ),
    )
}

/// Announces a change of scope.
pub fn scope(session: &mut Session, id: RunId, added: &[File]) -> Result<()> {
    let (run, task) = run_and_task(session, id)?;
    mark_start(session, &run, &task)?;
    let line = format!(
        "{}\n  added:   {}{}",
        heading(&task, &run, "widened"),
        text::list(added, 100),
        files_line(&task)
    );
    let view = session.read(|tx| tx.task_view(task.id))?;
    session.out.either(&view, line)
}

/// Ends the caller's run with the request that `end` makes of the files it changed, and announces that.
pub fn ending(session: &mut Session, end: impl FnOnce(Option<Vec<File>>) -> Request) -> Result<()> {
    session.speak_for_a_run()?;
    let caller = session.caller()?;
    let changed = session.open()?.changed_by(&caller);
    let answer = session.write(&end(changed))?;
    let Answer::Run(id) = answer else { return session.report(&answer) };
    let (run, task) = run_and_task(session, id)?;
    if run.pulled {
        session.open()?.forget_baseline(&run);
    } else if task.spec.files.is_empty() {
        return session.report(&answer);
    }
    let mut line = heading(&task, &run, &run.state.to_string()) + &files_line(&task);
    if let Some(result) = run.summary.as_ref().or(run.detail.as_ref()) {
        line += &format!("\n  result:  {}", text::line(result, 500));
    }
    if let Some(changed) = &run.changed {
        line += &format!(
            "\n  changed: {}",
            if changed.is_empty() {
                "nothing".into()
            } else {
                text::part_of_list(changed, 100, run.changed_left_out)
            }
        );
    }
    session.out.either(&RunView::from(run), format_args!("{line}\n  state:   {}", task.state))
}
