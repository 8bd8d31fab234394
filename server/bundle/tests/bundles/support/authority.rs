//! A timestamp authority on loopback, made with `openssl ts`.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::run;
use super::server::Server;

pub const ELLIPTIC: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
pub const RSA: &str = "rsa:2048";

const CONFIG: &str = "
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
certs = root.pem
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha256
accuracy = secs:1
clock_precision_digits = 3
tsa_name = yes
[req]
distinguished_name = names
[names]
";

pub struct Authority {
    pub server: Server,
    /// PEM.
    pub root: String,
    pub folder: TempDir,
}

pub fn openssl(folder: &Path, words: &str) -> Vec<u8> {
    run(Command::new("openssl").args(words.split(' ')).env("OPENSSL_CONF", "openssl.cnf").current_dir(folder))
}

impl Authority {
    pub fn start(key: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().to_owned();
        fs::write(path.join("openssl.cnf"), CONFIG).unwrap();
        fs::write(path.join("serial"), "01\n").unwrap();
        let make = format!("req -x509 -nodes -days 2 -newkey {key}");
        let authority = "-addext basicConstraints=critical,CA:TRUE";
        openssl(&path, &format!("{make} -keyout root.key -out root.pem -subj /CN=Root {authority}"));
        let issued = "-CA root.pem -CAkey root.key -addext extendedKeyUsage=critical,timeStamping";
        openssl(&path, &format!("{make} -keyout tsa.key -out tsa.pem -subj /CN=Stamps {issued}"));
        let root = fs::read_to_string(path.join("root.pem")).unwrap();
        let server = Server::start(move |_, query| {
            fs::write(path.join("query"), query).unwrap();
            (200, openssl(&path, "ts -reply -queryfile query"))
        });
        Self { server, root, folder }
    }
}

pub fn request_token(authority: &Server, digest: &[u8; 32]) -> anyhow::Result<Vec<u8>> {
    sealtrail_bundle::timestamp::request(digest, |query| sealtrail_client::authority::ask(&authority.url, query))
}
