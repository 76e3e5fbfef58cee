//! Reading a file that a person wrote: bounded, in whichever encoding their editor chose,
//! and with errors that name the line.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use board::limits::Limit;
use board::{Code, Error, Result, text};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use serde::de::DeserializeOwned;

/// A file's text, and the encoding that it was in.
pub struct Decoded {
    pub text: String,
    encoding: &'static Encoding,
}

impl Decoded {
    /// The first word that would be wrong if the file only passed for Windows-1252, as other code pages do.
    pub fn guessed_word(&self) -> Option<&str> {
        let mut words = self.text.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric());
        (self.encoding == WINDOWS_1252).then(|| words.find(|word| !word.is_ascii())).flatten()
    }
}

/// `path`, with the user's home for a leading `~`.
pub fn expand_home(path: &str) -> String {
    let rest = path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let from_home = rest.and_then(|rest| Some(format!("{}{rest}", std::env::home_dir()?.display())));
    from_home.unwrap_or_else(|| path.into())
}

/// The text of the file at `path`.
pub fn read(path: &Path, limit: Limit) -> Result<String> {
    read_decoded(path, limit).map(|read| read.text)
}

/// As [`read`], with the encoding.
pub fn read_decoded(path: &Path, limit: Limit) -> Result<Decoded> {
    let unreadable = |error| Code::InvalidInput.error(format!("cannot read {}: {error}", path.display()));
    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    limit
        .check(size.try_into().unwrap_or(usize::MAX))
        .and_then(|()| read_from(file, limit))
        .map_err(|error| error.within(path.display()))
}

/// The text that `source` gives, which is refused as soon as it passes `limit`.
pub fn read_from(source: impl Read, limit: Limit) -> Result<Decoded> {
    let mut bytes = Vec::new();
    let read = source.take(limit.most as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| Code::InvalidInput.error(format!("cannot read it: {error}")))?;
    limit.check(bytes.len())?;
    decoded(bytes)
}

/// UTF-8, UTF-16 with a byte-order mark, or Windows-1252. Every file that a person wrote becomes text here.
pub fn decode(bytes: Vec<u8>) -> Result<String> {
    decoded(bytes).map(|read| read.text)
}

fn decoded(bytes: Vec<u8>) -> Result<Decoded> {
    // The detector is slow on what is not ASCII, and told of a Western domain it favours Windows-1252.
    let sample = &bytes[..bytes.len().min(Encoding::ascii_valid_up_to(&bytes) + 64 * 1024)];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, sample.len() == bytes.len());
    let (text, encoding, damaged) = detector.guess(Some(b"fr"), Utf8Detection::Allow).decode(&bytes);
    // Damaged UTF-8 passes for Windows-1252, which would garble the letters that are intact.
    let garbled = encoding == WINDOWS_1252 && bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
    if damaged || garbled || ![UTF_8, UTF_16LE, UTF_16BE, WINDOWS_1252].contains(&encoding) {
        let line = match encoding == UTF_16LE || encoding == UTF_16BE {
            true => line_at(text.as_bytes(), text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default()),
            false => line_at(&bytes, Encoding::utf8_valid_up_to(&bytes)),
        };
        return Code::InvalidInput.fail(format!(
            "line {line}: the text is damaged here, or is not UTF-8, UTF-16 or Windows-1252; save it as UTF-8, and a workbook as CSV"
        ));
    }
    Ok(Decoded { text: text.into_owned(), encoding })
}

/// `text` with the line ends of Unix. A script that was saved elsewhere must not gain carriage returns.
pub fn unix_lines(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

/// The number of the line that holds byte `offset`.
pub fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

/// Parses TOML, naming the line of any error.
pub fn toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml_from_line(text, 1)
}

/// As [`toml()`], for a part of a file that starts on line `first`.
pub fn toml_from_line<T: DeserializeOwned>(text: &str, first: usize) -> Result<T> {
    let text = &*unix_lines(text);
    toml::from_str(text).map_err(|error| {
        if let Err(too_deep) = check_nesting(text) {
            return too_deep;
        }
        let problem = Code::InvalidInput.error(explain(error.message()));
        match error.span() {
            Some(span) => {
                let line = line_at(text.as_bytes(), span.start);
                let source = text.lines().nth(line - 1).unwrap_or_default();
                let above: usize = text.split_inclusive('\n').take(line - 1).map(str::len).sum();
                let line = line + first - 1;
                let problem = match pasted(text, span.clone()) {
                    Some(what) => {
                        problem.code.error(format!("{problem}; the line has {what}, so type it again"))
                    }
                    None => problem,
                };
                let shown = source.split_once('=').map_or(source, |(key, _)| key).trim();
                // A dotted key nests without brackets.
                if let Err(too_deep) = board::limits::NESTING.check(shown.split('.').count()) {
                    return too_deep.within(format_args!("line {line}"));
                }
                // A line inside a string or a list is part of a value, however it looks.
                let shown = if text[..above].parse::<toml::Table>().is_ok() { key_of(source) } else { "" };
                if shown.is_empty() || problem.message.starts_with("unknown key") {
                    problem.within(format_args!("line {line}"))
                } else {
                    problem.within(format_args!("line {line}, at {}", text::quote(shown)))
                }
            }
            None => problem,
        }
    })
}

/// The key or the table that a line starts with, and nothing of its value, which may be a secret
/// even if the `=` is missing.
fn key_of(line: &str) -> &str {
    let line = line.trim();
    let end = line.find(|c: char| !c.is_alphanumeric() && !"_-.[]".contains(c)).unwrap_or(line.len());
    let (key, rest) = line.split_at(end);
    let is_key = key.starts_with('[') || rest.starts_with(|c: char| c.is_whitespace() || "=:".contains(c));
    if is_key { key } else { "" }
}

/// Serde quotes a value of the wrong type, which may be a secret. Its type is enough, or its URL's scheme.
fn without_value(message: &str) -> Option<String> {
    let (found, expected) = message.strip_prefix("invalid type: ")?.rsplit_once(", expected ")?;
    let (kind, value) = found.split_once(['`', '"'])?;
    let scheme =
        ["postgres://", "postgresql://", "https://", "http://"].into_iter().find(|it| value.starts_with(it));
    let found = scheme.map_or_else(|| kind.trim_end().into(), |scheme| format!("{kind}\"{scheme}…\""));
    Some(format!("invalid type: {found}, expected {expected}"))
}

/// A character at an error that looks like TOML's own, as web pages and word processors supply.
fn pasted(text: &str, span: std::ops::Range<usize>) -> Option<&'static str> {
    let wrong = text.get(span.start..text.ceil_char_boundary(span.end.max(span.start + 1)))?;
    if wrong.starts_with(['"', '\'', '[', '{']) {
        return None;
    }
    wrong.chars().find_map(|c| match c {
        '\u{a0}' | '\u{202f}' => Some("a no-break space"),
        '“' | '”' | '„' | '‘' | '’' => Some("a curly quote"),
        _ => None,
    })
}

/// Names the limit on nesting, for a text that has failed to parse and is past it. The parsers stop
/// by themselves, and no field of ours nests at all, so a text that parses is never past it.
pub fn check_nesting(text: &str) -> Result<()> {
    let mut outline = board::Outline::default();
    for (offset, byte) in text.bytes().enumerate() {
        outline.push(byte);
        board::limits::NESTING
            .check(outline.depth)
            .map_err(|error| error.within(format_args!("line {}", line_at(text.as_bytes(), offset))))?;
    }
    Ok(())
}

/// Serde's complaint in users' words, with a suggestion for a name that it does not know.
pub fn explain(message: &str) -> String {
    let unknown = [("unknown field `", "key"), ("unknown variant `", "value")]
        .into_iter()
        .find_map(|(prefix, noun)| Some((noun, message.strip_prefix(prefix)?.rsplit_once("`, expected ")?)));
    match unknown {
        Some((noun, (given, known))) => {
            format!(
                "unknown {noun} {}; {}",
                text::quote(given),
                text::suggest(given, known.split('`').skip(1).step_by(2))
            )
        }
        None => [
            ("u32", "a whole number, 0 or more"),
            ("i32", "a whole number"),
            ("u64", "an id"),
            ("f64", "a number"),
            ("a sequence", "a list"),
        ]
        .into_iter()
        .fold(
            text::line(without_value(message).as_deref().unwrap_or(message), 400),
            |said, (theirs, ours)| said.replace(&format!("expected {theirs}"), &format!("expected {ours}")),
        ),
    }
}

/// An error about the value of `key`, with the line that sets it.
pub(crate) fn at_key(text: &str, key: &str, problem: impl Into<String>) -> Error {
    let sets = |line: &str| {
        line.trim_start()
            .trim_start_matches('[')
            .strip_prefix(key)
            .is_some_and(|rest| rest.trim_start().starts_with(['=', '.', ']']))
    };
    let line = text.lines().position(sets).map_or(1, |index| index + 1);
    Code::InvalidInput.error(problem).within(format_args!("line {line}"))
}
