//! Output that was too large for its transcript, and that the agent put in a file of its own.

use std::collections::HashMap;

use regex::bytes::Regex;

use super::Found;
use super::results::Results;
use super::scanner::{Scanner, pages};
use crate::agents;
use crate::model::Shape;
use crate::query::{Place, Spot};
use crate::store::{Companion, Filter, OriginalId, Passage, Result, Session, SessionId, Store, Unpacker};

/// A file is searched in blocks of whole lines, of about this size.
const BLOCK: usize = 4 << 20;

/// The call whose output a file holds. Its result names the file, and shows how that begins.
struct Caller {
    session: Session,
    passage: Passage,
    preview: String,
}

pub(super) fn scan(scanner: &Scanner, session: SessionId, report: &mut dyn FnMut(Found)) -> Result<()> {
    let (store, filter) = (scanner.store, &scanner.scope.filter);
    let files: Vec<_> = store.companions(session)?.into_iter().filter_map(attachment).collect();
    if files.is_empty() {
        return Ok(());
    }
    let Some(session) = store.session(session)? else { return Ok(()) };
    let (mut callers, mut unpacker) = (None, Unpacker::default());
    for (original, name) in &files {
        let (mut offset, mut first) = (0, 1);
        while let Some(text) = next_block(store, *original, &mut offset, &mut unpacker)?.filter(|_| !scanner.is_over())
        {
            let mut lines = scanner.lines_in(&text, first);
            first += memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
            if lines.is_empty() {
                continue;
            }
            if callers.is_none() {
                callers = Some(find_callers(store, &session, &files)?);
            }
            let caller = callers.as_ref().and_then(|callers| callers.get(name.as_str()));
            let spot = match caller {
                Some(caller) if !scanner.is_own(&caller.passage) => break,
                Some(caller) => {
                    // What the preview shows has been reported with it.
                    let shown =
                        shown_lines(&scanner.scope.secrets.text(&caller.preview), &scanner.scope.secrets.text(&text));
                    lines.iter_mut().for_each(|line| line.is_match &= line.number > shown);
                    Spot::within(caller.session.clone(), Place::Result).at(&caller.passage)
                }
                None => Spot::within(session.clone(), Place::Result),
            };
            let Some(first_match) = lines.iter().position(|line| line.is_match) else { continue };
            lines.drain(..first_match.saturating_sub(scanner.pattern.before));
            let at = spot.at.or(session.updated_at);
            if filter.since <= at && filter.until.is_none_or(|until| at < Some(until)) {
                report(Found { spot, lines, copied_into: None });
            }
        }
    }
    Ok(())
}

/// With its file's name.
fn attachment(Companion { original, agent, relative }: Companion) -> Option<(OriginalId, String)> {
    agents::named(&agent)?.source(&relative).filter(|source| source.shape == Shape::Attachment)?;
    Some((original, relative.file_name()?.to_string_lossy().into_owned()))
}

/// `None` at the end of the file, and for one that is not text, such as a picture.
fn next_block(
    store: &Store,
    original: OriginalId,
    offset: &mut u64,
    unpacker: &mut Unpacker,
) -> Result<Option<String>> {
    let mut block = Vec::new();
    loop {
        let rest = store.unpack(original, *offset, unpacker)?;
        let newline = memchr::memchr(b'\n', rest).filter(|_| block.len() >= BLOCK);
        let taken = newline.map_or(rest, |end| &rest[..=end]);
        block.extend_from_slice(taken);
        *offset += taken.len() as u64;
        if newline.is_some() || rest.is_empty() {
            break;
        }
    }
    Ok(match String::from_utf8(block) {
        Ok(text) => Some(text).filter(|text| !text.is_empty()),
        Err(error) if error.as_bytes().contains(&0) => None,
        Err(error) => Some(String::from_utf8_lossy(error.as_bytes()).into_owned()),
    })
}

/// How many of a text's first lines a preview shows whole.
fn shown_lines(preview: &str, text: &str) -> u64 {
    let preview: Vec<&str> = preview.lines().collect();
    let shown_from =
        |start: usize| preview[start..].iter().zip(text.lines()).take_while(|(shown, line)| *shown == line).count();
    // A preview comes after a short note.
    (0..preview.len().min(8)).map(shown_from).max().unwrap_or(0) as u64
}

/// For each file's name, the first result that has it. Subagents keep their files with their parent's.
fn find_callers<'a>(
    store: &Store,
    session: &Session,
    files: &'a [(OriginalId, String)],
) -> Result<HashMap<&'a str, Caller>> {
    let mut callers = HashMap::new();
    let names: Vec<String> = files.iter().map(|(_, name)| regex::escape(name)).collect();
    let Ok(names) = Regex::new(&names.join("|")) else { return Ok(callers) };
    let mut results = Results::new(store, |encoded: &[u8]| names.is_match(encoded));
    for session in std::iter::once(session.clone()).chain(store.subagents(session)?) {
        for page in pages(0..store.last_position(&session)? + 1) {
            for passage in store.passages_at(session.row, page, &Filter::default())? {
                let Some(result) = results.of(&passage) else { continue };
                let named = names.find(result.as_bytes()).map(|name| name.as_bytes());
                if let Some((_, name)) = named.and_then(|named| files.iter().find(|(_, name)| name.as_bytes() == named))
                {
                    callers.entry(name.as_str()).or_insert_with(|| Caller {
                        session: session.clone(),
                        passage: passage.clone(),
                        preview: result.into_owned(),
                    });
                }
            }
            if callers.len() == files.len() {
                return Ok(callers);
            }
        }
    }
    Ok(callers)
}
