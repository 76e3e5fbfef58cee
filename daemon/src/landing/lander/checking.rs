//! Running one check for a lander, with the variables and the sandbox of the profile that it belongs to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use board::rules::landing::outcomes;
use board::{QueuedTask, TaskId, text};
use profiles::Profile;
use sandbox::Plan;

use super::{Lander, Step, workable};
use crate::landing::checks::{Check, Outcome, Surroundings};
use crate::launch::launcher::variables_of;

impl Lander<'_> {
    /// Runs one check on `commit`, which is the target with `tasks`. It is given up if one of those leaves the queue.
    pub(super) fn check(
        &mut self,
        repository: &Path,
        commit: &str,
        check: &Check,
        tasks: &[TaskId],
    ) -> Step<Outcome> {
        let (key, leaving) = (self.key, self.leaving);
        self.write(|tx| outcomes::note_check(tx, key, commit, tasks))?;
        let with =
            if tasks.is_empty() { "its own tip".into() } else { format!("task {}", text::list(tasks, 20)) };
        self.checker.log.say(&format!("checking {with}, as {}", text::short_commit(commit)));
        let profile = self.profile(&check.profile)?.clone();
        let is_confined = profile.sandbox.is_some()
            || self.batch.iter().take(tasks.len()).any(|link| link.entry.is_confined);
        let plan = || {
            Plan::new(&[&profile], self.home.sandboxes(), self.files.sandbox(), self.home.state("bin/drover"))
        };
        let surroundings =
            Surroundings { env: self.environment(&profile, check)?, sandbox: is_confined.then(plan) };
        let is_wanted = || {
            let has_all = |line: Vec<QueuedTask>| {
                !line.is_empty() && tasks.iter().all(|&task| line.iter().any(|queued| queued.task == task))
            };
            !leaving.load(Ordering::SeqCst) && self.board.read(|tx| workable(tx, key)).map_or(true, has_all)
        };
        let outcome = self.checker.run(repository, commit, check, &profile, &surroundings, is_wanted)?;
        self.checker.log.say(&match &outcome {
            Outcome::Passed => "passed".into(),
            Outcome::Failed(failure) => format!("failed: {}", failure.how),
            Outcome::GivenUp => "given up".into(),
        });
        // A daemon that is leaving stops the check's processes, which says nothing of the commit.
        Ok(if leaving.load(Ordering::SeqCst) { Outcome::GivenUp } else { outcome })
    }

    /// That of a run's `verify`, but with no token. The file that is named for one never exists, so `drover` refuses to act.
    fn environment(&self, profile: &Profile, check: &Check) -> Step<BTreeMap<String, String>> {
        let (mut env, memory) = (sys::clean_environment(), self.home.memory(&profile.name));
        env.extend(
            variables_of(&self.config, profile)
                .map_err(|_| format!("a variable of `{}` is not valid UTF-8", profile.name))?,
        );
        if let Some((task, own)) = &check.task {
            env.extend(own.clone().into_iter().chain([("DROVER_TASK".into(), task.to_string())]));
        }
        let _ = sys::create_private_dir(&memory);
        let path = env.remove("PATH").filter(|path| !path.is_empty()).unwrap_or(sys::DEFAULT_PATH.into());
        let text = |path: PathBuf| path.display().to_string();
        env.extend([
            ("PATH".into(), format!("{}:{path}", self.home.state("bin").display())),
            ("DROVER_HOME".into(), text(self.home.path().into())),
            ("DROVER_AUTH_FILE".into(), text(self.home.keepers().path().join("landing.token"))),
            ("DROVER_PROFILE".into(), profile.name.to_string()),
            ("DROVER_MEMORY".into(), text(memory)),
            self.files.mark(),
        ]);
        Ok(env)
    }
}
