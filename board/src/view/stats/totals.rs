//! Statistics of the runs that started in a stretch of time, by profile and period.
//!
//! Runs are read a few at a time, from the newest back to the stretch's start, and each is folded
//! into its row. So the cost follows the stretch and not the board's age, and memory follows the rows.

use std::collections::BTreeMap;

use serde::Serialize;

use super::period::{Calendar, Period};
use super::spread::Spread;
use crate::store::RunQuery;
use crate::{Name, Remedy, Result, Run, RunId, RunState, Time, Tx, advice, limits, text};

/// Small, since a run may hold megabytes of summary and data.
const PAGE: usize = 16;

/// Which runs to sum up, and how finely.
#[derive(Debug, Clone)]
pub struct Query {
    pub since: Time,
    pub profile: Option<Name>,
    pub by: Option<Period>,
}

/// The answer to a [`Query`].
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Stats {
    pub since: Time,
    pub until: Time,
    pub by: Option<Period>,
    /// Oldest period first. There is none without a run.
    pub rows: Vec<Row>,
    pub total: Tally,
}

/// One profile's, or agent's, runs in one period.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "StatsRow")]
pub struct Row {
    /// When the period starts.
    pub period: Option<Time>,
    pub profile: Name,
    #[serde(flatten)]
    pub tally: Tally,
}

/// What some runs add up to.
#[derive(Debug, Clone, Default, Serialize, schemars::JsonSchema)]
pub struct Tally {
    pub runs: u64,
    pub outcomes: Outcomes,
    /// Why those without a result ended.
    pub reasons: BTreeMap<String, u64>,
    pub retries: u64,
    #[serde(rename = "waiting_ms")]
    pub waiting: Spread,
    #[serde(rename = "running_ms")]
    pub running: Spread,
    #[serde(flatten)]
    pub spent: crate::Spend,
    pub cpu_ms: Option<i64>,
    /// Of the run that had the highest, in bytes.
    pub peak_memory: Option<u64>,
}

/// How many runs ended in each way. Each run is counted once.
#[derive(Debug, Clone, Default, Serialize, schemars::JsonSchema)]
pub struct Outcomes {
    pub submitted: u64,
    /// Submitted, and then turned down by `verify`.
    pub rejected: u64,
    pub failed: u64,
    pub expired: u64,
    pub blocked: u64,
    pub released: u64,
    pub cancelled: u64,
    pub live: u64,
}

impl Tally {
    fn add(&mut self, run: &Run) {
        let outcomes = &mut self.outcomes;
        *match run.state {
            RunState::Working | RunState::WaitingOnOwner => &mut outcomes.live,
            RunState::Submitted if run.verified() == Some(false) => &mut outcomes.rejected,
            RunState::Submitted => &mut outcomes.submitted,
            RunState::Released => &mut outcomes.released,
            RunState::Expired => &mut outcomes.expired,
            RunState::Failed => &mut outcomes.failed,
            RunState::Blocked => &mut outcomes.blocked,
            RunState::Cancelled => &mut outcomes.cancelled,
        } += 1;
        if let Some(reason) = run.reason {
            *self.reasons.entry(reason.to_string()).or_default() += 1;
        }
        self.runs += 1;
        self.spent = self.spent + run.usage.spent;
        self.retries += u64::from(run.retry);
        self.waiting.extend(run.waited);
        self.running.extend(run.ended_at.map(|end| run.stopwatch.worked_by(end)));
        if let Some(cpu) = run.usage.cpu {
            self.cpu_ms = Some(self.cpu_ms.unwrap_or(0).saturating_add(cpu.millis()));
        }
        self.peak_memory = self.peak_memory.max(run.usage.peak_memory);
    }
}

/// Sums up the runs that `query` asks for.
pub fn collect(tx: &Tx, query: &Query) -> Result<Stats> {
    if let Some(by) = query.by {
        let periods = tx.now.since(query.since).millis() / by.usual_length().millis();
        limits::PERIODS.check(periods.try_into().unwrap_or(usize::MAX)).map_err(|error| {
            error.code.error(advice!(
                "{error}; give a later {}, or a longer period",
                Remedy::Give { option: "since" }
            ))
        })?;
    }
    let calendar = query.by.map(Calendar::local);
    let (mut rows, mut total) = (BTreeMap::<_, Tally>::new(), Tally::default());
    let mut before = RunId(u64::MAX);
    loop {
        let mut page = tx.runs(&RunQuery::Before { run: before, last: PAGE })?;
        before = page.first().map_or(before, |run| run.id);
        // Ids follow the order of the claims, and so, but for a step of the clock, do their times.
        page.retain(|run| run.imported || run.started_at >= query.since);
        if page.is_empty() {
            break;
        }
        page.retain(|run| !run.imported);
        for run in page.iter().filter(|run| query.profile.as_ref().is_none_or(|name| *name == run.actor)) {
            let period = calendar.as_ref().map(|calendar| calendar.start_of(run.started_at));
            rows.entry((period, run.actor.clone())).or_default().add(run);
            total.add(run);
        }
    }
    // A profile that has gone may still have runs.
    if let Some(name) = query.profile.as_ref().filter(|name| rows.is_empty() && !tx.fleet.knows(name))
        && tx.agents()?.iter().all(|agent| agent.name != *name)
    {
        let known = tx.fleet.names().into_iter().map(Name::as_str);
        return crate::Code::NoSuchProfile
            .fail(format!("there is no profile `{name}`; {}", text::suggest(name.as_str(), known)));
    }
    let rows = rows.into_iter().map(|((period, profile), tally)| Row { period, profile, tally }).collect();
    Ok(Stats { since: query.since, until: tx.now, by: query.by, rows, total })
}
