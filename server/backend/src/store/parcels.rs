//! Parcels that wait for their replicas. They need no seal: a replica checks the provisioner's signature.

use sealtrail_comc_client::Parcel;

use super::{Db, Result};

pub struct Waiting {
    pub device: Vec<u8>,
    pub parcel: Vec<u8>,
}

pub async fn insert(db: &mut Db, parcel: &Parcel) -> Result<()> {
    let query = sqlx::query!(
        "INSERT INTO parcels (target, device, parcel) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        &parcel.target.0[..],
        &parcel.registration.record().id().0[..],
        parcel.encode(),
    );
    query.execute(db).await.map(drop)
}

/// The next few for this channel key, in the order of their devices' ids.
pub async fn waiting(db: &mut Db, target: &[u8; 32], after: &[u8]) -> Result<Vec<Waiting>> {
    let query = sqlx::query_as!(
        Waiting,
        "SELECT device, parcel FROM parcels WHERE target = $1 AND device > $2 ORDER BY device LIMIT 100",
        &target[..],
        after,
    );
    query.fetch_all(db).await
}

pub async fn targets(db: &mut Db) -> Result<Vec<Vec<u8>>> {
    sqlx::query_scalar!("SELECT DISTINCT target FROM parcels").fetch_all(db).await
}

pub async fn remove(db: &mut Db, target: &[u8; 32], devices: &[Vec<u8>]) -> Result<()> {
    let query = sqlx::query!("DELETE FROM parcels WHERE target = $1 AND device = ANY($2)", &target[..], devices);
    query.execute(db).await.map(drop)
}
