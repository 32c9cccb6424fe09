//! The page's files, which are part of the program.

use axum::{
    Router,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get},
};
use include_dir::{Dir, DirEntry, File, include_dir};

use crate::{model::sha256, service::Service};

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/web/page");

/// Only the page's own files run, and no script can turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub fn routes() -> Router<Service> {
    add(Router::new(), &PAGE)
}

fn add(router: Router<Service>, folder: &'static Dir) -> Router<Service> {
    folder.entries().iter().fold(router, |router, entry| match entry {
        DirEntry::Dir(folder) => add(router, folder),
        DirEntry::File(file) if file.path() == "index.html" => router.route("/", route(file)),
        DirEntry::File(file) => {
            router.route(&format!("/page/{}", file.path().display()), route(file))
        }
    })
}

fn route(file: &'static File) -> MethodRouter<Service> {
    get(async move |headers: HeaderMap| reply(file, &headers))
}

/// A browser checks each file at each load, so it never mixes two versions of the page.
fn reply(file: &'static File, request: &HeaderMap) -> Response {
    let tag = format!("\"{}\"", hex::encode(&sha256(file.contents())[..8]));
    let media_type = match file.path().extension().and_then(|extension| extension.to_str()) {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::ETAG, &tag),
        (header::CACHE_CONTROL, "no-cache"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    if request.get(header::IF_NONE_MATCH).is_some_and(|seen| *seen == tag) {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, file.contents()).into_response()
    }
}
