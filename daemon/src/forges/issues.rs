//! Following a profile's issues: taking those that are labelled, dropping those that no longer are, and talking on them.

use std::collections::{BTreeMap, BTreeSet};

use board::rules::forges::issues::{self, Intake, Labelled};
use board::{ForgeLink, Span, Task, TaskId, Time, TrackedIssue, text};
use forge::{Access, Issue, State, Subject, posts};

use super::context::{Context, Halt, Step, essential};
use super::pulls::Pulls;
use super::wording;

/// Each costs a few requests. The rest wait for the next poll, so that the pull requests are not kept waiting.
const EXAMINED_PER_POLL: usize = 100;
/// Times are in whole seconds, and a forge stamps an issue a moment after its label, which may be in the next one.
const SAME_MOMENT: Span = Span::seconds(1);

/// A labelled issue that is not acted on.
struct Ignored {
    /// Its time of change, if it need not be read again until that changes.
    seen: Option<Time>,
    why: String,
}

#[derive(Default)]
pub struct Issues {
    ignored: BTreeMap<u64, Ignored>,
    /// The issues that another profile has, with their times of change.
    others: BTreeMap<u64, Option<Time>>,
    /// The last complaint about each task's issue, so that the log has it once.
    complaints: BTreeMap<TaskId, String>,
}

impl Issues {
    pub fn ignored(&self) -> impl Iterator<Item = (u64, String)> {
        self.ignored.iter().map(|(number, ignored)| (*number, ignored.why.clone()))
    }

    /// Returns whether any new issue is left for the next poll.
    pub fn poll(&mut self, context: &Context<'_>, pulls: &mut Pulls) -> Step<bool> {
        let label = context.settings.issues.as_deref();
        let mut listed = essential(label.map_or(Ok(Vec::new()), |label| context.forge.issues(label)))?;
        listed.sort_by_key(|issue| issue.number);
        let numbers: BTreeSet<u64> = listed.iter().map(|issue| issue.number).collect();
        self.ignored.retain(|number, _| numbers.contains(number));
        self.others.retain(|number, _| numbers.contains(number));
        let tracked = context.read(|tx| issues::of_profile(tx, &context.profile.name))?;
        self.complaints.retain(|task, _| tracked.iter().any(|issue| issue.task == *task));
        for issue in tracked.iter().filter(|issue| issue.repository == context.repository) {
            context.go_on()?;
            let is_listed = numbers.contains(&issue.number);
            let checked = if is_listed { Ok(()) } else { drop_if_unwanted(context, pulls, issue) };
            self.complain(context, issue, checked.and_then(|()| talk(context, issue)))?;
        }
        let mut due = Vec::new();
        for issue in listed {
            let known = context.read(|tx| issues::find(tx, context.repository, issue.number))?;
            let elsewhere =
                [self.ignored.get(&issue.number).map(|it| it.seen), self.others.get(&issue.number).copied()];
            let seen = elsewhere.into_iter().flatten().next().or(known.map(|known| known.seen));
            due.extend((seen != Some(Some(issue.updated_at))).then_some((seen.is_some(), issue.number)));
        }
        // Those that have never been read come first, so that some which always fail keep none waiting.
        due.sort();
        for &(_, number) in due.iter().take(EXAMINED_PER_POLL) {
            context.go_on()?;
            let ignored = match self.examine(context, number, label.unwrap_or_default()) {
                Err(Halt::Item(why)) => Some(Ignored { seen: None, why }),
                ignored => ignored?,
            };
            let earlier = self.ignored.remove(&number);
            if let Some(ignored) = ignored {
                if earlier.is_none_or(|earlier| earlier.why != ignored.why) {
                    context.log.say(&format!("issue {number} is left aside: {}", ignored.why));
                }
                self.ignored.insert(number, ignored);
            }
        }
        Ok(due.get(EXAMINED_PER_POLL).is_some_and(|(was_read, _)| !was_read))
    }

    /// The board has news of `task`.
    pub fn follow(&mut self, context: &Context<'_>, task: TaskId) -> Step {
        let issue = context.read(|tx| {
            let link = tx.find_task(task)?.and_then(|task| task.issue);
            link.map_or(Ok(None), |link| issues::find(tx, context.repository, link.number))
        })?;
        let own = issue
            .filter(|issue| issue.task == task && issue.profile == context.profile.name && !issue.is_over);
        own.map_or(Ok(()), |issue| self.complain(context, &issue, talk(context, &issue)))
    }

    /// Trouble with one issue goes to the log, and the next poll tries again.
    fn complain(&mut self, context: &Context<'_>, issue: &TrackedIssue, outcome: Step) -> Step {
        let Err(Halt::Item(why)) = outcome else { return outcome };
        if self.complaints.insert(issue.task, why.clone()).as_ref() != Some(&why) {
            context.log.say(&format!("issue {} of task {}: {why}", issue.number, issue.task));
        }
        Ok(())
    }

    fn examine(&mut self, context: &Context<'_>, number: u64, label: &str) -> Step<Option<Ignored>> {
        let labelling = context.forge.labelling(number, label)?;
        // Only now, so that its text is no older than that labelling.
        let issue = context.forge.issue(number)?;
        if !issue.is_open_with(label) {
            return Ok(None);
        }
        let seen = (context.forge.clock() > issue.updated_at + SAME_MOMENT).then_some(issue.updated_at);
        let ignored = |why: String| Ok(Some(Ignored { seen, why }));
        let Some(labelling) = labelling else {
            return ignored("the forge does not say who labelled it".into());
        };
        let by = text::line(&labelling.by.login, 100);
        match context.access_of(&labelling.by)? {
            Access::Write => {}
            Access::Less => return ignored(format!("{by} labelled it, and has no write access")),
            Access::Unknown => return ignored(wording::unknown_access(&by)),
        }
        let Issue { html_url: url, title, body, user, updated_at, .. } = issue;
        let labelled = Labelled {
            repository: context.repository.into(),
            link: ForgeLink { number, url },
            title,
            body,
            label: label.into(),
            labelling: labelling.id,
            labelled_by: by,
            is_a_writers: context.access_of(&user)? == Access::Write && !context.forge.lets_others_edit()?,
            is_as_labelled: updated_at <= labelling.at + SAME_MOMENT,
            seen,
        };
        self.others.remove(&number);
        match context.write(|tx| issues::take(tx, &context.profile.name, &labelled))? {
            Intake::Taken(task) => context.log.say(&format!("issue {number} is task {task}")),
            Intake::Known => {}
            Intake::AnotherProfiles => drop(self.others.insert(number, seen)),
            Intake::KeepsItsText(task) => {
                context.post_once(
                    number,
                    context.repository,
                    &format!("edit {}", labelling.id),
                    &wording::edit_not_taken(task),
                )?;
                return ignored(format!(
                    "it was edited, and task {task} goes on with the text that was labelled"
                ));
            }
            Intake::Ended(id) => {
                if let Some(task) = context.read(|tx| tx.find_task(id))? {
                    context.post_once(
                        number,
                        &task.spec.idempotency_key,
                        "ended",
                        &wording::ended(context, &task),
                    )?;
                }
                return ignored(format!("its task, {id}, has ended"));
            }
            Intake::NeedsItsLabelAgain => {
                context.post_once(
                    number,
                    context.repository,
                    &labelling.id.to_string(),
                    wording::LABEL_AGAIN,
                )?;
                return ignored(
                    "it has changed since it was labelled, and somebody without write access can edit it"
                        .into(),
                );
            }
        }
        Ok(None)
    }
}

/// A list may miss an issue as its pages shift, so the issue itself is asked.
fn drop_if_unwanted(context: &Context<'_>, pulls: &mut Pulls, tracked: &TrackedIssue) -> Step {
    let what = match context.forge.issue(tracked.number) {
        Ok(issue) if issue.is_open_with(&tracked.label) => return Ok(()),
        Ok(issue) if issue.state == State::Closed => "was closed",
        Ok(_) => "lost its label",
        Err(error) if error.is_missing() => "was deleted or moved",
        Err(error) => return Err(error.into()),
    };
    // A merge may be what closed it, and may have come since the pull requests were read.
    context.tips.borrow_mut().clear();
    if !pulls.look(context, tracked.task)? {
        return Ok(());
    }
    context.write(|tx| issues::withdraw(tx, tracked, &format!("its issue {what}")))?;
    pulls.follow(context, tracked.task)
}

/// Posts what the task has to say, and takes a reply to its question.
fn talk(context: &Context<'_>, issue: &TrackedIssue) -> Step {
    let (task, question) = context.read(|tx| {
        let task = tx.find_task(issue.task)?;
        let question = task.as_ref().map_or(Ok(None), |task| issues::unanswered(tx, task))?;
        Ok((task, question))
    })?;
    let Some(task) = task.clone().filter(|task| !task.state.is_final()) else {
        task.map_or(Ok(()), |task| finish(context, issue, &task))?;
        return context.write(|tx| issues::update(tx, issue, |it| it.is_over = true));
    };
    let post =
        |what: String, text: &str| context.post_once(issue.number, &task.spec.idempotency_key, &what, text);
    if let Some(text) = wording::block(context, &task) {
        let what = format!("block {}", text::digest(format!("{} {text}", task.tries).as_bytes()));
        if issue.block_posted.as_ref() != Some(&what) {
            post(what.clone(), &text)?;
            context.write(|tx| issues::update(tx, issue, |it| it.block_posted = Some(what.clone())))?;
        }
    }
    let Some(question) = question else { return Ok(()) };
    let Some((_, posted)) = issue.question.filter(|(asked, _)| *asked == question.id) else {
        let posted = post(format!("question {}", question.id), &wording::question(context, &question))?;
        return context.write(|tx| issues::update(tx, issue, |it| it.question = Some((question.id, posted))));
    };
    let mut unknown = None;
    for reply in context.forge.comments(issue.number)? {
        if reply.id <= posted || posts::is_drovers(&reply.body) || reply.body.trim().is_empty() {
            continue;
        }
        match context.access_of(&reply.user)? {
            Access::Write if reply.updated_at > reply.created_at && context.forge.lets_others_edit()? => {}
            Access::Write => {
                context.log.say(&format!(
                    "{} has answered question {} on issue {}",
                    reply.user.login, question.id, issue.number
                ));
                return context.write(|tx| issues::answer(tx, task.id, question.id, &reply.body));
            }
            Access::Unknown => unknown = Some(wording::unknown_access(&reply.user.login)),
            Access::Less => {}
        }
    }
    unknown.map_or(Ok(()), |why| Err(why.into()))
}

/// Closes the issue of a task that has landed. A forge does that itself only for a merge into its default branch.
fn finish(context: &Context<'_>, tracked: &TrackedIssue, task: &Task) -> Step {
    let finished = context.forge.issue(tracked.number).and_then(|issue| match &task.landed {
        Some(_) if issue.state == State::Open => {
            context.forge.set_open(Subject::Issue(tracked.number), false).map(|()| false)
        }
        Some(_) => Ok(false),
        None => Ok(issue.is_open_with(&tracked.label)),
    });
    match finished {
        Ok(true) => context
            .post_once(tracked.number, &task.spec.idempotency_key, "ended", &wording::ended(context, task))
            .map(drop),
        Err(error) if !error.is_missing() => Err(error.into()),
        Ok(false) | Err(_) => Ok(()),
    }
}
