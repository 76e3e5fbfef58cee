//! The rules that say what an agent's events mean.

use board::{Dollars, Spend, Time};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Template;
use super::field::{as_text, field};
use super::reset::Reset;

/// One `[[agent.events]]`. A field of an event is named by a path with dots.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Rule {
    /// Fields that the event must have, each with this value or one of these.
    when: Map<String, Value>,
    /// Fields whose text must hold this, or one of these, in any case.
    contains: Map<String, Value>,
    conversation: Option<String>,
    tokens: Vec<String>,
    pub cost: Option<String>,
    covers: SpendScope,
    /// Tells one step from the next, for an agent that repeats a step's figures.
    step: Option<String>,
    means: Option<Verdict>,
    resets: Option<Reset>,
    show: Option<Template>,
    /// What it shows is a piece of a longer text.
    fragment: bool,
}

/// What an event's figures are the sum of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpendScope {
    /// One call of the model.
    #[default]
    Step,
    /// All since the program was started.
    Launch,
    /// That, and all before it was resumed.
    Conversation,
}

/// How an agent says that it is faring.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    RateLimited,
    Unauthenticated,
    /// It cannot work on this machine, whatever the task.
    Broken,
    Failed,
    /// Any earlier trouble is over.
    Fine,
}

/// What one event says. Its text is the agent's own, and may hold secrets.
#[derive(Debug, Default)]
pub struct ParsedEvent {
    pub conversation: Option<String>,
    /// Each figure with what it covers, and the name of its step.
    pub spent: Vec<(Spend, SpendScope, Option<String>)>,
    pub verdict: Option<Verdict>,
    pub resets_at: Option<Time>,
    pub shown: Option<String>,
    pub fragment: bool,
}

impl Rule {
    /// Refuses a `contains` that could never match.
    pub(super) fn check(&self) -> Result<(), String> {
        self.contains.values().find_map(other_than_text).map_or(Ok(()), |value| {
            Err(format!("`contains` looks for text, and {value} is not text; quote it, or use `when`"))
        })
    }

    pub(super) fn matches(&self, event: &Value) -> bool {
        let holds = |wanted: &Value, found: &Value| {
            let texts = wanted.as_str().zip(found.as_str());
            texts.is_some_and(|(wanted, found)| found.to_lowercase().contains(&wanted.to_lowercase()))
        };
        fits(&self.when, event, Value::eq) && fits(&self.contains, event, holds)
    }

    pub(super) fn add(
        &self,
        mut parsed: ParsedEvent,
        event: &Value,
        now: Time,
        zone: Option<&str>,
    ) -> ParsedEvent {
        let text_at = |path: &Option<String>| field(event, path.as_ref()?).map(as_text);
        let tokens = self.tokens.iter().filter_map(|path| field(event, path)?.as_u64());
        let cost = self.cost.as_ref().and_then(|path| Dollars::new(field(event, path)?.as_f64()?).ok());
        let spent = Spend { tokens: tokens.fold(0, u64::saturating_add), cost_usd: cost.unwrap_or_default() };
        parsed.spent.extend((!spent.is_nothing()).then(|| (spent, self.covers, text_at(&self.step))));
        parsed.conversation = parsed.conversation.or_else(|| text_at(&self.conversation));
        parsed.verdict = parsed.verdict.or(self.means);
        parsed.resets_at = parsed.resets_at.or_else(|| self.resets.as_ref()?.read(event, now, zone));
        if let Some(show) = self.show.as_ref().filter(|_| parsed.shown.is_none()) {
            (parsed.shown, parsed.fragment) =
                (show.fill(|path| field(event, path).map(as_text)), self.fragment);
        }
        parsed
    }
}

fn other_than_text(wanted: &Value) -> Option<&Value> {
    match wanted {
        Value::String(_) => None,
        Value::Object(pattern) => pattern.values().find_map(other_than_text),
        Value::Array(choices) => choices.iter().find(|choice| !choice.is_string()),
        Value::Null | Value::Bool(_) | Value::Number(_) => Some(wanted),
    }
}

fn fits(pattern: &Map<String, Value>, found: &Value, same: fn(&Value, &Value) -> bool) -> bool {
    pattern.iter().all(|(path, wanted)| {
        field(found, path).is_some_and(|found| match wanted {
            Value::Object(pattern) => fits(pattern, found, same),
            Value::Array(choices) => choices.iter().any(|wanted| same(wanted, found)),
            Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => same(wanted, found),
        })
    })
}
