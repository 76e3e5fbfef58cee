//! Tasks that conflict and break each other land on a remote that somebody else pushes to, while daemons, keepers, landers and
//! gits are killed at random. Git alone says whether that went well.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::{Duration, Instant};

use drover_tests::Sandbox;
use drover_tests::processes::{self, Signal};
use fastrand::Rng;
use serde_json::json;

use crate::delivery::{add_remote, critic, told};
use crate::repository::{WORKTREE, sh, with_repository};

const METHODS: [&str; 3] = ["squash", "merge", "rebase"];
const VICTIMS: [&str; 6] = ["daemon", "keeper", "lander", "git", "git", "git"];
/// A storm in which nothing is finished or killed for this long has hung.
const HUNG: Duration = Duration::from_secs(120);

/// No two ports are the same, and no conflict is left marked.
const CHECK: &str = r#"test -z "$(cat ports/* | sort | uniq -d)" && ! grep -q '^[<=>]' shared"#;

/// It can be run any number of times. Two neighbours that take a port take the same, until one is told that this fails.
/// The last task waits until there have been enough kills, however slow the killer is.
const AUTHOR: &str = r#"set -e
told=$(cat)
[ $DROVER_TASK != $LAST ] || await enough
echo $DROVER_TASK > own/$DROVER_TASK
case $((DROVER_TASK % 8)) in
0|1) sed -i '/^[<=>]/d' shared; grep -qx $DROVER_TASK shared || echo $DROVER_TASK >> shared ;;
2|3) case $told in *'exited with code'*) echo own-$DROVER_TASK ;; *) echo $((DROVER_TASK / 8)) ;; esac > ports/$DROVER_TASK ;;
esac"#;

fn set_up(tasks: usize, random: &mut Rng) -> Sandbox {
    let sandbox = with_repository();
    sandbox.write("repo/check", CHECK);
    sh(
        &sandbox,
        "cd repo; mkdir own ports; echo start | tee shared own/start ports/start >/dev/null; git add .; git commit -qm check",
    );
    add_remote(&sandbox);
    let patient = "attempts = 100\ntrip_after = 0";
    critic(
        &sandbox,
        "if [ $((DROVER_TASK % 10)) = 5 ] && ! grep -q 'Round 1' ~/review-$DROVER_RUN; then drover reject Again; else drover approve; fi",
        patient,
    );
    for method in METHODS {
        let delivery = format!(
            "remote = 'origin'\nland = '{method}'\nreview = 'critic'\nreview_rounds = 100\nverify = 'sh check'"
        );
        sandbox.worker(
            method,
            AUTHOR,
            &format!("{WORKTREE}base = 'main'\nconcurrency = 2\nbackoff = 0\nenv.LAST = '{tasks}'\n{patient}\n{delivery}"),
        );
    }
    let row = |id: usize| {
        let after: Vec<String> = (id > 6 && random.u8(..5) == 0)
            .then(|| format!("t{}", random.usize(1..id)))
            .into_iter()
            .collect();
        format!(
            "{}\n",
            json!({ "name": format!("t{id}"), "title": format!("Task {id}"), "profile": METHODS[random.usize(..3)], "after": after })
        )
    };
    sandbox.write("rows.jsonl", (1..=tasks).map(row).collect::<String>());
    sandbox.ok(&["add", "--from", "rows.jsonl"]);
    sandbox
}

/// The remote's own git is its server, and is left alone.
fn kind_of(pid: u32) -> &'static str {
    let line = processes::command_line(pid);
    match line.split(' ').nth(1) {
        Some("daemon") => "daemon",
        Some("keeper") => "keeper",
        Some("merge-queue") => "lander",
        _ if line.starts_with("git -C ") && line.contains("--no-optional-locks") => "git",
        _ => "other",
    }
}

/// Sets `over` and ends the daemon, even after a failure.
struct Ending<'a>(&'a Sandbox, &'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.1.store(true, SeqCst);
        if std::thread::panicking() {
            eprintln!("{}", self.0.run(&["logs", "--landing", "-n", "30"]).stdout);
        }
    }
}

/// Returns how many of each kind it killed, once every task is done.
fn storm(sandbox: &Sandbox, tasks: usize, kills: usize, random: &mut Rng) -> BTreeMap<&'static str, usize> {
    let (mut killed, mut progress, mut victim) = (BTreeMap::new(), ((0, 0), Instant::now()), None);
    loop {
        sandbox.run(&["start"]);
        let counts = sandbox.json(&["status"])["tasks"].clone();
        assert_eq!(counts["blocked"], 0, "{}", sandbox.ok(&["inbox"]));
        let now: (usize, usize) = (counts["done"].as_u64().unwrap() as usize, killed.values().sum());
        if now.0 == tasks {
            return killed;
        }
        if now.1 > kills / 2 {
            sandbox.write("enough", "");
        }
        // With only the last task left, there may be no lander or git to wait for.
        victim = victim.filter(|_| now.0 + 1 < tasks);
        if progress.0 != now {
            progress = (now, Instant::now());
        }
        assert!(progress.1.elapsed() < HUNG, "hung with (done, killed) = {now:?}");
        sleep(Duration::from_millis(random.u64(..300)));
        // The kills are spread over the first four fifths of the work.
        if now.1 >= kills || now.1 * tasks * 4 > (now.0 + 3) * kills * 5 {
            continue;
        }
        let kind = *victim.get_or_insert(VICTIMS[random.usize(..VICTIMS.len())]);
        let found = (0..50).find_map(|_| {
            random.choice(
                sandbox.processes().into_iter().filter(|&pid| kind_of(pid) == kind).collect::<Vec<_>>(),
            )
        });
        if found.is_some_and(|pid| processes::signal(&sandbox.root, pid, Signal::KILL)) {
            *killed.entry(kind).or_default() += 1;
            victim = None;
        }
    }
}

fn survive(tasks: usize, kills: usize) {
    let seed = std::env::var("DROVER_SEED").map_or(1, |seed| seed.parse().expect("a number"));
    eprintln!("DROVER_SEED={seed}");
    let (mut random, began, over) = (Rng::with_seed(seed), Instant::now(), AtomicBool::new(false));
    let sandbox = set_up(tasks, &mut random);
    let killed = std::thread::scope(|scope| {
        let _ending = Ending(&sandbox, &over);
        scope.spawn(|| {
            for nth in (0..tasks).take_while(|_| !over.load(SeqCst)) {
                sh(&sandbox, &format!("cd other; git fetch -q; git reset -q --hard origin/main; touch other-{nth}; git add .; git commit -qm other; git push -q 2>/dev/null || true"));
                sleep(Duration::from_millis(1500));
            }
        });
        storm(&sandbox, tasks, kills, &mut random)
    });
    sandbox.ok(&["stop"]);
    sandbox.until("no process is left", || sandbox.processes().is_empty());

    let remote = |arguments: &str| sh(&sandbox, &format!("git -C origin.git {arguments}"));
    let added = remote(
        "log --first-parent --diff-merges=first-parent --diff-filter=AD --no-renames --name-only --format= main -- own",
    );
    let shared = remote("show main:shared");
    for (id, task) in (1..=tasks).zip(sandbox.json(&["list", "--all"]).as_array().unwrap()) {
        assert_eq!(
            added.lines().filter(|name| *name == format!("own/{id}")).count(),
            1,
            "the file of task {id}"
        );
        assert_eq!(
            shared.lines().filter(|line| *line == id.to_string()).count(),
            usize::from(id % 8 < 2),
            "the line of task {id}"
        );
        remote(&format!("merge-base --is-ancestor {} main", task["landed"]["commit"].as_str().unwrap()));
    }
    let trailers = remote(
        "log --first-parent --format='%(trailers:key=Drover-Task,valueonly)' --grep='^Merge task' main",
    );
    assert_eq!(
        trailers.split_whitespace().count(),
        trailers.split_whitespace().collect::<std::collections::BTreeSet<_>>().len(),
        "a task was merged twice"
    );
    let tips = remote("log -g --format=%H main");
    tips.lines().for_each(|tip| {
        _ = sh(&sandbox, &format!("cd other; git fetch -q; git checkout -q {tip}; sh check"))
    });
    assert_eq!(
        sh(&sandbox, "git -C repo status --short; git -C repo rev-list main --not origin/main"),
        "",
        "the user's checkout"
    );

    let findings = told(&sandbox, "sent_back");
    let count = |finding: &str| findings.iter().filter(|event| event["finding"] == finding).count();
    let [conflicts, breaks, rejections] = ["conflict", "check_failed", "rejected"].map(count);
    eprintln!(
        "{tasks} tasks in {:.0?}: {conflicts} conflicts, {breaks} failed checks, {rejections} rejections, {} tips checked; killed {killed:?}",
        began.elapsed(),
        tips.lines().count()
    );
    assert!(
        conflicts > 0 && rejections > 0 && killed.values().sum::<usize>() > kills / 2,
        "the storm was too mild to say anything"
    );
}

#[test]
fn each_change_lands_once_and_every_tip_is_green_under_kills_and_another_writer() {
    survive(26, 20);
}

#[test]
#[ignore = "takes minutes"]
fn two_hundred_tasks_land_through_a_hundred_kills() {
    survive(200, 100);
}
