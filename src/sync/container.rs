//! Lists and exports the sessions of a container.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;

use super::input::{provisional, stamp_of};
use super::outcome::{FileStat, Outcome};
use super::roots::Transcript;
use crate::model::{Digest, ExportEnd, Part, Snapshot};
use crate::store::{self, FileId, Store};
use crate::sys::sidecar::beside;
use crate::sys::stall;
use crate::watch::is_absence;

/// How long a commit may take to become visible. SQLite writes it to the WAL, waits for the disk, and only then
/// publishes it in shared memory, which changes no file's time and raises no event.
const LONGEST_COMMIT: Duration = Duration::from_secs(60);

/// If a partial listing finds this many changed sessions, it has probably missed others.
const MANY_PARTS: usize = 8;

/// What is stored of a container whose sessions are to be listed.
pub(super) struct ListPlan {
    pub stamp: Option<Digest>,
    /// The stamp of each session, by file name.
    pub parts: HashMap<String, Option<Digest>>,
    pub is_live: bool,
    /// Only the sessions that were written last are to be listed, and `parts` is empty.
    pub is_partial: bool,
}

/// A container whose changed sessions are being read. Their tasks share it.
pub(super) struct Listing {
    pub container: Transcript,
    /// The container's stamp from before its sessions were listed.
    stamp: Digest,
    /// The watcher reported the change, so a long session is assumed to have changed only at its end.
    pub is_live: bool,
    /// See [`ListPlan::is_partial`].
    pub is_partial: bool,
    /// The age of the last write to the WAL, if the listing may have missed its commit.
    pub recent_write_age: Option<Duration>,
    has_skipped_parts: AtomicBool,
    /// Only the end of some session was read.
    has_unchecked_start: AtomicBool,
}

impl Listing {
    pub fn new(container: Transcript, stamp: Digest, is_live: bool, recent_write_age: Option<Duration>) -> Self {
        Self {
            container,
            stamp,
            is_live,
            is_partial: false,
            recent_write_age,
            has_skipped_parts: AtomicBool::new(false),
            has_unchecked_start: AtomicBool::new(false),
        }
    }

    /// Whether the container must be listed again even if it does not change.
    pub fn is_provisional(&self) -> bool {
        self.is_live || self.recent_write_age.is_some()
    }

    pub fn stamp_to_save(&self) -> Digest {
        if self.is_provisional() { provisional(self.stamp) } else { self.stamp }
    }

    pub fn stat_of(&self, part: &Part) -> FileStat {
        let path = &self.container.file.path;
        let of_session = || self.container.source.shape.container()?.last_write(path, part);
        let written_at =
            stall::access(|| of_session().or_else(|| modified_at(&beside(path, "-wal"))).or_else(|| modified_at(path)));
        FileStat { stamp: Some(part_stamp(&self.container, part)), inode: None, written_at }
    }

    /// The virtual file that holds the export of one session.
    pub fn transcript_of(&self, part: &Part) -> Option<Transcript> {
        let Transcript { agent, file, relative, .. } = &self.container;
        let relative = relative.with_file_name(&part.file_name);
        let file = FileId { part: part.file_name.clone(), ..file.clone() };
        Some(Transcript { agent: *agent, file, source: agent.source(&relative)?, relative })
    }

    /// Drops the unchanged sessions of a partial listing, whose stamps were not looked up in advance.
    pub fn only_changed(&self, parts: Vec<Part>, store: &Store) -> store::Result<Vec<Part>> {
        if !self.is_partial {
            return Ok(parts);
        }
        let mut changed = Vec::new();
        for part in parts {
            let state = store.file_state(&FileId { part: part.file_name.clone(), ..self.container.file.clone() })?;
            let stored = state.filter(|state| state.on_disk).and_then(|state| state.stamp);
            if !is_current(stored, part_stamp(&self.container, &part), true) {
                changed.push(part);
            }
        }
        if changed.len() >= MANY_PARTS {
            self.note_unchecked_start();
        }
        Ok(changed)
    }

    pub fn note_unchecked_start(&self) {
        self.has_unchecked_start.store(true, Ordering::Relaxed);
    }

    pub fn has_unchecked_start(&self) -> bool {
        self.has_unchecked_start.load(Ordering::Relaxed)
    }

    pub fn skip_part(&self) {
        self.has_skipped_parts.store(true, Ordering::Relaxed);
    }

    pub fn has_skipped_parts(&self) -> bool {
        self.has_skipped_parts.load(Ordering::Relaxed)
    }
}

/// Keeps a worker's last container open, since its next job is usually another session in it.
#[derive(Default)]
pub(super) struct ContainerReader(Option<OpenContainer>);

struct OpenContainer {
    /// Two agents may read one file in different ways.
    file: FileId,
    stamp: Digest,
    snapshot: Box<dyn Snapshot>,
}

impl ContainerReader {
    pub fn list(
        &mut self,
        container: &Transcript,
        ListPlan { stamp: last_stamp, parts: mut unseen, is_live, is_partial }: ListPlan,
    ) -> io::Result<Outcome> {
        let is_current = |stored, stamp| is_current(stored, stamp, is_live);
        stall::access(|| {
            let stamp = match container.file.path.metadata() {
                Ok(file) if file.is_file() || file.is_dir() && container.is_folder() => stamp_of(container, &file),
                Err(error) if !is_absence(&error) => return Err(error),
                _ => return Ok(Outcome::Gone),
            };
            if is_current(last_stamp, stamp) {
                return Ok(Outcome::Unchanged);
            }
            let Transcript { file, source, .. } = container;
            // The clock of a network mount may be ahead.
            let write_age =
                modified_at(&beside(&file.path, "-wal")).map(|at| Timestamp::now().duration_since(at).unsigned_abs());
            let is_agents_own = !source.companion && source.name.starts_with(file.agent);
            let list = |snapshot: &dyn Snapshot| if is_partial { snapshot.recent_parts() } else { snapshot.parts() };
            let mut changed = match self.read(container, stamp, list)? {
                Some(parts) => parts,
                // Another program's database may lie in the folder, and an old companion may lack its table.
                None if unseen.is_empty() && !is_agents_own => Vec::new(),
                None => {
                    let reason =
                        "its tables have changed, so no new session is read from it; upgrade wakelog".to_owned();
                    return Ok(Outcome::Failed { reason, stamp: Some(stamp) });
                }
            };
            changed.retain(|part| !is_current(unseen.remove(&part.file_name).flatten(), part_stamp(container, part)));
            let listing =
                Listing::new(container.clone(), stamp, is_live, write_age.filter(|age| *age < LONGEST_COMMIT));
            Ok(Outcome::Parts {
                changed,
                gone: unseen.into_keys().collect(),
                listing: Arc::new(Listing { is_partial, ..listing }),
            })
        })
    }

    pub fn export(&mut self, listing: &Listing, part: &Part) -> io::Result<Vec<u8>> {
        stall::access(|| self.read(&listing.container, listing.stamp, |snapshot| snapshot.export(part)))
    }

    pub fn export_end(&mut self, listing: &Listing, part: &Part, stored: &[u8]) -> io::Result<Option<ExportEnd>> {
        stall::access(|| self.read(&listing.container, listing.stamp, |snapshot| snapshot.export_end(part, stored)))
    }

    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    pub fn close(&mut self) {
        if let Some(open) = self.0.take() {
            stall::access(|| drop(open));
        }
    }

    fn read<T>(
        &mut self,
        Transcript { file, source, .. }: &Transcript,
        stamp: Digest,
        read: impl Fn(&dyn Snapshot) -> io::Result<T>,
    ) -> io::Result<T> {
        // A failure gets a second try on a new snapshot. One that was opened while the agent was not running
        // fails once the agent writes.
        if let Some(open) = self.0.take().filter(|open| open.file == *file && open.stamp == stamp)
            && let Ok(value) = read(&*open.snapshot)
        {
            self.0 = Some(open);
            return Ok(value);
        }
        tracing::debug!("opening {}", file.path.display());
        let snapshot = source.shape.container().ok_or(io::ErrorKind::InvalidInput)?.open(&file.path)?;
        let value = read(&*snapshot)?;
        self.0 = Some(OpenContainer { file: file.clone(), stamp, snapshot });
        Ok(value)
    }
}

/// A live listing must accept a provisional stamp: opening a database as root raises an event of its own.
fn is_current(stored: Option<Digest>, stamp: Digest, is_live: bool) -> bool {
    stored == Some(stamp) || is_live && stored == Some(provisional(stamp))
}

fn part_stamp(container: &Transcript, part: &Part) -> Digest {
    part.version.and_number(i64::from(container.agent.parser_version()))
}

fn modified_at(file: &Path) -> Option<Timestamp> {
    Timestamp::try_from(file.metadata().ok()?.modified().ok()?).ok()
}
