//! The command line, and the threads that it starts.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use sealtrail_client::ClientArgs;
use sealtrail_client::backoff::pause;
use sealtrail_spool::log;
use sealtrail_spool::upload::Uploader;
use sealtrail_spool::{SMALLEST_LIMIT, Spool};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::intake::Intake;
use crate::link::{Link, mqtt::Mqtt, serial::Serial, tcp::Tcp, udp::Udp};

const SUMMARY_PERIOD: Duration = Duration::from_secs(60);
/// How long a stopping gateway lets the uploader empty the spool.
const LAST_UPLOAD: Duration = Duration::from_secs(2);

// Links are parsed after clap, whose errors would quote a password that somebody put in a URL.
#[derive(Debug, Clone, clap::Args)]
pub struct GatewayArgs {
    /// A serial port, such as /dev/ttyACM0. Options: baud=115200, acks=off
    #[arg(long, value_name = "PATH[,OPTION...]")]
    pub serial: Vec<String>,
    /// An address to listen on, such as 0.0.0.0:7878. Options: connections=500, acks=off; for TLS, cert=FILE and
    /// key=FILE, with ca=FILE and crl=FILE for the devices' certificates
    #[arg(long, value_name = "ADDRESS[,OPTION...]")]
    pub tcp: Vec<String>,
    /// An address on which to take datagrams, such as 0.0.0.0:7878. It needs link-key-file=FILE or acks=untagged
    #[arg(long, value_name = "ADDRESS,OPTION")]
    pub udp: Vec<String>,
    /// A broker, such as mqtts://broker:8883. Options: topic=sealtrail/+, user=NAME, password-file=FILE, ca=FILE,
    /// cert=FILE, key=FILE, client-id=ID, acks=off
    #[arg(long, value_name = "URL[,OPTION...]")]
    pub mqtt: Vec<String>,
    /// The broker of a ChirpStack 4, for datagrams over LoRaWAN. Options: those of --mqtt, f-port=83,
    /// link-key-file=FILE
    #[arg(long, value_name = "URL[,OPTION...]")]
    pub chirpstack: Vec<String>,
    /// The folder in which frames wait for the backend. It must outlive a reboot
    #[arg(long, value_name = "DIR", env = "SEALTRAIL_SPOOL", default_value = "sealtrail-spool")]
    pub spool: PathBuf,
    /// The most that the spool holds. When it is full, the gateway takes and acknowledges nothing more
    #[arg(long, value_name = "SIZE", default_value = "1GiB")]
    pub spool_limit: ByteSize,
    /// Keep delivered frames for this long, such as 3d, and send them again if a restore of the database loses any
    #[arg(long, value_name = "DURATION", env = "SEALTRAIL_KEEP_DELIVERED", default_value = "0s", value_parser = humantime::parse_duration)]
    pub keep_delivered: Duration,
    /// How often to offer the backend again the frames that it refused
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = humantime::parse_duration)]
    pub retry_refused: Duration,
    #[command(flatten)]
    pub client: ClientArgs,
}

/// Runs until SIGINT or SIGTERM. Only a wrong setting, a spool in use or an address in use is an error: everything
/// else is logged and tried again.
pub fn run(args: &GatewayArgs) -> anyhow::Result<()> {
    ensure!(
        [&args.serial, &args.tcp, &args.udp, &args.mqtt, &args.chirpstack].iter().any(|specs| !specs.is_empty()),
        "the gateway has nothing to listen to: give --serial, --tcp, --udp, --mqtt or --chirpstack, each as often as you like"
    );
    ensure!(args.spool_limit >= SMALLEST_LIMIT, "--spool-limit must be at least {SMALLEST_LIMIT}");
    let client = args.client.connect()?;
    let spool = Spool::open(&args.spool, args.spool_limit.as_u64(), args.keep_delivered);
    let spool = Arc::new(spool.with_context(|| format!("cannot use the spool {}", args.spool.display()))?);
    let links = links(args, &spool)?;
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let hangup = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGHUP, hangup.clone())?;
    log::info("spool", format_args!("{}, {spool}", args.spool.display()));

    let links_ended = Arc::new(AtomicBool::new(false));
    let uploader = Uploader::new(&client, spool.clone(), args.retry_refused, links_ended.clone());
    let uploader = thread::spawn(move || uploader.run());
    let intake = Intake::new(&spool, &stop);
    let all_ran = serve(&links, &intake, &hangup, || uploader.is_finished());

    links_ended.store(true, Ordering::Relaxed);
    let start = Instant::now();
    while !uploader.is_finished() && start.elapsed() < LAST_UPLOAD {
        thread::sleep(Duration::from_millis(20));
    }
    log::info("gateway", format_args!("stopped; {intake}"));
    ensure!(all_ran, "a part of the gateway failed; the spool is intact");
    Ok(())
}

fn links(args: &GatewayArgs, spool: &Spool) -> anyhow::Result<Vec<Box<dyn Link>>> {
    let mut links: Vec<Box<dyn Link>> = Vec::new();
    for spec in &args.serial {
        links.push(Box::new(Serial::parse(spec).context("--serial")?));
    }
    for spec in &args.tcp {
        links.push(Box::new(Tcp::bind(spec).context("--tcp")?));
    }
    for spec in &args.udp {
        links.push(Box::new(Udp::bind(spec).context("--udp")?));
    }
    let plain = args.mqtt.iter().map(|spec| ("--mqtt", Mqtt::parse(spec, spool)));
    let lorawan = args.chirpstack.iter().map(|spec| ("--chirpstack", Mqtt::parse_chirpstack(spec, spool)));
    let mut sessions = Vec::new();
    for (flag, mqtt) in plain.chain(lorawan) {
        let mqtt = mqtt.context(flag)?;
        ensure!(!sessions.contains(&mqtt.session()), "{flag}: give a broker once, with a topic= for each filter");
        sessions.push(mqtt.session());
        links.push(Box::new(mqtt));
    }
    Ok(links)
}

/// Runs the links until the stop. If a thread ends before it, stops the rest and returns false, so that a service
/// manager restarts a gateway that would otherwise run on half dead.
fn serve(links: &[Box<dyn Link>], intake: &Intake, hangup: &AtomicBool, uploader_ended: impl Fn() -> bool) -> bool {
    thread::scope(|scope| {
        let threads: Vec<_> = links.iter().map(|link| scope.spawn(|| link.run(intake))).collect();
        let mut told_at = Instant::now();
        let mut told = intake.to_string();
        while pause(Duration::from_secs(1), intake.stop) {
            if uploader_ended() || threads.iter().any(|thread| thread.is_finished()) {
                return intake.stop.swap(true, Ordering::Relaxed);
            }
            if hangup.swap(false, Ordering::Relaxed) {
                links.iter().for_each(|link| link.reload());
            }
            if told_at.elapsed() >= SUMMARY_PERIOD && told != intake.to_string() {
                (told_at, told) = (Instant::now(), intake.to_string());
                log::info("gateway", &told);
            }
        }
        true
    })
}
