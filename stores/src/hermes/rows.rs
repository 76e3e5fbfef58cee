//! The rows of a Hermes board, read by column.

use std::collections::BTreeMap;

use board::{Name, Span, Time, limits};

/// The rows of a Hermes board.
pub struct Kanban {
    pub(crate) tasks: Vec<Row>,
    pub(crate) links: Vec<Row>,
    pub(crate) runs: Vec<Row>,
    pub(crate) comments: Vec<Row>,
    pub(crate) attachments: Vec<Row>,
    pub(crate) subscriptions: Vec<Row>,
    /// The events that give a reason for setting a task aside.
    pub(crate) reasons: Vec<Row>,
    /// How many events it has in all.
    pub(crate) events: u64,
}

/// A row's values by column, without its nulls.
pub(crate) struct Row(pub BTreeMap<String, String>);

impl Row {
    /// `None` for a blank too.
    pub fn text(&self, column: &str) -> Option<&str> {
        self.0.get(column).map(String::as_str).filter(|text| !text.trim().is_empty())
    }

    pub fn number(&self, column: &str) -> Option<i64> {
        self.text(column)?.parse().ok()
    }

    /// A column of Unix seconds, before the year 9000.
    pub fn time(&self, column: &str) -> Option<Time> {
        let seconds =
            self.text(column)?.parse::<f64>().ok().filter(|seconds| (0.0..2.2e11).contains(seconds))?;
        Some(Time((seconds * 1000.0) as i64))
    }

    /// A column of seconds, from one to some decades.
    pub fn span(&self, column: &str) -> Option<Span> {
        self.number(column).filter(|seconds| (1..=i64::from(i32::MAX)).contains(seconds)).map(Span::seconds)
    }

    pub fn json(&self, column: &str) -> Option<serde_json::Value> {
        serde_json::from_str(self.text(column)?).ok()
    }

    /// The task that this row of `tasks` is.
    pub fn id(&self) -> &str {
        self.text("id").unwrap_or_default()
    }
}

/// `rows` by the task that each belongs to, in the order of their ids.
pub(crate) fn by_task(rows: &[Row]) -> BTreeMap<&str, Vec<&Row>> {
    let mut groups: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
    rows.iter().for_each(|row| groups.entry(row.text("task_id").unwrap_or_default()).or_default().push(row));
    groups.values_mut().for_each(|rows| rows.sort_by_key(|row| row.number("id")));
    groups
}

/// The nearest name to `given` that an actor may have.
pub(crate) fn name_like(given: Option<&str>) -> Name {
    let allowed = |c: char| if c.is_alphanumeric() || "_.".contains(c) { c } else { '-' };
    let mut name: String = given.unwrap_or_default().trim().chars().map(allowed).collect();
    name = name.trim_start_matches(|c: char| !c.is_alphanumeric()).into();
    name.truncate(name.floor_char_boundary(limits::NAME_BYTES));
    name.parse().unwrap_or_else(|_| Name::hermes())
}

/// The columns of a task that are mapped, or that tell only of a worker's present doings.
const KNOWN: &str = "id title body assignee status priority created_by created_at started_at completed_at tenant \
    result consecutive_failures last_failure_error max_runtime_seconds max_retries workspace_kind workspace_path \
    claim_lock claim_expires worker_pid last_heartbeat_at current_run_id block_kind block_recurrences";

/// The columns in which a task has something that has no place here, each with advice.
pub(crate) fn left_out(task: &Row) -> impl Iterator<Item = (&str, String)> {
    let unknown = task.0.iter().filter(|(column, _)| !KNOWN.split(' ').any(|known| known == *column));
    unknown.filter(|(_, value)| !["", "0", "[]", "{}"].contains(&value.trim())).map(|(column, value)| {
        let advice = match column.as_str() {
            "skills" => "; a profile has `skills`",
            "model_override" => "; a profile has a `model`",
            "branch_name" => "; a task's branch is drover/ID",
            "idempotency_key" => "; `drover add --key` does not know it",
            _ => "",
        };
        (column.as_str(), format!("{} is left out{advice}", board::text::line(value, 200)))
    })
}
