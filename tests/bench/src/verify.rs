//! Our CPU time for an entry, with three real ComC processes and their channels, beside ed25519-dalek's.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};
use ed25519_dalek::{Signer, SigningKey, Verifier};
use sealtrail_comc_client::{CallerKey, Client, Directory};
use sealtrail_protocol::registration::Profile;
use sealtrail_protocol::{ComcId, Entry, Parameters, Request};
use sealtrail_stack::Stack;
use sealtrail_testkit::Device;
use sealtrail_verifier::judge::Policy;
use sealtrail_verifier::{Comcs, Decision, Judge, Reply, Trust, TrustedComc, claims};

use crate::{Figures, cpu_time, median, payload, scaled};

const BATCH: usize = 4096;
const FLEET: usize = 10_000;
const ROUNDS: usize = 15;

struct Clients(HashMap<ComcId, Client>);

impl Comcs for Clients {
    fn ask(&mut self, request: &Request, comcs: &[&TrustedComc]) -> Vec<Reply> {
        let ask = |comc: &&TrustedComc| match self.0[&comc.identity].ask(request) {
            Ok(sealtrail_comc_client::Reply::Answer(bytes)) => Reply::Answer(bytes),
            other => panic!("an honest ComC said {other:?}"),
        };
        comcs.iter().map(ask).collect()
    }
}

struct Rig {
    trust: Trust,
    clients: Clients,
    /// This process, and every ComC.
    pids: Vec<u32>,
}

/// Devices that take turns, each signing its next entry.
struct Fleet {
    devices: Vec<Device>,
    signed: usize,
}

impl Fleet {
    fn enrol(stack: &Stack, count: usize) -> Self {
        let profiles = |count| std::iter::repeat_n(Profile { name: "device".into(), ..Profile::default() }, count);
        let devices = std::thread::scope(|scope| {
            let parts: Vec<_> = (0..4)
                .map(|part| scope.spawn(move || stack.enrol(profiles((count + part) / 4), Parameters::default())))
                .collect();
            parts.into_iter().flat_map(|part| part.join().expect("enrolment works")).collect()
        });
        Self { devices, signed: 0 }
    }

    fn batch(&mut self) -> Vec<(usize, Vec<u8>)> {
        let first = self.signed;
        let count = self.devices.len();
        self.signed += BATCH;
        let sign = |n: usize| (n % count, self.devices[n % count].next((n / count) as u32, &payload(n as u32)));
        (first..self.signed).map(sign).collect()
    }
}

impl Rig {
    /// From an entry's bytes to its verdict, in microseconds an entry.
    fn time(&mut self, fleet: &mut Fleet) -> Result<f64> {
        let batch = fleet.batch();
        let (time, judgement) = cpu_time(&self.pids, || {
            let record = |at: usize| fleet.devices[batch[at].0].record();
            let open = |at: usize| (Entry::decode(&batch[at].1).expect("a whole entry"), record(at));
            let claims = claims(&(0..BATCH).map(open).collect::<Vec<_>>());
            Judge::new(&self.trust, &mut self.clients, &claims, record, Policy::default()).decide(&[])
        });
        ensure!(judgement.decisions == [Decision::Verified; BATCH], "a genuine batch did not verify");
        Ok(time / BATCH as f64)
    }
}

pub fn measure() -> Result<Figures> {
    let stack = Stack::start();
    let trust = stack.trust();
    let directory = Directory::load(Path::new(&stack.env["SEALTRAIL_COMCS"]))?;
    let caller = CallerKey::load(Path::new(&stack.env["SEALTRAIL_CALLER_KEY"]))?;
    let clients =
        trust.comcs.iter().map(|comc| Ok((comc.identity, directory.client(comc, &caller)?))).collect::<Result<_>>()?;
    let pids = trust
        .comcs
        .iter()
        .map(|comc| stack.pid(&format!("comc/{}/pid", comc.name)))
        .chain([std::process::id()])
        .collect();
    let mut rig = Rig { trust, clients: Clients(clients), pids };
    let mut one = Fleet::enrol(&stack, 1);
    let mut fleet = Fleet::enrol(&stack, scaled(FLEET));

    let key = SigningKey::from_bytes(&[7; 32]);
    let payloads: Vec<_> = (0..BATCH as u32).map(payload).collect();
    let (messages, signatures): (Vec<_>, Vec<_>) =
        payloads.iter().map(|payload| (&payload[..], key.sign(payload))).unzip();
    let keys = vec![key.verifying_key(); BATCH];
    let ours = [std::process::id()];
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let (single, holds) = cpu_time(&ours, || {
            messages.iter().zip(&signatures).all(|(message, signature)| keys[0].verify(message, signature).is_ok())
        });
        let (batched, batch) = cpu_time(&ours, || ed25519_dalek::verify_batch(&messages, &signatures, &keys));
        ensure!(holds && batch.is_ok(), "Ed25519 did not verify");
        rounds.push([single / BATCH as f64, batched / BATCH as f64, rig.time(&mut one)?, rig.time(&mut fleet)?]);
    }
    let figure = |key: &str, value: fn(&[f64; 4]) -> f64| (key.into(), median(rounds.iter().map(value)));
    Ok(vec![
        figure("ed25519_verify_us", |round| round[0]),
        figure("ed25519_batch_verify_us", |round| round[1]),
        figure("verify_us", |round| round[2]),
        figure("fleet_verify_us", |round| round[3]),
        figure("verify_vs_ed25519", |round| round[0] / round[2]),
        figure("verify_vs_ed25519_batch", |round| round[1] / round[2]),
        figure("fleet_verify_vs_ed25519", |round| round[0] / round[3]),
    ])
}
