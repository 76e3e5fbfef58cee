//! A confined job beside bubblewrap alone.

use drover_tests::{Sandbox, processes};

use crate::figures::{interleave, row, seconds, table};

const JOBS: usize = 100;

pub fn jobs() {
    let sandbox = Sandbox::with_own_board();
    for (name, is_confined) in [("free", false), ("boxed", true), ("model", true)] {
        sandbox.profile(
            name,
            &format!("preset = 'shell'\nworkspace = 'scratch'\nconcurrency = 1\nsandbox = {is_confined}"),
        );
        sandbox.write(
            format!("{name}.jsonl"),
            format!("{{\"profile\":\"{name}\",\"command\":[\"/bin/true\"]}}\n").repeat(JOBS),
        );
    }
    sandbox.start();
    // While this run lasts, all that its mounts need is there.
    sandbox.add(&["--profile", "model", "--", "sleep", "3600"]);
    let line = sandbox.find("a sandbox is up", || {
        sandbox.processes().into_iter().map(processes::command_line).find(|line| line.contains("/bwrap "))
    });
    let words: Vec<&str> = line.split_whitespace().collect();
    let bare = || sandbox.program(words[0]).args(&words[1..words.len() - 2]).arg("/bin/true").status();
    let times = interleave(7, &[None, Some("boxed"), Some("free")], |profile| {
        seconds(|| match profile {
            None => (0..JOBS).for_each(|_| assert!(bare().expect("bwrap runs").success())),
            Some(name) => {
                let ids = sandbox.ok(&["add", "--from", &format!("{name}.jsonl")]);
                sandbox.ok(&["wait"].into_iter().chain(ids.lines()).collect::<Vec<_>>());
            }
        })
    });
    table(&[
        "`/bin/true`, one at once",
        "`bwrap` alone",
        "Confined job",
        "Unconfined job",
        "Confined ÷ `bwrap`",
    ]);
    let each = times.iter().map(|time| format!("{:.1}", time * 1e3 / JOBS as f64));
    row("Median, in ms", each.chain([format!("{:.2}", times[1] / times[0])]));
}
