//! The dashboard, in headless Chromium. The tests themselves are in `tests/browser/`.

use std::sync::{Mutex, PoisonError};

use drover_tests::{Outcome, Sandbox, repository};

/// One browser is load enough for the tests that run beside it.
static BROWSER: Mutex<()> = Mutex::new(());

fn browse(test: &str, file: &str) {
    browse_with(test, file, Sandbox::new, &[]);
}

fn browse_with(test: &str, file: &str, sandbox: fn() -> Sandbox, variables: &[(&str, &str)]) {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let find =
        |name| std::env::split_paths(&path).map(|folder| folder.join(name)).find(|found| found.is_file());
    let driver = repository().join("target/browser/node_modules/playwright-core");
    let (Some(node), Some(_), true) = (find("node"), find("chromium"), driver.is_dir()) else {
        return drover_tests::skip(
            test,
            "it needs Node.js, Chromium and playwright-core, which tests/run installs",
        );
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
