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

/// The text of the file at `path`.
pub fn read(path: &Path, limit: Limit) -> Result<String> {
    let unreadable = |error| Code::InvalidInput.error(format!("cannot read {}: {error}", path.display()));
    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    limit
        .check(size.try_into().unwrap_or(usize::MAX))
        .and_then(|()| read_from(file, limit))
        .map_err(|error| error.within(path.display()))
}

/// The text that `source` gives, which is refused as soon as it passes `limit`.
pub fn read_from(source: impl Read, limit: Limit) -> Result<String> {
    let mut bytes = Vec::new();
    let read = source.take(limit.most as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| Code::InvalidInput.error(format!("cannot read it: {error}")))?;
    limit.check(bytes.len())?;
    decode(bytes)
}

/// UTF-8, UTF-16 with a byte-order mark, or Windows-1252. Every file that a person wrote becomes text here.
pub fn decode(bytes: Vec<u8>) -> Result<String> {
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
    Ok(text.into_owned())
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
                // With its `=` missing, the line of the board's URL would be shown with the password.
                let shown = match shown.split_once([' ', ':']) {
                    Some((key, _)) if key.starts_with("board") => key,
                    Some(_) | None => shown,
                };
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
        .fold(text::line(message, 400), |said, (theirs, ours)| {
            said.replace(&format!("expected {theirs}"), &format!("expected {ours}"))
        }),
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
