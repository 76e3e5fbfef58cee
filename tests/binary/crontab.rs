//! `schedule import`: a crontab's jobs run as they did under cron, and what cannot is reported.

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::dispatch::{assert_says, drain, each};

#[track_caller]
fn import(sandbox: &Sandbox, crontab: &str, options: &[&str]) -> Value {
    sandbox.write("crontab", crontab);
    sandbox.json(&[&["schedule", "import", "crontab"], options].concat())
}

/// What each job of a crontab prints.
fn outputs(sandbox: &Sandbox, crontab: &str) -> Vec<String> {
    let names = each(&import(sandbox, crontab, &[])["schedules"], "name");
    let trigger = |name: &Value| sandbox.ok(&["schedule", "trigger", name.as_str().unwrap()]);
    let tasks: Vec<String> = names.as_array().unwrap().iter().map(trigger).collect();
    drain(sandbox, 0);
    tasks.iter().map(|task| sandbox.ok(&["logs", task.trim()])).collect()
}

#[test]
fn job_has_the_folder_shell_and_variables_that_cron_gave_it() {
    let mut sandbox = Sandbox::new();
    let (home, other) = (sandbox.root.join("ann"), sandbox.root.join("other"));
    [&home, &other].into_iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
    sandbox.env.push(("HOME".into(), home.to_str().unwrap().into()));
    let job = "@yearly echo \"$PWD|$0|${PATH#*:}|$A|$B\"";
    let crontab = format!(
        "# m h\r\n\r\n{job}\r\n A = ' a=1 '\nB=$HOME # b\nSHELL=\"/bin/bash\"\nPATH=/bin\nHOME={}\n\t{job}",
        other.display()
    );
    assert_eq!(
        outputs(&sandbox, &crontab),
        [
            format!("{}|/bin/sh|/usr/bin:/bin||\n", home.display()),
            format!("{}|/bin/bash|/bin| a=1 |$HOME # b\n", other.display())
        ]
    );
}

#[test]
fn bare_percent_starts_the_input_and_an_escaped_one_stays() {
    let crontab = r"@yearly printf '\%s' a\%b
@yearly true; cat%it's $A%%5\% \n
@yearly printf '\%s' 'a\\b\c'";
    assert_eq!(outputs(&Sandbox::new(), crontab), ["a%b", "it's $A\n\n5% \\n\n", r"a\b\c"]);
}

#[test]
fn times_mean_what_they_meant_to_cron() {
    let sandbox = Sandbox::new();
    // 1 January 2099 is a Thursday.
    for (fields, days) in [
        ("0 0 */2 * mon", ["01-05", "01-19", "02-09"]),
        ("0 0 2-10 * */3", ["01-03", "01-04", "01-07"]),
        ("0 0 2,6 * Monday", ["01-02", "01-05", "01-06"]),
        ("00\t00  * feb-March 7", ["02-01", "02-08", "02-15"]),
        ("*/60 */24 * * sat-sun", ["01-03", "01-04", "01-10"]),
        ("@monthly", ["02-01", "03-01", "04-01"]),
    ] {
        let report = import(&sandbox, &format!("{fields} true"), &[]);
        let cron = report["schedules"][0]["cron"].as_str().unwrap();
        let next = sandbox.json(&["schedule", "next", cron, "--from", "2099-01-01", "--count", "3"]);
        assert_eq!(next, json!(days.map(|day| format!("2099-{day}T00:00:00.000Z"))), "{fields}");
    }
}

#[test]
fn cron_tz_holds_for_the_lines_below_it() {
    let sandbox = Sandbox::new();
    let report = import(
        &sandbox,
        "@daily a\nCRON_TZ=Asia/Tokyo\n@daily b\nCRON_TZ=\nTZ=UTC\n@daily c",
        &["--tz", "Europe/Oslo"],
    );
    assert_says(&report["remarks"][0].to_string(), &[r#""line":2"#, "Debian"]);
    let schedules = sandbox.json(&["schedule", "list"]);
    assert_eq!(each(&schedules, "tz"), json!(["Europe/Oslo", "Asia/Tokyo", "Europe/Oslo"]));
    assert_eq!(each(&schedules, "catch_up"), json!(["none", "none", "none"]));
}

#[test]
fn cronies_marks_for_mail_and_syslog_are_not_part_of_the_job() {
    let sandbox = Sandbox::new();
    let crontab = "-0 0 1 1 * echo a\n@yearly -n echo b\n-@yearly\t-n\techo -n c\n";
    assert_eq!(outputs(&sandbox, crontab), ["a\n", "b\n", "c"]);
    let me = String::from_utf8(sandbox.program("id").arg("-un").output().unwrap().stdout).unwrap();
    let report = import(&sandbox, &format!("-5 4 * * * {} -n mine -v", me.trim()), &["--system"]);
    assert_eq!(each(&report["schedules"], "title"), json!(["mine -v"]));
}

#[test]
fn random_range_is_drawn_within_its_ends_and_the_same_in_a_second_import() {
    let sandbox = Sandbox::new();
    let crontab: String = (0..40).map(|job| format!("~ 2~4,~0 ~ nov~ Mon~wed job {job}\n")).collect();
    let report = import(&sandbox, &crontab, &[]);
    let numbers = |entry: &Value| {
        entry["cron"].as_str().unwrap().split([' ', ',']).map(|field| field.parse().unwrap()).collect()
    };
    let drawn: Vec<Vec<u32>> = report["schedules"].as_array().unwrap().iter().map(numbers).collect();
    assert_eq!(drawn.len(), 40);
    for (nth, range) in [0..=59, 2..=4, 0..=0, 1..=28, 11..=12, 1..=3].into_iter().enumerate() {
        assert!(drawn.iter().all(|fields| range.contains(&fields[nth])), "{drawn:?}");
    }
    assert!(drawn.iter().any(|fields| fields[0] != drawn[0][0]));
    assert_says(&report["remarks"][0].to_string(), &["`~` is drawn once"]);
    assert_eq!(each(&import(&sandbox, &crontab, &[])["schedules"], "outcome"), json!(vec!["present"; 40]));
}

#[test]
fn job_that_exits_with_75_or_78_has_simply_failed() {
    let sandbox = Sandbox::new();
    let report = import(&sandbox, "@yearly exit 75\n@yearly cat; exit 75%input\n@yearly exit 78", &[]);
    for name in each(&report["schedules"], "name").as_array().unwrap() {
        sandbox.ok(&["schedule", "trigger", name.as_str().unwrap()]);
    }
    sandbox.add(&["--like", "1"]);
    drain(&sandbox, 1);
    for (task, code) in [("1", 75), ("2", 75), ("3", 78), ("4", 75)] {
        let shown = sandbox.show(task);
        assert_eq!((&shown["state"], each(&shown["runs"], "state")), (&json!("blocked"), json!(["failed"])));
        assert_eq!(shown["runs"][0]["exit_code"], code);
    }
    sandbox.ok(&["schedule", "add", "own", "--every", "1h", "--env", "SHELL=/bin/sh", "--sh", "exit 75"]);
    let own = sandbox.ok(&["schedule", "trigger", "own"]);
    sandbox.start();
    sandbox.until("it is released", || sandbox.show(own.trim())["runs"][0]["state"] == "released");
}

#[test]
fn names_are_stable_and_importing_again_adds_only_what_is_new() {
    let sandbox = Sandbox::new();
    let backup = "30 2 * * * cd /srv && flock -n /tmp/b.lock nice -n 5 ./backup.sh >> log 2>&1\n";
    let report = "@daily /usr/bin/python3 /opt/report.py\n";
    let first = import(&sandbox, &[backup, report].concat(), &[]);
    assert_eq!(each(&first["schedules"], "name"), json!(["backup-1bcccd", "report-7e52ad"]));
    let again = import(&sandbox, &["# moved\n", report, "@hourly true\n", backup].concat(), &[]);
    assert_eq!(each(&again["schedules"], "outcome"), json!(["present", "new", "present"]));
    assert_eq!(again["remarks"], json!([]));
    assert_eq!(sandbox.json(&["schedule", "list"]).as_array().unwrap().len(), 3);

    let edited = import(&sandbox, &[&backup.replace("30 2", "30 3"), "A=1\n", report].concat(), &[]);
    assert_eq!(each(&edited["schedules"], "outcome"), json!(["new", "differs"]));
    assert_says(&edited["remarks"].to_string(), &["remove backup-1bcccd", "remove report-7e52ad"]);
}

#[test]
fn what_cannot_be_carried_over_is_reported_by_line() {
    let sandbox = Sandbox::new();
    let me = String::from_utf8(sandbox.program("id").arg("-un").output().unwrap().stdout).unwrap();
    let crontab =
        "MAILTO=ops\n@reboot ME warm\n@daily somebody-else a\n0 0 31 2 * ME off\n5 4 * * * ME mine -v";
    let report = import(&sandbox, &crontab.replace("ME", me.trim()), &["--system"]);
    assert_eq!(each(&report["remarks"], "line"), json!([1, 2, 3, 4]));
    assert_eq!(each(&report["remarks"], "skipped"), json!([false, true, true, true]));
    assert_says(&report["remarks"].to_string(), &["MAILTO", "@reboot", "somebody-else", "never fire"]);
    assert_eq!(each(&sandbox.json(&["schedule", "list"]), "title"), json!(["mine -v"]));
}

#[test]
fn dry_run_and_a_bad_line_add_nothing() {
    let sandbox = Sandbox::new();
    let shown =
        sandbox.feed(&["schedule", "import", "-", "--dry-run"], "@daily echo café\n@reboot x\n".as_bytes());
    assert_says(&shown.stdout, &["echo café", "line 2 is skipped", "1 schedule would be added"]);
    for (line, cause) in [
        ("61 * * * * true", "not a cron expression"),
        ("* * * * true", "five fields"),
        ("0 0 0 * * * true", "more than five"),
        ("@sometimes true", "@hourly"),
        ("0~59/10 * * * * true", "random range"),
        ("0 9~5 * * * true", "random range"),
        ("@daily -q true", "one `-n`"),
        ("@daily -n", "five fields"),
        ("17 * * * * root run-parts /etc/cron.hourly", "--system"),
        ("CRON_TZ=Europe/Berlim", "Europe/Berlin"),
        ("@daily echo a\0b", "NUL"),
    ] {
        sandbox.write("crontab", format!("@daily true\n{line}\n"));
        for options in [&[][..], &["--dry-run"]] {
            let arguments = [&["schedule", "import", "crontab"], options].concat();
            assert_says(&sandbox.refused(&arguments, 2, "invalid_input"), &["crontab: line 2", cause]);
        }
    }
    assert_says(&sandbox.refused(&["schedule", "import", "-"], 2, "invalid_input"), &["no jobs"]);
    assert_eq!(sandbox.json(&["schedule", "list"]), json!([]));
    assert_eq!(sandbox.ok(&["events"]), "");
}

#[test]
fn edited_command_names_the_schedule_that_it_may_replace() {
    let sandbox = Sandbox::new();
    let (old, new) = ("0 1 * * * /srv/bill.sh\n", "0 1 * * * /srv/bill.sh >> log 2>&1\n");
    let name = import(&sandbox, old, &[])["schedules"][0]["name"].as_str().unwrap().to_owned();
    for unrelated in [&[old, new].concat(), "0 1 * * * /srv/mail.sh", "0 2 * * * /srv/bill.sh -v"] {
        assert_eq!(import(&sandbox, unrelated, &["--dry-run"])["remarks"], json!([]));
    }
    let remarks = import(&sandbox, new, &[])["remarks"].to_string();
    assert_says(&remarks, &["this program at these times", &format!("drover schedule remove {name}")]);
}

#[test]
fn unknown_user_suggests_that_it_is_no_system_crontab() {
    let sandbox = Sandbox::new();
    let report = import(&sandbox, "@daily echo hello\n@daily nobody true", &["--system"]);
    assert_says(&report["remarks"][0].to_string(), &["no user `echo`", "may not be a system crontab"]);
    assert_says(&report["remarks"][1].to_string(), &["runs as `nobody`"]);
}
