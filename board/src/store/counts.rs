//! The counts that a store keeps, so that no tick scans the tasks or the runs.

use std::collections::BTreeMap;

use crate::{HostId, Name, Queue, TaskState, Time};

/// How many tasks there are. The store keeps these counts, so reading them never scans the tasks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Census {
    /// Every state, even with a count of 0. Archived tasks are not counted.
    pub states: BTreeMap<TaskState, u64>,
    /// The queues that are not empty.
    pub queues: BTreeMap<Queue, u64>,
    /// The tasks that will join a queue when their backoff ends.
    pub backing_off: BTreeMap<Queue, u64>,
}

impl Census {
    /// The census of a store that has counted its tasks by state and by `Task::counted_in`.
    pub fn of(counts: impl IntoIterator<Item = (TaskState, Option<Queue>, u64)>) -> Self {
        let mut census =
            Self { states: TaskState::ALL.iter().map(|&state| (state, 0)).collect(), ..Self::default() };
        for (state, queue, tasks) in counts {
            *census.states.entry(state).or_default() += tasks;
            if let Some(queue) = queue {
                let queues = if queue.resting { &mut census.backing_off } else { &mut census.queues };
                *queues.entry(queue).or_default() += tasks;
            }
        }
        census
    }

    pub fn count(&self, state: TaskState) -> u64 {
        self.states.get(&state).copied().unwrap_or(0)
    }
}

/// What a dispatcher may not have seen yet.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    /// The number of the last of them.
    pub last: u64,
    /// Those that were empty, and got a task.
    pub queues: Vec<Queue>,
    /// Those whose standing was written.
    pub profiles: Vec<Name>,
}

/// The seats that are taken.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Seats {
    pub taken: BTreeMap<Name, u32>,
    /// The same seats, by host. A board that is not shared has the one host `None`.
    pub by_host: BTreeMap<(Option<HostId>, Name), u32>,
    /// How many services run on each host. They take none of the seats.
    pub services: BTreeMap<Option<HostId>, u32>,
    /// The earliest due time of a run that has one, on the host that asked.
    pub next_due: Option<Time>,
}

impl Seats {
    /// Counts runs by their `seat_holder`.
    pub fn add(&mut self, host: Option<HostId>, profile: &Name, seats: u32) {
        if *profile == Name::drover() {
            *self.services.entry(host).or_default() += seats;
            return;
        }
        *self.taken.entry(profile.clone()).or_default() += seats;
        *self.by_host.entry((host, profile.clone())).or_default() += seats;
    }

    /// How many are taken on `host`.
    pub fn on(&self, host: Option<HostId>) -> u32 {
        self.by_host.iter().filter(|((on, _), _)| *on == host).map(|(_, seats)| seats).sum()
    }

    /// How many runs have processes on `host`, services included.
    pub fn workers_on(&self, host: Option<HostId>) -> u32 {
        self.on(host) + self.services.get(&host).unwrap_or(&0)
    }

    pub fn of(&self, profile: &Name) -> u32 {
        self.taken.get(profile).copied().unwrap_or(0)
    }

    /// How many are taken by the profiles of `pool`.
    pub fn in_pool(&self, pool: &Name, fleet: &crate::Fleet) -> u32 {
        self.taken
            .iter()
            .filter(|(profile, _)| fleet.pools_of(profile).contains(pool))
            .map(|(_, seats)| seats)
            .sum()
    }

    pub fn total(&self) -> u32 {
        self.taken.values().sum()
    }
}
