//! Finding a path from a token's signer to a trusted root, as of the token's own time.

use std::collections::VecDeque;

use der::Decode;
use der::asn1::AnyRef;

use super::Distrust;
use super::certificate::Certificate;
use super::token::Token;

/// The search is breadth first and takes each certificate once, so a loop of cross-certificates ends. A root is a name
/// and a key that the trust file vouches for: nothing else in it is judged.
pub fn leads_to_root(token: &Token, roots: &[String]) -> Result<(), Distrust> {
    let roots = read_roots(roots);
    token.signer.check_usable(token.time)?;
    if roots.iter().any(|root| root.der() == token.signer.der()) {
        return Ok(());
    }

    let mut unused: Vec<&Certificate> = token.certificates.iter().collect();
    let mut reached = VecDeque::from([(&token.signer, 0)]);
    let mut obstacle = Distrust::NoPath;
    while let Some((certificate, cas_so_far)) = reached.pop_front() {
        if roots.iter().any(|root| certificate.is_issued_by(root)) {
            return Ok(());
        }
        let is_issuer = |other: &mut &Certificate| other.der() != certificate.der() && certificate.is_issued_by(other);
        for issuer in unused.extract_if(.., is_issuer) {
            match issuer.check_usable(token.time).and_then(|()| issuer.check_may_issue(cas_so_far)) {
                Ok(()) => reached.push_back((issuer, cas_so_far + usize::from(!issuer.is_self_issued()))),
                Err(why) => obstacle = why,
            }
        }
    }
    Err(obstacle)
}

/// A root that cannot be read vouches for nobody.
fn read_roots(roots: &[String]) -> Vec<Certificate> {
    let blocks = roots.iter().flat_map(|text| pem::parse_many(text).unwrap_or_default());
    blocks.filter_map(|block| AnyRef::from_der(block.contents()).and_then(Certificate::read).ok()).collect()
}
