//! When a schedule's slots fall: by a cron expression in a time zone, or at a fixed interval.

use std::collections::VecDeque;
use std::fmt;

use croner::parser::{CronParser, FixedTimeRule, Year};
use croner::{CronError, JobType};
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use serde::{Deserialize, Serialize};

use crate::{Code, Remedy, Result, Span, Time, advice, limits, text};

const SHORTEST_INTERVAL: Span = Span::from_millis(100);
/// A cron expression's slots are counted one by one, inside a tick. This is five weeks of minutes.
const COUNTED: u64 = 50_000;

/// A cadence as it is given and stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cadence {
    Cron { expression: String, zone: String },
    Every(Span),
}

impl Cadence {
    /// A stored cadence can fail too: its zone may have left the machine's database.
    pub fn calendar(&self) -> Result<Calendar> {
        match self {
            Self::Cron { expression, zone } => Cron::new(expression, zone).map(Box::new).map(Calendar::Cron),
            Self::Every(interval) if *interval < SHORTEST_INTERVAL => Code::InvalidInput
                .fail(format!("an interval of {interval} is too short; give at least {SHORTEST_INTERVAL}")),
            Self::Every(interval) => Ok(Calendar::Every(*interval)),
        }
    }
}

impl fmt::Display for Cadence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cron { expression, zone } => write!(f, "{expression} ({zone})"),
            Self::Every(interval) => write!(f, "every {interval}"),
        }
    }
}

/// A cadence that has been checked, and can name its slots.
pub enum Calendar {
    Cron(Box<Cron>),
    Every(Span),
}

/// Consecutive slots of one schedule.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SlotRange {
    pub first: Time,
    pub last: Time,
    pub count: u64,
    /// There were too many to count, and `count` is a lower bound.
    pub at_least: bool,
}

impl SlotRange {
    pub fn of(slots: &[Time]) -> Option<Self> {
        Some(Self {
            first: *slots.first()?,
            last: *slots.last()?,
            count: slots.len() as u64,
            at_least: false,
        })
    }

    /// This stretch and the one that follows it, as one.
    pub fn and(self, later: Self) -> Self {
        let (count, at_least) = (self.count + later.count, self.at_least || later.at_least);
        Self { first: self.first, last: later.last, count, at_least }
    }

    /// `earlier`, if there is one, and then `slots`.
    pub fn joined(earlier: Option<Self>, slots: &[Time]) -> Option<Self> {
        earlier.into_iter().chain(Self::of(slots)).reduce(Self::and)
    }
}

impl fmt::Display for SlotRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, last, count, at_least } = self;
        match count {
            1 => write!(f, "the slot of {first}"),
            _ => write!(f, "{}{count} slots from {first} to {last}", if *at_least { "over " } else { "" }),
        }
    }
}

/// The slots that have come.
#[derive(Debug, PartialEq, Eq)]
pub struct DueSlots {
    pub older: Option<SlotRange>,
    /// Oldest first.
    pub newest: Vec<Time>,
    /// The first that is still to come.
    pub next: Option<Time>,
}

impl Calendar {
    /// The first slot after `time`. An interval counts from `time`.
    pub fn after(&self, time: Time) -> Option<Time> {
        match self {
            Self::Cron(cron) => cron.after(time),
            Self::Every(interval) => Some(time + *interval),
        }
    }

    /// The slots from `first` up to `now`, of which the newest `keep` are listed. The work is
    /// bounded, however long ago `first` was.
    pub fn passed(&self, first: Time, now: Time, keep: usize) -> DueSlots {
        let (mut older, mut newest, mut next) = (None::<SlotRange>, VecDeque::new(), Some(first));
        if let Self::Every(interval) = self {
            let leap = now.since(first).millis() / interval.millis() - keep as i64;
            if leap > 0 {
                let landing = first + Span::from_millis(leap * interval.millis());
                older =
                    Some(SlotRange { first, last: landing - *interval, count: leap as u64, at_least: false });
                next = Some(landing);
            }
        }
        while let Some(slot) = next.filter(|&slot| slot <= now) {
            newest.push_back(slot);
            if newest.len() > keep {
                older = SlotRange::joined(older, newest.pop_front().as_slice());
            }
            next = self.after(slot);
            if let (Self::Cron(cron), Some(stretch @ SlotRange { count: COUNTED, .. })) = (self, &mut older)
                && let Some(landing) = cron.rewind(now, keep + 2).filter(|&landing| landing > slot)
            {
                stretch.at_least = true;
                next = cron.after(landing);
            }
        }
        DueSlots { older, newest: newest.into(), next }
    }
}

/// A cron expression in its zone.
pub struct Cron {
    expression: String,
    pattern: croner::Cron,
    zone: TimeZone,
}

impl Cron {
    pub fn new(expression: &str, zone: &str) -> Result<Self> {
        limits::CRON.check(expression.len())?;
        // As in a crontab, `30 1,2 * * *` names fixed times no less than `30 1 * * *` does.
        let parser = CronParser::builder().year(Year::Disallowed).fixed_time_rule(FixedTimeRule::NoWildcard);
        let pattern = parser.build().parse(expression).map_err(|error| {
            let cause = match (expression.split_whitespace().count(), error) {
                (1, _) if expression.trim().starts_with('@') => {
                    "the names are @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually"
                        .into()
                }
                (
                    5 | 6,
                    CronError::InvalidPattern(cause)
                    | CronError::IllegalCharacters(cause)
                    | CronError::ComponentError(cause),
                ) => text::line(cause.trim_start_matches("CronPattern ").trim_end_matches('.'), 200),
                (fields, _) => format!("it has {}", text::count(fields, "field")),
            };
            Code::InvalidInput.error(format!(
                "{} is not a cron expression: {cause}; write minute (0-59), hour (0-23), day (1-31), month \
                 (1-12) and weekday (0-7) in one argument, as in '30 2 * * MON-FRI'",
                text::quote(expression)
            ))
        })?;
        Ok(Self { expression: expression.into(), pattern, zone: find_zone(zone)? })
    }

    /// The first slot after `time`, or the refusal of an expression that has none.
    pub fn first_after(&self, time: Time) -> Result<Time> {
        self.after(time).ok_or_else(|| {
            Code::InvalidInput.error(format!(
                "{} can never fire: no date between {time} and the year 5000 fits it; check its day against its month",
                text::quote(&self.expression)
            ))
        })
    }

    pub fn after(&self, time: Time) -> Option<Time> {
        let start = Timestamp::from_second(time.0.div_euclid(1000)).ok()?;
        let found = match self.pattern.determine_job_type() {
            JobType::FixedTime => self.fixed_time_after(start)?,
            JobType::IntervalWildcard => {
                let start = start.to_zoned_datetime(self.zone.clone());
                self.pattern.find_next_occurrence(&start, false).ok()?.timestamp()
            }
        };
        Some(Time(found.as_millisecond())).filter(|&found| found > time)
    }

    /// croner would drop a time whose gap ends on a day that the expression leaves out, as Saturday
    /// 23:30 does in Nuuk. So it finds the time on the wall, and the zone is applied here.
    fn fixed_time_after(&self, start: Timestamp) -> Option<Timestamp> {
        let mut wall = self.zone.to_datetime(start);
        loop {
            wall = self.pattern.find_next_occurrence(&wall, false).ok()?;
            let ambiguous = self.zone.to_ambiguous_timestamp(wall);
            let in_a_gap = matches!(ambiguous.offset(), AmbiguousOffset::Gap { .. });
            let earlier = ambiguous.earlier().ok()?;
            let instant = if in_a_gap { self.zone.following(earlier).next()?.timestamp() } else { earlier };
            if instant > start {
                return Some(instant);
            }
        }
    }

    /// The slot that lies `slots` before `time`.
    fn rewind(&self, time: Time, slots: usize) -> Option<Time> {
        let start =
            Timestamp::from_second(time.0.div_euclid(1000)).ok()?.to_zoned_datetime(self.zone.clone());
        let found =
            (0..slots).try_fold(start, |at, _| self.pattern.find_previous_occurrence(&at, false).ok());
        found.map(|at| Time(at.timestamp().as_millisecond()))
    }

    /// Reads a time. One without an offset is on this zone's clock.
    pub fn read(&self, given: &str) -> Result<Time> {
        Time::read(given, || self.zone.clone())
    }

    /// `slot` in RFC 3339, with this zone's offset.
    pub fn write(&self, slot: Time) -> String {
        Timestamp::from_millisecond(slot.0).map_or_else(
            |_| slot.to_string(),
            |instant| instant.display_with_offset(self.zone.to_offset(instant)).to_string(),
        )
    }
}

fn find_zone(name: &str) -> Result<TimeZone> {
    if name.eq_ignore_ascii_case("UTC") {
        return Ok(TimeZone::UTC);
    }
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let known: Vec<String> = jiff::tz::db().available().map(|name| name.to_string()).collect();
        let given = text::clip(name, 64).to_lowercase().replace(' ', "_");
        let likeness = |known: &String| {
            let known = known.to_lowercase();
            let city = known.rsplit('/').next().unwrap_or_default();
            strsim::levenshtein(&given, &known).min(strsim::levenshtein(&given, city))
        };
        let hint = match known.iter().min_by_key(|known| likeness(known)) {
            None => "this machine has no zone database, so install its tzdata package".into(),
            Some(nearest) if likeness(nearest) <= given.len() / 5 => format!("did you mean `{nearest}`?"),
            Some(_) => "give a name such as Europe/Berlin or UTC".into(),
        };
        Code::InvalidInput.error(format!("there is no time zone {}; {hint}", text::quote(name)))
    })
}

/// The name of the machine's zone. Rules never call this: they are given a name.
pub fn local_zone() -> Result<String> {
    let nameless = || {
        Code::InvalidInput.fail(advice!(
            "cannot tell the local time zone's name; give one with {}",
            Remedy::Give { option: "tz" }
        ))
    };
    let zone = match TimeZone::try_system() {
        Ok(zone) => zone,
        Err(_) if std::env::var_os("TZ").is_none() => TimeZone::UTC,
        Err(_) => return nameless(),
    };
    let now = Timestamp::now();
    match zone.iana_name() {
        Some(name) => Ok(name.into()),
        None if zone.to_offset(now) == Offset::UTC && zone.following(now).next().is_none() => {
            Ok("UTC".into())
        }
        None => nameless(),
    }
}
