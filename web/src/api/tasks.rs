//! Publishing, reading and deciding about tasks.

use axum::response::Response;
use board::store::TaskFilter;
use board::{Answer, Code, Draft, Name, Request, Result, TaskId};
use ops::input::{origin, parse_state};
use ops::repositories::check_drafts;
use serde_json::{Value, json};

use super::{body, decide, show};
use crate::call::{Call, fields};
use crate::reply::json;

pub fn list(call: &mut Call<'_>) -> Result<Response> {
    let given = &call.parameters;
    let filter = TaskFilter {
        states: given
            .list("state")
            .map(parse_state)
            .collect::<Result<std::collections::BTreeSet<_>>>()?
            .into_iter()
            .collect(),
        profile: given.optional("profile")?,
        labels: given.list("label").map(str::to_owned).collect(),
        schedule: given.optional("schedule")?,
        search: given.optional("search")?,
        with_archived: given.flag("archived")?,
        before: given.optional("before")?,
        limit: given.count("limit", 50, 1000)?,
    };
    let page = call.opened.read(|tx| ops::page(tx, &filter))?;
    let next = page.tasks.last().filter(|_| page.more).map(|task| task.id);
    json(&json!({ "tasks": page.tasks, "next": next }))
}

fn draft(object: Value) -> Result<Draft> {
    let mut draft: Draft = fields(object)?;
    draft.dir = draft.dir.as_deref().map(profiles::file::expand_home);
    for file in draft.files.iter_mut().flatten() {
        *file = ops::home::resolve_file(&file.key())?;
    }
    Ok(draft)
}

pub fn publish(call: &mut Call<'_>) -> Result<Response> {
    call.refuse_ended_run()?;
    let given = call.json()?;
    let many = given.is_array();
    let drafts = if let Value::Array(rows) = given {
        board::limits::HTTP_TASKS.check(rows.len())?;
        let row = |(index, row): (usize, Value)| {
            let place = format!("task {}", index + 1);
            Ok(Draft { place: Some(place.clone()), ..draft(row).map_err(|error| error.within(place))? })
        };
        rows.into_iter().enumerate().map(row).collect::<Result<Vec<_>>>()?
    } else {
        let mut draft = draft(given)?;
        // As with `add --key`, so that either can repeat the other.
        draft.key = draft.key.or_else(|| call.key.take());
        vec![draft]
    };
    if drafts.is_empty() {
        return Code::InvalidInput.fail("the array holds no tasks");
    }
    check_drafts(call.opened, &drafts, None)?;
    let answer = call.write(&Request::Publish { origin: origin(&drafts)?, drafts })?;
    match answer.tasks() {
        &[task] if !many => show(call, &Answer::Task(task)),
        _ => show(call, &answer),
    }
}

pub fn detail(call: &mut Call<'_>) -> Result<Response> {
    let id = call.id()?;
    json(&call.opened.read(|tx| tx.task_detail(id))?)
}

pub fn edit(call: &mut Call<'_>) -> Result<Response> {
    call.refuse_ended_run()?;
    let (task, changes) = (call.id()?, [draft(call.json()?)?]);
    check_drafts(call.opened, &changes, Some(task))?;
    let (origin, [changes]) = (origin(&changes)?, changes);
    decide(call, &Request::Edit { task, changes: Box::new(changes), origin })
}

pub fn why(call: &mut Call<'_>) -> Result<Response> {
    json(&call.opened.why(Some(call.id()?))?)
}

pub fn brief(call: &mut Call<'_>) -> Result<Response> {
    let task: TaskId = call.id()?;
    json(&json!({ "task": task, "brief": call.opened.brief(task)? }))
}

/// A decision that needs nothing but the task.
pub fn plain(call: &mut Call<'_>, request: fn(TaskId) -> Request) -> Result<Response> {
    body!(call;);
    about(call, request)
}

/// Answers with the task in the path, whatever else the write changed.
fn about(call: &mut Call<'_>, request: impl FnOnce(TaskId) -> Request) -> Result<Response> {
    let task = call.id()?;
    call.write(&request(task))?;
    show(call, &Answer::Task(task))
}

pub fn reassign(call: &mut Call<'_>) -> Result<Response> {
    body!(call; profile: Name);
    about(call, |task| Request::Reassign { task, profile })
}

pub fn unblock(call: &mut Call<'_>) -> Result<Response> {
    body!(call; note: Option<String>);
    about(call, |task| Request::Unblock { task, note })
}

pub fn block(call: &mut Call<'_>) -> Result<Response> {
    body!(call; reason: String);
    about(call, |task| Request::Block { task: Some(task), reason, changed: None })
}

pub fn cancel(call: &mut Call<'_>) -> Result<Response> {
    body!(call; #[serde(default)] force: bool, #[serde(default)] cascade: bool);
    about(call, |task| Request::Cancel { task, force, cascade })
}

pub fn complete(call: &mut Call<'_>) -> Result<Response> {
    body!(call; summary: String);
    about(call, |task| Request::Complete { task, summary })
}

pub fn effect(call: &mut Call<'_>) -> Result<Response> {
    body!(call; name: String, happened: bool);
    call.refuse_ended_run()?;
    let _turn = call.opened.hold_effect(call.id()?, &name)?;
    about(call, |task| Request::Effect { task, name, happened })
}

pub fn comment(call: &mut Call<'_>) -> Result<Response> {
    body!(call; text: String, #[serde(default)] review: bool);
    let answer = call.write_quietly(&Request::Comment { task: Some(call.id()?), text, review })?;
    show(call, &answer)
}

pub fn resolve(call: &mut Call<'_>) -> Result<Response> {
    body!(call; text: String);
    decide(call, &Request::Resolve { comment: call.id()?, text })
}

pub fn answer(call: &mut Call<'_>) -> Result<Response> {
    body!(call; text: Option<String>, #[serde(default)] accept: bool);
    if accept == text.is_some() {
        return Code::InvalidInput
            .fail("give either `text`, or `accept: true` to take the operator's proposal");
    }
    decide(call, &Request::Answer { question: call.id()?, text })
}
