//! Saying what became of a write.

use ops::Operation;
use ops::board::view::schedules::ScheduleView;
use ops::board::view::{RunView, TaskView};
use ops::board::{Comment, Message, Question, Result, TaskState, Time, text};
use ops::operations::Paused;
use serde::Serialize;

use super::state::Session;

/// An output that one line tells a person.
pub trait Outcome: Serialize {
    fn line(&self, session: &mut Session) -> Result<String>;
}

impl Session {
    /// Performs an operation, and prints its outcome.
    pub fn perform_and_report(&mut self, operation: impl Operation<Output: Outcome>) -> Result<()> {
        let outcome = self.perform(operation)?;
        self.report(&outcome)
    }

    pub fn report(&mut self, outcome: &impl Outcome) -> Result<()> {
        let line = if self.out.json { String::new() } else { outcome.line(self)? };
        self.out.either(outcome, line)
    }
}

impl Outcome for TaskView {
    fn line(&self, session: &mut Session) -> Result<String> {
        let id = self.id;
        let open = session.read(|tx| tx.open_runs(&tx.task(id)?))?;
        let stopping = open.iter().any(|run| !run.state.is_live() && run.review.approves.is_none());
        Ok(match &self.blocked_reason {
            _ if stopping => format!("task {id} moves on as soon as its worker has been stopped"),
            _ if self.archived => format!("task {id} is archived"),
            Some(reason) => format!("task {id} is blocked: {}", text::line(reason, 200)),
            None if open.iter().any(|run| run.review.approves == Some(true)) => {
                format!("task {id} is approved, and moves on once its reviewer has exited")
            }
            None if self.sent_back && self.state != TaskState::Running => {
                format!("task {id} is sent back, for round {}", self.rejections + 1)
            }
            None if self.state == TaskState::Review => format!(
                "task {id} is in review{}",
                self.reviewer.as_ref().map(|name| format!(", for {name}")).unwrap_or_default()
            ),
            None => format!("task {id} is {}", self.state),
        })
    }
}

impl Outcome for RunView {
    fn line(&self, session: &mut Session) -> Result<String> {
        let outcome = session.read(|tx| tx.run(self.id))?.outcome();
        Ok(format!("run {} of task {} is {outcome}", self.id, self.task))
    }
}

impl Outcome for Comment {
    fn line(&self, _: &mut Session) -> Result<String> {
        let what = if self.resolution.is_some() { "is settled" } else { "is in the thread" };
        Ok(format!("comment {} on task {} {what}", self.id, self.task))
    }
}

impl Outcome for Question {
    fn line(&self, session: &mut Session) -> Result<String> {
        let Self { id, task, .. } = self;
        if self.answer.is_some() || self.proposal.is_none() {
            return Ok(format!("question {id} is {}", self.state));
        }
        let owner = session.read(|tx| tx.task(*task))?.answerer();
        Ok(format!(
            "that is proposed to {owner}, who owns task {task}; question {id} stays open until it accepts or answers"
        ))
    }
}

impl Outcome for Message {
    fn line(&self, _: &mut Session) -> Result<String> {
        let to = Some(text::list(&self.to, 10)).filter(|_| !self.to.is_empty());
        let to = to.as_deref().unwrap_or("nobody, since no other agent is enrolled");
        Ok(format!("message {} is sent to {to}", self.id))
    }
}

impl Outcome for ScheduleView {
    fn line(&self, _: &mut Session) -> Result<String> {
        let next = self.next_at.map(|at| {
            format!("; its next slot is at {}, in {}", at.local(), at.since(Time::now()).rounded())
        });
        Ok(format!("schedule {} is {}{}", self.name, self.state, next.unwrap_or_default()))
    }
}

impl Outcome for Paused {
    fn line(&self, _: &mut Session) -> Result<String> {
        let who = self.profile.as_ref().map_or("the fleet".into(), |name| format!("profile {name}"));
        Ok(format!("{who} is {}", if self.paused { "paused; running workers carry on" } else { "resumed" }))
    }
}
