//! What every command starts from: the home, the board, who is asking, and where to print.

use std::path::{Path, PathBuf};

use board::view::RunView;
use board::{Answer, Caller, Code, Name, Request, Result, Run, TaskId, Tx};
pub use client::Opened;
use daemon::Home;

use crate::output::Output;

pub const ONLY_HERE: &str = "no daemon is running on this host, so work that only it can do waits until `drover start`; \
                             a command goes to other hosts only if it has `--needs`";

/// The options that every command takes, before or after its name.
#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Globals {
    /// The folder of the board, profiles and logs [default: $DROVER_HOME, or ~/.drover]
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,
    /// Print results, and errors, as JSON
    #[arg(long, global = true)]
    json: bool,
    /// On a write: repeating it with the same key changes nothing more
    #[arg(long, global = true)]
    key: Option<String>,
    /// Act as this agent [default: $DROVER_AS, or the operator]
    #[arg(long = "as", global = true, value_name = "NAME")]
    agent: Option<Name>,
    /// Act as the run with this token [default: $DROVER_TOKEN]
    #[arg(long, global = true)]
    token: Option<String>,
}

pub struct Session {
    globals: Globals,
    pub out: Output,
    opened: Option<Opened>,
    chosen: Option<Home>,
    own_home: bool,
    /// Those that were handed to it, and those found when the home was opened.
    secrets: Vec<String>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Session {
    pub fn new(globals: Globals) -> Self {
        Self {
            out: Output::new(globals.json),
            globals,
            opened: None,
            chosen: None,
            own_home: false,
            secrets: Vec::new(),
        }
    }

    /// A session that prints nothing, takes no identity from the environment, and also masks `secrets`.
    pub fn serving(home: &Home, caller: &Caller, secrets: Vec<String>) -> Self {
        let globals =
            Globals { home: Some(home.path().into()), json: true, key: None, agent: None, token: None };
        let mut session =
            Self { out: Output::keeping(), globals, opened: None, chosen: None, own_home: true, secrets };
        session.act_as(caller);
        session
    }

    pub fn act_as(&mut self, caller: &Caller) {
        (self.globals.agent, self.globals.token) = match caller {
            Caller::Operator => (None, None),
            Caller::Agent(name) => (Some(name.clone()), None),
            Caller::Run(token) => (None, Some(token.reveal().to_owned())),
        };
    }

    /// Closes the board, and leaves every secret that this session knew.
    pub fn into_secrets(mut self) -> Vec<String> {
        self.secrets.sort();
        self.secrets.dedup();
        self.secrets
    }

    /// Closes the board, and leaves what is needed to report the outcome.
    pub fn into_output(self) -> Output {
        self.out
    }

    /// The home, made if this is its first use.
    pub fn home(&mut self) -> Result<Home> {
        if let Some(home) = self.opened.as_ref().map(|opened| &opened.home).or(self.chosen.as_ref()) {
            return Ok(home.clone());
        }
        Home::open(&self.home_path()?)
    }

    /// Whether the next command would need `--home` again.
    pub fn home_was_given(&self) -> bool {
        self.globals.home.is_some()
    }

    /// Where the home is, or would be.
    pub fn home_path(&self) -> Result<PathBuf> {
        let from_environment =
            || std::env::var_os("DROVER_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let path = self
            .globals
            .home
            .clone()
            .or_else(from_environment)
            .or_else(|| Some(std::env::home_dir()?.join(".drover")));
        path.ok_or_else(|| Code::Usage.error("cannot tell where the home is; pass --home or set DROVER_HOME"))
    }

    /// The home, in which the board is still found once the daemon has gone.
    pub fn home_for_stopping(&mut self) -> Result<Home> {
        let home = self.home()?.for_stopping();
        Ok(self.chosen.insert(home).clone())
    }

    pub fn open(&mut self) -> Result<&mut Opened> {
        let opened = match self.opened.take() {
            Some(opened) => opened,
            None => {
                let home = self.home()?;
                let home = if self.has_token(&home) { home.for_run() } else { home };
                home.file_system_warning()?.into_iter().for_each(|warning| self.out.note(warning));
                Opened::open(home, &mut self.secrets)?
            }
        };
        Ok(self.opened.insert(opened))
    }

    /// Turns to a home that this command made itself, where it is the operator.
    pub fn move_to(&mut self, home: PathBuf) {
        self.globals =
            Globals { home: Some(home), json: self.globals.json, key: None, agent: None, token: None };
        (self.opened, self.own_home) = (None, true);
    }

    pub fn secrets(&mut self) -> Result<logs::Secrets> {
        self.open()?;
        Ok(logs::Secrets::new(self.secrets.clone()))
    }

    /// Takes the idempotency key, for a request that carries it itself.
    pub fn key(&mut self) -> Option<String> {
        self.globals.key.take()
    }

    /// Who is asking. Inside a run, that is never the operator.
    pub fn caller(&mut self) -> Result<Caller> {
        if let Some(token) = self.globals.token.clone() {
            return Ok(Caller::Run(token.into()));
        }
        let home = self.home()?;
        let auth_file = variable("DROVER_AUTH_FILE");
        if self.is_own(&home) {
            return self.outside_a_run();
        }
        match variable("DROVER_TOKEN").or_else(|| std::fs::read_to_string(auth_file.as_ref()?).ok()) {
            Some(token) => Ok(Caller::Run(token.into())),
            None if auth_file.is_some() || variable("DROVER_RUN").is_some() => Code::NoIdentity.fail(
                "this is inside a run, but its token is missing; pass on DROVER_TOKEN, or give --token",
            ),
            None => self.outside_a_run(),
        }
    }

    /// A worker may drive a home of its own, in which it is not a run.
    fn is_own(&self, home: &Home) -> bool {
        self.own_home
            || variable("DROVER_AUTH_FILE").is_some_and(|file| {
                Home::of_token_file(Path::new(&file)).is_some_and(|theirs| theirs != home.path())
            })
    }

    fn has_token(&self, home: &Home) -> bool {
        let inherited = || variable("DROVER_TOKEN").or_else(|| variable("DROVER_AUTH_FILE")).is_some();
        self.globals.token.is_some() || (inherited() && !self.is_own(home))
    }

    fn outside_a_run(&self) -> Result<Caller> {
        let inherited = variable("DROVER_AS")
            .filter(|_| !self.own_home)
            .map(|name| name.parse::<Name>().map_err(|error| error.within("DROVER_AS")));
        let name = self.globals.agent.clone().map(Ok).or(inherited).transpose()?;
        Ok(name.filter(|name| *name != Name::operator()).map_or(Caller::Operator, Caller::Agent))
    }

    /// The caller's run, if it is one.
    pub fn own_run(&mut self) -> Result<Option<Run>> {
        match self.caller()? {
            Caller::Operator => Ok(None),
            caller => match self.read(|tx| tx.run_of(&caller)) {
                Err(error) if matches!(error.code, Code::NoIdentity | Code::AmbiguousRun) => Ok(None),
                run => run.map(Some),
            },
        }
    }

    /// The task that was named, or else the caller's own.
    pub fn task_or_own(&mut self, named: Option<TaskId>) -> Result<TaskId> {
        match named {
            Some(task) => Ok(task),
            None => self
                .own_run()?
                .map(|run| run.task)
                .ok_or_else(|| Code::Usage.error("which task? Give its id; `drover list` shows them")),
        }
    }

    /// Refuses a worker something that is not a write to the board.
    pub fn require_operator(&mut self, verb: &str) -> Result<()> {
        match self.caller()? {
            Caller::Operator => Ok(()),
            Caller::Agent(name) => {
                Code::NotAllowed.fail(format!("only the operator may {verb}, and this is agent `{name}`"))
            }
            Caller::Run(_) => {
                Code::NotAllowed.fail(format!("only the operator may {verb}, and this is a run"))
            }
        }
    }

    /// Reads the board as it stands now, with or without a daemon to move time along.
    pub fn read<T>(&mut self, look: impl FnMut(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.open()?.read(look)
    }

    /// Makes a write that gives the daemon nothing to do.
    pub fn write_quietly(&mut self, request: &Request) -> Result<Answer> {
        let (caller, key) = (self.caller()?, self.globals.key.clone());
        self.open()?.board.apply(&caller, key.as_deref(), request)
    }

    /// Makes a write that is a step of a command, and not the one that its key stands for.
    pub fn write_unkeyed(&mut self, caller: &Caller, request: &Request) -> Result<Answer> {
        self.open()?.board.apply(caller, None, request)
    }

    /// Wakes the daemon, and returns whether there is one.
    pub fn poke(&mut self) -> Result<bool> {
        Ok(client::poke(&self.home()?))
    }

    /// With no daemon running, records the exits of workers that have finished.
    pub fn collect_exits(&mut self) -> Result<()> {
        self.open()?.collect_exits()
    }

    /// Makes a write, and wakes the daemon. With none running, it does the stopping that the write
    /// calls for itself, and says if work is left waiting.
    pub fn write(&mut self, request: &Request) -> Result<Answer> {
        let (caller, key) = (self.caller()?, self.globals.key.clone());
        let client::Written { answer, unattended } = self.open()?.write(&caller, key.as_deref(), request)?;
        if unattended {
            self.note_no_daemon();
        }
        Ok(answer)
    }

    /// Says that work waits for this host's daemon.
    pub fn note_no_daemon(&mut self) {
        let others = self.read(|tx| tx.others_present()).is_ok_and(|others| !others.is_empty());
        self.out.note(match others {
            true => ONLY_HERE,
            false => "no daemon is running, so nothing will start until `drover start`",
        });
    }

    /// Makes a write, and prints what became of its task or run.
    pub fn decide(&mut self, request: &Request) -> Result<()> {
        let answer = self.write(request)?;
        self.report(&answer)
    }

    pub fn report(&mut self, answer: &Answer) -> Result<()> {
        match answer {
            Answer::Task(id) => {
                let (task, stopping) = self.read(|tx| {
                    Ok((
                        tx.task_view(*id)?,
                        tx.open_runs(&tx.task(*id)?)?.iter().any(|run| !run.state.is_live()),
                    ))
                })?;
                let line = match &task.blocked_reason {
                    _ if stopping => format!("task {id} moves on as soon as its worker has been stopped"),
                    _ if task.archived => format!("task {id} is archived"),
                    Some(reason) => format!("task {id} is blocked: {}", board::text::line(reason, 200)),
                    None => format!("task {id} is {}", task.state),
                };
                self.out.either(&task, line)
            }
            Answer::Run(id) => {
                let run = self.read(|tx| tx.run(*id))?;
                let line = format!("run {id} of task {} is {}", run.task, run.outcome());
                self.out.either(&RunView::from(run), line)
            }
            Answer::Comment(id) => {
                let comment = self.read(|tx| tx.comment_by_id(*id))?;
                let what = if comment.resolution.is_some() { "is settled" } else { "is in the thread" };
                self.out.either(&comment, format_args!("comment {id} on task {} {what}", comment.task))
            }
            Answer::Question(id) => {
                let (owner, question) = self.read(|tx| {
                    tx.question(*id).and_then(|question| Ok((tx.task(question.task)?.answerer(), question)))
                })?;
                let line = match (&question.answer, &question.proposal) {
                    (None, Some(_)) => format!(
                        "that is proposed to {owner}, who owns task {}; question {id} stays open until it accepts or answers",
                        question.task
                    ),
                    (Some(_) | None, _) => format!("question {id} is {}", question.state),
                };
                self.out.either(&question, line)
            }
            Answer::Message(id) => {
                let message = self.read(|tx| tx.message(*id))?;
                let to = if message.to.is_empty() {
                    "nobody, since no other agent is enrolled".into()
                } else {
                    board::text::list(&message.to, 10)
                };
                self.out.either(&message, format_args!("message {id} is sent to {to}"))
            }
            Answer::Tasks(ids) => ids.iter().try_for_each(|&id| self.report(&Answer::Task(id))),
            Answer::Fleet | Answer::Agent(_) | Answer::Effect(_) | Answer::Nothing => Ok(()),
        }
    }

    /// Whether a confirmation would be unwelcome: a worker's stdout becomes its summary.
    pub fn worker_is_quiet(&mut self) -> Result<bool> {
        Ok(!self.out.json && !self.out.terminal && matches!(self.caller()?, Caller::Run(_)))
    }
}
