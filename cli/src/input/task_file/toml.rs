//! Tasks in TOML.

use ops::board::limits::Limit;
use ops::board::{Draft, Result};
use ops::profiles::file;
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use super::rows::Document;
use super::tally::Tally;

/// Whether the first thing in `text` opens a task or a list of them.
pub fn recognises(text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    first.is_some_and(|line| {
        line.starts_with("[[")
            || line.split_once('=').is_some_and(|(key, _)| ["task", "tasks"].contains(&key.trim()))
    })
}

/// The parser needs many times the size of its text, so it is given one `[[task]]` at a time.
pub fn parse(text: &str, most: Limit) -> Result<Vec<Draft>> {
    let text = file::unix_lines(text);
    let (mut drafts, mut line) = (Vec::new(), 1);
    for bounds in boundaries(&text, most)?.windows(2) {
        let piece = &text[bounds[0]..bounds[1]];
        let Document { task: rows } = file::toml_from_line(piece, line)?;
        let place = piece.starts_with("[[").then(|| format!("line {line}"));
        drafts.extend(rows.0.into_iter().map(|draft| Draft { place: place.clone(), ..draft }));
        line += file::line_at(piece.as_bytes(), piece.len()) - 1;
    }
    Ok(drafts)
}

/// The start of the text, that of each `[[task]]`, and the end.
fn boundaries(text: &str, most: Limit) -> Result<Vec<usize>> {
    /// A key, its `=`, its value and a comma or a line's end, leaving spaces aside.
    const TOKENS_A_VALUE: usize = 4;
    let (mut tally, mut boundaries) = (Tally::new(most), vec![0]);
    let (mut depth, mut starts_a_line) = (0_usize, true);
    let counted = Source::new(text).lex().enumerate().try_for_each(|(nth, token)| {
        let (kind, span) = (token.kind(), token.span());
        if depth == 0 && starts_a_line && text[span.start()..].starts_with("[[") {
            tally.task(span.start())?;
            boundaries.push(span.start());
        }
        depth += usize::from(matches!(kind, TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket));
        depth = depth.saturating_sub(
            matches!(kind, TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket).into(),
        );
        starts_a_line = kind == TokenKind::Newline || (starts_a_line && kind == TokenKind::Whitespace);
        ops::board::limits::NESTING.check(depth)?;
        tally.values((nth % TOKENS_A_VALUE == 0).into())?;
        tally.reach(span.end())
    });
    counted.map_err(|error| {
        error.within(format_args!("line {}", file::line_at(text.as_bytes(), tally.start())))
    })?;
    boundaries.push(text.len());
    Ok(boundaries)
}
