//! The callers that a custodian lets use one ComC.

use ed25519_dalek::{Signer, SigningKey};
use sealtrail_protocol::codec::{Reader, put_count};
use sealtrail_protocol::hash::hash;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_protocol::{ComcId, FormatError};

use crate::Error;
use crate::channel::ChannelKey;

const WHAT: &str = "list of callers";
const VERSION: u8 = 1;

pub const MAX_CALLERS: usize = 4096;

/// Each list replaces those with a lower serial number.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Admission {
    pub comc: ComcId,
    pub serial: u64,
    pub callers: Vec<ChannelKey>,
}

impl Admission {
    pub fn sign(&self, custodian: &SigningKey) -> Vec<u8> {
        let mut out = vec![VERSION];
        out.extend(self.comc.0);
        out.extend(self.serial.to_le_bytes());
        put_count(&mut out, self.callers.len());
        out.extend(self.callers.iter().flat_map(|caller| caller.0));
        out.extend(custodian.sign(&signed_hash(&out)).to_bytes());
        out
    }

    pub fn verify(signed: &[u8], comc: ComcId, custodian: PublicKey) -> Result<Self, Error> {
        let (admission, signature) = Self::decode(signed)?;
        if admission.comc != comc {
            return Err(Error::Refused("the list of callers is another ComC's"));
        }
        if !custodian.verifies(&signed_hash(&signed[..signed.len() - signature.len()]), &signature) {
            return Err(Error::Unsigned { what: WHAT, role: "custodian", key: custodian });
        }
        Ok(admission)
    }

    fn decode(signed: &[u8]) -> Result<(Self, [u8; 64]), FormatError> {
        let mut reader = Reader::versioned("the list of callers", VERSION, signed)?;
        let comc = ComcId(reader.array()?);
        let serial = reader.u64()?;
        let count = reader.u32()? as usize;
        if count > MAX_CALLERS {
            return Err(reader.malformed("it has over 4,096 callers"));
        }
        let callers = reader.arrays(count)?.into_iter().map(ChannelKey).collect();
        let signature = reader.array()?;
        reader.finish()?;
        Ok((Self { comc, serial, callers }, signature))
    }
}

fn signed_hash(body: &[u8]) -> [u8; 32] {
    hash("comc-admission", &[body])
}
