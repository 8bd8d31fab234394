//! Keeping the heads that an audit verified.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use sealtrail_comc_client::files;
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::caveat::Effect;
use sealtrail_verifier::head::{AlreadyRead, Basis, KeptHead, KeptHeads, SignedHead};
use sealtrail_verifier::{Caveat, Detail, Report, Trust};

use crate::settings::load_kept;

/// A first audit has no file yet.
pub fn load_or_start(path: &Path) -> Result<KeptHeads> {
    if path.symlink_metadata().is_ok() { load_kept(path) } else { Ok(KeptHeads::default()) }
}

/// What to keep of a finished check. `None` if its head was not borne out, so that the one before is demanded again.
/// `dropped` is the device's own count below the head's highest index.
pub fn to_keep(report: &Report, head: &SignedHead, trust: &Trust, audited: u64, dropped: u64) -> Option<KeptHead> {
    let is_about_the_present =
        |caveat: &&Caveat| matches!(caveat, Caveat::NoQuorum { .. } | Caveat::OldHead { .. } | Caveat::BackendWasAway);
    let stands_on_its_own =
        |caveat: &Caveat| caveat.effect() != Effect::Undecided && !matches!(caveat, Caveat::RetiredKey { .. });
    let is_settled = report.verdicts.pending + report.verdicts.after_compromise == 0
        && report.findings.iter().all(|it| it.detail.is_notice() || matches!(it.detail, Detail::Silent { .. }))
        && report.caveats.iter().filter(|caveat| !is_about_the_present(caveat)).all(stands_on_its_own);
    let notices = report.findings.iter().filter(|it| it.detail.is_notice());
    let notices = notices.filter(|notice| Some(notice.last_index) < head.holdings.highest_index()).copied().collect();
    let already_read = is_settled.then(|| AlreadyRead { trust: trust.fingerprint(), notices, dropped });
    (report.completeness.basis != Basis::None).then(|| KeptHead {
        head: head.clone(),
        name: report.name.clone(),
        audited,
        already_read,
    })
}

pub fn save(path: &Path, heads: impl IntoIterator<Item = KeptHead>) -> Result<()> {
    change(path, |kept| {
        for new in heads {
            if kept.devices.get(&new.head.device).is_none_or(|old| old.head.size() <= new.head.size()) {
                kept.devices.insert(new.head.device, new);
            }
        }
        Ok(())
    })
}

pub fn forget(path: &Path, devices: &[DeviceId]) -> Result<()> {
    let remove = |kept: &mut KeptHeads, id| {
        kept.devices.remove(id).with_context(|| format!("{} has no device {id}", path.display()))
    };
    change(path, |kept| devices.iter().try_for_each(|id| remove(kept, id).map(drop)))
}

/// Audits of other devices may share the file meanwhile, so it is read again under a lock on its folder.
fn change(path: &Path, edit: impl FnOnce(&mut KeptHeads) -> Result<()>) -> Result<()> {
    let folder = files::folder_of(path);
    let turn = File::open(folder).and_then(|turn| turn.lock().map(|()| turn));
    let _turn = turn.with_context(|| format!("cannot open {}", folder.display()))?;
    let mut kept = load_or_start(path)?;
    edit(&mut kept)?;
    Ok(files::replace(path, kept.to_json().as_bytes(), files::PUBLIC)?)
}
