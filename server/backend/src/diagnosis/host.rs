//! The checks on the backend itself and its storage.

use std::io;

use bytesize::ByteSize;
use sealtrail_api::diagnosis::Check;

use super::{Area, Readings, in_words};
use crate::certificate::Certificate;
use crate::config::Config;
use crate::now;
use crate::state::State;
use crate::store::vitals::Vitals;

/// In milliseconds. Public authorities renew with a month to go.
const CERTIFICATE_NOTICE: i64 = 14 * 86_400_000;
const LONGEST_WAIT_FOR_A_VERDICT: i64 = 15 * 60_000;

#[derive(Clone, Copy)]
pub struct Disk {
    pub free: u64,
    pub size: u64,
}

impl Disk {
    /// `None` if the settings give no way to tell.
    pub fn of(config: &Config, vitals: &Vitals) -> io::Result<Option<Self>> {
        if let Some(capacity) = config.database_capacity {
            return Ok(Some(Self {
                free: capacity.as_u64().saturating_sub(vitals.bytes as u64),
                size: capacity.as_u64(),
            }));
        }
        let Some(folder) = &config.database_folder else { return Ok(None) };
        let blocks = rustix::fs::statvfs(folder)?;
        // As `df` does, it leaves out what is reserved for root.
        let used = blocks.f_blocks - blocks.f_bfree;
        Ok(Some(Self { free: blocks.f_bavail * blocks.f_frsize, size: (used + blocks.f_bavail) * blocks.f_frsize }))
    }
}

pub fn certificates(state: &State) -> Vec<Check> {
    let mut area = Area::new("certificates");
    let Some(expiry) = state.certificate.as_ref().and_then(|certificate| certificate.expiry()) else {
        return area.or_sound("The backend has none. If a proxy ends TLS, watch its certificate there.");
    };
    if let Some(Err(error)) = state.config.tls.as_ref().map(Certificate::load) {
        let summary = "The files of the backend's certificate cannot be used, so it would not start again.";
        area.fault_because(summary, "Put a certificate and its key there.", Some(format!("{error:#}")));
    }
    let left = expiry * 1000 - now();
    let summary = match left > 0 {
        true if left > 36_500 * 86_400_000 => "The backend's certificate does not expire.".into(),
        true => format!("The backend's certificate expires in {}.", in_words(left)),
        false => format!("The backend's certificate expired {} ago.", in_words(left)),
    };
    if left < CERTIFICATE_NOTICE {
        area.fault(&summary, "Replace its two files, and run `systemctl reload sealtrail-backend` or send it SIGHUP.");
    }
    area.or_sound(summary)
}

pub fn database(state: &State, Readings { vitals, backlog, write_fault, .. }: &Readings) -> Vec<Check> {
    let mut area = Area::new("database");
    if let Some(fault) = write_fault {
        area.fault(
            fault,
            "Make room on its disk, or point `database_url` at the primary. Frames wait at their gateways.",
        );
    }
    let settings = [
        (
            vitals.skips_fsync,
            "PostgreSQL does not wait for its disk, so a power cut loses acknowledged entries.",
            "Set `fsync = on`.",
        ),
        (
            vitals.ignores_standby,
            "Commits do not wait for the standby, so a failover loses acknowledged entries.",
            "Set `synchronous_commit = on`.",
        ),
        (
            vitals.fails_to_archive,
            "WAL archiving fails, so backups fall behind and the disk fills.",
            "See PostgreSQL's log.",
        ),
        (
            vitals.lets_us_rewrite,
            "The backend's database role can change entries.",
            "Connect as a role that `sealtrail migrate --backend-role` has set up.",
        ),
        (
            state.bucket.is_up() == Some(false),
            "The bucket does not answer, or is another ledger's.",
            "See the backend's log.",
        ),
    ];
    settings.into_iter().filter(|(is_so, ..)| *is_so).for_each(|(_, summary, advice)| area.fault(summary, advice));
    if let Some(wait) = backlog.oldest.map(|oldest| now() - oldest).filter(|wait| *wait > LONGEST_WAIT_FOR_A_VERDICT) {
        let summary = format!("{} entries wait for a verdict, the oldest for {}.", backlog.entries, in_words(wait));
        area.fault(summary, "See to the replicas first, and then to the backend's log.");
    }
    area.or_sound(format!("It takes writes, and holds {}.", ByteSize(vitals.bytes as u64)))
}

pub fn disk(readings: &Readings) -> Vec<Check> {
    const WATCH: &str =
        "Set `database_folder` if PostgreSQL runs on the backend's host, and otherwise `database_capacity`.";
    let mut area = Area::new("disk");
    let mut summary = String::new();
    match &readings.disk {
        Ok(Some(Disk { free, size })) => {
            summary = format!("The database has {} left of {}.", ByteSize(*free), ByteSize(*size));
            if *free < size / 10 {
                area.fault(&summary, "Grow the disk. A bucket or a retention policy slows its filling.");
            }
        }
        Ok(None) => area.fault("Nothing watches the database's disk.", WATCH),
        Err(error) => {
            area.fault_because("The setting `database_folder` cannot be used.", WATCH, Some(error.to_string()))
        }
    }
    area.or_sound(summary)
}

pub fn scrub(state: &State) -> Vec<Check> {
    let mut area = Area::new("scrub");
    let age = now() - state.damage.scrubbed_from().unwrap_or(state.started);
    let summary = match state.damage.scrubbed_from() {
        Some(_) => format!("Its last whole pass began {} ago.", in_words(age)),
        None => format!("It has ended no pass since the backend started, {} ago.", in_words(age)),
    };
    if age > state.config.scrub_max_age.as_millis() as i64 {
        area.fault(
            &summary,
            "Look for the job `scrub` in the backend's log. If the log is only large, raise `scrub_max_age`.",
        );
    }
    area.or_sound(summary)
}
