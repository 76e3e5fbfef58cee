//! The rules and the dispatcher give advice as a `Remedy`, and leave its words to one file.

use std::path::Path;

/// The wording itself, and the brief, which is a document for a worker.
const EXEMPT: [&str; 2] = ["board/src/command_line.rs", "board/src/view/brief"];

fn names_a_command(line: &str) -> bool {
    let an_option = line.split(" --").skip(1).any(|rest| rest.starts_with(char::is_alphabetic));
    let a_command =
        ["`drover ", ".fix(\"drover ", "format!(\"drover "].iter().any(|start| line.contains(start));
    !line.trim_start().starts_with("//") && (an_option || a_command)
}

fn search(path: &Path, found: &mut Vec<String>) {
    if EXEMPT.iter().any(|exempt| path.ends_with(exempt)) {
        return;
    }
    if path.is_dir() {
        path.read_dir().unwrap().for_each(|entry| search(&entry.unwrap().path(), found));
    } else {
        let source = std::fs::read_to_string(path).unwrap();
        let lines = source.lines().take_while(|line| *line != "#[cfg(test)]");
        found.extend(
            lines.filter(|line| names_a_command(line)).map(|line| format!("{}: {line}", path.display())),
        );
    }
}

#[test]
fn no_rule_or_reason_spells_out_a_command() {
    let mut found = Vec::new();
    for source in ["board/src", "dispatcher/src"] {
        search(&drover_tests::repository().join(source), &mut found);
    }
    assert!(found.is_empty(), "give these a `Remedy`, with `advice!`: {found:#?}");
}
