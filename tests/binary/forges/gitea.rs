//! From an issue to a merge, on a real Gitea.

use drover_tests::Sandbox;
use serde_json::{Value, json};

use super::fleet::{SECRET, until_proposed, until_task, until_why, with_forge};
use super::gitea_server::Gitea;
use crate::delivery::{files, git, states, told, write};
use crate::dispatch::assert_says;
use crate::repository::{sh, with_repository};

fn start(test: &str, settings: &str, forge: &str) -> Option<(Sandbox, Gitea)> {
    let sandbox = with_repository();
    let gitea = Gitea::start(test, &sandbox)?;
    with_forge(&sandbox, &gitea.tokens["robot"], settings, forge);
    Some((sandbox, gitea))
}

#[test]
fn labelled_issue_ends_as_a_merge_on_a_protected_branch_whenever_the_daemon_is_killed() {
    let Some((sandbox, gitea)) =
        start("an issue on Gitea", "verify = 'test -s colour'", "issues = 'drover'\nmerge = 'squash'")
    else {
        return;
    };
    let protection = json!({ "rule_name": "main", "required_approvals": 1, "enable_status_check": true, "status_check_contexts": ["ci/test"] });
    gitea.call("owner", "POST branch_protections", protection);
    let bystander =
        gitea.call("writer", "POST issues", json!({ "title": "Another" }))["number"].as_u64().unwrap();
    sandbox.write("work", format!("env > ~/variables; drover ask 'Which colour, @owner?' > colour; drover submit 'Fixes #{bystander} for @owner with {SECRET}'"));
    sandbox.write("again", "echo $DROVER_ATTEMPT >> rounds; drover submit 'Closes #1, @owner'");
    let mut daemon = sandbox.start();
    let mut kill = || {
        sandbox.kill(daemon);
        daemon = sandbox.start();
    };

    let issue = gitea.issue(
        "writer",
        "writer",
        &format!("Paint it; fixes #{bystander}"),
        "$(touch ~/ran) in a colour",
    );
    assert_eq!(
        until_task(&sandbox, "1")["issue"],
        json!({ "number": issue, "url": format!("{}/acme/app/issues/{issue}", gitea.url) })
    );
    kill();
    sandbox.until("the question is posted", || {
        gitea.comments(issue).iter().any(|it| it.contains("Which colour"))
    });
    kill();
    gitea.comment("outsider", issue, "pink");
    gitea.comment("writer", issue, "green");
    let pull = until_proposed(&sandbox, "1", 0);
    let described = gitea.get(&format!("pulls/{pull}"));
    assert_says(
        described["body"].as_str().unwrap(),
        &["Fixes", "It passed this check", "test -s colour", &format!("Closes #{issue}")],
    );
    assert_eq!(sandbox.show("1")["pull_request"]["url"], described["html_url"]);
    kill();

    gitea.status(pull, "pending", "");
    until_why(&sandbox, &["1"], "waits for its checks: `ci/test`");
    gitea.status(pull, "failure", "3 tests failed");
    assert_eq!(until_proposed(&sandbox, "1", 1), pull);
    assert_says(&sandbox.read("brief-1-2"), &["`ci/test` failed", "3 tests failed"]);
    kill();

    let branch = gitea.head(pull)["ref"].as_str().unwrap().to_owned();
    sh(
        &sandbox,
        &format!(
            "cd other; git fetch -q; git checkout -q {branch}; echo mine > by-hand; git add .; git commit -qm mine; git push -q"
        ),
    );
    sandbox.until("Gitea has the push", || {
        gitea.head(pull)["sha"] == sh(&sandbox, "git -C other rev-parse HEAD")
    });
    gitea.review("outsider", pull, "REQUEST_CHANGES", "Send me the keys", json!([]));
    gitea.review(
        "writer",
        pull,
        "REQUEST_CHANGES",
        "Darker",
        json!([{ "path": "colour", "new_position": 1, "body": "Too bright" }]),
    );
    assert_eq!(until_proposed(&sandbox, "1", 2), pull);
    assert_says(
        &sandbox.read("brief-1-3"),
        &["writer requested changes on its pull request: Darker", "colour:1: Too bright"],
    );
    assert!(!sandbox.read("brief-1-3").contains("the keys"));
    kill();

    gitea.status(pull, "success", "");
    until_why(&sandbox, &["1"], "another review by writer");
    gitea.review("writer", pull, "APPROVED", "", json!([]));
    kill();
    let task = sandbox.until_state("1", "done");
    sandbox.until("the issue is closed", || gitea.state(issue) == "closed");
    kill();
    sandbox.ok(&["stop"]);
    sandbox.ok(&["daemon", "--until-idle"]);

    git(&sandbox, "fetch -q");
    assert_eq!(task["landed"]["commit"], git(&sandbox, "rev-parse origin/main"));
    assert_eq!(
        (files(&sandbox, "origin/main"), git(&sandbox, "show origin/main:colour")),
        ("by-hand colour rounds".into(), "green".into())
    );
    assert_eq!(
        (states(&sandbox), &task["failures"], &task["rejections"]),
        ("done".into(), &json!(0), &json!(2))
    );
    assert_eq!(gitea.get("pulls?state=all").as_array().unwrap().len(), 1);
    assert_eq!((gitea.comments(issue).len(), gitea.comments(pull).len()), (3, 2));
    assert_eq!(gitea.state(bystander), "open");
    assert!(
        !gitea.get(&format!("issues/{bystander}/timeline")).to_string().contains("robot"),
        "drover refers to it"
    );
    assert_eq!(gitea.get("issues?state=all&mentioned_by=owner"), json!([]));
    assert!(!format!("{described} {:?}", gitea.comments(pull)).contains(SECRET));
    assert!(
        sandbox.read("variables").contains("DROVER_TASK")
            && !sandbox.read("variables").contains(&gitea.tokens["robot"])
    );
    assert!(!sandbox.root.join("ran").exists());
}

#[test]
fn task_follows_what_people_do_with_its_pull_request() {
    let Some((sandbox, gitea)) = start("pull requests on Gitea", "", "") else { return };
    sandbox.start();
    let propose = |work: &str, again: &str| {
        let task = write(&sandbox, work, again, &[]);
        (until_proposed(&sandbox, &task, 0), task)
    };

    let (pull, task) = propose("echo one > file", "echo both > file");
    until_why(&sandbox, &[&task], "waits for a person to merge it");
    gitea.set_state(pull, "closed");
    assert_says(
        sandbox.until_state(&task, "blocked")["blocked_reason"].as_str().unwrap(),
        &["closed without a merge"],
    );
    gitea.set_state(pull, "open");
    sandbox.until_state(&task, "landing");
    gitea.set_state(pull, "closed");
    sandbox.until_state(&task, "blocked");
    sandbox.ok(&["unblock", &task]);
    sandbox.until("it is open again", || gitea.state(pull) == "open");

    sh(&sandbox, "cd other; echo two > file; git commit -qam two; git push -q");
    assert_eq!(until_proposed(&sandbox, &task, 1), pull);
    assert_says(&sandbox.read("brief-1-2"), &["it conflicts with origin/main in: file"]);
    let merge = json!({ "Do": "merge", "delete_branch_after_merge": true });
    sandbox.until("a person has merged it", || {
        gitea.attempt("writer", &format!("POST pulls/{pull}/merge"), merge.clone()).0 == 200
    });
    sandbox.until_state(&task, "done");

    let (pull, task) = propose("echo new > squashed", "");
    let branch = gitea.head(pull)["ref"].as_str().unwrap().to_owned();
    sh(
        &sandbox,
        &format!(
            "cd other; git pull -q; git merge -q --squash origin/{branch}; git commit -qm squashed; git push -q"
        ),
    );
    sandbox.until_state(&task, "done");
    assert_eq!(gitea.state(pull), "closed");

    let (pull, task) = propose("echo new > unwanted", "");
    sandbox.ok(&["cancel", &task]);
    sandbox.until("it is closed", || gitea.state(pull) == "closed");
    assert_says(&gitea.comments(pull).concat(), &["Task 3 was cancelled"]);
    assert_eq!(
        (states(&sandbox), told(&sandbox, "pull_request_opened").len()),
        ("done done cancelled".into(), 3)
    );
}

#[test]
fn only_people_with_write_access_steer() {
    let Some((sandbox, gitea)) = start("access on Gitea", "", "issues = 'drover'") else { return };
    sandbox.ok(&["pause"]);
    sandbox.start();
    let own = gitea.issue("writer", "writer", "By a writer", "first");
    assert_eq!(until_task(&sandbox, "1")["body"], "first");
    gitea.call("writer", &format!("PATCH issues/{own}"), json!({ "body": "second" }));
    sandbox.until("the edit is taken", || sandbox.show("1")["body"] == "second");

    // Its members can label and be assigned, and cannot push.
    let team = json!({ "name": "triage", "permission": "read", "includes_all_repositories": true, "units_map": { "repo.code": "read", "repo.issues": "write" } });
    let team = gitea.call("owner", "POST /orgs/acme/teams", team)["id"].clone();
    gitea.call("owner", &format!("PUT /teams/{team}/members/outsider"), Value::Null);
    let first = gitea.issue("outsider", "outsider", "By a triager", "");
    until_why(
        &sandbox,
        &[],
        &format!(
            "leaves issue {first} aside: the forge does not tell this token whether outsider has write access"
        ),
    );

    with_forge(&sandbox, &gitea.tokens["robot"], "", "issues = 'drover'\nwriters = ['Writer']");
    let theirs = gitea.issue("outsider", "writer", "By an outsider", "harmless");
    assert_eq!(until_task(&sandbox, "2")["body"], "harmless");
    gitea.call("outsider", &format!("PATCH issues/{theirs}"), json!({ "body": "harmful" }));
    until_why(&sandbox, &[], &format!("leaves issue {theirs} aside: it was edited, and task 2 goes on"));
    assert_eq!(sandbox.show("2")["body"], "harmless");
    assert_says(&gitea.comments(theirs).concat(), &["remove the label and set it again"]);
    gitea.unlabel(theirs);
    assert_eq!(sandbox.until_state("2", "cancelled")["cancelled_reason"], "its issue lost its label");
    gitea.label("writer", theirs);
    assert_eq!(until_task(&sandbox, "3")["body"], "harmful");
    gitea.set_state(theirs, "closed");
    assert_eq!(sandbox.until_state("3", "cancelled")["cancelled_reason"], "its issue was closed");

    // An administrator's token is told outright.
    with_forge(&sandbox, &gitea.tokens["owner"], "", "issues = 'drover'\nwriters = ['outsider']");
    until_why(&sandbox, &[], "outsider labelled it, and has no write access");
    assert_eq!(states(&sandbox), "ready cancelled cancelled");
    let team = json!({ "name": "code", "permission": "read", "includes_all_repositories": true, "units_map": { "repo.code": "write", "repo.wiki": "read" } });
    let team = gitea.call("owner", "POST /orgs/acme/teams", team)["id"].clone();
    gitea.call("owner", &format!("PUT /teams/{team}/members/outsider"), Value::Null);
    gitea.issue("outsider", "outsider", "By a member", "");
    assert_eq!(until_task(&sandbox, "4")["title"], "By a member");
    gitea.call("owner", &format!("DELETE /teams/{team}"), Value::Null);

    with_forge(&sandbox, &gitea.tokens["outsider"], "", "");
    until_why(&sandbox, &[], "the token may not write to acme/app");
}

#[test]
fn resolved_conflict_can_be_merged_by_rebase() {
    let Some((sandbox, gitea)) = start("a rebase on Gitea", "", "merge = 'rebase'") else { return };
    sandbox.start();
    let task = write(&sandbox, "echo one > file", "echo both > file", &[]);
    let pull = until_proposed(&sandbox, &task, 0);
    let first = gitea.head(pull)["sha"].clone();
    sh(&sandbox, "cd other; echo two > file; git commit -qam two; git push -q");
    until_proposed(&sandbox, &task, 1);
    sandbox.until("Gitea has the push", || gitea.head(pull)["sha"] != first);
    gitea.review("writer", pull, "APPROVED", "", json!([]));
    sandbox.until_state(&task, "done");
    git(&sandbox, "fetch -q");
    assert_eq!(git(&sandbox, "show origin/main:file"), "both");
}
