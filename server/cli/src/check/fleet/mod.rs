//! `sealtrail audit --all` and `--label`: one run, one summary and one status.
//!
//! Which devices there are is the backend's word. So every device of the state file is audited too, or has vanished.

mod page;
mod summary;

use std::collections::HashSet;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use sealtrail_api::heads::{HeadRequest, MOST_SUBJECTS};
use sealtrail_api::tokens::Token;
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::Report;
use sealtrail_verifier::head::KeptHead;

use self::summary::Summary;
use super::heads::Witnessed;
use super::log::Checker;
use super::{AuditArgs, Inputs, orders, state, word};
use crate::devices::{self, Listed};
use crate::report::{print_json, print_lines};
use crate::resolve::Resolver;
use crate::terminal;

/// A token may have four heavy reads under way.
const AT_ONCE: usize = 4;

/// For each device of a history: its report, and the head to keep.
type Checked = Vec<(Report, Option<KeptHead>)>;

pub fn audit(args: &AuditArgs) -> Result<u8> {
    args.report.as_deref().map(page::make_way).transpose()?;
    if let Some(path) = args.evidence.state.as_ref().filter(|_| !args.forget.is_empty()) {
        state::forget(path, &args.forget)?;
    }
    let inputs = &args.open()?;
    let token: Token = inputs.client.get("/whoami", &[])?;
    let mut summary = Summary::new(&args.labels.selector(), &token.scope, &inputs.trust, args.strict);
    let mut histories = gather(args, inputs, &mut summary)?;
    summary.is_waiting = !args.await_verdicts(&inputs.client, histories.iter_mut().flatten())?;

    let mut results = check_fleet(args, inputs, &mut histories, true)?;
    check_accused_again(args, inputs, &mut histories, &mut results)?;

    let mut heads = Vec::new();
    for (history, result) in histories.iter().zip(results) {
        match result {
            Ok(checked) => {
                let (reports, kept): (Vec<_>, Vec<_>) = checked.into_iter().unzip();
                heads.extend(kept.into_iter().flatten());
                reports.into_iter().for_each(|report| summary.add(report));
            }
            Err(error) => history.iter().for_each(|device| summary.add_failure(device, &error)),
        }
    }
    // Without an officer's record of a restore, one witness's word must not accuse a fleet.
    if summary.has_restore() {
        summary.lost_devices =
            inputs.witnesses.ask(&HeadRequest::default()).iter().map(|reply| reply.lost_devices).max();
    }
    summary.accepted_losses = args.lost_devices;
    summary.close();
    // With a state file a label that nobody has may mean that all have vanished, which is a finding. Otherwise it is a slip.
    if summary.status == 0 {
        args.labels.check(&inputs.client)?;
    }
    if args.json {
        print_json(&summary)?;
    } else {
        print_lines(summary.lines());
    }
    if let Some(path) = &args.evidence.state {
        state::save(path, heads)?;
    }
    if let Some(path) = &args.report {
        page::write(path, &summary)?;
    }
    Ok(summary.status)
}

/// The devices that the backend lists, and those of the state file that it still has.
fn gather(args: &AuditArgs, inputs: &Inputs, summary: &mut Summary) -> Result<Vec<Vec<Listed>>> {
    let client = &inputs.client;
    let kept: Vec<DeviceId> = inputs.kept.devices.keys().copied().collect();
    if kept.is_empty() {
        args.labels.check(client)?;
    }
    let mut listed = devices::all(client, args.labels.parameter().as_slice())?;
    ensure!(!listed.is_empty() || !kept.is_empty(), "this token reaches no device, so there is nothing to call clean");

    let chosen = listed.len();
    let mut known: HashSet<_> = listed.iter().map(Listed::id).collect();
    for id in kept {
        if known.insert(id) {
            match devices::lookup(client, id)? {
                Some(device) => listed.push(device),
                None => summary.add_vanished(id, &inputs.kept.devices[&id].name),
            }
        }
    }
    // A log goes on in its successor's.
    let mut successors: Vec<_> = listed.iter().filter_map(|device| device.view.replaced_by).collect();
    while let Some(id) = successors.pop() {
        if known.insert(id) {
            let successor = devices::with_id(client, id)?;
            successors.extend(successor.view.replaced_by);
            listed.push(successor);
        }
    }
    summary.from_state = listed.len() - chosen;
    devices::histories(client, listed)
}

/// One result for each history, in their order.
fn check_fleet(
    args: &AuditArgs,
    inputs: &Inputs,
    histories: &mut [Vec<Listed>],
    skips_the_spotless: bool,
) -> Result<Vec<Result<Checked>>> {
    let bar = terminal::progress("Auditing", histories.len() as u64);
    let mut results = Vec::new();
    for histories in histories.chunks_mut(MOST_SUBJECTS) {
        let witnessed = Witnessed::ask(inputs, &histories.concat(), args.wait_ms())?;
        results.extend(check_all(args, inputs, histories, &Shared { witnessed, skips_the_spotless }));
        bar.inc(histories.len() as u64);
    }
    Ok(results)
}

/// The backend was not asked about those that it had listed as spotless. It may have found something since.
fn check_accused_again(
    args: &AuditArgs,
    inputs: &Inputs,
    histories: &mut [Vec<Listed>],
    results: &mut [Result<Checked>],
) -> Result<()> {
    let accused = word::accused(&inputs.client)?;
    let is_news =
        |device: &Listed| word::is_spotless(device) && accused.as_ref().is_none_or(|it| it.contains(&device.id()));
    let places: Vec<_> = (0..histories.len()).filter(|place| histories[*place].iter().any(is_news)).collect();
    let mut again: Vec<_> = places.iter().map(|place| histories[*place].clone()).collect();
    let checked = check_fleet(args, inputs, &mut again, false)?;
    for (place, (history, result)) in places.into_iter().zip(again.into_iter().zip(checked)) {
        histories[place] = history;
        results[place] = result;
    }
    Ok(())
}

/// What the checks of many devices have in common.
struct Shared {
    witnessed: Witnessed,
    skips_the_spotless: bool,
}

fn check_all(
    args: &AuditArgs,
    inputs: &Inputs,
    histories: &mut [Vec<Listed>],
    shared: &Shared,
) -> Vec<Result<Checked>> {
    let queue = Mutex::new(histories.iter_mut().enumerate());
    let next = || queue.lock().expect("no holder panics").next();
    let work = || {
        let check = |(place, history): (usize, &mut Vec<Listed>)| (place, check_latest(args, inputs, history, shared));
        Vec::from_iter(std::iter::from_fn(next).map(check))
    };
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let workers = [(); AT_ONCE].map(|()| scope.spawn(work));
        workers.into_iter().flat_map(|worker| worker.join().expect("no worker panics")).collect()
    });
    results.sort_by_key(|(place, _)| *place);
    results.into_iter().map(|(_, result)| result).collect()
}

/// A device that was replaced since it was listed is checked again, with its successor.
fn check_latest(args: &AuditArgs, inputs: &Inputs, history: &mut Vec<Listed>, shared: &Shared) -> Result<Checked> {
    check(args, inputs, history, Some(shared)).or_else(|error| {
        let last = history.last_mut().expect("a history holds its device");
        last.refresh(&inputs.client)?;
        let successor = last.view.replaced_by.map(|id| devices::with_id(&inputs.client, id)).transpose()?;
        let successor = successor.filter(|successor| successor.replaces() == Some(last.id())).ok_or(error)?;
        history.push(successor);
        check(args, inputs, history, None)
    })
}

fn check(args: &AuditArgs, inputs: &Inputs, history: &mut [Listed], mut shared: Option<&Shared>) -> Result<Checked> {
    let resolver = Resolver { client: &inputs.client, trust: Some(&inputs.trust) };
    history.iter().try_for_each(|device| resolver.admit(device))?;

    // The shared heads serve the first try. An order that overtakes it is later than they are.
    orders::until_undisturbed(&inputs.client, history, |history| {
        let name = history.last().expect("a history holds its device").name();
        let mut checker = match shared.take() {
            Some(shared) => {
                let mut checker = Checker::with_heads(inputs, name, history, args.depth(), &shared.witnessed)?;
                checker.skips_the_spotless = shared.skips_the_spotless;
                checker
            }
            None => Checker::new(inputs, name, history, args.depth(), args.wait_ms())?,
        };
        checker.shows_progress = false;
        history.iter().map(|device| checker.check(device, |_| Ok(()))).collect()
    })
}
