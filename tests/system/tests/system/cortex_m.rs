//! The Cortex-M0 firmware in QEMU, from `provision` to `cat`.

use sealtrail_cortex_m::{Board, Core, Flash};
use sealtrail_stack::Stack;

#[test]
fn a_killed_cortex_m0_boots_from_its_saved_flash_and_its_stream_verifies() {
    let stack = Stack::start();
    let provision = "provision m0 --image-out m0.hex --medium flash --base-address 0x3f000 --erase-size 1024";
    stack.run(&provision.split(' ').collect::<Vec<_>>()).expect(0);

    let mut flash = Flash::Provisioned(stack.read("m0.hex"));
    let mut stream = Vec::new();
    for frames in [300, 20] {
        let mut board = Board::boot(Core::M0, "logger-busy", &flash);
        board.uart.read_frames(frames);
        let sent;
        (flash, sent) = board.cut_power();
        stream.extend(sent);
    }
    stack.pipe(&["send"], &stream).expect(0);

    let audit = stack.audit("m0");
    let [verified, pending, tampered] = audit.counts();
    assert!(audit.status == 0 && verified >= 320 && pending + tampered == 0, "{audit:?}");
    assert!(audit.findings().iter().all(|finding| finding.starts_with("possibly_lost")), "{audit:?}");
    let lines = stack.run(&["cat", "m0"]).expect(0).text();
    assert_eq!(lines.lines().filter(|line| *line == "sample 0000000001").count(), 2);
}
