//! Looks on disk for the git repository that contains a working directory.
//!
//! Each part of a path is checked before it is touched, so that looking never reaches a network mount, wakes an
//! automounter or raises a privacy prompt on macOS.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::sys::mounts::Mounts;
use crate::sys::stall;
use crate::watch::is_absence;

/// How long the table of mounts and the answers are reused. An import asks about each directory many times.
const CACHE_LIFETIME: Duration = Duration::from_secs(2);

/// The most symbolic links to follow in one path.
const MAX_LINKS: usize = 16;

const MAX_GIT_FILE_BYTES: u64 = 4096;

/// The folders of a home that macOS guards with a prompt. `Library` has iCloud Drive and other cloud storage.
const GUARDED_FOLDERS: [&str; 8] =
    ["desktop", "documents", "downloads", "library", "movies", "music", "pictures", ".trash"];

static CACHE: Mutex<Option<Arc<Finder>>> = Mutex::new(None);

struct Finder {
    made_at: Instant,
    mounts: Mounts,
    home: PathBuf,
    is_macos: bool,
    answers: Mutex<HashMap<String, Option<String>>>,
}

/// The folder of the main checkout of the repository that contains `cwd`, if there is one and it is safe to look.
///
/// Never call it with the write lock held, because even a local disk can hang.
pub(super) fn find_repository(cwd: &str) -> Option<String> {
    if !cwd.starts_with('/') {
        return None;
    }
    let finder = Finder::cached();
    let answers = || finder.answers.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(answer) = answers().get(cwd) {
        return answer.clone();
    }
    let (shared, path) = (Arc::clone(&finder), PathBuf::from(cwd));
    let found = stall::call(&path.join(".git"), move || shared.find(&path)).flatten();
    let answer = found.and_then(|folder| folder.into_os_string().into_string().ok());
    answers().insert(cwd.to_owned(), answer.clone());
    answer
}

/// An absolute path with its links resolved as far as it is safe to look, as an agent there would record it.
pub(crate) fn without_links(path: &Path) -> Option<PathBuf> {
    let (finder, owned) = (Finder::cached(), path.to_owned());
    let Followed { resolved, rest, .. } = stall::call(path, move || finder.follow(&owned))?;
    Some(normalized(&resolved.join(rest)))
}

/// Those of `folders` that exist and that it is safe to look in. Even a local disk can hang, so call it in `stall::call`.
pub(super) fn safe_to_look_in(mut folders: Vec<PathBuf>) -> Vec<PathBuf> {
    let (finder, mut parents) = (Finder::cached(), HashMap::new());
    let existing =
        |path: &Path| Some(finder.follow(path)).filter(|it| it.rest.as_os_str().is_empty()).map(|it| it.resolved);
    folders.retain(|folder| {
        stall::progress();
        let Some((parent, name)) = folder.parent().zip(folder.file_name()).filter(|_| folder.is_absolute()) else {
            return false;
        };
        // Most projects share their parent, which is followed only once.
        let Some(parent) = parents.entry(parent.to_owned()).or_insert_with(|| existing(parent)) else { return false };
        let path = parent.join(name);
        finder.is_safe(&path)
            && path.symlink_metadata().is_ok_and(|it| it.is_dir() || it.is_symlink() && existing(&path).is_some())
    });
    folders
}

/// A path, split where following its links stopped.
struct Followed {
    resolved: PathBuf,
    rest: PathBuf,
    /// Whether `rest` is empty or does not exist, rather than unsafe or unreadable.
    is_complete: bool,
}

impl Finder {
    fn cached() -> Arc<Self> {
        let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        cache.take_if(|finder| finder.made_at.elapsed() > CACHE_LIFETIME);
        let new = || Arc::new(Self::new(Mounts::read(), std::env::home_dir().unwrap_or_default()));
        Arc::clone(cache.get_or_insert_with(new))
    }

    fn new(mounts: Mounts, home: PathBuf) -> Self {
        Self { made_at: Instant::now(), mounts, home, is_macos: cfg!(target_os = "macos"), answers: Mutex::default() }
    }

    /// A repository at or above the home folder is ignored: it holds settings, and would absorb every project.
    fn find(&self, cwd: &Path) -> Option<PathBuf> {
        let (folder, home) = (self.resolve(cwd)?, self.resolve(&self.home).unwrap_or_default());
        let mut folders = folder.ancestors().take_while(|it| it.parent().is_some() && !home.starts_with(it));
        folders.find_map(|folder| self.checkout_at(folder))
    }

    /// The deepest part of `path` that exists, with its links resolved. `None` if the way to it is unsafe.
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let followed = self.follow(path);
        followed.is_complete.then_some(followed.resolved)
    }

    fn follow(&self, path: &Path) -> Followed {
        let reversed = |path: &Path| path.iter().rev().map(PathBuf::from).collect::<Vec<_>>();
        let (mut resolved, mut rest, mut links) = (PathBuf::from("/"), reversed(path), 0);
        let is_complete = loop {
            let Some(name) = rest.last() else { break true };
            let next = normalized(&resolved.join(name));
            if !self.is_safe(&next) {
                break false;
            }
            match next.symlink_metadata() {
                Ok(found) if found.is_symlink() && links < MAX_LINKS => {
                    let Ok(target) = next.read_link() else { break false };
                    links += 1;
                    rest.pop();
                    rest.extend(reversed(&target));
                }
                Ok(found) if found.is_dir() => {
                    rest.pop();
                    resolved = next;
                }
                Ok(_) => break false,
                Err(error) => break is_absence(&error),
            }
        };
        Followed { resolved, rest: rest.iter().rev().collect(), is_complete }
    }

    fn checkout_at(&self, folder: &Path) -> Option<PathBuf> {
        let git = Some(folder.join(".git")).filter(|git| self.is_safe(git))?;
        let kind = git.symlink_metadata().ok()?.file_type();
        if kind.is_file() {
            let text = io::read_to_string(File::open(&git).ok()?.take(MAX_GIT_FILE_BYTES)).ok()?;
            let target = normalized(&folder.join(text.strip_prefix("gitdir:")?.trim()));
            return Some(main_checkout(&target).unwrap_or_else(|| folder.to_owned()));
        }
        // Sandboxes leave empty folders named `.git`.
        (kind.is_symlink() || git.join("HEAD").symlink_metadata().is_ok()).then(|| folder.to_owned())
    }

    fn is_safe(&self, path: &Path) -> bool {
        self.mounts.is_local(path) && !(self.is_macos && self.is_guarded_on_macos(path))
    }

    fn is_guarded_on_macos(&self, path: &Path) -> bool {
        let names = |path: &Path| path.iter().map(|name| name.to_string_lossy().to_lowercase()).collect::<Vec<_>>();
        let (names, home) = (names(path), names(&self.home));
        let is_guarded = |name: Option<&String>| name.is_some_and(|name| GUARDED_FOLDERS.contains(&name.as_str()));
        match names.get(1).map(String::as_str) {
            Some("volumes" | "system" | "network" | "net") => true,
            Some("users") if is_guarded(names.get(3)) => true,
            _ => names.starts_with(&home) && is_guarded(names.get(home.len())),
        }
    }
}

/// The repository that owns a worktree's git folder, from the path alone. `None` for a submodule's folder.
fn main_checkout(git_folder: &Path) -> Option<PathBuf> {
    let common = git_folder.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
    match common.file_name()?.to_str()? {
        hidden if hidden.starts_with('.') && !hidden[1..].ends_with(".git") => common.parent().map(Path::to_owned),
        bare => Some(common.with_file_name(bare.strip_suffix(".git").unwrap_or(bare))),
    }
}

fn normalized(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(normal.pop()),
            part => normal.push(part),
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn nothing_is_found_on_another_mount_or_in_a_guarded_folder_even_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        for repository in ["code/shop", "nas/shop", "auto/shop", "Documents/shop"] {
            fs::create_dir_all(home.join(repository).join(".git")).unwrap();
            fs::write(home.join(repository).join(".git/HEAD"), "").unwrap();
        }
        for (link, target) in [("near", "code"), ("far", "code/../nas"), ("docs", "Documents"), ("loop", "loop")] {
            symlink(target, home.join(link)).unwrap();
        }
        let table = format!("disk / ext4 rw\nnas {0}/nas nfs4 rw\nmap {0}/auto autofs rw", home.display());
        let finder = |is_macos| Finder { is_macos, ..Finder::new(Mounts::from_proc(&table), home.clone()) };
        let find = |is_macos, cwd: &str| finder(is_macos).find(&home.join(cwd).join("shop/gone"));

        assert_eq!(find(true, "near"), Some(home.join("code/shop")));
        assert_eq!(find(false, "docs"), Some(home.join("Documents/shop")));
        for cwd in ["nas", "auto", "far", "Documents", "docs", "loop"] {
            assert_eq!(find(true, cwd), None, "{cwd}");
        }
        for path in ["/Volumes/Stick", "/Users/bob/desktop/shop", "/Users/bob/Library/CloudStorage"] {
            assert!(!finder(true).is_safe(path.as_ref()), "{path}");
        }
    }
}
