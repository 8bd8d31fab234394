//! Changing labels. A device shares them with its predecessors and successors, so that a scope has a history whole or not at all.

use sealtrail_api::labels::{Label, LabelChange, Labels};
use sealtrail_api::tokens::{Role, Token};
use sealtrail_protocol::DeviceId;

use crate::ledger::Commit;
use crate::registry::{Refusal, find};
use crate::state::State;
use crate::store::actions;
use crate::store::devices::Device;
use crate::store::dossiers::{self, Dossier};

pub async fn change(
    state: &State,
    admin: &Token,
    device: &Device,
    change: &LabelChange,
) -> anyhow::Result<Option<Refusal>> {
    let mut commit = Commit::begin(state).await?;
    let refusal = change_within(&mut commit, admin, device, change).await?;
    if refusal.is_none() {
        commit.finish().await?;
    }
    Ok(refusal)
}

/// A new replacement has no labels yet, so the change starts from those of the first unit. A refusal must end the commit.
pub async fn change_within(
    commit: &mut Commit<'_>,
    admin: &Token,
    device: &Device,
    change: &LabelChange,
) -> anyhow::Result<Option<Refusal>> {
    let units = lineage(commit, device).await?;
    let before = units.first().map(|(_, dossier)| dossier.labels.clone()).unwrap_or_default();
    let labels = match change.apply(&before) {
        Ok(labels) if admin.scope.chooses(&labels) => labels,
        Ok(_) => {
            let why = format!("This token reaches only devices labelled {}, and this one would not be.", admin.scope);
            return Ok(Some(Refusal::Invalid(why)));
        }
        Err(why) => return Ok(Some(Refusal::Invalid(format!("The labels do not fit: {why}.")))),
    };

    if labels != before && units.len() > 1 && !admin.role.includes(Role::Admin) {
        let why = "A replacement has the labels of the device that it replaces, and only an admin may change those.";
        return Ok(Some(Refusal::Invalid(why.into())));
    }

    for (unit, dossier) in units.into_iter().filter(|(_, dossier)| dossier.labels != labels) {
        if !dossier.is_sound {
            return Ok(Some(Refusal::Conflict(format!("The records of {unit} were changed in the database."))));
        }
        let dossier = Dossier { labels: labels.clone(), ..dossier };
        dossiers::update(&mut commit.db, commit.state.seal(), &unit, &dossier).await?;
    }
    if labels != before {
        let detail = format!("{device}: {}", difference(&before, &labels));
        actions::record(&mut commit.db, commit.state.seal(), admin, "label device", &detail).await?;
    }
    Ok(None)
}

/// Oldest first.
async fn lineage(commit: &mut Commit<'_>, device: &Device) -> anyhow::Result<Vec<(Device, Dossier)>> {
    let mut units: Vec<(Device, Dossier)> = Vec::new();
    let is_new = |units: &[(Device, Dossier)], id: &DeviceId| units.iter().all(|(unit, _)| unit.id() != *id);
    let mut earlier = Some(device.id());
    while let Some(unit) = load(commit, earlier.filter(|id| is_new(&units, id))).await? {
        earlier = unit.0.registration.profile().replaces;
        units.insert(0, unit);
    }
    while let Some((_, last)) = units.last()
        && let Some(unit) = load(commit, last.replaced_by.filter(|id| is_new(&units, id))).await?
    {
        units.push(unit);
    }
    Ok(units)
}

async fn load(commit: &mut Commit<'_>, id: Option<DeviceId>) -> anyhow::Result<Option<(Device, Dossier)>> {
    let Some(id) = id else { return Ok(None) };
    let Some(device) = find(&mut commit.db, id).await? else { return Ok(None) };
    let dossier = dossiers::load_one(&mut commit.db, commit.state.seal(), &device).await?;
    Ok(Some((device, dossier)))
}

fn difference(before: &Labels, after: &Labels) -> String {
    let only_in = |one: &Labels, other: &Labels, sign: char| {
        let labels = Label::all_of(one).filter(|label| other.get(&label.key) != Some(&label.value));
        Vec::from_iter(labels.map(|label| format!("{sign}{label}")))
    };
    [only_in(before, after, '-'), only_in(after, before, '+')].concat().join(", ")
}
