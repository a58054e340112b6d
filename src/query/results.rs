//! Reads the full text of tool results. A row stores only the two ends of a long one.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use crate::agents::lines::parse_alone;
use crate::agents::{self, Agent};
use crate::model::{Applied, Call, CallResult, Digest, Record, without_base64};
use crate::store::{ChunkReader, OriginalId, Passage, Progress, Result, ResultPlace, Store, ToolCall, result_digest};

/// Tests the raw bytes of a line or document, to decide whether to parse it.
type IsCandidate<'a> = Box<dyn Fn(&[u8]) -> bool + 'a>;

/// The results in one line or document.
#[derive(Default)]
struct Parsed {
    texts: HashMap<Digest, String>,
    /// Edits' results often have the same text, so one that is kept with its call also goes by the call's id.
    applied: HashMap<(Digest, Option<String>), Box<Applied>>,
}

/// Reads results from the stored originals. It is fastest when they are requested in session order.
pub(crate) struct FullResults<'a> {
    store: &'a Store,
    is_candidate: IsCandidate<'a>,
    chunks: ChunkReader,
    parser: Option<(OriginalId, Option<Parser>)>,
    /// The last line or document that was read. `results` has its results if it was a candidate.
    source: Option<(OriginalId, u64)>,
    results: Option<Parsed>,
}

impl<'a> FullResults<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self::with_prefilter(store, |_| true)
    }

    /// Parses only the lines and documents that `is_candidate` accepts.
    pub fn with_prefilter(store: &'a Store, is_candidate: impl Fn(&[u8]) -> bool + 'a) -> Self {
        let (is_candidate, chunks) = (Box::new(is_candidate), ChunkReader::unverified());
        Self { store, is_candidate, chunks, parser: None, source: None, results: None }
    }

    /// Replaces a call's truncated result with the full text that the model saw.
    pub fn fill(&mut self, call: &mut ToolCall) -> Result<()> {
        let is_cut = |ends: &&String| Some(ends.len() as u64) != call.result_bytes;
        if let Some((ends, place)) = call.result.as_ref().filter(is_cut).zip(call.result_place) {
            call.result = self.whole(ends, place)?;
        }
        Ok(())
    }

    /// The full result of a passage. If the original is damaged, it warns and returns the row's text, so that a
    /// search can continue.
    pub fn of<'p>(&mut self, passage: &'p Passage) -> Option<Cow<'p, str>> {
        let stored = passage.result.as_deref()?;
        match passage.whole_result.map(|place| self.whole(stored, place)) {
            None => Some(stored.into()),
            Some(Ok(whole)) => whole.map(Cow::from),
            Some(Err(error)) => {
                tracing::warn!("{error}");
                Some(stored.into())
            }
        }
    }

    /// What a call's result recorded of its edit.
    pub fn applied(&mut self, call: &ToolCall) -> Result<Option<&Applied>> {
        let Some(place) = call.result_place else { return Ok(None) };
        let Some(Parsed { applied, .. }) = self.load(place)? else { return Ok(None) };
        Ok([call.call_id.clone(), None].into_iter().find_map(|id| applied.get(&(place.digest, id))).map(Box::as_ref))
    }

    /// `None` if the line is not a candidate. If the result is not found in it, warns and returns `ends`.
    fn whole(&mut self, ends: &str, place: ResultPlace) -> Result<Option<String>> {
        Ok(self.load(place)?.map(|results| match results.texts.get(&place.digest) {
            Some(whole) => without_base64(whole.clone()),
            None => {
                tracing::warn!("only the ends of a result were found; try `wakelog sync --full`");
                ends.to_owned()
            }
        }))
    }

    fn load(&mut self, place: ResultPlace) -> Result<Option<&Parsed>> {
        let is_missing = self.results.as_ref().is_some_and(|results| !results.texts.contains_key(&place.digest));
        let is_cached = self.source == Some((place.original, place.start));
        if !is_cached || is_missing && self.is_outdated(place.original)? {
            self.results = self.store.snapshot(|| self.parse(place.original, place.start))?;
            self.source = Some((place.original, place.start));
        }
        Ok(self.results.as_ref())
    }

    /// Whether a document has been rewritten in place since it was read. If so, what is cached of it is dropped.
    fn is_outdated(&mut self, id: OriginalId) -> Result<bool> {
        let read = self.parser.as_ref().and_then(|(_, parser)| parser.as_ref()).map(|parser| &parser.progress);
        let is_outdated = self.store.original(id)?.map(|original| original.progress).as_ref() != read;
        if is_outdated {
            (self.chunks, self.parser) = (ChunkReader::unverified(), None);
        }
        Ok(is_outdated)
    }

    fn parse(&mut self, id: OriginalId, start: u64) -> Result<Option<Parsed>> {
        if self.parser.as_ref().is_none_or(|(parsed, _)| *parsed != id) {
            self.parser = Some((id, Parser::of(self.store, id)?));
        }
        let Some((_, Some(parser))) = &self.parser else { return Ok(Some(Parsed::default())) };
        // Most lines are within one piece, and are not copied.
        let mut gathered = Vec::new();
        let bytes = loop {
            let rest = self.chunks.read_at(self.store, id, start + gathered.len() as u64)?;
            let newline = memchr::memchr(b'\n', rest).filter(|_| !parser.is_document);
            if let Some(end) = newline.filter(|_| gathered.is_empty()) {
                break &rest[..end];
            }
            gathered.extend_from_slice(&rest[..newline.unwrap_or(rest.len())]);
            if newline.is_some() || rest.is_empty() {
                break &gathered;
            }
        };
        Ok((bytes.is_empty() || (self.is_candidate)(bytes)).then(|| parser.results_in(bytes)))
    }
}

/// Finds the results in the lines of one original, or in the whole of it if it is a document.
struct Parser {
    agent: &'static dyn Agent,
    relative: PathBuf,
    is_document: bool,
    progress: Progress,
}

impl Parser {
    fn of(store: &Store, id: OriginalId) -> Result<Option<Self>> {
        Ok(store.original(id)?.and_then(|original| {
            let agent = agents::named(&original.agent)?;
            let is_document = agent.source(&original.relative)?.shape.is_whole();
            Some(Self { agent, relative: original.relative, is_document, progress: original.progress })
        }))
    }

    fn results_in(&self, bytes: &[u8]) -> Parsed {
        let Ok(mut reader) = self.agent.reader(&self.relative, None) else { return Parsed::default() };
        let entries =
            parse_alone(&mut *reader, bytes, self.is_document).into_iter().flat_map(|section| section.entries);
        let mut parsed = Parsed::default();
        for entry in entries {
            let (result, call_id) = match entry.record {
                Record::Result(result) => (result, None),
                Record::Call(Call { result: Some(result), call_id, .. }) => (result, call_id),
                _ => continue,
            };
            let (digest, CallResult { text, applied, .. }) = (result_digest(&result), result);
            parsed.texts.extend(text.map(|text| (digest, text)));
            parsed.applied.extend(applied.map(|applied| ((digest, call_id), applied)));
        }
        parsed
    }
}
