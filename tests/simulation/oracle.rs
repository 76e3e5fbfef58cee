//! The judge. It keeps its own account of what was asked and acknowledged, looks at the simulated
//! processes and at the stored rows, and calls none of the rules that it checks.

use std::collections::{BTreeMap, BTreeSet};

use board::store::{EventQuery, RunQuery, TaskFilter, TaskQuery};
use board::{
    After, Answer, CommentId, Draft, Event, File, Fleet, LaunchId, Reason, RenewOn, Request, Result, Run,
    RunId, RunState,
};
use board::{EventData, Seat, Status, Task, TaskId, TaskState, text};
use dispatcher::Report;
use dispatcher::why::{self, DaemonHealth, WhyCode};

use crate::workers::Worker;
use crate::world::{ATTEMPTS, LEASE, World};

/// A task as its publisher knows it.
struct Asked {
    title: String,
    after: Vec<TaskId>,
    files: BTreeSet<File>,
    slots: usize,
    verify: bool,
}

#[derive(Default)]
pub struct Oracle {
    /// The rows, as last read.
    pub tasks: BTreeMap<TaskId, Task>,
    pub runs: BTreeMap<RunId, Run>,
    pub seq: u64,
    pub kinds: BTreeSet<&'static str>,
    pub digest: String,
    pub plans: crate::schedules::Plans,
    pub repository: crate::landing::Repository,
    /// The tasks that are part of a plan which has not been let go, each with its planner.
    pub planned: BTreeMap<TaskId, TaskId>,
    reviews: BTreeSet<RunId>,
    gave_a_verdict: BTreeSet<RunId>,
    counts: BTreeMap<&'static str, u64>,
    asked: BTreeMap<TaskId, Asked>,
    comments: BTreeMap<CommentId, String>,
    summaries: BTreeMap<RunId, Option<String>>,
    effects: BTreeSet<(TaskId, String)>,
    /// What the events alone say.
    told_tasks: BTreeMap<TaskId, TaskState>,
    told_runs: BTreeMap<RunId, RunState>,
    failures: BTreeMap<TaskId, u32>,
    may_be_blamed: BTreeSet<TaskId>,
    /// The runs whose results were rejected or dropped.
    void: BTreeSet<RunId>,
    /// The launches that were checks, and the runs of those that really succeeded.
    checks: BTreeSet<LaunchId>,
    commits: BTreeSet<LaunchId>,
    committed: BTreeSet<RunId>,
    passed: BTreeSet<RunId>,
}

impl Oracle {
    pub fn published(&mut self, drafts: &[Draft], ids: &[TaskId]) {
        assert_eq!(drafts.len(), ids.len());
        let id_of = |after: &After| match after {
            After::Task(id) => *id,
            After::Row(name) => {
                ids[drafts.iter().position(|draft| draft.name.as_ref() == Some(name)).unwrap()]
            }
        };
        for (draft, &id) in drafts.iter().zip(ids) {
            let (after, files) = (
                draft.after.iter().flatten().map(id_of).collect(),
                draft.files.iter().flatten().cloned().collect(),
            );
            let asked = Asked {
                title: draft.title.clone().unwrap(),
                after,
                files,
                slots: draft.runs.unwrap_or(1) as usize,
                verify: draft.verify.is_some(),
            };
            assert!(self.asked.insert(id, asked).is_none(), "ids: task {id} was given out twice");
        }
    }

    pub fn declare(&mut self, task: TaskId, file: File) {
        self.asked.get_mut(&task).unwrap().files.insert(file);
    }

    pub fn prerequisites_of(&self, task: TaskId) -> &[TaskId] {
        &self.asked[&task].after
    }

    pub fn files_of(&self, task: TaskId) -> BTreeSet<File> {
        self.asked[&task].files.clone()
    }

    pub fn acknowledged(&mut self, request: &Request, answer: &Answer) {
        if let (Request::Comment { text, .. }, Answer::Comment(id)) = (request, answer) {
            assert!(
                self.comments.insert(*id, text.clone()).is_none(),
                "ids: comment {id} was given out twice"
            );
        }
    }

    pub fn worker_wrote(&mut self, run: RunId, request: &Request, answer: &Result<Answer>) {
        let Ok(answer) = answer else { return };
        let before = &self.runs[&run];
        let repeat = match request {
            Request::Release { reason, .. }
            | Request::Fail { reason, .. }
            | Request::Block { reason, .. } => before.detail.as_ref() == Some(reason),
            Request::Close { .. } | Request::Reject { .. } => before.review.approves.is_some(),
            other => matches!(other, Request::RecordOutcome { .. }),
        };
        let over_its_result = matches!(request, Request::Block { .. })
            && before.state == RunState::Submitted
            && self.is_seated(before.launch())
            && !before.is_checking();
        assert!(
            before.state.is_live() || repeat || over_its_result,
            "tokens: run {run} was over, and {request:?} was accepted"
        );
        if let Request::Submit { result, .. } = request {
            self.summaries.insert(run, result.summary.clone());
        }
        if matches!(request, Request::Close { task, .. } | Request::Reject { task, .. } if *task == before.task)
        {
            self.gave_a_verdict.insert(run);
        }
        self.acknowledged(request, answer);
    }

    pub fn effect_happens(&mut self, task: TaskId, name: &str) {
        assert!(self.effects.insert((task, name.into())), "once: {name} of task {task} happened twice");
    }

    pub fn has_happened(&self, task: TaskId, name: &str) -> bool {
        self.effects.contains(&(task, name.into()))
    }

    pub fn count(&self, kind: &str) -> u64 {
        self.counts.get(kind).copied().unwrap_or(0)
    }

    pub fn is_seated(&self, launch: LaunchId) -> bool {
        self.runs.get(&launch.run).is_some_and(|run| run.seat == Seat::Taken && run.launches == launch.nth)
    }

    /// Whether a worker may be at work: it has processes, or it is an agent whose run is not over.
    pub fn holds(&self, worker: &Worker) -> bool {
        worker.has_processes()
            || (worker.keeper.is_none() && self.runs.get(&worker.run).is_none_or(|run| run.state.is_live()))
    }

    pub fn launched(&mut self, worker: &Worker, launch: LaunchId) {
        let submitted = self.told_runs[&worker.run] == RunState::Submitted;
        assert_eq!(
            worker.checks, submitted,
            "verify: the work of run {} was repeated, or checked too soon",
            worker.run
        );
        if worker.commits { &mut self.commits } else { &mut self.checks }
            .extend(worker.checks.then_some(launch));
    }

    /// Notes which checks succeeded, before a tick is told of them.
    pub fn witness(&mut self, reports: &[(LaunchId, Report)]) {
        let succeeded = |report: &Report| matches!(report, Report::Ended(exit) if exit.status == Status::Code(0) && !exit.timed_out);
        let passed =
            reports.iter().filter(|(launch, report)| self.checks.contains(launch) && succeeded(report));
        self.passed.extend(passed.map(|(launch, _)| launch.run));
        let committed =
            reports.iter().filter(|(launch, report)| self.commits.contains(launch) && succeeded(report));
        self.committed.extend(committed.map(|(launch, _)| launch.run));
    }

    /// An exit that a tick was given has been recorded, and only a known success became a result.
    pub fn check_results(&self, reports: &[(LaunchId, Report)]) {
        for (launch, report) in reports {
            let (Report::Ended(exit), run) = (report, &self.runs[&launch.run]) else { continue };
            assert!(!self.is_seated(*launch), "exits: run {} keeps its seat after its exit", run.id);
            let by_exit = run.state == RunState::Submitted
                && run.launches == launch.nth
                && !run.is_checking()
                && !self.summaries.contains_key(&run.id)
                && !self.gave_a_verdict.contains(&run.id);
            assert!(
                !by_exit || !self.reviews.contains(&run.id),
                "review: the exit of run {} became a verdict",
                run.id
            );
            let was_cut = exit.stopped.iter().any(|leftover| leftover.busy);
            assert!(
                !by_exit
                    || (exit.status == Status::Code(0)
                        && !was_cut
                        && !exit.timed_out
                        && exit.over_memory.is_none()),
                "exits: {exit:?} became the result of run {}",
                run.id
            );
        }
    }

    fn hear(&mut self, event: &Event, workers: &[Worker], awake: i64) {
        assert_eq!(event.seq, self.seq + 1, "events: one is missing");
        let (kind, line) = (event.data.kind(), event.log_line());
        if std::env::var_os("DROVER_SEED").is_some() {
            println!("{line}");
        }
        (self.seq, self.digest) = (event.seq, text::digest(format!("{}{line}", self.digest).as_bytes()));
        self.kinds.insert(kind);
        *self.counts.entry(kind).or_default() += 1;
        if let Some((drafts, ids)) = self.plans.published_by(&event.data) {
            self.published(&drafts, &ids);
        }
        let Some(task) = event.task else { return };

        self.repository.hear(event);
        let is_a_review = event.run.is_some_and(|run| self.reviews.contains(&run));
        let run_state = match &event.data {
            EventData::Claimed { review: true, .. } => {
                self.reviews.extend(event.run);
                Some(RunState::Working)
            }
            EventData::Approved { .. } => Some(RunState::Submitted),
            EventData::SentBack { result, .. } => {
                self.void.insert(*result);
                self.failures.remove(&task);
                Some(RunState::Submitted)
            }
            EventData::Landing { .. } | EventData::Done { .. } => {
                self.planned.retain(|_, planner| *planner != task);
                None
            }
            EventData::Claimed { .. } => {
                let planner = self.planned.get(&task);
                assert_eq!(planner, None, "plans: task {task} started before its plan was approved");
                let unmet =
                    self.asked[&task].after.iter().find(|before| self.told_tasks[before] != TaskState::Done);
                assert_eq!(unmet, None, "prerequisites: task {task} started early");
                assert!(
                    self.failures.get(&task) < Some(&ATTEMPTS),
                    "failures: task {task} started with its attempts used up"
                );
                Some(RunState::Working)
            }
            EventData::Question { .. } => Some(RunState::WaitingOnOwner),
            EventData::Answered { .. } => {
                Some(RunState::Working).filter(|_| self.told_runs[&event.run.unwrap()].is_live())
            }
            EventData::Submitted { .. } => Some(RunState::Submitted),
            EventData::Released(_) => Some(RunState::Released),
            // A block that follows a submit leaves the run as it is, and only adds its reason.
            EventData::RunBlocked { reason }
                if self.told_runs[&event.run.unwrap()] == RunState::Submitted =>
            {
                self.runs.entry(event.run.unwrap()).and_modify(|run| run.detail = Some(reason.clone()));
                self.void.extend(event.run);
                None
            }
            EventData::RunBlocked { .. } => Some(RunState::Blocked),
            EventData::RunCancelled(_) => Some(RunState::Cancelled),
            EventData::Failed(ending) | EventData::Expired(ending) => {
                // In this world only a broken profile fails to spawn. A task may still be blamed for it, once it
                // has failed so before and the profile has run another since.
                let failed_before = |run: &&Run| run.task == task && run.reason == Some(Reason::Spawn);
                let has_run_another = |before: &Run| {
                    self.runs
                        .range(before.id..)
                        .any(|(_, run)| run.actor == before.actor && run.exit.exit_code.is_some())
                };
                if ending.reason == Reason::Spawn
                    && !is_a_review
                    && self.runs.values().filter(failed_before).any(has_run_another)
                {
                    self.may_be_blamed.insert(task);
                }
                *self.failures.entry(task).or_default() +=
                    u32::from(!is_a_review && !matches!(ending.reason, Reason::Spawn | Reason::Question));
                let worker =
                    workers.iter().rfind(|worker| Some(worker.run) == event.run && worker.keeper.is_some());
                if let (Reason::Lease, Some(worker)) = (ending.reason, worker) {
                    let silent = awake - worker.heard_at >= LEASE.millis()
                        && self.runs[&worker.run].limits.renew_on != RenewOn::Alive;
                    assert!(
                        silent,
                        "leases: run {} expired while its worker was keeping it alive",
                        worker.run
                    );
                }
                Some(if kind == "failed" { RunState::Failed } else { RunState::Expired })
            }
            EventData::Rejected { .. } | EventData::ResultDropped { .. } => {
                *self.failures.entry(task).or_default() += u32::from(kind == "rejected");
                self.void.extend(event.run);
                None
            }
            EventData::Unblocked {} | EventData::Retried {} | EventData::Reassigned { .. } => {
                self.failures.remove(&task).and(None)
            }
            _ => None,
        };
        self.told_runs.extend(event.run.zip(run_state));
        let task_state = match &event.data {
            EventData::Created { state, .. } => Some(*state),
            EventData::Claimed { review: true, .. } | EventData::ReviewRequested { .. } => {
                Some(TaskState::Review)
            }
            EventData::Claimed { .. } => Some(TaskState::Running),
            _ => TaskState::ALL.iter().copied().find(|state| state.to_string() == kind),
        };
        self.told_tasks.extend(task_state.map(|state| (task, state)));
    }

    fn see_run(&mut self, run: Run) {
        let outcome = |run: &Run| {
            (
                run.state,
                run.reason,
                run.result.summary.clone(),
                run.detail.clone(),
                run.ended_at,
                run.heartbeat_at,
                run.note.clone(),
            )
        };
        if let Some(before) = self.runs.get(&run.id).filter(|before| !before.state.is_live()) {
            assert_eq!(outcome(before), outcome(&run), "ended runs: run {} changed", run.id);
        }
        assert_eq!(
            self.told_runs.get(&run.id),
            Some(&run.state),
            "events: they do not account for run {}",
            run.id
        );
        if let Some(summary) = self.summaries.get(&run.id) {
            assert_eq!(
                (run.state, &run.result.summary),
                (RunState::Submitted, summary),
                "durability: the result of run {} is lost",
                run.id
            );
        }
        self.runs.insert(run.id, run);
    }

    fn see_task(&mut self, task: Task, fleet: &Fleet) {
        let id = task.id;
        // A repair by hand makes a result count again that was sent back.
        if task.landing.as_ref().is_some_and(|landing| {
            self.tasks
                .get(&id)
                .is_none_or(|before| before.landing.as_ref().map(|it| &it.commit) != Some(&landing.commit))
                && landing.commit.starts_with("mended")
        }) {
            self.failures.remove(&id);
            self.void.retain(|run| !task.results.contains(run));
        }
        for run in &task.results {
            let uncommitted = self.runs[run].place.branch.is_some() && !self.committed.contains(run);
            assert!(!uncommitted, "commits: the result of run {run} counts, and was never committed");
            let by_profile = fleet
                .policies
                .get(self.runs[run].own_profile())
                .is_some_and(|policy| policy.verify.is_some());
            let unchecked = (by_profile || self.asked[&id].verify) && !self.passed.contains(run);
            assert!(
                !unchecked && !self.void.contains(run),
                "verify: the result of run {run} counts, and passed no check"
            );
        }
        if let Some(before) = self.tasks.get(&id).filter(|before| {
            before.state == TaskState::Cancelled
                || (before.state == TaskState::Done
                    && before.land_request == task.land_request
                    && task.landing.is_none())
        }) {
            assert_eq!(before.state, task.state, "final tasks: task {id} changed");
        }
        assert_eq!(self.told_tasks.get(&id), Some(&task.state), "events: they do not account for task {id}");
        let by_hand = self.repository.by_hand.contains(&id)
            || matches!(task.verdict, Some(board::Verdict::Completed { .. }));
        if matches!(task.state, TaskState::Landing | TaskState::Done) && !by_hand {
            let is_reviewed = |run: &RunId| {
                fleet
                    .policies
                    .get(self.runs[run].own_profile())
                    .is_some_and(|policy| !policy.delivery.review.is_empty())
            };
            assert!(
                !task.results.iter().any(is_reviewed) || self.repository.is_approved(id),
                "review: task {id} is {}, and its result was not approved",
                task.state
            );
        }
        assert_eq!(
            Some(&task.spec.title),
            self.asked.get(&id).map(|asked| &asked.title),
            "durability: task {id} is not what was published"
        );
        let failures = self.failures.entry(id).or_default();
        *failures += u32::from(self.may_be_blamed.remove(&id) && task.failures > *failures);
        assert_eq!(task.failures, *failures, "failures: task {id} has miscounted");
        let its_runs = || self.runs.values().filter(|run| run.task == id && !self.reviews.contains(&run.id));
        let counted: Vec<_> = its_runs()
            .filter(|run| {
                run.state.is_live() || (run.state == RunState::Submitted && !self.void.contains(&run.id))
            })
            .map(|run| &run.actor)
            .collect();
        assert!(counted.len() <= self.asked[&id].slots, "slots: task {id} has too many runs and results");
        assert_eq!(
            counted.len(),
            counted.iter().collect::<BTreeSet<_>>().len(),
            "slots: one actor has two of task {id}"
        );
        self.tasks.insert(id, task);
    }
}

impl World {
    /// Reads what has changed, and checks every promise.
    pub fn observe(&mut self) {
        let (tasks, runs) = {
            let mut machine = self.machine.state();
            (std::mem::take(&mut machine.written_tasks), std::mem::take(&mut machine.written_runs))
        };
        let after = self.oracle.seq;
        // A row that was written may have been rolled back.
        let (events, runs, tasks) = self
            .board
            .read(|tx| {
                let runs: Vec<Run> = runs.iter().filter_map(|&id| tx.run(id).ok()).collect();
                let tasks: Vec<Task> = tasks.iter().filter_map(|&id| tx.task(id).ok()).collect();
                Ok((tx.events(&EventQuery { after, task: None, limit: usize::MAX })?, runs, tasks))
            })
            .unwrap();
        events.iter().for_each(|event| self.oracle.hear(event, &self.workers, self.awake));
        runs.into_iter().for_each(|run| self.oracle.see_run(run));
        tasks.into_iter().for_each(|task| self.oracle.see_task(task, &self.fleet));
        self.check_processes();
    }

    fn check_processes(&self) {
        let at_work: Vec<&Worker> = self.workers.iter().filter(|worker| self.oracle.holds(worker)).collect();
        let trees = || at_work.iter().filter(|worker| worker.has_processes());
        assert!(
            trees().count() <= self.fleet.max_workers as usize,
            "seats: more than max_workers are running"
        );
        for (pool, &seats) in &self.fleet.pools {
            let member = |worker: &&&Worker| {
                self.fleet.policies.get(&worker.actor).is_some_and(|policy| policy.pools.contains(pool))
            };
            assert!(trees().filter(member).count() <= seats as usize, "pools: {pool} is past its seats");
        }
        let mut files = BTreeMap::new();
        for worker in &at_work {
            let task = worker.task;
            assert!(
                at_work.iter().filter(|other| other.task == task).count() <= self.oracle.asked[&task].slots,
                "seats: task {task} runs twice at once"
            );
            assert_eq!(
                self.oracle.tasks[&task].state,
                if worker.reviews { TaskState::Review } else { TaskState::Running },
                "seats: task {task} moved on while its worker lives"
            );
            let concurrency =
                self.fleet.policies.get(&worker.actor).map_or(u32::MAX, |policy| policy.concurrency);
            assert!(
                trees().filter(|other| other.actor == worker.actor).count() <= concurrency as usize,
                "seats: {} is past its concurrency",
                worker.actor
            );
            for file in &worker.files {
                assert_eq!(files.insert(file, worker.run), None, "locks: {file} has two holders");
                assert!(
                    !matches!(self.machine.state().folder.get(file), Some(Some(_))),
                    "locks: {file} is a stranger's too"
                );
            }
        }
    }

    /// Reads everything, in case something changed behind the oracle's back.
    pub fn audit(&mut self) {
        let filter = TaskFilter { with_archived: true, limit: usize::MAX, ..TaskFilter::default() };
        let oracle = &self.oracle;
        self.board
            .read(|tx| {
                let tasks = tx.tasks(&TaskQuery::Newest(&filter))?;
                assert!(
                    tasks.iter().rev().map(|task| &task.id).eq(oracle.asked.keys()),
                    "durability: the tasks are not those that were acknowledged"
                );
                for task in &tasks {
                    assert_eq!(
                        task.state, oracle.told_tasks[&task.id],
                        "events: they do not account for task {}",
                        task.id
                    );
                    for run in tx.runs(&RunQuery::Of { task: task.id, last: usize::MAX })? {
                        assert_eq!(run, oracle.runs[&run.id], "ended runs: a run changed unseen");
                    }
                }
                for (state, count) in tx.census()?.states {
                    assert_eq!(
                        count as usize,
                        tasks.iter().filter(|task| task.state == state && !task.archived).count(),
                        "census: {state}"
                    );
                }
                for (&id, text) in &oracle.comments {
                    assert_eq!(&tx.comment_by_id(id)?.text, text, "durability: comment {id} is lost");
                }
                for lock in tx.locks()? {
                    let run = &oracle.runs[&lock.run];
                    assert!(
                        run.state.is_live()
                            || (lock.kept
                                && !matches!(
                                    oracle.tasks[&run.task].state,
                                    TaskState::Blocked | TaskState::Done | TaskState::Cancelled
                                ))
                            || run.seat == Seat::Taken
                            || (run.seat == Seat::Parked && !oracle.void.contains(&run.id)),
                        "locks: {} is held by run {}, of which nothing is left",
                        lock.file,
                        run.id
                    );
                }
                Ok(())
            })
            .unwrap();
    }

    /// At rest, every task has ended or waits on a person, and `why` says for what.
    pub fn check_rest(&mut self) {
        let left = self.workers.iter().find(|worker| worker.has_processes()).map(|worker| worker.run);
        assert_eq!(left, None, "liveness: a process of this run is left");
        for task in self.oracle.tasks.values().filter(|task| !task.state.is_final()) {
            let reasons =
                self.board.read(|tx| why::task(tx, task.id, &DaemonHealth::Healthy)).unwrap().reasons;
            let said = |codes: &[WhyCode]| {
                reasons.iter().any(|reason| codes.contains(&reason.code) && reason.fix.is_some())
            };
            let stated = match task.state {
                TaskState::Blocked => said(&[WhyCode::Blocked, WhyCode::PrerequisiteCancelled]),
                TaskState::Review => said(&[WhyCode::Review]),
                TaskState::Waiting if said(&[WhyCode::Plan]) => self.oracle.planned.contains_key(&task.id),
                TaskState::Waiting => {
                    said(&[WhyCode::Prerequisite])
                        && self.oracle.asked[&task.id]
                            .after
                            .iter()
                            .any(|before| self.oracle.tasks[before].state != TaskState::Done)
                }
                TaskState::Ready => said(&[WhyCode::Unroutable, WhyCode::ReviewLimit, WhyCode::LockHeld]),
                TaskState::Running | TaskState::Landing | TaskState::Done | TaskState::Cancelled => false,
            };
            assert!(
                stated,
                "liveness: task {} is {} for no reason that a person could act on: {reasons:?}",
                task.id, task.state
            );
        }
    }
}
