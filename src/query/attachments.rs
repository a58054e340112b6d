//! Attachments: tool output that was too large for the transcript, so the agent wrote it to a separate file.

use std::collections::HashMap;

use regex::bytes::Regex;

use super::FullResults;
use crate::agents;
use crate::model::{Digest, without_base64};
use crate::store::{ChunkReader, Filter, KeptFile, OriginalId, Passage, Result, Session, SessionId, Store, ToolCall};

/// A file is read in blocks of whole lines, of about this size.
const BLOCK_BYTES: usize = 4 << 20;

/// The attachments in one session's folder, which include those of its subagents.
pub(crate) struct Attachments {
    pub session: Session,
    /// Each file's name and original.
    pub files: Vec<(String, OriginalId)>,
}

/// The tool call that produced an attachment.
pub(crate) struct ProducingCall {
    pub session: Session,
    pub passage: Passage,
    /// The call's result, which names the file and may include a preview of it.
    pub result_text: String,
}

impl Attachments {
    /// `None` if the session has no attachments.
    pub fn of(store: &Store, session: SessionId) -> Result<Option<Self>> {
        // A transcript that yielded no step can only be searched as plain text, so it counts as one.
        let has_no_steps = store.last_position(session)? == 0;
        let attachment = |KeptFile { original, agent, relative, has_problems }| {
            agents::named(&agent)?
                .source(&relative)
                .filter(|source| source.shape.is_attachment() || has_no_steps && has_problems)?;
            Some((relative.file_name()?.to_string_lossy().into_owned(), original))
        };
        let files: Vec<_> = store.kept_files(session)?.into_iter().filter_map(attachment).collect();
        if files.is_empty() {
            return Ok(None);
        }
        Ok(store.session(session)?.map(|session| Self { session, files }))
    }

    /// For each file, the first call whose result mentions the file's name.
    pub fn producing_calls(&self, store: &Store) -> Result<HashMap<OriginalId, ProducingCall>> {
        let mut producing_calls = HashMap::new();
        let names: Vec<String> = self.files.iter().map(|(name, _)| regex::escape(name)).collect();
        let Ok(names) = Regex::new(&names.join("|")) else { return Ok(producing_calls) };
        let files: HashMap<_, _> = self.files.iter().map(|(name, file)| (name.as_bytes(), *file)).collect();
        let mut results = FullResults::with_prefilter(store, |encoded| names.is_match(encoded));
        for session in std::iter::once(self.session.clone()).chain(store.subagents(&self.session)?) {
            for page in Passage::pages(0..store.last_position(session.row)? + 1) {
                for passage in store.passages_at(session.row, page, &Filter::default())? {
                    let Some(result_text) = results.of(&passage) else { continue };
                    if let Some(&file) = names.find(result_text.as_bytes()).and_then(|name| files.get(name.as_bytes()))
                    {
                        let result_text = result_text.into_owned();
                        producing_calls.entry(file).or_insert_with(|| ProducingCall {
                            session: session.clone(),
                            passage,
                            result_text,
                        });
                    }
                }
                if producing_calls.len() == files.len() {
                    return Ok(producing_calls);
                }
            }
        }
        Ok(producing_calls)
    }
}

/// Reads a file's text a block at a time. Stops early at binary content, such as an image.
pub(crate) fn blocks(store: &Store, file: OriginalId) -> impl Iterator<Item = Result<String>> {
    let (mut offset, mut chunks) = (0, ChunkReader::unverified());
    let mut next = move || {
        let mut block = Vec::new();
        loop {
            let rest = chunks.read_at(store, file, offset)?;
            let newline = memchr::memchr(b'\n', rest).filter(|_| block.len() >= BLOCK_BYTES);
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

/// Reads the full output of a session's tool calls, including attachments that the model did not see.
pub(crate) struct Outputs<'a> {
    store: &'a Store,
    results: FullResults<'a>,
    /// The attachments, keyed by the hash of the result that refers to each. A fork's copy of a call has the
    /// same hash.
    attached: HashMap<Digest, OriginalId>,
}

impl<'a> Outputs<'a> {
    pub fn of(store: &'a Store, session: &Session) -> Result<Self> {
        let mut attached = HashMap::new();
        for relative in store.ancestors_and_forks(session.row)? {
            if let Some(attachments) = Attachments::of(store, relative)? {
                attached.extend(
                    attachments.producing_calls(store)?.iter().map(|(&file, it)| (Digest::of(&it.result_text), file)),
                );
            }
        }
        Ok(Self { store, results: FullResults::new(store), attached })
    }

    /// Replaces a call's result with the full text, or with the attachment that it refers to.
    pub fn fill(&mut self, call: &mut ToolCall) -> Result<()> {
        self.results.fill(call)?;
        let Some(&file) = call.result.as_ref().and_then(|result_text| self.attached.get(&Digest::of(result_text)))
        else {
            return Ok(());
        };
        let text = without_base64(blocks(self.store, file).collect::<Result<String>>()?);
        if !text.is_empty() {
            (call.result_bytes, call.result) = (Some(text.len() as u64), Some(text));
        }
        Ok(())
    }
}
