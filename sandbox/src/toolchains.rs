//! The programs that a sandbox has from outside the system's folders, and their settings without the credentials.

use std::fs;
use std::path::{Path, PathBuf};

use workspaces::confined::{identity, without_credentials};

use crate::mounts::{Mount, Mounts};

/// Where version managers keep what the programs on a `PATH` lead to, below the user's home folder.
const TOOLCHAINS: [&str; 19] = [
    ".asdf",
    ".cargo/bin",
    ".local/pipx/venvs",
    ".local/share/fnm",
    ".local/share/mise",
    ".local/share/pipx/venvs",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".nix-profile",
    ".nvm/versions",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".rvm",
    ".sdkman/candidates",
    ".tool-versions",
    ".volta/bin",
    ".volta/tools",
    "sdk",
];
/// What a folder called `bin` needs of its neighbours, as in a Python environment or an npm prefix.
const BESIDE_BIN: [&str; 5] = ["lib", "lib64", "libexec", "include", "pyvenv.cfg"];
/// These are the profile's own, and last from task to task. Cargo's lock is at the top of its folder, so all of that is shared.
const CACHES: [&str; 6] = [".cache", ".cargo", ".gradle", ".m2", ".npm", "go"];
const SYSTEM_SETTINGS: [&str; 5] =
    ["/etc/gitconfig", "/etc/npmrc", "/etc/pip.conf", "/usr/etc/npmrc", "/usr/local/etc/npmrc"];
const NPM_SETTINGS: [&str; 4] = [".npmrc", "/usr/local/etc/npmrc", "/usr/etc/npmrc", "/etc/npmrc"];
const PIP_SETTINGS: [&str; 3] = [".config/pip/pip.conf", ".pip/pip.conf", "/etc/pip.conf"];
const PIP_KEYS: [&str; 6] = ["index-url", "extra-index-url", "find-links", "trusted-host", "cert", "timeout"];
const CARGO_TABLES: [&str; 7] = ["alias", "build", "net", "profile", "registries", "source", "target"];

/// Gives the sandbox its profile's `caches`, in the home folder `user`.
pub fn add_caches(mounts: &mut Mounts, user: &Path, caches: &Path) {
    for name in CACHES {
        mounts.put(user.join(name), Mount::Private(caches.join(name.trim_start_matches('.'))));
    }
}

/// Shows the toolchains in `user`, and the folders of `search`, which is a `PATH`. None of the `hidden` folders is shown whole.
pub fn add_programs(mounts: &mut Mounts, user: &Path, search: &str, hidden: &[PathBuf]) {
    TOOLCHAINS.iter().for_each(|name| mounts.show(&user.join(name)));
    let is_narrow = |folder: &Path| {
        folder
            .canonicalize()
            .is_ok_and(|real| real.components().count() > 2 && !hidden.iter().any(|it| it.starts_with(&real)))
    };
    for folder in search.split(':').map(Path::new).filter(|folder| folder.is_absolute() && is_narrow(folder))
    {
        mounts.show(outermost_modules(folder).unwrap_or(folder));
        if let Some(prefix) = folder.parent().filter(|prefix| folder.ends_with("bin") && is_narrow(prefix)) {
            BESIDE_BIN.iter().for_each(|name| mounts.show(&prefix.join(name)));
            prefix.join("etc/npmrc").canonicalize().into_iter().for_each(|file| mounts.hide(&file));
        }
    }
}

/// Shows the worker's own program, with the package that it is part of.
pub fn add_program(mounts: &mut Mounts, program: &Path) {
    let is_the_users = program.is_absolute()
        && program
            .parent()
            .and_then(|folder| folder.canonicalize().ok())
            .is_some_and(|folder| !mounts.is_writable_by_a_run(&folder));
    for file in
        [Some(program.to_owned()), program.canonicalize().ok()].into_iter().flatten().filter(|_| is_the_users)
    {
        mounts.show(outermost_modules(&file).unwrap_or(&file));
    }
}

fn outermost_modules(path: &Path) -> Option<&Path> {
    path.ancestors().filter(|folder| folder.ends_with("node_modules")).last()
}

/// Gives git the user's identity, and cargo, npm and pip their mirrors.
pub fn add_settings(mounts: &mut Mounts, user: &Path) {
    SYSTEM_SETTINGS.iter().for_each(|file| mounts.hide(Path::new(file)));
    let read = |name: &str| fs::read_to_string(user.join(name)).ok();
    let mut give = |name: &str, mount: fn(Vec<u8>) -> Mount, content: Option<String>| {
        content.into_iter().for_each(|text| mounts.put(user.join(name), mount(text.into())))
    };
    let has_git_settings =
        [".gitconfig", ".config/git/config", "/etc/gitconfig"].iter().any(|name| user.join(name).exists());
    give(".gitconfig", Mount::Copy, has_git_settings.then(identity).flatten());
    give(
        ".npmrc",
        Mount::Copy,
        NPM_SETTINGS.into_iter().filter_map(read).reduce(|first, next| first + "\n" + &next).map(|text| {
            keep_lines(&text, |key| ["registry", "cafile"].contains(&key) || key.ends_with(":registry"))
        }),
    );
    let pip = PIP_SETTINGS
        .into_iter()
        .find_map(read)
        .map(|text| keep_lines(&text, |key| PIP_KEYS.contains(&key.replace('_', "-").as_str())));
    give(PIP_SETTINGS[0], Mount::Copy, pip.map(|lines| format!("[global]\n{lines}")));
    give(
        ".cargo/config.toml",
        Mount::Cover,
        read(".cargo/config.toml").and_then(|text| cargo_settings(&text)),
    );
}

/// The first `KEY = VALUE` line of `text` for each key that is `wanted`.
fn keep_lines(text: &str, wanted: impl Fn(&str) -> bool) -> String {
    let mut seen = std::collections::BTreeSet::new();
    let settings =
        text.lines().filter_map(|line| line.split_once('=')).map(|(key, value)| (key.trim(), value.trim()));
    let kept = settings.filter(|(key, value)| wanted(key) && !value.is_empty() && seen.insert(*key));
    kept.map(|(key, value)| {
        format!("{key}={}\n", value.split_whitespace().map(without_credentials).collect::<Vec<_>>().join(" "))
    })
    .collect()
}

fn cargo_settings(text: &str) -> Option<String> {
    fn clean(value: &mut toml::Value) {
        match value {
            toml::Value::String(text) => *text = without_credentials(text),
            toml::Value::Table(table) => {
                table.retain(|key, _| !["token", "secret-key", "credential-provider"].contains(&key));
                table.iter_mut().for_each(|(_, value)| clean(value));
            }
            _ => {}
        }
    }
    let mut settings: toml::Table = text.parse().ok()?;
    settings.retain(|key, _| CARGO_TABLES.contains(&key));
    settings.iter_mut().for_each(|(_, value)| clean(value));
    toml::to_string(&settings).ok()
}
