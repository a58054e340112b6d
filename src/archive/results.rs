//! The whole of a tool's result, of which a row keeps only the two ends.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::agents::{self, Agent};
use crate::model::{Call, Digest, Record, without_base64};
use crate::store::{OriginalId, Piece, Result, Store, ToolCall, result_digest};
use crate::sync::parse_alone;

/// Reads results back from the stored originals. It is quickest when asked in a session's order.
pub(crate) struct FullResults<'s> {
    store: &'s Store,
    piece: Option<(OriginalId, Piece, Vec<u8>)>,
    /// The line or document that was parsed last, and the results in it.
    parsed: Option<(OriginalId, u64)>,
    results: HashMap<Digest, String>,
}

impl<'s> FullResults<'s> {
    pub fn new(store: &'s Store) -> Self {
        Self { store, piece: None, parsed: None, results: HashMap::new() }
    }

    /// Gives a call its whole result. One that cannot be found again keeps its two ends.
    pub fn fill(&mut self, call: &mut ToolCall) -> Result<()> {
        let is_whole = call.result.as_ref().map(|result| result.len() as u64) == call.result_bytes;
        let Some(place) = call.result_place.filter(|_| !is_whole) else { return Ok(()) };
        if self.parsed != Some((place.original, place.start)) {
            self.results = self.parse(place.original, place.start)?;
            self.parsed = Some((place.original, place.start));
        }
        match self.results.get(&place.digest) {
            Some(text) => call.result = Some(without_base64(text.clone())),
            None => tracing::warn!(
                "the whole result of {} was not found in its original; try `wakelog sync --full`",
                call.name
            ),
        }
        Ok(())
    }

    fn parse(&mut self, id: OriginalId, start: u64) -> Result<HashMap<Digest, String>> {
        let Some(parser) = ResultParser::of(self.store, id)? else { return Ok(HashMap::new()) };
        Ok(parser.results_in(&self.read(id, start, parser.is_document)?))
    }

    /// From `offset` to the end of its line, or of the original.
    fn read(&mut self, id: OriginalId, mut offset: u64, to_the_end: bool) -> Result<Vec<u8>> {
        let mut read = Vec::new();
        loop {
            if !self
                .piece
                .as_ref()
                .is_some_and(|(held, piece, _)| *held == id && (piece.start..piece.end()).contains(&offset))
            {
                self.piece = self.store.piece_at(id, offset)?.map(|(piece, bytes)| (id, piece, bytes));
            }
            let Some((_, piece, bytes)) = &self.piece else { return Ok(read) };
            let rest = &bytes[(offset - piece.start) as usize..];
            let newline = memchr::memchr(b'\n', rest).filter(|_| !to_the_end);
            read.extend_from_slice(&rest[..newline.unwrap_or(rest.len())]);
            if newline.is_some() {
                return Ok(read);
            }
            offset = piece.end();
        }
    }
}

/// Finds the results in the lines of one original, or in the whole of it if it is a document.
pub(crate) struct ResultParser {
    agent: &'static dyn Agent,
    relative: PathBuf,
    pub is_document: bool,
}

impl ResultParser {
    pub fn of(store: &Store, id: OriginalId) -> Result<Option<Self>> {
        Ok(store.original(id)?.and_then(|original| {
            let agent = agents::named(&original.agent)?;
            let is_document = agent.source(&original.relative)?.shape.is_whole();
            Some(Self { agent, relative: original.relative, is_document })
        }))
    }

    pub fn results_in(&self, bytes: &[u8]) -> HashMap<Digest, String> {
        let Ok(mut reader) = self.agent.reader(&self.relative, None) else { return HashMap::new() };
        let entries =
            parse_alone(&mut *reader, bytes, self.is_document).into_iter().flat_map(|section| section.entries);
        let results = entries.filter_map(|entry| match entry.record {
            Record::Result(result) | Record::Call(Call { result: Some(result), .. }) => {
                Some((result_digest(&result), result.text?))
            }
            _ => None,
        });
        results.collect()
    }
}
