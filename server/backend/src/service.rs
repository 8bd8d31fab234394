//! Putting a device in stock or in service, pausing and retiring it, and changing its heartbeat.
//!
//! The backend obeys an admin's token or an officer's order. `audit` is quieted only by the order.

use sealtrail_api::devices::ServiceChange;
use sealtrail_api::tokens::Token;
use sealtrail_verifier::duty::{Service, Setting, heartbeat_in_words};
use sealtrail_verifier::ledger::Leaf;

use crate::facts::Facts;
use crate::findings::Cause;
use crate::ledger::Commit;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::{actions, dossiers};
use crate::verify::silence;

/// Gives what stands in its way, if anything does.
pub async fn change(
    state: &State,
    admin: &Token,
    device: &Device,
    change: &ServiceChange,
) -> anyhow::Result<Option<String>> {
    let mut commit = Commit::begin(state).await?;
    let refusal = change_within(&mut commit, admin, device, change, None).await?;
    if refusal.is_none() {
        commit.finish().await?;
    }
    Ok(refusal)
}

/// `ordered` is the time of the order behind it. A refusal must end the commit.
pub async fn change_within(
    commit: &mut Commit<'_>,
    caller: &Token,
    device: &Device,
    change: &ServiceChange,
    ordered: Option<u64>,
) -> anyhow::Result<Option<String>> {
    let seal = commit.state.seal();
    let before = Facts::of(commit.state, &mut commit.db, device).await?;
    if let Some(why) = obstacle(&before, change.service, commit.now as u64) {
        return Ok(Some(format!("{device} {why}.")));
    }
    let is_retiring = change.service == Some(Service::Retired) && append_retirement(commit, device).await?;
    let mut dossier = dossiers::load_one(&mut commit.db, seal, device).await?;
    let since = ordered.unwrap_or(commit.now as u64);
    let is_ordered = ordered.is_some();
    // A retirement has its leaf, so only an order adds anything to it.
    let service = change.service.filter(|service| *service != Service::Retired || is_ordered);
    let has_new_state = set(&mut dossier.duty.service, service, since, is_ordered);
    let has_new_heartbeat = set(&mut dossier.duty.heartbeat, change.heartbeat_seconds, since, is_ordered);
    dossiers::update(&mut commit.db, seal, device, &dossier).await?;
    silence::review(commit, device).await?;

    let reason = if change.reason.is_empty() { String::new() } else { format!(": {}", change.reason) };
    let done = [
        is_retiring.then(|| ("retire device", String::new())),
        service.filter(|_| has_new_state && !is_retiring).map(|service| ("change state", format!(", {service}"))),
        change
            .heartbeat_seconds
            .filter(|_| has_new_heartbeat)
            .map(|it| ("change heartbeat", format!(", {}", heartbeat_in_words(it)))),
    ];
    for (action, what) in done.into_iter().flatten() {
        actions::record(&mut commit.db, seal, caller, action, &format!("{device}{what}{reason}")).await?;
    }
    Ok(None)
}

/// False if that changes nothing. Saying the same again must not start the wait for a heartbeat anew.
fn set<T: PartialEq>(setting: &mut Option<Setting<T>>, value: Option<T>, since: u64, is_ordered: bool) -> bool {
    let Some(value) = value else { return false };
    let is_new = is_ordered || setting.as_ref().is_none_or(|old| old.value != value);
    if is_new {
        *setting = Some(Setting { value, since, is_ordered });
    }
    is_new
}

fn obstacle(Facts { dossier, summary, .. }: &Facts, service: Option<Service>, now: u64) -> Option<&'static str> {
    let next_index = summary.highest_verified.map_or(0, |highest| highest + 1);
    match service {
        Some(Service::Retired) => None,
        _ if !dossier.is_sound => Some("has records that were changed in the database"),
        _ if dossier.replaced_by.is_some() => Some("has been replaced, and cannot come back"),
        _ if summary.closed => Some("has closed its log for good"),
        _ if i64::from(dossier.cut()) > next_index => {
            Some("has expired past the end of its log, so its next entries would be thrown away. Replace it instead")
        }
        Some(Service::Paused { until }) if until <= now => Some("cannot be paused until a time that has passed"),
        _ => None,
    }
}

/// Ends the wait for a device's heartbeat. Its late frames are still taken. False if it was retired already.
pub async fn append_retirement(commit: &mut Commit<'_>, device: &Device) -> anyhow::Result<bool> {
    let seal = commit.state.seal();
    let mut dossier = dossiers::load_one(&mut commit.db, seal, device).await?;
    if dossier.retired().is_some() {
        return Ok(false);
    }
    if dossier.duty.service.take().is_some() {
        dossiers::update(&mut commit.db, seal, device, &dossier).await?;
    }
    commit.append_to_dossier(device, &Leaf::Retirement { device: device.id(), time: commit.now as u64 }).await?;
    silence::end(commit, &[device], Cause::Service).await?;
    Ok(true)
}
