//! Hours, days and weeks on the local clock.

use jiff::tz::TimeZone;
use serde::Serialize;

use crate::{Code, Error, Result, Span, Time, text};

/// The length of time that one row covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Hour,
    Day,
    /// From Monday.
    Week,
}

impl std::str::FromStr for Period {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        match given {
            "hour" => Ok(Self::Hour),
            "day" => Ok(Self::Day),
            "week" => Ok(Self::Week),
            _ => Code::InvalidInput
                .fail(format!("{} is not a period: write hour, day or week", text::quote(given))),
        }
    }
}

impl Period {
    pub(super) fn usual_length(self) -> Span {
        Span::hours(match self {
            Self::Hour => 1,
            Self::Day => 24,
            Self::Week => 7 * 24,
        })
    }
}

pub(super) struct Calendar {
    period: Period,
    zone: TimeZone,
}

impl Calendar {
    pub fn local(period: Period) -> Self {
        Self { period, zone: TimeZone::system() }
    }

    /// The start of the period that `time` is in.
    pub fn start_of(&self, time: Time) -> Time {
        let Ok(instant) = jiff::Timestamp::from_millisecond(time.0) else { return time };
        let local = self.zone.to_datetime(instant);
        let days_back = match self.period {
            // Counted back from the instant, so that an hour which the clock repeats is two periods.
            Period::Hour => {
                let seconds = i64::from(local.minute()) * 60 + i64::from(local.second());
                return time - Span::from_millis(seconds * 1000 + time.0.rem_euclid(1000));
            }
            Period::Day => 0,
            Period::Week => local.weekday().to_monday_zero_offset(),
        };
        let day = local.date().saturating_sub(jiff::SignedDuration::from_hours(24 * i64::from(days_back)));
        self.zone.to_timestamp(day.into()).map_or(time, |start| Time(start.as_millisecond()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_follow_the_local_clock_through_its_changes() {
        let (new_york, india) = ("EST5EDT,M3.2.0,M11.1.0", "IST-5:30");
        for (zone, period, time, start) in [
            (new_york, Period::Hour, "2026-11-01T01:30:00.250-04:00", "2026-11-01T01:00:00-04:00"),
            (new_york, Period::Hour, "2026-11-01T01:30:00-05:00", "2026-11-01T01:00:00-05:00"),
            (new_york, Period::Day, "2026-11-01T23:59:59-05:00", "2026-11-01T00:00:00-04:00"),
            (new_york, Period::Week, "2026-03-08T23:00:00-04:00", "2026-03-02T00:00:00-05:00"),
            (new_york, Period::Week, "2026-03-09T00:00:00-04:00", "2026-03-09T00:00:00-04:00"),
            (india, Period::Hour, "2026-06-01T10:10:00+05:30", "2026-06-01T10:00:00+05:30"),
        ] {
            let calendar = Calendar { period, zone: TimeZone::posix(zone).unwrap() };
            assert_eq!(calendar.start_of(time.parse().unwrap()), start.parse().unwrap(), "{time}");
        }
    }
}
