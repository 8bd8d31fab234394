//! An audit of many devices as one page to print. It has no script, and loads nothing.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sealtrail_bundle::lines::order_line;
use sealtrail_bundle::text::{grouped, html as escaped};
use sealtrail_comc_client::files;

use super::summary::{Audited, Summary, VANISHED};

const START: &str = include_str!("page.html");
const TITLE: &str = "<title>Sealtrail audit</title>";

/// Removes an earlier audit's page, so that one which fails cannot leave it saying "Clean".
pub fn make_way(path: &Path) -> Result<()> {
    ensure!(files::folder_of(path).is_dir(), "cannot write {}: there is no such folder", path.display());
    if refuse_another_file(path)? {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    Ok(())
}

pub fn write(path: &Path, summary: &Summary) -> Result<()> {
    refuse_another_file(path)?;
    Ok(files::replace(path, html(summary).as_bytes(), files::PUBLIC)?)
}

/// True if an audit's page is there.
fn refuse_another_file(path: &Path) -> Result<bool> {
    if !path.exists() {
        return Ok(false);
    }
    let is_ours = fs::read_to_string(path).is_ok_and(|text| text.contains(TITLE));
    ensure!(is_ours, "{} exists, and is no audit's page: give --report another file", path.display());
    Ok(true)
}

fn html(summary: &Summary) -> String {
    let facts =
        summary.facts().into_iter().map(|(label, fact)| format!("<tr><th>{label}</th><td>{}</td></tr>\n", text(&fact)));
    let facts = String::from_iter(facts);

    let mut rows = String::new();
    rows.extend(
        summary
            .vanished_names
            .iter()
            .map(|(id, name)| row(name, &id.to_string(), "Vanished", "", &[format!("It {VANISHED}.")])),
    );
    rows.extend(
        summary
            .failed
            .iter()
            .map(|it| row(&it.name, &it.device.to_string(), "Not audited", "", std::slice::from_ref(&it.why))),
    );
    for status in [1, 3, 0] {
        rows.extend(summary.devices.iter().filter(|device| device.status == status).map(audited));
    }

    let heading = "<tr><th>Device</th><th>Result</th><th>Verified</th><th>Findings, warnings and orders</th></tr>";
    let verdict = summary.verdict();
    format!(
        "{START}<p class=\"verdict\">{verdict}</p>\n<table>\n{facts}</table>\n<h2>Devices, the worst first</h2>\n\
         <table>\n<thead>{heading}</thead>\n{rows}</table>\n"
    )
}

fn audited(Audited { status, report }: &Audited) -> String {
    let findings = report.findings.iter().map(|finding| format!("{}: {}", finding.detail.kind(), finding.summary()));
    let findings =
        findings.chain(report.explained.iter().map(|it| format!("{}: {}", it.finding.detail.kind(), it.summary())));
    let caveats = report.caveats.iter().map(|caveat| caveat.summary());
    let tainted = report.verdicts.after_compromise;
    let tainted = (tainted > 0).then(|| format!("After a compromise: {}.", grouped(tainted)));
    let remarks: Vec<_> = findings.chain(tainted).chain(caveats).chain(report.orders.iter().map(order_line)).collect();
    let result = match status {
        0 => "Clean",
        1 => "Findings",
        _ => "Undecided",
    };
    let verified = grouped(report.verdicts.verified + report.completeness.not_read);
    row(&report.name, &report.device.to_string(), result, &verified, &remarks)
}

fn row(name: &str, id: &str, result: &str, verified: &str, remarks: &[String]) -> String {
    let remarks = Vec::from_iter(remarks.iter().map(|remark| text(remark))).join("<br>");
    format!(
        "<tr><td>{}<br><code>{id}</code></td><td>{result}</td><td>{verified}</td><td>{remarks}</td></tr>\n",
        text(name)
    )
}

fn text(text: &str) -> String {
    format!("<bdi>{}</bdi>", escaped(text))
}
