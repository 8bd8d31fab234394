//! Sealing to one enclave on one processor, with a cause for each way in which opening fails.
//!
//! The header and the checksum only choose the message. Security rests on the AEAD, which covers the header too.

use aes_gcm::aead::{Aead, Payload};
use aes_gcm::{Aes256Gcm, KeyInit};
use sealtrail_protocol::FormatError;
use sealtrail_protocol::codec::Reader;
use sealtrail_protocol::hash::hash;
use zeroize::Zeroizing;

use crate::platform::{Platform, SecurityVersion};
use crate::random;

const MAGIC: &[u8; 8] = b"STSEALED";
const VERSION: u8 = 1;
const HEADER: usize = 8 + 1 + 32 + 32 + 16 + 2;
/// Each key seals once.
const NONCE: [u8; 12] = [0; 12];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SealError {
    #[error("the sealed state is damaged")]
    Damaged,
    #[error("the sealed state has version {0}, which this release does not know")]
    UnknownVersion(u8),
    #[error("the state was sealed by {}, and this is {}", code_name(.sealer), code_name(.own))]
    OtherEnclave { sealer: [u8; 32], own: [u8; 32] },
    #[error("the state was sealed on another processor; recover the share by a handover from another replica")]
    OtherProcessor,
    #[error("the state was sealed at a newer patch level than this machine's; update its microcode")]
    NewerPlatform,
    #[error("a sealed record is another ComC's, or has been altered")]
    ForeignRecord,
}

fn code_name(measurement: &[u8; 32]) -> String {
    if *measurement == [0; 32] { "a native ComC".into() } else { format!("enclave {}", hex::encode(measurement)) }
}

impl From<FormatError> for SealError {
    fn from(_: FormatError) -> Self {
        Self::Damaged
    }
}

pub(crate) fn seal(platform: &dyn Platform, plain: &[u8]) -> Result<Vec<u8>, SealError> {
    let key_id = random();
    let level = platform.security_version();
    let mut sealed =
        [MAGIC, &[VERSION][..], &platform.measurement(), &*key_id, &level.processor, &level.enclave.to_le_bytes()]
            .concat();
    let encrypted = cipher(platform, &key_id, &level)?.encrypt(&NONCE.into(), Payload { msg: plain, aad: &sealed });
    sealed.extend(encrypted.expect("AES-GCM takes any length that fits in memory"));
    sealed.extend(checksum(&sealed));
    Ok(sealed)
}

pub(crate) fn unseal(platform: &dyn Platform, sealed: &[u8]) -> Result<Zeroizing<Vec<u8>>, SealError> {
    let (body, _) =
        sealed.split_last_chunk().filter(|(body, sum)| checksum(body) == **sum).ok_or(SealError::Damaged)?;
    let mut reader = Reader::new("the sealed state", body.strip_prefix(MAGIC).ok_or(SealError::Damaged)?);
    match reader.u8()? {
        VERSION => {}
        version => return Err(SealError::UnknownVersion(version)),
    }
    let sealer = reader.array()?;
    let own = platform.measurement();
    let key_id = reader.array()?;
    let level = SecurityVersion { processor: reader.array()?, enclave: u16::from_le_bytes(reader.array()?) };
    if sealer != own {
        return Err(SealError::OtherEnclave { sealer, own });
    }
    let payload = Payload { msg: reader.rest(), aad: &body[..HEADER] };
    let plain = cipher(platform, &key_id, &level)?.decrypt(&NONCE.into(), payload);
    plain.map(Zeroizing::new).map_err(|_| SealError::OtherProcessor)
}

fn cipher(platform: &dyn Platform, key_id: &[u8; 32], level: &SecurityVersion) -> Result<Aes256Gcm, SealError> {
    let sealing_key = platform.sealing_key(key_id, level).ok_or(SealError::NewerPlatform)?;
    let key = Zeroizing::new(hash("comc-seal", &[&*sealing_key]));
    Ok(Aes256Gcm::new((&*key).into()))
}

fn checksum(body: &[u8]) -> [u8; 32] {
    hash("comc-seal-checksum", &[body])
}
