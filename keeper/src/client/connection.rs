//! The daemon's connection to one keeper, and making a new keeper to connect to.

use std::fs::OpenOptions;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;

use board::LaunchId;
use dispatcher::Report;
use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc::Sender;

use crate::protocol::{ARGUMENT, Inbox, Message, Order, Outbox};

pub struct Connection {
    socket: Arc<AsyncFd<UnixStream>>,
    outbox: Outbox,
}

impl Connection {
    /// Connects to the keeper whose record is at `record`. What it says goes to `events`.
    pub fn connect(record: &Path, id: KeeperId, events: Sender<Event>) -> io::Result<Self> {
        let socket = sys::with_socket_path(&record.with_extension("sock"), |path| UnixStream::connect(path))?;
        socket.set_nonblocking(true)?;
        let socket = Arc::new(sys::watch_readable(socket)?);
        tokio::spawn(listen(socket.clone(), id, events));
        Ok(Self { socket, outbox: Outbox::default() })
    }

    /// Starts a keeper with a new record at `record`, connected. Returns its pid too.
    ///
    /// The record is locked and the socket listens before the keeper exists, so there is no instant
    /// at which a keeper lives and a later daemon could fail to find it.
    pub fn spawn(
        record: &Path,
        id: KeeperId,
        events: Sender<Event>,
        open_files: u64,
    ) -> io::Result<(Self, u32)> {
        let file = OpenOptions::new().append(true).create_new(true).mode(0o600).open(record)?;
        sys::lock_inheritably(&file)?;
        let listener =
            sys::with_socket_path(&record.with_extension("sock"), |path| UnixListener::bind(path))?;
        let connection = Self::connect(record, id, events)?;
        let null = sys::null_device()?;
        // The record's path is there for whoever reads `ps`.
        let argv = ["drover", ARGUMENT, &open_files.to_string(), &record.to_string_lossy()].map(String::from);
        let kept = |name| Some(format!("{name}={}", std::env::var(name).ok()?));
        let env: Vec<String> = ["LD_LIBRARY_PATH", sys::TEST_SYSTEM].into_iter().filter_map(kept).collect();
        let stdio = [listener.as_fd(), file.as_fd(), null.as_fd()];
        let pid = sys::spawn(&sys::Spawn { program: sys::this_program(), argv: &argv, env: &env, stdio })?;
        Ok((connection, pid))
    }

    pub fn send(&mut self, order: &Order) {
        self.outbox.push(order);
        self.flush();
    }

    /// Writes what is waiting, and returns whether that was all of it.
    pub fn flush(&mut self) -> bool {
        self.outbox.flush(self.socket.get_ref());
        self.outbox.is_empty()
    }
}

async fn listen(socket: Arc<AsyncFd<UnixStream>>, id: KeeperId, events: Sender<Event>) {
    let mut inbox = Inbox::default();
    while let Ok(mut ready) = socket.readable().await {
        let (messages, open) = inbox.receive(socket.get_ref());
        ready.clear_ready();
        for message in messages {
            let _ = events.send(Event::Message(id, message)).await;
        }
        if !open {
            break;
        }
    }
    let _ = events.send(Event::Disconnected(id)).await;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeeperId(pub u64);

pub enum Event {
    Message(KeeperId, Message),
    Disconnected(KeeperId),
    /// From a recovery.
    Recovered(LaunchId, Box<Report>),
    /// The recovery of this keeper is over.
    RecoveryDone(KeeperId),
}
