//! What a run says and asks for.

use std::path::PathBuf;

use board::rules::messages;
use board::view::{self, RunView, TaskView};
use board::{
    Answer, Code, Dollars, EffectOutcome, EffectState, File, Message, Question, QuestionId, Request, Result,
    Spend, Submission,
};
use home::heartbeats;

use super::messages::ShowQuestion;
use crate::api::declaring::*;
use crate::client::Receipt;
use crate::client::artifacts::Copies;

operations! {
    /// As a run: renew the lease
    Heartbeat {
        /// What is done and what is next, such as '3 of 10 files ported'.
        note: Option<String>,
    } -> HeartbeatReply,
    Declaration::new("heartbeat", Runs, Writes).post("/run/heartbeat")
        .tool(Tool::new("kanban_heartbeat", &["note"],
            "Report progress and renew your run's lease. Call it after each step, and before a long one: a run \
             whose lease ends loses its task. The result has your unread messages."))
        => heartbeat;

    /// As a run: hand in the result
    Submit {
        /// What you did, and the evidence that it works. Later tasks read this.
        summary: Option<String>,
        /// The result for programs, such as {"tests_passed": 12}.
        data: Option<serde_json::Value>,
        /// Files inside your workspace to keep with the result. Relative paths start there.
        #[serde(default)]
        artifacts: Vec<PathBuf>,
    } -> RunView,
    Declaration::new("submit", Runs, Dispatches)
        .route(Route { without: &["artifacts"], ..Route::new("POST", "/run/submit") })
        .tool(Tool::new("kanban_complete", &["summary", "metadata=data", "artifacts"],
            "Hand in your result, once the work is finished and you have checked it. This ends your run, so \
             make every edit and commit first. The result may still be verified or reviewed."))
        => perform_submit;

    /// As a run: block the task
    BlockRun {
        /// What must be decided or done, in one sentence.
        reason: String,
    } -> RunView,
    Declaration::new("block", Runs, Dispatches).post("/run/block")
        .tool(Tool::new("kanban_block", &["reason"],
            "Set your task aside because a person must act, such as by granting access. This ends your run, so \
             first put what you found in kanban_comment. If an answer would let you go on, use kanban_ask."))
        => block_run;

    /// As a run: give the task back
    Release {
        /// Why, for the next attempt.
        reason: String,
    } -> RunView,
    Declaration::new("release", Runs, Dispatches).post("/run/release")
        .tool(Tool::new("kanban_release", &["reason"],
            "Give your task back to be tried again later, when something that will pass is in the way. This \
             ends your run, and counts no failure."))
        => |input, client| end::<Self>(client, |changed| Request::Release { reason: input.reason, changed });

    /// As a run: say that the work has failed
    Fail {
        /// What went wrong, for the next attempt and for the operator.
        reason: String,
    } -> RunView,
    Declaration::new("fail", Runs, Dispatches).post("/run/fail")
        .tool(Tool::new("kanban_fail", &["reason"],
            "Say that you tried and could not do the work. This ends your run, and counts as a failed attempt."))
        => |input, client| end::<Self>(client, |changed| Request::Fail { reason: input.reason, changed });

    /// As a run: ask the task's owner
    Ask {
        /// The question with its options, for a reader who has not seen your work.
        text: String,
    } -> Question,
    Declaration::new("ask", Runs, Dispatches).post("/run/ask")
        .tool(Tool::new("kanban_ask", &["question=text"],
            "Ask your task's owner instead of guessing. It records the question and returns at once; do what \
             `next` in the result says. Your lease stands still meanwhile. One question is open at a time."))
        => ask;

    /// As a run: add files to those that the task holds
    Lock {
        /// Files, not folders. They need not exist. Relative paths start in your workspace.
        paths: Vec<String>,
    } -> TaskView,
    Declaration::new("lock", Runs, Writes)
        .tool(Tool::new("kanban_lock", &["paths"],
            "Lock more files before you edit them. All are taken or none, and a refusal names the holder. The \
             locks are freed when your run ends."))
        => lock;

    /// As a run: report what was spent since the last report
    Usage {
        tokens: Option<u64>,
        cost_usd: Option<Dollars>,
    } -> RunView,
    Declaration::new("usage", Runs, Dispatches).post("/run/usage") => usage;

    /// As a run that has the turn at an effect: record that it is about to cause it, unless the state says otherwise
    Intend {
        name: String,
        #[serde(default)]
        repeatable: bool,
    } -> Option<EffectState>,
    Declaration::new("intend", Runs, Writes) => intend;

    /// As a run: record how an effect went
    RecordEffect {
        name: String,
        #[schemars(with = "serde_json::Value")]
        outcome: EffectOutcome,
    } -> (),
    Declaration::new("recordEffect", Runs, Writes) => record_effect;
}

/// A run, with the messages that it has not acknowledged.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Heartbeat")]
pub struct HeartbeatReply {
    #[serde(flatten)]
    pub run: RunView,
    pub messages: Vec<Message>,
    pub messages_left_out: usize,
}

fn heartbeat(input: Heartbeat, client: &mut Client) -> Result<HeartbeatReply> {
    if let Some(heartbeats::Reply { run, messages, messages_left_out }) =
        client.relay_heartbeat(input.note.as_deref())
    {
        return Ok(HeartbeatReply { run: run.into(), messages, messages_left_out });
    }
    let id = Heartbeat::write(client, &Request::Heartbeat { note: input.note })?.run()?;
    // The write has just recorded whatever was due.
    client.open()?.board.read(|tx| {
        let run = tx.run(id)?;
        let (messages, messages_left_out) = messages::messages_for(tx, &run.actor)?;
        Ok(HeartbeatReply { messages, messages_left_out, run: run.into() })
    })
}

fn perform_submit(input: Submit, client: &mut Client) -> Result<RunView> {
    let Submit { summary, data, artifacts: paths } = input;
    let submit = |client: &mut Client, artifacts| {
        let result = Submission { summary, data, artifacts };
        end::<Submit>(client, |changed| Request::Submit { result, changed })
    };
    if paths.is_empty() {
        return submit(client, Vec::new());
    }
    client.speak_for_a_run()?;
    let (run, within) = (client.own_run()?.id, client.workspace()?);
    let (folder, secrets) = (client.home.artifacts(run), logs::Secrets::new(client.secrets.clone()));
    let copies = client.retrying(|_| Copies::make(&folder, &paths, within.as_deref(), &secrets))?;
    client.retrying(|client| copies.upload(&mut client.open()?.board, run))?;
    let submitted = submit(client, copies.artifacts.clone());
    // The board has the last word, since even a write that reports failure may have been made.
    let stored =
        client.read(|tx| tx.run(run)).map_or_else(|_| copies.artifacts.clone(), |run| run.result.artifacts);
    copies.keep(&stored);
    submitted
}

fn block_run(input: BlockRun, client: &mut Client) -> Result<RunView> {
    end::<BlockRun>(client, |changed| Request::Block { task: None, reason: input.reason, changed })
}

/// Ends the caller's run, with the request that `request` makes of the files that it changed.
fn end<O: Operation>(
    client: &mut Client,
    request: impl FnOnce(Option<Vec<File>>) -> Request,
) -> Result<RunView> {
    client.speak_for_a_run()?;
    let changed = client.changed_files();
    let id = O::write(client, &request(changed))?.run()?;
    let run = client.read(|tx| tx.run(id))?;
    client.forget_baseline(&run);
    Ok(run.into())
}

fn ask(input: Ask, client: &mut Client) -> Result<Question> {
    // Asking the same again gives the earlier question, which may have its answer by now.
    ShowQuestion { question: input.record(client)? }.perform(client)
}

impl Ask {
    /// Asks, and leaves any answer uncollected.
    pub fn record(self, client: &mut Client) -> Result<QuestionId> {
        Self::write(client, &Request::Ask { text: self.text })?.question()
    }
}

fn lock(input: Lock, client: &mut Client) -> Result<TaskView> {
    client.speak_for_a_run()?;
    client.collect_exits()?;
    let files = client.resolve_files(&input.paths)?;
    let run = Lock::write(client, &Request::Lock { files })?.run()?;
    client.take_baseline(run)?;
    client.read(|tx| view::task_view(tx, tx.run(run)?.task))
}

fn usage(input: Usage, client: &mut Client) -> Result<RunView> {
    if input.tokens.is_none() && input.cost_usd.is_none() {
        return Code::InvalidInput.fail("give `tokens`, `cost_usd` or both");
    }
    let spent = Spend { tokens: input.tokens.unwrap_or(0), cost_usd: input.cost_usd.unwrap_or_default() };
    let id = Usage::write(client, &Request::Usage { spent })?.run()?;
    let run = client.read(|tx| tx.run(id))?;
    // This very report may have spent the budget.
    run.require_live().map(|()| run.into())
}

fn intend(Intend { name, repeatable }: Intend, client: &mut Client) -> Result<Option<EffectState>> {
    let answer = client.write_unkeyed(&Request::Intend { name, repeatable })?;
    Ok(if let Answer::Effect(state) = answer { Some(state) } else { None })
}

fn record_effect(RecordEffect { name, outcome }: RecordEffect, client: &mut Client) -> Result<()> {
    client.write_unkeyed(&Request::RecordOutcome { name, outcome })?;
    client.receipt = Some(Receipt::default());
    Ok(())
}
