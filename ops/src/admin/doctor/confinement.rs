//! Whether the profiles' sandboxes can be made, and their limits enforced.

use board::text;
use profiles::{Config, Profile};
use sys::Cgroups;

use super::report::{FindingCode, Outcome};

pub fn sandbox(config: &Config, daemon: Option<u32>) -> Outcome {
    let confined: Vec<&Profile> =
        config.profiles.values().filter(|profile| profile.sandbox.is_some()).collect();
    if confined.is_empty() {
        return Outcome::Fine("no profile has one".into());
    }
    let names = text::list(&Vec::from_iter(confined.iter().map(|profile| format!("`{}`", profile.name))), 10);
    let search = sys::environment_of(daemon.unwrap_or(std::process::id()))
        .remove("PATH")
        .unwrap_or(sys::DEFAULT_PATH.into());
    let maker = sandbox::probe(&search);
    let mut findings = Vec::from_iter(maker.as_ref().err().map(|why| {
        FindingCode::SandboxUnavailable.failure(
            format!("there can be no sandbox for {names}: {}", why.problem),
            format!("{}, or set `sandbox = false`", why.fix),
        )
    }));
    for (profile, rules) in
        confined.iter().filter_map(|profile| Some((&profile.name, profile.sandbox.as_ref()?)))
    {
        findings.extend(rules.read.iter().chain(&rules.write).filter(|path| !path.exists()).map(|path| {
            FindingCode::SandboxUnavailable.failure(
                format!("the sandbox of `{profile}` is to have {}, which does not exist", path.display()),
                "make it, or take it out of [sandbox]",
            )
        }));
    }
    Outcome::of(findings, format!("{} works, for {names}", maker.unwrap_or_default()))
}

pub fn limits(config: &Config, daemon: Option<u32>) -> Outcome {
    let Some(pid) = daemon else {
        return Outcome::Skipped("no daemon is running, and it depends on how that is started".into());
    };
    let controllers = Cgroups::of_daemon(pid).map(|cgroups| cgroups.controllers());
    let lacks = |name| controllers.as_ref().is_none_or(|all| !all.contains(&name));
    let mut findings = Vec::new();
    for Profile { name, policy, .. } in config.profiles.values() {
        let set = [
            ("cpu_limit", policy.limits.cpu_limit.is_some() && lacks("cpu")),
            ("process_limit", policy.limits.process_limit.is_some() && lacks("pids")),
        ];
        findings.extend(set.into_iter().filter(|(_, is_idle)| *is_idle).map(|(key, _)| {
            FindingCode::LimitUnenforced.warning(
                format!(
                    "the {key} of `{name}` does nothing, since the daemon has no delegated cgroup for it"
                ),
                match cfg!(target_os = "macos") {
                    true => "remove it, since macOS has no cgroups",
                    false => "start the daemon with the unit that `drover service` prints",
                },
            )
        }));
    }
    let how = if lacks("memory") {
        "memory is sampled, since the daemon has no delegated cgroup for it"
    } else {
        "each run has a cgroup, so the kernel enforces them"
    };
    Outcome::of(findings, how)
}
