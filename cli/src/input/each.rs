//! `add --each`: one task for each line of a file.

use std::path::Path;

use ops::board::limits::{self, Limit};
use ops::board::{Code, Command, Draft, File, Result};
use ops::profiles::file;

use crate::input::text_input::TextInput;

const SLOT: &str = "{}";
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "fish"];

/// A copy of `template` for each line of `path` that is not blank, or with `nul` for each piece between NULs.
pub fn read(path: &Path, input: TextInput, nul: bool, template: &Draft, most: Limit) -> Result<Vec<Draft>> {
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
    let as_code = "in a script, a line would be run as code; use --sh, and write \"$1\" for the line";
    match &template.command {
        Some(Command::Script(script))
            if script.contains(SLOT) && !script.contains("$1") && !script.contains("${1") =>
        {
            Code::Usage.fail(as_code)
        }
        Some(Command::Argv(argv)) if has_a_slot_in_a_script(argv) => Code::Usage.fail(as_code),
        None if template.title.is_some() && !has_a_slot(template) => Code::Usage
            .fail("every task would be the same; put {} in the title or the body, or give a command"),
        Some(_) | None => Ok(()),
    }
}

/// `sh -c '… {} …'`, perhaps behind `env` or `timeout`.
fn has_a_slot_in_a_script(argv: &[String]) -> bool {
    let is_a_shell = |word: &String| SHELLS.contains(&word.rsplit('/').next().unwrap_or_default());
    let takes_a_script =
        |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let after_the_option =
        argv.iter().skip_while(|word| !is_a_shell(word)).skip_while(|word| !takes_a_script(word));
    after_the_option.skip(1).find(|word| !word.starts_with('-')).is_some_and(|script| script.contains(SLOT))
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
