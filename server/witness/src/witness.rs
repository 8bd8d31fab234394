//! What the follower and the server share.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ed25519_dalek::SigningKey;
use sealtrail_api::heads::{Subject, WitnessReply};
use sealtrail_client::Client;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::Trust;
use sealtrail_verifier::head::{Former, Head, Restore};
use sealtrail_verifier::ledger::Checkpoint;
use tokio::sync::watch;

use crate::expired::Imports;
use crate::store::{Store, View};

const STORE: &str = "heads.redb";
/// Whoever can write this file into the witness's folder is its owner.
const ACCEPTED: &str = "accepted-restore";
/// Past this many, a checkpoint that is handed in is refused. The date stands still all the same.
const MOST_OWED: usize = 64;

pub struct Settings {
    pub folder: PathBuf,
    pub key: SigningKey,
    /// It is read again for each round, so that a new ledger key needs no restart.
    pub trust: PathBuf,
    pub client: Client,
    /// Between two rounds that nobody asked for.
    pub interval: Duration,
    /// For leaves that expired before it read them, an officer's order is enough.
    pub takes_officers_word: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Rounds {
    pub begun: u64,
    pub ended: u64,
    /// Why the last one dated nothing.
    pub stalled: Option<String>,
}

pub struct Witness {
    folder: PathBuf,
    key: SigningKey,
    trust: PathBuf,
    interval: Duration,
    takes_officers_word: bool,
    pub(crate) client: Client,
    pub(crate) store: Store,
    pub(crate) rounds: watch::Sender<Rounds>,
    bell: (SyncSender<()>, Mutex<Receiver<()>>),
    /// The number of lost devices, and the store's census when they were counted.
    losses: Mutex<((u32, u64), u64)>,
}

impl Witness {
    pub fn open(Settings { folder, key, trust, client, interval, takes_officers_word }: Settings) -> Result<Self> {
        let path = folder.join(STORE);
        let store = Store::open(&path).and_then(|store| store.view().map(|_| store));
        let store = store.with_context(|| format!("cannot use {}", path.display()))?;
        let (ringer, listener) = sync_channel(1);
        let bell = (ringer, Mutex::new(listener));
        let witness = Self {
            folder,
            key,
            trust,
            interval,
            takes_officers_word,
            client,
            store,
            rounds: watch::Sender::default(),
            bell,
            losses: Mutex::default(),
        };
        witness.trust().map(|_| witness)
    }

    /// Where the owner puts the record of a restore, in one step, to accept it. It is gone once that is done.
    pub fn accepted_restore(folder: &Path) -> PathBuf {
        folder.join(ACCEPTED)
    }

    pub(crate) fn trust(&self) -> Result<Trust> {
        let read = || anyhow::Ok(Trust::parse(&fs::read(&self.trust)?)?);
        read().with_context(|| format!("cannot use {}", self.trust.display()))
    }

    pub(crate) fn fetch_imports(&self, trust: &Trust) -> Result<Imports> {
        Imports::fetch(&self.client, trust, PublicKey::of(&self.key), self.takes_officers_word)
    }

    pub(crate) fn rest(&self) {
        _ = self.bell.1.lock().expect("no holder panics").recv_timeout(self.interval);
    }

    /// Returns once a round that began after this call has ended.
    pub(crate) async fn next_round(&self) {
        let mut rounds = self.rounds.subscribe();
        let begun = rounds.borrow().begun;
        _ = self.bell.0.try_send(());
        _ = rounds.wait_for(|rounds| rounds.ended > begun).await;
    }

    /// Takes a checkpoint from anybody. One of another ledger says nothing of this one, and is passed over.
    pub(crate) fn hand(&self, checkpoint: &Checkpoint) -> Result<bool> {
        self.store.update(|place| {
            let has_room = place.owed().len() < MOST_OWED;
            if has_room && place.origin() == Some(checkpoint.origin()) && place.owe(checkpoint) {
                _ = self.bell.0.try_send(());
            }
            Ok(has_room)
        })
    }

    pub(crate) fn reply(&self, subjects: &[Subject]) -> Result<WitnessReply> {
        let stalled = self.rounds.borrow().stalled.clone();
        let view = self.store.view()?;
        let Some(checkpoint) = view.place.checkpoint() else {
            return Ok(WitnessReply { stalled, ..Default::default() });
        };
        let restores = view.place.restores()?;
        let sign = |&Subject { device, name }: &Subject| {
            let former = |(era, restore): (u32, &Restore)| {
                Ok(Former { restore: restore.clone(), holdings: view.former_holdings(era, device, name)? })
            };
            let head = Head {
                checkpoint: checkpoint.clone(),
                device,
                name,
                holdings: view.holdings(view.place.era(), device, name)?,
                restores: (0..).zip(&restores).map(former).collect::<Result<_>>()?,
                time: view.place.dated,
            };
            Ok(head.sign(&self.key))
        };
        let heads = subjects.iter().map(sign).collect::<Result<_>>()?;
        Ok(WitnessReply {
            heads,
            checkpoint: Some(checkpoint.note().into()),
            stalled,
            lost_devices: self.count_lost(&view)?,
        })
    }

    /// Their ids go only into the log, since whoever has an id can ask for its head.
    fn count_lost(&self, view: &View) -> Result<u64> {
        let mut losses = self.losses.lock().expect("no holder panics");
        if losses.0 != view.census()? {
            let lost = view.lost_devices()?;
            if !lost.is_empty() && lost.len() as u64 != losses.1 {
                let ids = Vec::from_iter(lost.iter().take(1000).map(ToString::to_string)).join(" ");
                tracing::warn!(
                    devices = ids,
                    "a restore lost {} of the devices, which are not registered again",
                    lost.len()
                );
            }
            *losses = (view.census()?, lost.len() as u64);
        }
        Ok(losses.1)
    }

    /// Keeps the first two notes of a `kind` of conflict, as files that `--checkpoint` takes.
    pub(crate) fn save_conflict(&self, kind: &str, one: &Checkpoint, other: &Checkpoint) -> Result<()> {
        let folder = self.folder.join(format!("{kind}-from-{}", one.size()));
        if !folder.join("second.checkpoint").exists() {
            fs::create_dir_all(&folder)?;
            fs::write(folder.join("first.checkpoint"), one.note())?;
            fs::write(folder.join("second.checkpoint"), other.note())?;
        }
        Ok(())
    }

    /// Whether it has started on a new ledger. A crash after the commit leaves the file, which is then known.
    pub(crate) fn take_up_restore(&self, trust: &Trust) -> Result<bool> {
        let path = Self::accepted_restore(&self.folder);
        if !path.exists() {
            return Ok(false);
        }
        let accept = || {
            let restore = Restore::decode(&fs::read(&path)?)?;
            ensure!(restore.is_trusted(trust), "no officer of the trust file signed it");
            self.store.update(|place| {
                let earlier = place.restores()?;
                if earlier.contains(&restore) {
                    return Ok(false);
                }
                let Restore { last, first, .. } = &restore;
                let own = place.checkpoint().filter(|own| own.origin() == last.origin());
                let own = own.context("it is about a ledger that this witness does not follow")?;
                ensure!(
                    own.size() < last.size() || own.is_same_tree(last),
                    "it names a checkpoint of size {}, and this witness has seen a later one, of size {}",
                    last.size(),
                    own.size()
                );
                let mut origins = earlier.iter().map(|it| it.last.origin()).chain([last.origin()]);
                ensure!(origins.all(|origin| origin != first.origin()), "the new ledger needs an origin of its own");
                place.start_again(&restore);
                Ok(true)
            })
        };
        let is_new = accept().with_context(|| format!("cannot accept {}, so remove it", path.display()))?;
        fs::remove_file(&path)?;
        tracing::warn!("accepted the record of a restore, and now follows the new ledger");
        Ok(is_new)
    }
}
