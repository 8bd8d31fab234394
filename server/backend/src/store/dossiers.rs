//! All that the ledger says of a device besides its entries, its labels and its state, under one seal.

use sealtrail_verifier::duty::{Duty, Service};
use serde_json::{Value, json};
use std::collections::HashMap;

use sealtrail_api::labels::{Label, Labels};
use sealtrail_protocol::{DeviceId, Registration};
use sealtrail_verifier::Declarations;
use sealtrail_verifier::ledger::Leaf;
use sealtrail_verifier::order::Expiry;

use super::devices::Device;
use super::leaves::LeafRow;
use super::orders::{Expired, OrderChain};
use super::seal::{Seal, message};
use super::{Db, Result, column, fixed};

#[derive(Clone, Default)]
pub struct Dossier {
    pub registered: i64,
    pub registration_leaf: Option<i64>,
    pub replaced_by: Option<DeviceId>,
    /// Its retirement, declarations and withdrawals, in order.
    pub leaves: Vec<LeafRow>,
    pub orders: OrderChain,
    pub expired: Option<Expired>,
    pub labels: Labels,
    pub duty: Duty,
    /// Whether its seal held. Without that it gets no new one, so that no edit is ever sealed.
    pub is_sound: bool,
    /// Whether the columns that searches use repeat it truly.
    pub is_indexed: bool,
}

impl Dossier {
    pub fn decoded_leaves(&self) -> impl Iterator<Item = (u64, Leaf)> {
        self.leaves.iter().filter_map(LeafRow::decode)
    }

    /// When it was retired last, unless it has come back since.
    pub fn retired(&self) -> Option<i64> {
        let times = self.decoded_leaves().filter_map(|(_, leaf)| match leaf {
            Leaf::Retirement { time, .. } => Some(time as i64),
            _ => None,
        });
        times.last().filter(|_| self.duty.service.is_none_or(|service| service.value == Service::Retired))
    }

    pub fn heartbeat_seconds(&self, device: &Device) -> u32 {
        self.duty.heartbeat_seconds(device.heartbeat_seconds())
    }

    pub fn declarations(&self) -> Declarations {
        let mut declarations = Declarations::default();
        self.decoded_leaves().for_each(|(number, leaf)| declarations.read(number, &leaf));
        declarations
    }

    /// The one that was carried out last, unless the seal fails.
    pub fn expiry(&self) -> Option<&Expiry> {
        self.expired.as_ref().filter(|_| self.is_sound).map(|expired| &expired.expiry)
    }

    /// The lowest index that has not expired.
    pub fn cut(&self) -> u32 {
        self.expiry().map_or(0, |expiry| expiry.below)
    }

    fn sealed(&self, device: &Device) -> Vec<u8> {
        let registration = (hex::encode(device.registration.encode()), self.registered, self.registration_leaf);
        let leaves = column(&self.leaves, |row| (row.leaf, hex::encode(&row.content)));
        let records = (device.number, registration, self.replaced_by.map(String::from), leaves);
        let orders = self.orders.encode().map(hex::encode);
        let expired = self.expired.as_ref().map(Expired::encode).map(hex::encode);
        if self.duty != Duty::default() {
            message("dossier with a duty", (records, orders, expired, self.label_column(), self.duty))
        } else if !self.labels.is_empty() {
            message("dossier with labels", (records, orders, expired, self.label_column()))
        } else if orders.is_some() || expired.is_some() {
            message("dossier with orders", (records, orders, expired))
        } else {
            message("dossier", records)
        }
    }

    fn duty_column(&self) -> Option<Value> {
        (self.duty != Duty::default()).then(|| json!(self.duty))
    }

    fn awaited_column(&self) -> i64 {
        self.duty.awaited_from().and_then(|from| from.try_into().ok()).unwrap_or(i64::MAX)
    }

    fn label_column(&self) -> Vec<String> {
        Label::all_of(&self.labels).map(String::from).collect()
    }
}

/// One that cannot be read fails its seal.
pub fn duty_of(column: Option<Value>) -> Duty {
    column.and_then(|json| serde_json::from_value(json).ok()).unwrap_or_default()
}

/// One for each of these devices. A row that is gone gives one that is not sound.
pub async fn load(db: &mut Db, seal: &Seal, devices: &[&Device]) -> Result<HashMap<i32, Dossier>> {
    // One statement, so that the seal and the leaves are those of one commit.
    let query = sqlx::query!(
        r#"SELECT wanted.place AS "place!", d.id, name, scheme, heartbeat_seconds, retired, replaced,
               registered, registration_leaf, replaced_by, orders, expiry, expired_below, labels, duty, awaited_from, seal,
               own.numbers, own.contents
           FROM unnest($1::integer[], $2::bytea[]) WITH ORDINALITY wanted (number, id, place)
               JOIN devices d USING (number),
               LATERAL (SELECT array_agg(leaf ORDER BY leaf) numbers, array_agg(content ORDER BY leaf) contents
                        FROM leaves WHERE substr(content, 3, 16) = wanted.id AND substr(content, 2, 1) <> '\x06') own"#,
        &column(devices, |device| device.number),
        column(devices, |device| device.id().0) as _,
    );
    let mut dossiers: HashMap<_, _> = devices.iter().map(|device| (device.number, Dossier::default())).collect();
    for row in query.fetch_all(db).await? {
        let device = devices[row.place as usize - 1];
        let leaves = std::iter::zip(row.numbers.unwrap_or_default(), row.contents.unwrap_or_default());
        let mut dossier = Dossier {
            registered: row.registered,
            registration_leaf: row.registration_leaf,
            replaced_by: row.replaced_by.map(|id| DeviceId(fixed(&id))),
            leaves: leaves.map(|(leaf, content)| LeafRow { leaf, content }).collect(),
            orders: row.orders.and_then(|bytes| OrderChain::decode(&bytes).ok()).unwrap_or_default(),
            expired: row.expiry.and_then(|bytes| Expired::decode(&bytes).ok()),
            labels: row
                .labels
                .iter()
                .filter_map(|label| label.split_once('='))
                .map(|(k, v)| (k.into(), v.into()))
                .collect(),
            duty: duty_of(row.duty),
            ..Dossier::default()
        };
        dossier.is_sound = seal.holds(&dossier.sealed(device), row.seal.as_deref());
        dossier.is_indexed = row.id == device.id().0
            && row.name == device.name()
            && row.scheme == device.parameters().scheme.name()
            && row.heartbeat_seconds == i64::from(dossier.heartbeat_seconds(device))
            && row.awaited_from == dossier.awaited_column()
            && row.retired == dossier.retired()
            && row.expired_below == i64::from(dossier.cut())
            && row.labels == dossier.label_column()
            && row.replaced == dossier.replaced_by.is_some();
        dossiers.insert(device.number, dossier);
    }
    Ok(dossiers)
}

pub async fn load_one(db: &mut Db, seal: &Seal, device: &Device) -> Result<Dossier> {
    Ok(load(db, seal, &[device]).await?.remove(&device.number).unwrap_or_default())
}

/// Adds a row with no seal, and gives the device's number. `None` if the name or the id is taken.
pub async fn create(db: &mut Db, registration: &Registration, registered: i64) -> Result<Option<i32>> {
    let query = sqlx::query_scalar!(
        "INSERT INTO devices (id, registration, name, scheme, heartbeat_seconds, registered)
         VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING number",
        &registration.record().id().0[..],
        registration.encode(),
        registration.profile().name,
        registration.record().parameters().scheme.name(),
        i64::from(registration.profile().heartbeat_seconds),
        registered,
    );
    query.fetch_optional(db).await
}

/// Its leaves are stored apart. Only the holder of the head calls it.
pub async fn update(db: &mut Db, seal: &Seal, device: &Device, dossier: &Dossier) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE devices SET id = $2, name = $3, scheme = $4, heartbeat_seconds = $5, retired = $6,
             registration_leaf = $7, replaced_by = $8, replaced = $8::bytea IS NOT NULL, seal = coalesce($9, seal),
             orders = $10, expiry = $11, expired_below = $12, labels = $13, duty = $14, awaited_from = $15
         WHERE number = $1",
        device.number,
        &device.id().0[..],
        device.name(),
        device.parameters().scheme.name(),
        i64::from(dossier.heartbeat_seconds(device)),
        dossier.retired(),
        dossier.registration_leaf,
        dossier.replaced_by.map(|id| id.0) as _,
        dossier.is_sound.then(|| seal.tag(&dossier.sealed(device))) as _,
        dossier.orders.encode(),
        dossier.expired.as_ref().map(Expired::encode),
        i64::from(dossier.cut()),
        &dossier.label_column(),
        dossier.duty_column(),
        dossier.awaited_column(),
    );
    query.execute(db).await.map(drop)
}
