//! How devices stand, one by one and as a fleet.

mod signs;
mod view;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use sealtrail_api::devices::{DeviceState, DeviceView};
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::Verdict;
use sealtrail_verifier::compromise::Taint;
use sealtrail_verifier::finding::Counts;

use self::signs::{OpenFindings, Signs};
pub use self::view::views;
use crate::compromises;
use crate::facts::{Facts, is_disowned, may_disown};
use crate::reach::Reach;
use crate::state::State;
use crate::store::devices::Devices;
use crate::store::fleet::{self, Listed, Search};
use crate::store::{Db, Result, dossiers, findings, fixed, queue};

pub struct Wanted<'a> {
    pub search: Search<'a>,
    pub state: Option<DeviceState>,
    pub worst_first: bool,
    pub offset: usize,
    pub limit: usize,
}

/// A page of devices, and how many match in all.
pub async fn list(state: &State, db: &mut Db, wanted: &Wanted<'_>) -> anyhow::Result<(Vec<DeviceView>, i64)> {
    let mut found = with_states(state, db, &wanted.search).await?;
    found.retain(|(_, found)| wanted.state.is_none_or(|state| state == *found));
    match (wanted.worst_first, wanted.search.descending) {
        (true, false) => found.sort_by_key(|(_, state)| *state as u8),
        (true, true) => found.sort_by_key(|(_, state)| Reverse(*state as u8)),
        (false, _) => {}
    }
    let page: Vec<_> = found.iter().skip(wanted.offset).take(wanted.limit).map(|(number, _)| *number).collect();
    let total = if page.is_empty() { 0 } else { found.len() as i64 };
    let mut views = views(state, db, &page).await?;
    // The search went by columns, and a view by what is signed or sealed.
    views.retain(|view| wanted.state.is_none_or(|state| view.state == state.into_str()));
    views.retain(|view| wanted.search.names.is_none_or(|names| names.contains(&view.name)));
    Ok((views, total))
}

/// How many devices are in each state.
pub async fn states(state: &State, db: &mut Db, reach: &Reach) -> Result<BTreeMap<String, i64>> {
    let mut counts = BTreeMap::new();
    for (_, state) in with_states(state, db, &Search { among: reach.numbers(), ..Search::default() }).await? {
        *counts.entry(state.to_string()).or_default() += 1;
    }
    Ok(counts)
}

/// The numbers of the devices that a search finds, in its order.
async fn with_states(state: &State, db: &mut Db, search: &Search<'_>) -> Result<Vec<(i32, DeviceState)>> {
    let listed = fleet::search(db, search).await?;
    let declared = declared(state, db).await?;
    let open = OpenFindings::by_device(findings::open_counts(db, search.among).await?);
    let waiting = queue::waiting_devices(db).await?;
    let disowned = disowned(state, db).await?;
    let signs = |row: &Listed| Signs {
        is_declared: declared.contains(&DeviceId(fixed(&row.id))),
        open: open.get(&row.number).copied().unwrap_or_default(),
        records_altered: state.damage.may_touch(row.number),
        has_pending: waiting.contains(&row.number) || row.has_verified && disowned.contains_key(&row.number),
        is_retired: row.is_retired,
        duty: dossiers::duty_of(row.duty.clone()),
        is_closed: row.is_closed,
        has_verified: row.has_verified,
    };
    Ok(listed.iter().map(|row| (row.number, signs(row).state())).collect())
}

/// The devices whose entries all read as pending because of the trust file.
async fn disowned(state: &State, db: &mut Db) -> Result<Devices> {
    let trust = &state.network().trust;
    if !may_disown(trust) {
        return Ok(Devices::default());
    }
    let numbers = fleet::numbers(db, 0, i64::MAX).await?;
    let mut devices = state.devices.by_numbers(db, numbers).await?;
    devices.retain(|_, device| is_disowned(trust, device));
    Ok(devices)
}

/// The devices with a declaration in the ledger or in the trust file.
async fn declared(state: &State, db: &mut Db) -> Result<HashSet<DeviceId>> {
    let mut declared: HashSet<_> = state.network().trust.declarations.iter().map(|declared| declared.device).collect();
    declared.extend(compromises::in_force(db).await?.iter().map(|compromise| compromise.declaration.device));
    Ok(declared)
}

/// The number of devices, and the verdicts on all their entries, of which `pending` wait.
pub async fn totals(state: &State, db: &mut Db, reach: &Reach, pending: i64) -> anyhow::Result<(i64, Counts)> {
    let totals = fleet::totals(db, reach.numbers()).await?;
    let forked = fleet::forked(db).await?;
    let declared = declared(state, db).await?;
    let mut devices = state.devices.by_numbers(db, forked).await?;
    devices.extend(state.devices.by_ids(db, declared).await?.into_values().map(|device| (device.number, device)));
    devices.extend(disowned(state, db).await?);
    devices.retain(|number, _| reach.has(*number));
    let mut counts = not_genuine(pending, totals.tampered);
    let mut plain = totals.verified;
    for (number, facts) in Facts::of_all(state, db, &devices).await? {
        let tainted = state.log(db).affected(&devices[&number], facts.taint, Taint::default()).await?.entries;
        facts.count_genuine(tainted, &mut counts);
        plain = plain.saturating_sub(facts.summary.verified);
    }
    counts.add(Verdict::Verified, plain.max(0) as u64);
    Ok((totals.devices, counts))
}

/// The entries that wait, and those whose signatures failed.
fn not_genuine(waiting: i64, tampered: i64) -> Counts {
    Counts { pending: waiting.max(0) as u64, tampered: tampered.max(0) as u64, ..Counts::default() }
}
