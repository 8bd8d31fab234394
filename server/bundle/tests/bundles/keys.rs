//! Bundles under a trust file whose keys have been retired or revoked since, or that is older than they are.

use sealtrail_bundle::Request;
use sealtrail_protocol::registration::Profile;
use sealtrail_protocol::{DeviceId, Parameters, Registration, Scheme};
use sealtrail_testkit::World;
use sealtrail_verifier::ledger::{Checkpoint, Leaf};
use sealtrail_verifier::standing::LastCheckpoint;
use sealtrail_verifier::trust::TrustedKey;
use sealtrail_verifier::{Caveat, Declaration, Standing, Trust};

use crate::support::*;

fn last_checkpoint(store: &Store) -> Option<LastCheckpoint> {
    Some(LastCheckpoint(Checkpoint::verify(store.ledger.note().as_bytes(), &store.world.trust).unwrap()))
}

fn end<K>(key: &mut TrustedKey<K>, after: Option<LastCheckpoint>, revoked: bool) {
    (key.retired, key.retired_after, key.revoked) = (true, after, revoked);
}

fn changed(trust: &Trust, change: impl FnOnce(&mut Trust)) -> Trust {
    let mut trust = trust.clone();
    change(&mut trust);
    trust
}

/// The status and the kinds of caveat, or the error.
fn result(files: &Files, trust: &Trust) -> Result<(u8, Vec<&'static str>), String> {
    let outcome = files.verify(trust).map_err(|error| format!("{error:#}"))?;
    let kinds = outcome.report.iter().flat_map(|report| &report.caveats).map(Caveat::kind).collect();
    Ok((outcome.exit_status(true), kinds))
}

#[test]
fn an_export_key_retired_after_a_checkpoint_signs_no_later_bundle_and_a_revoked_one_none() {
    let mut store = Store::with_log(5);
    let old = store.files(&Request::default());
    let last = last_checkpoint(&store);
    store.grow(5..8);
    let new = store.files(&Request::default());
    let trust = &store.world.trust;

    let bare = changed(trust, |trust| end(&mut trust.export_keys[0], None, false));
    assert_eq!(result(&new, &bare), Ok((0, vec!["retired_key"])));
    let dated = changed(trust, |trust| end(&mut trust.export_keys[0], last, false));
    assert_eq!(result(&old, &dated), Ok((0, vec!["retired_key"])));
    assert_eq!(faulty_files(&new.verify(&dated).unwrap()), ["signature.txt"]);
    let revoked = changed(trust, |trust| end(&mut trust.export_keys[0], None, true));
    assert!(result(&old, &revoked).unwrap_err().contains("is revoked"));
}

#[test]
fn a_ledger_key_out_of_service_vouches_for_no_later_bundle() {
    let mut store = Store::with_log(5);
    let old = store.files(&Request::default());
    let last = last_checkpoint(&store);
    store.grow(5..8);
    let new = store.files(&Request::default());
    let dated = changed(&store.world.trust, |trust| end(&mut trust.ledger_keys[0], last, false));
    assert_eq!(result(&old, &dated), Ok((0, vec![])));
    assert!(result(&new, &dated).unwrap_err().contains("retired after the checkpoint of size 8"));
}

#[test]
fn old_ledger_and_export_keys_still_sign_a_bundle_of_a_smaller_ledger_with_a_warning_for_each() {
    let mut store = Store::with_log(5);
    let small = store.files(&Request::default());
    store.grow(5..8);
    for last in [last_checkpoint(&store), None] {
        let trust = changed(&store.world.trust, |trust| {
            end(&mut trust.ledger_keys[0], last.clone(), false);
            end(&mut trust.export_keys[0], last, false);
        });
        assert_eq!(result(&small, &trust), Ok((0, vec!["retired_key"; 2])));
    }
    let revoked = changed(&store.world.trust, |trust| end(&mut trust.ledger_keys[0], None, true));
    assert!(result(&small, &revoked).unwrap_err().contains("revoked"));
}

#[test]
fn the_answers_of_a_comc_that_was_revoked_since_leave_a_bundle_pending() {
    let mut store = Store::with_log(5);
    let files = store.files(&Request::default());
    for comc in store.world.trust.comcs.iter_mut().filter(|comc| comc.name == "2a") {
        (comc.retired, comc.revoked) = (true, true);
    }
    assert_eq!(result(&files, &store.world.trust), Ok((3, vec![])));
    assert_eq!(result(&store.files(&Request::default()), &store.world.trust), Ok((0, vec![])), "its replica answers");
}

#[test]
fn a_retired_provisioners_device_counts_where_the_bundle_links_to_the_retirement() {
    let mut store = Store::with_log(5);
    let last = last_checkpoint(&store);
    store.grow(5..8);
    let unlinked = store.files(&Request::default());
    let bare = changed(&store.world.trust, |trust| end(&mut trust.provisioners[0], None, false));
    assert_eq!(result(&unlinked, &bare), Ok((0, vec!["retired_key"])));

    end(&mut store.world.trust.provisioners[0], last, false);
    assert_eq!(result(&unlinked, &store.world.trust), Ok((3, vec!["unproven_registration"])));
    let linked = store.files(&Request::default());
    assert_eq!(result(&linked, &store.world.trust), Ok((0, vec![])));

    let before_it = LastCheckpoint::try_from(store::ledger_signer().sign(1, store.ledger.nodes[0][0])).ok();
    for (after, revoked) in [(before_it, false), (None, true)] {
        end(&mut store.world.trust.provisioners[0], after, revoked);
        assert!(result(&linked, &store.world.trust).unwrap_err().contains("named this device, and that key is"));
    }
}

#[test]
fn an_export_takes_its_answers_from_comcs_in_service_and_from_retired_ones_only_when_it_must() {
    let mut store = Store::with_log(5);
    let last = last_checkpoint(&store);
    let kept = store.ledger.note();
    store.grow(5..8);
    store.world.trust.comcs.iter_mut().filter(|comc| comc.name.ends_with('a')).for_each(|comc| comc.retired = true);
    assert_eq!(result(&store.files(&Request::default()), &store.world.trust), Ok((0, vec![])));

    store.lose_every_comc();
    let unlinked = store.files(&range(0, 4));
    assert_eq!(result(&unlinked, &store.world.trust), Ok((0, vec!["retired_key"; 3])));
    store.world.trust.comcs.iter_mut().filter(|comc| comc.retired).for_each(|comc| comc.retired_after = last.clone());
    assert_eq!(result(&unlinked, &store.world.trust), Ok((3, vec!["needs_checkpoint"])));
    let linked = store.files(&Request { checkpoint: Some(kept), ..range(0, 4) });
    assert_eq!(result(&linked, &store.world.trust), Ok((0, vec![])));
}

#[test]
fn the_exporters_own_checkpoint_gets_no_entry_past_the_checkers_declaration_of_a_stolen_fixed_key() {
    let mut store = Store::new("meter", Parameters { scheme: Scheme::Lrsha, ..Parameters::default() });
    store.grow(0..5);
    let files = store.files(&Request::default());
    let kept = store.ledger.note();
    let declaration =
        Declaration { device: store.device.id(), from_index: 5, covered_leaves: 8, reason: String::new() };
    store.world.trust.declarations.push(declaration);
    assert_eq!(result(&files, &store.world.trust), Ok((3, vec!["needs_checkpoint"])));
    let outcome = files.verify_against(&store.world.trust, &kept).unwrap();
    assert_eq!((outcome.exit_status(true), outcome.report.unwrap().under_checkpoint), (0, Some(5)));
}

#[test]
fn a_bundle_of_an_earlier_unit_verifies_under_a_pin_that_names_it_as_earlier() {
    let mut store = Store::with_log(5);
    store.world.trust.pins.insert("pump".into(), DeviceId([1; 16]));
    let files = store.files(&Request::default());
    assert!(result(&files, &store.world.trust).unwrap_err().contains("pins the name"));
    store.world.trust.earlier_pins.insert("pump".into(), [store.device.id()].into());
    assert_eq!(result(&files, &store.world.trust), Ok((0, vec![])));
}

#[test]
fn pages_are_true_whichever_of_the_exporter_and_the_checker_has_retired_a_key() {
    let mut store = Store::witnessed(5);
    let last = last_checkpoint(&store);
    let mut trusts = vec![store.world.trust.clone()];
    for after in [last, None] {
        trusts.push(changed(&trusts[0], |trust| end(&mut trust.provisioners[0], after.clone(), false)));
        trusts.push(changed(&trusts[0], |trust| end(&mut trust.ledger_keys[0], after.clone(), false)));
    }
    for exporters in &trusts {
        store.world.trust = exporters.clone();
        let files = store.files(&second(Request::default()));
        let is_unbounded = |trust: &Trust| trust.provisioners[0].standing() == Standing::Retired;
        assert_eq!(files.text("data/report.html").contains("retired provisioner"), is_unbounded(exporters));
        for checkers in &trusts {
            let outcome = files.verify(checkers).unwrap();
            assert_eq!(outcome.exit_status(false), 0, "{:?}", outcome.faults);
            assert!(!is_unbounded(checkers) || caveats(&outcome).iter().any(|it| it.kind() == "retired_key"));
        }
    }
}

#[test]
fn a_successor_by_a_later_provisioner_asks_for_a_newer_trust_file_and_is_no_fault() {
    let mut store = Store::with_log(5);
    let older = store.world.trust.clone();
    let later = World::new(7);
    let record = store.world.provision("any", Parameters::default()).registration.record().clone();
    let profile = Profile { replaces: Some(store.device.id()), ..store.device.registration.profile().clone() };
    store.record(Leaf::Registration(Registration::sign(record, profile, &later.provisioner).unwrap().encode()));
    store.world.trust.provisioners.extend(later.trust.provisioners);

    let files = store.files(&second(Request::default()));
    assert_eq!(result(&files, &store.world.trust), Ok((0, vec!["left_out"])));
    assert!(result(&files, &older).unwrap_err().contains("does not list the provisioner"));
}
