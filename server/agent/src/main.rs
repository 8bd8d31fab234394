//! `sealtrail agent` alone, for a small host that needs no backend.

use std::process::ExitCode;

use clap::Parser;
use sealtrail_agent::command::{AgentArgs, run};

/// Signs this host's logs, and carries them to a Sealtrail backend
#[derive(Parser)]
#[command(version)]
struct Command {
    #[command(flatten)]
    args: AgentArgs,
}

fn main() -> ExitCode {
    run(&Command::parse().args).map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        },
        ExitCode::from,
    )
}
