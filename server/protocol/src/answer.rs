//! A ComC's answer: points, a proof that it knows their logarithms, and a certificate over both.

use std::sync::LazyLock;

use curve25519_dalek::Scalar;
use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoPoint};

use crate::certificate::{Certificate, CertificateKey, ComcId};
use crate::codec::{FormatError, Reader, put_count};
use crate::hash::hash;
use crate::proof::{self, Proof};
use crate::request::{MAX_RUN, Subject};

const VERSION: u8 = 1;

/// The longest encoded answer.
pub const MAX_BYTES: usize = 1024 + 64 * MAX_RUN as usize;

/// What a ComC asserts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    pub comc: ComcId,
    pub share: u8,
    pub subject: Subject,
    /// A receipt has T. Commitments have Y and R for each index, or R alone where the key is fixed.
    pub points: Vec<[u8; 32]>,
}

impl Statement {
    fn encode(&self) -> Vec<u8> {
        let mut out = vec![VERSION];
        out.extend(self.comc.0);
        out.push(self.share);
        self.subject.write(&mut out);
        put_count(&mut out, self.points.len());
        out.extend_from_slice(self.points.as_flattened());
        out
    }

    fn hash(&self) -> [u8; 32] {
        hash("statement", &[&self.encode()])
    }
}

/// An answer as it was received. Nothing in it is checked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    pub statement: Statement,
    pub proof: Proof,
    pub certificate: Certificate,
}

/// What is wrong with an answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// Anybody on the way could have made these bytes, so they accuse no enclave.
    #[error("the answer does not carry this ComC's certificate for this request")]
    BadCertificate,
    /// The ComC itself certified this.
    #[error("the certificate is good, and the points or the proof in it are not")]
    BadProof,
}

/// The points of an answer whose certificate and proof hold. Only [`Answer::check`] makes one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Certified(Vec<RistrettoPoint>);

impl Certified {
    pub fn points(&self) -> &[RistrettoPoint] {
        &self.0
    }
}

impl Answer {
    /// Answers with `witness * B` for each witness. `fresh` is new randomness.
    pub fn make(key: &CertificateKey, share: u8, subject: Subject, witnesses: &[Scalar], fresh: &[u8; 32]) -> Self {
        // Doubled points compress with one field inversion between them, so each point is first made at half.
        static HALF: LazyLock<Scalar> = LazyLock::new(|| Scalar::from(2u8).invert());
        let halves: Vec<_> = witnesses.iter().map(|witness| RistrettoPoint::mul_base(&(witness * *HALF))).collect();
        let points = RistrettoPoint::double_and_compress_batch(&halves).iter().map(|point| point.0).collect();
        let statement = Statement { comc: key.identity(), share, subject, points };
        let proof = proof::prove(&statement.hash(), witnesses, &key.nonce_secret(), fresh);
        Self::certify(key, statement, proof)
    }

    /// Puts a certificate on a statement and a proof.
    pub fn certify(key: &CertificateKey, statement: Statement, proof: Proof) -> Self {
        let certificate = key.certify(&[&statement.hash()[..], &proof].concat());
        Self { statement, proof, certificate }
    }

    /// Checks that this is `comc`'s answer, for `share`, about `subject`, with `points` points. The caller works all
    /// four out for itself, and takes none of them from the answer.
    pub fn check(&self, comc: ComcId, share: u8, subject: &Subject, points: usize) -> Result<Certified, Fault> {
        let statement = &self.statement;
        let hash = statement.hash();
        if (statement.comc, statement.share, &statement.subject) != (comc, share, subject)
            || !self.certificate.certifies(comc, &[&hash[..], &self.proof].concat())
        {
            return Err(Fault::BadCertificate);
        }
        let decoded: Option<Vec<_>> = statement.points.iter().map(|p| CompressedRistretto(*p).decompress()).collect();
        decoded
            .filter(|decoded| decoded.len() == points && proof::holds(&hash, decoded, &self.proof))
            .map(Certified)
            .ok_or(Fault::BadProof)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = self.statement.encode();
        out.extend(self.proof);
        self.certificate.write(&mut out);
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut reader = Reader::versioned("the ComC's answer", VERSION, bytes)?;
        let comc = ComcId(reader.array()?);
        let share = reader.u8()?;
        let subject = Subject::read(&mut reader)?;
        let count = reader.u32()?;
        if count > 2 * MAX_RUN {
            return Err(reader.malformed("it has too many points"));
        }
        let statement = Statement { comc, share, subject, points: reader.arrays(count as usize)? };
        let answer = Self { statement, proof: reader.array()?, certificate: Certificate::read(&mut reader)? };
        reader.finish()?;
        Ok(answer)
    }
}
