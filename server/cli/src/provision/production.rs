//! A production run: the plan, and then every device of the list that is not done yet.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use sealtrail_api::labels::Label;
use sealtrail_client::text::{count, printable};
use unicode_normalization::UnicodeNormalization;

use super::Provisioner;
use super::delivery::Delivery;
use super::unit::Unit;
use crate::devices::{self, Listed};
use crate::terminal;

/// Each device mostly waits: for its ComCs' disks, the database's and our own.
const AT_ONCE: usize = 16;

pub fn run(provisioner: &Provisioner, units: &[Unit]) -> Result<()> {
    let args = provisioner.args;
    let mut holders = devices::all(&provisioner.client, &[])?;
    holders.retain(|device| device.view.replaced_by.is_none());
    let holders: HashMap<String, _> =
        holders.into_iter().map(|device| (device.name().nfc().collect(), device)).collect();
    let mut wanted = Vec::new();
    let mut unlike = Vec::new();
    for unit in units {
        match holders.get(&unit.name).filter(|_| !is_under_way(provisioner, unit)) {
            Some(holder) if is_done(provisioner, unit, holder)? => {
                unlike.extend((!unit.has_settings_of(&holder.registration)).then_some(&unit.name));
            }
            _ => wanted.push(unit),
        }
    }

    let done_before = units.len() - wanted.len();
    let relabelled = check_all(provisioner, &wanted)?;
    check_spellings(&wanted, holders.values())?;
    plan(&wanted, done_before).iter().chain(&relabelled).for_each(|line| terminal::say(printable(line)));
    if !unlike.is_empty() {
        let names = sample(&unlike);
        terminal::say(printable(format!(
            "warning: these are registered with another heartbeat or other settings, and stay so: {names}."
        )));
    }
    if args.dry_run {
        return Ok(());
    }
    if let Some(folder) = args.key_out.as_ref().or(args.agent_out.as_ref()).or(args.image_out.as_ref()) {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    // A programmer has one board before it, and a table has one file.
    let is_one_by_one = args.programmer.is_some() || wanted.iter().any(|unit| unit.parameters.scheme.table().is_some());
    provision_all(provisioner, &wanted, if is_one_by_one { 1 } else { AT_ONCE })?;
    terminal::say(format_args!("Provisioned {}; {done_before} were registered already.", wanted.len()));
    Ok(())
}

fn is_under_way(provisioner: &Provisioner, unit: &Unit) -> bool {
    Delivery::is_under_way(&provisioner.args.destination(&unit.name), &unit.name)
}

/// Refuses now what would fail half way. It gives a line for each replaced device whose labels change.
fn check_all(provisioner: &Provisioner, units: &[&Unit]) -> Result<Vec<String>> {
    let mut replaced = HashSet::new();
    let mut lines = Vec::new();
    for unit in units.iter().filter(|unit| !is_under_way(provisioner, unit)) {
        if unit.replaces.is_none() {
            provisioner.check_labels(unit, None)?;
        } else if let Some(old) = provisioner.make_room(unit).with_context(|| format!("at {:?}", unit.name))? {
            ensure!(replaced.insert(old.id()), "two devices are to replace {:?}", old.name());
            let changes = Label::all_of(&unit.labels).filter(|new| old.view.labels.get(&new.key) != Some(&new.value));
            lines.extend(
                changes.map(|label| format!("  {:?}, which is replaced, gets the label {label} too", old.name())),
            );
        }
    }
    Ok(lines)
}

/// `Leeds` beside `leeds` would put devices outside their site's scope, and outside its audit.
fn check_spellings<'d>(units: &[&Unit], known: impl Iterator<Item = &'d Listed>) -> Result<()> {
    let mut in_use: HashSet<_> = known.flat_map(|device| Label::all_of(&device.view.labels)).collect();
    let folded = |label: &Label| label.to_string().to_lowercase();
    let mut spellings: HashMap<_, _> = in_use.iter().map(|label| (folded(label), label.clone())).collect();
    for unit in units {
        for label in Label::all_of(&unit.labels).filter(|label| in_use.insert(label.clone())) {
            if let Some(other) = spellings.insert(folded(&label), label.clone()) {
                bail!(
                    "{:?} has the label {label}, and another device has {other}. Case counts: spell them alike, or \
                     give that label afterwards with `sealtrail label`",
                    unit.name
                );
            }
        }
    }
    Ok(())
}

/// A device that is to keep its name can be replaced only once by a list, or running that again would replace the new one.
fn is_done(provisioner: &Provisioner, unit: &Unit, holder: &Listed) -> Result<bool> {
    provisioner.resolver().admit(holder)?;
    let Some(old) = &unit.replaces else { return Ok(true) };
    ensure!(
        !devices::is_same_name(old, &unit.name),
        "{:?} is to replace a device of its own name: give that device's id, which stays the same when the list is run again",
        unit.name
    );
    if old.parse() == Ok(holder.id()) {
        return Ok(false);
    }
    let lineage = devices::lineage(holder.clone(), |id| devices::with_id(&provisioner.client, id))?;
    ensure!(
        lineage.iter().any(|it| old.parse() == Ok(it.id()) || devices::is_same_name(old, it.name())),
        "{:?} is to replace {old:?}, but that name belongs to a device that has not replaced it",
        unit.name
    );
    Ok(true)
}

fn plan(units: &[&Unit], done_before: usize) -> Vec<String> {
    let mut lines =
        vec![format!("Plan: {}, and {done_before} registered already.", count(units.len() as u64, "new device"))];
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    let mut values = BTreeMap::<_, BTreeSet<_>>::new();
    for unit in units {
        groups.entry(unit.settings()).or_default().push(&unit.name);
        unit.labels.iter().for_each(|(key, value)| _ = values.entry(key).or_default().insert(value));
    }
    lines.extend(groups.iter().map(|(settings, names)| format!("  {}: {settings}", sample(names))));
    lines.extend(
        values.into_iter().map(|(key, values)| format!("  The label {key}: {}", sample(&Vec::from_iter(values)))),
    );
    lines
}

fn sample(texts: &[&String]) -> String {
    match texts {
        [first, _, _, .., last] => format!("{first:?} to {last:?}, {} in all", texts.len()),
        _ => Vec::from_iter(texts.iter().map(|text| format!("{text:?}"))).join(", "),
    }
}

/// After a failure no further device is begun.
fn provision_all(provisioner: &Provisioner, units: &[&Unit], at_once: usize) -> Result<()> {
    let bar = terminal::progress("Provisioning", units.len() as u64);
    let queue = Mutex::new(units.iter());
    let queue = || queue.lock().expect("no holder panics");
    let work = || {
        for unit in std::iter::from_fn(|| queue().next()) {
            // A programmer may speak to the person at the station.
            let provision = || provisioner.provision(unit);
            let said = if at_once == 1 { bar.suspend(provision) } else { provision() };
            let said = said.inspect_err(|_| *queue() = [].iter());
            let said = said.with_context(|| format!("at {:?} (run the same command again to go on)", unit.name))?;
            bar.suspend(|| terminal::say(said));
            bar.inc(1);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let workers = Vec::from_iter((0..at_once).map(|_| scope.spawn(work)));
        workers.into_iter().try_for_each(|worker| worker.join().expect("no worker panics"))
    })
}
