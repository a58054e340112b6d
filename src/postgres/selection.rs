//! Which projects are pushed.

use crate::model::{Digest, Place, ProjectSet};

/// Raise it when patterns match differently, so that the next push checks every session again.
const MATCHING_VERSION: i64 = 2;

#[derive(Clone)]
pub(crate) struct Selection {
    /// An empty set includes every project.
    pub included: ProjectSet,
    pub excluded: ProjectSet,
}

impl Selection {
    /// Whether to push a session. `places` covers it and its ancestors, so a subagent follows its parents
    /// unless it is excluded itself.
    pub(super) fn includes(&self, places: &[Place]) -> bool {
        let any_in = |set: &ProjectSet| places.iter().any(|place| set.matches(place));
        (self.included.is_empty() || any_in(&self.included)) && !any_in(&self.excluded)
    }

    pub(super) fn digest(&self) -> Digest {
        let of = |set: &ProjectSet| {
            set.patterns().iter().fold(Digest::default(), |all, next| all.and(next).and_number(MATCHING_VERSION))
        };
        of(&self.included).and_digest(of(&self.excluded))
    }
}
