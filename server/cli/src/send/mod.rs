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
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use input::Input;
pub use report::Report;
use rescue::Rescue;
use sealtrail_client::backoff::Backoff;
use sealtrail_client::ingest::refused_frames;
use sealtrail_client::text::count;
use sealtrail_client::{Client, ClientArgs, Error};

/// However short the patience, one upload may take this long.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest time between tries, once a pipe's frames are being saved.
const LONGEST_DELAY: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, clap::Args)]
pub struct SendArgs {
    /// A file of frames, as `sealtrail sign` or a device writes them [default: standard input]
    pub stream: Option<PathBuf>,
    /// How long to wait while the backend is away. After that a file is given up, and a pipe is saved until it is back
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
        outage: None,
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
    /// An error if its settings are wrong.
    client: Result<Client, Error>,
    outage: Option<Outage>,
    input: Input,
    rescue: Option<Rescue>,
    report: Report,
    progress: ProgressBar,
}

/// The backend has taken nothing for longer than we wait.
struct Outage {
    error: Error,
    backoff: Backoff,
    next_try: Instant,
}

impl Upload {
    fn failure(&self) -> Option<&Error> {
        self.client.as_ref().err().or(self.outage.as_ref().map(|outage| &outage.error))
    }

    fn drain(&mut self, stop: &AtomicBool) -> anyhow::Result<()> {
        while self.input.ended.is_none() && (self.failure().is_none() || self.rescue.is_some()) {
            let batch = self.input.next(stop);
            self.report.bytes_read += batch.bytes_read;
            self.report.whole += batch.frames.whole;
            self.report.damaged += batch.frames.damaged;
            self.offer_or_save(batch.frames.body)?;
            let is_last_chance = matches!(self.input.ended, Some(Ok(())));
            if self.outage.as_ref().is_some_and(|outage| is_last_chance || Instant::now() >= outage.next_try) {
                self.catch_up()?;
            }
            self.progress.set_position(self.report.bytes_read);
            self.progress.set_message(count(self.report.accepted + self.report.duplicates, "frame"));
        }
        Ok(())
    }

    fn offer_or_save(&mut self, body: Vec<u8>) -> anyhow::Result<()> {
        let untaken = self.offer(body);
        self.rescue.as_mut().map_or(Ok(()), |rescue| self.progress.suspend(|| rescue.save(&untaken)))
    }

    /// If the backend is back, uploads what was saved. What it does not take this time goes to a new file.
    fn catch_up(&mut self) -> anyhow::Result<()> {
        let (Ok(client), Some(outage), Some(rescue)) = (&self.client, &mut self.outage, &mut self.rescue) else {
            return Ok(());
        };
        let mut saved = rescue.read()?;
        let first = saved.next_batch()?.unwrap_or_default();
        let reply = match client.with_patience(Duration::ZERO).post_frames(&first) {
            Ok(reply) => reply,
            Err(error) => {
                let delay = outage.backoff.delay().max(error.retry_after().unwrap_or_default());
                (outage.error, outage.next_try) = (error, Instant::now() + delay.min(LONGEST_DELAY * 6));
                return Ok(());
            }
        };
        rescue.start_anew();
        rescue.save(&refused_frames(&reply, &first))?;
        self.outage = None;
        self.report.forget_refusals();
        self.report.add(reply);
        while let Some(body) = saved.next_batch()? {
            self.offer_or_save(body)?;
        }
        // A crash before this leaves frames in two files, and the backend stores them once.
        self.progress.suspend(|| saved.remove())
    }

    /// Returns the frames that the backend did not take.
    fn offer(&mut self, body: Vec<u8>) -> Vec<u8> {
        let Some(client) = self.client.as_ref().ok().filter(|_| !body.is_empty() && self.outage.is_none()) else {
            return body;
        };
        match client.post_frames(&body) {
            Ok(reply) => {
                let refused = refused_frames(&reply, &body);
                self.report.add(reply);
                refused
            }
            Err(error) => {
                let mut backoff = Backoff::up_to(LONGEST_DELAY);
                self.outage = Some(Outage { error, next_try: Instant::now() + backoff.delay(), backoff });
                body
            }
        }
    }

    fn conclude(&self, drained: anyhow::Result<()>) -> anyhow::Result<()> {
        let mut faults = Vec::new();
        faults.extend(self.failure().map(Error::to_string));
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
            (Ok(()), None) if self.failure().is_some() || self.report.refused > 0 => {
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
