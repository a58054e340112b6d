//! Ranks the patterns and the sessions of a period by what their waste cost.

use std::sync::Arc;

use serde::Serialize;

use super::patterns::rebuild_remedy;
use super::score::Evidence;
use super::{Cost, PricedScore, Rate, Rules};
use crate::query::usage::{Ledger, RebuildCause};
use crate::store::{Filter, Result, Session, SessionId, Store};

/// How many of its most costly findings a pattern keeps.
const FINDINGS_KEPT: usize = 30;

#[derive(Default, Serialize)]
pub(crate) struct Ranking {
    /// How many sessions were scored, with or without findings.
    pub session_count: usize,
    pub wasted: Cost,
    pub spent: Cost,
    /// Both lists have the most costly first.
    pub patterns: Vec<RankedPattern>,
    pub sessions: Vec<RankedSession>,
    /// How many sessions the limit left out. The other figures include them.
    pub omitted_sessions: usize,
}

#[derive(Serialize)]
pub(crate) struct RankedPattern {
    pub name: String,
    #[serde(flatten)]
    pub cost: Cost,
    pub finding_count: usize,
    pub session_count: usize,
    pub instruction: String,
    /// The cause and the tokens of each finding that is a rebuilt cache.
    #[serde(skip)]
    rebuilds: Vec<(RebuildCause, u64)>,
    /// The most costly, in order.
    #[serde(skip)]
    pub findings: Vec<RankedFinding>,
}

pub(crate) struct RankedFinding {
    pub session_id: String,
    pub title: Option<String>,
    pub finding: Evidence,
}

pub(crate) struct ScoredSession {
    session: Session,
    priced: PricedScore,
}

impl ScoredSession {
    /// `None` if the session was forgotten.
    pub fn of(store: &Store, ledger: &mut Ledger, row: SessionId, rules: &Rules) -> Result<Option<Self>> {
        let Some(session) = store.session(row)? else { return Ok(None) };
        Ok(Some(Self { priced: PricedScore::of(store, ledger, &session, rules)?, session }))
    }

    /// Takes far less memory, and suits only a period of whole local days.
    pub fn by_day(self) -> Self {
        Self { priced: self.priced.by_day(), ..self }
    }
}

#[derive(Serialize)]
pub(crate) struct RankedSession {
    pub session_id: String,
    pub agent: String,
    pub project: Option<String>,
    pub title: Option<String>,
    #[serde(flatten)]
    pub cost: Cost,
    /// Of the whole session, even if part of it lies outside the period.
    pub waste_rate: Rate,
    pub costliest_pattern: String,
    /// That pattern's.
    pub instruction: String,
}

impl Ranking {
    /// A finding belongs to the period in which it began.
    pub fn of(
        store: &Store,
        filter: &Filter,
        mut score: impl FnMut(SessionId) -> Result<Arc<Option<ScoredSession>>>,
    ) -> Result<Self> {
        let mut ranking = Self::default();
        for length in store.session_lengths(filter)? {
            if let Some(scored) = &*score(length.session)? {
                ranking.add(scored, filter);
            }
        }
        for pattern in ranking.patterns.iter_mut().filter(|pattern| !pattern.rebuilds.is_empty()) {
            pattern.instruction = rebuild_remedy(&pattern.rebuilds).1.to_owned();
        }
        ranking
            .patterns
            .sort_by(|one, other| one.cost.rank(&other.cost).then(other.finding_count.cmp(&one.finding_count)));
        ranking.sessions.sort_by(|one, other| one.cost.rank(&other.cost));
        ranking.wasted = ranking.patterns.iter().map(|pattern| pattern.cost).chain([ranking.spent.zeroed()]).sum();
        ranking.omitted_sessions = ranking.sessions.len().saturating_sub(filter.limit.unwrap_or(usize::MAX));
        ranking.sessions.truncate(ranking.sessions.len() - ranking.omitted_sessions);
        Ok(ranking)
    }

    fn add(&mut self, ScoredSession { session, priced }: &ScoredSession, filter: &Filter) {
        self.session_count += 1;
        self.spent = [self.spent, priced.spent(|at| filter.covers(at))].into_iter().sum();
        let in_period = priced.waste().filter_map(|pattern| {
            let mut findings = Vec::from_iter(pattern.findings.iter().filter(|it| filter.covers(it.at)));
            findings.sort_by(|one, other| one.cost.rank(&other.cost));
            let ranked = |finding: &&Evidence| RankedFinding {
                session_id: session.id.clone(),
                title: session.title.clone(),
                finding: (*finding).clone(),
            };
            (!findings.is_empty()).then(|| RankedPattern {
                name: pattern.name.clone(),
                finding_count: findings.len(),
                cost: findings.iter().map(|it| it.cost).sum(),
                rebuilds: findings.iter().filter_map(|it| it.rebuild).collect(),
                session_count: 1,
                instruction: pattern.instruction.clone(),
                findings: findings.iter().take(FINDINGS_KEPT).map(ranked).collect(),
            })
        });
        let patterns: Vec<_> = in_period.collect();
        let Some(costliest) = patterns.iter().min_by(|one, other| one.cost.rank(&other.cost)) else { return };
        self.sessions.push(RankedSession {
            session_id: session.id.clone(),
            agent: session.agent.clone(),
            project: session.project.clone(),
            title: session.title.clone(),
            cost: patterns.iter().map(|pattern| pattern.cost).sum(),
            waste_rate: priced.score.waste_rate,
            costliest_pattern: costliest.name.clone(),
            instruction: costliest.instruction.clone(),
        });
        for pattern in patterns {
            match self.patterns.iter_mut().find(|known| known.name == pattern.name) {
                Some(known) => {
                    known.cost = [known.cost, pattern.cost].into_iter().sum();
                    known.finding_count += pattern.finding_count;
                    known.session_count += 1;
                    known.rebuilds.extend(pattern.rebuilds);
                    known.findings.extend(pattern.findings);
                    known.findings.sort_by(|one, other| one.finding.cost.rank(&other.finding.cost));
                    known.findings.truncate(FINDINGS_KEPT);
                }
                None => self.patterns.push(pattern),
            }
        }
    }
}
