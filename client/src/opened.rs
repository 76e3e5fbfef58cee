//! A home with its settings and a connection to its board.

use std::io::ErrorKind;

use board::{Answer, Board, Caller, Code, Request, Result, TaskId, Tx, text};
use daemon::Home;
use daemon::control::Call;
use daemon::effect::Turn;
use profiles::Config;

/// A home, opened.
pub struct Opened {
    pub home: Home,
    pub config: Config,
    pub board: Board,
}

/// What came of a write.
pub struct Written {
    pub answer: Answer,
    /// It left work for a daemon, and none is running.
    pub unattended: bool,
}

/// Wakes the daemon, and returns whether there is one.
pub fn poke(home: &Home) -> bool {
    Call::Poke.send(home).map_or_else(|error| error.kind() == ErrorKind::WouldBlock, |()| true)
}

impl Opened {
    /// The secrets in force are added to `secrets`, and all of those are masked. A process that lives
    /// long keeps them, since some can be learnt only while a daemon runs.
    pub fn open(home: Home, secrets: &mut Vec<String>) -> Result<Self> {
        let config = Config::load(home.path());
        secrets.extend(daemon::client_secrets(&home, &config));
        secrets.sort();
        secrets.dedup();
        let mut board = home.board(&config, secrets.clone())?;
        if config.settings_error.is_none() {
            board.enlist_receivers()?;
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
        daemon::offline::collect_exits(&self.home, &mut self.board)
    }

    /// Makes a write, and wakes the daemon. With none running, it does the stopping that the write
    /// calls for itself.
    pub fn write(&mut self, caller: &Caller, key: Option<&str>, request: &Request) -> Result<Written> {
        let by_a_run = matches!(caller, Caller::Run(_));
        let about_a_task = !by_a_run && !matches!(request, Request::Publish { .. });
        if about_a_task {
            self.collect_exits()?;
        }
        let answer = self.board.apply(caller, key, request)?;
        let attended = poke(&self.home);
        // Asking stops a run's timeout, and answering starts it again.
        if let Answer::Question(id) = answer {
            let run = self.board.read(|tx| tx.run(tx.question(id)?.run))?;
            daemon::offline::set_clock(&self.home, &run);
        }
        if attended || by_a_run {
            return Ok(Written { answer, unattended: false });
        }
        if about_a_task && !answer.tasks().is_empty() {
            daemon::offline::stop_ended_runs(&self.home, &mut self.board, Some(answer.tasks()))?;
        }
        let unattended = !matches!(request, Request::Pause { .. })
            && self.board.read(|tx| dispatcher::wants_a_daemon(tx, answer.tasks()))?;
        Ok(Written { answer, unattended })
    }

    /// Keeps workers away from an effect while a person says whether it happened.
    pub fn hold_effect(&self, task: TaskId, name: &str) -> Result<Turn> {
        Turn::take(&self.home, task, name)?.ok_or_else(|| {
            Code::RunLive.error(format!("{} is under way right now; wait for its outcome", text::quote(name)))
        })
    }

    /// The workers' logs are written from the events, so they can be brought up to date with no daemon.
    pub fn catch_up_logs(&mut self) -> Result<()> {
        let Self { home, config, board } = self;
        let written = board
            .refresh()
            .and_then(|()| daemon::scribe::catch_up(home, board, config.settings.logs.line_log_size()));
        written.or_else(|error| if error.code == Code::DiskFull { Ok(()) } else { Err(error) })
    }
}
