//! `drover stats`

use comfy_table::Cell;
use ops::board::view::stats::Period;
use ops::board::{Name, Result, Span, Time};
use ops::board::{Spread, Tally};
use ops::input::Since;
use ops::operations;

use crate::print::output::{cell, maybe};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Stats {
    /// Only the runs that started since this time, or within this long
    #[arg(long, value_name = "TIME|DURATION", value_parser = |given: &str| Since::try_from(given.to_owned()), default_value = "7d")]
    since: Since,
    /// Only the runs of this profile or agent
    #[arg(long, value_name = "NAME")]
    profile: Option<Name>,
    /// A row for each hour, day or week on the local clock
    #[arg(long, value_name = "hour|day|week")]
    by: Option<Period>,
}

const HEADINGS: [&str; 14] = [
    "PROFILE", "RUNS", "OK", "FAILED", "OTHER", "RETRIES", "WAIT p50", "p95", "RUN p50", "p95", "CPU",
    "MEMORY", "TOKENS", "COST",
];

impl Stats {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let since = Some(self.since);
        let stats = session.perform(operations::Stats { since, profile: self.profile, by: self.by })?;
        if session.out.json {
            return session.out.value(&stats);
        }
        if stats.rows.is_empty() {
            let since = self.since.0.local();
            session.out.note(format_args!("no run has started since {since}; try an earlier --since"));
            return Ok(());
        }
        let (heading, shown) = match self.by {
            None => (None, 0),
            Some(Period::Hour) => (Some("HOUR"), "2030-01-31 09:00".len()),
            Some(Period::Day) => (Some("DAY"), "2030-01-31".len()),
            Some(Period::Week) => (Some("WEEK"), "2030-01-31".len()),
        };
        let row = |period: Option<Time>, name: &str, tally: &Tally| {
            let period = period.map(|start| start.local().chars().take(shown).collect::<String>());
            let period = heading.map(|_| cell(period.unwrap_or_default()));
            period.into_iter().chain([cell(name)]).chain(figures(tally)).collect()
        };
        let rows = stats.rows.iter().map(|found| row(found.period, found.profile.as_str(), &found.tally));
        let total = (stats.rows.len() > 1).then(|| row(None, "(all)", &stats.total));
        session.out.table(&heading.into_iter().chain(HEADINGS).collect::<Vec<_>>(), rows.chain(total))
    }
}

fn figures(tally: &Tally) -> [Cell; 13] {
    let ok = tally.outcomes.submitted;
    let failed = tally.outcomes.failed + tally.outcomes.expired + tally.outcomes.rejected;
    let at = |spread: &Spread, percent| maybe(spread.percentile(percent).map(duration));
    [
        cell(tally.runs),
        cell(ok),
        cell(failed),
        cell(tally.runs - ok - failed),
        cell(tally.retries),
        at(&tally.waiting, 50),
        at(&tally.waiting, 95),
        at(&tally.running, 50),
        at(&tally.running, 95),
        maybe(tally.cpu_ms.map(Span::from_millis).map(duration)),
        maybe(tally.peak_memory.map(|bytes| ops::board::text::rough_size(bytes).replace(' ', ""))),
        maybe(Some(tally.spent.tokens).filter(|&tokens| tokens > 0)),
        maybe(Some(tally.spent.cost_usd).filter(|&cost| cost > ops::board::Dollars::default())),
    ]
}

/// Whole seconds would make 1.4s and 600ms look alike.
fn duration(span: Span) -> String {
    match span.millis() {
        millis @ 1000..10_000 => format!("{:.1}s", millis as f64 / 1000.0),
        _ => span.rounded().to_string(),
    }
}
