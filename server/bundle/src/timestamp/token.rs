//! A TimeStampToken (RFC 3161, section 2.4.2), which is a CMS SignedData (RFC 5652, section 5) around a TSTInfo.

use chrono::NaiveDateTime;
use der::asn1::{AnyRef, ObjectIdentifier as Oid};
use der::{Decode, Encode, Tag, Tagged};
use sha1::{Digest, Sha1};
use x509_cert::spki::AlgorithmIdentifierRef;

use super::asn1::{MessageImprint, content_of, exactly, first, members, tagged};
use super::certificate::Certificate;
use super::signature::{Algorithm, Hash, SHA256};
use super::{Distrust, TokenError};

/// Bounds the search for a path. Authorities send up to five.
pub const MAX_CERTIFICATES: usize = 32;

const SIGNED_DATA: Oid = Oid::new_unwrap("1.2.840.113549.1.7.2");
const TST_INFO: Oid = Oid::new_unwrap("1.2.840.113549.1.9.16.1.4");
const CONTENT_TYPE: Oid = Oid::new_unwrap("1.2.840.113549.1.9.3");
const MESSAGE_DIGEST: Oid = Oid::new_unwrap("1.2.840.113549.1.9.4");
const SIGNING_CERTIFICATE: Oid = Oid::new_unwrap("1.2.840.113549.1.9.16.2.12");
const SIGNING_CERTIFICATE_V2: Oid = Oid::new_unwrap("1.2.840.113549.1.9.16.2.47");

/// A token that is for the expected digest, and that the key of `signer` signed.
pub struct Token<'a> {
    /// Unix milliseconds.
    pub time: u64,
    pub nonce: Option<&'a [u8]>,
    pub signer: Certificate,
    /// All that came with it, the signer's among them.
    pub certificates: Vec<Certificate>,
    attributes: Attributes<'a>,
}

impl<'a> Token<'a> {
    pub fn open(bytes: &'a [u8], sha256: &[u8; 32]) -> Result<Self, TokenError> {
        let signed_data = members(content_of(AnyRef::from_der(bytes)?, SIGNED_DATA)?)?;
        let [_version, _digest_algorithms, content, ref optional @ .., signers] = signed_data[..] else {
            return Err(TokenError::Malformed);
        };
        let content = content_of(content, TST_INFO)?.value();
        let info = Info::read(content)?;
        if info.imprint.algorithm.oid != SHA256 || info.imprint.digest != sha256 {
            return Err(TokenError::OtherData);
        }

        let certificates = certificates(tagged(optional, 0))?;
        let [signer_info] = exactly(signers)?;
        let signer_info = SignerInfo::read(signer_info)?;
        let signer = certificates.iter().find(|certificate| certificate.is_identified_by(signer_info.identifier));
        let signer = signer.ok_or(TokenError::NoCertificate)?.clone();
        if !signer_info.signs(content, &signer)? {
            return Err(TokenError::BadSignature);
        }
        Ok(Self { time: info.time, nonce: info.nonce, signer, certificates, attributes: signer_info.attributes })
    }

    /// What RFC 3161 asks of a signer, apart from a path to a root.
    pub fn check_authority(&self) -> Result<(), Distrust> {
        if self.names_its_signer() != Ok(true) {
            return Err(Distrust::UnnamedSigner);
        }
        if !self.signer.is_for_timestamps() {
            return Err(Distrust::NotForTimestamps);
        }
        Ok(())
    }

    /// Nothing else that is signed keeps another certificate for the same key from being put in. The signer's comes
    /// first in either attribute (RFC 5035), and what follows it is a hint.
    fn names_its_signer(&self) -> der::Result<bool> {
        let mut matches = Vec::new();
        if let Some(attribute) = self.attributes.value(SIGNING_CERTIFICATE)? {
            let digest = first(first(first(attribute)?)?)?;
            matches.push(digest.value() == Sha1::digest(self.signer.der()).as_slice());
        }
        if let Some(attribute) = self.attributes.value(SIGNING_CERTIFICATE_V2)? {
            let (algorithm, digest) = match members(first(first(attribute)?)?)?[..] {
                [digest, ..] if digest.tag() == Tag::OctetString => (SHA256, digest),
                [algorithm, digest, ..] => (algorithm.decode_as::<AlgorithmIdentifierRef>()?.oid, digest),
                _ => return Ok(false),
            };
            matches.push(Hash::named(algorithm).is_some_and(|hash| hash.digest(self.signer.der()) == digest.value()));
        }
        Ok(!matches.is_empty() && !matches.contains(&false))
    }
}

/// The X.509 certificates of a CertificateSet. Its other members, such as attribute certificates, are no part of a path.
fn certificates(set: Option<AnyRef>) -> Result<Vec<Certificate>, TokenError> {
    let members = members(set.ok_or(TokenError::NoCertificate)?)?;
    if members.len() > MAX_CERTIFICATES {
        return Err(TokenError::TooManyCertificates);
    }
    Ok(members.into_iter().filter_map(|member| Certificate::read(member).ok()).collect())
}

/// A TSTInfo.
struct Info<'a> {
    imprint: MessageImprint<'a>,
    time: u64,
    nonce: Option<&'a [u8]>,
}

impl<'a> Info<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self, TokenError> {
        let fields = members(AnyRef::from_der(bytes)?)?;
        let [version, _policy, imprint, _serial, time, ref optional @ ..] = fields[..] else {
            return Err(TokenError::Malformed);
        };
        if version.decode_as::<u8>()? != 1 {
            return Err(TokenError::Malformed);
        }
        Ok(Self {
            imprint: imprint.decode_as()?,
            time: unix_milliseconds(time.value()).ok_or(TokenError::Malformed)?,
            nonce: optional.iter().find(|field| field.tag() == Tag::Integer).map(|nonce| nonce.value()),
        })
    }
}

fn unix_milliseconds(generalized: &[u8]) -> Option<u64> {
    let time = NaiveDateTime::parse_from_str(str::from_utf8(generalized).ok()?, "%Y%m%d%H%M%S%.fZ").ok()?;
    time.and_utc().timestamp_millis().try_into().ok()
}

struct SignerInfo<'a> {
    identifier: AnyRef<'a>,
    digest_algorithm: AlgorithmIdentifierRef<'a>,
    attributes: Attributes<'a>,
    signature_algorithm: AlgorithmIdentifierRef<'a>,
    signature: &'a [u8],
}

impl<'a> SignerInfo<'a> {
    fn read(info: AnyRef<'a>) -> Result<Self, TokenError> {
        let [_version, identifier, digest_algorithm, attributes, signature_algorithm, signature, ..] =
            members(info)?[..]
        else {
            return Err(TokenError::Malformed);
        };
        Ok(Self {
            identifier,
            digest_algorithm: digest_algorithm.decode_as()?,
            attributes: Attributes(members(attributes)?),
            signature_algorithm: signature_algorithm.decode_as()?,
            signature: signature.value(),
        })
    }

    /// Whether the certificate's key signed attributes that bind `content` as a TSTInfo.
    fn signs(&self, content: &[u8], certificate: &Certificate) -> der::Result<bool> {
        let Some(hash) = Hash::named(self.digest_algorithm.oid) else { return Ok(false) };
        let Some(algorithm) = Algorithm::of_signer(self.signature_algorithm, hash) else { return Ok(false) };
        let digest = self.attributes.value(MESSAGE_DIGEST)?.map(AnyRef::value);
        let kind = self.attributes.value(CONTENT_TYPE)?.map(AnyRef::value);
        if digest != Some(&hash.digest(content)) || kind != Some(TST_INFO.as_bytes()) {
            return Ok(false);
        }
        let messages = self.attributes.signed_forms()?;
        Ok(messages.iter().any(|message| algorithm.verifies(certificate.key(), message, self.signature)))
    }
}

/// Signed attributes, in the order in which they were sent.
struct Attributes<'a>(Vec<AnyRef<'a>>);

impl<'a> Attributes<'a> {
    /// Each attribute that matters here may be there once, with one value.
    fn value(&self, wanted: Oid) -> der::Result<Option<AnyRef<'a>>> {
        let mut found = None;
        for attribute in &self.0 {
            let [kind, values] = exactly(*attribute)?;
            if kind.value() == wanted.as_bytes() {
                let [value] = exactly(values)?;
                if found.replace(value).is_some() {
                    return Err(Tag::Set.value_error().into());
                }
            }
        }
        Ok(found)
    }

    /// RFC 5652 has the set signed in DER's order, however it is sent. Some authorities sign it in the order sent.
    fn signed_forms(&self) -> der::Result<[Vec<u8>; 2]> {
        let mut attributes = self.0.iter().map(Encode::to_der).collect::<der::Result<Vec<_>>>()?;
        let as_sent = AnyRef::new(Tag::Set, &attributes.concat())?.to_der()?;
        attributes.sort();
        let sorted = AnyRef::new(Tag::Set, &attributes.concat())?.to_der()?;
        Ok([as_sent, sorted])
    }
}
