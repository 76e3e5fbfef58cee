//! The settings and profiles, and what they name.

use drover_tests::Sandbox;

use super::{Report, initialised};
use crate::onlooker::sh;

#[test]
fn broken_settings_and_profiles_are_named_and_the_rest_is_still_checked() {
    let sandbox = initialised(Sandbox::new());
    sandbox.settings("\nmax_wokers = 3");
    sandbox.profile("broken", "command = 'true'\nlease = 'soon'");
    sandbox.profile("w", "command = ['absent']");
    let report = Report::of(&sandbox);
    report.has(
        "settings",
        &[
            "failure settings_invalid: drover.toml: line 2",
            "failure profile_invalid: profiles/broken.toml: line 2",
        ],
    );
    report.has("programs", &["failure program_missing: `absent`"]);
}

#[test]
fn missing_programs_folders_and_variables_are_named() {
    let sandbox = initialised(Sandbox::new());
    sh(
        &sandbox,
        r"mkdir site; echo true > site/plain; printf '#!/bin/sh\r\n' > site/dos; echo '#!/usr/bin/env nodex' > site/js
        chmod +x site/dos site/js",
    );
    sandbox.profile("a", "command = 'cd /tmp && exec absent --now'\nverify = 'checker all'");
    sandbox.profile("b", "command = ['./plain']\ndir = '~/site'");
    sandbox.profile("c", "command = './dos'\ndir = '~/site'");
    sandbox.profile("d", "command = ['~/site/js']");
    sandbox.profile("e", "command = ['true']\ndir = '~/gone'\nsecrets = ['KEY', 'GIVEN']\nenv.GIVEN = 'x'");
    sandbox.profile("made-by-setup", "command = './built'\nsetup = 'cp /bin/true built'\nverify = './check'");
    sandbox.profile("ours", "command = ['drover', 'submit']\npass_env = ['TZ']");
    sandbox.settings("[[notify]]\ncommand = ['mailx-absent']\npass_env = ['MAILRC']");
    Report::of(&sandbox).has(
        "programs",
        &[
            "failure program_missing: `a` cannot start `absent`: no such program on its PATH (/usr/local/bin:",
            "failure program_missing: `a` cannot start `checker`",
            "failure program_missing: it is not executable",
            "failure program_missing: its #! line ends in a carriage return",
            "failure program_missing: nodex",
            "failure dir_missing: /gone",
            "failure variable_unset: `e` names KEY",
            "failure program_missing: receiver `notify-1` cannot start `mailx-absent`",
            "warning variable_unset: MAILRC",
        ],
    );
}

#[test]
fn programs_and_variables_are_judged_by_the_running_daemons_environment() {
    let mut sandbox = initialised(Sandbox::new());
    sh(&sandbox, "mkdir bin; ln -s /bin/true bin/tool");
    sandbox.profile("w", "command = ['tool']\nsecrets = ['KEY']");
    sandbox.profile("own-path", &format!("command = ['tool']\nenv.PATH = '{}/bin'", sandbox.root.display()));
    let lacking = ["failure program_missing: `w`", "failure variable_unset: KEY"];
    let rich =
        [("PATH".into(), format!("{}/bin", sandbox.root.display())), ("KEY".into(), "hunter22".into())];

    sandbox.start();
    sandbox.env = rich.to_vec();
    Report::of(&sandbox).has("programs", &lacking);
    sandbox.ok(&["stop"]);
    Report::of(&sandbox).has("programs", &[]);
    sandbox.start();
    sandbox.env.clear();
    Report::of(&sandbox).has("programs", &[]);
}

#[test]
fn worktree_profile_needs_git_and_a_commit() {
    let sandbox = initialised(Sandbox::new());
    sh(&sandbox, "git init -q site");
    let profile = "command = ['/bin/true']\nworkspace = 'worktree'\ndir = '~/site'\n";
    sandbox.profile("w", profile);
    Report::of(&sandbox).has("programs", &["failure repository_unusable: profile `w`"]);
    sh(&sandbox, "git -C site -c user.name=t -c user.email=t@example.com commit -qm first --allow-empty");
    Report::of(&sandbox).has("programs", &[]);
    sandbox.profile("w", &format!("{profile}env.PATH = '/nowhere'"));
    Report::of(&sandbox).has("programs", &["failure program_missing: `git`"]);
}

#[test]
fn agents_one_time_steps_are_seen_without_running_them() {
    let mut sandbox = initialised(Sandbox::new());
    sandbox.write("agent.txt", "#!/bin/sh\necho > \"$HOME/ran\"\n");
    sh(
        &sandbox,
        "mkdir bin; for name in claude codex gemini hermes opencode; do install agent.txt bin/$name; done",
    );
    sandbox.env.push(("PATH".into(), format!("{}/bin", sandbox.root.display())));
    for name in ["claude", "codex", "gemini", "opencode"] {
        sandbox.profile(name, &format!("preset = '{name}'\nsandbox = false"));
    }
    sandbox.profile("hermes", &sandbox.ok(&["preset", "hermes"]));
    sandbox.profile("other-provider", "preset = 'codex'\nagent.set_up = []");
    sandbox.write(".hermes/config.yaml", "model: any\n");
    Report::of(&sandbox).has(
        "programs",
        &[
            "failure program_missing: `claude` cannot start `bwrap`",
            "failure program_missing: `claude` cannot start `socat`",
            "warning agent_not_set_up: Claude Code",
            "warning agent_not_set_up: Codex",
            "warning agent_not_set_up: Gemini",
            "warning agent_not_set_up: config.yaml",
            "warning agent_not_set_up: opencode",
        ],
    );

    for tool in ["bwrap", "socat"] {
        std::os::unix::fs::symlink("/bin/true", sandbox.root.join("bin").join(tool)).unwrap();
    }
    sandbox.env.push(("ANTHROPIC_API_KEY".into(), "made-up".into()));
    sandbox.env.push(("CODEX_HOME".into(), format!("{}/codex", sandbox.root.display())));
    sandbox.write("codex/auth.json", "{}");
    sandbox.write("home/memory/gemini/gemini/.gemini/google_accounts.json", "{}");
    sandbox.write(".hermes/config.yaml", "args: [mcp, --token-file, \"${DROVER_AUTH_FILE}\"]\n");
    Report::of(&sandbox).has("programs", &[]);
    assert_eq!(sandbox.read("ran"), "");
}

#[test]
fn script_that_is_there_but_cannot_start_gets_its_own_remedy() {
    let sandbox = initialised(Sandbox::new());
    sh(
        &sandbox,
        r"mkdir bin; echo true > bin/plain; printf '#!/usr/bin/env sh\r\n' > bin/dos; printf '#!/bin/sh -e\r\n' > bin/opt
        chmod +x bin/dos bin/opt",
    );
    let bin = sandbox.root.join("bin").display().to_string();
    for (name, program) in [("a", "~/bin/plain"), ("b", "plain"), ("c", "dos"), ("d", "opt")] {
        sandbox.profile(name, &format!("command = ['{program}']\nenv.PATH = '{bin}:/bin'"));
    }
    let report = Report::of(&sandbox);
    let found = report.has(
        "programs",
        &[
            "failure program_missing: it is not executable",
            "failure program_missing: bin/plain is not executable",
            "failure program_missing: carriage return",
            "warning program_missing: carriage return",
        ],
    );
    for finding in found {
        sh(&sandbox, finding["fix"].as_str().unwrap().split('`').nth(1).unwrap());
    }
    Report::of(&sandbox).has("programs", &[]);
}

#[test]
fn profile_that_an_editor_misnamed_is_not_passed_over_in_silence() {
    let sandbox = initialised(Sandbox::new());
    for name in ["v.TOML", "w.toml.txt", "x.toml.bak", ".y.toml.txt", "notes.txt"] {
        sandbox.write(sandbox.home.join("profiles").join(name), "command = 'true'");
    }
    let report = Report::of(&sandbox);
    let wanted =
        ["warning profile_invalid: v.TOML is ignored", "warning profile_invalid: w.toml.txt is ignored"];
    for finding in report.has("settings", &wanted) {
        sh(&sandbox, finding["fix"].as_str().unwrap().split('`').nth(1).unwrap());
    }
    Report::of(&sandbox).has("settings", &[]);
    sandbox.add(&["t", "--profile", "w"]);
}
