use drover_tests::Sandbox;

#[test]
fn demo_does_real_work_through_a_crash_a_hang_and_a_question() {
    let mut sandbox = Sandbox::new();
    let story = sandbox.ok(&["demo"]);
    for line in [
        "killed by signal 9",
        "the lease ran out",
        "publish it anyway?",
        "618  server errors",
        "it has landed on main",
    ] {
        assert!(story.contains(line), "{line} is not in:\n{story}");
    }
    sandbox.until("its processes are gone", || sandbox.processes().is_empty());

    // What it says to try next works too.
    sandbox.home =
        story.lines().find_map(|line| line.trim().strip_prefix("export DROVER_HOME=")).unwrap().into();
    assert_eq!(sandbox.json(&["status"])["tasks"]["done"], 8);
    assert!(sandbox.ok(&["logs", "--worker", "sleeper"]).contains("expired"));
    assert!(sandbox.ok(&["brief", "5"]).contains("about to do something unwise"));
    sandbox.ok(&["unblock", "8", "--note", "Publish it"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(
        sandbox.read(sandbox.home.join("site/published.txt")),
        sandbox.read(sandbox.home.join("site/report.txt"))
    );
    // Its board is its own, whatever `DROVER_BOARD` names.
    assert!(!sandbox.database.take().is_some_and(|database| database.dump().contains("CREATE TABLE")));
}
