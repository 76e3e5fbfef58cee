//! `--map` and `--where`: tasks from a file whose columns are another program's.

use std::collections::BTreeSet;

use ops::board::limits::Limit;
use ops::board::{Code, Draft, Error, Result, text};
use ops::profiles::file;
use serde_json::{Map, Value};
use strum::IntoEnumIterator;

use super::cell::Column;
use super::sheet::Sheet;
use super::{json, table};

/// So many of the values that `--where` did not match are named.
const VALUES_NAMED: usize = 20;

// Part of `add`. A doc comment here would replace its help.
#[derive(clap::Args, Default)]
pub struct Columns {
    /// Take a field of each task from this column of --from, and ignore the columns that are not mapped; may be repeated
    #[arg(long, value_name = "FIELD=COLUMN", requires = "from", value_parser = field_and_column)]
    map: Vec<(Column, String)>,
    /// Only the rows of --from with this value. Repeat it for more values of a column, or for more columns
    #[arg(long = "where", value_name = "COLUMN=VALUE", requires = "from", value_parser = pair)]
    only: Vec<(String, String)>,
}

fn pair(given: &str) -> Result<(String, String)> {
    let (name, value) = given.split_once('=').ok_or_else(|| Code::Usage.error("it needs an `=`"))?;
    Ok((name.trim().into(), value.trim().into()))
}

fn field_and_column(given: &str) -> Result<(Column, String)> {
    let (field, column) = pair(given)?;
    let hint = || text::suggest(&field, Column::iter().map(<&str>::from));
    let field = Column::named(&field)
        .ok_or_else(|| Code::Usage.error(format!("a task's field comes first; {}", hint())))?;
    Ok((field, column))
}

/// Names and values are compared without case, and without the spaces around them.
fn same(one: &str, other: &str) -> bool {
    let plain = |text: &'_ str| text.trim_start_matches('\u{feff}').trim().to_lowercase();
    plain(one) == plain(other)
}

/// The rows that have been read.
#[derive(Default)]
struct Found {
    drafts: Vec<Draft>,
    /// The names of columns, as far as they have been seen.
    names: BTreeSet<String>,
    unmatched: BTreeSet<String>,
    left_out: usize,
}

impl Columns {
    pub fn are_given(&self) -> bool {
        !self.map.is_empty() || !self.only.is_empty()
    }

    fn wanted(&self) -> impl Iterator<Item = &String> {
        self.map.iter().map(|(_, name)| name).chain(self.only.iter().map(|(name, _)| name))
    }

    pub(super) fn parse(
        &self,
        text: &str,
        is_json: bool,
        most: Limit,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Draft>> {
        let mut found = Found::default();
        if is_json {
            self.read_json(text, most, &mut found)
        } else {
            self.read_table(text, most, &mut found)
        }?;
        if !found.names.is_empty() {
            self.require_columns(&found.names)?;
        }
        let seen = text::list(&Vec::from_iter(found.unmatched), VALUES_NAMED);
        match (found.left_out, found.drafts.len()) {
            (0, _) => {}
            (_, 0) => return Code::InvalidInput.fail(format!("no row passes --where; the rows have {seen}")),
            (rows, _) => notes.push(format!("--where leaves out {}, with {seen}", text::count(rows, "row"))),
        }
        Ok(found.drafts)
    }

    fn require_columns<'a>(&self, names: impl IntoIterator<Item = &'a String> + Copy) -> Result<()> {
        let Some(missing) = self.wanted().find(|wanted| !names.into_iter().any(|name| same(name, wanted)))
        else {
            return Ok(());
        };
        let hint = text::suggest(missing, names.into_iter().map(String::as_str));
        Code::InvalidInput.fail(format!("there is no column {}; {hint}", text::quote(missing)))
    }

    /// The header is the first row near the top that has the most of the columns that are asked for.
    fn read_table(&self, text: &str, most: Limit, found: &mut Found) -> Result<()> {
        let text = file::unix_lines(text);
        let rank = |row: &Sheet<'_>| {
            self.wanted().filter(|wanted| row.filled().any(|cell| same(cell, wanted))).count()
        };
        let Some(mut rows) = table::at_best_row(&text, rank)? else { return Ok(()) };
        rows.check_quotes().map_err(|error| rows.about(error))?;
        let names: Vec<String> = rows.unquoted().collect::<Result<_>>()?;
        self.require_columns(&names)?;
        found.names.extend(names.iter().cloned());
        let used = names
            .iter()
            .rposition(|name| self.map.is_empty() || self.wanted().any(|wanted| same(name, wanted)));
        while rows.advance()? {
            let mut read = || {
                if rows.cells.len() == names.len()
                    && names
                        .iter()
                        .zip(&rows.cells)
                        .all(|(name, cell)| same(name, cell.replace('"', "").as_str()))
                {
                    return Ok(());
                }
                rows.check_quotes()?;
                let cells: Vec<String> = rows.unquoted().collect::<Result<_>>()?;
                if !(used.unwrap_or(0) + 1..=names.len()).contains(&cells.len()) {
                    return Code::InvalidInput.fail(format!(
                        "it has {}, and the header has {}",
                        text::count(cells.len(), "cell"),
                        names.len()
                    ));
                }
                let row: Vec<(&str, String)> = names.iter().map(String::as_str).zip(cells).collect();
                self.take(&row, format!("row {}", rows.number), most, found)
            };
            read().map_err(|error| rows.about(error))?;
        }
        Ok(())
    }

    fn read_json(&self, text: &str, most: Limit, found: &mut Found) -> Result<()> {
        let is_a_list = text.trim_start().starts_with('[');
        json::check_limits(text, is_a_list.into(), most)?;
        let invalid = |error| {
            Code::InvalidInput.error(format!("this is not JSON that holds an object for each task: {error}"))
        };
        let objects: Vec<Map<String, Value>> = match is_a_list {
            true => serde_json::from_str(text),
            false => serde_json::Deserializer::from_str(text).into_iter().collect(),
        }
        .map_err(invalid)?;
        let holds_rows = |value: &Value| value.get(0).is_some_and(Value::is_object);
        if let ([only], false) = (&objects[..], is_a_list)
            && let Some((name, _)) = only.iter().find(|(_, value)| holds_rows(value))
        {
            let name = text::line(name, 80);
            return Code::InvalidInput.fail(format!(
                "this is one object with lists inside it; pick the tasks out first, as with `jq '.{name}'`"
            ));
        }
        for (object, nth) in objects.iter().zip(1..) {
            let (place, ranks) =
                (format!("task {nth}"), self.map.iter().any(|(field, _)| *field == Column::Priority));
            if ranks
                && object.contains_key("issue_type")
                && object.get("priority").is_some_and(Value::is_number)
            {
                return Code::InvalidInput.fail("in beads, priority 0 is the most urgent, and here the highest is; turn it round with `jq`, or do not map it");
            }
            let cell = |value: &Value| {
                value.as_str().map_or_else(
                    || if value.is_null() { String::new() } else { value.to_string() },
                    str::to_owned,
                )
            };
            let row: Vec<(&str, String)> =
                object.iter().map(|(name, value)| (name.as_str(), cell(value))).collect();
            found.names.extend(object.keys().cloned());
            self.take(&row, place.clone(), most, found).map_err(|error| error.within(place))?;
        }
        Ok(())
    }

    /// Makes a task of a row of named cells, if it passes `--where`.
    fn take(&self, row: &[(&str, String)], place: String, most: Limit, found: &mut Found) -> Result<()> {
        for (column, _) in &self.only {
            let cells: Vec<&str> =
                row.iter().filter(|(name, _)| same(name, column)).map(|(_, cell)| cell.as_str()).collect();
            let has = |value: &str| {
                if cells.is_empty() { value.is_empty() } else { cells.iter().any(|cell| same(cell, value)) }
            };
            if !self.only.iter().any(|(name, value)| same(name, column) && has(value)) {
                found.left_out += 1;
                let cells = if cells.is_empty() { vec![""] } else { cells };
                let room = (VALUES_NAMED + 1).saturating_sub(found.unmatched.len());
                found
                    .unmatched
                    .extend(cells.iter().take(room).map(|cell| text::quote(&format!("{column}={cell}"))));
                return Ok(());
            }
        }
        most.check(found.drafts.len() + 1)?;
        let (mut draft, mut filled) = (Draft { place: Some(place), ..Draft::default() }, Vec::new());
        for (name, cell) in row.iter().filter(|(_, cell)| !cell.trim().is_empty()) {
            let in_column = |error: Error| error.within(format_args!("column {}", text::quote(name)));
            for field in self.fields_of(name)? {
                if filled.contains(&field) && !field.is_a_list() {
                    let field: &str = field.into();
                    return Err(in_column(
                        Code::InvalidInput.error(format!("another column gives `{field}` too")),
                    ));
                }
                filled.push(field);
                field.fill(&mut draft, cell).map_err(in_column)?;
            }
        }
        found.drafts.push(draft);
        Ok(())
    }

    /// With no `--map`, a column goes by its own name, unless it is there only for `--where`.
    fn fields_of(&self, name: &str) -> Result<Vec<Column>> {
        if !self.map.is_empty() {
            return Ok(self
                .map
                .iter()
                .filter(|(_, column)| same(column, name))
                .map(|(field, _)| *field)
                .collect());
        }
        match Column::named(name) {
            None if !self.wanted().any(|wanted| same(wanted, name)) => Err(Column::unknown(name)),
            field => Ok(field.into_iter().collect()),
        }
    }
}
