//! Imports a site's export of all its chats: the zip, the folder that it unpacks to, or a JSON file from it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use zip::ZipArchive;

use super::import::{checked, damaged, open_sound};
use crate::agents::{EXPORTED, export_file_name};
use crate::model::Container;
use crate::store::{Store, Trust};
use crate::sync::{AgentRoot, Roots, Sources, Transferred, sync_for_transfer};
use crate::sys::scratch::Scratch;

/// The most that is unpacked from one zip.
const MAX_UNPACKED_BYTES: u64 = 16 << 30;

pub(crate) enum ChatExport {
    Zip(PathBuf),
    Files(Vec<PathBuf>),
}

impl ChatExport {
    /// `None` for anything else, such as an archive or a home folder.
    pub fn at(path: &Path) -> io::Result<Option<Self>> {
        if path.is_dir() {
            let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
            let files: Vec<_> = entries.into_iter().filter(|file| holds_chats(file) && file.is_file()).collect();
            let is_home = || Roots::in_home(path).to_vec().iter().any(|root| !root.is_missing());
            return Ok((!files.is_empty() && !is_home()).then_some(Self::Files(files)));
        }
        let mut start = Vec::new();
        File::open(path)?.take(1024).read_to_end(&mut start)?;
        Ok(match start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start).trim_ascii_start() {
            [b'P', b'K', 3 | 5, ..] => Some(Self::Zip(path.to_owned())),
            [b'[', ..] => Some(Self::Files(vec![path.to_owned()])),
            _ => None,
        })
    }

    /// Checks the whole export before it calls `open`. Errors call it `shown`, as do its sessions' paths.
    ///
    /// The chats are first synced into a temporary archive beside `archive`, like those of a home folder.
    pub fn import(
        &self,
        shown: &Path,
        machine: Option<&str>,
        archive: &Path,
        open: impl FnOnce() -> Result<Store>,
        sources: &Sources,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Transferred> {
        let scratch = Scratch::beside(archive)?;
        let refused = |path: &Path, cause: anyhow::Error| anyhow!("{}: {cause:#}; nothing was changed", path.display());
        let origins = self.gather(scratch.path(), shown).map_err(|cause| refused(shown, cause))?;
        let mut chats = 0;
        for (file, origin) in &origins {
            chats += count_chats(file).map_err(|cause| refused(origin, cause.into()))?;
        }
        ensure!(chats > 0, "{}: it has no chats of ChatGPT or claude.ai; nothing was changed", shown.display());

        let (file, roots) =
            (scratch.file()?, EXPORTED.iter().map(|&agent| AgentRoot::new(agent, scratch.path().to_owned())));
        let in_export = Sources { roots: roots.collect(), exclusions: Default::default(), ..sources.clone() };
        let synced = sync_for_transfer(&Store::create(&file)?, in_export, &mut *progress)?;
        let (from, mut catalog) = open_sound(&file, shown)?;
        let name = machine.or(catalog.machine_name()).unwrap_or_default().to_owned();
        catalog.set_machine(Some("chat exports".to_owned()), &name);
        for stored in catalog.originals.iter_mut().flat_map(|original| &mut original.paths) {
            if let Some(origin) = origins.get(&stored.path) {
                stored.path = Path::new("/").join(origin);
            }
        }
        let transfer = checked(&from, catalog, Trust::Foreign, progress).map_err(|fault| damaged(shown, &fault))?;
        let mut done = transfer.run(&open()?, sources, progress)?;
        done.report.failed_files += synced.report.failed_files;
        Ok(done)
    }

    /// Puts the files of chats into `folder`, and returns where each came from.
    fn gather(&self, folder: &Path, shown: &Path) -> Result<HashMap<PathBuf, PathBuf>> {
        let mut origins = HashMap::new();
        match self {
            Self::Files(files) => {
                for file in files {
                    let link = folder.join(export_file_name(origins.len()));
                    std::os::unix::fs::symlink(file, &link)?;
                    origins.insert(link, if file.starts_with(shown) { file } else { shown }.to_owned());
                }
            }
            Self::Zip(path) => {
                let mut zip = ZipArchive::new(File::open(path)?).context("it is not a whole zip; download it again")?;
                let mut room = MAX_UNPACKED_BYTES;
                let names: Vec<String> = zip
                    .file_names()
                    .flatten()
                    .filter(|name| holds_chats(Path::new(&**name)))
                    .map(String::from)
                    .collect();
                for name in names {
                    let (entry, copy) = (zip.by_name(&name)?, folder.join(export_file_name(origins.len())));
                    let (size, mut file) = (entry.size(), File::create(&copy)?);
                    room = room.checked_sub(size).context("its chats are larger than the limit of 16 GiB")?;
                    io::copy(&mut entry.take(size + 1), &mut file)
                        .with_context(|| format!("cannot unpack {name:?}"))?;
                    // This decides between two versions of a chat that does not say when it changed.
                    file.set_modified(path.metadata()?.modified()?)?;
                    origins.insert(copy, shown.to_owned());
                }
            }
        }
        Ok(origins)
    }
}

fn containers(file: &Path) -> impl Iterator<Item = &'static dyn Container> {
    EXPORTED.iter().filter_map(move |agent| agent.source(Path::new(file.file_name()?))?.shape.container())
}

fn holds_chats(file: &Path) -> bool {
    containers(file).next().is_some()
}

fn count_chats(file: &Path) -> io::Result<usize> {
    containers(file).map(|container| Ok(container.open(file)?.parts()?.map_or(0, |parts| parts.len()))).sum()
}
