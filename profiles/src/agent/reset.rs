//! Reading when a rate limit ends, from a field or from a sentence meant for people.

use board::{Span, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::field::{as_text, field};

/// A smaller number is seconds from now, and a larger one is Unix time.
const UNIX_TIME: f64 = 1e9;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reset {
    field: String,
    /// The words that come just before the time.
    #[serde(default)]
    after: String,
    /// For `strptime`, in local time. Without them it is a number, a duration or RFC 3339.
    #[serde(default)]
    formats: Vec<String>,
    /// The zone of those, if it is not the agent's.
    zone: Option<String>,
}

impl Reset {
    pub fn read(&self, event: &Value, now: Time, zone: Option<&str>) -> Option<Time> {
        let whole = as_text(field(event, &self.field)?);
        let said = whole.split_once(&self.after)?.1.trim_start();
        if !self.formats.is_empty() {
            return self
                .formats
                .iter()
                .find_map(|format| local(format, said, now, self.zone.as_deref().or(zone)));
        }
        let word = said.split_whitespace().next()?.trim_end_matches(|c: char| !c.is_alphanumeric());
        match word.parse::<f64>() {
            Ok(seconds) if seconds >= UNIX_TIME => {
                jiff::Timestamp::from_second(seconds as i64).ok().map(|at| Time(at.as_millisecond()))
            }
            Ok(_) | Err(_) => word.parse::<Span>().map(|wait| now + wait).or_else(|_| word.parse()).ok(),
        }
    }
}

/// A time with no date is today's. One with no seconds was rounded down, so its minute is waited out.
fn local(format: &str, said: &str, now: Time, zone: Option<&str>) -> Option<Time> {
    let (parsed, _) = BrokenDownTime::parse_prefix(format, said).ok()?;
    let named = zone.and_then(|name| TimeZone::get(name).or_else(|_| TimeZone::posix(name)).ok());
    let zone = named.unwrap_or_else(TimeZone::system);
    let today = zone.to_datetime(jiff::Timestamp::from_millisecond(now.0).ok()?).date();
    let at = zone.to_timestamp(parsed.to_date().unwrap_or(today).to_datetime(parsed.to_time().ok()?)).ok()?;
    Some(Time(at.as_millisecond()) + Span::minutes(parsed.second().is_none().into()))
}
