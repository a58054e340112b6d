//! Chooses which folders get watches when there are too few for all.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

/// Seconds by which a folder must be more recent than another to take its watch, so that two busy
/// folders do not pass one back and forth.
const HYSTERESIS: i64 = 30;

/// The most watches to move in one round. Removing a watch is slow, so a large change takes several rounds.
const MAX_MOVES: usize = 128;

/// A folder that has a watch, or lacks one only because the watches ran out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate<'a> {
    pub tree: usize,
    pub path: &'a Path,
    /// When anything in or below the folder last changed. A parent therefore never ranks behind its child.
    pub last_used: i64,
    pub watched: bool,
}

impl Candidate<'_> {
    fn rank(&self) -> i64 {
        self.last_used.saturating_add(if self.watched { HYSTERESIS } else { 0 })
    }
}

/// Changes that put the same number of watches on the most recently used folders.
#[derive(Debug, Default)]
pub struct Moves<'a> {
    /// The folders that lose their watch, children before parents.
    pub from: Vec<Candidate<'a>>,
    /// The folders that gain a watch, parents before children.
    pub to: Vec<Candidate<'a>>,
}

/// Plans the moves. `limits` holds the most watches that each tree may have.
pub fn rebalance(mut candidates: Vec<Candidate<'_>>, mut limits: Vec<usize>) -> Moves<'_> {
    let mut moves = Moves::default();
    let ranks = |watched| candidates.iter().filter(move |candidate| candidate.watched == watched).map(Candidate::rank);
    if ranks(false).max().zip(ranks(true).min()).is_none_or(|(best_polled, worst_watched)| best_polled <= worst_watched)
    {
        return moves;
    }
    // Trees that overlap share the watch on a path.
    let watches = candidates
        .iter()
        .filter(|candidate| candidate.watched)
        .map(|candidate| candidate.path)
        .collect::<HashSet<_>>()
        .len();
    let mut chosen = HashSet::new();
    candidates.sort_unstable_by_key(|candidate| (Reverse(candidate.rank()), !candidate.watched, candidate.path));
    for candidate in candidates {
        let gets_watch = limits[candidate.tree] > 0 && (chosen.len() < watches || chosen.contains(candidate.path));
        if gets_watch {
            limits[candidate.tree] -= 1;
            chosen.insert(candidate.path);
        }
        match (candidate.watched, gets_watch) {
            (true, false) => moves.from.push(candidate),
            (false, true) => moves.to.push(candidate),
            _ => {}
        }
    }
    moves.from.reverse();
    moves.from.truncate(MAX_MOVES);
    moves.to.truncate(MAX_MOVES);
    moves
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moves(folders: &[(usize, &str, i64, bool)], limits: &[usize]) -> String {
        let candidates = folders.iter().map(|&(tree, path, last_used, watched)| Candidate {
            tree,
            path: Path::new(path),
            last_used,
            watched,
        });
        let moves = rebalance(candidates.collect(), limits.to_vec());
        let names = |candidates: &[Candidate]| {
            candidates.iter().map(|candidate| candidate.path.to_str().unwrap()).collect::<Vec<_>>().join(" ")
        };
        format!("{} > {}", names(&moves.from), names(&moves.to))
    }

    #[test]
    fn watches_move_to_recent_folders_and_their_parents() {
        let folders = [
            (0, "r", 900, true),
            (0, "r/a", 1, true),
            (0, "r/a/x", 1, true),
            (0, "r/b/y", 900, false),
            (0, "r/b", 900, false),
        ];
        assert_eq!(moves(&folders, &[9]), "r/a/x r/a > r/b r/b/y");
    }

    #[test]
    fn a_folder_that_is_nearly_as_recent_keeps_its_watch() {
        assert_eq!(moves(&[(0, "r", 900, true), (0, "r/a", 880, true), (0, "r/b", 900, false)], &[9]), " > ");
    }

    #[test]
    fn a_root_at_its_own_limit_takes_nothing_from_another() {
        assert_eq!(moves(&[(0, "r", 900, true), (0, "r/a", 900, false), (1, "s", 1, true)], &[1, 9]), " > ");
    }
}
