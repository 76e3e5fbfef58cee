//! The global options, and the connection to the home that they name.

use std::env::home_dir;
use std::io::{self, Write};
use std::path::PathBuf;

use ops::Operation;
use ops::board::rules::actors;
use ops::board::{Caller, Code, Error, Result, Run, TaskId, Tx, text};
use ops::client::{Client, OpenHome, Reach};
use ops::home::Home;

use super::caller::Identity;
use crate::print::output::Output;

/// The options that every command takes, before or after its name.
#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Globals {
    /// The folder of the board, profiles and logs [default: $DROVER_HOME, or ~/.drover]
    #[arg(long, global = true, value_name = "DIR")]
    pub home: Option<PathBuf>,
    /// Print results, and errors, as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// On a write: repeating it with the same key changes nothing more
    #[arg(long, global = true)]
    pub key: Option<String>,
    #[command(flatten)]
    identity: Identity,
}

impl Globals {
    /// Whether the command is for `home`. With none named, a worker means its own.
    pub fn are_for(&self, home: &std::path::Path) -> bool {
        let inherited = std::env::var_os("DROVER_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        self.home.clone().or(inherited).is_none_or(|named| named.canonicalize().unwrap_or(named) == home)
    }

    /// These, in a broker. Its environment has the home and the run's token, and no option outranks that.
    pub fn for_a_broker(self) -> Result<Self> {
        Ok(Self { home: None, identity: self.identity.of_the_run()?, ..self })
    }
}

pub struct Session {
    pub globals: Globals,
    pub out: Output,
    client: Option<Client>,
    chosen: Option<Home>,
}

impl Session {
    pub fn new(globals: Globals) -> Self {
        Self { out: Output::new(globals.json), globals, client: None, chosen: None }
    }

    /// Closes the board, and leaves what is needed to report the outcome.
    pub fn finish(mut self) -> Output {
        self.client.iter().flat_map(|client| &client.warnings).for_each(|warning| self.out.note(warning));
        self.out
    }

    /// The home, made if this is its first use.
    pub fn home(&mut self) -> Result<Home> {
        let known = self.client.as_ref().map(|client| &client.home).or(self.chosen.as_ref());
        known.map_or_else(|| Home::open(&self.home_path()?), |home| Ok(home.clone()))
    }

    /// The home, for a command that opens its board in a way of its own. An unsafe file system is warned of, or refused.
    pub fn checked_home(&mut self) -> Result<Home> {
        let home = self.home()?;
        home.file_system_warning()?.into_iter().for_each(|warning| self.out.note(warning));
        Ok(home)
    }

    /// Where the home is, or would be.
    pub fn home_path(&self) -> Result<PathBuf> {
        let inherited = std::env::var_os("DROVER_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let path = self.globals.home.clone().or(inherited).or_else(|| Some(home_dir()?.join(".drover")));
        path.ok_or_else(|| Code::Usage.error("cannot tell where the home is; pass --home or set DROVER_HOME"))
    }

    /// The home, in which the board is still found once the daemon has gone.
    pub fn home_for_stopping(&mut self) -> Result<Home> {
        let home = self.home()?.for_stopping();
        Ok(self.chosen.insert(home).clone())
    }

    /// Turns to a home that this command made itself, where it is the operator.
    pub fn move_to(&mut self, home: PathBuf) {
        self.globals =
            Globals { home: Some(home), json: self.out.json, key: None, identity: Identity::maker() };
        self.client = None;
    }

    pub fn caller(&mut self) -> Result<Caller> {
        let home = self.home()?;
        self.globals.identity.caller(&home)
    }

    pub fn client(&mut self) -> Result<&mut Client> {
        let client = match self.client.take() {
            Some(client) => client,
            None => {
                let (home, caller) = (self.home()?, self.caller());
                let home = if self.globals.identity.has_token(&home) { home.for_run() } else { home };
                let mut client = Client::new(home, Reach::Machine, caller);
                client.safeguards.key = self.globals.key.clone();
                // With `--json` notes are kept for the end, by when this one would be stale.
                if !self.out.json {
                    client.on_wait = note_the_wait;
                }
                client
            }
        };
        Ok(self.client.insert(client))
    }

    /// Runs `work`, and passes on its notes and the receipt of its write.
    pub fn with_client<T>(&mut self, work: impl FnOnce(&mut Client) -> Result<T>) -> Result<T> {
        let client = self.client()?;
        let outcome = work(client);
        let (notes, receipt) = (std::mem::take(&mut client.notes), client.receipt.take());
        notes.iter().for_each(|note| self.out.note(note));
        self.out.receipt = receipt.or(self.out.receipt.take());
        outcome
    }

    pub fn perform<O: Operation>(&mut self, operation: O) -> Result<O::Output> {
        self.with_client(|client| operation.perform(client))
    }

    pub fn open(&mut self) -> Result<&mut OpenHome> {
        self.with_client(|client| client.open().map(drop))?;
        self.client()?.open()
    }

    /// Reads the board, for what a command shows beside an operation's output.
    pub fn read<T>(&mut self, look: impl FnMut(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.with_client(|client| client.read(look))
    }

    pub fn secrets(&mut self) -> Result<ops::logs::Secrets> {
        self.open()?;
        Ok(ops::logs::Secrets::new(self.client()?.secrets.clone()))
    }

    /// Says that work waits for this host's daemon.
    pub fn note_no_daemon(&mut self) -> Result<()> {
        let note = self.client()?.no_daemon_note();
        self.out.note(note);
        Ok(())
    }

    /// The caller's run, if it is one.
    pub fn own_run(&mut self) -> Result<Option<Run>> {
        match self.caller()? {
            Caller::Operator => Ok(None),
            caller => match self.read(|tx| actors::run_of(tx, &caller)) {
                Err(error) if matches!(error.code, Code::NoIdentity | Code::AmbiguousRun) => Ok(None),
                run => run.map(Some),
            },
        }
    }

    /// The task that was named, or else the caller's own.
    pub fn task_or_own(&mut self, named: Option<TaskId>) -> Result<TaskId> {
        let task = if named.is_some() { named } else { self.own_run()?.map(|run| run.task) };
        task.ok_or_else(|| Code::Usage.error("which task? Give its id; `drover list` shows them"))
    }

    /// Refuses a worker something that is not a write to the board.
    pub fn require_operator(&mut self, verb: &str) -> Result<()> {
        let who = match self.caller()? {
            Caller::Operator => return Ok(()),
            Caller::Agent(name) => format!("agent `{name}`"),
            Caller::Run(_) => "a run".into(),
        };
        Code::NotAllowed.fail(format!("only the operator may {verb}, and this is {who}"))
    }

    /// Whether a confirmation would be unwelcome: a worker's stdout becomes its summary.
    pub fn worker_is_quiet(&mut self) -> Result<bool> {
        Ok(!self.out.json && !self.out.terminal && matches!(self.caller()?, Caller::Run(_)))
    }

    /// Reads `[ID] TEXT`, where a run may leave out the id of its own task.
    pub fn id_and_text(
        &mut self,
        first: String,
        second: Option<String>,
        what: &str,
    ) -> Result<(Option<TaskId>, String)> {
        match second {
            Some(text) => Ok((Some(first.parse()?), text)),
            None if self.caller()? != Caller::Operator => Ok((None, first)),
            None => Code::Usage
                .fail(format!("give the task's id and then the {what}; only a run may leave out the id")),
        }
    }
}

fn note_the_wait(error: &Error) {
    let _ = writeln!(io::stderr(), "note: waiting, and trying again: {}", text::printable(&error.message));
}
