//! `drover init`. That its drover.toml is true to the settings is tested beside them.

use std::os::unix::fs::MetadataExt;

use drover_tests::Sandbox;
use serde_json::json;

use crate::onlooker::sh;

#[test]
fn steps_that_init_suggests_run_a_task_with_nothing_but_sh() {
    let mut sandbox = Sandbox::new();
    sandbox.home = sandbox.root.join("a new home");
    let said = sandbox.ok(&["init", "--home", "a new home"]);
    let (_, steps) = said.split_once("Next:\n").unwrap();
    sh(&sandbox, r#"mkdir bin; ln -s "$0" /bin/sh bin"#);
    sh(&sandbox, &format!("unset DROVER_HOME; PATH=$PWD/bin; {{\n{steps}}} > said"));
    assert!(sandbox.read("said").contains("Hello from task 1, whose brief has "), "{}", sandbox.read("said"));
    let run = &sandbox.show("1")["runs"][0];
    assert_eq!((&run["state"], &run["note"]), (&json!("submitted"), &json!("has read the brief")));
}

#[test]
fn init_writes_only_what_is_missing() {
    let sandbox = Sandbox::new();
    let [settings, example] = ["drover.toml", "profiles/example.toml"].map(|name| sandbox.home.join(name));
    assert_eq!(sandbox.json(&["init"])["created"], json!([settings, example]));
    assert_eq!(settings.metadata().unwrap().mode() & 0o777, 0o600);

    sandbox.settings("not even TOML");
    std::fs::remove_dir_all(sandbox.home.join("profiles")).unwrap();
    let again = sandbox.json(&["init"]);
    assert_eq!((&again["created"], &again["kept"]), (&json!([example]), &json!([settings])));
    assert_eq!(sandbox.read(&settings), "not even TOML");

    // A link to a file that is yet to come is somebody's choice too.
    sh(&sandbox, "ln -sf ../../elsewhere home/profiles/example.toml");
    assert_eq!(sandbox.json(&["init"])["created"], json!([]));
    assert!(!sandbox.root.join("elsewhere").exists());
}
