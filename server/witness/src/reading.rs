//! Reading the leaves up to one checkpoint. Nothing of them is stored until they are seen to hash to its root.

use anyhow::{Context, Result, ensure};
use sealtrail_client::Client;
use sealtrail_protocol::codec::Reader;
use sealtrail_verifier::head::{Subjects, Subtree};
use sealtrail_verifier::ledger::{Checkpoint, Frontier, Hash, Leaf, Streamed, leaf_hash};

use crate::expired::Imports;
use crate::store::{Changes, Registered, View};

const PAGE: u64 = 50_000;

pub struct Reading {
    pub target: Checkpoint,
    /// When the backend was asked for it, in Unix milliseconds.
    pub asked: u64,
    pub frontier: Frontier,
    pub changes: Changes,
    /// Set once the backend has said that leaves on the way have expired.
    pub imports: Option<Imports>,
}

impl Reading {
    pub fn new(view: &View, target: Checkpoint, asked: u64, imports: Option<Imports>) -> Result<Self> {
        Ok(Self { target, asked, frontier: view.place.frontier()?, changes: Changes::default(), imports })
    }

    /// The next page, or `None` at the target. After an error it can be asked for again.
    pub fn fetch(&self, client: &Client) -> Result<Option<Vec<u8>>> {
        let from = self.frontier.size();
        let count = PAGE.min(self.target.size() - from);
        if count == 0 {
            return Ok(None);
        }
        let (first, limit) = (from.to_string(), count.to_string());
        let mut query = vec![("from", &first[..]), ("limit", &limit[..])];
        query.extend(self.imports.as_ref().map(|_| ("with_orders", "true")));
        let page = client.get_bytes("/ledger/stream", &query)?;
        ensure!(!page.is_empty(), "the backend does not have leaf {from}, which its checkpoint covers");
        Ok(Some(page))
    }

    /// After an error the reading is of no more use.
    pub fn take(&mut self, view: &View, page: &[u8]) -> Result<()> {
        let mut reader = Reader::new("the backend's page of leaves", page);
        while !reader.rest().is_empty() && self.frontier.size() < self.target.size() {
            let number = self.frontier.size();
            let added = match Streamed::read(&mut reader)? {
                Streamed::Leaf(bytes) => self.add(view, number, bytes),
                Streamed::Expired { height, hash } => self.pass_expired(height.into(), hash),
            };
            added.with_context(|| format!("leaf {number}"))?;
        }
        Ok(())
    }

    /// At the target: fills in what has expired, and fails unless all of that is accounted for.
    pub fn complete(&mut self, view: &View) -> Result<()> {
        let Some(imports) = &mut self.imports else { return Ok(()) };
        for (device, import) in &mut imports.devices {
            import.catch_up(&mut self.changes.device(view, *device)?.entries, self.target.size())?;
        }
        imports.confirm()
    }

    fn pass_expired(&mut self, height: u32, hash: Hash) -> Result<()> {
        let imports = self.imports.as_mut().filter(|_| self.frontier.has_room(height, self.target.size()));
        imports.context("the backend gives a hash that cannot stand there")?.unread += 1 << height;
        self.frontier.push_node(height, hash, |_, _| {});
        Ok(())
    }

    fn add(&mut self, view: &View, number: u64, bytes: &[u8]) -> Result<()> {
        // To pass over a leaf would be to vouch for a head without it.
        let leaf = Leaf::decode(bytes).context("if the backend is of a later release, upgrade this witness")?;
        let hash = leaf_hash(bytes);
        self.frontier.push(hash, |_, _| {});
        if let Leaf::Entry(entry) = &leaf {
            let tree = &mut self.changes.device(view, entry.device)?.entries;
            if let Some(import) = self.imports.as_mut().and_then(|imports| imports.devices.get_mut(&entry.device)) {
                import.catch_up(tree, number)?;
            }
            let is_next = tree.push(Subtree::hashed_leaf(number, entry, hash));
            ensure!(is_next, "the stored head of its device is damaged");
        }
        let Subjects { devices, name } = Subjects::of(&leaf);
        for device in &devices {
            let records = &mut self.changes.device(view, *device)?.records;
            *records = records.then(number, hash);
        }
        if let Some(name) = name {
            let chain = self.changes.names.entry(name).or_insert(view.name(view.place.era(), name)?);
            // Only a registration has a name, and its own device comes first.
            self.changes.registrations.insert(devices[0], Registered { number, leaf: hash, earlier_namesakes: *chain });
            *chain = chain.then(number, hash);
        }
        Ok(())
    }
}
