//! `drover init --agent`

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::crew::fields;
use crate::dispatch::assert_says;
use crate::repository::{sh, with_repository};

/// Commits `files` to the repository, and runs `init` in a folder of it.
fn init(sandbox: &Sandbox, files: &[(&str, &str)], more: &str) -> Value {
    files.iter().for_each(|(name, content)| _ = sandbox.write(format!("repo/{name}"), content));
    let drover = sandbox.binary.display();
    let script = format!(
        "cd repo; git add -A; git commit -q --allow-empty -m files; mkdir -p deep; cd deep; {drover} init --json {more}"
    );
    serde_json::from_str(&sh(sandbox, &script)).unwrap()
}

#[test]
fn commands_follow_the_projects_files_and_the_network_follows_its_tools_settings() {
    let package = "\u{feff}{\r\n\"scripts\": {\"test\": \"node t.js\"}, \"dependencies\": {}}";
    let cargo = "[source.crates-io]\nreplace-with = 'm'\n[source.m]\nregistry = 'sparse+https://crates.test:8443/i/'\n# index = 'https://no.test'";
    let uv = "source = { registry = \"https://index.test/simple\" }\nwheels = [{ url = \"https://files.test/a.whl\" }]";
    for (files, crew) in [
        (
            &[
                ("package.json", package),
                ("package-lock.json", "{}"),
                (".gitignore", "/node_modules/\r\n"),
                (".npmrc", "registry=https://npm.test/\n@a:registry=http://me:pw@localhost:4873"),
            ][..],
            json!(["npm ci", "npm test", ["localhost:4873", "npm.test"]]),
        ),
        (
            &[("Cargo.toml", ""), ("Cargo.lock", ""), (".cargo/config.toml", cargo)],
            json!(["cargo fetch --locked", "cargo test", ["crates.test:8443"]]),
        ),
        (
            &[("pyproject.toml", "[project]"), ("uv.lock", uv), ("tests/t.py", "")],
            json!(["uv sync --frozen", "uv run --frozen pytest", ["files.test", "index.test"]]),
        ),
        (
            &[("package.json", package)],
            json!([
                "npm install --no-package-lock && mkdir -p node_modules && echo '*' > node_modules/.gitignore",
                "npm test"
            ]),
        ),
        (&[("Makefile", "all:\r\ntest: all\r\n")], json!([null, "make test", []])),
        (&[], json!([null, null, []])),
    ] {
        let sandbox = with_repository();
        let wanted = ["setup", "verify", "network"][..crew.as_array().unwrap().len()].join(" ");
        assert_eq!(fields(&init(&sandbox, files, "--agent codex")["crew"], &wanted), crew);
        assert!(!sandbox.read("home/profiles/coder.toml").contains("pw@"));
        sandbox.ok(&["profiles", "--check"]);
    }
}

#[test]
fn options_replace_the_proposal_and_nothing_that_is_there_is_overwritten() {
    let sandbox = with_repository();
    sandbox.profile("coder", "preset = 'claude'");
    let first = init(
        &sandbox,
        &[("Cargo.toml", ""), ("Cargo.lock", "")],
        r#"--agent gemini --setup '' --verify "echo \"it's\"""#,
    );
    assert_eq!(
        fields(&first["crew"], "coder reviewer base setup verify"),
        json!(["coder-repo", "reviewer-repo", "main", null, "echo \"it's\""])
    );
    let again = init(&sandbox, &[], "--agent codex");
    assert_eq!(fields(&again, "coder created"), json!(["coder-repo", []]));
    assert_says(&sandbox.read("home/profiles/coder-repo.toml"), &["gemini"]);
    assert_eq!(sandbox.read("home/profiles/coder.toml"), "preset = 'claude'");
}

#[test]
fn unknown_agent_or_no_repository_is_refused_and_nothing_is_written() {
    let sandbox = Sandbox::new();
    assert_says(&sandbox.refused(&["init", "--agent", "claud"], 2, "invalid_input"), &["`claude`"]);
    assert_says(&sandbox.refused(&["init", "--agent", "claude"], 2, "invalid_input"), &["git repository"]);
    sh(&sandbox, "git init -q .");
    assert_says(&sandbox.refused(&["init", "--agent", "claude"], 2, "invalid_input"), &["no commit"]);
    assert!(!sandbox.home.join("drover.toml").exists());
}

#[test]
fn task_for_an_agent_with_no_folder_gets_a_note_inside_a_repository() {
    let sandbox = Sandbox::new();
    sandbox.profile("a", "preset = 'codex'");
    sandbox.profile("b", "preset = 'codex'\nworkspace = 'scratch'");
    let notes = |profile| {
        sandbox.run(&["add", "Fix it", "--profile", profile]).stderr.contains("drover init --agent")
    };
    assert!(!notes("a"));
    sh(&sandbox, "git init -q .");
    assert_eq!([notes("a"), notes("b")], [true, false]);
}
