//! This process's Prometheus metrics.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Label = [(&'static str, String); 1];

pub struct Metrics {
    registry: Registry,
    frames: Family<Label, Counter>,
    verdicts: Family<Label, Counter>,
    responses: Family<Label, Counter>,
    job_failures: Family<Label, Counter>,
    scrub_passes: Family<Label, Counter>,
    pub verdict_delay: Histogram,
    pub pending: Gauge,
    pub ledger_size: Gauge,
    pub scrub_age: Gauge,
    pub migration_percent: Gauge,
    pub bucket_away: Gauge,
    pub open_findings: Family<Label, Gauge>,
    pub comc_up: Family<Label, Gauge>,
    pub comc_lacking: Family<Label, Gauge>,
    pub sink_up: Family<Label, Gauge>,
    pub sink_lag: Family<Label, Gauge>,
    pub database_bytes: Family<Label, Gauge>,
    pub faults: Family<Label, Gauge>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut m = Self {
            registry: Registry::with_prefix("sealtrail"),
            frames: Family::default(),
            verdicts: Family::default(),
            responses: Family::default(),
            job_failures: Family::default(),
            scrub_passes: Family::default(),
            verdict_delay: Histogram::new(exponential_buckets(0.005, 2.0, 16)),
            pending: Gauge::default(),
            ledger_size: Gauge::default(),
            scrub_age: Gauge::default(),
            migration_percent: Gauge::default(),
            bucket_away: Gauge::default(),
            open_findings: Family::default(),
            comc_up: Family::default(),
            comc_lacking: Family::default(),
            sink_up: Family::default(),
            sink_lag: Family::default(),
            database_bytes: Family::default(),
            faults: Family::default(),
        };
        m.registry.register("frames", "Frames received, by outcome", m.frames.clone());
        m.registry.register("verdicts", "Entries decided, by verdict", m.verdicts.clone());
        m.registry.register("responses", "HTTP responses, by status", m.responses.clone());
        m.registry.register("job_failures", "Failed steps of background jobs", m.job_failures.clone());
        m.registry.register("scrub_passes", "Whole passes of the scrub, by what it read", m.scrub_passes.clone());
        m.registry.register("verdict_delay_seconds", "The wait of each batch's oldest entry", m.verdict_delay.clone());
        m.registry.register("pending_entries", "Entries that wait for a verdict", m.pending.clone());
        m.registry.register("ledger_size", "Leaves in the ledger", m.ledger_size.clone());
        m.registry.register("scrub_age_seconds", "Since the scrub's last whole pass began", m.scrub_age.clone());
        m.registry.register("migration_percent", "How much of a migration is done", m.migration_percent.clone());
        m.registry.register("bucket_away", "Whether the object store is away, or the wrong one", m.bucket_away.clone());
        m.registry.register("open_findings", "Open findings, by kind", m.open_findings.clone());
        m.registry.register("comc_up", "Whether a ComC answered when it was last asked", m.comc_up.clone());
        m.registry.register(
            "comc_lacking_devices",
            "Registered devices that a ComC is known to lack",
            m.comc_lacking.clone(),
        );
        m.registry.register("sink_up", "Whether a sink delivers", m.sink_up.clone());
        m.registry.register(
            "sink_lag_positions",
            "Positions of the feed that a sink has not passed",
            m.sink_lag.clone(),
        );
        m.registry.register(
            "database_bytes",
            "The database, its disk, and what is free of that",
            m.database_bytes.clone(),
        );
        m.registry.register("faults", "What `sealtrail doctor` finds, by area", m.faults.clone());
        m
    }
}

impl Metrics {
    pub fn count_frames(&self, outcome: &str, count: u64) {
        self.frames.get_or_create(&[("outcome", outcome.into())]).inc_by(count);
    }

    pub fn count_verdicts(&self, verdict: &str, count: u64) {
        self.verdicts.get_or_create(&[("verdict", verdict.into())]).inc_by(count);
    }

    pub fn count_response(&self, status: u16) {
        self.responses.get_or_create(&[("status", status.to_string())]).inc();
    }

    pub fn count_job_failure(&self, job: &str) {
        self.job_failures.get_or_create(&[("job", job.into())]).inc();
    }

    pub fn count_scrub_pass(&self, over: &str) {
        self.scrub_passes.get_or_create(&[("over", over.into())]).inc();
    }

    pub fn render(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a String takes any text");
        text
    }
}
