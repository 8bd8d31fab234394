//! Our instructions for a signature on a Cortex-M0, beside five ECDSA libraries'. QEMU does not count cycles.

use sealtrail_cortex_m::cost::{ecdsa, flrsha};
use sealtrail_protocol::Suite;

use crate::Figures;

const LIBRARIES: [&str; 5] = ["wolfssl", "mbedtls", "bearssl", "micro-ecc", "tinycrypt"];

pub fn measure() -> Figures {
    let mut figures = Figures::new();
    let mut count = |name: &str, mean: f64| figures.push((format!("m0_{name}_instructions"), mean.ceil()));

    let ascon = flrsha(Suite::Ascon);
    count("flrsha_ascon", ascon.signature);
    count("flrsha_ascon_log", ascon.log_call);
    let aes = flrsha(Suite::AesSha256);
    count("flrsha_aes_sha256", aes.signature);
    count("flrsha_aes_sha256_log", aes.log_call);

    let mut fastest = f64::MAX;
    for library in LIBRARIES {
        let mean = ecdsa(library);
        count(&format!("ecdsa_{}", library.replace('-', "_")), mean);
        fastest = fastest.min(mean);
    }
    figures.push(("m0_speedup_vs_ecdsa".into(), (fastest / ascon.signature * 10.0).floor() / 10.0));
    figures
}
