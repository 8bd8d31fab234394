//! A Schnorr proof of knowledge of the discrete logarithms of all the points in an answer.
//!
//! Without it, one breached ComC could answer with points that cancel those of the honest shares.

use curve25519_dalek::Scalar;
use curve25519_dalek::constants::RISTRETTO_BASEPOINT_POINT;
use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoPoint};
use curve25519_dalek::traits::VartimeMultiscalarMul;
use zeroize::Zeroizing;

use crate::hash::{hash_to_scalar, weights};

/// The commitment A, then the response.
pub(crate) type Proof = [u8; 64];

/// `statement` is a hash of the ComC's identity, its share, the subject and all the points. The proof is for one sum
/// of the points, each with its own weight drawn from that hash: in a plain sum, two rogue points could cancel.
pub(crate) fn prove(statement: &[u8; 32], witnesses: &[Scalar], secret: &[u8; 32], fresh: &[u8; 32]) -> Proof {
    let weighted = witnesses.iter().zip(weights(statement)).map(|(witness, z)| witness * Scalar::from(z));
    let witness = Zeroizing::new(weighted.sum::<Scalar>());
    // Replicas share the witness, and one nonce under two challenges gives it away. So the nonce stays distinct even
    // if the randomness repeats, and unpredictable even if the ComC's own secret leaks.
    let nonce = Zeroizing::new(hash_to_scalar("proof-nonce", &[secret, witness.as_bytes(), statement, fresh]));
    let commitment = RistrettoPoint::mul_base(&nonce).compress().0;
    let response = *nonce + challenge(statement, &commitment) * *witness;
    let mut proof = [0; 64];
    proof[..32].copy_from_slice(&commitment);
    proof[32..].copy_from_slice(response.as_bytes());
    proof
}

/// Checks `A = response * B - c * (sum of z * P)`.
pub(crate) fn holds(statement: &[u8; 32], points: &[RistrettoPoint], proof: &Proof) -> bool {
    let halves = proof.as_chunks().0;
    let commitment = halves[0];
    let response = halves[1];
    let Some(response) = Scalar::from_canonical_bytes(response).into_option() else { return false };
    let minus_c = -challenge(statement, &commitment);
    let mut scalars: Vec<_> = weights(statement).take(points.len()).map(|z| minus_c * Scalar::from(z)).collect();
    scalars.push(response);
    let points = points.iter().chain([&RISTRETTO_BASEPOINT_POINT]);
    RistrettoPoint::vartime_multiscalar_mul(scalars, points).compress() == CompressedRistretto(commitment)
}

fn challenge(statement: &[u8; 32], commitment: &[u8; 32]) -> Scalar {
    hash_to_scalar("proof-challenge", &[statement, commitment])
}
