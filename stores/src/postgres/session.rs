//! A connection with the settings that the board needs, made anew when it breaks.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use board::{Code, Result};
use tokio_postgres::Row;

use super::Address;
use super::columns::{get, only, query};
use super::connection::{Connection, Failure, Step, connect};
use super::errors::explain;

/// Beyond any wait for the lock.
pub(super) const LONGEST_STATEMENT: Duration = Duration::from_secs(120);

/// A loaded server can take this long over anything, so a shorter silence says nothing about the connection.
const SHORTEST_SILENCE: Duration = Duration::from_secs(5);

/// The key is "drover" in ASCII. Advisory locks belong to a database, as a board does.
macro_rules! take_the_lock {
    ($settings:literal) => {
        concat!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;",
            $settings,
            "SELECT pg_advisory_xact_lock(110442659079538)"
        )
    };
}

/// Every query is written for one index, so the planner is left no other choice, and asked only once.
const SETTINGS: &str = "SET search_path = drover; SET plan_cache_mode = force_generic_plan; SET jit = off;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET enable_hashjoin = off;
    SET enable_mergejoin = off; SET max_parallel_workers_per_gather = 0; SET client_min_messages = error;
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;";

const SERVER_CHECK: &str = "SELECT current_setting('server_version_num')::integer, current_setting('server_encoding'),
    CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END";

/// How long the server may rightly say nothing.
#[derive(Clone, Copy)]
pub(super) enum ExpectedWait {
    Quick,
    /// It may first wait this long for the lock.
    Queued(Duration),
    /// It may have the whole board to go through.
    Slow,
}

pub(super) type Answers = Result<Vec<Vec<Row>>, Failure>;

pub(super) struct Session {
    address: Address,
    pub timeouts: Timeouts,
    connection: Option<Connection>,
    /// It has had a connection before.
    has_connected: bool,
    /// How often the server has answered, even if with a refusal.
    pub answers: Arc<AtomicU64>,
}

/// The server takes 0 for "never".
fn millis(span: Duration) -> u128 {
    span.as_millis().clamp(1, i32::MAX as u128)
}

impl Session {
    pub fn new(address: Address, timeouts: Timeouts) -> Self {
        Self { address, timeouts, connection: None, has_connected: false, answers: Arc::default() }
    }

    /// The script that begins a write transaction. What follows it sees all earlier commits.
    pub fn taking_the_lock(&self, max_wait: Option<Duration>) -> (Cow<'static, str>, ExpectedWait) {
        let script = max_wait.map_or(take_the_lock!("").into(), |max_wait| {
            let (lock, statement) = (millis(max_wait), millis(max_wait.saturating_add(LONGEST_STATEMENT)));
            format!(
                take_the_lock!("SET LOCAL lock_timeout = {}; SET LOCAL statement_timeout = {};"),
                lock, statement
            )
            .into()
        });
        (script, ExpectedWait::Queued(max_wait.unwrap_or(self.timeouts.lock)))
    }

    /// One round trip on the present connection.
    pub fn exchange(&mut self, wait: ExpectedWait, steps: Vec<Step<'_>>) -> Answers {
        let silence = self.timeouts.idle.max(SHORTEST_SILENCE).saturating_add(match wait {
            ExpectedWait::Quick => Duration::ZERO,
            ExpectedWait::Queued(wait) => wait,
            ExpectedWait::Slow => LONGEST_STATEMENT,
        });
        let connection = self.connection.as_mut().ok_or_else(|| Failure::Broken("it was closed".into()))?;
        let answers = connection.exchange(steps, silence);
        match answers {
            Err(Failure::Broken(_)) => self.connection = None,
            Ok(_) | Err(Failure::Refused(_)) => _ = self.answers.fetch_add(1, Ordering::Relaxed),
        }
        answers
    }

    /// A round trip that can be repeated, on a new connection if need be. The outer error is that no connection could be had.
    pub fn opening<'a>(&mut self, wait: ExpectedWait, steps: impl Fn() -> Vec<Step<'a>>) -> Result<Answers> {
        // A connection that has lain idle may have died long ago, which must not use up the timeout.
        if self.connection.is_some() {
            match self.exchange(wait, steps()) {
                Err(Failure::Broken(_)) => {}
                answers @ (Ok(_) | Err(Failure::Refused(_))) => return Ok(answers),
            }
        }
        let max_wait = if self.has_connected { self.timeouts.reconnect } else { self.timeouts.connect };
        let (began, mut pause) = (Instant::now(), Duration::from_millis(20));
        loop {
            let connected = self.connect(max_wait.saturating_sub(began.elapsed()))?;
            match connected.and_then(|()| self.exchange(wait, steps())) {
                Err(Failure::Broken(_)) if began.elapsed() + pause < max_wait => std::thread::sleep(pause),
                answers => return Ok(answers),
            }
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }

    fn connect(&mut self, max_wait: Duration) -> Result<Result<(), Failure>> {
        self.connection = Some(connect(&self.address, max_wait)?);
        let Timeouts { lock, idle, .. } = self.timeouts;
        // A client that stops reading holds the lock as surely as one that stops writing.
        let settings = format!(
            "{SETTINGS} SET lock_timeout = {}; SET statement_timeout = {};
             SET idle_in_transaction_session_timeout = {}; SET tcp_user_timeout = {}",
            millis(lock),
            millis(lock.saturating_add(LONGEST_STATEMENT)),
            millis(idle),
            millis(idle.max(SHORTEST_SILENCE)),
        );
        let fit = match self
            .exchange(ExpectedWait::Quick, vec![Step::Script(settings.into()), query!(SERVER_CHECK)])
        {
            Ok(answers) => only(&answers[1]).and_then(check_server),
            Err(broken @ Failure::Broken(_)) => return Ok(Err(broken)),
            Err(refused @ Failure::Refused(_)) => Err(explain(&refused)),
        };
        self.has_connected = true;
        fit.map(Ok).inspect_err(|_| self.connection = None)
    }

    /// Ends the transaction, if one is open, and with it the lock. Losing the connection does the same.
    pub fn roll_back(&mut self) {
        self.connection.iter_mut().for_each(|connection| connection.post("ROLLBACK"));
    }
}

fn check_server(row: &Row) -> Result<()> {
    let (version, encoding): (i32, &str) = (get(row, 0)?, get(row, 1)?);
    if version < 13_0000 {
        Code::BoardUnavailable.fail(format!(
            "the board needs PostgreSQL 13 or later, and this server is {}; upgrade it",
            version / 1_0000
        ))
    } else if encoding != "UTF8" {
        Code::BoardUnavailable.fail(format!(
            "the board needs a database in UTF8, and this one is in {encoding}; make one with \
             `createdb --encoding UTF8 --template template0 NAME`"
        ))
    } else {
        Ok(())
    }
}

/// How long a connection waits.
#[derive(Debug, Clone, Copy)]
pub struct Timeouts {
    /// For the server, the first time.
    pub connect: Duration,
    /// For the server when the connection has broken, even during a commit.
    pub reconnect: Duration,
    /// For its turn to write.
    pub lock: Duration,
    /// How long the server waits for this connection in a transaction, before it takes the lock back.
    /// It is also, if over five seconds, how long the server may be silent before the connection counts as broken.
    pub idle: Duration,
}

#[derive(Clone, Copy)]
pub(super) enum TxKind {
    Read,
    /// With how long to wait for the lock, if not the usual time.
    Write(Option<Duration>),
}
