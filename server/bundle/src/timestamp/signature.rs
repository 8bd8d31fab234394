//! The signatures on tokens and certificates: RSA, ECDSA on the NIST curves, and Ed25519.

use der::asn1::{AnyRef, ObjectIdentifier as Oid};
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use rsa::pkcs1::DecodeRsaPublicKey;
use rsa::traits::PublicKeyParts;
use rsa::{Pkcs1v15Sign, Pss, PublicKey};
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_cert::spki::{AlgorithmIdentifierRef, SubjectPublicKeyInfoRef};

use super::asn1::{first, members, tagged};

pub const SHA256: Oid = Oid::new_unwrap("2.16.840.1.101.3.4.2.1");
const SHA384: Oid = Oid::new_unwrap("2.16.840.1.101.3.4.2.2");
const SHA512: Oid = Oid::new_unwrap("2.16.840.1.101.3.4.2.3");

const RSA_BITS: std::ops::RangeInclusive<u32> = 2048..=8192;
const RSA: Oid = Oid::new_unwrap("1.2.840.113549.1.1.1");
const RSA_PSS: Oid = Oid::new_unwrap("1.2.840.113549.1.1.10");
const RSA_SHA256: Oid = Oid::new_unwrap("1.2.840.113549.1.1.11");
const RSA_SHA384: Oid = Oid::new_unwrap("1.2.840.113549.1.1.12");
const RSA_SHA512: Oid = Oid::new_unwrap("1.2.840.113549.1.1.13");

const ELLIPTIC: Oid = Oid::new_unwrap("1.2.840.10045.2.1");
const ECDSA_SHA256: Oid = Oid::new_unwrap("1.2.840.10045.4.3.2");
const ECDSA_SHA384: Oid = Oid::new_unwrap("1.2.840.10045.4.3.3");
const ECDSA_SHA512: Oid = Oid::new_unwrap("1.2.840.10045.4.3.4");
const P256: Oid = Oid::new_unwrap("1.2.840.10045.3.1.7");
const P384: Oid = Oid::new_unwrap("1.3.132.0.34");
const P521: Oid = Oid::new_unwrap("1.3.132.0.35");

const ED25519: Oid = Oid::new_unwrap("1.3.101.112");

#[derive(Clone, Copy)]
pub enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

impl Hash {
    pub fn named(oid: Oid) -> Option<Self> {
        match oid {
            SHA256 => Some(Self::Sha256),
            SHA384 => Some(Self::Sha384),
            SHA512 => Some(Self::Sha512),
            _ => None,
        }
    }

    pub fn digest(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Self::Sha256 => Sha256::digest(bytes).to_vec(),
            Self::Sha384 => Sha384::digest(bytes).to_vec(),
            Self::Sha512 => Sha512::digest(bytes).to_vec(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Algorithm {
    Rsa(Hash, Padding),
    Ecdsa(Hash),
    Ed25519,
}

#[derive(Clone, Copy)]
pub enum Padding {
    Pkcs1,
    Pss,
}

impl Algorithm {
    pub fn of_certificate(identifier: AlgorithmIdentifierRef) -> Option<Self> {
        Some(match identifier.oid {
            RSA_SHA256 => Self::Rsa(Hash::Sha256, Padding::Pkcs1),
            RSA_SHA384 => Self::Rsa(Hash::Sha384, Padding::Pkcs1),
            RSA_SHA512 => Self::Rsa(Hash::Sha512, Padding::Pkcs1),
            RSA_PSS => Self::pss(identifier.parameters?)?,
            ECDSA_SHA256 => Self::Ecdsa(Hash::Sha256),
            ECDSA_SHA384 => Self::Ecdsa(Hash::Sha384),
            ECDSA_SHA512 => Self::Ecdsa(Hash::Sha512),
            ED25519 => Self::Ed25519,
            _ => return None,
        })
    }

    /// In CMS the hash has a field of its own, and the identifier often names only the kind of key.
    pub fn of_signer(identifier: AlgorithmIdentifierRef, hash: Hash) -> Option<Self> {
        match identifier.oid {
            RSA | RSA_SHA256 | RSA_SHA384 | RSA_SHA512 => Some(Self::Rsa(hash, Padding::Pkcs1)),
            ELLIPTIC | ECDSA_SHA256 | ECDSA_SHA384 | ECDSA_SHA512 => Some(Self::Ecdsa(hash)),
            _ => Self::of_certificate(identifier),
        }
    }

    /// RFC 4055, section 3.1. A mask made with another hash than the message's fails as a wrong signature.
    fn pss(parameters: AnyRef) -> Option<Self> {
        let fields = members(parameters).ok()?;
        let hash: AlgorithmIdentifierRef = first(tagged(&fields, 0)?).ok()?.decode_as().ok()?;
        Some(Self::Rsa(Hash::named(hash.oid)?, Padding::Pss))
    }

    pub fn verifies(self, key: SubjectPublicKeyInfoRef, message: &[u8], signature: &[u8]) -> bool {
        let bytes = key.subject_public_key.raw_bytes();
        let verified = match (self, key.algorithm.oid) {
            (Self::Rsa(hash, padding), RSA) | (Self::Rsa(hash, padding @ Padding::Pss), RSA_PSS) => {
                verify_rsa(bytes, hash, padding, message, signature)
            }
            (Self::Ecdsa(hash), ELLIPTIC) => verify_ecdsa(key, &hash.digest(message), signature),
            (Self::Ed25519, ED25519) => verify_ed25519(bytes, message, signature),
            _ => None,
        };
        verified.is_some()
    }
}

fn verify_rsa(key: &[u8], hash: Hash, padding: Padding, message: &[u8], signature: &[u8]) -> Option<()> {
    let key = PublicKey::from_pkcs1_der(key).ok().filter(|key| RSA_BITS.contains(&key.n().bit_width()))?;
    if signature.len() != key.size() {
        return None;
    }
    let digest = hash.digest(message);
    let verified = match (padding, hash) {
        (Padding::Pkcs1, Hash::Sha256) => key.verify(Pkcs1v15Sign::new::<Sha256>(), &digest, signature),
        (Padding::Pkcs1, Hash::Sha384) => key.verify(Pkcs1v15Sign::new::<Sha384>(), &digest, signature),
        (Padding::Pkcs1, Hash::Sha512) => key.verify(Pkcs1v15Sign::new::<Sha512>(), &digest, signature),
        (Padding::Pss, Hash::Sha256) => key.verify(Pss::<Sha256>::new(), &digest, signature),
        (Padding::Pss, Hash::Sha384) => key.verify(Pss::<Sha384>::new(), &digest, signature),
        (Padding::Pss, Hash::Sha512) => key.verify(Pss::<Sha512>::new(), &digest, signature),
    };
    verified.ok()
}

fn verify_ecdsa(key: SubjectPublicKeyInfoRef, digest: &[u8], signature: &[u8]) -> Option<()> {
    let point = key.subject_public_key.raw_bytes();
    macro_rules! on_curve {
        ($curve:ident) => {{
            let key = $curve::ecdsa::VerifyingKey::from_sec1_bytes(point).ok()?;
            key.verify_prehash(digest, &$curve::ecdsa::Signature::from_der(signature).ok()?).ok()
        }};
    }
    match key.algorithm.parameters_oid().ok()? {
        P256 => on_curve!(p256),
        P384 => on_curve!(p384),
        P521 => on_curve!(p521),
        _ => None,
    }
}

fn verify_ed25519(key: &[u8], message: &[u8], signature: &[u8]) -> Option<()> {
    let key = ed25519_dalek::VerifyingKey::try_from(key).ok()?;
    key.verify_strict(message, &ed25519_dalek::Signature::from_slice(signature).ok()?).ok()
}
