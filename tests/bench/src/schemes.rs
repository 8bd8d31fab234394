//! What each scheme costs a verifier and one ComC, in one process and with no channel.

use anyhow::{Result, ensure};
use sealtrail_protocol::{Claim, Parameters, Request, Scheme};
use sealtrail_testkit::{Device, World};
use sealtrail_verifier::judge::{Policy, stored_receipt_holds};
use sealtrail_verifier::{Decision, Judge, Offline, Reply};

use crate::{Figures, cpu_time, median, payload};

const BATCH: u32 = 4096;
const ROUNDS: u32 = 5;
const SINGLES: u32 = 101;

pub fn measure() -> Result<Figures> {
    let mut world = World::new(1);
    let mut figures = Vec::new();
    for &scheme in Scheme::ALL {
        let mut device = world.provision("device", Parameters { scheme, ..Parameters::default() });
        let receipts =
            (0..ROUNDS).map(|round| receipt(&mut world, &mut device, round * BATCH)).collect::<Result<Vec<_>>>()?;
        let singles = (0..SINGLES)
            .map(|n| commitment(&mut world, &mut device, ROUNDS * BATCH + n))
            .collect::<Result<Vec<_>>>()?;
        for (path, samples) in [("receipt", receipts), ("commitment", singles)] {
            figures.push((format!("{scheme}_verify_{path}_us"), median(samples.iter().map(|sample| sample.0))));
            figures.push((format!("{scheme}_comc_{path}_us"), median(samples.iter().map(|sample| sample.1))));
        }
    }
    Ok(figures)
}

/// The three shares' answers, and the time that one took.
fn answers(world: &mut World, request: &Request) -> (f64, Vec<Vec<u8>>) {
    let answer = |share| match world.comcs.replica(share, 0).reply(request) {
        Reply::Answer(bytes) => bytes,
        other => panic!("an honest ComC said {other:?}"),
    };
    let (time, answers) = cpu_time(&[std::process::id()], || (1..=3).map(answer).collect());
    (time / 3.0, answers)
}

/// The verifier's time and a ComC's, for each entry.
fn receipt(world: &mut World, device: &mut Device, first: u32) -> Result<(f64, f64)> {
    let entries: Vec<_> = (first..first + BATCH).map(|index| device.next(index, &payload(index))).collect();
    let (comc, answers) = answers(world, &Request::receipt(&device.claims(&entries)));
    let (verifier, holds) = cpu_time(&[std::process::id()], || {
        stored_receipt_holds(&world.trust, device.record(), &device.claims(&entries), &answers)
    });
    ensure!(holds, "a genuine batch did not verify");
    Ok((verifier / f64::from(BATCH), comc / f64::from(BATCH)))
}

fn commitment(world: &mut World, device: &mut Device, index: u32) -> Result<(f64, f64)> {
    let entry = [device.next(index, &payload(index))];
    let Claim { selector, .. } = device.claims(&entry)[0];
    let (comc, answers) =
        answers(world, &Request::Commitments { device: device.id(), first: index, count: 1, x: selector.x() });
    let decide = || {
        Judge::new(&world.trust, &mut Offline, &device.claims(&entry), |_| device.record(), Policy::default())
            .decide(&answers)
    };
    let (verifier, judgement) = cpu_time(&[std::process::id()], decide);
    ensure!(judgement.decisions == [Decision::Verified], "a genuine entry did not verify");
    Ok((verifier, comc))
}
