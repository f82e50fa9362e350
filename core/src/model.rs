//! The system model of a ring: its candidates, start conditions and initial knowledge.

use std::collections::{BTreeMap, BTreeSet};

use ringleader_proto::{Elect, Id};
pub use ringleader_proto::{NodeModel, Waking};
use serde::Serialize;

use crate::{
    algorithm::{Kind, ring_orders},
    properties::Expected,
    random,
};

/// The assumptions of one election. The default is the standard model: every node has a unique
/// identity, is a candidate and starts spontaneously, the size is unknown, and the best node wins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Model {
    /// The candidates, or `None` if all nodes are candidates.
    pub initiators: Option<BTreeSet<Id>>,
    /// The start round of each spontaneous node. The others start on their first message. `None`
    /// starts all nodes immediately.
    pub wake: Option<BTreeMap<Id, u32>>,
    /// Whether any single leader is accepted, and not only the best candidate.
    pub any_winner: bool,
    /// Whether the ring size is known to the nodes.
    pub known_size: bool,
    /// Whether identities are hidden from the nodes, and used only as labels in results.
    pub anonymous: bool,
    /// The seed from which the seeds of anonymous nodes are derived.
    #[serde(skip)]
    pub seed: u64,
    /// Whether identities may repeat.
    pub allow_duplicates: bool,
}

/// The reason why a model is invalid for a ring or an algorithm.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's error message documents it and its fields")]
pub enum ModelError {
    #[error("{0} cannot be an initiator, since it is not in the ring")]
    UnknownInitiator(Id),
    #[error("{0} cannot wake, since it is not in the ring")]
    UnknownWakeNode(Id),
    #[error("no candidate starts by itself, so no message would ever be sent")]
    NoNodeStarts,
    #[error("{0} compares identities, and an anonymous ring has none; itai-rodeh needs none")]
    NeedsIdentities(&'static str),
    #[error("{0} is for an anonymous ring whose nodes know its size")]
    NeedsAnonymousRing(&'static str),
}

impl Model {
    /// Returns the flags that reproduce this model, one argument per item, without the seed.
    pub fn format_flags(&self) -> Vec<String> {
        // With `=`, a negative identity is not parsed as a flag.
        let format_list = |flag, values: Vec<String>| format!("--{flag}={}", values.join(","));
        let initiators =
            self.initiators.as_ref().map(|ids| ids.iter().map(Id::to_string).collect());
        let format_wake = |(id, round)| format!("{id}@{round}");
        let wake = self.wake.as_ref().map(|rounds| rounds.iter().map(format_wake).collect());
        let flags = [
            initiators.map(|values| format_list("initiators", values)),
            wake.map(|values| format_list("wake", values)),
            (self.any_winner && !self.anonymous).then(|| "--winner=any".into()),
            self.known_size.then(|| "--known-size".into()),
            self.anonymous.then(|| "--anonymous".into()),
            self.allow_duplicates.then(|| "--allow-duplicates".into()),
        ];
        flags.into_iter().flatten().collect()
    }

    /// Returns whether this is the standard model, ignoring `seed`.
    pub fn is_standard(&self) -> bool {
        *self == Model { seed: self.seed, ..Model::default() }
    }

    /// Returns whether the standard model's best, mean and worst message counts apply.
    pub fn has_standard_costs(&self) -> bool {
        self.initiators.is_none() && !self.anonymous && !self.allow_duplicates
    }

    /// Returns this model with the assumptions that `kind` requires. `None` means a user program.
    pub fn with_implied_assumptions(self, kind: Option<Kind>) -> Model {
        let implied = kind.is_some_and(Kind::is_anonymous);
        let anonymous = self.anonymous || implied;
        let (any_winner, known_size) = (self.any_winner || anonymous, self.known_size || implied);
        Model { anonymous, any_winner, known_size, ..self }
    }

    /// Checks that the algorithm `kind` can run in this model.
    pub fn check_algorithm(&self, kind: Option<Kind>) -> Result<(), ModelError> {
        match kind {
            Some(kind) if kind.is_anonymous() && !(self.anonymous && self.known_size) => {
                Err(ModelError::NeedsAnonymousRing(kind.info().name))
            }
            Some(kind) if self.anonymous && !kind.is_anonymous() => {
                Err(ModelError::NeedsIdentities(kind.info().name))
            }
            _ => Ok(()),
        }
    }

    /// Returns whether `initiators` or `wake` is set, both of which refer to nodes by identity.
    pub fn has_node_references(&self) -> bool {
        self.initiators.is_some() || self.wake.is_some()
    }

    /// Checks that this model is valid for the ring `ids` and the algorithm `kind`.
    pub fn check_ring(&self, ids: &[Id], kind: Option<Kind>) -> Result<(), ModelError> {
        self.check_algorithm(kind)?;
        if !self.has_node_references() {
            return Ok(());
        }
        let ring: BTreeSet<_> = ids.iter().collect();
        if let Some(id) = self.initiators.iter().flatten().find(|id| !ring.contains(id)) {
            return Err(ModelError::UnknownInitiator(id.clone()));
        }
        if let Some((id, _)) = self.wake.iter().flatten().find(|(id, _)| !ring.contains(id)) {
            return Err(ModelError::UnknownWakeNode(id.clone()));
        }
        let starts_spontaneously =
            |id| self.is_candidate(id) && self.get_waking(id) != Waking::OnMessage;
        ids.iter().any(starts_spontaneously).then_some(()).ok_or(ModelError::NoNodeStarts)
    }

    /// Builds the model of the node at `position`.
    pub fn build_node_model(&self, ids: &[Id], position: usize) -> NodeModel {
        let id = &ids[position];
        NodeModel {
            initiator: self.initiators.as_ref().map(|_| self.is_candidate(id)),
            waking: self.get_waking(id),
            size: self.known_size.then_some(ids.len() as u32),
            seed: self.anonymous.then(|| random::derive_node_seed(self.seed, position as u32)),
        }
    }

    /// Returns whether the node `id` is an initiator.
    fn is_candidate(&self, id: &Id) -> bool {
        self.initiators.as_ref().is_none_or(|initiators| initiators.contains(id))
    }

    /// Returns the position of the best candidate, or `None` if there is no candidate.
    pub fn find_best_candidate(&self, ids: &[Id], elect: Elect) -> Option<usize> {
        let candidates = (0..ids.len()).filter(|&position| self.is_candidate(&ids[position]));
        candidates.min_by(|&a, &b| elect.compare(&ids[a], &ids[b]))
    }

    /// Converts `ids` to the ranks that [`AlgorithmInfo`](crate::algorithm::AlgorithmInfo)
    /// requires.
    pub fn compute_ranks(&self, ids: &[Id], elect: Elect) -> Vec<u32> {
        let ranked = ring_orders::compute_ranks(ids, elect).into_iter().zip(ids);
        ranked
            .map(|(rank, id)| if self.is_candidate(id) { rank } else { ring_orders::RELAY })
            .collect()
    }

    /// Returns the expected leader and message range. A `kind` of `None` means a user program.
    pub fn compute_expected(&self, ids: &[Id], elect: Elect, kind: Option<Kind>) -> Expected {
        let best =
            self.find_best_candidate(ids, elect).filter(|_| !self.any_winner && !self.anonymous);
        // The formulas require unique identities.
        let info = kind.filter(|_| !self.allow_duplicates).map(Kind::info);
        Expected {
            leader: best.map(|position| ids[position].clone()),
            messages: info.map(|info| (info.messages)(&self.compute_ranks(ids, elect))),
        }
    }

    /// Returns whether every node that runs `kind` receives the leader's identity and finishes.
    pub fn informs_all_nodes(&self, kind: Kind) -> bool {
        !self.anonymous && (self.initiators.is_none() || kind.info().informs_non_initiators)
    }

    fn get_waking(&self, id: &Id) -> Waking {
        let Some(rounds) = &self.wake else { return Waking::Immediate };
        rounds.get(id).map_or(Waking::OnMessage, |&round| Waking::AtRound(round))
    }
}
