//! Forward-secure certificates: one Ed25519 key a period, under a Merkle root that is the ComC's identity.
//!
//! This is the sum construction of Malkin, Micciancio and Miner. A key holds the seeds of later periods only.

use ed25519_dalek::{Signer, SigningKey};
use zeroize::{ZeroizeOnDrop, Zeroizing};

use crate::codec::{FormatError, Reader, put_optional};
use crate::hash::hash;
use crate::registration::PublicKey;

const KEY_VERSION: u8 = 1;

/// A tree has at most 2^20 periods.
pub const MAX_DEPTH: u8 = 20;

crate::hex_identifier!(
    /// A ComC's identity: a hash of the root over its keys for all periods.
    ComcId,
    32
);

/// A signature by one period's key, with the path from that key to the ComC's identity.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Certificate {
    pub period: u32,
    key: PublicKey,
    /// The siblings, from the leaf up.
    path: Vec<[u8; 32]>,
    signature: [u8; 64],
}

impl Certificate {
    pub fn certifies(&self, comc: ComcId, message: &[u8]) -> bool {
        self.period >> self.path.len() == 0
            && identity(self.period, self.key, self.path.iter()) == comc
            && self.key.verifies(&signed_hash(comc, self.period, message), &self.signature)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.period.to_le_bytes());
        out.extend(self.key.0);
        out.push(self.path.len() as u8);
        out.extend(self.path.as_flattened());
        out.extend(self.signature);
    }

    pub fn read(reader: &mut Reader) -> Result<Self, FormatError> {
        let period = reader.u32()?;
        let key = PublicKey(reader.array()?);
        let depth = read_depth(reader)?;
        Ok(Self { period, key, path: reader.arrays(depth.into())?, signature: reader.array()? })
    }
}

/// The other child of one node on the path to the current period.
#[derive(ZeroizeOnDrop)]
struct Sibling {
    hash: [u8; 32],
    /// Secret; kept only while the sibling lies in the future.
    seed: Option<[u8; 32]>,
}

/// The secret key for the current period and all later ones.
pub struct CertificateKey {
    identity: ComcId,
    period: u32,
    key: SigningKey,
    /// From the leaf up.
    path: Vec<Sibling>,
}

impl CertificateKey {
    /// Makes the keys of 2^depth periods, and starts in period 0. The caller must forget `seed`.
    pub fn generate(seed: &[u8; 32], depth: u8) -> Self {
        assert!(depth <= MAX_DEPTH, "a certificate tree is at most {MAX_DEPTH} deep");
        let mut path: Vec<_> = (0..depth).map(|_| Sibling { hash: [0; 32], seed: None }).collect();
        let key = descend(seed, 0, &mut path);
        Self::assemble(0, key, path)
    }

    pub fn identity(&self) -> ComcId {
        self.identity
    }

    pub fn period(&self) -> u32 {
        self.period
    }

    /// How many periods there are in all.
    pub fn periods(&self) -> u32 {
        1 << self.path.len()
    }

    /// Moves to a later period, or to the last one, and erases every key before it. It never moves back.
    pub fn advance_to(&mut self, period: u32) {
        let period = period.min(self.periods() - 1);
        if period <= self.period {
            return;
        }
        // The two periods part at this height: the old one lies in the left subtree, the new one in the right.
        let height = (period ^ self.period).ilog2() as usize;
        let (below, above) = self.path.split_at_mut(height);
        let left = root(self.period, PublicKey::of(&self.key), below.iter().map(|sibling| &sibling.hash));
        let seed = Zeroizing::new(above[0].seed.expect("a right sibling keeps its seed"));
        above[0] = Sibling { hash: left, seed: None };
        self.key = descend(&seed, period, below);
        self.period = period;
    }

    pub fn certify(&self, message: &[u8]) -> Certificate {
        Certificate {
            period: self.period,
            key: PublicKey::of(&self.key),
            path: self.path.iter().map(|sibling| sibling.hash).collect(),
            signature: self.key.sign(&signed_hash(self.identity, self.period, message)).to_bytes(),
        }
    }

    /// A secret that no other ComC has, for the nonces of proofs.
    pub(crate) fn nonce_secret(&self) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(hash("proof-secret", &[self.key.as_bytes()]))
    }

    /// Secret: for sealing only.
    pub fn encode(&self) -> Zeroizing<Vec<u8>> {
        let mut out = Zeroizing::new(Vec::with_capacity(38 + 65 * self.path.len()));
        out.extend([KEY_VERSION, self.path.len() as u8]);
        out.extend(self.period.to_le_bytes());
        out.extend(self.key.as_bytes());
        for sibling in &self.path {
            out.extend(sibling.hash);
            put_optional(&mut out, sibling.seed);
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::versioned("the certificate key", KEY_VERSION, bytes)?;
        let depth = read_depth(&mut reader)?;
        let period = reader.u32()?;
        let key = SigningKey::from_bytes(&Zeroizing::new(reader.array()?));
        let mut path = Vec::with_capacity(depth.into());
        for _ in 0..depth {
            path.push(Sibling { hash: reader.array()?, seed: reader.optional()? });
        }
        let seeds_fit = path.iter().enumerate().all(|(i, sibling)| sibling.seed.is_some() == (period >> i & 1 == 0));
        if period >> depth != 0 || !seeds_fit {
            return Err(reader.malformed("its seeds do not fit its period"));
        }
        reader.finish()?;
        Ok(Self::assemble(period, key, path))
    }

    fn assemble(period: u32, key: SigningKey, path: Vec<Sibling>) -> Self {
        let identity = identity(period, PublicKey::of(&key), path.iter().map(|sibling| &sibling.hash));
        Self { identity, period, key, path }
    }
}

/// Walks down from the subtree of `seed`, of height `path.len()`, to the key of `period`, and fills in `path`.
fn descend(seed: &[u8; 32], period: u32, path: &mut [Sibling]) -> SigningKey {
    let mut seed = Zeroizing::new(*seed);
    for (height, sibling) in path.iter_mut().enumerate().rev() {
        let side = (period >> height & 1) as u8;
        let other = child(&seed, 1 - side);
        *sibling = Sibling { hash: subtree(&other, height), seed: (side == 0).then_some(*other) };
        seed = child(&seed, side);
    }
    SigningKey::from_bytes(&seed)
}

fn child(seed: &[u8; 32], side: u8) -> Zeroizing<[u8; 32]> {
    Zeroizing::new(hash("certificate-seed", &[seed, &[side]]))
}

fn subtree(seed: &[u8; 32], height: usize) -> [u8; 32] {
    match height.checked_sub(1) {
        None => leaf(PublicKey::of(&SigningKey::from_bytes(seed))),
        Some(below) => node(&subtree(&child(seed, 0), below), &subtree(&child(seed, 1), below)),
    }
}

fn leaf(key: PublicKey) -> [u8; 32] {
    hash("certificate-leaf", &[&key.0])
}

fn node(left: &[u8; 32], right: &[u8; 32]) -> [u8; 32] {
    hash("certificate-node", &[left, right])
}

fn root<'a>(period: u32, key: PublicKey, path: impl Iterator<Item = &'a [u8; 32]>) -> [u8; 32] {
    path.enumerate().fold(leaf(key), |ours, (height, sibling)| match period >> height & 1 {
        0 => node(&ours, sibling),
        _ => node(sibling, &ours),
    })
}

fn identity<'a>(period: u32, key: PublicKey, path: impl ExactSizeIterator<Item = &'a [u8; 32]>) -> ComcId {
    ComcId(hash("comc-identity", &[&[path.len() as u8], &root(period, key, path)]))
}

fn signed_hash(comc: ComcId, period: u32, message: &[u8]) -> [u8; 32] {
    hash("certificate", &[&comc.0, &period.to_le_bytes(), message])
}

fn read_depth(reader: &mut Reader) -> Result<u8, FormatError> {
    Some(reader.u8()?).filter(|depth| *depth <= MAX_DEPTH).ok_or(reader.malformed("its tree is too deep"))
}
