//! How the ComCs of a trust file stand.

use std::collections::BTreeSet;
use std::thread;

use anyhow::{Result, ensure};
use clap::Args;
use sealtrail_comc_client::{Error, Status};
use sealtrail_verifier::TrustedComc;
use serde_json::{Value, json};

use super::{Access, print};
use crate::trust::shown;

#[derive(Debug, Args)]
pub struct StatusArgs {
    #[command(flatten)]
    access: Access,
    #[arg(long)]
    json: bool,
}

type Row<'a> = (&'a TrustedComc, Result<Status, Error>);

pub fn run(args: &StatusArgs) -> Result<()> {
    let (trust, directory, caller) = &args.access.load()?;
    let rows: Vec<Row> = thread::scope(|threads| {
        let in_service = trust.comcs.iter().filter(|comc| !comc.retired);
        let asked: Vec<_> = in_service
            .map(|comc| threads.spawn(move || (comc, directory.client(comc, caller).and_then(|c| c.status()))))
            .collect();
        asked.into_iter().map(|asked| asked.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    let shares: BTreeSet<u8> = trust.comcs.iter().map(|comc| comc.share).collect();
    let warnings: Vec<_> = shares.iter().flat_map(|share| warnings(&rows, *share)).collect();
    if args.json {
        let comcs: Vec<_> = rows.iter().map(as_json).collect();
        print(&json!({"version": 1, "comcs": comcs, "warnings": warnings}).to_string())?;
    } else {
        let lines = rows.iter().map(as_text).chain(warnings.iter().map(|warning| format!("warning: {warning}")));
        print(&lines.collect::<Vec<_>>().join("\n"))?;
    }
    for share in shares {
        ensure!(answering(&rows, share).next().is_some(), "no ComC answers for share {share}");
    }
    Ok(())
}

fn answering<'a>(rows: &'a [Row], share: u8) -> impl Iterator<Item = (&'a TrustedComc, &'a Status)> {
    rows.iter()
        .filter(move |(comc, _)| comc.share == share)
        .filter_map(|(comc, status)| Some((*comc, status.as_ref().ok()?)))
}

fn warnings(rows: &[Row], share: u8) -> Vec<String> {
    let mut warnings = Vec::new();
    let most = answering(rows, share).map(|(_, status)| status.devices).max().unwrap_or(0);
    for (comc, status) in answering(rows, share) {
        let mut warn = |what: String| warnings.push(format!("ComC {}: {what}", shown(&comc.name)));
        status.warning.iter().for_each(|warning| warn(warning.clone()));
        if status.devices < most {
            warn(format!("it has {} of its share's {most} devices; a handover brings it the rest", status.devices));
        }
        if status.mode != comc.mode {
            warn(format!("it says that it is {}, and the trust file says {}", status.mode, comc.mode));
        }
    }
    if answering(rows, share).count() == 1 {
        warnings.push(format!("share {share} is down to one replica: if that is lost, so is the share; add another"));
    }
    warnings
}

fn as_text((comc, status): &Row) -> String {
    match status {
        Ok(Status { mode, period, periods_left, devices, .. }) => format!(
            "ComC {} (share {}): {mode}, devices {devices}, period {period}, {periods_left} to come",
            shown(&comc.name),
            comc.share
        ),
        Err(error) => error.to_string(),
    }
}

fn as_json((comc, status): &Row) -> Value {
    let standing = status.as_ref().ok().map(|status| {
        let Status { mode, period, periods_left, devices, provisioner, .. } = status;
        json!({
            "mode": mode, "period": period, "periods_left": periods_left, "devices": devices, "provisioner": provisioner
        })
    });
    let error = status.as_ref().err().map(|error| error.cause.to_string());
    json!({"name": comc.name, "share": comc.share, "identity": comc.identity, "status": standing, "error": error})
}
