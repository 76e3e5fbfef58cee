//! Whether tasks can get any further before a person acts.

use std::collections::BTreeMap;

use board::rules::landing::queues;
use board::rules::locks;
use board::rules::tasks::turns;
use board::store::RunQuery;
use board::{
    Agent, HoldCause, Holder, Name, Queue, Result, Run, RunState, Seat, StallCause, Standing, Task, TaskId,
    TaskState, Tx, text,
};

use crate::capacity::{Capacity, Obstacle};
use crate::why::{hindrance_cause, need_of_a_person, obstacle_cause};

/// What keeps a task from moving.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stuck {
    /// The task to act on: this one, or one that it waits for.
    pub root: TaskId,
    pub need: Need,
}

/// What a task needs of a person.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Decision,
    Review,
    Answer,
    /// No profile or agent may take it, for this reason.
    Taker(String),
    /// Its profile is held, for this reason. The daemon may not yet have seen that it was mended.
    Repair(String),
    /// Its merge queue cannot go on, for this reason. The queue may not yet have seen that it was mended.
    Landing(String),
    /// Its pull request needs a person, for this reason. The daemon may not yet have seen that one has acted.
    PullRequest(String),
}

/// The state of each of `ids` and what it is stuck on, or `None` if any can still move by itself.
pub fn all_stuck(tx: &Tx, ids: impl IntoIterator<Item = TaskId>) -> Result<Option<Vec<StoppedTask>>> {
    let (mut search, mut found) = (Search::new(tx)?, Vec::new());
    for id in ids {
        let Some(Task { state, .. }) = tx.find_task(id)? else { return Ok(None) };
        match search.of_task(id, state)? {
            None if !state.is_final() => return Ok(None),
            stuck => found.push(StoppedTask { id, state, stuck }),
        }
    }
    Ok(Some(found))
}

/// A task that is finished, or stuck.
pub struct StoppedTask {
    pub id: TaskId,
    pub state: TaskState,
    pub stuck: Option<Stuck>,
}

struct Search<'t, 'a> {
    tx: &'t Tx<'a>,
    /// This one first. One whose daemon is down counts too, since it may be restarting.
    hosts: Vec<Capacity<'a>>,
    agents: Vec<Agent>,
    open: Vec<Run>,
    /// No ready task can be stuck, so none need be read.
    queues_move: bool,
    known: BTreeMap<TaskId, Option<Stuck>>,
}

impl<'t, 'a> Search<'t, 'a> {
    fn new(tx: &'t Tx<'a>) -> Result<Self> {
        let others = tx.hosts()?.into_keys().map(Some).filter(|host| *host != tx.here);
        let hosts =
            [tx.here].into_iter().chain(others).map(|host| Capacity::on(tx, host)).collect::<Result<_>>()?;
        let (agents, open) = (tx.agents()?, tx.runs(&RunQuery::Open)?);
        let mut search = Self { tx, hosts, agents, open, queues_move: false, known: BTreeMap::new() };
        let census = tx.census()?;
        search.queues_move = census.queues.keys().chain(census.backing_off.keys()).all(|queue| {
            queue.behind.is_none()
                && queue.out_of_turn.is_none()
                && search.of_queue(queue, TaskId(0)).is_none()
        });
        Ok(search)
    }

    /// A chain of prerequisites can be too long to recurse over.
    fn of_task(&mut self, id: TaskId, state: TaskState) -> Result<Option<Stuck>> {
        // The waiting tasks on the way, each with the prerequisites that are still to be looked at.
        let mut path = vec![(id, vec![(id, state)])];
        while let Some((_, ahead)) = path.last_mut() {
            let Some((next, state)) = ahead.pop() else {
                path.pop();
                continue;
            };
            if !self.known.contains_key(&next) {
                self.known.insert(next, None);
                let before =
                    if state == TaskState::Waiting { self.tx.prerequisites(next)? } else { Vec::new() };
                if before.iter().any(|(_, state)| *state != TaskState::Done) {
                    path.push((next, before));
                    continue;
                }
                let stuck = self.ignoring_prerequisites(next, state)?;
                self.known.insert(next, stuck);
            }
            if let Some(stuck) = self.known[&next].clone() {
                self.known.extend(path.into_iter().map(|(waiting, _)| (waiting, Some(stuck.clone()))));
                return Ok(Some(stuck));
            }
        }
        Ok(None)
    }

    /// Leaves its prerequisites out of account.
    fn ignoring_prerequisites(&mut self, id: TaskId, state: TaskState) -> Result<Option<Stuck>> {
        match state {
            TaskState::Done | TaskState::Cancelled => Ok(None),
            // It waits only for its time, or for the approval of its plan.
            TaskState::Waiting => {
                let task = self.tx.task(id)?;
                let planner = task.awaits_plan.map(|planner| self.tx.task(planner)).transpose()?;
                let behind = planner.map_or(Ok(None), |planner| self.of_task(planner.id, planner.state))?;
                Ok(behind.or_else(|| self.of_queue(&task.route(), id)))
            }
            TaskState::Landing => self.of_landing(&self.tx.task(id)?),
            TaskState::Blocked => Ok(Some(Stuck { root: id, need: Need::Decision })),
            TaskState::Review => {
                let task = self.tx.task(id)?;
                match task.review.run {
                    Some(run) => self.of_run(&self.tx.run(run)?, &task),
                    None if task.needs_a_person() => Ok(Some(Stuck { root: id, need: Need::Review })),
                    None => Ok(self.of_queue(&task.route(), id)),
                }
            }
            TaskState::Ready if self.queues_move => Ok(None),
            TaskState::Ready => self.of_claim(&self.tx.task(id)?),
            TaskState::Running => {
                let task = self.tx.task(id)?;
                let mut ways = Vec::new();
                for run in self.tx.open_runs(&task)? {
                    ways.push(self.of_run(&run, &task)?);
                }
                if task.queue().is_some() {
                    ways.push(self.of_claim(&task)?);
                }
                Ok(if_all(ways))
            }
        }
    }

    fn of_landing(&self, task: &Task) -> Result<Option<Stuck>> {
        if task.is_with_its_forge() {
            return Ok(need_of_a_person(self.tx, task)?
                .map(|why| Stuck { root: task.id, need: Need::PullRequest(why) }));
        }
        let (Some(queue), Some(landing)) = (queues::of_task(self.tx, task)?, &task.landing) else {
            return Ok(None);
        };
        let hindrance = queues::hindrance(self.tx, queues::server(self.tx, &queue)?, &landing.profile)?;
        let paused = hindrance
            .filter(|_| !landing.moving)
            .map(|hindrance| hindrance_cause(&landing.profile, hindrance).message);
        // A remote comes back by itself.
        let stall = queue.current_stall().filter(|stall| stall.cause != StallCause::RemoteUnreachable);
        let why =
            paused.or(stall.map(|stall| text::line(stall.detail.lines().next().unwrap_or_default(), 400)));
        Ok(why.map(|why| Stuck { root: task.id, need: Need::Landing(why) }))
    }

    fn of_run(&mut self, run: &Run, task: &Task) -> Result<Option<Stuck>> {
        if !run.is_resumable() {
            return Ok(unanswered(run));
        }
        let Some(host) = self.hosts.iter().find(|host| host.host == run.place.host_id) else {
            return Ok(None);
        };
        let binds = |obstacle: &Obstacle<'_>| match obstacle {
            Obstacle::Draining(_) => false,
            Obstacle::MissingSecret(_) => true,
            obstacle => obstacle.is_a_seat() || !run.awaits_check(),
        };
        let of_obstacle = |obstacle| self.of_obstacle(host, &run.actor, obstacle, task.id);
        let stuck = host.obstacles(&run.actor).filter(binds).find_map(of_obstacle);
        if stuck.is_some() || run.awaits_check() { Ok(stuck) } else { self.of_turn(task) }
    }

    /// What keeps `task` from getting another run.
    fn of_claim(&mut self, task: &Task) -> Result<Option<Stuck>> {
        if let Some(stuck) = self.of_queue(&task.route(), task.id) {
            return Ok(Some(stuck));
        }
        for file in &task.spec.files {
            let Some(Holder::Ours(lock)) = locks::holder_against(self.tx, task.id, file)? else { continue };
            let stuck = match lock.kept {
                true => self.of_task(lock.task, self.tx.task(lock.task)?.state)?,
                false => self.open.iter().find(|run| run.id == lock.run).and_then(unanswered),
            };
            if stuck.is_some() {
                return Ok(stuck);
            }
        }
        self.of_turn(task)
    }

    fn of_turn(&mut self, task: &Task) -> Result<Option<Stuck>> {
        let other = turns::task_in_the_way(self.tx, task.spec.slot.as_ref())?;
        other.map_or(Ok(None), |other| self.of_task(other.id, other.state))
    }

    /// What keeps every profile and agent from the task `id`, which stands in `queue`.
    fn of_queue(&self, queue: &Queue, id: TaskId) -> Option<Stuck> {
        let of_worker = |host: &Capacity<'_>, name: &Name| {
            host.obstacles_to(name, queue).find_map(|obstacle| self.of_obstacle(host, name, obstacle, id))
        };
        let mut ways = Vec::new();
        for host in &self.hosts {
            let takers = host.takers(queue).unwrap_or_default();
            ways.extend(
                takers.iter().chain(&host.fallbacks(&takers, queue)).map(|name| of_worker(host, name)),
            );
        }
        let may_pull =
            |agent: &&Agent| agent.standing == Standing::Enrolled && queue.why_not_for(agent).is_none();
        for Agent { name, .. } in self.agents.iter().filter(may_pull) {
            let is_a_pause =
                |obstacle: &Obstacle<'_>| matches!(obstacle, Obstacle::FleetPaused | Obstacle::Paused);
            let pause = self.hosts[0].obstacles(name).find(is_a_pause);
            ways.push(pause.and_then(|pause| self.of_obstacle(&self.hosts[0], name, pause, id)));
        }
        if !ways.is_empty() {
            return if_all(ways);
        }
        let why = self.tx.fleet.takers(queue).err().map(|why| why.to_string());
        let why = why.unwrap_or_else(|| "no host that may run it has a daemon with its profile".into());
        Some(Stuck { root: id, need: Need::Taker(why) })
    }

    fn of_obstacle(
        &self,
        host: &Capacity<'_>,
        name: &Name,
        obstacle: Obstacle<'_>,
        id: TaskId,
    ) -> Option<Stuck> {
        let needs = |need: fn(String) -> Need| {
            Some(Stuck { root: id, need: need(obstacle_cause(name, obstacle).message) })
        };
        // Seats stay taken while all their workers wait for answers.
        let seats = |counts: &dyn Fn(&Run) -> bool| {
            if_all(
                self.open
                    .iter()
                    .filter(|run| run.seat == Seat::Taken && !run.limits.service && counts(run))
                    .map(unanswered),
            )
        };
        match obstacle {
            Obstacle::FleetPaused | Obstacle::Paused | Obstacle::ReviewLimit(_) => needs(Need::Taker),
            Obstacle::Draining(host) => needs(Need::Taker).filter(|_| host.drained),
            Obstacle::MissingSecret(_) => needs(Need::Repair),
            Obstacle::Held(_, hold) => match hold.cause {
                HoldCause::Broken | HoldCause::Unauthenticated | HoldCause::MissingSecret => {
                    needs(Need::Repair).filter(|_| hold.probe.is_none())
                }
                HoldCause::RateLimited | HoldCause::Provider | HoldCause::Tripped | HoldCause::Budget => None,
            },
            Obstacle::Full(_) => seats(&|run| run.actor == *name),
            Obstacle::PoolFull(pool, _) => seats(&|run| self.tx.fleet.pools_of(&run.actor).contains(pool)),
            Obstacle::MaxWorkers(..) => seats(&|run| run.place.host_id == host.host),
        }
    }
}

fn unanswered(run: &Run) -> Option<Stuck> {
    (run.state == RunState::WaitingOnOwner).then_some(Stuck { root: run.task, need: Need::Answer })
}

/// What stops the first of several ways forward, if something stops each.
fn if_all(ways: impl IntoIterator<Item = Option<Stuck>>) -> Option<Stuck> {
    ways.into_iter().collect::<Option<Vec<_>>>()?.into_iter().next()
}
