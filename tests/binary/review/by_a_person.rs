use serde_json::json;

use crate::crew::{all, crew, fields, get};
use crate::delivery::{files, git, states, told, with_author, work, write};
use crate::dispatch::assert_says;

#[test]
fn rejected_result_is_reworked_on_its_branch_with_the_reason_and_notes_on_top() {
    let sandbox = with_author("review = 'operator'");
    write(&sandbox, "touch first", "touch second", &[]);
    sandbox.add(&["--sh", "true", "--after", "1"]);
    work(&sandbox);
    assert_says(&sandbox.ok(&["inbox"]), &["drover approve 1"]);
    sandbox.ok(&["comment", "1", "--review", "Name it better"]);
    sandbox.refused(&["approve", "1"], 4, "note_open");
    assert_eq!(sandbox.ok(&["reject", "1", "It lacks a second file"]), "task 1 is sent back, for round 2\n");
    assert_says(&sandbox.ok(&["list"]), &["sent back, round 2"]);
    assert_says(&sandbox.ok(&["status"]), &["1 sent back"]);
    assert!(sandbox.why("1").contains(&"sent_back".into()));
    work(&sandbox);

    let brief = sandbox.read("brief-1-2");
    assert_says(brief.split("# Task 1: ").next().unwrap(), &["It lacks a second file", "Name it better"]);
    let task = sandbox.show("1");
    assert_eq!(fields(&task, "state failures rejections reviewer"), json!(["review", 0, 1, "operator"]));
    assert_eq!(
        fields(&task["runs"][0], "state workspace"),
        json!(["submitted", task["runs"][1]["workspace"]])
    );
    assert_eq!(
        fields(&task["runs"][0]["judgements"][0], "finding by reason"),
        json!(["rejected", "operator", "It lacks a second file"])
    );
    assert_eq!(
        (files(&sandbox, "drover/1"), states(&sandbox)),
        ("first second".into(), "review waiting".into())
    );
    assert_says(&sandbox.ok(&["inbox"]), &["(round 2)"]);

    let [old, new] =
        ["drover/1~", "drover/1"].map(|revision| git(&sandbox, &format!("rev-parse {revision}")));
    assert_says(&sandbox.refused(&["approve", "1", "--commit", &old], 4, "wrong_state"), &[&new[..12]]);
    sandbox.ok(&["approve", "1", "--commit", &new[..9]]);
    assert_eq!(sandbox.show("1")["comments"][0]["resolution"]["by"], "operator");
    assert_eq!(
        (states(&sandbox), &told(&sandbox, "approved")[0]["commit"]),
        ("done ready".into(), &json!(new))
    );
    sandbox.refused(&["reject", "1", "Too late"], 4, "wrong_state");
}

#[test]
fn agents_result_is_sent_back_to_it_with_no_git_at_all() {
    let sandbox = crew(&["lead", "writer", "other"]);
    all(&sandbox, &["--as lead add essay --own", "--as writer claim", "--as writer submit draft"]);
    sandbox.refused(&["reject", "1", "Not yours to judge"], 4, "not_allowed");
    all(&sandbox, &["--as lead reject 1 shorter"]);
    sandbox.refused(&["--as", "other", "claim", "1"], 4, "not_claimable");
    all(&sandbox, &["--as writer claim"]);
    assert!(sandbox.ok(&["brief", "1"]).starts_with("# Task 1 was sent back\n\nRejected by lead: shorter"));
    all(&sandbox, &["--as writer submit short", "--as lead approve 1"]);
    assert_eq!(fields(&get(&sandbox, "show 1"), "state summary failures"), json!(["done", "short", 0]));
}

#[test]
fn of_several_results_one_is_picked_to_send_back_and_one_to_land() {
    let sandbox = with_author("");
    for name in ["left", "right"] {
        let settings = "workspace = 'worktree'\ndir = '~/repo'\nbase = 'main'\ncapabilities = ['paint']\nland = 'squash'";
        sandbox.worker(name, "touch $DROVER_PROFILE-$DROVER_RUN", settings);
    }
    sandbox.add(&["Paint", "--needs", "paint", "--runs", "2"]);
    work(&sandbox);
    sandbox.refused(&["reject", "1", "Again"], 4, "ambiguous_run");
    sandbox.ok(&["reject", "1", "--run", "2", "Again"]);
    work(&sandbox);
    let runs = sandbox.show("1")["runs"].clone();
    assert_eq!(fields(&runs[2], "actor branch"), fields(&runs[1], "actor branch"));
    sandbox.refused(&["approve", "1"], 4, "ambiguous_run");
    sandbox.refused(&["approve", "1", "--run", "2"], 4, "wrong_state");
    sandbox.ok(&["approve", "1", "--run", "3"]);
    work(&sandbox);
    let actor = runs[2]["actor"].as_str().unwrap();
    assert_eq!(files(&sandbox, "main"), format!("{actor}-2 {actor}-3"));
}

#[test]
fn review_limit_stops_new_tasks_and_not_rework() {
    let sandbox = with_author("review = 'operator'\nreview_limit = 2");
    (0..2).for_each(|_| _ = write(&sandbox, "true", "true", &[]));
    work(&sandbox);
    write(&sandbox, "true", "true", &["--priority", "9"]);
    work(&sandbox);
    assert_eq!(states(&sandbox), "review review ready");
    assert!(sandbox.why("3").contains(&"review_limit".into()));
    assert_says(&sandbox.run(&["wait", "3"]).stderr, &["review_limit"]);
    sandbox.ok(&["approve", "1"]);
    work(&sandbox);
    crate::delivery::author(&sandbox, "review = 'operator'\nreview_limit = 1");
    sandbox.ok(&["reject", "2", "Again"]);
    work(&sandbox);
    assert_eq!(
        (states(&sandbox), sandbox.show("2")["runs"].as_array().unwrap().len()),
        ("done review review".into(), 2)
    );
}

#[test]
fn run_leaves_a_review_note_on_its_prerequisite_and_the_operator_hears_of_it() {
    let sandbox = with_author("");
    write(&sandbox, "true", "", &[]);
    write(&sandbox, "drover comment 1 --review 'It leaks'", "", &["--after", "1"]);
    work(&sandbox);
    assert_eq!(
        (states(&sandbox), &sandbox.show("1")["comments"][0]["review"]),
        ("done done".into(), &json!(true))
    );
    assert_says(&sandbox.ok(&["inbox"]), &["review note 1 on task 1", "It leaks"]);
    sandbox.ok(&["resolve", "1", "Mended in task 3"]);
    assert_eq!(states(&sandbox), "done done");
}
