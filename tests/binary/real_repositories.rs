//! Worktrees of repositories that have submodules, git-crypt or Git LFS, or that have been moved.

use drover_tests::Sandbox;

use crate::repository::{COMMIT, WORKTREE, add, last_run, sh, with_repository};

const LOCAL: &str = "git -c protocol.file.allow=always";

/// `repo` has the submodule `lib`, which has the submodule `deep`.
fn with_submodules() -> Sandbox {
    let sandbox = with_repository();
    let script = format!(
        "for name in deep lib; do git init -qb main $name; echo $name > $name/code; git -C $name add .; git -C $name commit -qm start; done
        (cd lib; {LOCAL} submodule -q add ../deep deep; git commit -qm deep)
        cd repo; {LOCAL} submodule -q add ../lib lib; {LOCAL} submodule -q update --init --recursive; git commit -qm lib"
    );
    sh(&sandbox, &script);
    sandbox
}

/// The sandbox, if `program` is installed.
fn with_program(program: &str) -> Option<Sandbox> {
    let sandbox = with_repository();
    let installed = sandbox.program(program).arg("--version").output().is_ok();
    if !installed {
        drover_tests::skip(
            std::thread::current().name().unwrap_or_default(),
            &format!("{program} is not installed"),
        );
    }
    installed.then_some(sandbox)
}

#[test]
fn submodules_are_checked_out_though_their_remotes_are_out_of_reach() {
    let sandbox = with_submodules();
    let settings = sh(&sandbox, "mv lib gone; rm -rf deep; cat repo/.git/config");
    add(&sandbox, "cat lib/code lib/deep/code; git status --short; git -C lib remote get-url origin", &[]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(sandbox.show("1")["summary"], format!("lib\ndeep\n{}/lib", sandbox.root.display()));
    assert_eq!(sandbox.read("repo/.git/config").trim(), settings);
    assert_eq!(sandbox.json(&["gc", "--workspaces", "0"])["removed"][0]["task"], 1);
}

#[test]
fn submodule_that_the_repository_never_fetched_comes_from_its_url_unless_it_is_turned_off() {
    let sandbox = with_submodules();
    sh(&sandbox, "git clone -q --bare repo bare; git config --global protocol.file.allow always");
    add(&sandbox, "cat lib/deep/code", &["--dir", "bare"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(sandbox.show("1")["summary"], "deep");

    sh(&sandbox, "git -C bare config submodule.lib.active false");
    add(&sandbox, "rmdir lib && mkdir lib", &["--dir", "bare"]);
    sandbox.ok(&["daemon", "--until-idle"]);
}

#[test]
fn work_in_a_submodule_is_committed_and_reaches_a_dependent() {
    let sandbox = with_submodules();
    sandbox.profile("git", &format!("preset = 'shell'\nsetup = 'touch lib/built'\n{WORKTREE}"));
    add(&sandbox, "echo mended > lib/deep/code", &[]);
    add(&sandbox, "cat lib/deep/code; git -C lib ls-files built", &["--base", "task:1"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(sandbox.show("2")["summary"], "mended");
    assert_eq!(sandbox.read("repo/lib/deep/code"), "deep\n");
}

#[test]
fn submodule_that_a_merge_left_behind_is_not_committed_back() {
    let sandbox = with_submodules();
    sh(
        &sandbox,
        "cd repo; git branch old; git -C lib commit -q --allow-empty -m newer; git commit -qam bump",
    );
    add(&sandbox, "git merge -q main", &["--base", "old"]);
    sandbox.run(&["daemon", "--until-idle"]);
    assert!(last_run(&sandbox, "1")["detail"].as_str().unwrap().contains("git submodule update"));
    sh(&sandbox, "git -C repo diff --quiet main drover/1");
}

#[test]
fn git_crypt_files_are_plain_in_the_worktree_and_encrypted_in_the_commit() {
    let Some(mut sandbox) = with_program("git-crypt") else { return };
    sandbox.env.push(("KEY".into(), "s3cr3t-value".into()));
    sandbox.write("repo/.gitattributes", "private filter=git-crypt diff=git-crypt\n");
    sh(&sandbox, "cd repo; git-crypt init; echo plain > private; git add .; git commit -qm private");
    sandbox.profile("git", &format!("preset = 'shell'\nsecrets = ['KEY']\n{WORKTREE}"));
    add(&sandbox, "cat private file; git status --short; echo $KEY >> private", &[]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(sandbox.show("1")["summary"], "plain\nstart");
    let stored = sh(&sandbox, "git -C repo cat-file blob drover/1:private");
    assert!(stored.contains("GITCRYPT") && !stored.contains("s3cr3t"));
    sh(&sandbox, "git -C repo merge -q drover/1");
    assert_eq!(sandbox.read("repo/private"), "plain\ns3cr3t-value\n");
    assert_eq!(sandbox.json(&["gc", "--workspaces", "0"])["removed"][0]["task"], 1);
}

#[test]
fn lfs_files_are_whole_in_the_worktree_and_may_be_large() {
    let Some(sandbox) = with_program("git-lfs") else { return };
    sh(
        &sandbox,
        "cd repo; git lfs install; git lfs track '*.bin'; echo weights > a.bin; git add .; git commit -qm model",
    );
    add(&sandbox, "cat a.bin; truncate -s 51M b.bin", &["--file", "repo/b.bin"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(sandbox.show("1")["summary"], "weights");
    assert_eq!(last_run(&sandbox, "1")["changed"].as_array().unwrap().len(), 1);
    assert!(sh(&sandbox, "git -C repo cat-file blob drover/1:b.bin").contains("size 53477376"));
}

#[test]
fn task_keeps_its_worktree_and_branch_when_the_repository_moves() {
    for (place, then) in
        [("renamed", "true"), ("away/repo", "git init -q repo"), ("renamed", "rm -rf home/work/1.repo")]
    {
        let sandbox = with_submodules();
        add(
            &sandbox,
            &format!("[ $DROVER_ATTEMPT = 1 ] || exec git -C lib/deep status --short; {COMMIT}; exit 1"),
            &[],
        );
        sandbox.run(&["daemon", "--until-idle"]);
        sh(&sandbox, &format!("mkdir away; mv repo {place}; {then}"));
        sandbox.profile("git", &format!("preset = 'shell'\nworkspace = 'worktree'\ndir = '~/{place}'"));
        sandbox.ok(&["retry", "1"]);
        sandbox.ok(&["daemon", "--until-idle"]);
        assert_eq!(
            sh(&sandbox, &format!("ls home/work; git -C {place} log -1 --format=%s drover/1")),
            "1.repo\nwork"
        );
    }
}
