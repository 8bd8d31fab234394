//! `sealtrail sign` without the rest of the CLI, for the tests that run and kill it.
use clap::Parser;
use sealtrail_signer::command::{SignArgs, run};
use std::process::ExitCode;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    sign: SignArgs,
}

fn main() -> ExitCode {
    run(Command::parse().sign).map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}
