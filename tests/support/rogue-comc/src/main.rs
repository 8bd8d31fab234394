//! Lies in a stopped replica's name until it is killed.

use std::path::PathBuf;

use clap::Parser;
use rogue_comc::{Lie, Rogue};
use sealtrail_protocol::DeviceId;

/// Play a breached native ComC, from a stopped replica's folder and on its port
#[derive(Parser)]
struct Options {
    /// The replica's folder
    #[arg(long)]
    dir: PathBuf,
    #[arg(long)]
    lie: Lie,
    /// Lie only about this device; may be repeated [default: about all]
    #[arg(long = "device", value_name = "ID")]
    devices: Vec<DeviceId>,
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let rogue = Rogue::start(&options.dir, options.lie, &options.devices)?;
    println!("listening on {}", rogue.address());
    loop {
        std::thread::park();
    }
}
