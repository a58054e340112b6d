//! An append-only file of pairs. Each turn is written exactly once, even if the process is killed.
//!
//! The archive records a turn and its pair's hash before the pair is written, and confirms the record
//! afterwards. The next run resolves an unconfirmed record by looking for its hash in the file.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::format::{Format, LINE_PREFIXES, recognise};
use super::{Destination, Pair, Written};
use crate::model::Digest;
use crate::store::Store;
use crate::sys::lock::Lock;

/// Far longer than any turn. It stops a wrong file from filling memory.
const LINE_LIMIT: u64 = 1 << 30;

pub(crate) struct PairFile<'s> {
    store: &'s Store,
    path: PathBuf,
    /// Identifies the file in the archive.
    key: Digest,
    file: File,
    /// The offset at which the last complete line ends.
    length: u64,
    written: Written,
    _lock: Lock,
}

impl<'s> PairFile<'s> {
    /// Creates the file if needed, and removes a partial last line left by a killed run.
    pub fn open(store: &'s Store, path: &Path, format: Format) -> anyhow::Result<Self> {
        let opened = create(path).and_then(|(file, real)| {
            let key = Digest::of(real.as_os_str().as_encoded_bytes());
            let name = format!("pairs-{:016x}", key.0);
            let _lock = Lock::take(store.path(), &name, "another `wakelog pairs` on it")?;
            let (path, written) = (path.to_owned(), Written::default());
            let mut opened = Self { store, path, key, file, length: 0, written, _lock };
            let has_partial_line = opened.read(format)?;
            opened.reconcile(has_partial_line)?;
            // Truncate last, since the partial line is the only evidence that the file was cut.
            if has_partial_line {
                opened.file.set_len(opened.length)?;
                tracing::warn!("{}: removed half a line from its end", opened.path.display());
            }
            Ok(opened)
        });
        opened.with_context(|| format!("{}: cannot append pairs", path.display()))
    }

    /// False if another program has removed, replaced, truncated or appended to the file.
    pub fn is_unchanged(&self) -> bool {
        let identity = |file: Metadata| (file.dev(), file.ino());
        self.path.metadata().is_ok_and(|named| {
            named.len() == self.length && self.file.metadata().ok().map(identity) == Some(identity(named))
        })
    }

    /// Loads the file's pairs. Returns whether it ends in a partial line.
    fn read(&mut self, format: Format) -> anyhow::Result<bool> {
        let (mut reader, mut raw) = (BufReader::new(&self.file), Vec::new());
        for number in 1u64.. {
            raw.clear();
            if reader.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut raw)? == 0 {
                break;
            }
            ensure!((raw.len() as u64) < LINE_LIMIT, "line {number} is over the limit of 1 GiB");
            let line = raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&raw).trim_ascii();
            let has_newline = raw.ends_with(b"\n");
            match recognise(line) {
                Some(known) if known.format == format => {
                    self.written.contents.insert(known.content);
                    self.written.ids.extend(known.id);
                }
                Some(known) => bail!("it holds {0} pairs; pass --format {0}, or name another file", known.format),
                None if line.is_empty() => {}
                None if !has_newline && is_partial_pair(line) => return Ok(true),
                None => bail!("line {number} is not a pair; mend it, or name another file"),
            }
            self.length += raw.len() as u64;
            if !has_newline {
                (&self.file).write_all(b"\n")?;
                self.length += 1;
                break;
            }
        }
        Ok(false)
    }

    /// Makes the archive's records agree with the file. A file that was emptied, or truncated while no write
    /// was in progress, has lost confirmed pairs. Its own lines are then the only record.
    fn reconcile(&mut self, has_partial_line: bool) -> anyhow::Result<()> {
        let (records, contents) = (self.store.written_pairs(self.key)?, &self.written.contents);
        let was_writing = records.iter().any(|(_, unconfirmed)| unconfirmed.is_some());
        let has_lost_pairs = contents.is_empty() || has_partial_line && !was_writing;
        let mut updates = Vec::new();
        for (turn, unconfirmed) in records {
            let is_written = unconfirmed.map_or(!has_lost_pairs, |it| contents.contains(&it));
            if is_written {
                self.written.turns.insert(turn);
            }
            if unconfirmed.is_some() || !is_written {
                updates.push((turn, is_written));
            }
        }
        if updates.is_empty() {
            return Ok(());
        }
        // What a killed run wrote may not be on the disk yet.
        self.file.sync_data()?;
        Ok(self.store.write_with_retry(|writer| {
            updates.iter().try_for_each(|&(turn, is_written)| match is_written {
                true => writer.record_pair(self.key, turn, None),
                false => writer.remove_pair(self.key, turn),
            })
        })?)
    }

    fn record(&self, pairs: &[Pair], is_confirmed: bool) -> anyhow::Result<()> {
        Ok(self.store.write_with_retry(|writer| {
            pairs
                .iter()
                .try_for_each(|pair| writer.record_pair(self.key, pair.turn, (!is_confirmed).then_some(pair.content)))
        })?)
    }
}

impl Destination for PairFile<'_> {
    fn written(&mut self) -> &mut Written {
        &mut self.written
    }

    fn append(&mut self, pairs: &[Pair]) -> anyhow::Result<()> {
        self.record(pairs, false)?;
        // One write for each line, since a kill can tear only the write that is in progress.
        let result = (pairs.iter())
            .try_for_each(|pair| self.file.write_all(format!("{}\n", pair.line).as_bytes()))
            .and_then(|()| self.file.sync_data());
        if let Err(error) = result {
            // If this fails too, the next run removes the partial line.
            let _ = self.file.set_len(self.length);
            bail!("{}: {error}; make room, and nothing will be lost", self.path.display());
        }
        self.length += pairs.iter().map(|pair| pair.line.len() as u64 + 1).sum::<u64>();
        self.record(pairs, true)
    }
}

/// Returns the open file and its canonical path.
fn create(path: &Path) -> anyhow::Result<(File, PathBuf)> {
    let is_special = path.metadata().is_ok_and(|file| !file.is_file());
    ensure!(!is_special, "it is not a regular file; without --output, pairs are printed");
    path.parent().map(std::fs::create_dir_all).transpose()?;
    let file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
    Ok((file, path.canonicalize()?))
}

fn is_partial_pair(line: &[u8]) -> bool {
    LINE_PREFIXES.iter().any(|prefix| line.starts_with(prefix) || prefix.starts_with(line))
        && serde_json::from_slice::<serde::de::IgnoredAny>(line).is_err()
}
