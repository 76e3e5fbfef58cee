//! One call of a tool: its arguments, a session of its own, and the run that it speaks for.

use std::path::PathBuf;

use board::{Caller, Code, Request, Result, Run, Span, TaskId};
use serde_json::Value;

use super::arguments::Arguments;
use crate::follow::Pace;
use crate::session::Session;

pub struct Call {
    pub session: Session,
    pub arguments: Arguments,
}

impl Call {
    /// What `command` prints with `--json`.
    pub fn printed(&mut self, command: impl FnOnce(&mut Session) -> Result<()>) -> Result<Value> {
        command(&mut self.session).map(|()| self.session.out.take_value())
    }

    /// Makes a write, and gives what became of it.
    pub fn decide(&mut self, request: &Request) -> Result<Value> {
        self.printed(|session| session.decide(request))
    }

    /// Finds the caller's run, on the task `task_id` if that is given, and from here on speaks as that run.
    pub fn enter_run(&mut self) -> Result<Run> {
        self.session.speak_for_a_run()?;
        let (caller, named) = (self.session.caller()?, self.arguments.parsed::<TaskId>("task_id")?);
        let run = self.session.read(|tx| match (&caller, named) {
            (Caller::Agent(name), Some(task)) => {
                let runs = tx.runs_of(tx.task(task)?.id)?;
                runs.into_iter().rfind(|run| run.pulled && run.actor == *name).ok_or_else(|| {
                    Code::NotAllowed
                        .error(format!("`{name}` has no run on task {task}; kanban_claim starts one"))
                })
            }
            (Caller::Agent(_), None) | (Caller::Run(_) | Caller::Operator, _) => tx.run_of(&caller),
        })?;
        if let Some(other) = named.filter(|&task| task != run.task) {
            return Code::NotAllowed.fail(format!(
                "this run works on task {}, and cannot do that for task {other}; leave out `task_id`",
                run.task
            ));
        }
        self.session.act_as(&Caller::Run(run.token.clone()));
        Ok(run)
    }

    /// The folder from which a run's paths start. It is never this process's own, which the client chose.
    pub fn workspace(&mut self, run: &Run) -> Result<PathBuf> {
        if self.session.read(|tx| Ok(tx.is_elsewhere(run)))? {
            return Code::NotAllowed.fail(format!(
                "the workspace of run {} is on the host {}, and this server cannot reach its files; leave them out",
                run.id, run.host
            ));
        }
        // A worker can be quicker than the tick that records its start.
        let mut pace = Pace::new(Some(Span::from_millis(5000)));
        loop {
            let run = self.session.read(|tx| tx.run(run.id))?;
            if let Some(workspace) = &run.workspace {
                return Ok(workspace.into());
            }
            run.require_live()?;
            self.session.poke()?;
            self.session.collect_exits()?;
            if !pace.rest() {
                return Code::WrongState.fail(format!(
                    "the workspace of run {} is not on the board yet; try again, or leave out the files",
                    run.id
                ));
            }
        }
    }
}

/// `view`, with what the model should do now.
pub fn with_next(mut view: Value, next: impl Into<String>) -> Value {
    view["next"] = next.into().into();
    view
}
