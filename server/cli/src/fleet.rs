//! `sealtrail devices` and `label`. They show the backend's word, which only `audit` checks.

use anyhow::Result;
use sealtrail_api::devices::{DeviceState, DeviceView};

use sealtrail_api::labels::{Label, LabelChange, Labels};
use sealtrail_bundle::text::{grouped, time};
use sealtrail_client::ClientArgs;

use crate::devices::{self, LabelFilter};

use crate::report::{print_json, print_lines, print_table};
use crate::resolve::Resolver;
use crate::settings::TrustArg;

#[derive(clap::Args)]
pub struct DevicesArgs {
    /// A part of the name in either case, or the start of the id
    text: Option<String>,
    #[command(flatten)]
    labels: LabelFilter,
    /// compromised, findings, silent, predecessor_at_fault, pending, paused, in_stock, new, ok, closed or retired
    #[arg(long)]
    state: Option<DeviceState>,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    client: ClientArgs,
}

pub fn devices(args: &DevicesArgs) -> Result<()> {
    let filters = [
        args.text.clone().map(|text| ("search", text)),
        args.state.map(|state| ("state", state.to_string())),
        args.labels.parameter(),
    ];
    let listed = devices::all(&args.client.connect()?, &Vec::from_iter(filters.into_iter().flatten()))?;
    let views: Vec<_> = listed.into_iter().map(|device| device.view).collect();
    if args.json {
        return print_json(&views);
    }
    let row = |view: DeviceView| {
        let last_heard = view.last_heard.map_or("never".into(), |at| time(at.max(0) as u64));
        let labels = Vec::from_iter(label_lines(&view.labels)).join(" ");
        [
            view.id,
            view.state,
            view.service.map(|service| service.state.to_string()).unwrap_or_default(),
            last_heard,
            grouped(view.verdicts.verified),
            view.open_findings.to_string(),
            view.name,
            labels,
        ]
    };
    print_table(
        ["ID", "STATE", "SERVICE", "LAST HEARD", "VERIFIED", "FINDINGS", "NAME", "LABELS"],
        views.into_iter().map(row),
    )
}

#[derive(clap::Args)]
pub struct LabelArgs {
    /// The device's name or id. Its predecessors and successors have the same labels
    name: String,
    /// Labels to give it, such as site=leeds
    #[arg(value_name = "KEY=VALUE")]
    set: Vec<Label>,
    /// A label to take from it
    #[arg(long, value_name = "KEY", value_parser = Label::key)]
    remove: Vec<String>,
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
}

/// Prints the labels that the device then has.
pub fn label(args: &LabelArgs) -> Result<()> {
    let client = args.client.connect()?.idempotent();
    let trust = args.trust.load_if_named()?;
    let device = Resolver { client: &client, trust: trust.as_ref() }.find(&args.name)?;
    let view: DeviceView = match args.set.is_empty() && args.remove.is_empty() {
        true => device.view,
        false => {
            client.post(&device.path("labels"), &LabelChange { set: args.set.clone(), remove: args.remove.clone() })?
        }
    };
    print_lines(label_lines(&view.labels));
    Ok(())
}

fn label_lines(labels: &Labels) -> impl Iterator<Item = String> {
    Label::all_of(labels).map(String::from)
}
