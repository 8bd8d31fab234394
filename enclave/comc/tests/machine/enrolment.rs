use ed25519_dalek::SigningKey;
use sealtrail_comc::boundary::Call;
use sealtrail_comc::message::{Ask, Reply};
use sealtrail_comc::order::{Action, Order};
use sealtrail_comc::parcel::Parcel;
use sealtrail_protocol::Parameters;
use sealtrail_protocol::registration::PublicKey;

use crate::rig::{Rig, custodian, denial, device, device_of, item, provisioner, receipt};

#[test]
fn a_seed_is_taken_only_with_the_provisioners_signature_and_for_this_share() {
    let mut rig = Rig::new(2);
    let genuine = device(Parameters::default());
    assert!(denial(rig.offer(&genuine, 1)).contains("holds share 2 and refuses share 1"));
    let foreign = device_of(&SigningKey::from_bytes(&[8; 32]), Parameters::default());
    assert!(denial(rig.offer(&foreign, 2)).contains("this ComC's provisioner is"));

    let mut registration = genuine.registration.encode();
    let secrets = &genuine.secrets.shares;
    let mislabelled = Ask::Enrol { share: 2, secret: secrets[0].clone(), registration: &registration };
    assert!(denial(rig.ask(mislabelled)).contains("the seed is not the one"));
    *registration.last_mut().unwrap() ^= 1;
    let unsigned = Ask::Enrol { share: 2, secret: secrets[1].clone(), registration: &registration };
    assert!(denial(rig.ask(unsigned)).contains("signature does not hold"));
    assert_eq!((rig.status().devices, rig.journal.len()), (0, 0));
}

#[test]
fn enrolling_again_stores_the_device_even_if_the_first_write_was_lost() {
    for first_write_saved in [false, true] {
        let mut rig = Rig::new(1);
        let device = rig.enrol(Parameters::default());
        rig.journal.truncate(first_write_saved.into());
        assert_eq!(rig.offer(&device, 1), Reply::Done);
        rig.restart();
        assert_eq!(rig.status().devices, 1);
        rig.assert_answers(&receipt([item(&device, 3)]), &[&device]);
    }
}

fn succession(from: &SigningKey, to: &SigningKey, signers: &[&SigningKey]) -> Vec<u8> {
    let mut order = Order::new(1, Action::Succession { from: PublicKey::of(from), to: PublicKey::of(to) });
    signers.iter().for_each(|signer| order.sign(signer));
    order.encode()
}

#[test]
fn a_new_provisioner_takes_both_signatures_and_old_devices_stay() {
    let mut rig = Rig::new(1);
    let old = provisioner();
    let new = SigningKey::from_bytes(&[8; 32]);
    let earlier = rig.enrol(Parameters::default());
    for signers in [[&old, &new], [&custodian(), &new]] {
        assert!(
            denial(rig.ask(Ask::Succeed { order: &succession(&old, &new, &signers) })).contains("lacks the signature")
        );
    }
    let usurped = succession(&new, &SigningKey::from_bytes(&[9; 32]), &[&new, &custodian()]);
    assert!(denial(rig.ask(Ask::Succeed { order: &usurped })).contains("does not obey"));

    let order = &succession(&old, &new, &[&old, &custodian()]);
    assert_eq!([rig.ask(Ask::Succeed { order }), rig.ask(Ask::Succeed { order })], [Reply::Done, Reply::Done]);
    rig.restart();
    assert_eq!(rig.offer(&device_of(&new, Parameters::default()), 1), Reply::Done);
    assert!(denial(rig.offer(&device(Parameters::default()), 1)).contains("this ComC's provisioner is"));
    rig.assert_answers(&receipt([item(&earlier, 3)]), &[&earlier]);
    let back = succession(&new, &old, &[&new, &custodian()]);
    assert!(denial(rig.ask(Ask::Succeed { order: &back })).contains("never obeyed"));
}

#[test]
fn the_report_binds_the_identity_the_key_the_share_and_both_parties() {
    let rig = Rig::new(1);
    let report = rig.call(Call::Report { target_info: &[] }).unwrap().bytes;
    let honest = rig.status().description;
    assert_eq!(report, honest.report_data());
    let mut altered = [honest; 5];
    altered[0].id.0[0] ^= 1;
    altered[1].key.0[0] ^= 1;
    altered[2].charter.share = 2;
    altered[3].charter.provisioner.0[0] ^= 1;
    altered[4].charter.custodian.0[0] ^= 1;
    assert!(altered.iter().all(|description| report != description.report_data()));
}

#[test]
fn a_parcel_is_taken_only_by_its_own_replica_and_only_from_its_provisioner() {
    let mut rig = Rig::new(1);
    let stranger = SigningKey::from_bytes(&[8; 32]);
    let genuine = device(Parameters::default());
    let foreign = device_of(&stranger, Parameters::default());
    let (own, other) = (rig.key(), Rig::new(1).key());
    let pack = |device: &sealtrail_testkit::Device, target, signer| {
        Parcel::pack((1, target), &device.registration, &device.secrets.shares[0], signer).unwrap().encode()
    };
    let provisioner = provisioner();
    for (parcel, cause) in [
        (pack(&genuine, other, &provisioner), "for another ComC"),
        (pack(&genuine, own, &stranger), "signature does not hold"),
        (pack(&foreign, own, &stranger), "this ComC's provisioner is"),
    ] {
        assert!(denial(rig.ask(Ask::Take { parcel: &parcel })).contains(cause));
    }

    let parcel = pack(&genuine, own, &provisioner);
    assert!(!parcel.windows(16).any(|bytes| bytes == genuine.secrets.shares[0].seed));
    assert_eq!(rig.ask(Ask::Take { parcel: &parcel }), Reply::Done);
    rig.restart();
    rig.assert_answers(&receipt([item(&genuine, 3)]), &[&genuine]);
}
