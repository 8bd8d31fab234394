//! The command line.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use sealtrail_client::{ClientArgs, Secret};
use sealtrail_spool::SMALLEST_LIMIT;

use crate::config::{Config, DEFAULT_PATH, FileConfig, SyslogConfig};
use crate::run::Settings;
use crate::{enrol, follow, monitor};

const HEARTBEAT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct AgentArgs {
    #[command(subcommand)]
    action: Option<Action>,
    /// A TOML file of settings. Options outrank it, and add to its inputs
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The host's key file; it is locked, and changes as it signs
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// The folder for the agent's place in each input, and for frames that wait. It must outlive a reboot
    #[arg(long, value_name = "DIR")]
    spool: Option<PathBuf>,
    /// When this much waits for the backend, the agent reads no further [default: 1GiB]
    #[arg(long, value_name = "SIZE")]
    spool_limit: Option<ByteSize>,
    /// Keep delivered frames for this long, such as 3d, and send them again if a restore of the database loses any
    #[arg(long, value_name = "DURATION")]
    keep_delivered: Option<humantime::Duration>,
    #[command(flatten)]
    inputs: InputArgs,
    /// How often to sign a heartbeat [default: 1m]
    #[arg(long, value_name = "DURATION")]
    heartbeat: Option<humantime::Duration>,
    /// Serve Prometheus metrics on this address, such as 127.0.0.1:9464
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<SocketAddr>,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(clap::Args)]
pub(crate) struct InputArgs {
    /// Log files, such as '/var/log/app/*.log'. Quote a pattern, so that later files are found too
    #[arg(long = "file", value_name = "GLOB")]
    pub files: Vec<String>,
    /// In those files, join a line that matches this regular expression to the one before, such as '^\s'
    #[arg(long, value_name = "REGEX", requires = "files")]
    pub continues: Option<String>,
    /// Read systemd's journal
    #[arg(long)]
    pub journal: bool,
    /// Take syslog messages on a Unix datagram socket at this path
    #[arg(long, value_name = "SOCKET")]
    pub syslog: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say what the running agent is behind on. It exits with 1 if it is not running, or something is wrong
    Status {
        /// The agent's settings
        #[arg(long, value_name = "FILE", default_value = DEFAULT_PATH)]
        config: PathBuf,
        /// The agent's spool, in place of its settings
        #[arg(long, value_name = "DIR")]
        spool: Option<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Set this host up from the file that `sealtrail provision --agent-out` wrote, and start the service
    #[command(alias = "enroll")]
    Enrol(enrol::EnrolArgs),
}

/// Gives the exit status.
pub fn run(args: &AgentArgs) -> Result<u8> {
    match &args.action {
        Some(Action::Status { spool: Some(spool), json, .. }) => monitor::print_status(spool, *json),
        Some(Action::Status { config, json, .. }) => {
            let spool = Config::load(config).and_then(|config| config.spool.context("the settings name no spool"));
            monitor::print_status(&spool.context("give --config or --spool")?, *json)
        }
        Some(Action::Enrol(args)) => enrol::run(args).map(|()| 0),
        None => {
            sealtrail_client::log::start_log();
            crate::run::run(args.settings()?).map(|()| 0)
        }
    }
}

impl AgentArgs {
    fn settings(&self) -> Result<Settings> {
        let mut config = self.config.as_deref().map(Config::load).transpose()?.unwrap_or_default();
        let InputArgs { files, continues, journal, syslog } = &self.inputs;
        let file =
            |path: &String| FileConfig { path: path.clone(), continues: continues.clone(), ..Default::default() };
        config.files.extend(files.iter().map(file));
        let journal = config.journal.or(journal.then(Default::default));
        let syslog = syslog.clone().map(|socket| SyslogConfig { socket }).or(config.syslog);
        ensure!(
            !config.files.is_empty() || journal.is_some() || syslog.is_some(),
            "the agent has nothing to read: give --file, --journal or --syslog, or --config"
        );
        let key = self.key.clone().or(config.key).context("give --key, or `key` in the settings")?;
        let spool = self.spool.clone().or(config.spool).context("give --spool, or `spool` in the settings")?;
        let spool_limit = self.spool_limit.or(config.spool_limit).unwrap_or(ByteSize::gib(1));
        ensure!(spool_limit >= SMALLEST_LIMIT, "the spool's limit must be at least {SMALLEST_LIMIT}");
        let heartbeat = self.heartbeat.or(config.heartbeat).map_or(HEARTBEAT, Into::into);
        ensure!(!heartbeat.is_zero(), "the heartbeat must be longer than zero");

        [Some(&key), config.token_file.as_ref()].into_iter().flatten().for_each(|secret| follow::forbid(secret));
        let token = match &self.client.token {
            Some(token) => Some(token.clone()),
            None => config.token_file.as_deref().map(read_token).transpose()?,
        };
        let client =
            ClientArgs { url: self.client.url.clone().or(config.url), token, ca: self.client.ca.clone().or(config.ca) };
        Ok(Settings {
            key,
            spool,
            spool_limit: spool_limit.as_u64(),
            keep_delivered: self.keep_delivered.or(config.keep_delivered).map_or(Duration::ZERO, Into::into),
            heartbeat,
            metrics: self.metrics.or(config.metrics),
            client: client.connect()?,
            files: config.files,
            journal,
            syslog,
        })
    }
}

fn read_token(path: &Path) -> Result<Secret> {
    Secret::from_file(path).with_context(|| format!("cannot read the token in {}", path.display()))
}
