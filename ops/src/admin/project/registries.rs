//! The package registries that a project's tools are set to use. drover knows none itself: it asks the tools.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use profiles::NetworkRule;
use workspaces::confined::without_credentials;
use workspaces::git::CommittedFiles;

use super::commands::Ecosystem;

#[derive(Default)]
pub struct Registries {
    pub hosts: BTreeSet<NetworkRule>,
    /// The variables that set the tools up here, which a worker would not inherit.
    pub env: BTreeMap<String, String>,
    /// The tools that named none.
    pub unknown: Vec<&'static str>,
}

impl Registries {
    pub fn add(&mut self, repository: &CommittedFiles, ecosystem: Ecosystem) {
        let (tool, said, variables): (_, _, &[&str]) = match ecosystem {
            Ecosystem::Cargo => ("cargo", cargo(repository), &["RUSTUP_HOME"]),
            Ecosystem::Npm => ("npm", npm(repository), &["npm_config_registry", "NPM_CONFIG_REGISTRY"]),
            Ecosystem::Python => (
                "pip",
                python(repository),
                &["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"],
            ),
            Ecosystem::Go => ("go", self.go(repository), &[]),
        };
        let set = variables.iter().filter_map(|&name| Some((name.to_owned(), std::env::var(name).ok()?)));
        let set: BTreeMap<String, String> =
            set.map(|(name, urls)| (name, without_logins(&urls, " "))).collect();
        let found: BTreeSet<_> = set.values().chain(&said).flat_map(|text| hosts_in(text)).collect();
        self.unknown.extend(found.is_empty().then_some(tool));
        self.hosts.extend(found);
        self.env.extend(set);
    }

    /// Go keeps its settings in a file that a sandbox lacks.
    fn go(&mut self, repository: &CommittedFiles) -> Vec<String> {
        let setting = |name: &str| ask(&repository.top, "go", &["env", name]).trim().to_owned();
        let (proxy, sums) = (without_logins(&setting("GOPROXY"), ","), setting("GOSUMDB"));
        self.env.extend(
            [("GOPROXY", &proxy), ("GOSUMDB", &sums)]
                .into_iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(name, value)| (name.into(), value.clone())),
        );
        let sums =
            sums.split('+').next().filter(|host| host.contains('.')).map(|host| format!("https://{host}"));
        [proxy].into_iter().chain(sums).collect()
    }
}

fn without_logins(urls: &str, between: &str) -> String {
    urls.split(between).map(without_credentials).collect::<Vec<_>>().join(between)
}

/// What a tool prints, or nothing if it is not there.
fn ask(dir: &Path, program: &str, arguments: &[&str]) -> String {
    let output =
        sys::capture(Command::new(program).args(arguments).current_dir(dir).stdin(Stdio::null()), Some(1));
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

fn lines_with(text: &str, words: &[&str]) -> Vec<String> {
    let lines = text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']));
    lines.filter(|line| words.iter().any(|word| line.contains(word))).map(str::to_owned).collect()
}

/// A lock file can name the host of each package.
fn npm(repository: &CommittedFiles) -> Vec<String> {
    let mut said = lines_with(
        &ask(&repository.top, "npm", &["config", "list", "--json"]),
        &["\"registry\"", ":registry\""],
    );
    said.extend(lines_with(&repository.text(".npmrc"), &["registry"]));
    said.extend(lines_with(&repository.text(".yarnrc.yml"), &["npmRegistryServer"]));
    ["package-lock.json", "yarn.lock"]
        .iter()
        .for_each(|name| said.extend(lines_with(&repository.text(name), &["\"resolved\"", "resolved \""])));
    said
}

/// An index may keep its files on another host, so pip is asked where it would get one small package from.
fn python(repository: &CommittedFiles) -> Vec<String> {
    let locked = lines_with(&repository.text("uv.lock"), &["registry = ", "url = "]);
    if !locked.is_empty() {
        return locked;
    }
    // Python would otherwise take a `pip.py` in the repository for pip.
    let pip = |arguments: &str| {
        ask(Path::new("/"), "python3", &format!("-m pip {arguments}").split(' ').collect::<Vec<_>>())
    };
    let mut said = lines_with(&pip("config list"), &["index-url"]);
    ["requirements.txt", "requirements-dev.txt"]
        .iter()
        .for_each(|name| said.extend(lines_with(&repository.text(name), &["index-url", "-i "])));
    said.extend(lines_with(&repository.text("poetry.lock"), &["url = "]));
    let trial = "install -vv --dry-run --ignore-installed --no-deps --only-binary=:all: --retries=0 --timeout=10 --disable-pip-version-check --report=- pip";
    said.extend(lines_with(&pip(trial), &["Getting page ", "\"url\": "]));
    said
}

/// Cargo keeps a folder for each registry that it has fetched from, with the host of that registry's files.
fn cargo(repository: &CommittedFiles) -> Vec<String> {
    let home = std::env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let (home, read) =
        (home.unwrap_or_default(), |path: PathBuf| std::fs::read_to_string(path).unwrap_or_default());
    let settings = [repository.text(".cargo/config.toml"), read(home.join("config.toml"))];
    let mut said: Vec<String> =
        settings.iter().flat_map(|text| lines_with(text, &["registry", "index"])).collect();
    said.extend(lines_with(&repository.text("Cargo.lock"), &["source = \"git+", "source = \"sparse+"]));
    for folder in sys::paths_in(&home.join("registry/index")) {
        let Ok(index) = serde_json::from_str::<serde_json::Value>(&read(folder.join("config.json"))) else {
            continue;
        };
        let host = folder.file_name().and_then(|name| Some(name.to_str()?.rsplit_once('-')?.0.to_owned()));
        // Its name has no port, and one that the settings name is known already.
        let unnamed = host.filter(|host| !said.iter().any(|line| line.contains(host)));
        said.extend(
            unnamed
                .map(|host| format!("https://{host}"))
                .into_iter()
                .chain(index["dl"].as_str().map(str::to_owned)),
        );
    }
    said
}

/// The hosts of all the web URLs in `text`.
fn hosts_in(text: &str) -> impl Iterator<Item = NetworkRule> {
    text.split(|c: char| c.is_whitespace() || "\"',|".contains(c)).filter_map(|word| {
        let start = word.find("https://").or_else(|| word.find("http://"))?;
        let origin = word[start..].splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
        NetworkRule::for_url(&without_credentials(&origin))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn host_is_found_in_any_tools_syntax_and_its_login_is_not(
            (before, after) in prop::sample::select(vec![("registry=", ""), ("\"@a:registry\": \"", "\","), ("index = 'sparse+", "'"), ("", ",direct")]),
            login in "(me:[a-z0-9]{1,9}@)?",
            path in "(/[a-z{}@]{1,5}){0,3}",
        ) {
            let found: Vec<_> = hosts_in(&format!("{before}https://{login}packages.test{path}{after}")).collect();
            prop_assert_eq!(found, [NetworkRule::Exact("packages.test".into(), Some(443))]);
        }
    }
}
