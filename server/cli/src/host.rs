//! The `comc` and `trust` commands of `sealtrail` without the backend, for a machine that only hosts a ComC.

use std::process::ExitCode;

use clap::Parser;

use crate::{comc, trust};

/// Host a Sealtrail commitment server
#[derive(Parser)]
#[command(name = "sealtrail-host", version)]
enum Command {
    Comc(comc::ComcArgs),
    Trust(trust::TrustArgs),
}

pub fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Comc(args) => comc::run(args),
        Command::Trust(args) => trust::run(args),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}
