//! Turning an author's draft into what a task asks for, for `add` and `edit` alike.

use std::path::Path;

use super::bases;
use crate::rules::{agents, input};
use crate::{
    At, Code, Draft, Origin, Queue, Remedy, Result, Span, Spec, Task, Tx, Unroutable, advice,
    implied_profile, limits, text,
};

/// A start time that is further back than this is taken for a mistake.
const OLDEST_START: Span = Span::hours(24);

/// Refuses a start time that is long past: a mistyped year would start the work at once.
pub(crate) fn check_start(tx: &Tx, at: Option<At>) -> Result<()> {
    match at.map(|at| at.resolve(tx.now)).filter(|&at| at < tx.now - OLDEST_START) {
        Some(at) => Code::InvalidInput.fail(format!(
            "the start time {at} is more than a day in the past; check its date, or give `+0` to start now"
        )),
        None => Ok(()),
    }
}

/// Lays the fields that `draft` gives over `task` and its `body`, and checks the outcome.
pub fn apply_draft(
    tx: &Tx,
    task: &mut Task,
    body: &mut String,
    draft: &Draft,
    origin: Option<&Origin>,
) -> Result<()> {
    let spec = &mut task.spec;
    if let Some(given) = &draft.body {
        *body = input::storable(tx, limits::BODY, given)?;
    }
    if let Some(title) = &draft.title {
        spec.title = input::required(tx, limits::TITLE, "title", title.trim())?;
    }
    if let Some(needs) = &draft.needs {
        spec.needs = input::tags(tx, needs)?;
        spec.needs.sort();
    }
    if let Some(labels) = &draft.labels {
        spec.labels = input::tags(tx, labels)?;
    }
    if draft.attempts == Some(0) {
        return Code::InvalidInput.fail("attempts must be at least 1");
    }
    if draft.timeout == Some(Span::ZERO) {
        return Code::InvalidInput.fail("a timeout must be longer than zero");
    }
    spec.priority = draft.priority.unwrap_or(spec.priority);
    spec.attempts = draft.attempts.or(spec.attempts);
    spec.timeout = draft.timeout.or(spec.timeout);
    spec.restart = draft.restart.or(spec.restart);
    spec.model.take_if(|_| draft.profile.is_some() && draft.profile != spec.profile);
    if let Some(model) = draft.model.as_deref().map(str::trim) {
        // An edit with a blank one takes it away.
        spec.model =
            (!model.is_empty()).then(|| text::check_model(model).map(|()| model.into())).transpose()?;
    }
    spec.profile = draft.profile.clone().or(spec.profile.take());
    if let Some(at) = draft.at {
        spec.not_before = Some(at.resolve(tx.now));
        task.early = spec.not_before > Some(tx.now);
    }
    apply_process_fields(tx, spec, draft, origin)?;
    if let Some(base) = &draft.base {
        input::check_word(tx, "the base", &base.to_string())?;
        spec.base = Some(base.clone());
    }
    if let Some(files) = &draft.files {
        spec.files = input::checked_files(tx, files.iter())?;
        task.behind = None;
    }
    spec.runs = draft.runs.unwrap_or(spec.runs.max(1));
    limits::RUNS.check(spec.runs as usize)?;
    if spec.runs == 0 {
        return Code::InvalidInput.fail("a task wants at least 1 run");
    }
    check_independence(spec)?;
    if spec.title.is_empty() {
        let command = draft.command.as_ref().map(ToString::to_string);
        let first_line = command
            .as_deref()
            .unwrap_or(body)
            .split(['\n', '\r'])
            .map(str::trim)
            .find(|line| !line.is_empty());
        let title = first_line
            .ok_or_else(|| Code::InvalidInput.error("a task needs a title, a body or a command"))?;
        spec.title = text::clip(title, 200).into_owned();
    }
    spec.profile = spec.profile.take().or_else(|| implied_profile(spec.command.is_some(), &spec.needs));
    if draft.model.is_some() {
        check_model_is_used(tx, task)?;
    }
    // A task may outlive its profile, and an edit of something else need not mend that.
    if draft.profile.is_some() || draft.command.is_some() || draft.like.is_some() || draft.base.is_some() {
        check_route(tx, task)
    } else {
        Ok(())
    }
}

/// The fields that reach the operating system.
fn apply_process_fields(tx: &Tx, spec: &mut Spec, draft: &Draft, origin: Option<&Origin>) -> Result<()> {
    if let Some(command) = &draft.command {
        if command.is_blank() {
            return Code::InvalidInput.fail("the command is empty");
        }
        let argv = command.argv();
        argv.iter().try_for_each(|word| input::check_word(tx, "the command", word))?;
        spec.command = Some(argv);
        spec.origin = spec.origin.take().or_else(|| origin.cloned());
    }
    if let Some(verify) = &draft.verify {
        input::check_word(tx, "`verify`", verify)?;
        // An edit with a blank one takes it away.
        spec.verify = Some(verify.clone()).filter(|verify| !verify.trim().is_empty());
    }
    for (name, value) in draft.env.iter().flatten() {
        text::check_variable(name)?;
        input::check_word(tx, "the environment", &format!("{name}={value}"))?;
        spec.env.insert(name.clone(), value.clone());
    }
    let words = spec.command.iter().flatten().chain(spec.env.iter().flat_map(|(name, value)| [name, value]));
    limits::COMMAND.check(words.map(|word| word.len() + 1).sum())?;
    if let Some(dir) = &draft.dir {
        let whole = Path::new(origin.map_or("", |origin| &origin.dir)).join(dir);
        if dir.is_empty() || !whole.is_absolute() {
            return Code::InvalidInput
                .fail(format!("the folder {} must be an absolute path", text::quote(dir)));
        }
        let whole = whole.components().collect::<std::path::PathBuf>().to_string_lossy().into_owned();
        limits::PATH.check(whole.len())?;
        input::check_word(tx, "the folder", &whole)?;
        spec.dir = Some(whole);
    }
    Ok(())
}

/// Refuses a profile that the task could never run on. What an edit of the profile would mend is
/// let through: the task waits, and `why` says for what.
pub(crate) fn check_route(tx: &Tx, task: &Task) -> Result<()> {
    bases::check_base_is_used(tx, task)?;
    let Some(profile) = &task.spec.profile else { return Ok(()) };
    check_independence(&task.spec)?;
    match tx.fleet.takers(&task.route()) {
        Err(Unroutable::Missing(_)) => {
            agents::require_worker(tx, profile)?;
            match task.spec.command {
                Some(_) => Code::InvalidInput.fail(format!("`{profile}` is an agent, and a task with a command is never pulled; leave out one of the two")),
                None => Ok(()),
            }
        }
        Err(mismatch @ Unroutable::RunsItsOwn(_)) => Code::InvalidInput.fail(format!(
            "{mismatch}; leave out the command, or use `shell` or a profile with preset = \"shell\""
        )),
        Err(mismatch @ Unroutable::WantsCommand(_)) => {
            Code::InvalidInput.fail(advice!("{mismatch}; {}", Remedy::GiveCommand))
        }
        Ok(_)
        | Err(
            Unroutable::Invalid(..)
            | Unroutable::Lacks(..)
            | Unroutable::NobodyCapable(_)
            | Unroutable::NoDefault
            | Unroutable::NoWorktree(_)
            | Unroutable::HadItsTurn(_),
        ) => Ok(()),
    }
}

fn check_model_is_used(tx: &Tx, task: &Task) -> Result<()> {
    let route = Queue { profile: task.spec.profile.clone(), ..task.route() };
    let Some(takers) = tx.fleet.takers(&route).ok().filter(|_| task.spec.model.is_some()) else {
        return Ok(());
    };
    if takers.iter().any(|name| tx.fleet.policies.get(*name).is_some_and(|policy| policy.takes_a_model)) {
        return Ok(());
    }
    Code::InvalidInput.fail(format!(
        "a model is for a coding agent, and `{}` has no agent that takes one",
        text::list(&takers, 5)
    ))
}

fn check_independence(spec: &Spec) -> Result<()> {
    if spec.runs > 1 && (spec.profile.is_some() || spec.command.is_some() || !spec.files.is_empty()) {
        return Code::InvalidInput.fail("several runs must come from different actors, side by side, so such a task has no profile, command or files");
    }
    Ok(())
}
