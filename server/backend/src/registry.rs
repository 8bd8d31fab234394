//! Registering devices, each as a leaf of the ledger.

use sealtrail_api::labels::{Label, LabelChange};
use sealtrail_api::tokens::Token;
use sealtrail_protocol::{DeviceId, Registration};
use sealtrail_verifier::ledger::Leaf;
use unicode_normalization::UnicodeNormalization;

use crate::labels;
use crate::ledger::Commit;
use crate::service::append_retirement;
use crate::state::State;
use crate::store::devices::{self, Device};
use crate::store::dossiers::{self, Dossier};
use crate::store::summaries::{self, Summary};
use crate::store::{Db, actions, fleet};

pub enum Refusal {
    Invalid(String),
    Conflict(String),
}

/// Registering the same bytes again changes nothing.
pub async fn register(
    state: &State,
    admin: &Token,
    registration: &Registration,
    labels: &[Label],
) -> anyhow::Result<Option<Refusal>> {
    match state.network().trust.accept(registration) {
        Ok(sealtrail_verifier::Standing::InService) => {}
        Ok(_) => {
            let why = "The backend's trust file has retired the provisioner who signed it.";
            return Ok(Some(Refusal::Invalid(why.into())));
        }
        Err(error) => return Ok(Some(Refusal::Invalid(format!("The backend's trust file refuses it: {error}")))),
    }
    let mut commit = Commit::within(state, state.store.begin_by_key().await?).await?;
    let id = registration.record().id();
    if let Some(known) = find(&mut commit.db, id).await? {
        let differs = known.registration.encode() != registration.encode();
        return Ok(differs.then(|| Refusal::Conflict(format!("Device {id} is registered with other details."))));
    }
    let device = match add(&mut commit, admin, registration).await? {
        Ok(device) => device,
        Err(conflict) => return Ok(Some(Refusal::Conflict(conflict))),
    };
    actions::record(&mut commit.db, commit.state.seal(), admin, "register device", &device.to_string()).await?;
    if !labels.is_empty() || !admin.scope.is_empty() || registration.profile().replaces.is_some() {
        let change = LabelChange { set: labels.to_vec(), remove: Vec::new() };
        if let Some(refusal) = labels::change_within(&mut commit, admin, &device, &change).await? {
            return Ok(Some(refusal));
        }
    }
    commit.finish().await?;
    // Its first upload then finds it checked.
    state.devices.by_ids_in(&state.store, [id]).await?;
    Ok(None)
}

pub async fn find(db: &mut Db, id: DeviceId) -> anyhow::Result<Option<Device>> {
    Ok(devices::read(db, &[id.0], &[]).await?.pop())
}

/// The ways to write a name that Unicode holds equivalent: as it is, composed and decomposed.
pub fn spellings(name: &str) -> [String; 3] {
    [name.into(), name.nfc().collect(), name.nfd().collect()]
}

/// Gives the device, or what stands in its way.
async fn add(
    commit: &mut Commit<'_>,
    admin: &Token,
    registration: &Registration,
) -> anyhow::Result<Result<Device, String>> {
    let seal = commit.state.seal();
    let name = &registration.profile().name;
    if would_shadow(&mut commit.db, registration).await? {
        return Ok(Err(format!("With {name:?}, one device's name would be another's id.")));
    }
    let mut continues_a_name = false;
    if let Some(old) = registration.profile().replaces {
        let Some(old) = replace(commit, admin, old, registration.record().id()).await? else {
            return Ok(Err(format!("Device {old} is unknown, or has been replaced already.")));
        };
        continues_a_name = old.name() == name;
    }
    // An earlier release let two devices have equivalent names, and each of those can still be replaced.
    let is_taken =
        !continues_a_name && fleet::named(&mut commit.db, &spellings(name)).await?.iter().any(|it| !it.replaced);
    let number = if is_taken { None } else { dossiers::create(&mut commit.db, registration, commit.now).await? };
    let Some(number) = number else { return Ok(Err(format!("Another device is named {name:?}."))) };
    let device = Device::new(number, registration.clone());
    let leaf = commit.append_leaf(&device, &Leaf::Registration(registration.encode())).await?;
    let dossier =
        Dossier { registered: commit.now, registration_leaf: Some(leaf), is_sound: true, ..Dossier::default() };
    dossiers::update(&mut commit.db, seal, &device, &dossier).await?;
    summaries::create(&mut commit.db, number).await?;
    summaries::update(&mut commit.db, seal, &[Summary::new(number)]).await?;
    Ok(Ok(device))
}

async fn would_shadow(db: &mut Db, registration: &Registration) -> anyhow::Result<bool> {
    if let Ok(id) = registration.profile().name.parse()
        && find(db, id).await?.is_some()
    {
        return Ok(true);
    }
    let id = registration.record().id().to_string();
    Ok(!fleet::named(db, &[id]).await?.is_empty())
}

/// Gives the old device, unless it is unknown to this token or has a successor already.
async fn replace(
    commit: &mut Commit<'_>,
    admin: &Token,
    old: DeviceId,
    new: DeviceId,
) -> anyhow::Result<Option<Device>> {
    let seal = commit.state.seal();
    let Some(old) = find(&mut commit.db, old).await? else { return Ok(None) };
    let mut dossier = dossiers::load_one(&mut commit.db, seal, &old).await?;
    if !admin.scope.chooses(&dossier.labels) || dossier.replaced_by.replace(new).is_some() {
        return Ok(None);
    }
    dossiers::update(&mut commit.db, seal, &old, &dossier).await?;
    append_retirement(commit, &old).await?;
    Ok(Some(old))
}
