//! The one place that decides verdicts: entries, ComC answers and a trust file go in; verdicts and findings come out.
//!
//! It does no I/O and reads no clock. The backend, `audit` and the offline `verify` all call it.
#![forbid(unsafe_code)]

pub mod caveat;
mod claims;
pub mod compromise;
pub mod continuity;
pub mod duty;
pub mod false_answer;
pub mod finding;
pub mod head;
pub mod judge;
pub mod ledger;
pub mod log_check;
pub mod order;
mod pulse;
mod report;
pub mod segment;
pub mod standing;
pub mod text;
pub mod trust;

pub use caveat::Caveat;
pub use claims::claims;
pub use compromise::{Declaration, Declarations};
pub use false_answer::FalseAnswer;
pub use finding::{Detail, Finding, Verdict};
pub use judge::{Comcs, Decision, Judge, Judgement, Offline, Reply};
pub use log_check::LogCheck;
pub use pulse::Present;
pub use report::{Explained, Report, UnsignedExplanation};
pub use segment::Segment;
pub use standing::{KeyRole, Standing};
pub use trust::{Mode, Trust, TrustError, TrustedComc, TrustedWitness};
