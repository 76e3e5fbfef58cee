//! No commit goes with a workspace, wherever git keeps it, and whatever the user's git settings are.

use drover_tests::Sandbox;

use super::{clear, fates};
use crate::repository::{add, sh, with_repository};

/// `lone` makes a commit that no other is the same as, and `forget` empties the reflogs of this checkout.
const TOOLS: &str = r#"
    lone() { git commit -q --allow-empty -m "lone in $PWD $1"; }
    loose() { git commit-tree -p HEAD -m "loose in $PWD" 'HEAD^{tree}'; }
    forget() { git reflog expire --expire=all HEAD "$@"; git update-ref -d ORIG_HEAD; }"#;

const ODD_SETTINGS: &str = "
    for setting in grep.patternType=perl status.showUntrackedFiles=no diff.ignoreSubmodules=all color.ui=always \
        color.branch=always log.showSignature=true log.date=relative log.decorate=full format.pretty=oneline \
        core.quotePath=true core.abbrev=4 status.branch=true status.short=true column.ui=always \
        safe.bareRepository=explicit i18n.logOutputEncoding=UTF-16
    do git config --global ${setting%=*} ${setting#*=}; done";

/// Runs one task for each case, then does its work in its worktree, and checks what `gc` makes of it.
#[track_caller]
fn judge(sandbox: &Sandbox, cases: &[(&str, &str)]) {
    let tasks: Vec<String> = cases.iter().map(|_| add(sandbox, "true", &[])).collect();
    sandbox.ok(&["daemon", "--until-idle"]);
    for (task, (work, _)) in tasks.iter().zip(cases) {
        sh(sandbox, &format!("{TOOLS}; cd home/work/{task}.repo; own=drover/{task}; {work}"));
    }
    sh(sandbox, ODD_SETTINGS);
    let report = sandbox.json(&["gc", "--workspaces", "0"]);
    let found = fates(&report);
    for (task, (work, fate)) in tasks.iter().zip(cases) {
        assert!(found.contains(&format!("{task}.repo {fate}")), "not {fate}: {task}: {work}\n{report:#}");
        assert_eq!(sandbox.home.join(format!("work/{task}.repo")).exists(), *fate != "removed");
    }
}

#[test]
fn commit_that_only_a_worktrees_own_references_or_reflogs_have_keeps_it() {
    let sandbox = with_repository();
    judge(
        &sandbox,
        &[
            ("git switch -q --detach; lone; git switch -q $own", "unmerged"),
            ("lone; git reset -q --hard main; forget", "unmerged"),
            ("lone; git reset -q --hard main; git reflog expire --expire=all HEAD $own", "unmerged"),
            ("git switch -qc side; lone; git switch -q $own; git branch -qD side", "unmerged"),
            ("lone; git commit -q --amend --allow-empty -m better; git branch merged", "unmerged"),
            ("git update-ref refs/worktree/mine $(loose)", "unmerged"),
            ("git update-ref refs/bisect/bad $(loose)", "unmerged"),
            (
                "git update-ref --create-reflog refs/worktree/x $(loose); git update-ref refs/worktree/x main",
                "unmerged",
            ),
            ("lone; git replace HEAD main", "unmerged"),
            ("git switch -q --detach; lone; git tag saved; git switch -q $own", "removed"),
            ("lone; git reset -q --hard main; forget $own", "removed"),
            ("echo edit > file; git stash -q", "removed"),
        ],
    );
    assert_eq!(sh(&sandbox, "git -C repo show stash:file"), "edit");
}

#[test]
fn operation_under_way_keeps_a_clean_worktree() {
    judge(
        &with_repository(),
        &[
            ("echo edit > file; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi --autostash HEAD", "dirty"),
            ("git merge -q --no-ff --no-commit $(loose)", "dirty"),
            ("git bisect start", "dirty"),
            ("git bisect start; git bisect reset", "removed"),
        ],
    );
}

#[test]
fn base_that_no_other_branch_has_any_more_keeps_the_worktree() {
    let sandbox = with_repository();
    sh(&sandbox, "cd repo; git branch feature $(git commit-tree -p main -m feature 'main^{tree}')");
    add(&sandbox, "true", &["--base", "feature"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    sh(&sandbox, "git -C repo branch -m feature drover/other");
    assert_eq!(fates(&sandbox.json(&["gc", "--workspaces", "0", "--dry-run"])), ["1.repo removed"]);
    sh(&sandbox, "git -C repo branch -D drover/other");
    assert_eq!(clear(&sandbox), ["1.repo unmerged"]);
}

#[test]
fn nested_repository_keeps_a_worktree_for_any_commit_that_no_remote_has() {
    let sandbox = with_repository();
    let old_tag =
        "git tag old $(GIT_COMMITTER_DATE=2001-01-01T00:00:00Z git commit-tree -m old 'main^{tree}')";
    sh(&sandbox, &format!("git clone -q repo origin; cd origin; {old_tag}"));
    let cloned = |work| format!("git clone -q ~/origin ignored; cd ignored; {work}");
    judge(
        &sandbox,
        &[
            (&cloned("true"), "removed"),
            (&cloned("git checkout -q old"), "removed"),
            (&cloned("git switch -qc pushed; lone; git push -q origin pushed"), "removed"),
            (&cloned("lone; git reset -q --hard origin/main"), "unmerged"),
            (&cloned("git tag new $(loose)"), "unmerged"),
            (&cloned("git notes add -m remark"), "unmerged"),
            (&cloned("lone; git fetch -q . main"), "unmerged"),
            (&cloned("git worktree add -q --detach ~/elsewhere; cd ~/elsewhere; lone"), "unmerged"),
            (&cloned("touch new"), "untracked"),
            (&cloned("echo damaged > .git/HEAD"), "failed"),
            ("git clone -q ~/origin ~/gone; git clone -q ~/gone ignored; rm -rf ~/gone", "unmerged"),
            ("git init -q ignored", "removed"),
            (
                "git worktree add -q --detach ignored; cd ignored; lone; git checkout -q --detach main",
                "unmerged",
            ),
            ("git worktree add -q --detach ignored", "removed"),
        ],
    );
}

#[test]
fn submodule_keeps_a_worktree_only_for_what_is_nowhere_else() {
    let sandbox = with_repository();
    sh(
        &sandbox,
        "git config --global protocol.file.allow always; git clone -q repo inner; git clone -q repo library
        cd library; git submodule -q add ~/inner inner; git commit -qm inner
        cd ../repo; git submodule -q add ~/library deep/library; git submodule -q update --init --recursive
        git commit -qm library",
    );
    let within =
        |path, work| format!("git submodule -q update --init --recursive; top=$PWD; cd {path}; {work}");
    let left = "git switch -q --detach; lone; git checkout -q 'HEAD~'";
    judge(
        &sandbox,
        &[
            (&within(".", "true"), "removed"),
            (&within(".", "git submodule -q deinit --all"), "removed"),
            (&within("deep/library", left), "unmerged"),
            (&within("deep/library/inner", left), "unmerged"),
            (
                &within("deep/library", "git branch mine $(loose); cd $top; git submodule -q deinit --all"),
                "unmerged",
            ),
            (&within("deep/library", "echo edit > file; git stash -q"), "unmerged"),
            (&within("deep/library", "git branch x $(loose); git push -q ~/repo/deep/library x"), "removed"),
            (&within("deep/library/inner", "touch new"), "untracked"),
            (&within(".", "git submodule -q deinit --all; touch deep/library/notes"), "untracked"),
        ],
    );
}

#[test]
fn worktree_that_git_cannot_read_is_kept() {
    judge(
        &with_repository(),
        &[
            ("echo damaged > $(git rev-parse --git-path index)", "failed"),
            ("echo 'gitdir: /nowhere' > .git", "failed"),
            ("true", "removed"),
        ],
    );
}

#[test]
fn worktree_of_a_moved_repository_goes_once_git_has_repaired_it() {
    let sandbox = with_repository();
    add(&sandbox, "true", &[]);
    sandbox.ok(&["daemon", "--until-idle"]);
    sh(&sandbox, "mv repo moved");
    assert_eq!(clear(&sandbox), ["1.repo failed"]);
    sh(&sandbox, "git -C moved worktree repair");
    assert_eq!(clear(&sandbox), ["1.repo removed"]);
    assert_eq!(sh(&sandbox, "git -C moved branch --format='%(refname:short)'"), "main");
}
