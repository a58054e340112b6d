//! Carries originals, with their paths, machines and tombstones, from one archive into another, and parses them.
//!
//! A filtered backup, an import and a repair are all this. No row is copied: the chunks are, as they are compressed,
//! and a sync of no folders then parses them. So an interrupted transfer loses nothing, and any sync finishes it.

mod check;
mod content;
mod mend;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

pub(crate) use self::check::{damaged_pieces, first_damaged};
use self::content::{Content, unreadable};
use super::{Comparison, Report, Sources, sync_once};
use crate::agents;
use crate::model::{Shape, Source, serialize_path};
use crate::store::{
    Catalog, Chunk, Incoming, LOCK_TIMEOUT, OtherArchive, Packer, Piece, SessionId, Store, Trust, Writer, while_busy,
};

/// The source bytes and files that are copied in one transaction. Other writers get a turn in between.
const TRANSACTION_BYTES: u64 = 64 << 20;
const TRANSACTION_FILES: usize = 1024;

pub(crate) struct Transfer<'a> {
    pub from: &'a OtherArchive,
    pub catalog: Catalog,
    /// What [`damaged_pieces`] found.
    pub damaged: HashSet<Piece>,
    pub trust: Trust,
    /// Where to look for damaged pieces, after the disk.
    pub backup: Option<&'a OtherArchive>,
}

#[derive(Default, Serialize)]
pub(crate) struct Transferred {
    /// What parsing added.
    #[serde(flatten)]
    pub report: Report,
    /// Sessions that were left out because they are forgotten or excluded here.
    pub refused_sessions: usize,
    /// Files that were left out because this wakelog does not read them.
    pub unknown_files: usize,
    /// Sessions that the other archive has forgotten, and that stay in this one.
    pub forgotten_elsewhere: Vec<String>,
    #[serde(skip)]
    pub losses: Vec<Loss>,
}

/// The parts of a file that could not be saved.
#[derive(Serialize)]
pub(crate) struct Loss {
    #[serde(serialize_with = "serialize_path")]
    pub path: PathBuf,
    pub session_id: Option<String>,
    /// The size that the file had.
    pub size: u64,
    pub ranges: Vec<Range<u64>>,
}

impl Transferred {
    pub fn add(&mut self, more: Self) {
        self.report += more.report;
        self.refused_sessions += more.refused_sessions;
        self.unknown_files += more.unknown_files;
        self.forgotten_elsewhere.extend(more.forgotten_elsewhere);
        self.losses.extend(more.losses);
    }
}

impl Transfer<'_> {
    /// Of `sources`, only the settings about projects apply. `progress` gets the number of bytes left to parse.
    pub fn run(mut self, into: &Store, sources: &Sources, progress: &mut dyn FnMut(u64)) -> Result<Transferred> {
        let (mut done, mut packer) = (Transferred::default(), Packer::default());
        while_busy(LOCK_TIMEOUT, || into.set_excluded_projects(&sources.excluded_projects, Timestamp::now()))?;
        // Both sides are scrubbed before they are compared, or a file and its scrubbed copy would be two versions.
        while_busy(LOCK_TIMEOUT, || into.add_scrub_rules(self.catalog.scrubber.rules(), Timestamp::now()))?;
        if into.has_pending_scrub()? {
            into.finish_scrub(progress)?;
        }
        let sessions = into.write_with_retry(|writer| {
            writer.receive_sessions(&self.catalog, self.trust, &sources.excluded_projects)
        })?;
        done.refused_sessions = sessions.values().filter(|ours| ours.is_none()).count();

        let mut with_versions = HashSet::new();
        let mut originals = std::mem::take(&mut self.catalog.originals).into_iter().peekable();
        let mut import = into.begin_import()?;
        while originals.peek().is_some() {
            let (mut writer, mut bytes) = (while_busy(LOCK_TIMEOUT, || into.write(Timestamp::now()))?, 0);
            let scrubber = into.scrubber()?;
            for mut original in originals.by_ref().take(TRANSACTION_FILES) {
                let session = match original.session.and_then(|theirs| sessions.get(&theirs)) {
                    Some(None) => continue,
                    ours => ours.copied().flatten(),
                };
                let source = source_of(&original);
                // Bytes that nothing parses would belong to no listed session, and could never be forgotten.
                if source.is_none() && self.trust == Trust::Foreign {
                    done.unknown_files += 1;
                    continue;
                }
                let shape = source.map_or(Shape::Attachment, |source| source.shape);
                let Some(mut content) = self.content(&mut original, shape, &mut done.losses, &mut packer)? else {
                    continue;
                };
                content.scrub(&scrubber, &mut packer)?;
                let had_versions = self.store(content, &original, session, shape, (into, &mut writer), &mut packer)?;
                bytes += original.size;
                if had_versions && !shape.is_attachment() {
                    with_versions.insert((original.agent, original.name));
                }
                if bytes >= TRANSACTION_BYTES {
                    break;
                }
            }
            done.report.stored += writer.commit()?;
            import.checkpoint_in_background();
        }
        import.end();

        done.report += sync_once(into, Sources { roots: Vec::new(), ..sources.clone() }, progress)?.report;
        // Tombstones come last, or parsing would refuse a stored session that takes its folder from a forgotten one.
        done.forgotten_elsewhere = into.write_with_retry(|writer| {
            for (agent, name) in &with_versions {
                if let Some(newest) = into.versions(agent, name)?.first() {
                    writer.supersede(newest.id)?;
                }
            }
            writer.receive_tombstones(&self.catalog)
        })?;
        Ok(done)
    }

    /// `None` if nothing is left of a damaged original.
    fn content(
        &self,
        original: &mut Incoming,
        shape: Shape,
        losses: &mut Vec<Loss>,
        packer: &mut Packer,
    ) -> Result<Option<Content<'_>>> {
        if check::is_whole(original, &self.damaged) {
            return Ok(Some(Content::of(self.from, &original.pieces)));
        }
        let is_log = matches!(shape, Shape::Log);
        let (content, ranges) =
            mend::mend(self.from, original, is_log, &self.damaged, (self.backup, &self.catalog.scrubber), packer)?;
        if !ranges.is_empty() {
            let session_id = self.catalog.session_id(original);
            losses.push(Loss { path: original.path(), session_id, size: original.size, ranges });
        }
        original.lost_bytes = (original.lost_bytes + original.size - content.size()).min(i64::MAX as u64);
        original.size = content.size();
        Ok(Some(content).filter(|content| content.size() > 0))
    }

    /// Adds the content, unless a stored version has it. Returns whether the file had a version already.
    fn store(
        &self,
        mut content: Content,
        original: &Incoming,
        session: Option<SessionId>,
        shape: Shape,
        (into, writer): (&Store, &mut Writer),
        packer: &mut Packer,
    ) -> Result<bool> {
        let versions = into.versions(&original.agent, &original.name)?;
        let (mut by_hash, mut holder, mut continued) = (HashMap::new(), None, None);
        for version in &versions {
            if version.broken && !into.is_intact(version.id)? {
                continue;
            }
            let pieces = into.pieces(version.id)?;
            // A document that differs in size is another version, whatever it begins with.
            if !shape.is_whole() || version.progress.size == original.size {
                match content.compare(into, version.id, &pieces)? {
                    Comparison::Same => holder = Some((version.id, true)),
                    Comparison::Shorter(_) => holder = holder.or(Some((version.id, false))),
                    Comparison::Longer => continued = continued.or(Some(version)),
                    Comparison::Different => {}
                }
            }
            by_hash.extend(pieces.into_iter().map(|piece| (piece.hash, piece)));
        }

        let id = match (holder, continued) {
            (Some((id, is_equal)), _) => {
                content.chunks.clear();
                if is_equal {
                    writer.receive_equal(id, original)?;
                }
                id
            }
            (None, Some(version)) => {
                content.skip_to(version.progress.size, packer)?;
                let small_pieces = content.chunks.iter().filter(|chunk| chunk.piece.is_small()).count();
                writer.receive_longer(version.id, original, small_pieces)?;
                version.id
            }
            (None, None) => {
                let parser = agents::named(&original.agent).map_or(0, |agent| agent.parser_version());
                writer.receive_original(original, session, parser)?
            }
        };
        for chunk in &content.chunks {
            let chunk = match by_hash.get(&chunk.piece.hash) {
                Some(stored) => Chunk::shared(chunk.piece.start, *stored),
                None => self.from.load(chunk).ok_or_else(unreadable)?,
            };
            writer.add_chunk(id, &chunk)?;
        }
        writer.receive_pin(id, original)?;
        writer.receive_paths(id, original, &self.catalog, self.trust)?;
        if original.lost_bytes > 0 {
            writer.keep_listed(&self.catalog, original)?;
        }
        Ok(!versions.is_empty())
    }
}

/// `None` unless an agent of this wakelog reads the file, and stores it under that name.
fn source_of(original: &Incoming) -> Option<Source> {
    let source = agents::named(&original.agent)?.source(&original.relative)?;
    (source.shape.is_kept() && source.name == original.name).then_some(source)
}
