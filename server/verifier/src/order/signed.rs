//! An order, and the officer's signature on it.

use ed25519_dalek::{Signer, SigningKey};
use sealtrail_protocol::DeviceId;
use sealtrail_protocol::codec::{FormatError, Reader, put_bytes, put_count};
use sealtrail_protocol::hash::{hash, short_hash};
use sealtrail_protocol::registration::PublicKey;

use super::{Expiry, Explanation, Indexes};
use crate::duty::Service;
use crate::ledger::{Checkpoint, Hash};

/// The version of a leaf, and the type of this one.
const START: [u8; 2] = [1, 6];

pub const MAX_ORDER_BYTES: usize = 1 << 20;

/// Of a person's name, and of a reason.
pub const MAX_TEXT_BYTES: usize = 1000;

sealtrail_protocol::hex_identifier!(
    /// A hash of an order's terms. It stays the same when another officer signs them again.
    OrderId,
    16
);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// Destroys the payload and x of every copy at these indexes.
    Erase(Indexes),
    Expire(Expiry),
    /// Forbids those two until it is released.
    Hold,
    Release(OrderId),
    Explain(Vec<Explanation>),
    /// Takes an explanation back.
    Withdraw(OrderId),
    Service(Service),
    /// In seconds, or 0 for none.
    Heartbeat(u32),
}

impl Action {
    pub fn destroys(&self) -> bool {
        matches!(self, Self::Erase(_) | Self::Expire(_))
    }

    /// Whether it can keep a finding from failing a check.
    pub fn quiets(&self) -> bool {
        matches!(self, Self::Explain(_) | Self::Service(_) | Self::Heartbeat(_))
    }

    /// Such an order needs no officer's authority.
    pub fn only_forbids(&self) -> bool {
        matches!(self, Self::Hold | Self::Withdraw(_))
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Erase(indexes) => {
                out.push(1);
                indexes.write(out);
            }
            Self::Expire(expiry) => {
                out.push(2);
                expiry.write(out);
            }
            Self::Hold => out.push(3),
            Self::Release(hold) => {
                out.push(4);
                out.extend(hold.0);
            }
            Self::Explain(explanations) => {
                out.push(5);
                put_count(out, explanations.len());
                explanations.iter().for_each(|explanation| explanation.write(out));
            }
            Self::Withdraw(explanation) => {
                out.push(6);
                out.extend(explanation.0);
            }
            Self::Service(Service::InStock) => out.extend([7, 1]),
            Self::Service(Service::InService) => out.extend([7, 2]),
            Self::Service(Service::Paused { until }) => {
                out.extend([7, 3]);
                out.extend(until.to_le_bytes());
            }
            Self::Service(Service::Retired) => out.extend([7, 4]),
            Self::Heartbeat(seconds) => {
                out.push(8);
                out.extend(seconds.to_le_bytes());
            }
        }
    }

    fn read(reader: &mut Reader) -> Result<Self, FormatError> {
        match reader.u8()? {
            1 => Indexes::read(reader).map(Self::Erase),
            2 => Expiry::read(reader).map(Self::Expire),
            3 => Ok(Self::Hold),
            4 => Ok(Self::Release(OrderId(reader.array()?))),
            5 => (0..reader.u32()?).map(|_| Explanation::read(reader)).collect::<Result<_, _>>().map(Self::Explain),
            6 => Ok(Self::Withdraw(OrderId(reader.array()?))),
            7 => read_service(reader).map(Self::Service),
            8 => reader.u32().map(Self::Heartbeat),
            _ => Err(reader.malformed("it is of no known kind")),
        }
    }
}

fn read_service(reader: &mut Reader) -> Result<Service, FormatError> {
    match reader.u8()? {
        1 => Ok(Service::InStock),
        2 => Ok(Service::InService),
        3 => Ok(Service::Paused { until: reader.u64()? }),
        4 => Ok(Service::Retired),
        _ => Err(reader.malformed("it names no known state")),
    }
}

/// The ledger at the head that the officer audited. An order covers no later leaf.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Audited {
    pub size: u64,
    pub root: Hash,
}

impl Eq for Audited {}

impl From<&Checkpoint> for Audited {
    fn from(checkpoint: &Checkpoint) -> Self {
        Self { size: checkpoint.size(), root: checkpoint.root() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Terms {
    pub device: DeviceId,
    /// By the officer's clock, in Unix milliseconds.
    pub time: u64,
    pub action: Action,
    pub audited: Audited,
    pub person: String,
    pub reason: String,
}

impl Terms {
    pub fn sign(self, key: &SigningKey) -> Order {
        let mut bytes = [&START[..], &self.device.0, &self.time.to_le_bytes()].concat();
        self.action.write(&mut bytes);
        bytes.extend(self.audited.size.to_le_bytes());
        bytes.extend(self.audited.root.0);
        put_bytes(&mut bytes, self.person.as_bytes());
        put_bytes(&mut bytes, self.reason.as_bytes());
        Order::sign(self, bytes, key)
    }

    fn read(reader: &mut Reader) -> Result<Self, FormatError> {
        let text = |reader: &mut Reader| match str::from_utf8(reader.bytes()?) {
            Ok(text) if (1..=MAX_TEXT_BYTES).contains(&text.len()) => Ok(text.to_owned()),
            _ => Err(reader.malformed("its person and its reason must each be 1 to 1,000 bytes of UTF-8")),
        };
        Ok(Self {
            device: DeviceId(reader.array()?),
            time: reader.u64()?,
            action: Action::read(reader)?,
            audited: Audited { size: reader.u64()?, root: Hash(reader.array()?) },
            person: text(reader)?,
            reason: text(reader)?,
        })
    }
}

/// Its signature holds under the key that it names. Whether that key counts is for [`Orders`](super::Orders) to say.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Order {
    terms: Terms,
    /// The terms as they were signed.
    bytes: Vec<u8>,
    officer: PublicKey,
    signature: [u8; 64],
}

impl Order {
    fn sign(terms: Terms, bytes: Vec<u8>, key: &SigningKey) -> Self {
        let officer = PublicKey::of(key);
        let signature = key.sign(&hash("order", &[&bytes, &officer.0])).to_bytes();
        Self { terms, bytes, officer, signature }
    }

    /// The same order, on another officer's word.
    #[must_use]
    pub fn signed_again(&self, key: &SigningKey) -> Self {
        Self::sign(self.terms.clone(), self.bytes.clone(), key)
    }

    pub fn id(&self) -> OrderId {
        OrderId(short_hash("order-id", &[&self.bytes]))
    }

    pub fn officer(&self) -> PublicKey {
        self.officer
    }

    /// Its leaf.
    pub fn encode(&self) -> Vec<u8> {
        [&self.bytes[..], &self.officer.0, &self.signature].concat()
    }

    pub fn decode(leaf: &[u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::versioned("the order", START[0], leaf)?;
        if reader.u8()? != START[1] {
            return Err(reader.malformed("it is another type of leaf"));
        }
        let terms = Terms::read(&mut reader)?;
        let bytes = leaf[..leaf.len() - reader.rest().len()].to_vec();
        let officer = PublicKey(reader.array()?);
        let signature = reader.array()?;
        if !officer.verifies(&hash("order", &[&bytes, &officer.0]), &signature) {
            return Err(reader.malformed("the officer's signature does not hold"));
        }
        reader.finish()?;
        Ok(Self { terms, bytes, officer, signature })
    }
}

impl std::ops::Deref for Order {
    type Target = Terms;

    fn deref(&self) -> &Terms {
        &self.terms
    }
}
