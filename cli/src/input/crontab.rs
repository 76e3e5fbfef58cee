//! Reading a crontab as Vixie cron and its descendants do.

mod times;

use std::collections::{BTreeMap, HashSet};

use ops::board::schedule::{Cadence, Cron, Job, local_zone};
use ops::board::{Code, Command, Draft, Name, Result, Time, limits, text};
use serde::Serialize;

/// How many digits of a job's digest are in its name.
const DIGEST: usize = 6;

/// What a crontab leaves unsaid.
pub struct Defaults {
    pub home: String,
    /// The machine's name, so that a fleet with one crontab draws different times for `~`.
    pub host: String,
    /// Whose lines to take from a system crontab. `None` for a user's own, which has no such column.
    pub user: Option<String>,
    /// For the lines that no `CRON_TZ` comes before; by default, the local one.
    pub zone: Option<String>,
}

#[derive(Default)]
pub struct Crontab {
    /// Each with its line.
    pub jobs: Vec<(usize, Job)>,
    pub remarks: Vec<Remark>,
}

/// Something that drover will not do as cron did.
#[derive(Serialize)]
pub struct Remark {
    pub line: usize,
    /// The line is a job, and has no schedule that does what it says.
    pub skipped: bool,
    pub message: String,
}

struct Reader<'a> {
    defaults: &'a Defaults,
    line: usize,
    variables: BTreeMap<String, String>,
    names: HashSet<String>,
    crontab: Crontab,
}

pub fn parse(text: &str, defaults: &Defaults) -> Result<Crontab> {
    let variables = [("SHELL", "/bin/sh"), ("PATH", "/usr/bin:/bin"), ("HOME", &defaults.home)];
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let mut reader =
        Reader { defaults, line: 0, variables, names: HashSet::new(), crontab: Crontab::default() };
    for line in ops::profiles::file::unix_lines(text).lines().map(str::trim_start) {
        reader.line += 1;
        let outcome = match variable(line) {
            _ if line.is_empty() || line.starts_with('#') => Ok(()),
            Some((name, value)) => reader.set(name, value),
            None => reader.job(line),
        };
        outcome.map_err(|error| error.within(format_args!("line {}", reader.line)))?;
    }
    Ok(reader.crontab)
}

/// `NAME = value`, where quotes around either keep its spaces. Nothing is expanded.
fn variable(line: &str) -> Option<(&str, &str)> {
    fn unquoted(text: &str) -> &str {
        let text = text.trim();
        ['"', '\'']
            .into_iter()
            .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
            .unwrap_or(text)
    }
    let (name, value) = line.split_once('=')?;
    (!name.trim().contains(char::is_whitespace)).then(|| (unquoted(name), unquoted(value)))
}

/// Takes the first word off `rest`.
fn word<'a>(rest: &mut &'a str) -> &'a str {
    let (word, after) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
    *rest = after.trim_start();
    word
}

impl Reader<'_> {
    fn remark(&mut self, skipped: bool, message: impl Into<String>) {
        self.crontab.remarks.push(Remark { line: self.line, skipped, message: message.into() });
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        text::check_variable(name)?;
        match name {
            "LOGNAME" => {
                self.remark(false, "LOGNAME is left as it is, as it is by cron");
                return Ok(());
            }
            "CRON_TZ" if !value.is_empty() => {
                Cron::new("@daily", value)?;
                self.remark(
                    false,
                    "CRON_TZ sets the zone of the jobs below, as under cronie. The cron of Debian and Ubuntu ignores it; to keep the times that it ran them at, leave this line out",
                );
            }
            "MAILTO" if !value.is_empty() => self.remark(
                false,
                "MAILTO: no mail is sent; `drover logs` has the output, and a [[notify]] receiver in drover.toml is told of failures",
            ),
            "RANDOM_DELAY" => self.remark(false, "RANDOM_DELAY: jobs start on time"),
            "TZ" => self.remark(false, "TZ reaches the commands but does not move their times; --tz does"),
            _ => {}
        }
        self.variables.insert(name.into(), value.into());
        limits::CRONTAB_VARIABLES
            .check(self.variables.iter().map(|(name, value)| name.len() + value.len() + 2).sum())
    }

    fn job(&mut self, line: &str) -> Result<()> {
        // cronie's leading `-` keeps a job out of syslog, where drover never writes.
        let mut rest = line.strip_prefix('-').unwrap_or(line);
        let fields: Vec<&str> =
            (0..if rest.starts_with('@') { 1 } else { 5 }).map(|_| word(&mut rest)).collect();
        let user = self.defaults.user.as_ref().map(|me| (me, word(&mut rest)));
        // Its `-n` sends mail only on failure, and a failure is all that a job's alerts tell of.
        if rest.split([' ', '\t']).next() == Some("-n") {
            word(&mut rest);
        }
        if rest.trim().is_empty() {
            return Code::InvalidInput.fail(format!(
                "{} is neither NAME=value nor a job, which has five fields of time, {}and a command",
                text::quote(line),
                if user.is_some() { "a user " } else { "" }
            ));
        }
        if user.is_none() && rest.split_whitespace().next() == Some("root") {
            return Code::InvalidInput.fail(
                "`root` stands where the command belongs; for a crontab that names users, add --system",
            );
        }
        if rest.starts_with(['*', '?']) {
            return Code::InvalidInput.fail(
                "it has more than five fields of time; for one with seconds, use `drover schedule add`",
            );
        }
        if let Some((me, user)) = user.filter(|(me, user)| me != user) {
            let exists = ops::sys::user_exists(user);
            let (me, user) = (text::quote(me), text::quote(user));
            let why = match exists {
                true => format!(
                    "it runs as {user}, and this is {me}; import it as that user, into a home of their own"
                ),
                false => format!(
                    "there is no user {user} here, so this may not be a system crontab; if that word starts the command, leave out --system"
                ),
            };
            self.remark(true, why);
            return Ok(());
        }
        if fields == ["@reboot"] {
            self.remark(true, "@reboot is not a time; leave this job with cron, or give it a systemd unit");
            return Ok(());
        }
        if rest.starts_with('-') {
            return Code::InvalidInput.fail(format!(
                "{} stands where the command belongs, and the only option that a job may have is one `-n`",
                text::quote(word(&mut rest))
            ));
        }
        let zone =
            self.variables.get("CRON_TZ").filter(|zone| !zone.is_empty()).or(self.defaults.zone.as_ref());
        let zone = zone.cloned().map_or_else(local_zone, Ok)?;
        let job = format!("{} {}", times::expression(&fields), rest.trim_end());
        let drawn = times::draw(&fields, &format!("{} {job}", self.defaults.host))?;
        let expression = times::expression(&drawn.iter().map(String::as_str).collect::<Vec<_>>());
        if Cron::new(&expression, &zone)?.after(Time::now()).is_none() {
            self.remark(true, format!("{} can never fire", text::quote(&expression)));
            return Ok(());
        }
        limits::SCHEDULES_AT_ONCE.check(self.crontab.jobs.len() + 1)?;
        if drawn != fields {
            let expression = text::quote(&expression);
            self.remark(false, format!("`~` is drawn once, so the job always runs at {expression}"));
        }
        let draft = self.draft(rest)?;
        let name = self.name(draft.title.as_deref().unwrap_or_default(), &job)?;
        self.crontab.jobs.push((self.line, Job { name, cadence: Cadence::Cron { expression, zone }, draft }));
        Ok(())
    }

    fn draft(&mut self, written: &str) -> Result<Draft> {
        let (script, input) = split_input(written);
        if script.trim().is_empty() {
            return Code::InvalidInput.fail("there is no command before the `%`");
        }
        if written.contains(r"\\") {
            self.remark(false, r"`\\` in a command is read as one backslash, as Debian's cron reads it");
        }
        let mut argv = vec![self.variables["SHELL"].clone(), "-c".into(), script.clone()];
        if let Some(input) = input {
            self.remark(
                false,
                r"what follows its `%` is the command's input, as under cron; a percent sign is `\%`",
            );
            // A shell task's stdin is empty, so a pipe feeds the job's own shell.
            let feed = ["/bin/sh", "-c", r#"printf %s "$0" | "$@""#, &input].map(String::from);
            argv.splice(..0, feed);
        }
        Ok(Draft {
            title: Some(text::clip(script.trim(), 200).into_owned()),
            command: Some(Command::Argv(argv)),
            dir: Some(self.variables["HOME"].clone()),
            env: Some(self.variables.clone()),
            ..Draft::default()
        })
    }

    /// The program's name and a digest of the job, so that no other line has a bearing on it. Cron runs
    /// a line as often as it is there, so a repeat is numbered.
    fn name(&mut self, script: &str, job: &str) -> Result<Name> {
        let stem = format!("{}-{}", program(script), &text::digest(job.as_bytes())[..DIGEST]);
        let mut candidates = std::iter::once(stem.clone()).chain((2..).map(|nth| format!("{stem}-{nth}")));
        candidates.find(|name| self.names.insert(name.clone())).unwrap_or_default().parse()
    }
}

/// Whether `name` is one that an import gives to a job with the same program as `script`.
pub fn is_named_for(name: &str, script: &str) -> bool {
    let digest = name.strip_prefix(&(program(script) + "-")).and_then(|rest| rest.split('-').next());
    digest.is_some_and(|digest| digest.len() == DIGEST && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The first bare `%` ends the command and starts its input, in which each further one ends a line.
fn split_input(written: &str) -> (String, Option<String>) {
    let (mut script, mut input) = (String::new(), None::<String>);
    let mut characters = written.chars();
    while let Some(character) = characters.next() {
        let in_script = input.is_none();
        let text = input.as_mut().unwrap_or(&mut script);
        match character {
            '\\' => match characters.next() {
                Some('%') => text.push('%'),
                Some('\\') if in_script => text.push('\\'),
                next => text.extend(std::iter::once('\\').chain(next)),
            },
            '%' if in_script => input = Some(String::new()),
            '%' => text.push('\n'),
            other => text.push(other),
        }
    }
    let ended = |input: String| if input.is_empty() || input.ends_with('\n') { input } else { input + "\n" };
    (script, input.map(ended))
}

/// A word to know a command by: its first program that is not a guard, a wrapper or an interpreter.
fn program(script: &str) -> String {
    const GUARDS: [&str; 7] = ["cd", "test", "[", "command", ".", "source", "export"];
    const WRAPPERS: [&str; 16] = [
        "nice", "ionice", "timeout", "env", "exec", "nohup", "chronic", "sudo", "flock", "sh", "bash",
        "python", "python3", "php", "perl", "node",
    ];
    let steps = script.split(['&', '|', ';']).filter(|step| !step.contains("sleep "));
    let steps = steps.map(|step| step.trim_start_matches([' ', '(', '{']).split_whitespace());
    let names = steps
        .filter(|words| words.clone().next().is_some_and(|first| !GUARDS.contains(&first)))
        .flatten()
        .filter(|word| !word.starts_with('-') && !word.contains(['=', '>', '<']) && !word.ends_with(".lock"))
        .filter_map(|word| word.trim_matches(['"', '\'']).rsplit('/').next()?.split('.').next());
    let mut names =
        names.filter(|name| name.starts_with(|c: char| c.is_ascii_alphabetic()) && !WRAPPERS.contains(name));
    let name = names.next().unwrap_or("job").chars();
    name.take_while(|&c| c.is_ascii_alphanumeric() || "-_".contains(c)).take(40).collect()
}
