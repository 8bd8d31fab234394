//! A transaction that holds the head of the ledger and of the feed.
//!
//! Leaves, events and the checkpoint over them commit together. A crash leaves all of them or none, and a checkpoint is
//! read only from the database, so no two that disagree are ever seen.

use anyhow::{Context, ensure};
use sealtrail_api::event::{self, Body};
use sealtrail_verifier::ledger::{Checkpoint, Frontier, Hash, Leaf, leaf_hash};
use sqlx::{Postgres, Transaction};

use super::tree::NewHashes;
use crate::now;
use crate::state::State;

/// Every commit signs a checkpoint. The feed and the history get at most one in this many milliseconds.
const PUBLISH_EVERY: u64 = 1000;

#[derive(sqlx::FromRow)]
struct Head {
    size: i64,
    peaks: Vec<u8>,
    checkpoint: Option<String>,
    position: i64,
    published_size: i64,
    published: i64,
}

pub struct Commit<'s> {
    pub state: &'s State,
    pub db: Transaction<'static, Postgres>,
    pub now: i64,
    head: Head,
    frontier: Frontier,
    hashes: NewHashes,
    /// Position, count, tampered count and body.
    events: Vec<(i64, i32, i32, Option<String>)>,
}

impl<'s> Commit<'s> {
    pub async fn begin(state: &'s State) -> anyhow::Result<Self> {
        Self::within(state, state.db.begin().await?).await
    }

    /// Waits for the head. It goes on only from a tree that a trusted key has signed, so that the database's owner
    /// cannot have another tree signed by editing this row.
    pub async fn within(state: &'s State, mut db: Transaction<'static, Postgres>) -> anyhow::Result<Self> {
        let head: Head = sqlx::query_as("SELECT * FROM head FOR UPDATE").fetch_one(&mut *db).await?;
        let peaks = head.peaks.as_chunks().0.iter().copied().map(Hash).collect();
        let frontier = Frontier::from_peaks(head.size as u64, peaks).context("the ledger's head is damaged")?;
        if head.size > 0 {
            let note = head.checkpoint.as_deref().unwrap_or_default();
            let signed = Checkpoint::verify(note.as_bytes(), &state.network().trust).context("the ledger's head")?;
            ensure!(
                (signed.size(), signed.root()) == (frontier.size(), frontier.root()),
                "the ledger's head is not the one that was signed"
            );
        }
        Ok(Self { state, db, now: now(), head, frontier, hashes: NewHashes::default(), events: Vec::new() })
    }

    pub fn size(&self) -> i64 {
        self.frontier.size() as i64
    }

    /// The position of the next event.
    pub fn position(&self) -> i64 {
        self.head.position
    }

    /// Appends a leaf whose content the caller stores, and gives its number.
    pub fn append(&mut self, hash: Hash) -> i64 {
        let leaf = self.frontier.size();
        self.frontier.push(hash, |height, hash| self.hashes.push(height, leaf >> height, hash));
        leaf as i64
    }

    /// Appends and stores a leaf that is no entry.
    pub async fn append_leaf(&mut self, device: i32, leaf: &Leaf) -> sqlx::Result<i64> {
        let content = leaf.encode();
        let number = self.append(leaf_hash(&content));
        let is_compromise = matches!(leaf, Leaf::Declaration { .. } | Leaf::Withdrawal { .. });
        let query = sqlx::query("INSERT INTO leaves VALUES ($1, $2, $3, $4)");
        query.bind(number).bind(device).bind(is_compromise).bind(content).execute(&mut *self.db).await?;
        Ok(number)
    }

    /// Takes the next `count` positions for verdicts that the caller stores.
    pub fn entry_events(&mut self, count: usize, tampered: usize) {
        self.events.push((self.head.position, count as i32, tampered as i32, None));
        self.head.position += count as i64;
    }

    pub fn event(&mut self, body: &Body) {
        self.events.push((self.head.position, 1, 0, Some(serde_json::json!(body).to_string())));
        self.head.position += 1;
    }

    pub async fn finish(mut self) -> anyhow::Result<()> {
        let (size, root) = (self.size(), self.frontier.root());
        let note = self.state.keys.ledger.sign(size as u64, root);
        if size > self.head.published_size && self.now.abs_diff(self.head.published) >= PUBLISH_EVERY {
            let query = sqlx::query("INSERT INTO checkpoints (size, time, note) VALUES ($1, $2, $3)");
            query.bind(size).bind(self.now).bind(&note).execute(&mut *self.db).await?;
            self.event(&Body::Checkpoint(event::Checkpoint {
                size: size as u64,
                root: root.to_string(),
                note: note.clone(),
            }));
            (self.head.published_size, self.head.published) = (size, self.now);
        }
        self.hashes.store(&mut self.db).await?;
        let (positions, counts, tampered, bodies): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = self.events.into_iter().collect();
        let query = sqlx::query(
            "WITH added AS (INSERT INTO events (position, count, tampered, body, time) SELECT *, $5 FROM unnest($1, $2, $3, $4))
             UPDATE head SET size = $6, peaks = $7, checkpoint = $8, position = $9, published_size = $10, published = $11",
        );
        let query = query.bind(positions).bind(counts).bind(tampered).bind(bodies).bind(self.now);
        let query =
            query.bind(size).bind(self.frontier.peaks().iter().flat_map(|peak| peak.0).collect::<Vec<_>>()).bind(note);
        query
            .bind(self.head.position)
            .bind(self.head.published_size)
            .bind(self.head.published)
            .execute(&mut *self.db)
            .await?;
        Ok(self.db.commit().await?)
    }
}
