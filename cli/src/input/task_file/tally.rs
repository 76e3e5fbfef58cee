//! A first pass over a file, which keeps nothing, so that one past a limit is refused before its tasks are built.

use ops::board::Result;
use ops::board::limits::{self, Limit};

pub struct Tally {
    most: Limit,
    tasks: usize,
    /// Where the latest task starts.
    start: usize,
    values: usize,
}

impl Tally {
    pub fn new(most: Limit) -> Self {
        Self { most, tasks: 0, start: 0, values: 0 }
    }

    /// A task starts at byte `offset`.
    pub fn task(&mut self, offset: usize) -> Result<()> {
        self.reach(offset)?;
        *self = Self { tasks: self.tasks + 1, start: offset, values: 0, ..*self };
        self.most.check(self.tasks)
    }

    /// The latest task holds so many more values.
    pub fn values(&mut self, count: usize) -> Result<()> {
        self.values += count;
        limits::ROW_VALUES.check(self.values)
    }

    /// The latest task goes on at least to byte `offset`.
    pub fn reach(&self, offset: usize) -> Result<()> {
        limits::ROW.check(offset - self.start)
    }

    pub fn start(&self) -> usize {
        self.start
    }
}
