//! Instruction counts. Each signature that is counted is also verified.

use p256::ecdsa::signature::hazmat::PrehashVerifier;
use p256::ecdsa::{Signature, SigningKey};
use sealtrail_protocol::Suite;
use sealtrail_signer::device::Mode;

use crate::{Core, Flash, Key, Report};

/// The least that ECDSA's count may be on the M0, divided by that of a whole `sealtrail_log` with Ascon.
pub const M0_SPEEDUP_BAR: f64 = 87.0;

/// The most instructions that a whole `sealtrail_log` may take on the M4, in either suite.
pub const M4_LOG_BAR: f64 = 30_000.0;

const EPOCH_LENGTH: u32 = 256;

/// Means over a whole epoch, with three shares and payloads of 32 bytes.
pub struct Cost {
    /// Key update, hash, equation and wiping.
    pub signature: f64,
    /// All of `sealtrail_log` in tally mode: also the frame, the tally, and the epoch's record and slot.
    pub log_call: f64,
}

pub fn flrsha(core: Core, suite: Suite) -> Cost {
    let firmware = if suite == Suite::Ascon { "bench-ascon" } else { "bench-aes" };
    let mut key = Key::new(suite, EPOCH_LENGTH);
    let (report, _) = Report::of(core, firmware, &key.flash(Mode::Tally));

    let entries: Vec<_> = report.all("entry").chunks(3).map(<[_]>::concat).collect();
    assert_eq!(key.audit_entries(&entries).report.verdicts.verified, u64::from(EPOCH_LENGTH));
    let log = key.audit(&report.all("frames").concat());
    assert_eq!((log.report.verdicts.verified, log.findings()), (2 * u64::from(EPOCH_LENGTH), vec![]));

    let mean = |total: f64, name: &str| total / report.all(name).len() as f64;
    Cost {
        signature: mean(report.total("open_epoch") + report.total("signature"), "signature"),
        log_call: mean(report.total("log"), "log"),
    }
}

/// The mean for one P-256 signature on a ready hash.
pub fn ecdsa(core: Core, library: &str) -> f64 {
    let (report, _) = Report::of(core, &format!("ecdsa-{library}"), &Flash::erased());
    let key = SigningKey::from_slice(report.all("key")[0]).expect("a private key");
    let signatures = report.all("signature");
    for (hash, signature) in report.all("hash").into_iter().zip(&signatures) {
        let signature = Signature::from_slice(signature).expect("r and s in range");
        assert!(key.verifying_key().verify_prehash(hash, &signature).is_ok(), "{library} signs wrongly");
    }
    report.total("instructions") / signatures.len() as f64
}
