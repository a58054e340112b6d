//! Ranked search by words. The index proposes steps, and their text decides.

mod terms;

use serde::Serialize;

pub(crate) use self::terms::Terms;
use super::{Excerpt, Location, Place, Scope};
use crate::store::{Ownership, Passage, Result, StepId, Store};

/// The places that the index covers.
const PLACES: [Place; 3] = [Place::Prompt, Place::Reply, Place::Input];

/// Proposals are read and put in their final order this many at a time. It does not depend on how
/// many are wanted, so that a longer list begins with a shorter one.
const BATCH: usize = 128;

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

/// The best hits first, each with a snippet of at most `columns`. They are read as they are asked for.
pub(crate) fn search<'a>(
    store: &'a Store,
    terms: &'a Terms,
    scope: &'a Scope,
    columns: usize,
) -> Result<impl Iterator<Item = Result<Hit>> + 'a> {
    let proposals = match terms.indexed().as_slice() {
        [] => store.steps_by_recency()?.into_iter().map(|step| (step, 0.0)).collect(),
        phrases => store.steps_with_words(phrases)?,
    };
    let passages = (0..proposals.len()).step_by(BATCH).flat_map(move |start| {
        match ranked(store, &proposals[start..proposals.len().min(start + BATCH)], scope) {
            Ok(passages) => passages.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }
    });
    let hit = move |passage: Passage| {
        let Some(snippet) = terms.snippet(&scope.text_of(&passage), columns) else {
            return Ok(None);
        };
        let location = |session| Location::within(session, Place::of(passage.role)).at(&passage);
        Ok(store.session(passage.session)?.map(|session| Hit { location: location(session), snippet }))
    };
    Ok(passages.filter_map(move |passage| passage.and_then(hit).transpose()))
}

fn ranked(store: &Store, proposals: &[(StepId, f64)], scope: &Scope) -> Result<Vec<Passage>> {
    let (steps, relevances): (Vec<_>, Vec<f64>) = proposals.iter().copied().unzip();
    let scored = |(passage, relevance): (Option<Passage>, f64)| {
        let passage = passage?;
        let place = Place::of(passage.role);
        let is_wanted = match scope.session {
            Some(session) => passage.session == session,
            None => passage.ownership == Ownership::Own,
        };
        (is_wanted && PLACES.contains(&place) && scope.includes(place)).then_some((relevance * weight(place), passage))
    };
    let passages = store.passages(&steps, &scope.filter)?;
    let mut passages: Vec<_> = passages.into_iter().zip(relevances).filter_map(scored).collect();
    passages.sort_by(|one, other| other.0.total_cmp(&one.0).then(other.1.at.cmp(&one.1.at)));
    Ok(passages.into_iter().map(|(_, passage)| passage).collect())
}

/// Short texts score best, and most of those are commands; people look for what was said.
fn weight(place: Place) -> f64 {
    match place {
        Place::Prompt => 1.5,
        Place::Reply => 1.25,
        _ => 1.0,
    }
}
