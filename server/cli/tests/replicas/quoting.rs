//! Getting a quote and its collateral, from stand-ins for Intel's library and for a PCCS that serve the recorded ones.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use sealtrail_verifier::Mode;
use tiny_http::{Header, Response, Server};

use crate::attestation::{RECORDED, VALID_AT, permissive};
use crate::site::Site;

/// It answers as version 4 of Intel's PCCS does, and knows one platform.
fn start_pccs() -> (Arc<Server>, String) {
    let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
    let serving = server.clone();
    let field = |name: &str| RECORDED.collateral[name].clone();
    let signed = move |key, name: &str| {
        format!(r#"{{"{key}":{},"signature":"{}"}}"#, field(name), field(&format!("{name}_signature")))
    };
    let reply = move |body: Vec<u8>, header: &str, chain: &str| {
        Response::from_data(body)
            .with_header(Header::from_bytes(header, sealtrail_client::segment(&field(chain))).unwrap())
    };
    std::thread::spawn(move || {
        for request in serving.incoming_requests() {
            let response = match request.url().strip_prefix("/sgx/certification/v4/").unwrap_or_default() {
                "tcb?fmspc=00A067110000" => {
                    reply(signed("tcbInfo", "tcb_info").into(), "TCB-Info-Issuer-Chain", "tcb_info_issuer_chain")
                }
                "qe/identity" => reply(
                    signed("enclaveIdentity", "qe_identity").into(),
                    "SGX-Enclave-Identity-Issuer-Chain",
                    "qe_identity_issuer_chain",
                ),
                "pckcrl?ca=processor&encoding=der" => {
                    reply(hex::decode(field("pck_crl")).unwrap(), "SGX-PCK-CRL-Issuer-Chain", "pck_crl_issuer_chain")
                }
                "rootcacrl" => Response::from_string(field("root_ca_crl")),
                _ => Response::from_string("").with_status_code(404),
            };
            request.respond(response).unwrap();
        }
    });
    let url = format!("http://{}", server.server_addr());
    (server, url)
}

/// Its output, on a day when the recorded collateral was valid.
fn run_back_then(site: &Site, line: &str) -> Vec<u8> {
    let mut command = site.command(line);
    command.env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    let output = command.env("FAKETIME", format!("-{}", sealtrail_comc_client::now() - VALID_AT)).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
fn collateral_is_fetched_and_renewed_and_none_is_kept_that_does_not_bear_its_quote_out() {
    let (pccs, url) = start_pccs();
    let site = Site::empty();
    fs::write(site.path("quote"), &RECORDED.quote).unwrap();
    let fetched = run_back_then(&site, &format!("comc collateral quote --pccs {url}/sgx/certification/v4/"));
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&fetched).unwrap(), serde_json::json!(RECORDED.collateral));
    site.assert_fails(&format!("comc collateral quote --pccs {url}"), "refresh the PCCS's cache");
    site.assert_fails(&format!("comc collateral quote --pccs {url}/elsewhere"), "register this platform");
    site.assert_fails(&format!("comc collateral trust.json --pccs {url}"), "no quote");

    let _replica = site.add_replica("1a", 1, "native");
    let mut trust = permissive(site.trust());
    trust.comcs[0].mode = Mode::Hardware;
    trust.comcs[0].attestation.insert(RECORDED.clone()).collateral.clear();
    site.save(&trust);
    site.assert_fails(&format!("trust renew --pccs {url}"), "cannot renew ComC 1a");
    assert_eq!(site.trust(), trust);
    run_back_then(&site, &format!("trust renew --pccs {url}"));
    assert_eq!(site.comc("1a").attestation.unwrap().collateral, RECORDED.collateral);
    assert_eq!(site.trust().common_fingerprint(), trust.common_fingerprint(), "nobody else has anything to follow");
    pccs.unblock();
}

#[test]
#[ignore = "needs `make enclave`"]
fn the_quoting_librarys_codes_are_told_apart_and_its_quote_is_passed_on() {
    const LIBRARY: &str = r#"
        #include <stdlib.h>
        #include <string.h>
        unsigned sgx_qe_get_target_info(void *info) { memset(info, 't', 512); return strtoul(getenv("CODE"), 0, 16); }
        unsigned sgx_qe_get_quote_size(unsigned *size) { *size = 4; return 0; }
        unsigned sgx_qe_get_quote(const void *report, unsigned size, void *quote) { memcpy(quote, report, size); return 0; }
    "#;
    let site = Site::empty();
    fs::write(site.path("stand-in.c"), LIBRARY).unwrap();
    fs::write(site.path("report"), [b'r'; 432]).unwrap();
    let compile = ["-shared", "-fPIC", "stand-in.c", "-o", "libsgx_dcap_ql.so.1"];
    assert!(Command::new("cc").args(compile).current_dir(site.path("")).status().unwrap().success());
    let quote = |code: &str| {
        let mut runner =
            Command::new(sealtrail_host::runner::find_image().unwrap().with_file_name("sealtrail-enclave"));
        runner.arg("quote").env("LD_LIBRARY_PATH", site.path("")).env("CODE", code);
        runner.stdin(fs::File::open(site.path("report")).unwrap()).output().unwrap()
    };

    assert_eq!(quote("0").stdout, [&[b't'; 512][..], b"rrrr"].concat());
    for (code, cause) in
        [("e035", "group sgx_prv"), ("e019", "cannot be reached"), ("e047", "does not know this platform")]
    {
        assert!(String::from_utf8(quote(code).stderr).unwrap().contains(cause));
    }
}

#[test]
#[ignore = "needs `make enclave`"]
fn the_self_test_tries_the_real_image_and_says_what_it_could_not() {
    let site = Site::empty();
    let report = site.run("comc self-test --mode simulated");
    assert!(
        report.contains("MRENCLAVE") && report.contains("no test of SGX") && !report.contains("FAILED"),
        "{report}"
    );
    if !sealtrail_host::runner::has_sgx() {
        site.assert_fails("comc self-test", "FAILED  /dev/sgx_provision");
    }
}
