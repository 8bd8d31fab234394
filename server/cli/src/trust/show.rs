//! A trust file in words, and the check of its quotes.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use sealtrail_comc_client::{attestation, now};
use sealtrail_protocol::hash::hash;
use sealtrail_verifier::trust::TrustedKey;
use sealtrail_verifier::{Mode, Standing, Trust, TrustedComc, TrustedWitness};

use super::shown;
use crate::comc::print;

pub fn describe(trust: &Trust) -> String {
    let unattested = if trust.allow_unattested { "allowed" } else { "forbidden" };
    let roots = trust.timestamp_roots.iter().map(|pem| hex::encode(hash("timestamp-root", &[pem.as_bytes()])));
    let declarations = trust.declarations.iter().map(|declaration| {
        format!("{} from index {}: {}", declaration.device, declaration.from_index, declaration.reason)
    });
    let earlier_pins =
        trust.earlier_pins.iter().flat_map(|(name, ids)| ids.iter().map(move |id| format!("{id}  {name}")));
    [
        format!("Fingerprint {}\nComCs without a quote: {unattested}\n", trust.fingerprint()),
        section("ComCs", trust.comcs.iter().map(comc_line)),
        section("Their custodians", trust.comcs.iter().filter_map(custodian_line)),
        section("Burnt shares", &trust.burnt_shares),
        section("Allowed enclaves", &trust.allowed_enclaves),
        section("Allowed TCB statuses besides UpToDate", &trust.allowed_tcb_statuses),
        section("Provisioner keys", trust.provisioners.iter().map(key_line)),
        section("Ledger keys", trust.ledger_keys.iter().map(key_line)),
        section("Export keys", trust.export_keys.iter().map(key_line)),
        section("Officer keys", trust.officers.iter().map(key_line)),
        section(&witnesses_title(trust), trust.witnesses.iter().map(witness_line)),
        section("Timestamp roots, by hash", roots),
        section("Pinned names", trust.pins.iter().map(|(name, device)| format!("{device}  {name}"))),
        section("Devices that bore those names before", earlier_pins),
        section("Compromised devices", declarations),
        section("Warnings", warnings(trust)),
    ]
    .concat()
}

pub fn warnings(trust: &Trust) -> Vec<String> {
    let shares: BTreeSet<u8> = trust.comcs.iter().map(|comc| comc.share).collect();
    let thin = shares.iter().filter_map(|share| match trust.replicas(*share).count() {
        0 => Some(format!("share {share} has no ComC in service, so no new entry can be verified")),
        1 => Some(format!("share {share} is down to one replica")),
        _ => None,
    });
    let all_burnt = !shares.is_empty() && shares.is_subset(&trust.burnt_shares);
    let mut warnings: Vec<_> = thin.collect();
    if all_burnt {
        warnings.push("every share is burnt: only what an earlier checkpoint covers stands".into());
    }
    if trust.has_unbounded_key() {
        warnings.push("a key that is retired with no checkpoint can still sign: retire it again with --after".into());
    }
    let (quorum, count) = (trust.quorum(), trust.witnesses_in_service());
    if !trust.witnesses.is_empty() && quorum > count {
        warnings.push(format!(
            "the quorum is {quorum} and the witnesses in service number {count}, so no new head can count"
        ));
    } else if count > 0 && 2 * quorum <= count {
        warnings.push(format!("a quorum of {quorum} among {count} witnesses lets two checkers be shown two ledgers"));
    }
    warnings
}

fn section(title: &str, lines: impl IntoIterator<Item = impl Display>) -> String {
    let lines: String = lines.into_iter().map(|line| format!("  {}\n", shown(&line.to_string()))).collect();
    if lines.is_empty() { lines } else { format!("\n{title}\n{lines}") }
}

fn comc_line(comc: &TrustedComc) -> String {
    let quote = if comc.attestation.is_some() { "with a quote" } else { "no quote" };
    format!("{}  share {}  {}, {quote}  {}{}", comc.name, comc.share, comc.mode, comc.identity, mark(comc.standing()))
}

fn witnesses_title(trust: &Trust) -> String {
    let age = humantime::format_duration(Duration::from_millis(trust.max_head_age()));
    format!("Witnesses, of which {} must agree, by heads no older than {age}", trust.quorum())
}

fn witness_line(witness: &TrustedWitness) -> String {
    let owner = if witness.operators_own { "  the operator's own" } else { "" };
    format!("{}  {}{owner}{}", witness.name, witness.key, mark(witness.standing()))
}

fn custodian_line(comc: &TrustedComc) -> Option<String> {
    Some(format!("{}  {}", comc.name, comc.custodian?))
}

fn key_line(trusted: &TrustedKey<impl Display>) -> String {
    format!("{}{}", trusted.key, mark(trusted.standing()))
}

fn mark(standing: Standing) -> String {
    if standing == Standing::InService { String::new() } else { format!("  {standing}") }
}

pub fn check(trust: &Trust, as_of_today: bool) -> Result<()> {
    let mut failures = 0;
    for comc in &trust.comcs {
        let finding = check_comc(trust, comc, as_of_today && !comc.retired).unwrap_or_else(|error| {
            failures += 1;
            format!("FAILED: {error:#}")
        });
        print(&shown(&format!("ComC {} (share {}): {finding}", comc.name, comc.share)))?;
    }
    ensure!(failures == 0, "{failures} of {} ComCs failed the check", trust.comcs.len());
    Ok(())
}

fn check_comc(trust: &Trust, comc: &TrustedComc, as_of_today: bool) -> Result<String> {
    if comc.mode != Mode::Hardware && comc.attestation.is_none() {
        return Ok(format!("{}, with no quote and no isolation", comc.mode));
    }
    let stored = comc.attestation.as_ref().context("it claims hardware and has no quote")?;
    let at = if as_of_today { now() } else { stored.checked_at.min(now()) };
    let attested = attestation::check_recipient(trust, comc, at)?.context("it has no quote")?;
    let day = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(at));
    let advisories = attested.advisories;
    Ok(format!("enclave {}, TCB status {} {advisories:?}, as of {day}", attested.enclave, attested.tcb_status))
}
