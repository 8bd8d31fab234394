//! `sealtrail up`: the whole stack on one machine, with all its data in one folder.

mod folder;
mod postgres;
mod process;
mod witnesses;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use sealtrail_api::tokens::Role;
use sealtrail_host::local;
use sealtrail_host::port::HeldPort;
use sealtrail_verifier::Mode;

use self::folder::Folder;
use self::postgres::Postgres;
use self::process::Process;
use self::witnesses::Witnesses;
use crate::backend::READY;
use crate::terminal;

#[derive(clap::Args)]
pub struct UpArgs {
    /// The folder for all data. It is made if it is not there
    #[arg(long, value_name = "D")]
    dir: PathBuf,
    /// The backend's port on loopback; 0 picks a free one. The other parts always take free ports
    #[arg(long, value_name = "N", default_value_t = 8440)]
    port: u16,
    /// How the ComCs run
    #[arg(long, value_enum, default_value = "native")]
    comc: local::Mode,
}

pub fn run(args: &UpArgs) -> Result<()> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in signal_hook::consts::TERM_SIGNALS.iter().chain(&[signal_hook::consts::SIGHUP]) {
        signal_hook::flag::register(*signal, stop.clone())?;
    }
    // Dropped in the opposite order, which stops the witnesses and the backend first and unlocks the folder last.
    let folder = Folder::open(&args.dir)?;
    let exe = std::env::current_exe()?;
    let keys = folder.keys()?;
    let comcs = local::start(&exe, &folder.path("comc"), args.comc, keys.provisioner, &keys.callers)?;
    let witnesses = Witnesses::reserve(&folder, &folder.write_trust(&keys, &comcs)?)?;
    let witness_urls = witnesses.urls();
    let mut postgres = Postgres::start(&folder)?;
    postgres.migrate()?;
    let token = postgres.token(Role::Admin)?;
    let witness_token = witness_urls.as_ref().map(|_| postgres.token(Role::Witness)).transpose()?;
    let variables = folder.backend_variables(&postgres.backend_url(), witness_urls.as_deref())?;
    let free_port = HeldPort::new().context("no port is free for the backend")?;
    let port = if args.port == 0 { free_port.address.port() } else { args.port };
    let start_backend = || start_backend(&exe, &folder, &variables, &format!("127.0.0.1:{port}"));
    let (mut backend, url) = start_backend()?;
    let _witnesses = witness_token.map(|token| witnesses.start(&exe, &folder, &url, &token)).transpose()?;
    let client_env = folder.publish(&url, &token, &postgres.superuser_url(), witness_urls.as_deref())?;

    terminal::say(format_args!("Sealtrail is up at {url}, and {} has the token.", client_env.display()));
    terminal::say(match comcs.mode() {
        Mode::Native => {
            "The ComCs are native processes on this machine: fit for trying and testing, and no protection from its owner."
        }
        Mode::Simulated => {
            "This machine has no SGX: the ComCs are simulated, as the real enclave in a software loader that isolates nothing."
        }
        Mode::Hardware => "The ComCs are SGX enclaves, all on this one machine.",
    });
    while !stop.load(Ordering::Relaxed) {
        std::thread::sleep(Duration::from_millis(50));
        // A ComC or a witness that ends stays away, so that doing without it can be tried.
        let restarted = postgres.restart_if_ended().and_then(|()| match backend.has_ended() {
            true => start_backend().map(|(again, _)| backend = again),
            false => Ok(()),
        });
        if let Err(error) = restarted {
            terminal::say(format_args!("sealtrail: {error:#}"));
            std::thread::sleep(Duration::from_secs(1));
        }
    }
    Ok(())
}

/// Gives the backend, once it takes requests, and its URL.
fn start_backend(
    exe: &std::path::Path,
    folder: &Folder,
    variables: &[(&str, String)],
    listen: &str,
) -> Result<(Process, String)> {
    let mut command = Command::new(exe);
    command.arg("serve").arg("--config").arg(folder.path("backend.toml")).stdout(Stdio::piped());
    command.env_remove("SEALTRAIL_WITNESSES").envs(variables.iter().cloned()).env("SEALTRAIL_LISTEN", listen);
    // The shell may hold an earlier client.env, whose secrets are not the backend's.
    for variable in ["DATABASE_URL", "SEALTRAIL_TOKEN", "SEALTRAIL_PROVISIONER_KEY", "SEALTRAIL_OFFICER_KEY"] {
        command.env_remove(variable);
    }
    let mut backend = Process::start(command, folder, "backend", Signal::SIGTERM)?;
    let output = BufReader::new(backend.take_output().context("the backend has no output")?);
    let url = output.lines().map_while(Result::ok).find_map(|line| line.strip_prefix(READY).map(String::from));
    let url = url.with_context(|| format!("the backend did not start: {}", backend.last_words()))?;
    Ok((backend, url))
}
