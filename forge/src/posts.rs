//! Making text safe to post. A forge acts on some of what it is given: it notifies the people who are mentioned, and
//! closes the issues that a pull request or a commit says it fixes.

use board::text;

/// It has no width, and does not let a line break.
const JOINER: char = '\u{2060}';
/// A number after one of these is a reference to an issue.
const REFERENCES: [&str; 6] = ["#", "!", "gh-", "/issues/", "/pull/", "/pulls/"];
const MARKER: &str = "<!-- drover: ";
/// GitHub takes 65,536 characters in all.
const QUOTED_BYTES: usize = 12_000;

/// `given` as it looks, but with no mention of a person and no reference to an issue. For titles and commit messages.
pub fn inert(given: &str) -> String {
    let mut safe = String::with_capacity(given.len());
    for c in given.chars() {
        let follows = |sign: &&str| {
            let end = safe.len().checked_sub(sign.len()).map(|start| &safe.as_bytes()[start..]);
            end.is_some_and(|end| end.eq_ignore_ascii_case(sign.as_bytes()))
        };
        // The sign inside an address is no mention.
        let mentions = safe
            .strip_suffix('@')
            .is_some_and(|before| !before.ends_with(|c: char| c.is_ascii_alphanumeric()));
        if (mentions && !c.is_whitespace() && c != JOINER)
            || (c.is_ascii_digit() && REFERENCES.iter().any(follows))
        {
            safe.push(JOINER);
        }
        safe.push(c);
    }
    safe
}

/// `given` as a block of Markdown in which nothing means anything. It is inert too, since a forge may copy a pull
/// request's text into a commit's message.
pub fn quoted(given: &str) -> String {
    let given = inert(&text::printable(&text::clip(given.trim_end(), QUOTED_BYTES)));
    let longest = given.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{given}\n{fence}")
}

/// The unseen first line by which drover knows a post of its own again. `secret` keeps others from posting it first.
pub fn marker(secret: &str, what: &str) -> String {
    format!("{MARKER}{} -->", text::digest(format!("{secret} {what}").as_bytes()))
}

/// Its author does not tell, since the token may be a person's own.
pub fn is_drovers(comment: &str) -> bool {
    comment.starts_with(MARKER)
}
