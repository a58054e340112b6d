//! Splits an export's array of chats, with one chat in memory at a time.
//!
//! Each chat is stored by itself, since every later export repeats it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Site;
use crate::agents::common::{Lenient, Time, export_name};
use crate::agents::lines::LINE_LIMIT;
use crate::model::{Container, Digest, Part, Snapshot};
use crate::sys::stall::Monitored;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

impl Container for Site {
    /// The file's time is that of its download or copy, so an older export can have the later one.
    fn last_write(&self, file: &Path, part: &Part) -> Option<Timestamp> {
        #[derive(Deserialize)]
        struct Times {
            update_time: Time,
            updated_at: Time,
        }
        let chat = self.open(file).and_then(|export| export.export(part)).ok()?;
        let Times { update_time, updated_at } = serde_json::from_slice(&chat).ok()?;
        update_time.0.or(updated_at.0)
    }

    fn open(&self, file: &Path) -> io::Result<Box<dyn Snapshot>> {
        Ok(Box::new(ExportFile { site: *self, file: File::open(file)? }))
    }
}

struct ExportFile {
    site: Site,
    file: File,
}

/// The fields that tell whose chat it is.
#[derive(Deserialize)]
struct Head {
    conversation_id: Lenient<String>,
    id: Lenient<String>,
    uuid: Lenient<String>,
    mapping: Option<IgnoredAny>,
    chat_messages: Option<IgnoredAny>,
}

impl Snapshot for ExportFile {
    /// A part's id is the offset and the length of its chat.
    fn parts(&self) -> io::Result<Option<Vec<Part>>> {
        let (mut chats, mut parts) = (Items::of(&self.file)?, BTreeMap::new());
        while let Some((start, chat)) = chats.next()? {
            let head: Head = serde_json::from_slice(chat)
                .map_err(|error| io::Error::other(format!("the chat at byte {start} is not valid JSON: {error}")))?;
            match head.mapping.map(|_| Site::ChatGpt).or(head.chat_messages.map(|_| Site::ClaudeAi)) {
                Some(site) if site == self.site => {}
                Some(_) if parts.is_empty() => break,
                _ => continue,
            }
            let version = Digest::of(chat);
            let id = head.conversation_id.owned().or(head.id.owned()).or(head.uuid.owned());
            let file_name = export_name(&id.unwrap_or_else(|| format!("{:016x}", version.0)), &self.site.extension());
            parts.insert(file_name.clone(), Part { id: format!("{start} {}", chat.len()), file_name, version });
        }
        Ok(Some(parts.into_values().collect()))
    }

    fn export(&self, part: &Part) -> io::Result<Vec<u8>> {
        let place = part.id.split_once(' ').and_then(|(start, length)| start.parse().ok().zip(length.parse().ok()));
        let (start, length) = place.ok_or(io::ErrorKind::InvalidInput)?;
        let mut chat = vec![0; length];
        self.file.read_exact_at(&mut chat, start)?;
        if Digest::of(&chat) == part.version {
            Ok(chat)
        } else {
            Err(io::Error::other("it changed while it was being read"))
        }
    }
}

/// The objects of a JSON array. serde_json cannot say where each one lies in a stream.
struct Items {
    input: BufReader<Monitored<File>>,
    offset: u64,
    item: Vec<u8>,
}

impl Items {
    fn of(file: &File) -> io::Result<Self> {
        let mut file = file.try_clone()?;
        io::Seek::rewind(&mut file)?;
        let mut items = Self { input: BufReader::with_capacity(1 << 16, Monitored(file)), offset: 0, item: Vec::new() };
        if items.input.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
            items.consume(BYTE_ORDER_MARK.len());
        }
        if items.next_token()? != b'[' {
            return Err(io::Error::other("it is not a list of chats"));
        }
        items.consume(1);
        Ok(items)
    }

    fn consume(&mut self, bytes: usize) {
        self.input.consume(bytes);
        self.offset += bytes as u64;
    }

    /// The bytes that follow, of which there must be some.
    fn buffer(input: &mut impl BufRead) -> io::Result<&[u8]> {
        Some(input.fill_buf()?).filter(|bytes| !bytes.is_empty()).ok_or_else(|| io::Error::other("it is cut short"))
    }

    /// Skips white space and commas.
    fn next_token(&mut self) -> io::Result<u8> {
        loop {
            match Self::buffer(&mut self.input)?[0] {
                byte if byte.is_ascii_whitespace() || byte == b',' => self.consume(1),
                byte => return Ok(byte),
            }
        }
    }

    /// The offset and the bytes of the next object.
    fn next(&mut self) -> io::Result<Option<(u64, &[u8])>> {
        match self.next_token()? {
            b'{' => self.item.clear(),
            b']' => return Ok(None),
            _ => return Err(io::Error::other(format!("it has something other than a chat at byte {}", self.offset))),
        }
        let (start, mut depth, mut in_string, mut is_escaped) = (self.offset, 0_usize, false, false);
        while self.item.len() <= LINE_LIMIT {
            let bytes = Self::buffer(&mut self.input)?;
            let end = bytes.iter().position(|byte| {
                match byte {
                    _ if is_escaped => is_escaped = false,
                    b'\\' => is_escaped = in_string,
                    b'"' => in_string = !in_string,
                    b'{' if !in_string => depth += 1,
                    b'}' if !in_string => depth -= 1,
                    _ => {}
                }
                depth == 0
            });
            let length = end.map_or(bytes.len(), |end| end + 1);
            self.item.extend(&bytes[..length]);
            self.consume(length);
            if end.is_some() {
                return Ok(Some((start, &self.item)));
            }
        }
        Err(io::Error::other(format!("the chat at byte {start} is longer than the limit of 128 MiB")))
    }
}
