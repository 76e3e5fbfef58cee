//! The lines of an export: each one JSON object, whose `type` says what its other fields are.

use board::store::{Shelf, damaged};
use board::{
    Artifact, CheckProgress, Code, Event, Name, Result, Run, RunExit, RunId, RunPlace, RunResult, RunUsage,
    Task, TaskId, Teardown, Time, Token, limits, text,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::piece::Piece;
use super::references::Id;
use super::shelves::{self, typed};

/// What a task's line has beside the task and its spec.
#[derive(Serialize, Deserialize)]
struct TaskRest {
    after: Vec<TaskId>,
    body: String,
}

#[derive(Serialize, Deserialize)]
struct ArtifactLine {
    run: RunId,
    name: String,
    path: String,
    #[serde(with = "board::base64_bytes")]
    base64: Vec<u8>,
}

/// What an event's line has beside `kind` and `data`.
#[derive(Deserialize)]
struct EventHead {
    seq: u64,
    at: Time,
    actor: Name,
    task: Option<TaskId>,
    run: Option<RunId>,
    worker: Option<Name>,
}

fn object(part: impl Serialize) -> Result<Map<String, Value>> {
    let mut value = serde_json::to_value(part).map_err(damaged)?;
    value.as_object_mut().map(std::mem::take).ok_or_else(|| damaged("a record is not an object"))
}

/// The line of `piece`. A run's token is left out: an export gets passed around, and a token is a right to write.
pub(super) fn render(piece: &Piece) -> Result<Value> {
    let (kind, parts) = match piece {
        Piece::Task { task, body, after } => {
            let head = json!({ "id": task.id, "title": task.spec.title, "state": task.state });
            let rest = TaskRest { after: after.clone(), body: body.clone() };
            ("task", vec![object(head)?, object(&task.spec)?, object(task)?, object(rest)?])
        }
        Piece::Run(run) => {
            let mut fields = object(run)?;
            fields.shift_remove("token");
            ("run", vec![fields])
        }
        Piece::Artifact { run, artifact: Artifact { name, path, .. }, content } => {
            let line =
                ArtifactLine { run: *run, name: name.clone(), path: path.clone(), base64: content.clone() };
            ("artifact", vec![object(line)?])
        }
        Piece::Event(event) => ("event", vec![object(event)?]),
        Piece::Record(record) => {
            (shelves::line_type(record.shelf).unwrap_or_default(), vec![object(shelves::fields(record)?)?])
        }
    };
    Ok(Value::Object([("type".into(), kind.into())].into_iter().chain(parts.into_iter().flatten()).collect()))
}

/// The piece on a line of this `kind`, and if it is a record, the rows that it needs. A run gets a token made of `random`.
pub(super) fn parse(kind: &str, mut line: Value, random: &dyn Fn() -> u128) -> Result<(Piece, Vec<Id>)> {
    let mut needs = Vec::new();
    let piece = match kind {
        "task" => {
            let TaskRest { after, body } = typed(&line)?;
            limits::BODY.check(body.len())?;
            Piece::Task { task: Box::new(Task { spec: typed(&line)?, ..typed(&line)? }), body, after }
        }
        "run" => {
            line["token"] = "".into();
            // Serde names no field inside a flattened part, so the parts are read by themselves first.
            typed::<RunResult>(&line).and(typed::<RunExit>(&line)).and(typed::<RunPlace>(&line))?;
            typed::<Teardown>(&line).and(typed::<CheckProgress>(&line)).and(typed::<RunUsage>(&line))?;
            let run: Run = typed(&line)?;
            Piece::Run(Box::new(Run { token: Token::new(run.id, random()), ..run }))
        }
        "artifact" => {
            let ArtifactLine { run, name, path, base64: content } = typed(&line)?;
            limits::ARTIFACT.check(content.len())?;
            Piece::Artifact { run, artifact: Artifact { name, path, size: content.len() as u64 }, content }
        }
        "event" => {
            let EventHead { seq, at, actor, task, run, worker } = typed(&line)?;
            Piece::Event(Box::new(Event { seq, at, actor, task, run, worker, data: typed(&line)? }))
        }
        other => {
            let Some(&shelf) = Shelf::ALL.iter().find(|&&shelf| shelves::line_type(shelf) == Some(other))
            else {
                return Code::InvalidInput.fail(format!("no line has the type {}", text::quote(other)));
            };
            let record;
            (record, needs) = shelves::parse(shelf, &line)?;
            Piece::Record(record)
        }
    };
    match dropped_field(&line, &render(&piece)?) {
        Some(field) => {
            Code::InvalidInput.fail(format!("{} is not a field of this `{kind}`", text::quote(field)))
        }
        None => Ok((piece, needs)),
    }
}

/// A field that says something in `given`, and that reading it has lost.
fn dropped_field<'a>(given: &'a Value, kept: &Value) -> Option<&'a str> {
    let nothing = [Value::Null, json!(false), json!(""), json!([]), json!({})];
    given.as_object()?.iter().find_map(|(name, value)| match kept.get(name) {
        Some(kept) => dropped_field(value, kept),
        None => (!nothing.contains(value)).then_some(name.as_str()),
    })
}
