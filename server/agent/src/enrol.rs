//! The file that carries a host's key and token from the station, and `sealtrail agent enrol`, which unpacks it.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use sealtrail_client::text::printable;
use sealtrail_spool::sync_folder;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};
use zeroize::{Zeroize, Zeroizing};

use crate::command::InputArgs;
use crate::config::{DEFAULT_PATH, FileConfig};
use crate::input::files::Rule;

pub const VERSION: u32 = 1;
const STATE_FOLDER: &str = "/var/lib/sealtrail-agent";
const SERVICE: &str = "sealtrail-agent.service";
/// Room for a key and many certificates, so that the text never moves and leaves a copy behind.
const MAX_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize, Zeroize)]
#[zeroize(drop)]
pub struct Enrolment {
    #[serde(rename = "sealtrail_enrolment")]
    pub version: u32,
    pub name: String,
    pub url: String,
    /// The root of the backend's certificate, as PEM.
    pub ca: Option<String>,
    pub heartbeat_seconds: u32,
    pub token: String,
    /// The key file.
    #[serde(with = "crate::stored::bytes")]
    pub key: Vec<u8>,
}

impl Enrolment {
    pub fn encode(&self) -> Result<Zeroizing<Vec<u8>>> {
        let mut bytes = Zeroizing::new(Vec::with_capacity(MAX_BYTES));
        serde_json::to_writer_pretty(&mut *bytes, self)?;
        bytes.push(b'\n');
        ensure!(bytes.len() < MAX_BYTES, "the file of SEALTRAIL_CA is too large to hand to a host");
        Ok(bytes)
    }

    /// Its errors quote nothing of the file.
    fn decode(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            sealtrail_enrolment: u32,
        }
        let text = str::from_utf8(bytes).ok().context("it is not UTF-8 text")?.trim_start_matches('\u{feff}');
        let version = serde_json::from_str::<Version>(text).ok().context("it is not a whole enrolment file")?;
        let version = version.sealtrail_enrolment;
        ensure!(version == VERSION, "it has version {version}, which this release does not know");
        serde_json::from_str(text).ok().context("it is damaged")
    }
}

#[derive(clap::Args)]
pub struct EnrolArgs {
    /// The file from the station. It is destroyed, since two copies of a key would fork the log
    file: PathBuf,
    // With none of them, the journal.
    #[command(flatten)]
    inputs: InputArgs,
    /// Write under this folder in place of /, and start nothing
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

pub(crate) fn run(args: &EnrolArgs) -> Result<()> {
    sealtrail_signer::memory::protect()?;
    let unusable =
        || format!("cannot use {}, which `sealtrail provision --agent-out` should have written", args.file.display());
    let file = File::options().read(true).write(true).open(&args.file).with_context(unusable)?;
    let mut bytes = Zeroizing::new(Vec::with_capacity(MAX_BYTES + 1));
    (&file).take(MAX_BYTES as u64).read_to_end(&mut bytes).with_context(unusable)?;
    let enrolment = Enrolment::decode(&bytes).with_context(unusable)?;

    let root = std::path::absolute(args.root.as_deref().unwrap_or(Path::new("/")))?;
    let [state, config] = [STATE_FOLDER, DEFAULT_PATH].map(|path| root.join(&path[1..]));
    let key = state.join("device.key");
    ensure!(!key.exists(), "this host has a key already. To replace it, stop the agent and remove {}", key.display());
    let settings = settings(&enrolment, &args.inputs, &state)?;
    let is_configured = config.exists();
    DirBuilder::new().recursive(true).mode(0o755).create(config.parent().unwrap_or(&root))?;
    fs::create_dir_all(&state).with_context(|| format!("cannot make {}", state.display()))?;
    fs::set_permissions(&state, fs::Permissions::from_mode(0o700))?;
    if !is_configured {
        write(&config, settings.as_bytes(), 0o644)?;
    }
    if let Some(ca) = &enrolment.ca {
        write(&state.join("ca.pem"), ca.as_bytes(), 0o600)?;
    }
    write(&state.join("token"), enrolment.token.as_bytes(), 0o600)?;
    write(&key, &enrolment.key, 0o600)?;
    let destroyed = file.write_all_at(&vec![0; bytes.len()], 0).and_then(|()| file.sync_all());
    destroyed.and_then(|()| fs::remove_file(&args.file)).with_context(|| {
        format!("the host is enrolled, but {} is still there. Destroy it, and start {SERVICE}", args.file.display())
    })?;

    let settings = if is_configured { "keeps its settings" } else { "has its settings" };
    eprintln!("Enrolled as {}. The agent {settings} in {}.", printable(&enrolment.name), config.display());
    if args.root.is_some() || !Path::new("/run/systemd/system").exists() {
        eprintln!("Start it with: sealtrail agent --config {}", config.display());
        return Ok(());
    }
    let started =
        Command::new("systemctl").args(["enable", "--now", SERVICE]).status().context("cannot run systemctl")?;
    ensure!(started.success(), "the host is enrolled, but {SERVICE} did not start");
    Ok(())
}

fn settings(enrolment: &Enrolment, inputs: &InputArgs, state: &Path) -> Result<String> {
    let text = |path: &Path| Value::from(path.to_string_lossy().into_owned());
    let mut table = Table::new();
    table.insert("url".into(), enrolment.url.as_str().into());
    for (key, name) in [("key", "device.key"), ("spool", "spool"), ("token_file", "token")] {
        table.insert(key.into(), text(&state.join(name)));
    }
    table.extend(enrolment.ca.as_ref().map(|_| ("ca".into(), text(&state.join("ca.pem")))));
    table.insert("keep_delivered".into(), "3d".into());
    let heartbeat = Some(enrolment.heartbeat_seconds).filter(|seconds| *seconds > 0);
    table.extend(heartbeat.map(|seconds| ("heartbeat".into(), format!("{seconds}s").into())));
    let mut files = Vec::new();
    for path in &inputs.files {
        let rule =
            Rule::new(&FileConfig { path: path.clone(), continues: inputs.continues.clone(), ..Default::default() })?;
        let mut file = Table::from_iter([("path".into(), rule.glob.as_str().into())]);
        file.extend(inputs.continues.as_deref().map(|pattern| ("continues".into(), pattern.into())));
        files.push(file);
    }
    if inputs.journal || files.is_empty() && inputs.syslog.is_none() {
        table.insert("journal".into(), Table::new().into());
    }
    if let Some(socket) = &inputs.syslog {
        table
            .insert("syslog".into(), Table::from_iter([("socket".into(), text(&std::path::absolute(socket)?))]).into());
    }
    table.extend((!files.is_empty()).then(|| ("file".into(), files.into())));
    Ok(table.to_string())
}

/// The file appears whole, and belongs to its folder's owner: the service may have run before, with an earlier key.
fn write(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let (draft, folder) = (path.with_added_extension("new"), path.parent().unwrap_or(path));
    let write = || {
        match fs::remove_file(&draft) {
            Err(error) if error.kind() != ErrorKind::NotFound => bail!(error),
            _ => {}
        }
        let mut file = File::options().write(true).create_new(true).mode(mode).open(&draft)?;
        file.set_permissions(fs::Permissions::from_mode(mode))?;
        std::os::unix::fs::fchown(&file, Some(folder.metadata()?.uid()), None)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        Ok(sync_folder(folder)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
