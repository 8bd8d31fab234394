//! Whatever keeps a message from being signed leaves a signed trace.

use sealtrail_protocol::content::LossCause::{Backlog, Filtered, Halted, Overrun, Stopped};

use crate::contains;
use crate::rig::{Rig, lines};

const QUEUED: [&str; 3] = ["started", "app: first", "app: second"];

fn rig_with(config: &'static str, settings: &[(&'static str, u32)]) -> Rig {
    let mut rig = Rig::new(config);
    rig.settings.extend(settings);
    rig
}

#[test]
fn every_way_to_end_a_run_first_signs_what_is_queued() {
    for scenario in ["end_by_stop", "end_by_close", "end_by_power_off", "end_by_reboot"] {
        let mut rig = Rig::new("default");
        assert_eq!(lines(&rig.run(scenario)), QUEUED, "{scenario}");
        assert_eq!(rig.losses(), [], "{scenario}");
    }
}

#[test]
fn a_reboot_is_a_clean_stop() {
    let mut rig = Rig::new("pipe");
    rig.run("end_by_reboot");
    assert_eq!(rig.run("stop").findings(), []);
}

#[test]
fn what_a_starved_logger_holds_at_the_end_is_signed_as_lost() {
    for (scenario, count) in [("end_by_stop", Some(2)), ("end_by_close", Some(2)), ("end_by_power_off", None)] {
        let mut rig = rig_with("default", &[("STARVED", 1)]);
        assert_eq!(lines(&rig.run(scenario)), ["started"], "{scenario}");
        assert_eq!(rig.losses(), [(Stopped, count)], "{scenario}");
    }
}

#[test]
fn a_reboot_that_cannot_wait_leaves_the_queue_to_the_next_boot() {
    for setting in ["STARVED", "IN_INTERRUPT"] {
        let mut rig = rig_with("default", &[(setting, 1)]);
        rig.run("end_by_reboot");
        assert_eq!(lines(&rig.run("stop")), QUEUED, "{setting}");
        assert_eq!(rig.losses(), [], "{setting}");
    }
}

#[test]
fn an_audit_event_comes_after_the_messages_that_were_logged_before_it() {
    assert_eq!(lines(&Rig::new("default").run("event_after_messages"))[1..], ["app: first", "app: second", "third"]);
}

#[test]
fn a_panic_on_a_small_stack_is_signed_by_another_thread() {
    let mut rig = Rig::new("default");
    let mut device = rig.start("scenarios", "panic_on_small_stack");
    device.read_until(|sent| contains(sent, b"third") && sent.ends_with(&[0]));
    assert_eq!(lines(&rig.hear(device.kill()))[1..], ["app: first", "app: second", "app: third"]);
}

#[test]
fn a_halted_backend_is_signed_once() {
    for (scenario, seen) in [("halt_backend", &["started", "app: seen"][..]), ("halt_every_backend", &["started"])] {
        let mut rig = Rig::new("default");
        assert_eq!(lines(&rig.run(scenario)), seen);
        assert_eq!(rig.losses(), [(Halted, None)], "{scenario}");
    }
}

#[test]
fn a_filter_is_signed_only_if_it_keeps_out_what_would_be_signed() {
    const WARNING: u32 = 2;
    const INFO: u32 = 3;
    // On our backend, on all of them, and by enabling ours at that level.
    for way in 0..3 {
        for (level, losses) in [(WARNING, &[(Filtered, None)][..]), (INFO, &[])] {
            let mut rig = rig_with("default", &[("WAY", way), ("LEVEL", level)]);
            assert_eq!(lines(&rig.run("filter")).contains(&"app: info"), losses.is_empty());
            assert_eq!(rig.losses(), losses);
        }
    }
}

#[test]
fn a_crashs_cause_pushes_older_messages_out_of_a_full_backlog() {
    let mut rig = Rig::new("default");
    rig.run("failed_assertion");
    let audit = rig.run("stop");
    let lines = lines(&audit);
    assert_eq!(lines[1], "ASSERTION FAIL [pressure < 9] @ pump.c:7");
    assert_eq!(lines[lines.len() - 3..], [&format!("app: {:0150}", 8), "app: the registers", "fatal error 4"]);
    assert!(audit.report.dropped > 0);
    assert_eq!(lines.len() as u64 + audit.report.dropped, 1 + 9 + 3);
}

#[test]
fn the_message_that_a_fault_interrupts_is_signed_as_lost() {
    let mut rig = Rig::new("default");
    rig.run("fault_while_signing");
    assert_eq!(lines(&rig.run("stop")), ["started"]);
    assert_eq!(rig.losses(), [(Stopped, None)]);
}

#[test]
fn a_backlog_that_did_not_survive_a_warm_reset_is_signed_as_lost() {
    // In its head, in its first record and in its second.
    for (offset, surviving) in [(5, 0), (30, 0), (60, 1)] {
        let mut rig = Rig::new("default");
        rig.run("fault");
        let mut ram = rig.read("ram.bin");
        ram[offset] ^= 1;
        rig.write("ram.bin", &ram);
        assert_eq!(lines(&rig.run("stop")), ["started", "app: queued"][..=surviving]);
        assert_eq!(rig.losses(), [(Backlog, None)]);
    }
}

#[test]
fn noise_in_ram_is_no_loss_after_a_power_cut_or_to_a_new_key() {
    let mut rig = Rig::new("default");
    rig.write("ram.bin", &[0x5a; 2048]);
    rig.run("stop");
    rig.run("stop");
    assert_eq!(rig.losses(), []);
}

#[test]
fn a_provider_that_fails_at_any_call_halts_the_signer_until_it_works_again() {
    // At the self-test, in a derivation, in a hash, and through a roll-over.
    let at_boot = [0, 1, 3].map(|calls| ("CALLS_AT_BOOT", calls));
    for setting in at_boot.into_iter().chain([0, 3, 52, 56, 58].map(|calls| ("CALLS", calls))) {
        let audit = rig_with("pipe", &[setting]).run("provider_fails");
        let signed = lines(&audit).into_iter().filter_map(|line| line.strip_prefix("app: ")?.parse().ok());
        assert_eq!(signed.collect::<Vec<u32>>(), Vec::from_iter(0..20), "{setting:?}");
    }
}

#[test]
fn a_run_that_ends_with_a_full_outbox_is_signed_as_an_overrun() {
    let mut rig = Rig::new("outbox");
    rig.run("overflow_outbox");
    assert_eq!(rig.losses(), []);
    rig.sent.clear();

    let mut device = rig.start("scenarios", "many_events");
    // So late that the record of the loss is sent again.
    device.answer = |frame| {
        let is_loss = sealtrail_protocol::frame::decode(&mut frame.to_vec()).is_ok_and(|(_, it)| it.loss().is_some());
        std::thread::sleep(std::time::Duration::from_millis(if is_loss { 500 } else { 0 }));
        sealtrail_protocol::frame::acknowledgement(frame)
    };
    device.read_until(|sent| contains(sent, b"the last") && sent.ends_with(&[0]));
    rig.hear(device.kill());
    assert_eq!(rig.losses(), [(Overrun, None)]);
}
