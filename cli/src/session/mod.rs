//! What every command starts from: the home, the board, who is asking, and where to print.

mod caller;
mod report;

use std::path::PathBuf;

use board::{Answer, Caller, Code, Name, Request, Result, Tx};
use ops::home::Home;
use ops::{Patience, Written};

use crate::output::Output;

pub use ops::Opened;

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
    /// It is for a run, so it waits for a board that cannot be written just now.
    patient: bool,
    /// Those that were handed to it, and those found when the home was opened.
    secrets: Vec<String>,
}

impl Session {
    pub fn new(globals: Globals) -> Self {
        Self {
            out: Output::new(globals.json),
            globals,
            opened: None,
            chosen: None,
            own_home: false,
            patient: false,
            secrets: Vec::new(),
        }
    }

    /// A session that prints nothing, takes no identity from the environment, and also masks `secrets`.
    pub fn serving(home: &Home, caller: &Caller, secrets: Vec<String>) -> Self {
        let globals =
            Globals { home: Some(home.path().into()), json: true, key: None, agent: None, token: None };
        let mut session = Self {
            out: Output::keeping(),
            globals,
            opened: None,
            chosen: None,
            own_home: true,
            patient: false,
            secrets,
        };
        session.act_as(caller);
        session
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
                self.patiently(|session| Opened::open(home.clone(), &mut session.secrets))?
            }
        };
        Ok(self.opened.insert(opened))
    }

    /// Has the settings and the profiles read again before the board is next used.
    pub fn reopen(&mut self) {
        self.chosen = self.opened.take().map(|opened| opened.home).or(self.chosen.take());
    }

    /// Says that this command writes for a run, though it may have been given an agent's name and no token.
    pub fn speak_for_a_run(&mut self) -> Result<()> {
        self.patient |= self.caller()? != Caller::Operator;
        Ok(())
    }

    /// For a run, repeats `attempt` while the disk is full or the board is locked.
    pub fn patiently<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let (patience, mut told) = (Patience::begin(), false);
        loop {
            let error = match attempt(self) {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let home = self.home().ok().filter(|home| self.patient || self.has_token(home));
            let Some(pause) = home.and_then(|home| patience.pause_after(&error, &home)) else {
                return Err(error);
            };
            // Where notes are kept for the end, this one would be stale by then.
            if !std::mem::replace(&mut told, true) && !self.out.json {
                self.out.note(format_args!("waiting, and trying again: {error}"));
            }
            std::thread::sleep(pause);
        }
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

    /// Reads the board as it stands now, with or without a daemon to move time along.
    pub fn read<T>(&mut self, mut look: impl FnMut(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.patiently(|session| session.open()?.read(&mut look))
    }

    /// Makes a write that gives the daemon nothing to do.
    pub fn write_quietly(&mut self, request: &Request) -> Result<Answer> {
        self.commit(request, Opened::write_quietly).map(|written| written.answer)
    }

    /// Makes the write that the command is for.
    fn commit(
        &mut self,
        request: &Request,
        write: fn(&mut Opened, &Caller, Option<&str>, &Request) -> Result<Written>,
    ) -> Result<Written> {
        let (caller, key) = (self.caller()?, self.globals.key.clone());
        // An agent that names the task of its own run speaks for that run.
        if request.is_a_runs() || matches!(request, Request::Block { .. } | Request::Comment { .. }) {
            self.speak_for_a_run()?;
        }
        let mut written =
            self.patiently(|session| write(session.open()?, &caller, key.as_deref(), request))?;
        self.out.receipt = written.receipt.take();
        Ok(written)
    }

    /// Makes a write that is a step of a command, and not the one that its key stands for.
    pub fn write_unkeyed(&mut self, caller: &Caller, request: &Request) -> Result<Answer> {
        self.patiently(|session| Ok(session.open()?.write_quietly(caller, None, request)?.answer))
    }

    /// Wakes the daemon, and returns whether there is one.
    pub fn poke(&mut self) -> Result<bool> {
        Ok(ops::poke(&self.home()?))
    }

    /// With no daemon running, records the exits of workers that have finished.
    pub fn collect_exits(&mut self) -> Result<()> {
        self.patiently(|session| session.open()?.collect_exits())
    }

    /// Makes a write, and wakes the daemon. With none running, it does the stopping that the write
    /// calls for itself, and says if work is left waiting.
    pub fn write(&mut self, request: &Request) -> Result<Answer> {
        let Written { answer, unattended, unfinished, .. } = self.commit(request, Opened::write)?;
        if let Some(error) = unfinished {
            self.out.note(format_args!(
                "this is stored, but some of what follows from it waits for a daemon: {error}"
            ));
        }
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
}
