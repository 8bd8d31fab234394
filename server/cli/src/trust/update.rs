//! Proposing, signing and following an update of the trust file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ed25519_dalek::SigningKey;
use sealtrail_comc_client::files;
use sealtrail_protocol::hash::short_hash;
use sealtrail_verifier::Trust;
use sealtrail_verifier::trust::TrustUpdate;
use serde_json::Value;

use super::{TrustFile, shown};
use crate::comc::print;
use crate::keygen::Kind;
use crate::terminal;

const LONGEST_SHOWN: usize = 200;

pub fn write(out: &Path, old: &Trust, new: &Trust) -> Result<()> {
    let update = TrustUpdate::new(old, new);
    ensure!(!update.is_followed_by(old), "the two files have the same keys and rules, so there is nothing to follow");
    files::write_json(out, &update)?;
    terminal::say(format_args!(
        "Wrote {}. The provisioner and the witnesses' owners sign it in turn, with `sealtrail trust sign`. Then whoever \
         keeps a trust file runs `sealtrail trust follow`.",
        out.display()
    ));
    Ok(())
}

fn read(path: &Path) -> Result<TrustUpdate> {
    Ok(files::read_versioned(path, "an update of a trust file")?)
}

pub fn sign(path: &Path, key_file: &Path, own: &Trust) -> Result<()> {
    let mut update = read(path)?;
    let text = files::read_text(key_file)?;
    let kind = if text.contains("-witness-key") { Kind::Witness } else { Kind::Provisioner };
    let key = files::read_key(key_file, kind.name()).context("it takes the provisioner's key or a witness's")?;
    update.sign(own, &SigningKey::from_bytes(&key)).with_context(|| format!("cannot sign {}", path.display()))?;
    print(&changes(own, &own.taking_over(&update.trust)))?;
    ensure!(terminal::agrees("Others will trust these changes on your word.")?, "it is not signed");
    files::write_json(path, &update)?;
    match update.follow(own) {
        Ok(_) => print("Signed. It can now be followed."),
        Err(lack) => print(&format!("Signed. It cannot be followed yet: {lack}.")),
    }
}

/// All of them or none.
pub fn follow(paths: &[PathBuf], file: &TrustFile) -> Result<()> {
    let updates = paths.iter().map(|path| read(path)).collect::<Result<Vec<_>>>()?;
    let mut changed = String::new();
    let trust = file.update(|trust| {
        let before = trust.clone();
        let followed = updates.iter().rposition(|update| update.is_followed_by(trust)).map_or(0, |last| last + 1);
        for (update, path) in updates.iter().zip(paths).skip(followed) {
            *trust = update.follow(trust).with_context(|| format!("cannot follow {}", path.display()))?;
        }
        changed = changes(&before, trust);
        Ok(())
    })?;
    print(&format!("{changed}Fingerprint {}", trust.fingerprint()))
}

/// Every value that differs, by its place in the file. `trust show` would leave some out.
fn changes(old: &Trust, new: &Trust) -> String {
    let [old, new] = [old, new].map(|trust| {
        let mut values = BTreeMap::new();
        flatten(String::new(), &serde_json::json!(trust), &mut values);
        values
    });
    let describe = |place: &String| match (old.get(place), new.get(place)) {
        (None, Some(new)) => Some(format!("+ {place}: {new}")),
        (Some(old), None) => Some(format!("- {place}: {old}")),
        (Some(old), Some(new)) if old != new => Some(format!("~ {place}: {old} becomes {new}")),
        _ => None,
    };
    BTreeSet::from_iter(old.keys().chain(new.keys()))
        .into_iter()
        .filter_map(describe)
        .map(|line| shown(&line) + "\n")
        .collect()
}

fn flatten(place: String, value: &Value, values: &mut BTreeMap<String, String>) {
    match value {
        Value::Array(items) => {
            (1..).zip(items).for_each(|(number, item)| flatten(format!("{place} {number}"), item, values))
        }
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(name, field)| flatten(format!("{place} {name}").trim_start().into(), field, values));
        }
        _ => {
            let mut text = value.to_string();
            if text.len() > LONGEST_SHOWN {
                text = format!("{text:.40}… (hash {})", hex::encode(short_hash("shown-value", &[text.as_bytes()])));
            }
            values.insert(place, text);
        }
    }
}
