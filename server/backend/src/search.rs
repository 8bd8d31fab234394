//! Searching entries. The database only narrows a search: each row is checked, and matched again.

use std::collections::HashMap;

use sealtrail_verifier::Verdict;
use sealtrail_verifier::compromise::Taint;

use crate::facts::{Facts, may_disown};
use crate::state::State;
use crate::store::Result;
use crate::store::devices::{Device, Devices};
use crate::store::log::{CheckedEntry, Key, Log, Search, StoredAs};

pub struct Found {
    pub entries: Vec<(Key, CheckedEntry)>,
    pub devices: Devices,
    pub facts: HashMap<i32, Facts>,
    /// Set while there may be more.
    pub next: Option<Key>,
}

pub async fn search(
    state: &State,
    device: Option<&Device>,
    mut search: Search,
    verdict: Option<Verdict>,
) -> Result<Found> {
    let mut db = state.store.begin_search().await?;
    let own = match device {
        Some(device) => Some(Facts::of(state, &mut db, device).await?),
        None => None,
    };
    let is_doubted = own.as_ref().map_or(may_disown(&state.network().trust), |own| own.others_can_sign);
    search.device = device.map(|device| device.number);
    narrow(&mut search, verdict, own.map(|own| own.taint), is_doubted);

    let (rows, next) = Log::on(&mut db).search(&search).await?;
    let numbers: Vec<_> = rows.iter().map(|row| row.key.device).collect();
    let devices = state.devices.by_numbers(&mut db, numbers).await?;
    let facts = Facts::of_all(state, &mut db, &devices).await?;
    let mut entries = Vec::new();
    for row in rows {
        let key = row.key;
        let Some(entry) = devices.get(&key.device).and_then(|device| row.check(device, state.seal()).entry) else {
            continue;
        };
        if verdict.is_none_or(|wanted| wanted == facts[&key.device].verdict(&entry)) && matches(&search, &entry) {
            entries.push((key, entry));
        }
    }
    Ok(Found { entries, devices, facts, next })
}

/// Leaves out the rows that cannot have this verdict. Where signatures are doubted, a verified row reads as pending.
fn narrow(search: &mut Search, verdict: Option<Verdict>, taint: Option<Taint>, is_doubted: bool) {
    search.stored_as = verdict.and_then(|verdict| match verdict {
        Verdict::Verified | Verdict::AfterCompromise => Some(StoredAs::Verified),
        Verdict::Tampered => Some(StoredAs::Tampered),
        Verdict::Pending => (!is_doubted).then_some(StoredAs::Undecided),
    });
    if let Some(taint) = taint.filter(|taint| verdict == Some(Verdict::AfterCompromise) && taint.from_leaf.is_none()) {
        search.from_index = search.from_index.max(Some(taint.lowest_index().unwrap_or(u32::MAX)));
    }
}

fn matches(search: &Search, entry: &CheckedEntry) -> bool {
    let times = search.received_from.unwrap_or(i64::MIN)..=search.received_to.unwrap_or(i64::MAX);
    times.contains(&entry.received)
        && search.text.as_ref().is_none_or(|text| contains(entry.entry.view().payload, text))
}

/// ASCII letters match in either case.
fn contains(payload: &[u8], text: &str) -> bool {
    text.is_empty() || payload.windows(text.len()).any(|part| part.eq_ignore_ascii_case(text.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn narrowed(verdict: Verdict, taint: Taint, is_doubted: bool) -> (Option<StoredAs>, Option<u32>) {
        let mut search = Search::default();
        narrow(&mut search, Some(verdict), Some(taint), is_doubted);
        (search.stored_as, search.from_index)
    }

    #[test]
    fn a_search_after_a_compromise_starts_at_it_unless_the_key_signs_for_the_past() {
        let declared = Taint { from_index: Some(40), ..Taint::default() };
        let start = |taint| narrowed(Verdict::AfterCompromise, taint, false).1;
        assert_eq!(start(declared), Some(40));
        assert_eq!(start(Taint { from_leaf: Some(3), ..declared }), None);
        assert_eq!(start(Taint { is_forked: true, ..declared }), Some(0));
    }

    #[test]
    fn a_search_for_pending_entries_takes_in_verified_rows_that_are_doubted() {
        assert_eq!(narrowed(Verdict::Pending, Taint::default(), false), (Some(StoredAs::Undecided), None));
        assert_eq!(narrowed(Verdict::Pending, Taint::default(), true), (None, None));
    }
}
