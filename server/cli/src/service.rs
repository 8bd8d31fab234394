//! `sealtrail service` and `retire`. With an officer's key each change is an order, which alone quiets `audit`.

use anyhow::{Context, Result, bail, ensure};
use sealtrail_api::devices::ServiceChange;
use sealtrail_client::text::{count, printable};
use sealtrail_client::{Client, ClientArgs};
use sealtrail_verifier::Trust;
use sealtrail_verifier::duty::{Service, heartbeat_in_words};
use sealtrail_verifier::order::{Action, Audited};
use serde::de::IgnoredAny;

use crate::check::orders;
use crate::devices::{LabelFilter, Listed};
use crate::officer::{self, Officer, OfficerArgs};
use crate::provision::heartbeat_seconds;
use crate::resolve::Resolver;
use crate::search::moment;
use crate::settings::{TrustArg, now, short_text};
use crate::terminal;

#[derive(clap::Args)]
pub struct Common {
    /// The device's name or id
    #[arg(required_unless_present = "labels", conflicts_with = "labels")]
    name: Option<String>,
    #[command(flatten)]
    labels: LabelFilter,
    /// Why. If it is signed every later audit shows it, and it can never be erased
    #[arg(long, value_name = "TEXT", value_parser = short_text, default_value = "No reason was given")]
    reason: String,
    #[command(flatten)]
    officer: OfficerArgs,
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(clap::Subcommand)]
pub enum ServiceCommand {
    /// Put devices in service, or back in it. One that is then never heard from is a finding
    Start(Common),
    /// Stop waiting for devices for a time
    Pause {
        /// Such as 3d, 2026-03-01 or "2026-03-01 14:30" in UTC
        #[arg(long, value_name = "TIME", value_parser = coming_moment)]
        until: u64,
        #[command(flatten)]
        common: Common,
    },
    /// Put devices back in stock, where they owe no heartbeat until `service start`
    Stock(Common),
    /// Change the heartbeat that is expected. It does not change how often a device sends one
    Heartbeat {
        /// Such as 10m, or none
        #[arg(long, value_name = "DURATION", value_parser = period)]
        every: u32,
        #[command(flatten)]
        common: Common,
    },
}

fn coming_moment(text: &str) -> Result<u64, String> {
    let time = match humantime::parse_duration(text) {
        Ok(span) => now().saturating_add(span.as_millis().try_into().unwrap_or(u64::MAX)),
        Err(_) => moment(text, now()).map_err(|_| "expected a time such as 3d, 2026-03-01 or \"2026-03-01 14:30\"")?,
    };
    Some(time).filter(|time| *time > now()).ok_or_else(|| "that time has passed".into())
}

fn period(text: &str) -> Result<u32> {
    if text.eq_ignore_ascii_case("none") { Ok(0) } else { heartbeat_seconds(humantime::parse_duration(text)?) }
}

#[derive(Clone, Copy)]
enum Change {
    Service(Service),
    Heartbeat(u32),
}

pub fn run(command: &ServiceCommand) -> Result<()> {
    match command {
        ServiceCommand::Start(common) => apply(common, Change::Service(Service::InService)),
        ServiceCommand::Pause { until, common } => apply(common, Change::Service(Service::Paused { until: *until })),
        ServiceCommand::Stock(common) => apply(common, Change::Service(Service::InStock)),
        ServiceCommand::Heartbeat { every, common } => apply(common, Change::Heartbeat(*every)),
    }
}

pub fn retire(common: &Common) -> Result<()> {
    apply(common, Change::Service(Service::Retired))?;
    terminal::say("If somebody else may hold it, declare it compromised too.");
    Ok(())
}

fn apply(common: &Common, change: Change) -> Result<()> {
    let client = common.client.connect()?.idempotent();
    let trust = common.trust.load_if_named()?;
    let signer = common.officer.has_key().then(|| Signer::new(common, &client)).transpose()?;
    let resolver = Resolver { client: &client, trust: trust.as_ref() };
    let devices = match &common.name {
        Some(name) => vec![resolver.find(name)?],
        None => in_use(resolver.labelled(&common.labels)?)?,
    };
    let mut failed = 0;
    for device in &devices {
        let done = match &signer {
            Some(signer) => signer.order(&client, device, change, &common.reason),
            None => ask(&client, device, change, &common.reason),
        };
        match done {
            Ok(()) => terminal::say(printable(format!("{} ({}) {change}.", device.name(), device.id()))),
            Err(error) if devices.len() == 1 => return Err(error),
            Err(error) => {
                terminal::say(printable(format!("FAILED {} ({}): {error:#}", device.name(), device.id())));
                failed += 1;
            }
        }
    }
    if failed > 0 {
        bail!("that did not work for {}", count(failed, "device"));
    }
    let needs_no_order =
        matches!(change, Change::Service(Service::Retired)) && trust.is_none_or(|it| it.officers.is_empty());
    if signer.is_none() && !needs_no_order {
        terminal::say("No officer has signed that, so it binds the backend and not `audit`: give --officer-key.");
    }
    Ok(())
}

/// A label must not bring back what was scrapped, so those are passed over.
fn in_use(histories: Vec<Vec<Listed>>) -> Result<Vec<Listed>> {
    let latest = histories.into_iter().filter_map(|mut history| history.pop());
    let (in_use, ended): (Vec<_>, Vec<_>) =
        latest.partition(|it| it.view.retired.is_none() && it.view.state != "closed");
    if !ended.is_empty() {
        terminal::say(format_args!(
            "Passed over {}, retired or closed. Name one to change it.",
            count(ended.len() as u64, "device")
        ));
    }
    ensure!(!in_use.is_empty(), "no device with those labels is in use");
    Ok(in_use)
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Service(service) => write!(f, "is {service}"),
            Self::Heartbeat(seconds) => write!(f, "owes {}", heartbeat_in_words(*seconds)),
        }
    }
}

fn ask(client: &Client, device: &Listed, change: Change, reason: &str) -> Result<()> {
    let asked = ServiceChange { reason: reason.into(), ..ServiceChange::default() };
    let (route, asked) = match change {
        // The first release's backend has only this route.
        Change::Service(Service::Retired) if device.view.service.is_none() => ("retirement", asked),
        Change::Service(service) => ("service", ServiceChange { service: Some(service), ..asked }),
        Change::Heartbeat(seconds) => ("service", ServiceChange { heartbeat_seconds: Some(seconds), ..asked }),
    };
    client.post::<IgnoredAny>(&device.path(route), &asked)?;
    Ok(())
}

struct Signer {
    officer: Officer,
    trust: Trust,
    audited: Audited,
}

impl Signer {
    fn new(common: &Common, client: &Client) -> Result<Self> {
        let trust = common.trust.load().context("an officer's key needs the trust file")?;
        Ok(Self { officer: common.officer.open(&trust)?, audited: officer::latest(client, &trust)?, trust })
    }

    /// Where that stands already it signs nothing, which would start the wait for a heartbeat anew.
    fn order(&self, client: &Client, device: &Listed, change: Change, reason: &str) -> Result<()> {
        let ordered = orders::judged(client, &self.trust, device)?.duty();
        let view = &device.view;
        let (action, stands) = match change {
            Change::Service(service) => {
                let both = [ordered.service.map(|it| it.value), view.service.map(|it| it.state)];
                (Action::Service(service), both == [Some(service); 2])
            }
            Change::Heartbeat(seconds) => {
                let expected = ordered.heartbeat_seconds(device.registration.profile().heartbeat_seconds);
                (Action::Heartbeat(seconds), [expected, view.heartbeat_seconds] == [seconds; 2])
            }
        };
        if !stands {
            officer::place(client, device, &self.officer.sign(device, action, self.audited, reason))?;
        }
        Ok(())
    }
}
