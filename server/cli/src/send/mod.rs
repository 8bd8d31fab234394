//! `sealtrail send`: uploads a stream of frames in bounded memory.

mod input;
mod report;
mod rescue;

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, bail};
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use input::Input;
pub use report::Report;
use rescue::Rescue;
use sealtrail_client::ingest::refused_frames;
use sealtrail_client::text::count;
use sealtrail_client::{Client, ClientArgs, Error};

/// However short the patience, one upload may take this long.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, clap::Args)]
pub struct SendArgs {
    /// A file of frames, as `sealtrail sign` or a device writes them [default: standard input]
    pub stream: Option<PathBuf>,
    /// How long to keep trying while the backend is away
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    pub retry_for: Duration,
    /// The folder in which to save a pipe's frames if the backend does not take them
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub save_in: PathBuf,
    #[command(flatten)]
    pub client: ClientArgs,
}

/// Runs the command. Its counts go to standard output.
pub fn run(args: &SendArgs) -> anyhow::Result<()> {
    let stream = match args.stream.as_deref().filter(|path| *path != Path::new("-")) {
        Some(path) => File::open(path).with_context(|| format!("cannot open {}", path.display()))?,
        None if io::stdin().is_terminal() => bail!("no frames to send: name a file, or pipe in `sealtrail sign`"),
        None => File::from(io::stdin().as_fd().try_clone_to_owned()?),
    };
    let length = Some(stream.metadata()?).filter(|file| file.is_file()).map(|file| file.len());
    let stop = Arc::new(AtomicBool::new(false));
    if length.is_none() {
        // The first signal lets a pipe's frames be sent or saved. A second ends the process.
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_default(signal, stop.clone())?;
            signal_hook::flag::register(signal, stop.clone())?;
        }
        // A hang-up is the signer's to answer. If it ends, so does our input.
        signal_hook::flag::register(SIGHUP, Arc::default())?;
    }
    let (report, outcome) = upload(args, stream, length, &stop);
    if outcome.is_ok() || report.accepted + report.duplicates > 0 {
        _ = writeln!(io::stdout(), "{report}");
    }
    outcome
}

/// Uploads a stream. `length` is that of a file, and `None` for a pipe, whose frames exist nowhere else: those that
/// the backend does not take are saved.
pub fn upload(
    args: &SendArgs,
    stream: impl Read + Send + 'static,
    length: Option<u64>,
    stop: &Arc<AtomicBool>,
) -> (Report, anyhow::Result<()>) {
    let timeout = args.retry_for.max(SHORTEST_TIMEOUT);
    let client = args.client.connect();
    let mut upload = Upload {
        client: client.map(|client| client.with_patience(args.retry_for).with_timeout(timeout).until(stop.clone())),
        input: Input::read(stream),
        rescue: length.is_none().then(|| Rescue::new(&args.save_in)),
        report: Report::default(),
        progress: progress(length),
    };
    let drained = upload.drain(stop);
    upload.progress.finish_and_clear();
    let outcome = upload.conclude(drained);
    (upload.report, outcome)
}

struct Upload {
    /// An error once we have given up on the backend.
    client: Result<Client, Error>,
    input: Input,
    rescue: Option<Rescue>,
    report: Report,
    progress: ProgressBar,
}

impl Upload {
    fn drain(&mut self, stop: &AtomicBool) -> anyhow::Result<()> {
        while self.input.ended.is_none() && (self.client.is_ok() || self.rescue.is_some()) {
            let batch = self.input.next(stop);
            self.report.bytes_read += batch.bytes_read;
            self.report.whole += batch.frames.whole;
            self.report.damaged += batch.frames.damaged;
            let untaken = self.offer(batch.frames.body);
            if let Some(rescue) = &mut self.rescue {
                self.progress.suspend(|| rescue.save(&untaken))?;
            }
            self.progress.set_position(self.report.bytes_read);
            self.progress.set_message(count(self.report.accepted + self.report.duplicates, "frame"));
        }
        Ok(())
    }

    /// Returns the frames that the backend did not take.
    fn offer(&mut self, body: Vec<u8>) -> Vec<u8> {
        let Some(client) = self.client.as_ref().ok().filter(|_| !body.is_empty()) else { return body };
        match client.post_frames(&body) {
            Ok(reply) => {
                let refused = refused_frames(&reply, &body);
                self.report.add(reply);
                refused
            }
            Err(error) => {
                self.client = Err(error);
                body
            }
        }
    }

    fn conclude(&self, drained: anyhow::Result<()>) -> anyhow::Result<()> {
        let mut faults = Vec::new();
        faults.extend(self.client.as_ref().err().map(Error::to_string));
        faults.extend((self.report.refused > 0).then(|| self.report.explain_refusals()));
        match &self.input.ended {
            Some(Err(error)) => faults.push(format!("the input was not read to its end: {error}")),
            Some(Ok(())) if self.report.whole == 0 && self.report.bytes_read > 0 => faults.push(format!(
                "the input holds no whole frame in its {} ({}). `send` takes the output of `sealtrail sign` or of \
                 a device, unchanged",
                count(self.report.bytes_read, "byte"),
                count(self.report.damaged, "damaged frame"),
            )),
            _ => {}
        }
        match (drained, self.rescue.as_ref().map(Rescue::path)) {
            (Err(error), _) => faults.push(format!("{error:#}. Frames from the pipe are lost")),
            (Ok(()), Some(Some(path))) => faults.push(format!(
                "The frames not taken are saved. Once that is put right, run: sealtrail send {}",
                path.display()
            )),
            (Ok(()), None) if self.client.is_err() || self.report.refused > 0 => {
                faults.push("Once that is put right, send the file again: repeated frames change nothing".into());
            }
            _ => {}
        }
        if faults.is_empty() { Ok(()) } else { bail!(faults.join("\n")) }
    }
}

/// Drawn only when standard error is a terminal.
fn progress(length: Option<u64>) -> ProgressBar {
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length), "Sending {wide_bar} {bytes}/{total_bytes}, {msg}, {eta} left"),
        None => (ProgressBar::no_length(), "Sending {spinner} {bytes}, {msg}"),
    };
    bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
    bar.set_message(count(0, "frame"));
    bar.enable_steady_tick(Duration::from_millis(250));
    bar
}
