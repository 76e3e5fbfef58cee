//! Noticing time that the daemon did not see pass.

use std::time::Duration;

use board::{Span, Time};
use dispatcher::Disruption;
use home::CLOCK_TOLERANCE;

/// A daemon this late was frozen, as in a paused virtual machine, which gives no other sign.
const FROZEN: Duration = Duration::from_secs(30);

/// The clocks at one instant.
#[derive(Debug, Clone, Copy)]
pub struct ClockReading {
    clock: Time,
    since_boot: Duration,
    awake: Duration,
    /// How long before the others `clock` may have been read, as by a database far away.
    margin: Duration,
}

impl ClockReading {
    /// With `asked`, the time since boot at which another machine was asked for `clock`.
    pub fn at(clock: Time, asked: Option<Duration>) -> Self {
        let since_boot = sys::time_since_boot();
        let margin = asked.map_or(Duration::ZERO, |asked| since_boot.saturating_sub(asked));
        Self { clock, since_boot, awake: sys::uptime(), margin }
    }

    /// How long from now until that clock shows `time`.
    pub fn until(&self, time: Time) -> Duration {
        Duration::from(time.since(self.clock))
            .saturating_sub(sys::time_since_boot().saturating_sub(self.since_boot))
    }
}

/// Compares each tick's clocks with those of the last tick that was committed.
#[derive(Debug, Default)]
pub struct ClockMonitor {
    /// That tick's reading, and how long the daemon then meant to sleep at most.
    last: Option<(ClockReading, Duration)>,
    /// The daemon has been stopped and continued since then.
    pub interrupted: bool,
}

impl ClockMonitor {
    pub fn disruption(&self, now: ClockReading) -> Option<Disruption> {
        let Some((last, sleep)) = self.last else { return Some(Disruption::Restart) };
        let passed = now.since_boot.saturating_sub(last.since_boot);
        let step = now.clock.0 - last.clock.0 - Span::from(passed).millis();
        let (slept, late) =
            (passed.saturating_sub(now.awake.saturating_sub(last.awake)), passed.saturating_sub(sleep));
        if Duration::from_millis(step.unsigned_abs())
            > CLOCK_TOLERANCE + if step > 0 { last.margin } else { now.margin }
        {
            Some(Disruption::ClockStep(step))
        } else if self.interrupted || slept > CLOCK_TOLERANCE || late > FROZEN {
            Some(Disruption::Stall)
        } else {
            // Fresh leases for every short delay would let a hung worker outlast a board that is often busy.
            (late > CLOCK_TOLERANCE).then(|| Disruption::Delay(late.into()))
        }
    }

    pub fn committed(&mut self, reading: ClockReading, sleep: Duration) {
        *self = Self { last: Some((reading, sleep)), interrupted: false };
    }
}
