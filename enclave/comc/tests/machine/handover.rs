use ed25519_dalek::SigningKey;
use sealtrail_comc::message::{Ask, Reply};
use sealtrail_comc::order::{Action, Order};
use sealtrail_protocol::{Parameters, Scheme};

use crate::rig::{Machine, Rig, charter, custodian, denial, item, provisioner, receipt};

fn order_by(signers: &[SigningKey], share: u8, source: &Rig, target: &Rig) -> Order {
    let mut order = Order::new(share, Action::Handover { source: source.key(), target: target.key() });
    signers.iter().for_each(|signer| order.sign(signer));
    order
}

fn order(share: u8, source: &Rig, target: &Rig) -> Vec<u8> {
    order_by(&[provisioner(), custodian()], share, source, target).encode()
}

fn export(source: &mut Rig, order: &[u8], from: u32) -> (u32, u32, Vec<u8>) {
    match source.ask(Ask::Export { order, from }) {
        Reply::Parcel { end, total, parcel } => (end, total, parcel),
        other => panic!("no parcel: {other:?}"),
    }
}

#[test]
fn an_upgraded_enclave_on_another_processor_gets_every_device() {
    let mut source = Rig::new(1);
    let longest = Parameters { scheme: Scheme::Lrsha, shares: 8, ..Parameters::default() };
    let devices: Vec<_> = (0..130).map(|_| source.enrol(longest)).collect();
    let mut target = Rig::on(Machine { processor: 1, code: 1, patch_level: 0 }, charter(1));
    let order = &order(1, &source, &target);
    for (from, expected_end) in [(0, 128), (128, 130), (128, 130), (u32::MAX, 130)] {
        let (end, total, parcel) = export(&mut source, order, from);
        assert_eq!((end, total), (expected_end, 130));
        assert!(!parcel.windows(16).any(|window| window == devices[0].seeds()[0]));
        assert_eq!(target.ask(Ask::Import { order, parcel: &parcel }), Reply::Done);
    }
    target.restart();
    assert_eq!(target.status().devices, 130);
    target.assert_answers(&receipt(devices.iter().map(|device| item(device, 9))), &devices.iter().collect::<Vec<_>>());
}

#[test]
fn neither_the_provisioner_nor_the_custodian_can_order_it_alone() {
    let mut source = Rig::new(1);
    let mut target = Rig::new(1);
    let (_, _, parcel) = {
        let order = order(1, &source, &target);
        export(&mut source, &order, 0)
    };
    for (signer, missing) in [(provisioner(), "custodian"), (custodian(), "provisioner")] {
        let order = &order_by(&[signer, SigningKey::from_bytes(&[8; 32])], 1, &source, &target).encode();
        assert!(denial(source.ask(Ask::Export { order, from: 0 })).contains(missing));
        assert!(denial(target.ask(Ask::Import { order, parcel: &parcel })).contains(missing));
    }
}

#[test]
fn a_parcel_serves_only_the_target_that_the_order_names() {
    let mut source = Rig::new(1);
    let mut target = Rig::new(1);
    let mut third = Rig::new(1);
    source.enrol(Parameters::default());
    let mut redirected = order_by(&[provisioner(), custodian()], 1, &source, &target);
    redirected.action = Action::Handover { source: source.key(), target: third.key() };
    assert!(denial(source.ask(Ask::Export { order: &redirected.encode(), from: 0 })).contains("lacks the signature"));

    let to_target = &order(1, &source, &target);
    let to_third = &order(1, &source, &third);
    assert!(denial(third.ask(Ask::Export { order: to_target, from: 0 })).contains("another source"));
    let (_, _, parcel) = export(&mut source, to_target, 0);
    assert!(denial(third.ask(Ask::Import { order: to_target, parcel: &parcel })).contains("another target"));
    assert!(denial(third.ask(Ask::Import { order: to_third, parcel: &parcel })).contains("altered"));
    for at in 0..parcel.len() {
        let mut parcel = parcel.clone();
        parcel[at] ^= 1;
        assert!(denial(target.ask(Ask::Import { order: to_target, parcel: &parcel })).contains("altered"));
    }
    assert_eq!((target.status().devices, third.status().devices), (0, 0));
}

#[test]
fn an_enclave_that_holds_one_share_refuses_another() {
    let mut source = Rig::new(1);
    let mut target = Rig::new(2);
    source.enrol(Parameters::default());
    let as_share_1 = &order(1, &source, &target);
    let as_share_2 = &order(2, &source, &target);
    let (_, _, parcel) = &export(&mut source, as_share_1, 0);
    assert!(
        denial(target.ask(Ask::Import { order: as_share_1, parcel })).contains("holds share 2 and refuses share 1")
    );
    assert!(denial(target.ask(Ask::Import { order: as_share_2, parcel })).contains("altered"));
    assert!(denial(source.ask(Ask::Export { order: as_share_2, from: 0 })).contains("holds share 1"));
    assert_eq!(target.status().devices, 0);
}
