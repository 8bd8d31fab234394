//! Version 2: on whose word a bundle is complete, and what an exporter cannot leave out of one.

use std::num::NonZeroU8;

use sealtrail_bundle::{Options, Outcome, Request, verify_in_memory};
use sealtrail_testkit::{witness, witness_key};
use sealtrail_verifier::head::{Basis, Completeness, KeptHead, KeptHeads, Scope};
use sealtrail_verifier::ledger::Leaf;
use sealtrail_verifier::{Caveat, Declaration};

use crate::support::store::{NOW, START};
use crate::support::*;

const HOUR: u64 = 3_600_000;

fn completeness(outcome: &Outcome) -> &Completeness {
    &outcome.report.as_ref().unwrap().completeness
}

fn kinds(outcome: &Outcome) -> Vec<&'static str> {
    caveats(outcome).iter().map(Caveat::kind).collect()
}

fn with(store: &mut Store, request: &Request, options: Options) -> anyhow::Result<Outcome> {
    verify_in_memory(&store.zip(request), &store.world.trust, options)
}

fn rfc3339(time: u64) -> Option<String> {
    Some(sealtrail_bundle::text::time(time))
}

#[test]
fn a_fresh_quorum_proves_every_range_complete_and_newer_entries_are_counted_as_uncovered() {
    let mut store = Store::witnessed(2100);
    store.grow(2100..2105);
    let whole = store.outcome(&second(Request::default()));
    assert_eq!((whole.exit_status(true), caveats(&whole)), (0, vec![]));
    let proven = completeness(&whole);
    assert_eq!(
        (proven.basis, proven.as_of, proven.covered, proven.not_covered),
        (Basis::Witnessed, Some(NOW), 2100, 5)
    );
    for (first, last, covered) in [(0, 0, 1), (5, 1023, 1019), (1000, 2050, 1051), (2099, 2102, 1)] {
        let part = store.outcome(&second(range(first, last)));
        assert_eq!((part.exit_status(false), completeness(&part).covered), (0, covered), "{first} to {last}");
    }
}

#[test]
fn late_frames_need_no_special_case() {
    let mut store = Store::empty();
    let log = store.device.run(0..1300);
    [&log[700..], &log[..300], &log[300..700]].into_iter().for_each(|part| store.commit(part, 5));
    store.archive();
    store.witness_now();
    for request in [Request::default(), range(250, 800)] {
        let outcome = store.outcome(&second(request));
        assert_eq!((outcome.exit_status(true), completeness(&outcome).basis), (0, Basis::Witnessed));
    }
}

#[test]
fn without_witnesses_it_is_the_operators_word_and_version_1_has_nobodys() {
    let mut store = Store::with_log(5);
    for (request, basis) in [(second(Request::default()), Basis::Operator), (Request::default(), Basis::None)] {
        let outcome = store.outcome(&request);
        assert_eq!((outcome.exit_status(true), completeness(&outcome).basis), (0, basis));
    }
}

#[test]
fn a_tail_that_witnesses_saw_cannot_be_cut_off_whatever_the_exporter_does_with_their_heads() {
    let mut old = Store::witnessed(10);
    let stale = old.witnessed.clone();
    let mut later = Store::with_log(10);
    later.grow(10..13);
    later.witness_now();

    old.witnessed = later.witnessed.clone();
    let outcome = old.outcome(&second(Request::default()));
    assert_eq!(findings(&outcome), [("missing", 10, 12), ("ledger_mismatch", 10, 10)]);
    assert_eq!(completeness(&outcome).basis, Basis::None);

    for (heads, request) in
        [(&stale[..1], second(Request::default())), (&[], second(range(0, 3))), (&stale, range(0, 9))]
    {
        old.witnessed = heads.into();
        let outcome = old.outcome(&request);
        assert_eq!((outcome.exit_status(false), kinds(&outcome)), (3, vec!["no_quorum"]));
        let allowed = with(&mut old, &request, Options { allow_unwitnessed: true, ..Options::default() }).unwrap();
        assert_eq!((allowed.exit_status(true), kinds(&allowed)), (0, vec!["no_quorum"]));
    }

    let options = Options { not_before: Some(NOW + 1), allow_unwitnessed: true, ..Options::default() };
    let outcome = with(&mut old, &second(Request::default()), options).unwrap();
    assert_eq!((outcome.exit_status(false), kinds(&outcome)), (3, vec!["old_head"]));
}

#[test]
fn a_row_that_the_head_holds_cannot_be_left_out_or_given_another_time() {
    let mut store = Store::witnessed(10);
    store.segments.get_mut(&0).unwrap().rows.pop();
    store.ledgered.pop();
    assert_eq!(findings(&store.outcome(&second(Request::default()))), [("missing", 9, 9)]);

    let mut store = Store::witnessed(10);
    let twin = store.device.sign(4, 0, b"a twin");
    store.commit(&[twin], 1);
    store.witness_now();
    store.segments.get_mut(&0).unwrap().rows.pop();
    assert_eq!(findings(&store.outcome(&second(Request::default()))), [("ledger_mismatch", 10, 10)]);

    let mut store = Store::witnessed(10);
    store.segments.get_mut(&0).unwrap().rows[9].leaf = None;
    assert_eq!(store.outcome(&second(Request::default())).exit_status(false), 1);
}

#[test]
fn a_window_of_time_cannot_lose_an_entry_that_came_out_of_order() {
    let mut store = Store::empty();
    let log = store.device.run(0..30);
    [&log[..2], &log[3..20], &log[2..3], &log[20..]].into_iter().for_each(|part| store.commit(part, 100));
    store.archive();
    store.witness_now();
    let request =
        second(Request { since: rfc3339(START + 21_000), until: rfc3339(START + 25_000), ..Request::default() });
    let honest = store.outcome(&request);
    assert_eq!((honest.exit_status(true), honest.contents.unwrap().indexes.first), (0, 2));

    store.ledgered.iter_mut().filter(|(index, ..)| *index == 2).for_each(|(.., received)| *received = 0);
    assert_eq!(findings(&store.outcome(&request))[0].0, "ledger_mismatch");
}

#[test]
fn a_head_must_be_younger_than_the_greatest_age_and_than_the_end_of_a_window_that_has_passed() {
    let mut store = Store::with_log(10);
    let window = second(Request { until: rfc3339(NOW - 1000), ..Request::default() });
    let open = second(Request { until: rfc3339(NOW + HOUR), ..Request::default() });
    for (age, request, status) in [(HOUR + 1, &open, 3), (HOUR, &open, 0), (1001, &window, 3), (1000, &window, 0)] {
        store.witness_at(NOW - age);
        assert_eq!(store.outcome(request).exit_status(false), status, "{age}");
    }
}

#[test]
fn a_declaration_under_the_head_counts_though_the_exporter_omits_it() {
    let mut store = Store::with_log(10);
    let declaration =
        Declaration { device: store.device.id(), from_index: 8, covered_leaves: 0, reason: String::new() };
    store.record(Leaf::Declaration { declaration, time: START });
    store.leaves.clear();
    store.witness_now();
    assert_eq!(store.outcome(&second(Request::default())).report.unwrap().verdicts.after_compromise, 2);
}

#[test]
fn a_withdrawal_that_no_quorum_has_seen_clears_nothing() {
    let mut store = Store::with_log(10);
    let device = store.device.id();
    let declaration = Declaration { device, from_index: 8, covered_leaves: 0, reason: String::new() };
    store.record(Leaf::Declaration { declaration, time: START });
    store.witness_now();
    let declaration = store.witnessed[0].size() - 1;
    store.record(Leaf::Withdrawal { device, declaration, time: START });
    let outcome = store.outcome(&second(Request::default()));
    assert_eq!((outcome.exit_status(false), kinds(&outcome)), (3, vec!["unwitnessed_record"]));
    store.witness_now();
    assert_eq!(store.outcome(&second(Request::default())).exit_status(true), 0);
}

#[test]
fn a_fresh_head_of_a_shorter_ledger_takes_nothing_from_what_a_quorum_covers() {
    let mut store = Store::witnessed(0);
    let early = (*store.witnessed[0]).clone();
    store.grow(0..10);
    store.witness_at(NOW - 1000);
    store.world.trust.witnesses.push(witness(3));
    store.witnessed.push(early.sign(&witness_key(3)));
    assert_eq!(completeness(&store.outcome(&second(Request::default()))).covered, 10);
}

#[test]
fn one_lying_witness_is_outvoted_and_cannot_accuse_and_a_retired_one_counts_for_nothing() {
    let mut store = Store::witnessed(10);
    store.world.trust.witnesses.push(witness(3));
    let mut lie = (*store.witnessed[0]).clone();
    lie.holdings.entries.as_mut().unwrap().highest_index = 500;
    store.witnessed.push(lie.sign(&witness_key(3)));
    let outvoted = store.outcome(&second(Request::default()));
    assert_eq!((outvoted.exit_status(true), kinds(&outvoted)), (0, vec!["witness_disagrees"]));

    store.world.trust.witness_quorum = NonZeroU8::new(3);
    assert_eq!(store.outcome(&second(Request::default())).exit_status(false), 3);
    store.world.trust.witness_quorum = NonZeroU8::new(2);
    store.world.trust.witnesses[0].retired = true;
    assert_eq!(store.outcome(&second(Request::default())).exit_status(false), 3);
}

#[test]
fn witnesses_of_the_exporters_own_invention_count_for_nothing() {
    let mut store = Store::witnessed(10);
    let zip = store.zip(&second(Request::default()));
    let mut trust = store.world.trust.clone();
    trust.witnesses[1].key = witness(9).key;
    let outcome = verify_zip(&zip, &trust).unwrap();
    assert_eq!((outcome.exit_status(false), completeness(&outcome).basis), (3, Basis::Operator));
    assert!(outcome.contents.unwrap().differs_from_report);
}

#[test]
fn a_bundle_from_before_the_kept_head_is_refused_and_accuses_nobody() {
    let mut store = Store::with_log(7);
    let zip = store.zip(&second(Request::default()));
    store.grow(7..20);
    let mut kept = KeptHeads::default();
    let check = |kept: &KeptHeads, store: &Store| {
        verify_in_memory(&zip, &store.world.trust, Options { kept: Some(kept), ..Options::default() })
    };
    assert_eq!(kinds(&check(&kept, &store).unwrap()), ["nothing_kept"]);
    let head = store.model(NOW + HOUR, |model| model.prove(&Scope::WHOLE, &[]).head);
    kept.devices
        .insert(store.device.id(), KeptHead { head, name: String::new(), audited: NOW + HOUR, already_read: None });
    assert!(check(&kept, &store).unwrap_err().to_string().contains("older than the heads"));
}

#[test]
fn a_window_in_which_nothing_arrived_is_proven_empty() {
    let request = second(Request { since: rfc3339(0), until: rfc3339(1000), ..Request::default() });
    let outcome = Store::witnessed(10).outcome(&request);
    assert_eq!((outcome.exit_status(true), completeness(&outcome).basis), (0, Basis::Witnessed));
    assert_eq!(outcome.contents.unwrap().entries, 0);
}

#[test]
fn a_kept_head_is_demanded_and_a_part_of_a_log_must_be_cut_for_it() {
    let mut store = Store::with_log(7);
    let head = store.model(START, |model| model.prove(&Scope::WHOLE, &[]).head);
    let size = head.size();
    let mut kept = KeptHeads::default();
    kept.devices.insert(store.device.id(), KeptHead { head, name: String::new(), audited: START, already_read: None });
    let options = Options { kept: Some(&kept), ..Options::default() };
    store.grow(7..20);

    let whole = with(&mut store, &second(Request::default()), options).unwrap();
    assert_eq!(
        (whole.exit_status(true), completeness(&whole).basis, completeness(&whole).covered),
        (0, Basis::Kept, 7)
    );
    for request in [second(range(17, 19)), Request::default()] {
        assert!(with(&mut store, &request, options).unwrap_err().to_string().contains("--state"));
    }
    let cut = Request { kept_sizes: vec![size], ..second(range(17, 19)) };
    assert_eq!(with(&mut store, &cut, options).unwrap().exit_status(true), 0);

    let shorter = with(&mut Store::with_log(5), &second(Request::default()), options).unwrap();
    assert_eq!(findings(&shorter), [("missing", 5, 6), ("ledger_mismatch", 5, 5)]);
}
