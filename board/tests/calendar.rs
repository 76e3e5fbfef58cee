//! Properties of the slots that a cadence names, judged by reading the wall clock minute by minute.

use drover_board::schedule::{Cadence, Cron, SlotRange};
use drover_board::{Code, Span, Time, text};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

const MINUTE: i64 = 60_000;
const DAY: i64 = 1440 * MINUTE;
const YEAR_2030: i64 = 1_893_456_000_000;
/// Changes of an hour, half an hour and two hours; at midnight, and across it.
const ZONES: [&str; 6] = [
    "America/New_York",
    "Europe/Berlin",
    "Australia/Lord_Howe",
    "Antarctica/Troll",
    "America/Santiago",
    "America/Nuuk",
];

/// The values of a field, or `None` for `*`.
fn field(values: &[i8]) -> impl Strategy<Value = Option<Vec<i8>>> + use<> {
    proptest::option::weighted(0.7, subsequence(values.to_vec(), 1..=3))
}

fn spelled(field: &Option<Vec<i8>>) -> String {
    field.as_ref().map_or("*".into(), |values| values.iter().map(i8::to_string).collect::<Vec<_>>().join(","))
}

fn cron(expression: &str, zone: &str) -> Cadence {
    Cadence::Cron { expression: expression.into(), zone: zone.into() }
}

/// A day before one of the zone's clock changes.
fn eve_of_change(zone: &str, nth: usize) -> i64 {
    let zone = TimeZone::get(zone).unwrap();
    let change = zone.following(Timestamp::from_millisecond(YEAR_2030).unwrap()).nth(nth).unwrap();
    change.timestamp().as_millisecond() - DAY
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn slots_around_a_clock_change_are_those_that_the_wall_clock_shows(
        minutes in field(&[0, 15, 30, 45, 59]),
        hours in field(&[0, 1, 2, 3, 23]),
        weekdays in field(&[0, 1, 6, 7]),
        zone in select(&ZONES[..]),
        nth in 0..4_usize,
        probe in 0..2 * DAY,
    ) {
        let has = |field: &Option<Vec<i8>>, value| field.as_ref().is_none_or(|values| values.contains(&value));
        let matches = |wall: DateTime| {
            let weekday = wall.weekday();
            has(&minutes, wall.minute()) && has(&hours, wall.hour())
                && (has(&weekdays, weekday.to_sunday_zero_offset()) || has(&weekdays, weekday.to_monday_one_offset()))
        };
        let (start, tz) = (eve_of_change(zone, nth), TimeZone::get(zone).unwrap());
        let wall_at = |millis| tz.to_datetime(Timestamp::from_millisecond(millis).unwrap());
        let (mut expected, mut furthest) = (Vec::new(), wall_at(start));
        for instant in (1..=2 * 1440).map(|minute| start + minute * MINUTE) {
            // A fixed time fires when the clock first reaches or passes it.
            let mut reached = false;
            while furthest < wall_at(instant) {
                furthest += SignedDuration::from_mins(1);
                reached |= matches(furthest);
            }
            let fires = if minutes.is_some() && hours.is_some() { reached } else { matches(wall_at(instant)) };
            expected.extend(fires.then_some(Time(instant)));
        }
        let expression = format!("{} {} * * {}", spelled(&minutes), spelled(&hours), spelled(&weekdays));
        let cron = Cron::new(&expression, zone).unwrap();
        let within = |slot: &Time| slot.0 <= start + 2 * DAY;
        let slots = std::iter::successors(cron.after(Time(start)), |&slot| cron.after(slot));
        prop_assert_eq!(&slots.take_while(within).collect::<Vec<_>>(), &expected);
        let probe = Time(start + probe);
        prop_assert_eq!(cron.after(probe).filter(within), expected.into_iter().find(|&slot| slot > probe));
    }

    #[test]
    fn every_slot_that_has_passed_is_counted_or_listed_once(
        cadence in prop_oneof![
            (MINUTE..DAY).prop_map(|millis| Cadence::Every(Span::from_millis(millis))),
            ("(\\*/20|30) (\\*|1,2) \\* \\* \\*", select(&ZONES[..])).prop_map(|(expression, zone)| cron(&expression, zone)),
        ],
        outage in 0..5 * DAY,
        keep in select(&[0, 1, 100][..]),
    ) {
        let calendar = cadence.calendar().unwrap();
        let first = calendar.after(Time(eve_of_change(ZONES[0], 0))).unwrap();
        let now = Time(first.0 + outage);
        let all: Vec<Time> = std::iter::successors(Some(first), |&slot| calendar.after(slot)).take_while(|&slot| slot <= now).collect();
        let (older, newest) = all.split_at(all.len().saturating_sub(keep));
        let passed = calendar.passed(first, now, keep);
        prop_assert_eq!((passed.older, passed.newest.as_slice()), (SlotRange::of(older), newest));
        prop_assert_eq!(passed.next, calendar.after(all[all.len() - 1]));
    }

    #[test]
    fn any_text_is_an_expression_or_is_refused_in_printable_words(
        expression in r"(?s).{0,20}|@[a-z]{0,8}|((\*|\?|L|[0-9]{1,2}|99999|MON|JAN|é)([-/,#][0-9]{1,2}|W|L)? ){4,7}|(\*|[0-5]) (\*|[0-5]) (L|[0-3]?[0-9]W?) [1-3] (\*|[0-8](#[0-6]|L)?)",
        zone in r"UTC|Asia/Tokyo|UTC|(?s).{0,8}",
    ) {
        match Cron::new(&expression, &zone).and_then(|cron| cron.first_after(Time(YEAR_2030))) {
            Ok(first) => prop_assert!(first > Time(YEAR_2030)),
            Err(error) => prop_assert!(error.code == Code::InvalidInput && !error.message.contains(text::is_terminal_control), "{:?}", error),
        }
    }
}

#[test]
fn ten_years_of_seconds_are_passed_over_without_counting_them_all() {
    let (first, now) = (Time(YEAR_2030), Time(YEAR_2030 + 3650 * DAY));
    let [by_cron, by_interval] = [cron("* * * * * *", "UTC"), Cadence::Every(Span::seconds(1))]
        .map(|cadence| cadence.calendar().unwrap().passed(first, now + Span::from_millis(500), 2));
    let exact = SlotRange { first, last: now - Span::seconds(2), count: 3650 * 86_400 - 1, at_least: false };
    assert_eq!(by_interval.older, Some(exact));
    assert_eq!(
        by_cron.older,
        Some(SlotRange { count: by_cron.older.unwrap().count, at_least: true, ..exact })
    );
    for passed in [by_cron, by_interval] {
        assert_eq!(
            (passed.newest, passed.next),
            (vec![now - Span::seconds(1), now], Some(now + Span::seconds(1)))
        );
    }
}
