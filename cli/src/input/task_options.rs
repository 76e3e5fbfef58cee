//! The options that describe a task, which `add` and `edit` share.

use std::path::PathBuf;

use ops::board::{At, Base, Code, Command, Draft, Name, Result, Span, limits};

use crate::input::text_input::TextInput;

#[derive(clap::Args)]
#[group(id = "task_options")]
pub struct TaskOptions {
    /// What the worker should do, in full
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// Read the body from a file, or from stdin with `-`
    #[arg(long, value_name = "FILE", conflicts_with = "body")]
    body_file: Option<PathBuf>,
    #[command(flatten)]
    pub input: TextInput,
    /// The profile that runs it
    #[arg(long, value_name = "NAME")]
    profile: Option<Name>,
    /// A capability that its worker must have; repeat it, or use commas
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',')]
    needs: Option<Vec<String>>,
    /// Higher goes first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Not before this: 09:00 (the next), "tomorrow 9am", +90m, "2030-01-31 09:00" (local) or 2030-01-31T09:00:00Z
    #[arg(long, value_name = "TIME", value_parser = At::typed)]
    at: Option<At>,
    /// A label to find it by; repeat it, or use commas
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    labels: Option<Vec<String>>,
    /// A file that it will edit, and so locks while it runs; may be repeated
    #[arg(long = "file", value_name = "PATH")]
    files: Option<Vec<String>>,
    /// How many failures block it [default: its profile's]
    #[arg(long, value_name = "N")]
    attempts: Option<u32>,
    /// How long one run may work [default: its profile's]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
    /// A shell command that must succeed in the workspace for a result to count [default: its profile's]
    #[arg(long, value_name = "SCRIPT")]
    verify: Option<String>,
    /// The model for its agent [default: its profile's]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The folder to work in; on a worktree profile, the repository
    #[arg(long)]
    dir: Option<String>,
    /// What its worktree starts from: a branch, tag or commit, or task:ID for that task's last commit
    #[arg(long, value_name = "REF|task:ID")]
    base: Option<Base>,
    /// A variable for its worker; may be repeated
    #[arg(long, value_name = "K=V")]
    env: Option<Vec<String>>,
    /// A command for `sh -c`
    #[arg(long, value_name = "SCRIPT", conflicts_with = "command")]
    sh: Option<String>,
    /// Block it, so that it starts only after `drover unblock`
    #[arg(long)]
    hold: bool,
    /// The program to run, with its arguments. No shell reads them
    #[arg(last = true, value_name = "COMMAND")]
    command: Option<Vec<String>>,
}

impl TaskOptions {
    pub fn into_draft(self, title: Option<String>) -> Result<Draft> {
        Ok(Draft {
            title,
            body: self.body_file.map(|path| self.input.read(&path, limits::BODY)).transpose()?.or(self.body),
            profile: self.profile,
            needs: self.needs,
            priority: self.priority,
            at: self.at,
            labels: self.labels,
            files: self.files.map(|paths| paths.into_iter().map(ops::board::File::Path).collect()),
            attempts: self.attempts,
            timeout: self.timeout,
            verify: self.verify,
            model: self.model,
            dir: self.dir,
            base: self.base,
            env: self
                .env
                .map(|pairs| pairs.iter().zip(1..).map(|(pair, nth)| variable(pair, nth)).collect())
                .transpose()?,
            command: self.command.map(Command::Argv).or(self.sh.map(Command::Script)),
            hold: self.hold.then_some(true),
            ..Draft::default()
        })
    }
}

/// clap does not parse these, since its error would repeat what may be a secret.
fn variable(given: &str, nth: usize) -> Result<(String, String)> {
    let (name, value) = given
        .split_once('=')
        .ok_or_else(|| Code::Usage.error(format!("--env number {nth} has no `=`; write NAME=value")))?;
    Ok((name.into(), value.into()))
}

/// Reads an argument of free text. It may start with a dash, as a list does, unless it looks like a mistyped option.
pub fn free_text(given: &str) -> Result<String> {
    let option = given
        .strip_prefix("--")
        .is_some_and(|rest| rest.starts_with(char::is_alphabetic) && !rest.contains(char::is_whitespace));
    if option { Code::Usage.fail("there is no such option; see --help") } else { Ok(given.to_owned()) }
}
