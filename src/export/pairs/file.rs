//! A file of pairs that is only appended to, and gets each turn once whatever is killed and when.
//!
//! The archive notes a turn and the hash of its pair before the pair is written, and confirms it
//! afterwards. The next run settles an unconfirmed note by looking for that hash in the file.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::format::{Format, OPENINGS, recognise};
use super::{Destination, Pair, Written};
use crate::model::Digest;
use crate::store::Store;
use crate::sys::lock::Lock;

/// Far longer than any turn. It keeps a wrong path from filling the memory.
const LINE_LIMIT: u64 = 1 << 30;

pub(crate) struct PairFile<'s> {
    store: &'s Store,
    path: PathBuf,
    /// What the archive knows it by.
    key: Digest,
    file: File,
    /// Where its last whole line ends.
    length: u64,
    had: Written,
    _lock: Lock,
}

impl<'s> PairFile<'s> {
    /// Makes the file if there is none, and mends what a kill left at its end.
    pub fn open(store: &'s Store, path: &Path, format: Format) -> anyhow::Result<Self> {
        let opened = create(path).and_then(|(file, real)| {
            let key = Digest::of(real.as_os_str().as_encoded_bytes());
            let name = format!("pairs-{:016x}", key.0);
            let _lock = Lock::take(store.path(), &name, "another `wakelog pairs` on it")?;
            let (path, had) = (path.to_owned(), Written::default());
            let mut opened = Self { store, path, key, file, length: 0, had, _lock };
            let is_cut = opened.read(format)?;
            opened.settle(is_cut)?;
            // Last, since the half line is all that tells of the cut.
            if is_cut {
                opened.file.set_len(opened.length)?;
                tracing::warn!("{}: removed half a line from its end", opened.path.display());
            }
            Ok(opened)
        });
        opened.with_context(|| format!("{}: cannot append pairs", path.display()))
    }

    /// False once someone else has removed, replaced, cut or added to it.
    pub fn is_as_left(&self) -> bool {
        let identity = |file: Metadata| (file.dev(), file.ino());
        self.path.metadata().is_ok_and(|named| {
            named.len() == self.length && self.file.metadata().ok().map(identity) == Some(identity(named))
        })
    }

    /// Returns whether it ends in half a line.
    fn read(&mut self, format: Format) -> anyhow::Result<bool> {
        let (mut reader, mut raw) = (BufReader::new(&self.file), Vec::new());
        for number in 1u64.. {
            raw.clear();
            if reader.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut raw)? == 0 {
                break;
            }
            ensure!((raw.len() as u64) < LINE_LIMIT, "line {number} is over the limit of 1 GiB");
            let line = raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&raw).trim_ascii();
            let is_ended = raw.ends_with(b"\n");
            match recognise(line) {
                Some(known) if known.format == format => {
                    self.had.contents.insert(known.content);
                    self.had.ids.extend(known.id);
                }
                Some(known) => bail!("it holds {0} pairs; pass --format {0}, or name another file", known.format),
                None if line.is_empty() => {}
                None if !is_ended && is_half_a_pair(line) => return Ok(true),
                None => bail!("line {number} is not a pair; mend it, or name another file"),
            }
            self.length += raw.len() as u64;
            if !is_ended {
                (&self.file).write_all(b"\n")?;
                self.length += 1;
                break;
            }
        }
        Ok(false)
    }

    /// A file that was emptied, or cut while we were not writing to it, has lost pairs that were
    /// confirmed. Then only its own lines say what it has had.
    fn settle(&mut self, is_cut: bool) -> anyhow::Result<()> {
        let (notes, contents) = (self.store.written_pairs(self.key)?, &self.had.contents);
        let was_writing = notes.iter().any(|(_, unconfirmed)| unconfirmed.is_some());
        let has_lost_pairs = contents.is_empty() || is_cut && !was_writing;
        let mut verdicts = Vec::new();
        for (turn, unconfirmed) in notes {
            let was_had = unconfirmed.map_or(!has_lost_pairs, |it| contents.contains(&it));
            if was_had {
                self.had.turns.insert(turn);
            }
            if unconfirmed.is_some() || !was_had {
                verdicts.push((turn, was_had));
            }
        }
        if verdicts.is_empty() {
            return Ok(());
        }
        // What a killed run wrote may not be on the disk yet.
        self.file.sync_data()?;
        Ok(self.store.write_with_retry(|writer| {
            verdicts.iter().try_for_each(|&(turn, was_had)| match was_had {
                true => writer.record_pair(self.key, turn, None),
                false => writer.remove_pair(self.key, turn),
            })
        })?)
    }

    fn note(&self, pairs: &[Pair], is_confirmed: bool) -> anyhow::Result<()> {
        Ok(self.store.write_with_retry(|writer| {
            pairs
                .iter()
                .try_for_each(|pair| writer.record_pair(self.key, pair.turn, (!is_confirmed).then_some(pair.content)))
        })?)
    }
}

impl Destination for PairFile<'_> {
    fn had(&mut self) -> &mut Written {
        &mut self.had
    }

    fn append(&mut self, pairs: &[Pair]) -> anyhow::Result<()> {
        self.note(pairs, false)?;
        // A line a write, since a kill can cut a write short only while it is under way.
        let written = (pairs.iter())
            .try_for_each(|pair| self.file.write_all(format!("{}\n", pair.line).as_bytes()))
            .and_then(|()| self.file.sync_data());
        if let Err(error) = written {
            // If this fails too, the next run removes the half line.
            let _ = self.file.set_len(self.length);
            bail!("{}: {error}; make room, and nothing will be lost", self.path.display());
        }
        self.length += pairs.iter().map(|pair| pair.line.len() as u64 + 1).sum::<u64>();
        self.note(pairs, true)
    }
}

/// Returns its real path too.
fn create(path: &Path) -> anyhow::Result<(File, PathBuf)> {
    let is_special = path.metadata().is_ok_and(|file| !file.is_file());
    ensure!(!is_special, "it is not a regular file; without --output, pairs are printed");
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
    Ok((file, path.canonicalize()?))
}

fn is_half_a_pair(line: &[u8]) -> bool {
    OPENINGS.iter().any(|opening| line.starts_with(opening) || opening.starts_with(line))
        && serde_json::from_slice::<serde::de::IgnoredAny>(line).is_err()
}
