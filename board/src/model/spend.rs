//! What runs spend, and how much they may.

use std::fmt;
use std::ops::Add;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_with::skip_serializing_none;

use crate::{Code, Result, text};

/// An amount of US dollars, kept in millionths so that sums are exact. It is written as a number of dollars.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dollars(u64);

impl Dollars {
    const MOST: f64 = 1e9;

    pub fn new(dollars: f64) -> Result<Self> {
        if (0.0..=Self::MOST).contains(&dollars) {
            Ok(Self((dollars * 1e6).round() as u64))
        } else {
            Code::InvalidInput.fail("a cost must be a number of dollars, from 0 to a billion")
        }
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let places = match self.0 {
            1..100 => 6,
            100..1_000_000 if !self.0.is_multiple_of(10_000) => 4,
            _ => 2,
        };
        write!(f, "${:.places$}", self.as_f64())
    }
}

impl std::str::FromStr for Dollars {
    type Err = crate::Error;

    fn from_str(given: &str) -> Result<Self> {
        Self::new(given.trim().trim_start_matches('$').parse().unwrap_or(f64::NAN))
    }
}

impl Serialize for Dollars {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.as_f64())
    }
}

impl<'de> Deserialize<'de> for Dollars {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(f64::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// Tokens and their cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Spend {
    pub tokens: u64,
    pub cost_usd: Dollars,
}

impl Spend {
    pub fn is_nothing(&self) -> bool {
        *self == Self::default()
    }

    /// How much more this is than `earlier`.
    pub fn since(self, earlier: Self) -> Self {
        let cost_usd = Dollars(self.cost_usd.0.saturating_sub(earlier.cost_usd.0));
        Self { tokens: self.tokens.saturating_sub(earlier.tokens), cost_usd }
    }
}

impl Add for Spend {
    type Output = Self;

    /// A sum stops at the most that can be read back.
    fn add(self, more: Self) -> Self {
        let cost_usd = Dollars((self.cost_usd.0 + more.cost_usd.0).min((Dollars::MOST * 1e6) as u64));
        Self { tokens: self.tokens.saturating_add(more.tokens), cost_usd }
    }
}

impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.tokens, self.cost_usd) {
            (tokens, Dollars(0)) => f.write_str(&text::count(tokens, "token")),
            (0, cost) => cost.fmt(f),
            (tokens, cost) => write!(f, "{} and {cost}", text::count(tokens, "token")),
        }
    }
}

/// The most that a profile may spend: on one run, on one task, and in one day (UTC).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { run.usd = 5, day.tokens = 9000000 }")]
pub struct Budget {
    pub run: Cap,
    pub task: Cap,
    pub day: Cap,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { tokens = 500000, usd = 2.5 }")]
pub struct Cap {
    pub tokens: Option<u64>,
    pub usd: Option<Dollars>,
}

impl Cap {
    /// If `spent` is past this, says so: "$2.10, past its budget of $2.00".
    pub fn passed_by(self, spent: Spend) -> Option<String> {
        let tokens = self.tokens.filter(|&most| spent.tokens > most);
        let tokens =
            tokens.map(|most| format!("{}, past its budget of {most}", text::count(spent.tokens, "token")));
        let cost = self.usd.filter(|&most| spent.cost_usd > most);
        tokens.or(cost.map(|most| format!("{}, past its budget of {most}", spent.cost_usd)))
    }
}
