//! Results with data and artifacts, and the tasks that workers publish.

use std::fs;

use drover_tests::Sandbox;
use serde_json::json;

use crate::crew::{all, crew, fields, get, ok, refused, token, words};
use crate::dispatch::{assert_says, drain, each, endings};

fn claimed() -> Sandbox {
    let sandbox = crew(&["a"]);
    all(&sandbox, &["add t", "--as a claim"]);
    sandbox
}

#[test]
fn data_and_artifacts_outlast_the_workspace_and_reach_dependents() {
    let sandbox = Sandbox::new();
    let script = r#"printf 'a\377\0b' > out.bin; drover submit counted --data '{"n":3}' --artifact out.bin"#;
    sandbox.worker("maker", script, "");
    sandbox.worker("user", "cat > $HOME/brief", "");
    ok(&sandbox, "add t --profile maker");
    drain(&sandbox, 0);
    let run = &sandbox.show("1")["runs"][0];
    assert_eq!(fields(run, "summary data"), json!(["counted", {"n": 3}]));
    assert_eq!(fields(&run["artifacts"][0], "name size"), json!(["out.bin", 4]));
    fs::remove_dir_all(run["workspace"].as_str().unwrap()).unwrap();
    ok(&sandbox, "add t --profile user --after 1");
    drain(&sandbox, 0);
    let kept = run["artifacts"][0]["path"].as_str().unwrap();
    assert_says(&sandbox.read("brief"), &["counted", r#"{"n":3}"#, kept]);
    assert_eq!(fs::read(kept).unwrap(), b"a\xff\0b");
}

#[test]
fn two_artifacts_of_one_name_are_both_kept_and_never_replaced() {
    let sandbox = claimed();
    sandbox.write("x/report", "one");
    sandbox.write("y/report", "two");
    let submit = "--as a submit --artifact x/report --artifact y/report";
    all(&sandbox, &[submit, submit]);
    sandbox.write("x/report", "changed");
    refused(&sandbox, submit, 5, "run_over", &["submitted"]);
    let paths = each(&sandbox.show("1")["runs"][0]["artifacts"], "path");
    assert_eq!([0, 1].map(|n| sandbox.read(paths[n].as_str().unwrap())), ["one", "two"]);
}

#[test]
fn a_bad_result_is_refused_and_the_run_goes_on() {
    let sandbox = claimed();
    sandbox.write("good", "fine");
    fs::File::create(sandbox.root.join("huge")).unwrap().set_len((25 << 20) + 1).unwrap();
    let submit = |rest: &str, code, part| {
        refused(&sandbox, &format!("--as a submit --artifact good {rest}"), 2, code, &[part]);
    };
    submit("--data {n:1}", "invalid_input", "JSON");
    submit(&format!("--data {}{}", "[".repeat(65), "]".repeat(65)), "limit_exceeded", "64");
    submit("--artifact missing", "invalid_input", "missing");
    submit("--artifact home", "invalid_input", "plain file");
    submit("--artifact huge", "limit_exceeded", "25 MiB");
    let large =
        sandbox.feed(&words("--as a submit --data -"), format!("\"{}\"", "x".repeat(1 << 20)).as_bytes());
    assert_eq!(large.code, 2, "{large:?}");
    assert_eq!(endings(&sandbox, "1"), ["working"]);
    assert!(!sandbox.home.join("artifacts/1").exists());
}

#[test]
fn numbers_in_data_are_kept_exactly() {
    let sandbox = claimed();
    let said = sandbox.refused(
        &["--as", "a", "submit", "--data", "[123456789012345678901234567890]"],
        2,
        "invalid_input",
    );
    assert_says(&said, &["too large to keep exactly"]);
    let data = r#"[9007199254740993,18446744073709551615,"123456789012345678901234567890",0.1]"#;
    ok(&sandbox, &format!("--as a submit --data {data}"));
    assert_says(&ok(&sandbox, "--json show 1"), &[data]);
}

#[test]
fn a_dependent_gets_every_result_and_independent_runs_see_none_of_each_others() {
    let sandbox = crew(&["a", "b"]);
    all(
        &sandbox,
        &["add t --runs 2", "add t --after 1", "--as a claim", "--as a submit teal", "--as b claim"],
    );
    assert!(!ok(&sandbox, "--as b brief 1").contains("teal"));
    all(&sandbox, &["--as b submit ochre", "close 1"]);
    assert_says(&ok(&sandbox, "brief 2"), &["teal", "ochre"]);
}

#[test]
fn a_pulled_run_publishes_follow_ups_but_no_command() {
    let sandbox = crew(&["a", "b"]);
    ok(&sandbox, "add t");
    let run = format!("--token {}", token(&sandbox, "--as a claim"));
    for rest in ["-- true", "--env K=V", "--dir ."] {
        refused(&sandbox, &format!("{run} add t {rest}"), 4, "not_allowed", &["operator"]);
    }
    let task = get(&sandbox, &format!("{run} add next --own --after 1 --profile b"));
    assert_eq!(fields(&task, "state owner profile after"), json!(["waiting", "a", "b", [1]]));
}

#[test]
fn a_supervised_run_publishes_only_to_the_profiles_and_agents_that_it_may() {
    let sandbox = crew(&["a", "b"]);
    let script = "for to in a b; do drover add next --profile $to --after 1; echo $? >> $HOME/codes; done";
    sandbox.worker("w", script, "may_publish_to = ['a']");
    ok(&sandbox, "add t --profile w");
    drain(&sandbox, 0);
    assert_eq!(sandbox.read("codes"), "0\n4\n");
    assert_eq!(get(&sandbox, "--as a claim")["task"], 2);
}

#[test]
fn artifact_lists_a_tasks_files_and_gives_one_unchanged() {
    use crate::crew::{all, get, ok, refused};
    let sandbox = Sandbox::new();
    let script = r#"printf "$DROVER_ATTEMPT\0\33" > out.bin; drover submit ok --artifact out.bin"#;
    sandbox.worker("w", script, "backoff = '1ms'\nverify = 'test $DROVER_ATTEMPT = 2'");
    all(&sandbox, &["add t --profile w", "add -- true", "daemon --until-idle"]);
    let listed = get(&sandbox, "artifact 1");
    assert_eq!(crate::dispatch::each(&listed, "size"), serde_json::json!([3, 3]));
    assert_eq!(ok(&sandbox, "artifact 1 out.bin"), "2\0\x1b");
    assert_eq!(ok(&sandbox, &format!("artifact 1 out.bin --run {} -o copy", listed[0]["run"])), "");
    assert_eq!(sandbox.read("copy"), "1\0\x1b");
    refused(&sandbox, "artifact 1 out.bim", 3, "no_such_artifact", &["out.bin"]);
    refused(&sandbox, "artifact 1 out.bin --nth 2", 3, "no_such_artifact", &["fewer than 2"]);
    refused(&sandbox, "artifact 2 out.bin", 3, "no_such_artifact", &["task 2 has no artifacts"]);
    refused(&sandbox, &format!("artifact 2 --run {}", listed[0]["run"]), 3, "no_such_run", &["task 1"]);
    refused(&sandbox, "artifact 1 out.bin -o no/such/folder", 1, "io", &["no/such/folder"]);
}
