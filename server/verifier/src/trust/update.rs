//! A change of the trust file that an outsider can follow without taking the operator's word.

use ed25519_dalek::{Signer, SigningKey};
use sealtrail_protocol::hash::hash;
use sealtrail_protocol::registration::PublicKey;
use serde::{Deserialize, Serialize};

use super::{Trust, TrustError};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrustUpdate {
    version: u64,
    /// The common fingerprint of the file that it changes.
    pub from: String,
    /// The new file, without what each keeper adds for themselves.
    pub trust: Trust,
    signatures: Vec<Signature>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Signature {
    key: PublicKey,
    #[serde(with = "hex")]
    signature: [u8; 64],
}

#[derive(Debug, thiserror::Error)]
pub enum UpdateError {
    #[error(
        "it starts from another trust file than yours. Either you lack an earlier update, or you have followed a later \
         one, or you changed a key, a ComC or a witness in your copy yourself"
    )]
    OtherFile,
    #[error("your trust file lists no provisioner and no witness in service with the key {0}")]
    Stranger(PublicKey),
    #[error("no provisioner of your trust file has signed it")]
    NoProvisioner,
    #[error("it takes {quorum} of your trust file's witnesses, and has the signatures of {signed}")]
    NoQuorum { signed: usize, quorum: usize },
    #[error(
        "no witness but the operator's own has signed it, so it is the operator's word alone. Get the new trust file \
         itself, and compare its fingerprint with somebody whom you trust"
    )]
    OperatorAlone,
    #[error(transparent)]
    Unsound(#[from] TrustError),
}

impl Trust {
    /// Without the pins, declarations and timestamp roots, which each keeper chooses.
    fn common(&self) -> Self {
        let Self { pins, earlier_pins, declarations, timestamp_roots, .. } = Self::default();
        Self { pins, earlier_pins, declarations, timestamp_roots, ..self.clone() }
    }

    /// The same for all keepers of one installation's file. It leaves out collateral too, which a station renews monthly.
    pub fn common_fingerprint(&self) -> String {
        let mut common = self.common();
        for attestation in common.comcs.iter_mut().filter_map(|comc| comc.attestation.as_mut()) {
            attestation.collateral.clear();
            attestation.checked_at = 0;
        }
        common.fingerprint()
    }

    /// The other file's keys and rules, with this one's own additions and its newer collateral.
    #[must_use]
    pub fn taking_over(&self, other: &Self) -> Self {
        let Self { pins, earlier_pins, declarations, timestamp_roots, .. } = self.clone();
        let mut new = Self { pins, earlier_pins, declarations, timestamp_roots, ..other.clone() };
        for comc in &mut new.comcs {
            let own = self.comc(comc.identity).and_then(|own| own.attestation.as_ref());
            if let Some((theirs, own)) = comc.attestation.as_mut().zip(own)
                && theirs.quote == own.quote
                && theirs.checked_at < own.checked_at
            {
                theirs.clone_from(own);
            }
        }
        new
    }
}

impl TrustUpdate {
    pub fn new(old: &Trust, new: &Trust) -> Self {
        Self { version: 1, from: old.common_fingerprint(), trust: new.common(), signatures: Vec::new() }
    }

    pub fn is_followed_by(&self, trust: &Trust) -> bool {
        trust.common_fingerprint() == self.trust.common_fingerprint()
    }

    /// `own` is the signer's file, which must be the old one.
    pub fn sign(&mut self, own: &Trust, key: &SigningKey) -> Result<(), UpdateError> {
        self.check_fit(own)?;
        let public = PublicKey::of(key);
        let is_provisioner = own.provisioners.iter().any(|it| it.key == public && !it.retired);
        if !is_provisioner && !own.witnesses.iter().any(|it| it.key == public && !it.retired) {
            return Err(UpdateError::Stranger(public));
        }
        self.signatures.retain(|earlier| earlier.key != public);
        self.signatures.push(Signature { key: public, signature: key.sign(&self.signed_hash()).to_bytes() });
        Ok(())
    }

    /// Gives what `own` becomes, if those whom it trusts today have signed.
    pub fn follow(&self, own: &Trust) -> Result<Trust, UpdateError> {
        self.check_fit(own)?;
        let signed_hash = self.signed_hash();
        let has_signed = |key: PublicKey| {
            let found = self.signatures.iter().find(|it| it.key == key);
            found.is_some_and(|it| key.verifies(&signed_hash, &it.signature))
        };
        if !own.provisioners.iter().any(|it| !it.retired && has_signed(it.key)) {
            return Err(UpdateError::NoProvisioner);
        }
        let witnesses = Vec::from_iter(own.witnesses.iter().filter(|it| !it.retired && has_signed(it.key)));
        if witnesses.len() < own.quorum() && own.witnesses_in_service() > 0 {
            return Err(UpdateError::NoQuorum { signed: witnesses.len(), quorum: own.quorum() });
        }
        if witnesses.iter().all(|witness| witness.operators_own) {
            return Err(UpdateError::OperatorAlone);
        }
        Ok(own.taking_over(&self.trust))
    }

    pub fn check_fit(&self, own: &Trust) -> Result<(), UpdateError> {
        if own.common_fingerprint() != self.from {
            return Err(UpdateError::OtherFile);
        }
        Trust::parse(self.trust.to_json().as_bytes())?;
        Ok(())
    }

    fn signed_hash(&self) -> [u8; 32] {
        hash("trust-update", &[self.trust.fingerprint().as_bytes(), self.from.as_bytes()])
    }
}
