//! A new device's key as an image of its EEPROM or flash.
use crate::{
    Error, Factory,
    device::{Geometry, Layout, Mode},
};
use std::{num::ParseIntError, path::PathBuf};
use zeroize::{Zeroize, Zeroizing};

pub use crate::life::{Life, life};
pub use crate::table::{table_source, write_extras};

/// These four are as in `device/ports/avr/sealtrail_avr.h`.
const EEPROM_SIZE: u32 = 4096;
const EEPROM_ERASE_SIZE: u32 = 16;
const EEPROM_KEYS_BESIDE_OUTBOX: u32 = 1024;
const EEPROM_OUTBOX_PAGE: u32 = 512;

const LARGEST_REGION: u32 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Medium {
    /// An AVR's EEPROM
    Eeprom,
    /// A raw partition of NOR flash
    Flash,
}

/// The device's storage, as its firmware declares it, and how hard it will be used.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Storage image", about = None, long_about = None)]
pub struct ImageArgs {
    /// What the key is stored on
    #[arg(long, value_enum, default_value_t = Self::default().medium)]
    pub medium: Medium,
    /// How the firmware knows its last entry after a power cut
    #[arg(long, value_enum, default_value_t = Self::default().storage_mode)]
    pub storage_mode: Mode,
    /// Bytes that the key slots rotate through [default: EEPROM 4096, or 1024 with an outbox; flash 4 erase units]
    #[arg(long, value_name = "BYTES", value_parser = number)]
    pub region_size: Option<u32>,
    /// Where the region starts [default: EEPROM 0; flash needs it]
    #[arg(long, value_name = "ADDRESS", value_parser = number)]
    pub base_address: Option<u32>,
    /// The flash's erase unit [default: 4096]
    #[arg(long, value_name = "BYTES", value_parser = number)]
    pub erase_size: Option<u32>,
    /// The flash's write block [default: 4]
    #[arg(long, value_name = "BYTES")]
    pub write_size: Option<u8>,
    /// What erased flash reads as [default: 0xff]
    #[arg(long, value_name = "BYTE", value_parser = byte)]
    pub erase_value: Option<u8>,
    /// The outbox's size, for the estimate of life [default: EEPROM 3072; flash 4 erase units]
    #[arg(long, value_name = "BYTES", value_parser = number)]
    pub outbox_size: Option<u32>,
    /// Erase cycles that the medium is rated for [default: EEPROM 100000; flash 10000]
    #[arg(long, value_name = "CYCLES", value_parser = clap::value_parser!(u32).range(1..))]
    pub endurance: Option<u32>,
    /// Expected entries a day, heartbeats included
    #[arg(long, value_name = "N", value_parser = rate, default_value_t = Self::default().entries_per_day)]
    pub entries_per_day: f64,
    /// Expected boots a day
    #[arg(long, value_name = "N", value_parser = rate, default_value_t = Self::default().boots_per_day)]
    pub boots_per_day: f64,
    /// The usual payload, for the estimate of an outbox's life
    #[arg(long, value_name = "BYTES", default_value_t = Self::default().payload_size)]
    pub payload_size: u16,
    /// Write ESEM2's secret table to this new C file, which AVR firmware links. Given a folder, to ID.c in it
    #[arg(long, value_name = "FILE")]
    pub table_out: Option<PathBuf>,
}

impl Default for ImageArgs {
    fn default() -> Self {
        Self {
            medium: Medium::Eeprom,
            storage_mode: Mode::Tally,
            region_size: None,
            base_address: None,
            erase_size: None,
            write_size: None,
            erase_value: None,
            outbox_size: None,
            endurance: None,
            entries_per_day: 1440.0,
            boots_per_day: 1.0,
            payload_size: 32,
            table_out: None,
        }
    }
}

fn number(text: &str) -> Result<u32, ParseIntError> {
    text.strip_prefix("0x").or(text.strip_prefix("0X")).map_or_else(|| text.parse(), |hex| u32::from_str_radix(hex, 16))
}

fn byte(text: &str) -> Result<u8, &'static str> {
    number(text).ok().and_then(|value| value.try_into().ok()).ok_or("expected a byte, such as 0xff")
}

fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate >= 0.0).ok_or("expected a number, 0 or more")
}

impl ImageArgs {
    /// The regions that these arguments describe.
    pub fn layout(&self) -> Result<Layout, Error> {
        let (keys, outbox) = match self.medium {
            Medium::Eeprom => self.eeprom()?,
            Medium::Flash => self.flash(),
        };
        if keys.size > LARGEST_REGION as usize {
            return Err(Error::Settings(format!("--region-size is at most {LARGEST_REGION}")));
        }
        let outbox = (self.storage_mode == Mode::Outbox).then_some(outbox);
        if let Some(Geometry { size, erase_size: page, .. }) = outbox
            && (size / 2 < page || !size.is_multiple_of(page))
        {
            return Err(Error::Settings(format!("--outbox-size must be two or more whole pages of {page} bytes")));
        }
        Ok(Layout { mode: self.storage_mode, keys, outbox, noisy_link: true })
    }

    fn eeprom(&self) -> Result<(Geometry, Geometry), Error> {
        if self.erase_size.is_some() || self.write_size.is_some() || self.erase_value.is_some() {
            return Err(Error::Settings("--erase-size, --write-size and --erase-value need --medium flash".into()));
        }
        let region = |size: u32, unit: u32| Geometry {
            size: size as usize,
            erase_size: unit as usize,
            write_size: 1,
            erase_value: 0xff,
            bit_programmable: true,
        };
        let default_size = if self.storage_mode == Mode::Outbox { EEPROM_KEYS_BESIDE_OUTBOX } else { EEPROM_SIZE };
        let size = self.region_size.unwrap_or(default_size);
        if size.saturating_add(self.base_address.unwrap_or(0)) > EEPROM_SIZE {
            return Err(Error::Settings(format!("the region ends past the EEPROM's {EEPROM_SIZE} bytes")));
        }
        let outbox_size = self.outbox_size.unwrap_or(EEPROM_SIZE - EEPROM_KEYS_BESIDE_OUTBOX);
        Ok((region(size, EEPROM_ERASE_SIZE), region(outbox_size, EEPROM_OUTBOX_PAGE)))
    }

    fn flash(&self) -> (Geometry, Geometry) {
        let erase_size = self.erase_size.unwrap_or(4096) as usize;
        let region = |size: Option<u32>| Geometry {
            size: size.map_or(4 * erase_size, |size| size as usize),
            erase_size,
            write_size: self.write_size.unwrap_or(4),
            erase_value: self.erase_value.unwrap_or(0xff),
            bit_programmable: false,
        };
        (region(self.region_size), region(self.outbox_size))
    }

    fn base(&self, keys: Geometry) -> Result<u32, Error> {
        let problem = match (self.medium, self.base_address) {
            (Medium::Eeprom, base) => return Ok(base.unwrap_or(0)),
            (Medium::Flash, None) => "--medium flash needs --base-address, the start of the key partition",
            (Medium::Flash, Some(base)) if !(base as usize).is_multiple_of(keys.erase_size) => {
                "--base-address must be a multiple of the erase size"
            }
            (Medium::Flash, Some(base)) if u64::from(base) + keys.size as u64 > 1 << 32 => "the region ends past 4 GiB",
            (Medium::Flash, Some(base)) => return Ok(base),
        };
        Err(Error::Settings(problem.into()))
    }
}

/// The whole key region as Intel HEX, blank slots included, so that writing it leaves nothing of an earlier key.
pub fn intel_hex(factory: &Factory, args: &ImageArgs) -> Result<Zeroizing<String>, Error> {
    let layout = args.layout()?;
    let bytes = factory.region(layout.mode, layout.keys)?;
    let mut address = u64::from(args.base(layout.keys)?);
    let mut records = Vec::new();
    let mut rest = &bytes[..];
    let mut segment = 0;
    while !rest.is_empty() {
        if address >> 16 != segment {
            segment = address >> 16;
            records.push(ihex::Record::ExtendedLinearAddress(segment as u16));
        }
        let line;
        (line, rest) = rest.split_at(rest.len().min(16 - address as usize % 16));
        records.push(ihex::Record::Data { offset: address as u16, value: line.to_vec() });
        address += line.len() as u64;
    }
    records.push(ihex::Record::EndOfFile);
    let text = ihex::create_object_file_representation(&records).map(Zeroizing::new);
    for record in &mut records {
        if let ihex::Record::Data { value, .. } = record {
            value.zeroize();
        }
    }
    text.map_err(|error| Error::Settings(format!("cannot write Intel HEX: {error}")))
}
