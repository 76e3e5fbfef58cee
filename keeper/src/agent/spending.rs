//! Adding up an agent's figures, however often it repeats them.

use std::collections::VecDeque;

use board::{Spend, text};
use profiles::agent::SpendScope;

/// Sub-agents' steps interleave, so more than the last one is remembered.
const RECENT_STEPS: usize = 64;

/// What one launch has spent. An agent may give both its steps and their total, and the larger stands.
#[derive(Default)]
pub struct Spending {
    /// By earlier launches of the conversation.
    before: Spend,
    steps: Spend,
    recent: VecDeque<(String, Spend)>,
    stated: Spend,
}

impl Spending {
    pub fn after(before: Spend) -> Self {
        Self { before, ..Self::default() }
    }

    pub fn add(&mut self, spent: Spend, covers: SpendScope, step: Option<String>) {
        match (covers, step.map(|name| text::digest(name.as_bytes()))) {
            (SpendScope::Step, None) => self.steps = self.steps + spent,
            (SpendScope::Step, Some(step)) => {
                let known = self.recent.iter().position(|(name, _)| *name == step);
                let counted = known.and_then(|at| self.recent.remove(at)).unwrap_or_default().1;
                self.steps = self.steps + spent.since(counted);
                self.recent.push_front((step, larger(counted, spent)));
                self.recent.truncate(RECENT_STEPS);
            }
            (SpendScope::Launch, _) => self.stated = larger(self.stated, spent),
            (SpendScope::Conversation, _) => self.stated = larger(self.stated, spent.since(self.before)),
        }
    }

    pub fn total(&self) -> Spend {
        larger(self.steps, self.stated)
    }
}

/// In tokens and in cost, each by itself.
fn larger(one: Spend, other: Spend) -> Spend {
    one + other.since(one)
}
