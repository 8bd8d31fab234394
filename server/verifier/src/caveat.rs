//! What a check has to say beside verdicts and findings. A caveat accuses nobody, and can keep a log from being clean.

use sealtrail_protocol::DeviceId;
use serde::{Deserialize, Serialize};

use crate::order::{OrderId, Void};
use crate::report::UnsignedExplanation;
use crate::standing::KeyRole;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Caveat {
    /// Nothing stands at these indexes, and only a pending entry after them can tell whether they were used.
    UndecidedGap {
        first_index: u32,
        last_index: u32,
    },
    /// Signatures that hold, under keys that others may have. Only a checkpoint from before that can verify them.
    NeedsCheckpoint {
        entries: u64,
    },
    /// The provisioner's key was retired after a checkpoint, and the registration is not shown to lie under that.
    UnprovenRegistration,
    /// Entries of a bundle that the ledger is not shown to hold, and that did not just arrive.
    UnprovenTimes {
        entries: u64,
    },
    /// The heartbeat is overdue, and the backend has not been listening for long enough to have heard it.
    BackendWasAway,
    /// The device promised a heartbeat, and its log is empty.
    NeverHeard,
    /// The device has taken another's place, and its log is empty.
    AwaitsReplacement,
    /// Entries still arrive, and the newest was signed too long ago by the device's own clock.
    Stale {
        /// Unix milliseconds.
        signed_at: u64,
    },
    /// Payloads that a bundle keeps back inside the indexes and times that it was asked for.
    Withheld {
        entries: u64,
    },
    /// The result rests on a key that is out of service.
    RetiredKey {
        role: KeyRole,
        key: String,
    },
    /// The backend names `count` devices whose entries the ledger has lost, these among them.
    DevicesWithLosses {
        count: u64,
        devices: Vec<String>,
    },
    /// Why there is a `ledger_mismatch`: the kept checkpoint has this device where the backend shows another.
    OtherDevice {
        registered: DeviceId,
    },
    /// Too few witnesses bear the log out. `is_allowed`: the checker said that it can do without them.
    NoQuorum {
        agreeing: u64,
        needed: u64,
        is_allowed: bool,
    },
    /// The head that the result rests on is older than it must be. Times are Unix milliseconds.
    OldHead {
        as_of: Option<u64>,
        wanted: u64,
        is_allowed: bool,
    },
    /// A withdrawal or a retirement that the result rests on is newer than the quorum.
    UnwitnessedRecord {
        leaf: u64,
        is_allowed: bool,
    },
    /// No ledger key that the trust file counts signed the operator's head.
    UnknownLedgerKey,
    /// The trust file lists a ledger before this one, and no witness tells what that held.
    EarlierLedger {
        origin: String,
    },
    /// Entries that a restore lost may have been received in a bundle's window.
    WindowMeetsLoss,
    /// Entries that a restore lost are not all back, and a part of the log cannot show where they stood.
    PartMeetsLoss,
    /// The checker gave kept heads, and none is of this device.
    NothingKept,
    /// One witness's head does not fit the operator's, and that alone does not show which of them is wrong.
    WitnessDisagrees {
        witness: String,
    },
    /// Devices that bore the name, or came before or after this one, and are not part of the result.
    LeftOut {
        devices: Vec<DeviceId>,
    },
    /// An officer recorded a restore that lost leaves, at this time in Unix milliseconds.
    Restored {
        time: u64,
        person: String,
        reason: String,
        has_lost_entries: bool,
        has_lost_records: bool,
    },
    /// Whatever was destroyed under it is missing.
    VoidOrder {
        order: OrderId,
        cause: Void,
    },
    /// Entries are gone under an order that is newer than the quorum.
    UnwitnessedOrder {
        order: OrderId,
        is_allowed: bool,
    },
    /// A declaration of compromise covers entries that have expired.
    ExpiredAfterCompromise,
    /// The kept head ends among expired entries, so only its ledger, its records and its bounds can be compared.
    KeptHeadExpired,
    /// An explanation, a state or a heartbeat that does not count.
    IgnoredOrder {
        order: OrderId,
        cause: Void,
    },
    UnsignedExplanation(UnsignedExplanation),
    /// Only the backend says that a silent device is not awaited.
    UnsignedState {
        state: String,
    },
}

/// What a caveat does to the status of a check that found nothing else.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Fails,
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
            Self::AwaitsReplacement => "awaits_replacement",
            Self::Stale { .. } => "stale",
            Self::Withheld { .. } => "withheld",
            Self::RetiredKey { .. } => "retired_key",
            Self::DevicesWithLosses { .. } => "devices_with_losses",
            Self::OtherDevice { .. } => "other_device",
            Self::NoQuorum { .. } => "no_quorum",
            Self::OldHead { .. } => "old_head",
            Self::UnwitnessedRecord { .. } => "unwitnessed_record",
            Self::UnknownLedgerKey => "unknown_ledger_key",
            Self::EarlierLedger { .. } => "earlier_ledger",
            Self::WindowMeetsLoss => "window_meets_loss",
            Self::PartMeetsLoss => "part_meets_loss",
            Self::NothingKept => "nothing_kept",
            Self::WitnessDisagrees { .. } => "witness_disagrees",
            Self::LeftOut { .. } => "left_out",
            Self::Restored { .. } => "restored",
            Self::VoidOrder { .. } => "void_order",
            Self::UnwitnessedOrder { .. } => "unwitnessed_order",
            Self::ExpiredAfterCompromise => "expired_after_compromise",
            Self::KeptHeadExpired => "kept_head_expired",
            Self::IgnoredOrder { .. } => "ignored_order",
            Self::UnsignedExplanation(_) => "unsigned_explanation",
            Self::UnsignedState { .. } => "unsigned_state",
        }
    }

    pub fn effect(&self) -> Effect {
        match self {
            Self::ExpiredAfterCompromise => Effect::Fails,
            Self::UndecidedGap { .. }
            | Self::NeedsCheckpoint { .. }
            | Self::UnprovenRegistration
            | Self::UnprovenTimes { .. }
            | Self::BackendWasAway
            | Self::WindowMeetsLoss
            | Self::PartMeetsLoss
            | Self::NoQuorum { is_allowed: false, .. }
            | Self::UnwitnessedRecord { is_allowed: false, .. }
            | Self::UnwitnessedOrder { is_allowed: false, .. }
            | Self::OldHead { is_allowed: false, .. } => Effect::Undecided,
            Self::NeverHeard
            | Self::Stale { .. }
            | Self::Withheld { .. }
            | Self::EarlierLedger { .. }
            | Self::Restored { has_lost_entries: true, .. } => Effect::FailsStrict,
            Self::RetiredKey { .. }
            | Self::DevicesWithLosses { .. }
            | Self::OtherDevice { .. }
            | Self::NoQuorum { .. }
            | Self::OldHead { .. }
            | Self::UnwitnessedRecord { .. }
            | Self::UnknownLedgerKey
            | Self::AwaitsReplacement
            | Self::NothingKept
            | Self::WitnessDisagrees { .. }
            | Self::LeftOut { .. }
            | Self::VoidOrder { .. }
            | Self::UnwitnessedOrder { .. }
            | Self::KeptHeadExpired
            | Self::IgnoredOrder { .. }
            | Self::UnsignedExplanation(_)
            | Self::UnsignedState { .. }
            | Self::Restored { .. } => Effect::Warning,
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
            Self::AwaitsReplacement => "This unit replaces another, and has not been heard from. It is in stock, where nobody \
                                        waits for it: put it in service with `sealtrail service start`.".into(),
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
                "The ledger holds the registration of device {registered} for this name or its history, and the \
                 backend shows another. Audit that device by its id."
            ),
            Self::NoQuorum { agreeing, needed, is_allowed } => format!(
                "Your trust file asks for {needed} of its witnesses, and {agreeing} bear this log out, so its end could \
                 be cut off.{}",
                if *is_allowed { "" } else { " To do without them, pass --allow-unwitnessed." }
            ),
            Self::OldHead { as_of, wanted, .. } => match as_of {
                Some(as_of) => format!(
                    "The log is complete only as of {} s before the time wanted. Later entries could be left out.",
                    wanted.saturating_sub(*as_of).div_ceil(1000)
                ),
                None => "No head shows that the log was complete at the time wanted.".into(),
            },
            Self::UnwitnessedRecord { leaf, .. } => format!(
                "Leaf {leaf} withdraws a declaration or retires the device, and the witnesses have not seen it. Audit \
                 again, or ask for a new export."
            ),
            Self::UnknownLedgerKey => {
                "The key that signed this log's head is revoked or absent in your trust file. Was it rotated?".into()
            }
            Self::EarlierLedger { origin } => format!(
                "This ledger follows {origin:?}, as after a restore, and what that one held may be lost. To see what, \
                 your trust file must list the officer who recorded it, and a witness that followed both."
            ),
            Self::WindowMeetsLoss => "Entries that a restore lost may have arrived at the times asked for. Any that \
                                      were sent again have later times: ask for an export by indexes."
                .into(),
            Self::PartMeetsLoss => "Entries that a restore lost are not all back, and may have stood in this range. \
                                    Ask for an export of the whole log."
                .into(),
            Self::NothingKept => "The heads that you kept have none of this device.".into(),
            Self::VoidOrder { order, cause } => format!(
                "The order {order} does not count: {cause}. Whatever was destroyed under it is reported as missing.{}",
                match cause {
                    Void::UnknownOfficer => " Is your trust file up to date?",
                    Void::OfficerOutOfService => " A current officer can take it on, with `order sign-again`.",
                    Void::UnderHold | Void::LaterHead => "",
                }
            ),
            Self::UnwitnessedOrder { order, .. } => format!(
                "Entries are gone under the order {order}, and the witnesses have not seen it. Audit again, or ask for \
                 a new export."
            ),
            Self::IgnoredOrder { order, cause } => {
                format!("The order {order} does not count, and so quiets no finding: {cause}.")
            }
            Self::UnsignedExplanation(UnsignedExplanation { finding, person, reason }) => format!(
                "The operator says that {person:?} has explained {}: {reason:?}. It counts once an officer has signed \
                 it, with `findings sign`.",
                finding.in_brief()
            ),
            Self::UnsignedState { state } => format!(
                "The backend says that the device {state}, and no officer's order does. An officer can give one with \
                 `sealtrail service`."
            ),
            Self::ExpiredAfterCompromise => "Entries that have expired may have been an intruder's.".into(),
            Self::KeptHeadExpired => {
                "The head that you kept ends among entries that have expired. The ledger still extends it.".into()
            }
            Self::WitnessDisagrees { witness } => {
                format!("The head of the witness {witness:?} does not fit the operator's. Ask its owner why.")
            }
            Self::LeftOut { devices } => format!(
                "Other devices bore this name, or came before or after this one, and are left out: {devices:?}."
            ),
            Self::Restored { person, reason, has_lost_entries, has_lost_records, .. } => format!(
                "The database was restored to an older state, says {person:?}: {reason:?}. {}",
                match (has_lost_entries, has_lost_records) {
                    (_, true) => "That lost a registration, retirement, declaration or order about this device.",
                    (true, false) => "That lost entries of this device. Any that were sent again have new times.",
                    (false, false) => "This device lost nothing that had been witnessed.",
                }
            ),
        }
    }
}
