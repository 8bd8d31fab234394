//! What a check has to say beside verdicts and findings. A caveat accuses nobody, and can keep a log from being clean.

use sealtrail_protocol::DeviceId;
use serde::{Deserialize, Serialize};

use crate::standing::KeyRole;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Caveat {
    /// Nothing stands at these indexes, and only a pending entry after them can tell whether they were used.
    UndecidedGap { first_index: u32, last_index: u32 },
    /// Signatures that hold, under keys that others may have. Only a checkpoint from before that can verify them.
    NeedsCheckpoint { entries: u64 },
    /// The provisioner's key was retired after a checkpoint, and the registration is not shown to lie under that.
    UnprovenRegistration,
    /// Entries of a bundle that the ledger is not shown to hold, and that did not just arrive.
    UnprovenTimes { entries: u64 },
    /// The heartbeat is overdue, and the backend has not been listening for long enough to have heard it.
    BackendWasAway,
    /// The device promised a heartbeat, and its log is empty.
    NeverHeard,
    /// Entries still arrive, and the newest was signed too long ago by the device's own clock.
    Stale {
        /// Unix milliseconds.
        signed_at: u64,
    },
    /// Payloads that a bundle keeps back inside the indexes and times that it was asked for.
    Withheld { entries: u64 },
    /// The result rests on a key that is out of service.
    RetiredKey { role: KeyRole, key: String },
    /// The backend names `count` devices whose entries the ledger has lost, these among them.
    DevicesWithLosses { count: u64, devices: Vec<String> },
    /// Why there is a `ledger_mismatch`: the kept checkpoint has this device where the backend shows another.
    OtherDevice { registered: DeviceId },
}

/// What a caveat does to the status of a check that found nothing else.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Undecided,
    FailsStrict,
    Warning,
}

impl Caveat {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::UndecidedGap { .. } => "undecided_gap",
            Self::NeedsCheckpoint { .. } => "needs_checkpoint",
            Self::UnprovenRegistration => "unproven_registration",
            Self::UnprovenTimes { .. } => "unproven_times",
            Self::BackendWasAway => "backend_was_away",
            Self::NeverHeard => "never_heard",
            Self::Stale { .. } => "stale",
            Self::Withheld { .. } => "withheld",
            Self::RetiredKey { .. } => "retired_key",
            Self::DevicesWithLosses { .. } => "devices_with_losses",
            Self::OtherDevice { .. } => "other_device",
        }
    }

    pub fn effect(&self) -> Effect {
        match self {
            Self::UndecidedGap { .. }
            | Self::NeedsCheckpoint { .. }
            | Self::UnprovenRegistration
            | Self::UnprovenTimes { .. }
            | Self::BackendWasAway => Effect::Undecided,
            Self::NeverHeard | Self::Stale { .. } | Self::Withheld { .. } => Effect::FailsStrict,
            Self::RetiredKey { .. } | Self::DevicesWithLosses { .. } | Self::OtherDevice { .. } => Effect::Warning,
        }
    }

    /// In plain words, with what to do where there is something.
    pub fn summary(&self) -> String {
        match self {
            Self::UndecidedGap { first_index, last_index } => format!(
                "Nothing stands at indexes {first_index} to {last_index}, and whether they are missing depends on a \
                 later entry that is still pending."
            ),
            Self::NeedsCheckpoint { entries } => format!(
                "The signatures of {entries} of the pending entries hold, under keys that your trust file says others \
                 may have. To verify them, give --checkpoint with one that you kept from before that."
            ),
            Self::UnprovenRegistration => "The key that named this device was retired after a checkpoint, and \
                                           nothing links the bundle to it. Ask for a new export, with no --checkpoint or \
                                           with one from after the device was registered."
                .into(),
            Self::UnprovenTimes { entries } => format!(
                "The ledger is not shown to hold {entries} of the genuine entries, so their arrival times are the \
                 exporter's choice. Ask for a new export."
            ),
            Self::BackendWasAway => {
                "The heartbeat is overdue, but the backend was away, and frames may still be on their way.".into()
            }
            Self::NeverHeard => "The device promised a heartbeat, and its log holds no verified entry.".into(),
            Self::Stale { .. } => "By the device's own clock its heartbeat is overdue: old frames are arriving late, \
                                   or that clock is behind."
                .into(),
            Self::Withheld { entries } => format!(
                "The contents of {entries} of the entries asked for are withheld. Any of them could be a close, or a \
                 record of dropped entries."
            ),
            Self::RetiredKey { role, key } => {
                format!("The result rests on the retired {role} {key}. Whoever has that key could have signed later.")
            }
            Self::DevicesWithLosses { count, devices } => {
                let more = if *count > devices.len() as u64 { format!(", of {count} in all") } else { String::new() };
                format!("The backend names the devices whose entries the ledger has lost: {devices:?}{more}.")
            }
            Self::OtherDevice { registered } => format!(
                "Your checkpoint holds the registration of device {registered} for this name or its history, and the \
                 backend shows another. Audit that device by its id."
            ),
        }
    }
}
