//! Printing results. A reader that has gone away is no error.

use std::io::{self, Write};

use sealtrail_bundle::lines::{as_json, as_text, report_lines};
use sealtrail_verifier::Report;
use sealtrail_verifier::text::printable;
use serde::Serialize;
use tabwriter::TabWriter;

use crate::terminal;

pub fn print_report(report: &Report) {
    print_lines(report_lines(report));
}

pub fn print_lines(lines: impl IntoIterator<Item = impl AsRef<str>>) {
    _ = io::stdout().write_all(as_text(lines).as_bytes());
}

pub fn print_table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> anyhow::Result<()> {
    terminal::print(table(heading, rows)?)
}

/// In columns under a heading.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> anyhow::Result<String> {
    let mut table = TabWriter::new(Vec::new());
    writeln!(table, "{}", heading.join("\t"))?;
    for row in rows {
        writeln!(table, "{}", row.map(printable).join("\t"))?;
    }
    table.flush()?;
    Ok(String::from_utf8(table.into_inner()?)?)
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    terminal::print(as_json(value) + "\n")
}
