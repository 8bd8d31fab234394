//! Building a bundle, and recording how that goes.

mod source;

use std::fs::File;
use std::io::Seek;
use std::sync::Arc;
use std::time::{Duration, Instant};

use digest_io::IoWrapper;
use sealtrail_api::tokens::Token;
use sealtrail_bundle::{Error, Request};
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;

use self::source::DeviceSource;
use crate::now;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::exports::{self, Stage};
use crate::store::{self, actions};

const REPORT_EVERY: Duration = Duration::from_millis(300);

pub struct Export {
    pub id: i64,
    source: DeviceSource,
    request: Request,
    exporter: String,
}

impl Export {
    /// Records who asked for what, before any of it is read.
    pub async fn start(
        state: Arc<State>,
        device: Arc<Device>,
        auditor: &Token,
        request: Request,
    ) -> store::Result<Self> {
        let mut db = state.store.begin().await?;
        let id =
            exports::insert(&mut db, device.number, &auditor.name, &serde_json::json!(request).to_string()).await?;
        actions::record(&mut db, auditor, "export", &format!("{device}, export {id}")).await?;
        db.commit().await?;
        let source = DeviceSource { state, device, runtime: Handle::current() };
        Ok(Self { id, source, request, exporter: auditor.name.clone() })
    }

    /// Gives the bundle in a temporary file. It blocks, and records the outcome itself: the caller may have gone.
    pub fn build(self) -> Result<File, Error> {
        let mut entries = 0;
        let built = self.write(&mut entries);
        let stage = match &built {
            Ok((_, sha256)) => Stage::Done { sha256: *sha256 },
            Err(error) => Stage::Failed { cause: cause(error) },
        };
        self.record(entries, &stage).map_err(Error::Failed)?;
        Ok(built?.0)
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
        let state = &self.source.state;
        let mut file = tempfile::tempfile().map_err(|error| Error::Failed(error.into()))?;
        sealtrail_bundle::export(
            &mut self.source.clone(),
            &self.request,
            &state.network().trust,
            &state.keys.export,
            &self.exporter,
            now() as u64,
            &mut file,
            progress,
        )?;
        let sha256 = sha256(&mut file).map_err(|error| Error::Failed(error.into()))?;
        Ok((file, sha256))
    }

    fn record(&self, entries: u64, stage: &Stage) -> anyhow::Result<()> {
        self.source.with_db(async |db| Ok(exports::update(db, self.id, entries, stage).await?))
    }
}

/// Why an export failed, for whoever asked for it.
pub fn cause(error: &Error) -> String {
    match error {
        Error::BadRequest(why) => why.clone(),
        Error::Failed(error) if error.is::<store::Error>() => "The export failed: the database gave an error.".into(),
        error => {
            let causes: Vec<_> = anyhow::Chain::new(error).map(ToString::to_string).collect();
            format!("The export failed: {}", causes.join(": "))
        }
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
