//! Seeded property tests: a damaged encoding never panics, and whatever parses encodes back to the same bytes.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sealtrail_comc::admission::Admission;
use sealtrail_comc::boundary::{Call, Next, Outcome};
use sealtrail_comc::channel::ChannelKey;
use sealtrail_comc::message::{Ask, Reply};
use sealtrail_comc::order::{Action, Order};
use sealtrail_comc::wire::read_frame;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_protocol::{ComcId, Parameters, Refusal, RefusalCause, Request};

use crate::rig::{Rig, charter, custodian, item, provisioner, receipt};

fn mutations(samples: &[Vec<u8>], rounds: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut rng = StdRng::seed_from_u64(5);
    samples.iter().cycle().take(rounds).map(move |sample| {
        let mut bytes = sample.clone();
        for _ in 0..rng.random_range(1..4) {
            let reach = if rng.random() { bytes.len() } else { bytes.len().min(12) };
            let at = rng.random_range(0..=reach);
            match rng.random_range(0..5) {
                0 => bytes.truncate(at),
                1 => bytes.insert(at, rng.random()),
                2 => bytes.iter_mut().skip(at).take(4).for_each(|byte| *byte = 0xff),
                _ => bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << rng.random_range(0..8)),
            }
        }
        bytes
    })
}

fn assert_canonical(samples: &[Vec<u8>], recode: impl Fn(&[u8]) -> Option<Vec<u8>>) {
    for sample in samples {
        assert_eq!(recode(sample).as_ref(), Some(sample));
    }
    for bytes in mutations(samples, 20_000) {
        assert!(recode(&bytes).is_none_or(|again| again == bytes), "{bytes:?}");
    }
}

fn order(action: Action) -> Vec<u8> {
    let mut order = Order::new(1, action);
    order.sign(&provisioner());
    order.sign(&custodian());
    order.encode()
}

fn asks(rig: &mut Rig) -> [Vec<u8>; 7] {
    let device = rig.enrol(Parameters { index_limit: 1 << 16, ..Parameters::default() });
    let handover = &order(Action::Handover { source: rig.key(), target: rig.key() });
    let run = Request::Commitments { device: device.id(), first: 1, count: 2, x: None };
    let secret = device.secrets.shares[0].clone();
    let registration = &device.registration.encode();
    [
        Ask::Request(&receipt([item(&device, 1), item(&device, 2)]).encode(1)).encode(),
        Ask::Request(&run.encode(1)).encode(),
        Ask::Status.encode(),
        Ask::Enrol { share: 1, secret, registration }.encode(),
        Ask::Export { order: handover, from: 0 }.encode(),
        Ask::Import { order: handover, parcel: &[5; 60] }.encode(),
        Ask::Succeed { order: handover }.encode(),
    ]
}

fn calls() -> Vec<Vec<u8>> {
    let calls = [
        Call::Open { on_hardware: true, sealed: b"sealed" },
        Call::Load { records: vec![b"one", b"", b"three"] },
        Call::Admit { list: b"list" },
        Call::Status,
        Call::Report { target_info: b"target" },
        Call::Receive { connection: 4, frame: &[1; 97] },
        Call::Resume { connection: 4 },
        Call::Close { connection: 4 },
    ];
    calls.iter().map(Call::encode).collect()
}

#[test]
fn messages_have_one_encoding() {
    let mut rig = Rig::new(1);
    assert_canonical(&asks(&mut rig), |bytes| Some(Ask::decode(bytes).ok()?.encode()));
    let replies = [
        Reply::Done,
        Reply::Answer(vec![1, 2]),
        Reply::Refusal(Refusal { cause: RefusalCause::Busy, item: 9 }),
        Reply::Status(rig.status()),
        Reply::Parcel { end: 1, total: 2, parcel: vec![3] },
        Reply::Denied("größe".into()),
    ];
    assert_canonical(&replies.map(|reply| reply.encode()), |bytes| Some(Reply::decode(bytes).ok()?.encode()));
}

#[test]
fn calls_outcomes_and_orders_have_one_encoding() {
    let more = [Call::Create { charter: charter(1), now: 5 }.encode(), Call::Advance { now: 5 }.encode()];
    assert_canonical(&[calls(), more.into()].concat(), |bytes| Some(Call::decode(bytes).ok()?.encode()));
    let outcome = Outcome { next: Next::Acknowledge, bytes: vec![1, 2], records: vec![vec![3], vec![]] };
    assert_canonical(&[outcome.encode()], |bytes| Some(Outcome::decode(bytes).ok()?.encode()));
    let succession = order(Action::Succession { from: PublicKey([1; 32]), to: PublicKey([2; 32]) });
    assert_canonical(&[succession], |bytes| Some(Order::decode(bytes).ok()?.encode()));
}

#[test]
fn no_changed_list_of_callers_verifies() {
    let comc = ComcId([1; 32]);
    let key = PublicKey::of(&custodian());
    let signed = [Admission { comc, serial: 1, callers: vec![ChannelKey([2; 32])] }.sign(&custodian())];
    for bytes in mutations(&signed, 1000) {
        assert_eq!(Admission::verify(&bytes, comc, key).is_ok(), bytes == signed[0]);
    }
}

#[test]
fn damaged_messages_and_calls_leave_the_comc_as_it_was() {
    let mut rig = Rig::new(1);
    let asks = asks(&mut rig);
    let before = rig.status();
    mutations(&asks, 2000).for_each(|message| drop(rig.send(&message)));
    // These two kinds would make an identity and move the clock, as the host may.
    for call in mutations(&calls(), 2000).filter(|call| !matches!(call.get(1), Some(1 | 5))) {
        assert!(Outcome::decode(&rig.enclave.call(&call)).is_ok());
    }
    assert_eq!(rig.status(), before);
}

#[test]
fn a_frame_over_the_limit_is_refused_before_it_is_read() {
    let error = read_frame(&mut &[0xff; 4][..], 1 << 20).unwrap_err();
    assert!(error.to_string().contains("over the limit"));
}
