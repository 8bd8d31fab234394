//! `sealtrail comc self-test`: all that a replica needs of its machine, tried on one that is then thrown away.

use std::fs::File;

use anyhow::{Context, Result, ensure};
use clap::Args;
use ed25519_dalek::SigningKey;
use sealtrail_comc::identity::Charter;
use sealtrail_comc::random;
use sealtrail_comc_client::{CallerKey, Client, Reply, attestation};
use sealtrail_host::folder::{Folder, Plan};
use sealtrail_host::replica::Replica;
use sealtrail_host::runner;
use sealtrail_host::server::Server;
use sealtrail_protocol::provision::Provisioned;
use sealtrail_protocol::registration::{Profile, PublicKey};
use sealtrail_protocol::{Parameters, Registration, Request};
use sealtrail_verifier::trust::{Attestation, TrustedKey};
use sealtrail_verifier::{Mode, Trust, TrustedComc};

use super::replica::{CLOUD_WARNING, RunMode};
use super::{Pccs, print};
use crate::settings::fill_random;

#[derive(Debug, Args)]
pub struct SelfTestArgs {
    #[arg(long, default_value = "hardware")]
    mode: RunMode,
    #[command(flatten)]
    pccs: Pccs,
}

#[derive(Default)]
struct Report {
    failures: usize,
}

impl Report {
    /// Prints how one step went. A step gives its result, and what to say of it.
    fn step<T>(&mut self, name: &str, outcome: Result<(T, String)>) -> Option<T> {
        let (word, said) = match &outcome {
            Ok((_, said)) => ("ok", said.clone()),
            Err(error) => ("FAILED", format!("{error:#}")),
        };
        self.failures += usize::from(outcome.is_err());
        _ = print(&format!("{word:<7} {name:<19} {said}"));
        outcome.ok().map(|(result, _)| result)
    }
}

pub fn run(args: &SelfTestArgs) -> Result<()> {
    let mode = args.mode.into();
    let scratch = tempfile::tempdir()?;
    let mut report = Report::default();
    if mode == Mode::Hardware {
        report.step("/dev/sgx_enclave", device("/dev/sgx_enclave", "sgx"));
        report.step("/dev/sgx_provision", device("/dev/sgx_provision", "sgx_prv"));
    }
    let is_whole = try_replica(&mut report, &Folder::new(scratch.path()), mode, &args.pccs).is_some();
    ensure!(
        is_whole && report.failures == 0,
        "this machine cannot hold a share yet. What follows a failed step was not tried"
    );
    print(match mode {
        Mode::Hardware => CLOUD_WARNING,
        _ => "This was no test of SGX: nothing was isolated, and there is no quote.",
    })
}

fn device(path: &str, group: &str) -> Result<((), String)> {
    ensure!(
        std::path::Path::new(path).exists(),
        "it is missing. SGX takes Linux 5.11, and must be on in the firmware, with flexible launch control"
    );
    let opened = File::options().read(true).write(true).open(path);
    opened.with_context(|| format!("add this user to the group {group}, and give that group the device"))?;
    Ok(((), "this user can open it".into()))
}

fn try_replica(report: &mut Report, folder: &Folder, mode: Mode, pccs: &Pccs) -> Option<()> {
    let [provisioner, custodian] = [(); 2].map(|()| SigningKey::from_bytes(&random()));
    let comc = report.step("start and seal", create(folder, mode, &provisioner, &custodian))?;
    report.step("enrol and answer", answer(folder, &comc, &provisioner, &custodian))?;
    let replica = report.step("open again", reopen(folder))?;
    if mode == Mode::Hardware {
        let quote = runner::quote(|target_info| replica.report(target_info));
        let quote = report.step("quote", quote.map(|quote| (quote, "Intel's enclave has signed the report".into())))?;
        report.step("attestation", pccs.attest(quote).and_then(|attested| judge(&comc, &attested)))?;
    }
    Some(())
}

fn create(
    folder: &Folder,
    mode: Mode,
    provisioner: &SigningKey,
    custodian: &SigningKey,
) -> Result<(TrustedComc, String)> {
    let charter = Charter { share: 1, provisioner: PublicKey::of(provisioner), custodian: PublicKey::of(custodian) };
    let plan = Plan { name: "self-test".into(), mode, charter, listen: "127.0.0.1:0".into(), image: None };
    Ok((folder.create(&plan)?.comc, format!("a {mode} ComC has made its keys")))
}

fn answer(
    folder: &Folder,
    comc: &TrustedComc,
    provisioner: &SigningKey,
    custodian: &SigningKey,
) -> Result<((), String)> {
    let caller = CallerKey::generate();
    folder.admit(custodian, &[caller.public()], &[])?;
    let server = Server::bind(folder, None, false)?;
    let address = server.address()?;
    std::thread::spawn(|| server.run());

    let secrets = Provisioned::generate(Parameters::default(), fill_random)?;
    let profile = Profile { name: "self-test".into(), ..Profile::default() };
    let registration = Registration::sign(secrets.record.clone(), profile, provisioner)?;
    let client = Client::new(address, comc, &caller);
    sealtrail_comc_client::give_share(&client, &registration, &secrets.shares[0])?;

    let start = std::time::Instant::now();
    let request = Request::Commitments { device: secrets.record.id(), first: 0, count: 256, x: None };
    let reply = client.ask(&request)?;
    ensure!(matches!(reply, Reply::Answer(_)), "it refused the device that it had just taken");
    Ok(((), format!("256 commitments took {:.0?}", start.elapsed())))
}

fn reopen(folder: &Folder) -> Result<(Replica, String)> {
    let replica = Replica::open(folder)?;
    let status = replica.status()?;
    ensure!(status.devices == 1, "its sealed state has lost the device");
    Ok((replica, format!("its sealed state holds the device; MRENCLAVE {}", hex::encode(status.measurement))))
}

fn judge(comc: &TrustedComc, attested: &Attestation) -> Result<((), String)> {
    let (enclave, status, advisories) = attestation::verify(attested, attested.checked_at)?;
    let mut trust = Trust::default();
    trust.provisioners.extend(comc.provisioner.map(TrustedKey::new));
    trust.allowed_enclaves.insert(sealtrail_verifier::trust::Measurement(enclave.mr_enclave));
    trust.allowed_tcb_statuses.insert(status.clone());
    let comc = TrustedComc { attestation: Some(attested.clone()), ..comc.clone() };
    attestation::check_recipient(&trust, &comc, attested.checked_at)?;
    Ok(((), format!("the quote verifies, with the TCB status {status} and the advisories {advisories:?}")))
}
