//! The tools that only an agent has: getting a run, and steering the tasks that it owns.

use board::{Code, Request, Result};
use serde_json::{Value, json};

use super::call::{Call, with_next};
use super::tool::Kind::{Flag, Integer, Text, Texts};
use super::tool::{Effect, Parameter, Tool};
use crate::commands;

const TASK: Parameter = Integer.required("task_id", "The task.");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "kanban_claim",
        about: "Take a task, with its file locks, and start a run on it. It does not wait: with no task for you, the \
                error is nothing_to_claim. The operator must have enrolled you.",
        agents_only: true,
        effect: Effect::Writes,
        parameters: &[
            Integer.optional("task_id", "Leave it out for the best task that you may take."),
            Text.optional(
                "lease",
                "How long the run lasts after your latest write, such as '1h'. The default is 15m.",
            ),
        ],
        act: claim,
    },
    Tool {
        name: "kanban_open",
        about: "Announce work of your own and lock its files, before your first edit. If somebody holds one of \
                them it is refused, and nothing is published. Finish with kanban_complete, or give up with \
                kanban_release. It needs no enrolment.",
        agents_only: true,
        effect: Effect::Writes,
        parameters: &[
            Text.required("objective", "What you are about to do, in one line."),
            Texts.optional("files", "The files that you will edit or create; not folders."),
            Text.optional("body", "More about it."),
            Texts.optional("labels", "Labels to find it by."),
            Text.optional("lease", "How long the locks last after your latest write. The default is 2h."),
        ],
        act: open,
    },
    Tool {
        name: "kanban_locks",
        about: "List the files that are locked, and who holds each.",
        agents_only: true,
        effect: Effect::Reads,
        parameters: &[],
        act: |call| Ok(json!({ "locks": call.printed(|session| commands::Locks {}.run(session))? })),
    },
    Tool {
        name: "kanban_attend",
        about: "Say that you are still here. An agent that has written nothing for a while (15 minutes by default) \
                is stale: it cannot claim or own new tasks, and others may adopt those that it owns.",
        agents_only: true,
        effect: Effect::Writes,
        parameters: &[],
        act: |call| {
            call.session.write_quietly(&Request::Attend)?;
            let caller = call.session.caller()?;
            call.session
                .read(|tx| Ok(json!({ "name": tx.name_of(&caller)?, "stale_after": tx.fleet.agent_ttl })))
        },
    },
    Tool {
        name: "kanban_answer",
        about: "Answer a question on a task that you own, which lets its worker go on.",
        agents_only: true,
        effect: Effect::Writes,
        parameters: &[
            Integer.required("question_id", "Its id, from kanban_inbox."),
            Text.optional("answer", "Your answer."),
            Flag.optional("accept", "Make the operator's proposal your answer, in place of `answer`."),
        ],
        act: answer,
    },
    Tool {
        name: "kanban_close",
        about: "Accept the results of your task in review, after reading them with kanban_show. Tasks that come after \
                it can then start. A result is never reopened: for more work, create another task.",
        agents_only: true,
        effect: Effect::Writes,
        parameters: &[TASK],
        act: |call| call.decide(&Request::Close { task: call.arguments.required("task_id")? }),
    },
    Tool {
        name: "kanban_resolve",
        about: "Record what was done about a review note. A task cannot be closed while one is open.",
        agents_only: true,
        effect: Effect::Writes,
        parameters: &[
            Integer.required("comment_id", "The note's id, from kanban_show."),
            Text.required("text", "What was done about it."),
        ],
        act: |call| {
            let given = &call.arguments;
            call.decide(&Request::Resolve {
                comment: given.required("comment_id")?,
                text: given.required_text("text")?,
            })
        },
    },
    Tool {
        name: "kanban_unblock",
        about: "Let a blocked task of yours go on, once its reason is dealt with. Its count of failures starts again.",
        agents_only: true,
        effect: Effect::Writes,
        parameters: &[TASK, Text.optional("note", "Your decision, for the next run.")],
        act: |call| {
            let given = &call.arguments;
            call.decide(&Request::Unblock { task: given.required("task_id")?, note: given.text("note") })
        },
    },
    Tool {
        name: "kanban_adopt",
        about: "Become the owner of a task whose owner is stale or retired.",
        agents_only: true,
        effect: Effect::Writes,
        parameters: &[TASK],
        act: |call| call.decide(&Request::Adopt { task: call.arguments.required("task_id")? }),
    },
    Tool {
        name: "kanban_cancel",
        about: "Cancel for good a task that you own, or one that you created and nobody has claimed.",
        agents_only: true,
        effect: Effect::Destroys,
        parameters: &[
            TASK,
            Flag.optional("force", "Stop its worker, if it has one."),
            Flag.optional(
                "cascade",
                "Cancel the tasks that come after it too. Without this they are blocked.",
            ),
        ],
        act: |call| {
            let given = &call.arguments;
            let (force, cascade) = (given.flag("force"), given.flag("cascade"));
            let command = commands::Cancel { id: given.required("task_id")?, force, cascade };
            call.printed(|session| command.run(session))
        },
    },
];

fn claim(call: &mut Call) -> Result<Value> {
    let given = &call.arguments;
    let command = commands::Claim {
        id: given.parsed("task_id")?,
        lease: given.parsed("lease")?,
        wait: false,
        timeout: None,
    };
    let next = "Read the task with kanban_show, and call kanban_heartbeat after each step. Finish with \
                kanban_complete, kanban_block or kanban_release.";
    call.printed(|session| command.run(session)).map(|grant| granted(grant, next))
}

fn open(call: &mut Call) -> Result<Value> {
    let given = &call.arguments;
    let command = commands::Open {
        objective: given.required_text("objective")?,
        files: given.texts("files").unwrap_or_default(),
        body: given.text("body"),
        labels: given.texts("labels"),
        lease: given.parsed("lease")?,
    };
    let next = "Edit only these files; kanban_lock adds more. Finish with kanban_complete, which frees them.";
    call.printed(|session| command.run(session)).map(|grant| granted(grant, next))
}

/// The server finds a run by its task, so the token stays out of the model's transcript.
fn granted(mut grant: Value, next: &str) -> Value {
    grant.as_object_mut().map(|fields| fields.shift_remove("token"));
    with_next(grant, next)
}

fn answer(call: &mut Call) -> Result<Value> {
    let given = &call.arguments;
    let (question, text) = (given.required("question_id")?, given.text("answer"));
    if text.is_some() == given.flag("accept") {
        return Code::InvalidInput.fail("give either `answer`, or `accept` as true");
    }
    call.printed(|session| commands::give_answer(session, question, text))
}
