//! What a run says and asks for.

use std::path::PathBuf;

use board::rules::messages;
use board::view::{self, RunView, TaskView};
use board::{
    Answer, Code, Dollars, EffectOutcome, EffectState, File, Message, Question, QuestionId, Request, Result,
    Spend, Submission,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::messages::ShowQuestion;
use crate::api::{Access, Callers, Declaration, Operation, Route, Tool};
use crate::client::artifacts::Copies;
use crate::client::{Client, Receipt};

/// A run, with the messages that it has not acknowledged.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Heartbeat")]
pub struct HeartbeatReply {
    #[serde(flatten)]
    pub run: RunView,
    pub messages: Vec<Message>,
    pub messages_left_out: usize,
}

/// As a run: renew the lease
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Heartbeat {
    /// What is done and what is next, such as '3 of 10 files ported'.
    pub note: Option<String>,
}

impl Operation for Heartbeat {
    type Output = HeartbeatReply;
    const DECLARED: Declaration =
        Declaration::new("heartbeat", Callers::Runs, Access::Writes).post("/run/heartbeat").tool(Tool::new(
            "kanban_heartbeat",
            &["note"],
            "Report progress and renew your run's lease. Call it after each step, and before a long one: a \
         run whose lease ends loses its task. The result has your unread messages.",
        ));

    fn perform(self, client: &mut Client) -> Result<HeartbeatReply> {
        let id = Self::write(client, &Request::Heartbeat { note: self.note })?.run()?;
        // The write has just recorded whatever was due.
        client.open()?.board.read(|tx| {
            let run = tx.run(id)?;
            let (messages, messages_left_out) = messages::messages_for(tx, &run.actor)?;
            Ok(HeartbeatReply { messages, messages_left_out, run: run.into() })
        })
    }
}

/// As a run: hand in the result
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Submit {
    /// What you did, and the evidence that it works. Later tasks read this.
    pub summary: Option<String>,
    /// The result for programs, such as {"tests_passed": 12}.
    pub data: Option<serde_json::Value>,
    /// Files inside your workspace to keep with the result. Relative paths start there.
    #[serde(default)]
    pub artifacts: Vec<PathBuf>,
}

impl Operation for Submit {
    type Output = RunView;
    const DECLARED: Declaration = Declaration::new("submit", Callers::Runs, Access::Dispatches)
        .route(Route { without: &["artifacts"], ..Route::new("POST", "/run/submit") })
        .tool(Tool::new(
            "kanban_complete",
            &["summary", "metadata=data", "artifacts"],
            "Hand in your result, once the work is finished and you have checked it. This ends your run, so \
         make every edit and commit first. The result may still be verified or reviewed.",
        ));

    fn perform(self, client: &mut Client) -> Result<RunView> {
        let Self { summary, data, artifacts: paths } = self;
        let submit = |client: &mut Client, artifacts| {
            end::<Self>(client, |changed| Request::Submit {
                result: Submission { summary, data, artifacts },
                changed,
            })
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
        let stored = client
            .read(|tx| tx.run(run))
            .map_or_else(|_| copies.artifacts.clone(), |run| run.result.artifacts);
        copies.keep(&stored);
        submitted
    }
}

/// As a run: block the task
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BlockRun {
    /// What must be decided or done, in one sentence.
    pub reason: String,
}

impl Operation for BlockRun {
    type Output = RunView;
    const DECLARED: Declaration = Declaration::new("block", Callers::Runs, Access::Dispatches).post("/run/block").tool(Tool::new("kanban_block", &["reason"], "Set your task aside because a person must act, such as by granting access. This ends your run, so \
         first put what you found in kanban_comment. If an answer would let you go on, use kanban_ask."));

    fn perform(self, client: &mut Client) -> Result<RunView> {
        end::<Self>(client, |changed| Request::Block { task: None, reason: self.reason, changed })
    }
}

/// As a run: give the task back
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Release {
    /// Why, for the next attempt.
    pub reason: String,
}

impl Operation for Release {
    type Output = RunView;
    const DECLARED: Declaration =
        Declaration::new("release", Callers::Runs, Access::Dispatches).post("/run/release").tool(Tool::new(
            "kanban_release",
            &["reason"],
            "Give your task back to be tried again later, when something that will pass is in the way. This \
         ends your run, and counts no failure.",
        ));

    fn perform(self, client: &mut Client) -> Result<RunView> {
        end::<Self>(client, |changed| Request::Release { reason: self.reason, changed })
    }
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

/// As a run: ask the task's owner
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ask {
    /// The question with its options, for a reader who has not seen your work.
    pub text: String,
}

impl Operation for Ask {
    type Output = Question;
    const DECLARED: Declaration =
        Declaration::new("ask", Callers::Runs, Access::Dispatches).post("/run/ask").tool(Tool::new(
            "kanban_ask",
            &["question=text"],
            "Ask your task's owner instead of guessing. It records the question and returns at once; do what \
         `next` in the result says. Your lease stands still meanwhile. One question is open at a time.",
        ));

    fn perform(self, client: &mut Client) -> Result<Question> {
        // Asking the same again gives the earlier question, which may have its answer by now.
        ShowQuestion { question: self.record(client)? }.perform(client)
    }
}

impl Ask {
    /// Asks, and leaves any answer uncollected.
    pub fn record(self, client: &mut Client) -> Result<QuestionId> {
        Self::write(client, &Request::Ask { text: self.text })?.question()
    }
}

/// As a run: add files to those that the task holds
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    /// Files, not folders. They need not exist. Relative paths start in your workspace.
    pub paths: Vec<String>,
}

impl Operation for Lock {
    type Output = TaskView;
    const DECLARED: Declaration = Declaration::new("lock", Callers::Runs, Access::Writes).tool(Tool::new(
        "kanban_lock",
        &["paths"],
        "Lock more files before you edit them. All are taken or none, and a refusal names the holder. The \
         locks are freed when your run ends.",
    ));

    fn perform(self, client: &mut Client) -> Result<TaskView> {
        client.speak_for_a_run()?;
        client.collect_exits()?;
        let files = client.resolve_files(&self.paths)?;
        let run = Self::write(client, &Request::Lock { files })?.run()?;
        client.take_baseline(run)?;
        client.read(|tx| view::task_view(tx, tx.run(run)?.task))
    }
}

/// As a run: report what was spent since the last report
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    pub tokens: Option<u64>,
    pub cost_usd: Option<Dollars>,
}

impl Operation for Usage {
    type Output = RunView;
    const DECLARED: Declaration =
        Declaration::new("usage", Callers::Runs, Access::Dispatches).post("/run/usage");

    fn perform(self, client: &mut Client) -> Result<RunView> {
        if self.tokens.is_none() && self.cost_usd.is_none() {
            return Code::InvalidInput.fail("give `tokens`, `cost_usd` or both");
        }
        let spent = Spend { tokens: self.tokens.unwrap_or(0), cost_usd: self.cost_usd.unwrap_or_default() };
        let id = Self::write(client, &Request::Usage { spent })?.run()?;
        let run = client.read(|tx| tx.run(id))?;
        // This very report may have spent the budget.
        run.require_live().map(|()| run.into())
    }
}

/// As a run that has the turn at an effect: record that it is about to cause it, unless the state says otherwise
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Intend {
    pub name: String,
    #[serde(default)]
    pub repeatable: bool,
}

impl Operation for Intend {
    type Output = Option<EffectState>;
    const DECLARED: Declaration = Declaration::new("intend", Callers::Runs, Access::Writes);

    fn perform(self, client: &mut Client) -> Result<Option<EffectState>> {
        let answer = client.write_unkeyed(
            &client.caller()?,
            &Request::Intend { name: self.name, repeatable: self.repeatable },
        )?;
        Ok(if let Answer::Effect(state) = answer { Some(state) } else { None })
    }
}

/// As a run: record how an effect went
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordEffect {
    pub name: String,
    #[schemars(with = "serde_json::Value")]
    pub outcome: EffectOutcome,
}

impl Operation for RecordEffect {
    type Output = ();
    const DECLARED: Declaration = Declaration::new("recordEffect", Callers::Runs, Access::Writes);

    fn perform(self, client: &mut Client) -> Result<()> {
        client.write_unkeyed(
            &client.caller()?,
            &Request::RecordOutcome { name: self.name, outcome: self.outcome },
        )?;
        client.receipt = Some(Receipt::default());
        Ok(())
    }
}
