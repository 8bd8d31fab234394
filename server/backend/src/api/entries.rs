//! Searching entries. Each is checked against its sealed verdict as it is read.

use std::ops::RangeInclusive;

use actix_web::get;
use actix_web::web::{Data, Json, Query};
use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::entries::EpochView;
use sealtrail_api::reading::{Reading, Shown};
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::{Decision, Mode, Trust, Verdict};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::auth::Reader;
use super::problem::{Problem, Result};
use super::{Limits, input, scope};
use crate::facts::Facts;
use crate::reach::Reach;
use crate::search::search;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::log::{CheckedEntry, Clock, Key, Search, TextPattern};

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
    /// `log`, `epoch`, `heartbeat`, `dropped`, `close`, `lost`, `boot`, or the number of a kind from a later release.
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
    /// For a tampered entry: the id of the token that sent it, unless it is older than that record.
    sent_by_token: Option<i64>,
    comc_mode: Mode,
    leaf: Option<i64>,
    /// The payload as text, with U+FFFD for bytes that are not UTF-8.
    payload: String,
    /// The payload's exact bytes.
    payload_base64: String,
    /// For a log entry with a `source` or a `part`: the bytes that stand before those in what was signed.
    #[serde(skip_serializing_if = "Option::is_none")]
    prefix_base64: Option<String>,
    /// What an epoch record says.
    epoch: Option<EpochView>,
    /// For a dropped record: how many entries the device gave up before signing them.
    dropped: Option<u32>,
    #[serde(flatten)]
    reading: Reading,
}

impl EntryView {
    pub fn new(trust: &Trust, device: &Device, facts: &Facts, key: Key, checked: &CheckedEntry) -> Self {
        let entry = checked.entry.view();
        let verdict = facts.verdict(checked);
        let Shown { kind, prefix, payload, reading } = Shown::of(&entry);
        Self {
            device: device.id().to_string(),
            device_name: device.name().into(),
            index: key.index,
            copy: hex::encode(key.fingerprint),
            kind,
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
            sent_by_token: checked.token,
            comc_mode: trust.mode(device.parameters().shares),
            leaf: checked.leaf,
            payload: String::from_utf8_lossy(payload).into(),
            payload_base64: BASE64_STANDARD.encode(payload),
            prefix_base64: (!prefix.is_empty()).then(|| BASE64_STANDARD.encode(prefix)),
            epoch: EpochView::of(&entry, verdict, device.parameters().epoch_length),
            dropped: entry.dropped(),
            reading,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Asc,
    Desc,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = EntrySort)]
pub enum Sort {
    /// By device, then by index.
    Index,
    Received,
    DeviceTime,
}

/// Every range includes both ends.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct EntryQuery {
    #[param(value_type = Option<String>, pattern = "^[0-9a-fA-F]{32}$")]
    device: Option<DeviceId>,
    /// Only devices with these labels, as in `site=leeds,kind=pump`. Of several values for one key any will do, and a
    /// comma in a value is doubled.
    labels: Option<String>,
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
    /// A part of the payload. Letters of every script match in either case, one for one: `ß` is not `ss`.
    #[param(max_length = 1000)]
    text: Option<String>,
    /// How the source of a log entry starts.
    #[param(max_length = 255)]
    source: Option<String>,
    /// Only payloads with all these fields, as in `user.name=alice,error`. A value must be equal as text, a name alone
    /// wants any value, and a comma in either is doubled.
    #[param(max_length = 1000)]
    fields: Option<String>,
    /// By default `index`, which also orders entries of the same time.
    sort: Option<Sort>,
    order: Option<Order>,
    /// The `next` of the page before.
    #[param(pattern = "^[0-9a-f]{48}([0-9a-f]{16})?$")]
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct EntryPage {
    entries: Vec<EntryView>,
    /// Set while there may be more, even after a short or an empty page.
    next: Option<String>,
    /// Stored stretches on the way that are damaged, and could not be searched.
    unreadable: u64,
}

fn between<T: Copy>(from: Option<T>, to: Option<T>, all: RangeInclusive<T>) -> RangeInclusive<T> {
    from.unwrap_or(*all.start())..=to.unwrap_or(*all.end())
}

impl EntryQuery {
    fn to_search(&self) -> Result<Search> {
        if self.severity > Some(7) {
            return Err(Problem::bad_request("`severity` runs from 0 to 7."));
        }
        let text = self.text.as_deref().map(|text| input::text("text", text, 1000)).transpose()?;
        let source = self.source.as_deref().map(|source| input::text("source", source, 255)).transpose()?;
        let fields = self.fields.as_deref().map(|fields| input::text("fields", fields, 1000)).transpose()?;
        let fields =
            fields.map(str::parse).transpose().map_err(|why| Problem::bad_request(format!("`fields`: {why}.")))?;
        let all = Search::default();
        let mut search = Search {
            indexes: between(self.from_index, self.to_index, all.indexes),
            received: between(self.received_from, self.received_to, all.received),
            device_times: between(self.device_time_from, self.device_time_to, all.device_times),
            severity: self.severity.unwrap_or(all.severity),
            text: text.map(TextPattern::new).transpose().map_err(anyhow::Error::from)?,
            source: source.map(Into::into),
            fields,
            sort_by: match self.sort {
                None | Some(Sort::Index) => None,
                Some(Sort::Received) => Some(Clock::Received),
                Some(Sort::DeviceTime) => Some(Clock::Device),
            },
            descending: self.order == Some(Order::Desc),
            limit: input::page_size(self.limit, 100, 1000)? as usize,
            ..all
        };
        if let Some(cursor) = &self.cursor {
            let foreign = || Problem::bad_request("`cursor` is not the `next` of a page with this `sort`.");
            search.after = Some(search.rank_of_cursor(cursor).ok_or_else(foreign)?);
        }
        Ok(search)
    }
}

/// Searches entries. Role: reader.
///
/// A row that was changed in the database never shows as verified. After about 5 seconds a search gives
/// what it has found, and goes on from `next`.
#[utoipa::path(tag = "entries", params(EntryQuery), responses((status = 200, description = "A page.", body = EntryPage)))]
#[get("/api/v1/entries")]
async fn list_entries(
    caller: Reader,
    reach: Reach,
    state: Data<State>,
    limits: Data<Limits>,
    wanted: Query<EntryQuery>,
) -> Result<Json<EntryPage>> {
    let mut terms = wanted.to_search()?;
    let device = input::device_if_named(&state, &reach, wanted.device).await?;
    terms.among = scope::filtered(&state, reach, wanted.labels.as_deref()).await?.numbers().map(Vec::from);
    let _turn = limits.heavy_reads.take(&caller, 1).await?;
    let found = search(&state, device.as_deref(), terms.clone(), wanted.verdict).await?;
    let network = state.network();
    let entries = found.entries.iter().map(|(key, entry)| {
        EntryView::new(&network.trust, &found.devices[&key.device], &found.facts[&key.device], *key, entry)
    });
    Ok(Json(EntryPage {
        entries: entries.collect(),
        next: found.next.map(|rank| terms.cursor(rank)),
        unreadable: found.unreadable,
    }))
}
