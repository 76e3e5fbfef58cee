//! Writes each worker's daemon log from the board's events.
//!
//! It works from a stored cursor, so the logs have no hole where no daemon ran, and any process may
//! bring them up to date.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use board::store::EventQuery;
use board::{Board, Error, Event, Name, Result};
use logs::LineWriter;

use crate::Home;

const BATCH: usize = 1000;
/// More than any line is long.
const LONGEST_LINE: usize = 16 * 1024;
/// How long a reader waits for another process that is writing the logs, before it reads them as they are.
const READER_TIMEOUT: Duration = Duration::from_secs(10);
const LOCK_AGAIN: Duration = Duration::from_millis(2);

/// Writes the events that the logs lack. Each log is kept to twice `limit`.
pub fn catch_up(home: &Home, board: &mut Board, limit: u64) -> Result<()> {
    catch_up_within(home, board, limit, READER_TIMEOUT).map(drop)
}

/// Returns false if another process kept the logs to itself for all of `timeout`, as one that was stopped would.
pub fn catch_up_within(home: &Home, board: &mut Board, limit: u64, timeout: Duration) -> Result<bool> {
    let failed = |error| Error::io("write the workers' logs", error);
    let cursor = Cursor::open(home).map_err(failed)?;
    loop {
        // The lock is held for one batch, so that a process that is stopped is unlikely to have it.
        if !sys::lock_within(&cursor.0, timeout, LOCK_AGAIN).map_err(failed)? {
            return Ok(false);
        }
        let after = cursor.read();
        let (events, everyone, last) = board.read(|tx| {
            let events = tx.events(&EventQuery { after, task: None, limit: BATCH })?;
            Ok((events, tx.fleet.names().into_iter().cloned().collect::<Vec<_>>(), tx.last_seq()?))
        })?;
        for (worker, events) in by_worker(&events, &everyone) {
            append(&LineWriter { path: home.worker_log(worker), limit }, &events).map_err(failed)?;
        }
        // A board restored from a backup is behind the cursor.
        let reached = events.last().map_or(last, |event| event.seq);
        if reached != after {
            cursor.write(reached).map_err(failed)?;
        }
        if events.len() < BATCH {
            return Ok(true);
        }
        cursor.0.unlock().map_err(failed)?;
    }
}

/// The last event that is in the logs.
pub fn position(home: &Home) -> u64 {
    File::open(home.state("logged")).map_or(0, |file| Cursor(file).read())
}

/// Has the logs go on from the event `last`, if an earlier board took them past it.
pub fn rewind(home: &Home, last: u64) -> Result<()> {
    if position(home) <= last {
        return Ok(());
    }
    Cursor::open(home)
        .and_then(|cursor| cursor.write(last))
        .map_err(|error| Error::io("write the workers' logs", error))
}

fn by_worker<'a>(events: &'a [Event], everyone: &'a [Name]) -> BTreeMap<&'a Name, Vec<&'a Event>> {
    let mut logs: BTreeMap<&Name, Vec<&Event>> = BTreeMap::new();
    for event in events {
        for worker in if event.data.concerns_all() { everyone } else { event.worker.as_slice() } {
            logs.entry(worker).or_default().push(event);
        }
    }
    logs
}

/// A crash may have come between a log's lines and the cursor, so the log's own last line has the last word.
fn append(log: &LineWriter, events: &[&Event]) -> io::Result<()> {
    let lines: Vec<String> = events.iter().map(|event| event.log_line()).collect();
    let last = logs::LinePage::read(&log.path, None, 1, LONGEST_LINE, |_| true)?.lines.pop();
    let written = lines.iter().position(|line| Some(line) == last.as_ref()).map_or(0, |index| index + 1);
    log.append(lines[written..].iter().flat_map(|line| [line, "\n"]).collect::<String>().as_bytes())
}

/// The sequence number of the last event that is in the logs.
struct Cursor(File);

impl Cursor {
    const DIGITS: usize = 20;

    fn open(home: &Home) -> io::Result<Self> {
        let path = home.state("logged");
        let open = || sys::open_in_place(&path);
        open().or_else(|_| sys::create_private_dir(&home.state("")).and_then(|()| open())).map(Self)
    }

    fn read(&self) -> u64 {
        let mut digits = [0; Self::DIGITS];
        let _ = self.0.read_exact_at(&mut digits, 0);
        std::str::from_utf8(&digits).ok().and_then(|digits| digits.parse().ok()).unwrap_or(0)
    }

    fn write(&self, seq: u64) -> io::Result<()> {
        self.0.write_all_at(format!("{seq:0width$}\n", width = Self::DIGITS).as_bytes(), 0)
    }
}
