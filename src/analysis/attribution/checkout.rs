//! Decides whether a path in a transcript is a given file of a checkout, which may be at another path now.

use std::path::{Path, PathBuf};

use crate::model::{project_of, resolve};
use crate::store::Workplace;
use crate::sys::git::{self, Git};

/// A folder of files, with the other places and names that its repository is known by.
pub(crate) struct Checkout {
    pub git: Option<Git>,
    root: PathBuf,
    /// Its own folder, its repository's other worktrees, and the folders that it was cloned from.
    folders: Vec<String>,
    names: Vec<String>,
}

/// How a session's checkout is related to this one, from the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Relation {
    /// It was found on disk to be another repository, with another name.
    Other,
    Unknown,
    /// It has the name of this repository.
    Namesake,
    Same,
}

impl Checkout {
    /// The checkout that contains `folder`, which must be canonical. Outside a repository it is the folder alone.
    pub fn containing(folder: &Path) -> Self {
        Git::find(folder).and_then(Self::of).unwrap_or_else(|error| {
            if !error.is_no_history() {
                tracing::warn!("answering without the history of {}: {error}", folder.display());
            }
            Self { git: None, root: folder.to_owned(), folders: vec![folder.display().to_string()], names: Vec::new() }
        })
    }

    pub fn of(git: Git) -> Result<Self, git::Error> {
        let (root, mut folders) = (git.root.display().to_string(), git.worktrees()?);
        let mut names: Vec<_> =
            folders.first().and_then(|main| project_of(main)).map(str::to_owned).into_iter().collect();
        for remote in git.remotes()? {
            let remote = remote.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
            names.extend(remote.rsplit(['/', ':']).next().map(str::to_owned));
            let path = remote.strip_prefix("file://").unwrap_or(remote);
            folders.extend(path.starts_with(['/', '.']).then(|| resolve(&root, path)));
        }
        folders.push(root);
        Ok(Self { root: git.root.clone(), git: Some(git), folders, names })
    }

    pub(super) fn is_at(&self, folder: &str) -> bool {
        self.root == Path::new(folder)
    }

    /// A canonical path within the checkout, relative to its root.
    pub fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).display().to_string()
    }

    /// How the checkout at `root`, in which a session changed a file, is related to this one. `None` if `root` is an
    /// ordinary folder of this checkout, so that the file is another with the same name.
    pub(super) fn relation(&self, root: &str, session: &Workplace) -> Option<Relation> {
        let is_own = |folder: &str| self.folders.iter().any(|own| own == folder);
        let is_own_name = |name: &str| self.names.iter().any(|own| own.eq_ignore_ascii_case(name));
        let is_workplace = session.cwd.as_deref().is_some_and(|cwd| Path::new(cwd).starts_with(root));
        if is_own(root) {
            Some(Relation::Same)
        } else if project_of(root).is_some_and(is_own_name) {
            Some(Relation::Namesake)
        } else if self.folders.iter().any(|own| Path::new(root).starts_with(own)) {
            // A worktree within the checkout is no longer listed once it has been removed.
            (is_workplace && !Path::new(root).exists()).then_some(Relation::Namesake)
        } else if session.project.as_deref().is_some_and(is_own_name) {
            let is_subfolder =
                session.cwd.as_deref().is_some_and(|cwd| cwd != root && Path::new(root).starts_with(cwd));
            (!is_subfolder).then_some(if is_workplace { Relation::Namesake } else { Relation::Unknown })
        } else {
            Some(if session.is_repository_on_disk { Relation::Other } else { Relation::Unknown })
        }
    }

    /// Whether a session worked in this repository, or in one of its name.
    pub(super) fn is_workplace(&self, session: &Workplace) -> bool {
        let is_inside = |cwd: &str| self.folders.iter().any(|own| Path::new(cwd).starts_with(own));
        let is_own_name = |name: &str| self.names.iter().any(|own| own.eq_ignore_ascii_case(name));
        session.cwd.as_deref().is_some_and(is_inside) || session.project.as_deref().is_some_and(is_own_name)
    }

    /// Whether a session's `path` is the file or is in the folder `relative`, in any checkout of this repository.
    pub fn contains(&self, relative: &str, path: &str, session: &Workplace) -> bool {
        Path::new(path)
            .ancestors()
            .filter_map(Path::to_str)
            .filter_map(|it| root_of(it, relative))
            .any(|root| self.relation(root, session).is_some_and(|relation| relation >= Relation::Namesake))
    }
}

/// The folder in which `path` has the name `relative`.
pub(super) fn root_of<'a>(path: &'a str, relative: &str) -> Option<&'a str> {
    let root = path.strip_suffix(relative)?;
    if root.is_empty() || relative.is_empty() { Some(root) } else { root.strip_suffix('/') }
}
