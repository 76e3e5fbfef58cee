//! What the black-box tests and the benchmarks share: the real binary, a temporary home for each
//! test, and ways to wait for a condition. It must not reach into drover's own crates.

pub mod model;
mod port;
pub mod postgres;
pub mod processes;
pub mod proxy;
mod sandbox;
pub mod site;
pub mod web;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

pub use port::Port;
pub use sandbox::{Outcome, Sandbox};

/// The binary under test: `$DROVER_BIN`, or else a fresh build with the same profile as the caller.
pub fn binary() -> &'static Path {
    static BINARY: OnceLock<PathBuf> = OnceLock::new();
    BINARY.get_or_init(|| std::env::var_os("DROVER_BIN").map_or_else(build, PathBuf::from))
}

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is in the workspace")
}

/// Cargo builds a binary only for the tests of its own package.
fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).args(["build", "--quiet", "--bin", "drover", "--message-format=json"]);
    // Cargo sets these for a test. Build scripts watch them, so passing them on would rebuild half of the binary.
    let is_for_the_test = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    std::env::vars()
        .filter(|(name, _)| is_for_the_test(name))
        .for_each(|(name, _)| _ = cargo.env_remove(name));
    let built = cargo.args((!cfg!(debug_assertions)).then_some("--release")).output().expect("cargo runs");
    assert!(built.status.success(), "drover does not build:\n{}", String::from_utf8_lossy(&built.stderr));
    let messages =
        serde_json::Deserializer::from_slice(&built.stdout).into_iter::<serde_json::Value>().flatten();
    messages
        .filter_map(|message| message["executable"].as_str().map(PathBuf::from))
        .last()
        .expect("cargo names the binary")
}

/// Says that a test could not have what it needs. `tests/run` lists these, and in CI fails on them.
pub fn skip(test: &str, why: &str) {
    use std::io::Write;
    eprintln!("skipped {test}: {why}");
    let list = std::env::var_os("DROVER_SKIPPED")
        .and_then(|path| std::fs::File::options().append(true).open(path).ok());
    list.into_iter().for_each(|mut list| writeln!(list, "{test}: {why}").expect("the list can be written"));
}
