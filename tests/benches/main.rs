//! The benchmarks: drover beside its peers, and drover beside itself at other sizes.
//!
//! `tests/bench` installs the peers and runs this. Its arguments choose among the parts below, and
//! it prints the tables of docs/benchmarks.md.

mod confined;
mod crowd;
mod figures;
mod flat;
mod floor;
mod history;
mod landing;
mod peers;
mod race;
mod scale;
mod shared;
mod stand_in;
mod web;

const PARTS: [(&str, fn()); 15] = [
    ("throughput", race::throughput),
    ("latency", race::latency),
    ("floor", floor::floors),
    ("ticks", flat::ticks),
    ("members", flat::members),
    ("backlog", scale::backlog),
    ("growth", scale::growth),
    ("bulk", scale::bulk),
    ("writers", crowd::writers),
    ("idle", crowd::idle),
    ("workers", crowd::workers),
    ("landing", landing::queue),
    ("sandbox", confined::jobs),
    ("web", web::pages),
    ("postgres", shared::postgres),
];

fn main() {
    // `cargo bench` passes `--bench`. `cargo test --all-targets` does not, and wants no measurements.
    let (flags, chosen): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|word| word.starts_with('-'));
    if !flags.iter().any(|flag| flag == "--bench") {
        return;
    }
    let names = PARTS.map(|(name, _)| name);
    chosen.iter().for_each(|name| {
        assert!(names.contains(&name.as_str()), "there is no part `{name}`; there are {names:?}")
    });
    for (name, measure) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|wanted| wanted == name) {
            measure();
        }
    }
}
