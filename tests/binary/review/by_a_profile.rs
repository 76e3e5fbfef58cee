use serde_json::json;

use crate::crew::fields;
use crate::delivery::{critic, files, git, states, told, with_author, work, write};
use crate::dispatch::assert_says;
use crate::repository::{WORKTREE, sh};

#[test]
fn reviewer_works_in_a_checkout_of_its_own_and_nothing_that_it_edits_is_kept() {
    let sandbox =
        with_author("review = 'critic'\nland = 'squash'\nverify = 'test -e first'\nsetup = 'touch ignored'");
    let script = r#"echo "$DROVER_TASK $(git rev-parse HEAD) $(ls | xargs) $PWD" >> ~/seen
drover submit 2>> ~/refusals
touch vandal; git add vandal; git commit -qm vandal
if [ -e second ]; then drover approve 'Fine now'; else drover reject 'It needs a second file'; fi"#;
    critic(&sandbox, script, "");
    write(&sandbox, "touch first; echo Made the first", "touch second", &["--body", "Make some files"]);
    sandbox.start();
    assert_eq!(sandbox.ok(&["wait"]), "done: 1 task\n");

    let task = sandbox.show("1");
    let commit = |run: usize| task["runs"][run]["commit"].as_str().unwrap();
    let work = sandbox.home.join("work");
    let seen = format!(
        "1 {} file first ignored {2}/1-review2\n1 {} file first ignored second {2}/1-review4\n",
        commit(0),
        commit(2),
        work.display()
    );
    assert_eq!(sandbox.read("seen"), seen);
    assert_says(
        &sandbox.read("review-2"),
        &["Make some files", "Made the first", "A first", "passed its check: test -e first", "drover reject"],
    );
    assert_says(&sandbox.read("review-4"), &["Round 1", "It needs a second file", "A second"]);
    assert_says(&sandbox.read("refusals"), &["is a review", "drover approve"]);
    assert_eq!(
        [1, 3].map(|run| fields(&task["runs"][run], "reviews approved")),
        [json!([1, false]), json!([3, true])]
    );
    assert_eq!((files(&sandbox, "main"), &task["failures"]), ("first second".into(), &json!(0)));
    assert_eq!(
        (sh(&sandbox, "ls home/work"), git(&sandbox, "log --all --format=%s --grep=vandal")),
        ("1.repo".into(), String::new())
    );
    assert!(told(&sandbox, "review").is_empty(), "nobody is paged");
}

#[test]
fn exiting_without_a_verdict_fails_the_review_and_never_approves() {
    let sandbox = with_author("review = 'critic'\nland = 'merge'");
    critic(&sandbox, "echo LGTM", "attempts = 2");
    write(&sandbox, "touch first", "", &[]);
    work(&sandbox);
    let task = sandbox.show("1");
    assert_says(task["blocked_reason"].as_str().unwrap(), &["its review gave up after 2", "no verdict"]);
    assert_eq!((&task["failures"], files(&sandbox, "main")), (&json!(0), String::new()));
    critic(&sandbox, "drover approve", "");
    sandbox.ok(&["retry", "1"]);
    work(&sandbox);
    assert_eq!(
        (states(&sandbox), files(&sandbox, "main"), sh(&sandbox, "ls brief-*")),
        ("done".into(), "first".into(), "brief-1-1".into())
    );
}

#[test]
fn review_rounds_bounds_the_going_round_until_a_person_acts() {
    let sandbox = with_author("review = 'critic'\nreview_rounds = 2");
    critic(&sandbox, "drover reject 'Still wrong'", "");
    write(&sandbox, "true", "true", &[]);
    work(&sandbox);
    assert_eq!(fields(&sandbox.show("1"), "state rejections failures"), json!(["blocked", 3, 0]));
    assert_says(&sandbox.ok(&["why", "1"]), &["2 times without a person", "Still wrong", "drover unblock 1"]);
    sandbox.ok(&["unblock", "1"]);
    work(&sandbox);
    assert_eq!(fields(&sandbox.show("1"), "state rejections"), json!(["blocked", 6]));
}

#[test]
fn reviewers_take_turns_and_a_later_change_needs_them_all_again() {
    let sandbox = with_author("review = ['critic', 'operator']");
    critic(&sandbox, "drover approve $DROVER_TASK", "");
    write(&sandbox, "drover approve 2> ~/own; touch first", "touch second", &[]);
    work(&sandbox);
    assert_says(&sandbox.read("own"), &["only the operator"]);
    assert_eq!(fields(&sandbox.show("1"), "state reviewer"), json!(["review", "operator"]));
    sandbox.ok(&["reject", "1", "More"]);
    work(&sandbox);
    sandbox.ok(&["approve", "1"]);
    let approvers: Vec<_> = sandbox
        .events()
        .into_iter()
        .filter(|event| event["kind"] == "approved")
        .map(|event| event["actor"].clone())
        .collect();
    assert_eq!(
        (approvers, states(&sandbox)),
        (["critic", "critic", "operator"].map(|name| json!(name)).into(), "done".into())
    );
}

#[test]
fn why_explains_a_review_that_waits_and_the_operator_may_decide_in_its_place() {
    let sandbox = with_author("review = 'critic'");
    write(&sandbox, "true", "", &[]);
    work(&sandbox);
    assert_says(
        &sandbox.ok(&["why", "1"]),
        &["its reviewer cannot run", "profiles/critic.toml", "drover approve 1"],
    );
    critic(&sandbox, "echo > ~/reviewing; await never", "");
    sandbox.start();
    sandbox.until_written("reviewing");
    assert_eq!(
        (states(&sandbox), sandbox.why("1"), sandbox.json(&["inbox"])),
        ("review".into(), vec!["review".into(), "running".into()], json!([]))
    );
    sandbox.refused(&["wait", "1", "--timeout", "100ms"], 6, "timeout");
    sandbox.ok(&["approve", "1"]);
    assert_eq!(sandbox.until_state("1", "done")["runs"][1]["state"], "cancelled");
    assert_eq!(sh(&sandbox, "ls home/work"), "1.repo");
}

#[test]
fn reviews_count_toward_the_tasks_budget() {
    let sandbox = with_author("review = 'critic'\nbudget.task.tokens = 100");
    critic(&sandbox, "drover usage --tokens 60 && drover approve", "");
    write(&sandbox, "drover usage --tokens 60", "", &[]);
    work(&sandbox);
    let task = sandbox.show("1");
    assert_eq!(fields(&task, "state tokens"), json!(["blocked", 120]));
    assert_says(task["blocked_reason"].as_str().unwrap(), &["budget of 100"]);
}

#[test]
fn task_that_a_fallback_takes_keeps_its_own_review_and_landing() {
    let sandbox = with_author("");
    sandbox.worker(
        "first",
        "exit 75",
        &format!("{WORKTREE}base = 'main'\nfallback = 'second'\nreview = 'critic'\nland = 'squash'"),
    );
    sandbox.worker("second", "touch $DROVER_RUN", "");
    critic(&sandbox, "if [ $DROVER_RUN = 3 ]; then drover reject More; else drover approve; fi", "");
    sandbox.add(&["Work", "--profile", "first"]);
    sandbox.start();
    sandbox.until_state("1", "done");
    assert_eq!(files(&sandbox, "main"), "2 4");
}

#[test]
fn settings_of_review_and_landing_that_cannot_work_are_refused_by_name() {
    let sandbox = with_author("");
    for (settings, said) in [
        ("land = 'squash'", "`land` is for workspace"),
        ("workspace = 'worktree'\ndir = '~/repo'\nland = 'squash'", "needs a `base`"),
        ("workspace = 'worktree'\ndir = '~/repo'\nbase = 'main~0'\nland = 'squash'", "is not a branch"),
        ("workspace = 'worktree'\ndir = '~/repo'\nbase = 'main'\nremote = 'git@host.invalid:x'", "not a URL"),
        ("workspace = 'worktree'\ndir = '~/repo'\nbase = 'main'\nremote = 'origin'", "origin"),
        ("land = 'sqash'", "squash"),
        ("review = 'shell'", "cannot review"),
        ("review = 'nobody'", "nobody"),
        ("review_limit = 0", "at least 1"),
        ("land_batch = 0", "from 1 to"),
    ] {
        sandbox.worker("wrong", "true", settings);
        let outcome = sandbox.run(&["profiles", "--check"]);
        assert_ne!(outcome.code, 0, "{settings}");
        assert_says(&(outcome.stdout + &outcome.stderr), &[said]);
    }
}

#[test]
fn operator_approves_in_the_place_of_a_reviewer_that_has_failed() {
    let sandbox = with_author("review = 'critic'\nland = 'squash'");
    critic(&sandbox, "exit 1", "attempts = 1");
    write(&sandbox, "touch a", "", &[]);
    work(&sandbox);
    assert_eq!(states(&sandbox), "blocked");
    assert_eq!(sandbox.json(&["approve", "1"])["state"], "landing");
}
