//! `sealtrail cat`.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, StdoutLock, Write};

use anyhow::Result;
use sealtrail_client::text::printable;
use sealtrail_protocol::content::Joined;
use sealtrail_verifier::log_check::Checked;
use sealtrail_verifier::{Report, Verdict};

use super::log::{Checker, Depth};
use super::{BRIEF_WAIT_MS, Evidence, Leniency, worst};
use crate::devices::Listed;
use crate::resolve::Resolver;
use crate::settings::load_kept;
use crate::terminal;

#[derive(clap::Args)]
pub struct CatArgs {
    /// The device's name or id. The lines of the devices that it replaced come first
    name: String,
    /// Print only the lines whose source starts so, such as /var/log/auth.log. The whole log is still checked
    #[arg(long, value_name = "START")]
    source: Option<String>,
    #[command(flatten)]
    leniency: Leniency,
    #[command(flatten)]
    evidence: Evidence,
}

pub fn cat(args: &CatArgs) -> Result<u8> {
    let inputs = args.evidence.open(load_kept, args.leniency.allow_unwitnessed)?;
    let history = Resolver { client: &inputs.client, trust: Some(&inputs.trust) }.history(&args.name)?;
    let mut checker = Checker::new(&inputs, &args.name, &history, Depth::WholeLog, BRIEF_WAIT_MS)?;
    let mut lines = Lines::new(args.source.clone());
    checker.shows_progress = !lines.is_terminal;

    let mut statuses = Vec::new();
    for device in &history {
        let report = match forked(&checker, device)? {
            Some(report) => report,
            None => {
                let (report, _) = checker.check(device, |checked| lines.print(checked))?;
                lines.finish()?;
                if report.is_forked() {
                    terminal::say("Rely on none of the lines printed: a fork came to light only as they were read.");
                }
                report
            }
        };
        explain(&report);
        statuses.push(report.exit_status(false));
    }
    Ok(worst(statuses))
}

/// The report, if a fork leaves no line to print. The backend's counts only say whether it is worth looking first.
fn forked(checker: &Checker, device: &Listed) -> Result<Option<Report>> {
    let has_one_key = !device.registration.record().parameters().scheme.is_forward_secure();
    let report = (has_one_key && device.view.verdicts.after_compromise > 0).then(|| checker.check(device, |_| Ok(())));
    Ok(report.transpose()?.map(|(report, _)| report).filter(Report::is_forked))
}

/// Says on standard error what the lines alone do not show.
fn explain(report: &Report) {
    for finding in &report.findings {
        terminal::say(format_args!("{}: {}", finding.detail.kind(), finding.summary()));
    }
    for explained in &report.explained {
        terminal::say(printable(format!("{}: {}", explained.finding.detail.kind(), explained.summary())));
    }
    for caveat in &report.caveats {
        terminal::say(printable(format!("{}: {}", caveat.kind(), caveat.summary())));
    }
    let verdicts = report.verdicts;
    for (count, verdict) in [(verdicts.pending, "pending"), (verdicts.after_compromise, "after_compromise")] {
        if count > 0 {
            terminal::say(format_args!("{verdict}: {count} left out."));
        }
    }
    for (count, fate) in [(report.erased, "erased"), (report.expired, "expired")] {
        if count > 0 {
            terminal::say(format_args!("{fate}: {count} left out, under orders that `sealtrail audit` shows."));
        }
    }
    if report.dropped > 0 {
        terminal::say(format_args!("dropped: {}, by the device's own count.", report.dropped));
    }
    if let Some(covered) = report.under_checkpoint {
        terminal::say(format_args!("Your checkpoint covers {covered} of {} entries.", verdicts.total()));
    }
}

/// Standard output. When its reader goes away the check goes on, so that the status still speaks for the whole log.
struct Lines {
    out: Option<BufWriter<StdoutLock<'static>>>,
    is_terminal: bool,
    /// The e of the last line.
    last: Option<[u8; 32]>,
    source: Option<String>,
    /// The messages whose last parts are still to come, by their first indexes.
    begun: BTreeMap<u32, Joined>,
}

impl Lines {
    fn new(source: Option<String>) -> Self {
        let out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        Self { out: Some(out), is_terminal: io::stdout().is_terminal(), last: None, source, begun: BTreeMap::new() }
    }

    fn print(&mut self, checked: &Checked) -> io::Result<()> {
        let Some(message) = checked.entry.and_then(|entry| entry.message()) else { return Ok(()) };
        if self.source.as_ref().is_some_and(|start| !message.source.is_some_and(|source| source.starts_with(start))) {
            return Ok(());
        }
        // One entry under two values of s is still one line.
        if checked.verdict != Verdict::Verified || self.last.replace(checked.claim.e) == Some(checked.claim.e) {
            return Ok(());
        }
        let Some(part) = message.part else { return self.print_line(message.text) };
        let mut joined = self.begun.remove(&part.first_index).unwrap_or_default();
        joined.add(&message);
        if joined.has_ended {
            return self.print_joined(part.first_index, &joined);
        }
        self.begun.insert(part.first_index, joined);
        Ok(())
    }

    fn print_joined(&mut self, first_index: u32, joined: &Joined) -> io::Result<()> {
        if !joined.is_whole() {
            terminal::say(format_args!(
                "incomplete: the message from index {first_index} is printed without some parts."
            ));
        }
        self.print_line(&joined.text)
    }

    fn print_line(&mut self, text: &[u8]) -> io::Result<()> {
        let escaped = self.is_terminal.then(|| printable(text));
        let line = escaped.as_ref().map_or(text, String::as_bytes);
        self.write(|out| out.write_all(line).and_then(|()| out.write_all(b"\n")))
    }

    /// Ends one device's log.
    fn finish(&mut self) -> io::Result<()> {
        std::mem::take(&mut self.begun).iter().try_for_each(|(first, joined)| self.print_joined(*first, joined))?;
        self.write(Write::flush)
    }

    fn write(&mut self, write: impl FnOnce(&mut BufWriter<StdoutLock<'static>>) -> io::Result<()>) -> io::Result<()> {
        match self.out.as_mut().map_or(Ok(()), write) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                self.out = None;
                Ok(())
            }
            written => written,
        }
    }
}
