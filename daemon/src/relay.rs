//! The thread that stores its workers' heartbeats on a shared board, many at once and over one connection.
//!
//! It only saves time. A worker that gets no answer here goes to the board itself, and is told there what is wrong.

use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use board::rules::messages;
use board::{Board, Caller, Message, PlannedHeartbeat, Result};
use home::Home;
use home::heartbeats::{self, Heartbeat, Reply};
use profiles::Config;

use crate::threads::{self, lock};

const MOST_AT_ONCE: usize = 64;

pub struct Relay {
    /// Settings that the thread has yet to take up.
    edited: Arc<Mutex<Option<Config>>>,
}

impl Relay {
    pub fn start(home: &Home, config: &Config, board: String) -> Result<Self> {
        let (listener, edited) = (home::listen(home, heartbeats::SOCKET)?, Arc::new(Mutex::new(None)));
        let mut server = Server { home: home.clone(), config: config.clone(), board: None };
        let relay = Self { edited: edited.clone() };
        threads::spawn("heartbeats", move || {
            loop {
                let mut callers = accept_waiting(&listener);
                callers.retain(|(_, beat)| beat.board == board);
                lock(&edited).take().into_iter().for_each(|config| server.reconfigure(config));
                let _ = server.serve(&callers);
            }
        })?;
        Ok(relay)
    }

    pub fn reconfigure(&self, config: &Config) {
        *lock(&self.edited) = Some(config.clone());
    }
}

/// Waits for one caller, and takes those behind it too.
fn accept_waiting(listener: &UnixListener) -> Vec<(UnixStream, Heartbeat)> {
    let mut callers = Vec::new();
    let is_waiting = || sys::wait_readable([listener.as_fd()], Some(Duration::ZERO))[0];
    while callers.is_empty() || (callers.len() < MOST_AT_ONCE && is_waiting()) {
        match listener.accept() {
            Ok((socket, _)) => callers.extend(heartbeats::receive(&socket).ok().map(|beat| (socket, beat))),
            // As when the daemon has no descriptor left.
            Err(_) if callers.is_empty() => std::thread::sleep(heartbeats::TIMEOUT),
            Err(_) => break,
        }
    }
    callers
}

struct Server {
    home: Home,
    config: Config,
    /// It is opened for the first heartbeat, so a host whose workers send none takes no further connection.
    board: Option<Board>,
}

impl Server {
    fn reconfigure(&mut self, config: Config) {
        (self.config, self.board) = (config, None);
    }

    fn serve(&mut self, callers: &[(UnixStream, Heartbeat)]) -> Result<()> {
        let board = match &mut self.board {
            Some(board) => board,
            unopened => unopened.insert(self.home.impatient_board(
                &self.config,
                home::known_secrets(&self.home, &self.config),
                heartbeats::TIMEOUT / 2,
            )?),
        };
        let runs: Vec<Caller> = callers.iter().map(|(_, beat)| Caller::Run(beat.token.clone())).collect();
        let beats: Vec<_> =
            runs.iter().zip(callers).map(|(run, (_, beat))| (run, beat.note.as_deref())).collect();
        let plans = board.plan_heartbeats(&beats, |tx, run| messages::messages_for(tx, &run.actor))?;
        // A worker that gave up before its run was read may have stored a later note since.
        let (sockets, plans): (Vec<_>, Vec<_>) = (callers.iter().zip(plans))
            .filter_map(|((socket, _), plan)| Some((socket, plan?)))
            .filter(|(socket, _)| !sys::has_hung_up(socket))
            .unzip();
        let renewed = board.store_renewals(&plans)?;
        let (stored, rest): (Vec<_>, Vec<_>) =
            sockets.into_iter().zip(plans).zip(renewed).partition(|&(_, is_stored)| is_stored);
        stored.into_iter().for_each(|((socket, plan), _)| reply(socket, plan));
        for ((socket, plan), _) in rest {
            if !board.store_heartbeat(&plan)? {
                // The lock may be busy, and the renewals that are waiting need none.
                break;
            }
            reply(socket, plan);
        }
        Ok(())
    }
}

fn reply(socket: &UnixStream, plan: PlannedHeartbeat<(Vec<Message>, usize)>) {
    let (messages, messages_left_out) = plan.seen;
    let _ = heartbeats::send(socket, &Reply { run: plan.run, messages, messages_left_out });
}
