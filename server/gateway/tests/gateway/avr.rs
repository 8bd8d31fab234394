//! The outbox firmware on a simulated ATmega2560, with its UART on a pseudo-terminal.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;

use sealtrail_avr_sim::{Avr, SECOND, firmware};
use sealtrail_protocol::frame;
use sealtrail_signer::Factory;
use sealtrail_signer::device::Mode;
use sealtrail_signer::image::{ImageArgs, intel_hex};

use crate::harness::{Cable, Gateway, available};
use crate::support::{self, Backend, split, wait_until};

const DEVICE: u8 = 0x5a;

struct Board {
    avr: Avr,
    cable: Option<Cable>,
    /// All that has left the UART, whether or not anybody heard it.
    sent: Vec<u8>,
}

impl Board {
    fn new(port: &Path) -> Self {
        let seeds = vec![[1; 16], [2; 16], [3; 16]];
        let key = Factory {
            device_id: [DEVICE; 16],
            scheme: 1,
            suite: 1,
            epoch_length: 256,
            index_limit: 1 << 20,
            seeds,
            fixed_key: None,
        };
        let eeprom = intel_hex(&key, &ImageArgs { storage_mode: Mode::Outbox, ..ImageArgs::default() }).unwrap();
        let avr = Avr::new(&firmware("logger-outbox").unwrap(), &eeprom).unwrap();
        Self { avr, cable: Some(Cable::plug(port)), sent: Vec::new() }
    }

    /// Runs for a tenth of a second, with `line` between the UART and the port.
    fn step(&mut self, line: impl Fn(&mut Vec<u8>)) {
        self.avr.run(SECOND / 10).unwrap();
        let mut bytes = self.avr.take_output();
        self.sent.extend(&bytes);
        line(&mut bytes);
        if let Some(Cable { far_end, .. }) = &mut self.cable {
            _ = far_end.write(&bytes);
            self.avr.feed(&available(far_end));
        }
    }

    /// Runs until this many new frames have left the UART.
    fn log(&mut self, count: usize, line: impl Fn(&mut Vec<u8>)) {
        let goal = self.frames().len() + count;
        wait_until("the board has logged", || {
            self.step(&line);
            self.frames().len() >= goal
        });
    }

    fn frames(&self) -> BTreeSet<Vec<u8>> {
        split(&self.sent).into_iter().filter(|frame| frame.ends_with(&[0]) && index(frame).is_some()).collect()
    }

    /// Runs on a good line until the backend holds every frame sent so far.
    fn drain(&mut self, backend: &Backend) {
        let sent = self.frames();
        wait_until("the backend has every frame", || {
            self.step(|_| {});
            sent.iter().all(|frame| backend.store().frames.contains(frame))
        });
    }
}

fn index(frame: &[u8]) -> Option<u32> {
    frame::decode(&mut frame[..frame.len() - 1].to_vec()).ok().map(|(_, entry)| entry.header.index)
}

#[test]
fn an_outbox_loses_nothing_to_noise_junk_a_killed_gateway_an_unplugged_port_or_a_reset() {
    let folder = tempfile::tempdir().unwrap();
    let backend = Backend::start();
    let port = folder.path().join("tty");
    let mut board = Board::new(&port);
    let gateway = Gateway::start(folder.path(), &backend.http.url, "--serial tty");
    gateway.await_log("open at", 1);
    board.log(3, |_| {});

    // The gateway hears only junk in the device's name: at the indexes of the lost frames, and far ahead.
    board.log(3, |bytes| bytes.iter_mut().step_by(20).for_each(|byte| *byte ^= 0x10));
    let junk: Vec<_> = (0..12).chain([1 << 19]).map(|index| support::frame(DEVICE, index, b"junk")).collect();
    board.cable.as_mut().unwrap().send(&[vec![0], junk.concat()].concat());
    backend.await_frames(&junk);
    board.drain(&backend);

    backend.store().failing = Some(503);
    board.log(3, |_| {});
    drop(gateway);
    board.log(2, |_| {});
    board.cable.as_ref().unwrap().discard_input();
    backend.store().failing = None;
    let gateway = Gateway::start(folder.path(), &backend.http.url, "--serial tty");
    gateway.await_log("open at", 1);
    board.drain(&backend);

    board.cable = None;
    board.log(2, |_| {});
    board.avr.reset();
    board.log(2, |_| {});
    board.cable = Some(Cable::plug(&port));
    gateway.await_log("open at", 2);
    board.drain(&backend);

    // The outbox holds about 28 of these. Going well past that shows that it is being freed.
    board.log(45_usize.saturating_sub(board.frames().len()), |_| {});
    board.drain(&backend);
    let indexes: BTreeSet<_> = board.frames().iter().filter_map(|frame| index(frame)).collect();
    assert!(indexes.contains(&0) && indexes.contains(&256));
    assert!(indexes.iter().all(|index| index % 256 == 0 || indexes.contains(&(index - 1))), "{indexes:?}");
}
