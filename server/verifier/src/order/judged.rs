//! Which of a device's orders count under a trust file, and what they cover.

use std::collections::{BTreeMap, HashMap};
use std::mem::discriminant;

use sealtrail_protocol::DeviceId;
use serde::{Deserialize, Serialize};

use super::{Action, Expiry, Order, OrderId};
use crate::caveat::Caveat;
use crate::duty::{Duty, Setting};
use crate::standing::{KeyRole, Standing};
use crate::trust::Trust;

/// Why an order covers nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Void {
    UnknownOfficer,
    /// The key is revoked, or was retired before the order came into the ledger.
    OfficerOutOfService,
    UnderHold,
    /// It names a head that the ledger did not have yet.
    LaterHead,
}

impl std::fmt::Display for Void {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::UnknownOfficer => "the trust file does not list the officer's key",
            Self::OfficerOutOfService => "the officer's key is revoked, or was retired before it",
            Self::UnderHold => "a legal hold stood",
            Self::LaterHead => "it names a head that is later than itself",
        })
    }
}

/// An order, however often it was signed.
#[derive(Debug, Clone)]
pub struct Filed {
    pub id: OrderId,
    /// Its first leaf, which is its place among the others.
    pub leaf: u64,
    /// With the signature that counts, if one does.
    pub order: Order,
    /// The leaf of that signature.
    pub signed_in: u64,
    pub void: Option<Void>,
    /// For a hold or an explanation: a later order has ended it.
    pub is_released: bool,
    /// The key was retired, and nobody noted when.
    has_retired_key: bool,
}

impl Filed {
    fn new(trust: &Trust, leaf: u64, order: &Order) -> Self {
        let standing = trust.officers.iter().find(|trusted| trusted.key == order.officer()).map(|it| it.standing());
        let void = match standing {
            None => Some(Void::UnknownOfficer),
            Some(Standing::Revoked) => Some(Void::OfficerOutOfService),
            Some(Standing::RetiredAfter(last)) if leaf >= last.size() => Some(Void::OfficerOutOfService),
            Some(_) => (order.audited.size > leaf).then_some(Void::LaterHead),
        };
        let has_retired_key = standing == Some(Standing::Retired);
        Self { id: order.id(), leaf, order: order.clone(), signed_in: leaf, void, is_released: false, has_retired_key }
    }

    /// Whether its signature is in doubt, so that a current officer may want to sign it again.
    pub fn lacks_a_current_officer(&self) -> bool {
        self.has_retired_key || matches!(self.void, Some(Void::UnknownOfficer | Void::OfficerOutOfService))
    }

    /// Whether it allows erasing the copy at this index that has this leaf, or that has none.
    pub fn erases(&self, index: u32, leaf: Option<u64>) -> bool {
        self.void.is_none()
            && matches!(&self.order.action, Action::Erase(indexes) if indexes.contains(index))
            && leaf.is_none_or(|leaf| leaf < self.order.audited.size)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Orders {
    /// In the ledger's order.
    filed: Vec<Filed>,
    /// The leaf of the expiry that the operator says it has carried out last.
    expired_by: Option<u64>,
}

impl Orders {
    /// `leaves` may come in any order, more than once, and be about other devices too.
    pub fn new<'o>(trust: &Trust, device: DeviceId, leaves: impl IntoIterator<Item = (u64, &'o Order)>) -> Self {
        let leaves: BTreeMap<_, _> = leaves.into_iter().filter(|(_, order)| order.device == device).collect();
        let mut filed: Vec<Filed> = Vec::new();
        let mut places = HashMap::new();
        for (leaf, order) in leaves {
            let signed = Filed::new(trust, leaf, order);
            let place = *places.entry(signed.id).or_insert(filed.len());
            match filed.get_mut(place) {
                None => filed.push(signed),
                Some(first) if first.lacks_a_current_officer() && signed.void.is_none() => {
                    *first = Filed { leaf: first.leaf, ..signed };
                }
                Some(_) => {}
            }
        }
        apply_holds(&mut filed);
        apply_withdrawals(&mut filed);
        Self { filed, expired_by: None }
    }

    /// Until an expiry is carried out, its entries are wanted like any others.
    #[must_use]
    pub fn expired_by(self, leaf: Option<u64>) -> Self {
        Self { expired_by: leaf, ..self }
    }

    pub fn all(&self) -> &[Filed] {
        &self.filed
    }

    pub fn find(&self, id: OrderId) -> Option<&Filed> {
        self.filed.iter().find(|filed| filed.id == id)
    }

    /// Those that stand.
    pub fn holds(&self) -> impl Iterator<Item = &Filed> {
        self.filed.iter().filter(|filed| filed.order.action == Action::Hold && !filed.is_released)
    }

    /// The one that was carried out last, if its order counts.
    pub fn expiry(&self) -> Option<(&Filed, &Expiry)> {
        let filed = &self.filed[self.filed.binary_search_by_key(&self.expired_by?, |filed| filed.leaf).ok()?];
        match &filed.order.action {
            Action::Expire(expiry) if filed.void.is_none() => Some((filed, expiry)),
            _ => None,
        }
    }

    /// The lowest index that has not expired.
    pub fn cut(&self) -> u32 {
        self.expiry().map_or(0, |(_, expiry)| expiry.below)
    }

    /// What they say of when the device must be heard from.
    pub fn duty(&self) -> Duty {
        let mut duty = Duty::default();
        for filed in self.filed.iter().filter(|filed| filed.void.is_none() && !self.is_superseded(filed)) {
            let since = filed.order.time;
            match filed.order.action {
                Action::Service(value) => duty.service = Some(Setting { value, since, is_ordered: true }),
                Action::Heartbeat(value) => duty.heartbeat = Some(Setting { value, since, is_ordered: true }),
                _ => {}
            }
        }
        duty
    }

    /// Whether a later order has set a state or a heartbeat. Any silence after that is a new one.
    pub(super) fn changes_duty_after(&self, earlier: &Filed) -> bool {
        self.filed.iter().any(|filed| {
            matches!(filed.order.action, Action::Service(_) | Action::Heartbeat(_))
                && filed.void.is_none()
                && filed.order.audited.size > earlier.leaf
        })
    }

    /// Whether an officer signed another of its kind later. That goes by the heads that they name, since the operator
    /// can place an old order late. Revoking an officer does not bring back what their order had replaced.
    fn is_replaced(&self, filed: &Filed) -> bool {
        let rank = |filed: &Filed| (filed.order.audited.size, filed.leaf);
        self.filed.iter().any(|other| {
            discriminant(&other.order.action) == discriminant(&filed.order.action)
                && matches!(other.void, None | Some(Void::OfficerOutOfService))
                && rank(other) > rank(filed)
        })
    }

    /// Whether a later expiry covers all that it did, or a later state or heartbeat has taken its place.
    pub fn is_superseded(&self, filed: &Filed) -> bool {
        match &filed.order.action {
            Action::Erase(indexes) => indexes.last() < Some(self.cut()),
            Action::Expire(expiry) => expiry.below <= self.cut() && Some(filed.leaf) != self.expired_by,
            Action::Service(_) | Action::Heartbeat(_) => self.is_replaced(filed),
            Action::Hold | Action::Release(_) | Action::Explain(_) | Action::Withdraw(_) => false,
        }
    }

    pub(crate) fn caveats(&self) -> impl Iterator<Item = Caveat> {
        let matters =
            |filed: &&Filed| !filed.order.action.only_forbids() && !filed.is_released && !self.is_superseded(filed);
        self.filed.iter().filter(matters).filter_map(|filed| match filed.void {
            Some(cause) if filed.order.action.quiets() => Some(Caveat::IgnoredOrder { order: filed.id, cause }),
            Some(cause) => Some(Caveat::VoidOrder { order: filed.id, cause }),
            None => filed
                .has_retired_key
                .then(|| Caveat::RetiredKey { role: KeyRole::Officer, key: filed.order.officer().to_string() }),
        })
    }
}

/// A hold only forbids, so it stands whoever signed it. Otherwise, revoking an officer would lift their holds.
fn apply_holds(filed: &mut [Filed]) {
    let mut standing = HashMap::new();
    for place in 0..filed.len() {
        match filed[place].order.action {
            Action::Hold => {
                filed[place].void = None;
                standing.insert(filed[place].id, place);
            }
            _ if filed[place].void.is_some() => {}
            Action::Release(hold) => standing.remove(&hold).into_iter().for_each(|at| filed[at].is_released = true),
            Action::Erase(_) | Action::Expire(_) => {
                filed[place].void = (!standing.is_empty()).then_some(Void::UnderHold)
            }
            Action::Explain(_) | Action::Withdraw(_) | Action::Service(_) | Action::Heartbeat(_) => {}
        }
    }
}

/// Like a hold, a withdrawal stands whoever signed it.
fn apply_withdrawals(filed: &mut [Filed]) {
    for place in 0..filed.len() {
        let Action::Withdraw(id) = filed[place].order.action else { continue };
        filed[place].void = None;
        let named = filed.iter_mut().find(|it| it.id == id && matches!(it.order.action, Action::Explain(_)));
        named.into_iter().for_each(|explanation| explanation.is_released = true);
    }
}
