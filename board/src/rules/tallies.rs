//! Sums of past runs, kept so that statistics need not read every run.
//!
//! The ids of runs are cut into blocks of 64, and every 8 blocks of one size make one of the next. Once all its ids have
//! been given out, a block can be summed up and stored. Nothing that is counted changes after a run has closed, so a
//! block lists its open runs apart, and goes stale only when a run is forgotten. A reader does without any that is missing.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use serde::{Deserialize, Serialize};

use crate::model::tally::StoredTally;
use crate::store::{RunQuery, Shelf, id_key};
use crate::{Name, Result, Run, RunId, Tally, Time, Tx, WriteTx, record};

const SMALLEST: u64 = 64;
const PARTS: u64 = 8;
/// The largest block has about a thousand million ids.
const SIZES: u32 = 9;
/// Small, since a run may hold megabytes of summary and data.
const PAGE: usize = 16;
/// So many blocks are made in one write.
const AT_ONCE: usize = 16;

/// The runs whose ids are in one range, but for those that were imported.
#[derive(Serialize, Deserialize)]
pub struct Block {
    ids: Range<u64>,
    /// When the first of them started, and the last.
    started: Option<(Time, Time)>,
    /// Those that were closed when it was made, by their actors.
    closed: BTreeMap<Name, Sum>,
    open: Vec<RunId>,
}

#[derive(Default, Serialize, Deserialize)]
struct Sum(#[serde(with = "StoredTally")] Tally);

record!(Block, Shelf::Tally, key: |it| key(&it.ids));

fn key(ids: &Range<u64>) -> String {
    format!("{}+{}", id_key(ids.start), ids.end - ids.start)
}

/// The blocks that have `id`, the smallest first.
fn blocks_of(id: u64) -> impl DoubleEndedIterator<Item = Range<u64>> {
    (0..SIZES).map(|nth| SMALLEST * PARTS.pow(nth)).map(move |size| id / size * size..id / size * size + size)
}

impl Block {
    fn take(&mut self, part: Part<'_>) {
        match part {
            Part::Run(run) if run.is_open() => self.open.push(run.id),
            Part::Run(run) => self.closed.entry(run.actor.clone()).or_default().0.add(run),
            Part::Sum { actor, tally, .. } => self.closed.entry(actor.clone()).or_default().0.merge(tally),
        }
        let (first, last) = part.started();
        self.started = Some(self.started.map_or((first, last), |(from, to)| (from.min(first), to.max(last))));
    }
}

/// One run, or many that are closed.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    Run(&'a Run),
    Sum { actor: &'a Name, tally: &'a Tally, started: (Time, Time) },
}

impl Part<'_> {
    pub fn actor(&self) -> &Name {
        match self {
            Self::Run(run) => &run.actor,
            Self::Sum { actor, .. } => actor,
        }
    }

    /// All its runs started between these two times.
    pub fn started(&self) -> (Time, Time) {
        match *self {
            Self::Run(run) => (run.started_at, run.started_at),
            Self::Sum { started, .. } => started,
        }
    }

    pub fn add_to(&self, sum: &mut Tally) {
        match self {
            Self::Run(run) => sum.add(run),
            Self::Sum { tally, .. } => sum.merge(tally),
        }
    }
}

/// Which runs a reader wants.
pub struct Wanted<'a> {
    pub ids: Range<u64>,
    /// None that started earlier.
    pub since: Time,
    /// Whether the runs that started between two times may come as one sum.
    pub can_sum: &'a dyn Fn(Time, Time) -> bool,
}

impl Wanted<'_> {
    pub fn all_of(ids: Range<u64>) -> Self {
        Self { ids, since: Time(i64::MIN), can_sum: &|_, _| true }
    }
}

/// Gives `visit` each wanted run once, the newest first, and in sums where it can. Imported runs are left out.
pub fn walk(tx: &Tx, wanted: &Wanted<'_>, visit: &mut dyn FnMut(Part<'_>)) -> Result<()> {
    let mut end = wanted.ids.end;
    while end > wanted.ids.start {
        let step = match largest_block(tx, wanted, end)? {
            Some(block) => visit_block(tx, wanted, &block, visit)?,
            None => visit_page(tx, wanted, end, visit)?,
        };
        let ControlFlow::Continue(lower) = step else { break };
        end = lower;
    }
    Ok(())
}

/// The largest stored block that ends at `end`, and whose runs are all wanted as one sum, or all too old.
fn largest_block(tx: &Tx, wanted: &Wanted<'_>, end: u64) -> Result<Option<Block>> {
    let fits =
        |(first, last)| last < wanted.since || (first >= wanted.since && (wanted.can_sum)(first, last));
    for ids in blocks_of(end - 1).rev().filter(|ids| ids.end == end && ids.start >= wanted.ids.start) {
        if let Some(block) = tx.record::<Block>(&key(&ids))?.filter(|block| block.started.is_none_or(fits)) {
            return Ok(Some(block));
        }
    }
    Ok(None)
}

/// Ids follow the order of the claims, and so, but for a step of the clock, do their times. So this and `visit_page` end
/// the walk at runs that are all too old. Otherwise they return the id before which it goes on.
fn visit_block(
    tx: &Tx,
    wanted: &Wanted<'_>,
    block: &Block,
    visit: &mut dyn FnMut(Part<'_>),
) -> Result<ControlFlow<(), u64>> {
    match block.started {
        Some((_, last)) if last < wanted.since => return Ok(ControlFlow::Break(())),
        Some(started) => {
            block.closed.iter().for_each(|(actor, Sum(tally))| visit(Part::Sum { actor, tally, started }))
        }
        None => {}
    }
    for &id in &block.open {
        visit(Part::Run(&tx.run(id)?));
    }
    Ok(ControlFlow::Continue(block.ids.start))
}

fn visit_page(
    tx: &Tx,
    wanted: &Wanted<'_>,
    end: u64,
    visit: &mut dyn FnMut(Part<'_>),
) -> Result<ControlFlow<(), u64>> {
    let page = tx.runs(&RunQuery::Before { run: RunId(end), last: PAGE })?;
    let (Some(oldest), Some(newest)) = (page.first(), page.last()) else { return Ok(ControlFlow::Break(())) };
    if page.iter().all(|run| !run.imported && run.started_at < wanted.since) {
        return Ok(ControlFlow::Break(()));
    }
    // It stops at the edge of a block, which may be stored.
    let edge = (end - 1) / SMALLEST * SMALLEST;
    if newest.id.0 < edge {
        return Ok(ControlFlow::Continue((newest.id.0 / SMALLEST + 1) * SMALLEST));
    }
    let lowest = oldest.id.0.max(edge).max(wanted.ids.start);
    let is_wanted = |run: &&Run| run.id.0 >= lowest && !run.imported && run.started_at >= wanted.since;
    page.iter().rev().filter(is_wanted).for_each(|run| visit(Part::Run(run)));
    Ok(ControlFlow::Continue(lowest))
}

/// Changes whenever a run is forgotten that a block could have counted.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Edition(u64);

pub const EDITION: &str = "edition";

record!(Edition, Shelf::Tally, key: |_| EDITION.into());

/// Blocks that were worked out without the writers' lock.
pub struct NewBlocks {
    blocks: Vec<Block>,
    edition: Option<Edition>,
}

/// The next few blocks that could be stored and are not, if there are any.
pub fn sum_up(tx: &Tx) -> Result<Option<NewBlocks>> {
    let (mut end, mut missing) = (tx.next_run_id()?.0 / SMALLEST * SMALLEST, Vec::new());
    while let Some(ids) = end.checked_sub(1).and_then(|last| blocks_of(last).rfind(|ids| ids.end == end)) {
        end = ids.start;
        find_missing(tx, ids, &mut missing)?;
    }
    let mut blocks = Vec::new();
    for ids in missing {
        let mut block = Block { ids: ids.clone(), started: None, closed: BTreeMap::new(), open: Vec::new() };
        walk(tx, &Wanted::all_of(ids), &mut |part| block.take(part))?;
        blocks.push(block);
    }
    (!blocks.is_empty()).then(|| Ok(NewBlocks { blocks, edition: tx.record(EDITION)? })).transpose()
}

pub fn store(tx: &WriteTx, new: &NewBlocks) -> Result<()> {
    if tx.record(EDITION)? == new.edition {
        new.blocks.iter().try_for_each(|block| tx.put(block))
    } else {
        Ok(())
    }
}

/// A block waits until its parts are stored, so that making it is quick.
fn find_missing(tx: &Tx, ids: Range<u64>, missing: &mut Vec<Range<u64>>) -> Result<()> {
    let known = missing.len();
    if known >= AT_ONCE || tx.document(Shelf::Tally, &key(&ids))?.is_some() || !has_runs(tx, &ids)? {
        return Ok(());
    }
    let size = (ids.end - ids.start) / PARTS;
    for start in ids.clone().step_by(size as usize).filter(|_| size >= SMALLEST) {
        find_missing(tx, start..start + size, missing)?;
    }
    missing.extend((missing.len() == known).then_some(ids));
    Ok(())
}

fn has_runs(tx: &Tx, ids: &Range<u64>) -> Result<bool> {
    Ok(tx.runs(&RunQuery::Before { run: RunId(ids.end), last: 1 })?.iter().any(|run| ids.contains(&run.id.0)))
}

/// Drops the blocks that count a run which is being forgotten.
pub(crate) fn forget(tx: &WriteTx, run: RunId) -> Result<()> {
    let next = tx.next_run_id()?.0;
    let complete: Vec<_> = blocks_of(run.0).filter(|ids| ids.end <= next).collect();
    if complete.is_empty() {
        return Ok(());
    }
    complete.iter().try_for_each(|ids| tx.store.put_record(Shelf::Tally, &key(ids), None))?;
    tx.put(&Edition(tx.record::<Edition>(EDITION)?.unwrap_or_default().0 + 1))
}
