//! The sandbox of macOS, under a stand-in for `sandbox-exec`. That shows that the layout works with no mounts, and that the rules
//! say what is meant. It cannot show that Seatbelt reads them the same way.

use std::net::TcpListener;

use drover_tests::{Sandbox, skip};

use crate::confined::world::{SCRATCH, add, assert_only, output_of, summary, with_boxed};
use crate::delivery::{files, git};
use crate::dispatch::assert_says;
use crate::repository::{WORKTREE, sh};

/// Landlock allows the paths and the ports. It cannot take back what a folder further up allows, so mounts do that.
const STAND_IN: &str = r#"#!/usr/bin/python3 -I
import ctypes, os, re, struct, sys
words = sys.argv[1:]
options, command = words[:words.index("--")], words[words.index("--") + 1:]
paths, policy = dict(word.split("=", 1) for word in options[1:-2:2]), options[-1]
assert policy.count("(") == policy.count(")")
def may(name, what): return f'(allow {what} (subpath (param "{name}")))' in policy
rules = {path: may(name, "file-read-data file-read-xattr") + may(name, "file-write*") for name, path in paths.items()}
if "MOUNTED" not in os.environ:
    mounts = []
    for path, access in rules.items():
        if not any(path.startswith(above + "/") and rules[above] for above in rules) or not os.path.exists(path): continue
        closed = os.path.dirname(sys.argv[0]) + "/closed"
        mounts += ["--bind" if access == 2 else "--ro-bind", path, path] if access else ["--tmpfs", path] if os.path.isdir(path) else ["--ro-bind", closed, path]
    os.execv("/usr/bin/bwrap", ["bwrap", "--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/", *mounts, "--setenv", "MOUNTED", "", *sys.argv])
del os.environ["MOUNTED"]
call = lambda *given: ctypes.CDLL(None).syscall(*(ctypes.c_long(it) if isinstance(it, int) else it for it in given))
ruleset = call(444, struct.pack("QQ", 0x7ffe, 2), 16, 0)
for path, access in {**rules, "/dev": 2}.items():
    if access and os.path.exists(path):
        rights = [0, 0xc, 0x7ffe][access] & (0x7ffe if os.path.isdir(path) else 0x4006)
        assert call(445, ruleset, 1, struct.pack("=Qi", rights, os.open(path, os.O_PATH)), 0) == 0
for port in re.findall(r'remote ip "localhost:(\d+)"', policy):
    assert call(445, ruleset, 2, struct.pack("QQ", 2, int(port)), 0) == 0
assert call(446, ruleset, 0) == 0
os.execv(command[0], command)
"#;
const HAS_LANDLOCK: &str = "import ctypes; exit(ctypes.CDLL(None).syscall(444, 0, 0, 1) < 4)";

fn with_seatbelt(program: &str, settings: &str, rules: &str) -> Option<Sandbox> {
    let mut sandbox = with_boxed(settings, rules)?;
    if !sandbox
        .program("/usr/bin/python3")
        .args(["-c", HAS_LANDLOCK])
        .status()
        .is_ok_and(|status| status.success())
    {
        skip(
            std::thread::current().name().unwrap_or_default(),
            "it needs Python, and the Landlock of Linux 6.7",
        );
        return None;
    }
    sandbox.write("stand-in/sandbox-exec", program);
    sh(&sandbox, "cd stand-in; chmod +x sandbox-exec; touch closed; chmod 0 closed");
    let path = format!("{}/stand-in:/usr/bin:/bin", sandbox.root.display());
    sandbox.env.extend([("PATH".into(), path), ("DROVER_TEST_SYSTEM".into(), "seatbelt".into())]);
    Some(sandbox)
}

#[test]
fn seatbelt_that_does_not_hold_holds_the_profile() {
    for (program, said) in [
        ("#!/bin/sh\nuntil [ \"$1\" = -- ]; do shift; done; shift; exec \"$@\"", "a forbidden read worked"),
        ("#!/bin/sh\necho 'unbound variable' >&2; exit 65", "unbound variable"),
    ] {
        let Some(sandbox) = with_seatbelt(program, SCRATCH, "") else { return };
        let task = add(&sandbox, &format!("touch {}/ran", sandbox.root.display()), &[]);
        sandbox.start();
        sandbox.until("the profile is held", || sandbox.why(&task).contains(&"profile_held".into()));
        assert_says(&sandbox.ok(&["why", &task]), &["Seatbelt has failed its test", said]);
        assert_says(&sandbox.run(&["doctor"]).stdout, &[said]);
        assert!(sandbox.show(&task)["failures"] == 0 && !sandbox.root.join("ran").exists());
    }
}

#[test]
fn run_reaches_only_what_its_profile_allows() {
    let [allowed, other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let ports = [&allowed, &other].map(|listener| listener.local_addr().unwrap().port());
    let Some(sandbox) = with_seatbelt(STAND_IN, SCRATCH, &format!("network = ['localhost:{}']", ports[0]))
    else {
        return;
    };
    let (root, connect) = (sandbox.root.display(), |port| format!("bash -c ': </dev/tcp/127.0.0.1/{port}'"));
    sandbox.write(".ssh/decoy", "key");
    assert_only(
        &sandbox,
        &[
            "echo a > here",
            "echo a > ~/own",
            "echo a > ~/.cache/kept",
            "echo a > $TMPDIR/a",
            "echo a > ~/shared/a",
            "drover comment hello",
            &connect(ports[0]),
        ],
        &[
            "cat ~/.ssh/decoy",
            &format!("cat {root}/.ssh/decoy"),
            &format!("touch {root}/new"),
            "cat $DROVER_HOME/profiles/boxed.toml",
            "drover pause",
            &connect(ports[1]),
        ],
    );
    assert_eq!((sandbox.read("shared/a"), sandbox.read("own")), ("a\n".into(), String::new()));
    assert_eq!(sandbox.show("1")["comments"][0]["text"], "hello");
    assert_says(
        &output_of(&sandbox, "cat ~/.cache/kept; curl -s http://decoy.test/"),
        &["a\n", "decoy.test"],
    );
}

#[test]
fn run_commits_in_a_private_git_folder_and_leaves_no_process() {
    let settings =
        format!("{WORKTREE}base = 'main'\nland = 'merge'\nexit_grace = '300ms'\nverify = 'git log -1'");
    let Some(sandbox) = with_seatbelt(STAND_IN, &settings, "") else { return };
    let script = r#"set -e; mkdir inner; echo a > inner/new; git -C inner add .; cd inner; git commit -qm 'by the run'
        git init -q $TMPDIR/another; test "$(git -C $TMPDIR/another rev-parse --show-toplevel)" = $TMPDIR/another
        can 'echo > ../.git'; can "cat $REPOSITORY/.git/config"; can "touch $REPOSITORY/.git/objects/new"
        sleep 999 & echo $! > ~/shared/left"#;
    let task = add(&sandbox, script, &["--env", &format!("REPOSITORY={}/repo", sandbox.root.display())]);
    sandbox.start();
    assert_eq!(summary(&sandbox, &task), "");
    assert_eq!(files(&sandbox, "main"), "inner/new");
    assert_says(&git(&sandbox, "log --format=%s main"), &["by the run"]);
    assert!(!drover_tests::processes::is_alive(sandbox.until_written("shared/left").parse().unwrap()));
}
