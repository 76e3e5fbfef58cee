//! A job's five fields of time.

use std::ops::RangeInclusive;

use ops::board::{Code, Result, text};

const MONTHS: &str = "january february march april may june july august september october november december";
const DAYS: &str = "sunday monday tuesday wednesday thursday friday saturday";

/// Each field's values, and the names of those from the first on.
const FIELDS: [(RangeInclusive<u64>, &str); 5] =
    [(0..=59, ""), (0..=23, ""), (1..=31, ""), (1..=12, MONTHS), (0..=7, DAYS)];
const DAY: usize = 2;
const LAST_DAY_OF_EVERY_MONTH: u64 = 28;

/// The fields of time, so written that they mean here what they meant to cron.
pub fn expression(fields: &[&str]) -> String {
    let shorten = |field: &str| {
        MONTHS
            .split(' ')
            .chain(DAYS.split(' '))
            .fold(field.to_lowercase(), |field, name| field.replace(name, &name[..3]))
    };
    let &[minute, hour, day, month, weekday] = fields else { return fields.join(" ") };
    // To cron either day will do, unless one of the fields starts with a star, as `*/2` does.
    let both = [day, weekday].iter().any(|field| field.starts_with('*')) && ![day, weekday].contains(&"*");
    format!("{minute} {hour} {day} {} {}{}", shorten(month), if both { "+" } else { "" }, shorten(weekday))
}

/// `fields` with a number for each of cronie's random ranges: `A~B`, where either end may be left out.
/// The same `seed` draws the same numbers, so that a second import finds the job unchanged.
pub fn draw(fields: &[&str], seed: &str) -> Result<Vec<String>> {
    let draw_field = |(nth, field): (usize, &&str)| {
        let draw_item = |(place, item): (usize, &str)| match item.split_once('~') {
            None => Ok(item.to_owned()),
            Some(ends) => {
                let (low, high) = range(nth, ends).ok_or_else(|| {
                    let values = &FIELDS[nth].0;
                    Code::InvalidInput.error(format!(
                        "{} is not a random range; write A~B, with no step, where {} <= A <= B <= {}",
                        text::quote(item),
                        values.start(),
                        values.end()
                    ))
                })?;
                let digest = text::digest(format!("{seed} {nth} {place}").as_bytes());
                let random = u64::from_str_radix(&digest[..16], 16).unwrap_or_default();
                Ok((low + random % (high - low + 1)).to_string())
            }
        };
        Ok(field.split(',').enumerate().map(draw_item).collect::<Result<Vec<_>>>()?.join(","))
    };
    fields.iter().enumerate().map(draw_field).collect()
}

/// The lowest and the highest value that may be drawn in the `nth` field.
fn range(nth: usize, (low, high): (&str, &str)) -> Option<(u64, u64)> {
    let (values, names) = &FIELDS[nth];
    let value = |given: &str, missing: u64| {
        let is_named = |name: &str| [name, &name[..3]].iter().any(|name| name.eq_ignore_ascii_case(given));
        let named = || Some(names.split_whitespace().position(is_named)? as u64 + values.start());
        let value = if given.is_empty() { Some(missing) } else { given.parse().ok().or_else(named) };
        value.filter(|value| values.contains(value))
    };
    let (low, high) = (value(low, *values.start())?, value(high, *values.end())?);
    // cronie draws again at each reload. A day that is kept for good should come in every month.
    let most = if nth == DAY { high.min(LAST_DAY_OF_EVERY_MONTH.max(low)) } else { high };
    (low <= high).then_some((low, most))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 500,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn random_range_gives_one_of_its_values_or_is_refused(
            nth in 0..5_usize, low in 0..35_u64, high in 0..65_u64, seed in ".{0,8}",
        ) {
            let (written, mut fields) = (format!("{low}~{high}"), ["*"; 5]);
            fields[nth] = &written;
            let sound = low <= high && FIELDS[nth].0.contains(&low) && FIELDS[nth].0.contains(&high);
            let drawn = draw(&fields, &seed).ok().map(|drawn| drawn[nth].parse::<u64>().unwrap());
            prop_assert_eq!(drawn.is_some(), sound);
            prop_assert!(drawn.is_none_or(|drawn| (low..=high).contains(&drawn)));
        }

        #[test]
        fn no_tilde_is_left_in_any_field(field in "([0-9~,/*é-]|mon|DEC){0,6}") {
            let drawn = draw(&[field.as_str(); 5], "").unwrap_or_default();
            prop_assert!(!drawn.concat().contains('~'));
        }
    }
}
