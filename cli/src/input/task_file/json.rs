//! Tasks in JSON Lines, in a JSON array, or in an array under the key `tasks`.

use ops::board::limits::Limit;
use ops::board::{Code, Draft, Error, JsonShape, Result, limits};
use ops::profiles::file;
use serde::de;

use super::rows::{Document, Row, Rows};
use super::tally::Tally;

/// Whether `text` opens as an object or as an array of them.
pub fn recognises(text: &str) -> bool {
    opens(text, '{', &["\"", "}"]) || opens(text, '[', &["{", "]"])
}

fn opens(text: &str, bracket: char, then: &[&str]) -> bool {
    let inside = text.trim_start().strip_prefix(bracket).map(str::trim_start);
    inside.is_some_and(|inside| then.iter().any(|next| inside.starts_with(next)))
}

pub fn parse(text: &str, most: Limit) -> Result<Vec<Draft>> {
    if opens(text, '[', &["{", "]"]) {
        check_limits(text, 1, most)?;
        whole::<Rows>(text).map(|rows| rows.0)
    } else if opens(text, '{', &["\"task\"", "\"tasks\""]) {
        check_limits(text, 2, most)?;
        whole::<Document>(text).map(|document| document.task.0)
    } else {
        check_limits(text, 0, most)?;
        json_lines(text)
    }
}

/// Measures a text whose tasks lie inside so many `brackets`. Its syntax is left to the parser.
pub fn check_limits(text: &str, brackets: usize, most: Limit) -> Result<()> {
    let (mut tally, mut outline) = (Tally::new(most), JsonShape::default());
    let counted = text.bytes().enumerate().try_for_each(|(offset, byte)| {
        let before = outline;
        outline.push(byte);
        if outline.depth > before.depth {
            if before.depth == brackets {
                tally.task(offset)?;
            }
            limits::NESTING.check(outline.depth)?;
        } else if outline.values > before.values {
            tally.values(1)?;
        }
        tally.reach(offset)
    });
    counted
        .map_err(|error| error.within(format_args!("line {}", file::line_at(text.as_bytes(), tally.start()))))
}

fn whole<T: de::DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| json_error::<T>(&error, text))
}

/// Objects one after another. They need not keep to a line each, so `jq` output reads as it is.
fn json_lines(text: &str) -> Result<Vec<Draft>> {
    let mut objects = serde_json::Deserializer::from_str(text).into_iter::<Row>();
    let (mut drafts, mut line, mut counted) = (Vec::new(), 1, 0);
    loop {
        let rest = text[objects.byte_offset()..].trim_start();
        let start = text.len() - rest.len();
        line += file::line_at(&text.as_bytes()[counted..], start - counted) - 1;
        counted = start;
        let Some(draft) = objects.next() else { return Ok(drafts) };
        let Row(draft) = draft.map_err(|error| match error.is_eof() {
            true => {
                Code::InvalidInput.error(format!("line {line}: the task that starts here is never closed"))
            }
            false => json_error::<Row>(&error, rest),
        })?;
        drafts.push(Draft { place: Some(format!("line {line}")), ..draft });
    }
}

/// Explains why `text` does not start with a `T`. Tracking the field is slow, so it is done only now.
fn json_error<T: de::DeserializeOwned>(error: &serde_json::Error, text: &str) -> Error {
    let path = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text)).err();
    let field = path.iter().flat_map(|error| error.path().iter()).find_map(|segment| match segment {
        serde_path_to_error::Segment::Map { key }
            if !["task", "tasks"].contains(&key.as_str())
                && error.is_data()
                && !error.to_string().starts_with("unknown field") =>
        {
            Some(format!(", in {}", ops::board::text::quote(key)))
        }
        _ => None,
    });
    let said = error.to_string();
    let problem = said.rsplit_once(" at line ").map_or(said.as_str(), |(problem, _)| problem);
    let advice = if problem.starts_with("unknown field") {
        format!("; {}", super::cell::USE_MAP)
    } else {
        String::new()
    };
    let kind = if error.is_syntax() { "this is not valid JSON: " } else { "" };
    Code::InvalidInput.error(format!(
        "line {}, column {}{}: {kind}{}{advice}",
        error.line(),
        error.column(),
        field.unwrap_or_default(),
        file::explain(problem)
    ))
}
