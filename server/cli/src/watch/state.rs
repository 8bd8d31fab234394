//! What `watch` keeps on disk: the last proven checkpoint, those still unproven, and the evidence of a conflict.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sealtrail_comc_client::files::folder_of;
use sealtrail_verifier::Trust;
use sealtrail_verifier::ledger::Checkpoint;

use crate::draft::draft_of;
use crate::settings::load_checkpoint;

const EXTENSION: &str = "checkpoint";

pub struct State {
    path: PathBuf,
    kept: Option<Checkpoint>,
    /// `STATE.unproven`, which is there only while it holds something.
    folder: PathBuf,
    unproven: BTreeMap<PathBuf, Checkpoint>,
}

impl State {
    pub fn load(path: &Path, trust: &Trust) -> Result<Self> {
        let exists = path.try_exists().with_context(|| format!("cannot read {}", path.display()))?;
        let kept = exists.then(|| load_checkpoint(path, trust)).transpose()?;
        let folder = path.with_added_extension("unproven");
        let mut unproven = BTreeMap::new();
        if folder.exists() {
            for entry in fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))? {
                let file = entry?.path();
                if file.extension() == Some(EXTENSION.as_ref()) {
                    unproven.insert(file.clone(), load_checkpoint(&file, trust)?);
                }
            }
        }
        Ok(Self { path: path.into(), kept, folder, unproven })
    }

    pub fn kept(&self) -> Option<&Checkpoint> {
        self.kept.as_ref()
    }

    /// The kept checkpoint, and then the unproven ones.
    pub fn shown(&self) -> Vec<Checkpoint> {
        self.kept.iter().chain(self.unproven.values()).cloned().collect()
    }

    pub fn unproven_folder(&self) -> Option<&Path> {
        (!self.unproven.is_empty()).then_some(&self.folder)
    }

    /// Comes before the proof is asked for, so that a run that is stopped while it waits loses nothing.
    pub fn add_unproven(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let name = format!("{}-{}.{EXTENSION}", checkpoint.size(), hex::encode(checkpoint.root().0));
        let file = self.folder.join(name);
        if !self.unproven.contains_key(&file) {
            make_folder(&self.folder)?;
            save(&file, checkpoint)?;
            self.unproven.insert(file, checkpoint.clone());
        }
        Ok(())
    }

    /// Takes a checkpoint that is proven to extend all that were shown.
    pub fn keep(&mut self, latest: Checkpoint) -> Result<()> {
        if self.kept.as_ref() != Some(&latest) {
            save(&self.path, &latest)?;
            self.kept = Some(latest);
        }
        // What a crash or a failure leaves here is only proven once more.
        for file in std::mem::take(&mut self.unproven).keys() {
            _ = fs::remove_file(file);
        }
        _ = fs::remove_dir(&self.folder);
        Ok(())
    }

    /// Gives the folder that now holds both.
    pub fn save_conflict(&self, held: &Checkpoint, offered: &Checkpoint) -> Result<PathBuf> {
        let name = format!("proof-{}-{}", offered.size(), hex::encode(&offered.root().0[..4]));
        let folder = self.path.with_added_extension(name);
        make_folder(&folder)?;
        save(&folder.join("kept.checkpoint"), held)?;
        save(&folder.join("offered.checkpoint"), offered)?;
        Ok(folder)
    }
}

fn make_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot write {}", folder.display()))?;
    flush_name(folder);
    Ok(())
}

/// A crash leaves the old file or the new one, never a part.
fn save(path: &Path, checkpoint: &Checkpoint) -> Result<()> {
    let mut draft = draft_of(path)?;
    let written = draft.write_all(checkpoint.note().as_bytes()).and_then(|()| draft.as_file().sync_all());
    written.and_then(|()| Ok(draft.persist(path)?)).with_context(|| format!("cannot write {}", path.display()))?;
    flush_name(path);
    Ok(())
}

/// Not every system can flush a folder. Without it a power cut may bring back the older checkpoint, which is safe.
fn flush_name(path: &Path) {
    _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
}
