use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{Args, Command};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sealtrail_client::{Client, ClientArgs, Error, net, segment};
use serde_json::{Value, json};

use crate::support::{Http, Port, Response, TOKEN, frames, make_certificates};

fn client(url: &str) -> Client {
    ClientArgs::new(url, TOKEN).connect().unwrap().with_patience(Duration::from_millis(1500))
}

/// Fails with each of these in turn, and then succeeds.
fn failing(mut failures: Vec<Response>) -> Http {
    failures.reverse();
    Http::start(move |_| failures.pop().unwrap_or(Response::json(json!(1))))
}

#[test]
fn names_and_values_stay_text_in_paths_and_queries() {
    let server = failing(vec![]);
    let path = format!("/devices/{}", segment("a/b?c #é"));
    assert_eq!(client(&format!("{}/api/v1/", server.url)).get::<u8>(&path, &[("q", "x&y=+"), ("n", "2")]).unwrap(), 1);
    let request = &server.requests()[0];
    assert_eq!(request.target, "/api/v1/devices/a%2Fb%3Fc%20%23%C3%A9?q=x%26y%3D%2B&n=2");
    assert_eq!(request.headers["authorization"], format!("Bearer {TOKEN}"));
}

#[test]
fn a_problem_gives_its_status_its_detail_and_what_to_do() {
    let server = failing(vec![Response::problem(401, &format!("{TOKEN} has expired.\x1b[2J"))]);
    let error = client(&server.url).delete("tokens/1").unwrap_err();
    assert_eq!(error.status(), Some(401));
    assert!(
        error.to_string().starts_with(r"[hidden] has expired.\x1b[2J (401 Refused). Set SEALTRAIL_TOKEN"),
        "{error}"
    );
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn an_absent_backend_and_a_foreign_reply_are_told_apart() {
    let port = Port::reserve();
    let start = Instant::now();
    assert!(matches!(client(&port.url("http")).get::<Value>("devices", &[]), Err(Error::Unreachable { .. })));
    assert!(start.elapsed() >= Duration::from_millis(1400));

    let server = failing(vec![Response::new(200, "<html>Sign in to this network</html>")]);
    assert!(matches!(client(&server.url).get::<Value>("devices", &[]), Err(Error::Unreadable { .. })));
}

#[test]
fn a_retry_waits_as_long_as_it_is_asked_to_or_not_at_all() {
    let server = failing(vec![Response::problem(429, "Slow down.").with("Retry-After", "1")]);
    assert_eq!(client(&server.url).get::<u8>("devices", &[]).unwrap(), 1);
    assert!(server.requests()[1].at - server.requests()[0].at >= Duration::from_secs(1));

    let server = failing(vec![Response::problem(429, "Slow down.").with("Retry-After", "600")]);
    let error = client(&server.url).get::<u8>("devices", &[]).unwrap_err();
    assert_eq!((error.retry_after(), server.requests().len()), (Some(Duration::from_secs(600)), 1));
}

#[test]
fn a_post_that_may_have_taken_effect_is_repeated_only_on_request() {
    let server = failing(vec![Response::new(502, ""), Response::new(502, "")]);
    assert_eq!(client(&server.url).post::<u8>("tokens", &json!({})).unwrap_err().status(), Some(502));
    assert_eq!(client(&server.url).idempotent().post::<u8>("tokens", &json!({ "a": 1 })).unwrap(), 1);
    assert_eq!(server.requests()[2].body, br#"{"a":1}"#);
}

#[test]
fn the_token_follows_neither_a_redirect_nor_a_link_to_another_server() {
    let other = failing(vec![]);
    let link = format!(r#"</api/v1/old>; rel="prev", <{}/api/v1/events?cursor=7>; rel="next""#, other.url);
    let moved = Response::new(307, "").with("Location", &other.url);
    let server = failing(vec![moved, Response::json(json!(0)).with("Link", &link)]);
    let client = client(&server.url);
    assert_eq!(client.get::<u8>("events", &[]).unwrap_err().status(), Some(307));
    client.get_page::<u8>(&client.get_page::<u8>("events", &[]).unwrap().next.unwrap(), &[]).unwrap();
    assert_eq!(server.requests()[2].target, "/api/v1/events?cursor=7");
    assert!(other.requests().is_empty());
}

#[test]
fn a_download_is_streamed_whole() {
    let bytes: Vec<u8> = (0..12_000_000_u32).map(|at| at as u8).collect();
    let server = failing(vec![Response::new(503, ""), Response::new(200, bytes.clone())]);
    let mut out = Vec::new();
    assert_eq!(client(&server.url).download("exports/1", &[], &mut out).unwrap(), 12_000_000);
    assert!(out == bytes);
}

#[test]
fn a_reply_that_leaves_frames_unaccounted_for_is_no_success() {
    let server = failing(vec![Response::json(json!({ "accepted": 2, "duplicates": 0, "damaged": 1, "refused": [] }))]);
    let error = client(&server.url).post_frames(&frames(1, 0..3).concat()).unwrap_err();
    assert!(error.to_string().contains("2 of the 3 frames"), "{error}");
}

#[test]
fn wrong_settings_are_named_and_no_secret_is_shown() {
    for (url, token, expected) in [
        ("", TOKEN, "SEALTRAIL_URL is not set"),
        ("127.0.0.1:1", TOKEN, "must look like"),
        ("ftp://127.0.0.1", TOKEN, "must look like"),
        ("http://127.0.0.1:99999", TOKEN, "port"),
        ("http://me:hunter2@127.0.0.1", TOKEN, "no user name or password"),
        ("http://127.0.0.1", " ", "SEALTRAIL_TOKEN is not set"),
        ("http://127.0.0.1", "hunter2\r\nx: y", "one word"),
    ] {
        let error = ClientArgs::new(url, token).connect().unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{url}: {error}");
    }
    let args = ClientArgs::new("http://127.0.0.1", TOKEN);
    assert!(!format!("{args:?} {:?}", args.connect().unwrap()).contains(TOKEN));
    let command = ClientArgs::augment_args(Command::new("test"));
    assert!(command.get_arguments().find(|arg| arg.get_long() == Some("token")).unwrap().is_hide_env_values_set());
}

#[test]
fn tls_trusts_the_named_root_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::reserve();
    make_certificates(folder.path());
    let chain = vec![CertificateDer::from_pem_file(folder.path().join("server.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(folder.path().join("server.key")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(net::provider()).with_safe_default_protocol_versions();
    let config = Arc::new(config.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap());
    let listener = port.listen();
    std::thread::spawn(move || {
        for socket in listener.incoming() {
            let session = rustls::ServerConnection::new(config.clone()).unwrap();
            let mut stream = rustls::StreamOwned::new(session, socket.unwrap());
            if BufReader::new(&mut stream).lines().map_while(Result::ok).any(|line| line.is_empty()) {
                stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 1\r\n\r\n7").unwrap();
            }
        }
    });
    let get = |ca: &str| {
        let args = ClientArgs { ca: Some(folder.path().join(ca)), ..ClientArgs::new(&port.url("https"), TOKEN) };
        args.connect()?.get::<u8>("devices", &[])
    };
    assert_eq!(get("ca.pem").unwrap(), 7);
    assert!(matches!(get("other-ca.pem"), Err(Error::Tls { .. })));
    assert!(get("server.key").unwrap_err().to_string().contains("holds no certificate"));
}
