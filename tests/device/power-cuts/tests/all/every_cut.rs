//! The power fails in each operation of a device's life in turn, and again in each operation of the recovery.
use sealtrail_power_cuts::{
    board::{Cut, Defect},
    cells::Tear,
    judge::{Judge, Violation},
    story::{EPOCH_LENGTH, Outcome, Plan, run},
};
use sealtrail_protocol::{Scheme, Suite};
use sealtrail_signer::device::{Geometry, Layout, Mode};

const TEARS: [Tear; 4] = [Tear::Lost, Tear::Saved, Tear::Partial, Tear::Weak];

/// Three slots that rotate.
const EEPROM: Geometry =
    Geometry { size: 528, erase_size: 16, write_size: 1, erase_value: 0xff, bit_programmable: true };
/// Two slots, on flash that cannot be programmed twice.
const FLASH: Geometry =
    Geometry { size: 512, erase_size: 256, write_size: 4, erase_value: 0xff, bit_programmable: false };
/// Three slots of two units each, on flash with wide blocks that erases to zero.
const ODD_FLASH: Geometry = Geometry { size: 1152, erase_size: 192, write_size: 16, erase_value: 0, ..FLASH };

fn layout(mode: Mode, keys: Geometry) -> Layout {
    let (pages, page) = if keys == FLASH { (2, 384) } else { (3, 320) };
    let outbox = (mode == Mode::Outbox).then_some(Geometry { size: pages * page, erase_size: page, ..keys });
    Layout { mode, keys, outbox, noisy_link: false }
}

fn survive(judge: &mut Judge, layout: Layout, cuts: &[Cut], seed: u64) -> Outcome {
    let plan = Plan { cuts: cuts.to_vec(), seed, defect: None };
    let outcome = run(judge, layout, &plan).unwrap_or_else(|violation| panic!("{violation:?} with {plan:?}"));
    let doubt_a_cut = if layout.mode == Mode::Pipe { EPOCH_LENGTH - 1 } else { 1 };
    assert!(outcome.possibly_lost <= doubt_a_cut * cuts.len() as u32, "too much in doubt with {plan:?}");
    assert_eq!(outcome.recoveries.is_empty(), cuts.is_empty(), "the cut never came with {plan:?}");
    outcome
}

/// The second cut's tear goes round, and so does the seed, which decides how weak bits read.
fn survives_every_cut(scheme: Scheme, mode: Mode, keys: Geometry) {
    let mut judge = Judge::with_scheme(scheme, Suite::Ascon, EPOCH_LENGTH);
    let layout = layout(mode, keys);
    let mut singles = 0;
    let mut doubles = 0;
    for operation in 0..survive(&mut judge, layout, &[], 0).operations {
        for first in TEARS.map(|tear| Cut { operation, tear }) {
            singles += 1;
            for second in 0..survive(&mut judge, layout, &[first], singles).recoveries[0] {
                doubles += 1;
                let tear = TEARS[(operation + second + first.tear as usize) % 4];
                survive(&mut judge, layout, &[first, Cut { operation: second, tear }], doubles);
            }
        }
    }
    println!("{mode:?} with blocks of {}: {singles} lives with one cut, {doubles} with two", keys.write_size);
    assert!(singles > 100 && doubles > 5 * singles);
}

macro_rules! survival_tests {
    ($($name:ident: $scheme:ident, $mode:ident, $keys:ident;)*) => {
        $(#[test] fn $name() { survives_every_cut(Scheme::$scheme, Mode::$mode, $keys) })*
    };
}

survival_tests! {
    a_pipe_on_eeprom_survives: Flrsha, Pipe, EEPROM;
    a_pipe_on_flash_survives: Flrsha, Pipe, FLASH;
    a_tally_on_eeprom_survives: Flrsha, Tally, EEPROM;
    a_tally_on_flash_survives: Flrsha, Tally, FLASH;
    a_tally_on_odd_flash_survives: Flrsha, Tally, ODD_FLASH;
    an_outbox_on_eeprom_survives: Flrsha, Outbox, EEPROM;
    an_outbox_on_flash_survives: Flrsha, Outbox, FLASH;
    an_outbox_on_odd_flash_survives: Flrsha, Outbox, ODD_FLASH;
    a_fixed_key_with_a_tally_on_eeprom_survives: Lrsha, Tally, EEPROM;
}

/// These schemes change only the slot's length, so one cut a life is enough for the other pairs.
#[test]
fn a_fixed_key_survives_a_cut_at_any_operation_in_every_mode() {
    let devices = [
        (Scheme::Lrsha, Mode::Outbox, FLASH),
        (Scheme::Esem, Mode::Pipe, EEPROM),
        (Scheme::Esem, Mode::Outbox, ODD_FLASH),
        (Scheme::Esem2, Mode::Tally, FLASH),
    ];
    for (scheme, mode, keys) in devices {
        let mut judge = Judge::with_scheme(scheme, Suite::Ascon, EPOCH_LENGTH);
        let layout = layout(mode, keys);
        for operation in 0..survive(&mut judge, layout, &[], 0).operations {
            for tear in TEARS {
                survive(&mut judge, layout, &[Cut { operation, tear }], operation as u64);
            }
        }
    }
}

/// What single cuts show of a signer with this defect.
fn violations(mode: Mode, defect: Defect) -> Vec<Violation> {
    let mut judge = Judge::with_epoch_length(EPOCH_LENGTH);
    let layout = layout(mode, FLASH);
    let operations = 0..survive(&mut judge, layout, &[], 0).operations;
    let cuts = operations.flat_map(|operation| [Tear::Lost, Tear::Saved].map(|tear| Cut { operation, tear }));
    cuts.filter_map(|cut| run(&mut judge, layout, &Plan { cuts: vec![cut], seed: 0, defect: Some(defect) }).err())
        .collect()
}

#[test]
fn a_signer_that_releases_before_it_stores_is_caught() {
    let found = violations(Mode::Tally, Defect::ReleasesBeforeStoring);
    assert!(found.iter().any(|violation| matches!(violation, Violation::TwoSignatures { .. })), "{found:?}");
    assert!(found.iter().any(|violation| matches!(violation, Violation::Finding { kind: "false_restart", .. })));
}

#[test]
fn a_store_that_keeps_old_seeds_is_caught() {
    assert!(violations(Mode::Pipe, Defect::KeepsOldSlots).contains(&Violation::SeedOutlivedRelease { epoch: 0 }));
}

#[test]
fn a_link_that_does_not_flush_is_caught() {
    let found = violations(Mode::Tally, Defect::NeverFlushes);
    assert!(found.iter().any(|violation| matches!(violation, Violation::Finding { kind: "missing", .. })), "{found:?}");
}

#[test]
fn an_outbox_that_is_not_durable_is_caught() {
    assert!(violations(Mode::Outbox, Defect::ForgetsOutbox).contains(&Violation::ReleasedAndLost("one".into())));
}
