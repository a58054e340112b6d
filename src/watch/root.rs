//! A folder to watch, with its depth, watch budget and filter.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

type Filter = dyn Fn(&Path, EntryKind) -> bool + Send + Sync;

/// What a path leads to, once symbolic links are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EntryKind {
    /// A regular file.
    File,
    /// A directory.
    Folder,
}

/// A folder to watch, which need not exist yet. Roots may be equal or nested.
#[derive(Clone)]
pub struct Root {
    path: PathBuf,
    recursive: bool,
    is_checkout: bool,
    max_watches: usize,
    filter: Option<Arc<Filter>>,
}

impl Root {
    /// The folder and everything below it.
    pub fn recursive(path: impl AsRef<Path>) -> Self {
        Self::budgeted(path, usize::MAX)
    }

    /// The folder and everything below it, with at most `max_watches` watches. The rest is polled.
    pub fn budgeted(path: impl AsRef<Path>, max_watches: usize) -> Self {
        let path = path.as_ref();
        // A path that stays relative is refused by `Watcher::watch`.
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Self { path, recursive: true, is_checkout: false, max_watches, filter: None }
    }

    /// Only the files directly in the folder.
    pub fn shallow(path: impl AsRef<Path>) -> Self {
        Self { recursive: false, ..Self::recursive(path) }
    }

    /// Only the files directly in a project's folder, which are polled.
    pub(crate) fn checkout(path: &Path) -> Self {
        Self { is_checkout: true, ..Self::shallow(path) }
    }

    /// Chooses which folders to enter and which files to report.
    ///
    /// `wanted` is given paths relative to the root, and should answer from the path alone. It
    /// replaces any earlier filter. A path on which it panics is left out.
    #[must_use]
    pub fn filter(self, wanted: impl Fn(&Path, EntryKind) -> bool + Send + Sync + 'static) -> Self {
        Self { filter: Some(Arc::new(wanted)), ..self }
    }

    /// The folder as it was given, made absolute. Symbolic links in it are not resolved.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn max_watches(&self) -> usize {
        self.max_watches
    }

    pub(super) fn is_checkout(&self) -> bool {
        self.is_checkout
    }

    pub(super) fn wants(&self, relative: &Path, kind: EntryKind) -> bool {
        let passes = |filter: &Filter| catch_unwind(AssertUnwindSafe(|| filter(relative, kind))).unwrap_or(false);
        (self.recursive || kind == EntryKind::File) && self.filter.as_deref().is_none_or(passes)
    }
}

impl fmt::Debug for Root {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Root").field("path", &self.path).field("recursive", &self.recursive).finish_non_exhaustive()
    }
}
