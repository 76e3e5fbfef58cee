//! Simulated workers, supervised and pulled, and the keepers of the supervised ones.

use std::collections::BTreeSet;

use board::{
    AgentError, AgentReport, Checkout, Leftover, Span, Spend, Status, Submission, TaskId, Time, Token,
};
use board::{
    Answer, Caller, Code, EffectOutcome, EffectState, Exit, File, LaunchId, Name, QuestionId, Request, Run,
    RunId,
};
use dispatcher::Report;
use fastrand::Rng;

use crate::world::World;

const KILL_GRACE: i64 = 10_000;

pub struct Worker {
    pub task: TaskId,
    pub run: RunId,
    pub actor: Name,
    pub token: Token,
    /// The files that it believes it may edit.
    pub files: BTreeSet<File>,
    /// `None` for an agent's.
    pub keeper: Option<Keeper>,
    /// When it last gave a sign of life that the board accepted.
    pub heard_at: i64,
    pub reviews: bool,
    /// It is the check of a result, and no worker.
    pub checks: bool,
    /// That check is the commit of its worktree.
    pub commits: bool,
    /// It will do nothing more by itself.
    hung: bool,
    ignores_sigterm: bool,
    awaiting: Option<QuestionId>,
    /// The effect that it is causing, and whether that has happened yet.
    pub causing: Option<(String, bool)>,
}

pub struct Keeper {
    /// Where it leaves its worktree, if it has one.
    checkout: Option<Checkout>,
    pub launch: LaunchId,
    /// All that it has reported, and what the present daemon has yet to record of that.
    pub told: Vec<Report>,
    pub unheard: Vec<Report>,
    /// The whole process tree is gone.
    pub gone: bool,
    /// How the worker's own process ended, if others outlive it.
    status: Option<Status>,
    kill_at: Option<i64>,
    /// What is left of the timeout, and since when that has been counting.
    timeout: Option<(i64, Option<i64>)>,
    turn: u32,
    timed_out: bool,
    over_memory: Option<u64>,
    news: AgentReport,
    output_at: i64,
}

impl Worker {
    pub fn new(run: &Run, files: BTreeSet<File>, awake: i64, rng: &mut Rng) -> Self {
        let (actor, token, ignores_sigterm) = (run.actor.clone(), run.token.clone(), rng.u32(..3) == 0);
        Self {
            task: run.task,
            run: run.id,
            actor,
            token,
            files: if run.is_review() { BTreeSet::new() } else { files },
            reviews: run.is_review(),
            keeper: None,
            heard_at: awake,
            checks: run.is_checking(),
            commits: run.is_checking() && run.checking.uncommitted,
            hung: false,
            ignores_sigterm,
            awaiting: None,
            causing: None,
        }
    }

    pub fn needs_approval(&self, run: &Run, fleet: &board::Fleet) -> bool {
        !self.reviews
            && fleet.policies.get(run.own_profile()).is_some_and(|policy| !policy.delivery.review.is_empty())
    }

    pub fn has_processes(&self) -> bool {
        self.keeper.as_ref().is_some_and(|keeper| !keeper.gone)
    }

    fn can_act(&self) -> bool {
        !self.hung && self.keeper.as_ref().is_none_or(|keeper| !keeper.gone && keeper.status.is_none())
    }
}

impl Keeper {
    pub fn new(run: &Run, awake: i64) -> Self {
        let (told, unheard, timeout) = (
            Vec::new(),
            Vec::new(),
            run.is_checking()
                .then(|| run.check_timeout())
                .or(run.time_left())
                .map(|left| (left.millis(), Some(awake))),
        );
        Self {
            launch: run.launch(),
            told,
            unheard,
            gone: false,
            status: None,
            kill_at: None,
            timeout,
            checkout: run.place.branch.clone().map(|branch| Checkout {
                branch: Some(branch),
                commit: format!("commit {} {}", run.id, run.launches),
                base: "main".into(),
                base_commit: "start".into(),
                target: Some(crate::landing::target()),
                ..Checkout::default()
            }),
            turn: run.stopwatch.turns,
            timed_out: false,
            over_memory: None,
            news: AgentReport::default(),
            output_at: 0,
        }
    }

    pub fn report(&mut self, report: Report) {
        self.told.push(report.clone());
        self.unheard.push(report);
    }

    pub fn reports(&self, awake: i64) -> impl Iterator<Item = Report> {
        self.unheard.iter().map(move |report| match report {
            Report::Output { .. } => Report::Output { ago: Span::from_millis(awake - self.output_at) },
            other => other.clone(),
        })
    }

    pub fn end(&mut self, status: Status, at: Time) {
        self.gone = true;
        // The time stands in for the dice.
        let luck = at.0 % 24;
        let git_error = self.checkout.take_if(|_| luck < 3).map(|_| "git hung".into());
        let leftover = Leftover { pid: 1, command: "helper".into(), busy: luck == 23 };
        let exit = Exit {
            checkout: self.checkout.take().map(Box::new),
            git_error,
            stopped: Some(leftover).filter(|_| luck >= 22).into_iter().collect(),
            timed_out: self.timed_out,
            over_memory: self.over_memory,
            agent: Some(Box::new(self.news.clone())),
            stdout: "output".into(),
            ..Exit::bare(self.status.take().unwrap_or(status), at)
        };
        self.report(Report::Ended(exit));
    }
}

impl World {
    pub fn some_worker_acts(&mut self) {
        let able: Vec<usize> =
            (0..self.workers.len()).filter(|&index| self.workers[index].can_act()).collect();
        self.pick(&able).into_iter().for_each(|index| self.worker_acts(index));
        self.forget_finished_workers();
    }

    pub fn all_workers_act(&mut self) {
        for index in 0..self.workers.len() {
            if self.workers[index].can_act() {
                self.worker_acts(index);
            }
        }
        self.forget_finished_workers();
    }

    /// Drops the workers of which nothing is left. Their tokens may still turn up in late writes.
    pub fn forget_finished_workers(&mut self) {
        self.workers.retain(|worker| {
            worker.keeper.as_ref().map_or(!worker.hung, |keeper| {
                !keeper.gone || !keeper.unheard.is_empty() || self.oracle.is_seated(keeper.launch)
            })
        });
    }

    fn worker_acts(&mut self, index: usize) {
        if self.workers[index].checks {
            return match if self.calm { 0 } else { self.rng.u32(..10) } {
                0..5 => self.exit(index, Status::Code(0)),
                5..7 => self.exit(index, Status::Code(1)),
                7 => self.workers[index].hung = true,
                _ => {}
            };
        }
        if let Some((effect, happened)) = self.workers[index].causing.clone() {
            return self.go_on_causing(index, effect, happened);
        }
        if let Some(question) = self.workers[index].awaiting {
            if self.board.read(|tx| tx.question(question)).unwrap().answer.is_some() {
                self.workers[index].awaiting = None;
                self.say(index, Request::Collect { question });
            }
            return;
        }
        let summary = Some(format!("result {}", self.rng.u32(..)));
        let submit =
            Request::Submit { result: Submission { summary, ..Submission::default() }, changed: None };
        let task = self.workers[index].task;
        if self.workers[index].reviews && (self.calm || self.rng.bool()) {
            let approves = self.calm || self.rng.u32(..3) > 0;
            let verdict = if approves {
                Request::Close { task, run: None, commit: None, note: None }
            } else {
                Request::Reject { task, run: None, reason: "no".into(), notes: Vec::new() }
            };
            return self.say_last(index, verdict);
        }
        match if self.calm { 0 } else { self.rng.u32(..40) } {
            0..6 => self.say_last(index, submit),
            6..10 => self.exit(index, Status::Code(0)),
            10..14 => {
                let status = [
                    Status::Code(1),
                    Status::Signal(11),
                    Status::Code(75),
                    Status::Code(1),
                    Status::Code(78),
                ][self.rng.usize(..5)]
                .clone();
                self.exit(index, status);
            }
            14 if self.rng.u32(..3) == 0 => {
                self.say_last(index, Request::Fail { reason: "cannot".into(), changed: None })
            }
            14 => self.say_last(index, Request::Release { reason: "later".into(), changed: None }),
            15 => self.say_last(index, Request::Block { task: None, reason: "unsure".into(), changed: None }),
            16 | 17 => self.workers[index].hung = true,
            18..21 => self.ask(index),
            21..23 => self.lock(index),
            23..28 => self.intend(index),
            28 => self.publish(Some(Caller::Run(self.workers[index].token.clone()))),
            29 | 30 => {
                let text = format!("note {}", self.rng.u32(..));
                self.say(index, Request::Comment { task: None, text, review: false });
            }
            31..34 => {
                if let Some(keeper) = &mut self.workers[index].keeper {
                    keeper.output_at = self.awake;
                    keeper.unheard.push(Report::Output { ago: Span::ZERO });
                }
            }
            35 => drop(self.say(index, Request::Usage { spent: Spend { tokens: 100, ..Spend::default() } })),
            36 => self.workers[index].keeper.iter_mut().for_each(|keeper| {
                keeper.news.conversation = Some("talk".into());
                keeper.news.spent.tokens += 100;
                keeper.report(Report::Agent(keeper.news.clone()));
            }),
            38 if self.rng.u32(..4) == 0 => {
                let hosts = vec![format!("host-{}.test", self.rng.u32(..3))];
                self.workers[index]
                    .keeper
                    .iter_mut()
                    .for_each(|keeper| keeper.report(Report::Denied(hosts.clone())));
            }
            37 => {
                let (detail, resets_at) = (String::new(), Some(self.now() + Span::minutes(1)));
                let trouble = match self.rng.u32(..3) {
                    0 => AgentError::RateLimited { detail, resets_at },
                    1 => AgentError::Provider { detail, no_such_model: false },
                    _ => AgentError::Unauthenticated { detail },
                };
                if let Some(keeper) = &mut self.workers[index].keeper {
                    keeper.news.spent.tokens += 200;
                    keeper.news.trouble = Some(trouble);
                }
                self.exit(index, Status::Code(1));
            }
            34 if self.rng.bool() => {
                self.workers[index].keeper.iter_mut().for_each(|keeper| keeper.over_memory = Some(2 << 30));
                self.exit(index, Status::Code(0));
            }
            _ => {
                drop(self.say(
                    index,
                    Request::Heartbeat { note: index.is_multiple_of(2).then(|| "at work".into()) },
                ))
            }
        }
    }

    /// One write by a worker. One that is told that its run is over may or may not heed that.
    fn say(&mut self, index: usize, request: Request) -> Option<Answer> {
        let (run, caller) = (self.workers[index].run, Caller::Run(self.workers[index].token.clone()));
        let answer = self.send(&caller, &request);
        self.oracle.worker_wrote(run, &request, &answer);
        match &answer {
            Ok(_) => self.workers[index].heard_at = self.awake,
            Err(error) if error.code == Code::RunOver && (self.calm || self.rng.bool()) => {
                self.exit(index, Status::Code(1))
            }
            Err(_) => {}
        }
        answer.ok()
    }

    /// A write that ends the run, after which the worker may linger.
    fn say_last(&mut self, index: usize, request: Request) {
        self.say(index, request);
        if self.calm || self.rng.u32(..3) > 0 {
            self.exit(index, Status::Code(0));
        }
    }

    fn exit(&mut self, index: usize, status: Status) {
        let (now, leaves_children) = (self.now(), !self.calm && self.rng.u32(..6) == 0);
        let worker = &mut self.workers[index];
        (worker.hung, worker.causing) = (true, None);
        match worker.keeper.as_mut().filter(|keeper| !keeper.gone && keeper.status.is_none()) {
            Some(keeper) if leaves_children => {
                keeper.status = Some(status);
                keeper.kill_at.get_or_insert(self.awake + KILL_GRACE);
                keeper.report(Report::Exited);
            }
            Some(keeper) => keeper.end(status, now),
            None => {}
        }
    }

    fn ask(&mut self, index: usize) {
        let text = format!("question {}", self.rng.u32(..));
        let Some(Answer::Question(question)) = self.say(index, Request::Ask { text }) else { return };
        if self.rng.bool() {
            self.workers[index].awaiting = Some(question)
        } else {
            self.exit(index, Status::Code(0))
        }
    }

    fn lock(&mut self, index: usize) {
        let file = self.some_file();
        if self.say(index, Request::Lock { files: vec![file.clone()] }).is_some() {
            self.oracle.declare(self.workers[index].task, file.clone());
            self.workers[index].files.insert(file);
        }
    }

    /// Whether a living process has the turn at this effect.
    pub fn is_being_caused(&self, task: TaskId, effect: &str) -> bool {
        let living = self.workers.iter().filter(|worker| worker.task == task && worker.can_act());
        living.filter_map(|worker| worker.causing.as_ref()).any(|(name, _)| name == effect)
    }

    fn intend(&mut self, index: usize) {
        let effect = format!("effect {}", self.rng.u32(..2));
        if !self.is_being_caused(self.workers[index].task, &effect)
            && self.say(index, Request::Intend { name: effect.clone(), repeatable: false })
                == Some(Answer::Effect(EffectState::Intended))
        {
            self.workers[index].causing = Some((effect, false));
        }
    }

    /// The effect, and then the record of it, are steps of their own, so that a crash can come between.
    fn go_on_causing(&mut self, index: usize, name: String, happened: bool) {
        let outcome = match (happened, if self.calm { 9 } else { self.rng.u32(..10) }) {
            (_, 0 | 1) => return self.exit(index, Status::Signal(9)),
            (_, 2) => EffectOutcome::Signalled,
            (false, 3) => EffectOutcome::Failed,
            (false, _) => {
                self.oracle.effect_happens(self.workers[index].task, &name);
                return self.workers[index].causing = Some((name, true));
            }
            (true, _) => EffectOutcome::Succeeded(Vec::new().into()),
        };
        self.workers[index].causing = None;
        self.say(index, Request::RecordOutcome { name, outcome });
    }

    pub fn order_stop(&mut self, launch: LaunchId) {
        let found = self.workers.iter().position(|worker| {
            worker.has_processes() && worker.keeper.as_ref().is_some_and(|keeper| keeper.launch == launch)
        });
        found.into_iter().for_each(|index| self.terminate(index));
    }

    fn terminate(&mut self, index: usize) {
        let (now, unkillable) = (self.now(), !self.calm && self.rng.u32(..10) == 0);
        let worker = &mut self.workers[index];
        let Some(keeper) = worker.keeper.as_mut().filter(|keeper| keeper.kill_at.is_none()) else { return };
        if unkillable {
            keeper.kill_at = Some(self.awake + 20 * KILL_GRACE);
            keeper.report(Report::Survivors(vec![2]));
        } else if worker.ignores_sigterm {
            keeper.kill_at = Some(self.awake + KILL_GRACE);
        } else {
            keeper.end(Status::Signal(15), now);
        }
    }

    pub fn set_clock(&mut self, run: &Run) {
        let keepers = self.workers.iter_mut().filter_map(|worker| worker.keeper.as_mut());
        for keeper in
            keepers.filter(|keeper| keeper.launch == run.launch() && keeper.turn < run.stopwatch.turns)
        {
            keeper.turn = run.stopwatch.turns;
            let left = |(left, since): (i64, Option<i64>)| left - since.map_or(0, |since| self.awake - since);
            keeper.timeout = keeper
                .timeout
                .map(|timeout| (left(timeout), run.stopwatch.is_running().then_some(self.awake)));
        }
    }

    /// Keepers enforce timeouts and graces, daemon or no daemon.
    pub fn keepers_attend(&mut self) {
        let now = self.now();
        for index in 0..self.workers.len() {
            let Some(keeper) = self.workers[index].keeper.as_mut().filter(|keeper| !keeper.gone) else {
                continue;
            };
            match (keeper.kill_at, keeper.timeout) {
                (Some(at), _) if at <= self.awake => keeper.end(Status::Signal(9), now),
                (None, Some((left, Some(since)))) if since + left <= self.awake => {
                    keeper.timed_out = true;
                    keeper.report(Report::TimedOut);
                    self.terminate(index);
                }
                _ => {}
            }
        }
    }

    /// Its worker lives on for a while, and how it ends is never known.
    pub fn kill_a_keeper(&mut self) {
        let living: Vec<usize> =
            (0..self.workers.len()).filter(|&index| self.workers[index].has_processes()).collect();
        if let Some(keeper) = self.pick(&living).and_then(|index| self.workers[index].keeper.as_mut()) {
            keeper.status.get_or_insert(Status::Lost("its keeper died".into()));
            keeper.kill_at = Some(self.awake + KILL_GRACE);
        }
    }

    /// A write with the token of a run that is over, or with a forged token for one that is not.
    pub fn late_write(&mut self) {
        let runs: Vec<Run> = self.oracle.runs.values().rev().take(12).cloned().collect();
        let Some(run) = self.pick(&runs) else { return };
        let forged = run.state.is_live();
        let token = if forged { format!("{}.{:032x}", run.id, self.rng.u128(..)).into() } else { run.token };
        let request = match self.rng.u32(..4) {
            0 => Request::Heartbeat { note: Some("late".into()) },
            1 => Request::Comment { task: None, text: "late".into(), review: false },
            2 => Request::Release { reason: "late".into(), changed: None },
            _ => Request::Submit {
                result: Submission { summary: Some("late".into()), ..Submission::default() },
                changed: None,
            },
        };
        let answer = self.send(&Caller::Run(token), &request).map_err(|error| error.code);
        assert_eq!(
            answer,
            Err(if forged { Code::BadToken } else { Code::RunOver }),
            "tokens: {request:?} for run {}",
            run.id
        );
    }
}
