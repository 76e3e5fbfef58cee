//! Pushing a result, and seeing to it that it has exactly one open pull request.

use board::rules::forges::pulls::{self, Objection};
use board::rules::landing::outcomes;
use board::rules::landing::queues::Entry;
use board::{Finding, ForgeLink, LandMethod, PullRequest, Span, Task};
use forge::{Pull, State, Subject};
use profiles::MergeMethod;
use workspaces::CountSecrets;
use workspaces::landing::{Applied, Builder, Change};

use super::context::{Context, Step};
use super::wording;

/// How far the forge's clock may be behind the board's.
const CLOCK_SLACK: Span = Span::hours(24);

/// The pull request of `record`, as it is now. One may have been opened just before a crash, so once anything has been
/// pushed, the forge is asked.
pub fn find(context: &Context<'_>, record: &mut PullRequest) -> Step<Option<Pull>> {
    if record.number.is_none() && !record.pushed.is_empty() {
        let found = context.forge.pulls_from(&record.branch, record.since - CLOCK_SLACK)?.into_iter();
        let own = found
            .filter(|pull| Some(pull.number) > record.abandoned && pull.base.name == record.target.branch);
        own.max_by_key(|pull| pull.number).map_or(Ok(()), |pull| note_opened(context, record, &pull))?;
    }
    let Some(number) = record.number else { return Ok(None) };
    match context.forge.pull(number) {
        // One that was deleted counts as closed.
        Err(error) if error.is_missing() => {
            if !record.is_closed {
                context.write(|tx| pulls::closed(tx, record.task))?;
            }
            update(context, record, |it| it.abandon(number)).map(|()| None)
        }
        pull => Ok(Some(pull?)),
    }
}

fn note_opened(context: &Context<'_>, record: &mut PullRequest, pull: &Pull) -> Step {
    context.log.say(&format!("task {} has the pull request {}", record.task, pull.html_url));
    (record.number, record.is_closed) = (Some(pull.number), false);
    context.write(|tx| {
        pulls::opened(tx, record.task, &ForgeLink { number: pull.number, url: pull.html_url.clone() })
    })
}

/// Applies `change` both here and on the board.
fn update(context: &Context<'_>, record: &mut PullRequest, change: impl Fn(&mut PullRequest)) -> Step {
    change(record);
    context.write(|tx| pulls::update(tx, record.task, &change))
}

/// Returns the open pull request that has the result of `entry`, unless that turns out not to be fit for one.
pub fn propose(
    context: &Context<'_>,
    entry: &Entry,
    record: &mut PullRequest,
    mut pull: Option<Pull>,
) -> Step<Option<Pull>> {
    let (task, landing) = (&entry.task, &entry.landing);
    let theirs = context.branch(record).tip_of(&record.branch)?;
    if theirs
        .as_ref()
        .map_or(Ok(false), |theirs| context.branch(record).is_rewritten(theirs, &landing.commit))?
    {
        let reason = format!(
            "somebody has rewritten the branch of its pull request, so the worktree now starts from that; take from your last \
             result, {}, only what is still wanted",
            landing.commit
        );
        return send_back(context, entry, Finding::Conflict, reason).map(|()| None);
    }
    // A forge's rebase drops merge commits, and with them how their conflicts were resolved.
    let is_linear = context.settings.merge == Some(MergeMethod::Rebase)
        && theirs.as_ref().is_none_or(|theirs| record.has_only_drovers_commits(theirs));
    let method = if is_linear { LandMethod::Rebase } else { LandMethod::Pr };
    let Some(commit) = candidate(context, entry, record, method)? else { return Ok(None) };
    // Before the push, since GitHub reopens none whose branch has been rewritten.
    if let Some(number) = pull.as_ref().filter(|pull| pull.state == State::Closed).map(|pull| pull.number) {
        match context.forge.set_open(Subject::Pull(number), true) {
            Err(error) if error.is_a_no() => {
                pull = None;
                update(context, record, |it| it.abandon(number))?;
            }
            reopened => reopened.map(|()| update(context, record, |it| it.is_closed = false))??,
        }
    }
    let push = match context.branch(record).plan(theirs, &commit)? {
        Ok(push) => push,
        Err(files) => {
            let reason =
                format!("it conflicts with commits that were pushed to its pull request, in: {files}");
            return send_back(context, entry, Finding::Conflict, reason).map(|()| None);
        }
    };
    update(context, record, |it| {
        it.note_push(push.from.as_deref(), &push.to);
        it.repository = Some(context.repository.into());
    })?;
    context.branch(record).push(&push)?;
    update(context, record, |it| it.pushed = vec![push.to.clone()])?;
    let account = wording::result(context, entry, &context.read(|tx| tx.run(landing.result))?);
    let number = match pull {
        Some(pull) => {
            // Its description tells of the first result.
            if record.proposed.as_ref().is_some_and(|(_, earlier)| *earlier != landing.commit) {
                context.post_once(
                    pull.number,
                    &task.spec.idempotency_key,
                    &landing.commit,
                    &format!("A new result is in.\n\n{account}"),
                )?;
            }
            pull.number
        }
        None => {
            let body = match wording::closing(context, task) {
                Some((marker, closes)) => close_forgotten(context, task, &marker)
                    .map(|()| format!("{marker}\n{account}\n\n{closes}"))?,
                None => account,
            };
            let pull = context.forge.open_pull(
                &record.branch,
                &record.target.branch,
                &wording::title(context, task),
                &body,
            )?;
            note_opened(context, record, &pull).map(|()| pull.number)?
        }
    };
    update(context, record, |it| it.proposed = Some((landing.result, landing.commit.clone())))?;
    Ok(Some(context.forge.pull(number)?))
}

/// Closes any other pull request of drover's for the same issue. A board that was restored from a backup knows nothing of those.
fn close_forgotten(context: &Context<'_>, task: &Task, marker: &str) -> Step {
    let is_for_the_issue = |pull: &Pull| pull.body.as_ref().is_some_and(|body| body.starts_with(marker));
    let is_drovers = |pull: &Pull| pull.is_from_the_repository() && pull.head.name.starts_with("drover/");
    for earlier in
        context.forge.open_pulls()?.iter().filter(|pull| is_for_the_issue(pull) && is_drovers(pull))
    {
        let text = format!("Task {} has done this issue again, so this is closed.", task.id);
        context.post_once(earlier.number, &task.spec.idempotency_key, "replaced", &text)?;
        context.forge.set_open(Subject::Pull(earlier.number), false)?;
    }
    Ok(())
}

/// The commit that the pull request is to have. If there is none, the task has been dealt with.
fn candidate(
    context: &Context<'_>,
    entry: &Entry,
    record: &mut PullRequest,
    method: LandMethod,
) -> Step<Option<String>> {
    let set_aside = |why: String| {
        context.write(|tx| pulls::set_aside(tx, entry, &format!("it cannot land, since {why}")))
    };
    let dir = entry.repository.as_ref().or(entry.task.spec.dir.as_ref()).map(std::path::Path::new);
    let dir = dir.filter(|dir| dir.is_dir()).unwrap_or(context.dir);
    if dir != context.dir && dir.canonicalize().ok() != context.dir.canonicalize().ok() {
        return set_aside(format!(
            "it was made in {}, and only the profile's own `dir` has its forge",
            dir.display()
        ))
        .map(|()| None);
    }
    let count = context.sought.map(|secrets| move |text: &[u8]| secrets.find(text).len());
    let builder = Builder::new(context.dir, count.as_ref().map(|count| count as CountSecrets<'_>))?;
    let tip = context.target_of(record)?;
    // These go into a commit's message if the result has to be squashed.
    let (title, summary) =
        (wording::title(context, &entry.task), entry.summary.as_deref().map(forge::posts::inert));
    match builder
        .apply(&tip, &Change { title: &title, summary: summary.as_deref(), method, ..Change::from(entry) })?
    {
        Applied::Commit(commit, carried) => match context
            .read(|tx| outcomes::cancelled_among(tx, &carried))?
        {
            Some(other) => set_aside(format!("it has the commits of task {other}, which is cancelled"))?,
            None => {
                return update(context, record, |it| it.carried.clone_from(&carried)).map(|()| Some(commit));
            }
        },
        // A result that undoes all of the earlier ones has nothing for the target either. People decide about its pull request.
        Applied::AlreadyIn(..) if record.number.is_some() => {
            set_aside("its new result changes nothing in its target".into())?
        }
        Applied::AlreadyIn(commit, carried) => {
            update(context, record, |it| it.carried.clone_from(&carried))?;
            context.write(|tx| pulls::merged(tx, entry.task.id, &record.target.branch, &commit))?;
        }
        Applied::Conflict(files) => {
            send_back(context, entry, Finding::Conflict, wording::conflict(&record.target, &files))?
        }
        Applied::Secrets(places) => {
            send_back(context, entry, Finding::Secret, format!("{places}; rewrite the commits that have it"))?
        }
        Applied::Impossible(why) => set_aside(why)?,
    }
    Ok(None)
}

/// For what is found before a push.
fn send_back(context: &Context<'_>, entry: &Entry, finding: Finding, reason: String) -> Step {
    context.log.say(&format!("task {} is sent back: {reason}", entry.task.id));
    let objection = Objection { key: entry.landing.commit.clone(), finding, reason, output: None };
    context.write(|tx| pulls::send_back(tx, entry, &entry.landing.commit, std::slice::from_ref(&objection)))
}
