//! Whole results from the originals. Only a line that may hold what is wanted is parsed.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::archive::ResultParser;
use crate::model::{Digest, without_base64};
use crate::store::{OriginalId, Passage, Result, Store, Unpacker};

pub(super) struct Results<'a, F> {
    store: &'a Store,
    /// Looks at a line or document as it lies in the file.
    is_candidate: F,
    unpacker: Unpacker,
    parser: Option<(OriginalId, Option<ResultParser>)>,
    /// The line or document that was looked at last, and its results if it was a candidate.
    source: Option<(OriginalId, u64)>,
    results: Option<HashMap<Digest, String>>,
}

impl<'a, F: Fn(&[u8]) -> bool> Results<'a, F> {
    pub fn new(store: &'a Store, is_candidate: F) -> Self {
        let unpacker = Unpacker::default();
        Self { store, is_candidate, unpacker, parser: None, source: None, results: None }
    }

    /// A step's whole result, unless it is ruled out. One that is lost is reported, and gives its ends.
    pub fn of<'p>(&mut self, passage: &'p Passage) -> Option<Cow<'p, str>> {
        let stored = passage.result.as_deref()?;
        let Some(place) = passage.whole_result else { return Some(stored.into()) };
        if self.source.replace((place.original, place.start)) != Some((place.original, place.start)) {
            self.results = self.parse(place.original, place.start).unwrap_or_else(|error| {
                tracing::warn!("{error}");
                Some(HashMap::new())
            });
        }
        let whole = self.results.as_ref()?.get(&place.digest);
        if whole.is_none() {
            tracing::warn!("only the ends of a result were searched; try `wakelog sync --full`");
        }
        Some(whole.map_or(stored.into(), |whole| without_base64(whole.clone()).into()))
    }

    fn parse(&mut self, id: OriginalId, start: u64) -> Result<Option<HashMap<Digest, String>>> {
        if self.parser.as_ref().is_none_or(|(held, _)| *held != id) {
            self.parser = Some((id, ResultParser::of(self.store, id)?));
        }
        let Some((_, Some(parser))) = &self.parser else { return Ok(Some(HashMap::new())) };
        // Mostly a line lies within one piece, and is not copied.
        let mut gathered = Vec::new();
        let bytes = loop {
            let rest = self.store.unpack(id, start + gathered.len() as u64, &mut self.unpacker)?;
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
