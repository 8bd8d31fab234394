//! Orders: the two things that a ComC does only when both its provisioner and its custodian have signed.

use ed25519_dalek::{Signer, SigningKey};
use sealtrail_protocol::FormatError;
use sealtrail_protocol::codec::{Reader, put_count};
use sealtrail_protocol::hash::hash;
use sealtrail_protocol::registration::PublicKey;

use crate::Error;
use crate::channel::ChannelKey;
use crate::identity::Charter;

const VERSION: u8 = 1;
const HANDOVER: u8 = 1;
const SUCCESSION: u8 = 2;

/// A source and a target need two each; the rest is room for a share whose replicas have several custodians.
pub const MAX_SIGNATURES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// The ComC with the key `source` gives every seed that it holds to the one with the key `target`.
    Handover { source: ChannelKey, target: ChannelKey },
    /// The ComCs that obey the provisioner `from` obey `to` from now on.
    Succession { from: PublicKey, to: PublicKey },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Order {
    pub share: u8,
    pub action: Action,
    pub signatures: Vec<(PublicKey, [u8; 64])>,
}

impl Order {
    pub fn new(share: u8, action: Action) -> Self {
        Self { share, action, signatures: Vec::new() }
    }

    pub fn sign(&mut self, key: &SigningKey) {
        let signer = PublicKey::of(key);
        self.signatures.retain(|(earlier, _)| *earlier != signer);
        self.signatures.push((signer, key.sign(&self.hash()).to_bytes()));
    }

    /// Checks that a ComC with this charter must obey.
    pub fn check(&self, charter: &Charter) -> Result<(), Error> {
        if self.share != charter.share {
            return Err(Error::OtherShare { held: charter.share, offered: self.share });
        }
        for (role, key) in [("provisioner", charter.provisioner), ("custodian", charter.custodian)] {
            let signature = self.signatures.iter().find(|(signer, _)| *signer == key);
            if !signature.is_some_and(|(_, signature)| key.verifies(&self.hash(), signature)) {
                return Err(Error::Unsigned { what: "order", role, key });
            }
        }
        Ok(())
    }

    /// What is signed.
    pub(crate) fn hash(&self) -> [u8; 32] {
        hash("comc-order", &[&self.body()])
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = self.body();
        put_count(&mut out, self.signatures.len());
        for (signer, signature) in &self.signatures {
            out.extend(signer.0);
            out.extend(signature);
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::versioned("the order", VERSION, bytes)?;
        let share = reader.u8()?;
        let kind = reader.u8()?;
        let first = reader.array()?;
        let second = reader.array()?;
        let action = match kind {
            HANDOVER => Action::Handover { source: ChannelKey(first), target: ChannelKey(second) },
            SUCCESSION => Action::Succession { from: PublicKey(first), to: PublicKey(second) },
            _ => return Err(reader.malformed("it is of no known kind")),
        };
        let count = reader.u32()? as usize;
        if count > MAX_SIGNATURES {
            return Err(reader.malformed("it has over 16 signatures"));
        }
        let signatures = (0..count).map(|_| Ok((PublicKey(reader.array()?), reader.array()?)));
        let signatures = signatures.collect::<Result<_, FormatError>>()?;
        reader.finish()?;
        Ok(Self { share, action, signatures })
    }

    fn body(&self) -> Vec<u8> {
        let (kind, first, second) = match self.action {
            Action::Handover { source, target } => (HANDOVER, source.0, target.0),
            Action::Succession { from, to } => (SUCCESSION, from.0, to.0),
        };
        [&[VERSION, self.share, kind][..], &first, &second].concat()
    }
}
