//! A profile's `[prices]`, for an agent that counts tokens and does not say what they cost.

use std::collections::BTreeMap;

use board::Dollars;
use serde::{Deserialize, Serialize};

/// By model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Prices(BTreeMap<String, Price>);

/// For a million tokens.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "dollars for a million tokens, such as { input = 1.25, cached = 0.125, output = 10 }"
)]
struct Price {
    input: Dollars,
    cached: Option<Dollars>,
    output: Dollars,
}

/// The tokens of one call, by how they are billed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TokenUse {
    pub model: String,
    /// With those that were cached.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

impl Prices {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A model that is not listed costs as much as the dearest that is, so that a budget errs on the safe side.
    pub fn cost_of(&self, used: &TokenUse) -> Dollars {
        let at = |price: &Price| {
            let parts = [
                (used.input.saturating_sub(used.cached), price.input),
                (used.cached, price.cached.unwrap_or(price.input)),
                (used.output, price.output),
            ];
            let dollars: f64 =
                parts.iter().map(|(tokens, price)| *tokens as f64 * price.as_f64() / 1e6).sum();
            Dollars::new(dollars.min(1e9)).unwrap_or_default()
        };
        self.0.get(&used.model).map(at).or_else(|| self.0.values().map(at).max()).unwrap_or_default()
    }
}
