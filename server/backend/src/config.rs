//! The settings of `sealtrail serve`: a TOML file, overridden by `SEALTRAIL_<SETTING>` variables.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use bytesize::ByteSize;
use sealtrail_client::witnesses::WitnessUrl;
use sealtrail_siem::SinkConfig;
use sealtrail_verifier::ledger::Cosigner;
use toml::{Table, Value};

use crate::sign_in::OidcConfig;

/// It holds the database's password, so it has no `Debug`.
pub struct Config {
    pub listen: SocketAddr,
    pub database_url: String,
    /// The schema's owner. With it, the backend migrates the schema when it starts.
    pub owner_database_url: Option<String>,
    pub trust: PathBuf,
    pub comcs: PathBuf,
    pub caller_key: PathBuf,
    pub ledger_key: PathBuf,
    pub export_key: PathBuf,
    pub seal_key: PathBuf,
    /// The certificate chain and its key, as PEM.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub requests_per_second: NonZeroU32,
    /// How long a finding of absence waits before it becomes an event.
    pub grace: Duration,
    /// The rest between two passes of the scrub.
    pub scrub_pause: Duration,
    /// A segment that is not full is closed once its oldest hot entry is this old.
    pub segment_age: Duration,
    /// After about this long a search gives what it has, and a cursor.
    pub search_time: Duration,
    /// How long the file of an export job can be fetched.
    pub export_life: Duration,
    pub bucket: Option<BucketConfig>,
    pub tsa_url: Option<String>,
    pub tsa_interval: Duration,
    pub witnesses: Vec<WitnessUrl>,
    pub cosigners: Vec<CosignerConfig>,
    pub cosign_interval: Duration,
    pub sinks: Vec<SinkConfig>,
    pub oidc: Option<OidcConfig>,
    pub feed_link: FeedLink,
    /// A folder on the file system that holds the database, if that is on this host.
    pub database_folder: Option<PathBuf>,
    /// The size to which the database may grow, if it is elsewhere.
    pub database_capacity: Option<ByteSize>,
    /// A scrub that is older than this is a fault.
    pub scrub_max_age: Duration,
    /// How many devices a restore has lost for good, so that those are no fault.
    pub lost_devices: u64,
    /// Each setting that is given, and where.
    pub origins: Vec<(String, Origin)>,
}

pub enum Origin {
    File,
    Variable,
    /// The file says something else.
    VariableOverFile,
}

/// What stands before `/api/v1` in the feed's `Link`.
pub struct FeedLink(pub String);

impl FromStr for FeedLink {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(match text {
            "path" => String::new(),
            // Not just `events`: the first release's client looks for `/api/v1` in it.
            "relative" => "../..".into(),
            url => {
                let url = sealtrail_client::net::http_url(url).ok().filter(|url| url.query().is_none());
                url.ok_or("it is `path`, `relative`, or the backend's URL as collectors see it")?
                    .to_string()
                    .trim_end_matches('/')
                    .into()
            }
        }))
    }
}

/// A C2SP witness, written as its verifier key, a space, and its submission prefix.
pub struct CosignerConfig {
    pub key: Cosigner,
    pub url: WitnessUrl,
}

impl FromStr for CosignerConfig {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, url) = text.split_once(char::is_whitespace).ok_or("expected a verifier key, a space, and a URL")?;
        Ok(Self { key: key.parse()?, url: url.parse()? })
    }
}

/// An S3-compatible store. It holds a secret key, so it has no `Debug`.
pub struct BucketConfig {
    pub name: String,
    pub prefix: String,
    pub endpoint: Option<String>,
    pub region: String,
    pub access_key: String,
    pub secret_key: String,
    /// A block moves there once its last entry is this old.
    pub after: Duration,
}

impl BucketConfig {
    fn read(settings: &mut Settings) -> anyhow::Result<Option<Self>> {
        let [url, endpoint, region, access_key, secret_key] =
            ["bucket", "bucket_endpoint", "bucket_region", "bucket_access_key", "bucket_secret_key"]
                .map(|name| settings.text(name).map(|text| text.map(|text| text.trim().to_owned())));
        let after = settings.duration("bucket_after", "30d")?;
        let Some(url) = url? else { return Ok(None) };
        let place = url.strip_prefix("s3://").map(|place| place.split_once('/').unwrap_or((place, "")));
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let (name, prefix) = place
            .filter(|(name, _)| is_name(name))
            .context("the setting `bucket` is s3://NAME, or s3://NAME/PREFIX")?;
        let endpoint = endpoint?;
        if let Some(Err(why)) = endpoint.as_deref().map(sealtrail_client::net::http_url) {
            bail!("the setting `bucket_endpoint`: {why}");
        }
        Ok(Some(Self {
            name: name.into(),
            prefix: prefix.into(),
            endpoint,
            region: region?.unwrap_or_else(|| "us-east-1".into()),
            access_key: required("bucket_access_key", access_key?)?,
            secret_key: required("bucket_secret_key", secret_key?)?,
            after,
        }))
    }
}

/// Hands out each setting once, so that what is left at the end is unknown.
struct Settings {
    table: Table,
    /// A relative path in the file is relative to the file.
    folder: PathBuf,
    origins: Vec<(String, Origin)>,
}

impl Settings {
    fn variable(name: &str) -> Option<String> {
        std::env::var(format!("SEALTRAIL_{}", name.to_uppercase())).ok().filter(|value| !value.is_empty())
    }

    fn text(&mut self, name: &str) -> anyhow::Result<Option<String>> {
        let in_file = match self.table.remove(name) {
            None => None,
            Some(Value::String(text)) => Some(text),
            Some(value @ (Value::Integer(_) | Value::Boolean(_))) => Some(value.to_string()),
            Some(value) => bail!("the setting `{name}` cannot be a {}", value.type_str()),
        };
        let variable = Self::variable(name);
        let origin = match (&variable, &in_file) {
            (Some(variable), Some(in_file)) if variable != in_file => Some(Origin::VariableOverFile),
            (Some(_), _) => Some(Origin::Variable),
            (None, in_file) => in_file.as_ref().map(|_| Origin::File),
        };
        self.origins.extend(origin.map(|origin| (name.into(), origin)));
        Ok(variable.or(in_file))
    }

    fn parsed<T: FromStr<Err: std::fmt::Display>>(&mut self, name: &str, default: &str) -> anyhow::Result<T> {
        let text = self.text(name)?.unwrap_or_else(|| default.into());
        text.trim().parse().map_err(|error| anyhow!("the setting `{name}` cannot be {text:?}: {error}"))
    }

    /// An array of text, or text with commas between. No error quotes an item, which may be a URL with a secret.
    fn list<T: FromStr<Err: std::fmt::Display>>(&mut self, name: &str) -> anyhow::Result<Vec<T>> {
        if let Some(Value::Array(items)) = self.table.get(name) {
            let items: Option<Vec<_>> = items.iter().map(Value::as_str).collect();
            let joined = items.with_context(|| format!("the setting `{name}` must list text in quotes"))?.join(",");
            self.table.insert(name.into(), joined.into());
        }
        let text = self.text(name)?.unwrap_or_default();
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let parse = |(number, item): (u32, &str)| {
            item.parse().map_err(|why| anyhow!("the setting `{name}`, item {number}: {why}"))
        };
        (1..).zip(items).map(parse).collect()
    }

    fn duration(&mut self, name: &str, default: &str) -> anyhow::Result<Duration> {
        self.parsed::<humantime::Duration>(name, default).map(Into::into)
    }

    fn path(&mut self, name: &str) -> anyhow::Result<Option<PathBuf>> {
        // So that a variable which names the very same file counts as no override.
        if let Some(Value::String(path)) = self.table.get_mut(name)
            && let Some(same) = Self::variable(name).filter(|variable| Path::new(variable) == self.folder.join(&path))
        {
            *path = same;
        }
        let folder = if Self::variable(name).is_some() { PathBuf::new() } else { self.folder.clone() };
        Ok(self.text(name)?.map(|path| folder.join(path)))
    }
}

fn required<T>(name: &str, value: Option<T>) -> anyhow::Result<T> {
    value.with_context(|| {
        format!("the setting `{name}` is missing: put it in the file or in SEALTRAIL_{}", name.to_uppercase())
    })
}

impl Config {
    /// `plain_http` allows listening beyond loopback without TLS.
    pub fn load(file: Option<&Path>, plain_http: bool) -> anyhow::Result<Self> {
        let table =
            file.map(|file| read(file).with_context(|| format!("cannot use {}", file.display()))).transpose()?;
        let folder = file.and_then(Path::parent).unwrap_or(Path::new("")).into();
        let mut settings = Settings { table: table.unwrap_or_default(), folder, origins: Vec::new() };
        let [trust, comcs, caller_key, ledger_key, export_key, seal_key] =
            ["trust", "comcs", "caller_key", "ledger_key", "export_key", "seal_key"]
                .map(|name| required(name, settings.path(name)?));
        let listen = settings.parsed("listen", "127.0.0.1:8440");
        let tls = (settings.path("tls_certificate")?, settings.path("tls_key")?);
        let database_url = settings.text("database_url")?;
        let owner_database_url = settings.text("owner_database_url")?;
        let requests_per_second = settings.parsed("requests_per_second", "2000")?;
        let tsa_url = settings.text("tsa_url")?;
        let witnesses = settings.list("witnesses");
        let cosigners = settings.list("cosigners");
        let bucket = BucketConfig::read(&mut settings);
        let feed_link = settings.parsed("feed_link", "path");
        let lost_devices = settings.parsed("lost_devices", "0");
        let scrub_max_age = settings.duration("scrub_max_age", "7d");
        let database_folder = settings.path("database_folder")?;
        let database_capacity = settings.parsed::<ByteSize>("database_capacity", "0");
        let [grace, scrub_pause, tsa_interval, cosign_interval, segment_age, search_time, export_life] = [
            ("grace", "30s"),
            ("scrub_pause", "10s"),
            ("tsa_interval", "1h"),
            ("cosign_interval", "1m"),
            ("segment_age", "24h"),
            ("search_time", "5s"),
            ("export_life", "24h"),
        ]
        .map(|(name, default)| settings.duration(name, default));
        let tables = ["sinks", "oidc"].into_iter().filter(|name| settings.table.contains_key(*name));
        settings.origins.extend(tables.map(|name| (name.into(), Origin::File)));
        let sinks = settings.table.remove("sinks").map(Value::try_into).transpose();
        let oidc = settings.table.remove("oidc").map(|table| read_oidc(table, &settings.folder)).transpose();
        // A misspelt setting is named as that, and not as the one that it leaves missing.
        if let Some(unknown) = settings.table.keys().next() {
            bail!("there is no setting `{unknown}`");
        }
        let sinks: Vec<SinkConfig> =
            sinks.map_err(|error| anyhow!("the setting `sinks`: {}", error.message()))?.unwrap_or_default();
        let config = Self {
            listen: listen?,
            database_url: required("database_url", database_url)?,
            owner_database_url,
            trust: trust?,
            comcs: comcs?,
            caller_key: caller_key?,
            ledger_key: ledger_key?,
            export_key: export_key?,
            seal_key: seal_key?,
            tls: match tls {
                (None, None) => None,
                (certificate, key) => Some((required("tls_certificate", certificate)?, required("tls_key", key)?)),
            },
            requests_per_second,
            grace: grace?,
            scrub_pause: scrub_pause?,
            segment_age: segment_age?,
            search_time: search_time?,
            export_life: export_life?,
            bucket: bucket?,
            tsa_url,
            tsa_interval: tsa_interval?,
            witnesses: witnesses?,
            cosigners: cosigners?,
            cosign_interval: cosign_interval?,
            sinks: sinks.into_iter().map(|sink| sink.relative_to(&settings.folder)).collect(),
            oidc: oidc.context("the setting `oidc`")?,
            feed_link: feed_link?,
            database_folder,
            database_capacity: Some(database_capacity?).filter(|size| size.as_u64() > 0),
            scrub_max_age: scrub_max_age?,
            lost_devices: lost_devices?,
            origins: settings.origins,
        };

        sealtrail_siem::sink::validate_all(&config.sinks)?;
        ensure!(
            config.listen.ip().is_loopback() || config.tls.is_some() || plain_http,
            "the setting `listen` is beyond loopback, and tokens would travel in the clear: set `tls_certificate` and \
             `tls_key`, or pass --allow-plain-http behind a proxy that ends TLS"
        );
        Ok(config)
    }

    /// It logs no value, since any may be a secret. What it does not name has its default.
    pub fn log_origins(&self, file: Option<&Path>) {
        let file = file.unwrap_or(Path::new("")).display();
        for (setting, origin) in &self.origins {
            let variable = format!("SEALTRAIL_{}", setting.to_uppercase());
            match origin {
                Origin::File => tracing::info!(setting, "set by {file}"),
                Origin::Variable => tracing::info!(setting, "set by the variable {variable}"),
                Origin::VariableOverFile => tracing::warn!(setting, "the variable {variable} overrides {file}"),
            }
        }
    }
}

fn read_oidc(table: Value, folder: &Path) -> anyhow::Result<OidcConfig> {
    table.try_into::<OidcConfig>().map_err(|error| anyhow!("{}", error.message()))?.checked(folder)
}

fn read(file: &Path) -> anyhow::Result<Table> {
    let text = std::fs::read_to_string(file)?;
    let text = text.trim_start_matches('\u{feff}');
    // The parser's own message quotes the line, which may hold a password.
    text.parse().map_err(|error: toml::de::Error| {
        let line = error.span().map_or(1, |span| text.as_bytes()[..span.start].split(|byte| *byte == b'\n').count());
        anyhow!("line {line}: {}", error.message())
    })
}
