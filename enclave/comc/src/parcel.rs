//! One device's share, left for a replica that was away at its enrolment. Whoever carries it learns nothing of it.

use ed25519_dalek::{Signer, SigningKey};
use sealtrail_protocol::codec::{Reader, put_bytes};
use sealtrail_protocol::hash::hash;
use sealtrail_protocol::provision::ShareSecret;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_protocol::{FormatError, Registration};
use zeroize::Zeroizing;

use crate::channel::{self, ChannelKey};
use crate::{Error, random};

const VERSION: u8 = 1;
/// With the longest registration, a parcel takes less than half of this.
pub const MAX_BYTES: usize = 2048;

/// A parcel whose signature holds under its registration's provisioner. Whether to obey that key is the reader's matter.
#[derive(Debug, Clone)]
pub struct Parcel {
    pub share: u8,
    pub target: ChannelKey,
    pub registration: Registration,
    /// A key that was made for this parcel, and thrown away.
    sender: ChannelKey,
    /// The seed and the salt.
    encrypted: Vec<u8>,
    signature: [u8; 64],
}

impl Parcel {
    /// `None` if nothing can be encrypted to the target.
    pub fn pack(
        (share, target): (u8, ChannelKey),
        registration: &Registration,
        secret: &ShareSecret,
        provisioner: &SigningKey,
    ) -> Option<Self> {
        let sender = random();
        let contents = Zeroizing::new([&secret.seed[..], &secret.salt].concat());
        let encrypted = channel::wrap(&sender, &target, &prologue(registration), &contents)?;
        let (registration, sender) = (registration.clone(), ChannelKey::of(&sender));
        let mut parcel = Self { share, target, registration, sender, encrypted, signature: [0; 64] };
        parcel.signature = provisioner.sign(&parcel.signed_hash()).to_bytes();
        Some(parcel)
    }

    pub fn provisioner(&self) -> PublicKey {
        self.registration.provisioner()
    }

    pub(crate) fn open(&self, channel_secret: &[u8; 32]) -> Result<ShareSecret, Error> {
        let contents = channel::unwrap(channel_secret, &self.sender, &prologue(&self.registration), &self.encrypted);
        let contents = contents.ok_or(Error::Refused("the parcel is for another ComC"))?;
        let mut reader = Reader::new("the parcel", &contents);
        Ok(ShareSecret { seed: reader.array()?, salt: reader.array()? })
    }

    pub fn encode(&self) -> Vec<u8> {
        [&self.body()[..], &self.signature].concat()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::versioned("the parcel", VERSION, bytes)?;
        let parcel = Self {
            share: reader.u8()?,
            target: ChannelKey(reader.array()?),
            sender: ChannelKey(reader.array()?),
            registration: Registration::decode(reader.bytes()?)?,
            encrypted: reader.bytes()?.into(),
            signature: reader.array()?,
        };
        if !parcel.provisioner().verifies(&parcel.signed_hash(), &parcel.signature) {
            return Err(reader.malformed("the provisioner's signature does not hold"));
        }
        reader.finish()?;
        Ok(parcel)
    }

    fn body(&self) -> Vec<u8> {
        let mut out = [&[VERSION, self.share][..], &self.target.0, &self.sender.0].concat();
        put_bytes(&mut out, &self.registration.encode());
        put_bytes(&mut out, &self.encrypted);
        out
    }

    fn signed_hash(&self) -> [u8; 32] {
        hash("comc-parcel", &[&self.body()])
    }
}

fn prologue(registration: &Registration) -> [u8; 32] {
    hash("comc-parcel-prologue", &[&registration.record().id().0])
}
