//! A quote recorded on real SGX hardware, which comes with its collateral in the `dcap-qvl` package.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use sealtrail_comc_client::attestation::{AttestationError, check_quote, check_recipient};
use sealtrail_protocol::Parameters;
use sealtrail_verifier::trust::{Attestation, Measurement};
use sealtrail_verifier::{Mode, Trust};
use serde_json::Value;

use crate::site::Site;

pub const VALID_AT: u64 = 1_751_328_000;
const MRENCLAVE: &str = "33d8736db756ed4997e04ba358d27833188f1932ff7b1d156904d3f560452fbb";
const TCB_STATUS: &str = "ConfigurationAndSWHardeningNeeded";

pub static RECORDED: LazyLock<Attestation> = LazyLock::new(|| {
    let arguments = ["metadata", "--format-version=1", "--filter-platform=host-tuple"];
    let metadata: Value =
        serde_json::from_slice(&Command::new(env!("CARGO")).args(arguments).output().unwrap().stdout).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "dcap-qvl").unwrap();
    let sample = Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("sample");
    let collateral = serde_json::from_slice(&std::fs::read(sample.join("sgx_quote_collateral.json")).unwrap()).unwrap();
    Attestation { quote: std::fs::read(sample.join("sgx_quote")).unwrap(), collateral, checked_at: VALID_AT }
});

pub fn permissive(mut trust: Trust) -> Trust {
    trust.allowed_enclaves.insert(MRENCLAVE.parse().unwrap());
    trust.allowed_tcb_statuses.insert(TCB_STATUS.into());
    trust
}

#[test]
fn the_recorded_quote_passes_only_with_its_enclave_and_tcb_status_allowed() {
    let mut trust = permissive(Trust::default());
    let enclave: Measurement = MRENCLAVE.parse().unwrap();
    let attested = check_quote(&trust, &RECORDED, VALID_AT).unwrap();
    assert!(attested.enclave == enclave && attested.report_data.starts_with(b"Hello, world!"));
    trust.allowed_enclaves.clear();
    assert_eq!(check_quote(&trust, &RECORDED, VALID_AT), Err(AttestationError::Enclave(enclave)));
    trust.allowed_tcb_statuses.clear();
    assert_eq!(check_quote(&trust, &RECORDED, VALID_AT), Err(AttestationError::TcbStatus(TCB_STATUS.into())));
}

#[test]
fn altered_copies_of_the_quote_and_its_collateral_fail() {
    let trust = permissive(Trust::default());
    let is_invalid = |attestation: &Attestation, now| {
        matches!(check_quote(&trust, attestation, now), Err(AttestationError::Invalid(_)))
    };
    // The header, the debug flag, MRENCLAVE, the report data, the signature, its key, the quoting enclave's report
    // and its signature, and the platform's certificate.
    for at in [8, 96, 112, 368, 440, 510, 630, 950, 1500] {
        let mut altered = RECORDED.clone();
        altered.quote[at] ^= 0x02;
        assert!(is_invalid(&altered, VALID_AT), "byte {at}");
    }
    for length in [0, 47, 432, 1000] {
        assert!(is_invalid(&Attestation { quote: RECORDED.quote[..length].into(), ..RECORDED.clone() }, VALID_AT));
    }
    let mut flattered = RECORDED.clone();
    flattered.collateral.insert("tcb_info".into(), RECORDED.collateral["tcb_info"].replace(TCB_STATUS, "UpToDate"));
    assert!(is_invalid(&flattered, VALID_AT));
    assert!(is_invalid(&RECORDED, VALID_AT + 60 * 86_400) && is_invalid(&RECORDED, VALID_AT - 60 * 86_400));
    flattered.collateral.remove("pck_crl");
    assert!(matches!(check_quote(&trust, &flattered, VALID_AT), Err(AttestationError::Collateral(_))));
}

#[test]
fn no_seed_goes_out_while_any_comc_lacks_a_quote_of_its_own() {
    let site = Site::empty();
    let _served = [site.add_replica("1a", 1, "native"), site.add_replica("2a", 2, "native")];
    let device = site.device(Parameters { shares: 2, ..Parameters::default() });
    assert!(site.run("trust check").contains("ComC 2a (share 2): native, with no quote"));
    site.run("trust unattested forbid");
    assert!(
        site.enrol(&device).unwrap_err().to_string().starts_with("ComC 1a (share 1): it is native and has no quote")
    );
    site.run("trust unattested allow");

    let mut trust = permissive(site.trust());
    trust.comcs[1].mode = Mode::Hardware;
    site.save(&trust);
    site.assert_fails("trust check", "it claims hardware and has no quote");

    trust.comcs[1].attestation = Some(RECORDED.clone());
    site.save(&trust);
    assert_eq!(check_recipient(&trust, &trust.comcs[1], VALID_AT), Err(AttestationError::Unbound));
    site.assert_fails("trust check", "its quote is not for its identity");
    site.assert_fails("trust check --now", "its quote does not verify");
    assert!(site.enrol(&device).unwrap_err().to_string().starts_with("ComC 2a (share 2): its quote does not verify"));
    assert_eq!(site.client("1a").status().unwrap().devices, 0);
}
