//! The kernel, the disk and the files' modes. Mounts are made in a namespace of the test's own.

use drover_tests::Sandbox;

use super::{Report, initialised};
use crate::onlooker::{can_unshare, sh};

/// The report on the home `disk/home`, once `mount` has run.
fn on_a_disk(mount: &str) -> Option<Report> {
    let (sandbox, mount) = (Sandbox::with_own_board(), format!("mkdir -p disk; {mount}"));
    let script = format!("{mount}\n\"$0\" --home disk/home doctor --json");
    can_unshare(&sandbox, std::thread::current().name().unwrap_or_default(), "-Urm", &mount).then(|| {
        let mut unshare = sandbox.program("unshare");
        Report::read(
            unshare.args(["-Urm", "sh", "-ec", &script]).arg(&sandbox.binary).output().unwrap().into(),
        )
    })
}

#[test]
fn little_space_is_a_warning_and_next_to_none_a_failure() {
    for (options, wanted) in [
        ("size=2g", None),
        ("size=100m", Some("warning disk_low: 100")),
        ("size=1m", Some("failure disk_full: is free")),
        ("size=2g,nr_inodes=20", Some("failure disk_full: inodes")),
    ] {
        let Some(report) = on_a_disk(&format!("mount -t tmpfs -o {options} tmpfs disk")) else { return };
        report.has("space", wanted.as_slice());
    }
}

#[test]
fn home_that_would_be_on_fuse_is_warned_of() {
    let mount = "mkdir -p real; bindfs -f --no-allow-other real disk & server=$!
        trap 'kill $server; wait' EXIT
        until mountpoint -q disk; do kill -0 $server; sleep 0.02; done";
    let Some(report) = on_a_disk(mount) else { return };
    report.has("file_system", &["warning unsafe_file_system: FUSE"]);
}

#[test]
fn home_that_cannot_be_written_is_a_failure() {
    for made in ["true", "mkdir -m 700 disk/home"] {
        let mount = format!("mount -t tmpfs tmpfs disk; {made}; mount -o remount,ro,bind disk");
        let Some(report) = on_a_disk(&mount) else { return };
        report.has("permissions", &["failure no_access: Read-only file system"]);
    }
    let sandbox = Sandbox::new();
    sandbox.write("home", "a file");
    Report::of(&sandbox).has("permissions", &["failure no_access: not a folder"]);
}

#[test]
fn workers_are_stopped_on_a_kernel_without_pidfds() {
    // These are pidfd_open and pidfd_send_signal.
    [434, 424].into_iter().for_each(without_system_call);
}

fn without_system_call(number: u32) {
    let sandbox = initialised(Sandbox::new());
    // A seccomp filter by which that call fails with ENOSYS, as on an old kernel.
    let filter =
        [(0x20_u16, [0, 0], 0_u32), (0x15, [0, 1], number), (6, [0, 0], 0x5_0026), (6, [0, 0], 0x7fff_0000)];
    let encoded = filter.map(|(code, jumps, k)| [&code.to_ne_bytes()[..], &jumps, &k.to_ne_bytes()].concat());
    sandbox.write("filter", encoded.concat());
    let filtered = |arguments: &str| {
        let script = format!("bwrap --dev-bind / / --seccomp 9 \"$0\" {arguments} 9<filter");
        sandbox.program("sh").args(["-c", &script]).arg(&sandbox.binary).output().unwrap()
    };
    if !filtered("--version").status.success() {
        return drover_tests::skip("workers_are_stopped_on_a_kernel_without_pidfds", "bwrap is not usable");
    }
    assert!(String::from_utf8_lossy(&filtered("doctor").stdout).contains("there are no pidfds"));
    let task = sandbox.add(&["--timeout", "100ms", "--sh", "sleep 999 & sleep 999"]);
    filtered("daemon --until-idle");
    assert_eq!(sandbox.show(&task)["runs"][0]["reason"], "timeout");
    sandbox.until("nothing is left", || sandbox.processes().is_empty());
}

#[test]
fn files_that_others_can_get_at_are_named_and_the_remedies_work() {
    let sandbox = initialised(Sandbox::with_own_board());
    sandbox.add(&["--", "true"]);
    sandbox.settings("board_password_file = 'password'\n[[notify]]\nurl = 'https://hooks.example.com/KEY'");
    sandbox.profile("keyed", "command = 'true'\nsecrets = ['KEY']\nenv.KEY = 'hunter22'");
    sandbox.profile("plain", "command = 'true'");
    sh(
        &sandbox,
        "cd home; touch password web.token; chmod 755 .; chmod 666 profiles/example.toml
        chmod 644 board.db web.token drover.toml password profiles/keyed.toml profiles/plain.toml",
    );
    let report = Report::of(&sandbox);
    let wanted = ["home,", "board.db,", "web.token", "drover.toml", "password", "keyed.toml", "example.toml"]
        .map(|file| format!("warning not_private: /{file}"));
    for finding in report.has("permissions", &wanted.each_ref().map(String::as_str)) {
        sh(&sandbox, finding["fix"].as_str().unwrap().trim_matches('`'));
    }
    Report::of(&sandbox).has("permissions", &[]);
}

#[test]
fn file_of_another_user_in_the_home_is_a_failure() {
    let sandbox = initialised(Sandbox::new());
    let root = rustix::process::geteuid().is_root();
    // Only root can give a file away, but anybody can link to one of root's.
    sh(&sandbox, if root { "mkdir home/logs; chown 65534 home/logs" } else { "ln -s / home/logs" });
    Report::of(&sandbox).has("permissions", &["failure wrong_owner: /home/logs belongs to user"]);
    if root {
        sh(&sandbox, "chown -R 65534 home");
        Report::of(&sandbox).has("permissions", &["failure wrong_owner: /home belongs to user 65534"]);
    }
}
