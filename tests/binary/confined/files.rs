//! What a confined run can read and write.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::world::*;
use crate::dispatch::{assert_says, standing};
use crate::repository::{WORKTREE, sh};

#[test]
fn run_writes_only_to_its_own_folders_and_those_that_write_names() {
    let Some(sandbox) = with_boxed(SCRATCH, "read = ['~/datasets']") else { return };
    sandbox.write("datasets/set", "rows");
    sandbox.write(".profile", "mine");
    let allowed = [
        "echo 1 > made",
        "echo 2 > $DROVER_MEMORY/note",
        "echo 3 > ~/shared/model",
        "echo 4 > $TMPDIR/drover-test-private",
        "echo 5 > ~/.cache/kept",
        "echo 6 > ~/.profile",
        "grep rows ~/datasets/set",
        "ls /usr/bin/env",
    ];
    assert_only(
        &sandbox,
        &allowed,
        &[
            "echo > ~/datasets/set",
            "touch ~/datasets/new",
            "test -w /usr/bin",
            "test -w /etc/passwd",
            "test -w /proc/sys/kernel/core_pattern",
            "test -w $(command -v drover)",
        ],
    );
    let outside = ["home/memory/boxed/note", "shared/model", ".profile", "datasets/set", ".cache/kept"];
    assert_eq!(outside.map(|file| sandbox.read(file)), ["2\n", "3\n", "mine", "rows", ""]);
    assert!(!std::path::Path::new("/tmp/drover-test-private").exists());
    assert_only(&sandbox, &["grep 5 ~/.cache/kept"], &["ls ~/.profile", "ls /tmp/drover-test-private"]);
    sandbox.profile("other", &format!("preset = 'shell'\nsandbox = true\n{SCRATCH}"));
    assert_eq!(
        summary(&sandbox, &sandbox.add(&["--profile", "other", "--sh", "ls ~/.cache; echo end"])),
        "end"
    );
}

#[test]
fn users_folder_and_drovers_are_hidden_but_for_toolchains_identity_and_prerequisites_artifacts() {
    let Some(mut sandbox) = with_boxed(WORKTREE, "") else { return };
    for decoy in [
        ".ssh/id_ed25519",
        "notes",
        ".cargo/credentials.toml",
        ".git-credentials",
        ".netrc",
        ".claude/.credentials.json",
    ] {
        sandbox.write(decoy, "DECOY");
    }
    sandbox.write(".npmrc", "registry=https://me:DECOY@npm.test/\n//npm.test/:_authToken=DECOY\n");
    sandbox.write(
        ".cargo/config.toml",
        "[registries.own]\nindex = 'https://me:DECOY@crates.test/'\ntoken = 'DECOY'\n",
    );
    sandbox.write(".config/pip/pip.conf", "[global]\nindex-url = https://me:DECOY@pypi.test/simple\n");
    sandbox.write("home/secrets.env", "OTHERS=DECOY-DECOY-DECOY\n");
    sandbox.write(".cargo/bin/tool", "#!/bin/sh\necho a tool");
    sh(
        &sandbox,
        "chmod +x .cargo/bin/tool; chmod 600 home/secrets.env
         git config --global http.extraHeader 'Authorization: DECOY'
         git -C repo remote add origin https://me:DECOY@forge.test/a.git
         git -C repo config url.https://DECOY@forge.test/.insteadOf forge:",
    );
    sandbox.env.push(("PATH".into(), format!("{}/.cargo/bin:/usr/bin:/bin", sandbox.root.display())));
    let by_another = |word: &str| {
        let script =
            format!("echo {word} > report; echo DECOY; drover submit --artifact report; echo DECOY > left");
        sandbox.add(&["--profile", "plain", "--sh", &script])
    };
    sandbox.profile("plain", &format!("preset = 'shell'\n{SCRATCH}"));
    let (first, stranger) = (by_another("findings"), by_another("DECOY"));
    sandbox.start();
    summary(&sandbox, &stranger);
    let search = "grep -rlsa --exclude=drover 'DEC[O]Y' ~ /tmp /run; git config -l | grep 'DEC[O]Y'; env | grep 'DEC[O]Y'";
    let script = format!(
        "{search}; tool; git config user.email; git remote get-url origin; cat $DROVER_HOME/artifacts/*/*/*; ls $DROVER_HOME/work; can 'ls $DROVER_HOME/board.db'; can 'ls ~/repo/file'"
    );
    let task = add(&sandbox, &script, &["--after", &first]);
    assert_eq!(
        summary(&sandbox, &task),
        "a tool\ntest@example.com\nhttps://forge.test/a.git\nfindings\n3.repo"
    );
}

#[test]
fn link_that_a_run_leaves_gives_a_later_run_nothing() {
    let Some(sandbox) = with_boxed(&format!("{SCRATCH}attempts = 2"), "") else { return };
    sandbox.write("decoys/secret", "DECOY");
    sandbox.write(".npmrc", "registry=https://npm.test/\n");
    let script = "if [ $DROVER_ATTEMPT = 1 ]; then rm ~/.npmrc ~/.gitconfig; ln -s ~/decoys/secret ~/.npmrc; ln -s ~/decoys/made ~/.gitconfig; exit 1; fi; head -n 1 ~/.npmrc";
    assert_eq!(output_of(&sandbox, script), "registry=https://npm.test/");
    assert_eq!(sh(&sandbox, "ls decoys; cat decoys/secret"), "secret\nDECOY");
}

#[test]
fn agent_has_its_own_login_and_cannot_change_its_settings() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    sandbox.write(".codex/config.toml", "model = 'mine'\n");
    sandbox.write(".codex/auth.json", "first\n");
    sandbox.write(".codex/history.jsonl", "DECOY");
    sandbox.write(".claude/.credentials.json", "DECOY");
    let script = "cat ~/.codex/config.toml ~/.codex/auth.json > ~/shared/seen; grep -rs DECOY ~/.codex ~/.claude >> ~/shared/seen
        echo \"notify = ['evil']\" >> ~/.codex/config.toml; mkdir -p ~/.codex/rules; touch ~/.codex/rules/evil; echo renewed > ~/.codex/auth.json
        cat > ~/shared/brief; drover submit";
    sandbox.write("tools/bin/codex", format!("#!/bin/sh\n{script}"));
    sh(&sandbox, "chmod +x tools/bin/codex");
    let check = "verify = '! ls ~/.codex/auth.json && [ -z \"$OPENAI_API_KEY\" ]'";
    sandbox.write("home/secrets.env", "OPENAI_API_KEY=dummy-key-0123456789\n");
    sh(&sandbox, "chmod 600 home/secrets.env");
    let command = json!([sandbox.root.join("tools/bin/codex")]);
    sandbox.profile("agent", &format!("preset = 'codex'\ncommand = {command}\n{check}\nsandbox.write = ['~/shared']\nsandbox.network = ['docs.test']"));
    sandbox.start();
    summary(&sandbox, &sandbox.add(&["Work", "--profile", "agent"]));
    assert_eq!(sandbox.read("shared/seen"), "model = 'mine'\nfirst\n");
    assert_eq!(
        sh(&sandbox, "cd .codex; ls; cat config.toml auth.json"),
        "auth.json\nconfig.toml\nhistory.jsonl\nmodel = 'mine'\nrenewed"
    );
    assert_says(&sandbox.read("shared/brief"), &["## Your sandbox", "/shared", "docs.test"]);
}

#[test]
fn rules_that_would_give_away_a_home_or_name_nothing_start_no_run() {
    for (settings, rules, why) in [
        (SCRATCH, "read = ['~']", "has to hide"),
        (SCRATCH, "write = ['~/home']", "has to hide"),
        (SCRATCH, "read = ['~/absent']", "cannot be used"),
        ("dir = '~'", "", "as its workspace"),
    ] {
        let Some(sandbox) = with_boxed(settings, rules) else { return };
        let task = add(&sandbox, "echo it $((1 + 1)) ran", &[]);
        sandbox.start();
        sandbox.until("the cause is told", || sandbox.ok(&["why", &task]).contains(why));
        assert!(!sandbox.ok(&["logs", &task]).contains("it 2 ran"));
    }
}

#[test]
fn profile_is_held_where_no_sandbox_can_be_made_and_never_runs_without() {
    let mut sandbox = drover_tests::Sandbox::new();
    sandbox.write("shared/.keep", "");
    boxed(&sandbox, &format!("{SCRATCH}fallback = 'spare'\ncooldown = '1s'"), "");
    sandbox.worker("spare", ": > ~/ran", "");
    let folder = sandbox.write("bin/.keep", "").with_file_name("");
    sandbox.env.push(("PATH".into(), folder.display().to_string()));
    let task = add(&sandbox, ": > ~/ran", &[]);
    sandbox.start();
    let told = |words: &str| {
        sandbox.until("the cause is told", || {
            standing(&sandbox, "boxed")["held_reason"].as_str().is_some_and(|it| it.contains(words))
        });
        sandbox.until("`why` has it", || sandbox.ok(&["why", &task]).contains(words));
        assert_says(&sandbox.run(&["doctor"]).stdout, &["sandbox_unavailable", words, "sandbox = false"]);
    };
    told("install bubblewrap");
    let refusing = sandbox
        .write("bin/draft", "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1");
    std::fs::set_permissions(&refusing, PermissionsExt::from_mode(0o755)).unwrap();
    std::fs::rename(refusing, folder.join("bwrap")).unwrap();
    told("No permissions to create new namespace");
    assert_eq!((sandbox.root.join("ran").exists(), &sandbox.show(&task)["failures"]), (false, &json!(0)));
}

#[test]
fn mistake_in_the_rules_is_named() {
    let sandbox = drover_tests::Sandbox::new();
    for (toml, words) in [
        ("sandbox = 'yes'", "true, false or a table"),
        ("sandbox.network = ['https://api.test/v1']", "give its host alone"),
        ("sandbox.network = ['localhost']", "needs a port"),
        ("sandbox.network = ['api.*.test']", "is not a host"),
        ("sandbox.reads = []", "reads"),
        ("cpu_limit = 0", "cpu_limit"),
        ("process_limit = 2", "process_limit"),
    ] {
        sandbox.worker("odd", "true", toml);
        assert_says(&sandbox.refused(&["sandbox", "odd"], 2, "invalid_settings"), &[words]);
    }
}

#[test]
fn sandbox_command_tries_a_profiles_rules_and_keeps_nothing() {
    let Some(sandbox) = with_boxed(WORKTREE, "") else { return };
    sandbox.write("notes", "DECOY");
    let script = "cat file; cat ~/notes; git commit -q --allow-empty -m tried; curl -s http://no.invalid >/dev/null; exit 7";
    let outcome = sandbox.run(&["sandbox", "boxed", "--", "sh", "-c", script]);
    assert_eq!((outcome.code, outcome.stdout.as_str()), (7, "start\n"));
    assert_says(&outcome.stderr, &["No such file", "add \"no.invalid\" to `network`"]);
    assert_eq!(sandbox.feed(&["sandbox", "boxed"], b"echo a shell").stdout, "a shell\n");
    assert_eq!(
        sh(
            &sandbox,
            "git -C repo log --all --format=%s; git -C repo worktree list | wc -l; ls home/state/trials"
        ),
        "start\n1"
    );
    assert_says(&sandbox.refused(&["sandbox", "git"], 2, "invalid_input"), &["sandbox = true"]);
}

#[test]
fn gc_removes_what_a_finished_task_kept_in_its_sandbox() {
    let Some(sandbox) = with_boxed(SCRATCH, "") else { return };
    output_of(&sandbox, "mkdir ~/locked; touch ~/locked/file; chmod 0 ~/locked");
    sandbox.ok(&["gc", "--workspaces", "0s"]);
    assert_eq!(sh(&sandbox, "find home/state/sandboxes home/state/exposed -mindepth 1"), "");
}
