//! One receiver's thread. It sends one alert at a time, moves the cursor once that was taken, and
//! sleeps without a timer while there is nothing to send.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use board::rules::alerts::{self, LATE, NextAlert};
use board::{Board, Event, Name, Result, Span, Time, WriteTx};
use home::Home;
use profiles::{Config, Receiver};

use super::delivery;
use super::protocol::{Failure, Retry};
use crate::threads::lock;

const FIRST_PAUSE: Span = Span::seconds(1);
const LONGEST_PAUSE: Span = Span::minutes(5);
/// News waits this long for company, so that a busy board is not searched after every tick.
const GATHER: Duration = Duration::from_millis(40);
/// The cursor is stored after this many events that were of no interest, which bounds the next search.
const UNSTORED_EVENTS: u64 = 1000;

/// What the senders share.
pub struct Shared {
    home: Home,
    /// One connection for all, since each has a cache. It is never held during a delivery.
    board: Mutex<Option<Board>>,
    /// A command that had read other settings took a cursor away.
    pub cursor_missing: AtomicBool,
}

impl Shared {
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone(), board: Mutex::new(None), cursor_missing: AtomicBool::new(false) }
    }

    fn with_board<T>(&self, act: impl FnOnce(&mut Board) -> Result<T>) -> Result<T> {
        let mut slot = lock(&self.board);
        let board = slot.take().map_or_else(|| self.home.board(&Config::default(), Vec::new()), Ok)?;
        act(slot.insert(board))
    }

    fn write(&self, mut change: impl FnMut(&WriteTx<'_>) -> Result<()>) -> Result<()> {
        self.with_board(|board| board.write(&mut change))
    }
}

/// What the daemon has told a sender.
struct Instructions {
    receiver: Receiver,
    secrets: Vec<String>,
    news: bool,
    /// The settings were read again, which may have mended the receiver.
    reloaded: bool,
    /// The daemon is leaving.
    closing: bool,
    cancelled: bool,
    /// To the delivery that is under way.
    socket: Option<UnixStream>,
}

struct Mailbox {
    instructions: Mutex<Instructions>,
    changed: Condvar,
}

impl Mailbox {
    fn open(&self) -> MutexGuard<'_, Instructions> {
        lock(&self.instructions)
    }

    fn post(&self, change: impl FnOnce(&mut Instructions)) {
        change(&mut self.open());
        self.changed.notify_one();
    }
}

pub struct Sender {
    pub key: String,
    mailbox: Arc<Mailbox>,
    thread: JoinHandle<()>,
}

impl Sender {
    pub fn start(shared: &Arc<Shared>, receiver: &Receiver, secrets: Vec<String>) -> io::Result<Self> {
        let key = receiver.subscription.key.clone();
        let (news, reloaded, closing, cancelled, socket) = Default::default();
        let instructions =
            Instructions { receiver: receiver.clone(), secrets, news, reloaded, closing, cancelled, socket };
        let mailbox = Arc::new(Mailbox { instructions: Mutex::new(instructions), changed: Condvar::new() });
        let send_loop = SendLoop {
            shared: shared.clone(),
            mailbox: mailbox.clone(),
            key: key.clone(),
            began: Time::now(),
            reached: 0,
            failures: 0,
            late: false,
            not_before: None,
        };
        let thread = std::thread::Builder::new().name("alerts".into()).spawn(move || send_loop.work())?;
        Ok(Self { key, mailbox, thread })
    }

    pub fn name(&self) -> Name {
        self.mailbox.open().receiver.subscription.name.clone()
    }

    pub fn wake(&self) {
        if !std::mem::replace(&mut self.mailbox.open().news, true) {
            self.mailbox.changed.notify_one();
        }
    }

    pub fn update(&self, receiver: &Receiver, secrets: Vec<String>) {
        self.mailbox.post(|it| (it.receiver, it.secrets, it.reloaded) = (receiver.clone(), secrets, true));
    }

    /// Has it end once nothing is owed, or at the next failure.
    pub fn close(&self) {
        self.mailbox.post(|instructions| instructions.closing = true);
    }

    /// Has it end now, along with any delivery that is under way.
    pub fn cancel(&self) {
        self.mailbox.post(|instructions| {
            instructions.cancelled = true;
            instructions.socket.iter().for_each(|socket| _ = socket.shutdown(Shutdown::Write));
        });
    }

    pub fn is_over(&self) -> bool {
        self.thread.is_finished()
    }
}

/// What a sender does after a step.
enum Then {
    GoOn,
    AwaitNews,
    BackOff(Span),
}

struct SendLoop {
    shared: Arc<Shared>,
    mailbox: Arc<Mailbox>,
    key: String,
    began: Time,
    /// It may be ahead of the stored cursor, so a full disk does not have one alert sent over and over.
    reached: u64,
    failures: u32,
    late: bool,
    /// The receiver asked not to be tried before this. The board has it too, unless that could not be written.
    not_before: Option<Instant>,
}

impl SendLoop {
    fn work(mut self) {
        loop {
            let mut instructions = self.mailbox.open();
            if instructions.cancelled {
                return;
            }
            (instructions.news, instructions.reloaded) = (false, false);
            let (receiver, closing) = (instructions.receiver.clone(), instructions.closing);
            drop(instructions);
            let then = self.step(&receiver, closing).unwrap_or_else(|error| {
                self.failures += 1;
                tracing::warn!("cannot read the alerts for `{}`: {error}", receiver.subscription.name);
                Then::BackOff(self.pause())
            });
            let undisturbed = |told: &mut Instructions| !(told.reloaded || told.closing || told.cancelled);
            let (mailbox, changed) = (&self.mailbox, &self.mailbox.changed);
            let pause = match then {
                Then::GoOn => continue,
                Then::AwaitNews | Then::BackOff(_) if closing => return,
                Then::AwaitNews => {
                    drop(changed.wait_while(mailbox.open(), |told| undisturbed(told) && !told.news));
                    GATHER
                }
                Then::BackOff(pause) => pause.into(),
            };
            drop(changed.wait_timeout_while(mailbox.open(), pause, undisturbed));
        }
    }

    fn pause(&self) -> Span {
        FIRST_PAUSE.doubled(self.failures.saturating_sub(1), LONGEST_PAUSE)
    }

    fn step(&mut self, receiver: &Receiver, closing: bool) -> Result<Then> {
        if let Some(left) = self.not_before.and_then(|at| at.checked_duration_since(Instant::now())) {
            return Ok(Then::BackOff(left.into()));
        }
        // A daemon that is leaving sends what it has.
        let digest = receiver.subscription.digest.map(|wait| if closing { Span::ZERO } else { wait });
        let next =
            |board: &mut Board| board.read(|tx| alerts::next_alert(tx, &self.key, self.reached, digest));
        match self.shared.with_board(next)? {
            None => {
                self.shared.cursor_missing.store(true, Ordering::SeqCst);
                Ok(Then::AwaitNews)
            }
            Some(NextAlert::Elsewhere) => Ok(Then::AwaitNews),
            Some(NextAlert::Later(left)) => Ok(Then::BackOff(left)),
            Some(NextAlert::Alert(alert)) => Ok(self.send(receiver, &alert, alert.event.seq, &alert.event)),
            Some(NextAlert::Digest(digest)) => {
                Ok(self.send(receiver, &digest, digest.first_seq(), &digest.last))
            }
            Some(NextAlert::Nothing { seq, more, stored, failing }) => {
                (self.reached, self.failures, self.late) = (seq, 0, self.late && more);
                if failing || seq - stored >= UNSTORED_EVENTS {
                    // If this fails, the next daemon searches a little further.
                    let _ = self.store_cursor();
                }
                Ok(if more { Then::GoOn } else { Then::AwaitNews })
            }
        }
    }

    fn store_cursor(&self) -> Result<()> {
        self.shared.write(|tx| alerts::record_delivery(tx, &self.key, self.reached))
    }

    /// Sends the alert that tells of the events from `first` to `last`.
    fn send(&mut self, receiver: &Receiver, alert: &impl serde::Serialize, first: u64, last: &Event) -> Then {
        let (name, seq) = (&receiver.subscription.name, last.seq);
        let secrets = self.mailbox.open().secrets.clone();
        let outcome = delivery::deliver(&self.shared.home, receiver, secrets, alert, |socket| {
            let mut instructions = self.mailbox.open();
            instructions.socket = Some(socket);
            !instructions.cancelled
        });
        self.mailbox.open().socket = None;
        let cancelled = self.mailbox.open().cancelled;
        match outcome {
            Ok(()) => {
                self.reached = seq;
                if let Err(error) = self.store_cursor() {
                    tracing::warn!("receiver `{name}` may get event {seq} again after a restart: {error}");
                }
                let waited = Time::now()
                    .since(last.at.max(self.began) + receiver.subscription.digest.unwrap_or_default());
                let was_late = self.late;
                self.late |= waited >= LATE;
                if std::mem::take(&mut self.failures) > 0 {
                    tracing::info!("receiver `{name}` takes alerts again");
                } else if self.late && !was_late {
                    let waited = waited.rounded();
                    tracing::warn!("receiver `{name}` is slow: event {seq} reached it after {waited}");
                }
                Then::GoOn
            }
            Err(_) if cancelled => Then::GoOn,
            Err(Failure { error, retry: Retry::Never }) => self.give_up(name, first, last, &error),
            Err(Failure { error, retry: Retry::After(asked) }) => {
                self.back_off(name, first, &error, Some(asked))
            }
            Err(Failure { error, retry: Retry::AsUsual }) => self.back_off(name, first, &error, None),
        }
    }

    /// Passes over an alert that the receiver will never take, but only once the board says so.
    fn give_up(&mut self, name: &Name, first: u64, last: &Event, error: &str) -> Then {
        let seq = last.seq;
        if let Err(cause) = self.shared.write(|tx| alerts::record_refusal(tx, &self.key, last, error)) {
            return self.back_off(name, first, &format!("{error}, which cannot be recorded: {cause}"), None);
        }
        tracing::warn!("receiver `{name}` refused event {seq} for good: {error}; it is not sent again");
        (self.reached, self.failures) = (seq, 0);
        Then::GoOn
    }

    fn back_off(&mut self, name: &Name, seq: u64, error: &str, asked: Option<Span>) -> Then {
        self.failures += 1;
        self.not_before = asked.map(|asked| Instant::now() + Duration::from(asked));
        let pause = self.pause().max(asked.unwrap_or_default());
        tracing::warn!("receiver `{name}` did not take event {seq}: {error}; the next try is in {pause}");
        // The log has it, should the board have no room.
        let _ = self.shared.write(|tx| alerts::record_failure(tx, &self.key, seq, error, pause, asked));
        Then::BackOff(pause)
    }
}
