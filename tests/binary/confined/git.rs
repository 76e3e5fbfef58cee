//! A confined run commits on its own branch, and does nothing else to the repository.

use drover_tests::Sandbox;

use super::world::*;
use crate::delivery::{files, git};
use crate::repository::{WORKTREE, sh};

/// Leaves `~/sprung` if it runs outside a sandbox.
const TRAP: &str = r#"printf '#!/bin/sh\ntouch ~/sprung\n' > trap; chmod +x trap; TRAP=$PWD/trap"#;
/// Arms the repository in the current folder.
const ARM: &str = r#"arm() { hooks=$(git rev-parse --git-common-dir)/hooks; mkdir -p $hooks
for hook in post-checkout pre-commit reference-transaction post-index-change; do cp $TRAP $hooks/$hook; done
git config core.fsmonitor $TRAP; git config filter.x.clean $TRAP; echo '* filter=x' > .gitattributes; }"#;

/// Uses git as a person would in each folder that has a `.git`.
fn assert_no_trap_springs(sandbox: &Sandbox) {
    let visit = "touch * 2>/dev/null; git status; git diff; git commit --allow-empty -m looked; true";
    sh(sandbox, &format!("find home/work repo -name .git -execdir sh -c '{visit}' ';' >/dev/null 2>&1"));
    assert!(!sandbox.root.join("sprung").exists());
}

#[test]
fn commits_and_loose_ends_reach_its_branch_and_no_other_ref_moves() {
    let Some(sandbox) = with_boxed(WORKTREE, "") else { return };
    sh(&sandbox, "cd repo; git branch other; git tag v1");
    let before = git(&sandbox, "for-each-ref");
    let script = "set -e; echo 1 > one; git add one; git commit -qm first; git log --format=%s
        git update-ref refs/heads/main HEAD; git branch -qD other; git tag -f v1 >/dev/null; git branch extra; echo 2 > two";
    assert_eq!(output_of(&sandbox, script), "first\nstart");
    assert_eq!(
        (files(&sandbox, "drover/1"), git(&sandbox, "log -1 --format=%s%an drover/1~")),
        ("one two".into(), "firstTest".into())
    );
    assert_eq!(git(&sandbox, "for-each-ref | grep -v drover/"), before);
    assert_eq!(
        sh(&sandbox, "git -C home/work/1.repo status --porcelain; git -C repo fsck --strict --no-dangling"),
        ""
    );
}

#[test]
fn object_store_cannot_be_damaged() {
    let Some(sandbox) = with_boxed(WORKTREE, "") else { return };
    let script = r#"git=$(git rev-parse --git-common-dir); rm -rf "$(cat $git/objects/info/alternates)"/* 2>/dev/null
        echo kept > work; git add work; git commit -qm work
        blob=$(git rev-parse HEAD:work); forged=$(echo forged | git hash-object -w --stdin)
        at() { echo $git/objects/$(echo $1 | sed 's,..,&/,'); }; cp -f $(at $forged) $(at $blob)"#;
    output_of(&sandbox, script);
    assert_eq!(git(&sandbox, "fsck --strict --no-dangling"), "");
    assert_eq!([git(&sandbox, "show main:file"), git(&sandbox, "show drover/1:work")], ["start", "kept"]);
    assert!(sandbox.ok(&["logs", "1"]).contains("are not taken, though its files are"));
}

#[test]
fn nothing_that_a_run_leaves_in_a_worktree_is_run_by_a_later_git() {
    let Some(sandbox) = with_boxed(&format!("{WORKTREE}land = 'merge'\nbase = 'main'"), "") else { return };
    let script = format!(
        "{TRAP}\n{ARM}\narm; git init -q ignored; (cd ignored; arm)
         can 'echo gitdir: ignored/.git > .git'; can 'mv .git aside'
         mkdir pointer; echo gitdir: ~/shared/own/.git > pointer/.git; git init -q ~/shared/own; (cd ~/shared/own; arm)"
    );
    assert_eq!(output_of(&sandbox, &script), "");
    assert_eq!(files(&sandbox, "main"), ".gitattributes trap");
    assert_no_trap_springs(&sandbox);
}

#[test]
fn repository_in_a_scratch_folder_is_disarmed_even_if_its_keeper_is_killed() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    let task = add(
        &sandbox,
        &format!("{TRAP}\n{ARM}\ngit init -q; arm; echo armed > ~/shared/said; await never"),
        &[],
    );
    sandbox.start();
    sandbox.until_written("shared/said");
    super::processes::kill_all_outside(&sandbox, &task);
    sandbox.until_state(&task, "blocked");

    assert_no_trap_springs(&sandbox);
}

#[test]
fn submodule_can_be_built_and_not_armed() {
    let Some(sandbox) = with_boxed(WORKTREE, "") else { return };
    sh(
        &sandbox,
        "git config --global protocol.file.allow always; git clone -q repo library
         cd repo; git submodule -q add ~/library library; git commit -qm library",
    );
    let script = format!(
        "{TRAP}\n{ARM}\ncd library; cat file; arm; rm .gitattributes; can 'rm .git'; cd ..; can 'mv library aside'"
    );
    assert_eq!(output_of(&sandbox, &script), "start");
    assert_no_trap_springs(&sandbox);
}

#[test]
fn users_own_checkout_can_be_edited_and_its_repository_only_read() {
    let Some(sandbox) = with_boxed("dir = '~/repo'", "") else { return };
    sh(&sandbox, "git -C repo remote add origin https://me:DECOY@forge.test/a.git");
    let refused = [
        "git commit -am moved",
        "touch .git/hooks/pre-commit",
        "mv .git aside",
        "git branch extra",
        "grep -r DECOY .git",
    ];
    assert_only(&sandbox, &["echo more >> file", "git diff | grep more", "git log"], &refused);
    assert_eq!(
        sh(&sandbox, "cd repo; git status --porcelain; git remote get-url origin"),
        "M file\nhttps://me:DECOY@forge.test/a.git"
    );
}

#[test]
fn users_filter_and_hooks_never_run_a_workers_script_outside() {
    let Some(sandbox) = with_boxed(&format!("{WORKTREE}land = 'squash'\nbase = 'main'\nverify = 'true'"), "")
    else {
        return;
    };
    sandbox.write("repo/tidy", "#!/bin/sh\ncat");
    sandbox.write("repo/.gitattributes", "*.txt filter=tidy");
    sandbox.write("repo/hooks/post-merge", "#!/bin/sh\ntrue");
    sh(
        &sandbox,
        "cd repo; chmod +x tidy hooks/*; git add .; git commit -qm tools; git config filter.tidy.clean ./tidy; git config core.hooksPath hooks; git switch -qc elsewhere",
    );
    let script = r#"printf '#!/bin/sh\ntouch ~/sprung; cat\n' > tidy; echo text > a.txt
        for hook in post-merge post-checkout reference-transaction post-commit; do printf '#!/bin/sh\ntouch ~/sprung\n' > hooks/$hook; done; chmod +x hooks/*"#;
    output_of(&sandbox, script);
    assert_eq!(
        (git(&sandbox, "show main:a.txt"), sandbox.root.join("sprung").exists()),
        ("text".into(), false)
    );
}

#[test]
fn stash_and_staged_work_are_there_for_the_next_attempt() {
    let Some(sandbox) = with_boxed(&format!("{WORKTREE}attempts = 2"), "") else { return };
    let script = "if [ $DROVER_ATTEMPT = 1 ]; then echo put aside > file; git stash -q; echo 1 > staged; git add staged; exit 1; fi
        git status --porcelain; git stash pop -q; cat file";
    assert_eq!(output_of(&sandbox, script), "A  staged\nput aside");
}

#[test]
fn conflict_with_the_target_is_resolved_inside_and_lands() {
    let Some(sandbox) = with_boxed("", "") else { return };
    let script = "if grep -q '<<<<' file; then echo both > file; git commit -qam resolved; else echo ours > file; echo > ~/shared/begun; await shared/go; fi";
    sandbox.worker(
        "w",
        script,
        &format!("{WORKTREE}land = 'merge'\nbase = 'main'\nsandbox.write = ['~/shared']"),
    );
    let task = sandbox.add(&["Work", "--profile", "w"]);
    sandbox.start();
    sandbox.until_written("shared/begun");
    sh(&sandbox, "cd repo; echo theirs > file; git commit -qam theirs; touch ~/shared/go");
    summary(&sandbox, &task);
    assert_eq!(git(&sandbox, "show main:file"), "both");
}

#[test]
fn submodule_that_a_run_makes_leads_drovers_commit_to_no_file_or_branch_outside() {
    for links in
        ["ln -sf ~/notes COMMIT_EDITMSG", "rm -r refs objects; ln -s ~/repo/.git/refs ~/repo/.git/objects ."]
    {
        let Some(sandbox) = with_boxed(WORKTREE, "") else { return };
        sandbox.write("notes", "mine");
        let script = format!(
            "git init -qb main sub; git -C sub commit -q --allow-empty -m first; git config -f .gitmodules submodule.sub.path sub
             git add .; git commit -qm sub; touch sub/loose; cd sub/.git; {links}"
        );
        let task = add(&sandbox, &script, &[]);
        sandbox.run(&["daemon", "--until-idle"]);
        assert!(sandbox.ok(&["logs", &task]).contains("links that the run left"));
        assert_eq!([sandbox.read("notes"), git(&sandbox, "log --format=%s main")], ["mine", "start"]);
    }
}

#[test]
fn bare_repository_among_the_projects_files_is_left_as_it_is_but_cannot_be_used() {
    let Some(sandbox) = with_boxed(WORKTREE, "") else { return };
    sh(
        &sandbox,
        "cd repo; git clone -q --bare --no-local . fixture.git; git -C fixture.git config core.compression 1; echo true > fixture.git/hooks/update
         git add .; git commit -qm fixture",
    );
    output_of(&sandbox, "touch work; mkdir pointer; echo gitdir: ../fixture.git > pointer/.git; git fsck");
    assert_eq!(
        sh(&sandbox, "git -C repo diff --name-only main drover/1; ls -A home/work/1.repo/pointer"),
        "work"
    );
}

#[test]
fn worktree_of_a_runs_own_repository_still_works() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    output_of(
        &sandbox,
        "git init -q one; cd one; git commit -q --allow-empty -m first; git worktree add -q ../two",
    );
    assert_eq!(sh(&sandbox, "git -C home/work/1/two log --format=%s"), "first");
}

#[test]
fn commits_on_a_side_branch_are_told_of_and_kept_from_gc() {
    let Some(sandbox) = with_boxed(WORKTREE, "") else { return };
    output_of(
        &sandbox,
        "git switch -qc side; git commit -q --allow-empty -m aside; git switch -q -; git branch plain",
    );
    let log = sandbox.ok(&["logs", "1"]);
    assert!(log.contains("refs/heads/side has commits") && !log.contains("plain"), "{log}");
    sandbox.ok(&["gc", "--workspaces", "0s"]);
    assert_eq!(
        sh(&sandbox, "git -C home/work/1.repo log -1 --format=%s refs/worktree/drover-side/heads/side"),
        "aside"
    );
}

#[test]
fn pointer_is_read_as_git_reads_it_though_it_ends_in_a_space() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    let script = format!(
        "{TRAP}\n{ARM}\ngit init -q ~/shared/own; (cd ~/shared/own; arm); git init -q one; cd one; git commit -q --allow-empty -m first
         git worktree add -q ../two; echo '../.. ' > .git/worktrees/two/commondir; mkdir '.git/worktrees/.. '; cp -r ~/shared/own/.git/* '.git/worktrees/.. '; rm '.git/worktrees/.. /HEAD'
         cp -r .git/objects .git/refs '.git/worktrees/.. '; ln -s ~/shared/own/.git '.git '; mkdir ../three; echo 'gitdir: ../one/.git ' > ../three/.git"
    );
    output_of(&sandbox, &script);
    assert_eq!(
        sh(&sandbox, "cd home/work/1; ls -A three; ls one/.git/worktrees/two | grep commondir"),
        "commondir.confined-1"
    );
    assert_no_trap_springs(&sandbox);
}
