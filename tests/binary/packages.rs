//! What `packaging/build` makes works outside the checkout, for a user who is not root.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use drover_tests::{Outcome, Sandbox, repository};

use crate::onlooker::sh;

const NOBODY: u32 = 65534;

const TOUR: &str = r#"
    [ "$(id -u)" != 0 ]
    drover demo > demo.txt
    grep -q '618  server errors' demo.txt
    drover init
    drover start
    first=$(drover add 'Say hello' --profile example)
    second=$(drover add --after "$first" --sh 'readlink -f "$(command -v drover)"')
    drover wait --timeout 5m
    drover logs "$first" | grep -q Hello
    [ "$(drover logs "$second")" = "$(command -v drover)" ]
    drover doctor
    drover stop
"#;

#[test]
fn archive_and_deb_each_run_the_demo_and_a_fleet_for_a_plain_user() {
    if Command::new("dpkg-shlibdeps").arg("--version").output().is_err() {
        return drover_tests::skip("archive_and_deb", "it needs dpkg-dev, which tests/run installs");
    }
    let sandbox = Sandbox::with_own_board();
    let mut build = Command::new(repository().join("packaging/build"));
    build
        .arg("dist")
        .current_dir(&sandbox.root)
        .env("DROVER_BIN", &sandbox.binary)
        .env("DROVER_GZIP_LEVEL", "1");
    let built = Outcome::from(build.output().unwrap());
    assert_eq!(built.code, 0, "{built:?}");
    sh(
        &sandbox,
        "umask 022; mkdir archive; cd dist; [ $(sha256sum --check SHA256SUMS | wc -l) = 2 ]
        tar -xf drover-*.tar.gz --strip-components=1 -C ../archive
        dpkg-deb -x drover_*.deb ../deb; dpkg-deb -f drover_*.deb Depends > ../depends",
    );
    assert!(sandbox.read("depends").contains("libc6 (>= 2."), "{}", sandbox.read("depends"));
    let unit = sandbox.read("deb/usr/lib/systemd/user/drover.service");
    assert!(unit.contains(" stop --kill' /usr/bin/drover\n"), "{unit}");
    assert!(unit.contains("\nExecStart=/usr/bin/drover daemon\n") && unit.contains("\nKillMode=process\n"));
    assert!(
        !unit.contains("/home")
            && !unit.contains("PATH=")
            && unit.contains("\nExecStopPost=-/usr/bin/drover release-cgroup\n"),
        "{unit}"
    );
    assert!(sandbox.read("deb/usr/share/doc/drover/copyright").contains("\n Permission is hereby granted"));

    fs::set_permissions(&sandbox.root, fs::Permissions::from_mode(0o755)).unwrap();
    for (prefix, its_own) in [
        ("archive", ["man/man1/drover-schedule-add.1", "zsh/site-functions/_drover"]),
        ("deb/usr", ["man/man1/drover-schedule-add.1.gz", "zsh/vendor-completions/_drover"]),
    ] {
        let prefix = sandbox.root.join(prefix);
        let both = [
            "bash-completion/completions/drover",
            "fish/vendor_completions.d/drover.fish",
            "doc/drover/LICENSE-MIT",
            "doc/drover/LICENSE-APACHE",
            "doc/drover/README.md",
            "doc/drover/docs/reference.md",
        ];
        for file in both.iter().chain(&its_own).map(|file| prefix.join("share").join(file)) {
            assert!(file.metadata().is_ok_and(|found| found.len() > 0), "{}", file.display());
        }
        let notices = sandbox.read(prefix.join("share/doc/drover/THIRD-PARTY-LICENSES"));
        assert!(notices.contains("== rusqlite v") && notices.contains("Permission is hereby granted"));

        let home = prefix.with_extension("home");
        fs::create_dir(&home).unwrap();
        let mut user = sandbox.program("/bin/sh");
        user.args(["-exc", TOUR]).current_dir(&home).env_remove("DROVER_HOME").env("HOME", &home);
        user.env("TMPDIR", &home).env("PATH", format!("{}/bin:/usr/bin:/bin", prefix.display()));
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&home, Some(NOBODY), Some(NOBODY)).unwrap();
            user.uid(NOBODY).gid(NOBODY);
        }
        let toured = Outcome::from(user.output().unwrap());
        assert_eq!(toured.code, 0, "{}\n{}", toured.stdout, toured.stderr);
        assert!(home.join(".drover/board.db").exists());
    }
    sandbox.until("no process is left", || sandbox.processes().is_empty());
}

#[test]
fn workflow_tests_the_oldest_rust_that_the_manifests_promise() {
    let workflow = fs::read_to_string(repository().join(".github/workflows/ci.yml")).unwrap();
    assert!(workflow.contains(concat!("RUSTUP_TOOLCHAIN: \"", env!("CARGO_PKG_RUST_VERSION"), "\"")));
}
