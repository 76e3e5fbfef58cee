//! What every operation is performed with: the home, its board, and who is asking.

use std::path::PathBuf;

use board::rules::{actors, agents};
use board::{Answer, Caller, Code, Error, Name, QuestionId, Request, Result, Run, Safeguards, TaskId, Tx};
use home::{Home, heartbeats};

use super::open_home::{OpenHome, is_a_decision, poke};
use super::receipt::Receipt;
use super::retry::Retry;

pub(crate) const ONLY_HERE: &str = "no daemon is running on this host, so work that only it can do waits until `drover start`; \
                             a command goes to other hosts only if it has `--needs`";
const UNFINISHED: &str = "this is stored, but some of what follows from it waits for a daemon";

/// How an operation writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Reads,
    /// The daemon has nothing to do about it.
    Writes,
    /// The daemon is woken afterwards.
    Wakes,
    /// It may start or stop work. With no daemon running, the client stops what must stop, and says what has to wait.
    Dispatches,
}

/// How much of this machine the caller can reach without drover's help.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// All that this process can. Its paths start in this process's folder.
    Machine,
    /// It is a model, whose client chose this process's folder. A run's paths start in its workspace, and its
    /// artifacts cannot come from outside.
    Workspace,
    /// It is somewhere on the network.
    Nothing,
}

pub struct Client {
    pub home: Home,
    pub(crate) reach: Reach,
    /// Only an operation that depends on who is asking fails if that cannot be told.
    caller: Result<Caller>,
    /// Those of its write.
    pub safeguards: Safeguards,
    opened: Option<OpenHome>,
    /// Those that were handed to it, and those found when the home was opened.
    pub secrets: Vec<String>,
    /// It is for a run, so it waits for a board that cannot be written just now.
    is_for_a_run: bool,
    /// It is called when such a wait begins.
    pub on_wait: fn(&Error),
    /// Of its write, once that is committed.
    pub receipt: Option<Receipt>,
    /// What the caller should know beside the output: `notes` about the state of things, and `warnings` about what it
    /// has just asked for.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl Client {
    /// The board is opened when it is first needed.
    pub fn new(home: Home, reach: Reach, caller: Result<Caller>) -> Self {
        Self {
            home,
            reach,
            is_for_a_run: matches!(caller, Ok(Caller::Run(_))),
            caller,
            safeguards: Safeguards::default(),
            opened: None,
            secrets: Vec::new(),
            on_wait: |_| {},
            receipt: None,
            notes: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn caller(&self) -> Result<Caller> {
        self.caller.clone()
    }

    /// Turns to another request, with the same connection to the board.
    pub fn serve(&mut self, caller: Caller, safeguards: Safeguards) {
        (self.caller, self.safeguards, self.notes, self.warnings) =
            (Ok(caller), safeguards, Vec::new(), Vec::new());
    }

    pub fn open(&mut self) -> Result<&mut OpenHome> {
        let opened = match self.opened.take() {
            Some(opened) => opened,
            None => {
                self.notes.extend(self.home.file_system_warning()?);
                self.retrying(|client| OpenHome::open(client.home.clone(), &mut client.secrets))?
            }
        };
        Ok(self.opened.insert(opened))
    }

    /// Has the settings and the profiles read again before the board is next used.
    pub fn close(&mut self) {
        self.opened = None;
    }

    /// Says that it writes for a run, though it may have been given an agent's name and no token.
    pub(crate) fn speak_for_a_run(&mut self) -> Result<()> {
        self.is_for_a_run |= self.caller()? != Caller::Operator;
        Ok(())
    }

    /// For a run, repeats `attempt` while the disk is full or the board is locked. A server for the network does that
    /// itself, so as to hold no thread meanwhile.
    pub fn retrying<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let (retry, mut told) = (Retry::begin(), false);
        loop {
            let error = match attempt(self) {
                Err(error) if self.is_for_a_run && self.reach != Reach::Nothing => error,
                outcome => return outcome,
            };
            let Some(pause) = retry.pause_after(&error, &self.home) else { return Err(error) };
            if !std::mem::replace(&mut told, true) {
                (self.on_wait)(&error);
            }
            std::thread::sleep(pause);
        }
    }

    /// Reads the board as it stands now, with or without a daemon to move time along.
    pub fn read<T>(&mut self, mut look: impl FnMut(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.retrying(|client| client.open()?.read(&mut look))
    }

    /// Makes the write that the caller's key stands for. It fails only if the write was not made.
    pub fn write(&mut self, access: Access, request: &Request) -> Result<Answer> {
        let (caller, safeguards) = (self.caller()?, self.safeguards.clone());
        // An agent that names the task of its own run speaks for that run.
        if request.is_from_a_run() || matches!(request, Request::Block { .. } | Request::Comment { .. }) {
            self.speak_for_a_run()?;
        }
        let (answer, receipt) = self.retrying(|client| {
            if access == Access::Dispatches && is_a_decision(&caller, request) {
                client.open()?.collect_exits()?;
            }
            client.open()?.write(&caller, &safeguards, request)
        })?;
        self.receipt = receipt;
        if access == Access::Wakes {
            poke(&self.home);
        } else if access == Access::Dispatches {
            let note = match self.open()?.follow_up(&caller, request, &answer) {
                Ok(unattended) => unattended.then(|| self.no_daemon_note().into()),
                Err(error) => Some(format!("{UNFINISHED}: {error}")),
            };
            self.notes.extend(note);
        }
        Ok(answer)
    }

    /// Whether it has yet to open the board, and its write has no safeguards.
    pub(super) fn has_done_nothing(&self) -> bool {
        self.opened.is_none() && self.safeguards.key.is_none() && self.safeguards.seen.is_empty()
    }

    /// As its connection to the board would.
    pub(super) fn mask(&self, config: &profiles::Config, text: &str) -> String {
        logs::Secrets::new([home::client_secrets(&self.home, config), self.secrets.clone()].concat())
            .mask(text)
    }

    /// Has this host's daemon store a run's heartbeat, if that spares a login to a shared board.
    pub(crate) fn relay_heartbeat(&self, note: Option<&str>) -> Option<heartbeats::Reply> {
        let Caller::Run(token) =
            self.caller().ok().filter(|_| self.has_done_nothing() && self.home.host_id_file().exists())?
        else {
            return None;
        };
        let config = self.home.config();
        let board = self.home.shared_address(&config).ok()??.to_string();
        let note = note.map(|note| self.mask(&config, note));
        heartbeats::Heartbeat { board, token, note }.pass_to_daemon(&self.home)
    }

    /// Makes a write, lets `look` see its outcome and the first id that it could give to a task, and undoes it all.
    pub fn dry_run<T>(
        &mut self,
        request: &Request,
        look: impl FnMut(&Tx<'_>, &Answer, TaskId) -> Result<T>,
    ) -> Result<T> {
        let (caller, safeguards) = (self.caller()?, std::mem::take(&mut self.safeguards));
        self.open()?.board.dry_run(&caller, &safeguards, request, look)
    }

    /// Makes a write that is a step of an operation, and not the one that its key stands for.
    pub fn write_unkeyed(&mut self, request: &Request) -> Result<Answer> {
        let caller = self.caller()?;
        self.retrying(|client| Ok(client.open()?.write(&caller, &Safeguards::default(), request)?.0))
    }

    /// Records that `run` has been given the answer to its question, so that its worker's exit no longer parks it.
    pub fn collect_answer(&mut self, run: &Run, question: QuestionId) -> Result<()> {
        self.caller = Ok(Caller::Run(run.token.clone()));
        self.write_unkeyed(&Request::Collect { question }).map(drop)
    }

    /// With no daemon running, records the exits of workers that have finished.
    pub fn collect_exits(&mut self) -> Result<()> {
        self.retrying(|client| client.open()?.collect_exits())
    }

    /// Says that work waits for this host's daemon.
    pub fn no_daemon_note(&mut self) -> &'static str {
        let others = self.read(|tx| tx.others_present()).is_ok_and(|others| !others.is_empty());
        if others { ONLY_HERE } else { "no daemon is running, so nothing will start until `drover start`" }
    }

    /// The file of a worker's log, brought up to date.
    pub fn worker_log(&mut self, name: &Name) -> Result<PathBuf> {
        self.open()?.catch_up_logs()?;
        let path = self.home.worker_log(name);
        if !path.exists() {
            self.read(|tx| agents::require_worker(tx, name))?;
        }
        Ok(path)
    }

    /// The run that the caller speaks for, live or not.
    pub fn own_run(&mut self) -> Result<Run> {
        let caller = self.caller()?;
        self.read(|tx| actors::run_of(tx, &caller))
    }

    /// Finds the caller's run, on `task` if that is given, and from here on speaks as that run.
    pub fn enter_run(&mut self, task: Option<TaskId>) -> Result<Run> {
        self.speak_for_a_run()?;
        let run = match (self.caller()?, task) {
            (Caller::Agent(name), Some(task)) => {
                let runs = self.read(|tx| tx.runs_of(tx.task(task)?.id))?;
                let own = runs.into_iter().rfind(|run| run.pulled && run.actor == name);
                own.ok_or_else(|| {
                    Code::NotAllowed
                        .error(format!("`{name}` has no run on task {task}; kanban_claim starts one"))
                })?
            }
            (Caller::Agent(_), None) | (Caller::Run(_) | Caller::Operator, _) => self.own_run()?,
        };
        if let Some(other) = task.filter(|&task| task != run.task) {
            return Code::NotAllowed.fail(format!(
                "this run works on task {}, and cannot do that for task {other}; leave out `task_id`",
                run.task
            ));
        }
        self.caller = Ok(Caller::Run(run.token.clone()));
        Ok(run)
    }

    /// For a write that looks at files or runs git before the board judges it. An old token never stops being known,
    /// and must not learn through drover what it cannot reach itself.
    pub(crate) fn refuse_ended_run(&mut self) -> Result<()> {
        match (self.reach, self.caller()) {
            (Reach::Nothing, Ok(Caller::Run(_))) => self.own_run()?.require_live(),
            _ => Ok(()),
        }
    }
}
