//! Globs that exclude paths from watching, with a syntax close to that of `.gitignore`.
//!
//! `ignore::gitignore` does not fit: its `dir/**` does not match `dir` itself, which would then cost a watch.

use std::fmt;
use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet};

use super::{EntryKind, Error};

/// Files that are never reported and folders that are never entered.
///
/// Globs match paths below a root, never the root's own path. A bare name matches at any depth, a
/// glob with a `/` at its start or in its middle is anchored to the root, and one that ends in `/`
/// matches only folders. `*` stops at a `/` and `**` does not.
#[derive(Clone)]
pub struct Exclusions {
    globs: Vec<String>,
    files: GlobSet,
    folders: GlobSet,
}

impl Exclusions {
    /// What [`Exclusions::default`] excludes.
    pub const DEFAULT_GLOBS: &[&str] = &[".git", "node_modules", "**/tmp/**", "*.tmp"];

    /// Excludes exactly these globs. Blanks around them, a leading `./` and repeats are dropped.
    ///
    /// # Errors
    /// [`Error::Glob`] names the first glob that is not valid.
    pub fn new(globs: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let (mut kept, mut files, mut folders) = (Vec::new(), Vec::new(), Vec::new());
        for given in globs {
            let given = given.as_ref();
            let glob = normalise(given);
            if glob.is_empty() || kept.contains(&glob) {
                continue;
            }
            let (matcher, folders_only) =
                compile(&glob).map_err(|reason| Error::Glob { glob: given.to_owned(), reason })?;
            if !folders_only {
                files.push(matcher.clone());
            }
            folders.push(matcher);
            kept.push(glob);
        }
        let set = |globs| {
            GlobSet::new(globs).map_err(|error| Error::Glob { glob: kept.join(", "), reason: error.kind().to_string() })
        };
        Ok(Self { files: set(files)?, folders: set(folders)?, globs: kept })
    }

    pub(crate) fn none() -> Self {
        Self { globs: Vec::new(), files: GlobSet::empty(), folders: GlobSet::empty() }
    }

    /// The globs in force, normalised, in the order given.
    pub fn globs(&self) -> &[String] {
        &self.globs
    }

    /// Whether a file, or any folder above it, is excluded.
    pub(crate) fn excludes_file(&self, relative: &Path) -> bool {
        let mut folders = relative.ancestors().skip(1).take_while(|folder| !folder.as_os_str().is_empty());
        self.files.is_match(relative) || folders.any(|folder| self.folders.is_match(folder))
    }

    /// Whether this entry matches. Its parents are not checked, because callers never enter an excluded folder.
    pub(super) fn matches(&self, relative: &Path, kind: EntryKind) -> bool {
        match kind {
            EntryKind::File => self.files.is_match(relative),
            EntryKind::Folder => self.folders.is_match(relative),
        }
    }
}

impl Default for Exclusions {
    fn default() -> Self {
        Self::new(Self::DEFAULT_GLOBS).expect("the default globs are valid")
    }
}

impl fmt::Debug for Exclusions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Exclusions").field(&self.globs).finish()
    }
}

fn normalise(glob: &str) -> String {
    let glob = glob.trim();
    let parts: Vec<_> = glob.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if parts.is_empty() {
        return String::new();
    }
    let slash = |present| if present { "/" } else { "" };
    [slash(glob.starts_with('/')), &parts.join("/"), slash(glob.ends_with('/'))].concat()
}

/// The matcher for a normalised glob, and whether it applies to folders only.
fn compile(glob: &str) -> Result<(Glob, bool), String> {
    if glob.starts_with('!') {
        return Err(r"`!` cannot bring a path back; write `\!` for a name that starts with it".to_owned());
    }
    let body = glob.trim_end_matches('/');
    let pattern = if body.contains('/') { body.trim_start_matches('/').to_owned() } else { format!("**/{body}") };
    // `folder/**` excludes the folder itself, unlike in `.gitignore`. The effect is the same, and it saves a watch.
    let (pattern, folders_only) = match pattern.strip_suffix("/**") {
        Some(folder) if folder != "**" => (folder, true),
        _ => (pattern.as_str(), glob.ends_with('/')),
    };
    let matcher = GlobBuilder::new(pattern).literal_separator(true).build();
    Ok((matcher.map_err(|error| error.kind().to_string())?, folders_only))
}

#[cfg(test)]
mod tests {
    use super::EntryKind::{File, Folder};
    use super::*;

    #[test]
    fn globs_follow_gitignore_conventions() {
        for (glob, path, kind, excluded) in [
            (".git", "a/b/.git", Folder, true),
            (".git", "a/.git", File, true),
            (".git", "a/.github", Folder, false),
            ("*.tmp", "a/b.tmp", File, true),
            ("**/tmp/**", "tmp", Folder, true),
            ("**/tmp/**", "a/tmp", Folder, true),
            ("**/tmp/**", "a/tmp", File, false),
            ("**/tmp/**", "-tmp-project", Folder, false),
            ("cache/", "a/cache", Folder, true),
            ("cache/", "a/cache", File, false),
            ("cache/**", "a/cache", Folder, false),
            ("/cache", "cache", Folder, true),
            ("/cache", "a/cache", Folder, false),
            ("./a/*.log", "a/b.log", File, true),
            ("a/*.log", "a/b/c.log", File, false),
            ("**", "a", File, true),
        ] {
            let exclusions = Exclusions::new([glob]).unwrap();
            assert_eq!(exclusions.matches(Path::new(path), kind), excluded, "{glob} on {kind:?} {path}");
        }
    }

    #[test]
    fn globs_are_normalised_and_kept_once() {
        let exclusions = Exclusions::new([" ./build\r", "build", "", "a//b/", "././a/b/"]).unwrap();
        assert_eq!(exclusions.globs(), ["build", "a/b/"]);
    }

    #[test]
    fn a_bad_glob_is_named_as_it_was_given() {
        for glob in ["./logs/[a", "{a,b", "!keep"] {
            let message = Exclusions::new(["fine", glob]).unwrap_err().to_string();
            assert!(message.contains(&format!("`{glob}`")), "{message}");
        }
    }
}
