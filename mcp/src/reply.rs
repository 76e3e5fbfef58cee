//! A tool's result: JSON text that fits a model's context, or a refusal with what to do about it.

use ops::board::{Code, Error, Remedy, Result, text};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

use crate::tool::{Role, Tool};

const MOST_BYTES: usize = 48 * 1024;
/// JSON text at most doubles when it is put in a string.
const PIECE_BYTES: usize = MOST_BYTES / 2 - 256;
/// Ever harder cuts: the bytes that a string keeps, and the items that a list keeps.
const CUTS: [(usize, usize); 8] =
    [(32_000, 200), (16_000, 100), (8_000, 50), (2_000, 50), (500, 50), (500, 20), (250, 8), (100, 2)];

pub fn success(
    tool: &Tool,
    mut view: Value,
    notes: Vec<String>,
    offset: Option<usize>,
) -> Result<CallToolResult> {
    if !notes.is_empty() {
        view["notes"] = notes.iter().map(|note| text::printable(note)).collect();
    }
    let whole = view.to_string();
    let text = match offset {
        Some(offset) => piece(&whole, offset)?,
        None if whole.len() <= MOST_BYTES => whole,
        None => shortened(tool, view, &whole).map_or_else(|| piece(&whole, 0), Ok)?,
    };
    Ok(CallToolResult::success(vec![ContentBlock::text(text)]))
}

fn piece(whole: &str, offset: usize) -> Result<String> {
    let rest = whole.get(offset..).ok_or_else(|| {
        Code::InvalidInput
            .error("no piece starts at that `offset`; give 0, or the last result's `next_offset`")
    })?;
    let end = rest.floor_char_boundary(PIECE_BYTES);
    let next = (end < rest.len()).then_some(offset + end);
    Ok(json!({ "text": rest[..end], "next_offset": next, "total_bytes": whole.len() }).to_string())
}

fn shortened(tool: &Tool, mut view: Value, whole: &str) -> Option<String> {
    let notice = format!(
        "The whole has {} bytes, so long texts end in … and long lists keep only their last items.{}",
        whole.len(),
        if tool.declared.paged { " To read all of it, call again with `offset` 0." } else { "" }
    );
    CUTS.into_iter().find_map(|(bytes, items)| {
        cut(&mut view, bytes, items);
        view["truncated"] = notice.as_str().into();
        Some(view.to_string()).filter(|text| text.len() <= MOST_BYTES)
    })
}

fn cut(value: &mut Value, bytes: usize, items: usize) {
    match value {
        Value::String(long) => *long = text::clip(long, bytes).into_owned(),
        Value::Array(list) => {
            list.drain(..list.len().saturating_sub(items));
            list.iter_mut().for_each(|item| cut(item, bytes, items));
        }
        Value::Object(fields) => {
            for (name, field) in
                fields.iter_mut().filter(|(name, _)| !["next", "actions"].contains(&name.as_str()))
            {
                // These have whatever shape their author chose, and a part could pass for the whole.
                let free = ["data", "env"].contains(&name.as_str()) && !field.is_string();
                if !free {
                    cut(field, bytes, items);
                } else if let Some(long) = Some(field.to_string()).filter(|text| text.len() > bytes) {
                    *field = text::clip(&long, bytes).into();
                }
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// What a model must do or leave, whatever remedies a person would have.
fn instruction(code: Code, role: Role) -> Option<&'static str> {
    Some(match (code, role) {
        (Code::RunOver, Role::Run) => "Change nothing more, and end your turn now.",
        (Code::RunOver, Role::Agent) => "Do no more work on that task: you no longer hold it or its files.",
        (Code::LockHeld, _) => {
            "Do not edit that file. Do other work and try again, or tell its holder with kanban_send."
        }
        (Code::NotEnrolled, _) => {
            "Only the operator can enrol you. kanban_open, and kanban_create without `own`, work without that."
        }
        (Code::NothingToClaim, _) => "Try again later. kanban_why says what a task waits for.",
        (Code::BoardBusy, _) => "Make the same call again.",
        _ => return None,
    })
}

/// A message words its remedies as commands, which a model may have no way to run. This names the tool, if it has one.
fn with_a_tool(remedy: &Remedy, role: Role) -> Option<&'static str> {
    Some(match (remedy, role) {
        (Remedy::Why { .. }, _) => "kanban_why says what the task waits for.",
        (Remedy::ListTasks { .. }, _) => "kanban_list shows the tasks.",
        (Remedy::ShowTask, _) => "kanban_show shows a task's runs and comments.",
        (Remedy::ReadInbox, _) => "kanban_inbox shows what waits for you.",
        (Remedy::AddLike { .. }, _) => "kanban_create publishes a new task.",
        (Remedy::Comment { .. }, _) => "kanban_comment reaches later runs.",
        (Remedy::Ask, _) => "Say what is needed with kanban_ask or kanban_block.",
        (Remedy::Give { option: "token" }, _) => "Call again with `task_id`.",
        (Remedy::Give { option: "profile" }, _) => "Call again with `assignee`.",
        (Remedy::Give { option: "force" }, _) => "Call again with `force`.",
        (Remedy::Claim { .. }, Role::Agent) => {
            "Start a run with kanban_claim or kanban_open, or name a task with `task_id`."
        }
        (Remedy::Attend, Role::Agent) => "Call kanban_attend, and then try again.",
        (Remedy::Resolve { .. }, Role::Agent) => {
            "Read the note with kanban_show, and settle it with kanban_resolve."
        }
        (Remedy::Adopt { .. }, Role::Agent) => "kanban_adopt makes you its owner.",
        (Remedy::Cancel { .. }, Role::Agent) => "kanban_cancel ends it.",
        _ => return None,
    })
}

pub fn refusal(error: &Error, role: Role) -> CallToolResult {
    let mut said = json!({ "error": { "code": error.code, "message": text::clip(&error.message, 4000) } });
    let tools: Vec<_> = error.remedies.iter().filter_map(|remedy| with_a_tool(remedy, role)).collect();
    let next = instruction(error.code, role).map_or_else(|| tools.join(" "), String::from);
    if !next.is_empty() {
        said["next"] = next.into();
    }
    CallToolResult::error(vec![ContentBlock::text(said.to_string())])
}
