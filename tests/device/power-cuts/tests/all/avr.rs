//! The real firmware in simavr.
use rand::{RngExt, SeedableRng, rngs::SmallRng};
use sealtrail_avr_sim::{Avr, SECOND, firmware};
use sealtrail_power_cuts::judge::{Judge, check_one_signature_an_index, entries, index_of};
use sealtrail_protocol::frame::acknowledgement;
use sealtrail_protocol::{Parameters, Scheme, Suite};
use sealtrail_signer::{
    device::Mode,
    image::{ImageArgs, intel_hex, write_extras},
};
use std::{path::Path, process::Command};
use tempfile::TempDir;

const MILLISECOND: u64 = SECOND / 1000;

/// A board, and the gateway at the other end of its serial line.
struct Bench {
    avr: Avr,
    stream: Vec<u8>,
    acknowledged: usize,
}

impl Bench {
    fn new(name: &str, judge: &Judge, mode: Mode) -> Self {
        let image = intel_hex(&judge.factory, &ImageArgs { storage_mode: mode, ..ImageArgs::default() }).unwrap();
        Self::with_image(name, &image)
    }

    fn with_image(name: &str, image: &str) -> Self {
        Self::with_elf(&firmware(name).unwrap(), image)
    }

    fn with_elf(elf: &Path, image: &str) -> Self {
        Self { avr: Avr::new(elf, image).unwrap(), stream: Vec::new(), acknowledged: 0 }
    }

    fn run(&mut self, cycles: u64) {
        self.avr.run(cycles).unwrap();
        self.stream.extend(self.avr.take_output());
    }

    fn run_with_gateway(&mut self, cycles: u64) {
        let end = self.avr.cycle() + cycles;
        while self.avr.cycle() < end && !self.avr.is_halted() {
            self.run((end - self.avr.cycle()).min(20 * MILLISECOND));
            while let Some(length) = self.stream[self.acknowledged..].iter().position(|&byte| byte == 0) {
                self.avr.feed(&acknowledgement(&self.stream[self.acknowledged..][..length]).unwrap_or_default());
                self.acknowledged += length + 1;
            }
        }
    }

    /// Runs until something changes, since the firmware spends most of its time asleep.
    fn run_until_change<T: PartialEq>(&mut self, watch: impl Fn(&Self) -> T) {
        let before = watch(self);
        while watch(self) == before {
            assert!(!self.avr.is_halted(), "{}", self.text());
            self.run_with_gateway(MILLISECOND);
        }
    }

    fn highest_index(&self) -> Option<u32> {
        entries(&self.stream).iter().map(|entry| index_of(entry)).max()
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.stream).into_owned()
    }
}

const CUTS: u32 = 60;

/// A third of the cuts fall anywhere; the others come just after a write or a frame has begun.
fn survives_seeded_cuts(name: &str, mode: Mode) {
    let mut judge = Judge::with_epoch_length(4);
    let mut bench = Bench::new(name, &judge, mode);
    let mut rng = SmallRng::seed_from_u64(mode as u64);
    let mut torn_writes = 0;
    for cut in 0..CUTS {
        bench.run_with_gateway(rng.random_range(0..5 * SECOND));
        match cut % 3 {
            0 => bench.run_until_change(|bench| *bench.avr.eeprom()),
            1 => bench.run_until_change(|bench| bench.stream.len()),
            _ => {}
        }
        bench.run(rng.random_range(0..10 * MILLISECOND));
        torn_writes += u32::from(bench.avr.cut(rng.random()));
        judge.check_seeds(bench.avr.eeprom(), bench.highest_index()).unwrap();
    }
    bench.run_with_gateway(12 * SECOND);

    let signed = entries(&bench.stream);
    check_one_signature_an_index(&signed).unwrap();
    let audit = judge.check_audit(&bench.stream).unwrap();
    let torn_frames = bench.stream.split(|&byte| byte == 0).filter(|frame| !frame.is_empty()).count() - signed.len();
    println!("{name}: {torn_writes} torn writes, {torn_frames} torn frames, {:?}", audit.report.verdicts);
    assert!(torn_writes >= 5 && torn_frames >= 5 && audit.lines.len() > CUTS as usize);
    assert!(mode == Mode::Pipe || audit.findings().iter().all(|(_, first, last)| first == last));
}

#[test]
fn the_tally_firmware_survives_seeded_cuts() {
    survives_seeded_cuts("logger", Mode::Tally);
}

#[test]
fn the_outbox_firmware_survives_seeded_cuts() {
    survives_seeded_cuts("logger-outbox", Mode::Outbox);
}

#[test]
fn the_pipe_firmware_survives_seeded_cuts() {
    survives_seeded_cuts("logger-pipe", Mode::Pipe);
}

#[test]
fn the_outbox_firmware_accounts_for_every_sample_of_an_outage() {
    let mut judge = Judge::with_epoch_length(256);
    let mut bench = Bench::new("logger-outbox", &judge, Mode::Outbox);
    bench.run(45 * SECOND);
    bench.stream.clear();
    bench.run_with_gateway(12 * SECOND);
    let audit = judge.check_audit(&bench.stream).unwrap();
    let samples = audit.lines.len() as u64 + audit.report.dropped;
    assert!(audit.report.dropped > 0 && audit.findings().is_empty());
    assert_eq!(*audit.lines.last().unwrap(), format!("sample {samples}: A0 = 0 mV").into_bytes());
}

#[test]
fn the_key_survives_an_update_a_wrong_build_and_a_rollback() {
    let mut judge = Judge::with_epoch_length(256);
    let mut bench = Bench::new("logger", &judge, Mode::Tally);
    bench.run(3 * SECOND);
    bench.avr.flash(&firmware("arduino-example").unwrap()).unwrap();
    bench.run(3 * SECOND);

    for (wrong_build, error) in [("logger-aes", "SEALTRAIL_ERR_SUITE: "), ("logger-pipe", "SEALTRAIL_ERR_MODE: ")] {
        bench.avr.flash(&firmware(wrong_build).unwrap()).unwrap();
        let before = (*bench.avr.eeprom(), *bench.avr.erases());
        bench.run(3 * SECOND);
        assert!(bench.avr.is_halted() && bench.text().contains(error));
        assert!(before == (*bench.avr.eeprom(), *bench.avr.erases()));
    }
    for name in ["logger", "cmake-logger"] {
        bench.avr.flash(&firmware(name).unwrap()).unwrap();
        bench.run(3 * SECOND);
    }
    let audit = judge.check_audit(&bench.stream).unwrap();
    let logger = ["sample 1: A0 = 0 mV", "sample 2: A0 = 0 mV"];
    let sketch = ["A0 = 0"; 2];
    assert_eq!(audit.lines, [logger, sketch, logger, logger].concat().iter().map(|t| t.as_bytes()).collect::<Vec<_>>());
    assert_eq!(audit.findings(), []);
}

#[test]
fn a_sketch_that_fills_the_low_flash_with_its_own_constants_still_signs() {
    let mut judge = Judge::with_epoch_length(256);
    let mut bench = Bench::new("arduino-crowded", &judge, Mode::Tally);
    bench.run(3 * SECOND);
    assert!(bench.text().contains("SEALTRAIL_OK: done"), "{}", bench.text());
    assert_eq!(judge.check_audit(&bench.stream).unwrap().lines, [b"sum = 6"]);
}

#[test]
fn a_sketch_whose_tables_read_wrongly_halts_before_it_writes() {
    let mut elf = std::fs::read(firmware("arduino-example").unwrap()).unwrap();
    let start_of_hash_state = [0x81, 0xd6, 0x34, 0xe9, 0x94, 0x54, 0x1e, 0x9b];
    let start_of_group_order = [0xed, 0xd3, 0xf5, 0x5c, 0x1a, 0x63, 0x12, 0x58];
    let table = elf.windows(8).position(|bytes| bytes == start_of_hash_state || bytes == start_of_group_order);
    elf[table.expect("a table in flash")] ^= 1;
    let damaged = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&damaged, elf).unwrap();

    let image = intel_hex(&Judge::with_epoch_length(256).factory, &ImageArgs::default()).unwrap();
    let mut bench = Bench::with_elf(damaged.path(), &image);
    let before = *bench.avr.eeprom();
    bench.run(SECOND);
    assert!(bench.text().starts_with("SEALTRAIL_ERR_SELF_TEST: ") && bench.avr.eeprom() == &before);
}

#[test]
fn the_aes_build_signs_with_eight_shares() {
    let mut judge = Judge::new(Parameters { suite: Suite::AesSha256, shares: 8, ..Parameters::default() });
    let mut bench = Bench::new("logger-aes", &judge, Mode::Tally);
    bench.run(4 * SECOND);
    assert!(judge.check_audit(&bench.stream).unwrap().lines.len() >= 2);
}

#[test]
fn with_no_key_the_firmware_stops_and_says_so() {
    for name in ["logger", "arduino-example"] {
        let mut bench = Bench::with_image(name, "");
        bench.run(SECOND);
        assert!(bench.text().starts_with("SEALTRAIL_ERR_NO_KEY: ") && bench.avr.eeprom() == &[0xff; 4096]);
    }
}

#[test]
fn at_the_index_limit_the_firmware_stops_and_says_so() {
    let mut judge = Judge::new(Parameters { epoch_length: 2, index_limit: 4, ..Parameters::default() });
    let mut bench = Bench::new("logger", &judge, Mode::Tally);
    bench.run(10 * SECOND);
    assert!(bench.avr.is_halted() && bench.text().contains("SEALTRAIL_ERR_EXHAUSTED: "));
    assert_eq!(judge.check_audit(&bench.stream).unwrap().report.verdicts.verified, 4);
}

#[test]
fn a_brown_out_loop_does_not_wear_the_eeprom() {
    let mut bench = Bench::new("logger", &Judge::with_epoch_length(256), Mode::Tally);
    let image = *bench.avr.eeprom();
    for _ in 0..10 {
        bench.run(200 * MILLISECOND);
        bench.avr.cut(0xff);
    }
    assert!(bench.avr.eeprom() == &image && bench.avr.erases() == &[0; 4096]);
}

#[test]
fn the_avr_port_conforms() {
    let mut bench = Bench::with_image("conformance", "");
    bench.run(60 * SECOND);
    assert!(bench.text().contains("HALF WAY"), "{}", bench.text());
    bench.avr.cut(0xff);
    bench.run(60 * SECOND);
    assert!(bench.text().ends_with("PASS: the port conforms\r\n"), "{}", bench.text());
}

/// Provisions and builds as the manual says. Returns the firmware's folder and the EEPROM's image.
fn own_logger(judge: &Judge, scheme: Scheme, suite: Suite, mode: Mode) -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    let table_out = (scheme == Scheme::Esem2).then(|| folder.path().join("table.c"));
    let args = ImageArgs { storage_mode: mode, table_out, ..ImageArgs::default() };
    write_extras(&judge.factory, &args).unwrap();
    let make = Command::new("make")
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.."))
        .env_remove("MAKEFLAGS")
        .args(["avr-logger".into(), format!("OUT={}", folder.path().join("logger").display())])
        .args([format!("SCHEME={scheme}"), format!("SUITE={suite}")])
        .arg(format!("STORAGE_MODE={}", format!("{mode:?}").to_lowercase()))
        .args(args.table_out.iter().map(|table| format!("TABLE={}", table.display())))
        .output()
        .unwrap();
    assert!(make.status.success(), "{}", String::from_utf8_lossy(&make.stderr));
    (folder, intel_hex(&judge.factory, &args).unwrap().to_string())
}

/// Each start lasts long enough for an entry or two, and is cut while it writes.
fn signs_across_cuts(judge: &mut Judge, bench: &mut Bench) {
    for cut in 0..3 {
        bench.run_with_gateway(5 * SECOND);
        bench.run_until_change(|bench| *bench.avr.eeprom());
        bench.avr.cut(0x55 << cut);
    }
    bench.run_with_gateway(5 * SECOND);
    check_one_signature_an_index(&entries(&bench.stream)).unwrap();
    assert!(judge.check_audit(&bench.stream).unwrap().lines.len() >= 4);
}

fn halts_unharmed(mut bench: Bench, error: &str) {
    let image = *bench.avr.eeprom();
    bench.run(3 * SECOND);
    assert!(bench.avr.is_halted() && bench.text().starts_with(error), "{}", bench.text());
    assert!(bench.avr.eeprom() == &image);
}

#[test]
fn lrsha_and_esem_firmware_signs_across_cuts_and_no_other_scheme_touches_its_key() {
    for (scheme, suite, mode) in
        [(Scheme::Lrsha, Suite::Ascon, Mode::Outbox), (Scheme::Esem, Suite::AesSha256, Mode::Tally)]
    {
        let mut judge = Judge::with_scheme(scheme, suite, 4);
        let (folder, image) = own_logger(&judge, scheme, suite, mode);
        signs_across_cuts(&mut judge, &mut Bench::with_elf(&folder.path().join("logger.elf"), &image));
        halts_unharmed(Bench::with_image("logger", &image), "SEALTRAIL_ERR_SCHEME: ");
    }
}

#[test]
fn esem2_firmware_signs_from_the_table_of_eight_shares_and_refuses_another_key() {
    let scheme = Scheme::Esem2;
    let suite = Suite::AesSha256;
    let mut judge = Judge::new(Parameters { scheme, suite, shares: 8, epoch_length: 16, ..Parameters::default() });
    let (folder, image) = own_logger(&judge, scheme, suite, Mode::Tally);
    let elf = folder.path().join("logger.elf");
    signs_across_cuts(&mut judge, &mut Bench::with_elf(&elf, &image));

    let other = intel_hex(&Judge::with_scheme(scheme, suite, 256).factory, &ImageArgs::default()).unwrap();
    halts_unharmed(Bench::with_elf(&elf, &other), "SEALTRAIL_ERR_TABLE: ");
}
