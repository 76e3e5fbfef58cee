//! The dashboard, in headless Chromium. The tests themselves are in `tests/browser/`.

use std::sync::{Mutex, PoisonError};

use drover_tests::{Outcome, Sandbox, repository};

/// One browser is load enough for the tests that run beside it.
static BROWSER: Mutex<()> = Mutex::new(());

fn browse(test: &str, file: &str) {
    browse_with(test, file, Sandbox::new, &[]);
}

/// Returns false if the test is skipped.
fn browse_with(test: &str, file: &str, sandbox: fn() -> Sandbox, variables: &[(&str, &str)]) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let find =
        |name| std::env::split_paths(&path).map(|folder| folder.join(name)).find(|found| found.is_file());
    let driver = repository().join("target/browser/node_modules/playwright-core");
    let (Some(node), Some(_), true) = (find("node"), find("chromium"), driver.is_dir()) else {
        drover_tests::skip(test, "it needs Node.js, Chromium and playwright-core, which tests/run installs");
        return false;
    };
    let _turn = BROWSER.lock().unwrap_or_else(PoisonError::into_inner);
    // Every home and browser profile is made inside the sandbox, which so finds and kills whatever is left.
    let sandbox = sandbox();
    let mut node = sandbox.program(node);
    node.env("PATH", &path).env("DROVER_BIN", &sandbox.binary).envs(variables.iter().copied());
    node.envs(sandbox.database.iter().map(|database| ("PSQL", database.psql())));
    node.arg("--test-reporter=spec").arg(repository().join("tests/browser").join(file));
    let outcome = Outcome::from(node.output().unwrap());
    assert_eq!(outcome.code, 0, "{}{}", outcome.stdout, outcome.stderr);
    sandbox.until("no process is left", || sandbox.processes().is_empty());
    true
}

#[test]
fn action_binds_to_what_was_seen_and_no_typing_is_lost() {
    browse("action_binds_to_what_was_seen_and_no_typing_is_lost", "binding.test.js");
}

#[test]
fn output_is_shown_as_a_terminal_showed_it() {
    browse("output_is_shown_as_a_terminal_showed_it", "output.test.js");
}

#[test]
fn view_says_the_whole_truth_or_what_it_left_out() {
    browse("view_says_the_whole_truth_or_what_it_left_out", "truth.test.js");
}

#[test]
fn refusal_comes_with_a_way_on() {
    browse("refusal_comes_with_a_way_on", "ways-on.test.js");
}

#[test]
fn work_is_reviewed_and_landed_from_the_page() {
    browse("work_is_reviewed_and_landed_from_the_page", "review.test.js");
}

#[test]
fn morning_services_selections_and_replay_work() {
    browse("morning_services_selections_and_replay_work", "views.test.js");
}

#[test]
fn page_works_behind_a_tls_proxy() {
    browse("page_works_behind_a_tls_proxy", "proxy.test.js");
}

#[test]
fn sandboxes_refusals_are_shown() {
    if crate::confined::world::can_confine() {
        browse("sandboxes_refusals_are_shown", "sandbox.test.js");
    }
}

#[test]
fn budget_starts_afresh_at_midnight() {
    let test = "budget_starts_afresh_at_midnight";
    let Some(library) = crate::clock::library(test) else { return };
    browse_with(
        test,
        "midnight.test.js",
        Sandbox::with_own_board,
        &[("FAKETIME_LIBRARY", &library.to_string_lossy())],
    );
}

/// Has the browser watch the agent of task 1 in `sandbox`, and steer it.
pub fn watch_and_steer(test: &str, sandbox: &Sandbox) -> bool {
    let web = drover_tests::web::Web::start(sandbox);
    let url = format!("http://{}/?token={}", web.address, web.token);
    browse_with(test, "agent.test.js", Sandbox::with_own_board, &[("FLEET_URL", &url)])
}

#[test]
fn each_action_reaches_the_board() {
    browse("each_action_reaches_the_board", "actions.test.js");
}

#[test]
fn page_follows_the_board_and_survives_an_outage() {
    browse("page_follows_the_board_and_survives_an_outage", "live.test.js");
}

#[test]
fn page_works_by_keyboard_on_a_phone_and_with_hostile_text() {
    browse("page_works_by_keyboard_on_a_phone_and_with_hostile_text", "reach.test.js");
}

#[test]
fn token_serves_every_tab_and_reaches_no_other_port() {
    browse("token_serves_every_tab_and_reaches_no_other_port", "token.test.js");
}

#[test]
fn page_stays_small_with_a_huge_board_or_log() {
    browse("page_stays_small_with_a_huge_board_or_log", "scale.test.js");
}

#[test]
fn page_shows_and_drains_the_hosts_of_a_shared_board() {
    let Some(server) = drover_tests::postgres::Server::start() else { return };
    browse_with(
        "page_shows_and_drains_the_hosts_of_a_shared_board",
        "hosts.test.js",
        Sandbox::with_own_board,
        &[("BOARD_URL", &server.url())],
    );
}
