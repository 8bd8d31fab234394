//! The checks that both cores must pass, and each core's tests.

mod m0;
mod m4;

use std::collections::BTreeSet;

use sealtrail_cortex_m::{Core, Flash, Report};

fn kernels_agree(core: Core, kernels: &[&str]) {
    let (report, _) = Report::of(core, "kernels", &Flash::erased());
    for kernel in kernels {
        assert_eq!(report.numbers(kernel), [0], "{kernel}");
    }
}

fn distinct(report: &Report, name: &str) -> usize {
    report.numbers(name).into_iter().collect::<BTreeSet<_>>().len()
}

fn reproduces_vectors_and_wipes(core: Core, firmware: &str, vectors: u32) -> Report {
    let (report, _) = Report::of(core, firmware, &Flash::erased());
    assert_eq!((report.numbers("reproduced"), report.numbers("wrong")), (vec![vectors], vec![0]), "{firmware}");
    for step in ["after_open_epoch", "after_derive", "after_sign"] {
        assert_eq!(distinct(&report, step), 1, "in {firmware}, the stack depends on the key {step}");
    }
    report
}

fn shows_no_key_in_stack_or_time(core: Core, firmware: &str, vectors: u32) {
    let report = reproduces_vectors_and_wipes(core, firmware, vectors);
    assert_eq!(distinct(&report, "instructions"), 1, "{firmware}");
    assert_eq!(distinct(&report, "after_bare_expand"), 16, "the watch must see a stack that is not wiped");
}
