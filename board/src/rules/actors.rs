//! Who is asking, and whether they still may.

use crate::store::RunQuery;
use crate::{
    Answer, Caller, Code, Name, Reason, Request, Result, Run, RunState, Seat, Task, Token, Tx, limits, text,
};

/// A caller whose identity has been checked.
pub(super) enum Actor {
    Operator,
    Agent(Name),
    Run(Box<Run>),
}

impl Actor {
    pub fn name(&self) -> Name {
        match self {
            Self::Operator => Name::operator(),
            Self::Agent(name) => name.clone(),
            Self::Run(run) => run.actor.clone(),
        }
    }

    /// The refusal of something that only `who` may do.
    pub fn refuse<T>(&self, who: &str, verb: &str) -> Result<T> {
        let this = match self {
            Self::Operator => "the operator".into(),
            Self::Agent(name) => format!("agent `{name}`"),
            Self::Run(run) if run.pulled => {
                format!("run {} of `{}`, since a token outranks --as", run.id, run.actor)
            }
            Self::Run(run) => format!(
                "run {} of `{}`; say what is needed with `drover ask` or `drover block`",
                run.id, run.actor
            ),
        };
        Code::NotAllowed.fail(format!("only {who} may {verb}, and this is {this}"))
    }

    /// Refuses anyone but the operator.
    pub fn operator(&self, verb: &str) -> Result<Name> {
        match self {
            Self::Operator => Ok(Name::operator()),
            Self::Agent(_) | Self::Run(_) => self.refuse("the operator", verb),
        }
    }

    /// Refuses anyone but the operator and the declared owner of `task`.
    pub fn steward(&self, task: &Task, verb: &str) -> Result<Name> {
        let verb = format!("{verb} task {}", task.id);
        match (self, task.owner.as_ref().filter(|owner| **owner != Name::operator())) {
            (Self::Agent(name), Some(owner)) if name == owner => Ok(name.clone()),
            (Self::Agent(_) | Self::Run(_), Some(owner)) => {
                self.refuse(&format!("its owner, `{owner}`, or the operator"), &verb)
            }
            (Self::Operator, _) | (_, None) => self.operator(&verb),
        }
    }

    /// Refuses anyone but an agent.
    pub fn agent(&self, verb: &str) -> Result<&Name> {
        match self {
            Self::Agent(name) => Ok(name),
            Self::Operator => Code::NoIdentity
                .fail(format!("only an agent may {verb}: say which with --as NAME, or set DROVER_AS")),
            Self::Run(_) => self.refuse("an agent", verb),
        }
    }

    /// Refuses anyone but a run.
    pub fn run(&mut self, command: &str) -> Result<&mut Run> {
        match self {
            Self::Run(run) => Ok(run),
            Self::Operator | Self::Agent(_) => Code::NoIdentity.fail(format!(
                "`{command}` is for a worker, and no run is named: set DROVER_TOKEN, or pass --token or --as"
            )),
        }
    }
}

impl Run {
    /// Refuses a run that has ended.
    pub fn require_live(&self) -> Result<()> {
        if self.state.is_live() {
            return Ok(());
        }
        let why =
            self.detail.as_ref().map(|detail| format!(": {}", text::line(detail, 400))).unwrap_or_default();
        Code::RunOver.fail(format!(
            "run {} of task {} is over, {}{why}; stop working",
            self.id,
            self.task,
            self.outcome()
        ))
    }
}

impl Tx<'_> {
    fn run_by_token(&self, token: &Token) -> Result<Run> {
        let run = match token.run() {
            Some(id) => self.find_run(id)?,
            None => None,
        };
        run.filter(|run| run.token == *token).ok_or_else(|| {
            Code::BadToken
                .error("this token belongs to no run on this board; check DROVER_TOKEN and DROVER_HOME")
        })
    }

    /// The run that `caller` speaks for, live or not: its token's, or an agent's one live run, or else its last.
    pub fn run_of(&self, caller: &Caller) -> Result<Run> {
        let name =
            match caller {
                Caller::Run(token) => return self.run_by_token(token),
                Caller::Operator => return Code::NoIdentity.fail(
                    "this is for a worker, and no run is named: set DROVER_TOKEN, or pass --token or --as",
                ),
                Caller::Agent(name) => name,
            };
        let mut live = self.store.runs(&RunQuery::Open)?;
        live.retain(|run| run.pulled && run.actor == *name && run.state.is_live());
        if live.len() > 1 {
            let tasks: Vec<_> = live.iter().map(|run| run.task).collect();
            return Code::AmbiguousRun.fail(format!(
                "`{name}` has live runs on task {}; say which with its --token",
                text::list(&tasks, 10)
            ));
        }
        match (live.pop(), self.agent(name)?.and_then(|agent| agent.last_run)) {
            (Some(run), _) => Ok(run),
            (None, Some(last)) => self.run(last),
            (None, None) => Code::NoIdentity
                .fail(format!("`{name}` has no run; `drover claim` or `drover open` starts one")),
        }
    }

    /// The name that `caller` goes by.
    pub fn name_of(&self, caller: &Caller) -> Result<Name> {
        match caller {
            Caller::Operator => Ok(Name::operator()),
            Caller::Agent(name) => Ok(name.clone()),
            Caller::Run(token) => Ok(self.run_by_token(token)?.actor),
        }
    }

    pub(super) fn identify(&self, caller: &Caller, request: &Request) -> Result<Actor> {
        let name = match caller {
            Caller::Operator => return Ok(Actor::Operator),
            Caller::Run(token) => return Ok(Actor::Run(Box::new(self.run_by_token(token)?))),
            Caller::Agent(name) => name.clone().for_worker()?,
        };
        if request.is_a_runs() {
            return Ok(Actor::Run(Box::new(self.run_of(caller)?)));
        }
        self.fleet.refuse_as_agent(&name)?;
        if let Request::Block { task: Some(task), .. } | Request::Comment { task: Some(task), .. } = request
            && let Some(run) =
                self.live_runs(&self.task(*task)?)?.into_iter().find(|run| run.pulled && run.actor == name)
        {
            return Ok(Actor::Run(Box::new(run)));
        }
        // So that a repeat of the block that ended its run is answered as one.
        if let Request::Block { task: Some(task), .. } = request
            && self.task(*task)?.owner.as_ref() != Some(&name)
            && let Some(last) =
                self.agent(&name)?.and_then(|agent| agent.last_run).map(|run| self.run(run)).transpose()?
            && last.task == *task
        {
            return Ok(Actor::Run(Box::new(last)));
        }
        Ok(Actor::Agent(name))
    }

    /// Renews a live run's lease, and refuses an ended run. A repeat of the write that ended the
    /// run is answered here, and so is a block that follows a submit while the worker lives.
    pub(super) fn admit(&self, actor: &mut Actor, request: &Request) -> Result<Option<Answer>> {
        let Actor::Run(run) = actor else { return Ok(None) };
        if run.state.is_live() {
            run.renew(self.now);
            self.store.put_run(run)?;
            self.repost_locks_of(run)?;
        } else if self.ended_by(run, request)? {
            return Ok(Some(Answer::Run(run.id)));
        } else if let Request::Block { task, reason, .. } = request
            && task.is_none_or(|task| task == run.task)
            && run.has_result()
            && run.seat == Seat::Taken
            && !run.is_checking()
        {
            let (by, mut task) = (run.actor.clone(), self.task(run.task)?);
            self.block_over_result(&by, run, &mut task, self.required(limits::NOTE, "reason", reason)?)?;
            self.conclude(&by, run, &mut task)?;
            return Ok(Some(Answer::Run(run.id)));
        } else if !matches!(request, Request::RecordOutcome { .. }) {
            run.require_live()?;
        }
        Ok(None)
    }

    fn ended_by(&self, run: &Run, request: &Request) -> Result<bool> {
        let said = |reason: &str| Ok(run.detail == self.optional(limits::NOTE, Some(reason))?);
        if let (Request::Submit { result, .. }, RunState::Submitted) = (request, run.state) {
            let again = self.storable_result(result)?;
            Ok((&run.summary, &run.data, &run.artifacts) == (&again.summary, &again.data, &again.artifacts))
        } else if let (Request::Release { reason, .. }, Some(Reason::Worker)) = (request, run.reason) {
            said(reason)
        } else if let (Request::Block { task, reason, .. }, RunState::Blocked | RunState::Submitted) =
            (request, run.state)
        {
            Ok(task.is_none_or(|task| task == run.task) && run.detail.is_some() && said(reason)?)
        } else {
            Ok(false)
        }
    }
}
