//! Decides which folders deserve the watches when there are too few.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

/// Seconds by which a folder must be more recent than another to take its watch, so that two busy
/// folders do not pass one back and forth.
const HEAD_START: i64 = 30;

/// Giving up a watch is slow, so a large change is spread over several rounds.
const MAX_MOVES: usize = 128;

/// A folder that has a watch, or lacks one only because they ran out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claim<'a> {
    pub tree: usize,
    pub path: &'a Path,
    /// When anything in or below it last changed, so a parent never ranks behind its child.
    pub used: i64,
    pub watched: bool,
}

impl Claim<'_> {
    fn rank(&self) -> i64 {
        self.used.saturating_add(if self.watched { HEAD_START } else { 0 })
    }
}

/// The same number of watches, on the most recently used folders.
#[derive(Debug, Default)]
pub struct Moves<'a> {
    /// Children come before their parents.
    pub from: Vec<Claim<'a>>,
    /// Parents come before their children.
    pub to: Vec<Claim<'a>>,
}

/// `allowance` holds the most watches that each tree may have.
pub fn share(mut claims: Vec<Claim<'_>>, mut allowance: Vec<usize>) -> Moves<'_> {
    let mut moves = Moves::default();
    let ranks = |watched| claims.iter().filter(move |claim| claim.watched == watched).map(Claim::rank);
    if ranks(false).max().zip(ranks(true).min()).is_none_or(|(best_polled, worst_watched)| best_polled <= worst_watched)
    {
        return moves;
    }
    // Trees that overlap share the watch on a path.
    let watches = claims.iter().filter(|claim| claim.watched).map(|claim| claim.path).collect::<HashSet<_>>().len();
    let mut chosen = HashSet::new();
    claims.sort_unstable_by_key(|claim| (Reverse(claim.rank()), !claim.watched, claim.path));
    for claim in claims {
        let deserves = allowance[claim.tree] > 0 && (chosen.len() < watches || chosen.contains(claim.path));
        if deserves {
            allowance[claim.tree] -= 1;
            chosen.insert(claim.path);
        }
        match (claim.watched, deserves) {
            (true, false) => moves.from.push(claim),
            (false, true) => moves.to.push(claim),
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

    fn moves(folders: &[(usize, &str, i64, bool)], allowance: &[usize]) -> String {
        let claims =
            folders.iter().map(|&(tree, path, used, watched)| Claim { tree, path: Path::new(path), used, watched });
        let moves = share(claims.collect(), allowance.to_vec());
        let names =
            |claims: &[Claim]| claims.iter().map(|claim| claim.path.to_str().unwrap()).collect::<Vec<_>>().join(" ");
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
