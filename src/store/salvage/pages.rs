//! Reads the records of a SQLite file page by page, so that a lost page hides no other.
//!
//! SQLite itself reaches a page only through its parents and the schema. The layouts here are those of
//! <https://www.sqlite.org/fileformat2.html>.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rusqlite::types::{Type, Value};

use crate::sys::sidecar::beside;

/// The size that wakelog gives every archive. It is assumed if the header is lost.
const USUAL_PAGE_SIZE: usize = 4096;
const FILE_HEADER: usize = 100;
const WAL_HEADER: usize = 32;
const FRAME_HEADER: usize = 24;

pub(super) struct Pages {
    file: File,
    size: usize,
    count: u32,
    /// The write-ahead log, and the offset in it of each page's last committed version.
    wal: Option<(File, HashMap<u32, u64>)>,
}

/// One record on a page.
pub(super) struct Cell<'p> {
    /// `None` in an index or a table without rowids.
    pub rowid: Option<i64>,
    /// The part of the record that is on this page.
    pub local: &'p [u8],
    length: usize,
    overflow: u32,
}

impl Pages {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (file, mut header) = (File::open(path)?, [0; 18]);
        let has_header = file.read_exact_at(&mut header, 0).is_ok() && header.starts_with(b"SQLite format 3\0");
        let stated = number(&header, 16, 2).filter(|size| has_header && size.is_power_of_two() && *size >= 512);
        let size = stated.map_or(USUAL_PAGE_SIZE, |size| size as usize);
        let mut count = u32::try_from(file.metadata()?.len().div_ceil(size as u64)).unwrap_or(u32::MAX);
        let wal = File::open(beside(path, "-wal")).ok().and_then(|wal| {
            let (offsets, committed_count) = committed_frames(&wal, size)?;
            count = committed_count;
            Some((wal, offsets))
        });
        Ok(Self { file, size, count, wal })
    }

    /// The numbers of the pages that are not free. A free page of format 1 may hold outdated records.
    pub fn in_use(&self) -> impl Iterator<Item = u32> + use<> {
        let (mut free, mut trunk) = (HashSet::new(), self.read(1).and_then(|header| number(&header, 32, 4)));
        while let Some((at, page)) = trunk.and_then(|at| Some((at, self.read(at)?)))
            && let Some(leaves) = number(&page, 4, 4).and_then(|count| page.get(8..8 + 4 * count as usize))
            && free.insert(at)
        {
            free.extend(leaves.chunks(4).filter_map(|leaf| number(leaf, 0, 4)));
            trunk = number(&page, 0, 4);
        }
        (1..=self.count).filter(move |page| !free.contains(page))
    }

    pub fn read(&self, page: u32) -> Option<Vec<u8>> {
        let in_wal = self.wal.as_ref().and_then(|(wal, offsets)| Some((wal, *offsets.get(&page)?)));
        let (file, offset) = in_wal.unwrap_or((&self.file, u64::from(page.checked_sub(1)?) * self.size as u64));
        let mut bytes = vec![0; self.size];
        file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
    }

    /// The record's values. `None` if a part of it is lost or malformed.
    pub fn values(&self, cell: &Cell) -> Option<Vec<Value>> {
        if cell.length > self.count as usize * self.size {
            return None;
        }
        let (mut record, mut next) = (cell.local.to_vec(), cell.overflow);
        while record.len() < cell.length {
            let page = self.read(next)?;
            record.extend_from_slice(&page[4..]);
            next = number(&page, 0, 4)?;
        }
        let (serial_types, mut body) = header(&record)?;
        let decode = |serial_type: u64| {
            let bytes = body.split_off(..width(serial_type))?;
            let integer = || {
                let sign = bytes.first().map_or(0, |first| i64::from(first.cast_signed() >> 7));
                bytes.iter().fold(sign, |value, &byte| value << 8 | i64::from(byte))
            };
            Some(match (type_of(serial_type), serial_type) {
                (Type::Null, _) => Value::Null,
                (Type::Integer, 9) => Value::Integer(1),
                (Type::Integer, _) => Value::Integer(integer()),
                (Type::Real, _) => Value::Real(f64::from_bits(integer().cast_unsigned())),
                (Type::Blob, _) => Value::Blob(bytes.to_vec()),
                (Type::Text, _) => Value::Text(String::from_utf8(bytes.to_vec()).ok()?),
            })
        };
        serial_types.into_iter().map(decode).collect()
    }
}

impl Cell<'_> {
    /// The types of the record's values, and the start of its body.
    pub fn shape(&self) -> Option<(Vec<Type>, &[u8])> {
        let (serial_types, body) = header(self.local)?;
        let widths = serial_types.iter().try_fold(0usize, |sum, &serial_type| sum.checked_add(width(serial_type)))?;
        let is_consistent = self.length.checked_sub(widths)? == self.local.len() - body.len();
        is_consistent.then(|| (serial_types.into_iter().map(type_of).collect(), body))
    }
}

/// The records of a page of a table or an index. Any other page has none.
pub(super) fn cells(page: &[u8], page_number: u32) -> Vec<Cell<'_>> {
    let start = if page_number == 1 { FILE_HEADER } else { 0 };
    // The inner pages of an index hold records too, each after the number of a child.
    let (has_rowid, pointers, skipped) = match page[start] {
        13 => (true, start + 8, 0),
        10 => (false, start + 8, 0),
        2 => (false, start + 12, 4),
        _ => return Vec::new(),
    };
    let size = page.len();
    let (least, most) = ((size - 12) * 32 / 255 - 23, if has_rowid { size - 35 } else { (size - 12) * 64 / 255 - 23 });
    let cell = |pointer: &[u8]| {
        let mut rest = page.get(number(pointer, 0, 2)? as usize + skipped..)?;
        let length = usize::try_from(varint(&mut rest)?).ok()?;
        let rowid = if has_rowid { Some(varint(&mut rest)?.cast_signed()) } else { None };
        if length <= most {
            return Some(Cell { rowid, local: rest.get(..length)?, length, overflow: 0 });
        }
        let local = Some(least + (length - least) % (size - 4)).filter(|&local| local <= most).unwrap_or(least);
        Some(Cell { rowid, local: rest.get(..local)?, length, overflow: number(rest, local, 4)? })
    };
    page[pointers..].chunks(2).take(number(page, start + 3, 2).unwrap_or(0) as usize).filter_map(cell).collect()
}

/// The offset of each page's last committed version, and the number of pages after the last commit.
fn committed_frames(wal: &File, page_size: usize) -> Option<(HashMap<u32, u64>, u32)> {
    let (mut header, mut frame) = ([0; WAL_HEADER], vec![0; FRAME_HEADER + page_size]);
    wal.read_exact_at(&mut header, 0).ok()?;
    let word = if header[3] & 1 == 1 { u32::from_be_bytes } else { u32::from_le_bytes };
    let extend = |sum: (u32, u32), bytes: &[u8]| {
        bytes.as_chunks::<4>().0.chunks_exact(2).fold(sum, |(first, second), pair| {
            let first = first.wrapping_add(word(pair[0])).wrapping_add(second);
            (first, second.wrapping_add(word(pair[1])).wrapping_add(first))
        })
    };
    let (mut sum, mut count) = (extend((0, 0), &header[..24]), None);
    let (mut committed, mut uncommitted) = (HashMap::new(), Vec::new());
    for offset in (WAL_HEADER as u64..).step_by(frame.len()) {
        if wal.read_exact_at(&mut frame, offset).is_err() {
            break;
        }
        sum = extend(extend(sum, &frame[..8]), &frame[FRAME_HEADER..]);
        if frame[8..16] != header[16..24] || sum != (number(&frame, 16, 4)?, number(&frame, 20, 4)?) {
            break;
        }
        uncommitted.push((number(&frame, 0, 4)?, offset + FRAME_HEADER as u64));
        if let pages @ 1.. = number(&frame, 4, 4)? {
            committed.extend(uncommitted.drain(..));
            count = Some(pages);
        }
    }
    Some((committed, count?))
}

/// Splits a record into its serial types and its body.
fn header(record: &[u8]) -> Option<(Vec<u64>, &[u8])> {
    let mut rest = record;
    let length = usize::try_from(varint(&mut rest)?).ok()?;
    let mut types = record.get(record.len() - rest.len()..length)?;
    Some((std::iter::from_fn(|| varint(&mut types)).collect(), &record[length..]))
}

fn type_of(serial_type: u64) -> Type {
    match serial_type {
        0 | 10 | 11 => Type::Null,
        7 => Type::Real,
        1..=9 => Type::Integer,
        _ if serial_type.is_multiple_of(2) => Type::Blob,
        _ => Type::Text,
    }
}

fn width(serial_type: u64) -> usize {
    match serial_type {
        0..=4 => serial_type as usize,
        5 => 6,
        6 | 7 => 8,
        _ => (serial_type.saturating_sub(12) / 2) as usize,
    }
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        value = value << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
    }
    Some(value << 8 | u64::from(*bytes.split_off_first()?))
}

/// A big-endian number of up to four bytes.
fn number(bytes: &[u8], at: usize, length: usize) -> Option<u32> {
    Some(bytes.get(at..at + length)?.iter().fold(0, |value, &byte| value << 8 | u32::from(byte)))
}
