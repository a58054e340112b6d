//! Lists of sessions: all of them, or the top-level ones, which words can rank.

use std::time::Duration;

use anyhow::Result;

use super::{Page, Paging, View};
use crate::app::InvalidInput;
use crate::model::{Digest, Ending, LineCounts};
use crate::query::search::Terms;
use crate::query::sessions::{Ranker, SortKey, TopSession, similar_names, sort, trees};
use crate::query::usage::Ledger;
use crate::query::{Changes, TimeLimit};
use crate::store::{Filter, FilterChoices, History, Listed, Session};

/// Which top-level sessions to list, and in what order.
#[derive(Default)]
pub(crate) struct SessionQuery {
    pub(super) words: Option<Terms>,
    /// Its limit is ignored, in favour of the paging.
    pub filter: Filter,
    pub only_active: bool,
    /// Cost and tokens are only those of the filter's period and model, as in `usage`.
    pub has_filtered_usage: bool,
    /// Without it, the best match comes first, or else the most recently active. With words, it sorts the sessions
    /// that have the most of them.
    pub sort: Option<SortKey>,
}

/// What a session came to.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    /// How its last turn ended.
    pub ending: Option<Ending>,
    pub files: usize,
    pub lines: LineCounts,
    pub commits: usize,
    pub pull_requests: usize,
}

impl SessionQuery {
    /// `words` may be blank.
    pub fn new(words: &str, filter: Filter) -> Result<Self, InvalidInput> {
        let words = (!words.trim().is_empty()).then(|| Terms::parse(words)).transpose()?;
        Ok(Self { words, filter, ..Self::default() })
    }

    /// Which responses count in a session's cost and tokens.
    pub(super) fn counted(&self) -> Filter {
        if self.has_filtered_usage { self.filter.clone() } else { Filter::default() }
    }

    pub fn has_words(&self) -> bool {
        self.words.is_some()
    }
}

impl View {
    /// The session that an id, a unique prefix of one, or `last` names.
    pub fn session(&self, id: &str) -> Result<Session> {
        Ok(self.masked(self.find_with_steps(id)?))
    }

    /// Lists sessions and subagents alike, the most recently active first.
    pub fn sessions(&self, filter: &Filter, only_active: bool, paging: Paging) -> Result<Page<'_, Listed>> {
        let filter = self.load_listed(Filter { limit: paging.items_needed(), ..filter.clone() }, only_active)?;
        let sessions = self.store.sessions_with_activity(&filter, only_active)?.into_iter().skip(paging.offset);
        let listed = sessions.map(|(session, activity)| Ok(self.masked(self.store.with_totals(session, activity)?)));
        Ok(Page::new(listed, paging))
    }

    /// Lists top-level sessions with their cost. With words, each has a snippet of at most `columns`.
    ///
    /// The whole page is read at once, so a caller in a hurry should give a limit.
    pub fn top_sessions(&self, query: &SessionQuery, columns: usize, paging: Paging) -> Result<Page<'_, TopSession>> {
        let (store, counted) = (&self.store, &query.counted());
        let selected = self.team.as_ref().map(|team| self.team_trees(team, query, paging)).transpose()?;
        let filter = selected.as_ref().map_or(&query.filter, |selected| &selected.filter);
        let words = query.words.as_ref().map(|terms| store.vocabulary().map(|all| (terms, all))).transpose()?;
        let read = |ledger: &mut Ledger| {
            let trees = trees(store, filter, query.only_active)?;
            let words = words.filter(|_| trees.iter().any(|tree| tree.is_wanted));
            let ranker = words.map(|(terms, all)| Ranker::new(store, &all, &trees, terms, self.secrets)).transpose()?;
            let mut chosen = match &ranker {
                Some(ranker) => ranker.ranked()?,
                None => trees.iter().filter(|tree| tree.is_wanted).map(|tree| (tree, 0)).collect(),
            };
            if let Some(key) = query.sort {
                let fewest_missing = chosen.iter().map(|&(_, missing)| missing).min();
                chosen.retain(|&(_, missing)| Some(missing) == fewest_missing);
                sort(&mut chosen, key, store, ledger, counted)?;
            } else if ranker.is_none() {
                chosen.sort_by_key(|(tree, _)| tree.activity);
            }
            let mut sessions = Vec::new();
            for (tree, _) in chosen.into_iter().take(paging.items_needed().unwrap_or(usize::MAX)).skip(paging.offset) {
                let found = ranker.as_ref().map(|ranker| ranker.explain(tree, columns)).transpose()?;
                sessions.extend(TopSession::read(store, ledger, tree, counted, found)?);
            }
            Ok(sessions)
        };
        let sessions = match self.team.as_ref().zip(selected.as_ref()) {
            Some((team, selected)) => read(&mut self.server_ledger(team.totals(&selected.members, counted)?)),
            None => self.with_sums(read),
        }?;
        Ok(Page::new(sessions.into_iter().map(|session| Ok(self.masked(session))), paging))
    }

    /// If no session is in the filter's project, the projects with the most similar names. There may be none.
    pub fn projects_meant(&self, filter: &Filter) -> Result<Option<Vec<String>>> {
        let Some(typed) = &filter.project else { return Ok(None) };
        let only_project = Filter { project: Some(typed.clone()), any_case: filter.any_case, ..Filter::default() };
        if !self.store.sessions(&self.load_listed(only_project.limit(1), false)?)?.is_empty() {
            return Ok(None);
        }
        Ok(Some(similar_names(typed, self.filter_choices()?.projects.into_iter())))
    }

    pub fn filter_choices(&self) -> Result<FilterChoices> {
        let mut choices = match &self.team {
            Some(team) => team.filter_choices()?,
            None => self.store.filter_choices()?,
        };
        choices.projects.iter_mut().for_each(|name| *name = self.secrets.name(name).into_owned());
        Ok(choices)
    }

    /// Reads sessions that it has not seen only for about `limit`, and gives `None` for those left for the next call.
    /// For a team they have no changes, since those would take every step of every listed session.
    pub fn outcomes<'s>(
        &self,
        sessions: impl Iterator<Item = &'s Session>,
        limit: Duration,
    ) -> Result<Vec<Option<Outcome>>> {
        let (store, cache, mut time) = (&self.store, &self.caches.outcomes, TimeLimit::new(limit));
        cache.refresh(store, Digest::default())?;
        let read = |row| {
            let changes = Changes::of(store, row, History::Own, |_| true)?;
            Ok(Outcome {
                ending: store.last_ending(row)?,
                files: changes.files.len(),
                lines: changes.line_counts(),
                commits: changes.commits.len(),
                pull_requests: changes.pull_requests.len(),
            })
        };
        let outcome = |&Session { row, .. }: &Session| {
            Ok(if time.defers(cache, row) {
                None
            } else {
                Some(*cache.get_or(store, Digest::default(), row, || read(row))?)
            })
        };
        sessions.map(outcome).collect()
    }
}
