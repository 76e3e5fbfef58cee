//! What workers and the daemon wrote: logs, a bounded piece at a time, and artifacts.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use board::{Caller, Code, Error, Name, Result, Run, RunId, text};
use logs::Excerpt;
use serde_json::json;

use crate::boards::blocking;
use crate::call::Call;
use crate::reply::json;

const CHUNK: u64 = 64 * 1024;

pub fn run_log(call: &mut Call<'_>) -> Result<Response> {
    let id: RunId = call.id()?;
    let from = call.parameters.number("from", 0..=u64::MAX)?;
    // Four bytes hold any character, so a reader always gets on.
    let limit = call.parameters.number("limit", 4..=1 << 20)?.unwrap_or(CHUNK);
    // The run is read before its log, and a keeper drains the output before it reports the exit.
    let run = call.opened.read(|tx| tx.run(id))?;
    require_own(call, &run)?;
    let live = run.is_open();
    let log = call.opened.log(&run)?;
    let Excerpt { text, from, next, size, cut } = Excerpt::read(&log.source, from, limit, live)
        .map_err(|error| Error::io(format_args!("read the log of run {id}"), error))?;
    json(
        &json!({ "text": text, "from": from, "next": next, "size": size, "live": live, "cut": cut, "elsewhere": log.elsewhere }),
    )
}

/// Output may hold a token: a worker that prints its environment prints its run's. On the command
/// line a run can open the files anyway, but here that would give it another's rights.
fn require_own(call: &mut Call<'_>, run: &Run) -> Result<()> {
    let Caller::Run(_) = call.caller else { return Ok(()) };
    let reader = call.opened.read(|tx| tx.run_of(&call.caller))?;
    if reader.id == run.id || (reader.task == run.task && !run.is_open()) {
        return Ok(());
    }
    Code::NotAllowed.fail(format!(
        "a run's token reads only its own log and those of its task's ended runs; run {}'s needs the web token",
        run.id
    ))
}

pub fn worker_log(call: &mut Call<'_>) -> Result<Response> {
    let name: Name = call.parameters.required("name")?;
    call.opened.catch_up_logs()?;
    let path = call.opened.home.worker_log(&name);
    if !path.exists() {
        call.opened.read(|tx| tx.require_worker(&name))?;
    }
    last_lines(call, path)
}

pub fn daemon_log(call: &mut Call<'_>) -> Result<Response> {
    last_lines(call, call.opened.home.daemon_log())
}

fn last_lines(call: &Call<'_>, path: PathBuf) -> Result<Response> {
    let lines = logs::last_lines(&path, call.parameters.count("tail", 200, 5000)?, 4 << 20)
        .map_err(|error| Error::io("read the log", error))?;
    json(&json!({ "lines": lines }))
}

/// Always a download of no particular type, since a page from a worker must never run as one of ours.
pub fn artifact(call: &mut Call<'_>) -> Result<Response> {
    let (id, name): (RunId, String) = (call.id()?, call.parameters.required("name")?);
    let missing = || Code::NoSuchArtifact.error(format!("run {id} has no artifact {}", text::quote(&name)));
    let run = call.opened.read(|tx| tx.run(id))?;
    let nth = call.parameters.count("nth", 1, board::limits::ARTIFACTS.most as u64)?;
    let artifact =
        run.artifacts.iter().filter(|artifact| artifact.name == name).nth(nth - 1).ok_or_else(missing)?;
    let failed = |error| Error::io("read an artifact", error);
    let file = File::open(call.opened.fetch_artifact(id, artifact)?).map_err(failed)?;
    let encoded = form_urlencoded::byte_serialize(name.as_bytes())
        .collect::<String>()
        .replace('+', "%20")
        .replace('*', "%2A");
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_LENGTH, file.metadata().map_err(failed)?.len().to_string()),
        (CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{encoded}")),
        (CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".to_owned()),
    ];
    let chunks = futures_util::stream::try_unfold(file, move |file| {
        blocking(move || {
            let mut chunk = Vec::new();
            (&file).take(CHUNK).read_to_end(&mut chunk).map_err(failed)?;
            Ok((!chunk.is_empty()).then_some((chunk, file)))
        })
    });
    Ok((headers, Body::from_stream(chunks)).into_response())
}
