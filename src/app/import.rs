//! Merging another machine's sessions into the archive.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::App;
use super::backup::is_same_file;
use super::sync::Progress;
use crate::archive::{ChatExport, import_archive, import_home};
use crate::daemon;
use crate::sync::Transferred;
use crate::sys::scratch::Scratch;

impl App {
    /// Merges an archive, a home folder or a site's export of chats. `machine` names the machine that it is from.
    pub fn import(&self, from: &Path, machine: Option<&str>, progress: Progress) -> Result<Transferred> {
        let path = self.config.absolute(from)?;
        let cannot_read = || format!("{}: cannot read it", path.display());
        let kind = path.metadata().with_context(cannot_read)?.file_type();
        ensure!(!is_same_file(&path, &self.config.database), "{}: this is the archive itself", path.display());
        if kind.is_file() || kind.is_dir() {
            self.import_path(&path, &path, machine, progress)
        } else {
            self.import_stream(&mut File::open(&path).with_context(cannot_read)?, machine, progress)
        }
    }

    /// Merges what is read from a pipe. It is saved beside this one first, since SQLite needs a file.
    pub fn import_stream(&self, from: &mut dyn Read, machine: Option<&str>, progress: Progress) -> Result<Transferred> {
        self.create_archive()?;
        let scratch = Scratch::beside(&self.config.database)?;
        let file = scratch.file()?;
        let bytes = io::copy(from, &mut File::create(&file)?).context("cannot save the input beside the archive")?;
        ensure!(bytes > 0, "the input is empty; nothing was changed");
        self.import_path(&file, Path::new("the input"), machine, progress)
    }

    /// Errors call the path `shown`.
    fn import_path(&self, path: &Path, shown: &Path, machine: Option<&str>, progress: Progress) -> Result<Transferred> {
        let (archive, sources, open) = (&self.config.database, &self.config.sources()?, || self.create_for_writing());
        let imported = match ChatExport::at(path).with_context(|| format!("{}: cannot read it", shown.display()))? {
            Some(export) => {
                self.create_archive()?;
                export.import(shown, machine, archive, open, sources, progress)
            }
            None if path.is_dir() => {
                self.create_archive()?;
                import_home(&path.canonicalize()?, machine, archive, open, sources, progress)
            }
            None => import_archive((path, shown), machine, open, sources, progress),
        };
        daemon::request_rescan(archive);
        imported
    }
}
