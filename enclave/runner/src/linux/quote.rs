//! DCAP quotes, from Intel's quoting library. It has run only against a stand-in for that library, never on SGX.
//!
//! The crate `dcap-ql` is not used: it reports every code above 0xe018 as an invalid parameter.

use std::io::{Read, Write, stdin, stdout};

use anyhow::{Context, Result, bail};
use libloading::{Library, Symbol};
use sgx_isa::{Report, Targetinfo};

const LIBRARY: &str = "libsgx_dcap_ql.so.1";

type GetTargetInfo = unsafe extern "C" fn(*mut Targetinfo) -> u32;
type GetQuoteSize = unsafe extern "C" fn(*mut u32) -> u32;
type GetQuote = unsafe extern "C" fn(*const Report, u32, *mut u8) -> u32;

/// One process makes all calls, because the quoting library keeps its enclave loaded between them.
pub fn exchange() -> Result<()> {
    // SAFETY: these are the three functions' types in sgx_dcap_ql_wrapper.h.
    let library = unsafe { Library::new(LIBRARY) };
    let library = library.context("cannot load Intel's quoting library: install libsgx-dcap-ql")?;
    let get_target_info: Symbol<GetTargetInfo> = unsafe { library.get(b"sgx_qe_get_target_info") }?;
    let get_quote_size: Symbol<GetQuoteSize> = unsafe { library.get(b"sgx_qe_get_quote_size") }?;
    let get_quote: Symbol<GetQuote> = unsafe { library.get(b"sgx_qe_get_quote") }?;

    let mut target = Targetinfo::default();
    // SAFETY: here and below, each pointer is to as many bytes as the library is told or expects.
    check(unsafe { get_target_info(&mut target) }).context("the quoting enclave did not start")?;
    print(target.as_ref())?;

    let mut report = [0; Report::UNPADDED_SIZE];
    stdin().read_exact(&mut report).context("no report came")?;
    let report = Report::try_copy_from(&report).context("the report is malformed")?;
    let mut size = 0;
    check(unsafe { get_quote_size(&mut size) }).context("the quoting enclave gave no quote")?;
    let mut quote = vec![0; size as usize];
    check(unsafe { get_quote(&report, size, quote.as_mut_ptr()) }).context("the quoting enclave gave no quote")?;
    print(&quote)
}

/// The codes are those of `quote3_error_t`.
fn check(code: u32) -> Result<()> {
    let cause = match code {
        0 => return Ok(()),
        0xe035 => "this user may not open /dev/sgx_provision. Add it to the group sgx_prv",
        0xe019 | 0xe040..=0xe042 => "the PCCS cannot be reached. Check its URL in /etc/sgx_default_qcnl.conf",
        0xe011 | 0xe01b | 0xe047 | 0xe049 => {
            "the PCCS does not know this platform. Register it there, with Intel's PCKIDRetrievalTool"
        }
        0xe00e => "no quote provider is installed. Install libsgx-dcap-default-qpl, or your cloud's own",
        0xe00d | 0xe016 => {
            "Intel's enclaves cannot be loaded. Install libsgx-ae-qe3, libsgx-ae-pce and libsgx-ae-id-enclave, and \
             check that this user is in the groups sgx and sgx_prv"
        }
        0xe012 => "the processor has too little enclave memory. Give it more in the firmware's settings",
        _ => "look the code up in Intel's sgx_ql_lib_common.h",
    };
    bail!("{cause} (code {code:#06x})")
}

fn print(bytes: &[u8]) -> Result<()> {
    stdout().write_all(bytes)?;
    Ok(stdout().flush()?)
}
