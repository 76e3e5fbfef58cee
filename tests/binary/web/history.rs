//! Runs and events of a stretch of time.

use drover_tests::Sandbox;
use drover_tests::web::Web;
use serde_json::{Value, json};

use crate::crew::{all, fields, ok};

#[test]
fn run_that_began_long_before_a_stretch_and_failed_in_it_is_listed_and_replayed() {
    let sandbox = Sandbox::new();
    sandbox.worker("long", "await end; exit 1", "attempts = 1");
    sandbox.write("lines", "x\n".repeat(70));
    all(&sandbox, &["add Long --profile long", "add --each lines -- true {}", "start", "wait 2-71"]);
    let last_end = sandbox.events().last().unwrap()["at"].as_str().unwrap().parse::<board::Time>().unwrap();
    let since = last_end + board::Span::from_millis(1);
    sandbox.until("that time has come", || board::Time::now() > since);
    sandbox.write("end", "");
    sandbox.until_state("1", "blocked");
    ok(&sandbox, "run -- true");

    let web = Web::start(&sandbox);
    let tasks = |page: &Value| {
        page["runs"].as_array().unwrap().iter().map(|run| run["task"].clone()).collect::<Value>()
    };
    assert_eq!(tasks(&web.get(&format!("/runs?since={since}"))), json!([72, 1]));
    let one = web.get("/runs?limit=1");
    assert_eq!((tasks(&one), fields(&one, "truncated failures_since")), (json!([1]), json!([true, null])));

    let replay = web.get(&format!("/replay?since={since}"));
    assert_eq!(
        fields(&replay["tasks"][0], "id state holders"),
        json!([1, "running", [{ "run": 1, "actor": "long" }]])
    );
    assert_eq!(fields(&replay["steps"][0], "kind holders"), json!(["failed", []]));
    assert_eq!(fields(&replay["tasks"][1], "id state"), json!([72, null]));
}
