//! Ranked search by words. The index yields candidate steps, and each is then checked against its text.

mod candidates;
mod copies;
mod terms;

use serde::Serialize;

use self::candidates::Batch;
use self::copies::Copies;
pub(super) use self::terms::Term;
pub(crate) use self::terms::{Terms, WordForm};
use super::scope::searchable_text;
use super::{Excerpt, Location, Place, Scope};
use crate::model::Role;
use crate::store::{Ownership, Passage, Result, StepFilter, Store};

/// The places that the index covers.
const PLACES: [Place; 3] = [Place::Prompt, Place::Reply, Place::Input];

/// The roles of those places. A call has none.
const ROLES: [Option<Role>; 6] =
    [Some(Role::User), Some(Role::Command), Some(Role::Task), Some(Role::Answer), Some(Role::Assistant), None];

#[derive(Serialize)]
pub(crate) struct Hit {
    #[serde(flatten)]
    pub location: Location,
    pub snippet: Excerpt,
}

pub(crate) fn check_places(places: &[Place]) -> anyhow::Result<()> {
    match places.iter().find(|place| !PLACES.contains(place)) {
        Some(place) => {
            anyhow::bail!("`search` looks in prompt, reply and input; `grep` also looks in {place}")
        }
        None => Ok(()),
    }
}

/// The roles of the messages that a scope covers.
pub(crate) fn indexed_roles(scope: &Scope) -> Vec<Role> {
    ROLES.into_iter().filter(|&role| scope.includes(Place::of(role))).flatten().collect()
}

/// Yields hits lazily, best first, each with a snippet of at most `columns`.
pub(crate) fn search<'a>(
    store: &'a Store,
    terms: &'a Terms,
    scope: Scope,
    columns: usize,
) -> Result<impl Iterator<Item = Result<Hit>> + 'a> {
    let roles = ROLES.into_iter().filter(|&role| scope.includes(Place::of(role))).collect();
    let filter = StepFilter { filter: scope.filter.clone(), session: scope.session, roles, texts: terms.punctuation() };
    let passages = candidates::batches(store, terms, &filter)?.flat_map(move |batch| {
        match batch.and_then(|batch| reranked(store, batch, &filter)) {
            Ok(passages) => passages.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }
    });
    let mut copies = Copies::default();
    let mut hit = move |passage: Passage| {
        if scope.session.is_none() && copies.is_repeat(store, &passage)? {
            return Ok(None);
        }
        let Some(snippet) = terms.snippet(&searchable_text(&passage, scope.secrets), columns) else {
            return Ok(None);
        };
        let location = |session| Location::within(session, Place::of(passage.role)).at(&passage);
        Ok(store.session(passage.session)?.map(|session| Hit { location: location(session), snippet }))
    };
    Ok(passages.filter_map(move |passage| passage.and_then(&mut hit).transpose()))
}

fn reranked(store: &Store, batch: Batch, filter: &StepFilter) -> Result<Vec<Passage>> {
    let weighted = |(passage, relevance): (Passage, f64)| (relevance * Place::of(passage.role).weight(), passage);
    let mut passages = Vec::from_iter(store.passages_passing(batch, filter)?.into_iter().map(weighted));
    let tie = |passage: &Passage| (passage.ownership == Ownership::Own, passage.at);
    passages.sort_by(|one, other| other.0.total_cmp(&one.0).then(tie(&other.1).cmp(&tie(&one.1))));
    Ok(passages.into_iter().map(|(_, passage)| passage).collect())
}
