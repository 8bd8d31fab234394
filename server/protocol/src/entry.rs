//! A signed log entry, and the claim that it makes.

use curve25519_dalek::Scalar;

use crate::codec::{FormatError, Reader};
use crate::hash::short_hash;
use crate::record::{DeviceId, Record};
use crate::suite::{Suite, clamp};

pub const VERSION: u8 = 1;
pub const HEADER_BYTES: usize = 12;
/// x, then s.
pub const SIGNATURE_BYTES: usize = 48;
pub const MAX_PAYLOAD_BYTES: usize = 65_535;
pub const MAX_BYTES: usize = HEADER_BYTES + MAX_PAYLOAD_BYTES + SIGNATURE_BYTES;

/// What an entry is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Log,
    Epoch,
    Heartbeat,
    Dropped,
    Close,
    /// A log entry that names its source.
    Sourced,
    /// A piece of a message that is too long for one entry.
    Part,
    /// Input never reached the signer, or may not have.
    Lost,
    Boot,
    /// A kind from a later release. It verifies like any other.
    Other(u8),
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Log => f.write_str("log"),
            Self::Epoch => f.write_str("epoch"),
            Self::Heartbeat => f.write_str("heartbeat"),
            Self::Dropped => f.write_str("dropped"),
            Self::Close => f.write_str("close"),
            Self::Sourced => f.write_str("sourced"),
            Self::Part => f.write_str("part"),
            Self::Lost => f.write_str("lost"),
            Self::Boot => f.write_str("boot"),
            Self::Other(number) => write!(f, "{number}"),
        }
    }
}

/// The signed fields in front of the payload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    pub flags: u8,
    pub index: u32,
    /// Milliseconds, in 48 bits: see [`Header::time_is_unix`].
    pub time: u64,
}

impl Header {
    /// The syslog severity: 0 is an emergency, 7 is debug output.
    pub fn severity(&self) -> u8 {
        self.flags & 7
    }

    /// Whether `time` counts from 1970, and not from the device's start.
    pub fn time_is_unix(&self) -> bool {
        self.flags & 8 != 0
    }

    pub fn kind(&self) -> Kind {
        match self.flags >> 4 {
            0 => Kind::Log,
            1 => Kind::Epoch,
            2 => Kind::Heartbeat,
            3 => Kind::Dropped,
            4 => Kind::Close,
            5 => Kind::Sourced,
            6 => Kind::Part,
            7 => Kind::Lost,
            8 => Kind::Boot,
            number => Kind::Other(number),
        }
    }

    pub fn encode(&self) -> [u8; HEADER_BYTES] {
        let mut out = [VERSION, self.flags, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        out[2..6].copy_from_slice(&self.index.to_le_bytes());
        out[6..].copy_from_slice(&self.time.to_le_bytes()[..6]);
        out
    }
}

/// Why an epoch began.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EpochCause {
    FirstStart,
    RollOver,
    Restart,
    /// A restart whose last index may be one too high.
    UncertainRestart,
    /// A cause from a later release. It explains no gap.
    #[serde(other)]
    Unknown,
}

/// The payload of an epoch record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EpochRecord {
    /// As it was signed. [`EpochRecord::meaning`] reads it.
    pub cause: u8,
    /// The last index released; `None` for none, or not known.
    pub last_index: Option<u32>,
}

impl EpochRecord {
    pub fn decode(payload: &[u8]) -> Option<Self> {
        let &[cause, a, b, c, d] = payload else { return None };
        let last_index = Some(u32::from_le_bytes([a, b, c, d])).filter(|last| *last != u32::MAX);
        Some(Self { cause, last_index })
    }

    pub fn meaning(&self) -> EpochCause {
        match self.cause {
            0 => EpochCause::FirstStart,
            1 => EpochCause::RollOver,
            2 => EpochCause::Restart,
            3 => EpochCause::UncertainRestart,
            _ => EpochCause::Unknown,
        }
    }

    pub fn is_restart(&self) -> bool {
        matches!(self.meaning(), EpochCause::Restart | EpochCause::UncertainRestart)
    }

    pub fn encode(&self) -> [u8; 5] {
        let [a, b, c, d] = self.last_index.unwrap_or(u32::MAX).to_le_bytes();
        [self.cause, a, b, c, d]
    }
}

/// The payload of a dropped record: how many entries the device gave up before signing them.
pub fn decode_dropped(payload: &[u8]) -> Option<u32> {
    payload.try_into().ok().map(u32::from_le_bytes)
}

/// An entry as it was received. Nothing in it is verified.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry<'a> {
    pub header: Header,
    pub payload: &'a [u8],
    pub x: [u8; 16],
    pub s: [u8; 32],
}

impl<'a> Entry<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::versioned("the entry", VERSION, bytes)?;
        let flags = reader.u8()?;
        let index = reader.u32()?;
        let mut time = [0; 8];
        time[..6].copy_from_slice(reader.take(6)?);
        let length = reader.rest().len().saturating_sub(SIGNATURE_BYTES);
        if length > MAX_PAYLOAD_BYTES {
            return Err(reader.malformed("its payload is over 65,535 bytes"));
        }
        let header = Header { flags, index, time: u64::from_le_bytes(time) };
        Ok(Self { header, payload: reader.take(length)?, x: reader.array()?, s: reader.array()? })
    }

    pub fn encode(&self) -> Vec<u8> {
        [&self.header.encode(), self.payload, &self.x, &self.s].concat()
    }

    /// e.
    pub fn challenge(&self, suite: Suite) -> [u8; 32] {
        clamp(self.digest(suite))
    }

    fn digest(&self, suite: Suite) -> [u8; 32] {
        suite.digest(&[&self.x, &self.header.encode(), self.payload])
    }

    /// What the entry claims, if it came from this device.
    pub fn claim(&self, record: &Record) -> Claim {
        self.claim_from_digest(record, self.digest(record.parameters().suite))
    }

    /// The same, for a caller that has hashed x, the header and the payload with the device's suite.
    pub fn claim_from_digest(&self, record: &Record, digest: [u8; 32]) -> Claim {
        let selector =
            if record.parameters().scheme.table().is_some() { Selector::Open(self.x) } else { Selector::None };
        Claim { device: record.id(), index: self.header.index, e: clamp(digest), s: self.s, selector }
    }

    pub fn epoch_record(&self) -> Option<EpochRecord> {
        EpochRecord::decode(self.payload).filter(|_| self.header.kind() == Kind::Epoch)
    }

    /// The count of a dropped record.
    pub fn dropped(&self) -> Option<u32> {
        decode_dropped(self.payload).filter(|_| self.header.kind() == Kind::Dropped)
    }
}

/// The x that picks r in ESEM.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Selector {
    /// The scheme's r follows from the index.
    None,
    Open([u8; 16]),
    /// Only the hash of x, for a withheld entry. It checks against stored answers; no ComC can be asked about it.
    Hashed([u8; 16]),
}

impl Selector {
    pub fn x(self) -> Option<[u8; 16]> {
        if let Self::Open(x) = self { Some(x) } else { None }
    }

    /// What request hashes and certificates hold in place of x.
    pub fn hash(self) -> Option<[u8; 16]> {
        match self {
            Self::None => None,
            Self::Open(x) => Some(short_hash("selector", &[&x])),
            Self::Hashed(hash) => Some(hash),
        }
    }

    /// This selector, with x kept back.
    pub fn withheld(self) -> Self {
        self.hash().map_or(Self::None, Self::Hashed)
    }

    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::None => out.push(0),
            Self::Open(x) => out.extend([1].iter().chain(&x)),
            Self::Hashed(hash) => out.extend([2].iter().chain(&hash)),
        }
    }

    pub fn read(reader: &mut Reader) -> Result<Self, FormatError> {
        match reader.u8()? {
            0 => Ok(Self::None),
            1 => reader.array().map(Self::Open),
            2 => reader.array().map(Self::Hashed),
            _ => Err(reader.malformed("a selector is of no known kind")),
        }
    }
}

impl From<Option<[u8; 16]>> for Selector {
    fn from(x: Option<[u8; 16]>) -> Self {
        x.map_or(Self::None, Self::Open)
    }
}

/// The statement that (e, s) satisfies the device's equation at this index. Verdicts are about claims.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Claim {
    pub device: DeviceId,
    pub index: u32,
    pub e: [u8; 32],
    pub s: [u8; 32],
    pub selector: Selector,
}

impl Claim {
    /// False for a claim that no signer of this device can make, whatever the ComCs say: j >= J, s >= q or e >= 2^252.
    pub fn is_possible(&self, record: &Record) -> bool {
        let parameters = record.parameters();
        let s_is_canonical = self.s[31] < 0x10 || Scalar::from_canonical_bytes(self.s).is_some().into();
        let selector_fits = parameters.scheme.table().is_some() != (self.selector == Selector::None);
        self.index < parameters.index_limit && self.e[31] < 0x10 && s_is_canonical && selector_fits
    }
}
