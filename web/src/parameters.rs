//! The parameters in a request's path and query.

use std::fmt::Display;
use std::str::FromStr;

use axum::http::Uri;
use board::{Code, Result, text};

/// The parameters in a request's path and query.
#[derive(Clone)]
pub struct Parameters(pub Vec<(String, String)>);

impl Parameters {
    /// Those of the query. A blank one counts as left out, and one that is not `known` is refused.
    pub fn of(uri: &Uri, known: &[&str]) -> Result<Self> {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned();
        let pairs: Vec<_> = pairs.filter(|(_, value)| !value.is_empty()).collect();
        match pairs.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            Some((name, _)) if known.is_empty() => Code::InvalidInput
                .fail(format!("unknown parameter {}; this route takes none", text::quote(name))),
            Some((name, _)) => Code::InvalidInput.fail(format!(
                "unknown parameter {}; {}",
                text::quote(name),
                text::suggest(name, known.iter().copied())
            )),
            None => Ok(Self(pairs)),
        }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().rev().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    /// Every value of a parameter that may be repeated, or hold commas.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(given, _)| given == name).flat_map(|(_, value)| value.split(','))
    }

    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.text(name).map(str::parse).transpose();
        parsed.map_err(|error| Code::InvalidInput.error(format!("{name}: {error}")))
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Code::InvalidInput.error(format!("{name} is missing")))
    }

    /// A whole number within `range`.
    pub fn number(&self, name: &str, range: std::ops::RangeInclusive<u64>) -> Result<Option<u64>> {
        let read = |given: &str| {
            given.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
                let most = if *range.end() == u64::MAX { "up".into() } else { format!("to {}", range.end()) };
                Code::InvalidInput.error(format!(
                    "{name} must be a whole number from {} {most}, not {}",
                    range.start(),
                    text::quote(given)
                ))
            })
        };
        self.text(name).map(read).transpose()
    }

    /// How many items to give.
    pub fn count(&self, name: &str, usual: usize, most: u64) -> Result<usize> {
        Ok(self.number(name, 1..=most)?.map_or(usual, |count| count as usize))
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        match self.text(name) {
            Some("true" | "1") => Ok(true),
            Some("false" | "0") | None => Ok(false),
            Some(other) => {
                Code::InvalidInput.fail(format!("{name} must be true or false, not {}", text::quote(other)))
            }
        }
    }
}
