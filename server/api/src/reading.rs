//! What a payload says beyond its text: its source, its place in a long message, its fields, a loss or a boot.

use sealtrail_protocol::Entry;
use sealtrail_protocol::content::{Boot, Loss, Part};
use sealtrail_protocol::entry::Kind;
use serde::{Deserialize, Serialize};

use crate::fields::Fields;

/// Each is there only where it applies. All of it is the sender's word, and is worth what the entry's verdict is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Reading {
    /// Where a log entry came from, such as a file's path, or what a record of lost input is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The payload is one piece of a longer message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<PartView>,
    /// A payload that is a JSON object or a CBOR map.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<std::collections::BTreeMap<String, serde_json::Value>>))]
    pub fields: Option<Fields>,
    /// Why such a payload has no `fields`: `too_deep`, `too_large` or `bad_name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fields_omitted: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost: Option<LossView>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boot: Option<BootView>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PartView {
    /// The index of the message's first part, which names the message.
    pub first_index: u32,
    /// From 0, modulo 65,536.
    pub number: u16,
    pub is_last: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LossView {
    /// `stopped`, `halted`, `filtered`, `backlog`, `gone`, `place`, `unreadable`, `overrun` or `unknown`.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub cause: sealtrail_protocol::content::LossCause,
    /// How many messages, if the device knew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BootView {
    /// Such as `power_on` or `watchdog`. Empty if the device did not know.
    pub reset_causes: Vec<String>,
    /// Empty if the device gave none.
    pub firmware_version: String,
    /// In hexadecimal. Empty if the device gave none.
    pub firmware_hash: String,
}

/// An entry as readers are shown it. One with a source, or a part, is a `log` entry whose payload is its text.
pub struct Shown<'a> {
    pub kind: String,
    /// What stands before that text in the signed payload.
    pub prefix: &'a [u8],
    pub payload: &'a [u8],
    pub reading: Reading,
}

impl<'a> Shown<'a> {
    pub fn of(entry: &Entry<'a>) -> Self {
        let Some(message) = entry.message() else {
            let (kind, reading) = (entry.header.kind().to_string(), Reading::of_record(entry));
            return Self { kind, prefix: &[], payload: entry.payload, reading };
        };
        let part = message.part.map(|Part { first_index, number, is_last }| PartView { first_index, number, is_last });
        let reading =
            if part.is_some() { Reading { part, ..Reading::default() } } else { Reading::of_text(message.text) };
        Self {
            kind: Kind::Log.to_string(),
            prefix: &entry.payload[..entry.payload.len() - message.text.len()],
            payload: message.text,
            reading: Reading { source: message.source.map(Into::into), ..reading },
        }
    }
}

impl Reading {
    /// The fields of a whole message.
    pub fn of_text(text: &[u8]) -> Self {
        match Fields::of(text) {
            Some(Ok(fields)) => Self { fields: Some(fields), ..Self::default() },
            Some(Err(omission)) => Self { fields_omitted: Some(omission.to_string()), ..Self::default() },
            None => Self::default(),
        }
    }

    fn of_record(entry: &Entry) -> Self {
        let boot = entry.boot().map(|boot: Boot| BootView {
            reset_causes: boot.reset_cause_names(),
            firmware_version: boot.firmware_version.into(),
            firmware_hash: hex::encode(boot.firmware_hash),
        });
        let (lost, source) =
            entry.loss().map(|Loss { cause, count, source }| (LossView { cause, count }, source)).unzip();
        Self { source: source.flatten(), lost, boot, ..Self::default() }
    }

    /// A record of lost input or of a boot, in a sentence. Not yet escaped.
    pub fn sentence(&self) -> Option<String> {
        if let Some(LossView { cause, count }) = &self.lost {
            let source = self.source.as_ref().map(|source| format!(" from {source}")).unwrap_or_default();
            let count = count.map(|count| format!(" (messages: {count})")).unwrap_or_default();
            return Some(format!("Input{source} was lost or may have been{count}: {}", cause.meaning()));
        }
        let BootView { reset_causes, firmware_version, firmware_hash } = self.boot.as_ref()?;
        let facts = [("reset by", &reset_causes.join(", ")), ("firmware", firmware_version), ("hash", firmware_hash)];
        let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
        Some(known.fold("The device booted".into(), |text, (name, value)| format!("{text}; {name} {value}")))
    }
}

/// A message put together from its parts.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct WholeMessage {
    /// The indexes of the entries that it is made of.
    pub indexes: Vec<u32>,
    /// False if a part is absent, erased or tampered with, or lies beyond the first 8 MiB.
    pub is_whole: bool,
    /// `verified` only if every part is.
    pub verdict: sealtrail_verifier::Verdict,
    /// The pieces joined, with U+FFFD for bytes that are not UTF-8.
    pub payload: String,
    pub payload_base64: String,
    #[serde(flatten)]
    pub reading: Reading,
}
