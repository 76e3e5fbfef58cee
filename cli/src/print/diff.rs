//! Printing a diff: unchanged to a file or a pipe, and on a terminal with git's colours and pager.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use ops::board::{Result, text};
use ops::views::changes::Changes;

use super::output::{Output, write_failed};

pub fn print(out: &mut Output, changes: &Changes, options: &[&str], secrets: &[String]) -> Result<()> {
    let with = |colour| [options, &[colour]].concat();
    if !out.terminal {
        let [plain] = changes.print([&with("--no-color")], secrets)?;
        return out.raw().write_all(&plain).map_err(write_failed);
    }
    let repository = &changes.diff.repository;
    let is_coloured = std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty())
        && ask_git(repository, &["config", "--get-colorbool", "color.diff", "true"]).as_deref()
            == Some("true");
    let [plain, coloured] = changes.print(
        [&with("--no-color"), &with(if is_coloured { "--color=always" } else { "--no-color" })],
        secrets,
    )?;
    let shown = harmless(&String::from_utf8_lossy(&plain), &String::from_utf8_lossy(&coloured));
    if shown.is_empty() {
        out.note("there are no changes");
        return Ok(());
    }
    let pager = match ask_git(repository, &["config", "pager.diff"]) {
        Some(off) if ["false", "no", "off", "0"].contains(&off.as_str()) => None,
        Some(pager)
            if !["true", "yes", "on", "1"].contains(&pager.as_str())
                && std::env::var_os("GIT_PAGER").is_none() =>
        {
            Some(pager)
        }
        Some(_) | None => ask_git(repository, &["var", "GIT_PAGER"]),
    };
    // A broker's pager would run outside the sandbox, with its caller at the keys.
    if pager
        .filter(|pager| !pager.is_empty() && ops::brokered::confined_caller().is_none())
        .is_some_and(|pager| page(&pager, &shown))
    {
        return Ok(());
    }
    out.raw().write_all(shown.as_bytes()).map_err(write_failed)
}

/// `coloured`, but for the lines in which the worker's own text would drive the terminal. Such a line could hide another.
fn harmless(plain: &str, coloured: &str) -> String {
    let line = |(plain, coloured): (&str, &str)| {
        let plain = plain.strip_suffix('\r').unwrap_or(plain);
        let safe = text::printable(plain);
        format!("{}\n", if safe == plain { coloured } else { &safe })
    };
    plain.split_terminator('\n').zip(coloured.split_terminator('\n')).map(line).collect()
}

fn ask_git(repository: &Path, arguments: &[&str]) -> Option<String> {
    let output =
        Command::new("git").arg("-C").arg(repository).args(arguments).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Returns false if there is no such pager.
fn page(pager: &str, text: &str) -> bool {
    // As git does, so that colours show and a short diff needs no key.
    let defaults =
        [("LESS", "FRX"), ("LV", "-c")].into_iter().filter(|(name, _)| std::env::var_os(name).is_none());
    let Ok(mut child) =
        Command::new("/bin/sh").args(["-c", pager]).envs(defaults).stdin(Stdio::piped()).spawn()
    else {
        return false;
    };
    // A reader who has seen enough closes the pipe.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(text.as_bytes()));
    child.wait().is_ok_and(|status| status.code() != Some(127))
}
