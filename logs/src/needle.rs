//! One form of a secret, and how far a text spells it.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use crate::escapes::{begins_escape, readings};

/// The base64 of a shorter value is so short that ordinary words hold it.
const SHORTEST_ENCODED: usize = 4;
/// Base64 is wrapped at 60, 64 or 76 columns. A line break counts as a wrap only after this much of it, or
/// the last letter of many an ordinary line would be held back.
pub(crate) const SHORTEST_WRAPPED_LINE: usize = 60;
/// No spelling takes more room for each byte, however it is escaped and wrapped.
const LONGEST_SPELLING: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Needle {
    pub bytes: Vec<u8>,
    is_base64: bool,
}

/// What was found at one place in a text.
#[derive(Default)]
pub(crate) struct Reach {
    /// Where the longest secret that starts there ends.
    pub end: Option<usize>,
    /// More text could make one, or a longer one.
    pub open: bool,
}

impl Needle {
    /// `value` itself, and its base64 in both alphabets, at each of the three offsets in a longer text.
    pub fn all_of(value: &str) -> impl Iterator<Item = Self> {
        let offsets = if value.len() >= SHORTEST_ENCODED { 0..3_usize } else { 0..0 };
        let encoded = offsets.flat_map(move |offset| {
            let shifted = [&[0; 2][..offset], value.as_bytes()].concat();
            // The letters at either end also depend on the neighbouring bytes.
            let own = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
            [STANDARD_NO_PAD, URL_SAFE_NO_PAD].map(|alphabet| alphabet.encode(&shifted)[own.clone()].into())
        });
        let plain = Self { bytes: value.into(), is_base64: false };
        encoded.map(|bytes| Self { bytes, is_base64: true }).chain([plain])
    }

    /// Adds to `reach` how far `text` spells this from `start`.
    pub fn follow(&self, text: &[u8], start: usize, reach: &mut Reach) {
        // Each is a place in `text`, and how much of the needle has been spelt by there. There can be
        // several, since a secret may itself hold what looks like an escape.
        let (mut first, mut later) = (Some((start, 0)), BTreeSet::new());
        while let Some((at, spelt)) = first.take().or_else(|| later.pop_first()) {
            let pairs = text[at..].iter().zip(&self.bytes[spelt..]);
            let plain =
                pairs.take_while(|&(found, wanted)| found == wanted && !begins_escape(*found)).count();
            let (at, spelt) = (at + plain, spelt + plain);
            if spelt == self.bytes.len() {
                reach.end = reach.end.max(Some(at));
                continue;
            }
            let may_wrap =
                || self.is_base64 && at - start < spelt * LONGEST_SPELLING && ends_in_base64(&text[..at]);
            reach.open |= readings(&text[at..], |meant, length| {
                if self.bytes[spelt..].starts_with(meant) {
                    later.insert((at + length, spelt + meant.len()));
                } else if matches!(meant, b"\n" | b"\r") && may_wrap() {
                    later.insert((at + length, spelt));
                }
            });
        }
    }
}

fn ends_in_base64(text: &[u8]) -> bool {
    let fits = |byte: &u8| byte.is_ascii_alphanumeric() || br"+/-_%\".contains(byte);
    text.last_chunk::<SHORTEST_WRAPPED_LINE>().is_some_and(|line| line.iter().all(fits))
}
