//! Creates a private file that appears whole or not at all, and leaves no temporary file behind.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use nix::sys::signal::{SigSet, SigmaskHow, Signal};

const TEMPORARY_PREFIX: &str = ".wakelog-";
const TEMPORARY_SUFFIX: &str = ".tmp";

/// Creates `path` with what `fill` writes. Fails if `path` exists.
pub(crate) fn create(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if let Some(mut file) = unnamed::open_in(path.parent().unwrap_or(path)) {
        fill(&mut file)?;
        file.sync_all()?;
        return unnamed::link(&file, path);
    }
    // A signal takes effect once the temporary file is gone.
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
    let before = signals.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let outcome = create_by_renaming(path, fill);
    before.thread_set_mask()?;
    outcome
}

/// A kill leaves the temporary file, until the next call for that folder. Its lock tells whether it is in use.
fn create_by_renaming(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    for entry in folder.read_dir()?.flatten() {
        let name = entry.file_name();
        if name.to_str().is_some_and(|name| name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX))
            && File::open(entry.path()).is_ok_and(|file| file.try_lock_shared().is_ok())
        {
            // Another process may have removed it first.
            let _ = fs::remove_file(entry.path());
        }
    }
    let mut temporary =
        tempfile::Builder::new().prefix(TEMPORARY_PREFIX).suffix(TEMPORARY_SUFFIX).tempfile_in(folder)?;
    // Where locks do not work, the loop above removes nothing.
    let _ = temporary.as_file().lock();
    fill(temporary.as_file_mut())?;
    temporary.as_file().sync_all()?;
    temporary.persist_noclobber(path)?;
    Ok(())
}

/// Files that have no name until they are linked, so that even a kill leaves nothing.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::{Path, PathBuf};

    use nix::fcntl::{AT_FDCWD, AtFlags, OFlag};

    /// `None` if the file system has no such files, or `/proc` is not mounted.
    pub fn open_in(folder: &Path) -> Option<File> {
        let file = File::options().write(true).mode(0o600).custom_flags(OFlag::O_TMPFILE.bits()).open(folder).ok()?;
        proc_path(&file).exists().then_some(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(nix::unistd::linkat(AT_FDCWD, proc_path(file).as_path(), AT_FDCWD, path, AtFlags::AT_SYMLINK_FOLLOW)?)
    }

    fn proc_path(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn names(folder: &Path) -> Vec<String> {
        let mut names: Vec<_> =
            folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    #[test]
    fn a_failed_write_leaves_nothing_and_an_existing_file_stays() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        assert!(create(&path, |_| Err(io::Error::other("failed"))).is_err());
        assert!(names(folder.path()).is_empty());
        create(&path, |file| file.write_all(b"first")).unwrap();
        assert!(create(&path, |file| file.write_all(b"second")).is_err());
        assert_eq!((fs::read(&path).unwrap(), names(folder.path())), (b"first".to_vec(), vec!["a".to_owned()]));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn nothing_has_a_name_while_it_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let mut seen = Vec::new();
        let look = |_: &mut File| {
            seen = names(folder.path());
            Ok(())
        };
        create(&folder.path().join("a"), look).unwrap();
        assert!(seen.is_empty(), "{seen:?}");
    }

    #[test]
    fn renaming_removes_what_a_kill_left_but_not_a_file_in_use() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(".wakelog-killed.tmp"), "half").unwrap();
        let write_another = |_: &mut File| create_by_renaming(&folder.path().join("b"), |_| Ok(()));
        create_by_renaming(&folder.path().join("a"), write_another).unwrap();
        assert_eq!(names(folder.path()), ["a", "b"]);
    }
}
