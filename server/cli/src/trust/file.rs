//! Reading the trust file, and changing it in one step.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use sealtrail_comc_client::files;
use sealtrail_verifier::Trust;

use crate::settings::load_trust;

#[derive(Debug, Args)]
pub struct TrustFile {
    /// The trust file
    #[arg(long, env = "SEALTRAIL_TRUST", value_name = "FILE", global = true)]
    trust: Option<PathBuf>,
}

impl TrustFile {
    pub fn load(&self) -> Result<Trust> {
        load_trust(self.path()?)
    }

    pub(super) fn create(&self) -> Result<()> {
        let path = self.path()?;
        let _turn = self.take_turn()?;
        ensure!(!path.exists(), "{} already exists", path.display());
        self.save(&Trust::default())
    }

    /// After an error or a crash the file is as it was.
    pub fn update(&self, change: impl FnOnce(&mut Trust) -> Result<()>) -> Result<Trust> {
        let _turn = self.take_turn()?;
        let mut trust = self.load()?;
        change(&mut trust)?;
        trust.validate()?;
        self.save(&trust).map(|()| trust)
    }

    fn save(&self, trust: &Trust) -> Result<()> {
        let text = trust.to_json();
        files::check_size(text.as_bytes(), files::MAX_BYTES).context("the trust file would grow too large")?;
        Ok(files::replace(self.path()?, text.as_bytes(), files::PUBLIC)?)
    }

    /// Locks the folder, since the file itself is replaced. Two changes at once then lose neither.
    fn take_turn(&self) -> Result<File> {
        let path = std::path::absolute(self.path()?)?;
        let folder = path.parent().unwrap_or(&path);
        let turn = File::open(folder).and_then(|turn| turn.lock().map(|()| turn));
        turn.with_context(|| format!("cannot open {}", folder.display()))
    }

    fn path(&self) -> Result<&Path> {
        self.trust.as_deref().context("name the trust file with --trust or SEALTRAIL_TRUST")
    }
}
