//! Input past a limit is refused by that limit's name, in bounded memory and without being read whole.

use std::io::Write;
use std::process::Stdio;

use drover_tests::{Outcome, Sandbox, binary};
use serde_json::json;

use crate::dispatch::assert_says;

const MIB: usize = 1 << 20;

/// Checks that a file is refused by a process that may not allocate more than 200 MiB.
#[track_caller]
fn assert_refused_in_little_memory(command: &str, content: &str, parts: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.write("plan", content);
    let mut shell = sandbox.program("/bin/sh");
    shell.args(["-c", &format!("ulimit -d 204800 && exec \"$0\" --json {command} plan")]).arg(binary());
    let refused = Outcome::from(shell.output().unwrap());
    assert_eq!(refused.code, 2, "{refused:?}");
    assert_says(&refused.stderr, &[&["limit_exceeded"], parts].concat());
    assert_eq!(sandbox.ok(&["events"]), "");
}

#[test]
fn one_task_past_a_million_is_refused_before_any_is_built() {
    for (start, row, end, place) in [
        ("", "{}\n", "", "line 1000001"),
        ("[", "{},\n", "{}]", "line 1000001"),
        ("", "[[task]]\n", "", "line 1000001"),
        ("title\n", "t\n", "", "row 1000002"),
    ] {
        let content = [start, &row.repeat(1_000_001), end].concat();
        assert_refused_in_little_memory("add --from", &content, &[place, "1000000 tasks"]);
    }
    let rows = "{}\n".repeat(900_000);
    assert_refused_in_little_memory("schedule add s --every 1h --from", &rows, &["line 1001", "1000 tasks"]);
}

#[test]
fn one_huge_task_is_refused_before_it_is_parsed() {
    let (title, ids) = ("t".repeat(17 * MIB), "1,".repeat(4 * MIB));
    for (content, limit) in [
        (format!(r#"{{"title":"{title}"}}"#), "16 MiB"),
        (format!("[[task]]\ntitle = '{title}'"), "16 MiB"),
        (format!("title\n\"{title}"), "16 MiB"),
        (format!(r#"{{"after":[{ids}1]}}"#), "100000 values"),
        (format!("[[task]]\nafter = [{ids}]"), "100000 values"),
        (format!("title;after\nt;{ids}"), "100000 values"),
    ] {
        assert_refused_in_little_memory("add --from", &content, &[limit]);
    }
}

#[test]
fn endless_stdin_is_read_no_further_than_the_limit() {
    let sandbox = Sandbox::new();
    sandbox.add(&["t"]);
    for (command, mebibytes) in [
        ("add --from -", 256),
        ("add t --body-file -", 4),
        ("add t --body-file /dev/stdin", 4),
        ("comment 1 -", 1),
        ("complete 1 -", 1),
        ("schedule import -", 1),
    ] {
        let mut command = sandbox.command(&command.split(' ').collect::<Vec<_>>());
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, chunk) = (child.stdin.take().unwrap(), vec![b'x'; MIB]);
        let taken = (0..300).take_while(|_| stdin.write_all(&chunk).is_ok()).count();
        drop(stdin);
        let refused = Outcome::from(child.wait_with_output().unwrap());
        assert!(refused.code == 2 && taken <= mebibytes + 1, "{command:?} took {taken} MiB: {refused:?}");
        assert_says(&refused.stderr, &[&format!("is {mebibytes} MiB")]);
    }
}

#[test]
fn nesting_is_refused_from_its_65th_level() {
    let sandbox = Sandbox::new();
    let nest = |levels| "[".repeat(levels) + &"]".repeat(levels);
    for (levels, code) in [(64, "invalid_input"), (65, "limit_exceeded")] {
        for content in [
            format!(r#"{{"after":{}}}"#, nest(levels - 1)),
            format!("[[task]]\nafter = {}", nest(levels)),
            format!("[[task]]\nenv{} = 1", ".a".repeat(levels - 1)),
        ] {
            sandbox.write("plan", content);
            sandbox.refused(&["add", "--from", "plan"], 2, code);
        }
    }
    for profile in [format!("args = {}", nest(65)), format!("env{} = 1", ".a".repeat(100_000))] {
        sandbox.profile("p", &profile);
        assert_says(&sandbox.refused(&["profiles", "--check"], 2, "invalid_settings"), &["64 levels"]);
    }
}

#[test]
fn thousand_files_are_taken_and_one_more_is_refused() {
    let sandbox = Sandbox::new();
    let row =
        |files| json!({"title": "t", "files": (0..files).map(|nth| format!("f{nth}")).collect::<Vec<_>>()});
    sandbox.write("plan", row(1001).to_string());
    assert_says(&sandbox.refused(&["add", "--from", "plan"], 2, "limit_exceeded"), &["line 1", "1000 files"]);
    sandbox.write("plan", row(1000).to_string());
    assert_eq!(sandbox.json(&["add", "--from", "plan"])[0]["files"].as_array().unwrap().len(), 1000);
}

#[test]
fn huge_or_endless_settings_are_refused_unread() {
    for name in ["profiles/p.toml", "drover.toml"] {
        let sandbox = Sandbox::with_own_board();
        let path = sandbox.write(sandbox.home.join(name), "");
        std::fs::File::create(&path).unwrap().set_len(1 << 36).unwrap();
        assert_says(&sandbox.refused(&["profiles", "--check"], 2, "invalid_settings"), &[name, "1 MiB"]);
        std::fs::remove_file(&path).unwrap();
        std::os::unix::fs::symlink("/dev/zero", &path).unwrap();
        assert_says(&sandbox.refused(&["profiles", "--check"], 2, "invalid_settings"), &["not a plain file"]);
    }
}

#[test]
fn crontab_with_too_many_jobs_or_variables_is_refused() {
    assert_refused_in_little_memory("schedule import", &"@daily true\n".repeat(1001), &["line 1001", "1000"]);
    let crontab = format!("A={}\n{}", "a".repeat(MIB / 2), "@daily true\n".repeat(1000));
    assert_refused_in_little_memory("schedule import", &crontab, &["line 1", "16 KiB"]);
}
