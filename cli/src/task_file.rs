//! Files of tasks, for `add --from`: JSON Lines, JSON and TOML.

use std::fmt;
use std::path::Path;

use board::{Code, Draft, Error, Result, limits};
use profiles::file;
use serde::Deserialize;
use serde::de::{self, Deserializer};

use crate::task_options::read_text;

/// The tasks of the file at `path`, or of stdin if that is `-`.
pub fn read(path: &Path) -> Result<Vec<Draft>> {
    let text = read_text(path, limits::TASK_FILE)?;
    let source = if path == "-" { "stdin".into() } else { path.display().to_string() };
    let mut drafts = parse(&text, path).map_err(|error| error.within(&source))?;
    if drafts.is_empty() {
        return Code::InvalidInput.fail(format!("{source} holds no tasks"));
    }
    for (index, draft) in drafts.iter_mut().enumerate() {
        let place = draft.place.take().unwrap_or_else(|| format!("task {}", index + 1));
        let place = format!("{source}: {place}");
        for file in draft.files.iter_mut().flatten() {
            *file = daemon::files::resolve(&file.key()).map_err(|error| error.within(&place))?;
        }
        draft.place = Some(place);
    }
    Ok(drafts)
}

/// The first characters tell the formats apart. Where they fit none, the name decides whose error is given.
fn parse(text: &str, path: &Path) -> Result<Vec<Draft>> {
    let start = text.trim_start();
    let json_array = start.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', ']']));
    let named_json = path
        .extension()
        .is_some_and(|kind| ["json", "jsonl", "ndjson"].iter().any(|json| kind.eq_ignore_ascii_case(json)));
    if json_array {
        let mut json = serde_json::Deserializer::from_str(text);
        Rows::deserialize(&mut json)
            .and_then(|rows| json.end().map(|()| rows.0))
            .map_err(|error| json_error::<Rows>(&error, text))
    } else if start.starts_with('{') || named_json || (path == "-" && !text.contains("[[")) {
        json_lines(text)
    } else {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Document {
            #[serde(default, alias = "tasks")]
            task: Rows,
        }
        file::toml::<Document>(text).map(|document| document.task.0)
    }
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
        limits::TASKS_AT_ONCE.check(drafts.len() + 1)?;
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
    if let Err(too_deep) = file::check_nesting(text) {
        return too_deep;
    }
    let path = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text)).err();
    let field = path.iter().flat_map(|error| error.path().iter()).find_map(|segment| match segment {
        serde_path_to_error::Segment::Map { key }
            if error.is_data() && !error.to_string().starts_with("unknown field") =>
        {
            Some(format!(", in {}", board::text::quote(key)))
        }
        _ => None,
    });
    let said = error.to_string();
    let problem = said.rsplit_once(" at line ").map_or(said.as_str(), |(problem, _)| problem);
    let code = if problem == limits::TASKS_AT_ONCE.exceeded().message {
        Code::LimitExceeded
    } else {
        Code::InvalidInput
    };
    let kind = if error.is_syntax() { "this is not valid JSON: " } else { "" };
    code.error(format!(
        "line {}, column {}{}: {kind}{}",
        error.line(),
        error.column(),
        field.unwrap_or_default(),
        file::explain(problem)
    ))
}

/// One task. Left to itself, serde would take an array's items for the fields in order.
#[derive(Default)]
struct Row(Draft);

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> de::Visitor<'de> for Row {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a task, which must be an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<Self, A::Error> {
        Draft::deserialize(de::value::MapAccessDeserializer::new(fields)).map(Self)
    }
}

/// A list of tasks, which is refused as soon as it is too long.
#[derive(Default)]
struct Rows(Vec<Draft>);

impl<'de> Deserialize<'de> for Rows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> de::Visitor<'de> for Rows {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of tasks; in TOML, start each with [[task]]")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut rows: A) -> Result<Self, A::Error> {
        while let Some(Row(draft)) = rows.next_element()? {
            self.0.push(draft);
            limits::TASKS_AT_ONCE.check(self.0.len()).map_err(de::Error::custom)?;
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    /// Pieces of all three formats, in any order.
    const JUMBLE: &str = r#"(?s)(\{"title":"é"\}|\[\[task\]\]\n|title = 'é'\n|"(after|at|sh|env)":|[\[\]{},"\n\u{a0} 1]|.){0,10}"#;

    fn unplaced(text: &str, name: &str) -> Result<Vec<Draft>> {
        Ok(parse(text, Path::new(name))?.into_iter().map(|draft| Draft { place: None, ..draft }).collect())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 500,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn every_format_gives_the_same_tasks_whatever_the_file_is_called(
            rows in vec((r#"[aé😀\[\]{}"'\\#=\r\n ]{0,10}"#, any::<i32>()), 1..5),
            name in r"-|tasks|tasks\.txt",
        ) {
            let draft = |(title, priority): &(String, i32)| Draft { title: Some(title.clone()), priority: Some(*priority), ..Draft::default() };
            let drafts: Vec<Draft> = rows.iter().map(draft).collect();
            let formats: [String; 4] = [
                json!(drafts).to_string(),
                drafts.iter().map(|draft| format!("{}\r\n", json!(draft))).collect(),
                drafts.iter().map(|draft| format!("{:#}\n", json!(draft))).collect(),
                rows.iter().map(|(title, priority)| format!("[[task]]\ntitle = {}\npriority = {priority}\n", json!(title))).collect(),
            ];
            for text in formats {
                prop_assert_eq!(unplaced(&text, &name), Ok(drafts.clone()));
            }
        }

        #[test]
        fn bad_row_is_named_by_its_line(before in r#"(\{"title":"é"\}\r?\n|\n){0,9}"#, bad in r#"\{"titel":1\}|\{"title":1\}|\{"title"|\{,"#) {
            let said = unplaced(&format!("{before}{bad}"), "-").unwrap_err().message;
            let line = format!("line {}", before.lines().count() + 1);
            prop_assert_eq!(said.split([',', ':']).next(), Some(line.as_str()));
        }

        #[test]
        fn any_text_is_read_or_refused_by_line(text in JUMBLE, name in r"-|a\.json|a\.toml") {
            if let Err(error) = unplaced(&text, &name) {
                prop_assert!(error.message.starts_with("line ") && !error.message.contains(board::text::acts_on_a_terminal), "{:?}", error);
            }
        }
    }
}
