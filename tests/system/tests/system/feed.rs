//! The feed of events.

use std::collections::BTreeSet;

use sealtrail_protocol::registration::Profile;
use sealtrail_stack::{Stack, signal, wait_for};
use serde_json::Value;

use crate::{http, short_epochs};

#[test]
fn a_reader_loses_nothing_and_sees_nothing_twice_under_writers_slow_transactions_and_a_restart() {
    let stack = Stack::start();
    let mut devices =
        stack.models((0..4).map(|n| Profile { name: format!("d{n}"), ..Profile::default() }), short_epochs());
    let (_second, second_url) = stack.serve(&[]);
    // Each commit of verdicts lingers after it has taken its positions.
    stack.sql(
        "CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(random() / 10); RETURN NULL; END $$;
         CREATE TRIGGER linger AFTER INSERT ON runs EXECUTE FUNCTION linger();
         CREATE TRIGGER linger AFTER INSERT ON packs EXECUTE FUNCTION linger();",
    );
    let mut seen = Vec::new();
    let mut next = "/events?limit=37&with_actions=true".to_owned();
    std::thread::scope(|scope| {
        for (device, url) in devices.iter_mut().zip([&stack.env["SEALTRAIL_URL"], &second_url].into_iter().cycle()) {
            let stack = &stack;
            let log = device.log(300);
            scope.spawn(move || {
                log.chunks(20).for_each(|part| _ = stack.pipe(&["send", "--url", url], &device.frames(part)).expect(0))
            });
        }
        let mut killed = false;
        wait_for("1,200 entries", || {
            while let Some(page) =
                stack.client.get_page::<Vec<Value>>(&next, &[]).ok().filter(|page| !page.body.is_empty())
            {
                seen.extend(page.body);
                next = page.next.unwrap();
            }
            if seen.len() > 300 && !std::mem::replace(&mut killed, true) {
                signal(stack.pid("backend.pid"), "SIGKILL");
            }
            (seen.iter().filter(|event| event["type"] == "entry").count() >= 1200).then_some(())
        });
    });
    assert!(seen.iter().zip(0..).all(|(event, position)| event["position"] == position));
    let entries: Vec<_> = seen
        .iter()
        .filter(|event| event["type"] == "entry")
        .map(|e| format!("{} {}", e["device"]["name"], e["index"]))
        .collect();
    assert_eq!((entries.len(), BTreeSet::from_iter(&entries).len()), (1200, 1200));
}

#[test]
fn an_absence_becomes_an_event_only_if_it_outlasts_the_grace_period() {
    let stack = Stack::start_with(&[], &[("SEALTRAIL_GRACE", "6s")]);
    let mut device = stack.model("pump", short_epochs());
    let log = device.log(12);
    stack.send(&device.frames(&[&log[..3], &log[4..8], &log[9..]].concat()));
    wait_for("two gaps", || (stack.findings("pump").len() == 2).then_some(()));
    stack.send(&device.frames(&log[3..4]));
    let told = || {
        stack
            .events()
            .iter()
            .filter(|event| event["type"] == "finding")
            .map(|e| format!("{} {}", e["change"], e["first_index"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(wait_for("an event", || Some(told()).filter(|told| !told.is_empty())), ["\"opened\" 8"]);
    stack.send(&device.frames(&log[8..9]));
    stack.audit("pump");
    assert_eq!(told(), ["\"opened\" 8", "\"resolved\" 8"]);
}

#[test]
fn every_page_of_every_format_links_on_in_that_format_and_tail_escapes_what_it_shows() {
    let stack = Stack::start();
    stack.provision("pump", &[]);
    stack.send(&stack.sign("pump", b"a|b=c\\ \x1b[2J\r\0\xff\n"));
    stack.audit("pump");
    for format in ["json", "ndjson", "ocsf", "ecs", "cef"] {
        let mut path = format!("/api/v1/events?format={format}&limit=1");
        let mut pages = 0;
        loop {
            let page = http::admin(&stack, "GET", &path, b"");
            assert_eq!((page.status, page.headers.get_all("link").iter().count()), (200, 1));
            assert!(!page.body.iter().any(|byte| b"\x1b\r\0\xff".contains(byte)));
            let next = page.header("link").strip_prefix("<../..").unwrap().strip_suffix(">; rel=\"next\"").unwrap();
            assert!(next.contains(&format!("format={format}")));
            if std::mem::replace(&mut path, next.into()) == path {
                break;
            }
            pages += 1;
        }
        assert!(pages >= 3, "{format}");
    }

    let shown = stack.run(&["tail", "--from", "0", "--no-follow"]).expect(0).text();
    assert!(shown.contains("\\x1b[2J") && !shown.contains('\x1b'));
}
