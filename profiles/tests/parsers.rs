//! Properties of what reads sizes, encodings, profiles and settings.

use std::path::Path;

use drover_profiles::{Profile, Settings, file};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Lines that set real keys to values of any kind, with some that are not TOML at all.
const LINES: &str = concat!(
    "((command|preset|args|skills|concurrency|lease|renew_on|timeout|attempts|dir|workspace|env|env.A|secrets",
    "|may_publish_to|max_workers|default_profile|agent_ttl|logs.max_run_size|logs.keep|é) = ",
    r#"(-?[0-9]{1,20}|0|nan|1e99|true|2030-01-31|'(shell|dir|~|[0-9]{1,4}.{0,3}|.{0,5})'|\[('(a/b|~|.{0,3})',){0,2}\]|\{\}|"\\u0000")"#,
    r"\r?\n){0,3}(command = \['a'\]\n|\[{1,200}|.{0,10})?"
);

fn run_size(given: &str) -> Option<u64> {
    Settings::parse(&format!("logs.max_run_size = '{given}'"), |_| Ok(()))
        .ok()
        .map(|settings| settings.logs.max_run_size)
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn size_is_its_number_times_its_unit(number in 0..8000_u64, power in 1..=4_u32, space in " ?") {
        let letter = ["K", "m", "G", "t"][power as usize - 1];
        for (suffix, base) in [("", 1024_u64), ("iB", 1024), ("B", 1000)] {
            let expected = Some(number * base.pow(power)).filter(|&bytes| bytes >= 1024);
            prop_assert_eq!(run_size(&format!("{number}{space}{letter}{suffix}")), expected);
        }
    }

    #[test]
    fn any_size_is_refused_or_within_bounds(given in "[0-9.]{0,25} ?[kKmtibBéK-]{0,3}") {
        prop_assert!(run_size(&given).is_none_or(|bytes| (1024..1 << 63).contains(&bytes)));
    }

    #[test]
    fn every_encoding_gives_the_same_text(text in r"(?s)[^\u{feff}]{0,30}") {
        let marked = format!("\u{feff}{text}");
        let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
        for bytes in [text.clone().into(), marked.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
            prop_assert_eq!(file::decode(bytes), Ok(text.clone()));
        }
    }

    #[test]
    fn bytes_are_decoded_whole_or_refused(units in prop::collection::vec(any::<u8>(), 0..12)) {
        let bytes = [&[0xff, 0xfe], &units[..]].concat();
        if let Ok(text) = file::decode(bytes) {
            prop_assert_eq!(&text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &units);
        }
        let bytes = [b"a", &units[..]].concat();
        if let Ok(text) = String::from_utf8(bytes.clone()) {
            prop_assert_eq!(file::decode(bytes), Ok(text));
        }
    }

    #[test]
    fn utf8_with_one_damaged_byte_is_refused_by_its_line(before in "([aé€😀]{0,5}\n){0,4}", damage in 0x80..=0xff_u8) {
        let bytes = [before.as_bytes(), &[damage], " café".as_bytes()].concat();
        let said = file::decode(bytes).unwrap_err().message;
        let line = format!("line {}:", before.lines().count() + 1);
        prop_assert!(said.starts_with(&line), "{}", said);
    }

    #[test]
    fn any_profile_or_settings_are_usable_or_refused_by_line(text in LINES) {
        let profile = Profile::parse("w".parse().unwrap(), &text, Path::new("/nowhere"));
        let usable = [
            profile.map(|profile| profile.policy.concurrency > 0 && profile.policy.limits.lease.millis() > 0),
            Settings::parse(&text, |_| Ok(())).map(|settings| settings.max_workers > 0),
        ];
        for outcome in usable {
            let placed = |said: &str| said.starts_with("line ") && !said.contains(board::text::is_terminal_control);
            prop_assert!(outcome.clone().unwrap_or_else(|error| placed(&error.message)), "{:?}", outcome);
        }
    }
}
