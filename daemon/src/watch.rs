//! Noticing time that the daemon did not see pass.

use std::time::Duration;

use board::{Span, Time};
use dispatcher::Disruption;

use crate::os;

/// Lateness or drift below this is the ordinary noise of a busy machine.
pub(crate) const TOLERANCE: Duration = Duration::from_secs(1);

/// A daemon this late was frozen, as in a paused virtual machine, which gives no other sign.
const FROZEN: Duration = Duration::from_secs(30);

/// The clocks at one instant.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reading {
    clock: Time,
    since_boot: Duration,
    awake: Duration,
}

impl Reading {
    pub fn at(clock: Time) -> Self {
        Self { clock, since_boot: os::time_since_boot(), awake: os::uptime() }
    }
}

/// Compares each tick's clocks with those of the last tick that was committed.
#[derive(Debug, Default)]
pub(crate) struct Watch {
    /// That tick's reading, and how long the daemon then meant to sleep at most.
    last: Option<(Reading, Duration)>,
    /// The daemon has been stopped and continued since then.
    pub interrupted: bool,
}

impl Watch {
    pub fn disruption(&self, now: Reading) -> Option<Disruption> {
        let Some((last, sleep)) = self.last else { return Some(Disruption::Restart) };
        let passed = now.since_boot.saturating_sub(last.since_boot);
        let step = now.clock.0 - last.clock.0 - Span::from(passed).millis();
        let (slept, late) =
            (passed.saturating_sub(now.awake.saturating_sub(last.awake)), passed.saturating_sub(sleep));
        if Duration::from_millis(step.unsigned_abs()) > TOLERANCE {
            Some(Disruption::ClockStep(step))
        } else if self.interrupted || slept > TOLERANCE || late > FROZEN {
            Some(Disruption::Stall)
        } else {
            // Fresh leases for every short delay would let a hung worker outlast a board that is often busy.
            (late > TOLERANCE).then(|| Disruption::Delay(late.into()))
        }
    }

    pub fn committed(&mut self, reading: Reading, sleep: Duration) {
        *self = Self { last: Some((reading, sleep)), interrupted: false };
    }
}
