//! Shows that the simulation can fail: each rule here is broken in turn, in a copy of the source.

use std::fs;
use std::process::Command;

use drover_tests::repository;

struct Mutation {
    rule: &'static str,
    file: &'static str,
    sound: &'static str,
    broken: &'static str,
    /// The promise that the oracle must name.
    caught_as: &'static str,
}

const MUTATIONS: [Mutation; 10] = [
    Mutation {
        rule: "a token must match its run",
        file: "board/src/rules/actor.rs",
        sound: "run.token == *token",
        broken: "true",
        caught_as: "tokens:",
    },
    Mutation {
        rule: "an ended run's token is refused",
        file: "board/src/rules/actor.rs",
        sound: "run.require_live()?;",
        broken: "",
        caught_as: "tokens:",
    },
    Mutation {
        rule: "the seat is held until the exit",
        file: "board/src/rules/ending.rs",
        sound: "if run.seat == Seat::Parked {",
        broken: "if true {",
        caught_as: "seats:",
    },
    Mutation {
        rule: "failures are counted",
        file: "board/src/rules/ending.rs",
        sound: "task.failures += 1;",
        broken: "task.failures = 1;",
        caught_as: "failures:",
    },
    Mutation {
        rule: "locks are freed",
        file: "board/src/rules/ending.rs",
        sound: "self.free_locks(run, task)?;",
        broken: "",
        caught_as: "locks:",
    },
    Mutation {
        rule: "prerequisites gate a task",
        file: "board/src/rules/publish.rs",
        sound: "unmet += u32::from(state != TaskState::Done);",
        broken: "unmet += u32::from(state == TaskState::Waiting);",
        caught_as: "prerequisites:",
    },
    Mutation {
        rule: "a result waits for its check",
        file: "board/src/rules/checks.rs",
        sound: "run.limits.verify.is_none()",
        broken: "run.limits.verify.is_none() || run.pulled",
        caught_as: "verify:",
    },
    Mutation {
        rule: "a host's lease outlasts its workers",
        file: "board/src/host.rs",
        sound: "self.plus_steps(5)",
        broken: "self.plus_steps(0)",
        caught_as: "hosts:",
    },
    Mutation {
        rule: "a daemon watches a lease for its whole length before reclaiming",
        file: "board/src/rules/lost_hosts.rs",
        sound: ".max(watched_enough_at)",
        broken: "",
        caught_as: "hosts:",
    },
    Mutation {
        rule: "a pool's seats are shared",
        file: "dispatcher/src/capacity.rs",
        sound: "self.whole) >= seats",
        broken: "self.whole) > seats",
        caught_as: "pools:",
    },
];

#[test]
fn each_mutation_still_has_its_one_place_in_the_source() {
    for Mutation { file, sound, .. } in MUTATIONS {
        assert_eq!(
            fs::read_to_string(repository().join(file)).unwrap().matches(sound).count(),
            1,
            "`{sound}` in {file}"
        );
    }
}

#[test]
#[ignore = "it builds the board once for each: cargo test --test simulation -- --ignored --nocapture broken"]
fn each_broken_rule_is_caught() {
    let copy = repository().join("target/mutations");
    let _ = fs::remove_dir_all(copy.join("source"));
    fs::create_dir_all(copy.join("source")).unwrap();
    let entries = fs::read_dir(repository()).unwrap().map(|entry| entry.unwrap().path());
    let sources = entries.filter(|path| !path.ends_with("target") && !path.ends_with(".git"));
    assert!(Command::new("cp").arg("-r").args(sources).arg(copy.join("source")).status().unwrap().success());

    for Mutation { rule, file, sound, broken, caught_as } in MUTATIONS {
        let path = copy.join("source").join(file);
        let original = fs::read_to_string(&path).unwrap();
        fs::write(&path, original.replace(sound, broken)).unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(copy.join("source")).env("CARGO_TARGET_DIR", copy.join("target"));
        let output = cargo
            .args(["test", "-p", "drover-tests", "--test", "simulation", "fixed_seeds"])
            .output()
            .unwrap();
        fs::write(&path, original).unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        let verdict = said.lines().find(|line| line.contains(caught_as)).filter(|_| !output.status.success());
        println!(
            "{rule}: {}",
            verdict.unwrap_or_else(|| panic!(
                "breaking \"{rule}\" went unnoticed:\n{said}\n{}",
                String::from_utf8_lossy(&output.stderr)
            ))
        );
    }
}
