use crate::{Board, Core, Flash};

/// The lines `name hex` that a firmware sends through `meter.h`.
pub struct Report(Vec<(String, Vec<u8>)>);

impl Report {
    /// Runs a firmware to its `end` line, which must say 0, and checks that its meter counts truly.
    pub fn of(core: Core, firmware: &str, flash: &Flash) -> (Self, Flash) {
        let mut board = Board::boot(core, firmware, flash);
        let end = b"\nend ";
        board.uart.read_until(|bytes| bytes.last_chunk::<14>().is_some_and(|tail| tail.starts_with(end)));
        let (flash, output) = board.cut_power();
        let output = String::from_utf8_lossy(&output);
        let lines = output.lines().filter_map(|line| line.split_once(' '));
        let report = Self(lines.filter_map(|(name, hex)| Some((name.into(), hex::decode(hex).ok()?))).collect());
        assert_eq!(report.numbers("calibration"), [2000], "{firmware} miscounts a known loop");
        assert_eq!(report.numbers("end"), [0], "{firmware} failed");
        (report, flash)
    }

    pub fn all(&self, wanted: &str) -> Vec<&[u8]> {
        self.0.iter().filter(|(name, _)| name == wanted).map(|(_, bytes)| &bytes[..]).collect()
    }

    pub fn numbers(&self, name: &str) -> Vec<u32> {
        self.all(name).into_iter().map(|bytes| u32::from_le_bytes(bytes.try_into().expect("four bytes"))).collect()
    }

    pub fn total(&self, name: &str) -> f64 {
        self.numbers(name).into_iter().map(f64::from).sum()
    }
}
