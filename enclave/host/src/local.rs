//! The ComCs of `sealtrail up`: three shares with two replicas each, as child processes on loopback.
//!
//! One machine holds every share here, so this is for trying and testing.

use std::fs::{self, OpenOptions};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ed25519_dalek::SigningKey;
use sealtrail_comc::identity::Charter;
use sealtrail_comc_client::{ChannelKey, Directory, files};
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::{self as verifier, TrustedComc};

use crate::folder::{CUSTODIAN, Folder, Plan};
use crate::port::HeldPort;
use crate::runner;
use crate::server::READY;

pub const SHARES: u8 = 3;
const REPLICAS: [char; 2] = ['a', 'b'];

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Ordinary processes
    Native,
    /// The real enclave image: on SGX if this machine has it, and otherwise in the software loader
    Enclave,
}

/// The six running ComCs. They stop when this is dropped, or when this process ends in any way.
pub struct Running {
    /// In the order 1a, 1b, 2a and so on. None has a quote, so the trust file must allow unattested ComCs.
    pub comcs: Vec<TrustedComc>,
    pub directory: Directory,
    children: Arc<Children>,
    /// A ComC that ends can be started again where the directory says it is.
    ports: Vec<HeldPort>,
}

type Children = Mutex<Vec<(Folder, Child)>>;

/// Makes the replicas in `dir` on first use, and starts each as `exe comc serve`. `callers` join those admitted before.
pub fn start(exe: &Path, dir: &Path, mode: Mode, provisioner: PublicKey, callers: &[ChannelKey]) -> Result<Running> {
    fs::create_dir_all(dir).with_context(|| format!("cannot make {}", dir.display()))?;
    let replicas = prepare(dir, mode, provisioner, callers)?;
    let mut running =
        Running { comcs: Vec::new(), directory: Directory::default(), children: Arc::default(), ports: Vec::new() };
    let mut outputs = Vec::new();
    for (folder, _) in &replicas {
        let port = HeldPort::new().context("no port is free for a ComC")?;
        let logged_before = folder.log().metadata().map_or(0, |log| log.len());
        let mut child = spawn(exe, folder, &port)?;
        running.ports.push(port);
        outputs.push((BufReader::new(child.stdout.take().context("the ComC has no output")?), logged_before));
        running.children.lock().unwrap_or_else(PoisonError::into_inner).push((folder.clone(), child));
    }
    for ((folder, comc), (output, logged_before)) in replicas.into_iter().zip(outputs) {
        running.directory.insert(comc.identity, await_address(&folder, output, logged_before)?);
        running.comcs.push(comc);
    }
    let children = Arc::downgrade(&running.children);
    thread::spawn(move || reap(&children));
    Ok(running)
}

impl Running {
    /// What stands behind the verdicts.
    pub fn mode(&self) -> verifier::Mode {
        self.comcs.iter().map(|comc| comc.mode).min().unwrap_or(verifier::Mode::Native)
    }

    /// Returns once they have all ended. A ComC stores before it acknowledges, so it needs no warning.
    pub fn stop(self) {}
}

impl Drop for Running {
    fn drop(&mut self) {
        for (folder, child) in self.children.lock().unwrap_or_else(PoisonError::into_inner).iter_mut() {
            _ = child.kill();
            _ = child.wait();
            if fs::read_to_string(folder.pid()).is_ok_and(|pid| pid.trim() == child.id().to_string()) {
                _ = fs::remove_file(folder.pid());
            }
        }
    }
}

fn prepare(
    dir: &Path,
    mode: Mode,
    provisioner: PublicKey,
    callers: &[ChannelKey],
) -> Result<Vec<(Folder, TrustedComc)>> {
    let prepare_share = |share: u8| -> Result<Vec<(Folder, TrustedComc)>> {
        let custodian = custodian(&dir.join(format!("custodian-{share}.key")))?;
        let charter = Charter { share, provisioner, custodian: PublicKey::of(&custodian) };
        let replicas = REPLICAS.iter().map(|letter| {
            let name = format!("{share}{letter}");
            let folder = Folder::new(dir.join(&name));
            let comc = find_or_create(&folder, name, mode, charter)?;
            folder.admit(&custodian, callers, &[])?;
            Ok((folder, comc))
        });
        replicas.collect()
    };
    thread::scope(|threads| {
        let shares: Vec<_> = (1..=SHARES).map(|share| threads.spawn(move || prepare_share(share))).collect();
        let shares =
            shares.into_iter().map(|share| share.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        Ok(shares.collect::<Result<Vec<_>>>()?.concat())
    })
}

fn custodian(path: &Path) -> Result<SigningKey> {
    if !path.exists() {
        files::write_key(path, CUSTODIAN, &sealtrail_comc::random())?;
    }
    Ok(SigningKey::from_bytes(&*files::read_key(path, CUSTODIAN)?))
}

fn find_or_create(folder: &Folder, name: String, mode: Mode, charter: Charter) -> Result<TrustedComc> {
    if !folder.exists() {
        let mode = match mode {
            Mode::Native => verifier::Mode::Native,
            Mode::Enclave if runner::has_sgx() => verifier::Mode::Hardware,
            Mode::Enclave => verifier::Mode::Simulated,
        };
        return Ok(folder.create(&Plan { name, mode, charter, listen: "127.0.0.1:0".into(), image: None })?.comc);
    }
    let comc = folder.settings()?.comc;
    let made = if comc.mode == verifier::Mode::Native { "native" } else { "enclave" };
    ensure!(
        (comc.mode == verifier::Mode::Native) == (mode == Mode::Native),
        "the ComC in {} was made in {made} mode, and its sealed state opens in no other: \
         use `--comc {made}`, or another folder",
        folder.path().display()
    );
    Ok(comc)
}

/// The child ends when its standard input closes, which the kernel sees to if this process dies. It has its own
/// process group, so that Ctrl-C reaches only the parent, which stops things in its own order.
fn spawn(exe: &Path, folder: &Folder, port: &HeldPort) -> Result<Child> {
    let log = OpenOptions::new().create(true).append(true).open(folder.log());
    let log = log.with_context(|| format!("cannot open {}", folder.log().display()))?;
    let mut command = Command::new(exe);
    command.args(["comc", "serve", "--until-input-closes", "--listen", &port.address.to_string(), "--dir"]);
    command.arg(std::path::absolute(folder.path())?).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log);
    command.process_group(0).spawn().with_context(|| format!("cannot start {}", exe.display()))
}

fn await_address(folder: &Folder, output: impl BufRead, logged_before: u64) -> Result<String> {
    if let Some(address) =
        output.lines().map_while(Result::ok).find_map(|line| line.strip_prefix(READY).map(String::from))
    {
        return Ok(address);
    }
    let log = fs::read(folder.log()).unwrap_or_default();
    let said = String::from_utf8_lossy(log.get(logged_before as usize..).unwrap_or_default());
    bail!("the ComC in {} did not start: {}", folder.path().display(), said.trim())
}

/// Collects a child that somebody has killed, so that its process id goes away.
fn reap(children: &Weak<Children>) {
    while let Some(children) = children.upgrade() {
        for (_, child) in children.lock().unwrap_or_else(PoisonError::into_inner).iter_mut() {
            _ = child.try_wait();
        }
        thread::sleep(Duration::from_millis(100));
    }
}
