//! Why there was no TLS session, in words that say what to do.

use std::error::Error;
use std::io;
use std::time::{Duration, UNIX_EPOCH};

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription, CertificateError};

use crate::text::printable;

/// `None` if TLS is not what failed. `roots` is the setting that names the roots to trust.
pub fn explain(error: &(dyn Error + 'static), roots: &str) -> Option<String> {
    Some(match find(error)? {
        rustls::Error::InvalidCertificate(fault) => of_certificate(fault, roots),
        rustls::Error::InvalidMessage(_) => {
            "it does not speak TLS on that port. Check the URL's scheme and port".into()
        }
        rustls::Error::PeerIncompatible(_)
        | rustls::Error::AlertReceived(AlertDescription::ProtocolVersion | AlertDescription::HandshakeFailure) => {
            "it broke off the handshake. It must offer TLS 1.2 or 1.3 with ECDHE, and may want a client certificate"
                .into()
        }
        rustls::Error::AlertReceived(AlertDescription::CertificateRequired) => "it wants a client certificate".into(),
        rustls::Error::AlertReceived(
            AlertDescription::BadCertificate
            | AlertDescription::UnknownCA
            | AlertDescription::CertificateExpired
            | AlertDescription::CertificateRevoked
            | AlertDescription::CertificateUnknown,
        ) => "it refused our client certificate. Its log may say why".into(),
        other => other.to_string(),
    })
}

/// The same for a listener, of a client that it turned away.
pub fn explain_refusal(error: &(dyn Error + 'static)) -> Option<String> {
    Some(match find(error)? {
        rustls::Error::NoCertificatesPresented => "it sent no certificate".into(),
        rustls::Error::InvalidMessage(_) => "it does not speak TLS".into(),
        rustls::Error::InvalidCertificate(fault) => match fault {
            CertificateError::UnknownIssuer | CertificateError::BadSignature => {
                "its certificate is not from the authority in ca=".into()
            }
            CertificateError::Revoked => "its certificate is revoked".into(),
            CertificateError::UnknownRevocationStatus => "crl= holds no list of its certificate's issuer".into(),
            CertificateError::InvalidPurpose | CertificateError::InvalidPurposeContext { .. } => {
                "its certificate is not meant for a client. Issue it one with the usage clientAuth".into()
            }
            fault => of_certificate(fault, "ca="),
        },
        rustls::Error::AlertReceived(AlertDescription::BadCertificate | AlertDescription::UnknownCA) => {
            "it refused our certificate".into()
        }
        other => other.to_string(),
    })
}

/// Whether it was the server's certificate that we refused.
pub fn is_about_certificate(error: &(dyn Error + 'static)) -> bool {
    matches!(find(error), Some(rustls::Error::InvalidCertificate(_)))
}

/// Neither ureq's errors nor `io::Error` give what they wrap as their source.
fn find<'e>(error: &'e (dyn Error + 'static)) -> Option<&'e rustls::Error> {
    match (error.downcast_ref::<ureq::Error>(), error.downcast_ref::<io::Error>()) {
        (Some(ureq::Error::Rustls(found)), _) => Some(found),
        (Some(ureq::Error::Io(wrapper)), _) | (_, Some(wrapper)) => find(wrapper.get_ref()?),
        _ => error.downcast_ref().or_else(|| find(error.source()?)),
    }
}

fn of_certificate(fault: &CertificateError, roots: &str) -> String {
    let date = |time: &UnixTime| httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(time.as_secs()));
    match fault {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => format!(
            "its certificate is from no authority that we trust. If that is a private one, set {roots} to its root; \
             otherwise have the server send its whole chain"
        ),
        CertificateError::ExpiredContext { not_after, .. } => {
            format!("its certificate expired on {}. Renew it, or check this machine's clock", date(not_after))
        }
        CertificateError::NotValidYetContext { not_before, .. } => {
            format!("its certificate starts on {}. Check this machine's clock", date(not_before))
        }
        CertificateError::NotValidForNameContext { expected, presented } if presented.is_empty() => {
            format!("its certificate has no subject alternative name. Issue it one for {}", expected.to_str())
        }
        CertificateError::NotValidForNameContext { expected, presented } => {
            let bare = |name: &String| printable(name.split(['(', ')']).nth(1).unwrap_or(name).trim_matches('"'));
            let names = Vec::from_iter(presented.iter().take(5).map(bare)).join(", ");
            format!("its certificate is for {names}, and not for {}. Call it by such a name", expected.to_str())
        }
        CertificateError::InvalidPurpose | CertificateError::InvalidPurposeContext { .. } => {
            "its certificate is not meant for a server. Issue it one with the usage serverAuth".into()
        }
        CertificateError::Other(other) => match other.0.downcast_ref() {
            Some(webpki::Error::CaUsedAsEndEntity) => {
                "its certificate is marked as an authority's. Issue it one with basicConstraints=CA:FALSE".into()
            }
            Some(webpki::Error::UnsupportedCertVersion) => {
                "its certificate is of X.509 version 1, which names no host. Issue it one of version 3".into()
            }
            _ => format!("its certificate cannot be used: {fault}"),
        },
        _ => format!("its certificate cannot be used: {fault}"),
    }
}
