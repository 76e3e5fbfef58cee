//! What people and workers say to each other: a task's thread, answers to questions, and messages.

use board::rules::actors;
use board::view::inbox::{self, Item};
use board::{
    Caller, Code, CommentId, Message, MessageId, Name, Question, QuestionId, Request, Result, Span, TaskId,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::api::{Access, Callers, Declaration, Operation, Tool};
use crate::client::Client;

/// Add to a task's thread
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Comment {
    /// Leave it out for your own task.
    pub task: Option<TaskId>,
    /// The comment.
    pub text: String,
    /// Make it a review note, which keeps the task from closing until it is resolved.
    #[serde(default)]
    pub review: bool,
}

impl Operation for Comment {
    type Output = board::Comment;
    const DECLARED: Declaration = Declaration::new("comment", Callers::Anyone, Access::Writes).post("/tasks/{id}/comments").tool(Tool::new("kanban_comment", &["task_id", "body=text", "review"], "Add to a task's thread, which people and later runs read: findings, dead ends, decisions. A run may \
         comment on its own task and on its prerequisites. Nobody is asked to reply; for that, use kanban_ask."));

    fn perform(self, client: &mut Client) -> Result<board::Comment> {
        let Self { task, text, review } = self;
        let id = Self::write(client, &Request::Comment { task, text, review })?.comment()?;
        client.read(|tx| tx.comment_by_id(id))
    }
}

/// Settle a review note
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    /// The note's id, as the task's thread has it.
    pub comment: CommentId,
    /// What was done about it.
    pub text: String,
}

impl Operation for Resolve {
    type Output = board::Comment;
    const DECLARED: Declaration =
        Declaration::new("resolveComment", Callers::OperatorAndAgents, Access::Dispatches)
            .post("/comments/{id}/resolve")
            .tool(Tool::for_agents(
                "kanban_resolve",
                &["comment_id", "text"],
                "Record what was done about a review note. A task cannot be closed while one is open.",
            ));

    fn perform(self, client: &mut Client) -> Result<board::Comment> {
        Self::write(client, &Request::Resolve { comment: self.comment, text: self.text })?;
        client.read(|tx| tx.comment_by_id(self.comment))
    }
}

/// Answer a question
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerQuestion {
    /// Its id, from the inbox.
    pub question: QuestionId,
    /// Your answer.
    pub text: Option<String>,
    /// Make the operator's proposal your answer, in place of one of your own.
    #[serde(default)]
    pub accept: bool,
}

impl Operation for AnswerQuestion {
    type Output = Question;
    const DECLARED: Declaration = Declaration::new("answer", Callers::OperatorAndAgents, Access::Dispatches)
        .post("/questions/{id}/answer")
        .tool(Tool::for_agents(
            "kanban_answer",
            &["question_id", "answer=text", "accept"],
            "Answer a question on a task that you own, which lets its worker go on.",
        ));

    fn perform(self, client: &mut Client) -> Result<Question> {
        if self.accept == self.text.is_some() {
            return Code::InvalidInput
                .fail("give either an answer, or `accept` as true to take the operator's proposal");
        }
        Self::write(client, &Request::Answer { question: self.question, text: self.text })?;
        client.read(|tx| tx.question(self.question))
    }
}

/// A question, with its answer if it has one
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowQuestion {
    pub question: QuestionId,
}

impl Operation for ShowQuestion {
    type Output = Question;
    const DECLARED: Declaration = Declaration::read("showQuestion").get("/questions/{id}");

    fn perform(self, client: &mut Client) -> Result<Question> {
        let (run, question) = client.read(|tx| tx.question_with_run(self.question))?;
        let caller = client.caller()?;
        // A run that reads its own answer has been given it, so its worker's exit no longer parks it.
        if question.answer.is_some() && run.question == Some(question.id) && caller == Caller::Run(run.token)
        {
            client.write_unkeyed(&caller, &Request::Collect { question: question.id })?;
        }
        Ok(question)
    }
}

/// Send a message
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Send {
    /// An agent, a profile, or 'operator'.
    pub to: Option<Name>,
    /// To every enrolled agent, in place of `to`.
    #[serde(default)]
    pub all: bool,
    /// The message.
    pub text: String,
    /// How long it waits to be read, such as '4h'. The default is 24h.
    pub ttl: Option<Span>,
}

impl Operation for Send {
    type Output = Message;
    const DECLARED: Declaration =
        Declaration::new("send", Callers::Anyone, Access::Writes).post("/messages").tool(Tool::new(
            "kanban_send",
            &["to", "all", "text", "ttl"],
            "Send a heads-up to one actor, or to every agent. It gives nobody work and expects no reply.",
        ));

    fn perform(self, client: &mut Client) -> Result<Message> {
        let Self { to, all, text, ttl } = self;
        if all == to.is_some() {
            return Code::InvalidInput.fail("give either `to` with a name, or `all` as true for every agent");
        }
        let id = Self::write(client, &Request::Send { to, text, ttl })?.message()?;
        client.read(|tx| tx.message(id))
    }
}

/// Acknowledge a message
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ack {
    /// Its id, from the inbox or a heartbeat.
    pub message: MessageId,
}

impl Operation for Ack {
    type Output = Message;
    const DECLARED: Declaration =
        Declaration::new("ack", Callers::Anyone, Access::Writes).post("/messages/{id}/ack").tool(Tool::new(
            "kanban_ack",
            &["message_id"],
            "Acknowledge a message that you have read, so that it is not shown again.",
        ));

    fn perform(self, client: &mut Client) -> Result<Message> {
        Self::write(client, &Request::Ack { message: self.message })?;
        client.read(|tx| tx.message(self.message))
    }
}

/// What waits for the caller
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Inbox {}

impl Operation for Inbox {
    type Output = Vec<Item>;
    const DECLARED: Declaration = Declaration::read("inbox").get("/inbox");

    fn perform(self, client: &mut Client) -> Result<Vec<Item>> {
        let caller = client.caller()?;
        client.read(|tx| inbox::items(tx, &actors::name_of(tx, &caller)?))
    }
}
