//! Dates and times as people and spreadsheets spell them. One that has two readings is refused.

use jiff::civil::{Date, DateTime, Time as Clock};
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

const NOT_A_TIME: &str = "is not a time: write 2030-01-31T09:00:00Z, or 2030-01-31 09:00 for local time";
const LONGEST: usize = 100;

/// The instant that `given` names, on the clock of `zone` unless it names another. An error is the
/// rest of a sentence about `given`.
pub(crate) fn read(given: &str, zone: impl FnOnce() -> TimeZone) -> Result<Timestamp, String> {
    if let Ok(instant) = given.parse() {
        return Ok(instant);
    }
    // Read as a plain date and time, `…[Europe/Berlin]` would lose its zone.
    if given.ends_with(']') {
        return given.parse::<ZonedDateTime>().map(|zoned| zoned.timestamp()).map_err(|_| NOT_A_TIME.into());
    }
    let (wall, named) = given.parse().map(|wall| (wall, None)).or_else(|_| spelled_out(given))?;
    named.unwrap_or_else(zone).to_timestamp(wall).map_err(|_| "is out of range".into())
}

/// The instant that `given` names by way of `now`: `09:00`, `tomorrow 9am` or `friday 17:30`. A time with no day, or
/// with a weekday, is the next such.
pub(crate) fn read_from_now(given: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let plain = given.to_lowercase().replace("a.m.", "am").replace("p.m.", "pm").replace(',', " ");
    let is_a_day = |word: &&str| {
        ["today", "tomorrow"].contains(word) || named(word).is_some_and(|name| name.weekday().is_some())
    };
    let (days, clock): (Vec<&str>, Vec<&str>) =
        plain.split_whitespace().filter(|word| *word != "at").partition(is_a_day);
    let clock = match clock.concat().as_str() {
        "" if !days.is_empty() => Clock::midnight(),
        "noon" => Clock::constant(12, 0, 0, 0),
        clock => read_clock(clock)?,
    };
    let on = |date: Date| now.time_zone().to_timestamp(date.to_datetime(clock)).ok();
    let ahead = std::iter::successors(Some(now.date()), |date| date.tomorrow().ok()).take(8);
    let weekday = match days[..] {
        ["today"] => return on(now.date()),
        ["tomorrow"] => return on(now.date().tomorrow().ok()?),
        [] => None,
        [day] => named(day)?.weekday(),
        _ => return None,
    };
    ahead
        .filter(|date| weekday.is_none_or(|weekday| weekday == date.weekday()))
        .filter_map(on)
        .find(|at| *at > now.timestamp())
}

fn spelled_out(given: &str) -> Result<(DateTime, Option<TimeZone>), String> {
    if given.len() > LONGEST {
        return Err(NOT_A_TIME.into());
    }
    if given.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite) {
        return Err("is a number, not a time: in a spreadsheet, format the cell as a date; otherwise write 2030-01-31 09:00".into());
    }
    let plain = given.to_lowercase().replace("a.m.", "am").replace("p.m.", "pm").replace(", ", " ");
    let mut words = plain.split_whitespace().filter(|word| *word != "at").peekable();
    let (mut date, mut clock, mut zone) = (Vec::new(), None, None);
    while let Some(word) = words.next() {
        // `2030-01-31T09:00 UTC` joins its date and its time.
        let word = match word.split_once('t').filter(|(day, _)| day.parse::<Date>().is_ok()) {
            Some((day, rest)) => {
                date.extend(day.split('-'));
                rest
            }
            None => word,
        };
        let half = words.next_if(|next| ["am", "pm"].contains(next)).unwrap_or_default();
        let is_clock = word.contains(':') || !half.is_empty() || word.ends_with("am") || word.ends_with("pm");
        if clock.is_none() && is_clock {
            let (time, offset) = word.split_at(word.find(['+', '-', 'z']).unwrap_or(word.len()));
            clock = Some(read_clock(&format!("{time}{half}")).ok_or(NOT_A_TIME)?);
            zone = (!offset.is_empty()).then(|| read_zone(offset)).transpose()?;
        } else if !half.is_empty() {
            return Err(NOT_A_TIME.into());
        } else if clock.is_some()
            && zone.is_none()
            && !word.starts_with(|c: char| c.is_ascii_digit())
            && !is_name(word)
        {
            zone = Some(read_zone(word)?);
        } else {
            date.extend(word.split(['-', '/', '.']).filter(|part| !part.is_empty()));
        }
    }
    let dotted = plain.split(':').next().is_some_and(|start| start.matches('.').count() == 2);
    Ok((read_date(date, dotted)?.to_datetime(clock.unwrap_or_default()), zone))
}

fn read_clock(given: &str) -> Option<Clock> {
    let forms: &[&str] =
        if given.ends_with('m') { &["%I%p", "%I:%M%p", "%I:%M:%S%.f%p"] } else { &["%H:%M", "%H:%M:%S%.f"] };
    forms.iter().find_map(|form| strtime::parse(form, given).ok()?.to_time().ok())
}

/// Abbreviations are refused: CST and IST each name three zones.
fn read_zone(given: &str) -> Result<TimeZone, String> {
    let offset = given.strip_prefix("utc").or(given.strip_prefix("gmt")).unwrap_or(given);
    let offset = if offset.len() == 2 && offset.is_ascii() {
        offset.replace('+', "+0").replace('-', "-0")
    } else {
        offset.into()
    };
    let zone = match offset.as_str() {
        "" | "z" => Some(TimeZone::UTC),
        name if name.contains('/') => TimeZone::get(name).ok(),
        offset => ["%:z", "%z", "%:::z"]
            .iter()
            .find_map(|form| strtime::parse(form, offset).ok()?.offset())
            .map(TimeZone::fixed),
    };
    zone.ok_or_else(|| "has no zone that is certain: end it with UTC, an offset such as +01:00, or a name such as Europe/Berlin".into())
}

/// A month's or a weekday's name, short or in full.
fn named(word: &str) -> Option<strtime::BrokenDownTime> {
    let word = word.strip_suffix('.').unwrap_or(word);
    let word = if word == "sept" { "sep" } else { word };
    ["%b", "%B", "%a", "%A"].iter().find_map(|form| strtime::parse(form, word).ok())
}

fn is_name(word: &str) -> bool {
    named(word).is_some()
}

/// Where dots part a date, its day comes first. With any other mark, that depends on the country.
fn read_date(parts: Vec<&str>, dotted: bool) -> Result<Date, String> {
    let (mut numbers, mut months, mut weekdays) = (Vec::new(), Vec::new(), Vec::new());
    for part in parts {
        let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| part.strip_suffix(end)).unwrap_or(part);
        match (digits.parse::<i16>(), named(part)) {
            (Ok(number @ 0..), _) if digits.len() != 3 => numbers.push((number, digits.len() == 4)),
            (_, Some(name)) => {
                months.extend(name.month().map(i16::from));
                weekdays.extend(name.weekday());
            }
            (_, None) => return Err(NOT_A_TIME.into()),
        }
    }
    let on = |year, month: i16, day: i16| Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok();
    let date = match (months.as_slice(), numbers.as_slice()) {
        (&[month], &[(year, true), (day, false)] | &[(day, false), (year, true)])
        | (&[], &[(year, true), (month, false), (day, false)]) => on(year, month, day),
        ([], &[(day, false), (month, false), (year, true)]) if dotted => on(year, month, day),
        ([], &[(first, false), (second, false), (year, true)]) => {
            match (on(year, second, first), on(year, first, second)) {
                (Some(one), Some(other)) if one != other => {
                    return Err(format!(
                        "could be {} or {}: write {one} or {other}",
                        one.strftime("%-d %B"),
                        other.strftime("%B %-d")
                    ));
                }
                (one, other) => one.or(other),
            }
        }
        ([_], [(_, false), (_, false)]) | ([], [(_, false), (_, false), (_, false)]) => {
            return Err("leaves open which number is the year: give it four digits, as in 2030-01-31".into());
        }
        _ => None,
    };
    let date = date.ok_or(NOT_A_TIME)?;
    match weekdays.iter().all(|&weekday| weekday == date.weekday()) {
        true => Ok(date),
        false => Err(format!(
            "contradicts itself, since {date} is a {}: correct one of the two",
            date.strftime("%A")
        )),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn new_york(at: Timestamp) -> ZonedDateTime {
        ZonedDateTime::new(at, TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap())
    }

    #[test]
    fn days_are_counted_on_the_local_clock_through_its_changes() {
        let saturday = new_york("2026-03-07T10:00-05:00".parse().unwrap());
        for (given, meant) in [
            ("09:00", Some("2026-03-08T09:00-04:00")),
            ("10:01", Some("2026-03-07T10:01-05:00")),
            ("Tomorrow at 9 a.m.", Some("2026-03-08T09:00-04:00")),
            ("9pm today", Some("2026-03-07T21:00-05:00")),
            ("sat 9am", Some("2026-03-14T09:00-04:00")),
            ("monday noon", Some("2026-03-09T12:00-04:00")),
            ("9", None),
            ("today tomorrow", None),
            ("09:00 CET", None),
        ] {
            assert_eq!(read_from_now(given, &saturday), meant.map(|at| at.parse().unwrap()), "{given}");
        }
    }

    proptest! {
        #[test]
        fn time_of_day_is_the_next_one(now in 0..4_000_000_000_i64, hour in 4..24_i8, minute in 0..60_i8) {
            let now = new_york(Timestamp::from_second(now).unwrap());
            let next = new_york(read_from_now(&format!("{hour:02}:{minute:02}"), &now).unwrap());
            prop_assert_eq!((next.hour(), next.minute()), (hour, minute));
            prop_assert!((1..=25 * 3600).contains(&(next.timestamp().as_second() - now.timestamp().as_second())));
        }
    }
}
