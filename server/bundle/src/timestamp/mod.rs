//! RFC 3161 timestamps: asking an authority for a token, and checking one.

mod asn1;
mod certificate;
mod chain;
#[cfg(feature = "write")]
mod request;
mod signature;
mod token;

use serde::Serialize;

#[cfg(feature = "write")]
pub use self::request::request;
use self::token::Token;

/// What a token whose signature holds says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Stamp {
    /// Unix milliseconds.
    pub time: u64,
    /// The subject of the certificate that signed it.
    pub authority: String,
    /// False when no root vouches for that certificate, so that anybody could have made the token.
    pub trusted: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    #[error("it is not an RFC 3161 token")]
    Malformed,
    #[error("the token holds over {} certificates", token::MAX_CERTIFICATES)]
    TooManyCertificates,
    #[error("the token is for other data")]
    OtherData,
    #[error("the token does not hold its signer's certificate")]
    NoCertificate,
    #[error("the token's signature does not hold, or uses an algorithm that this release does not know")]
    BadSignature,
    #[error("no timestamp root of the trust file vouches for the authority {authority} ({why})")]
    Untrusted { authority: String, why: Distrust },
}

/// Why a token whose signature holds proves nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("the token's signed attributes do not name its signer's certificate")]
    UnnamedSigner,
    #[error("its certificate does not have timeStamping as its one extended key usage, marked critical")]
    NotForTimestamps,
    #[error("{0} was not valid at the token's time")]
    NotValidThen(String),
    #[error("{0} has a critical extension that this release does not know")]
    UnknownExtension(String),
    #[error("{0} may not issue this certificate")]
    MayNotIssue(String),
    #[error("its certificate leads to none of them by signatures that this release knows")]
    NoPath,
}

impl From<der::Error> for TokenError {
    fn from(_: der::Error) -> Self {
        Self::Malformed
    }
}

/// Checks a token over `sha256`. Its signer must be a timestamp authority whose certificate leads to one of `roots`,
/// which are PEM, as of the token's own time. With no roots, only the signature is checked and the stamp is not
/// `trusted`.
pub fn verify(token: &[u8], sha256: &[u8; 32], roots: &[String]) -> Result<Stamp, TokenError> {
    let token = Token::open(token, sha256)?;
    let authority = token.signer.subject();
    if roots.is_empty() {
        return Ok(Stamp { time: token.time, authority, trusted: false });
    }
    match token.check_authority().and_then(|()| chain::leads_to_root(&token, roots)) {
        Ok(()) => Ok(Stamp { time: token.time, authority, trusted: true }),
        Err(why) => Err(TokenError::Untrusted { authority, why }),
    }
}
