//! Reading a file that a person wrote: bounded, and with errors that name the line.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use board::limits::Limit;
use board::{Code, Error, Result, text};
use encoding_rs::UTF_8;
use serde::de::DeserializeOwned;

/// An encoding that the user has named.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl std::str::FromStr for Encoding {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        encoding_rs::Encoding::for_label_no_replacement(name.as_bytes()).map(Self).ok_or_else(|| {
            Code::InvalidInput.error(format!(
                "drover knows no encoding {}; give a name such as windows-1252, iso-8859-2, shift_jis or utf-16le",
                text::quote(name)
            ))
        })
    }
}

/// How a file is read if it has no byte-order mark.
#[derive(Debug, Clone, Copy)]
pub enum Decoding {
    /// As UTF-8. Nothing can say otherwise, as for a settings file.
    Utf8,
    /// As the command's `--encoding` says, or else as UTF-8.
    ByOption(Option<Encoding>),
}

/// `path`, with the user's home for a leading `~`.
pub fn expand_home(path: &str) -> String {
    let rest = path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    let from_home = rest.and_then(|rest| Some(format!("{}{rest}", std::env::home_dir()?.display())));
    from_home.unwrap_or_else(|| path.into())
}

/// The text of the settings file at `path`.
pub fn read(path: &Path, limit: Limit) -> Result<String> {
    read_as(path, limit, Decoding::Utf8)
}

/// The text of the file at `path`.
pub fn read_as(path: &Path, limit: Limit, decoding: Decoding) -> Result<String> {
    read_opened(File::open(path), path, limit, decoding)
}

/// The same, for a file that the caller has tried to open.
pub fn read_opened(
    file: std::io::Result<File>,
    path: &Path,
    limit: Limit,
    decoding: Decoding,
) -> Result<String> {
    let unreadable = |error| Code::InvalidInput.error(format!("cannot read {}: {error}", path.display()));
    let file = file.map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    limit
        .check(size.try_into().unwrap_or(usize::MAX))
        .and_then(|()| read_from(file, limit, decoding))
        .map_err(|error| error.within(path.display()))
}

/// The text that `source` gives, which is refused as soon as it passes `limit`.
pub fn read_from(source: impl Read, limit: Limit, decoding: Decoding) -> Result<String> {
    let mut bytes = Vec::new();
    let read = source.take(limit.most as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| Code::InvalidInput.error(format!("cannot read it: {error}")))?;
    limit.check(bytes.len())?;
    decode_as(&bytes, decoding)
}

/// The text of a settings file.
pub fn decode(bytes: Vec<u8>) -> Result<String> {
    decode_as(&bytes, Decoding::Utf8)
}

/// Every file that a person wrote becomes text here.
pub fn decode_as(bytes: &[u8], decoding: Decoding) -> Result<String> {
    let (expected, remedy) = match decoding {
        Decoding::Utf8 => (UTF_8, "save it as UTF-8"),
        Decoding::ByOption(named) => (
            named.map_or(UTF_8, |named| named.0),
            "name its encoding, as in `--encoding windows-1252`, or save it as UTF-8, and a workbook as CSV",
        ),
    };
    let (text, encoding, malformed) = expected.decode(bytes);
    if !malformed {
        return Ok(text.into_owned());
    }
    let before = unix_lines(text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default());
    let (line, name) = (line_at(before.as_bytes(), before.len()), encoding.name());
    Code::InvalidInput.fail(match encoding_rs::Encoding::for_bom(bytes) {
        Some(_) => format!(
            "line {line}: the text is damaged here: its byte-order mark says {name}, and this is not; mend the line"
        ),
        None => format!("line {line}: the text is not {name} here; {remedy}"),
    })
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
    let mut outline = board::JsonShape::default();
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

/// An error about the value of `key`, with the line that sets it. Dots lead into tables.
pub(crate) fn at_key(text: &str, key: &str, problem: impl Into<String>) -> Error {
    at_path(text, key.split('.'), problem)
}

/// The same, for the keys that lead to a value. Where the file has only the first of them, it names the line of those.
pub(crate) fn at_path<'k>(
    text: &str,
    path: impl IntoIterator<Item = &'k str>,
    problem: impl Into<String>,
) -> Error {
    let text = unix_lines(text);
    let document = toml::de::DeTable::parse(&text).ok();
    let (mut table, mut offset) = (document.as_ref().map(toml::Spanned::get_ref), 0);
    for key in path {
        let Some((found, value)) = table.and_then(|table| table.get_key_value(key)) else { break };
        (table, offset) = (value.get_ref().as_table(), found.span().start);
    }
    Code::InvalidInput.error(problem).within(format_args!("line {}", line_at(text.as_bytes(), offset)))
}

/// `path` from `base`, with `~` for the user's home.
pub(crate) fn resolve(base: &Path, path: &str) -> PathBuf {
    base.join(expand_home(path)).components().collect()
}
