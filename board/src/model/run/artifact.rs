//! The files that results come with.

use serde::{Deserialize, Serialize};

/// A file that a result came with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Artifact {
    pub name: String,
    /// Of the copy, which outlasts the workspace.
    pub path: String,
    pub size: u64,
}

impl Artifact {
    /// The name of the folder that holds a copy of content with this digest.
    pub fn mark_of(digest: &str) -> &str {
        digest.get(..12).unwrap_or(digest)
    }

    /// Whether `content` is what was submitted.
    pub fn holds(&self, content: &[u8]) -> bool {
        Self::mark_of(&crate::text::digest(content)) == self.mark()
    }

    /// The name of its copy's folder, which stands for its content.
    pub fn mark(&self) -> &str {
        self.path.rsplit('/').nth(1).unwrap_or_default()
    }
}
