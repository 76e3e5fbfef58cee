//! What the operator and the agents do, sensibly or not.

use board::{
    After, Answer, At, Caller, Claimant, Command, CommentId, Draft, MessageId, QuestionId, Request, Span,
    TaskId, TaskState,
};

use crate::workers::Worker;
use crate::world::{AGENTS, LEASE, PROFILES, World, name};

/// The agents that are enrolled. The other only opens tasks.
const ENROLLED: [&str; 2] = [AGENTS[0], AGENTS[1]];

impl World {
    pub fn enroll_all(&mut self) {
        for agent in ENROLLED {
            self.send(
                &Caller::Operator,
                &Request::Enroll { name: name(agent), capabilities: vec!["rust".into()] },
            )
            .unwrap();
        }
    }

    /// Brings back agents that are stale or retired, without an event where a heartbeat will do.
    pub fn enroll_all_if_stale(&mut self) {
        if ENROLLED.iter().any(|agent| self.send(&Caller::Agent(name(agent)), &Request::Attend).is_err()) {
            self.enroll_all();
        }
    }

    fn somebody(&mut self) -> Caller {
        if self.rng.u32(..3) > 0 {
            Caller::Operator
        } else {
            Caller::Agent(name(AGENTS[self.rng.usize(..3)]))
        }
    }

    /// Mostly a task that is unfinished, and in `state` if there is one.
    fn some_task(&mut self, state: Option<TaskState>) -> TaskId {
        let unfinished = self
            .oracle
            .tasks
            .values()
            .filter(|task| state.map_or(!task.state.is_final(), |state| task.state == state));
        let ids: Vec<TaskId> = unfinished.map(|task| task.id).collect();
        self.pick(&ids)
            .filter(|_| self.rng.u32(..10) > 0)
            .unwrap_or_else(|| TaskId(self.rng.u64(1..=self.oracle.tasks.len() as u64 + 1)))
    }

    fn some_result(&mut self, task: TaskId) -> Option<board::RunId> {
        let results = self.oracle.tasks.get(&task).map(|task| task.results.clone()).unwrap_or_default();
        self.pick(&results).filter(|_| self.rng.bool())
    }

    pub fn draft(&mut self, row: usize) -> Draft {
        let mut draft = Draft {
            name: Some(format!("row{row}")),
            title: Some(format!("task {}", self.rng.u32(..))),
            ..Draft::default()
        };
        match self.rng.u32(..10) {
            0 | 1 => draft.command = Some(Command::Script("work".into())),
            2..6 => draft.profile = Some(name(PROFILES[self.rng.usize(1..4)])),
            6 => draft.profile = Some(name(ENROLLED[self.rng.usize(..2)])),
            7 => (draft.needs, draft.runs) = (Some(vec!["rust".into()]), Some(self.rng.u32(1..4))),
            8 => draft.runs = Some(2),
            _ => {}
        }
        if draft.runs.is_none() && self.rng.u32(..3) == 0 {
            draft.files = Some((0..self.rng.u32(1..3)).map(|_| self.some_file()).collect());
        }
        let earlier_row =
            (row > 0 && self.rng.bool()).then(|| After::Row(format!("row{}", self.rng.usize(..row))));
        let earlier_task = (self.rng.u32(..5) == 0).then(|| After::Task(self.some_task(None)));
        draft.after = Some(earlier_row.into_iter().chain(earlier_task).collect());
        draft.priority = Some(self.rng.i32(-1..2));
        draft.at = (self.rng.u32(..10) == 0).then_some(At::In(Span::minutes(2)));
        draft.verify = (self.rng.u32(..6) == 0).then(|| "own check".into());
        draft.own = Some(self.rng.u32(..6) == 0);
        draft.hold = Some(self.rng.u32(..25) == 0);
        draft
    }

    pub fn publish(&mut self, caller: Option<Caller>) {
        let caller = caller.unwrap_or_else(|| self.somebody());
        let drafts: Vec<Draft> = (0..self.rng.usize(1..4)).map(|row| self.draft(row)).collect();
        if let Ok(answer) = self.send(&caller, &Request::Publish { drafts: drafts.clone(), origin: None }) {
            self.oracle.published(&drafts, answer.tasks());
            let publisher = self.workers.iter().find(|worker| caller == Caller::Run(worker.token.clone()));
            if let Some(worker) =
                publisher.filter(|worker| worker.needs_approval(&self.oracle.runs[&worker.run], &self.fleet))
            {
                self.oracle.planned.extend(answer.tasks().iter().map(|&task| (task, worker.task)));
            }
        }
    }

    pub fn agent_pulls(&mut self) {
        let (agent, claimant, lease) = (AGENTS[self.rng.usize(..3)], Claimant::default(), Some(LEASE));
        match self.rng.u32(..10) {
            _ if agent == "visitor" => {
                let draft = Box::new(Draft {
                    title: Some("opened".into()),
                    files: Some(vec![self.some_file()]),
                    ..Draft::default()
                });
                self.pull(agent, Request::Open { draft, lease, claimant })
            }
            0..3 => {
                self.enroll_all_if_stale();
                false
            }
            3 | 4 => {
                let task = Some(self.some_task(Some(TaskState::Ready)));
                self.pull(agent, Request::Claim { task, lease, claimant })
            }
            _ => self.pull(agent, Request::Claim { task: None, lease, claimant }),
        };
    }

    pub fn agent_pulls_all(&mut self) {
        for agent in ENROLLED {
            while self
                .pull(agent, Request::Claim { task: None, lease: Some(LEASE), claimant: Claimant::default() })
            {
            }
        }
    }

    fn pull(&mut self, agent: &str, request: Request) -> bool {
        let Ok(Answer::Run(run)) = self.send(&Caller::Agent(name(agent)), &request) else { return false };
        let run = self.board.read(|tx| tx.run(run)).unwrap();
        if let Request::Open { draft, .. } = request {
            self.oracle.published(&[*draft], &[run.task]);
        }
        self.workers.push(Worker::new(&run, self.oracle.files_of(run.task), self.awake, &mut self.rng));
        self.observe();
        true
    }

    pub fn somebody_commands(&mut self) {
        let (task, text) = (self.some_task(None), format!("words {}", self.rng.u32(..)));
        let [blocked, running, review, done] =
            [TaskState::Blocked, TaskState::Running, TaskState::Review, TaskState::Done]
                .map(|state| self.some_task(Some(state)));
        let anyone = name([&PROFILES[..], &AGENTS[..]].concat()[self.rng.usize(..7)]);
        let mut recent = |kind: &str| (self.oracle.count(kind) + 1).saturating_sub(self.rng.u64(1..4)).max(1);
        let (question, comment, message) = (
            QuestionId(recent("question")),
            CommentId(recent("commented")),
            MessageId(recent("message_sent")),
        );
        let request = match self.rng.u32(..49) {
            0..5 => Request::Unblock { task: blocked, note: None },
            5 | 6 => Request::Retry { task: blocked },
            7 => Request::Reclaim { task: running },
            8 => {
                let is_talking = |run: &&board::Run| run.state.is_live() && run.usage.conversation.is_some();
                let talking = self.oracle.runs.values().find(is_talking).map(|run| run.task);
                Request::Steer { task: talking.unwrap_or(running), text }
            }
            9 | 10 => Request::Reassign { task, profile: anyone },
            11 => Request::Cancel { task, force: self.rng.bool(), cascade: self.rng.bool() },
            12 => Request::Cancel { task: running, force: true, cascade: false },
            13 => Request::Block { task: Some(task), reason: text, changed: None },
            14 => Request::Complete { task, summary: text },
            15..19 | 44 => {
                Request::Close { task: review, run: self.some_result(review), commit: None, note: None }
            }
            45 | 46 => Request::Reject {
                task: review,
                run: self.some_result(review),
                notes: Vec::from_iter(text.len().is_multiple_of(2).then(|| text.clone())),
                reason: text,
            },
            47 => return self.operator_lands(if self.oracle.seq.is_multiple_of(2) { blocked } else { done }),
            48 => Request::Cancel {
                task: self.some_task(Some(TaskState::Landing)),
                force: false,
                cascade: false,
            },
            19 => Request::Adopt { task },
            20 => Request::Archive { task: done },
            21 => Request::Pause { profile: self.rng.bool().then_some(anyone) },
            22..26 => Request::Resume { profile: self.rng.bool().then_some(anyone) },
            26..32 => {
                Request::Answer { question, text: (self.rng.u32(..5) > 0).then_some(text), adopt: false }
            }
            32 | 33 => Request::Comment { task: Some(task), text, review: self.rng.bool() },
            34 | 35 => Request::Resolve { comment, text },
            36 => Request::Send { to: self.rng.bool().then_some(anyone), text, ttl: Some(Span::minutes(20)) },
            37 | 38 => Request::Ack { message },
            39 if self.rng.bool() => Request::Retire { name: anyone },
            39 | 40 => {
                let at = self.rng.bool().then_some(At::In(Span::minutes(1)));
                Request::Edit {
                    task,
                    changes: Box::new(Draft { priority: Some(self.rng.i32(-2..3)), at, ..Draft::default() }),
                    origin: None,
                    no_after: Vec::new(),
                }
            }
            // Whoever settles a doubt has looked, and tells the truth.
            _ => match format!("effect {}", self.rng.u32(..2)) {
                name if self.is_being_caused(blocked, &name) => return,
                name => Request::Effect {
                    task: blocked,
                    happened: self.oracle.has_happened(blocked, &name),
                    name,
                },
            },
        };
        let caller = self.somebody();
        if let Ok(answer) = self.send(&caller, &request) {
            self.oracle.acknowledged(&request, &answer);
        }
    }
}
