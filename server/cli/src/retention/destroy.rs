//! The way from an audit to the record, for one device or for a fleet.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use sealtrail_api::heads::{LONGEST_WAIT_MS, MOST_SUBJECTS};
use sealtrail_api::orders::{Executed, Execution};
use sealtrail_verifier::head::SignedHead;
use sealtrail_verifier::order::Order;

use super::plan::{Audit, Plan};
use super::record::{Held, Record};
use super::survey::{Goal, Survey};
use crate::check::log::{Checker, Depth};
use crate::check::orders::{Overtaken, until_undisturbed};
use crate::check::{Evidence, Inputs};
use crate::devices::Listed;
use crate::officer::{self, Officer, OfficerArgs};
use crate::report::{print_json, print_lines};
use crate::resolve::Resolver;
use crate::settings::load_kept;
use crate::terminal;

/// Expiring years of one device's log is one step.
const LONGEST_STEP: Duration = Duration::from_secs(3600);

/// For entries next to those that go to be decided.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Options {
    /// Only show what would be destroyed. It needs no officer's key
    #[arg(long)]
    dry_run: bool,
    /// Do not ask. Without a terminal, as under cron, it never does
    #[arg(short, long)]
    yes: bool,
    /// Go on though a recorded restore lost records of a device. First place again any hold that it may have lost
    #[arg(long)]
    despite_restore: bool,
    /// Print the record as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    officer: OfficerArgs,
    #[command(flatten)]
    evidence: Evidence,
}

impl Options {
    /// A pipe takes the place of the terminal, and must not take the question with it.
    pub fn check_that_it_can_ask(&self, input: &Path) -> Result<()> {
        let is_settled = self.dry_run || self.yes;
        ensure!(
            is_settled || input != Path::new("-"),
            "it cannot ask while it reads standard input: add --dry-run or --yes"
        );
        Ok(())
    }
}

pub struct Run<'a> {
    options: &'a Options,
    pub inputs: Inputs<'a>,
    /// `None` in a dry run.
    officer: Option<Officer>,
    plans: Vec<Plan>,
    pub record: Record,
}

impl<'a> Run<'a> {
    pub fn new(options: &'a Options) -> Result<Self> {
        let inputs = options.evidence.open(load_kept, false)?;
        let officer = (!options.dry_run).then(|| options.officer.open(&inputs.trust)).transpose()?;
        Ok(Self { options, inputs, officer, plans: Vec::new(), record: Record::new(options.dry_run) })
    }

    pub fn resolver(&self) -> Resolver<'_> {
        Resolver { client: &self.inputs.client, trust: Some(&self.inputs.trust) }
    }

    pub fn one(mut self, typed: &str, goal: &Goal) -> Result<()> {
        let mut devices = [self.resolver().find(typed)?];
        let planned = self.plan_all(typed, &mut devices, &[goal])?.remove(0);
        self.plans.push(planned.with_context(|| format!("nothing of {:?} was destroyed", devices[0].name()))?);
        self.finish()
    }

    /// A device that is held, or that fails, does not keep the others from their turn.
    pub fn fleet(mut self, mut devices: Vec<Listed>, goals: &[&Goal]) -> Result<()> {
        let bar = terminal::progress("Auditing", devices.len() as u64);
        for (devices, goals) in devices.chunks_mut(MOST_SUBJECTS).zip(goals.chunks(MOST_SUBJECTS)) {
            let typed = devices[devices.len() - 1].id().to_string();
            for (planned, device) in self.plan_all(&typed, devices, goals)?.into_iter().zip(&*devices) {
                match planned {
                    Ok(plan) => {
                        self.plans.extend(Some(plan).filter(|plan| self.record.is_a_request || !plan.steps.is_empty()))
                    }
                    Err(error) => self.record.pass_over(device, &error),
                }
            }
            bar.inc(devices.len() as u64);
        }
        drop(bar);
        self.finish()
    }

    fn plan_all(&self, typed: &str, devices: &mut [Listed], goals: &[&Goal]) -> Result<Vec<Result<Plan>>> {
        until_undisturbed(&self.inputs.client, devices, |devices| {
            let mut checker = Checker::new(&self.inputs, typed, devices, Depth::WholeLog, LONGEST_WAIT_MS)?;
            checker.shows_progress = devices.len() == 1;
            let plan = |(device, goal): (&Listed, &&Goal)| match self.plan(&checker, device, goal) {
                Err(error) if error.is::<Overtaken>() => Err(error),
                planned => Ok(planned),
            };
            devices.iter().zip(goals).map(plan).collect()
        })
    }

    fn plan(&self, checker: &Checker, device: &Listed, goal: &Goal) -> Result<Plan> {
        let orders = checker.orders(device)?;
        if let Some(hold) = orders.holds().next() {
            return Err(Held(orders.view(hold)).into());
        }
        let mut survey = Survey::default();
        let (report, _) = checker.check(device, |checked| {
            survey.see(goal, device.registration.record().parameters(), checked);
            Ok(())
        })?;
        let despite_restore = self.options.despite_restore;
        let audit = Audit { device, report, evidence: checker.evidence(device), orders, survey, despite_restore };
        audit.plan(&self.inputs.client, goal)
    }

    fn finish(mut self) -> Result<()> {
        let plans = std::mem::take(&mut self.plans);
        match self.officer.take() {
            None => {
                plans.iter().for_each(show_samples);
                plans.iter().for_each(|plan| self.record.add_planned(plan));
            }
            Some(officer) => {
                self.confirm(&plans)?;
                let bar = terminal::progress("Carrying out", plans.len() as u64);
                for plans in plans.chunks(MOST_SUBJECTS) {
                    self.carry_out(&officer, plans);
                    bar.inc(plans.len() as u64);
                }
            }
        }

        self.record.close();
        if self.options.json {
            print_json(&self.record)?;
        } else {
            print_lines(self.record.lines());
        }
        self.record.result()
    }

    fn confirm(&self, plans: &[Plan]) -> Result<()> {
        if plans.iter().all(|plan| plan.steps.is_empty()) {
            return Ok(());
        }
        let mut preview = Record::new(true);
        plans.iter().for_each(|plan| preview.add_planned(plan));
        preview.device_lines().iter().for_each(|line| terminal::say(sealtrail_client::text::printable(line)));
        plans.iter().take(1).for_each(show_samples);
        ensure!(self.options.yes || terminal::agrees("This cannot be undone.")?, "nothing was signed or destroyed");
        Ok(())
    }

    /// A crash leaves orders in the ledger that are not carried out, or are in part. The next run takes them up.
    fn carry_out(&mut self, officer: &Officer, plans: &[Plan]) {
        let Inputs { client, trust, witnesses, .. } = &self.inputs;
        let mut placed = Vec::new();
        for plan in plans {
            self.record.add_device(plan);
            for step in &plan.steps {
                let sign = || officer.sign(&plan.device, step.action.clone(), plan.audited, &plan.reason);
                let order = step.signed.clone().unwrap_or_else(sign);
                match officer::place(client, &plan.device, &order) {
                    Ok(leaf) => placed.push((&plan.device, order, leaf)),
                    Err(error) => self.record.pass_over(&plan.device, &error),
                }
            }
        }

        let orders: Vec<_> = placed.iter().map(|(device, order, _)| (*device, order)).collect();
        let witnessed = officer::await_witnesses(client, trust, witnesses, &orders);
        for (place, (device, order, leaf)) in placed.iter().enumerate() {
            let executed = match &witnessed {
                Ok(witnessed) if witnessed.is_seen[place] => self.execute(device, order, &witnessed.heads),
                Ok(_) => Err(anyhow!("no quorum of witnesses has seen it")),
                Err(error) => Err(anyhow!("{error:#}")),
            };
            match executed.with_context(|| format!("the order {} is signed, and not carried out in full", order.id())) {
                Ok(destroyed) => self.record.add_done(trust, *leaf, order, destroyed),
                Err(error) => self.record.pass_over(device, &error),
            }
        }
    }

    fn execute(&self, device: &Listed, order: &Order, heads: &[SignedHead]) -> Result<u64> {
        let client = self.inputs.client.idempotent().with_patience(PATIENCE).with_timeout(LONGEST_STEP);
        let path = device.path(&format!("orders/{}/execution", order.id()));
        let heads = heads.iter().filter(|head| head.device == device.id()).cloned().collect();
        let mut step = Execution { heads, from_index: 0 };
        let mut destroyed = 0u64;
        loop {
            let done: Executed = client.post(&path, &step)?;
            destroyed = destroyed.saturating_add(done.destroyed);
            let Some(next) = done.next else { return Ok(destroyed) };
            ensure!(next > step.from_index, "the backend's steps do not move on");
            step.from_index = next;
        }
    }
}

/// Only a terminal gets to see payloads. A log of this command must not become one more copy.
fn show_samples(plan: &Plan) {
    if io::stderr().is_terminal() {
        plan.samples.iter().for_each(|sample| terminal::say(format_args!("  {sample}")));
    }
}
