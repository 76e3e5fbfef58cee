//! What some runs add up to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::spread::{Buckets, Spread};
use crate::{Run, RunState, Spend};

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
    pub spent: Spend,
    pub cpu_ms: Option<i64>,
    /// Of the run that had the highest, in bytes.
    pub peak_memory: Option<u64>,
}

/// How many runs ended in each way. Each run is counted once.
#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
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

impl Outcomes {
    /// Each count with its name, but for that of the live runs.
    pub fn ended(&self) -> [(&'static str, u64); 7] {
        [
            ("submitted", self.submitted),
            ("rejected", self.rejected),
            ("failed", self.failed),
            ("expired", self.expired),
            ("blocked", self.blocked),
            ("released", self.released),
            ("cancelled", self.cancelled),
        ]
    }

    fn merge(&mut self, more: &Self) {
        let Self { submitted, rejected, failed, expired, blocked, released, cancelled, live } = self;
        *submitted += more.submitted;
        *rejected += more.rejected;
        *failed += more.failed;
        *expired += more.expired;
        *blocked += more.blocked;
        *released += more.released;
        *cancelled += more.cancelled;
        *live += more.live;
    }
}

impl Tally {
    pub fn merge(&mut self, more: &Self) {
        let Self { runs, outcomes, reasons, retries, waiting, running, spent, cpu_ms, peak_memory } = more;
        (self.runs, self.retries, self.spent) =
            (self.runs + runs, self.retries + retries, self.spent + *spent);
        self.outcomes.merge(outcomes);
        reasons.iter().for_each(|(reason, runs)| *self.reasons.entry(reason.clone()).or_default() += runs);
        self.waiting.merge(waiting);
        self.running.merge(running);
        self.cpu_ms = self.cpu_ms.into_iter().chain(*cpu_ms).reduce(i64::saturating_add);
        self.peak_memory = self.peak_memory.max(*peak_memory);
    }

    pub fn add(&mut self, run: &Run) {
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

/// A [`Tally`] as it is stored, with all that adding to it needs.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Tally")]
pub(crate) struct StoredTally {
    runs: u64,
    outcomes: Outcomes,
    reasons: BTreeMap<String, u64>,
    retries: u64,
    #[serde(with = "Buckets")]
    waiting: Spread,
    #[serde(with = "Buckets")]
    running: Spread,
    spent: Spend,
    cpu_ms: Option<i64>,
    peak_memory: Option<u64>,
}
