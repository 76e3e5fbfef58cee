//! The official SDK's client, which checks each reply against the protocol's schemas. See `tests/mcp-sdk/`.

use drover_tests::{Outcome, Sandbox, repository};

/// Runs one scenario of `scenarios.mjs`, if its packages are there.
fn play(test: &str, scenario: &str) {
    let packages = repository().join("target/mcp-sdk/node_modules");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let node = std::env::split_paths(&path).map(|folder| folder.join("node")).find(|node| node.is_file());
    let Some(node) = node.filter(|_| packages.join("@modelcontextprotocol/sdk").is_dir()) else {
        return drover_tests::skip(test, "it needs Node.js and the MCP SDK, which tests/run installs");
    };
    let sandbox = Sandbox::new();
    // Node looks for packages beside the script.
    std::os::unix::fs::symlink(packages, sandbox.root.join("node_modules")).unwrap();
    let script =
        sandbox.write("scenarios.mjs", sandbox.read(repository().join("tests/mcp-sdk/scenarios.mjs")));
    let outcome =
        Outcome::from(sandbox.program(node).arg(script).arg(&sandbox.binary).arg(scenario).output().unwrap());
    assert_eq!((outcome.code, outcome.stdout.trim()), (0, "passed"), "{}", outcome.stderr);
}

#[test]
fn sdk_client_coordinates_and_pulls() {
    play("sdk_client_coordinates_and_pulls", "agents");
}

#[test]
fn sdk_client_works_as_a_supervised_run_that_parks_and_resumes() {
    play("sdk_client_works_as_a_supervised_run_that_parks_and_resumes", "supervised");
}

#[test]
fn sdk_client_gets_an_error_for_bad_input_and_keeps_its_run() {
    play("sdk_client_gets_an_error_for_bad_input_and_keeps_its_run", "refusals");
}
