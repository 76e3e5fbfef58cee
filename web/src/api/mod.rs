//! The API's operations. Each is a blocking function from a request to its answer.

mod fleet;
mod graph;
pub mod history;
mod output;
mod routes;
mod tasks;
mod worker;

use axum::http::{Method, StatusCode};
use axum::response::Response;
use board::view::RunView;
use board::{Answer, Request, Result};
use ops::roster::AgentStatus;

use crate::boards::Lane;
use crate::call::Call;
use crate::reply::json;
pub use routes::ROUTES;

type Operation = fn(&mut Call<'_>) -> Result<Response>;

/// One row of the table that both the router and the OpenAPI document are made from.
pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub name: &'static str,
    pub about: &'static str,
    pub query: &'static [Parameter],
    pub takes: Option<Shape>,
    pub gives: Shape,
    pub status: StatusCode,
    pub handler: Handler,
}

#[derive(Clone, Copy)]
pub enum Handler {
    Board(Lane, Operation),
    Stream,
    Metrics,
    /// The only one that needs no token.
    Health,
}

pub struct Parameter {
    pub name: &'static str,
    pub kind: &'static str,
    pub about: &'static str,
}

/// A body: JSON by its name in `schemas.json`, or another media type.
#[derive(Clone, Copy)]
pub enum Shape {
    One(&'static str),
    Many(&'static str),
    OneOrMany(&'static str),
    Media(&'static str),
}

/// Reads the body into variables named after its fields, and refuses any other field.
macro_rules! body {
    ($call:ident; $($(#[$attribute:meta])* $field:ident: $kind:ty),*) => {
        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Fields { $($(#[$attribute])* $field: $kind),* }
        let Fields { $($field),* } = $call.fields()?;
    };
}
use body;

/// Makes a write, and answers with what it changed.
fn decide(call: &mut Call<'_>, request: &Request) -> Result<Response> {
    let answer = call.write(request)?;
    show(call, &answer)
}

fn show(call: &mut Call<'_>, answer: &Answer) -> Result<Response> {
    call.opened.read(|tx| match answer {
        Answer::Task(id) => json(&tx.task_view(*id)?),
        Answer::Tasks(ids) => json(&ids.iter().map(|&id| tx.task_view(id)).collect::<Result<Vec<_>>>()?),
        Answer::Run(id) => json(&RunView::from(tx.run(*id)?)),
        Answer::Comment(id) => json(&tx.comment_by_id(*id)?),
        Answer::Question(id) => json(&tx.question(*id)?),
        Answer::Message(id) => json(&tx.message(*id)?),
        Answer::Agent(name) => json(&AgentStatus::all(tx)?.iter().find(|agent| agent.name == *name)),
        Answer::Effect(_) | Answer::Fleet | Answer::Nothing => json(&serde_json::json!({})),
    })
}
