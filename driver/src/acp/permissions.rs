//! An agent's requests for permission: granted in a sandbox, and put to the task's owner outside one.

use std::process::{Command, Stdio};

use agent_client_protocol::v1::schema::{
    PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest, SelectedPermissionOutcome,
    ToolCallContent, ToolCallUpdate, ToolKind,
};

use keeper::agent::Invocation;

use crate::events::Event;

/// How agents name the tools of the MCP server `drover`.
const BOARD_TOOLS: [&str; 3] = ["mcp__drover__kanban_", "mcp_drover_kanban_", "drover_kanban_"];
/// Three of these fit in a question.
const LONGEST_PART: usize = 16 << 10;

/// It waits for as long as the question does.
pub fn decide(invocation: &Invocation, request: &RequestPermissionRequest) -> RequestPermissionOutcome {
    use PermissionOptionKind::{AllowAlways, AllowOnce, RejectOnce};
    let wanted: &[PermissionOptionKind] =
        if invocation.value("confined").is_some() || is_the_boards(&request.tool_call) {
            &[AllowOnce, AllowAlways]
        } else {
            match ask(invocation, &request.tool_call).as_deref() {
                Some("yes" | "y" | "ok" | "allow") => &[AllowOnce],
                Some("always") => &[AllowAlways, AllowOnce],
                Some(_) | None => &[RejectOnce],
            }
        };
    let option = wanted.iter().find_map(|kind| request.options.iter().find(|option| option.kind == *kind));
    option.map_or(RequestPermissionOutcome::Cancelled, |option| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
    })
}

/// The model writes the title of a command, so the name alone proves nothing.
fn is_the_boards(call: &ToolCallUpdate) -> bool {
    let is_a_name = |title: &&str| title.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    let names = [&*call.tool_call_id.0, call.fields.title.as_deref().filter(is_a_name).unwrap_or_default()];
    call.fields.kind == Some(ToolKind::Other)
        && names.iter().any(|name| BOARD_TOOLS.iter().any(|start| name.starts_with(start)))
}

/// The answer, in lower case.
fn ask(invocation: &Invocation, call: &ToolCallUpdate) -> Option<String> {
    let (title, input) = (call.fields.title.clone(), call.fields.raw_input.as_ref().map(ToString::to_string));
    let edits = call.fields.content.iter().flatten().take(1).filter_map(|content| match content {
        ToolCallContent::Diff(diff) => {
            Some(format!("{} would become:\n{}", diff.path.display(), diff.new_text))
        }
        _ => None,
    });
    // Cutting it short could leave half a secret, which is not masked.
    let parts =
        [title.unwrap_or_else(|| call.tool_call_id.to_string())].into_iter().chain(input).chain(edits).map(
            |part| match part.replace('\0', "\\0") {
                part if part.len() > LONGEST_PART => {
                    "(a part is too long to show here; the run's log has it)\n".into()
                }
                part => part + "\n",
            },
        );
    let question = format!(
        "May the agent do this, with no sandbox? Answer yes, always or no.\n{}",
        parts.collect::<String>().trim_end()
    );
    let mut command = Command::new(invocation.value("drover")?);
    // Other users can read a process's arguments.
    let answer = sys::file_in_memory(question.as_bytes())
        .and_then(|question| command.args(["ask", "-"]).stdin(question).stderr(Stdio::inherit()).output());
    let answer = answer
        .inspect_err(|error| Event::Note { message: format!("cannot ask for permission: {error}") }.tell());
    let answer = answer.ok().filter(|answer| answer.status.success())?.stdout;
    Some(String::from_utf8_lossy(&answer).trim().trim_end_matches(['.', '!']).to_lowercase())
}
