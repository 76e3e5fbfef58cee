//! `/metrics`, for Prometheus.
//!
//! Gauges are read afresh. Runs are folded into the counters once each, so only the first scrape
//! reads the board's history, and later ones read what is new.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use ops::board::store::RunQuery;
use ops::board::{Code, Name, Result, Run, RunId, Span, Time, Tx};
use ops::views::status::{FleetStatus, ProfileStatus};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use tokio::sync::Mutex;

use crate::boards::{Boards, Lane};
use crate::guard::header;

/// Small, since a run may hold megabytes of summary and data.
const PAGE: usize = 16;
const SECONDS: [f64; 13] = [0.005, 0.025, 0.1, 0.5, 1., 5., 15., 60., 300., 900., 3600., 14400., 86400.];
const OUTCOMES: [&str; 7] =
    ["submitted", "rejected", "failed", "expired", "blocked", "released", "cancelled"];

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

#[derive(Default)]
pub struct Metrics(Arc<Mutex<History>>);

struct History {
    newest: RunId,
    /// Runs that have been seen to start, and not yet to end.
    unsettled: BTreeSet<RunId>,
    outcomes: Family<Labels, Counter>,
    waits: Family<Labels, Histogram>,
    durations: Family<Labels, Histogram>,
}

impl Default for History {
    fn default() -> Self {
        let histograms = || Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(SECONDS));
        let (unsettled, outcomes) = Default::default();
        Self { newest: RunId(0), unsettled, outcomes, waits: histograms(), durations: histograms() }
    }
}

fn seconds(span: Span) -> f64 {
    span.millis() as f64 / 1000.0
}

fn of(profile: &Name) -> Labels {
    vec![("profile", profile.to_string())]
}

fn with_outcome(profile: &Name, outcome: &str) -> Labels {
    vec![("profile", profile.to_string()), ("outcome", outcome.into())]
}

/// A gauge for each set of labels, with the sum of its values.
fn gauges(values: impl Iterator<Item = (Labels, f64)>) -> Gauges {
    let gauges = Gauges::default();
    values.for_each(|(labels, value)| _ = gauges.get_or_create(&labels).inc_by(value));
    gauges
}

impl Metrics {
    pub async fn scrape(&self, boards: &Boards, headers: &HeaderMap) -> Result<Response> {
        let mut history = self.0.clone().lock_owned().await;
        let write = move |client: &mut ops::Client| {
            let opened = client.open()?;
            let fleet = opened.status()?;
            // Half a pass would be counted again by the next.
            opened.board.read(|tx| history.catch_up(tx)).inspect_err(|_| *history = History::default())?;
            let (mut registry, mut text) = (Registry::with_prefix("drover"), String::new());
            register_gauges(&mut registry, &fleet);
            history.register(&mut registry, &fleet);
            prometheus_client::encoding::text::encode(&mut text, &registry)
                .map_err(|error| Code::Io.error(format!("cannot write the metrics: {error}")))?;
            Ok(text)
        };
        let text = boards.with(Lane::Read, write).await?;
        let (kind, text) = if header(headers, ACCEPT.as_str())
            .is_some_and(|kinds| kinds.contains("openmetrics"))
        {
            ("application/openmetrics-text; version=1.0.0; charset=utf-8", text)
        } else {
            // The older format differs here only in declaring a counter under its samples' name.
            ("text/plain; version=0.0.4; charset=utf-8", text.replace(" drover_runs ", " drover_runs_total "))
        };
        Ok(([(CONTENT_TYPE, kind)], text).into_response())
    }
}

impl History {
    fn catch_up(&mut self, tx: &Tx<'_>) -> Result<()> {
        for id in std::mem::take(&mut self.unsettled) {
            tx.find_run(id)?.iter().for_each(|run| self.count_end(run));
        }
        let (seen, mut before) = (self.newest, RunId(u64::MAX));
        loop {
            let mut page = tx.runs(&RunQuery::Before { run: before, last: PAGE })?;
            page.retain(|run| run.id > seen);
            let Some(oldest) = page.first() else { return Ok(()) };
            before = oldest.id;
            for run in &page {
                self.newest = self.newest.max(run.id);
                run.waited
                    .iter()
                    .for_each(|&wait| self.waits.get_or_create(&of(&run.actor)).observe(seconds(wait)));
                self.count_end(run);
            }
        }
    }

    fn count_end(&mut self, run: &Run) {
        let Some(end) = run.ended_at.filter(|_| !run.is_open()) else {
            self.unsettled.insert(run.id);
            return;
        };
        let outcome = if run.verified() == Some(false) { "rejected".into() } else { run.state.to_string() };
        self.outcomes.get_or_create(&with_outcome(&run.actor, &outcome)).inc();
        self.durations.get_or_create(&of(&run.actor)).observe(seconds(run.stopwatch.worked_by(end)));
    }

    fn register(&self, registry: &mut Registry, fleet: &FleetStatus) {
        // A series that first appears at 1 shows no increase, so an alert would miss the first failure.
        for profile in &fleet.profiles {
            for outcome in OUTCOMES {
                drop(self.outcomes.get_or_create(&with_outcome(&profile.name, outcome)));
            }
            drop(self.waits.get_or_create(&of(&profile.name)));
            drop(self.durations.get_or_create(&of(&profile.name)));
        }
        registry.register("runs", "Runs that have ended, by outcome", self.outcomes.clone());
        let help = "How long tasks were ready before they were claimed";
        registry.register("queue_wait_seconds", help, self.waits.clone());
        registry.register("run_duration_seconds", "How long runs worked", self.durations.clone());
    }
}

fn register_gauges(registry: &mut Registry, fleet: &FleetStatus) {
    let flag = |set: bool| ConstGauge::new(i64::from(set));
    let daemon = &fleet.daemon;
    let up = flag(daemon.running && !daemon.stalled);
    registry.register("daemon_up", "Whether a daemon runs and is not stalled", up);
    if let Some(at) = daemon.last_tick_at {
        let age = ConstGauge::new(seconds(Time::now().since(at)));
        registry.register("last_tick_age_seconds", "How long ago a daemon last finished a tick", age);
    }
    registry.register("paused", "Whether the whole fleet is paused", flag(fleet.paused));
    let asking =
        fleet.runs.iter().filter(|open| open.run.state == ops::board::RunState::WaitingOnOwner).count();
    registry.register("open_questions", "Runs that wait for an answer", ConstGauge::new(asking as i64));
    let tasks = fleet.tasks.iter().map(|(state, &count)| (vec![("state", state.to_string())], count as f64));
    registry.register("tasks", "Tasks that are not archived, by state", gauges(tasks));
    if !fleet.hosts.is_empty() {
        let hosts = fleet.hosts.iter().map(|host| (vec![("state", host.state.to_string())], 1.0));
        registry.register("hosts", "Hosts of a shared board, by state", gauges(hosts));
    }
    let mut by_profile = |name: &str, help: &str, read: fn(&ProfileStatus) -> f64| {
        registry.register(name, help, gauges(fleet.profiles.iter().map(|it| (of(&it.name), read(it)))));
    };
    by_profile("profile_running", "Seats that are taken", |profile| profile.running.into());
    by_profile("profile_seats", "Seats in all", |profile| profile.concurrency.unwrap_or(0).into());
    by_profile("profile_ready", "Ready tasks that the profile could take", |profile| profile.ready as f64);
    by_profile("profile_paused", "Whether the profile is paused", |profile| profile.paused.into());
    by_profile("profile_held", "Whether the profile is held", |profile| profile.held_reason.is_some().into());
}
