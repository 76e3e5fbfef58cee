//! What workers and the daemon wrote: logs, a bounded piece at a time, and artifacts.

use std::path::{Path, PathBuf};

use board::{Artifact, Caller, Code, Error, Name, Result, Run, RunId, TaskId};
use logs::{Excerpt, Place, Shown};

use crate::api::declaring::*;
use crate::views::output::{artifact, artifacts};
use crate::views::transcript::TranscriptPiece;

operations! {
    /// A piece of a run's output
    RunLog {
        run: RunId,
        /// The offset to start at; without it, the last bytes are given
        from: Option<u64>,
        /// How many bytes: 65536, and from 4, which hold any character, to 1048576
        #[schemars(range(min = 4, max = 1_048_576))]
        limit: Option<u64>,
    } -> LogPiece,
    Declaration::read("runLog").get("/runs/{id}/log") => run_log;

    /// A piece of a run's output, as a terminal would have shown it
    RunScreen {
        run: RunId,
        /// The offset to start at
        from: Option<u64>,
        /// The offset to end at; with neither, the last piece is given
        before: Option<u64>,
    } -> ScreenPiece,
    Declaration::read("runScreen").get("/runs/{id}/screen") => run_screen;

    /// A piece of what a run's agent said and did
    RunTranscript {
        run: RunId,
        /// The `next` of the piece before: 0
        from: Option<u64>,
    } -> TranscriptPiece,
    Declaration::read("runTranscript").get("/runs/{id}/transcript") => run_transcript;

    /// The end of a worker's daemon log
    WorkerLog {
        name: Name,
        /// How many lines: 200, and at most 5000
        #[schemars(range(min = 1, max = 5000))]
        tail: Option<usize>,
        /// The `earlier` of the page that follows
        before: Option<u64>,
        /// Only lines with all of these words
        search: Option<String>,
    } -> Lines,
    Declaration::read("workerLog").get("/workers/{name}/log")
        => |input, client| last_lines(&client.worker_log(&input.name)?, input.tail, input.before, input.search);

    /// The end of the daemon's own log
    DaemonLog {
        /// How many lines: 200, and at most 5000
        #[schemars(range(min = 1, max = 5000))]
        tail: Option<usize>,
        /// The `earlier` of the page that follows
        before: Option<u64>,
        /// Only lines with all of these words
        search: Option<String>,
    } -> Lines,
    Declaration::read("daemonLog").get("/daemon/log")
        => |input, client| last_lines(&client.home.daemon_log(), input.tail, input.before, input.search);

    /// The end of the merge queues' log, which has the output of their checks
    LandingLog {
        /// How many lines: 200, and at most 5000
        #[schemars(range(min = 1, max = 5000))]
        tail: Option<usize>,
        /// The `earlier` of the page that follows
        before: Option<u64>,
        /// Only lines with all of these words
        search: Option<String>,
    } -> Lines,
    Declaration::read("landingLog").get("/landings/log")
        => |input, client| last_lines(&client.home.landing_log(), input.tail, input.before, input.search);

    /// The files that a task's results came with
    ListArtifacts {
        task: TaskId,
        run: Option<RunId>,
    } -> Vec<ArtifactEntry>,
    Declaration::read("listArtifacts") => list_artifacts;

    /// Fetch an artifact from whichever host made it
    FetchArtifact {
        /// The task whose result it is.
        task: TaskId,
        /// The artifact's name, from the brief or the task (kanban_show).
        name: String,
        /// Leave it out for the latest result that has it.
        run: Option<RunId>,
        /// Which of several with this name. The default is 1.
        nth: Option<usize>,
    } -> ArtifactCopy,
    Declaration::read("fetchArtifact")
        .tool(Tool::new("kanban_artifact", &["task_id", "name", "run_id", "nth"],
            "Fetch a file that a task's result came with, from whichever host made it. It gives the path of a \
             copy on this host, and the `text` too unless the file is binary or over 1 MiB.").paged())
        => fetch_artifact;

    /// Download an artifact
    DownloadArtifact {
        run: RunId,
        name: String,
        /// Which of several with this name: 1
        #[schemars(range(min = 1, max = board::limits::ARTIFACTS.most))]
        nth: Option<usize>,
    } -> ArtifactCopy,
    Declaration::read("artifact")
        .route(Route { downloads: true, ..Route::new("GET", "/runs/{id}/artifacts/{name}") })
        => download_artifact;
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Log")]
pub struct LogPiece {
    pub text: String,
    pub from: u64,
    /// The `from` of the next piece.
    pub next: u64,
    pub size: u64,
    /// More may follow.
    pub live: bool,
    /// How many bytes before this piece were cut from the log.
    pub cut: u64,
    /// The host that has the whole log, if that is not this one.
    pub elsewhere: Option<String>,
}

fn run_log(input: RunLog, client: &mut Client) -> Result<LogPiece> {
    // The run is read before its log, and a keeper drains the output before it reports the exit.
    let run = client.read(|tx| tx.run(input.run))?;
    require_own_log(client, &run)?;
    let (live, log) = (run.is_open(), client.open()?.log(&run)?);
    let Excerpt { text, from, next, size, cut, .. } =
        Excerpt::read(&log.source, input.from, input.limit.unwrap_or(64 << 10), live)
            .map_err(|error| Error::io(format_args!("read the log of run {}", run.id), error))?;
    Ok(LogPiece { text, from, next, size, live, cut, elsewhere: log.elsewhere })
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Screen")]
pub struct ScreenPiece {
    pub spans: Vec<StyledText>,
    pub from: u64,
    /// The `from` of the next piece.
    pub next: u64,
    pub size: u64,
    /// It reaches the end of the output. To follow, read again from its `from`, since more output may change its lines.
    pub open: bool,
    /// More may follow.
    pub live: bool,
    /// Output just before this piece was cut from the log.
    pub cut: bool,
    /// The host that has the whole log, if that is not this one.
    pub elsewhere: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct StyledText {
    pub text: String,
    /// Words such as `red`, `on-blue` and `bold`, with spaces between.
    pub style: String,
}

fn run_screen(input: RunScreen, client: &mut Client) -> Result<ScreenPiece> {
    let place = match (input.from, input.before) {
        (Some(_), Some(_)) => return Code::InvalidInput.fail("give `from` or `before`, not both"),
        (Some(from), None) => Place::From(from),
        (None, before) => before.map_or(Place::End, Place::Before),
    };
    let run = client.read(|tx| tx.run(input.run))?;
    require_own_log(client, &run)?;
    let (live, log) = (run.is_open(), client.open()?.log(&run)?);
    let Shown { spans, from, next, size, cut, open } =
        Shown::read(&log.source, place, live, &logs::Secrets::new(client.secrets.clone()))
            .map_err(|error| Error::io(format_args!("read the log of run {}", run.id), error))?;
    let spans =
        spans.into_iter().map(|span| StyledText { text: span.text, style: span.style.words().join(" ") });
    Ok(ScreenPiece {
        spans: spans.collect(),
        from,
        next,
        size,
        open,
        live,
        cut: cut > 0,
        elsewhere: log.elsewhere,
    })
}

fn run_transcript(input: RunTranscript, client: &mut Client) -> Result<TranscriptPiece> {
    let run = client.read(|tx| tx.run(input.run))?;
    require_own_log(client, &run)?;
    let open = client.open()?;
    let (log, agent) =
        (open.log(&run)?, open.config.profiles.get(&run.actor).and_then(|profile| profile.agent.clone()));
    let secrets = logs::Secrets::new(client.secrets.clone());
    TranscriptPiece::read(log, input.from.unwrap_or(0), run.is_open(), &agent.unwrap_or_default(), &secrets)
        .map_err(|error| Error::io(format_args!("read the log of run {}", run.id), error))
}

/// Output may hold a token: a worker that prints its environment prints its run's. That would give the reader
/// another's rights.
pub fn require_own_log(client: &mut Client, run: &Run) -> Result<()> {
    let Caller::Run(_) = client.caller()? else { return Ok(()) };
    let reader = client.own_run()?;
    if reader.id == run.id || (reader.task == run.task && !run.is_open()) {
        return Ok(());
    }
    Code::NotAllowed.fail(format!(
        "a run's token reads only its own log and those of its task's ended runs; run {}'s needs the web token",
        run.id
    ))
}

#[derive(Serialize, JsonSchema)]
pub struct Lines {
    pub lines: Vec<String>,
    /// If the log has more before them, the `before` that gives those.
    pub earlier: Option<u64>,
}

fn last_lines(
    path: &Path,
    tail: Option<usize>,
    before: Option<u64>,
    search: Option<String>,
) -> Result<Lines> {
    search.iter().try_for_each(|words| board::limits::SEARCH.check(words.len()))?;
    let search = search.as_deref().map(board::Search::new);
    let wanted = |line: &str| search.as_ref().is_none_or(|search| search.is_in(line));
    let page = logs::LinePage::read(path, before, tail.unwrap_or(200), 4 << 20, wanted);
    page.map(|page| Lines { lines: page.lines, earlier: page.earlier })
        .map_err(|error| Error::io("read the log", error))
}

#[derive(Serialize, JsonSchema)]
pub struct ArtifactEntry {
    pub run: RunId,
    pub name: String,
    pub size: u64,
    pub host: String,
}

fn list_artifacts(input: ListArtifacts, client: &mut Client) -> Result<Vec<ArtifactEntry>> {
    let entry = |(run, file): (Run, Artifact)| ArtifactEntry {
        run: run.id,
        name: file.name,
        size: file.size,
        host: run.place.host,
    };
    Ok(client.read(|tx| artifacts(tx, input.task, input.run))?.into_iter().map(entry).collect())
}

/// This home's copy of an artifact.
#[derive(Serialize, JsonSchema)]
pub struct ArtifactCopy {
    pub run: RunId,
    pub name: String,
    pub size: u64,
    pub path: PathBuf,
}

fn fetch_artifact(input: FetchArtifact, client: &mut Client) -> Result<ArtifactCopy> {
    let FetchArtifact { task, name, run, nth } = input;
    client.require_within_reach(task)?;
    let (run, found) = client.read(|tx| artifact(tx, task, run, &name, nth.unwrap_or(1)))?;
    Ok(ArtifactCopy { run, name, size: found.size, path: client.open()?.fetch_artifact(run, &found)? })
}

fn download_artifact(input: DownloadArtifact, client: &mut Client) -> Result<ArtifactCopy> {
    let task = client.read(|tx| tx.run(input.run))?.task;
    FetchArtifact { task, name: input.name, run: Some(input.run), nth: input.nth }.perform(client)
}
