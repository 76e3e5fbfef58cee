//! The `[agent.usage]` table: where an agent notes each call of a model as it happens, its sub-agents' included.

use std::collections::BTreeMap;

use board::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::events::{ParsedEvent, Rule};
use super::template::Template;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Usage {
    pub from: UsageSource,
    /// Variables for the agent, in which `{{collector}}` is the URL for its telemetry.
    #[serde(default)]
    pub env: BTreeMap<String, Template>,
    /// Its placeholders are the worker's variables, and the first path that has them all counts.
    #[serde(default)]
    pub path: Vec<Template>,
    /// Given the conversation's id, it selects all its tokens and their cost.
    #[serde(default)]
    pub query: String,
    #[serde(default)]
    records: Vec<Rule>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UsageSource {
    /// OpenTelemetry's logs, as JSON over HTTP.
    Telemetry,
    /// The files of JSON Lines below a folder.
    Files,
    Sqlite,
}

impl Usage {
    /// What one record says.
    pub fn interpret(&self, record: &Value) -> ParsedEvent {
        let rules = self.records.iter().filter(|rule| rule.matches(record));
        rules.fold(ParsedEvent::default(), |so_far, rule| rule.add(so_far, record, Time(0), None))
    }

    pub(super) fn gives_cost(&self) -> bool {
        self.from == UsageSource::Sqlite || self.records.iter().any(|rule| rule.cost.is_some())
    }

    pub(super) fn can_be_priced(&self) -> bool {
        self.records.iter().any(|rule| rule.billed.is_some())
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let (is_whole, needs) = match self.from {
            UsageSource::Telemetry => (!self.records.is_empty(), "`records`"),
            UsageSource::Files => (!self.records.is_empty() && !self.path.is_empty(), "`path` and `records`"),
            UsageSource::Sqlite => (!self.query.is_empty() && !self.path.is_empty(), "`path` and `query`"),
        };
        if !is_whole {
            return Err(format!("this source of usage needs {needs}"));
        }
        if let Some(name) = self.env.values().flat_map(Template::names).find(|name| *name != "collector") {
            return Err(format!(
                "the only placeholder here is `collector`, not {}",
                board::text::quote(name)
            ));
        }
        self.env
            .keys()
            .try_for_each(|name| board::text::check_variable(name))
            .map_err(|error| error.message)?;
        self.records.iter().try_for_each(Rule::check)
    }
}
