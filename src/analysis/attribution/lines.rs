//! Chooses the edit that wrote each line of a file.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use super::checkout::{Checkout, Relation, root_of};
use super::matcher::{Match, Matcher, STRONG_MATCH, is_substantial};
use crate::model::{Change, Hunk, Operation};
use crate::query::{EditReader, git_activity};
use crate::store::{self, FileEdit, Result, SessionId, Store, Workplace};
use crate::sys::git::{CommitTimes, History};

/// Git's times are whole seconds, rounded down.
const COMMIT_ROUNDING: SignedDuration = SignedDuration::from_secs(1);

/// A match of this many significant bytes shows that a checkout is a copy of this one, whatever its name.
const PROOF_OF_COPY: usize = 200;

/// Less is needed if no checkout that is known to be related has any of the file: the longer length, or a whole hunk
/// of the shorter.
const SIGN_OF_COPY: RangeInclusive<usize> = 60..=96;

/// A commit made this soon after a session ran git is taken to be that session's.
const OWN_COMMIT_DELAY: SignedDuration = SignedDuration::from_mins(1);

/// How many moves of a file are followed.
const MAX_PATHS: usize = 32;

pub(crate) struct File<'a> {
    /// Relative to the checkout.
    pub path: &'a str,
    pub lines: &'a [&'a str],
    pub history: History,
}

pub(crate) struct Attributor<'a> {
    store: &'a Store,
    checkout: &'a Checkout,
    reader: EditReader<'a>,
    /// The edits that were looked up, by the name of their file.
    edits: HashMap<String, Vec<Rc<FileEdit>>>,
    workplaces: HashMap<SessionId, Rc<Workplace>>,
    /// When each session ran `git commit`.
    commit_calls: HashMap<SessionId, Vec<Timestamp>>,
}

/// An edit of the file, in any checkout.
pub(super) struct Candidate {
    pub edit: Rc<FileEdit>,
    pub relation: Relation,
    /// The checkout in which it was made.
    root: String,
    /// The edit's time, or else the start of its session.
    pub at: Option<Timestamp>,
}

/// What an edit's text has in common with the file.
#[derive(Default)]
struct Finding {
    matches: Vec<Match>,
    /// It replaced its old text everywhere, so it accounts for every place of a match.
    is_everywhere: bool,
    /// It wrote the whole file, and may have repeated lines that were there already.
    may_repeat: bool,
}

/// Of two edits that could have written a line, the greater wins, and then the later.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Rank {
    is_strong: bool,
    is_related: bool,
    precedes_first_commit: bool,
}

impl<'a> Attributor<'a> {
    pub fn new(store: &'a Store, checkout: &'a Checkout) -> Self {
        let (edits, workplaces, commit_calls) = Default::default();
        Self { store, checkout, reader: EditReader::new(store), edits, workplaces, commit_calls }
    }

    /// The edit that wrote each line, where one is known.
    pub fn attribute(&mut self, file: &File) -> Result<Vec<Option<Rc<FileEdit>>>> {
        let mut authors = self.place(file)?;
        follow_neighbours(file.lines, &mut authors);
        Ok(authors)
    }

    /// Places each line by its own text alone.
    pub(super) fn place(&mut self, file: &File) -> Result<Vec<Option<Rc<FileEdit>>>> {
        let found = self.findings(file)?;
        let commit_of = |line: usize| file.history.lines.get(line).copied().flatten();
        let mut commits: Vec<_> = file.history.lines.iter().flatten().map(|times| times.authored).collect();
        commits.sort_unstable();

        let mut authors: Vec<Option<(Rank, &Candidate)>> = vec![None; file.lines.len()];
        for (candidate, finding) in &found {
            let Candidate { edit, relation, at, .. } = candidate;
            let next_commit = at.and_then(|at| commits.get(commits.partition_point(|&time| !precedes(Some(at), time))));
            for matched in &finding.matches {
                let is_strong = matched.is_whole || matched.length >= STRONG_MATCH;
                for &line in places(matched, finding.is_everywhere, *at, commit_of).into_iter().flatten() {
                    let commit = commit_of(line);
                    let is_too_late =
                        commit.is_some_and(|commit| !precedes(*at, commit.committed.max(commit.authored)));
                    // If the file was committed in between, a common line is more likely to be someone else's.
                    let is_stale = next_commit.is_some_and(|&next| commit.is_none_or(|commit| next < commit.authored));
                    if is_too_late || is_stale && !is_strong {
                        continue;
                    }
                    let precedes_first_commit = commit.is_none_or(|commit| precedes(*at, commit.authored));
                    let rank = Rank { is_related: *relation >= Relation::Namesake, is_strong, precedes_first_commit };
                    let wins = match authors[line] {
                        None => true,
                        Some((best, _)) if rank != best => rank > best,
                        Some((_, earlier)) if earlier.root != candidate.root => {
                            self.nearness(candidate, commit)? >= self.nearness(earlier, commit)?
                        }
                        Some((_, earlier)) => !finding.may_repeat || earlier.edit.path != edit.path,
                    };
                    if wins {
                        authors[line] = Some((rank, candidate));
                    }
                }
            }
        }
        Ok(authors.into_iter().map(|author| author.map(|(_, candidate)| Rc::clone(&candidate.edit))).collect())
    }

    /// Tells parallel attempts in two checkouts apart: whether the session made the line's commit, and then whether it
    /// worked in this very checkout.
    fn nearness(&mut self, candidate: &Candidate, commit: Option<CommitTimes>) -> Result<(bool, bool)> {
        let session = candidate.edit.session;
        if !self.commit_calls.contains_key(&session) {
            let commits = git_activity(self.store, session, store::History::Own)?.commits;
            self.commit_calls.insert(session, commits.iter().filter_map(|commit| commit.at).collect());
        }
        let leads_to = |at, CommitTimes { authored, .. }| {
            precedes(Some(at), authored) && authored.duration_since(at) < OWN_COMMIT_DELAY
        };
        let has_committed =
            commit.is_some_and(|commit| self.commit_calls[&session].iter().any(|&at| leads_to(at, commit)));
        Ok((has_committed, self.checkout.is_at(&candidate.root)))
    }

    /// Looks up the edits of all these files at once, since each lookup reads every edit's path.
    pub(super) fn look_up<'p>(&mut self, paths: impl Iterator<Item = &'p str>) -> Result<()> {
        let names: HashSet<_> = paths.map(file_name).filter(|name| !self.edits.contains_key(*name)).collect();
        if !names.is_empty() {
            self.edits.extend(names.iter().map(|&name| (name.to_owned(), Vec::new())));
            for edit in self.store.edits_where(|path| names.contains(file_name(path)))? {
                if let Some(edits) = self.edits.get_mut(file_name(&edit.path)) {
                    edits.push(Rc::new(edit));
                }
            }
        }
        Ok(())
    }

    /// The edits of the file under each path that it has had, oldest first.
    pub(super) fn candidates(&mut self, file: &File) -> Result<Vec<Candidate>> {
        let mut paths = vec![file.path.to_owned()];
        paths.extend(file.history.paths.iter().filter(|path| *path != file.path).cloned());
        self.look_up(paths.iter().map(String::as_str))?;
        let (mut candidates, mut done) = (Vec::new(), 0);
        while let Some(path) = paths.get(done).filter(|_| done < MAX_PATHS).cloned() {
            self.look_up([path.as_str()].into_iter())?;
            for edit in self.edits.get(file_name(&path)).cloned().unwrap_or_default() {
                let Some(root) = root_of(&edit.path, &path) else { continue };
                let session = self.workplace(edit.session)?;
                let Some(relation) = self.checkout.relation(root, &session) else { continue };
                let earlier = edit.moved_from.as_deref().and_then(|from| from.strip_prefix(root));
                let earlier = earlier.map(|path| path.trim_start_matches('/').to_owned());
                paths.extend(earlier.filter(|path| !paths.contains(path)));
                candidates.push(Candidate {
                    at: edit.at.or(session.started_at),
                    root: root.to_owned(),
                    edit,
                    relation,
                });
            }
            done += 1;
        }
        candidates.sort_by_key(Candidate::order);
        Ok(candidates)
    }

    pub(super) fn workplace(&mut self, session: SessionId) -> Result<Rc<Workplace>> {
        if let Some(known) = self.workplaces.get(&session) {
            return Ok(Rc::clone(known));
        }
        let found = Rc::new(self.store.workplace(session)?);
        self.workplaces.insert(session, Rc::clone(&found));
        Ok(found)
    }

    /// The edits that have text in common with the file, oldest first. Those of a checkout that is not known to be
    /// related count only if one of them shows it to be a copy.
    fn findings(&mut self, file: &File) -> Result<Vec<(Candidate, Finding)>> {
        let matcher = Matcher::new(file.lines);
        let (related, others): (Vec<_>, Vec<_>) =
            self.candidates(file)?.into_iter().partition(|candidate| candidate.relation >= Relation::Namesake);
        let mut found = self.compare_all(&matcher, related)?;
        let mut copies = HashSet::new();
        for Candidate { edit, relation, .. } in &others {
            let needs_proof = !found.is_empty() || *relation == Relation::Other;
            let lengths = if needs_proof { PROOF_OF_COPY..=PROOF_OF_COPY } else { SIGN_OF_COPY };
            if !copies.contains(&edit.path)
                && new_texts(self.reader.asked(edit)?).iter().any(|text| matcher.has_run(text, &lengths))
            {
                copies.insert(edit.path.clone());
            }
        }
        found.extend(
            self.compare_all(&matcher, others.into_iter().filter(|it| copies.contains(&it.edit.path)).collect())?,
        );
        found.sort_by_key(|(candidate, _)| candidate.order());
        Ok(found)
    }

    fn compare_all(&mut self, matcher: &Matcher, candidates: Vec<Candidate>) -> Result<Vec<(Candidate, Finding)>> {
        let mut found = Vec::new();
        for candidate in candidates {
            let finding = self.compare(matcher, &candidate.edit)?;
            found.extend((!finding.matches.is_empty()).then_some((candidate, finding)));
        }
        Ok(found)
    }

    /// Reads the result only where the input leaves a doubt, since that is much slower.
    fn compare(&mut self, matcher: &Matcher, edit: &FileEdit) -> Result<Finding> {
        let finding = Finding::of(matcher, self.reader.asked(edit)?, edit);
        let is_in_doubt = |it: &Match| finding.may_repeat || it.has_partial_line || it.places.len() > 1;
        if edit.has_result_text && finding.matches.iter().any(is_in_doubt) {
            return Ok(Finding::of(matcher, self.reader.made(edit)?, edit));
        }
        Ok(finding)
    }
}

impl Candidate {
    fn order(&self) -> (Option<Timestamp>, SessionId, u64) {
        (self.at, self.edit.session, self.edit.position)
    }
}

impl Finding {
    fn of(matcher: &Matcher, mut change: Change, edit: &FileEdit) -> Self {
        let may_repeat = matches!(change, Change::Content(_)) && !edit.is_new_file;
        let (mut is_fragment, mut is_everywhere) = (false, false);
        if let Change::Replacements(parts) = &mut change {
            parts.retain(|part| matcher.may_contain(&part.new));
            (is_fragment, is_everywhere) = (true, parts.iter().all(|part| part.is_everywhere));
        }
        let hunks = if edit.operation == Operation::Delete { Vec::new() } else { change.into_hunks() };
        let matches = hunks.iter().flat_map(|hunk| matcher.find(hunk, is_fragment)).collect();
        Self { matches, is_everywhere, may_repeat }
    }
}

fn new_texts(change: Change) -> Vec<String> {
    match change {
        Change::Replacements(parts) => parts.into_iter().map(|part| part.new).collect(),
        Change::Content(text) => vec![text],
        change => change.into_hunks().iter().map(Hunk::new_text).collect(),
    }
}

/// Where the file has an edit's text at several places, the edit made the one that was committed next, if only one was.
fn places(
    matched: &Match,
    is_everywhere: bool,
    at: Option<Timestamp>,
    commit_of: impl Fn(usize) -> Option<CommitTimes>,
) -> Vec<&Vec<usize>> {
    if is_everywhere || matched.places.len() == 1 {
        return matched.places.iter().collect();
    }
    let time = |lines: &[usize]| commit_of(lines[0]).map_or(Timestamp::MAX, |commit| commit.committed);
    let later = matched.places.iter().filter(|lines| precedes(at, time(lines)));
    let next = later.clone().map(|lines| time(lines)).min();
    let chosen: Vec<_> = later.filter(|lines| Some(time(lines)) == next).collect();
    if chosen.len() == 1 { chosen } else { Vec::new() }
}

/// Whether something done at `at` can be part of a commit. An unknown time rules nothing out.
pub(super) fn precedes(at: Option<Timestamp>, commit: Timestamp) -> bool {
    at.is_none_or(|at| at.duration_since(commit) < COMMIT_ROUNDING)
}

/// Gives each run of slight lines the author of the lines on both sides, if they agree. At an end of the file the
/// run's own author stands in for the missing side.
fn follow_neighbours(lines: &[&str], authors: &mut [Option<Rc<FileEdit>>]) {
    let mut start = 0;
    for run in lines.chunk_by(|one, next| is_substantial(one) == is_substantial(next)) {
        let range = start..start + run.len();
        start = range.end;
        if is_substantial(run[0]) {
            continue;
        }
        let own = authors[range.clone()].iter().flatten().next();
        let above = range.start.checked_sub(1).map_or(own, |line| authors[line].as_ref());
        let below = authors.get(range.end).map_or(own, Option::as_ref);
        let agreed = above.zip(below).filter(|(above, below)| above.session == below.session);
        // Within one session, the edit that has the line says best which prompt asked for it.
        let author = agreed
            .map(|(above, below)| Rc::clone(if own.is_some_and(|own| Rc::ptr_eq(own, below)) { below } else { above }));
        authors[range].fill(author);
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
