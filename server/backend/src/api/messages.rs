//! A message that was signed in parts, read as one.

use actix_web::get;
use actix_web::web::{Data, Json, Path, Query};
use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::reading::{Reading, WholeMessage};
use sealtrail_protocol::content::Joined;
use sealtrail_verifier::Verdict;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_actix_web::service_config::ServiceConfig;

use super::Limits;
use super::auth::Reader;
use super::input::{self, DevicePath};
use super::problem::{Problem, Result};
use crate::search::search;
use crate::state::State;
use crate::store::log::Search;

const MAX_BYTES: usize = 8 << 20;
/// A message's next part is sought this far beyond the one before. A restart alone can skip 65,536 indexes.
const REACH: u32 = 1 << 18;

pub fn routes(config: &mut ServiceConfig) {
    config.service(get_message);
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct MessageQuery {
    /// The `part.first_index` of any of its parts.
    first_index: u32,
}

/// Joins the parts of a long message. Role: reader.
///
/// Tampered entries are left out.
#[utoipa::path(tag = "entries", params(DevicePath, MessageQuery), responses((status = 200, description = "The message.", body = WholeMessage)))]
#[get("/api/v1/devices/{id}/message")]
async fn get_message(
    caller: Reader,
    state: Data<State>,
    limits: Data<Limits>,
    path: Path<DevicePath>,
    wanted: Query<MessageQuery>,
) -> Result<Json<WholeMessage>> {
    let device = input::device(&state, path.id).await?;
    let _turn = limits.heavy_reads.take(&caller, 1).await?;
    let first = wanted.first_index;
    let (mut joined, mut indexes, mut verdict, mut source) = (Joined::default(), Vec::new(), Verdict::Verified, None);
    let mut terms = Search { part_of: Some(first), limit: 16, ..Search::default() };
    while !joined.has_ended && joined.text.len() < MAX_BYTES {
        let last = indexes.last().copied();
        terms.indexes = first..=last.unwrap_or(first).saturating_add(REACH);
        let found = search(&state, Some(&device), terms.clone(), None).await?;
        for (key, checked) in &found.entries {
            let own = found.facts[&key.device].verdict(checked);
            let is_usable = own != Verdict::Tampered && !joined.has_ended && indexes.last() != Some(&key.index);
            let Some(message) = checked.entry.view().message().filter(|_| is_usable) else { continue };
            joined.add(&message);
            indexes.push(key.index);
            source = source.or(message.source.map(Into::into));
            verdict = if verdict == Verdict::Verified { own } else { verdict };
        }
        let Some(next) = found.next else { break };
        terms.after = Some(next);
    }
    if indexes.is_empty() {
        return Err(Problem::not_found(format!("No message in parts starts at index {first}.")));
    }
    let reading = if joined.is_whole() { Reading::of_text(&joined.text) } else { Reading::default() };
    Ok(Json(WholeMessage {
        indexes,
        is_whole: joined.is_whole(),
        verdict,
        payload: String::from_utf8_lossy(&joined.text).into(),
        payload_base64: BASE64_STANDARD.encode(&joined.text),
        reading: Reading { source, ..reading },
    }))
}
