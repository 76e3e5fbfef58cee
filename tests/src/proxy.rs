//! The network between one host and a test's PostgreSQL server: a TCP proxy that can be slowed and cut.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use socket2::SockRef;

use crate::port::Port;
use crate::postgres::{self, Server};

/// When a connection is broken at a COMMIT. Either way, the client cannot tell what became of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Break {
    /// The server never gets it.
    BeforeCommit,
    /// The server has committed, and its answer is lost.
    AfterCommit,
}

/// Dropping it closes every connection, which ends its threads.
pub struct Proxy {
    port: Port,
    network: Arc<Network>,
}

#[derive(Default)]
struct Network {
    server: u16,
    state: Mutex<State>,
    changed: Condvar,
    round_trips: AtomicU64,
    connections: AtomicU64,
}

#[derive(Default)]
struct State {
    listener: Option<Arc<TcpListener>>,
    links: BTreeMap<u64, Arc<Link>>,
    cut: bool,
    delay: Duration,
    trap: Option<Break>,
}

/// One client's connection.
struct Link {
    client: TcpStream,
    server: TcpStream,
    /// The server spoke last, so the client's next bytes begin a round trip.
    answered: AtomicBool,
    /// The client is to hear nothing more.
    doomed: AtomicBool,
}

impl Proxy {
    pub fn to(server: &Server) -> Self {
        let network = Arc::new(Network { server: server.port(), ..Network::default() });
        let proxy = Self { port: Port::reserve(), network };
        proxy.mend();
        proxy
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// The server's `url()`, by way of this proxy.
    pub fn url(&self) -> String {
        postgres::url(self.port(), postgres::USER)
    }

    /// Another of the server's URLs, by way of this proxy.
    pub fn url_for(&self, url: &str) -> String {
        url.replace(&format!(":{}/", self.network.server), &format!(":{}/", self.port()))
    }

    /// Pulls the cable: nothing passes on old connections or new, not even their end, and nobody is
    /// told. What was sent meanwhile arrives after `mend`, as TCP would have it.
    pub fn cut(&self) {
        self.network.state().cut = true;
    }

    /// Closes every connection, and refuses new ones until `mend`.
    pub fn reset(&self) {
        let mut state = self.network.state();
        if let Some(listener) = state.listener.take() {
            let _ = SockRef::from(&*listener).shutdown(Shutdown::Both);
        }
        state.links.values().for_each(|link| link.close());
        state.cut = false;
        self.network.changed.notify_all();
    }

    /// Undoes `cut` and `reset`.
    pub fn mend(&self) {
        let mut state = self.network.state();
        state.cut = false;
        self.network.changed.notify_all();
        if state.listener.is_none() {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port())).expect("the port is ours");
            let (listener, network) = (Arc::new(listener), self.network.clone());
            state.listener = Some(listener.clone());
            thread::spawn(move || {
                while let Ok((client, _)) = listener.accept() {
                    let network = network.clone();
                    thread::spawn(move || network.serve(client));
                }
            });
        }
    }

    /// Adds this much to each round trip. Any number of bytes may be on their way at once.
    pub fn delay(&self, delay: Duration) {
        self.network.state().delay = delay;
    }

    /// How many times a client has spoken first, or after an answer.
    pub fn round_trips(&self) -> u64 {
        self.network.round_trips.load(SeqCst)
    }

    /// How many connections clients have made.
    pub fn connections(&self) -> u64 {
        self.network.connections.load(SeqCst)
    }

    /// Breaks the next connection that commits a transaction which is not `READ ONLY`, once. It sees
    /// only a COMMIT that is sent as text, without TLS.
    pub fn break_at_commit(&self, when: Break) {
        self.network.state().trap = Some(when);
    }

    /// Whether `break_at_commit` still waits for its COMMIT.
    pub fn is_armed(&self) -> bool {
        self.network.state().trap.is_some()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.reset();
    }
}

impl Network {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics with the lock")
    }

    fn once_whole(&self) -> MutexGuard<'_, State> {
        self.changed.wait_while(self.state(), |state| state.cut).expect("nothing panics with the lock")
    }

    fn serve(&self, client: TcpStream) {
        let number = self.connections.fetch_add(1, SeqCst);
        let mut state = self.once_whole();
        let server = state.listener.as_ref().map(|_| TcpStream::connect((Ipv4Addr::LOCALHOST, self.server)));
        let Some(Ok(server)) = server else { return };
        let _ = (client.set_nodelay(true), server.set_nodelay(true));
        let link = Arc::new(Link { client, server, answered: true.into(), doomed: false.into() });
        state.links.insert(number, link.clone());
        drop(state);
        let (send, on_their_way) = mpsc::sync_channel(1024);
        thread::scope(|scope| {
            scope.spawn(|| self.take_requests(&link, send));
            scope.spawn(|| self.deliver_requests(&link, on_their_way));
            self.pass_answers(&link);
        });
        self.state().links.remove(&number);
    }

    fn take_requests(&self, link: &Link, send: mpsc::SyncSender<(Instant, Vec<u8>)>) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = (&link.client).read(&mut buffer) {
            self.round_trips.fetch_add(link.answered.swap(false, SeqCst).into(), SeqCst);
            let due = Instant::now() + self.state().delay;
            if send.send((due, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    }

    fn deliver_requests(&self, link: &Link, on_their_way: mpsc::Receiver<(Instant, Vec<u8>)>) {
        let (mut words, mut reading) = (Words::default(), false);
        for (due, bytes) in on_their_way {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let mut commits = false;
            for word in words.among(&bytes) {
                commits |= word == Word::Commit && !reading;
                reading = word == Word::ReadOnly;
            }
            let trap = self.once_whole().trap.take_if(|_| commits);
            match trap {
                Some(Break::BeforeCommit) => return link.close(),
                Some(Break::AfterCommit) => link.doomed.store(true, SeqCst),
                None => {}
            }
            if (&link.server).write_all(&bytes).is_err() {
                break;
            }
        }
        drop(self.once_whole());
        let _ = link.server.shutdown(Shutdown::Write);
    }

    fn pass_answers(&self, link: &Link) {
        let (mut buffer, mut words) = (vec![0; 1 << 16], Words::default());
        while let Ok(length @ 1..) = (&link.server).read(&mut buffer) {
            drop(self.once_whole());
            link.answered.store(true, SeqCst);
            let over = if link.doomed.load(SeqCst) {
                // The answer to an earlier transaction's ROLLBACK may still be on its way.
                words.among(&buffer[..length]).contains(&Word::Commit)
            } else {
                (&link.client).write_all(&buffer[..length]).is_err()
            };
            if over {
                break;
            }
        }
        drop(self.once_whole());
        link.close();
    }
}

impl Link {
    fn close(&self) {
        let _ = (self.client.shutdown(Shutdown::Both), self.server.shutdown(Shutdown::Both));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Begin,
    ReadOnly,
    Commit,
    Rollback,
}

/// Finds the words that mark transactions in a stream, wherever it is split.
#[derive(Default)]
struct Words {
    /// The capitals and spaces that the stream so far ends with.
    phrase: Vec<u8>,
}

impl Words {
    fn among(&mut self, bytes: &[u8]) -> Vec<Word> {
        const WORDS: [(&[u8], Word); 4] = [
            (b"BEGIN", Word::Begin),
            (b"READ ONLY", Word::ReadOnly),
            (b"COMMIT", Word::Commit),
            (b"ROLLBACK", Word::Rollback),
        ];
        let mut found = Vec::new();
        for &byte in bytes {
            if !byte.is_ascii_uppercase() && !self.phrase.is_empty() {
                found.extend(
                    WORDS.iter().find(|(text, _)| self.phrase.ends_with(text)).map(|(_, word)| *word),
                );
            }
            match byte {
                b'A'..=b'Z' | b' ' => self.phrase.push(byte),
                _ => self.phrase.clear(),
            }
        }
        found
    }
}
