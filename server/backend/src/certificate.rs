//! The backend's TLS certificate, which can be replaced while it serves.

use std::path::PathBuf;
use std::sync::{Arc, RwLock};

use anyhow::{Context, Error, anyhow};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use sealtrail_client::net;
use x509_cert::der::Decode;

#[derive(Debug)]
pub struct Certificate {
    /// The chain, and its key.
    files: (PathBuf, PathBuf),
    current: RwLock<Arc<CertifiedKey>>,
}

impl Certificate {
    pub fn load(files: &(PathBuf, PathBuf)) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self { files: files.clone(), current: RwLock::new(read(files)?) }))
    }

    /// After an error the one before stays in use.
    pub fn reload(&self) -> anyhow::Result<()> {
        let new = read(&self.files)?;
        *self.current.write().expect("no holder panics") = new;
        Ok(())
    }

    /// When the one in use expires, in Unix seconds.
    pub fn expiry(&self) -> Option<i64> {
        let parsed = x509_cert::Certificate::from_der(self.current().cert.first()?).ok()?;
        Some(parsed.tbs_certificate().validity().not_after.to_unix_duration().as_secs() as i64)
    }

    pub fn server_config(self: Arc<Self>) -> anyhow::Result<rustls::ServerConfig> {
        let builder = rustls::ServerConfig::builder_with_provider(net::provider());
        Ok(builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_cert_resolver(self))
    }

    fn current(&self) -> Arc<CertifiedKey> {
        self.current.read().expect("no holder panics").clone()
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(self.current())
    }
}

fn read((chain_file, key_file): &(PathBuf, PathBuf)) -> anyhow::Result<Arc<CertifiedKey>> {
    let chain = net::certificates(chain_file).map_err(Error::msg).context("the setting `tls_certificate`")?;
    let key = net::private_key(key_file).map_err(Error::msg).context("the setting `tls_key`")?;
    let certified = CertifiedKey::from_der(chain, key, &net::provider()).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => anyhow!("that is not the key of the file's first certificate"),
        other => anyhow!("{other}"),
    });
    Ok(Arc::new(certified.context("the settings `tls_certificate` and `tls_key`")?))
}
