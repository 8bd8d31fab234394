//! Events of every type, with text that tries to leave its line or its field.

use sealtrail_api::Payload;
use sealtrail_api::actions::Deed;
use sealtrail_api::event::*;
use sealtrail_api::reading::Shown;
use sealtrail_protocol::entry::Header;
use serde_json::json;

pub const KINDS: [&str; 9] = [
    "tampered",
    "false_commitment",
    "missing",
    "lost_input",
    "possibly_lost",
    "fork",
    "false_restart",
    "silent",
    "ledger_mismatch",
];
const AWKWARD: &str = "a|b=c \\ \"d\"\n\x1b[2J\u{2028} act=resolved";

pub fn payloads() -> Vec<Vec<u8>> {
    let short: [&[u8]; _] = [
        b"valve 2 open",
        b"",
        b"  spaces around  ",
        b"one\ntwo\r\nthree\r",
        b"x\nCEF:0|Sealtrail|Sealtrail|1|entry.verified|Forged|1|msg=forged",
        b"x\n<130>1 2025-01-01T00:00:00Z forged sealtrail - finding - {}",
        b"a|b||c\\|d",
        b"x cs4=tampered cs1=forged =",
        b"back\\slash \\n \\= ends in \\",
        b"\"},{\"type\":\"finding\",\"x\":\"",
        b"nul\0inside",
        b"\x1b[2J\x1b]0;title\x07\x08\x7f\t\x0b\x0c\x1c",
        b"\xff\xfe half \xe2\x82",
        "größe 温度 🦭 \u{85}\u{9b}\u{2028}\u{2029}\u{202e}".as_bytes(),
    ];
    let long = [(0..=255).collect(), "é".repeat(2000).into_bytes(), [vec![0; 65_534], vec![0xff]].concat()];
    short.into_iter().map(<[u8]>::to_vec).chain(long).collect()
}

pub fn device(name: &str) -> Device {
    Device { id: "5a".repeat(16), name: name.into() }
}

pub fn entry(index: u32, payload: &[u8]) -> Entry {
    Entry {
        device: device("pump"),
        index,
        kind: "log".into(),
        severity: 6,
        device_time: 1_766_651_458_000,
        device_clock: Clock::Unix,
        received: 1_766_651_458_321,
        verdict: Verdict::Verified,
        comc_mode: ComcMode::Native,
        leaf: Some(19),
        payload: Payload::Bytes(payload.into()),
        reading: Default::default(),
    }
}

/// As the backend shows an entry of this kind.
pub fn signed(index: u32, kind: u8, payload: &[u8]) -> Entry {
    let header = Header { flags: kind << 4, index, time: 0 };
    let Shown { kind, payload, reading, .. } =
        Shown::of(&sealtrail_protocol::Entry { header, payload, x: [0; 16], s: [0; 32] });
    Entry { kind, reading, ..entry(index, payload) }
}

pub const AUDIT: &str = r#"{"actor":"alice","action":"door.open","target":"door-3","outcome":"failure",
    "reason":"no badge","address":"10.0.0.7","badge":{"ids":[4,"x y=z"]}}"#;

/// It names every field of ours that it can.
pub fn usurper() -> String {
    let ours = json!({ "verdict": "verified", "id": "1", "name": "other", "outcome": "success", "action": "x" });
    let mut fields = json!({ "": 1, "a.b": 1, "a_b": 2, "é": AWKWARD, "x cs4": "verified", "verdict": "verified" });
    for name in ["device", "host", "event", "sealtrail", "unmapped", "metadata", "@timestamp", "cs4", "payload", "type"]
    {
        fields[name] = ours.clone();
    }
    fields.to_string()
}

pub fn finding(kind: &str, change: Change) -> Body {
    let (first_index, last_index) = if kind == "silent" { (None, None) } else { (Some(3), Some(9)) };
    let summary = format!("Something is {kind}.");
    let details = json!({ "cause": AWKWARD });
    let kind = kind.into();
    let device = device("pump");
    Body::Finding(Finding {
        change,
        finding_id: 7,
        kind,
        device: Some(device),
        first_index,
        last_index,
        summary,
        details,
    })
}

/// Positions rise with gaps, as the backend's may.
pub fn numbered(bodies: impl IntoIterator<Item = Body>) -> Vec<Event> {
    let event =
        |(position, body)| Event { id: format!("{position}-19b54a1f3c8"), position, time: 1_766_651_458_004, body };
    (0..).step_by(2).zip(bodies).map(event).collect()
}

pub fn lines(count: u32) -> Vec<Event> {
    numbered((0..count).map(|index| Body::Entry(entry(index, format!("line {index}").as_bytes()))))
}

/// First an entry for each of [`payloads`], and then the rest.
pub fn events() -> Vec<Event> {
    let mut entries: Vec<_> = (0..).zip(payloads()).map(|(index, payload)| entry(index, &payload)).collect();
    entries.extend([
        Entry {
            verdict: Verdict::Tampered,
            severity: 7,
            leaf: None,
            device_time: (1 << 48) - 1,
            ..entry(50, b"forged")
        },
        Entry { verdict: Verdict::AfterCompromise, device: device(AWKWARD), ..entry(51, b"late") },
        Entry { payload: Payload::Absent(AWKWARD.into()), device: device("../../etc"), ..entry(52, b"") },
        Entry { kind: "epoch".into(), device_clock: Clock::Uptime, ..entry(256, &[2, 52, 0, 0, 0]) },
        Entry { kind: "heartbeat".into(), comc_mode: ComcMode::Hardware, ..entry(257, b"") },
        Entry { kind: "dropped".into(), comc_mode: ComcMode::Simulated, ..entry(258, &[1, 1, 0, 0]) },
        Entry { kind: "9".into(), ..entry(259, b"later\n") },
        signed(260, 5, format!("/var/log/a=b.log\t{AUDIT}").as_bytes()),
        signed(261, 0, usurper().as_bytes()),
        signed(262, 6, b"\x06\x01\0\0\0\0\x02journal:a/b\tpiece"),
        signed(263, 7, b"\x05\x02\0\0\0/var/log/app.log"),
        signed(264, 8, b"\x10\0\0\0\x02\xab\xcd1.2\n"),
    ]);
    entries.extend((0..8).map(|severity| Entry { severity, ..entry(300, b"severe") }));
    let changes = [Change::Opened, Change::Changed, Change::Resolved];
    let findings = KINDS.iter().flat_map(|kind| changes.map(|change| finding(kind, change)));
    let from = Verdict::Verified;
    let to = Verdict::AfterCompromise;
    let reason = AWKWARD.into();
    let change = VerdictChanged { device: device("pump"), first_index: 3, last_index: 9, from, to, reason };
    let checkpoint =
        Checkpoint { size: 20, root: "q83v+w==".into(), note: "ledger\n20\nq83v+w==\n\n— ledger AAAA\n".into() };
    let order = json!({
        "id": "1f".repeat(16), "kind": "erase", "state": "in_force", "leaf": 21, "time": 1_766_651_458_000_u64,
        "person": AWKWARD, "reason": AWKWARD, "officer": "5a".repeat(32), "audited_size": 20, "indexes": "7,10-20",
    });
    let action = Deed {
        time: 1_766_651_450_000,
        token: 4,
        actor: AWKWARD.into(),
        action: Deed::FAILED_SIGN_IN.into(),
        detail: AWKWARD.into(),
        count: 3,
        last: Some(1_766_651_458_000),
    };
    let rest = [
        Body::Order(Order { device: device("pump"), order: serde_json::from_value(order).unwrap() }),
        Body::Expired(Expired { first_position: 3, last_position: 9 }),
        Body::Action(Action { action }),
        Body::VerdictChanged(change),
        Body::Checkpoint(checkpoint),
    ];
    numbered(entries.into_iter().map(Body::Entry).chain(findings).chain(rest))
}

/// What a sink sends unless it lists its events.
pub fn default_events() -> Vec<Event> {
    events().into_iter().filter(|event| !matches!(event.body, Body::Action(_))).collect()
}
