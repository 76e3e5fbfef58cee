//! Taking figures, and printing them.

use std::fs;
use std::time::Instant;

/// How many seconds `work` takes.
pub fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

/// The value that `share` of the samples do not exceed.
pub fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() as f64 * share).ceil() as usize).clamp(1, sorted.len()) - 1]
}

/// Measures each subject in turn, `rounds` times over, so that a slow spell of the machine falls on
/// all alike. Returns each one's median.
pub fn interleave<S>(rounds: usize, subjects: &[S], measure: impl Fn(&S) -> f64) -> Vec<f64> {
    let mut samples = vec![Vec::new(); subjects.len()];
    for round in 0..rounds {
        for index in (0..subjects.len()).map(|nth| (nth + round) % subjects.len()) {
            samples[index].push(measure(&subjects[index]));
        }
    }
    samples.iter().map(|samples| quantile(samples, 0.5)).collect()
}

/// The number after `field` in a file of /proc, such as `VmHWM:` in `PID/status`.
pub fn from_proc(file: &str, field: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{file}")).expect("the process lives");
    let value =
        text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
    value.unwrap_or_else(|| panic!("/proc/{file} has no {field}"))
}

/// How long the threads that the process `pid` has now have been on a core.
pub fn cpu_ms(pid: &str) -> f64 {
    let on_cpu = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    fs::read_dir(format!("/proc/{pid}/task"))
        .expect("the process lives")
        .flatten()
        .filter_map(on_cpu)
        .sum::<f64>()
        / 1e6
}

/// Starts a Markdown table.
pub fn table(headings: &[&str]) {
    println!("\n| {} |\n|{}", headings.join(" | "), " --- |".repeat(headings.len()));
}

pub fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}
