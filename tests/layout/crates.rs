//! Which crates may use which.

use std::collections::BTreeSet;
use std::process::Command;

/// Each crate with those that it may use. It may also name whatever those may use.
pub const MAY_USE: [(&str, &[&str]); 19] = [
    ("terminal", &[]),
    ("board", &["terminal"]),
    ("sys", &[]),
    ("logs", &["terminal"]),
    ("stores", &["board"]),
    ("dispatcher", &["board"]),
    ("profiles", &["board"]),
    ("workspaces", &["board", "sys"]),
    ("sandbox", &["profiles", "workspaces"]),
    ("keeper", &["logs", "dispatcher", "sandbox"]),
    ("outbound", &[]),
    ("forge", &["outbound", "profiles"]),
    ("home", &["keeper", "stores", "forge"]),
    ("driver", &["keeper"]),
    ("daemon", &["home", "driver"]),
    ("ops", &["home"]),
    ("web", &["ops"]),
    ("mcp", &["ops"]),
    ("cli", &["ops", "daemon", "web", "mcp"]),
];

fn allowed(name: &str) -> BTreeSet<&'static str> {
    let direct = MAY_USE.iter().filter(|(user, _)| *user == name).flat_map(|(_, used)| *used);
    direct.flat_map(|&used| allowed(used).into_iter().chain([used])).collect()
}

/// The names of all the packages that the crate in `folder` links, itself first.
fn linked(folder: &str) -> Vec<String> {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--offline", "--edges", "normal", "--prefix", "none"])
        .current_dir(drover_tests::repository().join(folder))
        .output()
        .unwrap_or_else(|error| panic!("cannot run cargo in {folder}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    tree.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect()
}

#[test]
fn each_crate_uses_only_those_below_it() {
    for (name, _) in MAY_USE {
        for used in linked(name).iter().skip(1).filter_map(|package| package.strip_prefix("drover-")) {
            assert!(allowed(name).contains(used), "`{name}` must not use `{used}`");
        }
    }
}

#[test]
fn board_links_no_database_runtime_or_system_calls() {
    for package in linked("board") {
        let forbidden = ["sqlite", "postgres", "tokio", "rustls", "nix", "rustix"];
        assert!(!forbidden.iter().any(|word| package.contains(word)), "`board` links `{package}`");
    }
}
