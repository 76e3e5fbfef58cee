//! A task of Hermes's, gathered from its tables.

use std::cell::RefCell;
use std::collections::BTreeSet;

use board::limits::Limit;
use board::store::encode;
use board::{Result, RunId, TaskId, Tx, text};

use super::rows::Row;
use super::{Report, Unmapped};

/// A task of Hermes's, with its rows of the other tables.
pub(super) struct Card<'k> {
    pub row: &'k Row,
    pub id: TaskId,
    /// Each with the id that it gets, if it is to be imported.
    pub runs: Vec<(RunId, &'k Row)>,
    pub comments: Vec<&'k Row>,
    pub reason: Option<&'k Row>,
    pub attachments: Vec<&'k Row>,
    pub subscriptions: Vec<&'k Row>,
    /// That of the whole import.
    pub report: &'k RefCell<Report>,
    pub parents: BTreeSet<&'k str>,
}

impl Card<'_> {
    pub fn status(&self) -> &str {
        self.row.text("status").unwrap_or_default()
    }

    /// Whether it ended without a result.
    pub fn is_dropped(&self) -> bool {
        self.status() == "archived" && self.row.text("completed_at").is_none()
    }

    pub fn is_done(&self) -> bool {
        ["done", "archived"].contains(&self.status()) && !self.is_dropped()
    }

    /// Changes with all that matters, and not with a heartbeat.
    pub fn digest(&self) -> Result<String> {
        let fields =
            ["status", "title", "body", "assignee", "priority", "result"].map(|field| self.row.text(field));
        Ok(text::digest(encode(&(fields, self.runs.len(), self.comments.len(), &self.parents))?.as_bytes()))
    }

    pub fn unmapped(&self, field: &str, message: impl Into<String>) {
        let (hermes_id, field) = (Some(self.row.id().into()), field.into());
        self.report.borrow_mut().unmapped.push(Unmapped {
            hermes_id,
            task: Some(self.id),
            field,
            message: message.into(),
        });
    }
}

/// A text of Hermes's as it may be stored. One that is too long is cut, since its author cannot be asked.
pub(super) fn masked_and_clipped(tx: &Tx, card: &Card<'_>, field: &str, limit: Limit, given: &str) -> String {
    let masked = tx.environment.mask(given);
    if masked.len() > limit.most {
        card.unmapped(field, format!("it is cut to {}", text::size(limit.most as u64)));
    }
    text::clip(&masked, limit.most).into_owned()
}
