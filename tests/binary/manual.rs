//! The manual names everything that a script can meet, and its links lead somewhere.

use std::fs;

use board::{Code, EventData};
use dispatcher::why::WhyCode;
use drover_tests::{Sandbox, repository};
use ops::admin::doctor::FindingCode;
use strum::IntoEnumIterator;

#[test]
fn reference_lists_every_command_code_and_event() {
    let reference = fs::read_to_string(repository().join("docs/reference.md")).unwrap();
    let help = Sandbox::new().ok(&["--help"]);
    let commands = crate::habits::commands_in(&help);
    assert!(commands.contains(&"release"), "{help}");
    let names = (Code::iter().map(|code| code.to_string()))
        .chain(WhyCode::iter().map(|code| code.to_string()))
        .chain(FindingCode::iter().map(|code| code.to_string()))
        .chain(EventData::KINDS.iter().map(ToString::to_string))
        .chain(commands.into_iter().map(str::to_owned));
    let missing: Vec<String> = names
        .filter(|name| !['`', ' '].iter().any(|end| reference.contains(&format!("`{name}{end}"))))
        .collect();
    assert_eq!(missing, Vec::<String>::new());
}

#[test]
fn every_setting_is_in_a_table() {
    let pages = ["profiles", "agents", "presets", "alerts", "limits"];
    let manual =
        pages.map(|page| fs::read_to_string(repository().join(format!("docs/{page}.md"))).unwrap()).concat();
    let rows: String = manual.lines().filter(|line| line.starts_with("| `")).collect();
    let tables = ["", "[logs]", "[retention]", "[[notify]]"].map(|table| ("drover.toml", table));
    for (file, table) in tables.into_iter().chain(["", "[agent]"].map(|table| ("profiles/a.toml", table))) {
        let sandbox = Sandbox::with_own_board();
        // The refusal of a key that resembles no other lists them all.
        sandbox.write(sandbox.home.join(file), format!("{table}\nzzzz = 1"));
        let said = sandbox.run(&["doctor"]).stdout;
        let known = said
            .lines()
            .find_map(|line| line.split_once("known: ")?.1.split(" (").next())
            .unwrap_or_else(|| panic!("{said}"));
        let listed = |key: &&str| {
            ["`", ".", "["]
                .iter()
                .any(|start| ["`", ".", "]"].iter().any(|end| rows.contains(&format!("{start}{key}{end}"))))
        };
        assert_eq!(
            known.split(", ").filter(|key| !listed(key)).collect::<Vec<_>>(),
            [""; 0],
            "{file} {table}"
        );
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.chain(["README.md", "examples/README.md"].map(|page| repository().join(page)));
    let mut broken = Vec::new();
    for page in pages.filter(|page| page.extension().is_some_and(|kind| kind == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0))
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let slug = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
            };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            if !target.exists() || !(anchor.is_empty() || has_heading()) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, Vec::<String>::new());
}
