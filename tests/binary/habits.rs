//! Finding a command, and the habits that people bring from other tools.

use board::{Span, Time};
use drover_tests::Sandbox;

use crate::crew::{get, ok};
use crate::dispatch::assert_says;

#[test]
fn help_starts_with_the_everyday_commands_and_has_a_workers_apart() {
    let help = ok(&Sandbox::new(), "--help");
    let places = ["Every day:\n  add ", "  report ", "Upkeep:", "inside its run:\n  heartbeat ", "--home"]
        .map(|part| help.find(part).expect(part));
    assert!(places.is_sorted(), "{help}");
}

#[test]
fn only_what_is_near_in_meaning_or_one_slip_away_is_suggested() {
    let sandbox = Sandbox::new();
    for (word, hint) in [
        ("ps", "`drover status` or `drover list`?"),
        ("version", "`drover --version`?"),
        ("retyr", "`drover retry`?"),
        ("reason", "lists them"),
    ] {
        let said = sandbox.refused(&[word], 2, "usage");
        assert!(said.ends_with(hint), "{said}");
    }
    assert_says(&sandbox.run(&["add", "sleep 2"]).stderr, &["drover add --sh 'sleep 2'"]);
    assert_eq!(get(&sandbox, "ls"), get(&sandbox, "list"));
}

#[test]
fn time_of_day_is_the_next_one() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("TZ".into(), "UTC".into()));
    for (typed, most) in [("09:00", 24), ("tomorrow 9am", 33)] {
        let before = Time::now();
        let at =
            sandbox.json(&["add", "--at", typed, "--", "true"])["not_before"].as_str().unwrap().to_owned();
        let ahead = before + Span::hours(most - 24)..Time::now() + Span::hours(most);
        assert!(at.ends_with("T09:00:00.000Z") && ahead.contains(&at.parse().unwrap()), "{typed}: {at}");
    }
}

/// The commands that a page of help lists.
pub fn commands_in(help: &str) -> Vec<&str> {
    let above_options = help.lines().take_while(|line| !line.starts_with("Options") && *line != "Arguments:");
    let names = above_options.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).collect()
}
