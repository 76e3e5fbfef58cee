//! The dashboard's files, which are built into the binary.

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use ops::board::{Code, Result, text};

/// A debug build reads the source folder, so that an edit shows without a rebuild.
#[derive(rust_embed::Embed)]
#[folder = "assets"]
struct Files;

pub fn serve(name: &str) -> Result<Response> {
    let Some(file) = Files::get(name) else {
        return Code::NoSuchRoute.fail(format!("the dashboard has no file {}", text::quote(name)));
    };
    let kind = match name.rsplit('.').next().unwrap_or_default() {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "application/octet-stream",
    };
    Ok(([(CONTENT_TYPE, kind)], file.data).into_response())
}
