//! Completions and man pages. Commands get their options lazily, so these must not come out bare.

use drover_tests::{Outcome, Sandbox};

#[test]
fn bash_completes_commands_subcommands_and_options() {
    let sandbox = Sandbox::new();
    sandbox.write("script", sandbox.ok(&["completions", "bash"]));
    let press_tab = r#". ./script
        read -ra spec < <(complete -p drover | grep -o -- '-F [^ ]*')
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        "${spec[1]}" drover "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [
        ("doc", "doctor"),
        ("schedule tri", "trigger"),
        ("add --prio", "--priority"),
        ("schedule add --cro", "--cron"),
        ("schedule add --overlap q", "queue"),
        ("why --ho", "--home"),
    ] {
        let mut bash = sandbox.program("bash");
        let outcome = bash.args(["-c", press_tab, "bash", "drover"]).args(typed.split(' ')).output();
        let outcome = Outcome::from(outcome.unwrap());
        assert_eq!(outcome.stdout.trim(), offered, "{typed}: {outcome:?}");
    }
    for shell in ["zsh", "fish"] {
        assert!(sandbox.ok(&["completions", shell]).contains("catch-up"), "{shell}");
    }
    sandbox.refused(&["completions", "csh"], 2, "usage");
    assert!(!sandbox.home.exists());
}

#[test]
fn every_command_has_a_man_page_with_every_option() {
    let sandbox = Sandbox::new();
    let pages = sandbox.json(&["man", "new/man1"])["pages"].as_array().unwrap().len();
    let (mut commands, mut seen) = (vec![vec!["drover".to_owned()]], 0);
    while let Some(command) = commands.pop() {
        let words: Vec<&str> = command[1..].iter().map(String::as_str).chain(["-h"]).collect();
        let help = sandbox.ok(&words);
        let page = sandbox.read(format!("new/man1/{}.1", command.join("-"))).replace("\\-", "-");
        let entries = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
        for option in entries.filter_map(|line| line.split([' ', '.']).find(|word| word.starts_with("--"))) {
            assert!(page.contains(option), "the page of {command:?} lacks {option}");
        }
        assert_eq!(page.contains("Example:"), help.contains("Example:"), "{command:?}");
        let below = crate::habits::commands_in(&help).into_iter();
        commands.extend(below.map(|name| [&command[..], &[name.into()]].concat()));
        seen += 1;
    }
    assert_eq!(pages, seen);
    assert!(sandbox.read("new/man1/drover-schedule-add.1").contains(r"\-\-cron"));
    sandbox.refused(&["man", "new/man1/drover.1"], 1, "io");
}
