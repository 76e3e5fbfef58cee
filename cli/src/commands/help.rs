//! Finding a command: the groups of `--help`, and what a word that is no command may have meant.

use std::fmt::Write;

use ops::board::text;

use super::table::GROUPS;

/// Other programs' words, each with what does that here.
const SYNONYMS: [(&[&str], &str); 14] = [
    (&["ps", "top", "jobs", "queue", "squeue"], "`drover status` or `drover list`"),
    (&["version"], "`drover --version`"),
    (&["rm", "remove", "delete", "del", "abort"], "`drover cancel` or `drover archive`"),
    (&["restart", "rerun", "requeue"], "`drover retry` or `drover reclaim`"),
    (&["log", "tail", "follow", "cat", "output"], "`drover logs`"),
    (&["info", "inspect", "describe", "get"], "`drover show`"),
    (&["new", "create", "enqueue", "publish"], "`drover add`"),
    (&["exec"], "`drover run`"),
    (&["hold", "stash"], "`drover block`"),
    (&["clean", "prune", "purge"], "`drover gc` or `drover archive`"),
    (&["cron", "crontab"], "`drover schedule`"),
    (&["merge"], "`drover land`"),
    (&["ui", "dashboard", "serve"], "`drover web`"),
    (&["services"], "`drover status`"),
];

/// `parser`, with its commands under headings in its help.
pub fn grouped(parser: clap::Command) -> clap::Command {
    let (heading, literal) = (*parser.get_styles().get_header(), *parser.get_styles().get_literal());
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        let _ = writeln!(template, "\n{heading}{title}:{heading:#}");
        for command in names.iter().filter_map(|name| parser.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            let alias: String =
                command.get_visible_aliases().map(|alias| format!(" (also `{alias}`)")).collect();
            let _ = writeln!(template, "  {literal}{:13}{literal:#}{about}{alias}", command.get_name());
        }
    }
    parser.help_template(format!("{template}\n{heading}Options:{heading:#}\n{{options}}{{after-help}}"))
}

/// Why `word` is refused, with what is near it in meaning or one slip of a finger away.
pub fn no_such_command(word: &str) -> String {
    let plain = word.to_lowercase();
    let meant = SYNONYMS
        .iter()
        .find(|(words, _)| words.contains(&plain.as_str()))
        .map(|(_, meant)| (*meant).to_owned());
    let is_near =
        |name: &&&str| plain.len() >= 3 && (name.starts_with(&plain) || text::is_a_slip_for(&plain, name));
    let near =
        GROUPS.iter().flat_map(|(_, names)| *names).filter(is_near).map(|name| format!("`drover {name}`"));
    let hint = meant.or_else(|| near.reduce(|all, next| format!("{all} or {next}")));
    let hint = hint.map_or("`drover --help` lists them".into(), |meant| format!("did you mean {meant}?"));
    format!("there is no command {}; {hint}", text::quote(word))
}
