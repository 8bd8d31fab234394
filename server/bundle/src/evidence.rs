//! `data/evidence.bin`: a version byte, then records, each of which can be checked on its own.

use std::io::Read;

use sealtrail_protocol::codec::{FormatError, Reader, put_bytes, put_count, put_optional};
use sealtrail_protocol::{ComcId, DeviceId};
use sealtrail_verifier::finding::{Accusation, FalseCause};
use sealtrail_verifier::ledger::Hash;
use sealtrail_verifier::{FalseAnswer, Segment};

use crate::FalseCommitment;

pub const VERSION: u8 = 1;
const WHAT: &str = "the evidence";
/// Four copies of the largest entry at each index of a segment.
pub const MAX_RECORD_BYTES: usize = 1 << 28;

const CAUSES: [FalseCause; 3] = [FalseCause::BadCertificate, FalseCause::BadProof, FalseCause::Contradicted];

#[derive(Debug)]
pub enum Record {
    /// `proof` is for the rows that have a leaf number.
    Segment {
        segment: Segment,
        proof: Vec<Hash>,
    },
    FalseCommitment(FalseCommitment),
    /// The database gave the row at `index` a leaf that the ledger holds with other contents.
    ChangedLeaf {
        index: u32,
        leaf: u64,
    },
}

impl Record {
    /// The record, after its length.
    pub fn encode(&self) -> Vec<u8> {
        let mut body = Vec::new();
        match self {
            Self::Segment { segment, proof } => {
                body.push(1);
                put_bytes(&mut body, &segment.encode());
                put_count(&mut body, proof.len());
                proof.iter().for_each(|hash| body.extend_from_slice(&hash.0));
            }
            Self::FalseCommitment(found) => {
                body.push(2);
                write_false_commitment(&mut body, found);
            }
            Self::ChangedLeaf { index, leaf } => body = [&[3], &index.to_le_bytes()[..], &leaf.to_le_bytes()].concat(),
        }
        let mut out = Vec::with_capacity(4 + body.len());
        put_bytes(&mut out, &body);
        out
    }

    pub fn decode(device: DeviceId, body: &[u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::new(WHAT, body);
        let record = match reader.u8()? {
            1 => {
                let segment = Segment::decode(device, reader.bytes()?)?;
                let count = reader.u32()?;
                Self::Segment { segment, proof: reader.arrays(count as usize)?.into_iter().map(Hash).collect() }
            }
            2 => Self::FalseCommitment(read_false_commitment(&mut reader)?),
            3 => Self::ChangedLeaf { index: reader.u32()?, leaf: reader.u64()? },
            _ => return Err(reader.malformed("a record is of no known kind")),
        };
        reader.finish()?;
        Ok(record)
    }
}

pub fn read_version(input: &mut impl Read) -> Result<(), FormatError> {
    Reader::versioned(WHAT, VERSION, &read_up_to(input, 1)).map(drop)
}

/// The next record's body, or `None` at the end.
pub fn read_body(input: &mut impl Read) -> Result<Option<Vec<u8>>, FormatError> {
    let prefix = read_up_to(input, 4);
    if prefix.is_empty() {
        return Ok(None);
    }
    let mut reader = Reader::new(WHAT, &prefix);
    let length = reader.u32()? as usize;
    if length > MAX_RECORD_BYTES {
        return Err(reader.malformed("a record is over 256 MiB"));
    }
    let body = read_up_to(input, length);
    if body.len() < length { Err(reader.malformed("it ends inside a record")) } else { Ok(Some(body)) }
}

/// It allocates little more than really comes. A failed read looks like the end, and the file's digest then fails.
fn read_up_to(input: &mut impl Read, length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(length.min(1 << 20));
    _ = input.take(length as u64).read_to_end(&mut bytes);
    bytes
}

fn write_false_commitment(out: &mut Vec<u8>, found: &FalseCommitment) {
    let accusation = found.answer.accusation;
    out.extend(found.first_index.to_le_bytes());
    out.extend(found.last_index.to_le_bytes());
    out.extend((1..).zip(CAUSES).find(|(_, cause)| *cause == accusation.cause).map(|(code, _)| code));
    out.push(accusation.share);
    out.extend(accusation.comc.0);
    put_optional(out, accusation.other.map(|other| other.0));
    out.push(accusation.singled_out.into());
    put_count(out, found.answer.answers.len());
    found.answer.answers.iter().for_each(|answer| put_bytes(out, answer));
}

fn read_false_commitment(reader: &mut Reader) -> Result<FalseCommitment, FormatError> {
    let first_index = reader.u32()?;
    let last_index = reader.u32()?;
    let cause = CAUSES.get(usize::from(reader.u8()?).wrapping_sub(1)).filter(|_| first_index <= last_index);
    let accusation = Accusation {
        cause: *cause.ok_or(reader.malformed("a false commitment has no known cause, or no indexes"))?,
        share: reader.u8()?,
        comc: ComcId(reader.array()?),
        other: reader.optional()?.map(ComcId),
        singled_out: reader.flag()?,
    };
    let answers = (0..reader.u32()?).map(|_| reader.bytes().map(Vec::from)).collect::<Result<_, _>>()?;
    Ok(FalseCommitment { first_index, last_index, answer: FalseAnswer { accusation, answers } })
}
