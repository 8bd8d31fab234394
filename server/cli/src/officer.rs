//! Signing orders, and seeing them into the ledger and to the witnesses.

use sealtrail_verifier::ledger::Checkpoint;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ed25519_dalek::SigningKey;
use nix::unistd::{User, getuid};
use sealtrail_api::heads::LONGEST_WAIT_MS;
use sealtrail_api::orders::OrderPlaced;
use sealtrail_client::Client;
use sealtrail_comc_client::files;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::head::{Demands, HeadCheck, Scope, SignedHead};
use sealtrail_verifier::order::{Action, Audited, MAX_ORDER_BYTES, Order, Terms};
use sealtrail_verifier::{Standing, Trust};

use crate::check::heads::{self, Plan};
use crate::devices::Listed;
use crate::keygen::Kind;
use crate::settings::{now, required, short_text};
use crate::witness::Witnesses;

const PATIENCE_WITH_WITNESSES: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct OfficerArgs {
    /// The officer's key
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_OFFICER_KEY")]
    officer_key: Option<PathBuf>,
    /// Who answers for the order. Every later audit shows it. By default your login name
    #[arg(long, value_name = "NAME", env = "SEALTRAIL_PERSON", value_parser = short_text)]
    person: Option<String>,
}

pub struct Officer {
    key: SigningKey,
    person: String,
}

impl OfficerArgs {
    pub fn has_key(&self) -> bool {
        self.officer_key.is_some()
    }

    pub fn open(&self, trust: &Trust) -> Result<Officer> {
        let path = required(self.officer_key.as_deref(), "SEALTRAIL_OFFICER_KEY")?;
        let key = SigningKey::from_bytes(&*files::read_key(path, Kind::Officer.name())?);
        let public = PublicKey::of(&key);
        let standing = trust.officers.iter().find(|trusted| trusted.key == public).map(|trusted| trusted.standing());
        let standing = standing.with_context(|| {
            format!("the trust file does not list this officer. Add it with `sealtrail trust add-key officer {public}`")
        })?;
        ensure!(standing == Standing::InService, "the officer's key {public} is {standing}");

        let login = || User::from_uid(getuid()).ok().flatten().map(|user| user.name);
        let person = self.person.clone().or_else(login).context("say who answers for the order, with --person")?;
        Ok(Officer { key, person })
    }
}

impl Officer {
    pub fn sign(&self, device: &Listed, action: Action, audited: Audited, reason: &str) -> Order {
        let person = self.person.clone();
        Terms { device: device.id(), time: now(), action, audited, person, reason: reason.into() }.sign(&self.key)
    }

    pub fn sign_again(&self, order: &Order) -> Order {
        order.signed_again(&self.key)
    }
}

/// What an order names that waits for no audit.
pub fn latest(client: &Client, trust: &Trust) -> Result<Audited> {
    let note = client.get_bytes("/checkpoints/latest", &[])?;
    Ok((&Checkpoint::verify(&note, trust).context("the backend's checkpoint")?).into())
}

/// Gives the number of its leaf.
pub fn place(client: &Client, device: &Listed, order: &Order) -> Result<u64> {
    let bytes = order.encode();
    ensure!(bytes.len() <= MAX_ORDER_BYTES, "an order may take 1 MiB, and this one takes more: give it in parts");
    let placed: OrderPlaced = client.parse(&client.idempotent().post_bytes(&device.path("orders"), &bytes)?)?;
    Ok(placed.leaf)
}

/// What the witnesses say of some orders that have been placed.
pub struct Witnessed {
    pub heads: Vec<SignedHead>,
    /// For each order: whether a quorum has seen it, or the trust file lists no witness.
    pub is_seen: Vec<bool>,
}

pub fn await_witnesses(
    client: &Client,
    trust: &Trust,
    witnesses: &Witnesses,
    orders: &[(&Listed, &Order)],
) -> Result<Witnessed> {
    let mut devices: Vec<_> = orders.iter().map(|(device, _)| (*device).clone()).collect();
    devices.dedup_by_key(|device| device.id());
    let start = Instant::now();
    loop {
        let heads = heads::witnessed(client, trust, witnesses, &devices, LONGEST_WAIT_MS)?;
        let is_seen = |(device, order): &(&Listed, &Order)| {
            let mut evidence = Plan::new(device, trust, &heads, None).evidence;
            evidence.proof =
                heads::proof(client, device, u32::MAX, evidence.witnessed.iter().flat_map(|it| it.cuts()))?;
            let no_rows = Scope::of(u32::MAX..=u32::MAX);
            Ok(HeadCheck::new(trust, &device.registration, &evidence, no_rows, Demands::default()).has_witnessed(order))
        };
        let is_seen: Vec<_> = match trust.witnesses.is_empty() {
            true => vec![true; orders.len()],
            false => orders.iter().map(is_seen).collect::<Result<_>>()?,
        };
        if !is_seen.contains(&false) || start.elapsed() > PATIENCE_WITH_WITNESSES {
            return Ok(Witnessed { heads, is_seen });
        }
        std::thread::sleep((start.elapsed() / 2).max(Duration::from_millis(50)));
    }
}
