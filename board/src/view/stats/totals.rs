//! Statistics of the runs that started in a stretch of time, by profile and period.
//!
//! Most runs come as stored sums, and each is folded into its row. So the cost and the memory follow the rows.

use std::collections::BTreeMap;

use serde::Serialize;

use super::period::{Calendar, Period};
use crate::rules::tallies::{self, Wanted};
use crate::{Name, Remedy, Result, Tally, Time, Tx, advice, limits, text};

/// Which runs to sum up, and how finely.
#[derive(Debug, Clone)]
pub struct Query {
    pub since: Time,
    pub profile: Option<Name>,
    pub by: Option<Period>,
}

/// The answer to a [`Query`].
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Stats {
    pub since: Time,
    pub until: Time,
    pub by: Option<Period>,
    /// Oldest period first. There is none without a run.
    pub rows: Vec<Row>,
    pub total: Tally,
}

/// One profile's, or agent's, runs in one period.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "StatsRow")]
pub struct Row {
    /// When the period starts.
    pub period: Option<Time>,
    pub profile: Name,
    #[serde(flatten)]
    pub tally: Tally,
}

/// Sums up the runs that `query` asks for.
pub fn collect(tx: &Tx, query: &Query) -> Result<Stats> {
    if let Some(by) = query.by {
        let periods = tx.now.since(query.since).millis() / by.usual_length().millis();
        limits::PERIODS.check(periods.try_into().unwrap_or(usize::MAX)).map_err(|error| {
            error.code.error(advice!(
                "{error}; give a later {}, or a longer period",
                Remedy::Give { option: "since" }
            ))
        })?;
    }
    let calendar = query.by.map(Calendar::local);
    let (mut rows, mut total) = (BTreeMap::<_, Tally>::new(), Tally::default());
    let period_of = |time| calendar.as_ref().map(|calendar| calendar.start_of(time));
    let can_sum = &|first, last| period_of(first) == period_of(last);
    tallies::walk(tx, &Wanted { ids: 0..tx.next_run_id()?.0, since: query.since, can_sum }, &mut |part| {
        if query.profile.as_ref().is_none_or(|name| name == part.actor()) {
            part.add_to(rows.entry((period_of(part.started().0), part.actor().clone())).or_default());
        }
    })?;
    rows.values().for_each(|tally| total.merge(tally));
    // A profile that has gone may still have runs.
    if let Some(name) = query.profile.as_ref().filter(|name| rows.is_empty() && !tx.fleet.knows(name))
        && tx.agents()?.iter().all(|agent| agent.name != *name)
    {
        let known = tx.fleet.names().into_iter().map(Name::as_str);
        return crate::Code::NoSuchProfile
            .fail(format!("there is no profile `{name}`; {}", text::suggest(name.as_str(), known)));
    }
    let rows = rows.into_iter().map(|((period, profile), tally)| Row { period, profile, tally }).collect();
    Ok(Stats { since: query.since, until: tx.now, by: query.by, rows, total })
}
