//! What an exporter can leave out, by right or by stealth, and what the check then says.

use std::io::Cursor;

use sealtrail_bundle::{Error, Mismatch, Outcome, Request};
use sealtrail_protocol::Parameters;
use sealtrail_verifier::ledger::Leaf;
use sealtrail_verifier::segment::{Content, Row};
use sealtrail_verifier::{Caveat, Declaration};

use crate::dishonesty::with_rows;
use crate::support::store::{NOW, START};
use crate::support::*;

fn short_epochs() -> Store {
    Store::new("pump", Parameters { epoch_length: 16, ..Parameters::default() })
}

fn rows(store: &mut Store) -> &mut Vec<Row> {
    &mut store.segments.get_mut(&0).unwrap().rows
}

fn statuses(outcome: &Outcome) -> [u8; 2] {
    [false, true].map(|strict| outcome.exit_status(strict))
}

#[test]
fn a_pending_row_after_the_range_does_not_hide_a_gap_at_its_end() {
    for later in [17..20, 0..0] {
        let mut store = short_epochs();
        store.grow(0..8);
        store.grow(later);
        store.archive();
        let junk = altered(&store.device.next(16, b""));
        store.keep_unverified(junk);
        store.lose_every_comc();
        let outcome = store.outcome(&range(4, 12));
        assert_eq!(caveats(&outcome), [Caveat::UndecidedGap { first_index: 8, last_index: 12 }]);
        assert_eq!(statuses(&outcome), [3, 3]);
        assert_eq!(statuses(&store.outcome(&range(4, 7))), [0, 0], "the gap lies outside this range");
    }
}

#[test]
fn over_a_ledger_mismatch_an_export_is_refused_or_carries_the_finding() {
    let mut store = Store::with_log(10);
    store.mismatch = Some(Mismatch { index: 10, leaf: 15 });
    let refusal = store.export_to(&Request::default(), Cursor::new(Vec::new())).unwrap_err();
    assert!(matches!(refusal, Error::LedgerMismatch));
    let files = store.files(&Request { despite_mismatch: true, ..range(2, 4) });
    assert_eq!(findings(&files.verify(&store.world.trust).unwrap()), [("ledger_mismatch", 10, 10)]);
    assert!(!files.text("data/report.html").contains("No fault was found"));
}

#[test]
fn rows_stripped_of_their_leaves_leave_the_bundle_undecided_unless_they_are_a_fresh_tail() {
    let stripped = |index: usize, received: u64, request: Request| {
        let mut store = Store::with_log(10);
        let row = &mut rows(&mut store)[index];
        (row.leaf, row.received) = (None, received);
        store.outcome(&request)
    };
    for (index, received) in [(4, START), (4, NOW), (9, START)] {
        let outcome = stripped(index, received, Request::default());
        assert_eq!((statuses(&outcome), caveats(&outcome)), ([3, 3], vec![Caveat::UnprovenTimes { entries: 1 }]));
    }
    assert_eq!(statuses(&stripped(6, NOW, range(0, 6))), [3, 3], "the log goes on after it");
    assert_eq!(statuses(&stripped(9, NOW, Request::default())), [0, 0]);
}

#[test]
fn an_exporter_who_says_that_every_share_is_burnt_is_believed_and_can_withhold_no_restart_record() {
    let mut store = short_epochs();
    store.grow(0..12);
    let record = [store.device.epoch_record(16, 2, Some(3))];
    store.commit(&record, 1);
    let ours = store.world.trust.clone();
    let kept = store.ledger.note();
    store.world.trust.burnt_shares.extend([1, 2, 3]);
    let files = store.files(&Request::default());
    assert_eq!(statuses(&files.verify(&ours).unwrap()), [3, 3]);
    let expected = [("false_restart", 4, 16), ("missing", 12, 15)];
    assert_eq!(findings(&files.verify_against(&ours, &kept).unwrap()), expected);

    let claim = store.device.claims(&record)[0];
    let files = with_rows(&store, &files, &|rows| rows[12].content = Content::Withheld(claim));
    let outcome = files.verify_against(&ours, &kept).unwrap();
    assert!(outcome.faults.iter().any(|fault| fault.problem.contains("withholds the epoch record")), "{outcome:?}");
}

#[test]
fn a_payload_withheld_inside_the_range_fails_a_strict_check_and_no_record_of_a_loss_is_withheld() {
    let mut store = Store::with_log(5);
    let outcome = store.outcome(&withholding(2, 3));
    assert_eq!((statuses(&outcome), caveats(&outcome)), ([0, 1], vec![Caveat::Withheld { entries: 2 }]));
    assert_eq!(statuses(&store.outcome(&range(2, 3))), [0, 0], "its neighbours were not asked for");

    let records = [store.device.sign(5, 3, &7u32.to_le_bytes()), store.device.sign(6, 4, b"")];
    store.commit(&records, 1);
    let report = store.outcome(&withholding(5, 6)).report.unwrap();
    assert_eq!((report.dropped, report.closed, report.caveats), (7, true, vec![]));
}

#[test]
fn an_index_to_withhold_that_matches_no_exported_entry_is_an_error() {
    let mut store = Store::empty();
    [0..4, 6..10].into_iter().for_each(|indexes| store.grow(indexes));
    for request in [withholding(4, 5), withholding(70, 70), Request { last_index: Some(3), ..withholding(6, 6) }] {
        let error = store.export_to(&request, Cursor::new(Vec::new())).unwrap_err();
        assert!(matches!(&error, Error::BadRequest(text) if text.contains("nothing can be withheld")), "{error}");
    }
}

#[test]
fn a_late_entry_widens_a_window_of_time_and_discloses_nothing_from_outside_it() {
    let mut store = Store::empty();
    [0..2, 3..9].into_iter().for_each(|indexes| store.grow(indexes));
    let before = rows(&mut store).len();
    [2..3, 9..11].into_iter().for_each(|indexes| store.grow(indexes));
    let second = (rows(&mut store)[before].received - START) / 1000;
    let files = store.files(&Request { since: Some(format!("2026-03-01T00:00:{second}Z")), ..Request::default() });
    let shown: Vec<_> = (1..11).filter(|index| files.mention(format!("line {index}\"").as_bytes())).collect();
    assert_eq!(shown, [2, 9, 10]);
    assert!(!files.mention(b"line 5"));
    let outcome = files.verify(&store.world.trust).unwrap();
    assert_eq!((statuses(&outcome), verified(&outcome)), ([0, 0], 9));
    assert!(outcome.contents.is_some_and(|contents| contents.withheld == 6 && contents.is_partial()));
}

#[test]
fn an_undecided_gap_holds_only_indexes_at_which_nothing_stands() {
    let mut store = Store::empty();
    [0..4, 8..10].into_iter().for_each(|indexes| store.grow(indexes));
    store.lose_every_comc();
    assert_eq!(caveats(&store.outcome(&range(1, 2))), []);
    assert_eq!(caveats(&store.outcome(&range(1, 6))), [Caveat::UndecidedGap { first_index: 4, last_index: 6 }]);
}

#[test]
fn a_cut_tail_verifies_even_under_a_kept_checkpoint_and_only_the_count_of_covered_entries_falls() {
    let mut store = Store::empty();
    store.grow(0..10);
    let kept = store.ledger.note();
    rows(&mut store).truncate(6);
    let outcome = store.files(&Request::default()).verify_against(&store.world.trust, &kept).unwrap();
    assert_eq!((statuses(&outcome), outcome.report.unwrap().under_checkpoint), ([0, 0], Some(6)));
}

#[test]
fn a_close_or_a_record_of_dropped_entries_that_is_withheld_by_stealth_fails_a_strict_check() {
    for (kind, payload) in [(3, &7u32.to_le_bytes()[..]), (4, b"")] {
        let mut store = Store::empty();
        store.grow(0..5);
        let record = [store.device.sign(5, kind, payload)];
        store.commit(&record, 1);
        store.archive();
        rows(&mut store)[5].content = Content::Withheld(store.device.claims(&record)[0]);
        let outcome = store.outcome(&Request::default());
        assert_eq!((statuses(&outcome), caveats(&outcome)), ([0, 1], vec![Caveat::Withheld { entries: 1 }]));
    }
}

#[test]
fn junk_that_falls_into_a_window_of_time_discloses_no_earlier_payload() {
    let mut store = Store::with_log(9);
    let second = (rows(&mut store)[8].received - START) / 1000;
    let copy = altered(&store.device.next(4, b"line 4"));
    store.keep_unverified(copy);
    rows(&mut store)[9].received = NOW;
    // A source whose junk has widened the run of indexes.
    store.ledgered.push((2, u64::MAX, NOW));
    let files = store.files(&Request { since: Some(format!("2026-03-01T00:00:{second}Z")), ..Request::default() });
    let shown: Vec<_> = (1..9).filter(|index| files.mention(format!("ine {index}").as_bytes())).collect();
    assert_eq!(shown, [8]);
    assert_eq!(findings(&files.verify(&store.world.trust).unwrap()), [("tampered", 4, 4)]);
}

#[test]
fn a_gap_at_either_end_of_a_window_of_time_is_part_of_the_bundle() {
    let mut store = Store::empty();
    [0..3, 5..8, 10..12].into_iter().for_each(|indexes| store.grow(indexes));
    let time_of = |row: &Row| Some(format!("2026-03-01T00:00:{:02}Z", (row.received - START) / 1000));
    let since = time_of(&rows(&mut store)[3]);
    let until = time_of(&rows(&mut store)[6]);
    let outcome = store.outcome(&Request { since, until, ..Request::default() });
    assert_eq!(findings(&outcome), [("missing", 3, 4), ("missing", 8, 9)]);
    assert_eq!(verified(&outcome), 3);
}

#[test]
fn one_side_of_a_fork_a_declaration_or_a_later_restart_record_can_be_left_out_even_under_a_kept_checkpoint() {
    let additions: [fn(&mut Store); 3] = [
        |store| {
            let twin = store.device.sign(6, 0, b"the clone's");
            store.commit(&[twin], 1);
        },
        |store| {
            let record = store.device.epoch_record(16, 2, Some(3));
            store.commit(&[record], 1);
        },
        |store| {
            let declaration =
                Declaration { device: store.device.id(), from_index: 6, covered_leaves: 0, reason: String::new() };
            store.record(Leaf::Declaration { declaration, time: START });
        },
    ];
    for add in additions {
        let mut store = short_epochs();
        store.grow(0..12);
        add(&mut store);
        let kept = store.ledger.note();
        let status = |store: &mut Store| {
            store.files(&range(5, 7)).verify_against(&store.world.trust, &kept).unwrap().exit_status(true)
        };
        assert_eq!(status(&mut store), 1);
        rows(&mut store).truncate(12);
        store.leaves.clear();
        assert_eq!(status(&mut store), 0);
    }
}

#[test]
fn entries_that_were_possibly_lost_fail_only_a_strict_check() {
    let mut store = short_epochs();
    store.grow(0..12);
    let record = store.device.epoch_record(16, 2, None);
    store.commit(&[record], 1);
    let outcome = store.outcome(&Request::default());
    assert_eq!((statuses(&outcome), findings(&outcome)), ([0, 1], vec![("possibly_lost", 12, 15)]));
}
