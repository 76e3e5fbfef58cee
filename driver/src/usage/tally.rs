//! The sum of an agent's records, which the keeper is told whenever it grows.

use std::sync::Mutex;

use board::Spend;
use keeper::agent::Spending;
use profiles::agent::{Prices, SpendScope, Usage};
use serde_json::Value;

use crate::events::{Event, lock};

pub struct Tally {
    usage: Usage,
    prices: Prices,
    /// With the total that was last told.
    spending: Mutex<(Spending, Spend)>,
}

impl Tally {
    pub fn new(usage: Usage, prices: Prices) -> Self {
        Self { usage, prices, spending: Mutex::default() }
    }

    /// Counts a record, unless it is of another conversation than `own`.
    pub fn add_record(&self, record: &Value, own: Option<&String>) {
        let parsed = self.usage.interpret(record);
        if own.zip(parsed.conversation.as_ref()).is_some_and(|(own, its)| own != its) {
            return;
        }
        let mut price = parsed.billed.map(|used| self.prices.cost_of(&used));
        for (spent, covers, step) in parsed.spent {
            let cost_usd = spent.cost_usd.max(price.take().unwrap_or_default());
            lock(&self.spending).0.add(Spend { cost_usd, ..spent }, covers, step);
        }
    }

    pub fn set_total(&self, total: Spend) {
        lock(&self.spending).0.add(total, SpendScope::Launch, None);
    }

    pub fn tell(&self) {
        let (spending, told) = &mut *lock(&self.spending);
        if std::mem::replace(told, spending.total()) != *told {
            Event::Usage(*told).tell();
        }
    }
}
