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
        if kind.is_file() {
            return self.import_file(&path, &path, machine, progress);
        }
        if !kind.is_dir() {
            return self.import_stream(&mut File::open(&path).with_context(cannot_read)?, machine, progress);
        }
        if let Some(export) = ChatExport::at(&path).with_context(cannot_read)? {
            return self.import_chats(&export, &path, machine, progress);
        }
        self.create_archive()?;
        let (home, sources, open) = (path.canonicalize()?, self.config.sources(&[])?, || self.create_for_writing());
        let imported = import_home(&home, machine, &self.config.database, open, &sources, progress);
        daemon::request_rescan(&self.config.database);
        imported
    }

    /// Merges an archive that is read from a pipe. It is saved beside this one first, since SQLite needs a file.
    pub fn import_stream(&self, from: &mut dyn Read, machine: Option<&str>, progress: Progress) -> Result<Transferred> {
        self.create_archive()?;
        let scratch = Scratch::beside(&self.config.database)?;
        let file = scratch.file()?;
        let bytes = io::copy(from, &mut File::create(&file)?).context("cannot save the input beside the archive")?;
        ensure!(bytes > 0, "the input is empty; nothing was changed");
        self.import_file(&file, Path::new("the input"), machine, progress)
    }

    fn import_chats(
        &self,
        export: &ChatExport,
        shown: &Path,
        machine: Option<&str>,
        progress: Progress,
    ) -> Result<Transferred> {
        self.create_archive()?;
        let (sources, open) = (self.config.sources(&[])?, || self.create_for_writing());
        let imported = export.import(shown, machine, &self.config.database, open, &sources, progress)?;
        daemon::request_rescan(&self.config.database);
        Ok(imported)
    }

    fn import_file(&self, file: &Path, shown: &Path, machine: Option<&str>, progress: Progress) -> Result<Transferred> {
        if let Some(export) = ChatExport::at(file).with_context(|| format!("{}: cannot read it", shown.display()))? {
            return self.import_chats(&export, shown, machine, progress);
        }
        let sources = self.config.sources(&[])?;
        let imported = import_archive((file, shown), machine, || self.create_for_writing(), &sources, progress)?;
        daemon::request_rescan(&self.config.database);
        Ok(imported)
    }
}
