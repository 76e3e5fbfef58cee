//! The `drover.toml` that `drover init` writes stays true to the settings.

use std::collections::BTreeSet;

use drover_profiles::{STARTER_FILES, Settings};

const TEXT: &str = STARTER_FILES[0].1;

fn uncommented(examples_too: bool) -> String {
    let uncomment = |line: &'static str| match line.strip_prefix("#   ") {
        Some(example) if examples_too => example,
        Some(_) | None => line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line),
    };
    TEXT.lines().map(uncomment).collect::<Vec<_>>().join("\n")
}

/// The keys that the parser takes under `heading`, which it lists when it meets another.
fn known(heading: &str) -> BTreeSet<String> {
    let error = toml::from_str::<Settings>(&format!("{heading}\nunknown = 1")).unwrap_err();
    let (_, listed) = error.message().split_once("expected").unwrap();
    listed.split('`').skip(1).step_by(2).map(String::from).collect()
}

#[test]
fn it_means_the_same_as_no_file_as_written_and_uncommented() {
    assert_eq!(Settings::parse(TEXT, |_| Ok(())).unwrap(), Settings::default());
    assert_eq!(Settings::parse(&uncommented(false), |_| Ok(())).unwrap(), Settings::default());
}

#[test]
fn it_names_every_key_and_gives_every_default() {
    let keys = |table: &toml::Value| table.as_table().unwrap().keys().cloned().collect::<BTreeSet<_>>();
    let [defaults, all] = [false, true].map(|all| toml::from_str::<toml::Value>(&uncommented(all)).unwrap());
    Settings::parse(&uncommented(true), |_| Ok(())).unwrap();
    assert_eq!(keys(&all), known(""));
    assert_eq!(keys(&defaults["logs"]), known("[logs]"));
    assert_eq!(keys(&all["retention"]), known("[retention]"));
    let receivers = all["notify"].as_array().unwrap();
    assert_eq!(receivers.iter().flat_map(keys).collect::<BTreeSet<_>>(), known("[[notify]]"));
    assert_eq!(
        Vec::from_iter(&keys(&all) - &keys(&defaults)),
        ["board", "board_password_file", "default_profile", "host_name", "notify", "pools"]
    );
}
