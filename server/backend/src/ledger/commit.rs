//! A transaction that holds the head of the ledger and of the feed.
//!
//! Leaves, events and the checkpoint over them commit together. A crash leaves all of them or none, and a checkpoint is
//! read only from the database, so no two that disagree are ever seen.

use anyhow::{Context, ensure};
use sealtrail_api::event::{self, Body};
use sealtrail_verifier::ledger::{Checkpoint, Frontier, Hash, Leaf, leaf_hash};
use sealtrail_verifier::order::Order;

use super::recent::Stream;
use crate::now;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::dossiers::Dossier;
use crate::store::events::{self, EventRow};
use crate::store::head::{self, Head};
use crate::store::leaves::{self, LeafRow};
use crate::store::log::Log;
use crate::store::tree::{NewHashes, Node};
use crate::store::{self, Transaction, checkpoints, dossiers};

/// Every commit signs a checkpoint. The feed and the history get at most one in this many milliseconds.
const PUBLISH_EVERY: u64 = 1000;

pub struct Commit<'s> {
    pub state: &'s State,
    pub db: Transaction,
    pub now: i64,
    head: Head,
    frontier: Frontier,
    hashes: NewHashes,
    leaves: Stream,
    events: Vec<EventRow>,
}

impl<'s> Commit<'s> {
    pub async fn begin(state: &'s State) -> anyhow::Result<Self> {
        Self::within(state, state.store.begin().await?).await
    }

    /// Waits for the head. It goes on only from a tree that a trusted key has signed, so that the database's owner
    /// cannot have another tree signed by editing this row.
    pub async fn within(state: &'s State, mut db: Transaction) -> anyhow::Result<Self> {
        let head = head::lock(&mut db).await?;
        // Whatever this backend sealed now would read as tampering to the others.
        ensure!(
            head.seal_check.as_ref().is_none_or(|check| *check == state.seal().check_value()),
            "another backend has brought a new seal key: restart this one with it"
        );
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
        let leaves = Stream::starting_at(frontier.size());
        Ok(Self { state, db, now: now(), head, frontier, hashes: NewHashes::default(), leaves, events: Vec::new() })
    }

    pub fn log(&mut self) -> Log<'_> {
        self.state.log(&mut self.db)
    }

    /// The position of the next event.
    pub fn position(&self) -> i64 {
        self.head.position
    }

    /// Appends a leaf whose content the caller stores, and gives its number.
    pub fn append(&mut self, content: &[u8], hash: Hash) -> i64 {
        self.leaves.push(content);
        let leaf = self.frontier.size();
        self.frontier.push(hash, |height, hash| self.hashes.push(Node::above(leaf, height), hash));
        leaf as i64
    }

    /// Appends a retirement, a declaration or a withdrawal, seals it into the device's dossier, and gives its number.
    pub async fn append_to_dossier(&mut self, device: &Device, leaf: &Leaf) -> store::Result<i64> {
        let mut dossier = dossiers::load_one(&mut self.db, self.state.seal(), device).await?;
        let number = self.append_leaf(device, leaf).await?;
        dossier.leaves.push(LeafRow { leaf: number, content: leaf.encode() });
        dossiers::update(&mut self.db, self.state.seal(), device, &dossier).await?;
        Ok(number)
    }

    /// Appends an order, seals it into the dossier, which is the device's as it stands, and gives its number.
    pub async fn append_order(&mut self, device: &Device, dossier: &mut Dossier, order: &Order) -> store::Result<u64> {
        let number = self.append_leaf(device, &Leaf::Order(order.clone().into())).await?;
        dossier.orders = dossier.orders.then(&LeafRow { leaf: number, content: order.encode() });
        dossiers::update(&mut self.db, self.state.seal(), device, dossier).await?;
        Ok(number as u64)
    }

    /// Appends and stores a leaf that is no entry, and gives its number.
    pub async fn append_leaf(&mut self, device: &Device, leaf: &Leaf) -> store::Result<i64> {
        let content = leaf.encode();
        let number = self.append(&content, leaf_hash(&content));
        leaves::insert(&mut self.db, device.number, number, leaf).await?;
        Ok(number)
    }

    /// Takes the next `count` positions for verdicts that the caller stores.
    pub fn entry_events(&mut self, count: usize, tampered: usize) {
        self.push_events(count as i32, tampered as i32, None);
    }

    /// The same, for actions.
    pub fn action_events(&mut self, count: usize) {
        self.push_events(count as i32, 0, Some(events::ACTIONS.into()));
    }

    pub fn event(&mut self, body: &Body) {
        self.push_events(1, 0, Some(serde_json::json!(body).to_string()));
    }

    fn push_events(&mut self, count: i32, tampered: i32, body: Option<String>) {
        self.events.push(EventRow { position: self.head.position, time: self.now, count, tampered, body });
        self.head.position += i64::from(count);
    }

    pub async fn finish(mut self) -> anyhow::Result<()> {
        let note = self.state.signers().ledger.sign(self.frontier.size(), self.frontier.root());
        self.head.size = self.frontier.size() as i64;
        self.head.peaks = self.frontier.peaks().iter().flat_map(|peak| peak.0).collect();
        if self.head.size > self.head.published_size && self.now.abs_diff(self.head.published_at) >= PUBLISH_EVERY {
            self.publish(&note).await?;
        }
        self.head.checkpoint = Some(note);

        self.hashes.store(&mut self.db).await?;
        events::insert(&mut self.db, self.state.seal(), &self.events).await?;
        head::update(&mut self.db, &self.head).await?;
        self.db.commit().await?;
        self.state.recent_leaves.add(self.leaves);
        Ok(())
    }

    async fn publish(&mut self, note: &str) -> store::Result<()> {
        checkpoints::insert(&mut self.db, self.head.size, self.now, note).await?;
        self.event(&Body::Checkpoint(event::Checkpoint {
            size: self.frontier.size(),
            root: self.frontier.root().to_string(),
            note: note.into(),
        }));
        self.head.published_size = self.head.size;
        self.head.published_at = self.now;
        Ok(())
    }
}
