//! What everybody has spent, on the days that budgets are counted by.

use serde::Serialize;

use crate::rules::profiles::budgets::{self, DAY, DAYS_KEPT};
use crate::{Cap, Name, Result, Spend, Time, Tx};

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Spending {
    /// When each day began, today first. A day begins at midnight, UTC.
    pub days: Vec<Time>,
    /// When the daily budgets next start afresh.
    pub resets_at: Time,
    /// Those who have spent anything on these days, or have a daily budget.
    pub spenders: Vec<Spender>,
    /// For each day.
    pub total: Vec<Spend>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Spender {
    pub name: Name,
    pub kind: SpenderKind,
    /// For each day.
    pub spent: Vec<Spend>,
    pub daily_budget: Cap,
    /// How much of today's spending does not count against that, since the profile was resumed.
    pub forgiven: Spend,
}

#[derive(Debug, Clone, Copy, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SpenderKind {
    Profile,
    Member,
    DeletedProfile,
}

pub fn spending(tx: &Tx) -> Result<Spending> {
    let today = budgets::day_began(tx);
    let days: Vec<Time> =
        std::iter::successors(Some(today), |&day| Some(day - DAY)).take(DAYS_KEPT).collect();
    let mut states = tx.profile_states()?;
    for name in tx.fleet.policies.keys() {
        states.entry(name.clone()).or_insert_with(|| crate::ProfileState::new(name.clone()));
    }
    let (mut spenders, mut total) = (Vec::new(), vec![Spend::default(); DAYS_KEPT]);
    for state in states.into_values() {
        let on = |began: &Time| {
            let kept = state.day.iter().chain(&state.earlier_days).filter(|day| day.began == *began);
            kept.fold(Spend::default(), |sum, day| sum + day.spent)
        };
        let spent: Vec<Spend> = days.iter().map(on).collect();
        let daily_budget = budgets::budget_of(tx, &state.name).day;
        if spent.iter().all(Spend::is_nothing) && daily_budget == Cap::default() {
            continue;
        }
        total.iter_mut().zip(&spent).for_each(|(sum, &more)| *sum = *sum + more);
        let kind = match tx.agent(&state.name)? {
            _ if tx.fleet.knows(&state.name) => SpenderKind::Profile,
            Some(_) => SpenderKind::Member,
            None => SpenderKind::DeletedProfile,
        };
        let forgiven = budgets::day_spend(tx, &state).forgiven;
        spenders.push(Spender { name: state.name, kind, spent, daily_budget, forgiven });
    }
    Ok(Spending { days, resets_at: today + DAY, spenders, total })
}
