//! Cargo, npm and pip fetch, build and test with no settings beyond `network`. Each has a registry that the test serves.

use drover_tests::site::Site;
use drover_tests::{Sandbox, skip};
use serde_json::json;

use super::world::*;
use crate::repository::{WORKTREE, sh};

/// `None` unless `probe` succeeds.
fn with_registry(probe: &str) -> Option<(Sandbox, Site, String)> {
    let mut sandbox = with_boxed("", "")?;
    let compiler = std::process::Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    sandbox.env.push((
        "PATH".into(),
        format!("{}/bin:/usr/local/bin:/usr/bin:/bin", String::from_utf8(compiler).unwrap().trim()),
    ));
    if !sandbox.program("sh").args(["-c", probe]).output().unwrap().status.success() {
        skip(std::thread::current().name().unwrap_or_default(), &format!("`{probe}` fails"));
        return None;
    }
    let site = Site::serve(sandbox.write("site/.keep", "").with_file_name(""));
    boxed(&sandbox, WORKTREE, &format!("network = ['localhost:{}']", site.port));
    let url = format!("http://localhost:{}", site.port);
    Some((sandbox, site, url))
}

#[test]
fn cargo_builds_and_a_later_task_has_its_cache() {
    let Some((sandbox, site, url)) = with_registry("cargo --version") else { return };
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n");
    sandbox.write("leaf-1.0.0/Cargo.toml", manifest("leaf"));
    sandbox.write("leaf-1.0.0/src/lib.rs", "pub const WORD: &str = \"green\";");
    let sum = sh(&sandbox, "tar czf site/leaf leaf-1.0.0; sha256sum site/leaf | cut -c-64");
    sandbox.write("site/config.json", json!({ "dl": format!("{url}/{{crate}}") }).to_string());
    sandbox.write(
        "site/le/af/leaf",
        json!({ "name": "leaf", "vers": "1.0.0", "deps": [], "cksum": sum, "features": {} }).to_string(),
    );
    sandbox.write(
        ".cargo/config.toml",
        format!("source.crates-io.replace-with = 'own'\nsource.own.registry = 'sparse+{url}/'"),
    );
    sandbox.write("repo/Cargo.toml", manifest("tree") + "[dependencies]\nleaf = '1'");
    sandbox.write("repo/src/main.rs", "fn main() { println!(\"{}\", leaf::WORD) }");
    sh(&sandbox, "cd repo; echo target >> .gitignore; git add .; git commit -qm tree");
    assert_eq!(output_of(&sandbox, "cargo test -q >&2 && cargo run -q"), "green");
    drop(site);
    assert_eq!(output_of(&sandbox, "cargo run -q --offline"), "green");
}

#[test]
fn npm_installs_and_tests() {
    let Some((sandbox, _site, url)) = with_registry("npm --version") else { return };
    let package =
        json!({ "name": "leaf", "version": "1.0.0", "dist": { "tarball": format!("{url}/leaf.tgz") } });
    sandbox.write("package/package.json", package.to_string());
    sandbox.write("package/index.js", "module.exports = 'green'");
    sandbox.write(
        "site/leaf",
        json!({ "name": "leaf", "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": package } })
            .to_string(),
    );
    sandbox.write(".npmrc", format!("registry={url}/\n"));
    sandbox.write(
        "repo/package.json",
        json!({ "dependencies": { "leaf": "1" }, "scripts": { "test": "node -p 'require(\"leaf\")'" } })
            .to_string(),
    );
    sh(
        &sandbox,
        "tar czf site/leaf.tgz package; cd repo; echo node_modules >> .gitignore; git add .; git commit -qm tree",
    );
    assert_eq!(output_of(&sandbox, "npm install >&2 && npm test --silent"), "green");
}

#[test]
fn pip_installs_into_an_environment() {
    let Some((sandbox, _site, url)) = with_registry("python3 -c 'import ensurepip'") else { return };
    sandbox.write("wheel/leaf.py", "print('green')");
    sandbox.write("wheel/leaf-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: leaf\nVersion: 1\n");
    sandbox.write(
        "wheel/leaf-1.dist-info/WHEEL",
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    );
    sandbox.write("wheel/leaf-1.dist-info/RECORD", "");
    sandbox.write("site/leaf/index.html", "<a href='/leaf-1-py3-none-any.whl'>leaf</a>");
    sandbox.write(".config/pip/pip.conf", format!("[global]\nindex-url = {url}/\n"));
    sh(&sandbox, "cd wheel; python3 -m zipfile -c ../site/leaf-1-py3-none-any.whl *");
    assert_eq!(
        output_of(
            &sandbox,
            "python3 -m venv ignored && ignored/bin/pip install leaf >&2 && ignored/bin/python -m leaf"
        ),
        "green"
    );
}
