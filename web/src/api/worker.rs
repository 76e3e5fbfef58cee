//! What a worker does: claiming a task, and speaking for its run.

use axum::response::Response;
use board::{
    Answer, Caller, Claimant, Code, Dollars, File, QuestionId, Request, Result, Span, Spend, Submission,
    TaskId, text,
};
use ops::worker::{Reply, grant, why_nothing};

use super::{body, decide, show};
use crate::call::Call;
use crate::reply::json;

pub fn claim(call: &mut Call<'_>) -> Result<Response> {
    body!(call; task: Option<TaskId>, lease: Option<Span>, host: Option<String>, pid: Option<u32>);
    if call.caller == Caller::Operator {
        return Code::NoIdentity.fail("only an agent may claim: name one in the Drover-As header");
    }
    let claimant = Claimant { host: text::line(host.as_deref().unwrap_or("http"), 255), pid, dir: None };
    call.opened.collect_exits()?;
    let answer = call.write_quietly(&Request::Claim { task, lease, claimant })?;
    call.opened.read(|tx| {
        let Answer::Run(id) = answer else {
            return Code::NothingToClaim.fail(why_nothing(tx, &call.caller)?);
        };
        let run = tx.run(id)?;
        json(&grant(&run, &tx.task(run.task)?))
    })
}

pub fn attend(call: &mut Call<'_>) -> Result<Response> {
    body!(call;);
    let answer = call.write_quietly(&Request::Attend)?;
    show(call, &answer)
}

/// The board would refuse too, but with the command line's advice.
fn require_worker(call: &Call<'_>) -> Result<()> {
    if call.caller == Caller::Operator {
        return Code::NoIdentity.fail("this is for a run: send the token from its claim as the bearer");
    }
    Ok(())
}

pub fn heartbeat(call: &mut Call<'_>) -> Result<Response> {
    require_worker(call)?;
    body!(call; note: Option<String>);
    match call.write_quietly(&Request::Heartbeat { note })? {
        Answer::Run(id) => json(&call.opened.board.read(|tx| Reply::to(tx, id))?),
        other => show(call, &other),
    }
}

pub fn ask(call: &mut Call<'_>) -> Result<Response> {
    require_worker(call)?;
    body!(call; #[serde(alias = "question")] text: String);
    let answer = call.write(&Request::Ask { text })?;
    // Asking the same again gives the earlier question, which may have its answer by now.
    if let Answer::Question(id) = answer { deliver(call, id) } else { show(call, &answer) }
}

pub fn question(call: &mut Call<'_>) -> Result<Response> {
    deliver(call, call.id()?)
}

/// A run that reads its own answer has been given it, so its worker's exit no longer parks it.
fn deliver(call: &mut Call<'_>, id: QuestionId) -> Result<Response> {
    let (run, question) = call.opened.read(|tx| tx.question_with_run(id))?;
    if question.answer.is_some() && run.question == Some(id) && call.caller == Caller::Run(run.token) {
        call.opened.board.apply(&call.caller, None, &Request::Collect { question: id })?;
    }
    json(&question)
}

pub fn submit(call: &mut Call<'_>) -> Result<Response> {
    body!(call; summary: Option<String>, data: Option<serde_json::Value>);
    if data.is_some() {
        ops::input::check_numbers(&String::from_utf8_lossy(call.body), &call.json()?)
            .map_err(|error| error.code.error(format!("`data` {error}")))?;
    }
    end(call, |changed| Request::Submit {
        result: Submission { summary, data, artifacts: Vec::new() },
        changed,
    })
}

pub fn release(call: &mut Call<'_>) -> Result<Response> {
    body!(call; reason: String);
    end(call, |changed| Request::Release { reason, changed })
}

pub fn block(call: &mut Call<'_>) -> Result<Response> {
    body!(call; reason: String);
    end(call, |changed| Request::Block { task: None, reason, changed })
}

fn end(call: &mut Call<'_>, request: impl FnOnce(Option<Vec<File>>) -> Request) -> Result<Response> {
    require_worker(call)?;
    let changed = call.opened.changed_by(&call.caller);
    let answer = call.write(&request(changed))?;
    if let Answer::Run(id) = answer {
        let run = call.opened.read(|tx| tx.run(id))?;
        call.opened.forget_baseline(&run);
    }
    show(call, &answer)
}

pub fn usage(call: &mut Call<'_>) -> Result<Response> {
    require_worker(call)?;
    body!(call; tokens: Option<u64>, #[serde(alias = "cost")] cost_usd: Option<Dollars>);
    if tokens.is_none() && cost_usd.is_none() {
        return Code::InvalidInput.fail("give `tokens`, `cost_usd` or both");
    }
    let spent = Spend { tokens: tokens.unwrap_or(0), cost_usd: cost_usd.unwrap_or_default() };
    let reply = decide(call, &Request::Usage { spent })?;
    // This very report may have spent the budget.
    call.opened.read(|tx| tx.run_of(&call.caller))?.require_live().map(|()| reply)
}
