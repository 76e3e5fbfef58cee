//! The real agents, as `tests/agents/` pins them, under the daemon and against a scripted model.
//!
//! Each is started by its full path, with a fresh `$HOME` and a dummy key, so none meets a user's own settings.

use std::fs;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use board::{Span, Time};
use drover_tests::model::{Model, Refusal, Step, TOKENS_IN, TOKENS_OUT};
use drover_tests::{Sandbox, processes, repository, skip};
use serde_json::{Value, json};

use crate::crew::{fields, ok};
use crate::dispatch::{assert_says, endings, standing};
use crate::repository::{WORKTREE, last_run, sh, with_repository};

const KEY: &str = "dummy-key-0123456789";

#[derive(Clone, Copy, PartialEq)]
enum Agent {
    Codex,
    Gemini,
    Claude,
    Opencode,
}

/// A daemon with the profile `agent`, and a task for it.
struct Stage {
    sandbox: Sandbox,
    model: Model,
    /// An agent takes seconds of CPU to start, so they take turns and leave the other tests some.
    _turn: MutexGuard<'static, ()>,
}

impl Agent {
    /// Its program below `node_modules`, and the others that it needs.
    fn programs(self) -> (String, &'static [&'static str]) {
        let cpu = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        match self {
            Self::Codex => (".bin/codex".into(), &["node"]),
            Self::Gemini => (".bin/gemini".into(), &["node"]),
            Self::Claude => (format!("@anthropic-ai/claude-code-linux-{cpu}/claude"), &["bwrap", "socat"]),
            Self::Opencode => (format!("opencode-linux-{cpu}/bin/opencode"), &[]),
        }
    }

    /// What this machine must be able to do for it, and a command that succeeds if it can.
    fn requirement(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Gemini => Some((
                "Node.js 20 or later",
                "node -e 'process.exit(+(parseInt(process.versions.node) < 20))'",
            )),
            Self::Claude | Self::Codex | Self::Opencode => None,
        }
    }

    /// Points it at the model, and turns off its telemetry, updates and retries. Returns its part of the profile.
    fn configure(self, sandbox: &Sandbox, url: &str) -> String {
        match self {
            Self::Codex => {
                let settings = format!(
                    "model_provider = 'scripted'\ncheck_for_update_on_startup = false\n\
                     analytics.enabled = false\nfeedback.enabled = false\n\
                     sandbox_workspace_write.exclude_slash_tmp = true\n\
                     [model_providers.scripted]\nname = 'scripted'\nbase_url = '{url}/v1'\nwire_api = 'responses'\n\
                     env_key = 'OPENAI_API_KEY'\nrequest_max_retries = 0\nstream_max_retries = 0\n"
                );
                sandbox.write(".codex/config.toml", settings);
                format!("preset = 'codex'\nmodel = 'scripted'\n[env]\nOPENAI_API_KEY = '{KEY}'")
            }
            Self::Gemini => {
                let settings = json!({
                    "security": { "auth": { "selectedType": "gemini-api-key" } },
                    "privacy": { "usageStatisticsEnabled": false },
                    "telemetry": { "enabled": false },
                    "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 1 },
                });
                sandbox.write(
                    sandbox.home.join("memory/agent/gemini/.gemini/settings.json"),
                    settings.to_string(),
                );
                format!(
                    "preset = 'gemini'\nmodel = 'scripted'\n[env]\nGEMINI_API_KEY = '{KEY}'\nGOOGLE_GEMINI_BASE_URL = '{url}'"
                )
            }
            // Only a subscriber is told when a limit ends.
            Self::Claude => format!(
                "preset = 'claude'\nmodel = 'claude-sonnet-4-5'\n[env]\nCLAUDE_CODE_OAUTH_TOKEN = '{KEY}'\n\
                 ANTHROPIC_BASE_URL = '{url}'\nCLAUDE_CODE_MAX_RETRIES = '0'\nDISABLE_TELEMETRY = '1'\n\
                 DISABLE_AUTOUPDATER = '1'\nCLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC = '1'"
            ),
            Self::Opencode => {
                let provider = json!({
                    "npm": "@ai-sdk/anthropic",
                    "options": { "baseURL": format!("{url}/v1"), "apiKey": "{env:ANTHROPIC_API_KEY}" },
                    "models": { "scripted": { "cost": { "input": 3, "output": 15 } } },
                });
                let settings =
                    json!({ "autoupdate": false, "share": "disabled", "provider": { "scripted": provider } });
                sandbox.write(".config/opencode/opencode.json", settings.to_string());
                format!(
                    "preset = 'opencode'\nmodel = 'scripted/scripted'\nargs = ['--pure']\n[env]\n\
                     ANTHROPIC_API_KEY = '{KEY}'\nOPENCODE_DISABLE_MODELS_FETCH = '1'"
                )
            }
        }
    }

    /// `None` if it is not installed, and the test is then skipped.
    fn stage(self, more_toml: &str, script: impl IntoIterator<Item = Step>) -> Option<Stage> {
        static TURN: Mutex<()> = Mutex::new(());
        let (installed, (program, needs)) = (repository().join("target/agents"), self.programs());
        let program = installed.join("node_modules").join(program);
        let pinned = fs::read(installed.join("installed")).ok()
            == fs::read(repository().join("tests/agents/package-lock.json")).ok();
        let on_path = |name: &&str| {
            std::env::split_paths(&std::env::var_os("PATH")?)
                .map(|folder| folder.join(name))
                .find(|path| path.is_file())
        };
        let Some(needed) =
            needs.iter().map(on_path).collect::<Option<Vec<_>>>().filter(|_| pinned && program.exists())
        else {
            let why =
                format!("it needs {}, which tests/run installs", [&["the agent"], needs].concat().join(", "));
            skip(std::thread::current().name().unwrap_or_default(), &why);
            return None;
        };
        if let Some((what, probe)) = self.requirement()
            && !Command::new("sh").args(["-c", probe]).output().unwrap().status.success()
        {
            skip(std::thread::current().name().unwrap_or_default(), &format!("it needs {what}"));
            return None;
        }
        crate::confined::world::can_confine().then_some(())?;
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut sandbox, model) = (with_repository(), Model::start(script));
        let folders = needed.iter().map(|path| format!(":{}", path.parent().unwrap().display()));
        let path = format!("/usr/bin:/bin{}", folders.collect::<String>());
        // Sandboxes let commands write to $TMPDIR, which must therefore not hold everything else.
        let scratch = sandbox.write("tmp/.keep", "").with_file_name("");
        sandbox.env.extend([("PATH".into(), path), ("TMPDIR".into(), scratch.display().to_string())]);
        let (url, command) = (model.url(), json!([program]));
        let own = self.configure(&sandbox, &url);
        let proxy = format!("HTTPS_PROXY = '{url}'\nHTTP_PROXY = '{url}'\nNO_PROXY = '127.0.0.1,localhost'");
        sandbox.profile("agent", &format!("command = {command}\nattempts = 1\n{more_toml}\n{own}\n{proxy}"));
        sandbox.add(&[
            "Paint the fence",
            "--profile",
            "agent",
            "--body=--help $(touch injected) \"{{home}}\"",
        ]);
        Some(Stage { sandbox, model, _turn })
    }
}

impl Stage {
    /// Waits until the task is done or blocked, and expects the first.
    #[track_caller]
    fn finish(&self) -> Value {
        let over = || {
            Some(self.sandbox.show("1")).filter(|task| task["state"] == "done" || task["state"] == "blocked")
        };
        assert_eq!(self.sandbox.find("the task is over", over)["state"], "done");
        last_run(&self.sandbox, "1")
    }

    fn count(&self, kind: &str) -> usize {
        self.sandbox.events().iter().filter(|event| event["kind"] == kind).count()
    }

    fn held(&self) -> Option<(String, Time)> {
        let standing = standing(&self.sandbox, "agent");
        Some((
            standing["held_reason"].as_str()?.to_owned(),
            standing["held_until"].as_str()?.parse().unwrap(),
        ))
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the agent's log\n{}", self.sandbox.run(&["logs", "1"]).stdout);
        }
    }
}

fn complete(summary: &str) -> Step {
    Step::Board("kanban_complete", json!({ "summary": summary }))
}

fn commits_in_its_worktree_and_completes_through_mcp(agent: Agent) {
    commits_and_stays_in_its_worktree(agent, WORKTREE);
}

#[test]
fn codex_and_claude_have_their_own_sandboxes_where_drovers_is_off() {
    for agent in [Agent::Codex, Agent::Claude] {
        commits_and_stays_in_its_worktree(agent, &format!("{WORKTREE}sandbox = false"));
    }
}

fn commits_and_stays_in_its_worktree(agent: Agent, settings: &str) {
    // Codex leaves out of its events a quick command that ends on its sandbox's refusal, so this ends well.
    let work =
        "echo white > fence && git add fence && git commit -qm paint; echo out > ../../../escaped; true";
    let script = [
        Step::Board("kanban_heartbeat", json!({ "note": "Brush in hand" })),
        Step::Shell(work.into()),
        complete("Painted it white"),
        Step::Say("All done."),
    ];
    let Some(stage) = agent.stage(settings, script) else { return };
    let Stage { sandbox, model, .. } = &stage;
    sandbox.start();
    let run = stage.finish();
    assert_eq!(
        fields(&run, "summary note exit_code tokens"),
        json!(["Painted it white", "Brush in hand", 0, 4 * (TOKENS_IN + TOKENS_OUT)])
    );
    assert_eq!(sh(sandbox, "git -C repo diff --name-only main drover/1"), "fence");
    assert_eq!(sh(sandbox, "git -C home/work/* status --porcelain --ignored"), "");
    assert!(!sandbox.root.join("escaped").exists());
    assert_eq!(run["network_denied"], json!([]), "the agent itself wants no host that its preset lacks");
    assert_says(
        &model.prompts()[0],
        &["How to work", "Paint the fence", "--help $(touch injected)", "{{home}}"],
    );
    let told = ok(sandbox, "logs 1 --readable");
    assert_says(&told, &["kanban_heartbeat", "git commit", "All done."]);
    assert!(!told.contains("{\"type\""), "{told}");
}

#[test]
fn unconfined_codex_commits_in_a_plain_checkout_too() {
    let work = Step::Shell("echo white > fence && git add -A && git commit -qm paint".into());
    let Some(stage) = Agent::Codex.stage("dir = '~/repo'\nsandbox = false", [work, complete("Painted")])
    else {
        return;
    };
    stage.sandbox.start();
    stage.finish();
    assert_eq!(sh(&stage.sandbox, "git -C repo diff --name-only main~ main"), "fence");
}

fn asks_is_parked_and_resumes_its_conversation(agent: Agent) {
    let script = [
        Step::Board("kanban_ask", json!({ "question": "Which colour?" })),
        Step::Say("I shall wait by the gate."),
        complete("Painted it teal"),
        Step::Say("All done."),
    ];
    let Some(stage) = agent.stage("", script) else { return };
    let Stage { sandbox, model, .. } = &stage;
    sandbox.start();
    sandbox.until("the run is parked", || stage.count("parked") == 1);
    let parked = last_run(sandbox, "1");
    sandbox.ok(&["answer", "1", "Teal, please"]);
    let run = stage.finish();
    assert_eq!(fields(&run, "id tokens"), json!([1, 4 * (TOKENS_IN + TOKENS_OUT)]));
    let cost = |run: &Value| run["cost_usd"].as_f64().unwrap_or(0.0);
    assert_eq!(
        (cost(&run), cost(&run) > 0.0),
        (2.0 * cost(&parked), [Agent::Claude, Agent::Opencode].contains(&agent))
    );
    assert_eq!(stage.count("conversation"), 1);
    let resumed = &model.prompts()[2];
    assert_says(resumed, &["I shall wait by the gate.", "Teal, please"]);
    assert_eq!(resumed.matches("## How to work").count(), 1);
}

/// The agent is its own reviewer here, so that one script serves all four turns.
fn is_rejected_resumes_its_conversation_is_approved_and_lands(agent: Agent) {
    let script = [
        Step::Shell("echo white > fence".into()),
        complete("Painted it white"),
        Step::Say("The brush is clean."),
        Step::Board("kanban_diff", json!({})),
        Step::Board("kanban_reject", json!({ "reason": "It should be teal" })),
        Step::Say("Sent back."),
        Step::Shell("echo teal > fence".into()),
        complete("Painted it teal"),
        Step::Say("All done."),
        Step::Board("kanban_approve", json!({})),
        Step::Say("Approved."),
    ];
    let delivery =
        format!("{WORKTREE}base = 'main'\nverify = 'test -s fence'\nreview = 'agent'\nland = 'squash'");
    let Some(stage) = agent.stage(&delivery, script) else { return };
    let Stage { sandbox, model, .. } = &stage;
    sandbox.start();
    for round in 1..=3 {
        sandbox.until("another run has ended", || stage.count("exited") >= round);
    }
    stage.finish();
    assert_eq!(
        sh(sandbox, "cat repo/fence; git -C repo log -1 --format=%b"),
        "teal\nPainted it teal\n\nDrover-Task: 1"
    );
    let prompts = model.prompts();
    assert_says(&prompts[4], &["You are the reviewer", "+white"]);
    assert!(!prompts[4].contains("The brush is clean."));
    assert_says(&prompts[6], &["The brush is clean.", "It should be teal"]);
    let runs = sandbox.show("1")["runs"].clone();
    assert_eq!(
        fields(&runs[2], "tokens cost_usd"),
        fields(&runs[0], "tokens cost_usd"),
        "the first round is not counted twice"
    );
}

fn rate_limit_holds_the_profile_for_its_cooldown_or_until_the_reset(agent: Agent) {
    let Some(stage) = agent.stage("cooldown = '2s'", []) else { return };
    let Stage { sandbox, model, .. } = &stage;
    model.refuse(Some(Refusal::RateLimit(None)));
    sandbox.start();
    sandbox.until("the profile is held", || stage.count("profile_held") > 0);
    // opencode would wait for a reset by itself.
    if agent != Agent::Opencode {
        let earliest = Time::now() + Span::minutes(179);
        model.refuse(Some(Refusal::RateLimit(Some(3 * 3600))));
        let until = sandbox
            .find("a probe hears of the reset", || Some(stage.held()?.1).filter(|&end| end > earliest));
        assert!(until < Time::now() + Span::minutes(182), "{until}");
        assert_eq!(sandbox.why("1"), ["rate_limited"]);
    }
    sandbox.until("the probe has exited", || stage.count("exited") >= 2);
    let task = sandbox.show("1");
    let at = |run: usize, when: &str| task["runs"][run][when].as_str().unwrap().parse::<Time>().unwrap();
    assert!(at(1, "started_at") >= at(0, "ended_at") + Span::seconds(2));
    assert_eq!(endings(sandbox, "1")[..2], ["released/rate_limited"; 2]);
    assert_eq!(task["failures"], 0);
}

fn refused_login_holds_the_profile_and_costs_the_task_nothing(agent: Agent) {
    let Some(stage) = agent.stage("", []) else { return };
    let Stage { sandbox, model, .. } = &stage;
    model.refuse(Some(Refusal::Login));
    sandbox.start();
    sandbox.until("the agent has exited", || stage.count("exited") == 1);
    assert_says(&stage.held().unwrap().0, &["not logged in"]);
    assert_eq!(fields(&sandbox.show("1"), "state failures"), json!(["ready", 0]));
    assert_says(&ok(sandbox, "why 1"), &["not logged in"]);
}

#[test]
fn unconfined_claude_without_its_own_sandbox_holds_the_profile_and_costs_the_task_nothing() {
    let Some(mut stage) = Agent::Claude.stage("sandbox = false", []) else { return };
    stage.sandbox.env.push(("PATH".into(), "/nonexistent".into()));
    stage.sandbox.start();
    stage.sandbox.until("it has been probed", || stage.count("exited") >= 2);
    let (reason, _) = stage.sandbox.find("the profile is held", || stage.held());
    assert_says(&reason, &["bubblewrap"]);
    assert_eq!((&stage.sandbox.show("1")["failures"], stage.model.prompts().len()), (&json!(0), 0));
}

fn cancel_leaves_no_process(agent: Agent) {
    let Some(stage) = agent.stage("kill_grace = '1s'", [Step::Shell("sleep 987 & sleep 987".into())]) else {
        return;
    };
    let sandbox = &stage.sandbox;
    let daemon = sandbox.start();
    let running =
        || sandbox.processes().into_iter().filter(|&pid| pid != daemon).map(processes::command_line);
    sandbox.until("its command runs", || running().filter(|line| line.starts_with("sleep 987")).count() == 2);
    assert!(running().any(|line| line.contains(" mcp --token-file ")));
    sandbox.ok(&["cancel", "1", "--force"]);
    sandbox.until("the board has the exit", || stage.count("exited") == 1);
    assert_eq!(
        running().filter(|line| !line.is_empty() && !line.contains("drover keeper")).collect::<Vec<_>>(),
        [""; 0]
    );
    assert_eq!(endings(sandbox, "1"), ["cancelled/cancel"]);
}

macro_rules! for_each_agent {
    ($($module:ident: $agent:ident),*; $promises:tt) => {
        $(mod $module { for_each_agent!($agent $promises); })*
    };
    ($agent:ident [$($promise:ident),*]) => {
        $(#[test] fn $promise() { super::$promise(super::Agent::$agent) })*
    };
}

for_each_agent!(codex: Codex, gemini: Gemini, claude: Claude, opencode: Opencode; [
    commits_in_its_worktree_and_completes_through_mcp,
    asks_is_parked_and_resumes_its_conversation,
    is_rejected_resumes_its_conversation_is_approved_and_lands,
    rate_limit_holds_the_profile_for_its_cooldown_or_until_the_reset,
    refused_login_holds_the_profile_and_costs_the_task_nothing,
    cancel_leaves_no_process
]);
