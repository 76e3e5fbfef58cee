//! `drover run`

use std::collections::BTreeSet;
use std::io::Write;
use std::os::fd::AsFd;
use std::time::Duration;

use ops::board::{Code, Draft, Error, Result, Run, TaskId, TaskState, limits};
use ops::client::Poller;
use ops::logs::{RunReader, Stream, Window};
use ops::operations::{Cancel, Publish};
use ops::{dispatcher, sys};

use super::add::NewTasks;
use super::logs::{note_flaws, note_missing};
use crate::session::Session;

/// As a shell reports a command that Ctrl-C has ended.
const INTERRUPTED: u8 = 130;
const BROKEN_PIPE: u8 = 141;
const NOT_STARTED: i32 = 127;

#[derive(clap::Args)]
pub struct Foreground {
    #[command(flatten)]
    task: NewTasks,
}

/// The run whose output is being passed on, with a reader for each stream.
struct Followed {
    run: Run,
    readers: [RunReader; 2],
}

impl Foreground {
    pub fn run(self, session: &mut Session) -> Result<()> {
        if self.task.are_many() {
            return Code::Usage
                .fail("`run` takes one task; for many, use `drover add` and then `drover wait`");
        }
        let draft = self.task.into_drafts(limits::TASKS_AT_ONCE, session)?.remove(0);
        if draft.restart.is_some() {
            return Code::Usage
                .fail("a service does not end; use `drover add`, and then `drover logs --follow`");
        }
        if let Draft { title: Some(title), .. } = &draft
            && draft.route(&Default::default()) == Default::default()
            && draft.like.is_none()
            && session.open()?.config.settings.default_profile.is_none()
        {
            let script = ops::board::text::command_line(std::slice::from_ref(title));
            return Code::Usage
                .fail(format!("that is only a title; if it is a command, use `drover run --sh {script}`"));
        }
        let stop = sys::on_stop_signal().map_err(|error| Error::io("handle signals", error))?;
        let id = session.with_client(|client| Publish::One(Box::new(draft)).store(client))?[0];
        // What fails from here on must not pass for the command's success.
        session.out.receipt = None;
        session.client()?.safeguards.key = None;
        if !session.out.json {
            let _ = writeln!(std::io::stderr(), "{id}");
        }
        let warnings = std::mem::take(&mut session.client()?.warnings);
        warnings.iter().for_each(|warning| session.out.note(warning));
        let is_interrupted = || sys::wait_readable([stop.as_fd()], Some(Duration::ZERO)).contains(&true);
        let ending = follow(session, id, is_interrupted)?;
        session.out.exit_code = match ending {
            Some(code) => {
                session.perform(Cancel { task: id, force: true, cascade: false })?;
                session.out.note(format_args!("task {id} is cancelled"));
                code
            }
            None => exit_code(session, id)?,
        };
        if session.out.json {
            let task = session.perform(ops::operations::ShowTask { task: id })?;
            session.out.value(&task)?;
        }
        Ok(())
    }
}

/// Passes on the output of each run of the task until it is at rest. Returns an exit code if its caller has given up.
fn follow(session: &mut Session, id: TaskId, is_interrupted: impl Fn() -> bool) -> Result<Option<u8>> {
    let (mut poller, mut followed, mut copied) = (Poller::new(None), None::<Followed>, BTreeSet::new());
    let mut told = false;
    if let Some(own) = session.own_run()?.filter(Run::is_open)
        && let Err(deadlock) = session.read(|tx| dispatcher::refuse_deadlock(tx, &own, &[id]))
    {
        session.perform(Cancel { task: id, force: true, cascade: false })?;
        return Err(deadlock);
    }
    loop {
        session.client()?.collect_exits()?;
        // The runs are read before their logs, and a keeper drains the output before it reports the exit.
        let (task, runs) = session.read(|tx| Ok((tx.task(id)?, tx.runs_of(id)?)))?;
        let has_run = !runs.is_empty();
        for run in runs.into_iter().filter(|run| !run.is_review() && !session.out.json).collect::<Vec<_>>() {
            if copied.contains(&run.id) {
                continue;
            }
            let mut current = Followed::renewed(followed.take(), session, run)?;
            match current.copy(session) {
                Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => {
                    return Ok((!task.state.is_final()).then_some(BROKEN_PIPE));
                }
                copied => copied.map_err(|error| {
                    Error::io(format_args!("pass on the output of task {id}, which goes on"), error)
                })?,
            }
            if current.run.is_open() {
                followed = Some(current);
                break;
            }
            note_flaws(session, &current.run, &current.readers[0]);
            copied.insert(current.run.id);
        }
        if task.state.is_final() || (has_run && (task.needs_a_person() || task.state == TaskState::Landing)) {
            return Ok(None);
        }
        if is_interrupted() {
            return Ok(Some(INTERRUPTED));
        }
        if !told && task.open.is_empty() && session.read(|tx| dispatcher::all_stuck(tx, [id]))?.is_some() {
            session.out.note(format_args!(
                "task {id} cannot start yet, and is waited for; `drover why {id}` says why"
            ));
            told = true;
        }
        poller.wait();
    }
}

impl Followed {
    fn renewed(before: Option<Self>, session: &mut Session, run: Run) -> Result<Self> {
        let mut source = || Ok::<_, Error>(session.open()?.log(&run)?.source);
        let readers = match before {
            Some(Self { readers: [mut out, mut err], .. }) => {
                out.renew(source()?);
                err.renew(source()?);
                [out, err]
            }
            None => {
                let mut open = |stream| {
                    RunReader::of_stream(source()?, Window::default(), false, Some(stream))
                        .map_err(|error| Error::io("read the log", error))
                };
                [open(Stream::Stdout)?, open(Stream::Stderr)?]
            }
        };
        Ok(Self { run, readers })
    }

    fn copy(&mut self, session: &mut Session) -> std::io::Result<()> {
        let [out, err] = &mut self.readers;
        if let (missing @ 1.., _) = (out.skip_missing(), err.skip_missing()) {
            let _ = note_missing(session, &self.run, missing);
        }
        out.copy_to(session.out.raw())?;
        err.copy_to(&mut std::io::stderr())
    }
}

/// That of its command, unless that was 0 and the task has no result all the same.
fn exit_code(session: &mut Session, id: TaskId) -> Result<u8> {
    let (task, last) =
        session.read(|tx| Ok((tx.task(id)?, tx.runs_of(id)?.into_iter().rfind(|run| !run.is_review()))))?;
    if matches!(task.state, TaskState::Done | TaskState::Review | TaskState::Landing) {
        return Ok(0);
    }
    let (code, signal, reason) =
        last.map_or((None, None, None), |run| (run.exit.exit_code, run.exit.signal, run.reason));
    if reason != Some(ops::board::Reason::Exit) || code == Some(0) {
        let why =
            task.blocked_reason().and_then(|reason| reason.lines().next()).map(|why| format!(": {why}"));
        session.out.note(format_args!("task {id} is {}{}", task.state, why.unwrap_or_default()));
    }
    let unstarted = (reason == Some(ops::board::Reason::Spawn)).then_some(NOT_STARTED);
    Ok(code
        .or(unstarted)
        .or(signal.map(|signal| 128 + signal))
        .and_then(|code| u8::try_from(code).ok())
        .unwrap_or(1)
        .max(1))
}
