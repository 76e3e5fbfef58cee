//! The tools with which a run reports on its own task.

use std::path::PathBuf;

use board::{Answer, Caller, Request, Result};
use serde_json::{Value, json};

use super::call::{Call, with_next};
use super::tool::Kind::{Integer, Object, Text, Texts};
use super::tool::{Effect, Parameter, Tool};
use crate::{announce, commands};

const OWN_TASK: Parameter =
    Integer.optional("task_id", "Your own task. Needed only if you are working on several.");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "kanban_heartbeat",
        about: "Report progress and renew your run's lease. Call it after each step, and before a long one: a \
                run whose lease ends loses its task. The result has your unread messages.",
        agents_only: false,
        effect: Effect::Writes,
        parameters: &[
            Text.optional("note", "What is done and what is next, such as '3 of 10 files ported'."),
            OWN_TASK,
        ],
        act: heartbeat,
    },
    Tool {
        name: "kanban_complete",
        about: "Hand in your result, once the work is finished and you have checked it. This ends your run, so \
                make every edit and commit first. The result may still be verified or reviewed.",
        agents_only: false,
        effect: Effect::Writes,
        parameters: &[
            Text.optional("summary", "What you did, and the evidence that it works. Later tasks read this."),
            Object.optional("metadata", "The result for programs, such as {\"tests_passed\": 12}."),
            Texts.optional(
                "artifacts",
                "Files inside your workspace to keep with the result. Relative paths start there.",
            ),
            OWN_TASK,
        ],
        act: complete,
    },
    Tool {
        name: "kanban_block",
        about: "Set your task aside because a person must act, such as by granting access. This ends your run, so \
                first put what you found in kanban_comment. If an answer would let you go on, use kanban_ask.",
        agents_only: false,
        effect: Effect::Writes,
        parameters: &[Text.required("reason", "What must be decided or done, in one sentence."), OWN_TASK],
        act: block,
    },
    Tool {
        name: "kanban_ask",
        about: "Ask your task's owner instead of guessing. It records the question and returns at once; do what \
                `next` in the result says. Your lease stands still meanwhile. One question is open at a time.",
        agents_only: false,
        effect: Effect::Writes,
        parameters: &[
            Text.required(
                "question",
                "The question with its options, for a reader who has not seen your work.",
            ),
            OWN_TASK,
        ],
        act: ask,
    },
    Tool {
        name: "kanban_release",
        about: "Give your task back to be tried again later, when something that will pass is in the way. This \
                ends your run, and counts no failure.",
        agents_only: false,
        effect: Effect::Writes,
        parameters: &[Text.required("reason", "Why, for the next attempt."), OWN_TASK],
        act: release,
    },
    Tool {
        name: "kanban_lock",
        about: "Lock more files before you edit them. All are taken or none, and a refusal names the holder. The \
                locks are freed when your run ends.",
        agents_only: false,
        effect: Effect::Writes,
        parameters: &[
            Texts.required(
                "paths",
                "Files, not folders. They need not exist. Relative paths start in your workspace.",
            ),
            OWN_TASK,
        ],
        act: lock,
    },
];

fn heartbeat(call: &mut Call) -> Result<Value> {
    call.enter_run()?;
    let command = commands::Heartbeat { note: call.arguments.text("note") };
    let view = call.printed(|session| command.run(session))?;
    Ok(if view["messages"] == json!([]) {
        view
    } else {
        with_next(view, "Read `messages`, and call kanban_ack for each.")
    })
}

fn complete(call: &mut Call) -> Result<Value> {
    let run = call.enter_run()?;
    let (summary, data) = (call.arguments.text("summary"), call.arguments.data("metadata"));
    let paths = call.arguments.texts("artifacts").unwrap_or_default();
    let workspace = (!paths.is_empty()).then(|| call.workspace(&run)).transpose()?;
    let paths: Vec<PathBuf> = paths.into_iter().map(PathBuf::from).collect();
    let view =
        call.printed(|session| commands::hand_in(session, summary, data, &paths, workspace.as_deref()))?;
    Ok(ended(view))
}

fn block(call: &mut Call) -> Result<Value> {
    call.enter_run()?;
    let reason = call.arguments.required_text("reason")?;
    let request = |changed| Request::Block { task: None, reason, changed };
    call.printed(|session| announce::ending(session, request)).map(ended)
}

fn release(call: &mut Call) -> Result<Value> {
    call.enter_run()?;
    let reason = call.arguments.required_text("reason")?;
    call.printed(|session| announce::ending(session, |changed| Request::Release { reason, changed }))
        .map(ended)
}

fn ended(run: Value) -> Value {
    let next = if run["pulled"] == true {
        "This run is over. Do no more work on this task, or on its files."
    } else {
        "Your run is over. Change nothing more, and end your turn now."
    };
    with_next(run, next)
}

fn ask(call: &mut Call) -> Result<Value> {
    call.enter_run()?;
    let request = Request::Ask { text: call.arguments.required_text("question")? };
    let session = &mut call.session;
    let answer = session.write(&request)?;
    let Answer::Question(id) = answer else { return call.printed(|session| session.report(&answer)) };
    let (run, question) = session.read(|tx| tx.question_with_run(id))?;
    let next = if question.answer.is_some() {
        session.write_unkeyed(&Caller::Run(run.token), &Request::Collect { question: id })?;
        "The reply is in `answer`. Carry on with the task."
    } else if run.pulled {
        "There is no answer yet. Your run and its locks are kept meanwhile. Later, call kanban_ask again with \
         exactly the same question: once it is answered, that returns the answer."
    } else {
        "Your question is recorded. End your turn now: do not wait, guess, or call kanban_complete or \
         kanban_block. You will be started again, in this workspace, with the answer."
    };
    Ok(with_next(json!(question), next))
}

fn lock(call: &mut Call) -> Result<Value> {
    let run = call.enter_run()?;
    let workspace = call.workspace(&run)?;
    let paths = call.arguments.texts("paths").unwrap_or_default();
    let paths = paths.iter().map(|path| workspace.join(path).to_string_lossy().into_owned()).collect();
    call.printed(|session| commands::Lock { paths }.run(session))
}
