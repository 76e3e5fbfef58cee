//! Which function answers which request, and what every request passes on its way there.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};
use ops::api::{Access, Callers};
use ops::board::{Caller, Code, Remedy, Safeguards, advice, text};
use ops::operations::{Block, Comment};
use ops::{Client, Operation};

use crate::boards::{Lane, admit, blocking};
use crate::endpoint::{Endpoint, PREFIX, read_query};
use crate::guard::{Trust, header};
use crate::reply::{Refusal, json};
use crate::shared::Shared;
use crate::{assets, openapi, stream};
use axum::http::header::WWW_AUTHENTICATE;

/// On every response. Even if a user's text did become markup, it could neither run nor call out.
const SECURITY_HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cache-control", "no-store"),
];

type Outcome = Result<Response, Refusal>;

pub fn build(shared: Arc<Shared>) -> Router {
    let mut router = Router::new()
        .route("/", get(front_page))
        .route("/assets/{*name}", get(asset))
        .route("/healthz", get(health))
        .route("/metrics", get(metrics))
        .route(&format!("{PREFIX}/openapi.json"), get(document))
        .route(&format!("{PREFIX}/events/stream"), get(events));
    for endpoint in Endpoint::all().map(Arc::new) {
        let method = endpoint.route.method.parse::<Method>().ok();
        let method = method.and_then(|method| MethodFilter::try_from(method).ok());
        let path = format!("{PREFIX}{}", endpoint.route.path);
        let handle =
            move |State(shared): State<Arc<Shared>>, request: Request| answer(shared, endpoint, request);
        router = router.route(&path, on(method.expect("routes have only standard methods"), handle));
    }
    router
        .fallback(async |State(shared): State<Arc<Shared>>, request: Request| {
            no_such_route(shared, request, StatusCode::NOT_FOUND).await
        })
        .method_not_allowed_fallback(async |State(shared): State<Arc<Shared>>, request: Request| {
            no_such_route(shared, request, StatusCode::METHOD_NOT_ALLOWED).await
        })
        .layer(from_fn_with_state(shared.clone(), check_and_secure))
        .with_state(shared)
}

async fn check_and_secure(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let mut response = match shared.guard.check_origin(&head) {
        Ok(()) => next.run(Request::from_parts(head, body)).await,
        Err(error) => Refusal::from(error).into_response(),
    };
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// The page's script keeps a token that is in the URL, and takes it out of the address bar.
async fn front_page(State(shared): State<Arc<Shared>>, uri: Uri) -> Outcome {
    let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let mut tokens = query.filter(|(name, _)| name == "token");
    if !tokens.all(|(_, token)| shared.guard.is_token(&token)) {
        return Ok((
            StatusCode::UNAUTHORIZED,
            [(WWW_AUTHENTICATE, "Bearer")],
            assets::serve("wrong-token.html")?,
        )
            .into_response());
    }
    Ok(assets::serve("index.html")?)
}

async fn asset(uri: Uri) -> Outcome {
    Ok(assets::serve(uri.path().trim_start_matches("/assets/"))?)
}

/// The caller, once its token is known to be good. That is before any of its body is read.
async fn identify(shared: &Shared, head: &Parts) -> Result<Caller, Refusal> {
    let caller = shared.guard.caller(&head.headers)?;
    if let Caller::Run(_) = caller {
        let (caller, writing) = (caller.clone(), !head.method.is_safe());
        shared.boards.retrying(Lane::Read, true, move |client| admit(client, &caller, writing)).await?;
    }
    head.extensions.get().into_iter().for_each(Trust::grant);
    Ok(caller)
}

async fn no_such_route(shared: Arc<Shared>, request: Request, status: StatusCode) -> Outcome {
    let (head, _) = request.into_parts();
    identify(&shared, &head).await?;
    let asked = text::quote(&format!("{} {}", head.method, head.uri.path()));
    let message = format!("there is no route {asked}; /api/v1/openapi.json lists them all");
    Err(Refusal(status, Code::NoSuchRoute.error(message)))
}

async fn answer(shared: Arc<Shared>, endpoint: Arc<Endpoint>, request: Request) -> Outcome {
    let (mut head, body) = request.into_parts();
    let caller = identify(&shared, &head).await?;
    let mut parameters = read_query(&head.uri, endpoint.in_query())?;
    let in_path = RawPathParams::from_request_parts(&mut head, &()).await;
    let in_path =
        in_path.map_err(|error| Code::InvalidInput.error(format!("the path is malformed: {error}")))?;
    for (field, (_, given)) in endpoint.in_path.iter().zip(&in_path) {
        parameters.insert(field.name.clone(), field.read(given)?);
    }
    let safeguards = safeguards(&head)?;
    let received =
        Arc::new(shared.bodies.receive(if endpoint.has_a_body() { body } else { Body::empty() }).await?);
    let declared = endpoint.entry.declared;
    // The board would refuse these too, but only once the input had been found good.
    match (&caller, declared.callers) {
        (Caller::Operator, Callers::Runs) => Code::NoIdentity.fail(Remedy::NameRun)?,
        (Caller::Operator, Callers::Agents | Callers::AgentsAndRuns) => {
            Code::NoIdentity.fail(Remedy::NameAgent)?
        }
        _ => {}
    }
    let lane = if declared.access == Access::Reads { Lane::Read } else { Lane::Write };
    let for_a_run = match caller {
        Caller::Run(_) => true,
        // One that names the task of its own run speaks for that run.
        Caller::Agent(_) => {
            declared.callers == Callers::Runs
                || [Comment::DECLARED.name, Block::DECLARED.name].contains(&declared.name)
        }
        Caller::Operator => false,
    };
    let work = move |client: &mut Client| {
        // All of it moves here, so that its share of memory is held until the work is done.
        let received = received;
        client.serve(caller, safeguards);
        endpoint.answer(&endpoint.entry.call(client, endpoint.input(parameters, &received.bytes)?)?)
    };
    Ok(shared.boards.retrying(lane, for_a_run, work).await?)
}

fn safeguards(head: &Parts) -> Result<Safeguards, Refusal> {
    let lists = head
        .headers
        .get_all("drover-if-unchanged")
        .iter()
        .map(|list| String::from_utf8_lossy(list.as_bytes()));
    let seen = lists.flat_map(|list| list.split(',').map(str::parse).collect::<Vec<_>>());
    let seen =
        seen.collect::<ops::board::Result<_>>().map_err(|error| error.within("Drover-If-Unchanged"))?;
    Ok(Safeguards { key: header(&head.headers, "idempotency-key").map(str::to_owned), seen })
}

async fn metrics(State(shared): State<Arc<Shared>>, head: Parts) -> Outcome {
    identify(&shared, &head).await?;
    read_query(&head.uri, &[])?;
    Ok(shared.metrics.scrape(&shared.boards, &head.headers).await?)
}

async fn document(State(shared): State<Arc<Shared>>, head: Parts) -> Outcome {
    identify(&shared, &head).await?;
    read_query(&head.uri, &[])?;
    Ok(json(&openapi::document())?)
}

async fn events(State(shared): State<Arc<Shared>>, head: Parts) -> Outcome {
    let caller = identify(&shared, &head).await?;
    stream::open(shared.streams.clone(), shared.boards.clone(), caller, &head).await
}

/// It needs no token, so it tells no more than this. Nor does it need the board, which may be what is stuck.
async fn health(State(shared): State<Arc<Shared>>) -> Outcome {
    let daemon = blocking(move || ops::home::find_daemon(&shared.home)).await;
    let trouble = match daemon {
        Err(_) => "the daemon cannot be seen",
        Ok(daemon) if daemon.pid.is_none() => "the daemon is not running",
        Ok(daemon) if matches!(daemon.health, ops::dispatcher::why::DaemonHealth::Stalled { .. }) => {
            "the daemon is stalled"
        }
        Ok(_) => return Ok(json(&serde_json::json!({ "status": "ok" }))?),
    };
    Err(Code::DaemonFailed.error(advice!("{trouble}; see `{}`", Remedy::ReadStatus)).into())
}
