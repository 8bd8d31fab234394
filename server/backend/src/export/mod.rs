//! Building a bundle, and recording how that goes.

mod case;
mod source;

use std::fs::File;
use std::io::{Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use digest_io::IoWrapper;
use sealtrail_api::actions::Deed;
use sealtrail_api::tokens::Token;
use sealtrail_bundle::{Error, Summary};
use sha2::{Digest, Sha256};
use tokio::task::JoinSet;

pub use self::case::Case;
use self::case::Destroyed;
use crate::now;
use crate::state::State;
use crate::store::exports::{self, Finished};
use crate::store::{self, Db, Failure, actions, head};

const REPORT_EVERY: Duration = Duration::from_millis(300);
const TRIES: usize = 3;
const PIECE_BYTES: u64 = 1 << 20;
/// The record of exports lists what was disclosed of this many devices.
const MOST_DISCLOSURES: usize = 20;

pub struct Export {
    pub id: i64,
    case: Case,
    exporter: Token,
    /// Whether the database keeps the file, to be fetched later.
    is_job: bool,
}

impl Export {
    /// Records who asked for what, before any of it is read.
    pub async fn start(case: Case, exporter: &Token, is_job: bool) -> store::Result<Self> {
        let numbers: Vec<_> = case.devices.iter().map(|device| device.number).collect();
        let request = serde_json::json!(case.request).to_string();
        let id = exports::insert(&mut *case.state.store.acquire().await?, &numbers, &exporter.name, &request).await?;
        Ok(Self { id, case, exporter: exporter.clone(), is_job })
    }

    /// Gives the bundle in a temporary file. It blocks, and records the outcome itself: the caller may have gone.
    pub fn build(self) -> Result<File, Error> {
        let entries = Arc::new(AtomicU64::new(0));
        // It ends when the set is dropped, even by a panic.
        let mut pulse = JoinSet::new();
        pulse.spawn_on(report_progress(self.case.state.clone(), self.id, entries.clone()), &self.case.runtime);
        let built = self.write_undisturbed(&entries);
        if let Err(error) = &built {
            self.case.runtime.block_on(self.fail(&cause(error))).map_err(|error| Error::Failed(error.into()))?;
        }
        built
    }

    /// An order that is carried out meanwhile would leave gaps which the bundle's own orders do not explain.
    fn write_undisturbed(&self, entries: &AtomicU64) -> Result<File, Error> {
        let Case { state, runtime, .. } = &self.case;
        let destroyed =
            || runtime.block_on(async { anyhow::Ok(self.case.destroyed(&mut *state.store.acquire().await?).await?) });
        for _ in 0..TRIES {
            let before = destroyed()?;
            match self.case.write(&self.exporter.name, |done| entries.store(done, Ordering::Relaxed)) {
                Ok((mut file, summary)) => {
                    if runtime.block_on(self.finish(&mut file, &summary, entries.load(Ordering::Relaxed), &before))? {
                        return Ok(file);
                    }
                }
                Err(error) if destroyed()? == before => return Err(error),
                Err(_) => {}
            }
        }
        Err(anyhow::anyhow!("entries are being erased or are expiring just now; try again").into())
    }

    /// False if an order came meanwhile. A crash here leaves no piece of the file behind.
    async fn finish(
        &self,
        file: &mut File,
        summary: &Summary,
        entries: u64,
        before: &Destroyed,
    ) -> anyhow::Result<bool> {
        let state = &self.case.state;
        let sha256 = sha256(file)?;
        let mut db = state.store.begin().await?;
        if self.is_job {
            self.keep(&mut db, file).await?;
            // An order takes this lock to destroy entries and the files that hold them, so it misses no file.
            head::lock(&mut db).await?;
        }
        if self.case.destroyed(&mut db).await? != *before {
            return Ok(false);
        }
        let finished = Finished {
            entries,
            sha256,
            disclosures: serde_json::json!(Vec::from_iter(summary.disclosures.iter().take(MOST_DISCLOSURES))),
            file_bytes: file.metadata()?.len(),
            file_until: self.is_job.then(|| now().saturating_add(state.config.export_life.as_millis() as i64)),
        };
        exports::finish(&mut db, self.id, &finished).await?;
        self.record(&mut db, "export", "").await?;
        db.commit().await?;
        Ok(true)
    }

    async fn keep(&self, db: &mut Db, file: &mut File) -> anyhow::Result<()> {
        for number in 0..file.metadata()?.len().div_ceil(PIECE_BYTES) {
            let mut piece = Vec::new();
            file.take(PIECE_BYTES).read_to_end(&mut piece)?;
            exports::add_piece(db, self.id, number as i32, &piece).await?;
        }
        Ok(file.rewind()?)
    }

    async fn fail(&self, cause: &str) -> store::Result<()> {
        let mut db = self.case.state.store.begin().await?;
        exports::fail(&mut db, self.id, cause).await?;
        self.record(&mut db, Deed::EXPORT_REFUSED, &format!(": {}", cause.replace('\0', ""))).await?;
        db.commit().await
    }

    async fn record(&self, db: &mut Db, action: &str, ending: &str) -> store::Result<()> {
        for device in &self.case.devices {
            let detail = format!("{device}, export {}{ending}", self.id);
            actions::record(db, self.case.state.seal(), &self.exporter, action, &detail).await?;
        }
        Ok(())
    }
}

/// It is also the sign of life by which others tell a slow export from a dead one.
async fn report_progress(state: Arc<State>, id: i64, entries: Arc<AtomicU64>) {
    loop {
        tokio::time::sleep(REPORT_EVERY).await;
        if let Ok(mut db) = state.store.acquire().await {
            _ = exports::report_progress(&mut db, id, entries.load(Ordering::Relaxed)).await;
        }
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
