//! Losses that only a strict check fails on, and a heartbeat that is late.

use sealtrail_protocol::Parameters;
use sealtrail_protocol::entry::Header;
use sealtrail_protocol::registration::Profile;
use sealtrail_testkit::{World, segments};
use sealtrail_verifier::{Caveat, LogCheck, Present, Report};

use crate::world;

const SECOND: u64 = 1000;
const START: u64 = 1_772_323_200_000;
const UPTIME: u8 = 6;
const CALENDAR: u8 = 8 | 6;

/// A device with a heartbeat of ten seconds. Each beat has its time by the device's clock, and its arrival time.
fn check(clock: u8, beats: impl IntoIterator<Item = (u64, u64)>, present: Present) -> Report {
    let mut world = World::new(4);
    let profile = Profile { name: "pump".into(), heartbeat_seconds: 10, replaces: None };
    let mut device = world.provision_with(profile, Parameters::default());
    let (times, arrivals): (Vec<_>, Vec<_>) = beats.into_iter().unzip();
    let sign = |(index, time)| device.sign_with_key_of(index, Header { flags: clock, index, time }, b"beat");
    let log: Vec<_> = (0..).zip(times).map(sign).collect();
    let mut check = LogCheck::new(&world.trust, &device.registration, &[]).unwrap();
    for mut segment in segments(&log) {
        segment.rows.iter_mut().zip(&arrivals).for_each(|(row, received)| row.received = *received);
        check.segment(&segment, &mut world.comcs).unwrap();
    }
    check.finish(Some(present))
}

fn statuses(report: &Report) -> [u8; 2] {
    [false, true].map(|strict| report.exit_status(strict))
}

#[test]
fn a_dead_device_whose_old_frames_are_released_slowly_fails_a_strict_check_by_either_clock() {
    for (clock, zero) in [(UPTIME, SECOND), (CALENDAR, START)] {
        let signed_each_second = (0..10).map(|beat| (zero + beat * SECOND, START + beat * 15 * SECOND));
        let report = check(clock, signed_each_second, Present::at(START + 140 * SECOND));
        assert!(matches!(report.caveats[..], [Caveat::Stale { .. }]), "{report:?}");
        assert_eq!(statuses(&report), [0, 1]);
    }
}

#[test]
fn a_live_device_is_not_stale_for_a_slow_a_fast_a_restarted_or_an_absent_clock_or_a_burst_after_an_outage() {
    let arrival = |beat: u64| START + beat * 10 * SECOND;
    let present = Present::at(arrival(200));
    type Clock = fn(u64) -> u64;
    let clocks: [(u8, Clock); 4] = [
        (UPTIME, |beat| 1 + beat * 9_850),
        (CALENDAR, |beat| START + 3600 * SECOND + beat * 10 * SECOND),
        (UPTIME, |beat| 1 + beat % 50 * 10 * SECOND),
        (UPTIME, |_| 0),
    ];
    for (clock, time) in clocks {
        assert_eq!(check(clock, (0..200).map(|beat| (time(beat), arrival(beat))), present).caveats, []);
    }
    let burst = (0..200).map(|beat| (1 + beat * 10 * SECOND, arrival(if beat < 20 { beat } else { 199 })));
    assert_eq!(check(UPTIME, burst, present).caveats, []);
}

#[test]
fn a_live_device_is_stale_if_its_clock_is_over_two_heartbeats_behind_or_loses_over_two_in_a_hundred() {
    let arrival = |beat: u64| START + beat * 10 * SECOND;
    let present = Present::at(arrival(199));
    let behind = |seconds: u64| check(CALENDAR, (0..200).map(|b| (arrival(b) - seconds * SECOND, arrival(b))), present);
    assert_eq!([statuses(&behind(19)), statuses(&behind(21))], [[0, 0], [0, 1]]);
    let losing = check(UPTIME, (0..200).map(|beat| (1 + beat * 9_600, arrival(beat))), present);
    assert_eq!(statuses(&losing), [0, 1]);
}

#[test]
fn a_backend_that_holds_its_clock_back_does_not_get_a_dead_device_past_a_strict_check() {
    let present = Present { own_clock: START + 60 * SECOND, ..Present::at(START) };
    assert_eq!(statuses(&check(CALENDAR, [(START, START)], present)), [0, 1]);
}

#[test]
fn a_heartbeat_that_fell_into_an_outage_of_the_backend_is_undecided_until_it_had_time_to_come() {
    let after_outage = |seconds| {
        let listening_since = START + 100 * SECOND;
        check(
            CALENDAR,
            [(START, START)],
            Present { listening_since, ..Present::at(listening_since + seconds * SECOND) },
        )
    };
    assert_eq!((statuses(&after_outage(5)), after_outage(5).caveats), ([3, 3], vec![Caveat::BackendWasAway]));
    assert_eq!(after_outage(61).findings[0].detail.kind(), "silent");
}

#[test]
fn restarts_of_the_backend_and_a_clock_that_was_set_back_hide_no_dead_device() {
    const HOUR: u64 = 3600 * SECOND;
    let listening_for =
        |time| Present { listening_since: START + 100 * HOUR, ..Present::at(START + 100 * HOUR + time) };
    assert!(!listening_for(HOUR).finds_silent(START, 86_400));
    assert!(listening_for(HOUR + 1).finds_silent(START, 86_400));
    assert!(!listening_for(20 * SECOND).finds_silent(START + 9000 * HOUR, 10));
    assert!(listening_for(21 * SECOND).finds_silent(START + 9000 * HOUR, 10));
}

#[test]
fn an_empty_log_with_a_heartbeat_and_dropped_entries_fail_only_a_strict_check() {
    let empty = check(UPTIME, [], Present::at(START));
    assert_eq!((statuses(&empty), empty.caveats), ([0, 1], vec![Caveat::NeverHeard]));

    let (mut world, mut device) = world();
    assert_eq!(statuses(&world.audit_entries(&device, &[]).report), [0, 0]);
    let log = [device.next(0, b""), device.sign(1, 3, &2u32.to_le_bytes())];
    assert_eq!(statuses(&world.audit_entries(&device, &log).report), [0, 1]);
}

#[test]
fn a_message_with_an_old_time_of_its_own_neither_makes_a_device_stale_nor_keeps_it_fresh() {
    let mut world = World::new(4);
    let profile = Profile { name: "host".into(), heartbeat_seconds: 10, replaces: None };
    let mut device = world.provision_with(profile, Parameters::default());
    let beat = device.sign_with_key_of(0, Header { flags: 2 << 4 | CALENDAR, index: 0, time: START }, b"");
    let line = device.sign_with_key_of(1, Header { flags: 5 << 4 | CALENDAR, index: 1, time: 1 }, b"app\told");
    for (delay, is_stale) in [(5, false), (60, true)] {
        let mut segment = segments(&[beat.clone(), line.clone()]).remove(0);
        [segment.rows[0].received, segment.rows[1].received] = [START, START + delay * SECOND];
        let mut check = LogCheck::new(&world.trust, &device.registration, &[]).unwrap();
        check.segment(&segment, &mut world.comcs).unwrap();
        let report = check.finish(Some(Present::at(START + delay * SECOND)));
        assert_eq!(matches!(report.caveats[..], [Caveat::Stale { .. }]), is_stale);
    }
}
