//! Keeping secrets' values out of everything that is stored: as they are, and in a URL, JSON or base64.

use std::ops::Range;

use crate::escapes::{begins_escape, readings};
use crate::needle::{Needle, Reach, SHORTEST_WRAPPED_LINE};

/// What stands in a secret's place.
pub const MASK: &str = "***";

/// The values to mask.
#[derive(Debug, Clone, Default)]
pub struct Secrets {
    /// The needles that start with each byte. Empty when there is nothing to find, which is the usual case.
    needles: Vec<Vec<Needle>>,
}

impl Secrets {
    pub fn new(values: Vec<String>) -> Self {
        let values = values.iter().filter(|value| !value.trim().is_empty());
        // Programs print a value without the newline that the file it came from gave it.
        let mut all: Vec<Needle> = values
            .flat_map(|value| [value, value.trim()].into_iter().chain(key_lines(value)))
            .flat_map(Needle::all_of)
            .collect();
        all.sort();
        all.dedup();
        let mut needles = vec![Vec::new(); if all.is_empty() { 0 } else { 256 }];
        all.into_iter().for_each(|needle| needles[usize::from(needle.bytes[0])].push(needle));
        Self { needles }
    }

    /// Those of `values` that are worth looking for in a commit, if any are. A short one is a placeholder, and would be
    /// found in ordinary words.
    pub fn worth_searching_for(values: &[String]) -> Option<Self> {
        let long: Vec<String> = values.iter().filter(|value| value.trim().len() >= 6).cloned().collect();
        (!long.is_empty()).then(|| Self::new(long))
    }

    /// `text` with every secret replaced.
    pub fn mask(&self, text: &str) -> String {
        let mut masked = text.to_owned();
        MaskedStream::default()
            .push(self, text.as_bytes(), true, |safe| masked = String::from_utf8_lossy(safe).into());
        masked
    }

    /// Where the secrets in `text` are, in order.
    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        self.scan(text, 0, true).0
    }

    /// The place from which the rest of `text` could grow into a secret, or else its length.
    pub fn undecided(&self, text: &[u8]) -> usize {
        self.scan(text, 0, false).1
    }

    /// The secrets at or after `from`, and how far that is certain. At the `last` of a text, all of it is.
    fn scan(&self, text: &[u8], from: usize, last: bool) -> (Vec<Range<usize>>, usize) {
        let (mut found, mut at) = (Vec::new(), if self.needles.is_empty() { text.len() } else { from });
        let is_candidate = |&byte: &u8| begins_escape(byte) || !self.needles[usize::from(byte)].is_empty();
        while let Some(skipped) = text[at..].iter().position(is_candidate) {
            let (start, mut reach) = (at + skipped, Reach::default());
            let cut_short = readings(&text[start..], |meant, _| {
                let needles = &self.needles[usize::from(meant[0])];
                needles.iter().for_each(|needle| needle.follow(text, start, &mut reach));
            });
            // A progress bar ends each step with a carriage return, which can only be half of a line end.
            if !last && (reach.open || (cut_short && (text[start] != b'\r' || is_candidate(&b'\n')))) {
                return (found, start);
            }
            found.extend(reach.end.map(|end| start..end));
            at = reach.end.unwrap_or(start + 1);
        }
        (found, text.len())
    }
}

/// The lines of base64 in a value of several lines, such as a private key. A shell or a log readily parts them.
fn key_lines(value: &str) -> impl Iterator<Item = &str> {
    let is_base64 = |line: &&str| {
        line.len() >= 16 && line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
    };
    value.lines().map(str::trim).filter(is_base64)
}

/// Masks a stream that arrives in pieces. It holds back only what might be the start of a secret.
#[derive(Debug, Default)]
pub struct MaskedStream {
    /// The end of what was passed on, which shows whether base64 is being wrapped, and then what is held back.
    kept: Vec<u8>,
    passed: usize,
}

impl MaskedStream {
    /// Takes the next piece, and passes on what is now known to be safe. After the `last` piece
    /// nothing is held back.
    pub fn push(&mut self, secrets: &Secrets, piece: &[u8], last: bool, mut pass_on: impl FnMut(&[u8])) {
        if secrets.needles.is_empty() {
            return pass_on(piece);
        }
        let bytes = [&self.kept, piece].concat();
        let (found, certain) = secrets.scan(&bytes, self.passed, last);
        let (mut safe, mut done) = (Vec::with_capacity(bytes.len()), self.passed);
        for secret in found {
            safe.extend_from_slice(&bytes[done..secret.start]);
            safe.extend_from_slice(MASK.as_bytes());
            done = secret.end;
        }
        safe.extend_from_slice(&bytes[done..certain]);
        self.passed = certain.min(SHORTEST_WRAPPED_LINE);
        self.kept = bytes[certain - self.passed..].to_vec();
        pass_on(&safe);
    }
}
