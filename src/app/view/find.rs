//! Searching by words and by regular expression.

use std::collections::HashMap;
use std::ops::ControlFlow;

use anyhow::Result;
use serde::Serialize;

use super::{Mask, Page, Paging, View};
use crate::app::InvalidInput;
use crate::model::secrets::Secrets;
use crate::query::grep::{FirstMatches, Found, Limits, Pattern, first_matches, grep};
use crate::query::search::{Hit, Terms, check_places, search};
use crate::query::secrets::{self, FoundSecret};
use crate::query::{Location, Place, Scope};
use crate::store::Filter;

/// Where to look.
pub(crate) struct Within {
    pub filter: Filter,
    /// Only this session, with the history that it inherited.
    pub session: Option<String>,
    /// Empty means everywhere.
    pub places: Vec<Place>,
}

/// A word search that has been checked.
pub(crate) struct Search {
    terms: Terms,
    within: Within,
}

impl Search {
    pub fn new(words: &str, within: Within) -> Result<Self, InvalidInput> {
        let terms = Terms::parse(words)?;
        check_places(&within.places)?;
        Ok(Self { terms, within })
    }
}

/// The number of lines that match in one session.
#[derive(Serialize)]
pub(crate) struct MatchCount {
    pub session_id: String,
    agent: String,
    project: Option<String>,
    title: Option<String>,
    pub count: usize,
}

impl View {
    /// Returns the best hits first, each with a snippet of at most `columns`.
    pub fn search<'a>(&'a self, request: &'a Search, columns: usize, paging: Paging) -> Result<Page<'a, Hit>> {
        let scope = match (&self.team, self.scope(&request.within)?) {
            (Some(team), scope) => self.load_matches(team, &request.terms, scope, paging)?,
            (None, scope) => scope,
        };
        let hits = search(&self.store, &request.terms, scope, columns)?.skip(paging.offset);
        Ok(Page::new(hits.map(move |hit| Ok(self.masked(hit?))), paging))
    }

    /// Passes matches to `take` as they are found, the latest session first. `paging` counts matching lines.
    pub fn grep(
        &self,
        pattern: &Pattern,
        within: &Within,
        paging: Paging,
        mut take: impl FnMut(Found) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (mut to_skip, mut left) = (paging.offset, paging.limit.unwrap_or(usize::MAX));
        grep(&self.store, pattern, &self.grep_scope(within)?, |mut found| {
            for line in found.lines.iter_mut().filter(|line| line.is_match).take(to_skip) {
                line.is_match = false;
                to_skip -= 1;
            }
            if !found.lines.iter().any(|line| line.is_match) {
                return Ok(ControlFlow::Continue(()));
            }
            left -= found.keep_first(left, pattern);
            found.location = self.masked(found.location);
            let flow = take(found)?;
            Ok(if left == 0 { ControlFlow::Break(()) } else { flow })
        })
    }

    /// The first matching lines of each top-level session. Here `within.session` covers its subagents too.
    pub fn first_matches(&self, pattern: &Pattern, within: &Within, limits: &Limits) -> Result<FirstMatches> {
        let mut scope = self.grep_scope(within)?;
        if let Some(session) = scope.session {
            scope.filter.sessions = Some(self.store.session_tree(session)?);
        }
        let mut matches = first_matches(&self.store, pattern, &scope, limits)?;
        for group in &mut matches.groups {
            group.session = self.masked(group.session.clone());
            group.found.iter_mut().filter(|_| self.secrets == Secrets::Masked).for_each(|it| it.location.mask());
        }
        Ok(matches)
    }

    /// Counts the matching lines of each session that has any, the latest session first.
    pub fn count_matches(&self, pattern: &Pattern, within: &Within, paging: Paging) -> Result<Page<'_, MatchCount>> {
        let (mut counts, mut indexes) = (Vec::new(), HashMap::new());
        self.grep(pattern, within, Paging::default(), |found| {
            let count = found.matches(pattern).count();
            let Location { session_id, agent, project, title, .. } = found.location;
            let index = *indexes.entry(session_id.clone()).or_insert(counts.len());
            if index == counts.len() {
                counts.push(MatchCount { session_id, agent, project, title, count: 0 });
            }
            counts[index].count += count;
            let has_enough = paging.items_needed().is_some_and(|needed| counts.len() >= needed);
            Ok(if has_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(Page::of(counts, paging))
    }

    /// What the masking rules find in the whole archive.
    pub fn secrets(&self) -> Result<Vec<FoundSecret>> {
        let masked = |found: FoundSecret| FoundSecret { location: self.masked(found.location), ..found };
        Ok(secrets::find(&self.store)?.into_iter().map(masked).collect())
    }

    fn grep_scope(&self, within: &Within) -> Result<Scope> {
        if within.session.is_none() {
            self.require_archive("for exact text or a pattern, except within one session")?;
        }
        self.scope(within)
    }

    fn scope(&self, Within { filter, session, places }: &Within) -> Result<Scope> {
        let session = session.as_deref().map(|id| self.find_with_steps(id)).transpose()?.map(|session| session.row);
        Ok(Scope { filter: filter.clone(), session, places: places.clone(), secrets: self.secrets })
    }
}
