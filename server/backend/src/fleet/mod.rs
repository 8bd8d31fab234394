//! How devices stand, one by one and as a fleet.

mod signs;
mod view;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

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
use crate::store::fleet::{self, Listed, Search, Succession};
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
    found.retain(|found| wanted.state.is_none_or(|state| state == found.state));
    match (wanted.worst_first, wanted.search.descending) {
        (true, false) => found.sort_by_key(|found| (found.state as u8, found.rank)),
        (true, true) => found.sort_by_key(|found| Reverse((found.state as u8, found.rank))),
        (false, _) => {}
    }
    let page: Vec<_> = found.iter().skip(wanted.offset).take(wanted.limit).map(|found| found.number).collect();
    if page.is_empty() {
        return Ok((Vec::new(), 0));
    }
    let mut views = views(state, db, &page).await?;
    // The search went by columns, and a view by what is signed or sealed.
    views.retain(|view| wanted.state.is_none_or(|state| view.state == state.into_str()));
    views.retain(|view| wanted.search.names.is_none_or(|names| names.contains(&view.name)));
    Ok((views, found.len() as i64))
}

/// How many devices are in each state.
pub async fn states(state: &State, db: &mut Db, reach: &Reach) -> Result<BTreeMap<String, i64>> {
    let mut counts = BTreeMap::new();
    for Found { state, .. } in with_states(state, db, &Search { among: reach.numbers(), ..Search::default() }).await? {
        *counts.entry(state.to_string()).or_default() += 1;
    }
    Ok(counts)
}

struct Found {
    number: i32,
    state: DeviceState,
    /// That of its worst open finding.
    rank: u8,
}

/// The devices that a search finds, in its order.
async fn with_states(state: &State, db: &mut Db, search: &Search<'_>) -> Result<Vec<Found>> {
    let listed = fleet::search(db, search).await?;
    // A production run asks for each new name, and what follows reads the whole fleet.
    if listed.is_empty() {
        return Ok(Vec::new());
    }
    let declared = declared(state, db).await?;
    let open = OpenFindings::by_device(findings::open_counts(db, search.among).await?);
    let waiting = queue::waiting_devices(db).await?;
    let disowned = disowned(state, db).await?;
    let heirs = heirs_of_faults(state, db).await?;
    let signs = |row: &Listed| Signs {
        is_declared: declared.contains(&DeviceId(fixed(&row.id))),
        open: open.get(&row.number).cloned().unwrap_or_default(),
        has_predecessor_at_fault: heirs.contains_key(&row.number),
        records_altered: state.damage.may_touch(row.number),
        has_pending: waiting.contains(&row.number) || row.has_verified && disowned.contains_key(&row.number),
        is_retired: row.is_retired,
        duty: dossiers::duty_of(row.duty.clone()),
        is_closed: row.is_closed,
        has_verified: row.has_verified,
    };
    let found = |row: &Listed| {
        let signs = signs(row);
        Found { number: row.number, state: signs.state(), rank: signs.open.rank() }
    };
    Ok(listed.iter().map(found).collect())
}

/// The later units of each replaced device that has a grave finding or was compromised, with the id of the nearest such.
async fn heirs_of_faults(state: &State, db: &mut Db) -> Result<HashMap<i32, DeviceId>> {
    let successions = fleet::successions(db).await?;
    if successions.is_empty() {
        return Ok(HashMap::new());
    }
    let declared = declared(state, db).await?;
    let replaced: Vec<_> = successions.iter().map(|it| it.replaced).collect();
    let open = OpenFindings::by_device(findings::open_counts(db, Some(&replaced)).await?);
    let mut heirs = HashMap::new();
    // A unit is registered after the one that it replaces, so a fault is handed down the whole line.
    for Succession { replaced, replaced_id, successor } in successions {
        let id = DeviceId(fixed(&replaced_id));
        let is_at_fault = declared.contains(&id) || open.get(&replaced).is_some_and(OpenFindings::is_grave);
        let fault = if is_at_fault { Some(id) } else { heirs.get(&replaced).copied() };
        heirs.extend(fault.map(|id| (successor, id)));
    }
    Ok(heirs)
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
