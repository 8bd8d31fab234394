//! Searching entries. Each is checked against its sealed verdict as it is read.

use actix_web::get;
use actix_web::web::{Data, Json, Query};
use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::entries::EpochView;
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::{Decision, Mode, Trust, Verdict};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::auth::Reader;
use super::problem::{Problem, Result};
use super::{Limits, input};
use crate::facts::Facts;
use crate::search::search;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::log::{CheckedEntry, Key, Search};

pub fn routes(config: &mut ServiceConfig) {
    config.service(list_entries);
}

#[derive(Serialize, ToSchema)]
pub struct EntryView {
    device: String,
    device_name: String,
    index: u32,
    /// Tells apart the entries that stand at one index.
    copy: String,
    /// `log`, `epoch`, `heartbeat`, `dropped`, `close`, or the number of a kind from a later release.
    kind: String,
    /// As in syslog: 0 is an emergency, 7 is debug output.
    severity: u8,
    /// Milliseconds on the device's clock.
    device_time: u64,
    /// Whether `device_time` counts from 1970. If not, it is uptime.
    device_time_is_unix: bool,
    received: i64,
    verdict: Verdict,
    /// For a tampered entry: whether the verdict rests on no single ComC's word.
    cross_checked: Option<bool>,
    comc_mode: Mode,
    leaf: Option<i64>,
    /// The payload as text, with U+FFFD for bytes that are not UTF-8.
    payload: String,
    /// The payload's exact bytes.
    payload_base64: String,
    /// What an epoch record says.
    epoch: Option<EpochView>,
    /// For a dropped record: how many entries the device gave up before signing them.
    dropped: Option<u32>,
}

impl EntryView {
    pub fn new(trust: &Trust, device: &Device, facts: &Facts, key: Key, checked: &CheckedEntry) -> Self {
        let entry = checked.entry.view();
        let verdict = facts.verdict(checked);
        Self {
            device: device.id().to_string(),
            device_name: device.name().into(),
            index: key.index,
            copy: hex::encode(key.fingerprint),
            kind: entry.header.kind().to_string(),
            severity: entry.header.severity(),
            device_time: entry.header.time,
            device_time_is_unix: entry.header.time_is_unix(),
            received: checked.received,
            verdict,
            cross_checked: if let Decision::Tampered { cross_checked } = checked.decision {
                Some(cross_checked)
            } else {
                None
            },
            comc_mode: trust.mode(device.parameters().shares),
            leaf: checked.leaf,
            payload: String::from_utf8_lossy(entry.payload).into(),
            payload_base64: BASE64_STANDARD.encode(entry.payload),
            epoch: EpochView::of(&entry, verdict, device.parameters().epoch_length),
            dropped: entry.dropped(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Asc,
    Desc,
}

/// Every range includes both ends.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct EntryQuery {
    #[param(value_type = Option<String>, pattern = "^[0-9a-fA-F]{32}$")]
    device: Option<DeviceId>,
    from_index: Option<u32>,
    to_index: Option<u32>,
    received_from: Option<i64>,
    received_to: Option<i64>,
    /// By the device's clock, which may jump either way.
    device_time_from: Option<i64>,
    device_time_to: Option<i64>,
    /// This severity and worse.
    #[param(maximum = 7)]
    severity: Option<u8>,
    verdict: Option<Verdict>,
    /// A part of the payload. ASCII letters match in either case.
    #[param(max_length = 1000)]
    text: Option<String>,
    /// By device, then by index.
    order: Option<Order>,
    /// The `next` of the page before.
    #[param(pattern = "^[0-9a-f]{48}$")]
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct EntryPage {
    entries: Vec<EntryView>,
    /// Set while there may be more, even after a short page.
    next: Option<String>,
}

fn cursor_of(key: Key) -> String {
    hex::encode([&key.device.to_be_bytes()[..], &key.index.to_be_bytes(), &key.fingerprint].concat())
}

fn key_of(cursor: &str) -> Result<Key> {
    let bytes: [u8; 24] =
        hex::FromHex::from_hex(cursor).map_err(|_| Problem::bad_request("`cursor` is not the `next` of a page."))?;
    let words = bytes.as_chunks().0;
    Ok(Key {
        device: i32::from_be_bytes(words[0]),
        index: u32::from_be_bytes(words[1]),
        fingerprint: crate::store::fixed(&bytes[8..]),
    })
}

impl EntryQuery {
    fn to_search(&self) -> Result<Search> {
        if self.severity > Some(7) {
            return Err(Problem::bad_request("`severity` runs from 0 to 7."));
        }
        Ok(Search {
            from_index: self.from_index,
            to_index: self.to_index,
            received_from: self.received_from,
            received_to: self.received_to,
            device_time_from: self.device_time_from,
            device_time_to: self.device_time_to,
            severity: self.severity,
            text: self.text.as_deref().map(|text| input::text("text", text, 1000)).transpose()?.map(String::from),
            descending: self.order == Some(Order::Desc),
            after: self.cursor.as_deref().map(key_of).transpose()?,
            limit: input::page_size(self.limit, 100, 1000)?,
            ..Search::default()
        })
    }
}

/// Searches entries. Role: reader.
///
/// A row that was changed in the database never shows as verified. A search may take 10 seconds.
#[utoipa::path(tag = "entries", params(EntryQuery), responses((status = 200, description = "A page.", body = EntryPage)))]
#[get("/api/v1/entries")]
async fn list_entries(
    _: Reader,
    state: Data<State>,
    limits: Data<Limits>,
    wanted: Query<EntryQuery>,
) -> Result<Json<EntryPage>> {
    let terms = wanted.to_search()?;
    let device = input::device_if_named(&state, wanted.device).await?;
    let _turn = input::turn(&limits.heavy_reads).await?;
    let found = search(&state, device.as_deref(), terms, wanted.verdict).await?;
    let network = state.network();
    let entries = found.entries.iter().map(|(key, entry)| {
        EntryView::new(&network.trust, &found.devices[&key.device], &found.facts[&key.device], *key, entry)
    });
    Ok(Json(EntryPage { entries: entries.collect(), next: found.next.map(cursor_of) }))
}
