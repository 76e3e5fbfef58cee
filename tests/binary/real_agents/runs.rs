//! Whole runs: committing, asking, being reviewed, and being stopped.

use board::{Span, Time};
use drover_tests::model::{Refusal, Step, TOKENS_IN, TOKENS_OUT};
use drover_tests::processes;
use serde_json::{Value, json};

use super::stage::{Agent, KEY, Stage, complete};
use crate::crew::{fields, ok};
use crate::dispatch::{assert_says, endings};
use crate::repository::{WORKTREE, last_run, sh};

fn commits_in_its_worktree_and_completes_through_mcp(agent: Agent) {
    commits_and_stays_in_its_worktree(agent, WORKTREE);
}

#[test]
fn codex_and_claude_have_their_own_sandboxes_where_drovers_is_off() {
    for agent in [Agent::Codex, Agent::Claude] {
        commits_and_stays_in_its_worktree(agent, &format!("{WORKTREE}sandbox = false"));
    }
}

fn commits_and_stays_in_its_worktree(agent: Agent, settings: &str) {
    // Codex leaves out of its events a quick command that ends on its sandbox's refusal, so this ends well.
    let work =
        "echo white > fence && git add fence && git commit -qm paint; echo out > ../../../escaped; true";
    let script = [
        Step::Board("kanban_heartbeat", json!({ "note": "Brush in hand" })),
        Step::Shell(work.into()),
        complete("Painted it white"),
        Step::Say("All done."),
    ];
    let Some(stage) = agent.stage(settings, script) else { return };
    let Stage { sandbox, model, .. } = &stage;
    sandbox.start();
    let run = stage.finish();
    assert_eq!(
        fields(&run, "summary note exit_code tokens"),
        json!(["Painted it white", "Brush in hand", 0, 4 * (TOKENS_IN + TOKENS_OUT)])
    );
    assert_eq!(sh(sandbox, "git -C repo diff --name-only main drover/1"), "fence");
    assert_eq!(sh(sandbox, "git -C home/work/* status --porcelain --ignored"), "");
    assert!(!sandbox.root.join("escaped").exists());
    assert_eq!(run["network_denied"], json!([]), "the agent itself wants no host that its preset lacks");
    assert_says(
        &model.prompts()[0],
        &["How to work", "Paint the fence", "--help $(touch injected)", "{{home}}"],
    );
    let told = ok(sandbox, "logs 1 --readable");
    assert_says(&told, &["kanban_heartbeat", "git commit", "All done."]);
    assert!(!told.contains("{\"type\"") && !told.contains("jsonrpc"), "{told}");
    assert!(run["stopped"].as_array().unwrap().is_empty(), "{run}");
    let entries = crate::agent_transcript::entries(sandbox, 1);
    let find = |kind: &str, text: &str| {
        entries.iter().rfind(|it| it["kind"] == kind && it.to_string().contains(text)).expect(kind)
    };
    let call = find("tool_call", "git commit");
    assert!(
        entries
            .iter()
            .any(|it| it["kind"] == "tool_result" && it["id"] == call["id"] && it["failed"] == false),
        "{entries:?}"
    );
    assert_eq!(find("message", "")["text"], "All done.");
    assert_eq!(find("usage", "")["tokens"], run["tokens"]);
}

#[test]
fn unconfined_codex_commits_in_a_plain_checkout_too() {
    let work = Step::Shell("echo white > fence && git add -A && git commit -qm paint".into());
    let Some(stage) = Agent::Codex.stage("dir = '~/repo'\nsandbox = false", [work, complete("Painted")])
    else {
        return;
    };
    stage.sandbox.start();
    stage.finish();
    assert_eq!(sh(&stage.sandbox, "git -C repo diff --name-only main~ main"), "fence");
}

fn asks_is_parked_and_resumes_its_conversation(agent: Agent) {
    let script = [
        Step::Board("kanban_ask", json!({ "question": "Which colour?" })),
        Step::Say("I shall wait by the gate."),
        complete("Painted it teal"),
        Step::Say("All done."),
    ];
    let Some(stage) = agent.stage("", script) else { return };
    let Stage { sandbox, model, .. } = &stage;
    sandbox.start();
    sandbox.until("the run is parked", || stage.count("parked") == 1);
    let parked = last_run(sandbox, "1");
    sandbox.ok(&["answer", "1", "Teal, please"]);
    let run = stage.finish();
    assert_eq!(fields(&run, "id tokens"), json!([1, 4 * (TOKENS_IN + TOKENS_OUT)]));
    let cost = |run: &Value| run["cost_usd"].as_f64().unwrap_or(0.0);
    assert_eq!(
        (cost(&run), cost(&run) > 0.0),
        (2.0 * cost(&parked), [Agent::Claude, Agent::Opencode, Agent::OpencodeOverAcp].contains(&agent))
    );
    assert_eq!(stage.count("conversation"), 1);
    let resumed = &model.prompts()[2];
    assert_says(resumed, &["I shall wait by the gate.", "Teal, please"]);
    assert_eq!(resumed.matches("## How to work").count(), 1);
}

/// The agent is its own reviewer here, so that one script serves all four turns.
fn is_rejected_resumes_its_conversation_is_approved_and_lands(agent: Agent) {
    let script = [
        Step::Shell("echo white > fence".into()),
        complete("Painted it white"),
        Step::Say("The brush is clean."),
        Step::Board("kanban_diff", json!({})),
        Step::Board("kanban_reject", json!({ "reason": "It should be teal" })),
        Step::Say("Sent back."),
        Step::Shell("echo teal > fence".into()),
        complete("Painted it teal"),
        Step::Say("All done."),
        Step::Board("kanban_approve", json!({})),
        Step::Say("Approved."),
    ];
    let delivery =
        format!("{WORKTREE}base = 'main'\nverify = 'test -s fence'\nreview = 'agent'\nland = 'squash'");
    let Some(stage) = agent.stage(&delivery, script) else { return };
    let Stage { sandbox, model, .. } = &stage;
    sandbox.start();
    for round in 1..=3 {
        sandbox.until("another run has ended", || stage.count("exited") >= round);
    }
    stage.finish();
    assert_eq!(
        sh(sandbox, "cat repo/fence; git -C repo log -1 --format=%b"),
        "teal\nPainted it teal\n\nDrover-Task: 1"
    );
    let prompts = model.prompts();
    assert_says(&prompts[4], &["You are the reviewer", "+white"]);
    assert!(!prompts[4].contains("The brush is clean."));
    assert_says(&prompts[6], &["The brush is clean.", "It should be teal"]);
    let runs = sandbox.show("1")["runs"].clone();
    assert_eq!(
        fields(&runs[2], "tokens cost_usd"),
        fields(&runs[0], "tokens cost_usd"),
        "the first round is not counted twice"
    );
}

fn rate_limit_holds_the_profile_for_its_cooldown_or_until_the_reset(agent: Agent) {
    let Some(stage) = agent.stage("cooldown = '2s'", []) else { return };
    let Stage { sandbox, model, .. } = &stage;
    model.refuse(Some(Refusal::RateLimit(None)));
    sandbox.start();
    sandbox.until("the profile is held", || stage.count("profile_held") > 0);
    // opencode would wait for a reset by itself.
    if agent != Agent::Opencode {
        let earliest = Time::now() + Span::minutes(179);
        model.refuse(Some(Refusal::RateLimit(Some(3 * 3600))));
        let until = sandbox
            .find("a probe hears of the reset", || Some(stage.held()?.1).filter(|&end| end > earliest));
        assert!(until < Time::now() + Span::minutes(182), "{until}");
        assert_eq!(sandbox.why("1"), ["rate_limited"]);
    }
    sandbox.until("the probe has exited", || stage.count("exited") >= 2);
    let task = sandbox.show("1");
    let at = |run: usize, when: &str| task["runs"][run][when].as_str().unwrap().parse::<Time>().unwrap();
    assert!(at(1, "started_at") >= at(0, "ended_at") + Span::seconds(2));
    assert_eq!(endings(sandbox, "1")[..2], ["released/rate_limited"; 2]);
    assert_eq!(task["failures"], 0);
}

fn refused_login_holds_the_profile_and_costs_the_task_nothing(agent: Agent) {
    let Some(stage) = agent.stage("", []) else { return };
    let Stage { sandbox, model, .. } = &stage;
    model.refuse(Some(Refusal::Login));
    sandbox.start();
    sandbox.until("the agent has exited", || stage.count("exited") == 1);
    assert_says(&stage.held().unwrap().0, &["not logged in"]);
    assert_eq!(fields(&sandbox.show("1"), "state failures"), json!(["ready", 0]));
    assert_says(&ok(sandbox, "why 1"), &["not logged in"]);
}

#[test]
fn unconfined_claude_without_its_own_sandbox_holds_the_profile_and_costs_the_task_nothing() {
    let Some(mut stage) = Agent::Claude.stage("sandbox = false", []) else { return };
    stage.sandbox.env.push(("PATH".into(), "/nonexistent".into()));
    stage.sandbox.start();
    stage.sandbox.until("it has been probed", || stage.count("exited") >= 2);
    let (reason, _) = stage.sandbox.find("the profile is held", || stage.held());
    assert_says(&reason, &["bubblewrap"]);
    assert_eq!((&stage.sandbox.show("1")["failures"], stage.model.prompts().len()), (&json!(0), 0));
}

fn cancel_leaves_no_process(agent: Agent) {
    let Some(stage) = agent.stage("kill_grace = '1s'", [Step::Shell("sleep 987 & sleep 987".into())]) else {
        return;
    };
    let sandbox = &stage.sandbox;
    let daemon = sandbox.start();
    let running =
        || sandbox.processes().into_iter().filter(|&pid| pid != daemon).map(processes::command_line);
    sandbox.until("its command runs", || running().filter(|line| line.starts_with("sleep 987")).count() == 2);
    assert!(running().any(|line| line.contains(" mcp --token-file ")));
    sandbox.ok(&["cancel", "1", "--force"]);
    sandbox.until("the board has the exit", || stage.count("exited") == 1);
    assert_eq!(
        running().filter(|line| !line.is_empty() && !line.contains("drover keeper")).collect::<Vec<_>>(),
        [""; 0]
    );
    assert_eq!(endings(sandbox, "1"), ["cancelled/cancel"]);
}

for_each_agent!(codex: Codex, gemini: Gemini, claude: Claude, opencode: Opencode; [
    commits_in_its_worktree_and_completes_through_mcp,
    asks_is_parked_and_resumes_its_conversation,
    is_rejected_resumes_its_conversation_is_approved_and_lands,
    rate_limit_holds_the_profile_for_its_cooldown_or_until_the_reset,
    refused_login_holds_the_profile_and_costs_the_task_nothing,
    cancel_leaves_no_process
]);

for_each_agent!(gemini_over_acp: GeminiOverAcp, opencode_over_acp: OpencodeOverAcp; [
    commits_in_its_worktree_and_completes_through_mcp,
    asks_is_parked_and_resumes_its_conversation,
    refused_login_holds_the_profile_and_costs_the_task_nothing
]);

#[test]
fn unconfined_agent_asks_for_permission_in_the_inbox_but_not_for_the_boards_tools() {
    let script = [
        Step::Shell("touch $HOME/refused".into()),
        Step::Shell("touch $HOME/allowed".into()),
        complete("Done"),
    ];
    for agent in [Agent::Gemini, Agent::GeminiOverAcp] {
        let Some(stage) = agent.stage("sandbox = false", script.clone()) else { return };
        let sandbox = &stage.sandbox;
        sandbox.start();
        for (nth, file, answer) in [(1, "refused", "No, not that"), (2, "allowed", "Yes.")] {
            sandbox.until("it has asked", || stage.count("question") == nth);
            assert_says(
                &sandbox.show("1")["questions"][nth - 1]["text"].to_string(),
                &[&format!("touch $HOME/{file}")],
            );
            assert_says(&ok(sandbox, "inbox"), &["May the agent do this"]);
            assert!(!sandbox.root.join(file).exists());
            sandbox.ok(&["answer", &nth.to_string(), answer]);
        }
        stage.finish();
        assert_eq!(["refused", "allowed"].map(|file| sandbox.root.join(file).exists()), [false, true]);
        assert_eq!(stage.count("question"), 2);
    }
}

#[test]
fn steps_that_init_prints_lead_to_a_reviewed_change_that_has_landed() {
    let script = [
        Step::Shell("echo teal > fence".into()),
        complete("Painted"),
        Step::Say("Done."),
        Step::Board("kanban_approve", json!({})),
    ];
    let Some(mut stage) = Agent::Claude.stage("", script) else { return };
    let Stage { sandbox, model, .. } = &mut stage;
    sandbox.ok(&["cancel", "1"]);
    let program = Agent::Claude.program();
    let path = format!(
        "{}:{}:/usr/bin:/bin",
        program.parent().unwrap().display(),
        sandbox.binary.parent().unwrap().display()
    );
    sandbox.env.extend(
        [("PATH", path), ("ANTHROPIC_API_KEY", KEY.into()), ("ANTHROPIC_BASE_URL", model.url())]
            .map(|(name, value)| (name.into(), value)),
    );
    sandbox.write("repo/Makefile", "test:\n\tgrep teal fence\n");
    let said = sh(sandbox, "cd repo; git add Makefile; git commit -qm check; drover init --agent claude");
    assert_says(&said, &["verify:  make test"]);
    let steps = said.split_once("Next:\n").unwrap().1;
    assert_says(&sh(sandbox, &format!("cd repo\n{steps}\ndrover wait $id")), &["+teal"]);
    assert_eq!(sh(sandbox, "git -C repo show main:fence"), "teal");
    assert_eq!(
        fields(&sandbox.show("2")["runs"][1], "actor approved sandbox"),
        json!(["reviewer", true, true])
    );
}
