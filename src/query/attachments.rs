//! Output that was too large for its transcript, and that the agent put in a file of its own.

use std::collections::HashMap;

use regex::bytes::Regex;

use super::FullResults;
use crate::agents;
use crate::model::{Digest, without_base64};
use crate::store::{ChunkReader, Filter, KeptFile, OriginalId, Passage, Result, Session, SessionId, Store, ToolCall};

/// A file is read in blocks of whole lines, of about this size.
const BLOCK: usize = 4 << 20;

/// The files that lie with one session. Its subagents keep theirs there too.
pub(crate) struct Attachments {
    pub session: Session,
    /// By their names.
    pub files: Vec<(String, OriginalId)>,
}

/// The call whose output a file holds.
pub(crate) struct Caller {
    pub session: Session,
    pub passage: Passage,
    /// Its result, which names the file and may show how that begins.
    pub note: String,
}

impl Attachments {
    /// `None` if it has none.
    pub fn of(store: &Store, session: SessionId) -> Result<Option<Self>> {
        let attachment = |KeptFile { original, agent, relative }| {
            agents::named(&agent)?.source(&relative).filter(|source| source.shape.is_attachment())?;
            Some((relative.file_name()?.to_string_lossy().into_owned(), original))
        };
        let files: Vec<_> = store.kept_files(session)?.into_iter().filter_map(attachment).collect();
        if files.is_empty() {
            return Ok(None);
        }
        Ok(store.session(session)?.map(|session| Self { session, files }))
    }

    /// For each file, the first result that has its name.
    pub fn callers(&self, store: &Store) -> Result<HashMap<OriginalId, Caller>> {
        let mut callers = HashMap::new();
        let names: Vec<String> = self.files.iter().map(|(name, _)| regex::escape(name)).collect();
        let Ok(names) = Regex::new(&names.join("|")) else { return Ok(callers) };
        let files: HashMap<_, _> = self.files.iter().map(|(name, file)| (name.as_bytes(), *file)).collect();
        let mut results = FullResults::among(store, |encoded| names.is_match(encoded));
        for session in std::iter::once(self.session.clone()).chain(store.subagents(&self.session)?) {
            for page in Passage::pages(0..store.last_position(session.row)? + 1) {
                for passage in store.passages_at(session.row, page, &Filter::default())? {
                    let Some(note) = results.of(&passage) else { continue };
                    if let Some(&file) = names.find(note.as_bytes()).and_then(|name| files.get(name.as_bytes())) {
                        let note = note.into_owned();
                        callers.entry(file).or_insert_with(|| Caller { session: session.clone(), passage, note });
                    }
                }
                if callers.len() == files.len() {
                    return Ok(callers);
                }
            }
        }
        Ok(callers)
    }
}

/// The text of a file, a block at a time. It ends early in one that is not text, such as a picture.
pub(crate) fn blocks(store: &Store, file: OriginalId) -> impl Iterator<Item = Result<String>> {
    let (mut offset, mut chunks) = (0, ChunkReader::unverified());
    let mut next = move || {
        let mut block = Vec::new();
        loop {
            let rest = chunks.read_at(store, file, offset)?;
            let newline = memchr::memchr(b'\n', rest).filter(|_| block.len() >= BLOCK);
            let taken = newline.map_or(rest, |end| &rest[..=end]);
            block.extend_from_slice(taken);
            offset += taken.len() as u64;
            if newline.is_some() || rest.is_empty() {
                break;
            }
        }
        Ok(match String::from_utf8(block) {
            Ok(text) => Some(text).filter(|text| !text.is_empty()),
            Err(error) if error.as_bytes().contains(&0) => None,
            Err(error) => Some(String::from_utf8_lossy(error.as_bytes()).into_owned()),
        })
    };
    std::iter::from_fn(move || next().transpose())
}

/// All that one session's tools put out, which is more than their model was shown.
pub(crate) struct Outputs<'a> {
    store: &'a Store,
    results: FullResults<'a>,
    /// By the result that stands in for each, which a fork's copy of the call has too.
    attached: HashMap<Digest, OriginalId>,
}

impl<'a> Outputs<'a> {
    pub fn of(store: &'a Store, session: &Session) -> Result<Self> {
        let mut attached = HashMap::new();
        for relative in store.ancestors_and_forks(session.row)? {
            if let Some(attachments) = Attachments::of(store, relative)? {
                attached.extend(attachments.callers(store)?.iter().map(|(&file, it)| (Digest::of(&it.note), file)));
            }
        }
        Ok(Self { store, results: FullResults::new(store), attached })
    }

    /// Gives a call its whole result, or the text of the file that its result stands in for.
    pub fn fill(&mut self, call: &mut ToolCall) -> Result<()> {
        self.results.fill(call)?;
        let Some(&file) = call.result.as_ref().and_then(|note| self.attached.get(&Digest::of(note))) else {
            return Ok(());
        };
        let text = without_base64(blocks(self.store, file).collect::<Result<String>>()?);
        if !text.is_empty() {
            (call.result_bytes, call.result) = (Some(text.len() as u64), Some(text));
        }
        Ok(())
    }
}
