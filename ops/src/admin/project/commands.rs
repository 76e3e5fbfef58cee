//! Which package managers a project uses, and the usual commands to install and test with each.

use serde_json::Value;
use workspaces::git::CommittedFiles;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ecosystem {
    Cargo,
    Npm,
    Python,
    Go,
}

/// None of them writes a file that git would take for the agent's work.
pub struct Commands {
    pub ecosystem: Ecosystem,
    pub setup: Option<String>,
    pub verify: Option<String>,
}

pub fn of(repository: &CommittedFiles) -> Vec<Commands> {
    [cargo, npm, python, go].into_iter().filter_map(|detect| detect(repository)).collect()
}

/// The check of a project whose package managers suggest none.
pub fn make_test(repository: &CommittedFiles) -> Option<String> {
    let makefile = repository.text("Makefile");
    let target = ["test", "check"]
        .into_iter()
        .find(|name| makefile.lines().any(|line| line.starts_with(&format!("{name}:"))))?;
    Some(format!("make {target}"))
}

/// What keeps an agent's `git add` from a `folder` that the repository does not ignore.
fn ignoring(repository: &CommittedFiles, folder: &str) -> String {
    let is_ignored =
        repository.text(".gitignore").lines().any(|line| line.trim().trim_matches('/') == folder);
    if is_ignored {
        String::new()
    } else {
        format!(" && mkdir -p {folder} && echo '*' > {folder}/.gitignore")
    }
}

fn cargo(repository: &CommittedFiles) -> Option<Commands> {
    let setup = repository.has("Cargo.lock").then(|| "cargo fetch --locked".into());
    repository.has("Cargo.toml").then(|| Commands {
        ecosystem: Ecosystem::Cargo,
        setup,
        verify: Some("cargo test".into()),
    })
}

fn npm(repository: &CommittedFiles) -> Option<Commands> {
    repository.has("package.json").then_some(())?;
    let package: Value = serde_json::from_str(&repository.text("package.json")).unwrap_or_default();
    let by_lock_file = [
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm test"),
        ("yarn.lock", "yarn install --frozen-lockfile", "yarn test"),
        ("bun.lock", "bun install --frozen-lockfile", "bun run test"),
        ("package-lock.json", "npm ci", "npm test"),
    ];
    let (_, setup, verify) = by_lock_file.into_iter().find(|(file, ..)| repository.has(file)).unwrap_or((
        "",
        "npm install --no-package-lock",
        "npm test",
    ));
    let has_packages =
        ["dependencies", "devDependencies", "workspaces"].iter().any(|key| package.get(key).is_some());
    // `npm init` writes a script that only fails.
    let has_tests =
        package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"));
    Some(Commands {
        ecosystem: Ecosystem::Npm,
        setup: has_packages.then(|| setup.to_owned() + &ignoring(repository, "node_modules")),
        verify: has_tests.then(|| verify.into()),
    })
}

fn python(repository: &CommittedFiles) -> Option<Commands> {
    let lists = ["requirements.txt", "requirements-dev.txt"].into_iter().filter(|name| repository.has(name));
    let mut wanted: Vec<String> = lists.map(|name| format!("-r {name}")).collect();
    let manifest = repository.text("pyproject.toml");
    if repository.has("setup.py") || manifest.contains("[project]") || manifest.contains("[build-system]") {
        let extras = manifest
            .parse::<toml::Table>()
            .ok()
            .and_then(|table| table.get("project")?.get("optional-dependencies").cloned());
        let extra = ["test", "tests", "testing", "dev"]
            .into_iter()
            .find(|name| extras.as_ref().is_some_and(|it| it.get(name).is_some()));
        wanted.push(extra.map_or("-e .".into(), |name| format!("-e '.[{name}]'")));
    }
    let has_tests =
        repository.has_any(&["tests", "test", "pytest.ini", "conftest.py"]) || manifest.contains("pytest");
    let (setup, verify) = match wanted.is_empty() {
        _ if repository.has("uv.lock") => ("uv sync --frozen".into(), "uv run --frozen pytest"),
        _ if repository.has("poetry.lock") => ("poetry install".into(), "poetry run pytest"),
        true => return None,
        false => {
            wanted.extend(has_tests.then(|| "pytest".into()));
            (
                format!(
                    "python3 -m venv .venv{} && .venv/bin/pip install -q {}",
                    ignoring(repository, ".venv"),
                    wanted.join(" ")
                ),
                ".venv/bin/python -m pytest",
            )
        }
    };
    Some(Commands {
        ecosystem: Ecosystem::Python,
        setup: Some(setup),
        verify: has_tests.then(|| verify.into()),
    })
}

fn go(repository: &CommittedFiles) -> Option<Commands> {
    let (setup, verify) = (Some("go mod download".into()), Some("go test ./...".into()));
    repository.has("go.mod").then_some(Commands { ecosystem: Ecosystem::Go, setup, verify })
}
