//! Ranked search by words. The index yields candidate steps, and each is then checked against its text.

mod terms;

use std::rc::Rc;

use serde::Serialize;

pub(crate) use self::terms::Terms;
use super::{Excerpt, Location, Place, Scope};
use crate::store::{Ownership, Passage, Result, StepId, Store};

/// The places that the index covers.
const PLACES: [Place; 3] = [Place::Prompt, Place::Reply, Place::Input];

/// Candidates are read and reranked this many at a time. The size is independent of the limit, so that raising
/// the limit only appends hits.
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

/// Yields hits lazily, best first, each with a snippet of at most `columns`.
pub(crate) fn search<'a>(
    store: &'a Store,
    terms: &'a Terms,
    scope: Scope,
    columns: usize,
) -> Result<impl Iterator<Item = Result<Hit>> + 'a> {
    let candidates = match terms.indexed().as_slice() {
        [] => store.steps_by_recency()?.into_iter().map(|step| (step, 0.0)).collect(),
        phrases => store.steps_with_words(phrases)?,
    };
    let scope = Rc::new(scope);
    let ranking_scope = Rc::clone(&scope);
    let passages = (0..candidates.len()).step_by(BATCH).flat_map(move |start| {
        match ranked(store, &candidates[start..candidates.len().min(start + BATCH)], &ranking_scope) {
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
    Ok(passages.filter_map(move |passage| passage.and_then(&hit).transpose()))
}

fn ranked(store: &Store, candidates: &[(StepId, f64)], scope: &Scope) -> Result<Vec<Passage>> {
    let (steps, relevances): (Vec<_>, Vec<f64>) = candidates.iter().copied().unzip();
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

/// Boosts prompts and replies. BM25 favours short texts, which are mostly commands.
fn weight(place: Place) -> f64 {
    match place {
        Place::Prompt => 1.5,
        Place::Reply => 1.25,
        _ => 1.0,
    }
}
