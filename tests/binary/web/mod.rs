//! `drover web`, through real sockets.

mod callers;
mod contract;
mod guards;
mod history;
mod logs;
mod operations;
mod revisions;
mod schema;
mod server;
mod stream;
mod types;

use drover_tests::web::Web;
use serde_json::{Value, json};

const NONE: &Value = &Value::Null;

/// Has the agent `puller` claim the next task, and returns the header that speaks for its run.
fn claim(web: &Web) -> String {
    web.post("/agents", json!({ "name": "puller" }));
    let grant = web.call("POST /claim", &["Drover-As: puller"], NONE).ok();
    format!("Authorization: Bearer {}", grant["token"].as_str().unwrap())
}
