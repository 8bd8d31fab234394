//! Taking an order into the ledger. That destroys nothing.

use sealtrail_api::devices::ServiceChange;
use sealtrail_api::event::{self, Body};
use sealtrail_api::tokens::Token;
use sealtrail_verifier::order::{Action, Expiry, Order, Orders};
use sealtrail_verifier::{Standing, Trust};

use super::{Error, File, Result, refuse_if, refuse_under_hold};
use crate::findings::triage;
use crate::ledger::{Commit, proofs};
use crate::service;
use crate::state::State;
use crate::store::actions;
use crate::store::devices::Device;

/// Gives the number of its leaf. Placing the same bytes again changes nothing.
pub async fn place(state: &State, caller: &Token, device: &Device, order: Order) -> Result<u64> {
    let mut commit = Commit::begin(state).await?;
    let mut file = File::load(state, &mut commit.db, device).await?;
    if let Some((leaf, _)) = file.signed.iter().find(|(_, known)| *known == order) {
        return Ok(*leaf);
    }

    check_officer(&state.network().trust, &order)?;
    let before = file.judge(state, device);
    let is_new = before.find(order.id()).is_none();
    if is_new {
        check_terms(&before, device, &order)?;
        let latest = proofs::latest_checkpoint(state, &mut commit.db).await?;
        let is_ours = proofs::is_prefix(&mut commit.db, &latest, order.audited.size, order.audited.root).await?;
        refuse_if(!is_ours, "The head that the officer audited is not of this ledger.")?;
    }

    let leaf = commit.append_order(device, &mut file.dossier, &order).await?;
    let id = order.id();
    file.signed.push((leaf, order));
    let after = file.judge(state, device);
    let filed = after.find(id).expect("it was just added");
    let view = after.view(filed);
    if is_new && !after.is_superseded(filed) {
        take_effect(&mut commit, caller, device, &filed.order).await?;
    }
    actions::record(
        &mut commit.db,
        commit.state.seal(),
        caller,
        "place order",
        &format!("{device}, {} {id}", view.kind),
    )
    .await?;
    commit.event(&Body::Order(event::Order { device: device.in_events(), order: view }));
    commit.finish().await?;
    Ok(leaf)
}

/// What an order changes by being in the ledger.
async fn take_effect(commit: &mut Commit<'_>, caller: &Token, device: &Device, order: &Order) -> Result<()> {
    let change = ServiceChange { reason: order.reason.clone(), ..ServiceChange::default() };
    let change = match order.action {
        Action::Explain(ref explanations) => return Ok(triage::sign(commit, device, order, explanations).await?),
        Action::Withdraw(id) => return Ok(triage::unsign(commit, device, order, id).await?),
        Action::Service(service) => ServiceChange { service: Some(service), ..change },
        Action::Heartbeat(seconds) => ServiceChange { heartbeat_seconds: Some(seconds), ..change },
        Action::Erase(_) | Action::Expire(_) | Action::Hold | Action::Release(_) => return Ok(()),
    };
    let refusal = service::change_within(commit, caller, device, &change, Some(order.time)).await?;
    refusal.map_or(Ok(()), |why| Err(Error::Refused(why)))
}

fn check_officer(trust: &Trust, order: &Order) -> Result<()> {
    let key = order.officer();
    let is_in_service = trust.officers.iter().any(|it| it.key == key && it.standing() == Standing::InService);
    refuse_if(!is_in_service, format_args!("The backend's trust file lists no officer in service with the key {key}."))
}

fn check_terms(before: &Orders, device: &Device, order: &Order) -> Result<()> {
    refuse_if(
        [&order.person, &order.reason].iter().any(|text| text.contains('\0')),
        "An order's words may hold no NUL.",
    )?;
    if order.action.destroys() {
        refuse_under_hold(before, device)?;
    }
    match &order.action {
        Action::Erase(indexes) => refuse_if(indexes.is_empty(), "The order lists no index."),
        Action::Expire(expiry) => {
            let step = Expiry::step(device.parameters());
            let fits = expiry.below > before.cut() && expiry.below.is_multiple_of(step);
            refuse_if(!fits, format_args!("The cut must be a multiple of {step} above {}.", before.cut()))
        }
        Action::Explain(all) => refuse_if(
            all.is_empty() || all.iter().any(|it| !it.finding.can_be_explained()),
            "The order lists no finding, or one that no explanation clears.",
        ),
        Action::Withdraw(id) => {
            let stands =
                before.find(*id).is_some_and(|it| matches!(it.order.action, Action::Explain(_)) && !it.is_released);
            refuse_if(!stands, format_args!("No explanation {id} stands on {device}."))
        }
        Action::Hold | Action::Service(_) | Action::Heartbeat(_) => Ok(()),
        Action::Release(id) => {
            refuse_if(before.holds().all(|hold| hold.id != *id), format_args!("No hold {id} stands on {device}."))
        }
    }
}
