//! What one device is to be: from the options, and from its row of a list.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sealtrail_api::labels::{Label, LabelChange, Labels};
use sealtrail_protocol::{Parameters, Registration};
use sealtrail_verifier::duty::heartbeat_in_words;

use super::list::Item;

#[derive(Clone)]
pub struct Unit {
    pub name: String,
    pub parameters: Parameters,
    pub heartbeat_seconds: u32,
    pub replaces: Option<String>,
    pub labels: Labels,
}

pub fn heartbeat_seconds(period: Duration) -> Result<u32> {
    let seconds = u32::try_from(period.as_secs()).ok().filter(|seconds| *seconds > 0 && period.subsec_nanos() == 0);
    seconds.context("a heartbeat is a whole number of seconds, from one second to a century")
}

impl Unit {
    /// A cell outranks the option of its column's name, and any other column is a label.
    pub fn with(&self, item: &Item) -> Result<Self> {
        let mut unit = Self { name: item.name.clone(), ..self.clone() };
        let mut keys = BTreeSet::new();
        for (heading, cell) in &item.cells {
            let key = key_of(heading);
            ensure!(keys.insert(key.clone()), "two columns are headed like {heading:?}");
            unit.set(&key, cell).with_context(|| format!("line {}, under {heading:?}: {cell:?}", item.line))?;
        }
        Ok(unit)
    }

    fn set(&mut self, key: &str, cell: &str) -> Result<()> {
        let parameters = &mut self.parameters;
        match key {
            "heartbeat" => self.heartbeat_seconds = heartbeat_seconds(humantime::parse_duration(cell)?)?,
            "scheme" => parameters.scheme = cell.to_lowercase().parse().map_err(|why| anyhow!("{why}"))?,
            "suite" => parameters.suite = cell.to_lowercase().parse().map_err(|why| anyhow!("{why}"))?,
            "shares" => parameters.shares = cell.parse()?,
            "epoch-length" => parameters.epoch_length = cell.parse()?,
            "index-limit" => parameters.index_limit = cell.parse()?,
            "replaces" => self.replaces = Some(cell.into()),
            _ if key.replace('-', "").starts_with("heartbeat") || key == "replace" => {
                bail!(
                    "head the column `heartbeat` or `replaces` for that option, or give it a heading that is unlike them"
                )
            }
            _ => {
                let label = Label::new(key, &Vec::from_iter(cell.split_whitespace()).join(" "));
                let change = label.map(|label| LabelChange { set: vec![label], remove: Vec::new() });
                self.labels = change.and_then(|change| change.apply(&self.labels)).map_err(anyhow::Error::msg)?;
            }
        }
        Ok(())
    }

    pub fn has_settings_of(&self, registration: &Registration) -> bool {
        self.heartbeat_seconds == registration.profile().heartbeat_seconds
            && self.parameters == *registration.record().parameters()
    }

    /// All but its name and its labels, in words.
    pub fn settings(&self) -> String {
        let Parameters { scheme, suite, shares, epoch_length, index_limit } = self.parameters;
        let heartbeat = heartbeat_in_words(self.heartbeat_seconds);
        let replacing = if self.replaces.is_some() { ", replacing a device" } else { "" };
        format!(
            "{scheme} with {suite}, {shares} shares, epochs of {epoch_length}, {index_limit} indexes, {heartbeat}{replacing}"
        )
    }
}

/// `Serial No.` becomes `serial-no`.
fn key_of(heading: &str) -> String {
    let heading = heading.to_lowercase();
    let words =
        heading.split(|it: char| it.is_whitespace() || it.is_ascii_punctuation()).filter(|word| !word.is_empty());
    Some(Vec::from_iter(words).join("-")).filter(|key| !key.is_empty()).unwrap_or(heading)
}
