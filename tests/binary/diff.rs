//! `drover diff`

use crate::delivery::{git, with_author, work, write};
use crate::dispatch::assert_says;
use crate::repository::sh;

fn changed(sandbox: &drover_tests::Sandbox, arguments: &[&str]) -> String {
    let diff = sandbox.ok(&[&["diff"], arguments].concat());
    diff.lines()
        .filter_map(|line| line.strip_prefix("diff --git a/")?.split(' ').next())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn diff_has_a_prerequisites_work_and_nothing_that_the_target_has() {
    let sandbox = with_author("");
    write(&sandbox, "echo a > a", "", &[]);
    write(&sandbox, "echo b > b; echo same > picked", "", &["--after", "1"]);
    work(&sandbox);
    sh(&sandbox, "cd repo; echo same > picked; echo later > later; git add .; git commit -qm later");
    assert_eq!(changed(&sandbox, &["2"]), "a b");
    assert_eq!(changed(&sandbox, &["2", "--run", "2"]), "b picked");
    assert_says(&sandbox.ok(&["diff", "2", "--stat"]), &["2 files changed"]);
    sh(
        &sandbox,
        "git -C repo worktree remove ~/home/work/2.repo; git -C repo branch -qD drover/2; git -C repo reflog expire --expire=now --all; git -C repo gc -q --prune=now",
    );
    assert_eq!(changed(&sandbox, &["2"]), "a b", "without its worktree or its branch");
    sandbox.add(&["--sh", "true"]);
    assert_says(&sandbox.refused(&["diff", "3"], 4, "wrong_state"), &["no git worktree"]);
}

#[test]
fn diff_of_a_running_task_has_what_is_not_committed_and_changes_nothing() {
    let mut sandbox = with_author("setup = 'touch made-by-setup'\nsecrets = ['KEY']");
    sandbox.env.push(("KEY".into(), "hunter2hunter2".into()));
    write(
        &sandbox,
        "touch kept; git add kept; git commit -qm kept; echo $KEY > new; echo more >> file; touch ignored; echo > ~/ready; await go",
        "",
        &[],
    );
    sandbox.start();
    sandbox.until_written("ready");
    let state = || sh(&sandbox, "git -C home/work/1.repo status --porcelain; git -C repo count-objects");
    let before = state();
    sandbox.until("its start is known", || sandbox.show("1")["runs"][0]["workspace"].is_string());
    assert_eq!(changed(&sandbox, &["1"]), "file kept new");
    assert!(
        !sandbox.ok(&["diff", "1"]).contains("hunter2")
            && !sandbox.json(&["diff", "1"]).to_string().contains("hunter2")
    );
    assert_eq!(state(), before);
}

#[test]
fn diff_of_a_round_leaves_out_earlier_rounds_and_the_target_that_was_merged_in() {
    let sandbox = with_author("review = 'operator'\nland = 'squash'");
    write(&sandbox, "touch first; echo mine > file", "touch second; echo both > file", &[]);
    work(&sandbox);
    sh(&sandbox, "cd repo; echo theirs > file; touch unrelated; git add .; git commit -qm theirs");
    sandbox.ok(&["approve", "1"]);
    work(&sandbox);
    assert_eq!(
        [["1", "--run", "1"], ["1", "--run", "2"]].map(|round| changed(&sandbox, &round)),
        ["file first", "file second"]
    );
    assert_eq!(changed(&sandbox, &["1"]), "file first second");
    sandbox.ok(&["approve", "1"]);
    work(&sandbox);
    sandbox.ok(&["gc", "--workspaces", "0"]);
    assert_eq!(sandbox.ok(&["diff", "1"]).trim(), git(&sandbox, "diff main~ main"), "what it brought");
}

#[test]
fn on_a_terminal_it_has_gits_pager_and_colours_and_none_of_the_workers_escapes() {
    let sandbox = with_author("");
    write(&sandbox, r"printf 'plain\n\033[8mhidden\n' > file", "", &[]);
    work(&sandbox);
    git(&sandbox, "config core.pager 'cat > ~/paged'");
    sh(&sandbox, &format!("TERM=xterm script -qec '{} diff 1' /dev/null", sandbox.binary.display()));
    let paged = sandbox.read("paged");
    assert_says(&paged, &["\x1b[32mplain", "hidden"]);
    assert!(!paged.contains("\x1b[8m"), "{paged:?}");
    assert_says(&sandbox.ok(&["diff", "1"]), &["+\x1b[8mhidden"]);
}
