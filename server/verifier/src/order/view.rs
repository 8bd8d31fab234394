//! An order as reports, the API and the feed show it.

use sealtrail_protocol::registration::PublicKey;
use serde::{Deserialize, Serialize};

use super::{Action, Filed, OrderId, Orders, Void};
use crate::duty::{Service, heartbeat_in_words};
use crate::finding::Finding;

/// A subject names no more findings than this.
const MOST_NAMED: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum OrderKind {
    Erase,
    Expire,
    Hold,
    Release,
    Explain,
    Withdraw,
    Service,
    Heartbeat,
}

impl std::fmt::Display for OrderKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(match self {
            Self::Erase => "erase",
            Self::Expire => "expire",
            Self::Hold => "hold",
            Self::Release => "release",
            Self::Explain => "explain",
            Self::Withdraw => "withdraw",
            Self::Service => "service",
            Self::Heartbeat => "heartbeat",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum OrderState {
    InForce,
    /// Some of what it covers is still there. Of an erasure, only a check of the log can tell.
    NotCarriedOut,
    /// A hold that has ended, or an explanation that was withdrawn.
    Released,
    /// A later expiry covers all that it did, or a later state or heartbeat has taken its place.
    Superseded,
    /// It covers nothing.
    Void,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct OrderView {
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub id: OrderId,
    pub kind: OrderKind,
    pub state: OrderState,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub void: Option<Void>,
    /// The leaf that holds the officer's signature.
    pub leaf: u64,
    /// By the officer's clock, in Unix milliseconds.
    pub time: u64,
    pub person: String,
    pub reason: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub officer: PublicKey,
    /// The size of the ledger that the officer audited. The order covers no later leaf.
    pub audited_size: u64,
    /// Of an erasure, as in `7,10-20`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub indexes: Option<String>,
    /// Of an expiry: the lowest index that stays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub below: Option<u32>,
    /// Of a release: the hold that it ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub hold: Option<OrderId>,
    /// Of an explanation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// Of a withdrawal: the explanation that it takes back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub explanation: Option<OrderId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<Service>,
    /// 0 for no heartbeat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heartbeat_seconds: Option<u32>,
    /// In a report: how many of its erased or expired entries this order accounts for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entries: Option<u64>,
}

impl OrderView {
    /// What it orders, in a few words.
    pub fn subject(&self) -> String {
        let subjects = [
            self.indexes.as_ref().map(|indexes| format!("erase the payloads at indexes {indexes}")),
            self.below.map(|below| format!("expire everything below index {below}")),
            self.hold.map(|hold| format!("release the hold {hold}")),
            self.explanation.map(|explanation| format!("withdraw the explanation {explanation}")),
            self.service.map(|service| format!("the device is {service}")),
            self.heartbeat_seconds.map(|seconds| format!("expect {}", heartbeat_in_words(seconds))),
        ];
        subjects.into_iter().flatten().next().unwrap_or_else(|| match self.kind {
            OrderKind::Hold => "legal hold".into(),
            OrderKind::Explain => self.explained(),
            _ => "erase payloads".into(),
        })
    }

    fn explained(&self) -> String {
        let mut named: Vec<_> = self.findings.iter().take(MOST_NAMED).map(Finding::in_brief).collect();
        named.extend(self.findings.get(MOST_NAMED).map(|_| format!("{} more", self.findings.len() - MOST_NAMED)));
        format!("explain {}", if named.is_empty() { "findings".into() } else { named.join(", ") })
    }

    /// What became of it, unless it is simply in force.
    pub fn fate(&self) -> Option<String> {
        Some(match self.state {
            OrderState::InForce => return None,
            OrderState::NotCarriedOut => "not carried out in full".into(),
            OrderState::Released if self.kind == OrderKind::Explain => "withdrawn".into(),
            OrderState::Superseded if self.service.is_some() || self.heartbeat_seconds.is_some() => {
                "replaced by a later order".into()
            }
            OrderState::Released => "released".into(),
            OrderState::Superseded => "superseded by a later expiry".into(),
            OrderState::Void => format!("void: {}", self.void?),
        })
    }
}

impl Orders {
    pub fn views(&self) -> Vec<OrderView> {
        self.all().iter().map(|filed| self.view(filed)).collect()
    }

    pub fn view(&self, filed: &Filed) -> OrderView {
        let order = &filed.order;
        let state = match &order.action {
            _ if self.is_superseded(filed) => OrderState::Superseded,
            _ if filed.void.is_some() => OrderState::Void,
            _ if filed.is_released => OrderState::Released,
            Action::Expire(expiry) if expiry.below > self.cut() => OrderState::NotCarriedOut,
            _ => OrderState::InForce,
        };
        let hold = OrderView {
            id: filed.id,
            kind: OrderKind::Hold,
            state,
            void: filed.void,
            leaf: filed.signed_in,
            time: order.time,
            person: order.person.clone(),
            reason: order.reason.clone(),
            officer: order.officer(),
            audited_size: order.audited.size,
            indexes: None,
            below: None,
            hold: None,
            findings: Vec::new(),
            explanation: None,
            service: None,
            heartbeat_seconds: None,
            entries: None,
        };
        match &order.action {
            Action::Erase(indexes) => OrderView { kind: OrderKind::Erase, indexes: Some(indexes.to_string()), ..hold },
            Action::Expire(expiry) => OrderView { kind: OrderKind::Expire, below: Some(expiry.below), ..hold },
            Action::Hold => hold,
            Action::Release(id) => OrderView { kind: OrderKind::Release, hold: Some(*id), ..hold },
            Action::Explain(all) => {
                OrderView { kind: OrderKind::Explain, findings: all.iter().map(|it| it.finding).collect(), ..hold }
            }
            Action::Withdraw(id) => OrderView { kind: OrderKind::Withdraw, explanation: Some(*id), ..hold },
            Action::Service(service) => OrderView { kind: OrderKind::Service, service: Some(*service), ..hold },
            Action::Heartbeat(seconds) => {
                OrderView { kind: OrderKind::Heartbeat, heartbeat_seconds: Some(*seconds), ..hold }
            }
        }
    }
}
