//! Keeping secrets' values out of everything that is stored.

use aho_corasick::{AhoCorasick, MatchKind};

const MASK: &str = "***";

/// The values to mask.
#[derive(Debug, Clone, Default)]
pub struct Secrets {
    values: Vec<String>,
    /// `None` when there is nothing to find, which is the usual case.
    finder: Option<AhoCorasick>,
}

impl Secrets {
    pub fn new(mut values: Vec<String>) -> Self {
        values.retain(|value| !value.trim().is_empty());
        // Programs print a value without the newline that the file it came from gave it.
        let trimmed: Vec<String> =
            values.iter().filter(|value| value.trim() != *value).map(|value| value.trim().into()).collect();
        values.extend(trimmed);
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&values);
        let finder = (!values.is_empty())
            .then(|| build().expect("an environment is far too small to overflow the automaton"));
        Self { values, finder }
    }

    /// `text` with every secret replaced.
    pub fn mask(&self, text: &str) -> String {
        match &self.finder {
            Some(finder) => finder.replace_all(text, &vec![MASK; self.values.len()]),
            None => text.to_owned(),
        }
    }

    /// The first place at or after `from` where the rest of `bytes` could grow into a secret.
    fn undecided(&self, bytes: &[u8], from: usize) -> usize {
        let longest = self.values.iter().map(String::len).max().unwrap_or(0);
        let could_grow = |&start: &usize| {
            let rest = &bytes[start..];
            self.values.iter().any(|value| value.len() > rest.len() && value.as_bytes().starts_with(rest))
        };
        (bytes.len().saturating_sub(longest).max(from)..bytes.len()).find(could_grow).unwrap_or(bytes.len())
    }
}

/// Masks a stream that arrives in pieces. It holds back only what might be the start of a secret.
#[derive(Debug, Default)]
pub struct MaskedStream {
    held: Vec<u8>,
}

impl MaskedStream {
    /// Takes the next piece, and passes on what is now known to be safe. After the `last` piece
    /// nothing is held back.
    pub fn push(&mut self, secrets: &Secrets, piece: &[u8], last: bool, mut pass_on: impl FnMut(&[u8])) {
        let Some(finder) = &secrets.finder else { return pass_on(piece) };
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend_from_slice(piece);
        let undecided = |from| if last { bytes.len() } else { secrets.undecided(&bytes, from) };
        let (mut safe, mut done, mut hold) = (Vec::with_capacity(bytes.len()), 0, undecided(0));
        for found in finder.find_iter(&bytes) {
            if found.start() >= hold {
                break;
            }
            safe.extend_from_slice(&bytes[done..found.start()]);
            safe.extend_from_slice(MASK.as_bytes());
            done = found.end();
            if done > hold {
                hold = undecided(done);
            }
        }
        safe.extend_from_slice(&bytes[done..hold]);
        self.held = bytes[hold..].to_vec();
        pass_on(&safe);
    }
}
