//! The devices of one export, as sources of a bundle.

use std::fs::File;
use std::sync::Arc;

use sealtrail_api::heads::LONGEST_WAIT_MS;
use sealtrail_bundle::{Disclosure, Error, Request, Source, Summary};
use sealtrail_verifier::head::SignedHead;
use tokio::runtime::Handle;

use super::source::DeviceSource;
use crate::facts::Facts;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::{self, Db};
use crate::{heads, now};

/// Each device's orders, and its erased and expired entries.
pub type Destroyed = Vec<(u64, i64, i64)>;

pub struct Case {
    pub state: Arc<State>,
    pub devices: Vec<Arc<Device>>,
    pub request: Request,
    pub runtime: Handle,
}

impl Case {
    /// Adds the units that the `named` devices replaced, if the request wants them.
    pub async fn new(
        state: Arc<State>,
        named: Vec<Arc<Device>>,
        request: Request,
        runtime: Handle,
    ) -> store::Result<Self> {
        let mut db = state.store.acquire().await?;
        let mut devices = Vec::new();
        for device in named {
            let mut next = Some(device);
            while let Some(device) = next.filter(|new| devices.iter().all(|known: &Arc<Device>| known.id() != new.id()))
            {
                let replaced = device.registration.profile().replaces.filter(|_| request.wants_predecessors());
                next = state.devices.by_ids(&mut db, replaced).await?.into_values().next();
                devices.push(device);
            }
        }
        Ok(Self { state, devices, request, runtime })
    }

    /// It blocks.
    pub fn preview(&self) -> Result<Vec<Disclosure>, Error> {
        let trust = &self.state.network().trust;
        self.with_sources(&[], |sources| sealtrail_bundle::preview(sources, &self.request, trust, now() as u64))
    }

    /// Gives the bundle in a temporary file. It blocks.
    pub fn write(&self, exporter: &str, progress: impl FnMut(u64)) -> Result<(File, Summary), Error> {
        let Self { state, devices, request, runtime } = self;
        // Before the witnesses are asked, so that their heads are no older than a window that ended by then.
        let started = now() as u64;
        let witnessed = match request.version() {
            1 => Vec::new(),
            _ => runtime.block_on(heads::witnessed(state, devices, LONGEST_WAIT_MS))?,
        };
        let mut file = tempfile::tempfile().map_err(|error| Error::Failed(error.into()))?;
        let trust = &state.network().trust;
        let summary = self.with_sources(&witnessed, |sources| {
            sealtrail_bundle::export(
                sources,
                request,
                trust,
                &state.signers().export,
                exporter,
                started,
                &mut file,
                progress,
            )
        })?;
        Ok((file, summary))
    }

    pub async fn destroyed(&self, db: &mut Db) -> store::Result<Destroyed> {
        let mut counts = Vec::new();
        for device in &self.devices {
            let Facts { dossier, summary, .. } = Facts::of(&self.state, db, device).await?;
            counts.push((dossier.orders.count, summary.erased, summary.expired));
        }
        Ok(counts)
    }

    fn with_sources<T>(&self, witnessed: &[SignedHead], read: impl FnOnce(&mut [&mut dyn Source]) -> T) -> T {
        let source = |device: &Arc<Device>| {
            DeviceSource::new(self.state.clone(), device.clone(), self.runtime.clone(), witnessed)
        };
        let mut sources: Vec<_> = self.devices.iter().map(source).collect();
        read(&mut Vec::from_iter(sources.iter_mut().map(|source| source as &mut dyn Source)))
    }
}
