//! An alert as each chat service takes it, with users' text kept from acting as a mention or as markup.

use std::borrow::Cow;

use profiles::Format;
use serde_json::{Value, json};

/// Invisible, and enough to break a mention or a fence.
const BREAK: &str = "\u{200b}";
/// Discord takes 2,000 characters, fence included. None is shorter than a byte.
const DISCORD_BYTES: usize = 1990;
/// ntfy turns more than 4,096 bytes into an attachment. Even when each byte has been escaped, this is within
/// Google Chat's 32,000 bytes and Slack's 40,000 characters.
const USUAL_BYTES: usize = 4000;
/// The end of a text that is cut stays, since the command that settles the alert is there.
const END_BYTES: usize = 500;
/// Discord's flag for showing no previews of links.
const SUPPRESS_EMBEDS: u32 = 1 << 2;

pub fn content_type(format: Format) -> &'static str {
    match format {
        Format::Slack | Format::Discord | Format::GoogleChat => "application/json",
        Format::Text => "text/plain; charset=utf-8",
    }
}

/// The body for `alert`, whose `text` is `said`.
pub fn write(format: Format, mut alert: Value, said: &str) -> String {
    let message = match format {
        Format::Slack => {
            // Slack reads mentions and links between angle brackets. Its imitators act on a bare `@channel`.
            let escaped =
                fit(said, USUAL_BYTES).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            alert["text"] = escaped.replace('@', &format!("@{BREAK}")).into();
            alert["mrkdwn"] = false.into();
            alert
        }
        Format::Discord => json!({
            "content": code_block(said, DISCORD_BYTES),
            "allowed_mentions": { "parse": [] },
            "flags": SUPPRESS_EMBEDS,
        }),
        // It refuses a field that it does not know, and has no switch for `<users/all>`.
        Format::GoogleChat => {
            json!({ "text": code_block(&said.replace('<', &format!("<{BREAK}")), USUAL_BYTES) })
        }
        Format::Text => return fit(said, USUAL_BYTES).into_owned(),
    };
    format!("{message}\n")
}

/// Markup means nothing inside such a block, and no two backticks stay together to end it early.
fn code_block(text: &str, most: usize) -> String {
    let apart = format!("`{BREAK}`");
    format!("```\n{}\n```", fit(&text.replace("``", &apart).replace("``", &apart), most))
}

/// At most `most` bytes of `text`, with `…` for what was cut from its middle.
fn fit(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most {
        return text.into();
    }
    let end = &text[text.ceil_char_boundary(text.len() - END_BYTES)..];
    board::text::clip(text, most - END_BYTES) + end
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(200))]

        #[test]
        fn any_text_stays_inert_within_each_limit_and_keeps_its_end(
            piece in r"(`{1,5}|<users/all>|<!here>|@everyone|[&é😀\x01\n]){1,6}", times in 1..2000_usize,
        ) {
            let said = piece.repeat(times) + "\nnext: drover retry 1";
            let body = |format| write(format, json!({}), &said);
            let field = |format, name| serde_json::from_str::<Value>(&body(format)).unwrap()[name].as_str().unwrap().to_owned();
            let (slack, discord, google) =
                (field(Format::Slack, "text"), field(Format::Discord, "content"), field(Format::GoogleChat, "text"));
            prop_assert!(slack.chars().count() <= 40_000 && !slack.contains(['<', '>']) && !slack.contains("@e"));
            prop_assert!(discord.encode_utf16().count() <= 2000);
            prop_assert!(body(Format::GoogleChat).len() <= 32_000 && !google.contains("<u"));
            prop_assert!(body(Format::Text).len() < 4096);
            let inside = |block: &str| block.strip_prefix("```\n").unwrap().strip_suffix("\n```").unwrap().to_owned();
            prop_assert!(!inside(&discord).contains("``") && !inside(&google).contains("``"));
            for text in [slack, inside(&discord), inside(&google), body(Format::Text)] {
                prop_assert!(text.ends_with("\nnext: drover retry 1"));
            }
        }
    }
}
