//! What is GitHub's own, and what is easier to bring about on a forge that follows a script.

use std::net::TcpListener;

use drover_tests::Sandbox;
use serde_json::{Value, json};

use super::fleet::{SECRET, set_token, until_proposed, until_task, until_why, with_forge};
use super::github_server::{GitHub, TOKEN, start};
use crate::delivery::{files, git, states, told, with_author, write};
use crate::dispatch::assert_says;
use crate::repository::sh;

fn request_changes(github: &GitHub, pull: u64) {
    github.script(
        "review",
        json!({ "number": pull, "by": "writer", "state": "CHANGES_REQUESTED", "body": "Again" }),
    );
}

fn branch_of(github: &GitHub, pull: u64) -> String {
    github.item(pull)["branch"].as_str().unwrap().into()
}

/// A person adds a commit to the pull request.
fn push(sandbox: &Sandbox, branch: &str, script: &str) -> String {
    sh(
        sandbox,
        &format!(
            "cd other; git fetch -q; git checkout -qB mine origin/{branch}; {script}; git add .; git commit -qm mine; git push -q origin HEAD:{branch}; git rev-parse HEAD"
        ),
    )
}

#[test]
fn pull_request_is_merged_only_when_green_approved_and_mergeable() {
    let Some((sandbox, github)) = start("a merge on GitHub", "", "issues = 'drover'\nmerge = 'squash'")
    else {
        return;
    };
    sandbox.write("work", "drover ask 'Which?' > answer");
    sandbox.write("again", "echo $DROVER_ATTEMPT > round");
    let issue = github.issue("outsider", "writer", "Please");
    sandbox.start();
    sandbox.until("the question is posted", || github.item(issue)["comments"] != json!([]));
    // The writer's reply is on the second page.
    (0..100).for_each(|_| {
        _ = github.script("comment", json!({ "number": issue, "by": "triager", "body": "That" }))
    });
    github.script("comment", json!({ "number": issue, "by": "writer", "body": "This\r\n" }));
    let pull = until_proposed(&sandbox, "1", 0);

    github.script("set", json!({ "log": format!("{}\x1b[31merror: it broke\x1b[0m with {SECRET}\n", "compiling\n".repeat(50_000)) }));
    let output = json!({ "title": "2 failures" });
    github.script("run", json!({ "number": pull, "name": "test", "status": "completed", "conclusion": "failure", "output": output, "app": { "slug": "github-actions" } }));
    until_proposed(&sandbox, "1", 1);
    let brief = sandbox.read("brief-1-2");
    assert_says(&brief, &["the check `test` failed", "2 failures", "error: it broke with"]);
    assert!(!brief.contains(SECRET) && brief.len() < 20_000);

    let notes = json!([{ "path": "answer", "line": 1, "body": "Not this" }]);
    github.script(
        "review",
        json!({ "number": pull, "by": "writer", "state": "CHANGES_REQUESTED", "body": "", "notes": notes }),
    );
    until_proposed(&sandbox, "1", 2);
    assert_says(&sandbox.read("brief-1-3"), &["answer:1: Not this"]);

    let cancelled = json!({ "number": pull, "name": "test", "status": "completed", "conclusion": "cancelled", "check_suite": { "id": 1 } });
    github.script("run", cancelled);
    github.script("run", json!({ "number": pull, "name": "test", "status": "in_progress" }));
    github.script("status", json!({ "number": pull, "context": "lint", "state": "success" }));
    github.script(
        "review",
        json!({ "number": pull, "by": "writer", "state": "APPROVED", "commit_id": "0".repeat(40) }),
    );
    github.script("review", json!({ "number": pull, "by": "triager", "state": "APPROVED" }));
    until_why(&sandbox, &["1"], "waits for its checks: `test`");
    github.script(
        "run",
        json!({ "number": pull, "name": "test", "status": "completed", "conclusion": "success" }),
    );
    until_why(&sandbox, &["1"], "an approval of its current commit");
    assert_says(&sandbox.run(&["wait", "1"]).stderr, &["waits for an approval"]);
    assert_says(&sandbox.ok(&["inbox"]), &["task 1", "waits for an approval"]);
    assert_says(&sandbox.ok(&["report"]), &["waits for an approval"]);
    github.script("review", json!({ "number": pull, "by": "writer", "state": "APPROVED" }));
    until_why(&sandbox, &["1"], "the forge to find that it can be merged");
    github.script("change", json!({ "number": pull, "mergeable": true, "protected": true }));
    until_why(&sandbox, &["1"], "it says: At least 2 approving reviews");
    let merges = github.polls(16).iter().filter(|request| request["operation"] == "pulls/merge").count();
    assert!(merges <= 6, "a refused merge was asked for {merges} times");
    github.script("change", json!({ "number": pull, "protected": false }));
    let task = sandbox.until_state("1", "done");
    sandbox.until("the issue is closed", || github.item(issue)["state"] == "closed");
    git(&sandbox, "fetch -q");
    assert_eq!(task["landed"]["commit"], git(&sandbox, "rev-parse origin/main"));
    assert_eq!((git(&sandbox, "show origin/main:answer"), &task["rejections"]), ("This".into(), &json!(2)));
}

#[test]
fn lost_answer_opens_no_second_pull_request_and_posts_nothing_twice() {
    let Some((sandbox, github)) = start("lost answers from GitHub", "", "issues = 'drover'") else { return };
    github.script("set", json!({ "lose": "pulls/create" }));
    sandbox.start();
    let pull = until_proposed(&sandbox, &write(&sandbox, "echo new > new", "", &[]), 0);
    assert_eq!((pull, github.all("items").len()), (1, 1));

    sandbox.write("work", format!("drover block 'No access, @writer: {SECRET}'"));
    github.script("set", json!({ "lose": "issues/create-comment" }));
    let issue = github.issue("writer", "writer", "");
    sandbox.until("the block is posted", || github.item(issue)["comments"] != json!([]));
    github.polls(3);
    let [comment] = &github.item(issue)["comments"].as_array().unwrap().clone()[..] else {
        panic!("not one comment")
    };
    let comment = comment["body"].as_str().unwrap();
    assert!(
        comment.contains("Task 2 is blocked") && !comment.contains(SECRET) && !comment.contains("@writer"),
        "{comment}"
    );
    assert_eq!(told(&sandbox, "forge_unavailable"), Vec::<Value>::new());

    // One that GitHub will not open again is replaced.
    github.script("change", json!({ "number": pull, "state": "closed", "sealed": true }));
    sandbox.until_state("1", "blocked");
    sandbox.ok(&["land", "1"]);
    sandbox.until("it has another", || sandbox.show("1")["pull_request"]["number"] == 3);

    // One that somebody has emptied has not been merged, and one that is deleted counts as closed.
    let branch = branch_of(&github, 3);
    sh(
        &sandbox,
        &format!(
            "cd other; echo other > new; git add .; git commit -qm other; git push -q --atomic -f origin HEAD:main HEAD:{branch}"
        ),
    );
    github.polls(2);
    assert_ne!(sandbox.show("1")["state"], "done");
    github.script("change", json!({ "number": 3, "state": "closed", "deleted": true }));
    sandbox.until_state("1", "blocked");
}

#[test]
fn peoples_commits_are_kept_and_only_drovers_own_are_rewritten() {
    let Some((sandbox, github)) = start("pushes to GitHub", "review_rounds = 9", "") else { return };
    sandbox.start();
    let pull = until_proposed(&sandbox, &write(&sandbox, "echo 1 > first", ". ~/again", &[]), 0);
    let branch = branch_of(&github, pull);
    let theirs = format!("origin/{branch}");

    sandbox.write("again", "git reset -q --hard origin/main; echo 2 > second");
    request_changes(&github, pull);
    until_proposed(&sandbox, "1", 1);
    assert_eq!(files(&sandbox, &theirs), "second");

    // A person pushes while the worker is at work, and the worker rewrites its history too.
    sandbox.write("again", "echo > ~/began; await go; git commit -q --amend -m reworded");
    request_changes(&github, pull);
    sandbox.until_written("began");
    let first = push(&sandbox, &branch, "echo mine > by-hand");
    sandbox.write("go", "");
    until_proposed(&sandbox, "1", 2);
    assert_eq!(files(&sandbox, &theirs), "by-hand second");

    // Now the two conflict, which the next round finds marked.
    sandbox.write("again", "if grep -q '<<<<' by-hand; then echo both > by-hand; else echo > ~/began-again; await go-again; echo worker > by-hand; fi");
    request_changes(&github, pull);
    sandbox.until_written("began-again");
    let second = push(&sandbox, &branch, "echo person > by-hand");
    sandbox.write("go-again", "");
    until_proposed(&sandbox, "1", 4);
    assert_eq!(git(&sandbox, &format!("show {theirs}:by-hand")), "both");
    [first, second]
        .iter()
        .for_each(|commit| _ = git(&sandbox, &format!("merge-base --is-ancestor {commit} {theirs}")));

    // What a person removes by rewriting the branch stays away, whether that is between two rounds or during one.
    let rewrite = |file: &str| {
        sh(
            &sandbox,
            &format!(
                "cd other; git fetch -q; git checkout -qB mine {theirs}; git reset -q --soft origin/main; git rm -qf {file}; git commit -qm less; git push -qf origin HEAD:{branch}"
            ),
        )
    };
    rewrite("second");
    sandbox.write("again", "echo > ~/began-last; await go-last; echo 3 > third");
    request_changes(&github, pull);
    sandbox.until_written("began-last");
    sandbox.write("go-last", "");
    until_proposed(&sandbox, "1", 5);
    assert_eq!(files(&sandbox, &theirs), "by-hand third");
    sandbox.write("again", "echo > ~/began-once-more; await go-once-more; echo 4 > fourth");
    request_changes(&github, pull);
    sandbox.until_written("began-once-more");
    rewrite("third");
    sandbox.write("go-once-more", "");
    until_proposed(&sandbox, "1", 7);
    assert_eq!(git(&sandbox, &format!("log --format= --name-only origin/main..{theirs}")), "fourth\nby-hand");
}

#[test]
fn failure_is_acted_on_once_and_only_within_the_rounds() {
    let Some((sandbox, github)) = start("rounds on GitHub", "review_rounds = 1", "") else { return };
    sandbox.start();
    let pull = until_proposed(&sandbox, &write(&sandbox, "echo 1 > first", "true", &[]), 0);
    github.script("status", json!({ "number": pull, "context": "flaky", "state": "error" }));
    until_why(&sandbox, &["1"], "changes nothing, and `flaky` has failed");
    github.polls(2);
    assert_eq!((told(&sandbox, "sent_back").len(), told(&sandbox, "pull_request_stalled").len()), (1, 1));
    request_changes(&github, pull);
    assert_eq!(sandbox.until_state("1", "blocked")["blocked_cause"], "rounds");

    // A merge ends it, whatever it was waiting for.
    let merged = json!({ "number": pull, "state": "closed", "merged_at": "2026-01-01T00:00:00Z", "merge_commit_sha": "1".repeat(40) });
    github.script("change", merged);
    assert_eq!(sandbox.until_state("1", "done")["landed"]["commit"], "1".repeat(40));
}

#[test]
fn what_happened_while_the_daemon_was_down_is_read_in_the_right_order() {
    let Some((sandbox, github)) = start("issues on GitHub", "", "issues = 'drover'") else { return };
    sandbox.write("work", "echo $DROVER_TASK > task-$DROVER_TASK");
    let [merged, deleted, edited, triaged] =
        [("writer", "writer"), ("writer", "writer"), ("outsider", "writer"), ("writer", "triager")]
            .map(|(author, labeller)| github.issue(author, labeller, "harmless"));
    github.script("set", json!({ "skew": 10 }));
    github.script("change", json!({ "number": edited, "body": "harmful" }));
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(states(&sandbox), "landing landing");
    assert_says(
        &sandbox.ok(&["why"]),
        &[
            &format!("issue {edited} aside: it has changed"),
            &format!("issue {triaged} aside: triager labelled it"),
        ],
    );

    let [first, second] =
        ["1", "2"].map(|task| sandbox.show(task)["pull_request"]["number"].as_u64().unwrap());
    github
        .script("change", json!({ "number": first, "state": "closed", "merged_at": "2026-01-01T00:00:00Z" }));
    github.script("change", json!({ "number": merged, "state": "closed" }));
    github.script("change", json!({ "number": deleted, "state": "closed", "deleted": true }));
    sandbox.write("board.jsonl", sandbox.ok(&["export"]));
    let mut copy = Sandbox::new();
    copy.env.push(("HOME".into(), sandbox.root.display().to_string()));
    github.serve(&copy, "", "issues = 'drover'");
    copy.ok(&["import", &sandbox.root.join("board.jsonl").display().to_string()]);
    copy.run(&["resume"]);
    copy.run(&["daemon", "--until-idle"]);
    assert_eq!((states(&copy), &github.item(second)["state"]), ("done cancelled".into(), &json!("closed")));
    assert_eq!(github.item(edited)["comments"].as_array().unwrap().len(), 1);
}

#[test]
fn issue_has_one_open_pull_request_after_a_restore_and_is_told_when_reopening_is_not_enough() {
    let Some((mut sandbox, github)) = start("a restore on GitHub", "", "issues = 'drover'") else { return };
    // Only a SQLite board can be restored in place.
    sandbox.database = None;
    sandbox.write("work", "echo new > new");
    sandbox.ok(&["daemon", "--until-idle"]);
    sandbox.ok(&["backup", "before"]);
    let issue = github.issue("writer", "writer", "");
    sandbox.ok(&["daemon", "--until-idle"]);
    sandbox.ok(&["restore", "before"]);
    sandbox.run(&["resume"]);
    sandbox.start();
    sandbox.until("there is another pull request", || github.all("items").len() == 3);
    assert_eq!([2, 3].map(|pull| github.item(pull)["state"].clone()), ["closed", "open"]);

    github.script("change", json!({ "number": issue, "state": "closed" }));
    sandbox.until("its pull request is closed", || github.item(3)["state"] == "closed");
    github.polls(2);
    github.script("set", json!({ "skew": 10 }));
    github.script("change", json!({ "number": issue, "state": "open" }));
    until_why(&sandbox, &[], "has ended [issue_ignored]");
    assert_says(&github.item(issue)["comments"].to_string(), &["remove the label and set it again"]);
}

#[test]
fn two_homes_on_one_remote_use_different_branches() {
    let Some((sandbox, github)) = start("two homes on GitHub", "", "") else { return };
    let other = with_author("");
    sh(&other, &format!("rm -rf repo; git clone -q {}/origin.git repo", sandbox.root.display()));
    github.serve(&other, "", "");
    let branches = [&sandbox, &other].map(|home| {
        home.start();
        branch_of(&github, until_proposed(home, &write(home, "echo $HOME > home", "", &[]), 0))
    });
    assert!(
        branches[0] != branches[1] && branches.iter().all(|branch| branch.starts_with("drover/1-")),
        "{branches:?}"
    );
}

#[test]
fn expired_token_and_lost_forge_are_told_of_and_cost_no_failure() {
    let Some((sandbox, github)) = start("trouble with GitHub", "", "") else { return };
    sandbox.settings("[[notify]]\ncommand = 'cat >> ~/alerts'\n");
    github.script("set", json!({ "token": "ghp_thenewtoken" }));
    sandbox.start();
    let task = write(&sandbox, "echo new > new", "", &[]);
    until_why(&sandbox, &[&task], "it does not accept the token, which may have expired");
    sandbox.until("there is an alert", || sandbox.read("alerts").contains("its forge cannot be used"));
    assert_says(&sandbox.ok(&["status"]), &["does not accept the token"]);
    let doctor = sandbox.run(&["doctor"]);
    assert!(doctor.code == 1 && doctor.stdout.contains("Bad credentials"), "{doctor:?}");
    set_token(&sandbox, "ghp_thenewtoken");
    until_proposed(&sandbox, &task, 0);
    assert_says(
        &sandbox.ok(&["doctor"]),
        &["the token may write to https://github.example/acme/app", "is intact"],
    );

    drop(github);
    until_why(&sandbox, &[&task], "cannot reach http://127.0.0.1");
    assert_eq!((told(&sandbox, "forge_unavailable").len(), told(&sandbox, "forge_available").len()), (2, 1));
    assert_eq!(
        (&sandbox.show(&task)["state"], &sandbox.show(&task)["failures"]),
        (&json!("landing"), &json!(0))
    );
    assert_eq!(sh(&sandbox, &format!("grep -rla {TOKEN} home alerts || true")), "");
}

#[test]
fn forge_that_never_answers_delays_nothing_else() {
    let (sandbox, silent) = (with_author(""), TcpListener::bind("127.0.0.1:0").unwrap());
    crate::delivery::add_remote(&sandbox);
    with_forge(
        &sandbox,
        TOKEN,
        "",
        &format!("url = 'http://{}'\nrepository = 'acme/app'", silent.local_addr().unwrap()),
    );
    sandbox.start();
    let (mut held, _) = silent.accept().unwrap();
    sandbox.until_state(&write(&sandbox, "echo new > new", "", &[]), "landing");
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    held.set_nonblocking(true).unwrap();
    let still_open = std::io::Read::read_to_end(&mut held, &mut Vec::new()).unwrap_err();
    assert_eq!(still_open.kind(), std::io::ErrorKind::WouldBlock);
    sandbox.ok(&["stop"]);
    sandbox.until("nothing is left", || sandbox.processes().is_empty());
}

#[test]
fn both_kinds_of_rate_limit_are_sat_out_even_across_a_restart() {
    let Some((sandbox, github)) = start("GitHub's rate limits", "", "") else { return };
    let mut daemon = sandbox.start();
    let seconds = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let limits: [&dyn Fn() -> Value; 2] = [
        &|| json!({ "status": 429, "message": "Slow down", "headers": { "retry-after": "3" } }),
        &|| json!({ "status": 403, "message": "No", "headers": { "x-ratelimit-remaining": "0", "x-ratelimit-reset": (seconds() + 8).to_string() } }),
    ];
    for (limit, times) in limits.into_iter().zip(1..) {
        github.polls(1);
        github.script("set", json!({ "refusal": limit() }));
        sandbox.until("it is told of", || told(&sandbox, "forge_unavailable").len() == times);
        github.script("set", json!({ "refusal": null }));
        sandbox.kill(daemon);
        daemon = sandbox.start();
        sandbox.until("it is over", || told(&sandbox, "forge_available").len() == times);
        let requests = github.all("requests");
        let refused = requests.iter().rposition(|request| request["refused"] == true).unwrap();
        let pause = requests[refused + 1]["at"].as_u64().unwrap() - requests[refused]["at"].as_u64().unwrap();
        assert!(pause >= 2900, "{pause} ms");
    }
    github.script(
        "set",
        json!({ "refusal": { "status": 403, "message": "You have exceeded a secondary rate limit." } }),
    );
    until_why(&sandbox, &[], "its rate limit is used up");
    assert_says(&sandbox.ok(&["why"]), &["wait until"]);
}

/// `DROVER_TEST_PULLS=100` is the long form. Each pull request takes a second to open, as GitHub asks.
#[test]
fn five_hundred_issues_and_many_pull_requests_cost_nothing_while_nothing_changes() {
    let pulls: usize = std::env::var("DROVER_TEST_PULLS").map_or(15, |given| given.parse().unwrap());
    let Some((sandbox, github)) = start("GitHub's hourly limit", "", "issues = 'drover'") else { return };
    sandbox.write(
        "work",
        format!("[ $DROVER_TASK -le {pulls} ] || exec sleep 3600; echo new > task-$DROVER_TASK"),
    );
    github.script(
        "issue",
        json!({ "by": "writer", "labeller": "writer", "title": "One of many", "body": null, "count": 500 }),
    );
    github.script("set", json!({ "skew": 10 }));
    sandbox.start();
    (1..=pulls).for_each(|task| _ = until_proposed(&sandbox, &task.to_string(), 0));
    (1..=5).for_each(|hundreds| _ = until_task(&sandbox, &(hundreds * 100).to_string()));
    (1..=pulls).for_each(|task| until_why(&sandbox, &[&task.to_string()], "a person to merge it"));
    github.polls(1);
    let requests: Vec<Value> = (0..5).flat_map(|_| github.polls(2)).collect();
    let counted = requests.iter().filter(|request| request["counted"] == true).count();
    println!(
        "{pulls} pull requests: {} requests a poll, of which GitHub counts {}",
        requests.len() / 10,
        counted / 10
    );
    // With the usual `poll` there are 60 an hour. GitHub counts 5,000 requests an hour, and takes 900 of any kind a minute.
    assert!(counted * 6 <= 500 && requests.len() / 10 <= 90, "{counted} of {}", requests.len());
    assert_eq!(sandbox.run(&["show", "501"]).code, 3);
    let writes: Vec<u64> = github
        .all("requests")
        .iter()
        .filter(|it| it["method"] != "GET")
        .map(|it| it["at"].as_u64().unwrap())
        .collect();
    assert!(writes.len() == pulls && writes.windows(2).all(|pair| pair[1] - pair[0] >= 1000), "{writes:?}");
}
