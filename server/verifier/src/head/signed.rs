//! A head, and the signature of a witness or of the ledger key on it.

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signer, SigningKey};
use sealtrail_protocol::DeviceId;
use sealtrail_protocol::codec::{FormatError, Reader, put_bytes, put_count};
use sealtrail_protocol::hash::hash;
use sealtrail_protocol::registration::PublicKey;
use serde::{Deserialize, Serialize};

use super::{Former, Holdings, NameHash};
use crate::ledger::Checkpoint;

const VERSION: u8 = 1;
const WHAT: &str = "the head";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Head {
    /// The ledger at the size that the head is of. Its own signature is not checked when a head is read.
    pub checkpoint: Checkpoint,
    pub device: DeviceId,
    pub name: NameHash,
    pub holdings: Holdings,
    /// What the signer held before each restore that it accepted, the oldest first.
    pub restores: Vec<Former>,
    /// The signer had been shown nothing more by then, in Unix milliseconds.
    pub time: u64,
}

impl Head {
    /// What is signed is a hash, which is too short to be read as a checkpoint.
    pub fn sign(self, key: &SigningKey) -> SignedHead {
        let signature = key.sign(&hash("head", &[&self.encode()])).to_bytes();
        SignedHead { head: self, signer: PublicKey::of(key), signature }
    }

    pub fn size(&self) -> u64 {
        self.checkpoint.size()
    }

    /// The sizes of the ledger at which a proof must be cut to bear it out.
    pub fn cuts(&self) -> impl Iterator<Item = u64> {
        let former = self.restores.iter().filter_map(|former| former.holdings.entries);
        former.map(|root| root.last_leaf.saturating_add(1)).chain([self.size()])
    }

    /// The device's highest index before each restore.
    pub fn former_ends(&self) -> impl Iterator<Item = u32> {
        self.restores.iter().filter_map(|former| former.holdings.highest_index())
    }

    fn encode(&self) -> Vec<u8> {
        let mut out = vec![VERSION];
        put_bytes(&mut out, self.checkpoint.note().as_bytes());
        out.extend(self.device.0);
        out.extend(self.name.0);
        self.holdings.write(&mut out);
        put_count(&mut out, self.restores.len());
        self.restores.iter().for_each(|former| former.write(&mut out));
        out.extend(self.time.to_le_bytes());
        out
    }
}

/// A head whose signature holds under the key that it names. Whether to trust that key is the reader's matter.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SignedHead {
    head: Head,
    signer: PublicKey,
    signature: [u8; 64],
}

impl SignedHead {
    pub fn signer(&self) -> PublicKey {
        self.signer
    }

    pub fn encode(&self) -> Vec<u8> {
        [&self.head.encode()[..], &self.signer.0, &self.signature].concat()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::versioned(WHAT, VERSION, bytes)?;
        let head = Head {
            checkpoint: read_checkpoint(&mut reader)?,
            device: DeviceId(reader.array()?),
            name: NameHash(reader.array()?),
            holdings: Holdings::read(&mut reader)?,
            restores: (0..reader.u32()?).map(|_| Former::read(&mut reader)).collect::<Result<_, _>>()?,
            time: reader.u64()?,
        };
        let signed = Self { head, signer: PublicKey(reader.array()?), signature: reader.array()? };
        if !signed.signer.verifies(&hash("head", &[&signed.head.encode()]), &signed.signature) {
            return Err(reader.malformed("its signature does not hold"));
        }
        reader.finish()?;
        Ok(signed)
    }
}

pub(super) fn read_checkpoint(reader: &mut Reader) -> Result<Checkpoint, FormatError> {
    let note = str::from_utf8(reader.bytes()?).ok();
    note.and_then(|note| Checkpoint::vouched_for(note).ok()).ok_or_else(|| reader.malformed("a note is no checkpoint"))
}

impl std::ops::Deref for SignedHead {
    type Target = Head;

    fn deref(&self) -> &Head {
        &self.head
    }
}

/// In JSON it is base64.
impl From<SignedHead> for String {
    fn from(head: SignedHead) -> Self {
        BASE64_STANDARD.encode(head.encode())
    }
}

impl TryFrom<String> for SignedHead {
    type Error = FormatError;

    fn try_from(text: String) -> Result<Self, FormatError> {
        let bytes = BASE64_STANDARD.decode(text);
        Self::decode(&bytes.map_err(|_| FormatError::Malformed { what: WHAT, why: "it is not base64" })?)
    }
}
