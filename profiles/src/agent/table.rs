//! The `[agent]` table as a whole: its arguments, files and exit codes.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use board::{Time, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::field::field;
use super::{AgentNeeds, ParsedEvent, Template, Verdict, events};

/// How much is shown of an event that no rule knows.
const UNKNOWN_BYTES: usize = 200;
const DISCIPLINE: &str = include_str!("../../presets/discipline.md");
/// As a whole argument, this stands for the profile's `args`.
const ARGS: &str = "{{args}}";
/// The placeholders of `arguments`, `env` and `files`.
const PLACEHOLDERS: [&str; 11] = [
    "confined",
    "unconfined",
    "model",
    "conversation",
    "drover",
    "home",
    "token_file",
    "memory",
    "workspace",
    "git_dir",
    "git_common_dir",
];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    arguments: Vec<Argument>,
    pub env: BTreeMap<String, Template>,
    /// By their paths in the profile's memory folder.
    pub files: BTreeMap<String, Template>,
    discipline: Option<String>,
    /// A list in an event, whose members are events too.
    parts: Option<String>,
    events: Vec<events::Rule>,
    exit_codes: BTreeMap<Verdict, Vec<i32>>,
    pub sandbox: AgentNeeds,
    /// This and `set_up` are for `doctor`, so no keeper is sent them.
    #[serde(skip_serializing)]
    programs: Option<Vec<String>>,
    #[serde(skip_serializing)]
    set_up: Option<Vec<SetUp>>,
}

/// A step that a person takes once, and the signs of it. Any one sign will do.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetUp {
    #[serde(default)]
    pub variables: Vec<String>,
    /// Its placeholders are the worker's variables, and the first path that has them all is the file.
    #[serde(default)]
    pub file: Vec<Template>,
    pub contains: Option<String>,
    pub problem: String,
    pub fix: String,
}

/// A word, or words that are given together or not at all.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Argument(Vec<Template>);

impl TryFrom<serde_json::Value> for Argument {
    type Error = String;

    fn try_from(given: serde_json::Value) -> Result<Self, String> {
        let word = |word: &serde_json::Value| {
            word.as_str().ok_or("an argument is a string, or a list of strings")?.to_owned().try_into()
        };
        let words = given.as_array().map_or(std::slice::from_ref(&given), Vec::as_slice);
        words.iter().map(word).collect::<Result<_, _>>().map(Self)
    }
}

impl Agent {
    /// This, with `preset` for whatever it leaves unsaid.
    pub(crate) fn over(self, preset: Self) -> Self {
        let mut exit_codes = self.exit_codes.clone();
        for (verdict, codes) in preset.exit_codes {
            let unsaid = codes.into_iter().filter(|&code| self.verdict_on_exit(code).is_none());
            exit_codes.entry(verdict).or_default().extend(unsaid);
        }
        Self {
            arguments: if self.arguments.is_empty() { preset.arguments } else { self.arguments },
            env: preset.env.into_iter().chain(self.env).collect(),
            files: preset.files.into_iter().chain(self.files).collect(),
            discipline: self.discipline.or(preset.discipline),
            parts: self.parts.or(preset.parts),
            programs: self.programs.or(preset.programs),
            set_up: self.set_up.or(preset.set_up),
            events: self.events.into_iter().chain(preset.events).collect(),
            exit_codes,
            sandbox: self.sandbox.over(preset.sandbox),
        }
    }

    /// The programs that it needs besides its own.
    pub fn programs(&self) -> &[String] {
        self.programs.as_deref().unwrap_or_default()
    }

    pub fn set_up(&self) -> &[SetUp] {
        self.set_up.as_deref().unwrap_or_default()
    }

    fn templates(&self) -> impl Iterator<Item = (&'static str, &Template)> {
        let words = self.arguments.iter().flat_map(|argument| &argument.0).filter(|word| !word.is(ARGS));
        (words.map(|word| ("arguments", word)))
            .chain(self.env.values().map(|value| ("agent.env", value)))
            .chain(self.files.values().map(|content| ("agent.files", content)))
    }

    /// Whether the placeholder `name` is ever passed to the agent.
    pub fn takes(&self, name: &str) -> bool {
        self.templates().any(|(_, template)| template.names().any(|used| used == name))
    }

    /// Whether its events tell of tokens at most, and never of what they cost.
    pub(crate) fn hides_cost(&self) -> bool {
        !self.events.is_empty() && self.events.iter().all(|rule| rule.cost.is_none())
    }

    /// The key at fault, and what is wrong with it.
    pub(crate) fn check(&self) -> Result<(), (&'static str, String)> {
        for (key, template) in self.templates() {
            if let Some(name) = template.names().find(|name| !PLACEHOLDERS.contains(name)) {
                let hint = match name {
                    "args" => format!("{ARGS} must be a whole argument"),
                    _ => text::suggest(name, PLACEHOLDERS),
                };
                return Err((key, format!("unknown placeholder {}; {hint}", text::quote(name))));
            }
        }
        self.env
            .keys()
            .try_for_each(|name| text::check_variable(name))
            .map_err(|error| ("agent.env", error.message))?;
        if let Some(code) = self.exit_codes.values().flatten().find(|code| !(0..=255).contains(*code)) {
            return Err(("exit_codes", format!("no program exits with {code}; a code is from 0 to 255")));
        }
        self.events.iter().try_for_each(events::Rule::check).map_err(|problem| ("contains", problem))?;
        let inside = |path: &str| {
            !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
        };
        match self.files.keys().find(|path| !inside(path)) {
            Some(path) => Err((
                "agent.files",
                format!("{} is not a path inside the profile's memory folder", text::quote(path)),
            )),
            None => Ok(()),
        }
    }

    /// What follows the program's name. An argument is left out if one of its placeholders has no value.
    pub fn arguments(&self, args: &[String], value: impl Fn(&str) -> Option<String>) -> Vec<String> {
        let words = |word: &Template| {
            if word.is(ARGS) { Some(args.to_vec()) } else { word.fill(&value).map(|word| vec![word]) }
        };
        let filled =
            self.arguments.iter().filter_map(|group| group.0.iter().map(words).collect::<Option<Vec<_>>>());
        let placed = self.arguments.iter().flat_map(|group| &group.0).any(|word| word.is(ARGS));
        filled.flatten().flatten().chain(args.iter().filter(|_| !placed).cloned()).collect()
    }

    /// How the agent is told to work.
    pub(crate) fn discipline(&self) -> &str {
        self.discipline.as_deref().unwrap_or(DISCIPLINE)
    }

    /// Whether its stdout is a stream of events, rather than text.
    pub fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    /// What the agent means by exiting with `code`, if its preset says.
    pub fn verdict_on_exit(&self, code: i32) -> Option<Verdict> {
        self.exit_codes.iter().find(|(_, codes)| codes.contains(&code)).map(|(verdict, _)| *verdict)
    }

    /// What `event` says, and then each of its parts. Every rule that matches applies; where two say the
    /// same kind of thing, the first wins. `zone` is the agent's `TZ`.
    pub fn interpret(&self, event: &Value, now: Time, zone: Option<&str>) -> Vec<ParsedEvent> {
        let parts = self.parts.as_ref().and_then(|path| field(event, path)?.as_array());
        let parsed = |event: &Value| {
            let mut rules = self.events.iter().filter(|rule| rule.matches(event)).peekable();
            let unknown = rules.peek().is_none().then(|| text::line(&event.to_string(), UNKNOWN_BYTES));
            rules.fold(ParsedEvent { shown: unknown, ..ParsedEvent::default() }, |so_far, rule| {
                rule.add(so_far, event, now, zone)
            })
        };
        [event].into_iter().chain(parts.into_iter().flatten()).map(parsed).collect()
    }
}
