mod losses;
mod rig;

use std::collections::BTreeSet;

use rig::{Rig, lines};
use sealtrail_protocol::Suite;
use sealtrail_protocol::entry::Kind;

const NO_KEY: u32 = 10;
const LAYOUT: u32 = 17;

fn contains(bytes: &[u8], text: &[u8]) -> bool {
    bytes.windows(text.len()).any(|window| window == text)
}

#[test]
fn the_sample_signs_and_survives_a_kill() {
    let mut rig = Rig::new("default");
    for boots in 1..=2 {
        let mut device = rig.start("sample", "");
        device.read_frames(boots + 3);
        let audit = rig.hear(device.kill());
        assert_eq!(audit.lines.iter().filter(|line| *line == b"[time] app: sample 1").count(), boots);
        assert_eq!(lines(&audit)[0], "firmware started");
    }
}

#[test]
fn levels_become_severities_down_to_the_lowest_level() {
    for (config, severities) in [("default", &[3, 4, 6, 5][..]), ("pipe", &[3, 4, 6, 7, 5])] {
        let mut rig = Rig::new(config);
        assert_eq!(lines(&rig.run("levels"))[..3], ["app: error", "app: warning", "app: info"]);
        let mut headers = rig.headers();
        headers.retain(|header| header.kind() == Kind::Log);
        assert_eq!(headers.iter().map(|header| header.severity()).collect::<Vec<_>>(), severities);
        let event = headers.last().unwrap();
        assert!(!headers[0].time_is_unix() && event.time_is_unix() && event.time / 100_000 == 17_000_000);
    }
}

#[test]
fn a_message_too_long_for_an_entry_is_signed_in_parts_that_read_as_one() {
    const PREFIX: usize = "app: ".len();
    for (length, parts) in [(256, 0), (257, 2), (2 * 249, 2), (2 * 249 + 1, 3)] {
        let mut rig = Rig::new("pipe");
        rig.settings.push(("DIGITS", (length - PREFIX) as u32));
        let audit = rig.run("long_message");
        let signed = if parts == 0 { lines(&audit).concat() } else { rig.joined_parts().concat() };
        assert_eq!(signed, format!("app: {:01$}", 7, length - PREFIX));
        assert_eq!(rig.headers().iter().filter(|header| header.kind() == Kind::Part).count(), parts);
        assert!(rig.pick(|entry| Some(entry.payload.len())).iter().all(|length| *length <= 256));
    }
}

#[test]
fn a_message_stays_one_when_the_link_fails_between_its_parts() {
    let mut rig = Rig::new("pipe");
    rig.run("failure_in_a_message");
    assert_eq!(rig.joined_parts(), [format!("app: {:0600}", 7)]);
}

#[test]
fn each_boot_signs_its_cause_and_the_firmwares_version_and_hash() {
    let mut rig = Rig::new("default");
    rig.run("end_by_reboot");
    rig.run("stop");
    let image: Vec<u8> = (0x200..150_000).map(|offset: u32| (offset % 127) as u8).collect();
    let hash = Suite::AesSha256.digest(&[&image]);
    let causes = rig.pick(|entry| {
        let boot = entry.boot()?;
        assert_eq!((boot.firmware_version, boot.firmware_hash), ("1.2.3", &hash[..]));
        Some(boot.reset_cause_names())
    });
    assert_eq!(causes, [["power_on"], ["software"]]);
}

#[test]
fn the_shell_shows_the_state_the_device_and_the_index() {
    let mut rig = Rig::new("default");
    rig.run("status");
    let id = sealtrail_protocol::DeviceId(rig.key.factory.device_id);
    let expected = "state:   signing\nbuild:   flrsha, ascon, tally\nbacklog: 0 of 1024 bytes\nlogger:  on, 0 queued\n";
    let expected = format!("{expected}device:  {id}\nindex:   3 of 1048576\n");
    assert_eq!(String::from_utf8(rig.read("shell.txt")).unwrap(), expected);
}

#[test]
fn a_flood_leaves_a_signed_count_and_costs_no_audit_event() {
    let audit = Rig::new("default").run("flood");
    assert_eq!((audit.report.dropped, audit.lines.len()), (36, 2 + 64));
    assert_eq!(lines(&audit)[1], "not dropped");
}

#[test]
fn threads_share_the_signer_on_flash_of_any_geometry() {
    for (write_size, erase_value) in [(1, 0xff), (8, 0), (32, 0xff)] {
        let mut rig = Rig::on_flash("default", write_size, erase_value);
        let audit = rig.run("threads");
        assert_eq!((lines(&audit).iter().collect::<BTreeSet<_>>().len(), audit.findings()), (120, vec![]));
        let flash = rig.read("flash.bin");
        assert!(flash[..4096] == [0x42; 4096], "the image slot was written");
        assert!(!rig.key.factory.seeds.iter().any(|seed| contains(&flash, seed)));
    }
}

#[test]
fn an_interrupt_may_log_but_never_signs() {
    assert_eq!(lines(&Rig::new("default").run("interrupt")), ["app: from an interrupt"]);
}

#[test]
fn a_driver_or_transport_that_logs_does_not_feed_the_signer() {
    for config in ["default", "pipe"] {
        let expected = ["started", "app: once", "app: before the panic", "app: after the panic"];
        assert_eq!(lines(&Rig::new(config).run("echo")), expected);
    }
}

#[test]
fn a_panic_in_a_thread_signs_and_sends_what_is_queued() {
    for config in ["default", "outbox"] {
        assert_eq!(lines(&Rig::new(config).run("panic")), ["started", "app: queued", "app: halting"]);
    }
}

#[test]
fn a_faults_last_words_are_signed_once_after_a_warm_reset() {
    let mut rig = Rig::new("default");
    rig.settings.push(("LONG_LINES", 4));
    assert_eq!(lines(&rig.run("fault")), ["started"]);
    let audit = rig.run("stop");
    assert_eq!(lines(&audit)[1..3], ["app: queued", "app: hard fault"]);
    assert_eq!((audit.lines.len(), audit.report.dropped), (3 + 4, 0));
    assert_eq!(rig.run("stop").lines, audit.lines);
}

#[test]
fn a_message_from_before_the_drivers_are_up_is_signed() {
    let mut rig = Rig::new("default");
    rig.settings.push(("EARLY_MESSAGE", 1));
    assert_eq!(lines(&rig.run("stop")), ["driver: early"]);
}

#[test]
fn messages_wait_out_a_failed_link() {
    assert_eq!(lines(&Rig::new("pipe").run("failure"))[..3], ["started", "app: first", "app: second"]);
}

#[test]
fn a_clean_stop_leaves_a_pipe_nothing_in_doubt() {
    let mut rig = Rig::new("pipe");
    rig.run("levels");
    assert_eq!(rig.run("levels").findings(), []);
}

#[test]
fn an_idle_device_signs_heartbeats() {
    let mut rig = Rig::new("pipe");
    let mut device = rig.start("scenarios", "idle");
    device.read_frames(4);
    rig.hear(device.kill());
    let headers = rig.headers();
    assert_eq!([headers[2].kind(), headers[3].kind()], [Kind::Heartbeat; 2]);
    assert!(headers[3].time - headers[2].time >= 1000);
}

#[test]
fn bad_events_are_refused_and_a_close_is_final() {
    let audit = Rig::new("pipe").run("bad_events");
    assert!(audit.report.closed && audit.lines == [vec![0; 65_535]]);
}

fn halts_before_it_writes(mut rig: Rig, status: u32, name: &str) {
    let before = rig.read("flash.bin");
    rig.settings.push(("STATUS", status));
    assert_eq!(rig.run("halted").report.verdicts.verified, 0);
    assert!(rig.sent.starts_with(name.as_bytes()) && rig.read("flash.bin") == before);
}

#[test]
fn blank_flash_halts_and_says_why() {
    let rig = Rig::new("default");
    rig.write("flash.bin", &[0xff; 3 * 4096]);
    halts_before_it_writes(rig, NO_KEY, "SEALTRAIL_ERR_NO_KEY");
}

#[test]
fn a_key_inside_an_image_slot_or_for_another_write_size_halts() {
    for setting in [("IMAGE_SLOT_SIZE", 5 * 1024), ("WRITE_SIZE", 8), ("WRITE_SIZE", 260)] {
        let mut rig = Rig::new("default");
        rig.settings.push(setting);
        halts_before_it_writes(rig, LAYOUT, "SEALTRAIL_ERR_LAYOUT");
    }
}

#[test]
fn a_full_outbox_resends_and_keeps_audit_events_waiting_undropped() {
    for interrupts in [0, 1] {
        let mut rig = Rig::new("outbox");
        rig.settings.push(("UART_INTERRUPTS", interrupts));
        let unheard = rig.run("fill_outbox").lines.len();
        assert!(unheard > 20 && rig.headers().iter().filter(|header| header.index == 1).count() > 1);
        rig.sent.clear();

        let mut device = rig.start("scenarios", "many_events");
        device.answer = sealtrail_protocol::frame::acknowledgement;
        device.read_until(|sent| contains(sent, b"the last") && sent.ends_with(&[0]));
        let audit = rig.hear(device.kill());
        assert_eq!((audit.lines.len(), audit.report.dropped), (unheard + 101, 0));
        // The first run ended with the outbox full, and the second cannot know that it dropped nothing.
        assert_eq!(Vec::from_iter(audit.findings().iter().map(|finding| finding.0)), ["lost_input"]);
    }
}
