//! The runner's commands.

mod instructions;
mod loader;
mod quote;
mod sign;
mod sockets;

use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use enclave_runner::stream_router::StreamRouter;
use sgxs::loader::Load;

/// Signs the ComC enclave and runs it
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Write the image's .sig file and print its MRENCLAVE
    Sign {
        image: PathBuf,
        /// An RSA-3072 key with exponent 3, in PEM
        key: PathBuf,
    },
    /// Run the image until its sockets close
    Run {
        image: PathBuf,
        /// Use the software loader, which isolates nothing, with this file as the processor's secret
        #[arg(long, value_name = "FILE")]
        simulate: Option<PathBuf>,
        /// An inherited Unix socket that carries the host's calls
        // A ComC keeps the runner that it started with, so a newer host must spell it as the first release did.
        #[arg(long = "lane", value_name = "FD", required = true)]
        sockets: Vec<RawFd>,
    },
    /// Print the quoting enclave's target info, read a report for it, and print the quote (untested: needs SGX)
    Quote,
}

pub fn run() -> Result<()> {
    match Command::parse() {
        Command::Sign { image, key } => {
            println!("MRENCLAVE {}", hex::encode(sign::sign(&image, &key)?));
            Ok(())
        }
        Command::Run { image, simulate: Some(secret), sockets } => {
            enter(&image, loader::SoftwareLoader::new(&image, &secret)?, &sockets)
        }
        Command::Run { image, simulate: None, sockets } => {
            let device = sgxs_loaders::isgx::Device::new().context("cannot open this machine's SGX device")?;
            enter(&image, device.build(), &sockets)
        }
        Command::Quote => quote::exchange(),
    }
}

fn enter(image: &Path, loader: impl Load, sockets: &[RawFd]) -> Result<()> {
    let signature = image.with_extension("sig");
    let mut platform = enclave_runner_sgx::EnclaveBuilder::new(image);
    // Left to itself the library would fall back to a signature that turns debugging on.
    platform.signature(&signature).with_context(|| format!("cannot read {}", signature.display()))?;

    let mut builder = enclave_runner::EnclaveBuilder::<_, enclave_runner::Command>::new(platform);
    builder.stream_router(Box::new(sockets::Sockets::inherit(sockets)?) as Box<dyn StreamRouter + Send + Sync>);
    // A thread for each socket, so that the kernel shares out the processor between long and short calls.
    builder.num_worker_threads(sockets.len());
    builder.build(loader).with_context(|| format!("cannot load {}", image.display()))?.run()
}
