//! The checks on those whom the backend depends on: ComCs, witnesses and sinks, with their keys and clocks.

use std::collections::{BTreeSet, HashSet};

use sealtrail_api::diagnosis::Check;
use sealtrail_client::text::count;
use sealtrail_verifier::Trust;
use sealtrail_verifier::head::SignedHead;
use sealtrail_verifier::ledger::Checkpoint;

use super::{Area, CLOCK_TOLERANCE, Readings, in_words};
use crate::comcs::Network;
use crate::keys::{self, Signers};
use crate::now;
use crate::outages::{self, Part};
use crate::state::State;

const DAY: i64 = 86_400_000;
const RESTART_OR_HAND_OVER: &str =
    "Start it again. If its machine is lost, deploy a new replica and give it a handover.";
const FINISH_THE_CHANGE: &str = "Finish the change of provisioner, with `sealtrail comc change-provisioner`.";

pub fn keys(state: &State, network: &Network, readings: &Readings) -> Vec<Check> {
    let mut area = Area::new("keys");
    if network.is_stale(&state.config)
        && let Err(error) = state.refresh_network()
    {
        let summary = "The trust file or the ComCs' directory has changed, and cannot be used. The backend would not start again.";
        area.fault_because(summary, "Put a sound copy back.", Some(format!("{error:#}")));
    }
    let trust = &state.network().trust;
    let on_disk =
        Signers::load(&state.config, trust).and_then(|signers| Ok((signers, keys::read_seal(&state.config.seal_key)?)));
    match on_disk {
        Err(error) => area.fault_because(
            "The backend's key files do not fit its trust file. Exports may fail, and it would not start again.",
            "Put the files back from their backup, or from the host where they were rotated.",
            Some(format!("{error:#}")),
        ),
        Ok((signers, seal))
            if signers.origin() != state.signers().origin() || seal.check_value() != state.seal().check_value() =>
        {
            area.fault(
                "The backend runs with another ledger or seal key than its files hold.",
                "Restart it, if that is meant.",
            );
        }
        Ok(_) => {}
    }
    if let Some(Err(error)) = readings.checkpoint.as_ref().map(|note| Checkpoint::verify(note.as_bytes(), trust)) {
        let advice =
            "If the database was restored, follow the manual's steps for that. Otherwise somebody has changed it.";
        area.fault_because(
            "The trust file does not count the ledger's checkpoint, so nothing can be added.",
            advice,
            Some(error.to_string()),
        );
    }
    if trust.has_unbounded_key() {
        area.fault(
            "A key is retired with no checkpoint, so whoever gets it can still sign.",
            "Retire it again with --after.",
        );
    }
    let mut obeyed = HashSet::new();
    for comc in &trust.comcs {
        let Some(status) = network.health(comc.identity).and_then(|health| health.status) else { continue };
        obeyed.extend((!comc.retired).then_some(status.provisioner));
        if trust.provisioners.iter().all(|it| it.retired || it.key != status.provisioner) {
            let summary =
                format!("ComC {} obeys a provisioner who is not in service, so it takes no new device.", comc.name);
            area.fault(summary, FINISH_THE_CHANGE);
        }
    }
    if obeyed.len() > 1 {
        area.fault("The ComCs obey different provisioners, so neither can provision.", FINISH_THE_CHANGE);
    }
    area.or_sound("The backend's keys, and the provisioner whom the ComCs obey, are in service in its trust file.")
}

pub fn replicas(network: &Network) -> Vec<Check> {
    let mut area = Area::new("replicas");
    let trust = &network.trust;
    for comc in trust.comcs.iter().filter(|comc| !comc.retired) {
        let name = &comc.name;
        let Some(health) = network.health(comc.identity) else {
            area.fault(
                format!("ComC {name} has no address."),
                "Give it one, with `sealtrail trust add-comc --address`.",
            );
            continue;
        };
        if health.error.is_some() {
            area.fault_because(format!("ComC {name} does not answer."), RESTART_OR_HAND_OVER, health.error);
        }
        let lacking = network.lacking(comc.identity) as u64;
        if lacking > 0 {
            area.fault_because(
                format!("ComC {name} lacks at least {} of its share.", count(lacking, "device")),
                "Give it a handover from a replica that has them. If none has, restore a later copy of a replica's folder.",
                network.answering(comc.identity).and_then(|(link, _)| link.inventory().refusal.clone()),
            );
        }
        let Some(status) = health.status else { continue };
        if let Some(warning) = status.warning {
            area.fault(format!("ComC {name}: {warning}."), "Deploy a new replica, and give it a handover.");
        }
        if status.mode != comc.mode {
            let summary =
                format!("ComC {name} says that it is {}, and the trust file says {}.", status.mode, comc.mode);
            area.fault(summary, "Ask its custodian, and run `sealtrail trust check`.");
        }
    }
    let shares = BTreeSet::from_iter(trust.comcs.iter().map(|comc| comc.share));
    for &share in &shares {
        if trust.replicas(share).count() < 2 {
            area.fault(
                format!("Share {share} has no second replica. If its last is lost, so is the share."),
                "Deploy one, and give it a handover.",
            );
        }
        if network.replicas_up(share) == 0 {
            area.fault(
                format!("No replica of share {share} answers, so new entries wait as pending."),
                RESTART_OR_HAND_OVER,
            );
        }
    }
    let all = trust.comcs.iter().filter(|comc| !comc.retired).count() as u64;
    let mode = trust.mode(shares.last().copied().unwrap_or(0));
    area.or_sound(format!(
        "{} of {} answer, and none lacks a device. The weakest is {mode}.",
        count(all, "replica"),
        count(shares.len() as u64, "share")
    ))
}

fn latest_heads(state: &State) -> Vec<(String, SignedHead)> {
    let replies = state.witness_replies.read().expect("no holder panics");
    let answering = replies.iter().filter(|(url, _)| state.failures.cause(Part::Witness, url).is_none());
    answering.filter_map(|(url, reply)| Some((url.clone(), reply.heads.first()?.clone()))).collect()
}

pub fn witnesses(state: &State, trust: &Trust) -> Vec<Check> {
    let mut area = Area::new("witnesses");
    if trust.witnesses.is_empty() {
        return area.or_sound("The trust file lists none, so that a log is complete is the operator's word.");
    }
    for outage in outages::of_witnesses(state) {
        let advice = "Ask its owner to look at its log. After a rotation of keys it needs the new trust file, and after a restore the record from `sealtrail record-restore`.";
        area.fault_because(outage.summary, advice, outage.cause);
    }
    let heads = latest_heads(state);
    let is_fresh = |head: &SignedHead| (now() as u64).saturating_sub(head.time) <= trust.max_head_age();
    let signers =
        HashSet::<_>::from_iter(heads.iter().filter(|(_, head)| is_fresh(head)).map(|(_, head)| head.signer()));
    let in_service = || trust.witnesses.iter().filter(|witness| !witness.retired);
    for (url, _) in heads.iter().filter(|(_, head)| in_service().all(|witness| witness.key != head.signer())) {
        let summary = "A witness signs with a key that is not in service in the trust file.";
        area.fault_because(
            summary,
            "Add its key, or take it out of the setting `witnesses`.",
            Some(format!("the witness at {url}")),
        );
    }
    let (fresh, quorum) = (in_service().filter(|witness| signers.contains(&witness.key)).count(), trust.quorum());
    if fresh < quorum {
        let advice = match state.config.witnesses.len() < in_service().count() {
            true => "Put each witness's URL in the setting `witnesses`.",
            false => "See that they run. A new one first reads the whole ledger.",
        };
        area.fault(
            format!("Audits need fresh heads from {quorum} of the witnesses, and get them from {fresh}."),
            advice,
        );
    }
    let lost = state.witness_replies.read().expect("no holder panics").values().map(|reply| reply.lost_devices).max();
    if let Some(lost) = lost.filter(|lost| *lost > state.config.lost_devices) {
        area.fault(format!("A witness knew {} that a restore has lost.", count(lost, "device")), "Run `sealtrail register` on each station. Put the number of any that are gone for good in the setting `lost_devices`.");
    }
    area.or_sound(format!("{fresh} follow the ledger, and audits need {quorum}."))
}

pub fn sinks(state: &State) -> Vec<Check> {
    let mut area = Area::new("sinks");
    for sink in &state.config.sinks {
        if let Some(cause) = state.failures.cause(Part::Sink, &sink.name) {
            let advice = "Mend its receiver, secret or certificate. It then goes on by itself, and skips nothing.";
            area.fault_because(format!("The sink “{}” cannot deliver.", sink.name), advice, Some(cause));
        }
    }
    area.or_sound(match state.config.sinks.len() {
        0 => "This backend has none.".into(),
        all => format!("This backend has {all}, and none is failing."),
    })
}

pub fn clocks(state: &State, network: &Network, readings: &Readings) -> Vec<Check> {
    const ADVICE: &str = "Have both machines keep time by NTP.";
    let mut area = Area::new("clocks");
    if readings.clock_offset.abs() > CLOCK_TOLERANCE {
        area.fault(
            format!("The database's clock and the backend's differ by {}.", in_words(readings.clock_offset)),
            ADVICE,
        );
    }
    // A head is dated at its witness's last look at the ledger, so only a great age shows a slow clock.
    for (url, head) in latest_heads(state) {
        let ahead = head.time as i64 - now();
        if ahead > CLOCK_TOLERANCE || -ahead > network.trust.max_head_age() as i64 / 2 {
            let summary = format!("A witness dates its heads {} from the backend's time.", in_words(ahead));
            area.fault_because(summary, ADVICE, Some(format!("the witness at {url}")));
        }
    }
    // A ComC tells only its day.
    for comc in &network.trust.comcs {
        let status =
            network.health(comc.identity).filter(|health| health.error.is_none()).and_then(|health| health.status);
        let Some(status) = status.filter(|status| status.periods_left > 0) else { continue };
        let into_its_day = now().saturating_sub((status.period_start as i64).saturating_mul(1000));
        if !(-DAY / 24..DAY + DAY / 24).contains(&into_its_day) {
            area.fault(format!("ComC {} is in another day than the backend.", comc.name), ADVICE);
        }
    }
    area.or_sound("Those of the database, the witnesses and the ComCs agree with the backend's.")
}
