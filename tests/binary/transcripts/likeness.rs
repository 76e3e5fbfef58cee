//! Whether a command printed what the manual shows. `…` stands for any lines, or for the rest of a word.
//! Spaces, pids, durations, random hex and the times of the day on which a page was written may differ.

/// The manual's own clock shows this year. A time in another is an example's input, and must be exact.
const TODAY: &str = "2026-";

pub fn pages(shown: &[String], printed: &[&str]) -> bool {
    match shown {
        [] => printed.is_empty(),
        [any, rest @ ..] if any.trim() == "…" => {
            (0..=printed.len()).any(|skip| pages(rest, &printed[skip..]))
        }
        [line, rest @ ..] => {
            printed.first().is_some_and(|first| lines(line, first) && pages(rest, &printed[1..]))
        }
    }
}

fn lines(shown: &str, printed: &str) -> bool {
    let (shown, printed): (Vec<_>, Vec<_>) =
        (shown.split_whitespace().collect(), printed.split_whitespace().collect());
    let before = [""].into_iter().chain(shown.iter().copied());
    shown.len() == printed.len()
        && before
            .zip(shown.iter().zip(printed))
            .all(|(before, (shown, printed))| words(before, shown, printed))
}

fn words(before: &str, shown: &str, printed: &str) -> bool {
    let without = |word: &str, varies: fn(char) -> bool| word.replace(varies, "");
    let alike =
        |varies| without(shown, varies) == without(printed, varies) && without(printed, varies) != printed;
    if let Some((start, end)) = shown.split_once('…') {
        printed.starts_with(start) && printed.ends_with(end)
    } else if shown.contains(TODAY)
        || before.starts_with(TODAY) && shown.contains(':')
        || before.ends_with("pid")
    {
        shown == printed || alike(|c| c.is_ascii_digit())
    } else if is_a_duration(shown) {
        is_a_duration(printed)
    } else if shown.split(|c: char| !c.is_ascii_hexdigit()).any(|run| run.len() >= 12) {
        shown.len() == printed.len() && alike(|c| c.is_ascii_hexdigit())
    } else {
        shown == printed
    }
}

fn is_a_duration(word: &str) -> bool {
    let word = word.split([',', ';', ')', '"']).next().unwrap_or_default();
    word.starts_with(|c: char| c.is_ascii_digit())
        && word.ends_with(['d', 'h', 'm', 's'])
        && word.chars().all(|c| c.is_ascii_digit() || "dhms.".contains(c))
}

#[test]
fn only_what_varies_from_run_to_run_may_differ() {
    let alike = |shown: &str, printed: &str| {
        pages(&shown.lines().map(str::to_owned).collect::<Vec<_>>(), &printed.lines().collect::<Vec<_>>())
    };
    assert!(alike(
        "pid 7, at 2026-12-25 11:03:41, took 59ms\n…\nend",
        "pid 812,  at 2027-01-02 09:00:00, took 1s\na\nb\nend"
    ));
    assert!(alike("token: 1.60911e75308872ae on …", "token: 1.0123456789abcdef on vm"));
    for (shown, printed) in [
        ("task 1 is done", "task 2 is done"),
        ("task 1 is done", "task 1 is done\nnote: more"),
        ("2031-03-08T02:30:00", "2031-03-08T03:30:00"),
        ("pid 7", "pid none"),
        ("took 59ms", "took ages"),
        ("…\nend", "end\nmore"),
    ] {
        assert!(!alike(shown, printed), "{printed}");
    }
}
