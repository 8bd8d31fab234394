//! The database as the source of an export.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use anyhow::{Context, Result};
use sealtrail_bundle::{FalseCommitment, Mismatch, Node, Source, StampedCheckpoint};
use sealtrail_protocol::{Registration, Request};
use sealtrail_verifier::ledger::{Hash, Leaf};
use sealtrail_verifier::{Comcs, Reply, Segment, TrustedComc};
use sqlx::pool::PoolConnection;
use sqlx::{PgConnection, Postgres};
use tokio::runtime::Handle;

use crate::ledger::{leaves, tree};
use crate::state::State;
use crate::store::devices::Device;
use crate::store::{commitments, index};
use crate::verify::segments;

/// Its calls block, so it belongs on a thread of its own.
pub struct DeviceSource {
    pub state: Arc<State>,
    pub device: Arc<Device>,
    pub runtime: Handle,
}

impl DeviceSource {
    fn with_db<T>(&self, read: impl AsyncFnOnce(&mut PgConnection) -> Result<T>) -> Result<T> {
        self.runtime.block_on(async {
            let mut db: PoolConnection<Postgres> = self.state.db.acquire().await?;
            read(&mut db).await
        })
    }

    /// Runs a query on this device and two numbers, which gives two numbers.
    fn pair(&self, sql: &'static str, first: i64, second: i64) -> Result<(Option<i64>, Option<i64>)> {
        self.with_db(async |db| {
            Ok(sqlx::query_as(sql).bind(self.device.number).bind(first).bind(second).fetch_one(db).await?)
        })
    }

    fn leaves(&self) -> Result<Vec<(u64, Leaf)>> {
        self.with_db(async |db| leaves::of_device(db, self.device.number).await)
    }
}

impl Comcs for DeviceSource {
    fn ask(&mut self, request: &Request, comcs: &[&TrustedComc]) -> Vec<Reply> {
        (&*self.state.network()).ask(request, comcs)
    }
}

impl Source for DeviceSource {
    fn registration(&mut self) -> Result<(Registration, u64)> {
        let leaf = self.leaves()?.into_iter().find(|(_, leaf)| matches!(leaf, Leaf::Registration(_)));
        Ok((self.device.registration.clone(), leaf.context("the device's registration is not in the ledger")?.0))
    }

    fn checkpoint(&mut self) -> Result<String> {
        self.with_db(async |db| Ok(tree::latest_checkpoint(&self.state, db).await?.note().into()))
    }

    fn stamped_checkpoint(&mut self) -> Result<Option<StampedCheckpoint>> {
        let query = sqlx::query_as(
            "SELECT note, timestamp_token FROM checkpoints WHERE timestamp_token IS NOT NULL ORDER BY size DESC LIMIT 1",
        );
        self.with_db(async |db| {
            Ok(query.fetch_optional(db).await?.map(|(note, token)| StampedCheckpoint { note, token }))
        })
    }

    fn segment(&mut self, index: u32) -> Result<Option<Segment>> {
        self.runtime.block_on(segments::segment(&self.state, &self.device, index))
    }

    fn comcs(&mut self) -> &mut dyn Comcs {
        self
    }

    fn nodes(&mut self, nodes: &[Node]) -> Result<Vec<Hash>> {
        let nodes: Vec<_> = nodes.iter().map(|node| (node.height, node.position)).collect();
        self.with_db(async |db| tree::known_hashes(db, &nodes).await)
    }

    fn device_leaves(&mut self) -> Result<Vec<(u64, Leaf)>> {
        Ok(self.leaves()?.into_iter().filter(|(_, leaf)| !matches!(leaf, Leaf::Registration(_))).collect())
    }

    fn false_commitments(&mut self) -> Result<Vec<FalseCommitment>> {
        let stored = self.with_db(async |db| Ok(commitments::false_answers(db, self.device.number).await?))?;
        Ok(stored
            .into_iter()
            .map(|(f, answer)| FalseCommitment { first_index: f.first_index, last_index: f.last_index, answer })
            .collect())
    }

    fn ledger_mismatch(&mut self) -> Result<Option<Mismatch>> {
        let query = sqlx::query_as(
            "SELECT first_index, (detail ->> 'leaf')::bigint FROM findings
             WHERE kind = 'ledger_mismatch' AND resolved IS NULL AND (device IS NULL OR device = $1)
             ORDER BY device IS NULL, first_index LIMIT 1",
        );
        let found: Option<(i64, Option<i64>)> =
            self.with_db(async |db| Ok(query.bind(self.device.number).fetch_optional(db).await?))?;
        Ok(found.map(|(first, leaf)| Mismatch { index: index(first), leaf: leaf.unwrap_or(0) as u64 }))
    }

    fn first_fork(&mut self) -> Result<Option<u32>> {
        let query = sqlx::query_scalar(
            "SELECT idx FROM verdicts WHERE device = $1 AND verdict = 'verified'
             GROUP BY idx HAVING count(DISTINCT e) > 1 ORDER BY idx LIMIT 1",
        );
        self.with_db(async |db| Ok(query.bind(self.device.number).fetch_optional(db).await?.map(index)))
    }

    fn indexes_received(&mut self, times: Range<u64>) -> Result<Option<RangeInclusive<u32>>> {
        let sql =
            "SELECT min(idx + 0), max(idx + 0) FROM entries WHERE device = $1 AND received >= $2 AND received < $3";
        let (first, last) = self.pair(sql, times.start as i64, times.end as i64)?;
        Ok(first.zip(last).map(|(first, last)| index(first)..=index(last)))
    }

    fn neighbours(&mut self, indexes: RangeInclusive<u32>) -> Result<(Option<u32>, Option<u32>)> {
        let sql = "SELECT (SELECT max(idx) FROM verdicts WHERE device = $1 AND verdict = 'verified' AND idx < $2),
                          (SELECT min(idx) FROM verdicts WHERE device = $1 AND verdict = 'verified' AND idx > $3)";
        let (below, above) = self.pair(sql, (*indexes.start()).into(), (*indexes.end()).into())?;
        Ok((below.map(index), above.map(index)))
    }

    fn count_outside(&mut self, indexes: RangeInclusive<u32>, size: u64) -> Result<(u64, u64)> {
        let query = sqlx::query_as(
            "SELECT (SELECT count(*) FROM verdicts WHERE device = $1 AND idx < $2 AND leaf < $4),
                    (SELECT count(*) FROM verdicts WHERE device = $1 AND idx > $3 AND leaf < $4)",
        );
        let query = query
            .bind(self.device.number)
            .bind(i64::from(*indexes.start()))
            .bind(i64::from(*indexes.end()))
            .bind(size as i64);
        let (before, after): (i64, i64) = self.with_db(async |db| Ok(query.fetch_one(db).await?))?;
        Ok((before as u64, after as u64))
    }
}
