//! The MAC that lets a backend tell its own rows from those that the database's owner wrote or changed.

use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::Sha256;

use super::fixed;

pub type Tag = [u8; 16];

pub struct Seal(Hmac<Sha256>);

impl Seal {
    pub fn new(key: &[u8; 32]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes any key"))
    }

    /// Tells this key from another, and reveals nothing of it.
    pub fn check_value(&self) -> Vec<u8> {
        self.0.clone().chain_update(b"sealtrail1/seal-check").finalize().into_bytes().to_vec()
    }

    pub(super) fn tag(&self, message: &[u8]) -> Tag {
        fixed(&self.0.clone().chain_update(message).finalize().into_bytes()[..size_of::<Tag>()])
    }

    pub(super) fn holds(&self, message: &[u8], tag: Option<&[u8]>) -> bool {
        // The library would take a shorter tag, which could be guessed.
        let whole = tag.filter(|tag| tag.len() == size_of::<Tag>());
        whole.is_some_and(|tag| self.0.clone().chain_update(message).verify_truncated_left(tag).is_ok())
    }
}

/// What is sealed of a row, as JSON. This is a stored format: other fields need another `kind`.
pub(super) fn message(kind: &str, fields: impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&(kind, fields)).expect("numbers and text are JSON")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seal_holds_only_whole_for_its_own_row_kind_and_key() {
        let seal = Seal::new(&[1; 32]);
        let row = message("token", ("a", 1));
        let tag = seal.tag(&row);
        assert!(seal.holds(&row, Some(&tag)));
        assert!(!seal.holds(&row, Some(&tag[..1])));
        assert!(!seal.holds(&row, None));
        assert!(!seal.holds(&message("token", ("a", 2)), Some(&tag)));
        assert!(!seal.holds(&message("cursor", ("a", 1)), Some(&tag)));
        assert!(!Seal::new(&[2; 32]).holds(&row, Some(&tag)));
    }
}
