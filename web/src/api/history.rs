//! What has happened: runs and events.

use std::collections::BTreeMap;

use axum::response::Response;
use board::store::{EventQuery, RunQuery};
use board::view::RunView;
use board::{Answer, Event, Result, Run, RunId, TaskId, text};
use ops::input::parse_since;
use ops::status::OpenRun;
use serde::Serialize;
use serde_json::json;

use crate::call::Call;
use crate::reply::json;

/// Small, since a run may hold megabytes of summary and data.
const PAGE: usize = 32;
const EXCERPT_BYTES: usize = 200;

/// An event, with what it means in words.
#[derive(Serialize)]
pub struct Told<'a> {
    #[serde(flatten)]
    event: &'a Event,
    sentence: String,
}

impl<'a> From<&'a Event> for Told<'a> {
    fn from(event: &'a Event) -> Self {
        Self { sentence: event.sentence(), event }
    }
}

pub fn events(call: &mut Call<'_>) -> Result<Response> {
    let given = &call.parameters;
    let task: Option<TaskId> = given.optional("task")?;
    let after = given.number("after", 0..=u64::MAX)?.unwrap_or(0);
    let limit = given.count("limit", 200, 2000)?;
    let (mut events, last_seq) = call.opened.read(|tx| {
        task.map(|id| tx.task(id)).transpose()?;
        Ok((tx.events(&EventQuery { after, task, limit: limit + 1 })?, tx.last_seq()?))
    })?;
    let next = (events.len() > limit).then(|| events[limit - 1].seq);
    events.truncate(limit);
    json(
        &json!({ "events": events.iter().map(Told::from).collect::<Vec<_>>(), "next": next, "last_seq": last_seq }),
    )
}

pub fn run(call: &mut Call<'_>) -> Result<Response> {
    super::show(call, &Answer::Run(call.id()?))
}

/// The open runs, however old, and then the latest that were at work since a time.
pub fn runs(call: &mut Call<'_>) -> Result<Response> {
    let since = parse_since(call.parameters.text("since").unwrap_or("24h"))?;
    let limit = call.parameters.count("limit", 500, 5000)?;
    call.opened.read(|tx| {
        let (mut found, mut truncated) = (BTreeMap::new(), false);
        let (mut page, mut before) = (tx.runs(&RunQuery::Open)?, RunId(u64::MAX));
        loop {
            for run in page.into_iter().rev() {
                if found.contains_key(&run.id) {
                    continue;
                }
                truncated = found.len() == limit;
                if truncated {
                    break;
                }
                found.insert(run.id, OpenRun { title: tx.task(run.task)?.spec.title, run: slim(run) });
            }
            page = tx.runs(&RunQuery::Before { run: before, last: PAGE })?;
            before = page.first().map_or(before, |run| run.id);
            page.retain(|run| run.ended_at.is_none_or(|end| end >= since));
            if truncated || page.is_empty() {
                return json(
                    &json!({ "runs": found.values().rev().collect::<Vec<_>>(), "truncated": truncated }),
                );
            }
        }
    })
}

fn slim(run: Run) -> RunView {
    let run = RunView::from(run);
    let clip = |whole: Option<String>| whole.map(|whole| text::clip(&whole, EXCERPT_BYTES).into_owned());
    RunView {
        detail: clip(run.detail),
        note: clip(run.note),
        summary: clip(run.summary),
        data: None,
        changed: None,
        artifacts: Vec::new(),
        ..run
    }
}
