//! `drover doctor`: each kind of finding, no false alarm, and nothing changed by looking.

mod board;
mod files;
mod machine;
mod processes;

use drover_tests::{Outcome, Sandbox};
use serde_json::Value;

/// A report, which has been held to what is true of all.
struct Report(Value);

impl Report {
    #[track_caller]
    fn of(sandbox: &Sandbox) -> Self {
        Self::read(sandbox.run(&["doctor", "--json"]))
    }

    #[track_caller]
    fn read(outcome: Outcome) -> Self {
        let report = Self(serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}")));
        let failed = report.findings().iter().any(|finding| finding["severity"] == "failure");
        assert_eq!(
            (outcome.code, &report.0["ok"]),
            (i32::from(failed), &Value::Bool(!failed)),
            "{outcome:?}"
        );
        assert!(
            report.findings().iter().all(|finding| finding["fix"].as_str().is_some_and(|it| !it.is_empty()))
        );
        assert_eq!(report.0["checks"].as_array().unwrap().len(), 12, "{outcome:?}");
        report
    }

    fn findings(&self) -> &[Value] {
        self.0["findings"].as_array().unwrap()
    }

    fn check(&self, name: &str) -> &Value {
        self.0["checks"].as_array().unwrap().iter().find(|check| check["name"] == name).unwrap()
    }

    /// The findings of `check` are these, in order: each is `severity code: part of its message`.
    #[track_caller]
    fn has(&self, check: &str, wanted: &[&str]) -> Vec<&Value> {
        let found: Vec<&Value> = self.findings().iter().filter(|finding| finding["check"] == check).collect();
        let fits = |(finding, wanted): (&&Value, &&str)| {
            let ((severity, code), part) =
                wanted.split_once(": ").map(|(kind, part)| (kind.split_once(' ').unwrap(), part)).unwrap();
            finding["severity"] == severity
                && finding["code"] == code
                && finding["message"].as_str().unwrap().contains(part)
        };
        assert!(
            found.len() == wanted.len() && found.iter().zip(wanted).all(fits),
            "{wanted:#?} in {:#}",
            self.0
        );
        found
    }

    /// The codes, but for the one that is up to the machine on which the tests run.
    fn codes(&self) -> Vec<&str> {
        let codes = self.findings().iter().map(|finding| finding["code"].as_str().unwrap());
        codes.filter(|code| *code != "disk_low").collect()
    }
}

fn initialised(sandbox: Sandbox) -> Sandbox {
    sandbox.ok(&["init"]);
    sandbox
}

#[test]
fn doctor_makes_no_home_and_no_board() {
    let sandbox = Sandbox::new();
    assert_eq!(Report::of(&sandbox).codes(), ["home_missing", "daemon_down"]);
    assert!(!sandbox.home.exists());

    let sandbox = initialised(sandbox);
    let report = Report::of(&sandbox);
    assert_eq!((report.codes(), &report.check("board")["status"]), (vec!["daemon_down"], &"skipped".into()));
    assert_eq!(sandbox.home.read_dir().unwrap().count(), 2);
    assert!(!sandbox.database.as_ref().is_some_and(|database| database.dump().contains("CREATE")));
}

#[test]
fn readable_report_gives_each_check_and_each_remedy() {
    let sandbox = initialised(Sandbox::new());
    sandbox.profile("w", "command = [\"absent\\u001b[2J\"]");
    let Outcome { code, stdout, .. } = sandbox.run(&["doctor"]);
    assert_eq!(code, 1);
    for part in [
        "ok       kernel",
        "failure  programs     profile `w` cannot start `absent",
        "next: drover start",
        "\n1 failure, ",
    ] {
        assert!(stdout.contains(part), "{part} in {stdout}");
    }
    assert!(!stdout.contains('\x1b'));
}
