//! The judge of a year's slots. It has no cron parser and no zone database: it walks New York's
//! wall clock through 2031 minute by minute, and keeps its own account of what each slot is owed.

use std::collections::{BTreeMap, VecDeque};

use board::Time;
use board::schedule::{CatchUp, Overlap};

pub const MINUTE: i64 = 60_000;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
/// Midnight in New York on Wednesday, 1 January 2031.
pub const NEW_YEAR: i64 = 1_924_992_000_000 + 5 * HOUR;
/// 02:00 on 9 March, which becomes 03:00.
pub const SPRING: i64 = NEW_YEAR + 67 * DAY + 2 * HOUR;
/// 02:00 on 2 November, which becomes 01:00.
pub const AUTUMN: i64 = NEW_YEAR + 305 * DAY + HOUR;
const DAYS: i64 = 400;

/// A reading of the wall clock. Sunday is weekday 0.
pub struct Wall {
    pub day_of_year: i64,
    pub weekday: i64,
    pub hour: i64,
    pub minute: i64,
}

#[derive(Clone, Copy)]
pub enum Rule {
    /// Once, when the clock first reaches or passes such a time.
    Fixed(fn(&Wall) -> bool),
    /// Whenever the clock shows such a time.
    Wildcard(fn(&Wall) -> bool),
    Every(i64),
}

impl Rule {
    pub fn slots(self) -> VecDeque<Time> {
        let read = |minutes: i64| {
            let day = minutes / 1440;
            Wall {
                day_of_year: day + 1,
                weekday: (day + 3) % 7,
                hour: minutes / 60 % 24,
                minute: minutes % 60,
            }
        };
        let (mut slots, mut furthest) = (VecDeque::new(), 0);
        for minutes in 1..DAYS * 1440 {
            let instant = NEW_YEAR + minutes * MINUTE;
            let shown = minutes + if (SPRING..AUTUMN).contains(&instant) { 60 } else { 0 };
            let fires = match self {
                Self::Fixed(names) => (furthest + 1..=shown).any(|passed| names(&read(passed))),
                Self::Wildcard(names) => names(&read(shown)),
                Self::Every(millis) => minutes * MINUTE % millis == 0,
            };
            furthest = furthest.max(shown);
            if fires {
                slots.push_back(Time(instant));
            }
        }
        slots
    }
}

/// What must become of one schedule's slots.
pub struct Account {
    pub coming: VecDeque<Time>,
    pub overlap: Overlap,
    pub catch_up: CatchUp,
    pub waiting: VecDeque<Time>,
    /// `fired`, or the reason for skipping, for each slot that has been decided.
    pub owed: BTreeMap<Time, &'static str>,
}

impl Account {
    /// A daemon that has been up since `up_since` looks at the schedule. Returns whether it must stop the job.
    pub fn look(&mut self, now: Time, up_since: Time, mut busy: bool) -> bool {
        let superseded =
            self.overlap == Overlap::Replace && self.coming.front().is_some_and(|&slot| slot <= now);
        if let Some(slot) = (!busy && !superseded).then(|| self.waiting.pop_front()).flatten() {
            self.owed.insert(slot, "fired");
            busy = true;
        }
        let mut due: Vec<Time> =
            self.coming.drain(..self.coming.partition_point(|&slot| slot <= now)).collect();
        let Some(&latest) = due.last() else { return false };
        let late = latest < up_since || now.0 - latest.0 > MINUTE;
        let kept = match self.catch_up {
            CatchUp::None => usize::from(!late),
            CatchUp::Latest => 1,
            CatchUp::All => due.len().min(100),
        };
        self.owed.extend(due.drain(..due.len() - kept).map(|slot| (slot, "missed")));
        let backlog = self.catch_up == CatchUp::All && (late || kept > 1);
        let replaces = kept == 1 && !backlog && self.overlap == Overlap::Replace;
        if replaces {
            self.owed.extend(self.waiting.drain(..).map(|slot| (slot, "replaced")));
        }
        if busy && !backlog && self.overlap == Overlap::Skip {
            self.owed.extend(due.into_iter().map(|slot| (slot, "overlap")));
        } else {
            self.waiting.extend(due);
        }
        let excess = self.waiting.len().saturating_sub(100);
        self.owed.extend(self.waiting.drain(..excess).map(|slot| (slot, "queue_full")));
        if let Some(slot) = (!busy).then(|| self.waiting.pop_front()).flatten() {
            self.owed.insert(slot, "fired");
        }
        replaces && busy
    }
}
