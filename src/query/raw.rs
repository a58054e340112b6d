//! Reads the records behind a step from the stored originals, and the pictures in them.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};

use anyhow::Result;
use base64::Engine;
use serde_json::value::RawValue;

use crate::agents;
use crate::model::{MediaId, media_in, strings_in};
use crate::store::{Body, OriginalReader, SessionId, Step, Store};

/// How much of a message's first line identifies it within a document.
const OPENING_BYTES: usize = 80;

/// The deepest nesting in which a record is looked for.
const MAX_DEPTH: usize = 8;

/// An item of a document's list that is larger than this is taken to hold several records.
const MAX_ITEM_BYTES: usize = 64 << 10;

pub(crate) struct Picture {
    /// Judged by its bytes, never by what the transcript claims.
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

/// A line of a log, or a whole document.
struct Source {
    text: String,
    is_document: bool,
}

/// The step's record, and that of its result if it is another. A binary record is left out.
pub(crate) fn records(store: &Store, session: SessionId, step: &Step) -> Result<Vec<String>> {
    let opening = match &step.body {
        Body::Message(message) => message.text.trim_start().lines().next(),
        Body::ToolCall(call) => call.call_id.as_deref().or(call.target.as_deref()),
    };
    let opening = opening.map_or("", |opening| &opening[..opening.floor_char_boundary(OPENING_BYTES)]);
    let mut records = Vec::new();
    for Source { text, is_document } in sources(store, session, step.position)? {
        let items = if is_document { items_with(&text, opening, 0) } else { Vec::new() };
        records.extend(items.iter().take(2).map(|item| (*item).to_owned()));
        records.extend(items.is_empty().then(|| text.trim_end().to_owned()));
    }
    records.dedup();
    Ok(records)
}

/// `None` unless the step has this picture, and it is a PNG, JPEG, GIF or WebP. An SVG could hold a script.
pub(crate) fn picture(store: &Store, session: SessionId, position: u64, id: MediaId) -> Result<Option<Picture>> {
    let encoded = sources(store, session, position)?.iter().find_map(|source| media_in(&source.text, id));
    let decode = |text: String| base64::prelude::BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok();
    Ok(encoded.and_then(decode).and_then(|bytes| {
        let media_type = match bytes[..] {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            _ => return None,
        };
        Some(Picture { media_type, bytes })
    }))
}

fn sources(store: &Store, session: SessionId, position: u64) -> Result<Vec<Source>> {
    store.snapshot(|| {
        let mut sources = Vec::new();
        for (id, start) in store.sources_of_step(session, position)? {
            let source = store.original(id)?.and_then(|it| agents::named(&it.agent)?.source(&it.relative));
            let Some(is_document) = source.map(|source| source.shape.is_whole()) else { continue };
            let mut reader = BufReader::new(OriginalReader::new(store, id, if is_document { 0 } else { start }));
            let mut bytes = Vec::new();
            if is_document { reader.read_to_end(&mut bytes) } else { reader.read_until(b'\n', &mut bytes) }?;
            let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned();
            sources.extend((!bytes.contains(&0)).then_some(Source { text, is_document }));
        }
        Ok(sources)
    })
}

/// The items of a document's lists that have this text.
fn items_with<'a>(json: &'a str, opening: &str, depth: usize) -> Vec<&'a str> {
    let has_opening = |part: &&str| depth < MAX_DEPTH && strings_in(part).any(|text| text.contains(opening));
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
        let narrowed = |item: &'a str| {
            let inner = if item.len() > MAX_ITEM_BYTES { items_with(item, opening, depth + 1) } else { Vec::new() };
            if inner.is_empty() { vec![item] } else { inner }
        };
        return items.into_iter().map(RawValue::get).filter(has_opening).flat_map(narrowed).collect();
    }
    let fields = serde_json::from_str::<BTreeMap<String, &RawValue>>(json).unwrap_or_default();
    fields
        .into_values()
        .map(RawValue::get)
        .filter(has_opening)
        .flat_map(|part| items_with(part, opening, depth + 1))
        .collect()
}
