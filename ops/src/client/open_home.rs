//! A home with its settings and a connection to its board.

use std::io::ErrorKind;

use board::{Answer, Board, Caller, Code, Request, Result, Safeguards, Tx};
use home::{DaemonCommand, Home};
use profiles::Config;

use super::receipt::{Grant, Receipt};

/// A home, opened.
pub struct OpenHome {
    pub home: Home,
    pub config: Config,
    pub board: Board,
}

/// Wakes the daemon, and returns whether there is one.
pub fn poke(home: &Home) -> bool {
    DaemonCommand::Poke.send(home).map_or_else(|error| error.kind() == ErrorKind::WouldBlock, |()| true)
}

/// Whether a write may depend on workers that have finished, or stop ones that have not.
pub(super) fn is_a_decision(caller: &Caller, request: &Request) -> bool {
    !matches!(caller, Caller::Run(_)) && !matches!(request, Request::Publish { .. })
}

impl OpenHome {
    /// The secrets in force are added to `secrets`, and all of those are masked. A process that lives
    /// long keeps them, since some can be learnt only while a daemon runs.
    pub fn open(home: Home, secrets: &mut Vec<String>) -> Result<Self> {
        let config = home.config();
        secrets.extend(home::client_secrets(&home, &config));
        secrets.sort();
        secrets.dedup();
        let mut board = home.board(&config, secrets.clone())?;
        if config.settings_error.is_none() {
            board.register_receivers()?;
        }
        Ok(Self { board, home, config })
    }

    /// Reads the board as it stands now, with or without a daemon to move time along.
    pub fn read<T>(&mut self, look: impl FnMut(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.board.refresh()?;
        self.board.read(look)
    }

    /// With no daemon running, records the exits of workers that have finished.
    pub fn collect_exits(&mut self) -> Result<()> {
        home::offline::collect_exits(&self.home, &mut self.board)
    }

    /// Makes a write, and nothing that follows from it. There is no receipt if there was nothing to write.
    pub(super) fn write(
        &mut self,
        caller: &Caller,
        safeguards: &Safeguards,
        request: &Request,
    ) -> Result<(Answer, Option<Receipt>)> {
        let mut grant = None;
        let applied = self.board.apply_and_inspect(caller, safeguards, request, |tx, answer| {
            if let (Request::Claim { .. } | Request::Open { .. }, Answer::Run(run)) = (request, answer) {
                grant = Some(Grant::of(tx, *run)?);
            }
            Ok(())
        });
        let answer = applied.map_err(|error| self.home.name_lock_holder(error))?;
        let receipt = Receipt::of(request, &answer).map(|usual| grant.map_or(usual, Receipt::of_grant));
        Ok((answer, receipt))
    }

    /// Wakes the daemon after a write. With none running, it does the stopping that the write calls for itself, and
    /// returns whether work is left that needs one.
    pub(super) fn follow_up(&mut self, caller: &Caller, request: &Request, answer: &Answer) -> Result<bool> {
        let attended = poke(&self.home);
        // Asking stops a run's timeout, and answering starts it again.
        if let Answer::Question(id) = *answer {
            let run = self.board.read(|tx| tx.run(tx.question(id)?.run))?;
            home::offline::set_clock(&self.home, &run);
        }
        if attended || matches!(caller, Caller::Run(_)) {
            return Ok(false);
        }
        if is_a_decision(caller, request) && !answer.tasks().is_empty() {
            home::offline::stop_ended_runs(&self.home, &mut self.board, Some(answer.tasks()))?;
        }
        Ok(!matches!(request, Request::Pause { .. })
            && self.board.read(|tx| dispatcher::wants_a_daemon(tx, answer.tasks()))?)
    }

    /// The workers' logs are written from the events, so they can be brought up to date with no daemon.
    pub fn catch_up_logs(&mut self) -> Result<()> {
        let Self { home, config, board } = self;
        let written = board
            .refresh()
            .and_then(|()| home::worker_logs::catch_up(home, board, config.settings.logs.line_log_size()));
        written.or_else(|error| if error.code == Code::DiskFull { Ok(()) } else { Err(error) })
    }
}
