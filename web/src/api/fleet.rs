//! The fleet as a whole: its standing, its profiles, agents and schedules, and messages.

use axum::response::Response;
use board::schedule::Order;
use board::stats::Query;
use board::{Answer, HostOrder, Name, Request, Result, Span};
use ops::hosts::HostStatus;
use ops::input::parse_since;
use ops::roster::{AgentStatus, ProfileEntry};
use ops::status::ProfileStatus;
use serde_json::json;

use super::{body, decide, show};
use crate::call::Call;
use crate::reply::json;

pub fn status(call: &mut Call<'_>) -> Result<Response> {
    json(&call.opened.status()?)
}

pub fn why(call: &mut Call<'_>) -> Result<Response> {
    json(&call.opened.why(None)?)
}

pub fn inbox(call: &mut Call<'_>) -> Result<Response> {
    json(&call.opened.read(|tx| tx.inbox(&tx.name_of(&call.caller)?))?)
}

pub fn profiles(call: &mut Call<'_>) -> Result<Response> {
    let (statuses, fleet) = call.opened.read(|tx| Ok((ProfileStatus::all(tx)?, tx.fleet.clone())))?;
    json(&ProfileEntry::all(statuses, &call.opened.config, &fleet))
}

pub fn stats(call: &mut Call<'_>) -> Result<Response> {
    let given = &call.parameters;
    let since = parse_since(given.text("since").unwrap_or("7d"))?;
    let query = Query { since, profile: given.optional("profile")?, by: given.optional("by")? };
    json(&call.opened.read(|tx| tx.stats(&query))?)
}

pub fn locks(call: &mut Call<'_>) -> Result<Response> {
    json(&call.opened.locks()?)
}

pub fn pause(call: &mut Call<'_>, paused: bool) -> Result<Response> {
    body!(call; profile: Option<Name>);
    let answer = json!({ "profile": profile, "paused": paused });
    call.write(&if paused { Request::Pause { profile } } else { Request::Resume { profile } })?;
    json(&answer)
}

pub fn order_host(call: &mut Call<'_>, order: HostOrder) -> Result<Response> {
    body!(call;);
    let host = call.parameters.text("name").map(str::to_owned);
    call.write(&Request::Host { host: host.clone(), order })?;
    json(&call.opened.read(|tx| HostStatus::named(tx, host.as_deref()))?)
}

pub fn agents(call: &mut Call<'_>) -> Result<Response> {
    json(&call.opened.read(AgentStatus::all)?)
}

pub fn enroll(call: &mut Call<'_>) -> Result<Response> {
    body!(call; name: Name, #[serde(default)] capabilities: Vec<String>);
    decide(call, &Request::Enroll { name, capabilities })
}

pub fn retire(call: &mut Call<'_>) -> Result<Response> {
    body!(call;);
    decide(call, &Request::Retire { name: call.parameters.required("name")? })
}

pub fn schedules(call: &mut Call<'_>) -> Result<Response> {
    json(&call.opened.read(|tx| tx.schedules())?)
}

pub fn order(call: &mut Call<'_>, order: Order) -> Result<Response> {
    body!(call;);
    let name: Name = call.parameters.required("name")?;
    call.write(&Request::Schedule { name: name.clone(), order })?;
    json(&call.opened.read(|tx| tx.schedule_view(&name))?)
}

pub fn trigger(call: &mut Call<'_>) -> Result<Response> {
    body!(call; #[serde(default)] force: bool);
    let name = call.parameters.required("name")?;
    let answer = call.write(&Request::Schedule { name, order: Order::Trigger { force } })?;
    show(call, &Answer::Tasks(answer.tasks().to_vec()))
}

pub fn send(call: &mut Call<'_>) -> Result<Response> {
    body!(call; to: Option<Name>, #[serde(default)] all: bool, text: String, ttl: Option<Span>);
    if all == to.is_some() {
        return board::Code::InvalidInput
            .fail("give either `to` with a name, or `all: true` for every agent");
    }
    let answer = call.write_quietly(&Request::Send { to, text, ttl })?;
    show(call, &answer)
}

pub fn ack(call: &mut Call<'_>) -> Result<Response> {
    body!(call;);
    let message = call.id()?;
    call.write_quietly(&Request::Ack { message })?;
    show(call, &Answer::Message(message))
}
