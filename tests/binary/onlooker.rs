//! Looking at runs and their processes from outside.

use std::fs::File;
use std::process::{Child, Command};

use drover_tests::{Sandbox, processes};

/// A worker that records its pid in `pid`, and finishes once the test has written `go`.
pub const PATIENT: &str = r#"echo $$ > "$HOME/pid"; await go"#;

/// A command that runs beside the test. Dropping it kills and reaps it.
pub struct Background(Child);

impl Background {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().expect("it starts"))
    }

    /// Runs drover with its stdout in `file` below the root, and its stderr in `file.err`.
    pub fn drover(sandbox: &Sandbox, arguments: &[&str], file: &str) -> Self {
        let create = |name: &str| File::create(sandbox.root.join(name)).unwrap();
        Self::start(sandbox.command(arguments).stdout(create(file)).stderr(create(&format!("{file}.err"))))
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// Waits for it to exit, and returns its exit code.
    #[track_caller]
    pub fn finish(&mut self, sandbox: &Sandbox) -> Option<i32> {
        sandbox.find("the command exits", || self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Waits for a worker to write a pid to `file`.
#[track_caller]
pub fn pid_in(sandbox: &Sandbox, file: &str) -> u32 {
    sandbox.until_written(file).parse().unwrap()
}

/// Starts the daemon, and a task on the profile `w`, whose `script` must write its pid to `pid`.
/// Returns the pids of the daemon, the keeper and the worker. The task's id is 1.
#[track_caller]
pub fn one_running(sandbox: &Sandbox, script: &str, more_toml: &str) -> [u32; 3] {
    sandbox.worker("w", script, more_toml);
    let daemon = sandbox.start();
    assert_eq!(sandbox.add(&["work", "--profile", "w"]), "1");
    let worker = pid_in(sandbox, "pid");
    sandbox.until("the board has the worker's pid", || sandbox.show("1")["runs"][0]["pid"] == worker);
    [daemon, processes::parent(worker).unwrap(), worker]
}

#[track_caller]
pub fn until_gone(sandbox: &Sandbox, pid: u32) {
    sandbox.until(&format!("pid {pid} is gone"), || !processes::is_alive(pid));
}

/// Runs a script with `sh` in the sandbox. In it, `$0` is the binary under test.
#[track_caller]
pub fn sh(sandbox: &Sandbox, script: &str) {
    let output = sandbox.program("sh").args(["-ec", script]).arg(&sandbox.binary).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
}

/// Publishes rows of JSON all at once.
#[track_caller]
pub fn add_all(sandbox: &Sandbox, rows: impl IntoIterator<Item = serde_json::Value>) {
    let lines: String = rows.into_iter().map(|row| format!("{row}\n")).collect();
    let outcome = sandbox.feed(&["add", "--from", "-"], lines.as_bytes());
    assert_eq!(outcome.code, 0, "{outcome:?}");
}

/// Whether `script` succeeds in the new namespaces that `flags` ask of `unshare`. If not, `test` is skipped.
pub fn can_unshare(sandbox: &Sandbox, test: &str, flags: &str, script: &str) -> bool {
    let tried = sandbox.program("unshare").args([flags, "sh", "-ec", script]).output();
    let works = tried.as_ref().is_ok_and(|output| output.status.success());
    if !works {
        drover_tests::skip(test, &format!("`unshare {flags}` is not usable: {tried:?}"));
    }
    works
}
