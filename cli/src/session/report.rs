//! Saying what became of a write.

use board::view::RunView;
use board::{Answer, Request, Result};

use super::Session;

impl Session {
    /// Makes a write, and prints what became of its task or run.
    pub fn decide(&mut self, request: &Request) -> Result<()> {
        let answer = self.write(request)?;
        self.report(&answer)
    }

    pub fn report(&mut self, answer: &Answer) -> Result<()> {
        match answer {
            Answer::Task(id) => {
                let (task, stopping) = self.read(|tx| {
                    Ok((
                        tx.task_view(*id)?,
                        tx.open_runs(&tx.task(*id)?)?.iter().any(|run| !run.state.is_live()),
                    ))
                })?;
                let line = match &task.blocked_reason {
                    _ if stopping => format!("task {id} moves on as soon as its worker has been stopped"),
                    _ if task.archived => format!("task {id} is archived"),
                    Some(reason) => format!("task {id} is blocked: {}", board::text::line(reason, 200)),
                    None => format!("task {id} is {}", task.state),
                };
                self.out.either(&task, line)
            }
            Answer::Run(id) => {
                let run = self.read(|tx| tx.run(*id))?;
                let line = format!("run {id} of task {} is {}", run.task, run.outcome());
                self.out.either(&RunView::from(run), line)
            }
            Answer::Comment(id) => {
                let comment = self.read(|tx| tx.comment_by_id(*id))?;
                let what = if comment.resolution.is_some() { "is settled" } else { "is in the thread" };
                self.out.either(&comment, format_args!("comment {id} on task {} {what}", comment.task))
            }
            Answer::Question(id) => {
                let (owner, question) = self.read(|tx| {
                    tx.question(*id).and_then(|question| Ok((tx.task(question.task)?.answerer(), question)))
                })?;
                let line = match (&question.answer, &question.proposal) {
                    (None, Some(_)) => format!(
                        "that is proposed to {owner}, who owns task {}; question {id} stays open until it accepts or answers",
                        question.task
                    ),
                    (Some(_) | None, _) => format!("question {id} is {}", question.state),
                };
                self.out.either(&question, line)
            }
            Answer::Message(id) => {
                let message = self.read(|tx| tx.message(*id))?;
                let to = if message.to.is_empty() {
                    "nobody, since no other agent is enrolled".into()
                } else {
                    board::text::list(&message.to, 10)
                };
                self.out.either(&message, format_args!("message {id} is sent to {to}"))
            }
            Answer::Tasks(ids) => ids.iter().try_for_each(|&id| self.report(&Answer::Task(id))),
            Answer::Fleet | Answer::Agent(_) | Answer::Effect(_) | Answer::Nothing => Ok(()),
        }
    }
}
