//! A simulated Arduino Mega: an ATmega2560 at 16 MHz in simavr, running as fast as the host can.
//!
//! ```no_run
//! # fn main() -> anyhow::Result<()> {
//! # let eeprom_hex = "";
//! use sealtrail_avr_sim::{Avr, SECOND, firmware};
//!
//! let mut avr = Avr::new(&firmware("logger")?, eeprom_hex)?;
//! avr.run(5 * SECOND)?;
//! avr.reset();
//! avr.run(5 * SECOND)?;
//! let frames = avr.take_output();
//! # Ok(()) }
//! ```
use anyhow::{Context, Result, bail, ensure};
use std::{
    collections::VecDeque,
    ffi::{CString, c_char, c_int, c_void},
    fs::{self, File},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
    ptr::NonNull,
    slice,
    sync::Mutex,
};

/// One second, in cycles.
pub const SECOND: u64 = 16_000_000;
pub const EEPROM_SIZE: usize = 4096;
const RAM_SIZE: usize = 8192;

#[repr(C)]
struct Eeprom {
    bytes: [u8; EEPROM_SIZE],
    erases: [u32; EEPROM_SIZE],
}

unsafe extern "C" {
    fn chip_read_elf(path: *const c_char, size: *mut u32) -> *mut u8;
    fn chip_power_on(flash: *const u8, size: u32, eeprom: *mut Eeprom) -> *mut c_void;
    fn chip_power_off(chip: *mut c_void, undone: u8) -> bool;
    fn chip_run(chip: *mut c_void, cycle: u64, sent_at: *mut u64) -> c_int;
    fn chip_receive(chip: *mut c_void, byte: u8) -> u64;
    fn chip_cycle(chip: *const c_void) -> u64;
    fn chip_read_ram(chip: *const c_void, ram: *mut u8);
    fn free(memory: *mut c_void);
}

/// simavr and libelf do not promise that their set-up is safe across threads.
static SET_UP: Mutex<()> = Mutex::new(());

/// Builds `target/avr/NAME.elf` if it is out of date. `device/signer.mk` has the names: `logger`, `logger-outbox` and more.
pub fn firmware(name: &str) -> Result<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    let elf = format!("target/avr/{name}.elf");
    fs::create_dir_all(root.join("target/avr"))?;
    let lock = File::create(root.join("target/avr/.lock"))?;
    lock.lock()?;
    let make = Command::new("make").current_dir(&root).arg(&elf).env_remove("MAKEFLAGS").output().context("make")?;
    ensure!(make.status.success(), "cannot build {elf}:\n{}", String::from_utf8_lossy(&make.stderr));
    Ok(root.join(elf))
}

pub struct Avr {
    flash: Vec<u8>,
    eeprom: NonNull<Eeprom>,
    chip: *mut c_void,
    halted: bool,
    /// Bytes that the UART has taken, each with the cycle at which it will have left.
    on_the_wire: VecDeque<(u64, u8)>,
    output: Vec<u8>,
    input: VecDeque<u8>,
    next_input: u64,
}

// SAFETY: it owns the chip and the EEPROM that the chip points at.
unsafe impl Send for Avr {}

// SAFETY, for every call below: `chip` is always a chip that is powered on, and `eeprom` outlives it.
impl Avr {
    /// A board with this firmware and this Intel HEX in its otherwise blank EEPROM, just powered on.
    pub fn new(elf: &Path, eeprom_hex: &str) -> Result<Self> {
        let flash = read_elf(elf)?;
        let bytes = read_hex(eeprom_hex)?;
        let eeprom = NonNull::from(Box::leak(Box::new(Eeprom { bytes, erases: [0; EEPROM_SIZE] })));
        let chip = power_on(&flash, eeprom);
        let (on_the_wire, output, input) = Default::default();
        Ok(Self { flash, eeprom, chip, halted: false, on_the_wire, output, input, next_input: 0 })
    }

    /// Runs for this many cycles, or until the firmware halts. A sleeping chip overshoots to its next interrupt.
    pub fn run(&mut self, cycles: u64) -> Result<()> {
        let end = self.cycle() + cycles;
        while self.cycle() < end && !self.halted {
            if self.cycle() >= self.next_input
                && let Some(byte) = self.input.pop_front()
            {
                self.next_input = self.cycle() + unsafe { chip_receive(self.chip, byte) };
            }
            let until = if self.input.is_empty() { end } else { end.min(self.next_input) };
            let mut sent_at = 0;
            match unsafe { chip_run(self.chip, until, &mut sent_at) } {
                -3 => bail!("the firmware crashed at cycle {}", self.cycle()),
                -2 => self.halted = true,
                -1 => {}
                byte => self.on_the_wire.push_back((sent_at, byte as u8)),
            }
        }
        let now = self.cycle();
        while let Some((_, byte)) = self.on_the_wire.pop_front_if(|(sent_at, _)| *sent_at <= now) {
            self.output.push(byte);
        }
        Ok(())
    }

    /// The bytes that have left the UART since the last call.
    pub fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.output)
    }

    /// Queues bytes for the UART's receiver; they arrive at its baud rate as the chip runs.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.input.extend(bytes);
    }

    /// Presses reset: an EEPROM write in progress completes, and bytes on the wire are lost.
    pub fn reset(&mut self) {
        self.cut(0);
    }

    /// Cuts the power and restores it. Returns whether an EEPROM write was in progress; if so, the bits in `undone`
    /// keep their old value.
    pub fn cut(&mut self, undone: u8) -> bool {
        let torn = unsafe { chip_power_off(self.chip, undone) };
        self.chip = power_on(&self.flash, self.eeprom);
        self.on_the_wire.clear();
        self.input.clear();
        (self.halted, self.next_input) = (false, 0);
        torn
    }

    /// Replaces the firmware and resets. The EEPROM is kept, as with the EESAVE fuse.
    pub fn flash(&mut self, elf: &Path) -> Result<()> {
        self.flash = read_elf(elf)?;
        self.reset();
        Ok(())
    }

    /// Cycles since the last reset or cut.
    pub fn cycle(&self) -> u64 {
        unsafe { chip_cycle(self.chip) }
    }

    /// Whether the firmware has gone to sleep with interrupts off.
    pub fn is_halted(&self) -> bool {
        self.halted
    }

    pub fn eeprom(&self) -> &[u8; EEPROM_SIZE] {
        unsafe { &self.eeprom.as_ref().bytes }
    }

    /// How often each byte of the EEPROM has been erased.
    pub fn erases(&self) -> &[u32; EEPROM_SIZE] {
        unsafe { &self.eeprom.as_ref().erases }
    }

    pub fn ram(&self) -> Vec<u8> {
        let mut ram = vec![0; RAM_SIZE];
        unsafe { chip_read_ram(self.chip, ram.as_mut_ptr()) };
        ram
    }
}

impl Drop for Avr {
    fn drop(&mut self) {
        unsafe {
            chip_power_off(self.chip, 0);
            drop(Box::from_raw(self.eeprom.as_ptr()));
        }
    }
}

fn power_on(flash: &[u8], eeprom: NonNull<Eeprom>) -> *mut c_void {
    let _alone = SET_UP.lock();
    // SAFETY: the flash is copied, and the caller keeps the EEPROM alive.
    unsafe { chip_power_on(flash.as_ptr(), flash.len() as u32, eeprom.as_ptr()) }
}

fn read_elf(path: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(bytes.starts_with(b"\x7fELF"), "{} is not an ELF file", path.display());
    let name = CString::new(path.as_os_str().as_bytes())?;
    let mut size = 0;
    let _alone = SET_UP.lock();
    // SAFETY: the C code returns null, or `size` bytes from malloc.
    unsafe {
        let image = chip_read_elf(name.as_ptr(), &mut size);
        ensure!(!image.is_null(), "simavr cannot load {}", path.display());
        let flash = slice::from_raw_parts(image, size as usize).to_vec();
        free(image.cast());
        Ok(flash)
    }
}

fn read_hex(text: &str) -> Result<[u8; EEPROM_SIZE]> {
    let mut bytes = [0xff; EEPROM_SIZE];
    for record in ihex::Reader::new(text) {
        match record.context("the EEPROM image is not Intel HEX")? {
            ihex::Record::Data { offset, value } => {
                let range = usize::from(offset)..usize::from(offset) + value.len();
                bytes.get_mut(range).context("the image is larger than the EEPROM")?.copy_from_slice(&value);
            }
            ihex::Record::EndOfFile => {}
            other => bail!("an EEPROM image has no use for {other:?}"),
        }
    }
    Ok(bytes)
}
