//! Webhooks and Splunk's collector, and what all sinks share: the cursor and the back-off.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sealtrail_api::event::Body;
use sealtrail_api::event::Change;
use sealtrail_siem::Format;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{MemoryFeed, SECRET, Sink, faults};
use crate::samples::{default_events, entry, finding, lines, numbered};
use crate::support::{Http, Port, Request, Response, wait_until};

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("secret"), format!("{SECRET}\n")).unwrap();
    folder
}

/// The sink is named after its type.
fn table(sink_type: &str, url: &str, more: &str) -> String {
    format!("[[sinks]]\nname='{sink_type}'\ntype='{sink_type}'\nurl='{url}'\nsecret_file='secret'\n{more}")
}

fn accepting() -> Http {
    Http::start(|_| Response::json(json!({ "text": "Success", "code": 0 })))
}

fn documents(request: &Request) -> Vec<Value> {
    serde_json::Deserializer::from_slice(&request.body).into_iter().map(Result::unwrap).collect()
}

fn ids(receiver: &Http) -> Vec<String> {
    receiver.requests().iter().map(|request| request.headers["webhook-id"].replace("-19b54a1f3c8", "")).collect()
}

#[test]
fn a_webhook_gets_each_event_once_with_a_signature_that_the_standard_library_accepts() {
    let folder = folder();
    let receiver = accepting();
    let sent = default_events();
    let feed = MemoryFeed::of(&sent);
    let _sink = Sink::start(&table("webhook", &format!("{}/in?a=b", receiver.url), ""), folder.path(), &feed);
    feed.await_delivery("webhook");
    let mut checks = Vec::new();
    assert_eq!(receiver.requests().len(), sent.len());
    for (request, event) in receiver.requests().into_iter().zip(&sent) {
        let body = String::from_utf8(request.body).unwrap();
        assert!(body == Format::Json.render(event) && request.headers["webhook-id"] == event.id);
        assert_eq!(request.target, "/in?a=b");
        checks.push(json!({ "secret": SECRET, "headers": request.headers, "body": body }));
    }
    assert_eq!(faults("webhook", &json!(checks)), "");
    checks[0]["body"] = json!("{}");
    assert_eq!(faults("webhook", &json!(checks)), "No matching signature found");
}

#[test]
fn a_sink_resumes_at_its_cursor_and_repeats_an_id_only_when_the_cursor_was_lost() {
    let folder = folder();
    let receiver = accepting();
    let feed = MemoryFeed::of(&lines(2));
    let start = || Sink::start(&table("webhook", &receiver.url, ""), folder.path(), &feed);
    let sink = start();
    feed.await_delivery("webhook");
    drop(sink);
    feed.database().events = lines(3);
    feed.database().loses_cursors = true;
    start().await_log("cannot store the cursor", 1);
    feed.database().loses_cursors = false;
    let _sink = start();
    feed.await_delivery("webhook");
    let mut ids = ids(&receiver);
    assert_eq!(ids[..4], ["0", "2", "4", "4"]);
    ids.dedup();
    assert_eq!(ids, ["0", "2", "4"]);
}

#[test]
fn a_failing_receiver_is_tried_ever_more_slowly_from_the_event_that_failed() {
    let mut statuses = [200, 500, 404, 307, 503, 429].into_iter();
    let receiver = Http::start(move |request| match statuses.next().unwrap_or(200) {
        429 => Response::new(429, "").with("Retry-After", "3"),
        status => Response::new(status, format!("{} with {SECRET}\n\x1b[2J", request.target)),
    });
    let folder = folder();
    let feed = MemoryFeed::of(&lines(3));
    let sink =
        Sink::start(&table("webhook", &format!("{}/hunter2?key=hunter3", receiver.url), ""), folder.path(), &feed);
    feed.await_delivery("webhook");
    assert_eq!(ids(&receiver), ["0", "2", "2", "2", "2", "2", "2", "4"]);
    let requests = receiver.requests();
    for (pair, least) in requests[1..].windows(2).zip([75, 150, 300, 600, 3000]) {
        assert!(pair[1].at - pair[0].at >= Duration::from_millis(least));
    }
    let log = sink.log();
    assert!(log.contains("answered 404") && !log.contains("hunter") && !log.contains(SECRET) && !log.contains('\x1b'));
}

#[test]
fn a_dead_sink_and_a_hung_one_delay_no_other() {
    let folder = folder();
    let feed = MemoryFeed::of(&lines(1200));
    let receiver = accepting();
    let dead = Port::reserve();
    let hung = Port::reserve();
    let listener = hung.listen();
    let _dead = Sink::start(&table("webhook", &dead.url("http"), ""), folder.path(), &feed);
    let hung_table = table("webhook", &hung.url("http"), "").replace("name='webhook'", "name='hung'");
    let hung_sink = Sink::start(&hung_table, folder.path(), &feed);
    let unanswered = listener.accept().unwrap();
    let _live = Sink::start(&table("splunk_hec", &receiver.url, ""), folder.path(), &feed);
    feed.await_delivery("splunk_hec");
    assert_eq!((hung_sink.log(), feed.cursor("hung"), feed.cursor("webhook")), (String::new(), None, None));
    drop((listener, unanswered));
}

#[test]
fn a_filter_sends_only_its_types_and_a_batch_is_a_page() {
    let bodies =
        (0..7).map(|at| if at % 2 == 0 { Body::Entry(entry(at, b"")) } else { finding("fork", Change::Opened) });
    let folder = folder();
    let receiver = accepting();
    let feed = MemoryFeed::of(&numbered(bodies));
    let _sink = Sink::start(&table("webhook", &receiver.url, "events=['finding']\nbatch=2"), folder.path(), &feed);
    feed.await_delivery("webhook");
    assert_eq!(ids(&receiver), ["2_6", "10_10"]);
    assert_eq!(documents(&receiver.requests()[1])[0][0]["position"], 10);
}

#[test]
fn a_payload_that_a_receiver_finds_too_large_is_cut_and_holds_up_no_finding() {
    let receiver = Http::start(|request| Response::new(if request.body.len() > 10_000 { 413 } else { 200 }, ""));
    let long = Body::Entry(entry(1, &[b'x'; 60_000]));
    let sent = numbered([Body::Entry(entry(0, b"short")), long, finding("fork", Change::Opened)]);
    let folder = folder();
    let feed = MemoryFeed::of(&sent);
    let _sink = Sink::start(&table("webhook", &receiver.url, "batch=100\nformat='ndjson'"), folder.path(), &feed);
    feed.await_delivery("webhook");
    let taken: Vec<_> = receiver.requests().iter().filter(|it| it.body.len() <= 10_000).flat_map(documents).collect();
    assert_eq!(taken.len(), 3);
    assert!(taken[0]["payload"] == "short" && taken[1]["payload_cut_from"] == 60_000 && taken[2]["kind"] == "fork");
}

#[test]
fn the_collector_gets_each_event_in_an_envelope_of_its_own() {
    for format in [Format::Json, Format::Cef] {
        let folder = folder();
        let collector = accepting();
        let sent = default_events();
        let feed = MemoryFeed::of(&sent);
        let more = format!("index='a\"b'\nformat='{format}'");
        let url = format!("{}/services/collector/event", collector.url);
        let _sink = Sink::start(&table("splunk_hec", &url, &more), folder.path(), &feed);
        feed.await_delivery("splunk_hec");
        let requests = collector.requests();
        assert!(requests.iter().all(|it| it.target == "/services/collector/event" && it.body.len() < 1_000_000));
        assert_eq!(requests[0].headers["authorization"], format!("Splunk {SECRET}"));
        let envelopes: Vec<_> = requests.iter().flat_map(documents).collect();
        assert_eq!(envelopes.len(), sent.len());
        for (envelope, event) in envelopes.iter().zip(&sent) {
            let line = format.render(event);
            assert!(envelope["event"] == serde_json::from_str(&line).unwrap_or(json!(line)));
            assert!(envelope["time"] == 1_766_651_458.004 && envelope["index"] == "a\"b");
            assert_eq!(envelope["sourcetype"], format!("sealtrail:{format}"));
        }
        assert_eq!(envelopes[0]["host"], "pump");
    }
}

#[test]
fn with_indexer_acknowledgement_the_cursor_waits_for_the_indexer() {
    let indexed = Arc::<AtomicBool>::default();
    let flag = indexed.clone();
    let collector = Http::start(move |request| match &*request.target {
        "/services/collector/ack" => Response::json(json!({ "acks": { "5": flag.load(Ordering::Relaxed) } })),
        _ => Response::json(json!({ "text": "Success", "code": 0, "ackId": 5 })),
    });
    let folder = folder();
    let feed = MemoryFeed::of(&lines(3));
    let _sink = Sink::start(&table("splunk_hec", &collector.url, ""), folder.path(), &feed);
    wait_until("it has asked twice", || collector.requests().len() >= 3);
    assert_eq!(feed.cursor("splunk_hec"), None);
    indexed.store(true, Ordering::Relaxed);
    feed.await_delivery("splunk_hec");
    let requests = collector.requests();
    assert_eq!(documents(&requests[1]), [json!({ "acks": [5] })]);
    let channel = &requests[0].headers["x-splunk-request-channel"];
    assert!(channel.len() == 36 && requests[1].headers["x-splunk-request-channel"] == *channel);
}

#[test]
fn a_login_page_is_no_delivery_and_a_replaced_token_is_picked_up() {
    let collector = Http::start(|request| match &*request.headers["authorization"] {
        "Splunk new" => Response::json(json!({ "text": "Success", "code": 0 })),
        _ => Response::new(200, "<html>Sign in</html>"),
    });
    let folder = folder();
    let feed = MemoryFeed::of(&lines(3));
    let sink = Sink::start(&table("splunk_hec", &collector.url, ""), folder.path(), &feed);
    sink.await_log("no collector's reply", 1);
    assert_eq!(feed.cursor("splunk_hec"), None);
    fs::write(folder.path().join("secret"), "new").unwrap();
    feed.await_delivery("splunk_hec");
}

#[test]
fn a_batch_keeps_its_id_and_its_events_across_retries_and_restarts() {
    let is_back = Arc::<AtomicBool>::default();
    let flag = is_back.clone();
    let receiver = Http::start(move |_| Response::new(if flag.load(Ordering::Relaxed) { 200 } else { 500 }, ""));
    let folder = folder();
    let feed = MemoryFeed::of(&lines(2));
    let start = || Sink::start(&table("webhook", &receiver.url, "batch=10"), folder.path(), &feed);
    start().await_log("answered 500", 1);
    feed.database().events = lines(4);
    is_back.store(true, Ordering::Relaxed);
    let _sink = start();
    feed.await_delivery("webhook");

    let mut ids = ids(&receiver);
    assert_eq!(ids[..2], ["0_2", "0_2"]);
    ids.dedup();
    assert_eq!(ids, ["0_2", "4_6"]);
}

#[test]
fn a_collector_that_warns_of_its_queue_has_taken_the_events_and_gets_its_balancers_cookie_back() {
    for code in [24, 25] {
        let collector = Http::start(move |request| match &*request.target {
            "/services/collector/ack" => {
                let is_same_indexer = request.headers.get("cookie").is_some_and(|cookie| cookie == "AWSALB=two");
                Response::json(json!({ "acks": { "5": is_same_indexer } }))
            }
            _ => Response::json(json!({ "code": code, "ackId": 5 })).with("Set-Cookie", "AWSALB=two; Path=/"),
        });
        let folder = folder();
        let feed = MemoryFeed::of(&lines(3));
        let _sink = Sink::start(&table("splunk_hec", &collector.url, ""), folder.path(), &feed);
        feed.await_delivery("splunk_hec");

        assert_eq!(collector.requests().len(), 2);
        let last = documents(&collector.requests()[0]).remove(2);
        assert_eq!(last["fields"]["entry_index"], last["event"]["index"].to_string());
    }
}
