//! The child process that holds an enclave, and the files that `make enclave` builds.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use sealtrail_comc::boundary::{MAX_CALL, SOCKETS};
use sealtrail_comc::wire::{read_frame, write_frame};

const RUNNER: &str = "sealtrail-enclave";
const IMAGE: &str = "comc.sgxs";
const TARGET_INFO_BYTES: usize = 512;

/// Whether this machine offers SGX.
pub fn has_sgx() -> bool {
    ["/dev/sgx_enclave", "/dev/sgx/enclave"].iter().any(|device| Path::new(device).exists())
}

/// The signed enclave image that came with this program.
pub fn find_image() -> Result<PathBuf> {
    find(IMAGE)
}

/// Looks in SEALTRAIL_ENCLAVE_DIR if that is set. Otherwise beside this program, in `../lib/sealtrail`, and in the
/// `enclave` folder of the `target` that it was built in.
fn find(name: &str) -> Result<PathBuf> {
    let exe = std::env::current_exe().context("cannot find this program's own path")?;
    let folders: Vec<PathBuf> = match (std::env::var_os("SEALTRAIL_ENCLAVE_DIR"), exe.parent()) {
        (Some(folder), _) => vec![folder.into()],
        (None, Some(beside)) => {
            let targets = beside.ancestors().skip(1).take(2).map(|target| target.join("enclave"));
            [beside.into(), beside.join("../lib/sealtrail")].into_iter().chain(targets).collect()
        }
        (None, None) => Vec::new(),
    };
    folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file()).with_context(|| {
        format!("cannot find {name}: run `make enclave`, or set SEALTRAIL_ENCLAVE_DIR to the folder that has it")
    })
}

/// A running enclave. Each call borrows one of its sockets, and it ends when they close, as they do if the host dies.
pub struct Runner {
    child: Child,
    free: Mutex<Receiver<UnixStream>>,
    returned: Sender<UnixStream>,
}

impl Runner {
    /// On SGX, unless `simulated_processor` names the secret of a processor for the software loader to play.
    pub fn start(image: &Path, simulated_processor: Option<&Path>) -> Result<Self> {
        ensure!(simulated_processor.is_some() || has_sgx(), "this machine has no SGX (/dev/sgx_enclave is missing)");
        let mut command = Command::new(find(RUNNER)?);
        command.arg("run").stdin(Stdio::null()).stdout(Stdio::null());
        if let Some(secret) = simulated_processor {
            command.arg("--simulate").arg(std::path::absolute(secret)?);
        }
        let (returned, free) = channel();
        let mut theirs = Vec::new();
        for _ in 0..SOCKETS {
            let (ours, socket) = UnixStream::pair()?;
            command.arg(format!("--lane={}", socket.as_raw_fd()));
            returned.send(ours)?;
            theirs.push(socket);
        }
        bequeath(&mut command, theirs.iter().map(AsRawFd::as_raw_fd).collect());
        let child = command.arg("--").arg(image).spawn().context("cannot start the enclave's runner")?;
        Ok(Self { child, free: Mutex::new(free), returned })
    }

    pub fn call(&self, call: &[u8]) -> Result<Vec<u8>> {
        // A longer call would end the enclave.
        ensure!(call.len() <= MAX_CALL, "{} bytes are more than the enclave takes at once", call.len());
        let mut socket = self.free.lock().unwrap_or_else(PoisonError::into_inner).recv()?;
        let outcome = write_frame(&mut socket, call).and_then(|()| read_frame(&mut socket, MAX_CALL));
        self.returned.send(socket)?;
        outcome.context("the enclave has stopped")
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Keeps these descriptors open in this one child.
#[allow(unsafe_code)]
fn bequeath(command: &mut Command, descriptors: Vec<RawFd>) {
    // SAFETY: between fork and exec this only calls fcntl, which is async-signal-safe, and does not allocate.
    unsafe {
        command.pre_exec(move || {
            let failed = descriptors.iter().any(|descriptor| libc::fcntl(*descriptor, libc::F_SETFD, 0) != 0);
            if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
        })
    };
}

/// Gets a DCAP quote of the report that `report_for` makes for a target. It has never run on SGX.
pub fn quote(report_for: impl FnOnce(&[u8]) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let mut command = Command::new(find(RUNNER)?);
    let mut child = command.arg("quote").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (mut input, mut output) = child.stdin.take().zip(child.stdout.take()).context("the runner has no pipes")?;
    let exchange = move || -> Result<Vec<u8>> {
        let mut target_info = [0; TARGET_INFO_BYTES];
        let mut quote = Vec::new();
        output.read_exact(&mut target_info).context("the quoting enclave gave no target info")?;
        input.write_all(&report_for(&target_info)?)?;
        output.read_to_end(&mut quote)?;
        Ok(quote)
    };
    let quote = exchange();
    let ended = child.wait_with_output()?;
    let said = String::from_utf8_lossy(&ended.stderr);
    // If we gave it no report, the cause is ours.
    ensure!(
        ended.status.success() || said.contains("no report came"),
        "{}",
        said.trim().replace("sealtrail-enclave: ", "")
    );
    quote
}
