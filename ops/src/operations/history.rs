//! What has happened: runs and events.

use std::collections::BTreeMap;

use board::store::EventQuery;
use board::view::{RunView, recent, replay, report};
use board::{Code, Event, EventData, Name, Result, RunId, Span, TaskId, Time, text};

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

    /// The latest events of some kinds, newest first
    ListRecentEvents {
        /// Any of these kinds, with commas between
        kind: Vec<String>,
        /// A time, or a duration before now: 24h
        since: Option<Since>,
        /// How many: 50, and at most 500
        #[schemars(range(min = 1, max = 500))]
        limit: Option<usize>,
    } -> RecentEvents,
    Declaration::read("listRecentEvents").get("/events/recent") => list_recent_events;

    /// The events since a time, each with the state and the holders that it left its task with
    ShowReplay {
        /// A time, or a duration before now: 24h
        since: Option<Since>,
    } -> replay::Replay,
    Declaration::read("replay").get("/replay")
        => |input, client| client.read(|tx| replay::replay(tx, or_a_day_ago(input.since)));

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
        /// Only this profile's or member's
        profile: Option<Name>,
        /// Only those that failed, expired, blocked their task, or had their result turned down by `verify`
        #[serde(default)]
        failed: bool,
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

fn or_a_day_ago(since: Option<Since>) -> Time {
    since.unwrap_or(Span::hours(24).into()).0
}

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
pub struct RecentEvents {
    pub events: Vec<TitledEvent>,
    /// Earlier ones may have been left out.
    pub truncated: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct TitledEvent {
    #[serde(flatten)]
    pub event: EventView,
    /// That of its task.
    pub title: Option<String>,
}

fn list_recent_events(input: ListRecentEvents, client: &mut Client) -> Result<RecentEvents> {
    let kinds: Vec<&str> = input.kind.iter().map(String::as_str).collect();
    if let Some(unknown) = kinds.iter().find(|kind| !EventData::KINDS.contains(kind)) {
        let hint = text::suggest(unknown, EventData::KINDS.iter().copied());
        return Code::InvalidInput
            .fail(format!("there is no kind of event {}; {hint}", text::quote(unknown)));
    }
    client.read(|tx| {
        let found = recent::events(tx, &kinds, or_a_day_ago(input.since), None, input.limit.unwrap_or(50))?;
        let titled = |event: Event| {
            let title =
                event.task.map(|id| tx.find_task(id)).transpose()?.flatten().map(|task| task.spec.title);
            Ok(TitledEvent { title, event: EventView { sentence: event.sentence(), event } })
        };
        let events = found.events.into_iter().map(titled).collect::<Result<_>>()?;
        Ok(RecentEvents { events, truncated: found.complete_since.is_some() })
    })
}

#[derive(Serialize, JsonSchema)]
pub struct RunPage {
    pub runs: Vec<OpenRun>,
    pub truncated: bool,
    /// If failures may have been left out too, the time from which none was.
    pub failures_since: Option<Time>,
}

fn list_runs(input: ListRuns, client: &mut Client) -> Result<RunPage> {
    let (since, limit) = (or_a_day_ago(input.since), input.limit.unwrap_or(500));
    let wanted = recent::Runs { since, actor: input.profile.as_ref(), only_failures: input.failed, limit };
    client.read(|tx| {
        let mut found = BTreeMap::new();
        let left_out = wanted.visit(tx, |run| {
            found.insert(run.id, OpenRun::of(tx, run).map(|it| OpenRun { run: slim(it.run), ..it })?);
            Ok(())
        })?;
        Ok(RunPage {
            runs: found.into_values().rev().collect(),
            truncated: left_out.some,
            failures_since: left_out.failures_before,
        })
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
