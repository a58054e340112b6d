//! Weighs the evidence that a session is behind a commit.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::checkout::{Checkout, Relation};
use super::lines::{Attributor, File, precedes};
use super::matcher::{is_substantial, significant};
use crate::model::{DiffLine, Edit, Hunk, Operation, Sign};
use crate::query::{EditReader, FullResults, commits_in, edits_in_diff};
use crate::store::{SessionId, Store};
use crate::sys::git::{Commit, CommitTimes, Git, History};

/// How long a commit may take after its call, since hooks and approval come first.
const CALL_TO_COMMIT: SignedDuration = SignedDuration::from_mins(30);

/// A subject of fewer words, such as "Fix tests", is used again and again.
const DISTINCT_SUBJECT_WORDS: usize = 3;

/// A session with no other evidence needs this many of the commit's lines, or a fifth of them.
const ENOUGH_LINES: usize = 5;

/// Why a session is taken to be behind a commit.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Evidence {
    /// Git printed the commit's hash when the session committed.
    pub hash: bool,
    /// The session committed with the same subject.
    pub subject: bool,
    /// How many of the commit's lines are in the session's edits.
    pub lines: usize,
    /// How many substantial lines the commit adds or, if it adds none, removes.
    pub commit_lines: usize,
    /// The position of the session's call that committed, or else of its last edit of those lines.
    pub position: u64,
}

/// A file in a commit, with all its lines.
struct ChangedFile {
    /// The new path first, if it was moved.
    paths: Vec<String>,
    hunk: Hunk,
}

type Findings = HashMap<SessionId, Evidence>;

/// The sessions behind a commit, the best supported first.
pub(crate) fn sessions_behind(
    store: &Store,
    (checkout, git): (&Checkout, &Git),
    commit: &Commit,
) -> Result<Vec<(SessionId, Evidence)>> {
    let (mut attributor, mut found) = (Attributor::new(store, checkout), Findings::new());
    let files = edits_in_diff(&git.whole_diff(commit)?, 1).into_iter().filter_map(ChangedFile::of).collect::<Vec<_>>();
    attributor.look_up(files.iter().flat_map(|file| &file.paths).map(String::as_str))?;
    // A shallow clone lacks the parent.
    let parent = commit.parents.first().and_then(|parent| git.commit(parent).ok());
    let earlier = parent.map_or(Timestamp::MIN, |parent| parent.times.authored.min(commit.times.authored));
    let mut commit_lines = weigh_added_lines(&mut attributor, &files, (earlier, commit.times), &mut found)?;
    if commit_lines == 0 {
        commit_lines = weigh_removed_lines(&mut attributor, EditReader::new(store), &files, commit.times, &mut found)?;
    }
    weigh_calls(store, checkout, commit, &mut found)?;

    let sessions = found.into_iter().map(|(session, evidence)| (session, Evidence { commit_lines, ..evidence }));
    let mut sessions: Vec<_> = sessions.filter(|(_, evidence)| evidence.is_enough()).collect();
    sessions.sort_by_key(|&(session, it)| std::cmp::Reverse((it.hash, it.subject, it.lines, session)));
    Ok(sessions)
}

impl Evidence {
    fn is_enough(&self) -> bool {
        self.hash || self.subject || self.lines >= ENOUGH_LINES || self.lines * 5 >= self.commit_lines
    }

    fn add_line(&mut self, position: u64) {
        (self.lines, self.position) = (self.lines + 1, self.position.max(position));
    }
}

/// Counts each new line for the session that wrote it, and returns how many there are.
fn weigh_added_lines(
    attributor: &mut Attributor,
    files: &[ChangedFile],
    (earlier, times): (Timestamp, CommitTimes),
    found: &mut Findings,
) -> Result<usize> {
    let mut total = 0;
    for file in files {
        let new: Vec<&DiffLine> = file.hunk.new_lines().collect();
        let earlier = CommitTimes { authored: earlier, committed: earlier };
        let commits = new.iter().map(|line| Some(if line.sign == Sign::Added { times } else { earlier })).collect();
        let lines: Vec<&str> = new.iter().map(|line| line.text.as_str()).collect();
        let history = History { lines: commits, paths: file.paths.clone() };
        let authors = attributor.place(&File { path: &file.paths[0], lines: &lines, history })?;
        // A line that was only moved or formatted is not the work of this commit.
        let removed: Vec<u8> = file.lines(Sign::Removed).flatten().collect();
        let removed_lines: HashSet<_> = file.lines(Sign::Removed).collect();
        let is_only_formatted = file.lines(Sign::Added).flatten().eq(removed);
        for (line, author) in new.iter().zip(authors).filter(|_| !is_only_formatted) {
            if line.sign == Sign::Added && is_substantial(&line.text) && !removed_lines.contains(&key(line)) {
                total += 1;
                author.inspect(|edit| found.entry(edit.session).or_default().add_line(edit.position));
            }
        }
    }
    Ok(total)
}

/// Counts each line that the commit removes for the last session to remove it, and returns how many there are.
fn weigh_removed_lines(
    attributor: &mut Attributor,
    mut reader: EditReader,
    files: &[ChangedFile],
    times: CommitTimes,
    found: &mut Findings,
) -> Result<usize> {
    let mut total = 0;
    for file in files {
        let kept: HashSet<_> = file.lines(Sign::Added).collect();
        let removed = file.hunk.lines.iter().filter(|line| line.sign == Sign::Removed && is_substantial(&line.text));
        let mut left: HashSet<_> = removed.map(key).filter(|line| !kept.contains(line)).collect();
        total += left.len();
        let candidates =
            attributor.candidates(&File { path: &file.paths[0], lines: &[], history: History::default() })?;
        for candidate in
            candidates.iter().rev().filter(|it| it.relation >= Relation::Namesake && precedes(it.at, times.committed))
        {
            let edit = &candidate.edit;
            let before = left.len();
            if edit.operation == Operation::Delete && file.hunk.new_lines().next().is_none() {
                left.clear();
            }
            let hunks = reader.asked(edit)?.into_hunks();
            for line in hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.sign == Sign::Removed) {
                left.remove(&key(line));
            }
            (left.len()..before).for_each(|_| found.entry(edit.session).or_default().add_line(edit.position));
        }
    }
    Ok(total)
}

/// Looks for the call that made the commit, or the one that it was amended or rebased from.
fn weigh_calls(store: &Store, checkout: &Checkout, commit: &Commit, found: &mut Findings) -> Result<()> {
    let (mut results, mut by_subject) = (FullResults::new(store), Vec::new());
    let CommitTimes { authored, committed } = commit.times;
    for mut placed in store.commit_calls()? {
        let leads_to = |time: Timestamp| {
            precedes(placed.at, time) && placed.at.is_some_and(|at| time.duration_since(at) < CALL_TO_COMMIT)
        };
        let is_timely = leads_to(authored) || leads_to(committed);
        // Only a likely call is worth reading from its original.
        let is_likely = is_timely || placed.call.target.as_deref().is_some_and(|it| it.contains(&commit.subject));
        for made in commits_in(&mut placed, Some(&mut results).filter(|_| is_likely))? {
            let has_subject = made.subject.as_deref() == Some(without_pull_request(&commit.subject))
                || made.subject.as_ref() == Some(&commit.subject);
            if made.hash.is_some_and(|hash| commit.hash.starts_with(&hash)) {
                let evidence = found.entry(placed.session).or_default();
                *evidence = Evidence { hash: true, subject: has_subject, position: placed.position, ..*evidence };
            } else if has_subject && precedes(placed.at, committed) {
                by_subject.push((placed.session, placed.position, is_timely));
            }
        }
    }
    // Other commits can have the same subject, so something else must point to the session too.
    let is_distinct = commit.subject.split_whitespace().count() >= DISTINCT_SUBJECT_WORDS;
    let has_timely = by_subject.iter().any(|&(.., is_timely)| is_timely);
    let is_unexplained = found.is_empty();
    for (session, position, is_timely) in by_subject {
        let is_here = checkout.is_workplace(&store.workplace(session)?);
        let is_supported = match found.get(&session) {
            Some(evidence) => !evidence.hash,
            None if is_timely => is_distinct || is_here && is_unexplained,
            None => is_distinct && is_here && is_unexplained && !has_timely,
        };
        if is_supported {
            let evidence = found.entry(session).or_default();
            *evidence = Evidence { subject: true, position, ..*evidence };
        }
    }
    Ok(())
}

/// A squashed pull request has its number added, as in "Fix the tax (#12)".
fn without_pull_request(subject: &str) -> &str {
    subject.rsplit_once(" (#").filter(|(_, rest)| rest.ends_with(')')).map_or(subject, |(subject, _)| subject)
}

fn key(line: &DiffLine) -> Vec<u8> {
    significant(&line.text).collect()
}

impl ChangedFile {
    fn of(edit: Edit) -> Option<Self> {
        let paths = [edit.path].into_iter().chain(edit.moved_from).collect();
        Some(Self { paths, hunk: edit.change.into_hunks().into_iter().next()? })
    }

    fn lines(&self, sign: Sign) -> impl Iterator<Item = Vec<u8>> {
        self.hunk.lines.iter().filter(move |line| line.sign == sign).map(key)
    }
}
