//! What an admitted caller and a ComC say to each other inside the channel.

use sealtrail_protocol::codec::{Reader, put_bytes};
use sealtrail_protocol::provision::ShareSecret;
use sealtrail_protocol::{FormatError, Refusal};

use crate::identity::{Description, PERIOD_SECONDS};

const VERSION: u8 = 1;

/// A ComC warns when it has fewer periods left than this: two years.
const WARNING_PERIODS: u32 = 730;

/// From a caller. Requests, registrations and orders stay in their own encodings.
pub enum Ask<'a> {
    Request(&'a [u8]),
    Status,
    Enrol {
        share: u8,
        secret: ShareSecret,
        registration: &'a [u8],
    },
    /// To a handover's source: the parcel that starts at its device number `from`.
    Export {
        order: &'a [u8],
        from: u32,
    },
    /// To a handover's target.
    Import {
        order: &'a [u8],
        parcel: &'a [u8],
    },
    Succeed {
        order: &'a [u8],
    },
    /// An enrolment that was left for this ComC.
    Take {
        parcel: &'a [u8],
    },
}

impl<'a> Ask<'a> {
    /// Secret in the case of `Enrol`.
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Request(request) => [&[VERSION, 1], *request].concat(),
            Self::Status => vec![VERSION, 2],
            Self::Enrol { share, secret, registration } => {
                [&[VERSION, 3, *share][..], &secret.seed, &secret.salt, registration].concat()
            }
            Self::Export { order, from } => [&[VERSION, 4][..], &from.to_le_bytes(), order].concat(),
            Self::Import { order, parcel } => {
                let mut out = vec![VERSION, 5];
                put_bytes(&mut out, order);
                out.extend_from_slice(parcel);
                out
            }
            Self::Succeed { order } => [&[VERSION, 6], *order].concat(),
            Self::Take { parcel } => [&[VERSION, 7], *parcel].concat(),
        }
    }

    pub fn decode(bytes: &'a [u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::versioned("the message", VERSION, bytes)?;
        Ok(match reader.u8()? {
            1 => Self::Request(reader.rest()),
            2 => reader.finish().map(|()| Self::Status)?,
            3 => Self::Enrol {
                share: reader.u8()?,
                secret: ShareSecret { seed: reader.array()?, salt: reader.array()? },
                registration: reader.rest(),
            },
            4 => Self::Export { from: reader.u32()?, order: reader.rest() },
            5 => Self::Import { order: reader.bytes()?, parcel: reader.rest() },
            6 => Self::Succeed { order: reader.rest() },
            7 => Self::Take { parcel: reader.rest() },
            _ => return Err(reader.malformed("it is of no known kind")),
        })
    }
}

/// From a ComC.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    /// Done, and stored durably.
    Done,
    Answer(Vec<u8>),
    Refusal(Refusal),
    Status(Status),
    /// The source's devices up to number `end`, of `total`.
    Parcel {
        end: u32,
        total: u32,
        parcel: Vec<u8>,
    },
    /// Turned down, with the cause in words.
    Denied(String),
}

impl Reply {
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Done => vec![VERSION, 0],
            Self::Answer(answer) => [&[VERSION, 1], &answer[..]].concat(),
            Self::Refusal(refusal) => [&[VERSION, 2], &refusal.encode()[..]].concat(),
            Self::Status(status) => [&[VERSION, 3], &status.encode()[..]].concat(),
            Self::Parcel { end, total, parcel } => {
                [&[VERSION, 4][..], &end.to_le_bytes(), &total.to_le_bytes(), parcel].concat()
            }
            Self::Denied(cause) => [&[VERSION, 5], cause.as_bytes()].concat(),
        }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::versioned("the reply", VERSION, bytes)?;
        Ok(match reader.u8()? {
            0 => reader.finish().map(|()| Self::Done)?,
            1 => Self::Answer(reader.rest().into()),
            2 => Self::Refusal(Refusal::decode(reader.rest())?),
            3 => Self::Status(Status::decode(reader.rest())?),
            4 => Self::Parcel { end: reader.u32()?, total: reader.u32()?, parcel: reader.rest().into() },
            5 => Self::Denied(str::from_utf8(reader.rest()).map_err(|_| reader.malformed("it is not UTF-8"))?.into()),
            _ => return Err(reader.malformed("it is of no known kind")),
        })
    }
}

/// How a ComC stands. It is not certified, and no verdict depends on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Status {
    /// With the provisioner that it obeys today.
    pub description: Description,
    /// MRENCLAVE, or zeros outside an enclave.
    pub measurement: [u8; 32],
    /// The host's word that the processor is real. An enclave cannot tell: only a quote shows it.
    pub on_hardware: bool,
    /// The start of period 0, in Unix seconds.
    pub born: u64,
    pub period: u32,
    pub periods_left: u32,
    pub devices: u32,
}

impl Status {
    /// The Unix time at which the current period began.
    pub fn period_start(&self) -> u64 {
        self.born.saturating_add(u64::from(self.period) * PERIOD_SECONDS)
    }

    /// What the custodian should hear, if the certificate keys are running out.
    pub fn warning(&self) -> Option<String> {
        let state = match self.periods_left {
            0 => "it is on its last certificate key, which no longer evolves".into(),
            left @ ..WARNING_PERIODS => format!("its certificate keys end in {left} days"),
            _ => return None,
        };
        Some(format!("{state}; hand its share over to a new replica"))
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.description.write(&mut out);
        out.extend(self.measurement);
        out.push(self.on_hardware.into());
        out.extend(self.born.to_le_bytes());
        out.extend([self.period, self.periods_left, self.devices].map(u32::to_le_bytes).as_flattened());
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::new("the status", bytes);
        let status = Self {
            description: Description::read(&mut reader)?,
            measurement: reader.array()?,
            on_hardware: reader.flag()?,
            born: reader.u64()?,
            period: reader.u32()?,
            periods_left: reader.u32()?,
            devices: reader.u32()?,
        };
        reader.finish()?;
        Ok(status)
    }
}
