//! What an audit of many devices came to.

use std::collections::{BTreeMap, BTreeSet};

use sealtrail_api::labels::Selector;
use sealtrail_bundle::lines::{has_gap, report_lines};
use sealtrail_bundle::text::{grouped, time};
use sealtrail_protocol::DeviceId;
use sealtrail_protocol::record::MAX_SHARES;
use sealtrail_verifier::duty::Service;
use sealtrail_verifier::finding::Counts;
use sealtrail_verifier::head::Basis;
use sealtrail_verifier::order::OrderState;
use sealtrail_verifier::{Mode, Report, Trust};
use serde::Serialize;

use crate::check::worst;
use crate::devices::Listed;
use crate::settings::now;

pub const VANISHED: &str = "was audited before, and the backend no longer shows it to this token";

#[derive(Serialize)]
pub struct Summary {
    pub status: u8,
    /// Unix milliseconds.
    started: u64,
    finished: u64,
    labels: Selector,
    scope: Selector,
    strict: bool,
    /// The trust file's fingerprint.
    trust: String,
    comc_mode: Mode,
    /// How many more devices the state file brought in.
    pub from_state: usize,
    pub vanished: Vec<DeviceId>,
    /// Their names at the last audit.
    pub vanished_names: BTreeMap<DeviceId, String>,
    /// How many devices a restore has lost, by the witnesses that were asked directly. `None` with no restore, or no answer.
    pub lost_devices: Option<u64>,
    pub accepted_losses: u64,
    pub failed: Vec<Failure>,
    /// The wait for verdicts ran out.
    pub is_waiting: bool,
    pub devices: Vec<Audited>,
}

#[derive(Serialize)]
pub struct Audited {
    pub status: u8,
    #[serde(flatten)]
    pub report: Report,
}

#[derive(Serialize)]
pub struct Failure {
    pub device: DeviceId,
    pub name: String,
    pub why: String,
}

impl Summary {
    pub fn new(labels: &Selector, scope: &Selector, trust: &Trust, strict: bool) -> Self {
        Self {
            status: 0,
            started: now(),
            finished: 0,
            labels: labels.clone(),
            scope: scope.clone(),
            strict,
            trust: trust.fingerprint().to_string(),
            comc_mode: trust.mode(MAX_SHARES),
            from_state: 0,
            vanished: Vec::new(),
            vanished_names: BTreeMap::new(),
            lost_devices: None,
            accepted_losses: 0,
            failed: Vec::new(),
            is_waiting: false,
            devices: Vec::new(),
        }
    }

    pub fn add(&mut self, report: Report) {
        self.devices.push(Audited { status: report.exit_status(self.strict), report });
    }

    pub fn add_vanished(&mut self, device: DeviceId, name: &str) {
        self.vanished.push(device);
        self.vanished_names.insert(device, name.into());
    }

    pub fn add_failure(&mut self, device: &Listed, error: &anyhow::Error) {
        self.failed.push(Failure { device: device.id(), name: device.name().into(), why: format!("{error:#}") });
    }

    /// Findings outrank a device that could not be audited, and that outranks one which is undecided.
    pub fn close(&mut self) {
        self.finished = now();
        // Nobody knows the lost devices' labels, so only a run over the whole fleet fails for them.
        let is_short =
            self.lost_devices > Some(self.accepted_losses) && self.labels.is_empty() && self.scope.is_empty();
        let others = [(!self.vanished.is_empty() || is_short, 1), (!self.failed.is_empty(), 2), (self.is_waiting, 3)];
        let others = others.into_iter().filter_map(|(holds, status)| holds.then_some(status));
        self.status = worst(self.devices.iter().map(|device| device.status).chain(others));
    }

    pub fn verdict(&self) -> &'static str {
        match self.status {
            0 => "Clean.",
            1 => "NOT CLEAN: there are findings.",
            2 => "INCOMPLETE: some devices could not be audited.",
            _ => "UNDECIDED: some logs could not be decided yet.",
        }
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let reports = || self.devices.iter().map(|device| &device.report);
        let sum = |of: fn(&Report) -> u64| reports().map(of).sum::<u64>();
        let with_status = |status| self.devices.iter().filter(|device| device.status == status).count() as u64;
        let with_basis = |basis| reports().filter(|it| !has_gap(it) && it.completeness.basis == basis).count() as u64;
        let verdicts = |of: fn(&Counts) -> u64| reports().map(|report| of(&report.verdicts)).sum::<u64>();
        let failing_anyway = reports().filter(|report| report.exit_status(false) == 1).count() as u64;
        let mut facts = vec![
            ("Audited", self.subject()),
            ("From", format!("{} to {}", time(self.started), time(self.finished))),
            ("Trust file", self.trust.clone()),
            ("ComCs", format!("{} at the weakest", self.comc_mode)),
            (
                "Devices",
                counted(&[
                    (with_status(0), "clean"),
                    (
                        self.devices.iter().filter(|it| it.status == 0 && it.has_remarks()).count() as u64,
                        "of those with warnings",
                    ),
                    (with_status(1), "with findings"),
                    (with_status(1) - failing_anyway, "of those only by --strict"),
                    (with_status(3), "undecided"),
                    (self.failed.len() as u64, "not audited"),
                    (self.vanished.len() as u64, "vanished"),
                    (reports().filter(|report| is_out_of_service(report)).count() as u64, "out of service under order"),
                ]),
            ),
            (
                "Entries",
                counted(&[
                    (verdicts(|it| it.verified), "verified"),
                    (verdicts(|it| it.tampered), "tampered"),
                    (verdicts(|it| it.pending), "pending"),
                    (verdicts(|it| it.after_compromise), "after a compromise"),
                    (sum(|it| it.erased), "erased under order"),
                    (sum(|it| it.expired), "expired under order"),
                    (sum(|it| it.dropped), "dropped by their devices"),
                    (sum(|it| it.completeness.not_read), "not read, since an earlier audit read them"),
                ]),
            ),
            (
                "Findings",
                counted(&[
                    (sum(|it| it.findings.len() as u64), "open"),
                    (
                        sum(|it| it.findings.iter().filter(|finding| finding.detail.is_notice()).count() as u64),
                        "of those notices, which fail only --strict",
                    ),
                    (sum(|it| it.explained.len() as u64), "explained by an officer"),
                ]),
            ),
            (
                "Complete",
                counted(&[
                    (with_basis(Basis::Witnessed), "logs by the witnesses"),
                    (with_basis(Basis::Kept), "up to your last audit"),
                    (with_basis(Basis::Operator), "on the operator's word alone"),
                    (with_basis(Basis::None), "not shown to be"),
                    (sum(|it| has_gap(it).into()), "not, since entries are missing or altered"),
                ]),
            ),
        ];
        facts.extend(self.losses().map(|losses| ("Restore", losses)));
        facts
    }

    pub fn has_restore(&self) -> bool {
        self.devices.iter().flat_map(|device| &device.report.caveats).any(|caveat| caveat.kind() == "restored")
    }

    fn losses(&self) -> Option<String> {
        match self.lost_devices {
            Some(0) => None,
            Some(lost) => {
                Some(format!("it lost {lost} of the whole fleet's devices, by a witness, whose log has their ids"))
            }
            None => self
                .has_restore()
                .then(|| "it may have lost whole devices: name the witnesses with --witness to learn that".into()),
        }
    }

    fn subject(&self) -> String {
        let labelled = if self.labels.is_empty() { String::new() } else { format!(" labelled {}", self.labels) };
        let scope = if self.scope.is_empty() { String::new() } else { format!(" in the scope {}", self.scope) };
        let strictly = if self.strict { ", strictly" } else { "" };
        let more = if self.from_state > 0 {
            format!(", and {} more for the state file", self.from_state)
        } else {
            String::new()
        };
        format!("every device{labelled} that the backend lists{scope}{more}{strictly}")
    }

    /// The devices that are not clean, a line for each other that has a warning, and then the whole.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for device in self.devices.iter().filter(|device| device.status != 0) {
            lines.extend(report_lines(&device.report).into_iter().chain([String::new()]));
        }
        lines.extend(
            self.devices.iter().filter(|device| device.status == 0 && device.has_remarks()).map(Audited::warning),
        );
        lines.extend(self.failed.iter().map(|it| format!("FAILED     {} ({}): {}", it.name, it.device, it.why)));
        lines.extend(self.vanished_names.iter().map(|(id, name)| format!("VANISHED   {name} ({id}) {VANISHED}")));
        lines.extend(self.is_waiting.then(|| "The backend had not decided every entry when the wait ended.".into()));
        lines.extend(self.facts().into_iter().map(|(label, fact)| format!("{label:<11}{fact}")));
        lines.push(self.verdict().into());
        lines
    }
}

impl Audited {
    fn warning(&self) -> String {
        let Report { name, device, findings, explained, caveats, .. } = &self.report;
        let kinds =
            findings.iter().map(|finding| finding.detail.kind()).chain(caveats.iter().map(|caveat| caveat.kind()));
        let explained = explained.iter().map(|it| format!("{} (explained)", it.finding.detail.kind()));
        let kinds = BTreeSet::from_iter(kinds.map(String::from).chain(explained));
        format!("Warning    {name} ({device}): {}", Vec::from_iter(kinds).join(", "))
    }

    fn has_remarks(&self) -> bool {
        self.report.all_findings().next().is_some() || !self.report.caveats.is_empty()
    }
}

fn is_out_of_service(report: &Report) -> bool {
    let mut in_force = report.orders.iter().filter(|order| order.state == OrderState::InForce);
    in_force.any(|order| match order.service {
        Some(Service::Paused { until }) => until > now(),
        service => matches!(service, Some(Service::InStock | Service::Retired)),
    })
}

/// The first count, and each other that is not zero.
fn counted(counts: &[(u64, &str)]) -> String {
    let shown = counts.iter().enumerate().filter(|(place, (count, _))| *place == 0 || *count > 0);
    Vec::from_iter(shown.map(|(_, (count, what))| format!("{} {what}", grouped(*count)))).join(", ")
}
