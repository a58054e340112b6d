//! What a session and its subagents changed, summed up by file.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use super::{Commit, PullRequest, git_activity};
use crate::model::text::one_line;
use crate::model::{LineCounts, Operation, counted, with_commas};
use crate::store::{History, Result, SessionId, Store};

#[derive(Default, Serialize)]
pub(crate) struct Changes {
    /// The most often edited first.
    pub files: Vec<ChangedFile>,
    pub commits: Vec<Commit>,
    pub pull_requests: Vec<PullRequest>,
}

#[derive(Clone, Serialize)]
pub(crate) struct ChangedFile {
    pub path: String,
    /// The effect of all its edits together.
    pub operation: Operation,
    pub edits: u64,
    /// Lines, summed over the edits that record them.
    pub added: Option<u64>,
    pub removed: Option<u64>,
}

impl Changes {
    /// Groups the changes by `key`, which is given each one's time and, unless a subagent made it, its turn.
    /// Those with no key are left out.
    pub fn grouped<K: Ord>(
        store: &Store,
        session: SessionId,
        history: History,
        key: impl Fn(Option<Timestamp>, Option<Option<u64>>) -> Option<K>,
    ) -> Result<BTreeMap<K, Self>> {
        let mut groups = BTreeMap::<K, Self>::new();
        for member in store.session_tree(session)? {
            let key = |at, turn: Option<u64>| key(at, (member == session).then_some(turn));
            let history = if member == session { history } else { History::Own };
            for edit in store.edits_of(member, history)? {
                let Some(key) = key(edit.at, edit.turn) else { continue };
                let (path, operation, added, removed) = (edit.path, edit.operation, edit.added, edit.removed);
                groups.entry(key).or_default().files.push(ChangedFile { path, operation, edits: 1, added, removed });
            }
            let activity = git_activity(store, member, history)?;
            for commit in activity.commits {
                let Some(key) = key(commit.at, commit.turn) else { continue };
                let commits = &mut groups.entry(key).or_default().commits;
                let replaced = commits.pop_if(|_| commit.amends);
                commits.push(Commit { subject: commit.subject.or(replaced.and_then(|it| it.subject)), ..commit });
            }
            for request in activity.pull_requests {
                let Some(key) = key(request.at, request.turn) else { continue };
                groups.entry(key).or_default().pull_requests.push(request);
            }
        }
        groups.values_mut().for_each(|group| group.files = merged(std::mem::take(&mut group.files)));
        Ok(groups)
    }

    /// The changes whose time passes the test.
    pub fn of(
        store: &Store,
        session: SessionId,
        history: History,
        is_wanted: impl Fn(Option<Timestamp>) -> bool,
    ) -> Result<Self> {
        Ok(Self::grouped(store, session, history, |at, _| is_wanted(at).then_some(()))?.remove(&()).unwrap_or_default())
    }

    pub fn line_counts(&self) -> LineCounts {
        let sum =
            |lines: fn(&ChangedFile) -> Option<u64>| self.files.iter().filter_map(lines).reduce(u64::saturating_add);
        LineCounts { added: sum(|file| file.added), removed: sum(|file| file.removed) }
    }

    /// Such as "3 files changed (+20 −4)".
    pub fn files_summary(&self) -> Option<String> {
        let LineCounts { added, removed } = self.line_counts();
        let lines = line_counts(added, removed).map(|lines| format!(" ({lines})"));
        let files = counted(self.files.len() as u64, "file");
        (!self.files.is_empty()).then(|| format!("{files} changed{}", lines.unwrap_or_default()))
    }
}

impl ChangedFile {
    /// Such as "new, +20" or "+3 −1".
    pub fn summary(&self) -> Option<String> {
        let state = match self.operation {
            Operation::Create => Some("new"),
            Operation::Delete => return Some("deleted".to_owned()),
            Operation::Move => Some("moved here"),
            Operation::Change => None,
        };
        state.map(str::to_owned).into_iter().chain(line_counts(self.added, self.removed)).reduce(|a, b| a + ", " + &b)
    }
}

fn line_counts(added: Option<u64>, removed: Option<u64>) -> Option<String> {
    let parts = [('+', added), ('−', removed)].into_iter();
    let parts =
        parts.filter_map(|(sign, lines)| Some(format!("{sign}{}", with_commas(lines.filter(|&lines| lines > 0)?))));
    parts.reduce(|added, removed| added + " " + &removed)
}

/// One entry for each path, from entries in the order of their edits.
fn merged(edits: Vec<ChangedFile>) -> Vec<ChangedFile> {
    let (mut files, mut indexes) = (Vec::<ChangedFile>::new(), HashMap::new());
    for edit in edits {
        let index = *indexes.entry(edit.path.clone()).or_insert(files.len());
        let Some(file) = files.get_mut(index) else {
            files.push(edit);
            continue;
        };
        file.operation = match (file.operation, edit.operation) {
            (_, Operation::Delete) => Operation::Delete,
            (Operation::Delete, _) => Operation::Change,
            (first, _) => first,
        };
        let add = |sum: Option<u64>, more: Option<u64>| sum.into_iter().chain(more).reduce(u64::saturating_add);
        (file.edits, file.added, file.removed) =
            (file.edits + 1, add(file.added, edit.added), add(file.removed, edit.removed));
    }
    files.sort_by_key(|file| std::cmp::Reverse(file.edits));
    files
}

/// A path or a command on one line, without the session's directory where that goes without saying.
pub(crate) fn short_target(target: &str, cwd: Option<&str>, width: usize) -> String {
    let short = cwd.filter(|cwd| cwd.len() > 1).and_then(|cwd| {
        let in_folder = || target.strip_prefix("cd ")?.strip_prefix(cwd)?.strip_prefix(" && ");
        target.strip_prefix(cwd).and_then(|rest| rest.strip_prefix('/')).or_else(in_folder)
    });
    one_line(short.filter(|short| !short.is_empty()).unwrap_or(target), width)
}
