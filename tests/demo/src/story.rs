//! Two devices log, three things are done to their logs, and exactly those three are found.

use std::fs;

use anyhow::{Context, Result, ensure};
use sealtrail_avr_sim::{Avr, SECOND, firmware};
use sealtrail_stack::{Lie, Running, Stack, alter, entries_of, repository};

const PUMP: &str = "avr-pump";
const GATEWAY: &str = "linux-gateway";
const LINES: usize = 200;
const ALTERED: u32 = 7;
const DELETED: std::ops::RangeInclusive<u32> = 40..=49;
/// The lying ComC meets the gateway's entries from here on.
const LIED_ABOUT: u32 = 150;

/// Gives the ComC that it started again, which must be kept.
pub fn tell(stack: &Stack) -> Result<Running> {
    let pump = run_board(stack)?;
    let gateway = sign_log(stack)?;
    println!("\nOn the way to the backend:");
    println!("  entry {ALTERED} of {PUMP} is altered, and its checksum made right again;");
    let forge = |(index, frame): &(u32, Vec<u8>)| {
        if *index == ALTERED { alter(frame, |_| b"A0 = 4999 mV".into()) } else { frame.clone() }
    };
    stack.send(&pump.iter().flat_map(forge).collect::<Vec<_>>());
    stack.audit(PUMP);

    println!("  entries {} to {} of {GATEWAY} are deleted;", DELETED.start(), DELETED.end());
    let part = |is_late| -> Vec<u8> {
        let is_sent = |index: &u32| !DELETED.contains(index) && (*index >= LIED_ABOUT) == is_late;
        gateway.iter().filter(|(index, _)| is_sent(index)).flat_map(|(_, frame)| frame.clone()).collect()
    };
    stack.send(&part(false));
    stack.audit(GATEWAY);

    println!("  ComC 2a is breached, and certifies false commitments for {GATEWAY}.");
    let rogue = stack.breach_comc("2a", Lie::WrongPoints, &[stack.id(GATEWAY)]);
    stack.send(&part(true));
    stack.audit(GATEWAY);
    drop(rogue);
    let restored = stack.start_comc("2a");

    let deleted = format!("missing {}-{}", DELETED.start(), DELETED.end());
    // The backend may have asked the liar about earlier entries too, for its archive.
    let lied_about = "false_commitment".into();
    show(stack, PUMP, &[format!("tampered {ALTERED}-{ALTERED}")])?;
    show(stack, GATEWAY, &[lied_about, deleted])?;
    Ok(restored)
}

fn run_board(stack: &Stack) -> Result<Vec<(u32, Vec<u8>)>> {
    println!("A simulated ATmega2560, {PUMP}, logs for 14 seconds, is reset, and logs for 10 more.");
    stack.run(&["provision", PUMP, "--image-out", "pump.hex"]).expect(0);
    let mut board = Avr::new(&firmware("logger")?, &stack.read("pump.hex"))?;
    fs::remove_file(stack.path("pump.hex"))?;
    board.run(14 * SECOND)?;
    board.reset();
    board.run(10 * SECOND)?;
    Ok(entries_of(&board.take_output()))
}

fn sign_log(stack: &Stack) -> Result<Vec<(u32, Vec<u8>)>> {
    let first_lines = |path: &std::path::PathBuf| {
        let text = fs::read(path).ok()?;
        let lines: Vec<_> = text.split_inclusive(|byte| *byte == b'\n').take(LINES).collect();
        (lines.len() == LINES).then(|| (path.clone(), lines.concat()))
    };
    let candidates = ["/var/log/dpkg.log".into(), "/var/log/dpkg.log.1".into(), repository().join("Cargo.lock")];
    let (path, lines) = candidates.iter().find_map(first_lines).context("no log file to sign")?;
    println!("A POSIX device, {GATEWAY}, signs the first {LINES} lines of {}.", path.display());
    stack.provision(GATEWAY, &[]);
    Ok(entries_of(&stack.sign(GATEWAY, lines)))
}

/// Prints the audit, and fails unless it and the backend found what was done, and nothing else.
fn show(stack: &Stack, name: &str, expected: &[String]) -> Result<()> {
    print!("\n$ sealtrail audit {name}\n{}", stack.run(&["audit", name]).text());
    for mut found in [stack.audit(name).findings(), stack.findings(name)] {
        found.retain(|finding| !finding.starts_with("possibly_lost"));
        found.sort();
        let is_expected =
            |(found, expected): (&String, &String)| found == expected || found.split(' ').next() == Some(expected);
        ensure!(
            found.len() == expected.len() && found.iter().zip(expected).all(is_expected),
            "expected {expected:?} on {name}, and found {found:?}"
        );
    }
    Ok(())
}
