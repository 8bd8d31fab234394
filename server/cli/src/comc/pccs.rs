//! Intel's collateral for a quote, from a PCCS by version 4 of its API. Intel signs all of it, so the PCCS needs no trust.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use percent_encoding::percent_decode;
use sealtrail_client::net;
use sealtrail_comc_client::{attestation, now};
use sealtrail_verifier::trust::Attestation;
use serde_json::value::RawValue;
use ureq::http::{Request, Response};

const API: &str = "/sgx/certification/v4";
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: u64 = 1 << 20;

#[derive(Debug, clap::Args)]
pub struct Pccs {
    /// The PCCS that has Intel's collateral, as in /etc/sgx_default_qcnl.conf
    #[arg(id = "pccs", long = "pccs", value_name = "URL", env = "SEALTRAIL_PCCS")]
    url: Option<String>,
    /// The root of its TLS certificate, if that is a private one
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_PCCS_CA")]
    pccs_ca: Option<PathBuf>,
}

impl Pccs {
    pub fn is_named(&self) -> bool {
        self.url.is_some()
    }

    /// The quote with collateral under which it verifies today.
    pub fn attest(&self, quote: Vec<u8>) -> Result<Attestation> {
        let attestation = Attestation { collateral: self.collateral(&quote)?, quote, checked_at: now() };
        attestation::verify(&attestation, attestation.checked_at).context(
            "the PCCS's collateral does not bear the quote out. If it has expired, refresh the PCCS's cache",
        )?;
        Ok(attestation)
    }

    /// By the field names of `dcap-qvl`.
    fn collateral(&self, quote: &[u8]) -> Result<BTreeMap<String, String>> {
        let (fmspc, authority) = attestation::platform(quote)?;
        let tcb = self.get(&format!("tcb?fmspc={fmspc}"))?;
        let identity = self.get("qe/identity")?;
        let revoked = self.get(&format!("pckcrl?ca={authority}&encoding=der"))?;
        let (tcb_info, tcb_info_signature) = signed(&tcb, "tcbInfo")?;
        let (qe_identity, qe_identity_signature) = signed(&identity, "enclaveIdentity")?;
        let fields = [
            ("tcb_info", tcb_info),
            ("tcb_info_signature", tcb_info_signature),
            ("tcb_info_issuer_chain", chain(&tcb, "TCB-Info-Issuer-Chain")?),
            ("qe_identity", qe_identity),
            ("qe_identity_signature", qe_identity_signature),
            ("qe_identity_issuer_chain", chain(&identity, "SGX-Enclave-Identity-Issuer-Chain")?),
            ("pck_crl", hex::encode(revoked.body())),
            ("pck_crl_issuer_chain", chain(&revoked, "SGX-PCK-CRL-Issuer-Chain")?),
            // This one comes in hexadecimal.
            ("root_ca_crl", String::from_utf8_lossy(self.get("rootcacrl")?.body()).trim().into()),
        ];
        Ok(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    fn get(&self, route: &str) -> Result<Response<Vec<u8>>> {
        let url = self.url.as_deref().context("name the PCCS with --pccs")?;
        let url = net::http_url(url).map_err(|why| anyhow!("--pccs: {why}"))?.to_string();
        let request = Request::get(format!("{}{API}/{route}", url.trim_end_matches('/').trim_end_matches(API)))
            .body(Vec::new())?;
        let roots = (self.pccs_ca.as_deref(), "--pccs-ca");
        let response = net::exchange(request, roots, PATIENCE, MAX_REPLY_BYTES).context("the PCCS")?;
        match response.status().as_u16() {
            200 => Ok(response),
            404 | 461 | 462 => {
                bail!("the PCCS has nothing at {API}/{route}. Check --pccs, and register this platform there")
            }
            _ => bail!("the PCCS answered {} at {API}/{route}", response.status()),
        }
    }
}

/// A field's text exactly as Intel signed it, and that signature.
fn signed(response: &Response<Vec<u8>>, field: &str) -> Result<(String, String)> {
    let read = || {
        let fields: HashMap<String, &RawValue> = serde_json::from_slice(response.body()).ok()?;
        Some((fields.get(field)?.get().into(), serde_json::from_str(fields.get("signature")?.get()).ok()?))
    };
    read().with_context(|| format!("the PCCS's reply holds no signed {field}. Check that --pccs names a PCCS"))
}

fn chain(response: &Response<Vec<u8>>, header: &str) -> Result<String> {
    let encoded =
        response.headers().get(header).with_context(|| format!("the PCCS's reply lacks the header {header}"))?;
    Ok(percent_decode(encoded.as_bytes()).decode_utf8()?.into())
}
