//! Signing and delivering orders. Each signer states the order in full, so nobody signs what a file merely says.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use sealtrail_comc::order::{Action, MAX_SIGNATURES, Order};
use sealtrail_comc_client::{ChannelKey, attestation, files, hand_over, now};
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::{Trust, TrustedComc};
use serde::{Deserialize, Serialize};

use super::{Access, keys};
use crate::trust::{TrustFile, find_comc, shown};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct OrderFile {
    version: u64,
    #[serde(with = "hex")]
    order: Vec<u8>,
}

#[derive(Debug, Args)]
struct Signing {
    /// The order's file: made if it is not there, and otherwise given one more signature
    order: PathBuf,
    /// The secret key of the provisioner or of the share's custodian
    #[arg(long = "key", value_name = "FILE", required = true)]
    keys: Vec<PathBuf>,
    #[command(flatten)]
    trust: TrustFile,
}

impl Signing {
    fn sign(&self, share: u8, action: Action) -> Result<String> {
        let mut order = if self.order.exists() { read(&self.order)? } else { Order::new(share, action) };
        ensure!((order.share, order.action) == (share, action), "{} holds a different order", self.order.display());
        for key in &self.keys {
            order.sign(&keys::signing_key(key)?);
        }
        ensure!(order.signatures.len() <= MAX_SIGNATURES, "an order takes at most {MAX_SIGNATURES} signatures");
        files::write_json(&self.order, &OrderFile { version: 1, order: order.encode() })?;
        Ok(order.signatures.iter().map(|(signer, _)| format!("Signed by {signer}\n")).collect())
    }
}

fn read(path: &Path) -> Result<Order> {
    let file: OrderFile = files::read_versioned(path, "an order")?;
    Order::decode(&file.order).with_context(|| format!("cannot read {}", path.display()))
}

#[derive(Debug, Args)]
pub struct OrderHandoverArgs {
    /// The replica that has the share, by its name or identity in the trust file
    #[arg(long, value_name = "COMC")]
    source: String,
    /// The replica that is to get it
    #[arg(long, value_name = "COMC")]
    target: String,
    /// The target's custodian, where that is not the source's
    #[arg(long, value_name = "KEY")]
    new_custodian: Option<PublicKey>,
    #[command(flatten)]
    signing: Signing,
}

pub fn order_handover(args: &OrderHandoverArgs) -> Result<String> {
    let trust = args.signing.trust.load()?;
    let source = &trust.comcs[find_comc(&trust, &args.source)?];
    let target = &trust.comcs[find_comc(&trust, &args.target)?];
    let checked = check_target(&trust, source, target, args.new_custodian);
    let checked =
        checked.with_context(|| format!("ComC {} must not get share {}", shown(&target.name), source.share))?;
    let action = Action::Handover { source: ChannelKey(source.channel_key), target: ChannelKey(target.channel_key) };
    Ok(format!("{checked}\n{}", args.signing.sign(source.share, action)?))
}

/// Whoever the target obeys can hand the share on, so its two keys matter as much as its code.
fn check_target(
    trust: &Trust,
    source: &TrustedComc,
    target: &TrustedComc,
    custodian: Option<PublicKey>,
) -> Result<String> {
    ensure!(source.identity != target.identity, "it is the source itself");
    ensure!(source.share == target.share, "it holds share {}", target.share);
    ensure!(!target.retired, "it is retired");
    let attested = attestation::check_recipient(trust, target, now())?;
    let charter =
        attestation::description(target).context("its entry does not name its provisioner and custodian")?.charter;
    ensure!(
        trust.provisioners.iter().any(|trusted| trusted.key == charter.provisioner && !trusted.retired),
        "its entry names the provisioner {}, who is retired",
        charter.provisioner
    );
    ensure!(
        custodian.or(source.custodian) == Some(charter.custodian),
        "its custodian is {}; if that is meant, name that key with --new-custodian",
        charter.custodian
    );
    Ok(match attested {
        Some(attested) => {
            format!("The target is enclave {}, with TCB status {}", attested.enclave, attested.tcb_status)
        }
        None => format!("The target is {} and has no quote, which the trust file allows", target.mode),
    })
}

#[derive(Debug, Args)]
pub struct OrderProvisionerArgs {
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..=8))]
    share: u8,
    /// The public key of the provisioner that the share's ComCs obey today
    #[arg(long, value_name = "KEY")]
    from: PublicKey,
    /// The new provisioner's public key, which must be in the trust file
    #[arg(long, value_name = "KEY")]
    to: PublicKey,
    #[command(flatten)]
    signing: Signing,
}

pub fn order_provisioner(args: &OrderProvisionerArgs) -> Result<String> {
    let listed = args.signing.trust.load()?.provisioners.iter().any(|key| key.key == args.to && !key.retired);
    ensure!(listed, "the trust file has no provisioner {} in service: `sealtrail trust add-key provisioner`", args.to);
    args.signing.sign(args.share, Action::Succession { from: args.from, to: args.to })
}

#[derive(Debug, Args)]
pub struct DeliverArgs {
    /// The order, signed by both the provisioner and the share's custodian
    order: PathBuf,
    #[command(flatten)]
    access: Access,
}

pub fn handover(args: &DeliverArgs) -> Result<String> {
    let order = read(&args.order)?;
    let (trust, directory, caller) = args.access.load()?;
    let Action::Handover { source, target } = order.action else {
        bail!("{} is not an order for a handover", args.order.display());
    };
    let reach = |key: ChannelKey| -> Result<_> {
        let comc = trust.comcs.iter().find(|comc| comc.channel_key == key.0);
        Ok(directory
            .client(comc.with_context(|| format!("the trust file has no ComC with the key {key}"))?, &caller)?)
    };
    let source = reach(source)?;
    let target = reach(target)?;
    let devices = hand_over(&order, &source, &target, |done, total| {
        if std::io::stderr().is_terminal() {
            eprint!("\r{done} of {total} devices{}", if done == total { "\n" } else { "" });
        }
    })?;
    Ok(format!("ComC {} now has share {} (devices: {devices})", shown(&target.comc().name), order.share))
}

pub fn change_provisioner(args: &DeliverArgs) -> Result<String> {
    let order = read(&args.order)?;
    let (trust, directory, caller) = args.access.load()?;
    let Action::Succession { to, .. } = order.action else {
        bail!("{} is not an order for a new provisioner", args.order.display());
    };
    ensure!(trust.replicas(order.share).next().is_some(), "the trust file has no ComC for share {}", order.share);
    let deliver = |comc: &TrustedComc| -> Result<String> {
        directory.client(comc, &caller)?.change_provisioner(&order)?;
        Ok(format!("ComC {} now obeys the provisioner {to}\n", shown(&comc.name)))
    };
    trust.replicas(order.share).map(deliver).collect()
}
