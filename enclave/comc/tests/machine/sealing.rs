use sealtrail_comc::boundary::Call;
use sealtrail_comc::identity::{Charter, Identity};
use sealtrail_comc::{Enclave, Error, SealError};
use sealtrail_protocol::Parameters;
use sealtrail_protocol::hash::hash;

use crate::rig::{Machine, Rig, call, charter};

fn refusal(machine: Machine, sealed: &[u8]) -> Option<SealError> {
    Identity::unseal(&machine, sealed).err().map(|error| match error {
        Error::Seal(error) => error,
        other => panic!("{other}"),
    })
}

fn with_checksum_redone(mut sealed: Vec<u8>) -> Vec<u8> {
    sealed.truncate(sealed.len() - 32);
    sealed.extend(hash("comc-seal-checksum", &[&sealed]));
    sealed
}

#[test]
fn each_way_of_failing_to_open_has_its_own_cause() {
    let here = Machine { processor: 1, code: 1, patch_level: 1 };
    let sealed = Rig::on(here, charter(1)).sealed;
    assert_eq!(refusal(Machine { patch_level: 2, ..here }, &sealed), None);
    assert_eq!(refusal(Machine { patch_level: 0, ..here }, &sealed), Some(SealError::NewerPlatform));
    assert_eq!(refusal(Machine { processor: 2, ..here }, &sealed), Some(SealError::OtherProcessor));
    let other_enclave = SealError::OtherEnclave { sealer: [1; 32], own: [2; 32] };
    assert_eq!(refusal(Machine { code: 2, ..here }, &sealed), Some(other_enclave));
    let mut newer = sealed.clone();
    newer[8] = 2;
    assert_eq!(refusal(here, &with_checksum_redone(newer)), Some(SealError::UnknownVersion(2)));
}

#[test]
fn every_changed_byte_and_every_cut_of_the_identity_is_refused() {
    let Rig { machine, sealed, .. } = Rig::new(1);
    for at in 0..sealed.len() {
        let mut changed = sealed.clone();
        changed[at] ^= 0x10;
        assert_eq!(refusal(machine, &changed), Some(SealError::Damaged));
        assert_eq!(refusal(machine, &sealed[..at]), Some(SealError::Damaged));
        assert!(at >= sealed.len() - 32 || refusal(machine, &with_checksum_redone(changed)).is_some());
    }
}

#[test]
fn a_record_that_is_altered_or_another_comcs_is_refused() {
    let mut rig = Rig::new(1);
    let replica = Rig::new(1);
    rig.enrol(Parameters::default());
    let record = &rig.journal[0];
    assert!(replica.call(Call::Load { records: vec![record] }).unwrap_err().contains("another ComC's"));
    for at in 0..record.len() {
        let mut changed = record.clone();
        changed[at] ^= 1;
        assert!(rig.call(Call::Load { records: vec![&changed] }).is_err());
    }
}

#[test]
fn no_seed_or_key_is_in_what_the_host_stores() {
    let mut rig = Rig::new(1);
    let device = rig.enrol(Parameters::default());
    let identity = Identity::unseal(&rig.machine, &rig.sealed).unwrap();
    let stored = [rig.sealed.clone(), rig.journal.concat()].concat();
    for secret in [&device.seeds()[0][..], &identity.channel_secret[..16], &identity.certificate_key.encode()[6..22]] {
        assert!(!stored.windows(16).any(|window| window == secret));
    }
}

#[test]
fn an_enclave_opens_one_identity_and_makes_none_with_a_bad_charter() {
    let rig = Rig::new(1);
    let other = Rig::new(2);
    assert!(rig.call(Call::Open { on_hardware: false, sealed: &other.sealed }).unwrap_err().contains("already holds"));
    let one_party = Charter { custodian: charter(1).provisioner, ..charter(1) };
    for charter in [charter(0), charter(9), one_party] {
        assert!(call(&Enclave::new(Machine::default()), Call::Create { charter, now: 0 }).is_err());
    }
}
