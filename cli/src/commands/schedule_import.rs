//! `drover schedule import`

use std::path::{Path, PathBuf};

use ops::board::rules::schedules::orders;
use ops::board::schedule::{Cadence, Job};
use ops::board::view::schedules::{self, ScheduleView};
use ops::board::{Code, Draft, Name, Result, Time, limits, text};
use serde::Serialize;

use crate::input::crontab::{self, Crontab, Defaults, Remark};
use crate::input::text_input::TextInput;
use crate::print::output::{Output, cell, maybe};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Import {
    /// The crontab; `-` reads stdin
    file: PathBuf,
    /// Each job names its user, as in /etc/crontab and /etc/cron.d. Only your own are imported
    #[arg(long)]
    system: bool,
    /// The time zone of jobs that follow no CRON_TZ [default: the local one]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// Check the file and show the schedules, but add none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    input: TextInput,
}

#[derive(Serialize)]
struct Report {
    dry_run: bool,
    schedules: Vec<Entry>,
    remarks: Vec<Remark>,
}

#[derive(Serialize)]
struct Entry {
    line: usize,
    name: Name,
    outcome: Outcome,
    cron: String,
    tz: String,
    title: String,
    next_at: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Outcome {
    New,
    Present,
    Differs,
}

impl Import {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.require_operator("import schedules")?;
        let Crontab { jobs, mut remarks } = self.read()?;
        let (before, schedules) = session.read(|tx| {
            let entries = jobs.iter().map(|(line, job)| Entry::of(*line, job, orders::schedule_is(tx, job)?));
            Ok((schedules::schedules(tx)?, entries.collect::<Result<Vec<_>>>()?))
        })?;
        remarks.extend(schedules.iter().filter_map(|entry| entry.clash(&schedules, &before)));
        remarks.sort_by_key(|remark| remark.line);
        let jobs: Vec<Job> = jobs.into_iter().map(|(_, job)| job).collect();
        session.perform(ops::operations::ImportSchedules { jobs, dry_run: self.dry_run })?;
        let report = Report { dry_run: self.dry_run, schedules, remarks };
        report.print(&mut session.out)?;
        if !self.dry_run && report.count(Outcome::New) > 0 {
            session.out.note("cron runs these jobs too, until you take them out of the crontab");
        } else {
            session.client()?.warnings.clear();
        }
        Ok(())
    }

    fn read(&self) -> Result<Crontab> {
        let source =
            if self.file == Path::new("-") { "stdin".into() } else { self.file.display().to_string() };
        let whole = std::path::absolute(&self.file).unwrap_or_default();
        if !self.system && (whole == Path::new("/etc/crontab") || whole.starts_with("/etc/cron.d")) {
            return Code::Usage.fail(format!("each job of {source} names its user; add --system"));
        }
        let home = std::env::home_dir().and_then(|home| home.into_os_string().into_string().ok());
        let user = self.system.then(whoami::username).transpose();
        let defaults = Defaults {
            home: home.ok_or_else(|| {
                Code::InvalidInput.error("cannot tell in which folder cron runs your jobs; set HOME")
            })?,
            host: whoami::hostname().unwrap_or_default(),
            user: user.map_err(|error| Code::Io.error(format!("cannot tell which user this is: {error}")))?,
            zone: self.tz.clone(),
        };
        let text = self.input.read(&self.file, limits::CRONTAB)?;
        let mut crontab = crontab::parse(&text, &defaults).map_err(|error| error.within(&source))?;
        if crontab.jobs.is_empty() && !crontab.remarks.iter().any(|remark| remark.skipped) {
            return Code::InvalidInput.fail(format!("{source} holds no jobs"));
        }
        for (line, Job { draft: Draft { place, .. }, .. }) in &mut crontab.jobs {
            *place = Some(format!("{source}: line {line}"));
        }
        Ok(crontab)
    }
}

impl Entry {
    fn of(line: usize, job: &Job, same: Option<bool>) -> Result<Self> {
        let (cron, tz) = match &job.cadence {
            Cadence::Cron { expression, zone } => (expression.clone(), zone.clone()),
            Cadence::Every(_) => Default::default(),
        };
        let outcome = match same {
            None => Outcome::New,
            Some(true) => Outcome::Present,
            Some(false) => Outcome::Differs,
        };
        let (title, next_at) =
            (job.draft.title.clone().unwrap_or_default(), job.cadence.calendar()?.after(Time::now()));
        Ok(Self { line, name: job.name.clone(), outcome, cron, tz, title, next_at })
    }

    /// What stood on the board `before` that makes this job run otherwise than the crontab says.
    fn clash(&self, all: &[Self], before: &[ScheduleView]) -> Option<Remark> {
        let Self { line, name, .. } = self;
        let message = match self.outcome {
            Outcome::Present => return None,
            Outcome::Differs => format!(
                "schedule `{name}` has other variables or another zone, and stays as it is; to change it, use `drover schedule edit {name}`, or `drover schedule remove {name}` and import again"
            ),
            Outcome::New => {
                let absent = |old: &&ScheduleView| all.iter().all(|entry| entry.name.as_str() != old.name);
                let same_command = before.iter().filter(|old| old.title.as_ref() == Some(&self.title));
                let edited = before.iter().filter(|old| {
                    old.cron.as_ref() == Some(&self.cron) && crontab::is_named_for(&old.name, &self.title)
                });
                let (twin, runs) = match same_command.into_iter().find(absent) {
                    Some(old) => (&old.name, "this command"),
                    None => (&edited.into_iter().find(absent)?.name, "this program at these times"),
                };
                format!(
                    "schedule `{twin}` runs {runs} too; if this line replaces it, `drover schedule remove {twin}`"
                )
            }
        };
        Some(Remark { line: *line, skipped: self.outcome == Outcome::Differs, message })
    }
}

impl Report {
    fn count(&self, outcome: Outcome) -> usize {
        self.schedules.iter().filter(|entry| entry.outcome == outcome).count()
    }

    fn print(&self, out: &mut Output) -> Result<()> {
        if out.json {
            return out.value(self);
        }
        let row = |entry: &Entry| {
            vec![
                cell(entry.line),
                cell(&entry.name),
                cell(entry.outcome),
                cell(format_args!("{} ({})", entry.cron, entry.tz)),
                maybe(entry.next_at.map(Time::local)),
                cell(text::line(&entry.title, 60)),
            ]
        };
        if !self.schedules.is_empty() {
            let headings = ["LINE", "NAME", "OUTCOME", "WHEN", "NEXT", "COMMAND"];
            out.table(&headings, self.schedules.iter().map(row))?;
        }
        for Remark { line, skipped, message } in &self.remarks {
            out.line(format_args!("line {line}{}: {message}", if *skipped { " is skipped" } else { "" }))?;
        }
        out.line(format_args!(
            "{} {}, {} already there, {} skipped",
            text::count(self.count(Outcome::New), "schedule"),
            if self.dry_run { "would be added" } else { "added" },
            self.count(Outcome::Present),
            self.remarks.iter().filter(|remark| remark.skipped).count()
        ))
    }
}
