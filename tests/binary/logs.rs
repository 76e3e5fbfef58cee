//! Runs' output and workers' logs: complete, bounded, masked and readable.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use drover_tests::Sandbox;
use drover_tests::processes::{Signal, state};
use serde_json::{Value, json};

use crate::onlooker::{Background, PATIENT, add_all, one_running};

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

fn size_of(folder: &Path) -> u64 {
    files_in(folder).iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The start of a capped log, the number of bytes that it says were cut, and its end.
fn around_the_cut(log: &str) -> (&str, usize, &str) {
    let (start, rest) = log.split_once("\n[drover: ").unwrap();
    (start, rest.split_once(' ').unwrap().0.parse().unwrap(), rest.split_once("]\n").unwrap().1)
}

#[test]
fn hundred_megabytes_without_a_newline_take_bounded_memory_and_keep_both_ends() {
    let sandbox = Sandbox::new();
    sandbox.settings("[logs]\nmax_run_size = '1MiB'");
    let script = format!("printf START; head -c 100000000 /dev/zero; printf END; {PATIENT}");
    let [daemon, keeper, _] = one_running(&sandbox, &script, "");
    for pid in [daemon, keeper] {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        assert!(peak.parse::<u64>().unwrap() < 50_000, "{status}");
    }
    sandbox.write("go", "");
    assert!(sandbox.until_state("1", "done")["runs"][0]["summary"].as_str().unwrap().ends_with("END"));
    assert!(size_of(&sandbox.home.join("logs/runs")) <= 1 << 20);
    let log = sandbox.ok(&["logs", "1"]);
    let (start, cut, end) = around_the_cut(&log);
    assert!(start.starts_with("START") && end.ends_with("END"));
    assert_eq!(start.len() + cut + end.len(), 100_000_008);
}

#[test]
fn output_is_kept_byte_for_byte_and_its_json_is_valid() {
    let sandbox = Sandbox::new();
    one_running(&sandbox, &format!(r"printf 'a\377\000b\ncaf\303'; {PATIENT}; printf '\251\n'"), "");
    let raw = || sandbox.command(&["logs", "1"]).output().unwrap().stdout;
    sandbox.until("half a character is logged", || raw().ends_with(b"\xc3"));
    sandbox.write("go", "");
    assert_eq!(sandbox.until_state("1", "done")["runs"][0]["summary"], "a\u{fffd}\u{fffd}b\ncafé");
    assert_eq!(raw(), b"a\xff\0b\ncaf\xc3\xa9\n");
    let lines = json_lines(&sandbox.ok(&["logs", "1", "--json"]));
    assert_eq!(lines.iter().map(|line| &line["text"]).collect::<Vec<_>>(), ["a\u{fffd}\0b", "café"]);
}

#[test]
fn size_limits_hold_beside_an_endless_writer_and_a_thousand_short_runs() {
    let sandbox = Sandbox::new();
    sandbox.settings("[logs]\nmax_run_size = '64KiB'\nmax_total_size = '256KiB'");
    sandbox.profile("shell", "concurrency = 16");
    let script = r#"echo first; seq 50000; echo $$ > "$HOME/pid"; while :; do seq 5000; sleep 0.05; done"#;
    one_running(&sandbox, script, "");
    add_all(&sandbox, (0..1000).map(|_| json!({ "command": ["seq", "300"] })));
    sandbox.ok(&["wait", "1001", "--timeout", "3m"]);
    sandbox.until("the short runs are done", || sandbox.json(&["status"])["tasks"]["done"] == 1000);
    let runs = sandbox.home.join("logs/runs");
    sandbox.until("the logs fit", || size_of(&runs) <= 256 << 10);
    assert!(size_of(&runs.join("1")) <= 64 << 10);
    assert!(size_of(&sandbox.home.join("logs/workers")) <= 4 * (16 << 10));
    let log = sandbox.ok(&["logs", "1"]);
    assert!(log.starts_with("first\n1\n2\n") && log.contains("bytes were cut here"));
    assert_eq!(sandbox.ok(&["logs", "1001", "--tail", "1"]), "300\n");
    assert!(!runs.join("2").exists());
    match sandbox.database {
        // A shared board keeps the end of each log, which here is all of it.
        Some(_) => assert_eq!(sandbox.ok(&["logs", "2"]).lines().count(), 300),
        None => assert!(sandbox.run(&["logs", "2"]).stderr.contains("pruned")),
    }
}

#[test]
fn slow_reader_of_a_capped_log_still_gets_its_end_and_word_of_the_cut() {
    let sandbox = Sandbox::new();
    sandbox.settings("[logs]\nmax_run_size = '4MiB'");
    let flood = "head -c 6000000 /dev/zero";
    one_running(&sandbox, &format!("{flood}; echo; echo pause; {PATIENT}; {flood}"), "");
    sandbox.until("it has paused", || sandbox.ok(&["logs", "1", "--tail", "1"]) == "pause\n");
    // The log's start overfills the pipe, and its end is replaced while the reader waits there.
    let (mut pipe, end) = std::io::pipe().unwrap();
    let _reader = Background::start(sandbox.command(&["logs", "1"]).stdout(end));
    pipe.read_exact(&mut [0]).unwrap();
    sandbox.write("go", "");
    sandbox.until_state("1", "done");
    let rest = std::io::read_to_string(pipe).unwrap();
    assert!(rest.contains("bytes were cut here") && rest.ends_with("\npause\n"));
}

/// A shared board keeps the end of a log until its next round of `gc`, so there only the home can tell.
fn is_pruned(sandbox: &Sandbox, task: &str) -> bool {
    let run = &sandbox.show(task)["runs"][0]["id"];
    !sandbox.home.join(format!("logs/runs/{run}")).exists()
        && (sandbox.database.is_some() || sandbox.ok(&["logs", task]).is_empty())
}

#[test]
fn live_log_is_never_pruned_however_quiet() {
    let sandbox = Sandbox::new();
    sandbox.settings("[logs]\nmax_total_size = '1KiB'\nkeep = '1ms'");
    sandbox.worker("a", "echo quiet; await go", "");
    sandbox.worker("a-b", "seq 1000", "");
    let quiet = sandbox.add(&["quiet", "--profile", "a"]);
    for _restart in 0..2 {
        let daemon = sandbox.start();
        sandbox.until("it has written", || sandbox.ok(&["logs", &quiet]) == "quiet\n");
        let loud = sandbox.add(&["loud", "--profile", "a-b"]);
        sandbox.until_state(&loud, "done");
        sandbox.until("the finished log is pruned", || is_pruned(&sandbox, &loud));
        assert_eq!(sandbox.ok(&["logs", &quiet]), "quiet\n");
        let log = sandbox.ok(&["logs", "--worker", "a"]);
        assert!(log.contains("\"quiet\"") && !log.contains("\"loud\""), "{log}");
        sandbox.kill(daemon);
    }
}

#[test]
fn secret_is_masked_wherever_it_is_stored_and_files_are_private() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("KEY".into(), "hunter2-swordfish".into()));
    let script = r#"
        printf 'key: %s' "${KEY%-*}"; echo $$ > "$HOME/pid"; await go; echo "-${KEY#*-}"
        drover comment "it is $KEY"; drover heartbeat "using $KEY"; echo "bad $KEY" >&2; exit 1"#;
    one_running(&sandbox, script, "secrets = ['KEY']\nattempts = 1");
    sandbox.until("the first write is read", || sandbox.ok(&["logs", "1"]) == "key: ");
    let mut files = files_in(&sandbox.home);
    files.retain(|file| file.symlink_metadata().is_ok_and(|file| file.is_file()));
    for file in files.iter().filter(|file| !file.starts_with(sandbox.home.join("profiles"))) {
        let mode = file.metadata().map_or(0o600, |file| file.permissions().mode() & 0o777);
        assert_eq!(mode, 0o600, "{}", file.display());
    }
    sandbox.write("go", "");
    assert_eq!(sandbox.until_state("1", "blocked")["comments"][0]["text"], "it is ***");
    assert_eq!(sandbox.ok(&["logs", "1"]), "key: ***\nbad ***\n");
    sandbox.ok(&["stop"]);
    for file in files_in(&sandbox.home).iter().filter(|file| !file.is_symlink()) {
        let bytes = fs::read(file).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"), "{}", file.display());
    }
}

#[test]
fn follow_waits_for_the_run_prints_as_it_goes_and_ends_with_it() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "echo one; await go; echo two >&2", "");
    let task = sandbox.add(&["work", "--profile", "w"]);
    let mut follower = Background::drover(&sandbox, &["logs", &task, "--follow"], "seen");
    sandbox.until_written("seen.err");
    sandbox.start();
    assert_eq!(sandbox.until_written("seen"), "one");
    sandbox.write("go", "");
    assert_eq!(follower.finish(&sandbox), Some(0));
    assert_eq!(sandbox.read("seen"), "one\ntwo\n");
}

#[test]
fn tail_since_timestamps_and_json_select_and_date_the_same_lines() {
    let sandbox = Sandbox::new();
    // Output that is read within 10 ms shares one time.
    one_running(&sandbox, &format!("echo one; {PATIENT}; sleep 0.02; printf 'two\\nthree'"), "");
    sandbox.until("the first line is read", || sandbox.ok(&["logs", "1"]) == "one\n");
    sandbox.write("go", "");
    sandbox.until_state("1", "done");
    let logs = |options: &[&str]| sandbox.ok(&[&["logs", "1"], options].concat());
    let tails = ["0", "1", "2", "9"].map(|lines| logs(&["--tail", lines]));
    assert_eq!(tails, ["", "three", "two\nthree", "one\ntwo\nthree"]);
    let lines = json_lines(&logs(&["--json"]));
    let [one, two, three] = [0, 1, 2].map(|line| lines[line]["at"].as_str().unwrap());
    assert!(one < two && two <= three);
    assert_eq!(logs(&["--timestamps"]), format!("{one} one\n{two} two\n{three} three"));
    let since = ["1h", two, "2999-01-01T00:00:00Z"].map(|since| logs(&["--since", since]));
    assert_eq!(since, ["one\ntwo\nthree", "two\nthree", ""]);

    sandbox.ok(&["stop"]);
    for source in [&["logs", "--worker", "w"][..], &["logs", "--daemon"]] {
        let logs = |options: &[&str]| sandbox.ok(&[source, options].concat());
        let all = logs(&[]);
        let last = all.lines().last().unwrap();
        assert_eq!(logs(&["--tail", "1"]), format!("{last}\n"));
        assert_eq!(
            (logs(&["--since", "1h"]), logs(&["--since", "2999-01-01T00:00:00Z"])),
            (all.clone(), String::new())
        );
        let (at, text) = last.split_once(' ').unwrap();
        assert_eq!(json_lines(&logs(&["--json", "--tail", "1"])), [json!({ "at": at, "text": text })]);
    }
}

#[test]
fn each_run_has_its_own_log() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", r#"echo "attempt $DROVER_ATTEMPT"; [ "$DROVER_ATTEMPT" = 2 ]"#, "backoff = '1ms'");
    sandbox.add(&["work", "--profile", "w"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(sandbox.ok(&["logs", "1"]), "attempt 2\n");
    assert_eq!(sandbox.ok(&["logs", "1", "--run", "1"]), "attempt 1\n");
    sandbox.refused(&["logs", "1", "--run", "3"], 3, "no_such_run");
    sandbox.refused(&["logs", &sandbox.add(&["--", "true"]), "--run", "1"], 3, "no_such_run");
}

#[test]
fn worker_log_has_no_hole_and_no_duplicate_across_daemon_kills() {
    let sandbox = Sandbox::new();
    let script = r#"echo $$ > "$HOME/pid"; until [ -e "$HOME/go" ]; do drover heartbeat $((beat += 1)); echo >> "$HOME/beats"; sleep 0.02; done"#;
    let [mut daemon, ..] = one_running(&sandbox, script, "");
    let more_beats = || {
        let before = sandbox.read("beats").len();
        sandbox.until("it has beaten", || sandbox.read("beats").len() >= before + 3);
    };
    for _ in 0..3 {
        more_beats();
        sandbox.kill(daemon);
        more_beats();
        daemon = sandbox.start();
    }
    sandbox.write("go", "");
    sandbox.until_state("1", "done");
    sandbox.ok(&["stop"]);
    // The file is read as it lies, since `logs` would bring it up to date.
    let log = sandbox.read(sandbox.home.join("logs/workers/w.log"));
    let seq = |line: &str| line.split(' ').nth(1).unwrap()["seq=".len()..].parse::<u64>().unwrap();
    let all: Vec<u64> = log.lines().map(seq).collect();
    assert!(all.is_sorted_by(|earlier, later| earlier < later), "{log}");
    let of_run: Vec<u64> = log.lines().filter(|line| line.contains(" run=1 ")).map(seq).collect();
    let events = sandbox.events();
    let expected =
        events.iter().filter(|event| event["run"] == 1).map(|event| event["seq"].as_u64().unwrap());
    assert_eq!(of_run, expected.collect::<Vec<_>>());
    assert_eq!(log.matches(" heartbeat: ").count(), sandbox.read("beats").len());
    assert_eq!(log.matches(" daemon_started: ").count(), 4);
}

#[test]
fn follower_that_falls_two_rotations_behind_misses_nothing_that_is_kept() {
    let sandbox = Sandbox::new();
    let log = sandbox.write(sandbox.home.join("logs/daemon.log"), "one\n");
    let follower = Background::drover(&sandbox, &["logs", "--daemon", "--follow"], "seen");
    sandbox.until_written("seen");
    sandbox.signal(follower.pid(), Signal::STOP);
    sandbox.until("it is stopped", || state(follower.pid()) == Some('T'));
    for line in ["two\n", "three\n"] {
        fs::rename(&log, log.with_added_extension("1")).unwrap();
        sandbox.write(&log, line);
    }
    sandbox.signal(follower.pid(), Signal::CONT);
    sandbox.until("it has caught up", || sandbox.read("seen").contains("three"));
    assert_eq!(sandbox.read("seen"), "one\ntwo\nthree\n");
}

#[test]
fn reader_stopped_while_it_updates_the_worker_logs_holds_up_neither_pruning_nor_stop() {
    let sandbox = Sandbox::new();
    sandbox.settings("[logs]\nkeep = '1ms'");
    sandbox.ok(&["logs", "--worker", "shell"]);
    // This is the lock that `logs --worker` would hold if Ctrl-Z caught it at the wrong moment.
    let cursor = File::open(sandbox.home.join("state/logged")).unwrap();
    cursor.lock().unwrap();
    sandbox.start();
    let task = sandbox.add(&["--", "echo", "hello"]);
    sandbox.until_state(&task, "done");
    sandbox.until("its log is pruned", || is_pruned(&sandbox, &task));
    sandbox.ok(&["stop", "--timeout", "60s"]);
    cursor.unlock().unwrap();
    assert_eq!(sandbox.ok(&["logs", "--worker", "shell"]).matches(" submitted: hello").count(), 1);
}
