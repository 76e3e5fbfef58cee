//! What has happened: runs and events.

use std::collections::BTreeMap;

use board::store::{EventQuery, RunQuery};
use board::view::{RunView, report};
use board::{Event, Result, RunId, Span, TaskId, text};

use crate::api::declaring::*;
use crate::input::Since;
use crate::views::status::OpenRun;

operations! {
    /// A page of events, oldest first
    ListEvents {
        /// The `seq` to start after: 0
        after: Option<u64>,
        /// Only this task's
        task: Option<TaskId>,
        /// How many: 200, and at most 2000
        #[schemars(range(min = 1, max = 2000))]
        limit: Option<usize>,
    } -> EventPage,
    Declaration::read("listEvents").get("/events") => list_events;

    /// What has happened since a time, and what waits for the operator
    MorningReport {
        /// A time, or a duration before now: 12h
        since: Option<Since>,
    } -> report::Report,
    Declaration::read("report").get("/report") => morning_report;

    /// A run
    ShowRun {
        run: RunId,
    } -> RunView,
    Declaration::read("showRun").get("/runs/{id}")
        => |input, client| client.read(|tx| tx.run(input.run)).map(RunView::from);

    /// The open runs and the recent ones, newest first, with long texts cut
    ListRuns {
        /// A time, or a duration before now: 24h
        since: Option<Since>,
        /// How many: 500, and at most 5000
        #[schemars(range(min = 1, max = 5000))]
        limit: Option<usize>,
    } -> RunPage,
    Declaration::read("listRuns").get("/runs") => list_runs;
}

fn morning_report(input: MorningReport, client: &mut Client) -> Result<report::Report> {
    client.collect_exits()?;
    let since = input.since.unwrap_or(Span::hours(12).into()).0;
    let (mut report, is_alone) =
        client.read(|tx| Ok((report::report(tx, since)?, tx.others_present()?.is_empty())))?;
    let daemon = home::find_daemon(&client.home)?.health.cause().filter(|_| is_alone);
    let needs = daemon.map(|cause| report::Need {
        task: None,
        text: cause.message,
        command: cause.fix.unwrap_or_default(),
    });
    report.needs_you.splice(..0, needs);
    Ok(report)
}

/// Small, since a run may hold megabytes of summary and data.
const PAGE: usize = 32;
const EXCERPT_BYTES: usize = 200;

/// An event, with what it means in words.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Event")]
pub struct EventView {
    #[serde(flatten)]
    pub event: Event,
    pub sentence: String,
}

#[derive(Serialize, JsonSchema)]
pub struct EventPage {
    pub events: Vec<EventView>,
    /// If more follow, the `after` that lists them.
    pub next: Option<u64>,
    pub last_seq: u64,
}

fn list_events(input: ListEvents, client: &mut Client) -> Result<EventPage> {
    let (task, after, limit) = (input.task, input.after.unwrap_or(0), input.limit.unwrap_or(200));
    let (events, last_seq) = client.read(|tx| {
        task.map(|id| tx.task(id)).transpose()?;
        Ok((tx.events(&EventQuery { after, task, limit: limit + 1 })?, tx.last_seq()?))
    })?;
    let next = events.iter().take(limit).next_back().filter(|_| events.len() > limit).map(|event| event.seq);
    let events = events.into_iter().take(limit).map(|event| EventView { sentence: event.sentence(), event });
    Ok(EventPage { events: events.collect(), next, last_seq })
}

#[derive(Serialize, JsonSchema)]
pub struct RunPage {
    pub runs: Vec<OpenRun>,
    pub truncated: bool,
}

fn list_runs(input: ListRuns, client: &mut Client) -> Result<RunPage> {
    let (since, limit) = (input.since.unwrap_or(Span::hours(24).into()).0, input.limit.unwrap_or(500));
    client.read(|tx| {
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
                found.insert(run.id, OpenRun::of(tx, run).map(|it| OpenRun { run: slim(it.run), ..it })?);
            }
            page = tx.runs(&RunQuery::Before { run: before, last: PAGE })?;
            before = page.first().map_or(before, |run| run.id);
            page.retain(|run| run.ended_at.is_none_or(|end| end >= since));
            if truncated || page.is_empty() {
                return Ok(RunPage { runs: found.into_values().rev().collect(), truncated });
            }
        }
    })
}

fn slim(run: RunView) -> RunView {
    let clip = |whole: Option<String>| whole.map(|whole| text::clip(&whole, EXCERPT_BYTES).into_owned());
    let (detail, note, summary) = (clip(run.detail), clip(run.note), clip(run.summary));
    RunView {
        detail,
        note,
        summary,
        data: None,
        changed: None,
        artifacts: Vec::new(),
        judgements: Vec::new(),
        ..run
    }
}
