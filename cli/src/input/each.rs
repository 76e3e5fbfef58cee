//! `add --each`: one task for each line of a file.

use std::path::Path;

use ops::board::limits::{self, Limit};
use ops::board::{Code, Command, Draft, File, Result};
use ops::profiles::file;

use crate::input::text_input::TextInput;
use crate::print::output::Output;

const SLOT: &str = "{}";
/// Programs that take code as an argument, after `-c` or `-e`. A version may follow the name.
const INTERPRETERS: [&str; 12] =
    ["sh", "ash", "bash", "dash", "zsh", "ksh", "fish", "su", "python", "perl", "ruby", "node"];
/// What GNU parallel would replace with a part of the line.
const PARTS: [&str; 5] = ["{.}", "{/}", "{//}", "{/.}", "{#}"];

/// A copy of `template` for each line of `path` that is not blank, or with `nul` for each piece between NULs.
pub fn read(
    path: &Path,
    input: TextInput,
    nul: bool,
    template: &Draft,
    most: Limit,
    out: &mut Output,
) -> Result<Vec<Draft>> {
    check(template)?;
    let source = if path == "-" { "stdin".into() } else { path.display().to_string() };
    let text = input.read(path, limits::TASK_FILE)?;
    if !nul && text.contains('\0') {
        return Code::InvalidInput
            .fail(format!("{source} holds a NUL; if that is what parts its items, add -0"));
    }
    let (text, separator, noun) =
        if nul { (text.into(), '\0', "item") } else { (file::unix_lines(&text), '\n', "line") };
    let items = || {
        text.split(separator).zip(1..).filter(|(item, _)| !if nul { item } else { item.trim() }.is_empty())
    };
    most.check(items().count())?;
    if let Some((_, nth)) = items().find(|(item, _)| !nul && item.trim() != *item) {
        out.note(format_args!("{source}: line {nth} starts or ends with a space, which its task gets too"));
    }
    let written = ops::board::store::encode(template)?;
    let uses = written.matches(SLOT).count() + 1;
    limits::TASK_FILE.check(items().map(|(item, _)| written.len() + item.len() * uses).sum())?;
    let drafts: Vec<Draft> = items()
        .map(|(item, nth): (&str, usize)| Draft {
            place: Some(format!("{source}: {noun} {nth}")),
            ..fill(template, item)
        })
        .collect();
    if drafts.is_empty() { Code::InvalidInput.fail(format!("{source} holds no {noun}s")) } else { Ok(drafts) }
}

/// Refuses a template in which a line would be run as code, or would have no place.
fn check(template: &Draft) -> Result<()> {
    let as_code = "in a script, {} would be run as code; give the line as an argument, or use --sh and write \"$1\" for it";
    match &template.command {
        Some(Command::Script(script)) if script.contains(SLOT) => Code::Usage.fail(as_code),
        Some(Command::Argv(argv)) if has_a_slot_in_a_script(argv) => Code::Usage.fail(as_code),
        Some(Command::Argv(argv)) if argv.iter().any(|word| PARTS.iter().any(|part| word.contains(part))) => {
            Code::Usage
                .fail("only {} is replaced; for a part of the line, use --sh with the likes of \"${1%.*}\"")
        }
        None if template.title.is_some() && !has_a_slot(template) => Code::Usage
            .fail("every task would be the same; put {} in the title or the body, or give a command"),
        Some(_) | None => Ok(()),
    }
}

/// `sh -c '… {} …'`, perhaps behind `env` or `timeout`.
fn has_a_slot_in_a_script(argv: &[String]) -> bool {
    let program = |word: &'_ str| {
        word.rsplit('/')
            .next()
            .unwrap_or_default()
            .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
            .to_owned()
    };
    let mut words = argv.iter().skip_while(|word| !INTERPRETERS.contains(&program(word).as_str()));
    let is_a_shell = words.next().is_some_and(|word| program(word).ends_with("sh"));
    let letters: &[char] = if is_a_shell { &['c'] } else { &['c', 'e', 'E'] };
    let mut takes_code = false;
    while let Some(word) = words.next() {
        match word.strip_prefix('-') {
            Some(option) => {
                takes_code |= ["-eval", "-command"].contains(&option)
                    || (!option.starts_with('-') && option.contains(letters));
                if is_a_shell && option.ends_with(['o', 'O']) {
                    words.next();
                }
            }
            None if takes_code => return word.contains(SLOT),
            // What follows a script's file is its arguments. `su` has a user's name there.
            None if word.contains(['.', '/']) => return false,
            None => {}
        }
    }
    false
}

fn has_a_slot(template: &Draft) -> bool {
    let mut probe = template.clone();
    texts(&mut probe).any(|text| text.contains(SLOT))
}

/// Where `{}` stands for the line.
fn texts(draft: &mut Draft) -> impl Iterator<Item = &mut String> {
    let Draft { title, body, dir, env, files, command, .. } = draft;
    let argv = if let Some(Command::Argv(argv)) = command { &mut argv[..] } else { &mut [] };
    let files = files.iter_mut().flatten().map(|(File::Path(path) | File::InRepository { path, .. })| path);
    let values = env.iter_mut().flat_map(|env| env.values_mut());
    title.iter_mut().chain(body).chain(dir).chain(values).chain(files).chain(argv)
}

fn fill(template: &Draft, item: &str) -> Draft {
    let (mut draft, has_a_slot) = (template.clone(), has_a_slot(template));
    texts(&mut draft).for_each(|text| *text = text.replace(SLOT, item));
    // A title, a body or a locked file tells a command nothing.
    let is_used = self::has_a_slot(&Draft { title: None, body: None, files: None, ..template.clone() });
    let title = |title: &str| ops::board::text::line(title, 200);
    match &mut draft.command {
        Some(Command::Argv(argv)) if !is_used => argv.push(item.into()),
        Some(script @ Command::Script(_)) => {
            let first_line = script.to_string().lines().next().map(|line| ops::board::text::line(line, 100));
            draft
                .title
                .get_or_insert_with(|| title(&format!("{}  # {item}", first_line.unwrap_or_default())));
            *script = Command::Argv([script.argv(), vec!["sh".into(), item.into()]].concat());
        }
        None if !has_a_slot => draft.title = Some(item.into()),
        Some(Command::Argv(_)) | None => {}
    }
    draft
}
