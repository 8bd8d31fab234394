//! Tokens and chains in the shapes that public authorities give them, and in shapes that must not pass.

use std::fs;
use std::time::{Duration, SystemTime};

use sealtrail_bundle::timestamp::{self, Distrust, Stamp, TokenError};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::authority::{ELLIPTIC, RSA, openssl};

const DIGEST: [u8; 32] = [1; 32];
const CA: &str = "-addext basicConstraints=critical,CA:TRUE";
const STAMPS: &str = "-addext extendedKeyUsage=critical,timeStamping";
const P384: &str = "ec -pkeyopt ec_paramgen_curve:P-384";
const P521: &str = "ec -pkeyopt ec_paramgen_curve:P-521";

const SHA256: &str = "608648016503040201";
const TST_INFO: &str = "2a864886f70d0109100104";

fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let value = parts.concat();
    let length = match (value.len() as u16).to_be_bytes() {
        [0, short @ ..128] => vec![short],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [&[tag][..], &length, &value].concat()
}

fn sequence(parts: &[&[u8]]) -> Vec<u8> {
    der(0x30, parts)
}

fn oid(encoded: &str) -> Vec<u8> {
    der(6, &[&hex::decode(encoded).unwrap()])
}

fn attribute(kind: &str, value: &[u8]) -> Vec<u8> {
    sequence(&[&oid(kind), &der(0x31, &[value])])
}

/// A TSTInfo over `DIGEST`, with a fraction of a second in its time.
fn info(time: SystemTime) -> Vec<u8> {
    let time = humantime::format_rfc3339_seconds(time).to_string().replace(['-', ':', 'T'], "").replace('Z', ".25Z");
    let imprint = sequence(&[&sequence(&[&oid(SHA256)]), &der(4, &[&DIGEST])]);
    sequence(&[&[2, 1, 1], &oid("2a03"), &imprint, &[2, 1, 7], &der(0x18, &[time.as_bytes()])])
}

/// Keys and certificates by name. Each certificate lasts for two days.
struct Pki(TempDir);

impl Pki {
    fn with_root(key: &str) -> Self {
        let pki = Self(tempfile::tempdir().unwrap());
        pki.write("openssl.cnf", "[req]\ndistinguished_name = names\n[names]\n");
        pki.run(&format!("req -x509 -nodes -days 2 -newkey {key} -keyout root.key -out root.pem -subj /CN=root {CA}"));
        pki
    }

    fn run(&self, words: &str) -> Vec<u8> {
        openssl(self.0.path(), words.trim())
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn pem(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(format!("{name}.pem"))).unwrap()
    }

    fn der(&self, name: &str) -> Vec<u8> {
        self.run(&format!("x509 -in {name}.pem -outform DER"))
    }

    /// A name keeps its key when it is certified again.
    fn issue(&self, name: &str, key: &str, issuer: &str, options: &str) {
        let key = match self.0.path().join(format!("{name}.key")).exists() {
            true => format!("-key {name}.key"),
            false => format!("-newkey {key} -keyout {name}.key"),
        };
        self.run(&format!(
            "req -x509 -nodes -days 2 {key} -out {name}.pem -subj /CN={name} -CA {issuer}.pem -CAkey {issuer}.key {options}"
        ));
    }

    /// A token that OpenSSL signs with the key of `tsa`, and that carries these certificates too.
    fn token(&self, time: SystemTime, others: &[&str], options: &str) -> Vec<u8> {
        self.write("info", info(time));
        self.write("others.pem", others.iter().chain(&["root"]).map(|name| self.pem(name)).collect::<String>());
        self.run(&format!(
            "cms -sign -binary -nodetach -in info -econtent_type id-smime-ct-TSTInfo -outform DER \
             -certfile others.pem -signer tsa.pem -inkey tsa.key {options}"
        ))
    }

    fn verify(&self, token: &[u8]) -> Result<Stamp, TokenError> {
        timestamp::verify(token, &DIGEST, &[self.pem("root")])
    }

    fn distrust(&self, token: &[u8]) -> Option<Distrust> {
        match self.verify(token) {
            Ok(stamp) if stamp.trusted => None,
            Err(TokenError::Untrusted { why, .. }) => Some(why),
            other => panic!("{other:?}"),
        }
    }

    fn distrust_now(&self, others: &[&str]) -> Option<Distrust> {
        self.distrust(&self.token(SystemTime::now(), others, "-cades"))
    }
}

#[test]
fn every_usual_pairing_of_key_and_hash_verifies_in_a_token_and_in_its_chain() {
    let pss = "rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest";
    let kinds = [(RSA, None), (RSA, Some(pss)), (ELLIPTIC, None), (P384, None), (P521, None)];
    for (key, padding) in kinds {
        let pki = Pki::with_root(key);
        let padding = padding.map_or(String::new(), |padding| format!("-sigopt {padding}"));
        for hash in ["sha256", "sha384", "sha512"] {
            pki.issue("tsa", key, "root", &format!("{STAMPS} -{hash} {padding}"));
            let options = format!("-cades -md {hash} {}", padding.replace("-sigopt", "-keyopt"));
            let mut token = pki.token(SystemTime::now(), &[], &options);
            assert_eq!(pki.distrust(&token), None, "{key} {hash} {padding}");
            *token.last_mut().unwrap() ^= 1;
            assert_eq!(pki.verify(&token), Err(TokenError::BadSignature), "{key} {hash} {padding}");
        }
    }
}

#[test]
fn a_root_on_ed25519_vouches_and_a_namesake_of_the_root_does_not() {
    for key in ["ed25519", ELLIPTIC, RSA] {
        let pki = Pki::with_root(key);
        let namesake = Pki::with_root(key);
        pki.issue("tsa", ELLIPTIC, "root", STAMPS);
        let token = pki.token(SystemTime::now(), &[], "-cades -keyid");
        assert_eq!(pki.distrust(&token), None);
        assert_eq!(namesake.distrust(&token), Some(Distrust::NoPath));
    }
}

#[test]
fn a_short_rsa_key_and_sha_1_are_not_believed() {
    let pki = Pki::with_root(ELLIPTIC);
    pki.issue("tsa", ELLIPTIC, "root", &format!("{STAMPS} -sha1"));
    assert_eq!(pki.distrust_now(&[]), Some(Distrust::NoPath));
    assert_eq!(pki.verify(&pki.token(SystemTime::now(), &[], "-cades -md sha1")), Err(TokenError::BadSignature));
    let pki = Pki::with_root("rsa:1024");
    pki.issue("tsa", ELLIPTIC, "root", STAMPS);
    assert_eq!(pki.distrust_now(&[]), Some(Distrust::NoPath));
}

#[test]
fn a_signers_certificate_must_be_reserved_for_timestamps_and_need_not_suit_tls() {
    let pki = Pki::with_root(ELLIPTIC);
    let unfit = Some(Distrust::NotForTimestamps);
    for (options, expected) in [
        (format!("{STAMPS} {CA}"), None),
        (format!("{STAMPS} -addext keyUsage=critical,nonRepudiation"), None),
        (format!("{STAMPS} -addext 1.2.3.4=ASN1:NULL"), None),
        (format!("{STAMPS} -addext 1.2.3.4=critical,ASN1:NULL"), Some(Distrust::UnknownExtension("CN=tsa".into()))),
        (format!("{STAMPS} -addext keyUsage=keyAgreement"), unfit.clone()),
        (format!("{STAMPS},serverAuth"), unfit.clone()),
        ("-addext extendedKeyUsage=timeStamping".into(), unfit.clone()),
        (String::new(), unfit.clone()),
    ] {
        pki.issue("tsa", ELLIPTIC, "root", &options);
        assert_eq!(pki.distrust_now(&[]), expected, "{options}");
    }
}

#[test]
fn a_path_goes_only_through_cas_that_may_issue_that_far() {
    let pki = Pki::with_root(ELLIPTIC);
    pki.issue("upper", ELLIPTIC, "root", CA);
    pki.issue("lower", P384, "upper", &format!("{CA},pathlen:0"));
    pki.issue("tsa", ELLIPTIC, "lower", STAMPS);
    assert_eq!(pki.distrust_now(&["lower"]), Some(Distrust::NoPath));
    let unfit = Some(Distrust::MayNotIssue("CN=upper".into()));
    for (options, expected) in [
        (format!("{CA},pathlen:1 -addext certificatePolicies=critical,1.2.3"), None),
        (format!("{CA} -addext extendedKeyUsage=codeSigning"), None),
        (format!("{CA} {STAMPS}"), None),
        (format!("{CA} -addext extendedKeyUsage=critical,serverAuth"), unfit.clone()),
        (format!("{CA} -addext keyUsage=digitalSignature"), unfit.clone()),
        (format!("{CA},pathlen:0"), unfit.clone()),
        ("-addext basicConstraints=CA:FALSE".into(), unfit.clone()),
        (String::new(), unfit.clone()),
    ] {
        pki.issue("upper", ELLIPTIC, "root", &options);
        assert_eq!(pki.distrust_now(&["upper", "lower"]), expected, "{options}");
    }
    pki.issue("upper", ELLIPTIC, "lower", CA);
    assert_eq!(pki.distrust_now(&["upper", "lower"]), Some(Distrust::NoPath), "the two CAs certify each other");
}

#[test]
fn certificates_are_judged_as_of_the_tokens_own_time() {
    let pki = Pki::with_root(ELLIPTIC);
    pki.issue("middle", ELLIPTIC, "root", &format!("{CA} -days 1"));
    pki.issue("tsa", ELLIPTIC, "middle", STAMPS);
    let at = |time| pki.distrust(&pki.token(time, &["middle"], "-cades"));
    let now = SystemTime::now();
    let hour = Duration::from_secs(3600);
    assert_eq!(at(now + hour), None);
    assert_eq!(at(now - hour), Some(Distrust::NotValidThen("CN=tsa".into())));
    assert_eq!(at(now + 30 * hour), Some(Distrust::NotValidThen("CN=middle".into())));
    assert_eq!(at(now + 50 * hour), Some(Distrust::NotValidThen("CN=tsa".into())));
}

#[test]
fn an_authoritys_own_certificate_can_be_the_root() {
    let pki = Pki::with_root(ELLIPTIC);
    pki.issue("tsa", ELLIPTIC, "root", STAMPS);
    let token = pki.token(SystemTime::now(), &[], "-cades");
    assert!(timestamp::verify(&token, &DIGEST, &[pki.pem("tsa")]).unwrap().trusted);
}

/// A token put together here, for the shapes that OpenSSL does not make.
struct Handmade {
    pki: Pki,
    info: Vec<u8>,
    /// The signing certificate, the content's digest and its type. That is the reverse of DER's order.
    attributes: Vec<Vec<u8>>,
    certificates: Vec<Vec<u8>>,
}

impl Handmade {
    const SIGNER: &str = "-addext extendedKeyUsage=critical,timeStamping -addext subjectKeyIdentifier=01:02";

    fn new() -> Self {
        let pki = Pki::with_root(ELLIPTIC);
        pki.issue("tsa", ELLIPTIC, "root", Self::SIGNER);
        let info = info(SystemTime::now());
        let identifier = sequence(&[&der(4, &[&Sha256::digest(pki.der("tsa"))])]);
        let attributes = vec![
            attribute("2a864886f70d010910022f", &sequence(&[&sequence(&[&identifier])])),
            attribute("2a864886f70d010904", &der(4, &[&Sha256::digest(&info)])),
            attribute("2a864886f70d010903", &oid(TST_INFO)),
        ];
        Self { certificates: vec![pki.der("tsa")], pki, info, attributes }
    }

    fn token(&self) -> Vec<u8> {
        self.token_signed_over(&self.attributes)
    }

    fn token_signed_over(&self, attributes: &[Vec<u8>]) -> Vec<u8> {
        self.pki.write("attributes", der(0x31, &[&attributes.concat()]));
        let signature = der(4, &[&self.pki.run("dgst -sha256 -sign tsa.key attributes")]);
        let hash = sequence(&[&oid(SHA256)]);
        let elliptic = sequence(&[&oid("2a8648ce3d0201")]);
        let sent = der(0xa0, &[&self.attributes.concat()]);
        let signer = sequence(&[&[2, 1, 3], &[0x80, 2, 1, 2], &hash, &sent, &elliptic, &signature]);
        let content = sequence(&[&oid(TST_INFO), &der(0xa0, &[&der(4, &[&self.info])])]);
        let certificates = der(0xa0, &[&self.certificates.concat()]);
        let revocations = der(0xa1, &[]);
        let hashes = der(0x31, &[&hash]);
        let signers = der(0x31, &[&signer]);
        let signed = sequence(&[&[2, 1, 3], &hashes, &content, &certificates, &revocations, &signers]);
        sequence(&[&oid("2a864886f70d010702"), &der(0xa0, &[&signed])])
    }
}

#[test]
fn attribute_certificates_repeats_and_sets_in_any_order_are_taken() {
    let mut made = Handmade::new();
    let attribute_certificates = [0xa1, 0xa2].map(|tag| der(tag, &[&sequence(&[&[2, 1, 1]])]));
    let root = made.pki.der("root");
    made.certificates.splice(0..0, attribute_certificates.into_iter().chain([root.clone(), root]));
    let mut sorted = made.attributes.clone();
    sorted.sort();
    assert_ne!(sorted, made.attributes);
    for token in [made.token(), made.token_signed_over(&sorted)] {
        let stamp = made.pki.verify(&token).unwrap();
        assert!(stamp.trusted && stamp.authority == "CN=tsa" && stamp.time % 1000 == 250);
    }
}

#[test]
fn a_token_must_name_its_signers_very_certificate() {
    let mut made = Handmade::new();
    made.pki.issue("tsa", ELLIPTIC, "root", Handmade::SIGNER);
    made.certificates = vec![made.pki.der("tsa")];
    assert_eq!(made.pki.distrust(&made.token()), Some(Distrust::UnnamedSigner), "another certificate for its key");
    made.attributes.remove(0);
    assert_eq!(made.pki.distrust(&made.token()), Some(Distrust::UnnamedSigner));
    assert!(!timestamp::verify(&made.token(), &DIGEST, &[]).unwrap().trusted);
}

#[test]
fn a_token_without_its_certificate_or_with_a_flood_of_them_is_refused_by_name() {
    let mut made = Handmade::new();
    made.certificates = vec![made.pki.der("tsa"); 33];
    assert_eq!(made.pki.verify(&made.token()), Err(TokenError::TooManyCertificates));
    made.certificates = vec![made.pki.der("root")];
    assert_eq!(made.pki.verify(&made.token()), Err(TokenError::NoCertificate));
}

#[test]
fn no_cut_and_no_changed_byte_makes_a_token_say_something_else() {
    let made = Handmade::new();
    let token = made.token();
    let roots = [made.pki.pem("root")];
    let stamp = timestamp::verify(&token, &DIGEST, &roots).unwrap();
    for at in 0..token.len() {
        assert!(timestamp::verify(&token[..at], &DIGEST, &roots).is_err());
        let mut changed = token.clone();
        changed[at] ^= 1;
        assert!(timestamp::verify(&changed, &DIGEST, &roots).ok().is_none_or(|found| found == stamp), "byte {at}");
    }
}
