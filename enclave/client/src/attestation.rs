//! Checking a ComC's DCAP quote against the trust file, offline.

use dcap_qvl::quote::{EnclaveReport, Quote};
use dcap_qvl::verify::QuoteVerifier;
use dcap_qvl::{QuoteCollateralV3, intel};
use sealtrail_comc::identity::{Charter, Description};
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::trust::{Attestation, Measurement, Mode, Trust, TrustedComc};

use crate::ChannelKey;

const DEBUG_FLAG: u8 = 0x02;
const UP_TO_DATE: &str = "UpToDate";

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AttestationError {
    #[error("it is {0} and has no quote, and the trust file does not allow that (`sealtrail trust unattested allow`)")]
    Unattested(Mode),
    #[error("its collateral is malformed: {0}")]
    Collateral(String),
    /// The chain to Intel's root, a signature, a revocation list or a date.
    #[error("its quote does not verify: {0}")]
    Invalid(String),
    #[error("it is no quote with its platform's certificate, which takes a quote provider on that machine: {0}")]
    NoPlatform(String),
    #[error("its quote is not an SGX enclave's")]
    NotSgx,
    #[error("its enclave runs in debug mode, where the host can read it")]
    Debug,
    #[error("its platform's TCB status is {0}, which the trust file does not allow")]
    TcbStatus(String),
    #[error("its MRENCLAVE is {0}, which the trust file does not allow")]
    Enclave(Measurement),
    #[error("its quote is not for its identity, keys, share, provisioner and custodian")]
    Unbound,
    #[error("it obeys the provisioner {0}, whom the trust file does not list")]
    Provisioner(PublicKey),
}

/// What a good quote shows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attested {
    pub enclave: Measurement,
    pub tcb_status: String,
    pub advisories: Vec<String>,
    pub report_data: [u8; 64],
}

/// Decides whether seeds may go to `comc` at the Unix time `now`. `None` is an allowed ComC with no quote.
pub fn check_recipient(trust: &Trust, comc: &TrustedComc, now: u64) -> Result<Option<Attested>, AttestationError> {
    if let Some(key) = comc.provisioner.filter(|key| trust.provisioners.iter().all(|trusted| trusted.key != *key)) {
        return Err(AttestationError::Provisioner(key));
    }
    match &comc.attestation {
        None if trust.allow_unattested => Ok(None),
        None => Err(AttestationError::Unattested(comc.mode)),
        Some(attestation) => check_binding(comc, check_quote(trust, attestation, now)?).map(Some),
    }
}

/// Checks the chain, the TCB status, the debug flag and MRENCLAVE, and nothing about whose quote it is.
pub fn check_quote(trust: &Trust, attestation: &Attestation, now: u64) -> Result<Attested, AttestationError> {
    let (report, status, advisories) = verify(attestation, now)?;
    judge(trust, &report, status, advisories)
}

/// Checks the chain and the dates alone. It gives the report, the TCB status and the advisories.
pub fn verify(attestation: &Attestation, now: u64) -> Result<(EnclaveReport, String, Vec<String>), AttestationError> {
    let collateral: QuoteCollateralV3 = serde_json::to_vec(&attestation.collateral)
        .and_then(|json| serde_json::from_slice(&json))
        .map_err(|error| AttestationError::Collateral(error.to_string()))?;
    // `judge` refuses the debug flag, with a cause of its own.
    let verified = QuoteVerifier::new_prod().allow_debug(true).verify(&attestation.quote, &collateral, now);
    let verified = verified.map_err(|error| AttestationError::Invalid(format!("{error:#}")))?;
    Ok((*verified.report.as_sgx().ok_or(AttestationError::NotSgx)?, verified.status, verified.advisory_ids))
}

fn judge(
    trust: &Trust,
    report: &EnclaveReport,
    tcb_status: String,
    advisories: Vec<String>,
) -> Result<Attested, AttestationError> {
    let enclave = Measurement(report.mr_enclave);
    if report.attributes[0] & DEBUG_FLAG != 0 {
        Err(AttestationError::Debug)
    } else if tcb_status != UP_TO_DATE && !trust.allowed_tcb_statuses.contains(&tcb_status) {
        Err(AttestationError::TcbStatus(tcb_status))
    } else if !trust.allowed_enclaves.contains(&enclave) {
        Err(AttestationError::Enclave(enclave))
    } else {
        Ok(Attested { enclave, tcb_status, advisories, report_data: report.report_data })
    }
}

fn check_binding(comc: &TrustedComc, attested: Attested) -> Result<Attested, AttestationError> {
    let bound = description(comc).is_some_and(|description| description.report_data() == attested.report_data);
    if bound { Ok(attested) } else { Err(AttestationError::Unbound) }
}

/// What a PCCS is asked by: the platform's FMSPC in hexadecimal, and the name of the authority that certified it.
pub fn platform(quote: &[u8]) -> Result<(String, &'static str), AttestationError> {
    let read = || {
        let quote = Quote::parse(quote)?;
        intel::quote_fmspc(&quote)
            .and_then(|fmspc| Ok((hex::encode_upper(fmspc), intel::quote_ca(&quote)?.as_id_str())))
    };
    read().map_err(|error| AttestationError::NoPlatform(format!("{error:#}")))
}

/// What the ComC's report must bind. `None` if its entry does not name its provisioner and custodian.
pub fn description(comc: &TrustedComc) -> Option<Description> {
    let charter = Charter { share: comc.share, provisioner: comc.provisioner?, custodian: comc.custodian? };
    Some(Description { id: comc.identity, key: ChannelKey(comc.channel_key), charter })
}

/// What no recorded quote can show, because Intel has signed none for a debug enclave of ours or for a ComC.
#[cfg(test)]
mod tests {
    use sealtrail_protocol::ComcId;

    use super::*;

    fn report(flags: u8) -> EnclaveReport {
        let mut attributes = [0; 16];
        attributes[0] = flags;
        EnclaveReport {
            cpu_svn: [0; 16],
            misc_select: 0,
            reserved1: [0; 28],
            attributes,
            mr_enclave: [7; 32],
            reserved2: [0; 32],
            mr_signer: [0; 32],
            reserved3: [0; 96],
            isv_prod_id: 0,
            isv_svn: 0,
            reserved4: [0; 60],
            report_data: description(&comc()).unwrap().report_data(),
        }
    }

    fn comc() -> TrustedComc {
        let comc = TrustedComc::new("1a".into(), 1, ComcId([1; 32]), [2; 32], Mode::Hardware);
        TrustedComc { provisioner: Some(PublicKey([3; 32])), custodian: Some(PublicKey([4; 32])), ..comc }
    }

    fn judged(flags: u8) -> Result<Attested, AttestationError> {
        let mut trust = Trust::default();
        trust.allowed_enclaves.insert(Measurement([7; 32]));
        judge(&trust, &report(flags), UP_TO_DATE.into(), Vec::new())
    }

    #[test]
    fn an_allowed_enclave_is_refused_in_debug_mode() {
        assert!(judged(0x05).is_ok());
        assert_eq!(judged(0x07), Err(AttestationError::Debug));
    }

    #[test]
    fn a_quote_fits_only_the_entry_that_its_report_binds() {
        assert!(check_binding(&comc(), judged(0x05).unwrap()).is_ok());
        let swapped = Some(PublicKey([9; 32]));
        for other in [
            TrustedComc { identity: ComcId([9; 32]), ..comc() },
            TrustedComc { channel_key: [9; 32], ..comc() },
            TrustedComc { share: 2, ..comc() },
            TrustedComc { provisioner: swapped, ..comc() },
            TrustedComc { custodian: swapped, ..comc() },
            TrustedComc { custodian: None, ..comc() },
        ] {
            assert_eq!(check_binding(&other, judged(0x05).unwrap()), Err(AttestationError::Unbound));
        }
    }
}
