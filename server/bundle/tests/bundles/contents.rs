//! What an honest bundle holds, and the verdicts that it leads to.

use std::io::Cursor;

use sealtrail_bundle::{Error, FalseCommitment, Request};
use sealtrail_protocol::{Parameters, Scheme, Suite};
use sealtrail_testkit::Behaviour;
use sealtrail_verifier::finding::FalseCause;
use sealtrail_verifier::ledger::Leaf;
use sealtrail_verifier::{Declaration, Detail, Judge};

use crate::support::store::START;
use crate::support::*;

#[test]
fn a_whole_log_verifies_though_its_leaves_are_interleaved_and_out_of_order() {
    let mut store = Store::empty();
    for indexes in [1500..2500, 0..700, 1200..1500, 700..1200] {
        store.grow(indexes);
    }
    let mut zip = Cursor::new(Vec::new());
    let summary = store.export_to(&Request::default(), &mut zip).unwrap();
    let outcome = verify_zip(zip.get_ref(), &store.world.trust).unwrap();
    assert_eq!((outcome.exit_status(true), verified(&outcome), summary.entries), (0, 2500, 2500));
    let contents = outcome.contents.unwrap();
    assert_eq!((contents.entries_in_ledger, contents.digest), (2500, summary.digest));
    assert_eq!(outcome.report, Some(summary.report));
}

#[test]
fn every_scheme_exports_a_range_with_withheld_entries_after_every_comc_is_gone() {
    for (scheme, suite) in Scheme::ALL.iter().zip(Suite::ALL.iter().cycle()) {
        let mut store = Store::new("pump", Parameters { scheme: *scheme, suite: *suite, ..Parameters::default() });
        store.grow(0..30);
        store.archive();
        store.lose_every_comc();
        let files = store.files(&Request { first_index: Some(10), last_index: Some(19), ..withholding(12, 13) });
        store.world.trust.comcs.iter_mut().for_each(|comc| comc.retired = true);
        let outcome = files.verify(&store.world.trust).unwrap();
        assert_eq!((outcome.exit_status(false), verified(&outcome)), (0, 10), "{scheme}");
        let contents = outcome.contents.unwrap();
        assert_eq!((contents.entries_before, contents.entries_after, contents.withheld), (10, 10, 2));
    }
}

#[test]
fn entries_with_no_stored_answer_and_no_comc_are_pending() {
    let mut store = Store::with_log(10);
    store.grow(10..14);
    assert_eq!(verified(&store.outcome(&Request::default())), 14);
    store.lose_every_comc();
    let outcome = store.outcome(&Request::default());
    assert_eq!((outcome.exit_status(false), verified(&outcome), findings(&outcome)), (3, 10, vec![]));
    let outcome = store.outcome(&range(5, 9));
    assert_eq!((outcome.exit_status(false), verified(&outcome)), (0, 5));
}

#[test]
fn an_empty_log_makes_a_clean_bundle() {
    let outcome = Store::empty().outcome(&Request::default());
    assert_eq!((outcome.exit_status(true), verified(&outcome)), (0, 0));
}

/// A gap, a restart that leaves indexes unused, a tampered copy, and a restart that does not know its last index.
fn eventful() -> Store {
    let mut store = Store::new("pump", Parameters { epoch_length: 16, ..Parameters::default() });
    [0..5, 8..20, 33..40].into_iter().for_each(|indexes| store.grow(indexes));
    let records = [store.device.epoch_record(32, 2, Some(19)), store.device.epoch_record(48, 2, None)];
    store.commit(&records, 1);
    store.grow(49..52);
    let copy = altered(&store.device.next(35, b"line 35"));
    store.keep_unverified(copy);
    store.archive();
    store
}

#[test]
fn every_range_has_the_findings_of_the_whole_log_that_lie_in_it() {
    let mut store = eventful();
    let whole = findings(&store.outcome(&Request::default()));
    assert_eq!(whole, [("missing", 5, 7), ("tampered", 35, 35), ("possibly_lost", 40, 47)]);
    for (first, last) in [(0, 6), (6, 6), (6, 18), (10, 25), (22, 34), (33, 42), (44, 50), (50, 900)] {
        let inside = whole.iter().map(|(kind, from, to)| (*kind, first.max(*from), last.min(*to)));
        let outcome = store.outcome(&range(first, last));
        assert_eq!(findings(&outcome), inside.filter(|(_, from, to)| from <= to).collect::<Vec<_>>());
        assert!(!outcome.contents.unwrap().open_end);
    }
}

#[test]
fn a_range_shows_that_a_later_restart_record_denies_its_entries() {
    let mut store = Store::new("pump", Parameters { epoch_length: 16, ..Parameters::default() });
    store.grow(0..12);
    let record = store.device.epoch_record(16, 2, Some(3));
    store.commit(&[record], 1);
    assert_eq!(findings(&store.outcome(&range(5, 7))), [("false_restart", 5, 7)]);
}

#[test]
fn a_fork_outside_the_range_still_taints_a_device_with_one_key() {
    let mut store = Store::new("pump", Parameters { scheme: Scheme::Lrsha, ..Parameters::default() });
    store.grow(0..1100);
    let twin = store.device.sign(3, 0, b"the clone's");
    store.commit(&[twin], 1);
    let files = store.files(&range(1050, 1060));
    let outcome = files.verify(&store.world.trust).unwrap();
    assert_eq!((findings(&outcome), verified(&outcome)), (vec![("fork", 3, 3)], 0));
    assert!(!files.mention(b"the clone's"));
}

#[test]
fn a_fork_of_a_device_with_one_key_taints_the_rows_before_it_too() {
    let mut store = Store::new("pump", Parameters { scheme: Scheme::Esem2, ..Parameters::default() });
    store.grow(0..10);
    let twin = store.device.sign(9, 0, b"the clone's");
    store.commit(&[twin], 1);
    let files = store.files(&Request::default());
    assert_eq!(files.text("data/entries.csv").matches(",after_compromise,").count(), 11);
    assert_eq!(findings(&files.verify(&store.world.trust).unwrap()), [("fork", 9, 9)]);
}

#[test]
fn a_range_of_times_covers_the_indexes_received_in_it() {
    let mut store = Store::with_log(30);
    let since = Some("2026-03-01T01:00:06+01:00".into());
    let until = Some("2026-03-01T00:00:14Z".into());
    let contents = store.outcome(&Request { since, until, ..Request::default() }).contents.unwrap();
    assert_eq!((contents.indexes.first, contents.indexes.last, contents.entries), (3, 8, 6));

    let by_date = Request { since: Some("2026-03-01".into()), until: Some("2026-03-02".into()), ..Request::default() };
    let contents = store.outcome(&by_date).contents.unwrap();
    assert_eq!((contents.since, contents.until), (Some(START), Some(START + 86_400_000)));
}

#[test]
fn a_request_that_makes_no_sense_is_told_from_a_failure() {
    let mut store = Store::with_log(5);
    let since = |text: &str| Request { since: Some(text.into()), ..Request::default() };
    let cases = [
        (range(4, 2), "backwards"),
        (withholding(4, 2), "backwards"),
        (range(100, 200), "no entry at indexes 100 to 200"),
        (since("2026-03-01T00:00:00"), "cannot read the time"),
        (since("01/03/2026"), "cannot read the time"),
        (since("2027-01-01"), "was received at those times"),
        (Request { checkpoint: Some("hello".into()), ..Request::default() }, "not a checkpoint"),
    ];
    for (request, words) in cases {
        let error = store.export_to(&request, Cursor::new(Vec::new())).unwrap_err();
        assert!(matches!(&error, Error::BadRequest(text) if text.contains(words)), "{error}");
    }
    store.world.trust.export_keys[0].retired = true;
    assert!(matches!(store.export_to(&Request::default(), Cursor::new(Vec::new())), Err(Error::Failed(_))));
}

#[test]
fn entries_that_arrive_during_the_export_verify_without_a_leaf_and_open_no_gap() {
    let mut store = Store::empty();
    [0..4, 6..9].into_iter().for_each(|indexes| store.grow(indexes));
    store.frozen = Some(store.ledger.note());
    [4..6, 9..12].into_iter().for_each(|indexes| store.grow(indexes));
    store.archive();
    let outcome = store.outcome(&Request::default());
    assert_eq!((findings(&outcome), verified(&outcome)), (vec![], 12));
    let contents = outcome.contents.unwrap();
    assert_eq!((contents.entries_in_ledger, contents.genuine_outside_ledger), (7, 5));
}

#[test]
fn a_declaration_counts_until_it_is_withdrawn() {
    let mut store = Store::with_log(10);
    let device = store.device.id();
    let declaration = Declaration { device, from_index: 6, covered_leaves: 0, reason: "<b>{findings}".into() };
    let declaration = store.record(Leaf::Declaration { declaration, time: START });
    let files = store.files(&Request::default());
    let outcome = files.verify(&store.world.trust).unwrap();
    assert_eq!((outcome.exit_status(false), verified(&outcome), findings(&outcome)), (1, 6, vec![]));
    assert!(files.text("data/report.html").contains("&lt;b&gt;{findings}"));

    store.record(Leaf::Withdrawal { device, declaration, time: START });
    assert_eq!(store.outcome(&Request::default()).exit_status(true), 0);
}

#[test]
fn the_checkers_own_declarations_and_burnt_shares_count_and_accuse_no_file() {
    let mut store = Store::with_log(10);
    let files = store.files(&Request::default());
    let mut trust = store.world.trust.clone();
    let device = store.device.id();
    trust.declarations.push(Declaration { device, from_index: 7, covered_leaves: 0, reason: String::new() });
    let outcome = files.verify(&trust).unwrap();
    assert_eq!((outcome.exit_status(false), verified(&outcome), findings(&outcome)), (1, 7, vec![]));
    assert!(outcome.contents.unwrap().differs_from_report);

    store.world.trust.burnt_shares.extend([1, 2, 3]);
    let outcome = files.verify(&store.world.trust).unwrap();
    assert_eq!((outcome.exit_status(false), verified(&outcome)), (3, 0));
}

#[test]
fn a_lie_met_during_the_export_comes_with_its_certificates() {
    let mut store = Store::empty();
    store.grow(0..10);
    store.world.comcs.replica(2, 0).behaviour = Behaviour::WrongPoints;
    let outcome = store.outcome(&Request::default());
    assert_eq!((verified(&outcome), findings(&outcome)), (10, vec![("false_commitment", 0, 9)]));
    let detail = outcome.report.unwrap().findings[0].detail;
    assert!(matches!(detail, Detail::FalseCommitment(a) if a.cause == FalseCause::Contradicted && a.share == 2));
}

/// Stores the false answer that a batch of both devices gets, as the finding for indexes 2 to 4.
pub fn meet_false_answer(store: &mut Store, behaviour: Behaviour) {
    let ours = store.device.run(2..5);
    let theirs = store.stranger.log(2);
    let claims = [store.device.claims(&ours), store.stranger.claims(&theirs)].concat();
    store.world.comcs.replica(1, 0).behaviour = behaviour;
    let record = |at| if at < 3 { store.device.record() } else { store.stranger.record() };
    let judge = Judge::new(&store.world.trust, &mut store.world.comcs, &claims, record, Default::default());
    let answer = judge.decide(&[]).false_answers.remove(0).0;
    store.false_commitments.push(FalseCommitment { first_index: 2, last_index: 4, answer });
    store.world.comcs.replica(1, 0).behaviour = Behaviour::Honest;
}

#[test]
fn a_false_answer_on_a_mixed_batch_is_tied_to_the_entries_only_by_the_operators_claim() {
    let mut store = Store::with_log(10);
    meet_false_answer(&mut store, Behaviour::BadProof);
    let files = store.files(&Request::default());
    let outcome = files.verify(&store.world.trust).unwrap();
    assert_eq!(findings(&outcome), [("false_commitment", 2, 4)]);
    assert_eq!(outcome.contents.unwrap().operators_claims, outcome.report.unwrap().findings);
    let page = files.text("data/report.html");
    assert!(page.contains("with a false proof") && page.contains("is the operator's claim"));
    assert!(files.mention(&store.false_commitments[0].answer.answers[0]));
    assert_eq!(findings(&store.outcome(&range(6, 8))), []);

    store.false_commitments[0].answer.answers.clear();
    assert!(store.files(&Request::default()).text("data/report.html").contains("it accuses no server"));
}
