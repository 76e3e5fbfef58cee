//! The columns of a table of tasks, and how a value is spelled in a cell of each.

use std::collections::BTreeMap;
use std::str::FromStr;

use ops::board::{Code, Command, Draft, Error, File, Result, limits, text};
use serde::de::DeserializeOwned;
use serde_json::Value;
use strum::IntoEnumIterator;

use super::formula;

pub const USE_MAP: &str = "`--map FIELD=COLUMN` picks the columns to read, and ignores the others";

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Column {
    Title,
    Body,
    #[strum(to_string = "command", serialize = "sh")]
    Command,
    Name,
    Key,
    Like,
    Profile,
    Needs,
    After,
    Priority,
    At,
    #[strum(to_string = "labels", serialize = "label")]
    Labels,
    Attempts,
    Timeout,
    Verify,
    Model,
    Restart,

    Dir,
    Base,
    Env,
    Hold,
    #[strum(to_string = "files", serialize = "file")]
    Files,
    Own,
    Runs,
}

impl Column {
    /// The column that a header's cell names, in any case and spacing.
    pub fn named(name: &str) -> Option<Self> {
        name.replace(|c: char| c.is_whitespace() || "-_\"\u{feff}".contains(c), "")
            .to_lowercase()
            .parse()
            .ok()
    }

    pub fn unknown(name: &str) -> Error {
        let hint = text::suggest(name, Self::iter().map(<&str>::from));
        Code::InvalidInput
            .error(format!("unknown column {}; rename or delete it ({hint}); {USE_MAP}", text::quote(name)))
    }

    /// Whether several columns may add to it.
    pub fn is_a_list(self) -> bool {
        matches!(self, Self::Needs | Self::After | Self::Labels | Self::Files)
    }

    /// Whether a row could be a task with this column alone.
    pub fn describes_a_task(self) -> bool {
        matches!(self, Self::Title | Self::Body | Self::Command | Self::Like)
    }

    /// Sets this column's field from a cell that is not blank.
    pub fn fill(self, draft: &mut Draft, whole: &str) -> Result<()> {
        let cell = whole.trim();
        let is_script = matches!(self, Self::Command | Self::Verify);
        let is_path = matches!(self, Self::Dir | Self::Files);
        if formula::has_failed(cell) || ((is_script || is_path) && formula::may_have_failed(cell)) {
            return Err(refusal(
                cell,
                "looks like a formula that failed; mend it, or reword it if it is meant as text",
            ));
        }
        if is_script && cell.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
            return Err(refusal(
                cell,
                "is only a comment, which would do nothing and succeed; write a command, or delete the row",
            ));
        }
        let text = || Some(cell.to_owned());
        match self {
            Self::Title => draft.title = text(),
            // The indentation of a first line belongs with that of the others.
            Self::Body => draft.body = Some(if whole.contains('\n') { whole } else { cell }.into()),
            Self::Command => {
                draft.command = Some(json(cell)?.map_or_else(|| Command::Script(cell.into()), Command::Argv))
            }
            Self::Name => draft.name = text(),
            Self::Key => draft.key = text(),
            Self::Like => draft.like = Some(without_zeros(cell).parse()?),
            Self::Profile => draft.profile = Some(cell.parse()?),
            Self::Needs => draft.needs.get_or_insert_default().extend(list(cell)?),
            Self::After => {
                let after = |item: &String| serde_json::from_value(without_zeros(item).into());
                let all = list(cell)?.iter().map(after).collect::<Result<Vec<ops::board::After>, _>>();
                draft
                    .after
                    .get_or_insert_default()
                    .extend(all.map_err(|error| Code::InvalidInput.error(error.to_string()))?);
            }
            Self::Priority => draft.priority = Some(priority(cell)?),
            Self::At => draft.at = Some(cell.parse()?),
            Self::Labels => draft.labels.get_or_insert_default().extend(list(cell)?),
            Self::Attempts => draft.attempts = Some(number(cell)?),
            Self::Timeout => draft.timeout = Some(without_zeros(ungrouped(cell)?).parse()?),
            Self::Verify => draft.verify = text(),
            Self::Model => draft.model = text(),
            Self::Restart => draft.restart = Some(cell.parse()?),
            Self::Dir => draft.dir = text(),
            Self::Base => draft.base = Some(cell.parse()?),
            Self::Env => draft.env = Some(variables(cell)?),
            Self::Hold => draft.hold = truth(cell)?.then_some(true),
            Self::Files => {
                draft.files.get_or_insert_default().extend(list(cell)?.into_iter().map(File::Path))
            }
            Self::Own => draft.own = truth(cell)?.then_some(true),
            Self::Runs => draft.runs = Some(number(cell)?),
        }
        Ok(())
    }
}

fn refusal(cell: &str, why: &str) -> Error {
    Code::InvalidInput.error(format!("{} {why}", text::quote(cell)))
}

/// The value of a cell that opens as a JSON list or object of strings. `[ "$A" ]` and `{ a; }` are the shell's.
fn json<T: DeserializeOwned>(cell: &str) -> Result<Option<T>> {
    if !cell.starts_with(['[', '{']) {
        return Ok(None);
    }
    limits::ROW_VALUES.check(cell.matches(',').count())?;
    match serde_json::from_str(cell) {
        Ok(value) if !cell.starts_with("[ ") || cell.contains(',') => Ok(Some(value)),
        Err(_) if cell[1..].starts_with(['"', '\'']) => {
            ops::profiles::file::check_nesting(cell)?;
            // The cell is not quoted, since it may hold variables' values.
            Code::InvalidInput.fail(r#"it opens as JSON, but is not valid here: write a list as ["a", "b"], and variables as {"A": "b"}"#)
        }
        Ok(_) | Err(_) => Ok(None),
    }
}

fn list(cell: &str) -> Result<Vec<String>> {
    if let Some(items) = json::<Vec<Value>>(cell)? {
        let item = |item: Value| match item {
            Value::String(item) => Ok(item),
            Value::Number(item) => Ok(item.to_string()),
            Value::Null | Value::Bool(_) | Value::Array(_) | Value::Object(_) => {
                Err(refusal(cell, "is not a list of strings"))
            }
        };
        return items.into_iter().map(item).collect();
    }
    let items = cell.split([',', ';', '\n']).map(str::trim).filter(|item| !item.is_empty());
    limits::ROW_VALUES.check(items.clone().count())?;
    Ok(items.map(String::from).collect())
}

fn variables(cell: &str) -> Result<BTreeMap<String, String>> {
    if let Some(variables) = json(cell)? {
        return Ok(variables);
    }
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let sets = |word: &str| word.split_once('=').is_some_and(|(name, _)| is_name(name));
    let mut variables = BTreeMap::new();
    for pair in cell.split([';', '\n']).map(str::trim).filter(|pair| !pair.is_empty()) {
        limits::ROW_VALUES.check(variables.len())?;
        let parts = pair.split_once('=').map(|(name, value)| (name.trim(), value.trim()));
        let certain = parts.filter(|(name, value)| {
            is_name(name) && !value.starts_with(['"', '\'']) && !value.split([' ', ',']).skip(1).any(sets)
        });
        let (name, value) = certain.ok_or_else(|| {
            Code::InvalidInput.error(format!(
                r#"its variable {} is not plainly one NAME=value: put `;` between variables and no quotes around values, or write {{"NAME": "any value"}}"#,
                variables.len() + 1
            ))
        })?;
        if variables.insert(name.to_owned(), value.to_owned()).is_some() {
            return Err(refusal(name, "is set twice; keep one"));
        }
    }
    Ok(variables)
}

/// A spreadsheet may give a whole number as `5.0` or `5,00`.
fn without_zeros(cell: &str) -> &str {
    match cell.split_once(['.', ',']) {
        Some((whole, "0" | "00")) if whole.parse::<i64>().is_ok() => whole,
        Some(_) | None => cell,
    }
}

/// Refuses `1,000` and `1.000`, each of which is one in some countries and a thousand in others.
fn ungrouped(cell: &str) -> Result<&str> {
    match cell.split_once(['.', ',']) {
        Some((high, low))
            if low.len() == 3
                && low.parse::<u16>().is_ok()
                && high.parse::<i16>().is_ok_and(|high| (1..1000).contains(&high.unsigned_abs())) =>
        {
            Err(refusal(cell, &format!("could be about {high}, or {high}{low}; write it with no separator")))
        }
        Some(_) | None => Ok(cell),
    }
}

fn number<T: FromStr>(cell: &str) -> Result<T> {
    let digits = without_zeros(ungrouped(cell)?).replace('\u{2212}', "-");
    digits.parse().map_err(|_| match digits.parse::<i128>() {
        Ok(_) => refusal(cell, "is out of range"),
        Err(_) => refusal(cell, "is not a whole number; write one such as 3, or leave the cell empty"),
    })
}

/// A number, or one of the words that trackers use.
fn priority(cell: &str) -> Result<i32> {
    match cell.to_lowercase().as_str() {
        "highest" | "urgent" => Ok(2),
        "high" => Ok(1),
        "medium" | "no priority" => Ok(0),
        "low" => Ok(-1),
        "lowest" => Ok(-2),
        _ => number(cell),
    }
}

/// Spreadsheets translate TRUE and FALSE when they save.
fn truth(cell: &str) -> Result<bool> {
    match without_zeros(cell).to_lowercase().as_str() {
        "true" | "yes" | "y" | "on" | "x" | "1" | "wahr" | "vrai" | "verdadero" => Ok(true),
        "false" | "no" | "n" | "off" | "0" | "falsch" | "faux" | "falso" => Ok(false),
        _ => Err(refusal(cell, "is neither true nor false; write yes or no")),
    }
}
