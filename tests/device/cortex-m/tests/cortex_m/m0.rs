use sealtrail_cortex_m::Core::M0;
use sealtrail_cortex_m::{Board, Flash, Key, Report, cost, image_args};
use sealtrail_protocol::Suite;
use sealtrail_signer::device::Mode;

use crate::{kernels_agree, reproduces_vectors_and_wipes, shows_no_key_in_stack_or_time};

/// Boots `boots` times, each from the flash of the last, and cuts the power after a varying number of frames.
fn live(firmware: &str, mut flash: Flash, boots: usize) -> (Flash, Vec<u8>) {
    let mut stream = Vec::new();
    for boot in 0..boots {
        let mut board = Board::boot(M0, firmware, &flash);
        board.uart.read_frames(10 + boot * 3);
        let sent;
        (flash, sent) = board.cut_power();
        stream.extend(sent);
    }
    (flash, stream)
}

fn survives_cuts(firmware: &str, suite: Suite) {
    let mut key = Key::new(suite, 4);
    let (flash, stream) = live(firmware, key.flash(Mode::Tally), 8);
    let audit = key.audit(&stream);
    assert_eq!(audit.report.exit_status(false), 0, "{:?}", audit.findings());
    assert_eq!(audit.lines.iter().filter(|line| *line == b"sample 0000000001").count(), 8);
    assert!(audit.lines.len() > 100);
    assert!(!flash.keys().windows(16).any(|bytes| key.factory.seeds.iter().any(|seed| seed == bytes)));
}

#[test]
fn a_busy_logger_survives_being_killed_again_and_again() {
    survives_cuts("logger-busy", Suite::Ascon);
}

#[test]
fn so_does_one_on_tinycrypt() {
    survives_cuts("logger-tinycrypt", Suite::AesSha256);
}

#[test]
fn an_outbox_sends_again_what_went_unheard_before_the_cut() {
    let mut key = Key::new(Suite::Ascon, 16);
    let (flash, unheard) = live("logger-outbox", key.flash(Mode::Outbox), 1);
    let unheard = key.audit(&unheard).lines;
    let mut board = Board::boot(M0, "logger-outbox", &flash);
    board.uart.answer = sealtrail_protocol::frame::acknowledgement;
    // More than the ring holds, so the acknowledgements must have freed it.
    board.uart.read_until(|bytes| bytes.windows(17).any(|text| text == b"sample 0000000080"));
    let audit = key.audit(&board.cut_power().1);
    assert_eq!(audit.findings(), []);
    assert!(!unheard.is_empty() && audit.lines.starts_with(&unheard));
}

fn halts_before_it_writes(firmware: &str, suite: Suite, error: &str) {
    let key = Key::new(suite, 256);
    let mut board = Board::boot(M0, firmware, &key.flash(Mode::Tally));
    board.uart.read_frames(1);
    let (flash, sent) = board.cut_power();
    assert!(sent.starts_with(error.as_bytes()), "{}", String::from_utf8_lossy(&sent));
    let geometry = image_args(Mode::Tally).layout().unwrap().keys;
    assert!(flash.keys() == *key.factory.region(Mode::Tally, geometry).unwrap());
}

#[test]
fn a_provider_that_is_wrong_in_one_bit_halts_before_any_index_is_used() {
    halts_before_it_writes("logger-wrong-provider", Suite::AesSha256, "SEALTRAIL_ERR_SELF_TEST");
}

#[test]
fn a_build_for_another_suite_halts_before_it_writes() {
    halts_before_it_writes("logger", Suite::AesSha256, "SEALTRAIL_ERR_SUITE");
}

#[test]
fn the_port_passes_the_conformance_test() {
    let (first, flash) = Report::of(M0, "conformance", &Flash::erased());
    let (second, _) = Report::of(M0, "conformance", &flash);
    let texts = [&first, &second].map(|report| String::from_utf8_lossy(report.all("text")[0]));
    assert_eq!((first.numbers("outcome"), second.numbers("outcome")), (vec![1], vec![0]), "{texts:?}");
}

#[test]
fn the_thumb_kernels_agree_with_the_portable_c() {
    kernels_agree(M0, &["string", "expand", "digest", "add", "mulsub"]);
}

#[test]
fn the_built_in_providers_reproduce_the_vectors_and_show_no_key_in_stack_or_time() {
    shows_no_key_in_stack_or_time(M0, "signing", 18);
}

#[test]
fn tinycrypt_reproduces_the_vectors_and_leaves_no_key_on_the_stack() {
    reproduces_vectors_and_wipes(M0, "signing-tinycrypt", 6);
}

#[test]
fn the_fastest_ecdsa_costs_87_whole_log_calls() {
    let ours = cost::flrsha(M0, Suite::Ascon).log_call;
    let theirs = cost::ecdsa(M0, "wolfssl");
    assert!(theirs / ours >= cost::M0_SPEEDUP_BAR, "{theirs} / {ours}");
}
