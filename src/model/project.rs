//! The project that a working directory belongs to.
//!
//! Only the text of the path is used. The folder may be gone or on another machine, and
//! probing it raises privacy prompts on macOS.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};

/// Projects picked by globs, which match a project's name or any folder that contains it.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProjectSet {
    patterns: Vec<String>,
    globs: GlobSet,
}

impl ProjectSet {
    pub fn new(patterns: Vec<String>) -> Result<Self, globset::Error> {
        let globs = patterns
            .iter()
            .map(|pattern| GlobBuilder::new(pattern.trim_end_matches('/')).literal_separator(true).build());
        Ok(Self { globs: GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)?, patterns })
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, project: Option<&str>, cwd: Option<&str>) -> bool {
        let folders = cwd.into_iter().flat_map(|cwd| Path::new(cwd).ancestors());
        project.map(Path::new).into_iter().chain(folders).any(|candidate| self.globs.is_match(candidate))
    }
}

/// The project's name: the repository's name for a worktree, and otherwise the folder's name.
pub(crate) fn project_of(cwd: &str) -> Option<&str> {
    let folders: Vec<&str> = cwd.split(['/', '\\']).filter(|folder| !matches!(*folder, "" | ".")).collect();
    (0..folders.len())
        .find_map(|at| repository(&folders[..at], folders[at], &folders[at + 1..]))
        .or(folders.last().copied())
}

/// The repository's name, if `folder` contains worktrees and the path continues into one of them.
fn repository<'a>(above: &[&'a str], folder: &'a str, below: &[&'a str]) -> Option<&'a str> {
    let first = *below.first()?;
    match (above, folder) {
        ([.., ".codex"], "worktrees") => below.get(1).copied(),
        ([.., "conductor"], "workspaces") => Some(first),
        ([outer @ .., hidden], "worktrees") if hidden.starts_with('.') && !is_home(outer) => outer.last().copied(),
        ([.., hidden], "worktrees") if hidden.starts_with('.') => Some(first),
        (_, "worktrees" | ".worktrees" | ".worktree") if is_home(above) => Some(first),
        (_, "worktrees" | ".worktrees" | ".worktree") => above.last().copied(),
        _ => [".worktrees", "-worktrees", "_worktrees"].iter().find_map(|suffix| folder.strip_suffix(suffix)),
    }
}

fn is_home(folders: &[&str]) -> bool {
    matches!(folders, [] | ["root"] | ["home" | "Users", _] | [_, "Users" | "home", _])
}

#[cfg(test)]
mod tests {
    use super::project_of;

    #[test]
    fn a_worktree_belongs_to_its_repository() {
        for cwd in [
            "/home/ann/code/shop",
            "/home/ann/code/shop/",
            r"C:\Users\ann\shop",
            "/home/ann/code/shop/.claude/worktrees/fix-tax/src",
            "/home/ann/code/shop/.worktrees/fix-tax",
            "/home/ann/code/shop/worktrees/fix-tax",
            "/home/ann/code/shop.worktrees/fix-tax",
            "/home/ann/code/shop-worktrees/fix-tax",
            "/Users/ann/.codex/worktrees/7f3a/shop/api",
            "/Users/ann/.cursor/worktrees/shop/xyz",
            "/Users/ann/conductor/workspaces/shop/lisbon",
            "/home/ann/worktrees/shop/fix-tax",
            "/shop/.claude/worktrees/a/.claude/worktrees/b",
        ] {
            assert_eq!(project_of(cwd), Some("shop"), "{cwd}");
        }
    }

    #[test]
    fn a_folder_that_is_only_called_worktrees_is_a_project() {
        assert_eq!(project_of("/experiments/worktrees"), Some("worktrees"));
        assert_eq!(project_of("/"), None);
    }
}
