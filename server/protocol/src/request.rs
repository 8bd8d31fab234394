//! What a verifier asks of a ComC, and how a ComC refuses.

use sha2::{Digest, Sha256};

use crate::codec::{FormatError, Reader, put_count, put_optional};
use crate::entry::{Claim, Selector};
use crate::hash::tagged;
use crate::record::DeviceId;
use crate::suite::named_codes;

const VERSION: u8 = 1;
const RECEIPT: u8 = 1;
const COMMITMENTS: u8 = 2;

/// The most items in one request for a receipt.
pub const MAX_ITEMS: usize = 16_384;
/// The most indexes in one request for commitments.
pub const MAX_RUN: u32 = 1024;
/// The longest encoded request.
pub const MAX_BYTES: usize = 39 + MAX_ITEMS * 69;

/// A claim, as far as a ComC sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Item {
    pub device: DeviceId,
    pub index: u32,
    pub e: [u8; 32],
    /// In ESEM only.
    pub x: Option<[u8; 16]>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    /// One point for a whole list. `s_hash` binds the s values, so that the weights depend on them.
    Receipt { items: Vec<Item>, s_hash: [u8; 32] },
    /// The commitments of a run of indexes. ESEM's are for one index and the x named.
    Commitments { device: DeviceId, first: u32, count: u32, x: Option<[u8; 16]> },
}

/// What an answer is about. The certificate covers it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Receipt { request_hash: [u8; 32] },
    Commitments { device: DeviceId, first: u32, count: u32, x_hash: Option<[u8; 16]> },
}

impl Request {
    pub fn receipt(claims: &[Claim]) -> Self {
        let item = |c: &Claim| Item { device: c.device, index: c.index, e: c.e, x: c.selector.x() };
        Self::Receipt { items: claims.iter().map(item).collect(), s_hash: s_hash(claims) }
    }

    pub fn subject(&self) -> Subject {
        match *self {
            Self::Receipt { ref items, ref s_hash } => {
                let items = items.iter().map(|item| (&item.device, item.index, &item.e, item.x.into()));
                Subject::Receipt { request_hash: hash_items(items, s_hash) }
            }
            Self::Commitments { device, first, count, x } => {
                Subject::Commitments { device, first, count, x_hash: Selector::from(x).hash() }
            }
        }
    }

    /// The request as it goes to a ComC of `share`.
    pub fn encode(&self, share: u8) -> Vec<u8> {
        let mut out = vec![VERSION, share];
        match self {
            Self::Receipt { items, s_hash } => {
                out.reserve(37 + items.len() * 53);
                out.push(RECEIPT);
                out.extend_from_slice(s_hash);
                put_count(&mut out, items.len());
                for item in items {
                    out.extend_from_slice(&item.device.0);
                    out.extend_from_slice(&item.index.to_le_bytes());
                    out.extend_from_slice(&item.e);
                    put_optional(&mut out, item.x);
                }
            }
            Self::Commitments { device, first, count, x } => write_run(&mut out, *device, *first, *count, *x),
        }
        out
    }

    /// Gives the share that was asked, and the request. It allocates no more than the bytes justify.
    pub fn decode(bytes: &[u8]) -> Result<(u8, Self), FormatError> {
        let mut reader = Reader::versioned("the request", VERSION, bytes)?;
        let share = reader.u8()?;
        let request = match reader.u8()? {
            RECEIPT => Self::Receipt { s_hash: reader.array()?, items: read_items(&mut reader)? },
            COMMITMENTS => {
                let (device, first, count, x) = read_run(&mut reader)?;
                Self::Commitments { device, first, count, x }
            }
            _ => return Err(reader.malformed("it is of no known kind")),
        };
        reader.finish()?;
        Ok((share, request))
    }
}

impl Subject {
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Receipt { request_hash } => out.extend([RECEIPT].iter().chain(&request_hash)),
            Self::Commitments { device, first, count, x_hash } => write_run(out, device, first, count, x_hash),
        }
    }

    pub(crate) fn read(reader: &mut Reader) -> Result<Self, FormatError> {
        match reader.u8()? {
            RECEIPT => Ok(Self::Receipt { request_hash: reader.array()? }),
            COMMITMENTS => {
                let (device, first, count, x_hash) = read_run(reader)?;
                Ok(Self::Commitments { device, first, count, x_hash })
            }
            _ => Err(reader.malformed("it is of no known kind")),
        }
    }
}

fn read_items(reader: &mut Reader) -> Result<Vec<Item>, FormatError> {
    let count = reader.u32()? as usize;
    if !(1..=MAX_ITEMS).contains(&count) {
        return Err(reader.malformed("a receipt covers 1 to 16,384 items"));
    }
    let mut items = Vec::with_capacity(count.min(reader.rest().len() / 53));
    for _ in 0..count {
        let device = DeviceId(reader.array()?);
        items.push(Item { device, index: reader.u32()?, e: reader.array()?, x: reader.optional()? });
    }
    Ok(items)
}

fn write_run(out: &mut Vec<u8>, device: DeviceId, first: u32, count: u32, x: Option<[u8; 16]>) {
    out.push(COMMITMENTS);
    out.extend(device.0);
    out.extend(first.to_le_bytes());
    out.extend(count.to_le_bytes());
    put_optional(out, x);
}

/// The device, the first index, the count, and x or its hash.
type Run = (DeviceId, u32, u32, Option<[u8; 16]>);

fn read_run(reader: &mut Reader) -> Result<Run, FormatError> {
    let device = DeviceId(reader.array()?);
    let first = reader.u32()?;
    let count = reader.u32()?;
    let x = reader.optional()?;
    let most = if x.is_some() { 1 } else { MAX_RUN };
    if !(1..=most).contains(&count) || first.checked_add(count).is_none() {
        return Err(reader.malformed("a run is 1 to 1,024 indexes, and exactly 1 with an x"));
    }
    Ok((device, first, count, x))
}

/// The hash of the request for a receipt on these claims, worked out from the claims themselves.
pub fn request_hash(claims: &[Claim]) -> [u8; 32] {
    hash_items(claims.iter().map(|c| (&c.device, c.index, &c.e, c.selector)), &s_hash(claims))
}

fn s_hash(claims: &[Claim]) -> [u8; 32] {
    let mut hasher = tagged::<Sha256>("s-values");
    claims.iter().for_each(|claim| hasher.update(claim.s));
    hasher.finalize().into()
}

fn hash_items<'a>(
    items: impl Iterator<Item = (&'a DeviceId, u32, &'a [u8; 32], Selector)>,
    s_hash: &[u8; 32],
) -> [u8; 32] {
    let mut hasher = tagged::<Sha256>("request").chain_update(s_hash);
    let mut buffer = Vec::with_capacity(4096);
    for (device, index, e, selector) in items {
        buffer.extend_from_slice(&device.0);
        buffer.extend_from_slice(&index.to_le_bytes());
        buffer.extend_from_slice(e);
        put_optional(&mut buffer, selector.hash());
        if buffer.len() > 4000 {
            hasher.update(&buffer);
            buffer.clear();
        }
    }
    hasher.chain_update(buffer).finalize().into()
}

named_codes! {
    /// Why a ComC refuses a request.
    RefusalCause {
        UnknownDevice = 1, "unknown device";
        WrongShare = 2, "wrong share";
        PastIndexLimit = 3, "index at or past the limit";
        WrongSelector = 4, "x does not fit the scheme";
        Busy = 5, "too much work for one request";
    }
}

/// A ComC's refusal of a whole request. It is not certified: all that it can cause is `pending`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the ComC refused item {item}: {cause}")]
pub struct Refusal {
    pub cause: RefusalCause,
    /// The position in the request, from 0.
    pub item: u32,
}

impl Refusal {
    pub fn encode(&self) -> Vec<u8> {
        [&[VERSION, self.cause as u8], &self.item.to_le_bytes()[..]].concat()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::versioned("the refusal", VERSION, bytes)?;
        let cause = RefusalCause::from_code(reader.u8()?).ok_or(reader.malformed("its cause is unknown"))?;
        let item = reader.u32()?;
        reader.finish()?;
        Ok(Self { cause, item })
    }
}
