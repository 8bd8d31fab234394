//! Building a bundle, and recording how that goes.

mod source;

use std::fs::File;
use std::io::Seek;
use std::sync::Arc;
use std::time::{Duration, Instant};

use digest_io::IoWrapper;
use sealtrail_api::heads::LONGEST_WAIT_MS;
use sealtrail_api::tokens::Token;
use sealtrail_bundle::{Error, Request, Source};
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;

use self::source::DeviceSource;
use crate::facts::Facts;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::exports::{self, Stage};
use crate::store::{self, Failure, actions};
use crate::{heads, now};

const REPORT_EVERY: Duration = Duration::from_millis(300);
const TRIES: usize = 3;

pub struct Export {
    pub id: i64,
    state: Arc<State>,
    devices: Vec<Arc<Device>>,
    runtime: Handle,
    request: Request,
    exporter: String,
}

impl Export {
    /// Records who asked for what, before any of it is read. It stands under the first of the `named` devices.
    pub async fn start(
        state: Arc<State>,
        named: Vec<Arc<Device>>,
        auditor: &Token,
        request: Request,
    ) -> store::Result<Self> {
        let mut db = state.store.begin().await?;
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
        let id =
            exports::insert(&mut db, devices[0].number, &auditor.name, &serde_json::json!(request).to_string()).await?;
        for device in &devices {
            actions::record(&mut db, state.seal(), auditor, "export", &format!("{device}, export {id}")).await?;
        }
        db.commit().await?;
        Ok(Self { id, state, devices, runtime: Handle::current(), request, exporter: auditor.name.clone() })
    }

    /// Gives the bundle in a temporary file. It blocks, and records the outcome itself: the caller may have gone.
    pub fn build(self) -> Result<File, Error> {
        let mut entries = 0;
        let built = self.write_undisturbed(&mut entries);
        let stage = match &built {
            Ok((_, sha256)) => Stage::Done { sha256: *sha256 },
            Err(error) => Stage::Failed { cause: cause(error) },
        };
        self.record(entries, &stage).map_err(Error::Failed)?;
        Ok(built?.0)
    }

    /// An order that is carried out meanwhile would leave gaps which the bundle's own orders do not explain.
    fn write_undisturbed(&self, entries: &mut u64) -> Result<(File, [u8; 32]), Error> {
        for _ in 0..TRIES {
            let before = self.destroyed()?;
            let written = self.write(entries);
            if self.destroyed()? == before {
                return written;
            }
        }
        Err(anyhow::anyhow!("entries are being erased or are expiring just now; try again").into())
    }

    /// Each device's orders, and its erased and expired entries.
    fn destroyed(&self) -> anyhow::Result<Vec<(u64, i64, i64)>> {
        self.runtime.block_on(async {
            let mut db = self.state.store.acquire().await?;
            let mut counts = Vec::new();
            for device in &self.devices {
                let Facts { dossier, summary, .. } = Facts::of(&self.state, &mut db, device).await?;
                counts.push((dossier.orders.count, summary.erased, summary.expired));
            }
            Ok(counts)
        })
    }

    fn write(&self, entries: &mut u64) -> Result<(File, [u8; 32]), Error> {
        let mut reported = Instant::now();
        let progress = |done| {
            *entries = done;
            if reported.elapsed() > REPORT_EVERY {
                reported = Instant::now();
                _ = self.record(done, &Stage::Running);
            }
        };
        let Self { state, devices, runtime, .. } = self;
        // Before the witnesses are asked, so that their heads are no older than a window that ended by then.
        let started = now() as u64;
        let witnessed = match self.request.version() {
            1 => Vec::new(),
            _ => runtime.block_on(heads::witnessed(state, devices, LONGEST_WAIT_MS))?,
        };
        let source =
            |device: &Arc<Device>| DeviceSource::new(state.clone(), device.clone(), runtime.clone(), &witnessed);
        let mut sources: Vec<_> = devices.iter().map(source).collect();
        let mut file = tempfile::tempfile().map_err(|error| Error::Failed(error.into()))?;
        sealtrail_bundle::export(
            &mut Vec::from_iter(sources.iter_mut().map(|source| source as &mut dyn Source)),
            &self.request,
            &state.network().trust,
            &state.keys.export,
            &self.exporter,
            started,
            &mut file,
            progress,
        )?;
        let sha256 = sha256(&mut file).map_err(|error| Error::Failed(error.into()))?;
        Ok((file, sha256))
    }

    fn record(&self, entries: u64, stage: &Stage) -> anyhow::Result<()> {
        let update = async { exports::update(&mut *self.state.store.acquire().await?, self.id, entries, stage).await };
        Ok(self.runtime.block_on(update)?)
    }
}

/// Why an export failed, for whoever asked for it.
pub fn cause(error: &Error) -> String {
    if let Error::Failed(error) = error
        && let Some(why) = Failure::of_bucket(error)
    {
        return format!("The export failed. {why}");
    }
    match error {
        Error::BadRequest(why) => why.clone(),
        Error::Failed(error) if error.is::<store::Error>() => "The export failed: the database gave an error.".into(),
        error => format!("The export failed: {error}"),
    }
}

/// Hashes a file, and leaves it at its start.
fn sha256(file: &mut File) -> std::io::Result<[u8; 32]> {
    let mut hasher = IoWrapper(Sha256::new());
    file.rewind()?;
    std::io::copy(file, &mut hasher)?;
    file.rewind()?;
    Ok(hasher.0.finalize().into())
}
