//! An officer's commands: `erase`, `expire`, `retention apply`, `hold` and `order`.
//!
//! The first three go the same way: [survey](survey) the log with an audit, [plan](plan) the orders, ask, sign, wait for
//! the witnesses, have the orders carried out, and print the [record](record). Each step can be taken again.

mod destroy;
mod found;
mod hold;

mod order;
mod plan;
mod policy;
mod record;
mod survey;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use sealtrail_verifier::order::Indexes;

use self::destroy::{Options, Run};
pub use self::hold::{HoldCommand, hold};
pub use self::order::{OrderCommand, order};
pub use self::policy::{PolicyCommand, apply};
use self::survey::{Erase, Expire, Goal};
use crate::settings::short_text;

#[derive(clap::Args)]
pub struct EraseArgs {
    /// The device's name or id. For a unit that was replaced, give its id
    #[arg(required_unless_present = "found", requires = "indexes")]
    name: Option<String>,
    /// As in 7,10-20. Records of an epoch, of dropped entries, of lost input and of a close stay
    #[arg(long, value_name = "LIST")]
    indexes: Option<Indexes>,
    /// In place of those two: the output of `search --json`, or - for standard input. A message in parts goes whole
    #[arg(long, value_name = "FILE", conflicts_with_all = ["name", "indexes"])]
    found: Option<PathBuf>,
    /// Every later audit shows it, and it can never be erased: name a case, and not the person concerned
    #[arg(long, value_name = "TEXT", value_parser = short_text)]
    reason: String,
    #[command(flatten)]
    options: Options,
}

pub fn erase(args: &EraseArgs) -> Result<()> {
    let goal = |erase| Goal { erase: Some(erase), expire: None, reason: args.reason.clone() };
    let Some(path) = &args.found else {
        let (name, indexes) = args.name.as_ref().zip(args.indexes.clone()).expect("the parser wants both");
        return Run::new(&args.options)?.one(name, &goal(Erase::At { indexes, messages: BTreeSet::new() }));
    };

    args.options.check_that_it_can_ask(path)?;
    let found = found::read(path)?;
    let mut run = Run::new(&args.options)?;
    run.record.is_a_request = true;
    let devices = found.keys().map(|id| run.resolver().find(&id.to_string())).collect::<Result<_>>()?;
    let goals: Vec<_> = found.into_values().map(goal).collect();
    run.fleet(devices, &Vec::from_iter(&goals))
}

#[derive(clap::Args)]
pub struct ExpireArgs {
    /// The device's name or id. For a unit that was replaced, give its id
    name: String,
    /// The lowest index to keep. It is rounded down to a multiple of 1,024 and of the epoch's length
    #[arg(long, value_name = "INDEX")]
    below: u32,
    /// Every later audit shows it, and it can never be erased
    #[arg(long, value_name = "TEXT", value_parser = short_text)]
    reason: String,
    #[command(flatten)]
    options: Options,
}

pub fn expire(args: &ExpireArgs) -> Result<()> {
    let goal = Goal { erase: None, expire: Some(Expire::Below(args.below)), reason: args.reason.clone() };
    Run::new(&args.options)?.one(&args.name, &goal)
}
