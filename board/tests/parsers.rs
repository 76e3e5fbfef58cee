//! Properties of what reads and writes durations, times, ids, names and users' text.

use std::process::Command;

use drover_board::{At, Code, Name, Span, TaskId, Time, limits, text};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

const CENTURY: i64 = Span::hours(100 * 365 * 24).millis();
/// From 1970 to the year 9999.
const MILLIS: std::ops::Range<i64> = 0..253_402_000_000_000;

/// Any text, and text that is nearly a duration or a time.
const NEARLY: &str = concat!(
    r"(?s).{0,20}|[+-]?([0-9]{1,20}(\.[0-9]{1,12})? ?(ms|s|m|h|d|w|y|e9|e-9| hours| ago)?){1,3}|[+-]?(inf|nan)",
    r"|(-00)?(9999|0000|[0-9]{4})-(01|02|12|13)-(01|02|29|30|31)([T ][0-2][0-9]:[0-6][0-9](:[0-6][0-9](\.[0-9]{1,10})?)?(Z|[+-][0-2][0-9]:00)?)?"
);

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn duration_is_read_back_as_written(millis in prop_oneof![0..100_000_i64, 0..=CENTURY]) {
        let span = Span::from_millis(millis);
        prop_assert_eq!(span.to_string().parse(), Ok(span));
        prop_assert_eq!(format!("{}.{:03}", millis / 1000, millis % 1000).parse(), Ok(span));
        prop_assert_eq!(format!("+{span}").parse(), Ok(At::In(span)));
    }

    #[test]
    fn duration_is_the_sum_of_its_parts(hours in 0..999_i64, minutes in 0..999_i64, seconds in 0..999_i64) {
        let sum = Span::seconds(hours * 3600 + minutes * 60 + seconds);
        prop_assert_eq!(format!("{hours}h{minutes}m{seconds}s").parse(), Ok(sum));
        prop_assert_eq!(format!(" {hours} Hours {minutes} minutes {seconds} seconds ").parse(), Ok(sum));
    }

    #[test]
    fn time_is_read_back_as_written(millis in MILLIS) {
        prop_assert_eq!(Time(millis).to_string().parse(), Ok(Time(millis)));
        prop_assert_eq!(Time(millis).to_string().parse(), Ok(At::Time(Time(millis))));
    }

    #[test]
    fn offset_moves_a_time_by_that_much(millis in 86_400_000..MILLIS.end, hours in -12..=14_i64) {
        let given = Time(millis).to_string().replace('Z', &format!("{hours:+03}:00"));
        prop_assert_eq!(given.parse(), Ok(Time(millis - hours * 3_600_000)));
    }

    #[test]
    fn any_duration_or_time_that_is_taken_can_be_stored_and_the_rest_are_refused(given in NEARLY) {
        for spelling in [given.clone(), format!("+{given}")] {
            match spelling.parse::<At>() {
                Ok(at) => prop_assert_eq!(serde_json::from_value::<At>(serde_json::json!(at)).ok(), Some(at)),
                Err(error) => prop_assert_eq!(error.code, Code::InvalidInput),
            }
        }
    }

    #[test]
    fn id_is_a_positive_number_that_a_database_can_hold(id in prop_oneof![-2..3_i128, -(1_i128 << 65)..1 << 65]) {
        let expected = (1..=i64::MAX.into()).contains(&id).then_some(TaskId(id as u64));
        prop_assert_eq!(id.to_string().parse().ok(), expected);
    }

    #[test]
    fn name_that_is_taken_is_one_file_name_and_one_plain_word(given in r"(?s).{0,4}|[a-zé0-9._/ -]{0,6}|[aé]{30,70}") {
        if let Ok(name) = given.parse::<Name>() {
            prop_assert!(given.len() <= limits::NAME_BYTES && !given.starts_with(['-', '.']));
            prop_assert_eq!(std::path::Path::new(&given).file_name(), Some(given.as_ref()));
            prop_assert_eq!(text::command_line(&[name.to_string()]), given);
        }
    }

    #[test]
    fn clipped_text_is_the_longest_start_that_fits(given in "(?s).{0,30}", most in 3..60_usize) {
        let clipped = text::clip(&given, most);
        prop_assert!(clipped.len() <= most);
        if given.len() <= most {
            prop_assert_eq!(&clipped, &given);
        } else {
            let next = given.strip_prefix(clipped.strip_suffix('…').unwrap()).unwrap().chars().next().unwrap();
            prop_assert!(clipped.len() + next.len_utf8() > most);
        }
    }

    #[test]
    fn printable_text_cannot_act_on_a_terminal(given in r"(?s)(.|[\x00-\x1f\x7f-\x9f\u{202e}\u{2066}]|\r\n){0,20}") {
        let shown = text::printable(&given);
        let harmless = |c: char| "\n\t".contains(c) || !(c.is_control() || "\u{202e}\u{2066}".contains(c));
        prop_assert!(shown.chars().all(harmless));
        prop_assert_eq!(&text::printable(&shown), &shown);
        prop_assert_eq!(shown.matches('\n').count(), given.matches('\n').count());
        prop_assert!(!text::line(&given, 30).contains(char::is_control));
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn shell_reads_a_command_line_back_as_its_words(argv in prop::collection::vec(r#"[aé=%'"\\$*?~#!{} \n\t-]{0,6}"#, 1..8)) {
        let script = format!(r"printf '%s\0' {}", text::command_line(&argv));
        let printed = Command::new("/bin/sh").args(["-c", &script]).env_clear().output().unwrap().stdout;
        prop_assert_eq!(String::from_utf8(printed).unwrap(), argv.join("\0") + "\0");
    }
}
