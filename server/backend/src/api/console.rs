//! The console's files, and the answer to whatever no route takes.

use actix_web::http::header::{ALLOW, CACHE_CONTROL};
use actix_web::http::{Method, StatusCode};
use actix_web::{HttpRequest, HttpResponse, ResponseError};

use super::document;
use super::problem::Problem;

#[derive(rust_embed::Embed)]
#[folder = "../../web/dist"]
#[allow_missing = true]
struct Files;

pub async fn fallback(request: HttpRequest) -> HttpResponse {
    let path = request.path();
    let is_page = !path.starts_with("/api/") || path == "/api/v1/docs";
    let allowed = if is_page { Some("GET, HEAD".into()) } else { document::allowed_methods(path) };
    match allowed {
        Some(_) if is_page && [Method::GET, Method::HEAD].contains(request.method()) => file(path),
        Some(allowed) => {
            let mut response =
                Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("This route takes {allowed}.")).error_response();
            response.headers_mut().insert(ALLOW, allowed.parse().expect("names of methods"));
            response
        }
        None => Problem::not_found("There is no such route. /api/v1/docs lists them.").error_response(),
    }
}

fn file(path: &str) -> HttpResponse {
    // Every view of the console is one page, which reads its own URL.
    let name = match path {
        "/api/v1/docs" => "api.html",
        _ if path.starts_with("/assets/") || path == "/favicon.svg" => &path[1..],
        _ => "index.html",
    };
    let Some(file) = Files::get(name) else {
        let is_built = Files::get("index.html").is_some();
        let detail = if is_built {
            "There is no such file."
        } else {
            "This binary was built without the console: build it with `make`."
        };
        return Problem::not_found(detail).error_response();
    };
    // An asset's name holds a hash of its content.
    let caching = if name.starts_with("assets/") { "public, max-age=31536000, immutable" } else { "no-cache" };
    let body = if name.ends_with(".html") { page_at(path, &file.data).into() } else { file.data.into_owned() };
    HttpResponse::Ok().content_type(file.metadata.mimetype()).insert_header((CACHE_CONTROL, caching)).body(body)
}

/// A page names its files from the root, by a relative path, so that it works under any prefix.
fn page_at(path: &str, html: &[u8]) -> String {
    let to_root = "../".repeat(path.matches('/').count().saturating_sub(1));
    String::from_utf8_lossy(html).replace("=\"./", &format!("=\"./{to_root}"))
}
