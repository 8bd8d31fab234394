//! Collecting checked answers from each share's replicas, and noting the false ones.

use std::collections::HashSet;

use sealtrail_protocol::{Answer, Certified, ComcId, Fault, FormatError, Refusal, Request, Subject};

use super::{Comcs, Reply};
use crate::false_answer::FalseAnswer;
use crate::finding::{Accusation, FalseCause};
use crate::trust::{Trust, TrustedComc};

/// An answer whose certificate and proof hold.
pub(super) struct Testimony {
    pub comc: ComcId,
    pub share: u8,
    pub certified: Certified,
    pub bytes: Vec<u8>,
}

impl Testimony {
    /// Checks a stored answer under the ComC that it names. One that fails was damaged in storage, and is no use.
    pub fn stored(trust: &Trust, answer: &Answer, subject: &Subject, points: usize) -> Option<Self> {
        let comc = trust.comc(answer.statement.comc)?;
        let certified = answer.check(comc.identity, comc.share, subject, points).ok()?;
        Some(Self { comc: comc.identity, share: comc.share, certified, bytes: answer.encode() })
    }
}

/// One request, and what has been heard about it.
pub(super) struct Hearing<'a> {
    request: Request,
    subject: Subject,
    points: usize,
    /// The positions of the claims that the request covers.
    claims: &'a [usize],
    asked: Vec<ComcId>,
    /// Share l is at position l - 1.
    pub testimonies: Vec<Vec<Testimony>>,
    /// The last refusal from each share.
    refusals: Vec<Option<Refusal>>,
}

impl<'a> Hearing<'a> {
    /// `subject` comes from the claims themselves, so that no answer about anything else counts.
    pub fn new(request: Request, subject: Subject, points: usize, shares: u8, claims: &'a [usize]) -> Self {
        let testimonies = (0..shares).map(|_| Vec::new()).collect();
        Self { request, subject, points, claims, asked: Vec::new(), testimonies, refusals: vec![None; shares.into()] }
    }

    pub fn is_complete(&self) -> bool {
        self.testimonies.iter().all(|share| !share.is_empty())
    }

    /// The refusal of a share that has given no answer.
    pub fn refusal(&self) -> Option<Refusal> {
        self.testimonies.iter().zip(&self.refusals).find_map(|(share, refusal)| refusal.filter(|_| share.is_empty()))
    }
}

pub(super) struct Panel<'a> {
    pub trust: &'a Trust,
    comcs: &'a mut dyn Comcs,
    disputed: HashSet<ComcId>,
    /// Not asked again: they were unreachable, or their answer did not hold.
    dismissed: HashSet<ComcId>,
    false_answers: Vec<(FalseAnswer, Vec<usize>)>,
}

impl<'a> Panel<'a> {
    pub fn new(trust: &'a Trust, comcs: &'a mut dyn Comcs, disputed: HashSet<ComcId>) -> Self {
        Self { trust, comcs, disputed, dismissed: HashSet::new(), false_answers: Vec::new() }
    }

    pub fn into_false_answers(self) -> Vec<(FalseAnswer, Vec<usize>)> {
        self.false_answers
    }

    pub fn has_seen_false_answer(&self) -> bool {
        !self.false_answers.is_empty()
    }

    /// Whether this ComC has been involved in a false answer, and has a replica that could speak instead.
    pub fn needs_second(&self, testimony: &Testimony) -> bool {
        self.disputed.contains(&testimony.comc)
            && self.trust.replicas(testimony.share).any(|replica| replica.identity != testimony.comc)
    }

    /// Asks one replica after another until each share has an answer, or some share has nobody left.
    pub fn hear_one_each(&mut self, hearing: &mut Hearing) {
        while !hearing.is_complete() {
            let unanswered = (1..).zip(&hearing.testimonies).filter(|(_, share)| share.is_empty());
            let next = |(share, _)| {
                self.unasked(hearing, share).into_iter().min_by_key(|comc| self.disputed.contains(&comc.identity))
            };
            let Some(comcs) = unanswered.map(next).collect::<Option<Vec<_>>>() else { return };
            self.hear(hearing, &comcs);
        }
    }

    /// Asks every replica that has not been asked.
    pub fn hear_all(&mut self, hearing: &mut Hearing) {
        let comcs: Vec<_> =
            (1..=hearing.testimonies.len() as u8).flat_map(|share| self.unasked(hearing, share)).collect();
        if !comcs.is_empty() {
            self.hear(hearing, &comcs);
        }
    }

    /// Notes that two replicas differ. `singled_out`: the signatures side with `other`.
    pub fn contradict(&mut self, accused: &Testimony, other: &Testimony, singled_out: bool, claims: &[usize]) {
        let cause = FalseCause::Contradicted;
        let share = accused.share;
        let comc = accused.comc;
        let accusation = Accusation { cause, share, comc, other: Some(other.comc), singled_out };
        self.disputed.extend([comc, other.comc]);
        let answers = vec![accused.bytes.clone(), other.bytes.clone()];
        self.false_answers.push((FalseAnswer { accusation, answers }, claims.to_vec()));
    }

    fn unasked(&self, hearing: &Hearing, share: u8) -> Vec<&'a TrustedComc> {
        let is_new =
            |comc: &&TrustedComc| !hearing.asked.contains(&comc.identity) && !self.dismissed.contains(&comc.identity);
        self.trust.replicas(share).filter(is_new).collect()
    }

    fn hear(&mut self, hearing: &mut Hearing, comcs: &[&TrustedComc]) {
        hearing.asked.extend(comcs.iter().map(|comc| comc.identity));
        for (comc, reply) in comcs.iter().zip(self.comcs.ask(&hearing.request, comcs)) {
            match reply {
                Reply::Answer(bytes) => self.examine(hearing, comc, bytes),
                Reply::Refused(refusal) => hearing.refusals[usize::from(comc.share) - 1] = Some(refusal),
                Reply::Unreachable => _ = self.dismissed.insert(comc.identity),
            }
        }
    }

    fn examine(&mut self, hearing: &mut Hearing, comc: &TrustedComc, bytes: Vec<u8>) {
        let share = comc.share;
        let comc = comc.identity;
        let fault = match Answer::decode(&bytes)
            .map(|answer| answer.check(comc, share, &hearing.subject, hearing.points))
        {
            Ok(Ok(certified)) => {
                return hearing.testimonies[usize::from(share) - 1].push(Testimony { comc, share, certified, bytes });
            }
            Ok(Err(Fault::BadProof)) => Some(FalseCause::BadProof),
            Ok(Err(Fault::BadCertificate)) | Err(FormatError::Malformed { .. }) => Some(FalseCause::BadCertificate),
            // A later release's answer is no lie.
            Err(FormatError::UnknownVersion { .. }) => None,
        };
        self.dismissed.insert(comc);
        if let Some(cause) = fault {
            let accusation = Accusation { cause, share, comc, other: None, singled_out: false };
            self.false_answers.push((FalseAnswer { accusation, answers: vec![bytes] }, hearing.claims.to_vec()));
        }
    }
}
