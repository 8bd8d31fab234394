//! A decided entry as an event.

use sealtrail_api::Payload;
use sealtrail_api::event::{self, Clock, ComcMode};
use sealtrail_api::reading::{Reading, Shown};
use sealtrail_verifier::{Decision, Mode, Trust, Verdict};

use crate::facts::Facts;
use crate::store::devices::Device;
use crate::store::log::Checked;

pub fn body(trust: &Trust, device: &Device, facts: &Facts, row: &Checked) -> event::Entry {
    let changed = of_changed_row(trust, device, row);
    if let Some(erased) = row.erased() {
        return event::Entry {
            severity: 6,
            verdict: word(facts.verdict_on(&erased.claim, erased.decision, erased.leaf)),
            leaf: erased.leaf.map(|leaf| leaf as u64),
            payload: Payload::Absent("it was erased under an officer's order".into()),
            ..changed
        };
    }
    let Some(checked) = row.entry.as_ref().filter(|checked| checked.decision != Decision::Pending) else {
        return changed;
    };
    let entry = checked.entry.view();
    let Shown { kind, payload, reading, .. } = Shown::of(&entry);
    event::Entry {
        kind,
        severity: entry.header.severity(),
        device_time: entry.header.time,
        device_clock: if entry.header.time_is_unix() { Clock::Unix } else { Clock::Uptime },
        verdict: word(facts.verdict(checked)),
        leaf: checked.leaf.map(|leaf| leaf as u64),
        payload: Payload::Bytes(payload.into()),
        reading,
        ..changed
    }
}

fn word(verdict: Verdict) -> event::Verdict {
    match verdict {
        Verdict::Verified => event::Verdict::Verified,
        Verdict::Tampered => event::Verdict::Tampered,
        // Events have no `pending`. This is their word for a sound signature that somebody else could have made.
        Verdict::AfterCompromise | Verdict::Pending => event::Verdict::AfterCompromise,
    }
}

fn of_changed_row(trust: &Trust, device: &Device, row: &Checked) -> event::Entry {
    event::Entry {
        device: device.in_events(),
        index: row.key.index,
        kind: "unknown".into(),
        severity: 3,
        device_time: 0,
        device_clock: Clock::Uptime,
        received: row.claimed().map_or(0, |decided| decided.received as u64),
        verdict: event::Verdict::Tampered,
        comc_mode: match trust.mode(device.parameters().shares) {
            Mode::Native => ComcMode::Native,
            Mode::Simulated => ComcMode::Simulated,
            Mode::Hardware => ComcMode::Hardware,
        },
        leaf: None,
        payload: Payload::Absent("the stored row was changed or removed after it was decided".into()),
        reading: Reading::default(),
    }
}
