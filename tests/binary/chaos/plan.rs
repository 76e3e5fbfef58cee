//! The graph of tasks, and the worker that keeps its own records.

use drover_tests::Sandbox;
use fastrand::Rng;
use serde_json::{Value, json};

/// Each profile's concurrency, what its worker does around `note end`, and the rest of its file.
const PROFILES: [(usize, &str, &str); 4] = [
    (3, "note end", ""),
    (2, "setsid sleep 999 >/dev/null 2>&1 & note end", ""),
    (2, r#"note end; drover submit "result $N" && note submitted"#, "require_submit = true"),
    (1, "drover heartbeat || exit 1; note end", "lease = '2s'\nrenew_on = 'heartbeat'"),
];
/// Which profile a task gets. Those that start no client get more, since they cost less.
const SHARES: [usize; 10] = [0, 0, 0, 0, 0, 1, 1, 1, 2, 3];
const FILES: usize = 3;

/// Every process of a worker's tree inherits its locks, so the kernel says whether an earlier tree is
/// gone. `flock` itself may be killed, and only its own exit code 99 means that the lock is taken.
/// The effect never exits non-zero, which would say that it had not happened.
const WORKER: &str = r#"
    cd "$HOME"
    note() { echo "$1 $N $DROVER_TASK" >> journal; }
    take() { flock -n -E 99 "$1"; case $? in 0) ;; 99) return 1 ;; *) exit 1 ;; esac; }
    exec 9>> "held/task$N"; take 9 || note task-held-twice
    [ -z "$FILE" ] || { exec 8>> "held/$FILE"; take 8 || note file-held-twice; }
    seat=1
    until exec 7>> "held/$DROVER_PROFILE-$seat"; take 7; do seat=$((seat + 1)); done
    [ "$seat" -le "$SEATS" ] || note concurrency-passed
    note begin
    [ -z "$NAP" ] || sleep "$NAP"
    [ -z "$EFFECT" ] || drover once send -- sh -c 'echo "effect $N $DROVER_TASK" >> journal; sleep 0.02; :' || exit 1
"#;

pub fn install(sandbox: &Sandbox) {
    sandbox.write("journal", "");
    std::fs::create_dir(sandbox.root.join("held")).unwrap();
    for (index, (seats, ending, more)) in PROFILES.iter().enumerate() {
        let limits = "attempts = 1000\nbackoff = '1ms'\ntrip_after = 0\nkill_grace = '300ms'";
        let toml = format!("concurrency = {seats}\nenv.SEATS = '{seats}'\n{limits}\n{more}");
        sandbox.worker(&format!("p{index}"), &format!("{WORKER}{ending}"), &toml);
    }
}

pub struct Task {
    /// Its prerequisites, by their places in the plan.
    pub after: Vec<usize>,
    pub effect: bool,
    profile: usize,
    file: Option<usize>,
    nap_millis: Option<u32>,
}

pub struct Plan {
    pub tasks: Vec<Task>,
}

impl Plan {
    pub fn draw(tasks: usize, random: &mut Rng) -> Self {
        let task = |place: usize| Task {
            after: (place.saturating_sub(30)..place).filter(|_| random.u8(..25) == 0).collect(),
            effect: random.u8(..10) == 0,
            profile: SHARES[random.usize(..SHARES.len())],
            file: (random.u8(..5) == 0).then(|| random.usize(..FILES)),
            nap_millis: (random.u8(..3) == 0).then(|| random.u32(1..100)),
        };
        Self { tasks: (0..tasks).map(task).collect() }
    }

    /// The row that publishes the task at `place`. Prerequisites past `ids` are rows of the same file.
    pub fn row(&self, place: usize, ids: &[u64]) -> Value {
        let task = &self.tasks[place];
        let name = |&place: &usize| ids.get(place).map_or_else(|| json!(format!("t{place}")), |id| json!(id));
        let file = task.file.map(|file| format!("file{file}"));
        json!({
            "name": format!("t{place}"),
            "key": format!("t{place}"),
            "title": format!("t{place}"),
            "profile": format!("p{}", task.profile),
            "after": task.after.iter().map(name).collect::<Vec<_>>(),
            "files": file.as_slice(),
            "env": {
                "N": place.to_string(),
                "FILE": file.as_deref().unwrap_or_default(),
                "NAP": task.nap_millis.map(|millis| format!("0.{millis:03}")).unwrap_or_default(),
                "EFFECT": if task.effect { "yes" } else { "" },
            },
        })
    }
}
