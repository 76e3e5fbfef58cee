//! Taking the tasks that commands hand over, and storing them in the next tick.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;

use board::{Error, Result, WriteTx, rules};
use home::Home;
use home::handover::{self, Handover};
use tokio::io::Interest;
use tokio::sync::mpsc::{OwnedPermit, Receiver, Sender, channel};

/// As many as one tick can claim. Further commands wait to be accepted.
const MOST_WAITING: usize = 64;

type Offer = (UnixStream, Handover);

pub struct Handovers {
    inbox: Receiver<Offer>,
    waiting: Vec<Offer>,
}

impl Handovers {
    /// With `listens` false, nothing ever arrives.
    pub fn start(home: &Home, listens: bool) -> Result<Self> {
        let (sender, inbox) = channel(MOST_WAITING);
        if listens {
            let listener = home::listen(home, handover::SOCKET)?;
            let listener =
                listener.set_nonblocking(true).and_then(|()| tokio::net::UnixListener::from_std(listener));
            tokio::spawn(accept(
                home.clone(),
                listener.map_err(|error| Error::io("listen for new tasks", error))?,
                sender,
            ));
        }
        Ok(Self { inbox, waiting: Vec::new() })
    }

    /// Safe to cancel.
    pub async fn arrived(&mut self) {
        match self.inbox.recv().await {
            Some(offer) => self.waiting.push(offer),
            None => std::future::pending().await,
        }
    }

    /// Those that are waiting. If they are dropped, their commands go to the board themselves.
    pub fn take(&mut self) -> Vec<Offer> {
        self.waiting.extend(std::iter::from_fn(|| self.inbox.try_recv().ok()));
        std::mem::take(&mut self.waiting)
    }
}

/// Returns the commands that are to be told once `tx` is committed.
pub fn publish(tx: &WriteTx, offers: Vec<Offer>) -> Result<Vec<UnixStream>> {
    let mut stored = Vec::new();
    for (socket, Handover { draft, origin }) in offers {
        if rules::handover::publish(tx, &draft, origin.as_ref(), |task| handover::announce(&socket, task))? {
            stored.push(socket);
        }
    }
    Ok(stored)
}

async fn accept(home: Home, listener: tokio::net::UnixListener, sender: Sender<Offer>) {
    while let Ok(room) = sender.clone().reserve_owned().await {
        match listener.accept().await {
            Ok((socket, _)) => {
                drop(tokio::spawn(tokio::time::timeout(handover::TIMEOUT, read(home.clone(), socket, room))))
            }
            // As when the daemon has no descriptor left.
            Err(_) => tokio::time::sleep(handover::TIMEOUT).await,
        }
    }
}

async fn read(home: Home, socket: tokio::net::UnixStream, room: OwnedPermit<Offer>) -> io::Result<()> {
    let socket = sys::watch_readable(socket.into_std()?)?;
    let passed = socket.async_io(Interest::READABLE, sys::receive_with_descriptors).await?;
    if !passed.into_iter().flat_map(|(_, files)| files).any(|proof| handover::may_write(&home, proof.into()))
    {
        return Ok(());
    }
    let mut said = Vec::with_capacity(2048);
    let read_on =
        |socket: &UnixStream| socket.take((handover::MOST_BYTES - said.len()) as u64).read_to_end(&mut said);
    socket.async_io(Interest::READABLE, read_on).await?;
    room.send((socket.into_inner(), serde_json::from_slice(&said)?));
    Ok(())
}
