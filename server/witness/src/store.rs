//! The witness's one file. A commit is whole or absent after any crash, so a witness never moves backwards.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::path::Path;

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use redb::{
    Database, DatabaseError, ReadOnlyTable, ReadableDatabase, ReadableTable, ReadableTableMetadata, TableDefinition,
};
use sealtrail_protocol::DeviceId;
use sealtrail_protocol::codec::Reader;
use sealtrail_verifier::head::{Chain, EntryTree, Holdings, NameHash, Subtree};
use sealtrail_verifier::ledger::Hash;

use crate::place::Place;

const VERSION: u8 = 1;
const CACHE_BYTES: usize = 64 << 20;

/// By its version, as JSON.
const PLACE: TableDefinition<u8, &[u8]> = TableDefinition::new("place");
/// By era and device: the chain of its records, and then the peaks of its entry tree.
const DEVICES: TableDefinition<(u32, [u8; 16]), &[u8]> = TableDefinition::new("devices");
const NAMES: TableDefinition<(u32, [u8; 32]), [u8; 32]> = TableDefinition::new("names");
/// By era and device: its [`Registered`].
const REGISTRATIONS: TableDefinition<(u32, [u8; 16]), StoredRegistration> = TableDefinition::new("registrations");

type StoredRegistration = (u64, [u8; 32], [u8; 32]);

/// Where a device's registration stands in the ledger, and in the chain of its name.
pub struct Registered {
    pub number: u64,
    pub leaf: Hash,
    pub earlier_namesakes: Chain,
}

#[derive(Default)]
pub struct Followed {
    pub records: Chain,
    pub entries: EntryTree,
}

impl Followed {
    fn encode(&self) -> Vec<u8> {
        self.records.0.into_iter().chain(self.entries.peaks().iter().flat_map(Subtree::encode)).collect()
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new("a stored head", bytes);
        let records = Chain(reader.array()?);
        let mut peaks = Vec::new();
        while !reader.rest().is_empty() {
            peaks.push(Subtree::read(&mut reader)?);
        }
        Ok(Self { records, entries: EntryTree::of(&peaks).context("a stored head is damaged")? })
    }
}

/// The devices and names that some leaves have moved on.
#[derive(Default)]
pub struct Changes {
    pub devices: HashMap<DeviceId, Followed>,
    pub names: HashMap<NameHash, Chain>,
    pub registrations: HashMap<DeviceId, Registered>,
}

impl Changes {
    pub fn device(&mut self, view: &View, device: DeviceId) -> Result<&mut Followed> {
        Ok(match self.devices.entry(device) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(view.device(view.place.era(), device)?),
        })
    }
}

/// The file gets its name only once it is whole. A witness that was killed half way could never open it again.
fn create(path: &Path) -> Result<()> {
    let draft = path.with_extension("unfinished");
    std::fs::File::create(&draft)?;
    drop(Database::create(&draft)?);
    Ok(std::fs::rename(draft, path)?)
}

pub struct Store(Database);

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        if !path.try_exists()? {
            create(path)?;
        }
        let database = match Database::builder().set_cache_size(CACHE_BYTES).create(path) {
            Err(DatabaseError::DatabaseAlreadyOpen) => bail!("another witness is using it"),
            opened => opened?,
        };
        let creating = database.begin_write()?;
        creating.open_table(PLACE)?;
        creating.open_table(DEVICES)?;
        creating.open_table(NAMES)?;
        creating.open_table(REGISTRATIONS)?;
        creating.commit()?;
        Ok(Self(database))
    }

    /// All of it is of one commit.
    pub fn view(&self) -> Result<View> {
        let reading = self.0.begin_read()?;
        let place = match reading.open_table(PLACE)?.last()? {
            None => Place::default(),
            Some((version, json)) if version.value() == VERSION => serde_json::from_slice(json.value())?,
            Some((version, _)) => bail!("it has version {}, which this release does not know", version.value()),
        };
        Ok(View {
            place,
            devices: reading.open_table(DEVICES)?,
            names: reading.open_table(NAMES)?,
            registrations: reading.open_table(REGISTRATIONS)?,
        })
    }

    /// Stores `changes` together with what `update` makes of the place. Callers take turns.
    pub fn commit<T>(&self, changes: &Changes, update: impl FnOnce(&mut Place) -> Result<T>) -> Result<T> {
        let writing = self.0.begin_write()?;
        let mut place = self.view()?.place;
        let before = serde_json::to_vec(&place)?;
        let result = update(&mut place)?;
        let after = serde_json::to_vec(&place)?;
        if after == before {
            return Ok(result);
        }
        {
            let mut devices = writing.open_table(DEVICES)?;
            for (device, followed) in &changes.devices {
                devices.insert((place.era(), device.0), &followed.encode()[..])?;
            }
            let mut names = writing.open_table(NAMES)?;
            for (name, chain) in &changes.names {
                names.insert((place.era(), name.0), chain.0)?;
            }
            let mut registrations = writing.open_table(REGISTRATIONS)?;
            for (device, Registered { number, leaf, earlier_namesakes }) in &changes.registrations {
                registrations.insert((place.era(), device.0), (*number, leaf.0, earlier_namesakes.0))?;
            }
            writing.open_table(PLACE)?.insert(VERSION, &after[..])?;
        }
        writing.commit()?;
        Ok(result)
    }

    pub fn update<T>(&self, update: impl FnOnce(&mut Place) -> Result<T>) -> Result<T> {
        self.commit(&Changes::default(), update)
    }
}

pub struct View {
    pub place: Place,
    devices: ReadOnlyTable<(u32, [u8; 16]), &'static [u8]>,
    names: ReadOnlyTable<(u32, [u8; 32]), [u8; 32]>,
    registrations: ReadOnlyTable<(u32, [u8; 16]), StoredRegistration>,
}

impl View {
    pub fn device(&self, era: u32, device: DeviceId) -> Result<Followed> {
        self.devices.get((era, device.0))?.map_or_else(|| Ok(Followed::default()), |row| Followed::decode(row.value()))
    }

    pub fn name(&self, era: u32, name: NameHash) -> Result<Chain> {
        Ok(self.names.get((era, name.0))?.map(|row| Chain(row.value())).unwrap_or_default())
    }

    pub fn holdings(&self, era: u32, device: DeviceId, name: NameHash) -> Result<Holdings> {
        let Followed { records, entries } = self.device(era, device)?;
        Ok(Holdings { entries: entries.root(), records, namesakes: self.name(era, name)? })
    }

    /// What it held before a restore. A registration that the present ledger has again, at another number, is not lost:
    /// so it is left out of each chain that it ended.
    pub fn former_holdings(&self, era: u32, device: DeviceId, name: NameHash) -> Result<Holdings> {
        let mut holdings = self.holdings(era, device, name)?;
        let both = self.registered(era, device)?.zip(self.registered(self.place.era(), device)?);
        if let Some((then, _)) = both.filter(|(then, now)| then.leaf == now.leaf && then.number != now.number) {
            for (chain, before) in
                [(&mut holdings.records, Chain::default()), (&mut holdings.namesakes, then.earlier_namesakes)]
            {
                if *chain == before.then(then.number, then.leaf) {
                    *chain = before;
                }
            }
        }
        Ok(holdings)
    }

    /// It changes whenever the ledger gains a device or starts again.
    pub fn census(&self) -> Result<(u32, u64)> {
        Ok((self.place.era(), self.devices.len()?))
    }

    /// Those of earlier ledgers that the present one lacks.
    pub fn lost_devices(&self) -> Result<BTreeSet<DeviceId>> {
        let era = self.place.era();
        let mut lost = BTreeSet::new();
        for row in self.devices.range(..(era, [0; 16]))? {
            let (_, device) = row?.0.value();
            if self.devices.get((era, device))?.is_none() {
                lost.insert(DeviceId(device));
            }
        }
        Ok(lost)
    }

    fn registered(&self, era: u32, device: DeviceId) -> Result<Option<Registered>> {
        let row = self.registrations.get((era, device.0))?.map(|row| row.value());
        Ok(row.map(|(number, leaf, earlier)| Registered {
            number,
            leaf: Hash(leaf),
            earlier_namesakes: Chain(earlier),
        }))
    }
}
