//! Instants and durations, to the millisecond, as users write them and as JSON carries them.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Code, Error, Result, text};

/// An instant: milliseconds since the Unix epoch. It is written as RFC 3339, in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct Time(pub i64);

impl Time {
    /// The machine's clock. Rules never call this: they are given the time.
    pub fn now() -> Self {
        let since_epoch = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self(Span::from(since_epoch).millis())
    }

    /// How long after `earlier` this is, or nothing if it is not after it.
    pub fn since(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0).max(0))
    }

    /// The date and time on the local clock, to the second.
    pub fn local(self) -> String {
        TimeZone::system().to_datetime(self.timestamp()).strftime("%Y-%m-%d %H:%M:%S").to_string()
    }

    /// Reads a date with or without a time, on the clock of `zone` unless it names another.
    pub(crate) fn read(given: &str, zone: impl FnOnce() -> TimeZone) -> Result<Self> {
        let given = given.trim();
        super::parse_date::read(given, zone)
            .map(|instant| Self(instant.as_millisecond()))
            .map_err(|why| Code::InvalidInput.error(format!("{} {why}", text::quote(given))))
    }

    fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        Self::read(given, TimeZone::system)
    }
}

impl Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Time {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

/// A length of time, never negative. It is written as `1h30m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub struct Span(i64);

impl Span {
    pub const ZERO: Self = Self(0);
    const LONGEST: Self = Self::hours(100 * 365 * 24);

    pub const fn from_millis(millis: i64) -> Self {
        Self(if millis < 0 { 0 } else { millis })
    }

    pub const fn seconds(seconds: i64) -> Self {
        Self::from_millis(seconds * 1000)
    }

    pub const fn minutes(minutes: i64) -> Self {
        Self::seconds(minutes * 60)
    }

    pub const fn hours(hours: i64) -> Self {
        Self::minutes(hours * 60)
    }

    pub const fn millis(self) -> i64 {
        self.0
    }

    /// This span doubled `times` times, but no longer than `most`, unless it started out longer.
    pub fn doubled(self, times: u32, most: Self) -> Self {
        Self(self.0.saturating_mul(1 << times.min(40))).min(most.max(self))
    }

    /// This span to the second at most, for a column of ages.
    pub fn coarse(self) -> Self {
        Self(self.0 / 1000 * 1000).rounded()
    }

    /// This span without the detail that a reader would not want.
    pub fn rounded(self) -> Self {
        let unit = match self.0 {
            ..1000 => 1,
            1000..3_600_000 => 1000,
            3_600_000..86_400_000 => 60_000,
            _ => 3_600_000,
        };
        Self((self.0.saturating_add(unit / 2)) / unit * unit)
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Self::from_millis(span.0.unsigned_abs())
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration.as_millis().try_into().unwrap_or(i64::MAX))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let mut left = self.0;
        for (name, unit) in [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)] {
            if left >= unit {
                write!(f, "{}{name}", left / unit)?;
                left %= unit;
            }
        }
        Ok(())
    }
}

impl FromStr for Span {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        let given = given.trim();
        if let Some(count) = given.strip_suffix('M').and_then(|count| count.trim().parse::<u32>().ok()) {
            return Code::InvalidInput.fail(format!(
                "{} could be minutes or months: write {count}m for minutes, or {}d",
                text::quote(given),
                u64::from(count) * 30
            ));
        }
        let duration = match given.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => given
                .to_ascii_lowercase()
                .parse::<jiff::Span>()
                .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
                .ok()
                .and_then(|signed| Duration::try_from(signed).ok()),
        };
        // Rounding keeps 0.3 from becoming 299ms.
        match duration.map(|exact| Self::from(exact.saturating_add(Duration::from_micros(500)))) {
            Some(span) if span <= Self::LONGEST => Ok(span),
            Some(_) => Code::InvalidInput.fail(format!("{} is longer than 100 years", text::quote(given))),
            None => Code::InvalidInput.fail(format!(
                "{} is not a duration: write 500ms, 90s, 15m, 1h30m, 2 hours, or a number of seconds",
                text::quote(given)
            )),
        }
    }
}

/// How long something is kept before it is deleted for good. Other tools count that in days, so a small
/// number with no unit is not taken for seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Age(pub Span);

impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Age {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        match given.trim().parse::<u32>() {
            Ok(count @ 1..=Self::DOUBTFUL) => Code::InvalidInput
                .fail(format!("`{count}` needs a unit here: write \"{count}d\" for days, or \"{count}s\"")),
            Ok(_) | Err(_) => given.parse().map(Self),
        }
    }
}

impl Age {
    /// Ten years, if it is days.
    const DOUBTFUL: u32 = 3650;
}

/// When a task may start. A relative time stays relative until the board applies it, so that a
/// repeated request is the same request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum At {
    Time(Time),
    In(Span),
}

impl At {
    /// Reads what is typed at a prompt, where a time of day or `tomorrow` has a meaning that it lacks in a file.
    pub fn typed(given: &str) -> Result<Self> {
        let now = jiff::ZonedDateTime::new(Time::now().timestamp(), TimeZone::system());
        let from_now = super::parse_date::read_from_now(given, &now);
        let hint = |error: Error| {
            error.code.error(format!("{error}; 09:00, 'tomorrow 9am' and 'monday 17:00' are read too"))
        };
        from_now.map_or_else(|| given.parse().map_err(hint), |at| Ok(Self::Time(Time(at.as_millisecond()))))
    }

    pub fn resolve(self, now: Time) -> Time {
        match self {
            Self::Time(time) => time,
            Self::In(span) => now + span,
        }
    }
}

impl fmt::Display for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(time) => time.fmt(f),
            Self::In(span) => write!(f, "+{span}"),
        }
    }
}

impl FromStr for At {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        match given.trim().strip_prefix('+') {
            Some(span) => span.parse().map(Self::In),
            None => given
                .parse()
                .map(Self::Time)
                .map_err(|error: Error| error.code.error(format!("{error} (+90m is a time from now)"))),
        }
    }
}

/// Reads a value through its `FromStr`, from a string, a number, or TOML's own date type.
struct Spelled<T>(&'static str, std::marker::PhantomData<T>);

impl<'de, T: FromStr<Err = Error>> de::Visitor<'de> for Spelled<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, given: &str) -> Result<T, E> {
        given.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, given: i64) -> Result<T, E> {
        self.visit_str(&given.to_string())
    }

    fn visit_u64<E: de::Error>(self, given: u64) -> Result<T, E> {
        self.visit_str(&given.to_string())
    }

    fn visit_f64<E: de::Error>(self, given: f64) -> Result<T, E> {
        self.visit_str(&given.to_string())
    }

    /// The `toml` crate hands over a bare date as a map with one private key.
    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<T, A::Error> {
        match map.next_key::<String>()? {
            Some(key) if key.contains("toml_private_datetime") => {
                self.visit_str(&map.next_value::<String>()?)
            }
            Some(_) | None => Err(de::Error::invalid_type(de::Unexpected::Map, &self)),
        }
    }
}

macro_rules! spelled {
    ($type:ty, $expecting:literal) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Spelled($expecting, std::marker::PhantomData))
            }
        }
    };
}

spelled!(Time, "a time such as \"2030-01-31T09:00:00Z\"");
spelled!(Span, "a duration such as \"90s\", or a number of seconds");
spelled!(Age, "a duration such as \"30d\"");
spelled!(At, "a time such as \"2030-01-31 09:00\" or \"+90m\"");
