//! Amounts of bytes, as people write them.

use std::fmt;

use board::{Result, text};
use serde::{Deserialize, Deserializer, de};

const SMALLEST: u64 = 1024;

/// A number of bytes, as a person writes it.
#[derive(Debug, Clone, Copy, Deserialize)]
pub(crate) struct Bytes(#[serde(deserialize_with = "size")] pub u64);

pub(super) fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    struct Size;

    impl de::Visitor<'_> for Size {
        type Value = u64;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a size such as \"64MiB\", or a number of bytes")
        }

        fn visit_i64<E: de::Error>(self, bytes: i64) -> Result<u64, E> {
            self.visit_str(&bytes.to_string())
        }

        fn visit_str<E: de::Error>(self, given: &str) -> Result<u64, E> {
            match parse_size(given) {
                Some(bytes) if bytes >= SMALLEST => Ok(bytes),
                Some(_) => Err(E::custom(format!("a size must be at least {}", text::size(SMALLEST)))),
                None => Err(E::custom(format!(
                    "{} is not a size: write 512KiB, 64MiB, 2GB or a number of bytes",
                    text::quote(given)
                ))),
            }
        }
    }

    deserializer.deserialize_any(Size)
}

/// `KB` is a thousand bytes; `KiB` and a bare `K` are 1024.
fn parse_size(given: &str) -> Option<u64> {
    let given = given.trim().to_ascii_lowercase();
    let (number, unit) =
        given.split_at(given.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(given.len()));
    let unit = unit.trim_start();
    let scale = if matches!(unit, "" | "b") {
        1.0
    } else {
        let power = 1 + "kmgt".find(unit.chars().next()?)? as i32;
        match &unit[1..] {
            "" | "ib" => 1024_f64.powi(power),
            "b" => 1000_f64.powi(power),
            _ => return None,
        }
    };
    let bytes = (number.parse::<f64>().ok()? * scale).round();
    (bytes < i64::MAX as f64).then_some(bytes as u64)
}
