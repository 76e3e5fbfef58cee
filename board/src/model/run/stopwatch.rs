//! A run's working time.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Span, Time};

/// A run's working time, which stands still while it waits for an answer.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stopwatch {
    worked: Span,
    running_since: Option<Time>,
    /// How often it has been stopped or started, so that a keeper can tell the latest word from a late one.
    pub turns: u32,
    /// The turn that its keeper was last told of.
    pub(crate) told: u32,
}

impl Stopwatch {
    pub(crate) fn started(now: Time) -> Self {
        Self { running_since: Some(now), ..Self::default() }
    }

    /// What was left of `allowed` at its last turn.
    pub(crate) fn left_of(&self, allowed: Span) -> Span {
        Span::from_millis(allowed.millis() - self.worked.millis())
    }

    /// When it will show `allowed`, if it is running.
    pub(crate) fn passes(&self, allowed: Span) -> Option<Time> {
        Some(self.running_since? + self.left_of(allowed))
    }

    pub(crate) fn start(&mut self, now: Time) {
        self.running_since = Some(now);
        self.turns += 1;
    }

    pub fn stop(&mut self, now: Time) {
        (self.worked, self.running_since) = (self.worked_by(now), None);
        self.turns += 1;
    }

    /// What it shows at `time`, which is not before its last turn.
    pub fn worked_by(&self, time: Time) -> Span {
        Span::from_millis(self.worked.millis() + time.since(self.running_since.unwrap_or(time)).millis())
    }

    pub(crate) fn follow_clock_step(&mut self, millis: i64, now: Time) {
        self.running_since = self.running_since.map(|since| Time(since.0.saturating_add(millis)).min(now));
    }

    pub fn is_running(&self) -> bool {
        self.running_since.is_some()
    }
}
