//! What the rest of a session shows about a turn: which of its calls were wasted, and whether its work lasted.

use std::collections::HashSet;

use super::exchange::{Exchange, WorkItem};
use crate::analysis::waste::{self, CORRECTED_WORK, Rules, Weight};
use crate::model::CallKind;
use crate::query::git_activity;
use crate::store::{History, Result, SessionId, Store};

/// The sets have positions in the session.
#[derive(Default)]
pub(super) struct LaterEvents {
    /// Calls that a model should not learn to make.
    pub wasted: HashSet<u64>,
    /// Those of them that count in the waste rate.
    charged: HashSet<u64>,
    /// Edits that a later prompt had taken out.
    corrected: HashSet<u64>,
    /// The positions and turns of the commits, in order.
    commits: Vec<(u64, Option<u64>)>,
}

impl LaterEvents {
    pub fn of(store: &Store, session: SessionId, rules: &Rules) -> Result<Self> {
        let commits =
            git_activity(store, session, History::Own)?.commits.iter().map(|it| (it.position, it.turn)).collect();
        let mut later = Self { commits, ..Self::default() };
        for pattern in waste::score(store, session, rules)?.patterns {
            if pattern.name == CORRECTED_WORK {
                // A finding ends with the step that took the work out, if that is listed, and that step was right.
                later.corrected.extend(pattern.findings.iter().filter_map(|it| it.steps.first()));
            } else if pattern.weight != Weight::Advice {
                later.charged.extend(pattern.steps.iter().filter(|_| pattern.charged));
                later.wasted.extend(pattern.steps);
            }
        }
        Ok(later)
    }

    pub fn charged_calls(&self, exchange: &Exchange) -> usize {
        exchange.positions.clone().filter(|it| self.charged.contains(it)).count()
    }

    /// Whether a commit followed the turn's last edit, in that turn or the next.
    pub fn was_committed(&self, exchange: &Exchange) -> bool {
        let last_edit = exchange.work.iter().rev().find_map(|item| match item {
            WorkItem::Call(it) if it.call.kind == CallKind::Edit => Some(it.position),
            _ => None,
        });
        let commit = last_edit.and_then(|edit| self.commits.get(self.commits.partition_point(|(at, _)| *at < edit)));
        commit.is_some_and(|(_, turn)| *turn <= Some(exchange.turn + 1))
    }

    pub fn was_undone(&self, exchange: &Exchange) -> bool {
        exchange.positions.clone().any(|it| self.corrected.contains(&it))
    }
}
