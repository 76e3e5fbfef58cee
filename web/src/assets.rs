//! The dashboard's files, which are built into the binary.

use std::borrow::Cow;
use std::path::{Component, Path};

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use board::{Code, Result, text};

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub fn serve(name: &str) -> Result<Response> {
    let built_in =
        || FILES.iter().find(|(known, _)| *known == name).map(|&(_, content)| Cow::Borrowed(content));
    let Some(content) = as_edited(name).map(Cow::Owned).or_else(built_in) else {
        return Code::NoSuchRoute.fail(format!("the dashboard has no file {}", text::quote(name)));
    };
    let kind = match name.rsplit('.').next().unwrap_or_default() {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "js" | "mjs" => "text/javascript; charset=utf-8",
        "json" => "application/json",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "ico" => "image/x-icon",
        "woff2" => "font/woff2",
        _ => "application/octet-stream",
    };
    Ok(([(CONTENT_TYPE, kind)], content).into_response())
}

/// A debug build reads the source folder, so that an edit shows without a rebuild.
fn as_edited(name: &str) -> Option<Vec<u8>> {
    let inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    let folder =
        (cfg!(debug_assertions) && inside).then_some(concat!(env!("CARGO_MANIFEST_DIR"), "/assets"))?;
    std::fs::read(Path::new(folder).join(name)).ok()
}
