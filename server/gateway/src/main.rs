//! `sealtrail gateway` alone, for a small host that needs no backend.

use std::process::ExitCode;

use clap::Parser;
use sealtrail_gateway::command::{GatewayArgs, run};

/// Carries frames from devices to a Sealtrail backend
#[derive(Parser)]
#[command(version)]
struct Command {
    #[command(flatten)]
    args: GatewayArgs,
}

fn main() -> ExitCode {
    sealtrail_client::log::start_log();
    let Err(error) = run(&Command::parse().args) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::from(2)
}
