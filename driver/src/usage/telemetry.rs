//! Usage from an agent's OpenTelemetry logs, which it posts to a port on loopback. Nothing else of them is kept.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde_json::{Map, Value};

use super::tally::Tally;

const LARGEST_BODY: usize = 16 << 20;
const MOST_VALUES: usize = 500_000;
const MOST_CONNECTIONS: usize = 16;
const LONGEST_CONNECTION: Duration = Duration::from_secs(10);

/// Serves until the driver exits, and gives the URL. Its path is a secret, since other users can reach the port.
pub fn listen(tally: Arc<Tally>) -> io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let secret = format!("{:016x}", getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?);
    let url = format!("http://{}/{secret}", listener.local_addr()?);
    let (runtime, path) = (sys::runtime()?, Arc::<str>::from(format!("/{secret}/v1/logs")));
    std::thread::Builder::new().spawn(move || runtime.block_on(serve(listener, path, tally)))?;
    Ok(url)
}

async fn serve(listener: TcpListener, path: Arc<str>, tally: Arc<Tally>) -> io::Result<()> {
    let (listener, mut open) = (tokio::net::TcpListener::from_std(listener)?, tokio::task::JoinSet::new());
    loop {
        while open.len() >= MOST_CONNECTIONS {
            open.join_next().await;
        }
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let (path, tally) = (path.clone(), tally.clone());
        let service = service_fn(move |request| receive(request, path.clone(), tally.clone()));
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(socket), service);
        open.spawn(tokio::time::timeout(LONGEST_CONNECTION, connection));
    }
}

/// All is answered as a success, since an agent would complain of anything else, or send it again.
async fn receive(
    request: Request<Incoming>,
    path: Arc<str>,
    tally: Arc<Tally>,
) -> Result<Response<String>, Infallible> {
    let (is_for_logs, mut body) =
        (request.uri().path() == &*path, Limited::new(request.into_body(), LARGEST_BODY));
    if !is_for_logs {
        while let Some(Ok(_)) = body.frame().await {}
    } else if let Ok(body) = body.collect().await {
        records(&body.to_bytes()).iter().for_each(|record| tally.add_record(record, None));
        tally.tell();
    }
    Ok(Response::new("{}".into()))
}

/// Each record's attributes, with `_` for the dots in their names.
fn records(body: &[u8]) -> Vec<Value> {
    fn list<'v>(within: &'v Value, name: &str) -> impl Iterator<Item = &'v Value> + use<'v> {
        within[name].as_array().into_iter().flatten()
    }
    let attribute = |attribute: &Value| {
        let (kind, value) = attribute["value"].as_object()?.iter().next()?;
        // OTLP may write an integer as a string.
        let number =
            value.as_str().filter(|_| kind == "intValue").and_then(|digits| digits.parse::<u64>().ok());
        Some((
            attribute["key"].as_str()?.replace('.', "_"),
            number.map_or_else(|| value.clone(), Value::from),
        ))
    };
    let small = Some(body).filter(|body| board::JsonShape::of(body).values <= MOST_VALUES);
    let logs: Value = small.and_then(|body| serde_json::from_slice(body).ok()).unwrap_or_default();
    let scopes = list(&logs, "resourceLogs").flat_map(|resource| list(resource, "scopeLogs"));
    let records = scopes.flat_map(|scope| list(scope, "logRecords"));
    records
        .map(|record| list(record, "attributes").filter_map(attribute).collect::<Map<_, _>>().into())
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #[test]
        fn count_is_read_as_a_number_or_a_string_and_a_cut_body_gives_nothing(count: u64, quoted: bool, cut in 1..60_usize) {
            let value = if quoted { json!(count.to_string()) } else { json!(count) };
            let attributes = json!([{ "key": "input.tokens", "value": { "intValue": value } }, { "key": 1 }]);
            let body = json!({ "resourceLogs": [{ "scopeLogs": [{ "logRecords": [{ "attributes": attributes }] }] }] }).to_string();
            prop_assert_eq!(records(body.as_bytes()), [json!({ "input_tokens": count })]);
            prop_assert!(records(&body.as_bytes()[..body.len() - cut]).is_empty());
        }
    }
}
