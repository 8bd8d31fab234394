//! A TimeStampReq, and the token in its reply (RFC 3161, section 2.4).

use anyhow::{Context, Result, anyhow, bail, ensure};
use der::asn1::AnyRef;
use der::{Decode, Encode, Sequence};
use x509_cert::spki::AlgorithmIdentifierRef;

use super::asn1::{MessageImprint, first, members};
use super::signature::SHA256;
use super::token::Token;

const GRANTED: u8 = 0;
const GRANTED_WITH_CHANGES: u8 = 1;

#[derive(Sequence)]
struct Query<'a> {
    version: u8,
    imprint: MessageImprint<'a>,
    nonce: u64,
    wants_certificate: bool,
}

/// Gets a token over a SHA-256 digest, checked in all but its root. `ask` takes a query to the authority, and brings
/// back the reply.
pub fn request(sha256: &[u8; 32], ask: impl FnOnce(&[u8]) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    const USELESS: &str = "the timestamp authority's reply is no use";
    // A positive integer of 8 bytes, with no leading zero.
    let nonce = getrandom::u64().map_err(|error| anyhow!("no randomness: {error}"))? >> 2 | 1 << 62;
    let reply = ask(&query(sha256, nonce))?;
    let bytes = granted_token(&reply)?;
    let token = Token::open(&bytes, sha256).context(USELESS)?;
    token.check_authority().context(USELESS)?;
    ensure!(token.nonce == Some(&nonce.to_be_bytes()), "the timestamp authority's reply is for another request");
    Ok(bytes)
}

fn query(sha256: &[u8; 32], nonce: u64) -> Vec<u8> {
    let algorithm = AlgorithmIdentifierRef { oid: SHA256, parameters: Some(AnyRef::NULL) };
    let imprint = MessageImprint { algorithm, digest: sha256 };
    Query { version: 1, imprint, nonce, wants_certificate: true }.to_der().expect("a query has a fixed, small size")
}

fn granted_token(reply: &[u8]) -> Result<Vec<u8>> {
    let parts = AnyRef::from_der(reply).and_then(members).unwrap_or_default();
    let status = parts.first().and_then(|info| first(*info).ok()?.decode_as::<u8>().ok());
    match (status, parts.get(1)) {
        (Some(GRANTED | GRANTED_WITH_CHANGES), Some(token)) => Ok(token.to_der()?),
        (Some(status), _) => bail!("the timestamp authority refused, with status {status}"),
        (None, _) => bail!("the reply is not a timestamp: check that the URL names an RFC 3161 authority"),
    }
}
