//! A real agent, set up as its own documentation says, and a daemon to run it.

use std::fs;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use board::Time;
use drover_tests::model::{Model, Step};
use drover_tests::{Sandbox, repository, skip};
use serde_json::{Value, json};

use crate::dispatch::standing;
use crate::repository::{last_run, with_repository};

pub const KEY: &str = "dummy-key-0123456789";
/// Agents and shells have a meaning for each part of it.
pub const BODY: &str = "--help $(touch injected) \"{{home}}\"\n/clear\n!ls\nUse @property, mail bob@example.com, see @src/property_table.txt \\@x é";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Agent {
    Codex,
    Gemini,
    Claude,
    Opencode,
    /// These two are run by the preset `acp`.
    GeminiOverAcp,
    OpencodeOverAcp,
}

/// A daemon with the profile `agent`, and a task for it.
pub struct Stage {
    pub sandbox: Sandbox,
    pub model: Model,
    /// An agent takes seconds of CPU to start, so they take turns and leave the other tests some.
    _turn: MutexGuard<'static, ()>,
}

impl Agent {
    /// Its program below `node_modules`, and the others that it needs.
    fn programs(self) -> (String, &'static [&'static str]) {
        let cpu = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        match self {
            Self::Codex => (".bin/codex".into(), &["node"]),
            Self::Gemini | Self::GeminiOverAcp => (".bin/gemini".into(), &["node"]),
            Self::Claude => (format!("@anthropic-ai/claude-code-linux-{cpu}/claude"), &["bwrap", "socat"]),
            Self::Opencode | Self::OpencodeOverAcp => (format!("opencode-linux-{cpu}/bin/opencode"), &[]),
        }
    }

    pub fn program(self) -> std::path::PathBuf {
        repository().join("target/agents/node_modules").join(self.programs().0)
    }

    /// What this machine must be able to do for it, and a command that succeeds if it can.
    fn requirement(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Gemini | Self::GeminiOverAcp => Some((
                "Node.js 20 or later",
                "node -e 'process.exit(+(parseInt(process.versions.node) < 20))'",
            )),
            Self::Claude | Self::Codex | Self::Opencode | Self::OpencodeOverAcp => None,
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
                let settings = json!({ "general": { "maxAttempts": 1 } });
                sandbox.write(
                    sandbox.home.join("memory/agent/gemini/.gemini/settings.json"),
                    settings.to_string(),
                );
                format!(
                    "preset = 'gemini'\nmodel = 'scripted'\n[env]\nGEMINI_API_KEY = '{KEY}'\nGOOGLE_GEMINI_BASE_URL = '{url}'"
                )
            }
            Self::GeminiOverAcp => {
                let settings = json!({ "privacy": { "usageStatisticsEnabled": false }, "general": { "maxAttempts": 1 } });
                sandbox.write(".gemini/settings.json", settings.to_string());
                format!(
                    "preset = 'acp'\nmodel = 'scripted'\nsecrets = ['GEMINI_API_KEY']\n\
                     agent.sandbox.folders = [{{ path = ['{{{{HOME}}}}/.gemini'], settings = ['settings.json'] }}]\n\
                     [env]\nGEMINI_API_KEY = '{KEY}'\nGOOGLE_GEMINI_BASE_URL = '{url}'"
                )
            }
            Self::OpencodeOverAcp => Self::Opencode
                .configure(sandbox, url)
                .replace("preset = 'opencode'", "preset = 'acp'\nsecrets = ['ANTHROPIC_API_KEY']"),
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
                    "models": { "scripted": { "cost": { "input": 3, "output": 15 } }, "other-model": {} },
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
    pub fn stage(self, more_toml: &str, script: impl IntoIterator<Item = Step>) -> Option<Stage> {
        self.stage_with(more_toml, script, |sandbox, url| self.configure(sandbox, url))
    }

    /// The same, where `configure` gives its part of the profile, which ends in the table `env`.
    pub fn stage_with(
        self,
        more_toml: &str,
        script: impl IntoIterator<Item = Step>,
        configure: impl FnOnce(&mut Sandbox, &str) -> String,
    ) -> Option<Stage> {
        static TURN: Mutex<()> = Mutex::new(());
        let (installed, program, (_, needs)) =
            (repository().join("target/agents"), self.program(), self.programs());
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
        let url = model.url();
        let command = match self {
            Self::GeminiOverAcp => json!([program, "--acp"]),
            Self::OpencodeOverAcp => json!([program, "acp"]),
            Self::Codex | Self::Gemini | Self::Claude | Self::Opencode => json!([program]),
        };
        let mut own = configure(&mut sandbox, &url);
        if own.contains("preset = 'acp'") && !more_toml.contains("sandbox") {
            own = format!("sandbox.network = ['{}']\n{own}", url.replace("http://127.0.0.1", "localhost"));
        }
        let proxy = format!("HTTPS_PROXY = '{url}'\nHTTP_PROXY = '{url}'\nNO_PROXY = '127.0.0.1,localhost'");
        sandbox.profile("agent", &format!("command = {command}\nattempts = 1\n{more_toml}\n{own}\n{proxy}"));
        sandbox.add(&["Paint the fence", "--profile", "agent", &format!("--body={BODY}")]);
        Some(Stage { sandbox, model, _turn })
    }
}

impl Stage {
    /// Waits until the task is done or blocked, and expects the first.
    #[track_caller]
    pub fn finish(&self) -> Value {
        let over = || {
            Some(self.sandbox.show("1")).filter(|task| task["state"] == "done" || task["state"] == "blocked")
        };
        assert_eq!(self.sandbox.find("the task is over", over)["state"], "done");
        last_run(&self.sandbox, "1")
    }

    pub fn count(&self, kind: &str) -> usize {
        self.sandbox.events().iter().filter(|event| event["kind"] == kind).count()
    }

    pub fn held(&self) -> Option<(String, Time)> {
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

pub fn complete(summary: &str) -> Step {
    Step::Board("kanban_complete", json!({ "summary": summary }))
}
