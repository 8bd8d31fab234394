//! The calls from a host into its ComC, and their outcomes. They are the same bytes natively and in an enclave.

use sealtrail_protocol::FormatError;
use sealtrail_protocol::codec::{Reader, put_bytes};

use crate::channel::MAX_FRAME;
use crate::identity::Charter;

const VERSION: u8 = 1;

/// How many calls an enclave takes at once.
pub const SOCKETS: usize = 8;
/// The longest call, and the longest outcome.
pub const MAX_CALL: usize = MAX_FRAME + (4 << 20);
/// A slice of work finds at most one waypoint a step.
const MAX_RECORDS: usize = 1 << 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Call<'a> {
    /// Makes a new ComC, and gives its sealed identity.
    Create {
        charter: Charter,
        now: u64,
    },
    /// Opens a sealed identity, once. Every call below needs it.
    Open {
        on_hardware: bool,
        sealed: &'a [u8],
    },
    Load {
        records: Vec<&'a [u8]>,
    },
    /// Sets the custodian's signed list of callers.
    Admit {
        list: &'a [u8],
    },
    /// Moves to the period of `now`, and gives the sealed identity.
    Advance {
        now: u64,
    },
    Status,
    /// Gives an SGX report on the ComC's description.
    Report {
        target_info: &'a [u8],
    },
    /// A frame has come. The host numbers its connections as it likes.
    Receive {
        connection: u64,
        frame: &'a [u8],
    },
    /// Goes on after [`Next::Resume`].
    Resume {
        connection: u64,
    },
    Close {
        connection: u64,
    },
}

impl<'a> Call<'a> {
    pub fn encode(&self) -> Vec<u8> {
        let mut head = Vec::new();
        let (kind, tail): (u8, &[u8]) = match self {
            Self::Create { charter, now } => {
                charter.write(&mut head);
                (1, &now.to_le_bytes())
            }
            Self::Open { on_hardware, sealed } => {
                head.push((*on_hardware).into());
                (2, sealed)
            }
            Self::Load { records } => {
                records.iter().for_each(|record| put_bytes(&mut head, record));
                (3, &[])
            }
            Self::Admit { list } => (4, list),
            Self::Advance { now } => (5, &now.to_le_bytes()),
            Self::Status => (6, &[]),
            Self::Report { target_info } => (7, target_info),
            Self::Receive { connection, frame } => {
                head.extend(connection.to_le_bytes());
                (8, frame)
            }
            Self::Resume { connection } => (9, &connection.to_le_bytes()),
            Self::Close { connection } => (10, &connection.to_le_bytes()),
        };
        [&[VERSION, kind][..], &head, tail].concat()
    }

    pub fn decode(bytes: &'a [u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::versioned("the host's call", VERSION, bytes)?;
        let call = match reader.u8()? {
            1 => Self::Create { charter: Charter::read(&mut reader)?, now: reader.u64()? },
            2 => Self::Open { on_hardware: reader.flag()?, sealed: take_rest(&mut reader)? },
            3 => Self::Load { records: read_list(&mut reader)? },
            4 => Self::Admit { list: take_rest(&mut reader)? },
            5 => Self::Advance { now: reader.u64()? },
            6 => Self::Status,
            7 => Self::Report { target_info: take_rest(&mut reader)? },
            8 => Self::Receive { connection: reader.u64()?, frame: take_rest(&mut reader)? },
            9 => Self::Resume { connection: reader.u64()? },
            10 => Self::Close { connection: reader.u64()? },
            _ => return Err(reader.malformed("it is of no known kind")),
        };
        reader.finish()?;
        Ok(call)
    }
}

/// What the host does with an outcome's bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// They are the result, or the frame to send. The records only save work, so losing them is no harm.
    Use = 0,
    /// They acknowledge the records: send them only once those are durable.
    Acknowledge = 1,
    /// There are none yet: call again with `Resume`.
    Resume = 2,
    /// Send them, then close the connection.
    HangUp = 3,
    /// The call failed, and they are the cause in UTF-8.
    Fail = 4,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outcome {
    pub next: Next,
    pub bytes: Vec<u8>,
    /// Sealed, for the journal.
    pub records: Vec<Vec<u8>>,
}

impl Outcome {
    pub fn new(next: Next, bytes: Vec<u8>) -> Self {
        Self { next, bytes, records: Vec::new() }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![VERSION, self.next as u8];
        [&self.bytes].into_iter().chain(&self.records).for_each(|bytes| put_bytes(&mut out, bytes));
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::versioned("the enclave's outcome", VERSION, bytes)?;
        let known = [Next::Use, Next::Acknowledge, Next::Resume, Next::HangUp, Next::Fail];
        let next = *known.get(usize::from(reader.u8()?)).ok_or(reader.malformed("it is of no known kind"))?;
        let bytes = reader.bytes()?.into();
        Ok(Self { next, bytes, records: read_list(&mut reader)?.into_iter().map(Vec::from).collect() })
    }
}

fn take_rest<'a>(reader: &mut Reader<'a>) -> Result<&'a [u8], FormatError> {
    reader.take(reader.rest().len())
}

fn read_list<'a>(reader: &mut Reader<'a>) -> Result<Vec<&'a [u8]>, FormatError> {
    let mut list = Vec::new();
    while !reader.rest().is_empty() {
        if list.len() == MAX_RECORDS {
            return Err(reader.malformed("it has too many records"));
        }
        list.push(reader.bytes()?);
    }
    Ok(list)
}
