//! What people and workers say to each other: a task's thread, answers to questions, and messages.

use board::rules::actors;
use board::view::inbox::{self, Item};
use board::{
    Caller, Code, CommentId, Message, MessageId, Name, Question, QuestionId, Request, Result, Span, TaskId,
};

use crate::api::declaring::*;
use crate::client::Reach;

operations! {
    /// Add to a task's thread
    Comment {
        /// Leave it out for your own task.
        task: Option<TaskId>,
        /// The comment.
        text: String,
        /// Make it a review note, which keeps the task from closing until it is resolved.
        #[serde(default)]
        review: bool,
    } -> board::Comment,
    Declaration::new("comment", Anyone, Writes).post("/tasks/{id}/comments")
        .tool(Tool::new("kanban_comment", &["task_id", "body=text", "review"],
            "Add to a task's thread, which people and later runs read: findings, dead ends, decisions. A run \
             may comment on its own task and on its prerequisites. Nobody is asked to reply; for that, use \
             kanban_ask."))
        => comment;

    /// Interrupt a working agent with a text
    Steer {
        /// The task.
        task: TaskId,
        /// What its agent is to hear now.
        text: String,
    } -> board::Comment,
    Declaration::new("steerTask", OperatorAndAgents, Dispatches).post("/tasks/{id}/steer")
        => |Self { task, text }, client| {
            let id = Self::write(client, &Request::Steer { task, text })?.comment()?;
            client.read(|tx| tx.comment_by_id(id))
        };

    /// Settle a review note
    Resolve {
        /// The note's id, from the task's thread (kanban_show).
        comment: CommentId,
        /// What was done about it.
        text: String,
    } -> board::Comment,
    Declaration::new("resolveComment", OperatorAndAgents, Dispatches).post("/comments/{id}/resolve")
        .tool(Tool::for_agents("kanban_resolve", &["comment_id", "text"],
            "Record what was done about a review note. A task cannot be closed while one is open."))
        => resolve;

    /// Answer a question
    AnswerQuestion {
        /// Its id, from the inbox (kanban_inbox).
        question: QuestionId,
        /// Your answer.
        text: Option<String>,
        /// Make the operator's proposal your answer, in place of one of your own.
        #[serde(default)]
        accept: bool,
        /// First become the task's owner, in place of one who is away.
        #[serde(default)]
        adopt: bool,
    } -> Question,
    Declaration::new("answer", OperatorAndAgents, Dispatches).post("/questions/{id}/answer")
        .tool(Tool::for_agents("kanban_answer", &["question_id", "answer=text", "accept"],
            "Answer a question on a task that you own, which lets its worker go on."))
        => answer_question;

    /// A question, with its answer if it has one
    ShowQuestion {
        question: QuestionId,
    } -> Question,
    Declaration::read("showQuestion").get("/questions/{id}") => show_question;

    /// Send a message
    Send {
        /// An agent, a profile, or 'operator'.
        to: Option<Name>,
        /// To every enrolled agent, in place of `to`.
        #[serde(default)]
        all: bool,
        /// The message.
        text: String,
        /// How long it waits to be read, such as '4h'. The default is 24h.
        ttl: Option<Span>,
    } -> Message,
    Declaration::new("send", Anyone, Writes).post("/messages")
        .tool(Tool::new("kanban_send", &["to", "all", "text", "ttl"],
            "Send a heads-up to one actor, or to every agent. It gives nobody work and expects no reply."))
        => send;

    /// Acknowledge a message
    Ack {
        /// Its id, from the inbox or a heartbeat (kanban_inbox, kanban_heartbeat).
        message: MessageId,
    } -> Message,
    Declaration::new("ack", Anyone, Writes).post("/messages/{id}/ack")
        .tool(Tool::new("kanban_ack", &["message_id"],
            "Acknowledge a message that you have read, so that it is not shown again."))
        => ack;

    /// What waits for the caller
    Inbox {} -> Vec<Item>,
    Declaration::read("inbox").get("/inbox") => inbox;
}

fn comment(input: Comment, client: &mut Client) -> Result<board::Comment> {
    let Comment { task, text, review } = input;
    let id = Comment::write(client, &Request::Comment { task, text, review })?.comment()?;
    client.read(|tx| tx.comment_by_id(id))
}

fn resolve(input: Resolve, client: &mut Client) -> Result<board::Comment> {
    Resolve::write(client, &Request::Resolve { comment: input.comment, text: input.text })?;
    client.read(|tx| tx.comment_by_id(input.comment))
}

fn answer_question(input: AnswerQuestion, client: &mut Client) -> Result<Question> {
    if input.accept == input.text.is_some() {
        let field = if client.reach == Reach::Workspace { "answer" } else { "text" };
        return Code::InvalidInput
            .fail(format!("give either `{field}`, or `accept` as true to take the operator's proposal"));
    }
    AnswerQuestion::write(
        client,
        &Request::Answer { question: input.question, text: input.text, adopt: input.adopt },
    )?;
    client.read(|tx| tx.question(input.question))
}

fn show_question(input: ShowQuestion, client: &mut Client) -> Result<Question> {
    let (run, question) = client.read(|tx| tx.question_with_run(input.question))?;
    let is_asker = run.question == Some(question.id) && client.caller()? == Caller::Run(run.token.clone());
    if is_asker && question.answer.is_some() {
        client.collect_answer(&run, question.id)?;
    }
    Ok(question)
}

fn send(input: Send, client: &mut Client) -> Result<Message> {
    let Send { to, all, text, ttl } = input;
    if all == to.is_some() {
        return Code::InvalidInput.fail("give either `to` with a name, or `all` as true for every agent");
    }
    let id = Send::write(client, &Request::Send { to, text, ttl })?.message()?;
    client.read(|tx| tx.message(id))
}

fn ack(input: Ack, client: &mut Client) -> Result<Message> {
    Ack::write(client, &Request::Ack { message: input.message })?;
    client.read(|tx| tx.message(input.message))
}

fn inbox(_: Inbox, client: &mut Client) -> Result<Vec<Item>> {
    let caller = client.caller()?;
    client.read(|tx| inbox::items(tx, &actors::name_of(tx, &caller)?))
}
