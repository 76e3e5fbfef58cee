//! What the daemon knows of one keeper.

use std::path::PathBuf;
use std::time::Instant;

use board::LaunchId;
use sys::Process;

use super::connection::Connection;
use crate::protocol::Order;
use crate::record::Record;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Adopted, and has not yet said what it holds.
    AwaitingHello,
    Busy,
    Idle(Instant),
    Dismissed,
    /// Out of reach; a recovery is under way.
    Recovering,
    /// Its files can go, once the board has what the recovery found.
    Gone,
}

pub struct KeeperHandle {
    pub record: PathBuf,
    pub connection: Option<Connection>,
    pub stage: Stage,
    /// The launch that it answers for, until the board has its exit.
    pub launch: Option<LaunchId>,
    /// Its pid, if this daemon started it. Only those get new work: an adopted one may be of another release.
    pub child: Option<u32>,
    pub greeted: bool,
}

impl KeeperHandle {
    pub fn process(&self) -> Option<Process> {
        match self.child {
            Some(pid) if self.connection.is_some() => Process::with_pid(pid),
            Some(_) | None => Record::read(&self.record).keeper,
        }
    }

    /// A keeper that somebody stopped would hold its seat for ever.
    pub fn resume_if_stopped(&self) {
        self.process().filter(|process| process.is_stopped()).into_iter().for_each(Process::resume);
    }

    pub fn send(&mut self, order: &Order) {
        self.connection.iter_mut().for_each(|connection| connection.send(order));
    }

    pub fn dismiss(&mut self) {
        self.send(&Order::Dismiss);
        self.stage = Stage::Dismissed;
    }
}
