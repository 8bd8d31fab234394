//! What a bundle must not give away, and how it shows what it does.

use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_bundle::Request;
use sealtrail_protocol::{Entry, Parameters, Scheme};
use sealtrail_testkit::Behaviour;
use sealtrail_verifier::Reply;

use crate::contents::meet_false_answer;
use crate::support::*;

fn x(entry: &[u8]) -> [u8; 16] {
    Entry::decode(entry).unwrap().x
}

#[test]
fn nothing_of_another_device_appears_even_when_the_store_offers_it() {
    let mut store = Store::with_log(20);
    meet_false_answer(&mut store, Behaviour::WrongPoints);
    let request = sealtrail_protocol::Request::Commitments { device: store.stranger.id(), first: 0, count: 4, x: None };
    let Reply::Answer(theirs) = store.world.comcs.replica(1, 0).reply(&request) else { panic!("no answer") };
    store.segments.get_mut(&0).unwrap().answers.push(theirs.clone());
    store.false_commitments[0].answer.answers.extend([theirs[..90].to_vec(), theirs]);
    let files = store.files(&Request::default());
    assert!(files.mention(&store.device.id().0));
    assert!(!files.mention(&store.stranger.id().0) && !files.mention(b"stranger-7"));
    assert_eq!(verified(&files.verify(&store.world.trust).unwrap()), 20);
}

#[test]
fn a_withheld_entry_verifies_and_neither_it_nor_a_copy_gives_its_payload_or_x_away() {
    for scheme in [Scheme::Flrsha, Scheme::Esem] {
        let mut store =
            Store::new("pump", Parameters { scheme, epoch_length: 8, index_limit: 64, ..Parameters::default() });
        let log = store.device.log(12);
        store.commit(&log, 3);
        let mut as_epoch_record = log[7].clone();
        let mut at_other_index = log[7].clone();
        as_epoch_record[1] = 0x16;
        at_other_index[2] = 3;
        [altered(&log[7]), as_epoch_record, at_other_index].into_iter().for_each(|copy| store.keep_unverified(copy));

        let files = store.files(&withholding(7, 9));
        assert!(files.mention(b"line 6") && files.mention(&x(&log[6])) && files.mention(&log[8]));
        assert!(!files.mention(b"ine 7") && !files.mention(&x(&log[7])) && !files.mention(&x(&log[9])));
        let outcome = files.verify(&store.world.trust).unwrap();
        assert_eq!((verified(&outcome), findings(&outcome)), (12, vec![("tampered", 3, 3), ("tampered", 7, 7)]));
        assert_eq!(outcome.contents.unwrap().withheld, 5);
    }
}

#[test]
fn no_payload_from_outside_the_range_appears_with_or_without_comcs() {
    let mut store = Store::with_log(10);
    let log = store.device.log(10);
    for comcs_are_gone in [false, true] {
        let files = store.files(&range(4, 5));
        for (index, entry) in log.iter().enumerate().skip(1) {
            assert_eq!(files.mention(&x(entry)), (4..=5).contains(&index));
        }
        // Only the stored receipt needs the claims of distant entries.
        assert_eq!(files.mention(&Entry::decode(&log[9]).unwrap().s), comcs_are_gone);
        assert_eq!(files.text("data/entries.ndjson").lines().count(), 2);
        store.lose_every_comc();
    }
}

#[test]
fn a_damaged_copy_of_a_withheld_entry_in_another_block_is_exported_as_it_is() {
    let mut store = Store::with_log(10);
    let mut far = store.device.next(7, b"line 7");
    far[2..6].copy_from_slice(&2000u32.to_le_bytes());
    store.keep_unverified(far);
    let files = store.files(&withholding(7, 7));
    assert!(files.mention(b"line 7"));
    assert_eq!(findings(&files.verify(&store.world.trust).unwrap()), [("tampered", 2000, 2000)]);
}

#[test]
fn both_signatures_of_a_fixed_keys_fork_are_in_every_bundle_of_the_device() {
    let mut store = Store::new("meter", Parameters { scheme: Scheme::Lrsha, ..Parameters::default() });
    store.grow(0..10);
    let fork = [store.device.next(8, b"line 8"), store.device.sign(8, 0, b"the clone's")];
    store.commit(&fork[1..], 1);
    for request in [withholding(8, 8), range(1, 2)] {
        let files = store.files(&request);
        assert!(store.device.claims(&fork).iter().all(|claim| files.mention(&claim.e) && files.mention(&claim.s)));
        assert!(!files.mention(b"line 8") && !files.mention(b"clone's"));
    }
}

pub const AWKWARD: [&[u8]; 12] = [
    b"=1+1",
    b" +SUM(A1)",
    b"-2",
    b"@cmd",
    b"\t=1",
    b"a;=1+1;\"@x",
    "\u{a0}＝1 größe \u{202e}".as_bytes(),
    b"say \"hi\", twice\r\nand again",
    b"\0\xff\x1b[2J\\",
    b"",
    b"<script>alert(1)</script>",
    b"plain",
];

fn awkward() -> Files {
    let mut store = Store::new("<script>pump & co", Parameters::default());
    let log: Vec<_> =
        (0..).zip([&b""[..]].iter().chain(&AWKWARD)).map(|(i, text)| store.device.next(i, text)).collect();
    store.commit(&log, 3);
    store.files(&Request::default())
}

#[test]
fn the_csv_has_a_row_for_each_entry_and_no_cell_that_a_spreadsheet_would_run() {
    let files = awkward();
    let read = |delimiter| {
        let mut reader = csv::ReaderBuilder::new();
        let reader = reader.delimiter(delimiter).flexible(delimiter != b',');
        reader.from_reader(&files.0["data/entries.csv"][..]).records().map(Result::unwrap).collect::<Vec<_>>()
    };
    for cell in b",;\t".map(read).iter().flatten().flatten() {
        assert!(!cell.trim_start().starts_with(['=', '+', '-', '@', '＝']), "{cell}");
    }
    let rows = read(b',');
    assert_eq!((rows.len(), &rows[0][9], &rows[1][9]), (13, "first start", "'=1+1"));
    assert_eq!((&rows[8][9], &rows[9][9]), (r#"say "hi", twice\r\nand again"#, r"\x00\xff\x1b[2J\"));
    assert_eq!(
        rows[12],
        vec!["12", "verified", "log", "info", "", "12", "2026-03-01T00:00:18.000Z", "18", "no", "plain"]
    );
}

#[test]
fn the_ndjson_gives_every_payload_back_exactly() {
    let payload = |line| {
        let entry: serde_json::Value = serde_json::from_str(line).unwrap();
        let text = entry["payload"].as_str().map(|text| text.as_bytes().to_vec());
        text.unwrap_or_else(|| BASE64_STANDARD.decode(entry["payload_base64"].as_str().unwrap()).unwrap())
    };
    assert_eq!(awkward().text("data/entries.ndjson").lines().skip(1).map(payload).collect::<Vec<_>>(), AWKWARD);
}

#[test]
fn the_report_keeps_names_as_text_and_needs_nothing_from_outside() {
    let files = awkward();
    let page = files.text("data/report.html");
    assert!(page.contains("&lt;script&gt;pump &amp; co") && page.contains("records &lt;office&gt;"));
    for forbidden in ["<script", "src=", "href=", "url(", "@import"] {
        assert!(!page.contains(forbidden), "{forbidden}");
    }
}
