//! This machine's folders, users and services, as the packages set them up.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::unistd::User;

use crate::terminal;

#[derive(clap::Args)]
pub struct HostArg {
    /// Write under this folder in place of /, give nothing to a service's user, and start nothing
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

pub struct Host {
    root: PathBuf,
    is_real: bool,
}

impl HostArg {
    pub fn open(&self) -> Result<Host> {
        Ok(Host {
            root: std::path::absolute(self.root.as_deref().unwrap_or(Path::new("/")))?,
            is_real: self.root.is_none(),
        })
    }
}

impl Host {
    pub fn settings(&self) -> PathBuf {
        self.root.join("etc/sealtrail")
    }

    pub fn state(&self, service: &str) -> PathBuf {
        self.root.join("var/lib").join(service)
    }

    /// Checks what would otherwise fail half way, and makes the folder of settings.
    pub fn prepare(&self, user: &str) -> Result<()> {
        ensure!(!self.is_real || nix::unistd::geteuid().is_root(), "run this as root, or give --root");
        self.user(user)?;
        make_folder(&self.settings(), 0o755)
    }

    fn user(&self, name: &str) -> Result<Option<User>> {
        let missing = || format!("there is no user {name}: install the package, or run `systemd-sysusers`");
        self.is_real.then(|| User::from_name(name)?.with_context(missing)).transpose()
    }

    /// Gives a folder and all in it to a service.
    pub fn hand_over(&self, path: &Path, user: &str) -> Result<()> {
        let Some(owner) = self.user(user)? else { return Ok(()) };
        if path.symlink_metadata()?.is_dir() {
            fs::read_dir(path)?.try_for_each(|entry| self.hand_over(&entry?.path(), user))?;
        }
        Ok(lchown(path, Some(owner.uid.as_raw()), Some(owner.gid.as_raw()))?)
    }

    /// Lets a service read a file or a folder of root's, and nobody else.
    pub fn share(&self, path: &Path, user: &str) -> Result<()> {
        let Some(reader) = self.user(user)? else { return Ok(()) };
        lchown(path, None, Some(reader.gid.as_raw()))?;
        Ok(fs::set_permissions(path, Permissions::from_mode(if path.is_dir() { 0o750 } else { 0o640 }))?)
    }

    /// `by_hand` is the unit's command line.
    pub fn start(&self, unit: &str, by_hand: &str) -> Result<()> {
        if !self.is_real || !Path::new("/run/systemd/system").exists() {
            terminal::say(format_args!("Nothing was started. Start it with: {by_hand}"));
            return Ok(());
        }
        for verb in ["enable", "restart"] {
            let status = Command::new("systemctl").args([verb, unit]).status().context("cannot run systemctl")?;
            ensure!(status.success(), "`systemctl {verb} {unit}` failed");
        }
        terminal::say(format_args!("Started {unit}."));
        Ok(())
    }
}

/// One that is there keeps its permissions.
pub fn make_folder(path: &Path, mode: u32) -> Result<()> {
    if !path.is_dir() {
        let made = fs::create_dir_all(path).and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)));
        made.with_context(|| format!("cannot make {}", path.display()))?;
    }
    Ok(())
}
