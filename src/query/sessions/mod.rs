//! Lists top-level sessions with their subagents folded in, and ranks them by what a person remembers of them.

mod evidence;
mod passage;
mod ranking;
mod spelling;
mod trees;
mod words;

use std::cmp::Reverse;

use serde::{Deserialize, Serialize, Serializer};
use strum::{Display, IntoStaticStr, VariantArray};

pub(crate) use self::passage::BestPassage;
pub(crate) use self::ranking::{Match, Ranker};
pub(crate) use self::spelling::similar_names;
pub(crate) use self::trees::{Tree, trees};
pub(crate) use self::words::forms_of_words;
use super::usage::{Ledger, Totals};
use crate::store::{Filter, Listed, Result, Store};

/// An order of sessions: the latest or greatest first.
#[derive(Clone, Copy, PartialEq, Display, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum SortKey {
    Updated,
    Started,
    Cost,
    Tokens,
    Prompts,
    Calls,
}

/// A session that has no stored parent. Its tokens and cost include its subagents', as in `usage`.
#[derive(Serialize)]
pub(crate) struct TopSession {
    #[serde(flatten)]
    pub listed: Listed,
    /// How many it has, at any depth.
    pub subagents: usize,
    #[serde(rename = "cost_usd", serialize_with = "serialize_cost")]
    pub usage: Totals,
    /// Why it was found, if words were given.
    #[serde(flatten)]
    pub found: Option<Match>,
}

impl TopSession {
    /// `None` if the session was forgotten since the tree was read. Its usage is what `counted` lets through.
    pub fn read(
        store: &Store,
        ledger: &mut Ledger,
        tree: &Tree,
        counted: &Filter,
        found: Option<Match>,
    ) -> Result<Option<Self>> {
        let Some(session) = store.session(tree.root().row)? else { return Ok(None) };
        let usage = usage_of(tree, ledger, counted)?;
        let total_tokens = (usage.responses > 0).then_some(usage.total_tokens);
        let listed = Listed { total_tokens, ..store.with_totals(session, tree.activity)? };
        Ok(Some(Self { listed, subagents: tree.members.len() - 1, usage, found }))
    }
}

fn serialize_cost<S: Serializer>(usage: &Totals, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    super::usage::serialize_cost(&usage.cost_usd, serializer)
}

fn usage_of(tree: &Tree, ledger: &mut Ledger, counted: &Filter) -> Result<Totals> {
    let mut usage = Totals::default();
    for member in &tree.members {
        let parts = ledger.parts(member.row, &member.agent, &[counted.since, counted.until])?;
        parts.iter().filter(|it| counted.counts(&it.response)).for_each(|priced| usage += priced.totals);
    }
    Ok(usage)
}

/// Sorts items by their trees. Among equals, the most recently active comes first.
pub(crate) fn sort<T>(
    items: &mut Vec<(&Tree, T)>,
    key: SortKey,
    store: &Store,
    ledger: &mut Ledger,
    counted: &Filter,
) -> Result<()> {
    let mut value = |tree: &Tree| -> Result<i64> {
        Ok(match key {
            SortKey::Updated => 0,
            SortKey::Started => tree.root().started_at.map_or(i64::MIN, |at| at.as_duration().as_millis() as i64),
            SortKey::Cost => usage_of(tree, ledger, counted)?.cost_usd.map_or(-1, |dollars| (dollars * 1e9) as i64),
            SortKey::Tokens => usage_of(tree, ledger, counted)?.total_tokens.cast_signed(),
            SortKey::Prompts => store.prompts_and_calls(tree.root().row)?.0.cast_signed(),
            SortKey::Calls => store.prompts_and_calls(tree.root().row)?.1.cast_signed(),
        })
    };
    let mut valued = items.drain(..).map(|item| Ok((value(item.0)?, item))).collect::<Result<Vec<_>>>()?;
    valued.sort_by_key(|(value, (tree, _))| (Reverse(*value), tree.recency));
    items.extend(valued.into_iter().map(|(_, item)| item));
    Ok(())
}
