//! The `[agent]` table as a whole: its arguments, files and exit codes.

use std::collections::BTreeMap;
use std::path::{Component, Path};
use std::sync::LazyLock;

use board::{Time, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::field::field;
use super::{AgentNeeds, ParsedEvent, SetUp, SpendScope, Template, TranscriptEntry, Usage, Verdict, events};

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
    protocol: Option<Protocol>,
    /// What its stdin holds, if that is more than the `{{brief}}`.
    pub input: Option<Template>,
    pub authenticate: Vec<LoginMethod>,
    pub usage: Option<Usage>,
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

/// How drover talks to an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// A brief on stdin, and whatever it prints.
    Stream,
    /// The Agent Client Protocol.
    Acp,
}

/// One of the ways to log in that an ACP agent offers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoginMethod {
    pub method: String,
    /// It is chosen only if this variable is set.
    pub with: Option<String>,
    /// It is chosen before the agent has asked for one.
    #[serde(default)]
    pub always: bool,
}

/// The rules for what drover's own driver prints, and for the updates of ACP.
#[derive(Default, Deserialize)]
struct BuiltIn {
    driver: Vec<events::Rule>,
    acp: Vec<events::Rule>,
}

static BUILT_IN: LazyLock<BuiltIn> =
    LazyLock::new(|| toml::from_str(include_str!("../../presets/built-in.toml")).unwrap_or_default());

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
        // The form of its input goes with the arguments that announce it.
        let keeps_arguments = self.arguments.is_empty();
        Self {
            input: self.input.or(preset.input.filter(|_| keeps_arguments)),
            protocol: self.protocol.or(preset.protocol),
            authenticate: [self.authenticate, preset.authenticate].concat(),
            usage: self.usage.or(preset.usage),
            arguments: if keeps_arguments { preset.arguments } else { self.arguments },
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

    /// Takes what ACP leaves open from the preset for the same program: where its usage and its settings are, how it logs in,
    /// and the fixed variables that the profile's `env` lacks.
    pub(crate) fn adopt(&mut self, known: Self, env: &BTreeMap<String, String>) {
        (self.usage, self.authenticate) = (known.usage, known.authenticate);
        self.sandbox = AgentNeeds { hosts: Vec::new(), ..known.sandbox };
        let is_fixed =
            |(name, value): &(String, Template)| value.names().next().is_none() && !env.contains_key(name);
        self.env.extend(known.env.into_iter().filter(is_fixed));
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
        (words.map(|word| ("agent.arguments", word)))
            .chain(self.env.values().map(|value| ("agent.env", value)))
            .chain(self.files.values().map(|content| ("agent.files", content)))
    }

    /// Whether the placeholder `name` is among its arguments, variables or files.
    pub fn mentions(&self, name: &str) -> bool {
        self.templates().any(|(_, template)| template.names().any(|used| used == name))
    }

    /// Whether it can be given a `model` or a `conversation`. ACP has requests for both.
    pub fn takes(&self, name: &str) -> bool {
        self.speaks_acp() || self.mentions(name)
    }

    pub fn speaks_acp(&self) -> bool {
        self.protocol == Some(Protocol::Acp)
    }

    /// Whether a process of drover's has to stand between it and its keeper.
    pub fn needs_a_driver(&self) -> bool {
        self.speaks_acp() || self.usage.is_some()
    }

    fn rules(&self) -> impl Iterator<Item = &events::Rule> {
        let drivers = self.needs_a_driver().then(|| &BUILT_IN.driver);
        let acps = self.speaks_acp().then(|| &BUILT_IN.acp);
        self.events.iter().chain(drivers.into_iter().chain(acps).flatten())
    }

    /// Whether it tells of tokens at most, and never of what they cost.
    pub(crate) fn hides_cost(&self) -> bool {
        let in_its_events = || self.events.iter().any(|rule| rule.cost.is_some());
        match &self.usage {
            Some(usage) => !usage.gives_cost() && !in_its_events(),
            None => !self.events.is_empty() && !self.speaks_acp() && !in_its_events(),
        }
    }

    pub(crate) fn can_be_priced(&self) -> bool {
        self.usage.as_ref().is_some_and(Usage::can_be_priced)
    }

    /// Whether it may say nothing of its tokens, or `in_dollars` of their cost, until it ends. One whose output is plain text
    /// reports with `drover usage`.
    pub(crate) fn reports_late(&self, in_dollars: bool) -> bool {
        let counts =
            |rule: &events::Rule| if in_dollars { rule.cost.is_some() } else { rule.counts_tokens() };
        let by_steps = self.events.iter().any(|rule| rule.covers == SpendScope::Step && counts(rule));
        let by_source = self.usage.as_ref().is_some_and(|usage| !in_dollars || usage.gives_cost());
        self.has_events() && !by_steps && !by_source
    }

    /// Whether its rules tell what the model said or did from anything else.
    pub fn marks_replies(&self) -> bool {
        self.rules().any(events::Rule::marks_replies)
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
            return Err((
                "agent.exit_codes",
                format!("no program exits with {code}; a code is from 0 to 255"),
            ));
        }
        self.events.iter().try_for_each(events::Rule::check).map_err(|problem| ("agent.events", problem))?;
        self.usage.iter().try_for_each(Usage::check).map_err(|problem| ("agent.usage", problem))?;
        if self.input.as_ref().is_some_and(|input| input.names().ne(["brief"])) {
            return Err(("agent.input", "`input` has one placeholder, the `brief`".into()));
        }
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
        self.rules().next().is_some()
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
            let mut rules = self.rules().filter(|rule| rule.matches(event)).peekable();
            let unknown = rules.peek().is_none().then(|| text::line(&event.to_string(), UNKNOWN_BYTES));
            let entries =
                unknown.into_iter().map(|text| TranscriptEntry::Note { text, fragment: false }).collect();
            let start = ParsedEvent { entries, ..ParsedEvent::default() };
            let mut parsed = rules.fold(start, |so_far, rule| rule.add(so_far, event, now, zone));
            // Where there is a source of usage, its figures have all that the events' have.
            if self.usage.is_none() || event["drover"] == "usage" {
                let figures =
                    parsed.spent.iter().map(|&(spent, covers, _)| TranscriptEntry::Usage { spent, covers });
                parsed.entries.extend(figures);
            }
            parsed
        };
        [event].into_iter().chain(parts.into_iter().flatten()).map(parsed).collect()
    }
}
