//! The entries of a transcript, which are the same for every agent.

use board::Spend;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One thing that happened in an agent's run.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum TranscriptEntry {
    /// What the model said.
    Message {
        text: String,
        /// The next fragment of this kind may go on with it.
        fragment: bool,
    },
    Reasoning {
        text: String,
        fragment: bool,
    },
    /// A later call with the same id says more about the same call.
    ToolCall {
        id: Option<String>,
        name: String,
        input: String,
    },
    ToolResult {
        /// That of its call.
        id: Option<String>,
        output: String,
        failed: bool,
    },
    Usage {
        #[serde(flatten)]
        spent: Spend,
        covers: SpendScope,
    },
    /// Anything else: a start, an end, an error, or a line that is no event.
    Note {
        text: String,
        fragment: bool,
    },
}

/// What an event's figures are the sum of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

impl TranscriptEntry {
    /// Its text, if that is a piece of a longer one.
    pub fn fragment(&self) -> Option<&str> {
        match self {
            Self::Message { text, fragment }
            | Self::Reasoning { text, fragment }
            | Self::Note { text, fragment } => fragment.then_some(text),
            Self::ToolCall { .. } | Self::ToolResult { .. } | Self::Usage { .. } => None,
        }
    }

    /// The parts of it that an agent wrote.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Message { text, .. } | Self::Reasoning { text, .. } | Self::Note { text, .. } => vec![text],
            Self::ToolCall { id, name, input } => id.iter_mut().chain([name, input]).collect(),
            Self::ToolResult { id, output, .. } => id.iter_mut().chain([output]).collect(),
            Self::Usage { .. } => Vec::new(),
        }
    }

    /// Whether only a model that has been reached can cause it. Some agents tell of their retries as reasoning.
    pub fn is_a_reply(&self) -> bool {
        !matches!(self, Self::Note { .. } | Self::Reasoning { .. })
    }
}
