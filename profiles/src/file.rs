//! Reading a file that a person wrote: bounded, in whichever Unicode encoding their editor chose,
//! and with errors that name the line.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use board::limits::Limit;
use board::{Code, Error, Result, text};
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

/// UTF-8, or UTF-16 with a byte-order mark. Any other encoding would be a guess.
pub fn decode(mut bytes: Vec<u8>) -> Result<String> {
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = units.as_chunks::<2>();
        let text =
            char::decode_utf16(pairs.iter().map(|&pair| unit(pair))).collect::<Result<String, _>>().ok();
        text.filter(|_| odd.is_empty())
            .ok_or_else(|| Code::InvalidInput.error("it is not valid UTF-16; save it as UTF-8"))
    };
    match bytes.as_slice() {
        [0xff, 0xfe, units @ ..] => return utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => return utf16(units, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, ..] => drop(bytes.drain(..3)),
        _ => {}
    }
    String::from_utf8(bytes).map_err(|error| {
        let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        Code::InvalidInput.error(format!("line {line}: this is not UTF-8 text; save the file as UTF-8"))
    })
}

/// The number of the line that holds byte `offset`.
pub fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

/// Parses TOML, naming the line of any error.
pub fn toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    // A script inside a file that was saved on Windows must not gain carriage returns.
    let unix = text.contains('\r').then(|| text.replace("\r\n", "\n"));
    let text = unix.as_deref().unwrap_or(text);
    toml::from_str(text).map_err(|error| {
        if let Err(too_deep) = check_nesting(text) {
            return too_deep;
        }
        let problem = Code::InvalidInput.error(explain(error.message()));
        match error.span() {
            Some(span) => {
                let line = line_at(text.as_bytes(), span.start);
                let source = text.lines().nth(line - 1).unwrap_or_default();
                let shown = source.split_once('=').map_or(source, |(key, _)| key).trim();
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

/// Names the limit on nesting, for a text that has failed to parse and is past it. The parsers stop
/// by themselves, and no field of ours nests at all, so a text that parses is never past it.
pub fn check_nesting(text: &str) -> Result<()> {
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'\n' => in_string = false,
            b'"' if !escaped => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        escaped = byte == b'\\' && !escaped;
        board::limits::NESTING
            .check(depth)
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
