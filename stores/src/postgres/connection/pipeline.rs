//! One blocking connection, on which any number of statements cost one round trip.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::error::Error as _;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use board::{Result, text};
use tokio_postgres::error::{DbError, Severity};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Row, SimpleQueryMessage, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::login::Watched;
use super::socket::Socket;

/// Wake-ups are hints, and of two different senders at least one is another host.
const SENDERS_KEPT: usize = 2;

pub(crate) struct Query<'a> {
    /// The same text always comes with the same types.
    pub sql: &'static str,
    pub params: Vec<(Box<dyn ToSql + Sync + 'a>, Type)>,
}

pub(crate) enum Step<'a> {
    /// Several statements, with no parameters and no rows.
    Script(Cow<'static, str>),
    Query(Query<'a>),
}

#[derive(Debug)]
pub(crate) enum Failure {
    /// The connection is dead, and what was sent may or may not have been carried out.
    Broken(String),
    Refused(Box<DbError>),
}

pub(crate) struct Connection {
    socket: Socket,
    /// `None` only while the connection is dropped.
    client: Option<Client>,
    io: Io,
    /// Each query that has been sent. It is prepared when it comes a second time, so that a short command
    /// pays for nothing that it will not use, and a daemon's queries are parsed only twice.
    known: HashMap<&'static str, Option<Statement>>,
}

/// The half of a connection that does its I/O.
struct Io {
    /// Or why it ended.
    driver: Result<Box<Driver>, String>,
    /// The payloads of the notifications that have come.
    senders: Vec<String>,
}

enum Answer {
    Rows(Vec<Row>),
    Prepared(&'static str, Statement),
}

type Pending<'a> = Pin<Box<dyn Future<Output = Result<Answer, tokio_postgres::Error>> + 'a>>;

impl Connection {
    pub fn logged_in(socket: Socket, client: Client, driver: Driver) -> Self {
        let io = Io { driver: Ok(Box::new(driver)), senders: Vec::new() };
        Self { socket, client: Some(client), io, known: HashMap::new() }
    }

    /// The one row of `sql`, as text. It leaves nothing in the session. The server may be silent for each of
    /// `waits` in turn.
    pub fn ask(
        &mut self,
        sql: &str,
        waits: impl IntoIterator<Item = Duration>,
    ) -> Result<Vec<String>, Failure> {
        let Self { socket, client, io, .. } = self;
        let Some(client) = client else { return Err(io.end(socket, "the connection is closed".into())) };
        let mut request = std::pin::pin!(client.simple_query(sql));
        let mut progress = |context: &mut Context<'_>| {
            io.pump(context);
            request.as_mut().poll(context)
        };
        let answer = waits.into_iter().find_map(|wait| socket.drive(wait, &mut progress).ok());
        let texts = |message: &SimpleQueryMessage| {
            let SimpleQueryMessage::Row(row) = message else { return None };
            (0..row.len()).map(|column| row.get(column).map(str::to_owned)).collect()
        };
        match answer {
            Some(Ok(messages)) => Ok(messages.iter().find_map(texts).unwrap_or_default()),
            Some(Err(error)) => Err(match error.as_db_error().filter(|said| !is_fatal(said)) {
                Some(said) => Failure::Refused(said.clone().into()),
                None => io.end(socket, describe(&error)),
            }),
            None => Err(io.end(socket, "the server does not answer".into())),
        }
    }

    /// Sends all steps together and waits for all answers: the rows of each step, or the first failure. Steps
    /// after a refused one are still carried out, unless that aborted their transaction.
    pub fn exchange(&mut self, steps: Vec<Step<'_>>, silence: Duration) -> Result<Vec<Vec<Row>>, Failure> {
        let Self { socket, client, io, known } = self;
        let (Some(client), Ok(_)) = (client.as_ref(), &io.driver) else {
            return Err(io.end(socket, "the connection is closed".into()));
        };
        let mut awaited = requests(client, known, &steps);
        // The first poll queues a request, and only the driver sends it. So if one cannot be encoded, none
        // goes out, and no COMMIT arrives without a write that belongs to it.
        for request in &mut awaited {
            if let Poll::Ready(early) = request.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                let why = early.err().as_ref().map(describe).unwrap_or_default();
                return Err(io.end(socket, format!("a statement could not be sent: {why}")));
            }
        }

        let (mut rows, mut failure) = (Vec::with_capacity(steps.len()), None);
        let outcome = socket.drive(silence, |context| {
            io.pump(context);
            // Answers come in order, so only the oldest request can make progress.
            while let Some(oldest) = awaited.front_mut() {
                match std::task::ready!(oldest.as_mut().poll(context)) {
                    Ok(Answer::Rows(found)) => rows.push(found),
                    Ok(Answer::Prepared(sql, statement)) => drop(known.insert(sql, Some(statement))),
                    Err(error) => match error.as_db_error().filter(|said| !is_fatal(said)) {
                        Some(said) => {
                            failure.get_or_insert_with(|| Failure::Refused(said.clone().into()));
                        }
                        None => return Poll::Ready(Err(describe(&error))),
                    },
                }
                awaited.pop_front();
            }
            Poll::Ready(Ok(()))
        });
        if let Err(why) = outcome.unwrap_or_else(|error| Err(error.to_string())) {
            failure.get_or_insert(io.end(socket, why));
        }
        failure.map_or(Ok(rows), Err)
    }

    /// Sends a short script, and does not wait for its answer, which the next exchange passes over.
    pub fn post(&mut self, script: &str) {
        let mut context = Context::from_waker(Waker::noop());
        if let Some(client) = &self.client {
            let _ = std::pin::pin!(client.batch_execute(script)).poll(&mut context);
        }
        self.io.pump(&mut context);
    }

    /// Waits at most `silence` for notifications, and gives their payloads. `None` if the connection is dead.
    pub fn notifications(&mut self, silence: Duration) -> Option<Vec<String>> {
        let io = &mut self.io;
        let outcome = self.socket.drive(silence, |context| {
            io.pump(context);
            if io.driver.is_ok() && io.senders.is_empty() { Poll::Pending } else { Poll::Ready(()) }
        });
        let failed = outcome.is_err_and(|error| error.kind() != std::io::ErrorKind::TimedOut);
        (!failed && io.driver.is_ok()).then(|| std::mem::take(&mut io.senders))
    }
}

fn requests<'a>(
    client: &'a Client,
    known: &mut HashMap<&'static str, Option<Statement>>,
    steps: &'a [Step<'_>],
) -> VecDeque<Pending<'a>> {
    let (mut awaited, mut preparing) = (VecDeque::<Pending<'a>>::with_capacity(steps.len()), Vec::new());
    for step in steps {
        let Query { sql, params } = match step {
            Step::Query(query) => query,
            Step::Script(script) => {
                let done =
                    async move { client.batch_execute(script).await.map(|()| Answer::Rows(Vec::new())) };
                awaited.push_back(Box::pin(done));
                continue;
            }
        };
        let values = params.iter().map(|(value, _)| value.as_ref() as &(dyn ToSql + Sync));
        if let Some(Some(statement)) = known.get(sql) {
            let (statement, values) = (statement.clone(), values.collect::<Vec<_>>());
            awaited.push_back(Box::pin(
                async move { client.query(&statement, &values).await.map(Answer::Rows) },
            ));
            continue;
        }
        let types = params.iter().map(|(_, kind)| kind.clone());
        let typed: Vec<_> = values.zip(types.clone()).collect();
        awaited.push_back(Box::pin(async move { client.query_typed(sql, &typed).await.map(Answer::Rows) }));
        if known.insert(sql, None).is_some() && !preparing.contains(sql) {
            preparing.push(*sql);
            let types: Vec<Type> = types.collect();
            awaited.push_back(Box::pin(async move {
                client.prepare_typed(sql, &types).await.map(|statement| Answer::Prepared(sql, statement))
            }));
        }
    }
    awaited
}

/// Whether the server ends the session after saying this.
fn is_fatal(said: &DbError) -> bool {
    matches!(said.parsed_severity(), Some(Severity::Fatal | Severity::Panic))
}

impl Io {
    /// Sends what is queued, and hands out what has come. Dropping the driver fails every unanswered request.
    fn pump(&mut self, context: &mut Context<'_>) {
        while let Ok(driver) = &mut self.driver {
            match driver.poll_message(context) {
                Poll::Pending => return,
                Poll::Ready(Some(Ok(AsyncMessage::Notification(note)))) => {
                    let sender = note.payload();
                    if self.senders.len() < SENDERS_KEPT && self.senders.iter().all(|kept| kept != sender) {
                        self.senders.push(sender.to_owned());
                    }
                }
                Poll::Ready(Some(Ok(_))) => {}
                Poll::Ready(Some(Err(error))) => self.driver = Err(describe(&error)),
                Poll::Ready(None) => self.driver = Err("the connection is closed".into()),
            }
        }
    }

    /// Kills the connection, because of `why` unless it is already dead.
    fn end(&mut self, socket: &Socket, why: String) -> Failure {
        socket.hang_up();
        let why = self.driver.as_ref().err().cloned().unwrap_or(why);
        self.driver = Err(why.clone());
        Failure::Broken(why)
    }
}

impl Drop for Connection {
    /// Says goodbye, which keeps complaints out of the server's log. Only the answer to a `post` can delay that.
    fn drop(&mut self) {
        self.client = None;
        let _ = self.socket.drive(Duration::from_millis(100), |context| {
            self.io.pump(context);
            if self.io.driver.is_ok() { Poll::Pending } else { Poll::Ready(()) }
        });
    }
}

type Encrypted = <MakeRustlsConnect as MakeTlsConnect<Watched<Socket>>>::Stream;

pub(crate) type Driver = tokio_postgres::Connection<Watched<Socket>, Watched<Encrypted>>;

/// The library's own message gives only the kind of an error.
pub(crate) fn describe(error: &tokio_postgres::Error) -> String {
    match error.as_db_error() {
        Some(said) => text::line(said.message(), 400),
        None if error.is_closed() => "the server closed the connection".into(),
        None => error.source().map_or_else(|| error.to_string(), ToString::to_string),
    }
}
