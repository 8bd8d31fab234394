//! Our instructions for an entry on a Cortex-M, beside ECDSA libraries' for a signature. QEMU does not count cycles.

use sealtrail_cortex_m::Core;
use sealtrail_cortex_m::cost::{ecdsa, flrsha};
use sealtrail_protocol::Suite;

use crate::Figures;

fn libraries(core: Core) -> &'static [&'static str] {
    match core {
        Core::M0 => &["wolfssl", "mbedtls", "bearssl", "micro-ecc", "tinycrypt"],
        Core::M4 => &["p256-cortex-m4", "wolfssl"],
    }
}

pub fn measure(core: Core) -> Figures {
    let prefix = core.name();
    let mut figures = Figures::new();
    let mut count = |name: &str, mean: f64| figures.push((format!("{prefix}_{name}_instructions"), mean.ceil()));

    let ascon = flrsha(core, Suite::Ascon);
    count("flrsha_ascon", ascon.signature);
    count("flrsha_ascon_log", ascon.log_call);
    let aes = flrsha(core, Suite::AesSha256);
    count("flrsha_aes_sha256", aes.signature);
    count("flrsha_aes_sha256_log", aes.log_call);

    let mut fastest = f64::MAX;
    for library in libraries(core) {
        let mean = ecdsa(core, library);
        count(&format!("ecdsa_{}", library.replace('-', "_")), mean);
        fastest = fastest.min(mean);
    }
    figures.push((format!("{prefix}_speedup_vs_ecdsa"), (fastest / ascon.log_call * 10.0).floor() / 10.0));
    figures
}
