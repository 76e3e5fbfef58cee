//! The rules that say what an agent's events mean.

use board::{Dollars, Spend, Time};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Template;
use super::entry::{SpendScope, TranscriptEntry};
use super::field::{as_text, field};
use super::prices::TokenUse;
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
    pub billed: Option<Billed>,
    pub covers: SpendScope,
    /// Tells one step from the next, for an agent that repeats a step's figures.
    step: Option<String>,
    means: Option<Verdict>,
    resets: Option<Reset>,
    show: Option<Template>,
    message: Option<Template>,
    reasoning: Option<Template>,
    tool_call: Option<ToolCall>,
    tool_result: Option<ToolResult>,
    /// Its text is a piece of a longer one.
    fragment: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolCall {
    id: Option<String>,
    name: Template,
    input: Option<Template>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolResult {
    id: Option<String>,
    /// The first that has all its fields counts.
    output: Vec<Template>,
    #[serde(default)]
    failed: bool,
}

/// The fields that a price is worked out from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Billed {
    model: String,
    input: Vec<String>,
    cached: Vec<String>,
    output: Vec<String>,
}

/// How an agent says that it is faring.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    RateLimited,
    Unauthenticated,
    /// Any other error from its provider.
    ProviderError,
    NoSuchModel,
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
    pub billed: Option<TokenUse>,
    pub entries: Vec<TranscriptEntry>,
}

impl ParsedEvent {
    /// The text of its note, which is the reason for its verdict.
    pub fn shown(&self) -> Option<&str> {
        self.entries.iter().find_map(|entry| {
            if let TranscriptEntry::Note { text, .. } = entry { Some(text.as_str()) } else { None }
        })
    }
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
        let sum = |paths: &[String]| {
            paths.iter().filter_map(|path| field(event, path)?.as_u64()).fold(0, u64::saturating_add)
        };
        let cost = self.cost.as_ref().and_then(|path| Dollars::new(field(event, path)?.as_f64()?).ok());
        let spent = Spend { tokens: sum(&self.tokens), cost_usd: cost.unwrap_or_default() };
        parsed.spent.extend((!spent.is_nothing()).then(|| (spent, self.covers, text_at(&self.step))));
        parsed.conversation = parsed.conversation.or_else(|| text_at(&self.conversation));
        parsed.verdict = parsed.verdict.or(self.means);
        parsed.resets_at = parsed.resets_at.or_else(|| self.resets.as_ref()?.read(event, now, zone));
        parsed.billed = parsed.billed.or_else(|| {
            let Billed { model, input, cached, output } = self.billed.as_ref()?;
            let model = field(event, model).map(as_text).unwrap_or_default();
            Some(TokenUse { model, input: sum(input), cached: sum(cached), output: sum(output) })
        });
        if parsed.entries.is_empty() {
            parsed.entries = self.entries(event);
        }
        parsed
    }

    fn entries(&self, event: &Value) -> Vec<TranscriptEntry> {
        let fill = |template: &Template| template.fill(|path| field(event, path).map(as_text));
        let id = |path: &Option<String>| field(event, path.as_ref()?).map(as_text);
        let fragment = self.fragment;
        let entries = [
            self.message.as_ref().and_then(fill).map(|text| TranscriptEntry::Message { text, fragment }),
            self.reasoning.as_ref().and_then(fill).map(|text| TranscriptEntry::Reasoning { text, fragment }),
            self.tool_call.as_ref().and_then(|call| {
                let input = call.input.as_ref().and_then(fill).unwrap_or_default();
                Some(TranscriptEntry::ToolCall { id: id(&call.id), name: fill(&call.name)?, input })
            }),
            self.tool_result.as_ref().map(|result| {
                let output = result.output.iter().find_map(fill).unwrap_or_default();
                TranscriptEntry::ToolResult { id: id(&result.id), output, failed: result.failed }
            }),
            self.show.as_ref().and_then(fill).map(|text| TranscriptEntry::Note { text, fragment }),
        ];
        entries.into_iter().flatten().collect()
    }

    pub(super) fn counts_tokens(&self) -> bool {
        !self.tokens.is_empty()
    }

    /// Whether it tells what the model said or did from anything else.
    pub(super) fn marks_replies(&self) -> bool {
        self.message.is_some() || self.tool_call.is_some()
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
