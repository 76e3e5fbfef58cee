//! What a model is told beside an operation's output, and what it is not.

use ops::Operation;
use ops::board::Run;
use ops::operations::{
    Approve, Ask, BlockRun, Claim, FetchArtifact, Heartbeat, ListLocks, Open, Reject, Release, Submit,
};
use serde_json::{Value, json};

use crate::tool::{Role, Tool};

const LONGEST_TEXT: u64 = 1 << 20;

/// `output`, as a model gets it. `run` is the one that the call spoke for.
pub fn for_a_model(tool: &Tool, mut output: Value, run: Option<&Run>, role: Role) -> Value {
    let is = |operations: &[ops::api::Declaration]| {
        operations.iter().any(|one| one.name == tool.entry.declared.name)
    };
    if is(&[ListLocks::DECLARED]) {
        return json!({ "locks": output });
    }
    if is(&[FetchArtifact::DECLARED]) {
        // A model's sandbox may keep it from the home.
        let path = output["path"].as_str().filter(|_| output["size"].as_u64() <= Some(LONGEST_TEXT));
        output["text"] = path.and_then(|path| std::fs::read_to_string(path).ok()).into();
    }
    // The server finds a run by its task, so the token stays out of the model's transcript.
    output.as_object_mut().map(|fields| fields.shift_remove("token"));
    let pulled = run.is_some_and(|run| run.pulled);
    let next = if is(&[Heartbeat::DECLARED]) && output["messages"].get(0).is_some() {
        "Read `messages`, and call kanban_ack for each."
    } else if is(&[Submit::DECLARED, BlockRun::DECLARED, Release::DECLARED]) {
        match pulled {
            true => "This run is over. Do no more work on this task, or on its files.",
            false => "Your run is over. Change nothing more, and end your turn now.",
        }
    } else if is(&[Approve::DECLARED, Reject::DECLARED]) && role == Role::Run {
        "Your review is over. End your turn now."
    } else if is(&[Ask::DECLARED]) {
        after_asking(output["answer"].is_string(), pulled)
    } else if is(&[Claim::DECLARED]) {
        "Read the task with kanban_show, and call kanban_heartbeat after each step. Finish with kanban_complete, \
         kanban_block or kanban_release."
    } else if is(&[Open::DECLARED]) {
        "Edit only these files; kanban_lock adds more. Finish with kanban_complete, which frees them."
    } else {
        return output;
    };
    output["next"] = next.into();
    output
}

fn after_asking(answered: bool, pulled: bool) -> &'static str {
    if answered {
        "The reply is in `answer`. Carry on with the task."
    } else if pulled {
        "There is no answer yet. Your run and its locks are kept meanwhile. Later, call kanban_ask again with \
         exactly the same question: once it is answered, that returns the answer."
    } else {
        "Your question is recorded. End your turn now: do not wait, guess, or call kanban_complete or \
         kanban_block. You will be started again, in this workspace, with the answer."
    }
}
