//! What people and workers say to each other: a task's thread, answers, messages and the inbox.

use ops::board::view::inbox::{Item, ItemKind};
use ops::board::{Code, CommentId, MessageId, QuestionId, Result, Span, TaskId, limits};
use ops::operations;

use super::one_operation::one_operation;
use crate::input::task_options::free_text;
use crate::input::text_input::TextInput;
use crate::print::output::indent;
use crate::session::Session;

one_operation! {
    Resolve {
        /// The review note
        comment: CommentId,
        /// What was done about it
        #[arg(allow_hyphen_values = true, value_parser = free_text)]
        text: String,
    }
}

#[derive(clap::Args)]
pub struct Steer {
    /// The task
    id: TaskId,
    /// What its agent is to hear now. It joins the thread too
    #[arg(allow_hyphen_values = true, value_parser = free_text)]
    text: String,
}

impl Steer {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let comment = session.perform(operations::Steer { task: self.id, text: self.text })?;
        session.out.either(
            &comment,
            format_args!(
                "the agent of task {} is interrupted, and goes on with comment {}",
                self.id, comment.id
            ),
        )
    }
}

#[derive(clap::Args)]
pub struct Comment {
    /// The task. A run may leave it out for its own, or name a prerequisite
    #[arg(value_name = "ID", allow_hyphen_values = true, value_parser = free_text)]
    first: String,
    /// The comment; `-` reads stdin
    #[arg(value_name = "TEXT", allow_hyphen_values = true, value_parser = free_text)]
    second: Option<String>,
    /// Make it a review note: the task cannot be closed until `drover resolve` settles it
    #[arg(long)]
    review: bool,
    #[command(flatten)]
    input: TextInput,
}

impl Comment {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let (task, text) = session.id_and_text(self.first, self.second, "comment")?;
        let text = self.input.argument(text, limits::COMMENT)?;
        let comment = session.perform(operations::Comment { task, text, review: self.review })?;
        if session.worker_is_quiet()? { Ok(()) } else { session.report(&comment) }
    }
}

#[derive(clap::Args)]
pub struct Answer {
    /// The question
    question: QuestionId,
    /// The answer; `-` reads stdin. From the operator on an agent's task, it is a proposal to that agent
    #[arg(required_unless_present = "accept", allow_hyphen_values = true, value_parser = free_text)]
    text: Option<String>,
    /// Make the operator's proposal your answer
    #[arg(long, conflicts_with = "text")]
    accept: bool,
    /// First become the task's owner, in place of one who is away
    #[arg(long)]
    adopt: bool,
    #[command(flatten)]
    input: TextInput,
}

impl Answer {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let Self { question, text, accept, adopt, input } = self;
        let text = text.map(|text| input.argument(text, limits::COMMENT)).transpose()?;
        session.perform_and_report(operations::AnswerQuestion { question, text, accept, adopt })
    }
}

#[derive(clap::Args)]
pub struct Send {
    /// An agent, a profile or `operator`. With --all, leave it out
    #[arg(value_name = "NAME", allow_hyphen_values = true, value_parser = free_text)]
    first: String,
    /// The message
    #[arg(value_name = "TEXT", allow_hyphen_values = true, value_parser = free_text)]
    second: Option<String>,
    /// To every enrolled agent
    #[arg(long)]
    all: bool,
    /// How long it waits to be read [default: 24h]
    #[arg(long, value_name = "DURATION")]
    ttl: Option<Span>,
}

impl Send {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let (to, text) = match (self.all, self.second) {
            (true, None) => (None, self.first),
            (false, Some(text)) => (Some(self.first.parse()?), text),
            (true, Some(_)) | (false, None) => {
                return Code::Usage.fail("give a name and the text, or --all and the text");
            }
        };
        let message = session.perform(operations::Send { to, all: self.all, text, ttl: self.ttl })?;
        if session.worker_is_quiet()? { Ok(()) } else { session.report(&message) }
    }
}

#[derive(clap::Args)]
pub struct Ack {
    /// The message
    message: MessageId,
}

impl Ack {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let message = session.perform(operations::Ack { message: self.message })?;
        let line = format!("message {} is acknowledged", message.id);
        if session.worker_is_quiet()? { Ok(()) } else { session.out.either(&message, line) }
    }
}

#[derive(clap::Args)]
pub struct Inbox {}

impl Inbox {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let items = session.perform(operations::Inbox {})?;
        if session.out.json {
            return session.out.value(&items);
        }
        if items.is_empty() {
            session.out.note("nothing waits for you");
        }
        for Item { kind, id, task, from, text, command, .. } in items {
            if kind == ItemKind::LeftOut {
                session.out.line(format_args!("{id} more left out\n  {text}\n  $ {command}"))?;
                continue;
            }
            let subject = match (kind, task) {
                (ItemKind::Question | ItemKind::Proposal, Some(task)) => format!("{id} on task {task}"),
                (ItemKind::Review | ItemKind::Blocked | ItemKind::Landing | ItemKind::PullRequest, _) => {
                    format!("task {id}")
                }
                _ => id.to_string(),
            };
            let from = from.map(|from| format!(", from {from}")).unwrap_or_default();
            session
                .out
                .line(format_args!("{kind} {subject}{from}\n  {}\n  $ {command}", indent(&text, 2)))?;
        }
        Ok(())
    }
}
