//! Devices' labels, and choosing devices by them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

pub const MOST_LABELS: usize = 64;
const MOST_KEY_CHARACTERS: usize = 64;
const MOST_VALUE_CHARACTERS: usize = 256;

/// A device's labels: one value for each key.
pub type Labels = BTreeMap<String, String>;

/// `site=leeds`. Keys are in lower case, and both parts are trimmed and composed, so that what looks the same is the same.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Label {
    pub key: String,
    pub value: String,
}

impl Label {
    pub fn new(key: &str, value: &str) -> Result<Self, String> {
        let key = Self::key(key)?;
        let value = composed(value);
        if !(1..=MOST_VALUE_CHARACTERS).contains(&value.chars().count()) || value.contains(char::is_control) {
            return Err(format!("the label {key} needs a value of 1 to 256 characters, none of them a control"));
        }
        Ok(Self { key, value })
    }

    pub fn key(text: &str) -> Result<String, String> {
        let key = composed(&text.to_lowercase());
        let is_forbidden = |it: char| it.is_control() || it.is_whitespace() || "=,".contains(it);
        match (1..=MOST_KEY_CHARACTERS).contains(&key.chars().count()) && !key.contains(is_forbidden) {
            true => Ok(key),
            false => Err("a label's key is 1 to 64 characters, with no space, comma, `=` or control".into()),
        }
    }

    pub fn all_of(labels: &Labels) -> impl Iterator<Item = Self> {
        labels.iter().map(|(key, value)| Self { key: key.clone(), value: value.clone() })
    }
}

fn composed(text: &str) -> String {
    text.trim().replace('\u{a0}', " ").nfc().collect()
}

impl FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').ok_or("expected a label such as site=leeds")?;
        Self::new(key, value)
    }
}

impl TryFrom<String> for Label {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Label> for String {
    fn from(label: Label) -> Self {
        label.to_string()
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

/// Chooses the devices that have, for each of its keys, one of its values. An empty one chooses all.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selector(BTreeSet<Label>);

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn labels(&self) -> impl ExactSizeIterator<Item = &Label> {
        self.0.iter()
    }

    pub fn keys(&self) -> BTreeSet<&str> {
        self.0.iter().map(|label| &label.key[..]).collect()
    }

    pub fn chooses(&self, labels: &Labels) -> bool {
        Label::all_of(labels).filter(|label| self.0.contains(label)).count() == self.keys().len()
    }
}

impl FromIterator<Label> for Selector {
    fn from_iter<I: IntoIterator<Item = Label>>(labels: I) -> Self {
        Self(labels.into_iter().collect())
    }
}

/// As a query has it: commas between the labels, and a comma in a value doubled.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(|label| label.to_string().replace(',', ",,"))).join(","))
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains(char::is_control) {
            return Err("a label holds no control character".into());
        }
        text.replace(",,", "\0").split(',').map(|label| label.replace('\0', ",").parse()).collect()
    }
}

/// Labels to give a device, and to take from it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct LabelChange {
    /// Each as `site=leeds`. It takes the place of any other value of its key.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub set: Vec<Label>,
    /// Keys.
    pub remove: Vec<String>,
}

impl LabelChange {
    pub fn apply(&self, labels: &Labels) -> Result<Labels, String> {
        let mut changed = labels.clone();
        for key in &self.remove {
            changed.remove(&Label::key(key)?);
        }
        changed.extend(self.set.iter().map(|label| (label.key.clone(), label.value.clone())));
        if let Some(lost) = self.set.iter().find(|label| changed[&label.key] != label.value) {
            return Err(format!("a device has one value for the label {}, and two are given", lost.key));
        }
        if changed.len() > MOST_LABELS { Err(format!("a device may have {MOST_LABELS} labels")) } else { Ok(changed) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(text: &str) -> Labels {
        text.parse::<Selector>().unwrap().labels().map(|label| (label.key.clone(), label.value.clone())).collect()
    }

    #[test]
    fn a_selector_wants_every_key_and_any_of_a_keys_values() {
        let selector: Selector = "site=leeds,site=york,kind=pump".parse().unwrap();
        assert!(selector.chooses(&labels("site=york,kind=pump,ward=9")));
        for other in ["site=york", "site=hull,kind=pump", "site=York,kind=pump"] {
            assert!(!selector.chooses(&labels(other)), "{other}");
        }
        assert!(Selector::default().chooses(&Labels::new()));
    }

    #[test]
    fn what_looks_the_same_is_one_label_and_any_value_survives_a_query() {
        assert_eq!(" Site = Ko\u{308}ln\u{a0}1 ".parse::<Label>(), "site=Köln 1".parse());
        let selector = Selector::from_iter(["a=x,", "b=,y=z,,c=d", "c=1"].map(|text| text.parse().unwrap()));
        assert_eq!(selector.to_string().parse(), Ok(selector));
        for wrong in ["", "site", "=x", "site=", "a b=c", "a=b\n c", "a=b,", "a=b\0"] {
            assert!(wrong.parse::<Selector>().is_err(), "{wrong:?}");
        }
    }
}
