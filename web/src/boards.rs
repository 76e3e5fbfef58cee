//! A few connections to the board, lent to blocking threads and kept true to the home's files.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ops::board::rules::actors;
use ops::board::{Caller, Class, Code, Result};
use ops::client::{Client, Reach, Retry};
use ops::home::Home;
use ops::profiles::ConfigStamp;
use tokio::sync::Semaphore;

const PER_LANE: usize = 4;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(30);

/// Writers may wait long for the board, or for a worker to stop. Readers do not queue behind them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Read,
    Write,
}

/// What a connection was opened under. When any of it changes, so may the profiles, the secrets
/// (which are learnt from the daemon's environment) or the board itself.
#[derive(PartialEq)]
struct OpenedUnder {
    files: ConfigStamp,
    daemon: Option<u32>,
}

#[derive(Clone)]
pub struct Boards {
    home: Home,
    idle: Arc<Mutex<Vec<(OpenedUnder, Client)>>>,
    secrets: Arc<Mutex<BTreeSet<String>>>,
    readers: Arc<Semaphore>,
    writers: Arc<Semaphore>,
}

/// Runs `work` off the event loop.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| Code::Io.fail(format!("the request was cut short: {error}")))
}

/// No lock is held meanwhile, since a database that is out of reach takes seconds to say so.
fn open(home: Home, secrets: &Mutex<BTreeSet<String>>) -> Result<Client> {
    let secrets = || secrets.lock().unwrap_or_else(PoisonError::into_inner);
    let mut client =
        Client::new(home, Reach::Nothing, Code::NoIdentity.fail("no request has said who is asking"));
    client.secrets = secrets().iter().cloned().collect();
    let opened = client.open().map(drop);
    secrets().extend(client.secrets.iter().cloned());
    opened.map(|()| client)
}

/// Refuses a token that is no run's. Unless the board is about to judge a write, which may be a
/// repeat of the one that ended the run, it also refuses a run that is over: an old token reads nothing.
pub fn admit(client: &mut Client, caller: &Caller, writing: bool) -> Result<()> {
    let Caller::Run(_) = caller else { return Ok(()) };
    let run = client.read(|tx| actors::run_of(tx, caller))?;
    if writing { Ok(()) } else { run.require_live() }
}

impl Boards {
    pub fn new(home: Home) -> Self {
        let lane = || Arc::new(Semaphore::new(PER_LANE));
        let (idle, secrets) = Default::default();
        Self { home: home.for_web_server(), idle, secrets, readers: lane(), writers: lane() }
    }

    /// As `with`. For a run it tries again while the disk is full, and holds no connection in between.
    pub async fn retrying<T: Send + 'static>(
        &self,
        lane: Lane,
        for_a_run: bool,
        work: impl FnOnce(&mut Client) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        let retry = Retry::begin();
        loop {
            let error = match self.with(lane, work.clone()).await {
                Err(error) if for_a_run => error,
                outcome => return outcome,
            };
            tokio::time::sleep(retry.pause_after(&error, &self.home).ok_or(error)?).await;
        }
    }

    /// Runs `work` with a connection. It is finished even if its client leaves meanwhile.
    pub async fn with<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce(&mut Client) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let queue = match lane {
            Lane::Read => &self.readers,
            Lane::Write => &self.writers,
        };
        let Ok(Ok(turn)) = tokio::time::timeout(QUEUE_TIMEOUT, queue.clone().acquire_owned()).await else {
            return Code::BoardBusy.fail("the board is busy with earlier requests; try again");
        };
        let (home, idle, secrets) = (self.home.clone(), self.idle.clone(), self.secrets.clone());
        blocking(move || {
            let _turn = turn;
            let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
            let now = OpenedUnder {
                files: ConfigStamp::take(home.path()),
                daemon: ops::home::find_daemon(&home)?.pid,
            };
            // Left at the bottom of the pile, an outdated one would hold its place on the server for ever.
            idle().retain_mut(|(then, client)| {
                *then == now && client.open().is_ok_and(|opened| opened.board.is_in_place())
            });
            let kept = idle().pop();
            let mut client = match kept.filter(|(then, _)| *then == now) {
                Some((_, client)) => client,
                None => open(home, &secrets)?,
            };
            let outcome = work(&mut client);
            // After a failure of the board itself, a new connection has the better chance.
            if !outcome.as_ref().is_err_and(|error| error.code.class() == Class::Failed) {
                idle().push((now, client));
            }
            outcome
        })
        .await
    }
}
