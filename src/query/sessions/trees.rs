//! Groups each top-level session with its subagents.

use std::collections::{BTreeMap, HashMap};

use crate::store::{Activity, Filter, Result, SessionNode, Store};

/// The deepest nesting that is followed. The limit stops a cycle of sessions that name each other as parent.
const MAX_DEPTH: usize = 64;

pub(crate) struct Tree {
    /// The top-level session comes first.
    pub members: Vec<SessionNode>,
    /// Its place among the trees, from the most recently active.
    pub(super) recency: usize,
    /// Whether any member passes the filter.
    pub is_wanted: bool,
    pub activity: Option<Activity>,
}

impl Tree {
    pub fn root(&self) -> &SessionNode {
        &self.members[0]
    }

    pub(super) fn steps(&self) -> usize {
        self.members.iter().map(|member| member.steps).sum()
    }
}

/// Every tree, wanted or not, the most recently active first. With `only_active`, only running ones are wanted.
pub(crate) fn trees(store: &Store, filter: &Filter, only_active: bool) -> Result<Vec<Tree>> {
    let nodes = store.session_nodes(filter)?;
    let places: HashMap<_, _> = nodes.iter().enumerate().map(|(place, node)| (node.row, place)).collect();
    let parents: Vec<_> = nodes.iter().map(|node| places.get(&node.parent?).copied()).collect();
    let root_of = |place: usize| {
        let root = std::iter::successors(Some(place), |&child| parents[child]).take(MAX_DEPTH).last();
        root.filter(|&root| parents[root].is_none()).unwrap_or(place)
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (place, node) in nodes.into_iter().enumerate() {
        let root = root_of(place);
        let members = groups.entry(root).or_default();
        members.insert(if place == root { 0 } else { members.len() }, node);
    }

    let running = if only_active { store.running_sessions(filter)? } else { Vec::new() };
    let running: HashMap<_, _> = running.into_iter().map(|(session, activity)| (session.row, activity)).collect();
    let tree = |(recency, members): (usize, Vec<SessionNode>)| {
        let activity = members.iter().filter_map(|member| running.get(&member.row).copied()).min();
        let is_wanted = if only_active { activity.is_some() } else { members.iter().any(|it| it.passes_filter) };
        Tree { members, recency, is_wanted, activity }
    };
    Ok(groups.into_values().enumerate().map(tree).collect())
}
