//! The changes to a trust file. Making one twice is the same as making it once.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sealtrail_backend::keys::origin_of;
use sealtrail_comc_client::{Directory, attestation, files, now};
use sealtrail_protocol::DeviceId;
use sealtrail_protocol::registration::{PublicKey, check_name};
use sealtrail_verifier::standing::LastCheckpoint;
use sealtrail_verifier::trust::TrustedKey;
use sealtrail_verifier::{Declaration, Mode, Standing, Trust, TrustedComc, TrustedWitness};

use super::{Edit, KeyKind, Last, Rule, find_comc, shown};
use crate::comc::{Entry, Pccs};
use crate::settings::load_checkpoint;

pub(super) fn apply(trust: &mut Trust, change: Edit) -> Result<()> {
    match change {
        Edit::AddComc { entry, address, comcs } => add_comc(trust, &entry, address.as_deref().zip(comcs.as_deref()))?,
        Edit::Renew(pccs) => renew(trust, &pccs)?,
        Edit::RetireComc { comc, last } => {
            let end = End::retirement(&last, trust)?;
            end_comc(trust, &comc, end)?
        }
        Edit::RevokeComc { comc } => end_comc(trust, &comc, End::Revoked)?,
        Edit::Burn { share } => {
            ensure!(trust.comcs.iter().any(|comc| comc.share == share), "the trust file has no share {share}");
            trust.burnt_shares.insert(share);
        }
        Edit::AddKey { kind, key } => set_key(trust, kind, &key, None)?,
        Edit::RetireKey { kind, key, last } => {
            let end = End::retirement(&last, trust)?;
            set_key(trust, kind, &key, Some(end))?
        }
        Edit::RevokeKey { kind, key } => set_key(trust, kind, &key, Some(End::Revoked))?,
        Edit::AddWitness { name, key, operators_own } => {
            append_new(&mut trust.witnesses, [TrustedWitness::new(name, key, operators_own)]);
        }
        Edit::RetireWitness { name, after } => {
            let end = if after.is_some() { End::retirement(&Last { after }, trust)? } else { End::Revoked };
            let witness = trust.witnesses.iter_mut().find(|witness| witness.name == name);
            let witness = witness.with_context(|| format!("the trust file has no witness named {}", shown(&name)))?;
            end.apply(&mut witness.retired, &mut witness.retired_after, &mut witness.revoked)?
        }
        Edit::Quorum { count } => trust.witness_quorum = Some(count),
        Edit::MaxHeadAge { age } => {
            let seconds = u32::try_from(age.as_secs()).ok().and_then(NonZeroU32::new);
            trust.max_head_age_seconds = Some(seconds.context("the age must be from a second to a century")?);
        }
        Edit::Pin { name, device, replaces } => pin(trust, name, device, replaces)?,
        Edit::Unpin { name } => {
            let name = trust.pin(&name).map_or(name, |(as_pinned, _)| as_pinned.into());
            trust.pins.remove(&name).with_context(|| format!("{} is not pinned", shown(&name)))?;
            trust.earlier_pins.remove(&name);
        }
        Edit::ImportDeclarations { file } => append_new(&mut trust.declarations, read_declarations(&file)?),
        Edit::AddTimestampRoot { file } => append_new(&mut trust.timestamp_roots, [read_certificate(&file)?]),
        Edit::Enclave { rule, mrenclave } => follow(&mut trust.allowed_enclaves, rule, mrenclave),
        Edit::Tcb { rule, status } => follow(&mut trust.allowed_tcb_statuses, rule, status),
        Edit::Unattested { rule } => trust.allow_unattested = rule == Rule::Allow,
    }
    Ok(())
}

fn add_comc(trust: &mut Trust, entry: &Path, listing: Option<(&str, &Path)>) -> Result<()> {
    let Entry { comc, .. } = files::read_versioned(entry, "the output of `sealtrail comc describe`")?;
    let identity = comc.identity;
    admit_comc(trust, comc)?;
    if let Some((address, path)) = listing {
        let has_port = address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        ensure!(has_port, "the address must be HOST:PORT");
        let mut directory = if path.exists() { Directory::load(path)? } else { Directory::default() };
        directory.insert(identity, address);
        // A crash after this leaves an address that nobody uses.
        directory.save(path)?;
    }
    Ok(())
}

/// Checks its quote, and lists it or renews its entry.
pub fn admit_comc(trust: &mut Trust, mut comc: TrustedComc) -> Result<()> {
    let refusal = format!("cannot add ComC {}", shown(&comc.name));
    ensure!(
        comc.mode != Mode::Hardware || comc.attestation.is_some(),
        "{refusal}: it claims hardware and has no quote"
    );
    let checked_at = now();
    attestation::check_recipient(trust, &comc, checked_at).context(refusal.clone())?;
    comc.attestation.iter_mut().for_each(|attestation| attestation.checked_at = checked_at);
    insert_comc(trust, comc).context(refusal)?;
    Ok(trust.validate()?)
}

/// A quote stays good, and its collateral lasts a month.
fn renew(trust: &mut Trust, pccs: &Pccs) -> Result<()> {
    let rules = trust.clone();
    let in_service = trust.comcs.iter_mut().filter(|comc| !comc.retired);
    let quoted = Vec::from_iter(in_service.filter_map(|comc| Some((&comc.name, comc.attestation.as_mut()?))));
    ensure!(!quoted.is_empty(), "no ComC in service has a quote");
    for (name, stored) in quoted {
        let refusal = || format!("cannot renew ComC {}", shown(name));
        let renewed = pccs.attest(stored.quote.clone()).with_context(refusal)?;
        attestation::check_quote(&rules, &renewed, renewed.checked_at).with_context(refusal)?;
        *stored = renewed;
    }
    Ok(())
}

fn insert_comc(trust: &mut Trust, comc: TrustedComc) -> Result<()> {
    let namesake = trust.comcs.iter().any(|other| other.name == comc.name && other.identity != comc.identity);
    ensure!(!namesake, "another ComC has that name");
    let Some(known) = trust.comcs.iter_mut().find(|known| known.identity == comc.identity) else {
        trust.comcs.push(comc);
        return Ok(());
    };
    ensure!(!known.retired, "it is retired");
    ensure!(
        (known.share, known.channel_key, known.mode) == (comc.share, comc.channel_key, comc.mode),
        "the trust file lists that identity with another share, key or mode"
    );
    *known = comc;
    Ok(())
}

/// How a key's service ends.
pub enum End {
    Retired(Option<LastCheckpoint>),
    /// For a step that may be repeated after the ledger has grown.
    RetiredUnlessEarlier(LastCheckpoint),
    Revoked,
}

impl End {
    fn retirement(last: &Last, trust: &Trust) -> Result<Self> {
        let checkpoint = last.after.as_deref().map(|path| load_checkpoint(path, trust)).transpose()?;
        Ok(Self::Retired(checkpoint.map(LastCheckpoint)))
    }

    /// No change widens what a key counts for.
    fn apply(self, retired: &mut bool, retired_after: &mut Option<LastCheckpoint>, revoked: &mut bool) -> Result<()> {
        match self {
            Self::Retired(None) => {}
            Self::Retired(Some(last)) => {
                if let Some(LastCheckpoint(earlier)) = retired_after {
                    let standing = Standing::RetiredAfter(earlier);
                    ensure!(standing.reaches(&last.0), "it is {standing} already, and that cannot be put later");
                }
                *retired_after = Some(last);
            }
            Self::RetiredUnlessEarlier(last) => _ = retired_after.get_or_insert(last),
            Self::Revoked => *revoked = true,
        }
        *retired = true;
        Ok(())
    }
}

fn end_comc(trust: &mut Trust, wanted: &str, end: End) -> Result<()> {
    let position = find_comc(trust, wanted)?;
    let comc = &mut trust.comcs[position];
    end.apply(&mut comc.retired, &mut comc.retired_after, &mut comc.revoked)
}

/// Adds a key, or ends its service.
pub fn set_key(trust: &mut Trust, kind: KeyKind, key: &str, end: Option<End>) -> Result<()> {
    if let (KeyKind::Ledger, Some(End::Retired(Some(LastCheckpoint(last))))) = (kind, &end) {
        ensure!(
            last.origin() == origin_of(key.trim()),
            "that checkpoint is of another ledger, so nothing that the key signed would count"
        );
    }
    let public = || key.parse::<PublicKey>().map_err(|why| anyhow!("that is no public key: {why}"));
    match kind {
        KeyKind::Provisioner => set_in(&mut trust.provisioners, public()?, end),
        KeyKind::Ledger => set_in(&mut trust.ledger_keys, key.trim().into(), end),
        KeyKind::Export => set_in(&mut trust.export_keys, public()?, end),
        KeyKind::Officer => set_in(&mut trust.officers, public()?, end),
    }
}

fn set_in<K: PartialEq>(keys: &mut Vec<TrustedKey<K>>, key: K, end: Option<End>) -> Result<()> {
    match (keys.iter_mut().find(|trusted| trusted.key == key), end) {
        (Some(trusted), Some(end)) => {
            end.apply(&mut trusted.retired, &mut trusted.retired_after, &mut trusted.revoked)?
        }
        (Some(trusted), None) => ensure!(!trusted.retired, "that key is {}; make a new one", trusted.standing()),
        (None, Some(_)) => bail!("the trust file has no such key of that kind"),
        (None, None) => keys.push(TrustedKey::new(key)),
    }
    Ok(())
}

fn pin(trust: &mut Trust, name: String, device: DeviceId, replaces: Vec<DeviceId>) -> Result<()> {
    check_name(&name)?;
    let name = trust.pin(&name).map_or(name, |(as_pinned, _)| as_pinned.into());
    if let Some(pinned) = trust.pins.insert(name.clone(), device) {
        ensure!(
            pinned == device || replaces.contains(&pinned),
            "{name} is pinned to device {pinned}; unpin it first, or add --replaces {pinned} if this is its successor"
        );
    }
    if !replaces.is_empty() {
        trust.earlier_pins.entry(name).or_default().extend(replaces);
    }
    Ok(())
}

fn read_declarations(path: &Path) -> Result<Vec<Declaration>> {
    let text = if path == Path::new("-") {
        let bytes = files::read_to_limit(std::io::stdin(), files::MAX_BYTES).context("cannot read standard input")?;
        String::from_utf8(bytes).context("standard input is not UTF-8 text")?
    } else {
        files::read_text(path)?.to_string()
    };
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is not a JSON array of declarations", path.display()))
}

fn read_certificate(path: &Path) -> Result<String> {
    let text = files::read_text(path)?;
    let labels: Vec<_> = text.lines().map(str::trim).filter(|line| line.starts_with("-----")).collect();
    let one_certificate = labels == ["-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"];
    ensure!(one_certificate, "{} must hold one certificate in PEM, and no key", path.display());
    let lines = text.lines().map(str::trim).skip_while(|line| *line != labels[0]);
    Ok(lines.take_while(|line| *line != labels[1]).chain([labels[1]]).map(|line| format!("{line}\n")).collect())
}

pub fn append_new<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

fn follow<T: Ord>(allowed: &mut BTreeSet<T>, rule: Rule, value: T) {
    match rule {
        Rule::Allow => allowed.insert(value),
        Rule::Forbid => allowed.remove(&value),
    };
}
