//! A temporary home, and the real binary run in it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::postgres::Database;
use crate::processes::{self, Signal};

/// How long a condition may take. It is reached only by a test that fails.
const TIMEOUT: Duration = Duration::from_secs(60);

/// One test's world. Dropping it kills whatever the test started, even after a failure.
pub struct Sandbox {
    /// The working folder of every command, and every worker's `$HOME`.
    pub root: PathBuf,
    pub home: PathBuf,
    pub binary: PathBuf,
    /// Added to the otherwise clean environment of every command.
    pub env: Vec<(String, String)>,
    /// Where the board is, if `DROVER_TEST_BOARD` has put it on PostgreSQL.
    pub database: Option<Database>,
    _folder: TempDir,
}

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::with_home("home")
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self::default()
    }

    /// A sandbox whose home has this path below its root. With `DROVER_TEST_BOARD=postgres`, its
    /// board is a database of its own.
    pub fn with_home(home: &str) -> Self {
        let mut sandbox = Self::at(home);
        sandbox.database = Database::if_asked_for();
        sandbox
    }

    /// A sandbox that ignores `DROVER_TEST_BOARD`, for a test that is about SQLite or names its own board.
    pub fn with_own_board() -> Self {
        Self::at("home")
    }

    fn at(home: &str) -> Self {
        let folder = tempfile::Builder::new()
            .prefix("drover-test-")
            .rand_bytes(10)
            .tempdir()
            .expect("a temporary folder");
        let root = folder.path().canonicalize().expect("it exists");
        Self {
            home: root.join(home),
            root,
            binary: crate::binary().to_owned(),
            env: Vec::new(),
            database: None,
            _folder: folder,
        }
    }

    /// What names the board, unless that is the home's own file.
    pub fn board_variable(&self) -> Option<(&str, &str)> {
        self.database.as_ref().map(|database| ("DROVER_BOARD", database.url.as_str()))
    }

    /// Any program, in the sandbox's folder and environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("HOME", &self.root)
            .env("DROVER_HOME", &self.home);
        command
            .env("TMPDIR", &self.root)
            .env("TZ", "UTC")
            .envs(self.board_variable())
            .envs(std::env::var("DROVER_TEST_SYSTEM").map(|system| ("DROVER_TEST_SYSTEM", system)))
            .envs(self.env.iter().cloned())
            .current_dir(&self.root)
            .stdin(Stdio::null());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.command(arguments).output().expect("drover starts").into()
    }

    /// Runs a command with `input` on its stdin.
    pub fn feed(&self, arguments: &[&str], input: &[u8]) -> Outcome {
        let mut child = self
            .command(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("drover starts");
        // A command that refuses its input may not read all of it.
        let _ = child.stdin.take().expect("piped").write_all(input);
        child.wait_with_output().expect("it ends").into()
    }

    /// Runs a command that must succeed, and returns its stdout.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> String {
        let outcome = self.run(arguments);
        assert_eq!(outcome.code, 0, "drover {arguments:?}: {outcome:?}");
        outcome.stdout
    }

    /// Runs a command with `--json`. It must succeed.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[&["--json"], arguments].concat())).expect("stdout is JSON")
    }

    /// Runs a command that must fail with this exit code and error code, and returns its message.
    #[track_caller]
    pub fn refused(&self, arguments: &[&str], exit: i32, code: &str) -> String {
        let outcome = self.run(&[&["--json"], arguments].concat());
        let said: Value = serde_json::from_str(&outcome.stderr).unwrap_or_default();
        assert_eq!(
            (outcome.code, said["error"]["code"].as_str()),
            (exit, Some(code)),
            "drover {arguments:?}: {outcome:?}"
        );
        said["error"]["message"].as_str().expect("an error has a message").to_owned()
    }

    /// Publishes a task, and returns its id.
    #[track_caller]
    pub fn add(&self, arguments: &[&str]) -> String {
        self.ok(&[&["add"], arguments].concat()).trim().to_owned()
    }

    #[track_caller]
    pub fn show(&self, task: &str) -> Value {
        self.json(&["show", task])
    }

    /// The codes of the reasons that `why` gives for a task, or with `""` for the fleet.
    #[track_caller]
    pub fn why(&self, task: &str) -> Vec<String> {
        let why = if task.is_empty() { self.json(&["why"]) } else { self.json(&["why", task]) };
        why["reasons"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|reason| reason["code"].as_str().map(str::to_owned))
            .collect()
    }

    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        self.ok(&["--json", "events"])
            .lines()
            .map(|line| serde_json::from_str(line).expect("each line is JSON"))
            .collect()
    }

    /// Changes the board's tables behind drover's back, in SQL that both databases understand.
    #[track_caller]
    pub fn tamper(&self, sql: &str) {
        match &self.database {
            Some(database) => _ = database.sql(sql),
            None => rusqlite::Connection::open(self.home.join("board.db"))
                .and_then(|board| board.execute_batch(sql))
                .expect("the SQL runs"),
        }
    }

    /// Keeps every writer of the board waiting, until the result is dropped.
    pub fn take_the_writers_turn(&self) -> Box<dyn std::any::Any> {
        match &self.database {
            Some(database) => Box::new(database.lock()),
            None => {
                let gate = fs::File::open(self.home.join("board.gate")).expect("the board has been opened");
                gate.lock().expect("it can be locked");
                Box::new(gate)
            }
        }
    }

    /// Deletes the board, if there is one, and leaves the rest of the home.
    pub fn delete_the_board(&self) {
        self.database.iter().for_each(|database| _ = database.sql("DROP SCHEMA IF EXISTS drover CASCADE"));
        for file in ["board.db", "board.db-wal", "board.db-shm"] {
            let _ = fs::remove_file(self.home.join(file));
        }
    }

    /// Puts a new, empty board in the place of the old one, behind drover's back.
    pub fn swap_the_board(&self) {
        self.delete_the_board();
        if self.database.is_none() {
            self.ok(&["list", "--home", "spare"]);
            fs::rename(self.root.join("spare/board.db"), self.home.join("board.db"))
                .expect("the board moves");
        }
    }

    /// Writes a file below the root, whole or not at all, and returns its path.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().expect("below the root")).expect("a folder can be made");
        let draft = path.with_added_extension("draft");
        fs::write(&draft, content).and_then(|()| fs::rename(&draft, &path)).expect("a file can be written");
        path
    }

    /// The text of a file below the root, or nothing if there is no such file.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    pub fn settings(&self, toml: &str) {
        self.write(self.home.join("drover.toml"), toml);
    }

    pub fn profile(&self, name: &str, toml: &str) {
        self.write(self.home.join(format!("profiles/{name}.toml")), toml);
    }

    /// Writes a profile that runs `script` with `sh`. In it, `$HOME` is the root, and `await NAME`
    /// waits until the test has written the file `NAME` there.
    pub fn worker(&self, name: &str, script: &str, more_toml: &str) {
        let prelude = r#"await() { until [ -e "$HOME/$1" ]; do sleep 0.02; done; }"#;
        self.profile(name, &format!("command = '''\n{prelude}\n{script}\n'''\n{more_toml}\n"));
    }

    /// Starts the daemon in the background, and returns its pid.
    #[track_caller]
    pub fn start(&self) -> u32 {
        self.json(&["start"])["pid"].as_u64().expect("a pid") as u32
    }

    /// Signals one of this test's own processes.
    #[track_caller]
    pub fn signal(&self, pid: u32, signal: Signal) {
        assert!(processes::signal(&self.root, pid, signal), "pid {pid} is not a living process of this test");
    }

    /// Kills one of this test's own processes, and waits until it is dead.
    #[track_caller]
    pub fn kill(&self, pid: u32) {
        self.signal(pid, Signal::KILL);
        // Its descriptors, and so its locks, go with its last thread.
        let threads = || fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count);
        self.until("the process is dead", || !processes::is_alive(pid) && threads() <= 1);
    }

    /// The living processes of this test.
    pub fn processes(&self) -> Vec<u32> {
        processes::under(&self.root)
    }

    /// Waits until `look` finds something.
    #[track_caller]
    pub fn find<T>(&self, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
        let deadline = Instant::now() + TIMEOUT;
        let mut pause = Duration::from_millis(5);
        loop {
            if let Some(found) = look() {
                return found;
            }
            assert!(Instant::now() < deadline, "gave up waiting until {what}");
            std::thread::sleep(pause);
            pause = (pause * 3 / 2).min(Duration::from_millis(100));
        }
    }

    /// Waits until `condition` holds.
    #[track_caller]
    pub fn until(&self, what: &str, mut condition: impl FnMut() -> bool) {
        self.find(what, || condition().then_some(()));
    }

    /// Waits until a task is in `state`, and returns it as `show` gives it.
    #[track_caller]
    pub fn until_state(&self, task: &str, state: &str) -> Value {
        self.find(&format!("task {task} is {state}"), || {
            Some(self.show(task)).filter(|shown| shown["state"] == state)
        })
    }

    /// Waits until a worker has written a whole line to a file below the root, and returns the text, trimmed.
    #[track_caller]
    pub fn until_written(&self, path: &str) -> String {
        self.find(&format!("{path} is written"), || Some(self.read(path)).filter(|text| text.ends_with('\n')))
            .trim()
            .to_owned()
    }

    fn print_logs(&self) {
        let last = |text: &str| {
            text.lines().rev().take(60).collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join("\n")
        };
        eprintln!("--- daemon.log\n{}", last(&self.read(self.home.join("logs/daemon.log"))));
        eprintln!("--- landing.log\n{}", last(&self.read(self.home.join("logs/landing.log"))));
        eprintln!("--- events\n{}", last(&self.run(&["events"]).stdout));
        eprintln!("--- why\n{}", self.run(&["why"]).stdout);
    }

    /// Kills every process of this test. One that is killed may have forked first, so this goes on
    /// until it finds nothing, twice.
    pub fn kill_all(&self) {
        let deadline = Instant::now() + TIMEOUT;
        let mut empty = 0;
        while empty < 2 && Instant::now() < deadline {
            let left = self.processes();
            empty = if left.is_empty() { empty + 1 } else { 0 };
            left.into_iter().for_each(|pid| _ = processes::signal(&self.root, pid, Signal::KILL));
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.kill_all();
        if std::thread::panicking() && self.binary.exists() {
            self.print_logs();
        }
        let strayed = self.database.is_some() && self.home.join("board.db").exists();
        assert!(!strayed || std::thread::panicking(), "a command used SQLite, and not this test's database");
    }
}
