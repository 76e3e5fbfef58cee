//! An operation as an endpoint: from a request's path, query and body to its input, and from its output to an answer.

use std::fs::File;
use std::io::Read;

use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use ops::api::{Entry, Field, Kind, Route};
use ops::board::{Code, Error, Result, limits, text};
use serde_json::{Map, Value};

use crate::boards::blocking;
use crate::reply::json;

pub const PREFIX: &str = "/api/v1";
const CHUNK: u64 = 64 * 1024;

pub struct Endpoint {
    pub entry: &'static Entry,
    pub route: Route,
    pub in_path: Vec<Field>,
    /// In the query of a `GET`, and otherwise in the body.
    pub others: Vec<Field>,
}

impl Endpoint {
    pub fn all() -> impl Iterator<Item = Self> {
        ops::operations::ALL.iter().filter_map(|entry| {
            let (route, mut in_path) = (entry.declared.route?, entry.fields());
            let others = in_path.split_off(route.path.matches('{').count());
            Some(Self { entry, route, in_path, others })
        })
    }

    pub fn has_a_body(&self) -> bool {
        self.route.method != "GET"
    }

    pub fn in_query(&self) -> &[Field] {
        if self.has_a_body() { &[] } else { &self.others }
    }

    /// The fields that a body must not have.
    pub fn not_in_body(&self) -> impl Iterator<Item = &str> {
        self.in_path.iter().map(|field| field.name.as_str()).chain(self.route.without.iter().copied())
    }

    pub fn status(&self) -> StatusCode {
        if self.route.creates { StatusCode::CREATED } else { StatusCode::OK }
    }

    /// The whole input, from the `parameters` of the path and the query, and the body. No body is an empty object.
    pub fn input(&self, parameters: Map<String, Value>, body: &[u8]) -> Result<Value> {
        let given = str::from_utf8(body)
            .map_err(|error| Code::InvalidInput.error(format!("the body is not UTF-8: {error}")))?;
        limits::HTTP_VALUES.check(ops::board::JsonShape::of(body).values)?;
        let mut input: Value = serde_json::from_str(if given.trim().is_empty() { "{}" } else { given })
            .map_err(|error| {
                let too_deep = ops::profiles::file::check_nesting(given).err();
                too_deep.unwrap_or_else(|| {
                    Code::InvalidInput.error(format!("the body is not valid JSON: {error}"))
                })
            })?;
        self.refuse_keys_not_for_the_body(&input)?;
        if let Some(data) =
            self.others.iter().find(|field| field.kind == Kind::Data && input.get(&field.name).is_some())
        {
            ops::input::check_numbers(given, &input)
                .map_err(|error| error.code.error(format!("`{}` {error}", data.name)))?;
        }
        match input.as_object_mut() {
            Some(fields) => fields.extend(parameters),
            None if parameters.is_empty() => {}
            None => return Code::InvalidInput.fail("expected a JSON object"),
        }
        Ok(input)
    }

    /// Serde would take these, or name them among the keys that it knows.
    fn refuse_keys_not_for_the_body(&self, body: &Value) -> Result<()> {
        let is_barred = |name: &str| self.not_in_body().any(|barred| barred == name);
        let known: Vec<&str> =
            self.others.iter().map(|field| &*field.name).filter(|name| !is_barred(name)).collect();
        // A draft has aliases, which only serde knows.
        let is_exact = self.route.method == "POST" && self.not_in_body().next().is_some();
        let mut keys = body.as_object().into_iter().flat_map(Map::keys);
        let Some(key) = keys.find(|key| is_barred(key) || (is_exact && !known.contains(&key.as_str())))
        else {
            return Ok(());
        };
        let hint = if known.is_empty() { "this route takes none".into() } else { text::suggest(key, known) };
        Code::InvalidInput.fail(format!("unknown key {}; {hint}", text::quote(key)))
    }

    pub fn answer(&self, output: &Value) -> Result<Response> {
        let answer = if self.route.downloads { download(output) } else { json(output) };
        answer.map(|answer| (self.status(), answer).into_response())
    }
}

/// The parameters of a query. A blank one counts as left out, and a list's may be repeated or hold commas.
pub fn read_query(uri: &Uri, known: &[Field]) -> Result<Map<String, Value>> {
    let mut read = Map::new();
    for (name, given) in form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes())
        .filter(|(_, given)| !given.is_empty())
    {
        let Some(field) = known.iter().find(|field| field.name == name) else {
            let hint = match known {
                [] => "this route takes none".into(),
                _ => text::suggest(&name, known.iter().map(|field| field.name.as_str())),
            };
            return Code::InvalidInput.fail(format!("unknown parameter {}; {hint}", text::quote(&name)));
        };
        match read.entry(name).or_insert(Value::Array(Vec::new())) {
            Value::Array(items) if field.many => items.extend(given.split(',').map(Value::from)),
            value => *value = field.read(&given)?,
        }
    }
    Ok(read)
}

/// Always a download of no particular type, since a page from a worker must never run as one of ours.
fn download(copy: &Value) -> Result<Response> {
    let failed = |error| Error::io("read an artifact", error);
    let [path, name] = ["path", "name"].map(|field| copy[field].as_str().unwrap_or_default());
    let file = File::open(path).map_err(failed)?;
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
