//! Masking a secret that an agent streams in fragments, each in an event of its own.
//!
//! The values that one field has in event after event are read as one text. That needs no rule, so it also
//! covers the events that no preset knows.

use std::collections::BTreeMap;
use std::ops::Range;

use logs::{MASK, Secrets};
use serde_json::Value;

/// Any event waits for the next if a field ends in this much of a secret. Less than that is common by chance,
/// and delays only an event that is known to be a fragment.
const WORTH_A_WAIT: usize = 3;
/// When the rest does not follow at once, this much of a secret is masked all the same.
const WORTH_MASKING: usize = 8;
const MOST_HELD_BYTES: usize = 256 << 10;
const MOST_FIELDS: usize = 1000;
/// A field's name is copied for each string below it.
const LONGEST_NAME: usize = 32;

/// For each field, the end of its text that could grow into a secret.
type Ends = BTreeMap<String, String>;

/// An event, and its line of the log.
pub struct Entry {
    pub line: Vec<u8>,
    pub event: Value,
}

#[derive(Default)]
pub struct Fragments {
    held: Vec<Entry>,
    held_bytes: usize,
    before_held: Ends,
    ends: Ends,
}

impl Fragments {
    /// Takes the next event, with what it shows if that is a fragment. Returns those that are now safe.
    pub fn push(&mut self, secrets: &Secrets, mut entry: Entry, fragment: Option<&str>) -> Vec<Entry> {
        let mut wait = false;
        each_text(&mut entry.event, &mut String::new(), &mut |field, text| {
            let whole = self.ends.remove(field).unwrap_or_default() + text;
            let end = &whole[secrets.undecided(whole.as_bytes())..];
            if !end.is_empty() {
                wait |= end.len() >= WORTH_A_WAIT || fragment.is_some_and(|shown| shown.ends_with(&*text));
                self.ends.insert(field.into(), end.into());
            }
        });
        self.held_bytes += entry.line.len();
        self.held.push(entry);
        if wait && self.held_bytes < MOST_HELD_BYTES { Vec::new() } else { self.release(secrets) }
    }

    /// All the events that are held. Only one that had a part of a secret is written anew.
    pub fn release(&mut self, secrets: &Secrets) -> Vec<Entry> {
        let mut held = std::mem::take(&mut self.held);
        let mut fields: BTreeMap<String, Vec<(usize, &mut String)>> = BTreeMap::new();
        for (nth, entry) in held.iter_mut().enumerate() {
            each_text(&mut entry.event, &mut String::new(), &mut |field, text| {
                fields.entry(field.into()).or_default().push((nth, text));
            });
        }
        let mut changed = Vec::new();
        for (field, pieces) in fields {
            let before = self.before_held.get(&field).map_or("", String::as_str);
            changed.extend(mask_pieces(secrets, before, pieces));
        }
        for (_, entry) in held.iter_mut().enumerate().filter(|(nth, _)| changed.contains(nth)) {
            entry.line = format!("{}\n", entry.event).into();
        }
        if self.ends.len() > MOST_FIELDS {
            self.ends.clear();
        }
        (self.held_bytes, self.before_held) = (0, self.ends.clone());
        held
    }
}

/// Masks the text that `pieces` make after `before`. Returns the numbers of those that changed.
fn mask_pieces(secrets: &Secrets, before: &str, pieces: Vec<(usize, &mut String)>) -> Vec<usize> {
    let whole = pieces.iter().fold(before.to_owned(), |whole, (_, piece)| whole + piece);
    let mut found: Vec<Range<usize>> = secrets.find(whole.as_bytes());
    let unfinished = secrets.undecided(whole.as_bytes())..whole.len();
    if unfinished.len() >= WORTH_MASKING {
        found.retain(|secret| secret.end <= unfinished.start);
        found.push(unfinished);
    }
    let (mut changed, mut start) = (Vec::new(), before.len());
    for (nth, piece) in pieces {
        let end = start + piece.len();
        for secret in found.iter().rev().filter(|secret| secret.start.max(start) < secret.end.min(end)) {
            let mask = if secret.start >= start || start == before.len() { MASK } else { "" };
            piece.replace_range(secret.start.saturating_sub(start)..secret.end.min(end) - start, mask);
            changed.push(nth);
        }
        start = end;
    }
    changed
}

/// Visits each string, with the names that lead to it. The parser has bounded the depth.
pub fn each_text<'a>(value: &'a mut Value, field: &mut String, visit: &mut impl FnMut(&str, &'a mut String)) {
    match value {
        Value::String(text) => visit(field, text),
        Value::Array(members) => members.iter_mut().for_each(|member| each_text(member, field, visit)),
        Value::Object(members) => {
            for (name, member) in members {
                let outer = field.len();
                field.extend([".", &name[..name.floor_char_boundary(LONGEST_NAME)]]);
                each_text(member, field, visit);
                field.truncate(outer);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
