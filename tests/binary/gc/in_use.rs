//! A workspace stays while somebody is at work in it.

use drover_tests::Sandbox;

use super::{clear, fates};
use crate::repository::{add, sh, with_repository};

#[test]
fn workspace_stays_while_a_process_is_in_it_or_has_a_file_of_it() {
    let sandbox = with_repository();
    sandbox.worker("plain", "mkdir deep; touch deep/notes; cp /bin/sh program", "");
    add(&sandbox, "true", &[]);
    (0..3).for_each(|_| drop(sandbox.add(&["work", "--profile", "plain"])));
    sandbox.ok(&["daemon", "--until-idle"]);
    let stay = "echo > ~/ready-$0; read never";
    let scripts = [
        format!("cd home/work/1.repo; {stay}"),
        format!("exec 3< home/work/2/deep/notes; {stay}"),
        format!("exec home/work/3/program -c '{stay}' $0"),
    ];
    let start = |(nth, script): (usize, &String)| {
        let mut user = sandbox.program("sh");
        let user =
            user.args(["-c", script, &nth.to_string()]).stdin(std::process::Stdio::piped()).spawn().unwrap();
        sandbox.until_written(&format!("ready-{nth}"));
        user
    };
    let users: Vec<_> = scripts.iter().enumerate().map(start).collect();
    assert_eq!(clear(&sandbox), ["1.repo in_use", "2 in_use", "3 in_use", "4 removed"]);
    let said = sandbox.ok(&["gc", "--workspaces", "0"]);
    assert!(said.contains(&format!("1.repo: pid {} is using it", users[0].id())), "{said}");
    users.into_iter().for_each(|mut user| drop(user.wait()));
    assert_eq!(clear(&sandbox), ["1.repo removed", "2 removed", "3 removed"]);
}

#[test]
fn workspace_stays_while_any_file_in_it_has_changed_within_the_retention_time() {
    let sandbox = with_repository();
    (0..3)
        .for_each(|_| drop(add(&sandbox, "mkdir -p ignored/deep; touch ignored/deep/a ignored/deep/b", &[])));
    sandbox.ok(&["daemon", "--until-idle"]);
    backdate(&sandbox);
    sh(&sandbox, "cd home/work; echo edit >> 1.repo/ignored/deep/a; rm 2.repo/ignored/deep/a");
    assert_eq!(fates(&sandbox.json(&["gc"])), ["1.repo recent", "2.repo recent", "3.repo removed"]);
}

/// Makes every task and workspace look years old.
pub(super) fn backdate(sandbox: &Sandbox) {
    for task in sandbox.json(&["list", "--all"]).as_array().unwrap() {
        let at = task["finished_at"].as_str().unwrap();
        sandbox.tamper(&format!("UPDATE tasks SET doc = replace(doc, '{at}', '2001-01-01T00:00:00.000Z')"));
    }
    sh(sandbox, "find home/work -exec touch -t 200101010000 {} +");
}
