//! What a worker's process tree uses. The kernel accounts for each process that is reaped, but not
//! for how much memory they held together, so that is sampled.

use std::time::{Duration, Instant};

use sys::Usage;

const UNDER_A_LIMIT: Duration = Duration::from_millis(200);
const FIRST_LOOK: Duration = Duration::from_secs(1);
const OTHERWISE: Duration = Duration::from_secs(10);

pub struct UsageSampler {
    limit: Option<u64>,
    pub look_at: Instant,
    /// The sum of the resident sizes when the shares were last measured.
    resident: u64,
    pub cpu: Duration,
    pub peak_memory: u64,
}

impl UsageSampler {
    pub fn new(limit: Option<u64>, now: Instant) -> Self {
        let look_at = now + if limit.is_some() { UNDER_A_LIMIT } else { FIRST_LOOK };
        Self { limit, look_at, resident: 0, cpu: Duration::ZERO, peak_memory: 0 }
    }

    pub fn add(&mut self, reaped: Usage) {
        self.cpu += reaped.cpu;
        self.peak_memory = self.peak_memory.max(reaped.peak_memory);
    }

    /// Samples the tree if that is due. Returns how much memory it holds, if that is past the limit.
    pub fn look(&mut self, now: Instant) -> Option<u64> {
        if now < self.look_at {
            return None;
        }
        self.look_at = now + if self.limit.is_some() { UNDER_A_LIMIT } else { OTHERWISE };
        let tree = sys::descendants(true);
        let resident: u64 = tree.iter().map(|process| process.resident()).sum();
        // That counts a shared page once for each process. Measuring shares is slow, so it is done only when it could matter.
        if resident <= self.resident + self.resident / 50 && self.limit.is_none_or(|limit| resident <= limit)
        {
            return None;
        }
        self.resident = resident;
        let held: u64 = tree.iter().map(|process| process.share_of_memory()).sum();
        self.peak_memory = self.peak_memory.max(held);
        self.limit.filter(|&limit| held > limit).map(|_| held)
    }
}
