//! Files of tasks, for `add --from`: JSON Lines, JSON, TOML and CSV.

mod cell;
mod formula;
mod json;
mod mapping;
mod rows;
mod sheet;
mod table;
mod tally;
mod toml;

use std::path::Path;

use ops::board::limits::{self, Limit};
use ops::board::{Code, Draft, Result};

pub use mapping::Columns;

use crate::input::text_input::TextInput;
use crate::print::output::Output;

/// The tasks of the file at `path`, or of stdin if that is `-`, of which there may be so many at `most`.
pub fn read(
    path: &Path,
    input: TextInput,
    columns: &Columns,
    most: Limit,
    out: &mut Output,
) -> Result<Vec<Draft>> {
    let text = input.read(path, limits::TASK_FILE)?;
    let source = if path == "-" { "stdin".into() } else { path.display().to_string() };
    let mut notes = Vec::new();
    let mut drafts = parse(&text, path, columns, most, &mut notes).map_err(|error| error.within(&source))?;
    notes.iter().for_each(|note| out.note(format_args!("{source}: {note}")));
    if drafts.is_empty() {
        return Code::InvalidInput.fail(format!("{source} holds no tasks"));
    }
    for (index, draft) in drafts.iter_mut().enumerate() {
        let place = draft.place.take().unwrap_or_else(|| format!("task {}", index + 1));
        draft.place = Some(format!("{source}: {place}"));
    }
    Ok(drafts)
}

/// The first characters tell JSON and TOML. Where they do not, the name decides whose error is given,
/// and what is left is CSV, which may start with anything.
fn parse(
    text: &str,
    path: &Path,
    columns: &Columns,
    most: Limit,
    notes: &mut Vec<String>,
) -> Result<Vec<Draft>> {
    let named = |kinds: &[&str]| {
        path.extension().is_some_and(|kind| kinds.iter().any(|known| kind.eq_ignore_ascii_case(known)))
    };
    if let Some(offset) = text.find('\0') {
        return Code::InvalidInput.fail(format!(
            "line {}: this is not text, since it holds a NUL; save a workbook as CSV, and read UTF-16 that has no byte-order mark with `--encoding utf-16le`",
            ops::profiles::file::line_at(text.as_bytes(), offset)
        ));
    }
    if columns.are_given() && toml::recognises(text) {
        Code::Usage.fail("--map and --where are for CSV and JSON")
    } else if columns.are_given() {
        columns.parse(text, json::recognises(text) || named(&["json", "jsonl", "ndjson"]), most, notes)
    } else if json::recognises(text) {
        json::parse(text, most)
    } else if toml::recognises(text) || named(&["toml"]) {
        toml::parse(text, most)
    } else if named(&["csv", "tsv"]) {
        table::parse(text, most, notes)
    } else if named(&["json", "jsonl", "ndjson"]) || text.trim_start().starts_with('{') {
        json::parse(text, most)
    } else if text.lines().take(100).any(|line| ["[task]", "[[task]]"].contains(&line.trim())) {
        toml::parse(text, most)
    } else {
        table::parse(text, most, notes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    /// Pieces of all four formats, in any order.
    const TRICKY_TEXT: &str = r#"(?s)(\{"title":"é"\}|\[\[task\]\]\n|title = 'é'\n|title,env;at\n|sep=|"(after|at|sh|env)":|[\[\]{},"\n\u{a0} 1]|.){0,10}"#;

    fn unplaced(text: &str, name: &str) -> Result<Vec<Draft>> {
        Ok(parse(text, Path::new(name), &Columns::default(), limits::TASKS_AT_ONCE, &mut Vec::new())?
            .into_iter()
            .map(|draft| Draft { place: None, ..draft })
            .collect())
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
        fn table_gives_back_the_cells_that_were_written(
            rows in vec((r#"[aé",;][aé",;\t\n ]{0,8}[aé",;]"#, any::<i32>()), 1..5),
            separator in prop::sample::select(&b",;\t"[..]),
        ) {
            let mut table = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
            table.write_record(["title", "priority"]).unwrap();
            rows.iter().for_each(|row| table.serialize(row).unwrap());
            let read = unplaced(&String::from_utf8(table.into_inner().unwrap()).unwrap(), "-").unwrap();
            prop_assert_eq!(read.into_iter().map(|draft| (draft.title.unwrap(), draft.priority.unwrap())).collect::<Vec<_>>(), rows);
        }

        #[test]
        fn bad_row_is_named_by_its_line(before in r#"(\{"title":"é"\}\r?\n|\n){0,9}"#, bad in r#"\{"titel":1\}|\{"title":1\}|\{"title"|\{,"#) {
            let said = unplaced(&format!("{before}{bad}"), "-").unwrap_err().message;
            let line = format!("line {}", before.lines().count() + 1);
            prop_assert_eq!(said.split([',', ':']).next(), Some(line.as_str()));
        }

        #[test]
        fn any_text_is_read_or_refused_by_line(text in TRICKY_TEXT, name in r"-|a\.json|a\.toml|a\.csv") {
            if let Err(error) = unplaced(&text, &name) {
                prop_assert!(["line ", "row "].iter().any(|place| error.message.starts_with(place)) && !error.message.contains(ops::board::text::is_terminal_control), "{:?}", error);
            }
        }
    }
}
