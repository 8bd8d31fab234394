//! A payload's fields in formats that have no nesting, and the few that say who did what.

use std::collections::BTreeMap;
use std::net::IpAddr;

use sealtrail_api::event::{Entry, Verdict};
use sealtrail_api::fields::{Fields, as_text};

/// The values under each path, as text, by the name that `rename` gives the path. Where two paths get one name, the
/// later has a number after it.
pub fn flattened(fields: &Fields, rename: impl Fn(&str) -> String) -> BTreeMap<String, Vec<String>> {
    let mut by_path = BTreeMap::<_, Vec<_>>::new();
    for (path, value) in fields.leaves().into_iter().filter(|(_, value)| !value.is_null()) {
        by_path.entry(path).or_default().push(as_text(value));
    }
    let mut named = BTreeMap::new();
    for (path, values) in by_path {
        let name = rename(&path);
        let mut names = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}{number}")));
        named.insert(names.find(|name| !named.contains_key(name)).expect("the names never end"), values);
    }
    named
}

/// An event that follows the convention of `docs/events.md`.
pub struct Audit<'e> {
    pub actor: &'e str,
    pub action: &'e str,
    pub target: Option<&'e str>,
    pub has_succeeded: Option<bool>,
    pub reason: Option<&'e str>,
    pub address: Option<IpAddr>,
}

impl<'e> Audit<'e> {
    /// Only a verified entry can say that somebody did something.
    pub fn of(entry: &'e Entry) -> Option<Self> {
        let fields = entry.reading.fields.as_ref().filter(|_| entry.verdict == Verdict::Verified)?;
        let text = |name| fields.0.get(name)?.as_str().filter(|text| !text.is_empty());
        Some(Self {
            actor: text("actor")?,
            action: text("action")?,
            target: text("target"),
            has_succeeded: text("outcome").filter(|it| ["success", "failure"].contains(it)).map(|it| it == "success"),
            reason: text("reason"),
            address: text("address").and_then(|address| address.parse().ok()),
        })
    }
}
