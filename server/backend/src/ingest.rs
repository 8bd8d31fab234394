//! Storing frames. Nothing is acknowledged before it is committed, and the primary key makes a repeat harmless.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use sealtrail_api::frames::{Ingested, RefusalCause, RefusedFrames};
use sealtrail_api::tokens::{Role, Token};
use sealtrail_protocol::frame::{self, FrameError};
use sealtrail_protocol::{DeviceId, Entry, FormatError};
use sealtrail_verifier::claims;

use crate::now;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::log::{Arrival, Log, fingerprint};
use crate::store::queue::{self, Lane, Task};
use crate::store::{Result, Transaction, actions};

#[derive(Default)]
struct Refusals(BTreeMap<(RefusalCause, DeviceId), RefusedFrames>);

impl Refusals {
    fn add(&mut self, cause: RefusalCause, device: DeviceId, detail: impl FnOnce() -> String) {
        let first = || RefusedFrames {
            cause: cause.to_string(),
            device: Some(device.to_string()),
            frames: 0,
            detail: detail(),
        };
        self.0.entry((cause, device)).or_insert_with(first).frames += 1;
    }
}

pub async fn ingest(state: &State, token: &Token, body: &mut [u8]) -> Result<Ingested> {
    let mut outcome = Ingested::default();
    let mut refusals = Refusals::default();
    let received = now();
    let mut entries = decode(body, &mut outcome, &mut refusals);
    let devices = state.devices.by_ids(&mut *state.store.acquire().await?, entries.iter().map(|(id, _)| *id)).await?;
    for (id, _) in entries.extract_if(.., |(id, _)| !devices.contains_key(id)) {
        refusals.add(RefusalCause::UnknownDevice, id, || format!("Device {id} is not registered here."));
    }

    let upload = Upload::new(&devices, &entries, received);
    outcome.accepted = upload.store(state, token).await.inspect_err(|_| state.listening.interrupt())?;
    state.queued.notify_one();
    upload.raise_hints();

    outcome.duplicates = entries.len() as u64 - outcome.accepted;
    outcome.refused = refusals.0.into_values().collect();
    state.metrics.count_frames("accepted", outcome.accepted);
    state.metrics.count_frames("duplicate", outcome.duplicates);
    state.metrics.count_frames("damaged", outcome.damaged);
    state.metrics.count_frames("refused", outcome.refused.iter().map(|refused| refused.frames).sum());
    Ok(outcome)
}

fn decode<'b>(body: &'b mut [u8], outcome: &mut Ingested, refusals: &mut Refusals) -> Vec<(DeviceId, Entry<'b>)> {
    let mut entries = Vec::new();
    for frame in body.split_mut(|byte| *byte == 0).filter(|frame| !frame.is_empty()) {
        match frame::unwrap(frame).map(|(id, bytes)| (id, Entry::decode(bytes))) {
            Ok((id, Ok(entry))) => entries.push((id, entry)),
            Ok((id, Err(error @ FormatError::UnknownVersion { .. }))) => {
                refusals.add(RefusalCause::UnknownVersion, id, || error.to_string())
            }
            Ok((id, Err(error))) => refusals.add(RefusalCause::Malformed, id, || error.to_string()),
            Err(FrameError::Damaged | FrameError::Unreadable(_)) => outcome.damaged += 1,
        }
    }
    entries
}

/// The distinct entries of one body, in the order of their keys. Two uploads that share entries so take them in the
/// same order, and cannot deadlock.
struct Upload<'a> {
    devices: &'a HashMap<DeviceId, Arc<Device>>,
    arrivals: Vec<Arrival<'a>>,
    tasks: Vec<Task>,
    received: i64,
}

impl<'a> Upload<'a> {
    fn new(devices: &'a HashMap<DeviceId, Arc<Device>>, entries: &'a [(DeviceId, Entry<'a>)], received: i64) -> Self {
        let with_records: Vec<_> = entries.iter().map(|(id, entry)| (*entry, devices[id].record())).collect();
        let mut rows = Vec::with_capacity(entries.len());
        for ((id, entry), claim) in entries.iter().zip(claims(&with_records)) {
            let task = Task::new(&devices[id], entry, claim, fingerprint(entry), received);
            rows.push((Arrival { key: task.key, entry }, task));
        }
        rows.sort_unstable_by_key(|(arrival, _)| arrival.key);
        rows.dedup_by_key(|(arrival, _)| arrival.key);
        let (arrivals, tasks) = rows.into_iter().unzip();
        Self { devices, arrivals, tasks, received }
    }

    fn by_device(&self) -> impl Iterator<Item = (&Device, &[Task])> {
        let runs = self.tasks.chunk_by(|a, b| a.key.device == b.key.device);
        runs.map(|tasks| (&*self.devices[&tasks[0].claim.device], tasks))
    }

    fn looks_all_new(&self) -> bool {
        self.by_device().all(|(device, tasks)| i64::from(tasks[0].key.index) > device.stored_hint.load(Relaxed))
    }

    fn raise_hints(&self) {
        for (device, tasks) in self.by_device() {
            device.stored_hint.fetch_max(tasks[tasks.len() - 1].key.index.into(), Relaxed);
        }
    }

    /// Stores and queues the new entries in one transaction, and gives their number.
    async fn store(&self, state: &State, token: &Token) -> Result<u64> {
        if self.tasks.is_empty() {
            return Ok(0);
        }
        if self.looks_all_new() {
            let mut db = state.store.begin().await?;
            if Log::on(&mut db).add_all_new(&self.arrivals, self.received).await? {
                return queue_and_commit(state, db, token, &self.tasks).await;
            }
        }
        let mut db = state.store.begin().await?;
        let new = Log::on(&mut db).add(&self.arrivals, self.received).await?;
        let tasks: Vec<_> = self.tasks.iter().copied().filter(|task| new.contains(&task.key)).collect();
        queue_and_commit(state, db, token, &tasks).await
    }
}

async fn queue_and_commit(state: &State, mut db: Transaction, token: &Token, tasks: &[Task]) -> Result<u64> {
    queue::push(&mut db, state.seal(), Lane::Fast, 0, tasks).await?;
    if token.role == Role::Admin && !tasks.is_empty() {
        actions::record(&mut db, token, "upload", &format!("{} new entries", tasks.len())).await?;
    }
    db.commit().await?;
    Ok(tasks.len() as u64)
}
