use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sealtrail_comc::boundary::{Call, Next};
use sealtrail_comc::message::{Ask, Reply};
use sealtrail_protocol::request::{MAX_ITEMS, MAX_RUN};
use sealtrail_protocol::{Item, Parameters, Refusal, RefusalCause, Request, Scheme, Suite};

use crate::rig::{CALLER, Rig, device, item, receipt};

fn with_epochs_of(epoch_length: u32) -> Parameters {
    Parameters { epoch_length, index_limit: epoch_length << 15, ..Parameters::default() }
}

#[test]
fn every_scheme_and_suite_is_answered_alone_and_in_one_batch() {
    let mut rig = Rig::new(2);
    let kinds = Scheme::ALL.iter().flat_map(|&scheme| Suite::ALL.iter().map(move |&suite| (scheme, suite)));
    let devices: Vec<_> =
        kinds.map(|(scheme, suite)| rig.enrol(Parameters { scheme, suite, ..Default::default() })).collect();
    for device in &devices {
        let x = item(device, 0).x;
        let count = if x.is_some() { 1 } else { 12 };
        rig.assert_answers(&Request::Commitments { device: device.id(), first: 250, count, x }, &[device]);
    }
    // Index 5 comes twice, with another e and in ESEM another x, as a forgery beside the genuine entry does.
    let items = [300, 5, 5, 0, 256].into_iter().flat_map(|index| devices.iter().map(move |device| item(device, index)));
    rig.assert_answers(&receipt(items), &devices.iter().collect::<Vec<_>>());
}

#[test]
fn answers_do_not_depend_on_what_was_asked_before_or_on_restarts() {
    let mut rig = Rig::new(1);
    let mut rng = StdRng::seed_from_u64(1);
    let devices = [2, 4, 256].map(|length| rig.enrol(with_epochs_of(length)));
    let mut places = [0u32; 3];
    for round in 0..150 {
        let mut items = Vec::new();
        for (device, place) in devices.iter().zip(&mut places) {
            let Parameters { epoch_length, index_limit, .. } = *device.record().parameters();
            *place = match rng.random_range(0..8) {
                0 => rng.random_range(0..index_limit),
                1 => place.saturating_sub(rng.random_range(0..20)),
                2 => (rng.random_range(1..8) * 1024 * epoch_length) - rng.random_range(0..3),
                _ => *place,
            };
            for _ in 0..rng.random_range(1..6) {
                items.push(item(device, *place));
                *place = (*place + [1, 1, 1, 0, 7][rng.random_range(0..5)]) % index_limit;
            }
        }
        rig.assert_answers(&receipt(items), &devices.each_ref());
        if round % 40 == 39 {
            rig.restart();
        }
    }
}

#[test]
fn the_longest_requests_are_answered_in_one_slice() {
    let mut rig = Rig::new(3);
    let device = rig.enrol(Parameters::default());
    rig.assert_answers(&receipt((0..MAX_ITEMS as u32).map(|index| item(&device, index))), &[&device]);
    assert_eq!(rig.slices, 1);
    rig.assert_answers(&Request::Commitments { device: device.id(), first: 9, count: MAX_RUN, x: None }, &[&device]);
}

#[test]
fn one_bad_item_refuses_the_whole_request_and_is_named() {
    let mut rig = Rig::new(1);
    let known = rig.enrol(Parameters::default());
    let stranger = device(Parameters::default());
    let esem = rig.enrol(Parameters { scheme: Scheme::Esem, ..Parameters::default() });
    for (bad, cause) in [
        (item(&stranger, 0), RefusalCause::UnknownDevice),
        (item(&known, 1 << 28), RefusalCause::PastIndexLimit),
        (Item { x: Some([0; 16]), ..item(&known, 0) }, RefusalCause::WrongSelector),
        (Item { x: None, ..item(&esem, 0) }, RefusalCause::WrongSelector),
    ] {
        let request = receipt([item(&known, 9), item(&esem, 1), bad, item(&known, 2)]);
        assert_eq!(rig.request(&request), Reply::Refusal(Refusal { cause, item: 2 }));
    }
    let run = Request::Commitments { device: known.id(), first: (1 << 28) - 3, count: 9, x: None };
    assert_eq!(rig.request(&run), Reply::Refusal(Refusal { cause: RefusalCause::PastIndexLimit, item: 3 }));
    let for_share_2 = receipt([item(&known, 0)]).encode(2);
    assert_eq!(
        rig.ask(Ask::Request(&for_share_2)),
        Reply::Refusal(Refusal { cause: RefusalCause::WrongShare, item: 0 })
    );
}

#[test]
fn a_far_index_gives_way_to_another_caller_of_the_same_device() {
    let mut rig = Rig::new(1);
    let device = rig.enrol(Parameters::default());
    let far = Ask::Request(&receipt([item(&device, (1 << 28) - 1)]).encode(1)).encode();
    let frame = &rig.connect(1, &CALLER).unwrap().encrypt(&far);
    assert_eq!(rig.call(Call::Receive { connection: 1, frame }).unwrap().next, Next::Resume);
    for index in 0..5 {
        rig.assert_answers(&receipt([item(&device, index)]), &[&device]);
        assert_eq!(rig.slices, 1);
        assert_eq!(rig.call(Call::Resume { connection: 1 }).unwrap().next, Next::Resume);
    }
}

#[test]
fn stored_waypoints_spare_the_walk_after_a_restart_and_losing_them_is_harmless() {
    let mut rig = Rig::new(1);
    let device = rig.enrol(Parameters::default());
    let request = receipt([item(&device, (1 << 25) + 77)]);
    rig.assert_answers(&request, &[&device]);
    assert!(rig.slices > 3);
    rig.restart();
    rig.assert_answers(&request, &[&device]);
    assert_eq!(rig.slices, 1);
    rig.journal.truncate(1);
    rig.restart();
    rig.assert_answers(&request, &[&device]);
    assert!(rig.slices > 3);
}

#[test]
fn a_fleet_goes_on_and_goes_back_without_walking() {
    let mut rig = Rig::new(1);
    let parameters = Parameters { epoch_length: 1 << 14, ..Parameters::default() };
    let fleet: Vec<_> = (0..8).map(|_| rig.enrol(parameters)).collect();
    let mut slices_at = |index| {
        rig.request(&receipt(fleet.iter().map(|device| item(device, index))));
        rig.slices
    };
    assert!(slices_at(16_000) > 1);
    assert_eq!([16_001, 16_002, 16_001, 16_000, 16_003].map(slices_at), [1; 5]);
}

#[test]
fn too_much_work_is_refused_as_busy_and_the_next_try_gets_further() {
    let mut rig = Rig::new(1);
    let device =
        rig.enrol(Parameters { suite: Suite::AesSha256, epoch_length: 2, index_limit: 1 << 25, ..Default::default() });
    let request = receipt([item(&device, (1 << 24) + 9000), item(&device, 4)]);
    assert_eq!(rig.request(&request), Reply::Refusal(Refusal { cause: RefusalCause::Busy, item: 0 }));
    assert!(matches!(rig.request(&request), Reply::Answer(_)));
    assert_eq!(rig.slices, 1);
}
