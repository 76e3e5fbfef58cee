//! The tools that runs and agents share: reading the board, publishing, comments and messages.

use board::inbox::ItemKind;
use board::store::TaskFilter;
use board::{After, Caller, Code, Draft, Request, Result, TaskId, Tx};
use serde_json::{Value, json};

use super::call::Call;
use super::tool::Kind::{Flag, Integer, Integers, Text, Texts};
use super::tool::{Effect, Parameter, Tool};
use crate::commands;

const USUAL_LIST: usize = 20;
const LONGEST_LIST: usize = 50;
const LONGEST_TEXT: u64 = 1 << 20;

const OFFSET: Parameter =
    Integer.optional("offset", "Only if a result was `truncated`: read all its JSON text in pieces, from 0.");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "kanban_show",
        about: "Read a task: its body, its prerequisites' results, its runs with their errors, its thread, and its \
                questions and answers. Call it before you start, and do not repeat what has already failed.",
        agents_only: false,
        effect: Effect::Reads,
        parameters: &[Integer.optional("task_id", "Leave it out for your own task."), OFFSET],
        act: show,
    },
    Tool {
        name: "kanban_artifact",
        about: "Fetch a file that a task's result came with, from whichever host made it. It gives the path of a copy \
                on this host, and the `text` too unless the file is binary or over 1 MiB.",
        agents_only: false,
        effect: Effect::Reads,
        parameters: &[
            Integer.required("task_id", "The task whose result it is."),
            Text.required("name", "The artifact's name, from the brief or kanban_show."),
            Integer.optional("run_id", "Leave it out for the latest result that has it."),
            Integer.optional("nth", "Which of several with this name. The default is 1."),
            OFFSET,
        ],
        act: artifact,
    },
    Tool {
        name: "kanban_list",
        about: "List the newest tasks, without their bodies. Look here before you create one that may exist.",
        agents_only: false,
        effect: Effect::Reads,
        parameters: &[
            Text.optional("assignee", "Only the tasks of this profile or agent."),
            Text.optional("status", "One of waiting, ready, running, blocked, review, done, cancelled."),
            Texts.optional("labels", "Only tasks with these labels."),
            Text.optional("search", "Only tasks with this text in the title or the body."),
            Integer.optional("limit", "How many: 20 unless given, and 50 at most."),
        ],
        act: list,
    },
    Tool {
        name: "kanban_why",
        about: "Learn why a task is not running, and what would change that.",
        agents_only: false,
        effect: Effect::Reads,
        parameters: &[Integer.optional("task_id", "Leave it out for the whole fleet.")],
        act: |call| {
            let command = commands::Why { id: call.arguments.parsed("task_id")? };
            call.printed(|session| command.run(session))
        },
    },
    Tool {
        name: "kanban_comment",
        about: "Add to a task's thread, which people and later runs read: findings, dead ends, decisions. A run may \
                comment on its own task and on its prerequisites. Nobody is asked to reply; for that, use kanban_ask.",
        agents_only: false,
        effect: Effect::Writes,
        parameters: &[
            Integer.optional("task_id", "Leave it out for your own task."),
            Text.required("body", "The comment."),
            Flag.optional(
                "review",
                "Make it a review note, which keeps the task from closing until it is resolved.",
            ),
        ],
        act: |call| {
            let given = &call.arguments;
            let (task, text) = (given.parsed("task_id")?, given.required_text("body")?);
            call.decide(&Request::Comment { task, text, review: given.flag("review") })
        },
    },
    Tool {
        name: "kanban_create",
        about: "Publish a task for another worker, and get its id. It does not wait for that work. The worker knows \
                only the body and the results of the parents, so say what to do and how to tell that it is done.",
        agents_only: false,
        effect: Effect::Writes,
        parameters: &[
            Text.required("title", "One line."),
            Text.optional("assignee", "The profile or agent that should do it."),
            Text.optional("body", "The work, in full."),
            Integers.optional("parents", "Tasks that must be done before it starts. Your own may be one."),
            Integer.optional("priority", "Higher goes first. The default is 0."),
            Text.optional(
                "idempotency_key",
                "Repeating the call with this key gives the same task, even in a retry.",
            ),
            Texts.optional("needs", "Capabilities that its worker must have."),
            Texts.optional("labels", "Labels to find it by."),
            Texts.optional("files", "Files that it will edit, and so locks while it runs."),
            Flag.for_agents(
                "own",
                "Be its owner: you answer its questions, and it is done only when you close it.",
            ),
            Integer.for_agents(
                "runs",
                "How many results it wants, each from a different worker. The default is 1.",
            ),
        ],
        act: create,
    },
    Tool {
        name: "kanban_inbox",
        about: "List what waits for you. Settle each item by its kind: message and message_expired with kanban_ack; \
                and, as an owner, question and proposal with kanban_answer, review with kanban_close, blocked \
                with kanban_unblock or kanban_cancel.",
        agents_only: false,
        effect: Effect::Reads,
        parameters: &[OFFSET],
        act: inbox,
    },
    Tool {
        name: "kanban_send",
        about: "Send a heads-up to one actor, or to every agent. It gives nobody work and expects no reply.",
        agents_only: false,
        effect: Effect::Writes,
        parameters: &[
            Text.optional("to", "An agent, a profile, or 'operator'."),
            Flag.optional("all", "To every enrolled agent, in place of `to`."),
            Text.required("text", "The message."),
            Text.optional("ttl", "How long it waits to be read, such as '4h'. The default is 24h."),
        ],
        act: send,
    },
    Tool {
        name: "kanban_ack",
        about: "Acknowledge a message that you have read, so that it is not shown again.",
        agents_only: false,
        effect: Effect::Writes,
        parameters: &[Integer.required("message_id", "Its id, from kanban_inbox or kanban_heartbeat.")],
        act: |call| {
            let message = call.arguments.required("message_id")?;
            call.session.write_quietly(&Request::Ack { message })?;
            call.session.read(|tx| Ok(json!(tx.message(message)?)))
        },
    },
];

fn show(call: &mut Call) -> Result<Value> {
    let id = match call.arguments.parsed("task_id")? {
        Some(id) => id,
        None => call.enter_run()?.task,
    };
    call.session.read(|tx| {
        let mut view = json!(tx.task_detail(id)?);
        let all = tx.prerequisites(id)?;
        let older = all.len().saturating_sub(LONGEST_LIST);
        view["prerequisites"] =
            all[older..].iter().map(|&(id, _)| hand_off(tx, id)).collect::<Result<_>>()?;
        if older > 0 {
            view["prerequisites_left_out"] = older.into();
        }
        Ok(view)
    })
}

/// What a task leaves for those that come after it.
fn hand_off(tx: &Tx<'_>, id: TaskId) -> Result<Value> {
    let detail = tx.task_detail(id)?;
    let result = tx.task(id)?.results.last().and_then(|id| detail.runs.iter().find(|run| run.id == *id));
    let mut view = json!({
        "id": id,
        "title": detail.task.title,
        "state": detail.task.state,
        "summary": detail.summary,
        "data": result.map(|run| &run.data),
        "artifacts": result.map(|run| &run.artifacts),
        "branch": result.map(|run| &run.branch),
    });
    if let Some(run) = result.filter(|run| tx.here.is_some() && !run.artifacts.is_empty()) {
        view["next"] =
            format!("Those paths are on the host {}; kanban_artifact fetches a file.", run.host).into();
    }
    Ok(view)
}

fn artifact(call: &mut Call) -> Result<Value> {
    let given = &call.arguments;
    let (task, run, name) =
        (given.required("task_id")?, given.parsed("run_id")?, given.required_text("name")?);
    let nth = given.number("nth")?.unwrap_or(1);
    let (run, artifact) = call.session.read(|tx| ops::output::artifact(tx, task, run, &name, nth))?;
    let path = call.session.open()?.fetch_artifact(run, &artifact)?;
    // A model's sandbox may keep it from the home.
    let text = (artifact.size <= LONGEST_TEXT).then(|| std::fs::read_to_string(&path).ok()).flatten();
    Ok(
        json!({ "run": run, "name": name, "size": artifact.size, "path": path.to_string_lossy(), "text": text }),
    )
}

fn list(call: &mut Call) -> Result<Value> {
    let given = &call.arguments;
    let limit = given.number("limit")?.unwrap_or(USUAL_LIST).min(LONGEST_LIST);
    // Prompts written for Hermes Kanban have these two names for `waiting`.
    let state = |status: String| match status.trim() {
        "todo" | "scheduled" => commands::parse_state("waiting"),
        other => commands::parse_state(other),
    };
    let filter = TaskFilter {
        states: given.text("status").map(state).into_iter().collect::<Result<_>>()?,
        profile: given.parsed("assignee")?,
        labels: given.texts("labels").unwrap_or_default(),
        search: given.text("search"),
        limit,
        ..Default::default()
    };
    let ops::Page { mut tasks, more } = call.session.read(|tx| ops::page(tx, &filter))?;
    tasks.reverse();
    Ok(json!({ "tasks": tasks, "more": more }))
}

fn create(call: &mut Call) -> Result<Value> {
    let paths = call.arguments.texts("files");
    let start = match call.session.caller()? {
        Caller::Run(_) if paths.is_some() => call.enter_run().and_then(|run| call.workspace(&run))?,
        Caller::Run(_) | Caller::Agent(_) | Caller::Operator => std::path::PathBuf::new(),
    };
    let resolve = |path: &String| {
        ops::home::resolve_file(&start.join(profiles::file::expand_home(path)).to_string_lossy())
    };
    let given = &call.arguments;
    // There is no command, `verify`, folder or variable here: each would run outside the model's sandbox.
    let draft = Draft {
        title: given.text("title"),
        profile: given.parsed("assignee")?,
        body: given.text("body"),
        after: given.each("parents")?.map(|ids| ids.into_iter().map(After::Task).collect()),
        priority: given.number("priority")?,
        key: given.text("idempotency_key"),
        needs: given.texts("needs"),
        labels: given.texts("labels"),
        files: paths.map(|paths| paths.iter().map(resolve).collect()).transpose()?,
        own: given.flag("own").then_some(true),
        runs: given.number("runs")?,
        ..Draft::default()
    };
    let answer = call.session.write(&Request::Publish { drafts: vec![draft], origin: None })?;
    commands::warn_if_unroutable(&mut call.session, answer.tasks())?;
    call.printed(|session| session.report(&answer))
}

fn inbox(call: &mut Call) -> Result<Value> {
    let caller = call.session.caller()?;
    let all = call.session.read(|tx| tx.inbox(&tx.name_of(&caller)?))?;
    let (unlisted, all): (Vec<_>, Vec<_>) = all.into_iter().partition(|item| item.kind == ItemKind::LeftOut);
    // The newest of each kind in turn, so that a flood of one kind hides no other.
    let kinds = all.chunk_by(|a, b| a.kind == b.kind);
    let mut ranked: Vec<_> = kinds.flat_map(|kind| kind.iter().rev().enumerate()).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut items: Vec<_> = ranked.into_iter().take(LONGEST_LIST).map(|(_, item)| item).collect();
    items.sort_by_key(|item| (item.kind, item.id));
    let left_out = (all.len() - items.len()) as u64 + unlisted.iter().map(|item| item.id).sum::<u64>();
    Ok(json!({ "items": items, "more": left_out > 0, "left_out": left_out }))
}

fn send(call: &mut Call) -> Result<Value> {
    let given = &call.arguments;
    let to = given.parsed("to")?;
    if to.is_some() == given.flag("all") {
        return Code::InvalidInput.fail("give either `to`, or `all` as true");
    }
    call.decide(&Request::Send { to, text: given.required_text("text")?, ttl: given.parsed("ttl")? })
}
