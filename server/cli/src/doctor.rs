//! `sealtrail doctor`: what the backend finds of the installation, and what only this host can see.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use sealtrail_api::diagnosis::{Check, Diagnosis};
use sealtrail_client::text::{count, printable};
use sealtrail_client::{ClientArgs, Error};
use sealtrail_comc_client::{CallerKey, Directory, attestation, files};
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::trust::TrustedKey;
use sealtrail_verifier::{Trust, TrustedComc};
use serde_json::json;

use crate::keygen::{Kind, public_key};
use crate::settings::{TrustArg, now};
use crate::terminal;

const HERE: &str = "this host";
const CLOCK_TOLERANCE_MS: u64 = 30_000;
const COLLATERAL_NOTICE_SECONDS: u64 = 7 * 86_400;
const PATIENCE_WITH_A_COMC: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// On a station: its signing key, to check with the ComCs' quotes
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_PROVISIONER_KEY")]
    provisioner_key: Option<PathBuf>,
    /// An officer's key, to check
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_OFFICER_KEY")]
    officer_key: Option<PathBuf>,
    /// With --comcs: ask each ComC from this host too
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_CALLER_KEY")]
    caller_key: Option<PathBuf>,
    /// The ComCs' addresses
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_COMCS")]
    comcs: Option<PathBuf>,
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
}

/// Gives the exit status.
pub fn run(args: &DoctorArgs) -> Result<u8> {
    let trust = args.trust.load()?;
    let asked = now();
    let (mut checks, mut own_faults) = match args.client.connect()?.get::<Diagnosis>("/diagnosis", &[]) {
        Ok(diagnosis) => {
            let disagreements = compare(&diagnosis, &trust, asked);
            (diagnosis.checks, disagreements)
        }
        Err(error) => (vec![without_backend(error)?], Vec::new()),
    };
    own_faults.extend(key_fault(args.provisioner_key.as_deref(), Kind::Provisioner, &trust.provisioners));
    own_faults.extend(key_fault(args.officer_key.as_deref(), Kind::Officer, &trust.officers));
    if args.provisioner_key.is_some() {
        own_faults.extend(trust.comcs.iter().filter_map(|comc| quote_fault(&trust, comc)));
    }
    if let Some((comcs, caller_key)) = args.comcs.as_deref().zip(args.caller_key.as_deref()) {
        own_faults.extend(unanswered(&trust, &Directory::load(comcs)?, &CallerKey::load(caller_key)?, &checks));
    }
    if own_faults.is_empty() {
        checks.push(Check::sound(HERE, "Nothing is wrong with its trust file, its keys or its clock."));
    }
    checks.extend(own_faults);

    let faults = checks.iter().filter(|check| !check.sound).count() as u64;
    let text = if args.json {
        format!("{}\n", json!({ "sound": faults == 0, "checks": checks }))
    } else {
        describe(&checks, faults)
    };
    terminal::print(text)?;
    Ok(u8::from(faults > 0))
}

/// A wrong token or address is an error of this command. The rest are faults of the installation.
fn without_backend(error: Error) -> Result<Check> {
    let (summary, advice) = match &error {
        Error::Unreachable { .. } => {
            ("It does not answer", "Start it, or see its log: `journalctl -u sealtrail-backend`.")
        }
        Error::Tls { .. } => (
            "There is no TLS session with it",
            "Mend that, and send the backend SIGHUP if its certificate has changed.",
        ),
        _ if error.is_transient() => {
            ("It cannot serve", "Start PostgreSQL. The backend's log says why it cannot connect.")
        }
        _ => return Err(error.into()),
    };
    let summary = format!("{summary}, so nothing behind it was checked.");
    Ok(Check::fault("backend", summary, advice).because(Some(error.to_string())))
}

fn compare(diagnosis: &Diagnosis, trust: &Trust, asked: u64) -> Vec<Check> {
    let mut faults = Vec::new();
    if diagnosis.trust != trust.common_fingerprint() {
        let advice = "Whoever has the older one follows the update, with `sealtrail trust follow`.";
        faults.push(Check::fault(HERE, "Its trust file and the backend's list other keys or rules.", advice));
    }
    let theirs = diagnosis.now as u64;
    let offset = theirs.abs_diff(theirs.clamp(asked, now().max(asked)));
    if offset > CLOCK_TOLERANCE_MS {
        let summary = format!("Its clock and the backend's differ by {}.", count(offset / 1000, "second"));
        faults.push(Check::fault(HERE, summary, "Have both machines keep time by NTP."));
    }
    faults
}

fn key_fault(file: Option<&Path>, kind: Kind, listed: &[TrustedKey<PublicKey>]) -> Option<Check> {
    let cause = match files::read_key(file?, kind.name()).map(|secret| public_key(&secret)) {
        Ok(key) if listed.iter().any(|trusted| trusted.key == key && !trusted.retired) => return None,
        Ok(key) => format!("its public half is {key}"),
        Err(error) => error.to_string(),
    };
    let summary = format!("Its {} key is not one that the trust file has in service.", kind.name());
    Some(
        Check::fault(HERE, summary, "Name the right key, or add this one with `sealtrail trust add-key`.")
            .because(Some(cause)),
    )
}

fn quote_fault(trust: &Trust, comc: &TrustedComc) -> Option<Check> {
    let today = now() / 1000;
    let fails_at = |time| attestation::check_recipient(trust, comc, time).err().filter(|_| !comc.retired);
    let (when, error) = fails_at(today)
        .map(|error| ("now", error))
        .or_else(|| fails_at(today + COLLATERAL_NOTICE_SECONDS).map(|error| ("within a week", error)))?;
    let summary = format!("Provisioning stops {when}, at ComC {}.", comc.name);
    Some(Check::fault(HERE, summary, "Run `sealtrail trust renew --pccs URL`.").because(Some(error.to_string())))
}

/// A replica that is away for the backend too has been told of already.
fn unanswered(trust: &Trust, directory: &Directory, caller: &CallerKey, told: &[Check]) -> Vec<Check> {
    let ask = |comc: &TrustedComc| {
        let error =
            directory.client(comc, caller).and_then(|it| it.with_timeout(PATIENCE_WITH_A_COMC).status()).err()?;
        let advice = match error.is_away() {
            true => "Start it, or open the way to it from here.",
            false => "Have its custodian admit this host's caller key, with `sealtrail comc admit`.",
        };
        let check = Check::fault(HERE, format!("ComC {} does not answer.", comc.name), advice);
        told.iter().all(|other| other.summary != check.summary).then(|| check.because(Some(error.to_string())))
    };
    std::thread::scope(|scope| {
        let in_service = trust.comcs.iter().filter(|comc| !comc.retired);
        let asked = Vec::from_iter(in_service.map(|comc| scope.spawn(|| ask(comc))));
        asked.into_iter().filter_map(|asked| asked.join().expect("a call does not panic")).collect()
    })
}

fn describe(checks: &[Check], faults: u64) -> String {
    let mut lines = Vec::new();
    for Check { area, sound, summary, advice, cause } in checks {
        lines.push(format!("{:<6} {area:<13} {summary}", if *sound { "ok" } else { "FAULT" }));
        lines.extend(cause.iter().map(|cause| format!("{:21}Cause: {cause}", "")));
        lines.extend(advice.iter().map(|advice| format!("{:21}To do: {advice}", "")));
    }
    lines.push(if faults == 0 {
        "The installation is sound.".into()
    } else {
        format!("Found {}.", count(faults, "fault"))
    });
    lines.iter().map(|line| printable(line) + "\n").collect()
}
