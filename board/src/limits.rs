//! How large input may be.

use crate::{Code, Error, Result, text};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const NAME_BYTES: usize = 64;

pub const TITLE: Limit = Limit::bytes("a title", KIB);
pub const BODY: Limit = Limit::bytes("a body", 4 * MIB);
pub const COMMENT: Limit = Limit::bytes("a comment", MIB);
pub const SUMMARY: Limit = Limit::output("a summary", MIB);
pub const NOTE: Limit = Limit::output("a note, a reason or a question", 64 * KIB);
pub const MESSAGE: Limit = Limit::bytes("a message", NOTE.most);
pub const KEY: Limit = Limit::bytes("a key or a row's name", KIB);
pub const SEARCH: Limit = Limit::bytes("a search", KIB);
pub const TAG: Limit = Limit::bytes("a label, a need or an effect's name", 256);
pub const PATH: Limit = Limit::bytes("a path", 4 * KIB - 1);
/// The kernel refuses to start a program with a longer one.
pub const ARGUMENT: Limit = Limit::bytes("one argument or variable", 128 * KIB - 1);
pub const COMMAND: Limit = Limit::bytes("a command with its environment", MIB);
pub const TASK_FILE: Limit = Limit::bytes("a file of tasks", 256 * MIB);
/// With these two, parsing one task takes bounded memory however large its file is.
pub const ROW: Limit = Limit::bytes("one task of a file", 16 * MIB);
pub const ROW_VALUES: Limit = Limit::count("values in one task of a file", 100_000);
pub const EXPORT_LINE: Limit = Limit::bytes("a line of an export", 64 * MIB);
pub const HTTP_BODY: Limit = Limit::bytes("a request's body", 16 * MIB);
pub const HTTP_VALUES: Limit = Limit::count("JSON values in a request", 600_000);
pub const HTTP_TASKS: Limit = Limit::count("tasks in one request", 10_000);
pub const SETTINGS_FILE: Limit = Limit::bytes("a settings, profile or skill file", MIB);
pub const DATA: Limit = Limit::bytes("a result's data", MIB);
pub const ARTIFACT: Limit = Limit::bytes("an artifact", 25 * MIB);
pub const ARTIFACTS: Limit = Limit::count("artifacts of a result", 100);
pub const MCP_MESSAGE: Limit = Limit::bytes("an MCP message", 8 * MIB);
pub const MCP_VALUES: Limit = Limit::count("values in an MCP message", 100_000);
pub const NESTING: Limit = Limit::count("levels of nesting", 64);
pub const FILES: Limit = Limit::count("files of a task", 1_000);
pub const RUNS: Limit = Limit::count("results wanted of a task", 100);
pub const UNREAD: Limit = Limit::count("unread messages for one recipient", 1_000);
pub const TAGS: Limit = Limit::count("labels or needs on a task", 100);
pub const PREREQUISITES: Limit = Limit::count("prerequisites of a task", 10_000);
pub const TASKS_AT_ONCE: Limit = Limit::count("tasks added at once", 1_000_000);
/// A slot is published inside a tick, which must stay short.
pub const TASKS_PER_SLOT: Limit = Limit::count("tasks in one slot of a schedule", 1_000);
pub const PLAN: Limit = Limit::bytes("all the tasks of a schedule", 8 * MIB);
pub const CRON: Limit = Limit::bytes("a cron expression", KIB);
pub const CRONTAB: Limit = Limit::bytes("a crontab", MIB);
/// Each job gets a copy of them.
pub const CRONTAB_VARIABLES: Limit = Limit::bytes("the variables of a crontab", 16 * KIB);
pub const SCHEDULES_AT_ONCE: Limit = Limit::count("schedules added at once", 1_000);
pub const TASKS_PER_RUN: Limit = Limit::count("tasks published by one run", 1_000);
pub const DENIALS: Limit = Limit::count("refused hosts that are recorded", 100);
pub const PLANNED: Limit = Limit::count("tasks in a plan that waits for review", 10_000);
pub const LANDED_AT_ONCE: Limit = Limit::count("tasks to land at once", 10_000);
pub const REVIEW_NOTES: Limit = Limit::count("review notes with one verdict", 200);
pub const PERIODS: Limit = Limit::count("periods of statistics", 2_000);
pub const GENERATIONS: Limit = Limit::count("generations of tasks published by runs", 10);

/// The most that something may be or hold.
#[derive(Debug, Clone, Copy)]
pub struct Limit {
    what: &'static str,
    in_bytes: bool,
    /// Workers often fill it with what a program printed, so it is stored as a terminal would have shown it.
    pub(crate) is_output: bool,
    pub most: usize,
}

impl Limit {
    const fn bytes(what: &'static str, most: usize) -> Self {
        Self { what, in_bytes: true, is_output: false, most }
    }

    const fn output(what: &'static str, most: usize) -> Self {
        Self { is_output: true, ..Self::bytes(what, most) }
    }

    const fn count(what: &'static str, most: usize) -> Self {
        Self { what, in_bytes: false, is_output: false, most }
    }

    /// Refuses an amount past this limit.
    pub fn check(self, amount: usize) -> Result<()> {
        if amount > self.most { Err(self.exceeded()) } else { Ok(()) }
    }

    /// The error that names this limit.
    pub fn exceeded(self) -> Error {
        let Self { what, most, .. } = self;
        Code::LimitExceeded.error(if self.in_bytes {
            format!("too long: the limit for {what} is {}", text::size(most as u64))
        } else {
            format!("too many: the limit is {most} {what}")
        })
    }
}
