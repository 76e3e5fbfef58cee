//! `drover logs`

use std::io::Write;
use std::path::PathBuf;

use ops::board::rules::selection;
use ops::board::store::RunQuery;
use ops::board::{Code, Ids, Name, Result, Run, RunId, TaskId, TaskState, Tx, text};
use ops::brokered::confined_caller;
use ops::client::Poller;
use ops::input::Since;
use ops::logs::{End, LineReader, RunReader, Source, Stream, Window};
use ops::views::output::{self, Log};

use super::bulk::counted;
use crate::input::selection::Filters;
use crate::print::json_lines::{JsonLines, json_line};
use crate::print::output::write_failed;
use crate::print::readable::Readable;
use crate::session::Session;

/// A further pause between looks at another host's log, each of which fetches its whole end.
const FROM_ANOTHER_HOST: std::time::Duration = std::time::Duration::from_millis(400);

#[derive(clap::Args)]
pub struct Logs {
    /// The tasks whose latest runs' output to print: ids, or ranges such as 10-20 [default: this run's own]
    #[arg(value_name = "ID", value_delimiter = ',')]
    ids: Vec<Ids>,
    #[command(flatten)]
    filters: Filters,
    /// Only what it wrote to stdout. Several tasks' output is joined with nothing between
    #[arg(long, conflicts_with_all = ["stderr", "worker", "daemon", "landing"])]
    stdout: bool,
    /// Only what it wrote to stderr, with drover's own notes and the output of its check
    #[arg(long, conflicts_with_all = ["worker", "daemon", "landing"])]
    stderr: bool,
    /// Another run of the task than the latest
    #[arg(long)]
    run: Option<RunId>,
    /// Put the time before each line of output
    #[arg(long)]
    timestamps: bool,
    /// Tell an agent's events in words: what it said, the tools that it called, and its errors
    #[arg(long, short, conflicts_with_all = ["worker", "daemon"])]
    readable: bool,
    /// What happened to this worker: each claim, heartbeat, exit and block, and why it was idle
    #[arg(long, value_name = "NAME", conflicts_with_all = ["ids", "states", "schedule", "profile", "labels", "run", "daemon"])]
    worker: Option<Name>,
    /// The daemon's own log
    #[arg(long, conflicts_with_all = ["ids", "states", "schedule", "profile", "labels", "run"])]
    daemon: bool,
    /// What the merge queues did, with the output of their checks
    #[arg(long, conflicts_with_all = ["ids", "states", "schedule", "profile", "labels", "run", "worker", "daemon", "readable"])]
    landing: bool,
    /// Keep printing what is added. A run's output is followed until its processes are gone
    #[arg(long, short)]
    follow: bool,
    /// Only the last N lines
    #[arg(long, short = 'n', value_name = "N")]
    tail: Option<usize>,
    /// Only what came after a time, or in the last DURATION
    #[arg(long, value_name = "TIME|DURATION", value_parser = |given: &str| Since::try_from(given.to_owned()))]
    since: Option<Since>,
}

impl Logs {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let window = Window { last_lines: self.tail, since: self.since.map(|Since(time)| time.0) };
        let home = session.home()?;
        if confined_caller().is_some() && (self.daemon || self.landing || self.worker.is_some()) {
            return Code::NotAllowed.fail("a confined run reads only the logs of its own task");
        }
        if self.daemon {
            // This needs no board, since a damaged board is one reason to read it.
            return self.print_lines(session, home.daemon_log(), window, |_| Ok(()));
        }
        if self.landing {
            return self.print_lines(session, home.landing_log(), window, |_| Ok(()));
        }
        let Some(worker) = &self.worker else { return self.print_tasks(session, window) };
        let path = session.with_client(|client| client.worker_log(worker))?;
        self.print_lines(session, path, window, |session| session.open()?.catch_up_logs())
    }

    fn print_lines(
        &self,
        session: &mut Session,
        path: PathBuf,
        window: Window,
        update: fn(&mut Session) -> Result<()>,
    ) -> Result<()> {
        if !path.exists() {
            session.out.note("nothing has been logged yet");
        }
        let mut reader = LineReader::new(path, window);
        let mut poller = Poller::new(None);
        loop {
            let out = &mut session.out;
            reader
                .read(|line| if out.json { json_line(out, line, None) } else { out.raw().write_all(line) })
                .map_err(write_failed)?;
            out.flush()?;
            if !(self.follow && poller.wait()) {
                return Ok(());
            }
            update(session)?;
        }
    }

    fn print_tasks(&self, session: &mut Session, window: Window) -> Result<()> {
        let chosen = self.filters.clone().select(self.ids.clone());
        if chosen.is_empty() || chosen.single().is_some() {
            let run = self.choose_run(session, chosen.single())?;
            return run.map_or(Ok(()), |run| self.print_run(session, run, window, None));
        }
        if self.run.is_some() {
            return Code::Usage.fail("--run goes with one task");
        }
        let mut many = Many::default();
        for id in session.read(|tx| selection::select(tx, &chosen))? {
            if !(self.stdout || self.stderr || session.out.json) {
                let title = session.read(|tx| tx.task(id))?.spec.title;
                let gap = if std::mem::replace(&mut many.began, true) { "\n" } else { "" };
                session.out.line(format_args!("{gap}==> task {id}: {} <==", text::line(&title, 200)))?;
            }
            let latest = match self.follow {
                true => self.choose_run(session, Some(id))?,
                false => session.read(|tx| latest_run(tx, id))?,
            };
            latest.map_or(Ok(()), |run| self.print_run(session, run, window, Some(&mut many)))?;
            let state = session.read(|tx| tx.task(id))?.state;
            many.unfinished.extend(
                (!matches!(state, TaskState::Done | TaskState::Review | TaskState::Landing)).then_some(id),
            );
        }
        if !many.silent.is_empty() {
            session.out.note(format_args!(
                "no output was written, or it has been pruned, for {}",
                counted(&many.silent, "")
            ));
        }
        if !many.unfinished.is_empty() {
            session.out.note(format_args!(
                "the output may be incomplete, since there is no result for {}",
                counted(&many.unfinished, "")
            ));
        }
        Ok(())
    }

    fn print_run(
        &self,
        session: &mut Session,
        mut run: Run,
        window: Window,
        many: Option<&mut Many>,
    ) -> Result<()> {
        let (mut poller, task) = (Poller::new(None), many.as_ref().map(|_| run.task));
        if confined_caller().is_some() {
            session.with_client(|client| ops::operations::require_own_log(client, &run))?;
        }
        let log = session.open()?.log(&run)?;
        match (self.why_incomplete(&run, &log), many) {
            (Some(_), Some(many)) if !run.is_open() => many.silent.push(run.task),
            (why, _) => why.into_iter().for_each(|why| session.out.note(why)),
        }
        let only = self.stdout.then_some(Stream::Stdout).or(self.stderr.then_some(Stream::Stderr));
        let timed = self.timestamps || session.out.json;
        let mut reader = RunReader::of_stream(log.source, window, timed, only).map_err(write_failed)?;
        let mut readable = if self.readable { readable(session, &run, timed)? } else { None };
        let mut copy = |reader: &mut RunReader, mut out: &mut dyn Write, last: bool| {
            let Some(readable) = &mut readable else { return reader.copy_to(&mut out) };
            reader.copy_to(&mut readable.to(out))?;
            out.write_all(readable.push(&[], last).as_bytes())
        };
        let (mut pending, mut told) = (Vec::new(), false);
        // The run is read before its log, and a keeper drains the output before it reports the exit.
        loop {
            let last = !self.follow || !run.is_open();
            let missing = reader.skip_missing();
            // With --json notes are held until the end, so there must not be one for each gap.
            if missing > 0 && !(session.out.json && std::mem::replace(&mut told, true)) {
                note_missing(session, &run, missing)?;
            }
            if session.out.json {
                let mut lines = JsonLines { out: &mut session.out, pending: &mut pending, task };
                copy(&mut reader, &mut lines, last).and_then(|()| if last { lines.emit() } else { Ok(()) })
            } else {
                copy(&mut reader, session.out.raw(), last)
            }
            .map_err(write_failed)?;
            if last {
                note_flaws(session, &run, &reader);
                return Ok(());
            }
            poller.wait();
            session.client()?.collect_exits()?;
            run = session.read(|tx| tx.run(run.id))?;
            let log = session.open()?.log(&run)?;
            if log.elsewhere.is_some() && run.is_open() {
                std::thread::sleep(FROM_ANOTHER_HOST);
            }
            reader.renew(log.source);
        }
    }

    /// Why some or all of a run's output is not in `log`.
    fn why_incomplete(&self, run: &Run, log: &Log) -> Option<String> {
        let Run { id, actor, .. } = run;
        let absent = match &log.source {
            Source::Folder(folder) => !folder.exists(),
            Source::End(end) => *end == End::default(),
        };
        if run.pulled {
            let instead = format!("see `drover logs --worker {actor}`");
            return Some(format!("agent `{actor}` ran this itself, so its output is not here; {instead}"));
        }
        if !run.is_open() && absent {
            let why = run.detail.as_deref().filter(|_| run.place.pid.is_none());
            let why = why.unwrap_or("it wrote none, or its log has been pruned");
            return Some(format!("run {id} has no output: {why}"));
        }
        let host = log.elsewhere.as_ref().filter(|_| run.is_open() && !self.follow)?;
        Some(format!("run {id} goes on, on {host}, so its latest output may not be here yet"))
    }

    /// With `--follow`, a task that is yet to run is waited for.
    fn choose_run(&self, session: &mut Session, task: Option<TaskId>) -> Result<Option<Run>> {
        if let Some(id) = self.run {
            return session.read(|tx| output::run_of_task(tx, task, id)).map(Some);
        }
        let id = session
            .task_or_own(task)
            .map_err(|error| error.code.error(format!("{error}. Or give --worker NAME, or --daemon")))?;
        let (mut told, mut poller) = (false, Poller::new(None));
        let latest = |tx: &Tx<'_>| latest_run(tx, id);
        let before = session.read(latest)?.filter(|run| !run.is_open()).map(|run| run.id);
        loop {
            let (task, latest) = session.read(|tx| Ok((tx.task(id)?, latest(tx)?)))?;
            let at_rest = task.state.is_final() || task.needs_a_person() || task.state == TaskState::Landing;
            if !self.follow || at_rest || latest.as_ref().map(|run| run.id) != before {
                if latest.is_none() {
                    session.out.note(format_args!("task {id} has not run; `drover why {id}` says why"));
                }
                return Ok(latest);
            }
            if !std::mem::replace(&mut told, true) {
                session.out.note(format_args!("task {id} is {}; waiting for its next run", task.state));
            }
            poller.wait();
        }
    }
}

/// What is said once, after the output of several tasks.
#[derive(Default)]
struct Many {
    began: bool,
    silent: Vec<TaskId>,
    unfinished: Vec<TaskId>,
}

fn latest_run(tx: &Tx<'_>, task: TaskId) -> Result<Option<Run>> {
    Ok(tx.runs(&RunQuery::Of { task, last: 1 })?.pop())
}

/// Says how the one stream that `reader` has read differs from what was written to it.
pub fn note_flaws(session: &mut Session, run: &Run, reader: &RunReader) {
    if reader.cut > 0 {
        let (task, cut) = (run.task, reader.cut);
        session.out.note(format_args!("{cut} bytes were cut from the middle of the output of task {task}, by the log's size limit or a full disk"));
    }
    if reader.mixed {
        session.out.note(format_args!(
            "the log of run {} does not tell stdout from stderr, so this is both",
            run.id
        ));
    }
}

pub fn note_missing(session: &mut Session, run: &Run, bytes: u64) -> Result<()> {
    let whole = if session.read(|tx| Ok(tx.is_elsewhere(run)))? {
        format!("`drover logs --run {}` on {} prints the whole", run.id, run.place.host)
    } else {
        "the whole has been pruned".into()
    };
    session.out.note(format_args!(
        "{bytes} bytes are left out, since the board has only the end of this log; {whole}"
    ));
    Ok(())
}

/// What tells the events of `run` in words, if its profile is an agent's.
fn readable(session: &mut Session, run: &Run, timed: bool) -> Result<Option<Readable>> {
    let agent = session.open()?.config.profiles.get(&run.actor).and_then(|profile| profile.agent.clone());
    if agent.is_none() {
        let note = format!("`{}` is not an agent's profile, so this is its output as it came", run.actor);
        session.out.note(note);
    }
    let secrets = session.secrets()?;
    Ok(agent.map(|agent| Readable::new(agent, secrets, timed)))
}
