use sealtrail_cortex_m::Core::M4;
use sealtrail_cortex_m::cost;
use sealtrail_protocol::Suite;

use crate::{kernels_agree, shows_no_key_in_stack_or_time};

#[test]
fn the_thumb2_kernels_agree_with_the_portable_c() {
    kernels_agree(M4, &["aes", "sha256", "expand", "digest", "add", "mulsub"]);
}

#[test]
fn both_suites_reproduce_the_vectors_and_show_no_key_in_stack_or_time() {
    for (firmware, vectors) in [("signing", 18), ("signing-small", 18), ("signing-aes", 6), ("signing-aes-small", 6)] {
        shows_no_key_in_stack_or_time(M4, firmware, vectors);
    }
}

#[test]
fn a_whole_log_call_stays_under_its_bar_in_both_suites() {
    for suite in [Suite::Ascon, Suite::AesSha256] {
        let instructions = cost::flrsha(M4, suite).log_call;
        assert!(instructions <= cost::M4_LOG_BAR, "{suite:?}: {instructions}");
    }
}
