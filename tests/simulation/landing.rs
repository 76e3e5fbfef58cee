//! A target branch and its lander, reduced to what the lander tells the board. It may die between any two steps.

use std::collections::{BTreeMap, BTreeSet};

use board::rules::landing::queues::Entry;
use board::rules::landing::{outcomes, queues};
use board::{
    Arrival, BranchTip, Caller, Event, EventData, Finding, Intent, LandMethod, Name, Request, Result, RunId,
    Stall, StallCause, Target, TaskId, TaskState, WriteTx,
};

use crate::world::World;

pub fn target() -> Target {
    Target { branch: "main".into(), remote: None, id: "main".into() }
}

/// What git knows, and what the oracle has heard of reviews.
#[derive(Default)]
pub struct Repository {
    /// Each commit that the target has pointed at.
    history: Vec<String>,
    /// The tasks whose work it has.
    has: BTreeSet<TaskId>,
    commits: u64,
    lander: Option<Doing>,
    /// Who has approved each task since a worker last changed it.
    approvals: BTreeMap<TaskId, BTreeSet<Name>>,
    /// The tasks that a person has asked to land.
    pub by_hand: BTreeSet<TaskId>,
}

enum Doing {
    Checking(Vec<Entry>),
    Moving(Intent),
    Reporting(Intent, bool),
}

impl Repository {
    fn tip(&self) -> String {
        self.history.last().cloned().unwrap_or("start".into())
    }

    fn commit(&mut self) -> String {
        self.commits += 1;
        format!("candidate {}", self.commits)
    }

    pub fn hear(&mut self, event: &Event) {
        let Some(task) = event.task else { return };
        match &event.data {
            EventData::Submitted { .. } => drop(self.approvals.remove(&task)),
            EventData::Approved { .. } => {
                self.approvals.entry(task).or_default().insert(event.actor.clone());
            }
            EventData::Landed { .. } => {
                assert!(self.has.contains(&task), "landing: task {task} is said to have landed, and has not")
            }
            EventData::Cancelled { .. } => {
                assert!(!self.has.contains(&task), "landing: task {task} has landed, and is cancelled")
            }
            _ => {}
        }
    }

    pub fn is_approved(&self, task: TaskId) -> bool {
        self.approvals.contains_key(&task)
    }

    pub fn kill_the_lander(&mut self) {
        self.lander = None;
    }
}

impl World {
    /// A write of the lander's, which dies if that fails.
    fn lander_writes<T>(&mut self, change: impl FnOnce(&WriteTx) -> Result<T>) -> Option<T> {
        self.maybe_doom(12);
        let written = self.board.write(change);
        self.machine.state().crash = None;
        if let Some(daemon) = &mut self.daemon {
            daemon.poked = true;
        }
        written
            .inspect_err(|error| {
                assert_eq!(error.code, board::Code::BoardUnavailable, "the lander failed: {error}")
            })
            .ok()
    }

    pub fn lander_acts(&mut self) {
        let key = &target().id;
        self.oracle.repository.lander = match self.oracle.repository.lander.take() {
            None => self.begin_a_batch(),
            Some(Doing::Checking(batch)) => self.end_a_check(&batch),
            Some(Doing::Moving(intent)) => {
                if !self.calm && self.rng.bool() {
                    let cancel = Request::Cancel {
                        task: intent.arrivals[0].task,
                        force: true,
                        cascade: self.rng.bool(),
                    };
                    let _ = self.send(&Caller::Operator, &cancel);
                    self.check();
                }
                let has_moved = self.move_the_target(&intent);
                Some(Doing::Reporting(intent, has_moved))
            }
            Some(Doing::Reporting(intent, has_moved)) => {
                self.lander_writes(|tx| outcomes::end_move(tx, key, &intent, has_moved)).and(None)
            }
        };
    }

    fn begin_a_batch(&mut self) -> Option<Doing> {
        let (key, most) = (&target().id, self.rng.usize(1..4));
        let look = |tx: &board::Tx| {
            let queue = queues::all(tx)?.pop();
            let line = queues::tasks_in(tx, key)?.into_iter().take(most);
            let has_work = queue.as_ref().map_or(Ok(false), |queue| queues::has_work_for(tx, None, queue))?;
            let batch = line
                .filter_map(|queued| queues::entry(tx, queued.task).transpose())
                .collect::<Result<Vec<_>>>()?;
            Ok((queue.filter(|_| has_work), batch))
        };
        let (queue, batch) = self.board.read(look).unwrap();
        if let Some(intent) = queue?.intent {
            return Some(Doing::Moving(intent));
        }
        let tasks: Vec<TaskId> = batch.iter().map(|entry| entry.task.id).collect();
        self.lander_writes(|tx| outcomes::note_check(tx, key, "candidate", &tasks))
            .map(|()| Doing::Checking(batch))
    }

    fn end_a_check(&mut self, batch: &[Entry]) -> Option<Doing> {
        let (key, first) = (&target().id, batch.first()?);
        match if self.calm { 9 } else { self.rng.u32(..10) } {
            0 => self.lander_writes(|tx| outcomes::blame(tx, first, Finding::Conflict, "a conflict", None)),
            1 => self.lander_writes(|tx| {
                outcomes::blame(tx, first, Finding::CheckFailed, "it fails", Some("output"))
            }),
            2 => self.lander_writes(|tx| outcomes::set_aside(tx, first, "its commit is gone")),
            3 | 4 => {
                let stall = Stall { cause: StallCause::TargetFailing, detail: "red".into(), up_to: 0 };
                self.lander_writes(|tx| outcomes::note_stall(tx, key, stall))
            }
            _ => {
                let (from, to) = (self.oracle.repository.tip(), self.oracle.repository.commit());
                let arrival = |entry: &Entry| Arrival {
                    task: entry.task.id,
                    source: entry.landing.commit.clone(),
                    commit: to.clone(),
                    onto: Some(from.clone()),
                    carried: Vec::new(),
                };
                let intent = Intent { arrivals: batch.iter().map(arrival).collect(), from, to };
                return self
                    .lander_writes(|tx| outcomes::begin_move(tx, key, &intent))?
                    .then_some(Doing::Moving(intent));
            }
        }
        .and(None)
    }

    /// Returns whether the target has the commit of `intent` afterwards.
    fn move_the_target(&mut self, intent: &Intent) -> bool {
        if !self.calm && self.rng.u32(..8) == 0 {
            let anothers = self.oracle.repository.commit();
            self.oracle.repository.history.push(anothers);
        }
        if self.oracle.repository.tip() == intent.from {
            for Arrival { task, .. } in &intent.arrivals {
                let state = self.oracle.tasks[task].state;
                assert_eq!(
                    state,
                    TaskState::Landing,
                    "landing: task {task} reaches the target while it is {state}"
                );
                assert!(self.oracle.repository.has.insert(*task), "landing: task {task} lands twice");
            }
            self.oracle.repository.history.push(intent.to.clone());
        }
        self.oracle.repository.history.contains(&intent.to)
    }

    pub fn operator_lands(&mut self, task: TaskId) {
        let on_a_branch =
            self.oracle.runs.values().rfind(|run| run.task == task && run.place.branch.is_some());
        let Some(run): Option<RunId> = on_a_branch.map(|run| run.id) else { return };
        let found =
            vec![BranchTip { task, run, commit: format!("mended {}", self.rng.u32(..)), target: target() }];
        if self
            .send(
                &Caller::Operator,
                &Request::Land { tasks: vec![task], method: Some(LandMethod::Squash), found },
            )
            .is_ok()
        {
            self.oracle.repository.by_hand.insert(task);
        }
    }

    /// With no move under way, the board and git agree.
    pub fn check_landings(&mut self) {
        for (id, task) in &self.oracle.tasks {
            assert_eq!(
                task.landed.is_some(),
                self.oracle.repository.has.contains(id),
                "landing: the board and git differ on task {id}"
            );
        }
        assert_eq!(self.board.read(queues::all).unwrap(), [], "landing: a queue outlives its tasks");
        let waiting = |name: &Name| {
            let is_its = |task: &&board::Task| {
                task.results.last().is_some_and(|run| self.oracle.runs[run].own_profile() == name)
            };
            self.oracle
                .tasks
                .values()
                .filter(|task| task.state == TaskState::Review && task.needs_a_person())
                .filter(is_its)
                .count()
        };
        let states = self.board.read(|tx| tx.profile_states()).unwrap();
        for name in self.fleet.policies.keys() {
            let counted = states.get(name).map_or(0, |state| state.awaiting_review as usize);
            assert_eq!(counted, waiting(name), "review: the results of {name} that wait are miscounted");
        }
    }
}
