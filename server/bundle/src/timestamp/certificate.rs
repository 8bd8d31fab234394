//! What an X.509 certificate says, and what it allows its key to do (RFC 5280).

use der::asn1::{AnyRef, ObjectIdentifier as Oid};
use der::oid::AssociatedOid;
use der::referenced::OwnedToRef;
use der::{Decode, Encode, Tag, Tagged};
use x509_cert::TbsCertificate;
use x509_cert::ext::pkix::{
    BasicConstraints, CertificatePolicies, ExtendedKeyUsage, KeyUsage, SubjectAltName, SubjectKeyIdentifier,
};
use x509_cert::name::Name;
use x509_cert::spki::SubjectPublicKeyInfoRef;

use super::Distrust;
use super::asn1::{exactly, first};
use super::signature::Algorithm;

const TIME_STAMPING: Oid = Oid::new_unwrap("1.3.6.1.5.5.7.3.8");
const ANY_USAGE: Oid = Oid::new_unwrap("2.5.29.37.0");

/// The extensions that may be critical. Any policy will do, so policies and other names restrict nothing.
const KNOWN_EXTENSIONS: [Oid; 5] =
    [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, CertificatePolicies::OID, SubjectAltName::OID];

#[derive(Clone)]
pub struct Certificate {
    parsed: x509_cert::Certificate,
    /// This and `signed` are the bytes as they came, which encoding `parsed` again need not give.
    der: Vec<u8>,
    signed: Vec<u8>,
}

impl Certificate {
    pub fn read(certificate: AnyRef) -> der::Result<Self> {
        let der = certificate.to_der()?;
        let parsed = x509_cert::Certificate::from_der(&der)?;
        Ok(Self { parsed, der, signed: first(certificate)?.to_der()? })
    }

    pub fn der(&self) -> &[u8] {
        &self.der
    }

    pub fn subject(&self) -> String {
        self.body().subject().to_string()
    }

    pub fn key(&self) -> SubjectPublicKeyInfoRef<'_> {
        self.body().subject_public_key_info().owned_to_ref()
    }

    /// Whether a CMS SignerIdentifier means this certificate: by issuer and serial number, or by key identifier.
    pub fn is_identified_by(&self, identifier: AnyRef) -> bool {
        if identifier.tag() != Tag::Sequence {
            let own = self.body().get_extension::<SubjectKeyIdentifier>();
            return matches!(own, Ok(Some((_, own))) if own.0.as_bytes() == identifier.value());
        }
        let Ok([issuer, serial]) = exactly(identifier) else { return false };
        serial.value() == self.body().serial_number().as_bytes()
            && issuer.decode_as().is_ok_and(|issuer| is_same_name(&issuer, self.body().issuer()))
    }

    pub fn is_issued_by(&self, issuer: &Self) -> bool {
        let Some(algorithm) = Algorithm::of_certificate(self.body().signature().owned_to_ref()) else { return false };
        is_same_name(self.body().issuer(), issuer.body().subject())
            && algorithm.verifies(issuer.key(), &self.signed, self.parsed.signature().raw_bytes())
    }

    /// As when a CA vouches for its own next key. Such a certificate does not count towards a path's length.
    pub fn is_self_issued(&self) -> bool {
        is_same_name(self.body().issuer(), self.body().subject())
    }

    /// RFC 3161, section 2.3: the key is reserved for timestamps.
    pub fn is_for_timestamps(&self) -> bool {
        let purposes = self.body().get_extension::<ExtendedKeyUsage>();
        matches!(purposes, Ok(Some((true, purposes))) if purposes.0 == [TIME_STAMPING])
            && self.key_usage_allows(|usage| usage.digital_signature() || usage.non_repudiation())
    }

    /// What holds for every certificate of a path. `time` is in Unix milliseconds.
    pub fn check_usable(&self, time: u64) -> Result<(), Distrust> {
        let validity = self.body().validity();
        let seconds =
            validity.not_before.to_unix_duration().as_secs()..=validity.not_after.to_unix_duration().as_secs();
        if !seconds.contains(&(time / 1000)) {
            return Err(Distrust::NotValidThen(self.subject()));
        }
        let mut extensions = self.body().extensions().into_iter().flatten();
        if extensions.any(|extension| extension.critical && !KNOWN_EXTENSIONS.contains(&extension.extn_id)) {
            return Err(Distrust::UnknownExtension(self.subject()));
        }
        Ok(())
    }

    /// Whether it is a CA that may have this many other CAs between itself and a timestamp authority.
    pub fn check_may_issue(&self, cas_below: usize) -> Result<(), Distrust> {
        let is_ca = match self.body().get_extension::<BasicConstraints>() {
            Ok(Some((_, limits))) => {
                limits.ca && limits.path_len_constraint.is_none_or(|most| cas_below <= most.into())
            }
            _ => false,
        };
        // RFC 5280 does not pass a CA's purposes down the path, but a critical extension cannot be passed over.
        let is_for_other_purposes = match self.body().get_extension::<ExtendedKeyUsage>() {
            Ok(Some((true, purposes))) => !purposes.0.contains(&TIME_STAMPING) && !purposes.0.contains(&ANY_USAGE),
            Ok(_) => false,
            Err(_) => true,
        };
        if !is_ca || is_for_other_purposes || !self.key_usage_allows(KeyUsage::key_cert_sign) {
            return Err(Distrust::MayNotIssue(self.subject()));
        }
        Ok(())
    }

    fn key_usage_allows(&self, allows: impl Fn(&KeyUsage) -> bool) -> bool {
        match self.body().get_extension::<KeyUsage>() {
            Ok(Some((_, usage))) => allows(&usage),
            Ok(None) => true,
            Err(_) => false,
        }
    }

    fn body(&self) -> &TbsCertificate {
        self.parsed.tbs_certificate()
    }
}

/// Neither case nor the type of a string tells two names apart.
fn is_same_name(one: &Name, other: &Name) -> bool {
    one.to_string().to_lowercase() == other.to_string().to_lowercase()
}
