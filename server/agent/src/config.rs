//! The agent's settings, from a TOML file and from options, which outrank it.

use std::fmt::Display;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, de::Error};

pub const DEFAULT_PATH: &str = "/etc/sealtrail/agent.toml";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub key: Option<PathBuf>,
    pub spool: Option<PathBuf>,
    #[serde(default, deserialize_with = "parsed")]
    pub spool_limit: Option<ByteSize>,
    #[serde(default, deserialize_with = "parsed")]
    pub keep_delivered: Option<humantime::Duration>,
    #[serde(default, deserialize_with = "parsed")]
    pub heartbeat: Option<humantime::Duration>,
    pub metrics: Option<SocketAddr>,
    pub url: Option<String>,
    pub token_file: Option<PathBuf>,
    pub ca: Option<PathBuf>,
    #[serde(default, rename = "file")]
    pub files: Vec<FileConfig>,
    pub journal: Option<JournalConfig>,
    pub syslog: Option<SyslogConfig>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileConfig {
    pub path: String,
    pub rotated_in: Option<PathBuf>,
    pub encoding: Option<String>,
    pub severity: Option<String>,
    pub severity_pattern: Option<String>,
    pub time_pattern: Option<String>,
    pub time_format: Option<String>,
    pub starts: Option<String>,
    pub continues: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JournalConfig {
    pub directory: Option<PathBuf>,
    #[serde(default)]
    pub units: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SyslogConfig {
    pub socket: PathBuf,
}

fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(deserializer: D) -> Result<Option<T>, D::Error> {
    String::deserialize(deserializer)?.trim().parse().map(Some).map_err(D::Error::custom)
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        // The error's own text would quote the line, which may be a token put there by mistake.
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            anyhow::anyhow!("{}, line {line}: {}", path.display(), error.message())
        })?;
        config.take_paths_from(path.parent().unwrap_or(Path::new("")));
        Ok(config)
    }

    fn take_paths_from(&mut self, folder: &Path) {
        for file in self.files.iter_mut().filter(|file| !file.path.is_empty()) {
            let folder = glob::Pattern::escape(&folder.to_string_lossy());
            file.path = Path::new(&folder).join(&file.path).to_string_lossy().into_owned();
        }
        let paths = [&mut self.key, &mut self.spool, &mut self.token_file, &mut self.ca]
            .into_iter()
            .chain(self.files.iter_mut().map(|file| &mut file.rotated_in))
            .chain(self.journal.as_mut().map(|journal| &mut journal.directory))
            .flatten()
            .chain(self.syslog.as_mut().map(|syslog| &mut syslog.socket));
        paths.for_each(|path| *path = folder.join(&path));
    }
}
