//! What `drover skill` teaches is true.

use drover_tests::{Outcome, Sandbox};
use serde_json::json;

#[test]
fn skill_has_front_matter_and_needs_no_home() {
    let sandbox = Sandbox::new();
    let skill = sandbox.ok(&["skill"]);
    let front: Vec<&str> = skill.lines().take(4).collect();
    assert_eq!([front[0], front[1], front[3]], ["---", "name: drover", "---"]);
    let description = front[2].strip_prefix("description: ").unwrap();
    // YAML would read either as the end of the text.
    assert!(description.len() <= 1024 && !description.contains(": ") && !description.contains(" #"));
    assert_eq!(sandbox.json(&["skill"])["skill"], skill);
    assert!(!sandbox.home.exists());
}

#[test]
fn every_command_in_the_skill_does_what_it_says() {
    let sandbox = Sandbox::new();
    let reviewer = "if grep -q 'Only the public functions'; then echo 'No bugs'; else drover ask --no-wait 'All of it?'; fi";
    sandbox.worker("reviewer", reviewer, "");
    sandbox.write("report.md", "ten files\n");
    sandbox.ok(&["agent", "enroll", "YOU"]);
    sandbox.ok(&["agent", "enroll", "other"]);
    sandbox.ok(&["--as", "other", "open", "Rewrite it", "--file", "README.md"]);
    sandbox.ok(&["--as", "other", "send", "YOU", "Hello"]);
    let (ported, migrated) = (sandbox.add(&["Port the readers"]), sandbox.add(&["Migrate staging"]));
    sandbox.start();

    let mut in_block = false;
    for line in sandbox.ok(&["skill"]).lines() {
        if line.starts_with("```") {
            in_block = !in_block;
        } else if in_block {
            if line.contains(" answer ") {
                sandbox.until("the reviewer is parked", || sandbox.show("6")["runs"][0]["parked"] == true);
            }
            let promised = line.split_once("# exits with ").map_or(0, |(_, rest)| rest[..1].parse().unwrap());
            let script = format!("drover() {{ \"$0\" \"$@\"; }}\n{line}");
            let mut shell = sandbox.program("sh");
            let outcome = Outcome::from(shell.args(["-c", &script]).arg(&sandbox.binary).output().unwrap());
            assert_eq!(outcome.code, promised, "{line}\n{outcome:?}");
        }
    }

    let (ported, renamed, reviewed) = (sandbox.show(&ported), sandbox.show("4"), sandbox.show("6"));
    assert_eq!((&ported["state"], &ported["runs"][0]["data"]), (&json!("review"), &json!({ "ported": 10 })));
    assert_eq!(ported["runs"][0]["artifacts"][0]["name"], "report.md");
    assert_eq!(sandbox.show(&migrated)["state"], "blocked");
    assert_eq!((&renamed["state"], renamed["files"].as_array().unwrap().len()), (&json!("done"), 3));
    assert_eq!(sandbox.show("5")["state"], "cancelled");
    assert_eq!((&reviewed["state"], &reviewed["summary"]), (&json!("done"), &json!("No bugs")));
    assert_eq!(sandbox.json(&["locks"]).as_array().unwrap().len(), 1);
    assert_eq!(sandbox.json(&["--as", "other", "inbox"])[0]["text"], "The parser has a new name");
}
