//! What people do about findings: notes, acknowledgements and explanations.

use std::collections::{HashMap, HashSet};

use sealtrail_api::findings::{Explanation, Seen, Skipped, Triage, TriageAction, Triaged};
use sealtrail_api::tokens::Token;
use sealtrail_verifier::order::{self, Indexes, Order, OrderId};

use super::announce_change;
use crate::ledger::Commit;
use crate::now;
use crate::reach::Reach;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::findings::{self, StoredFinding};
use crate::store::history::{self, HistoryItem};
use crate::store::{Db, Result, actions, head, index, summaries};

const GROWN: &str = "It has grown since you saw it. Look at it again.";

/// Does what it can, and says why it left each of the others.
pub async fn apply(state: &State, auditor: &Token, reach: &Reach, triage: &Triage) -> anyhow::Result<Triaged> {
    let mut db = state.store.begin().await?;
    head::lock(&mut db).await?;
    let (changes, skipped) = decide(state, &mut db, auditor, reach, triage).await?;
    let done: Vec<_> = changes.iter().map(|(before, _)| before.id).collect();
    let changes: Vec<_> = changes.into_iter().filter(|(before, _)| !is_a_repeat(before, auditor, triage)).collect();
    store(state, &mut db, auditor, triage, &changes).await?;

    // Notes must stay possible while a damaged ledger takes no commit.
    if matches!(triage.action, TriageAction::Note | TriageAction::Acknowledge) {
        db.commit().await?;
    } else {
        let mut commit = Commit::within(state, db).await?;
        let numbers: Vec<_> = changes.iter().filter_map(|(before, _)| before.device).collect();
        let devices = state.devices.by_numbers(&mut commit.db, numbers).await?;
        for (before, after) in &changes {
            let device = before.device.and_then(|number| devices.get(&number));
            announce_change(&mut commit, device.map(|device| &**device), before, after);
        }
        commit.finish().await?;
    }
    Ok(Triaged { done, skipped })
}

/// A finding before and after.
type Change = (StoredFinding, StoredFinding);

async fn decide(
    state: &State,
    db: &mut Db,
    auditor: &Token,
    reach: &Reach,
    triage: &Triage,
) -> Result<(Vec<Change>, Vec<Skipped>)> {
    let mut stored =
        findings::with_ids(db, state.seal(), &Vec::from_iter(triage.findings.iter().map(|it| it.id))).await?;
    stored.retain(|stored| stored.device.is_none_or(|number| reach.has(number)));
    let stored: HashMap<_, _> = stored.into_iter().map(|stored| (stored.id, stored)).collect();
    let summaries =
        summaries::load(db, state.seal(), &Vec::from_iter(stored.values().filter_map(|it| it.device))).await?;
    let highest = |stored: &StoredFinding| summaries.get(&stored.device?)?.highest_verified.map(index);
    let mut changes = Vec::new();
    let mut skipped = Vec::new();
    let mut met = HashSet::new();
    for seen in triage.findings.iter().filter(|seen| met.insert(seen.id)) {
        let found = stored.get(&seen.id).ok_or("There is no such finding.");
        match found.and_then(|before| Ok((before.clone(), changed(before, highest(before), seen, auditor, triage)?))) {
            Ok(change) => changes.push(change),
            Err(why) => skipped.push(Skipped { id: seen.id, why: why.into() }),
        }
    }
    Ok((changes, skipped))
}

/// `highest` is the highest index at which its device has verified.
fn changed(
    stored: &StoredFinding,
    highest: Option<u32>,
    seen: &Seen,
    auditor: &Token,
    triage: &Triage,
) -> std::result::Result<StoredFinding, &'static str> {
    let has_grown = stored.course.revision != seen.revision
        || stored.finding.clipped(seen.first_index, seen.last_index) != Some(stored.finding);
    let person = auditor.name.clone();
    let stored = stored.clone();
    match triage.action {
        _ if stored.device.is_none() && !auditor.scope.is_empty() => {
            Err("It concerns the whole fleet, and needs a token with no scope.")
        }
        TriageAction::Note => Ok(stored),
        TriageAction::Acknowledge | TriageAction::Explain if has_grown => Err(GROWN),
        TriageAction::Acknowledge => Ok(StoredFinding { acknowledged_by: Some(person), ..stored }),
        _ if stored.resolved.is_some() => Err("It is resolved."),
        _ if !stored.is_sound => Err("Its row was changed in the database. The scrub will open it again."),
        TriageAction::Explain if !stored.finding.can_be_explained() => {
            Err("No explanation clears damage to the ledger, or a fork that gives the key away.")
        }
        TriageAction::Explain if is_a_repeat(&stored, auditor, triage) => Ok(stored),
        TriageAction::Explain if stored.explanation.is_some() => Err("It is explained already. Reopen it first."),
        TriageAction::Explain => {
            let log_end = Some(highest.map_or(0, |highest| highest + 1))
                .filter(|end| stored.finding.hides_a_loss_from(*end, Some(u32::MAX)));
            let explanation = Explanation { person, reason: triage.text.clone(), time: now(), order: None, log_end };
            Ok(StoredFinding { explanation: Some(explanation), announce_at: None, ..stored })
        }
        TriageAction::Reopen => match stored.explanation {
            None => Err("It is not explained."),
            Some(Explanation { order: Some(_), .. }) => {
                Err("An officer has signed its explanation, and only an officer can take that back.")
            }
            Some(_) => Ok(StoredFinding { explanation: None, acknowledged_by: None, ..stored }),
        },
    }
}

/// A request that is sent again changes nothing.
fn is_a_repeat(stored: &StoredFinding, auditor: &Token, triage: &Triage) -> bool {
    match triage.action {
        TriageAction::Explain => stored.explanation.as_ref().is_some_and(|it| it.reason == triage.text),
        TriageAction::Acknowledge => triage.text.is_empty() && stored.acknowledged_by.as_ref() == Some(&auditor.name),
        TriageAction::Note | TriageAction::Reopen => false,
    }
}

async fn store(state: &State, db: &mut Db, auditor: &Token, triage: &Triage, changes: &[Change]) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let (done, action) = match triage.action {
        TriageAction::Note => ("noted", "add note"),
        TriageAction::Acknowledge => ("acknowledged", "acknowledge finding"),
        TriageAction::Explain => ("explained", "explain finding"),
        TriageAction::Reopen => ("reopened", "reopen finding"),
    };
    let after: Vec<_> = changes.iter().map(|(_, after)| after.clone()).collect();
    findings::update(db, state.seal(), &after).await?;
    let item = |stored: &StoredFinding| {
        let actor = Some(auditor.name.clone());
        (stored.id, HistoryItem { time: now(), action: done.into(), actor, text: triage.text.clone() })
    };
    history::add(db, &Vec::from_iter(after.iter().map(item))).await?;
    let extent = |stored: &StoredFinding| {
        format!("finding {} ({}, revision {})", stored.id, stored.finding.in_brief(), stored.course.revision)
    };
    actions::record(db, state.seal(), auditor, action, &Vec::from_iter(after.iter().map(extent)).join(", ")).await
}

/// Marks the explanations that an officer's order has signed.
pub async fn sign(
    commit: &mut Commit<'_>,
    device: &Device,
    order: &Order,
    signed: &[order::Explanation],
) -> Result<()> {
    let is_signed = |stored: &StoredFinding| {
        let alike = signed.iter().map(|it| it.finding).filter(|it| it.detail.kind() == stored.finding.detail.kind());
        alike.map(|it| it.indexes()).collect::<Indexes>().covers(stored.finding.indexes())
    };
    set_order(commit, device, order, Some(order.id()), is_signed).await
}

/// Their findings stay explained, on the auditor's word.
pub async fn unsign(commit: &mut Commit<'_>, device: &Device, order: &Order, withdrawn: OrderId) -> Result<()> {
    let was_signed = |stored: &StoredFinding| stored.explanation.as_ref().is_some_and(|it| it.order == Some(withdrawn));
    set_order(commit, device, order, None, was_signed).await
}

async fn set_order(
    commit: &mut Commit<'_>,
    device: &Device,
    by: &Order,
    id: Option<OrderId>,
    is_chosen: impl Fn(&StoredFinding) -> bool,
) -> Result<()> {
    let mut chosen = findings::open_on(&mut commit.db, commit.state.seal(), device.number).await?;
    chosen.retain(|stored| stored.is_sound && stored.explanation.is_some() && is_chosen(stored));
    chosen.iter_mut().flat_map(|stored| &mut stored.explanation).for_each(|explanation| explanation.order = id);
    findings::update(&mut commit.db, commit.state.seal(), &chosen).await?;
    let action = if id.is_some() { "signed" } else { "unsigned" };
    let item = || HistoryItem {
        time: commit.now,
        action: action.into(),
        actor: Some(by.person.clone()),
        text: format!("Order {}.", by.id()),
    };
    let items: Vec<_> = chosen.iter().map(|stored| (stored.id, item())).collect();
    history::add(&mut commit.db, &items).await
}
