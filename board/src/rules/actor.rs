//! Who is asking, and whether they still may.

use crate::store::RunQuery;
use crate::{Answer, Caller, Code, Name, Reason, Request, Result, Run, RunState, Token, Tx, limits};

/// A caller whose identity has been checked.
pub(super) enum Actor {
    Operator,
    Run(Box<Run>),
}

impl Actor {
    pub fn name(&self) -> Name {
        match self {
            Self::Operator => Name::operator(),
            Self::Run(run) => run.actor.clone(),
        }
    }

    /// Refuses anyone but the operator.
    pub fn operator(&self, verb: &str) -> Result<Name> {
        match self {
            Self::Operator => Ok(Name::operator()),
            Self::Run(run) => Code::NotAllowed.fail(format!(
                "only the operator may {verb}, and this is run {} of `{}`; say what is needed with `drover block REASON`",
                run.id, run.actor
            )),
        }
    }

    /// Refuses anyone but a run.
    pub fn run(&mut self, command: &str) -> Result<&mut Run> {
        match self {
            Self::Run(run) => Ok(run),
            Self::Operator => Code::NoIdentity.fail(format!(
                "`{command}` is for a worker, and no run is named: set DROVER_TOKEN or pass --token"
            )),
        }
    }
}

impl Tx<'_> {
    /// The run that `token` belongs to, live or not.
    pub fn run_by_token(&self, token: &Token) -> Result<Run> {
        let run = match token.run() {
            Some(id) => self.store.runs(&RunQuery::Id(id))?.pop(),
            None => None,
        };
        run.filter(|run| run.token == *token).ok_or_else(|| {
            Code::BadToken
                .error("this token belongs to no run on this board; check DROVER_TOKEN and DROVER_HOME")
        })
    }

    pub(super) fn identify(&self, caller: &Caller) -> Result<Actor> {
        match caller {
            Caller::Operator => Ok(Actor::Operator),
            Caller::Run(token) => Ok(Actor::Run(Box::new(self.run_by_token(token)?))),
        }
    }

    /// Renews a live run's lease, and refuses an ended run. A repeat of the write that ended the
    /// run is answered here.
    pub(super) fn admit(&self, actor: &mut Actor, request: &Request) -> Result<Option<Answer>> {
        let Actor::Run(run) = actor else { return Ok(None) };
        if run.state.is_live() {
            run.lease_expires_at = self.now + run.limits.lease;
            self.store.put_run(run)?;
            return Ok(None);
        }
        if self.ended_by(run, request)? {
            return Ok(Some(Answer::Run(run.id)));
        }
        let why = run
            .detail
            .as_ref()
            .map(|detail| format!(": {}", crate::text::line(detail, 200)))
            .unwrap_or_default();
        Code::RunOver.fail(format!(
            "run {} of task {} is over, {}{why}; stop working",
            run.id,
            run.task,
            run.outcome()
        ))
    }

    fn ended_by(&self, run: &Run, request: &Request) -> Result<bool> {
        let said = |reason: &str| Ok(run.detail == self.optional(limits::NOTE, Some(reason))?);
        if let Request::Submit { summary } = request {
            Ok(run.state == RunState::Submitted
                && run.summary == self.optional(limits::SUMMARY, summary.as_deref())?)
        } else if let (Request::Release { reason }, Some(Reason::Worker)) = (request, run.reason) {
            said(reason)
        } else if let (Request::Block { task, reason }, RunState::Blocked) = (request, run.state) {
            Ok(task.is_none_or(|task| task == run.task) && said(reason)?)
        } else {
            Ok(false)
        }
    }
}
