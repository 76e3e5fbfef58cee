//! Publishing, editing and reading tasks.

use board::store::TaskFilter;
use board::view::{self, TaskDetail, TaskView};
use board::{Code, Draft, Name, Request, Result, TaskId, Tx, limits};
use dispatcher::why;
use serde_json::Value;

use crate::api::declaring::*;
use crate::api::from_object;
use crate::client::{Client, drafts};

use crate::views::tasks::page;

operations! {
    /// A page of tasks, newest first
    #[derive(Default)]
    ListTasks {
        /// Any of these states, with commas between. `failed` is blocked for having used up its attempts
        #[serde(default)]
        state: Vec<String>,
        /// The profile that it names, or that last worked on it
        profile: Option<Name>,
        /// All of these labels, with commas between
        #[serde(default)]
        label: Vec<String>,
        /// The schedule that published it
        schedule: Option<Name>,
        /// Words, each in the title, the body or the command; or an id, as in #12
        search: Option<String>,
        /// Include archived tasks
        #[serde(default)]
        archived: bool,
        /// How many: 50, and at most 1000
        #[schemars(range(min = 1, max = 1000))]
        limit: Option<usize>,
        /// The `next` of the page before
        before: Option<TaskId>,
    } -> TaskPage,
    Declaration::read("listTasks").get("/tasks") => list_tasks;

    /// A task with its runs and its thread
    ShowTask {
        task: TaskId,
    } -> TaskDetail,
    Declaration::read("showTask").get("/tasks/{id}")
        => |input, client| {
            let caller = client.caller().ok();
            client.read(|tx| view::task_detail(tx, input.task, caller.as_ref()))
        };

    /// Why a task is not running
    Why {
        /// Leave it out for the whole fleet.
        task: Option<TaskId>,
    } -> why::Why,
    Declaration::read("whyTask").get("/tasks/{id}/why")
        .tool(Tool::new("kanban_why", &["task_id"],
            "Learn why a task is not running, and what would change that."))
        => |input, client| client.open()?.why(input.task);

    /// What a task's worker is told
    Brief {
        task: TaskId,
    } -> TaskBrief,
    Declaration::read("brief").get("/tasks/{id}/brief")
        => |input, client| {
            client.require_within_reach(input.task)?;
            Ok(TaskBrief { task: input.task, brief: client.open()?.brief(input.task)? })
        };
}

/// Publish a task, or all of an array or none
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Publish {
    One(Box<Draft>),
    Many(Vec<Draft>),
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Published {
    One(Box<TaskView>),
    Many(Vec<TaskView>),
}

impl Operation for Publish {
    type Output = Published;
    const DECLARED: Declaration = Declaration::new("addTasks", Anyone, Dispatches)
        .route(Route { creates: true, ..Route::new("POST", "/tasks") });

    fn perform(self, client: &mut Client) -> Result<Published> {
        let many = matches!(self, Self::Many(_));
        let ids = self.store_directly(client)?;
        client.read(|tx| match ids[..] {
            [id] if !many => Ok(Published::One(Box::new(view::task_view(tx, id)?))),
            _ => ids.iter().map(|&id| view::task_view(tx, id)).collect::<Result<_>>().map(Published::Many),
        })
    }

    /// Serde would only say that neither form fits.
    fn parse(input: Value) -> Result<Self> {
        let Value::Array(rows) = input else { return from_object(input).map(Self::One) };
        limits::HTTP_TASKS.check(rows.len())?;
        if rows.is_empty() {
            return Code::InvalidInput.fail("the array holds no tasks");
        }
        let row = |(row, nth): (Value, usize)| {
            let place = format!("task {nth}");
            Ok(Draft { place: Some(place.clone()), ..from_object(row).map_err(|error| error.within(place))? })
        };
        rows.into_iter().zip(1..).map(row).collect::<Result<_>>().map(Self::Many)
    }
}

impl Publish {
    /// Publishes, and gives the ids alone.
    pub fn store(self, client: &mut Client) -> Result<Vec<TaskId>> {
        if let Self::One(draft) = &self
            && let Some(id) = client.hand_over(draft)?
        {
            return Ok(vec![id]);
        }
        self.store_directly(client)
    }

    fn store_directly(self, client: &mut Client) -> Result<Vec<TaskId>> {
        let request = self.into_request(client)?;
        let ids = Self::write(client, &request)?.tasks().to_vec();
        if let Some((nth, why)) = client.open()?.board.read(|tx| first_unroutable(tx, &ids))? {
            let hint = client.open()?.board.read(|tx| as_a_command(tx, ids[nth]))?.unwrap_or_default();
            client.warnings.push(format!("no profile will take task {} yet: {why}{hint}", ids[nth]));
        }
        Ok(ids)
    }

    /// Publishes, lets `look` see the tasks and the first id that is new, and undoes it all.
    pub fn dry_run<T>(
        self,
        client: &mut Client,
        mut look: impl FnMut(&Tx<'_>, &[TaskId], TaskId) -> Result<T>,
    ) -> Result<T> {
        let request = self.into_request(client)?;
        client.dry_run(&request, |tx, answer, first_new| look(tx, answer.tasks(), first_new))
    }

    fn into_request(self, client: &mut Client) -> Result<Request> {
        let mut drafts = match self {
            // One key space serves this and a file's rows, so either can repeat the other.
            Self::One(draft) => {
                vec![Draft { key: draft.key.clone().or_else(|| client.safeguards.key.take()), ..*draft }]
            }
            Self::Many(drafts) => drafts,
        };
        Ok(Request::Publish { origin: drafts::prepare(client, &mut drafts, None)?, drafts })
    }
}

/// A task with nothing but a title may have been meant as a command.
fn as_a_command(tx: &Tx<'_>, id: TaskId) -> Result<Option<String>> {
    let spec = tx.task(id)?.spec;
    let is_bare =
        spec.command.is_none() && spec.profile.is_none() && spec.needs.is_empty() && tx.body(id)?.is_empty();
    let script = board::text::command_line(&[spec.title]);
    Ok(is_bare
        .then(|| format!("; if it is a command, run `drover cancel {id}` and `drover add --sh {script}`")))
}

/// Its place among `ids`, and the reason. A large file is judged by its first rows: `why` covers the rest.
pub fn first_unroutable(tx: &Tx<'_>, ids: &[TaskId]) -> Result<Option<(usize, String)>> {
    drafts::first_unroutable(tx, ids.iter().take(1000).map(|&id| Ok(tx.task(id)?.route())))
}

/// Change the fields that are given
#[derive(Deserialize, JsonSchema)]
pub struct Edit {
    pub task: TaskId,
    /// Prerequisites to take away. Those in `after` are added.
    #[serde(default)]
    pub no_after: Vec<TaskId>,
    #[serde(flatten)]
    pub changes: Draft,
}

impl Operation for Edit {
    type Output = TaskView;
    const DECLARED: Declaration =
        Declaration::new("editTask", Anyone, Dispatches).route(Route::new("PATCH", "/tasks/{id}"));

    fn perform(self, client: &mut Client) -> Result<TaskView> {
        let mut changes = self.changes;
        let origin = drafts::prepare(client, std::slice::from_mut(&mut changes), Some(self.task))?;
        Self::write(
            client,
            &Request::Edit { task: self.task, no_after: self.no_after, changes: Box::new(changes), origin },
        )?;
        client.read(|tx| view::task_view(tx, self.task))
    }

    /// Serde would not refuse an unknown field of a part that is flattened.
    fn parse(mut input: Value) -> Result<Self> {
        #[derive(Deserialize)]
        struct Own {
            task: TaskId,
            no_after: Option<Vec<TaskId>>,
        }
        let mut take = |name| input.as_object_mut().and_then(|fields| fields.shift_remove(name));
        let Own { task, no_after } =
            from_object(serde_json::json!({ "task": take("task"), "no_after": take("no_after") }))?;
        Ok(Self { task, no_after: no_after.unwrap_or_default(), changes: from_object(input)? })
    }
}

/// Some tasks, newest first.
#[derive(Serialize, JsonSchema)]
pub struct TaskPage {
    pub tasks: Vec<TaskView>,
    /// If older ones match too, the `before` that lists them.
    pub next: Option<TaskId>,
}

fn list_tasks(input: ListTasks, client: &mut Client) -> Result<TaskPage> {
    let ListTasks { profile, label: labels, schedule, search, archived: with_archived, before, .. } = input;
    let states = input.state.iter().map(|state| state.parse()).collect::<Result<Vec<_>>>()?;
    let limit = input.limit.unwrap_or(50);
    search.iter().try_for_each(|words| limits::SEARCH.check(words.len()))?;
    let search = search.as_deref().map(board::Search::new);
    let filter =
        TaskFilter { states: Vec::new(), profile, labels, schedule, search, with_archived, before, limit };
    let (tasks, more) = client.read(|tx| page(tx, &filter, &states))?;
    // An empty page has no last task, and any id would list the rest.
    Ok(TaskPage { next: more.then(|| tasks.last().map_or(TaskId(i64::MAX as u64), |task| task.id)), tasks })
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Brief")]
pub struct TaskBrief {
    pub task: TaskId,
    pub brief: String,
}
