//! A transaction from its begin to its commit, and what becomes of one whose connection breaks.

use std::time::Duration;

use board::store::{Renewal, Shelf, Stored, format};
use board::{Code, Error, HostId, Result, RunId, Time};
use tokio_postgres::Row;

use super::cache::Cache;
use super::columns::{column, get, only, query, signed};
use super::connection::{Failure, Step};
use super::errors::{explain, is_mismatch, outcome_unknown};
use super::fetches::Fetch;
use super::outbox::Outbox;
use super::prefetch::Prefetcher;
use super::rows::{EventRow, RunRow};
use super::schema::known;
use super::session::{ExpectedWait, Session, TxKind};

const LARGEST_CACHE: usize = 32 << 20;
const SHORTEST_SWAP_WAIT: Duration = Duration::from_millis(250);

/// It deletes more than have been added since the last time, and never so many that anybody waits.
const PRUNE_EVERY: i64 = 1000;
const PRUNE: &str = "WITH unused AS (DELETE FROM seats WHERE runs = 0 AND host >= '')
    DELETE FROM commits WHERE at < clock_timestamp() - interval '1 hour'
    AND number < least($1, (SELECT number + 3000 FROM commits ORDER BY number LIMIT 1))";

/// The event and the commit get their numbers on the server, which has the lock by then.
const SWAP_RUN: &str = "WITH swapped AS (
    UPDATE runs SET due_at = $3, doc = $4
    WHERE id = $1 AND due_at IS NOT DISTINCT FROM $13 AND (SELECT version FROM board_format) = $5
      AND (doc = $2 OR regexp_replace(doc, $14, '', 'g') = regexp_replace($2, $14, '', 'g'))
    RETURNING id),
told AS (
    INSERT INTO events SELECT coalesce((SELECT seq FROM events ORDER BY seq DESC LIMIT 1), 0) + 1, $6, $7, $8, $9, $10, $11
    FROM swapped WHERE $11 IS NOT NULL)
INSERT INTO commits SELECT coalesce((SELECT number FROM commits ORDER BY number DESC LIMIT 1), 0) + 1, clock_timestamp(), $12
FROM swapped RETURNING number";

/// After a renewal these are out of date in a run's document, and its due time speaks for them.
const RENEWED_FIELDS: &str = r#""(heartbeat_at|lease_expires_at)":[^,]*,"#;

/// It waits for nobody, so it cannot deadlock with a writer that has some of these rows and wants others. A lease that is
/// nearly over is left to the writers' lock, where its renewal cannot cross the tick that finds it over.
const RENEW: &str = "UPDATE runs SET due_at = $3[array_position($1, id)] WHERE id = ANY(ARRAY(
        SELECT id FROM runs WHERE id = ANY($1) AND (seated = 1) IS TRUE AND due_at + 0 = $2[array_position($1, id)]
        AND due_at - 1000 > date_part('epoch', clock_timestamp()) * 1000
        FOR UPDATE SKIP LOCKED))
    AND (SELECT version FROM board_format) = $4 RETURNING id";

/// A connection, and its transaction if it is in one.
pub(super) struct Client {
    pub session: Session,
    open: Option<Open>,
    pub cache: Cache,
    outbox: Outbox,
    pub prefetcher: Prefetcher,
    pub disconnected: bool,
    /// The board's, when it was last seen.
    pub format: usize,
    /// No commit from now on has a lower number.
    next_number: i64,
}

struct Open {
    kind: TxKind,
    began_at: Time,
    /// Of its commit.
    number: i64,
    wrote: bool,
    waker: Option<HostId>,
    /// What failed may have been any write that was sent, so nothing can be saved, even by undoing a part.
    failed: Option<Error>,
}

fn misuse(what: &str) -> Error {
    Code::BoardUnavailable.error(format!("drover {what}, which is a bug"))
}

fn random_key() -> Result<[u8; 16]> {
    let mut key = [0; 16];
    getrandom::fill(&mut key).map_err(|error| Code::Io.error(format!("cannot get random bits: {error}")))?;
    Ok(key)
}

impl Client {
    pub fn new(session: Session, format: usize) -> Self {
        let (cache, outbox, prefetcher) = Default::default();
        Self { session, open: None, cache, outbox, prefetcher, disconnected: false, format, next_number: 1 }
    }

    pub fn begin(&mut self, kind: TxKind) -> Result<()> {
        self.roll_back();
        self.disconnected = false;
        let (script, wait) = match kind {
            TxKind::Read => ("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY".into(), ExpectedWait::Quick),
            TxKind::Write(max_wait) => self.session.taking_the_lock(max_wait),
        };
        let fetches = self.prefetcher.opening(kind);
        let steps =
            || [Step::Script(script.clone())].into_iter().chain(fetches.iter().map(Fetch::step)).collect();
        match self.session.opening(wait, steps)? {
            Ok(answers) => self.enter(kind, fetches, &answers[1..]).inspect_err(|_| {
                self.cache = Cache::default();
                self.session.roll_back();
            }),
            Err(failure) => {
                self.session.roll_back();
                // A newer release may have changed the very tables that say so.
                if is_mismatch(&failure)
                    && let Ok(version) = self.session.version()
                {
                    known(version)?;
                }
                Err(explain(&failure))
            }
        }
    }

    /// The first of `fetches` is the summary.
    fn enter(&mut self, kind: TxKind, fetches: Vec<Fetch>, answers: &[Vec<Row>]) -> Result<()> {
        let summary = only(&answers[0])?;
        let format = known(get(summary, 4)?)?;
        if format < self.format {
            return Code::BoardUnavailable.fail(
                "the board has been replaced by one of an older format; start drover again to migrate it",
            );
        }
        let (began_at, number) = (Time(get(summary, 5)?), get::<i64>(summary, 6)? + 1);
        fetches.into_iter().zip(answers).try_for_each(|(fetch, rows)| fetch.fill(&mut self.cache, rows))?;
        (self.next_number, self.format) = (number, format);
        self.open = Some(Open { kind, began_at, number, wrote: false, waker: None, failed: None });
        Ok(())
    }

    pub fn began_at(&self) -> Option<Time> {
        self.open.as_ref().map(|open| open.began_at)
    }

    pub fn wake_daemons(&mut self, except: HostId) {
        self.open.iter_mut().for_each(|open| open.waker = Some(except));
    }

    /// Comes before each read or write. Only here does the cache forget anything to make room.
    pub fn ready(&mut self) -> Result<&mut Self> {
        let open = self.open.as_ref().ok_or_else(|| misuse("used the board outside a transaction"))?;
        open.failed.clone().map_or(Ok(()), Err)?;
        if self.cache.bytes > LARGEST_CACHE {
            // The server has to know the old value of each row that the cache does not.
            self.ask(ExpectedWait::Quick, Vec::new())?;
            self.cache = Cache { highest: self.cache.highest, ..Cache::default() };
        }
        Ok(self)
    }

    /// Makes a change, which is sent later unless many are waiting.
    pub fn write(&mut self, change: impl FnOnce(&mut Outbox, &mut Cache)) -> Result<()> {
        match &mut self.open {
            Some(Open { kind: TxKind::Write(_), wrote, .. }) => *wrote = true,
            Some(Open { kind: TxKind::Read, .. }) | None => {
                return Err(misuse("wrote while it read the board"));
            }
        }
        change(&mut self.outbox, &mut self.cache);
        if self.outbox.is_full() { self.ask(ExpectedWait::Quick, Vec::new()).map(drop) } else { Ok(()) }
    }

    /// The rows of each of `reads`, which see all the writes so far.
    pub fn ask(&mut self, wait: ExpectedWait, reads: Vec<Step<'_>>) -> Result<Vec<Vec<Row>>> {
        self.send(wait, reads).map_err(|failure| {
            let error = explain(&failure);
            self.disconnected = matches!(failure, Failure::Broken(_));
            self.open.iter_mut().for_each(|open| open.failed = Some(error.clone()));
            error
        })
    }

    pub fn fetch(&mut self, fetches: Vec<Fetch>) -> Result<()> {
        let answers = self.ask(ExpectedWait::Quick, fetches.iter().map(Fetch::step).collect())?;
        let filled =
            fetches.into_iter().zip(answers).try_for_each(|(fetch, rows)| fetch.fill(&mut self.cache, &rows));
        filled.inspect_err(|_| self.cache = Cache::default())
    }

    fn send(&mut self, wait: ExpectedWait, last: Vec<Step<'_>>) -> Result<Vec<Vec<Row>>, Failure> {
        let outbox = std::mem::take(&mut self.outbox);
        let mut steps = outbox.steps();
        let writes = steps.len();
        steps.extend(last);
        if steps.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self
            .session
            .exchange(if outbox.may_be_slow() { ExpectedWait::Slow } else { wait }, steps)?
            .split_off(writes))
    }

    pub fn commit(&mut self) -> Result<()> {
        let committed = match &self.open {
            None => Err(misuse("committed outside a transaction")),
            Some(Open { failed: Some(error), .. }) => Err(error.clone()),
            Some(Open { wrote: false, waker: None, .. }) => Ok(()),
            Some(Open { number, waker, .. }) => self.make_durable(*number, *waker),
        };
        self.roll_back();
        committed
    }

    fn make_durable(&mut self, number: i64, waker: Option<HostId>) -> Result<()> {
        let key = random_key()?;
        let mut steps =
            vec![query!("INSERT INTO commits VALUES ($1, clock_timestamp(), $2)", number, &key[..])];
        steps.extend((number % PRUNE_EVERY == 0).then(|| query!(PRUNE, number)));
        steps.push(Step::Script(
            waker.map_or("COMMIT".into(), |host| format!("NOTIFY drover, '{host}'; COMMIT").into()),
        ));
        match self.send(ExpectedWait::Quick, steps) {
            Ok(_) => self.open = None,
            Err(refused @ Failure::Refused(_)) => return Err(explain(&refused)),
            Err(broken @ Failure::Broken(_)) if !self.was_committed(number, &key)? => {
                self.disconnected = true;
                return Err(explain(&broken));
            }
            Err(Failure::Broken(_)) => {}
        }
        Ok(())
    }

    /// The lock is taken and freed within one round trip, so the distance to the server keeps nobody waiting.
    pub fn swap_run(
        &mut self,
        was: &RunRow,
        run: &RunRow,
        at: i64,
        event: Option<&EventRow>,
    ) -> Result<bool> {
        self.roll_back();
        self.disconnected = false;
        // The new lease counts from before the wait. If much of it would be gone, the caller must work it out again.
        let lease = run.due_at.and_then(|due| u64::try_from(due.saturating_sub(at)).ok()).unwrap_or(0);
        let max_wait =
            Duration::from_millis(lease / 4).max(SHORTEST_SWAP_WAIT).min(self.session.timeouts.lock);
        let (key, (lock, wait)) = (random_key()?, self.session.taking_the_lock(Some(max_wait)));
        let swap = query!(
            SWAP_RUN,
            was.id,
            was.doc.as_str(),
            run.due_at,
            run.doc.as_str(),
            self.format as i32,
            event.map(|event| event.at),
            event.and_then(|event| event.task),
            event.and_then(|event| event.run),
            event.map(|event| event.actor.as_str()),
            event.and_then(|event| event.worker.as_deref()),
            event.map(|event| event.doc.as_str()),
            &key[..],
            was.due_at,
            RENEWED_FIELDS,
        );
        let answers = match self
            .session
            .exchange(wait, vec![Step::Script(lock.clone()), swap, Step::Script("COMMIT".into())])
        {
            Ok(answers) => answers,
            // The caller goes on to an ordinary transaction, which tells a newer format from damage.
            Err(refused @ Failure::Refused(_)) if is_mismatch(&refused) => return Ok(false),
            Err(refused @ Failure::Refused(_)) if explain(&refused).code == Code::BoardBusy => {
                return Ok(false);
            }
            Err(refused @ Failure::Refused(_)) => return Err(explain(&refused)),
            Err(Failure::Broken(_)) => return self.was_committed(self.next_number, &key),
        };
        let Some(number) = answers[1].first().map(|row| get::<i64>(row, 0)).transpose()? else {
            return Ok(false);
        };
        if number % PRUNE_EVERY == 0 {
            // If this fails, the next one makes up for it.
            let _ = self.session.exchange(
                wait,
                vec![Step::Script(lock), query!(PRUNE, number), Step::Script("COMMIT".into())],
            );
        }
        Ok(true)
    }

    /// One statement, without the writers' lock. An older daemon would not see what it stores.
    pub fn renew_without_lock(&mut self, renewals: &[Renewal]) -> Result<Vec<RunId>> {
        self.roll_back();
        let renewals = renewals.iter();
        let renew = || {
            vec![query!(
                RENEW,
                column(&renewals, |it| signed(it.run.0)),
                column(&renewals, |it| it.from.0),
                column(&renewals, |it| it.to.0),
                format::CURRENT as i32,
            )]
        };
        match self.session.opening(ExpectedWait::Quick, renew)? {
            Ok(answers) => {
                answers[0].iter().map(|row| Ok(RunId(get::<i64>(row, 0)?.unsigned_abs()))).collect()
            }
            // The usual way tells a newer format from damage.
            Err(_) => Ok(Vec::new()),
        }
    }

    /// One statement, without the writers' lock. Repeating it changes nothing, so it needs no commit key.
    pub fn put_without_lock(&mut self, shelf: Shelf, key: &str, record: &Stored) -> Result<()> {
        self.roll_back();
        let mut outbox = Outbox::default();
        outbox.latest.put_record(&mut Cache::default(), shelf, key, Some(record));
        self.session.opening(ExpectedWait::Quick, || outbox.steps())?.map(drop).map_err(Error::from)
    }

    /// Whether a commit from `number` on is the one with `key`. Having the lock proves that the transaction
    /// in doubt is over, so that the answer cannot change.
    fn was_committed(&mut self, number: i64, key: &[u8]) -> Result<bool> {
        // The server may take until its idle timeout to see that the old connection is dead, and free the lock.
        let timeouts = self.session.timeouts;
        let (script, wait) = self.session.taking_the_lock(Some(timeouts.reconnect.max(timeouts.lock)));
        let look = "SELECT min(number), bool_or(key = $2) FROM commits WHERE number >= $1";
        let answers = self.session.opening(wait, || {
            vec![Step::Script(script.clone()), query!(look, number, key), Step::Script("ROLLBACK".into())]
        });
        let answers =
            answers.map_err(|error| outcome_unknown(&error.message))?.map_err(|failure| match failure {
                Failure::Broken(cause) => outcome_unknown(&cause),
                Failure::Refused(refusal) => outcome_unknown(refusal.message()),
            })?;
        let found = only(&answers[1])?;
        match (get::<Option<i64>>(found, 0)?, get::<Option<bool>>(found, 1)?) {
            (_, Some(true)) => Ok(true),
            (Some(first), _) if first > number => {
                Err(outcome_unknown("the database no longer remembers commits that old"))
            }
            (Some(_) | None, _) => Ok(false),
        }
    }

    pub fn roll_back(&mut self) {
        if self.open.take().is_some() {
            self.session.roll_back();
        }
        (self.cache, self.outbox) = Default::default();
        self.prefetcher.close();
    }
}
