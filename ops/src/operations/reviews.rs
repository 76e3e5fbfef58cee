//! Reviewing results and landing them.

use board::view::landings::{self, QueueView};
use board::view::{self, TaskView};
use board::{Code, LandMethod, Request, Result, RunId, TaskId, limits, text};

use super::decisions::decide;
use crate::api::declaring::*;
use crate::client::branches;
use crate::views::changed_files::ChangedFiles;
use crate::views::changes::Changes;

/// More of a diff than this is left out of JSON.
const DIFF_BYTES: usize = 16 << 20;

operations! {
    /// Accept the results of a task in review
    Close {
        /// The task.
        task: TaskId,
        /// With several results, the one to land.
        run: Option<RunId>,
        /// Refuse unless this is the result's commit.
        commit: Option<String>,
        /// What you found, for the record.
        note: Option<String>,
    } -> TaskView,
    Declaration::new("closeTask", Anyone, Dispatches).post("/tasks/{id}/close")
        .tool(Tool::for_agents("kanban_close", &["task_id"],
            "Accept the results of your task in review, after reading them with kanban_show. Tasks that come \
             after it can then start. To have a result reworked, use kanban_reject."))
        => close;

    /// Approve a result. It is another name for closing
    Approve {
        /// Leave it out for the task that you are reviewing.
        task: Option<TaskId>,
        /// With several results, the one to land.
        run: Option<RunId>,
        /// Refuse unless this is the result's commit.
        commit: Option<String>,
        /// What you checked, for the record.
        note: Option<String>,
    } -> TaskView,
    Declaration::new("approveTask", Anyone, Dispatches).post("/tasks/{id}/approve")
        .tool(Tool::new("kanban_approve", &["task_id", "note", "run_id*", "commit*"],
            "As a reviewer or a task's owner: approve its result. This ends a reviewer's run."))
        => |Self { task, run, commit, note }, client| Close { task: task_or_own(client, task)?, run, commit, note }.perform(client);

    /// Send a result back to its author
    Reject {
        /// Leave it out for the task that you are reviewing.
        task: Option<TaskId>,
        /// What to change, and where. It is all that the author is told.
        reason: String,
        /// With several results, which one.
        run: Option<RunId>,
        /// Review notes to add with it.
        #[serde(default)]
        notes: Vec<String>,
    } -> TaskView,
    Declaration::new("rejectTask", Anyone, Dispatches).post("/tasks/{id}/reject")
        .tool(Tool::new("kanban_reject", &["task_id", "reason", "run_id*"],
            "As a reviewer or a task's owner: send its result back, to be reworked and reviewed again. This ends a reviewer's run."))
        => reject;

    /// All that a task would bring to its target
    Diff {
        /// Leave it out for your own task.
        task: Option<TaskId>,
        /// Only the round of this run.
        run: Option<RunId>,
        /// Only how much each file changes.
        #[serde(default)]
        stat: bool,
    } -> TaskDiff,
    Declaration::read("diff").get("/tasks/{id}/diff")
        .tool(Tool::new("kanban_diff", &["task_id", "run_id", "stat"],
            "Read the changes that a task would bring to its target branch, as a git diff.").paged())
        => diff;

    /// The same changes, file by file
    DiffByFile {
        task: TaskId,
        /// Only the round of this run.
        run: Option<RunId>,
        /// With `run`: all that its result would bring, with its earlier rounds.
        #[serde(default)]
        whole: bool,
    } -> FileDiffs,
    Declaration::read("diffByFile").get("/tasks/{id}/diff/files") => diff_by_file;

    /// Put finished or repaired tasks in their merge queues
    Land {
        /// The tasks. All are queued, or none.
        tasks: Vec<TaskId>,
        /// One of squash, merge, rebase. The default is the profile's `land`, or else merge.
        method: Option<LandMethod>,
    } -> Queued,
    Declaration::new("landTasks", OperatorAndAgents, Dispatches).post("/landings")
        .tool(Tool::for_agents("kanban_land", &["tasks", "method"],
            "Have the branches of finished tasks that you own checked and merged into their target."))
        => land;

    /// The merge queues that have tasks
    ListMergeQueues {} -> Vec<QueueView>,
    Declaration::read("listMergeQueues").get("/landings")
        => |_, client| client.read(landings::all);
}

fn task_or_own(client: &mut Client, task: Option<TaskId>) -> Result<TaskId> {
    task.map_or_else(|| client.own_run().map(|run| run.task), Ok)
}

fn close(Close { task, run, commit, note }: Close, client: &mut Client) -> Result<TaskView> {
    if commit.is_none() && !matches!(client.caller()?, board::Caller::Run(_)) {
        branches::refuse_later_commits(client, task)?;
    }
    decide::<Close>(client, task, Request::Close { task, run, commit, note })
}

fn reject(Reject { task, reason, run, notes }: Reject, client: &mut Client) -> Result<TaskView> {
    let task = task_or_own(client, task)?;
    decide::<Reject>(client, task, Request::Reject { task, run, reason, notes })
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Diff")]
pub struct TaskDiff {
    pub task: TaskId,
    pub target: Option<String>,
    /// It is null while the diff is of a worktree, with what is not yet committed there.
    pub commit: Option<String>,
    pub diff: String,
    /// The diff was longer than 16 MiB, and this is its start.
    pub truncated: bool,
}

impl Diff {
    /// What is to be compared.
    pub fn changes(&self, client: &mut Client) -> Result<Changes> {
        self.compare(client, false)
    }

    fn compare(&self, client: &mut Client, whole: bool) -> Result<Changes> {
        client.refuse_ended_run()?;
        let task = task_or_own(client, self.task)?;
        client.require_within_reach(task)?;
        let changes = client.open()?.changes(task, self.run, whole)?;
        // Its git runs outside, where the caller could lead it astray by changing the files meanwhile.
        if crate::brokered::confined_caller().is_some()
            && changes.commit().is_none()
            && client.read(|tx| Ok(!tx.task(task)?.open.is_empty()))?
        {
            return Code::WrongState.fail(format!("task {task} is at work, and from a sandbox only a result has a diff; for your own changes, use `git diff`"));
        }
        Ok(changes)
    }

    pub fn options(&self) -> &'static [&'static str] {
        if self.stat { &["--stat=110"] } else { &[] }
    }
}

fn diff(input: Diff, client: &mut Client) -> Result<TaskDiff> {
    let changes = input.changes(client)?;
    let [printed] = changes.print([&[input.options(), &["--no-color"]].concat()], &client.secrets)?;
    let diff = text::clip(&String::from_utf8_lossy(&printed), DIFF_BYTES).into_owned();
    Ok(TaskDiff {
        commit: changes.commit(),
        task: changes.task,
        target: changes.target,
        diff,
        truncated: printed.len() > DIFF_BYTES,
    })
}

#[derive(Serialize, JsonSchema)]
pub struct FileDiffs {
    pub target: Option<String>,
    /// It is null while the diff is of a worktree.
    pub commit: Option<String>,
    #[serde(flatten)]
    pub files: ChangedFiles,
}

fn diff_by_file(DiffByFile { task, run, whole }: DiffByFile, client: &mut Client) -> Result<FileDiffs> {
    let changes = Diff { task: Some(task), run, stat: false }.compare(client, whole)?;
    Ok(FileDiffs {
        files: ChangedFiles::of(&changes, &client.secrets)?,
        commit: changes.commit(),
        target: changes.target,
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Queued {
    pub tasks: Vec<TaskView>,
}

fn land(input: Land, client: &mut Client) -> Result<Queued> {
    let request = input.into_request(client, false)?;
    let answer = Land::write(client, &request)?;
    client.read(|tx| Queued::of(tx, answer.tasks()))
}

impl Queued {
    fn of(tx: &board::Tx<'_>, tasks: &[TaskId]) -> Result<Self> {
        Ok(Self { tasks: tasks.iter().map(|&task| view::task_view(tx, task)).collect::<Result<_>>()? })
    }
}

impl Land {
    pub fn dry_run(self, client: &mut Client) -> Result<Queued> {
        let request = self.into_request(client, true)?;
        client.dry_run(&request, |tx, answer, _| Queued::of(tx, answer.tasks()))
    }

    fn into_request(self, client: &mut Client, dry_run: bool) -> Result<Request> {
        let Self { mut tasks, method } = self;
        limits::LANDED_AT_ONCE.check(tasks.len())?;
        tasks.sort();
        tasks.dedup();
        if tasks.is_empty() {
            return Code::InvalidInput.fail("name at least one task to land");
        }
        let found = tasks.iter().filter_map(|&task| branches::tip_to_land(client, task, dry_run).transpose());
        Ok(Request::Land { found: found.collect::<Result<_>>()?, tasks, method })
    }
}
