//! Trying something less and less often. A forge counts each write that it refuses against the rate limit.

use std::time::{Duration, Instant};

use super::context::Context;

/// The longest pause is 2 to this power, in polls.
const MOST_DOUBLINGS: u32 = 4;

#[derive(Default)]
pub struct Retries {
    failures: u32,
    not_before: Option<Instant>,
}

impl Retries {
    pub fn is_due(&self) -> bool {
        self.not_before.is_none_or(|at| at <= Instant::now())
    }

    pub fn note_failure(&mut self, context: &Context<'_>) {
        let polls = 1 << self.failures.min(MOST_DOUBLINGS);
        self.not_before = Some(Instant::now() + Duration::from(context.settings.poll) * polls);
        self.failures += 1;
    }
}
