//! `/metrics`, for Prometheus.
//!
//! Gauges are read afresh. Runs are folded into the counters once each, so forgetting old ones lowers no counter.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use ops::board::rules::tallies::{self, Part, Wanted};
use ops::board::{Code, Name, Result, Run, RunId, Span, Spread, Tally, Time, Tx};
use ops::views::status::{FleetStatus, ProfileStatus};
use prometheus_client::encoding::{EncodeMetric, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::{MetricType, TypedMetric};
use prometheus_client::registry::Registry;
use tokio::sync::Mutex;

use crate::boards::{Boards, Lane};
use crate::guard::header;

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge<f64, AtomicU64>>;

#[derive(Default)]
pub struct Metrics(Arc<Mutex<History>>);

#[derive(Clone, Default)]
struct History {
    /// The id of the first run that has not been seen.
    unseen: u64,
    /// Runs that have been seen to start, and not yet to close.
    open: Vec<RunId>,
    /// How long the runs of each profile waited, the open ones included.
    waits: BTreeMap<Name, Spread>,
    closed: BTreeMap<Name, Tally>,
}

#[derive(Debug, Default)]
struct Histogram(OnceLock<Spread>);

impl TypedMetric for Histogram {
    const TYPE: MetricType = MetricType::Histogram;
}

impl EncodeMetric for Histogram {
    fn encode(&self, mut encoder: MetricEncoder) -> std::fmt::Result {
        let spread = self.0.get_or_init(Spread::default);
        let bounds =
            Spread::BOUNDS.into_iter().map(|bound| seconds(Span::from_millis(bound))).chain([f64::MAX]);
        let (counts, sum) = (spread.histogram(), seconds(Span::from_millis(spread.total_millis())));
        encoder.encode_histogram::<NoLabelSet>(
            sum,
            counts.iter().sum(),
            &Vec::from_iter(bounds.zip(counts)),
            None,
        )
    }

    fn metric_type(&self) -> MetricType {
        Self::TYPE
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
            // On a copy, since a read may fail or be repeated half way.
            *history = opened.board.read(|tx| {
                let mut later = history.clone();
                later.catch_up(tx).map(|()| later)
            })?;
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
        for id in std::mem::take(&mut self.open) {
            tx.find_run(id)?.iter().for_each(|run| self.count_if_closed(run));
        }
        let next = tx.next_run_id()?.0;
        tallies::walk(tx, &Wanted::all_of(std::mem::replace(&mut self.unseen, next)..next), &mut |part| {
            let waits = self.waits.entry(part.actor().clone()).or_default();
            match part {
                Part::Run(run) => {
                    waits.extend(run.waited);
                    self.count_if_closed(run);
                }
                Part::Sum { actor, tally, .. } => {
                    waits.merge(&tally.waiting);
                    self.closed.entry(actor.clone()).or_default().merge(tally);
                }
            }
        })
    }

    fn count_if_closed(&mut self, run: &Run) {
        if run.is_open() {
            self.open.push(run.id)
        } else {
            self.closed.entry(run.actor.clone()).or_default().add(run)
        }
    }

    fn register(&mut self, registry: &mut Registry, fleet: &FleetStatus) {
        let outcomes = Family::<Labels, Counter>::default();
        let (waits, durations) = <(Family<Labels, Histogram>, Family<Labels, Histogram>)>::default();
        // A series that first appears at 1 shows no increase, so an alert would miss the first failure.
        fleet.profiles.iter().for_each(|profile| _ = self.waits.entry(profile.name.clone()).or_default());
        for (name, waited) in &self.waits {
            let closed = self.closed.entry(name.clone()).or_default();
            for (outcome, runs) in closed.outcomes.ended() {
                outcomes.get_or_create(&with_outcome(name, outcome)).inc_by(runs);
            }
            waits.get_or_create(&of(name)).0.get_or_init(|| waited.clone());
            durations.get_or_create(&of(name)).0.get_or_init(|| closed.running.clone());
        }
        registry.register("runs", "Runs that have ended, by outcome", outcomes);
        registry.register("queue_wait_seconds", "How long tasks were ready before they were claimed", waits);
        registry.register("run_duration_seconds", "How long runs worked", durations);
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
