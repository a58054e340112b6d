//! What the text of a path, and a transcript's own record, say about a session's project.

use unicode_normalization::UnicodeNormalization;

const SEPARATORS: [char; 2] = ['/', '\\'];

/// Where a session ran.
#[derive(Default)]
pub(crate) struct Place {
    pub project: Option<String>,
    /// The name that `cwd` alone gives, or that the agent recorded in place of a directory.
    pub folder_name: Option<String>,
    pub cwd: Option<String>,
    /// The folder of the repository's main checkout, or only its name.
    pub repository: Option<String>,
}

impl Place {
    /// The project's name, and the names that it would have by its repository or its folder alone.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let repository = self.repository.as_deref().and_then(project_of);
        [self.project.as_deref(), repository, self.folder_name.as_deref()].into_iter().flatten()
    }

    /// The working directory and the repository.
    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        let repository = self.repository.as_deref().filter(|repository| repository.contains(SEPARATORS));
        [self.cwd.as_deref(), repository].into_iter().flatten()
    }
}

/// The name that a path alone gives: the repository's for a worktree in a usual place, else the last folder's.
pub(crate) fn project_of(path: &str) -> Option<&str> {
    owner_of_worktree(path).or_else(|| names_in(path).last().copied())
}

/// A Unix or Windows path and each folder above it, deepest first.
pub(crate) fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    let above = path.trim_end_matches(SEPARATORS).rmatch_indices(SEPARATORS).map(|(end, _)| &path[..end]);
    [path.trim_end_matches(SEPARATORS)].into_iter().chain(above).filter(|folder| !folder.is_empty())
}

/// The repository's folder or name, from the checkout's `root` and the `remote` that a transcript records.
///
/// A folder named like the remote is preferred to the remote itself, so that the name is spelled as on disk.
pub(crate) fn recorded_repository<'a>(cwd: &'a str, root: Option<&'a str>, remote: Option<&'a str>) -> Option<&'a str> {
    let root = root.filter(|root| !is_home(&names_in(root)));
    let name = remote.and_then(|remote| remote.trim_end_matches(SEPARATORS).rsplit(['/', '\\', ':']).next());
    let name = name.map(|name| name.strip_suffix(".git").unwrap_or(name)).filter(|name| !name.is_empty());
    let Some(name) = name.filter(|_| owner_of_worktree(cwd).is_none()) else { return root };
    let mut candidates = folders_of(root.unwrap_or(cwd))
        .take(if root.is_some() { 1 } else { usize::MAX })
        .take_while(|folder| !is_home(&names_in(folder)));
    let is_named = |folder: &&str| names_in(folder).last().is_some_and(|last| fold_case(last) == fold_case(name));
    Some(candidates.find(is_named).unwrap_or(name))
}

fn names_in(path: &str) -> Vec<&str> {
    path.split(SEPARATORS).filter(|name| !matches!(*name, "" | ".")).collect()
}

fn owner_of_worktree(path: &str) -> Option<&str> {
    let folders = names_in(path);
    (0..folders.len()).find_map(|at| repository(&folders[..at], folders[at], &folders[at + 1..]))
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
    matches!(folders, [] | ["root"] | ["home" | "Users", _] | [_, "Users" | "home", _] | ["mnt", _, "Users", _])
}

/// Lowers the case and composes accents, which macOS may store apart from their letters.
pub(super) fn fold_case(text: &str) -> String {
    text.nfc().flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worktree_belongs_to_its_repository() {
        for cwd in [
            "/home/ann/code/shop",
            "/home/ann/code/shop/",
            r"C:\Users\ann\shop",
            r"\\?\C:\Users\ann\shop\.claude\worktrees\fix-tax",
            r"\\wsl.localhost\Ubuntu\home\ann\shop",
            "/mnt/c/Users/ann/.cursor/worktrees/shop/xyz",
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

    #[test]
    fn a_recorded_repository_is_a_folder_where_the_path_shows_one() {
        let remote = Some("git@example.com:acme/Shop.git");
        for (cwd, root, remote, repository) in [
            ("/code/shop/packages/api", None, remote, Some("/code/shop")),
            (r"C:\code\shop\api", None, Some("https://example.com/acme/shop/"), Some(r"C:\code\shop")),
            ("/code/shop.fix-tax", None, remote, Some("Shop")),
            ("/home/shop/fix-tax", None, remote, Some("Shop")),
            ("/home/ann/.codex/worktrees/7f3a/store", None, remote, None),
            ("/code/store/api", Some("/code/store"), None, Some("/code/store")),
            ("/shop/fix/api", Some("/shop/fix"), Some("acme/shop"), Some("shop")),
            ("/home/ann/notes", Some("/home/ann"), None, None),
            ("/code/shop", Some(""), Some(".git"), None),
        ] {
            assert_eq!(recorded_repository(cwd, root, remote), repository, "{cwd}");
        }
    }
}
