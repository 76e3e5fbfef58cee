//! Where secrets come from, what happens when one is missing, and which spellings of one are masked.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use drover_tests::Sandbox;
use serde_json::json;

use crate::crew::{all, get, ok};
use crate::dispatch::assert_says;

const SENDS: &str = r#"printenv KEY > "$HOME/sent-$DROVER_TASK"; printf 'key %s\n' "$KEY""#;

/// Replaces `secrets.env` in one step.
fn keep_as(sandbox: &Sandbox, text: &str, mode: u32) {
    let draft = sandbox.write("secrets-draft", text);
    fs::set_permissions(&draft, Permissions::from_mode(mode)).unwrap();
    fs::rename(draft, sandbox.home.join("secrets.env")).unwrap();
}

fn keep(sandbox: &Sandbox, text: &str) {
    keep_as(sandbox, text, 0o600);
}

#[track_caller]
fn until_why_says(sandbox: &Sandbox, task: &str, part: &str) -> String {
    sandbox.find(part, || Some(sandbox.ok(&["why", task])).filter(|why| why.contains(part)))
}

#[test]
fn missing_or_blank_secret_holds_the_profile_until_the_file_has_it() {
    let mut sandbox = Sandbox::new();
    sandbox.worker("w", SENDS, "secrets = ['KEY', 'BLANK']");
    sandbox.env.push(("BLANK".into(), " ".into()));
    all(&sandbox, &["add first --profile w", "start", "resume w"]);
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    assert_eq!(sandbox.why("1"), ["profile_held"]);
    assert_says(&ok(&sandbox, "why 1"), &["KEY, BLANK", "secrets.env"]);
    assert_says(&ok(&sandbox, "status"), &["w is held", "KEY, BLANK"]);

    keep(&sandbox, "KEY=\nBLANK=filled\n");
    until_why_says(&sandbox, "1", "its secret KEY has no value");
    assert_eq!(sandbox.show("1")["runs"], json!([]));
    keep(&sandbox, "KEY=first-key\nBLANK=filled\n");
    sandbox.until_state("1", "done");
    assert_eq!((sandbox.read("sent-1"), ok(&sandbox, "logs 1")), ("first-key\n".into(), "key ***\n".into()));

    let of_holds =
        |event: &serde_json::Value| event["kind"] == "profile_held" || event["kind"] == "hold_lifted";
    let story: Vec<_> =
        sandbox.events().into_iter().filter(of_holds).map(|it| it["data"]["renewed"].clone()).collect();
    assert_eq!(json!(story), json!([false, true, null]));
}

#[test]
fn each_start_gets_what_the_file_says_then_and_it_overrides_the_environment() {
    let mut sandbox = Sandbox::new();
    sandbox.worker("w", SENDS, "secrets = ['KEY']");
    sandbox.worker("passes", SENDS, "pass_env = ['KEY']");
    sandbox.worker("other", SENDS, "");
    sandbox.env.push(("KEY".into(), "from-the-shell".into()));
    sandbox.start();
    for (profile, text, value) in [
        ("w", "", "from-the-shell"),
        ("w", "KEY=pa$word${HOME}", "pa$word${HOME}"),
        ("w", "\u{feff}# mail\r\nexport KEY = 'a b\\c#d' # new\r\n", "a b\\c#d"),
        ("w", "KEY=outdated\nKEY=\"two\nlines\" ", "two\nlines"),
        ("passes", "KEY=optional", "optional"),
        ("other", "KEY=not-for-it", ""),
    ] {
        keep(&sandbox, text);
        let task = sandbox.add(&["send", "--profile", profile]);
        sandbox.until_state(&task, "done");
        assert_eq!(sandbox.read(format!("sent-{task}")).trim_end(), value);
        assert_eq!(sandbox.ok(&["logs", &task]), if value.is_empty() { "key \n" } else { "key ***\n" });
    }
}

#[test]
fn values_in_the_file_are_masked_with_no_daemon() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "true", "secrets = ['PIN']");
    keep(&sandbox, "PIN=4711\nSPARE=listed-nowhere\nDEBUG=1\n");
    all(&sandbox, &["add t --hold", "comment 1 4711,listed-nowhere,1"]);
    assert_eq!(sandbox.show("1")["comments"][0]["text"], "***,***,1");
    assert_says(&sandbox.refused(&["add", "--", "echo", "4711"], 2, "invalid_input"), &["secret"]);
}

#[test]
fn encodings_of_a_secret_reach_neither_log_nor_board_nor_artifact() {
    let sandbox = Sandbox::new();
    let script = r#"
        {
            printf '%s\n' 'db://app:p%40ss%2fw0rd+%22%C3%A9-Xq7@db' '{"key":"p@ss\/w0rd \"\u00e9-Xq7"}'
            for user in "" a ab "$(printf %050d 0)"; do printf %s "$user$KEY" | base64; done
        } > seen
        cat seen; drover comment "$(cat seen)"; drover submit "$(cat seen)" --artifact seen > /dev/null"#;
    sandbox.worker("w", script, "secrets = ['KEY']");
    keep(&sandbox, "KEY='p@ss/w0rd \"é-Xq7'");
    all(&sandbox, &["add send --profile w", "daemon --until-idle"]);
    let (log, task) = (ok(&sandbox, "logs 1"), sandbox.show("1"));
    let padded = format!("{}MDB***w==", "MDAw".repeat(16));
    let expected = ["db://app:***@db", r#"{"key":"***"}"#, "***c=", "YX***", "YWJ***w==", &padded];
    assert_eq!(log.lines().collect::<Vec<_>>(), expected);
    let run = &task["runs"][0];
    assert_eq!(sandbox.read(run["artifacts"][0]["path"].as_str().unwrap()), log);
    assert_eq!([&run["summary"], &task["comments"][0]["text"]], [log.trim_end(); 2]);
}

#[test]
fn file_that_is_broken_or_not_private_holds_profiles_and_is_never_quoted() {
    let mut sandbox = Sandbox::new();
    sandbox.worker("w", SENDS, "secrets = ['KEY']");
    sandbox.env.push(("KEY".into(), "outdated".into()));
    keep_as(&sandbox, "KEY=hunter2\n", 0o644);
    all(&sandbox, &["add send --profile w", "start"]);
    until_why_says(&sandbox, "1", "chmod 600");
    for (text, line) in [("A=b\nKEY=hunter2 hunter3\n", 2), ("hunter2\n", 1), ("\n\nKEY='hunter2\nB=c", 3)] {
        keep(&sandbox, text);
        assert_says(&until_why_says(&sandbox, "1", &format!("secrets.env: line {line}:")), &["KEY"]);
        assert_eq!(sandbox.run(&["profiles", "--check"]).code, 2);
        for command in [&["why"][..], &["status"], &["doctor"], &["events"], &["logs", "--daemon"]] {
            let said = format!("{:?}", sandbox.run(command));
            assert!(!said.contains("hunter"), "{said}");
        }
    }
    keep(&sandbox, "KEY=hunter2\n");
    sandbox.until_state("1", "done");
    assert_eq!(sandbox.read("sent-1"), "hunter2\n");
}

#[test]
fn check_waits_for_a_secret_that_went_missing() {
    let sandbox = Sandbox::new();
    let more = "secrets = ['KEY']\nattempts = 1\nverify = 'test -n \"$KEY\"'";
    sandbox.worker("w", "echo > $HOME/began; await go", more);
    keep(&sandbox, "KEY=hunter2\n");
    all(&sandbox, &["add send --profile w", "start"]);
    sandbox.until_written("began");
    keep(&sandbox, "");
    sandbox.write("go", "");
    assert_says(&until_why_says(&sandbox, "1", "run 1 cannot go on"), &["KEY"]);
    ok(&sandbox, "stop");
    assert_says(&sandbox.run(&["daemon", "--until-idle"]).stderr, &["`w` is held", "see `drover why`"]);
    keep(&sandbox, "KEY=hunter2\n");
    ok(&sandbox, "daemon --until-idle");
    assert_eq!(sandbox.show("1")["state"], "done");
}

#[test]
fn fallback_stands_in_for_a_profile_that_lacks_a_secret() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "true", "secrets = ['KEY']\nfallback = 'spare'");
    sandbox.worker("spare", "true", "");
    all(&sandbox, &["add send --profile w", "daemon --until-idle"]);
    assert_eq!(sandbox.show("1")["runs"][0]["actor"], "spare");
}

#[test]
fn presets_keys_are_optional_unless_the_profile_lists_them() {
    let sandbox = Sandbox::new();
    sandbox.profile("plain", "preset = 'claude'");
    sandbox.profile("copy", &ok(&sandbox, "preset claude"));
    sandbox.profile("keyed", "preset = 'claude'\nsecrets = ['ANTHROPIC_API_KEY']");
    sandbox.start();
    let profiles = get(&sandbox, "profiles");
    let held = profiles.as_array().unwrap().iter().filter(|profile| profile["held_reason"].is_string());
    assert_eq!(held.map(|profile| &profile["name"]).collect::<Vec<_>>(), ["keyed"]);
}

#[test]
fn setup_and_verify_wait_for_their_own_profiles_secret_and_get_it_under_a_fallback() {
    let sandbox = Sandbox::new();
    let commands = "setup = 'echo $KEY > ~/set-up'\nverify = 'echo $KEY > ~/checked'";
    sandbox.worker("w", "exit 75", &format!("secrets = ['KEY']\nfallback = 'spare'\n{commands}"));
    sandbox.worker("spare", "echo key=$KEY > ~/worked", "");
    sandbox.add(&["send", "--profile", "w"]);
    sandbox.run(&["daemon", "--until-idle"]);
    assert_eq!(sandbox.show("1")["runs"], serde_json::json!([]));

    // The first task meets the rate limit, and the second is the fallback's from its start.
    crate::repository::sh(&sandbox, "umask 077; echo KEY=a-real-value > home/secrets.env");
    sandbox.add(&["send", "--profile", "w", "--after", "1"]);
    sandbox.run(&["daemon", "--until-idle"]);
    assert_eq!(sandbox.show("2")["runs"][0]["actor"], "spare");
    assert_eq!(
        ["set-up", "checked", "worked"].map(|file| sandbox.read(file)),
        ["a-real-value\n", "a-real-value\n", "key=\n"]
    );
}

#[test]
fn broken_secrets_file_holds_a_profile_that_passes_a_variable_on() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "true", "pass_env = ['OPTIONAL']");
    crate::repository::sh(&sandbox, "umask 077; printf 'OPTIONAL=value\\nBAD=a b\\n' > home/secrets.env");
    sandbox.add(&["send", "--profile", "w"]);
    sandbox.run(&["daemon", "--until-idle"]);
    assert!(sandbox.ok(&["why", "1"]).contains("OPTIONAL has no value, since secrets.env: line 2"));
}
