//! Searches the output that an agent put in files of its own, and reports it at its call.

use super::Found;
use super::scanner::Scanner;
use crate::query::{Attachments, blocks};
use crate::query::{Location, Place, Scope};
use crate::store::{Result, SessionId};

pub(super) fn scan(scanner: &Scanner, session: SessionId, report: &mut dyn FnMut(Found)) -> Result<()> {
    let (store, Scope { filter, secrets, .. }) = (scanner.store, scanner.scope);
    let Some(attachments) = Attachments::of(store, session)? else { return Ok(()) };
    let (session, mut callers) = (&attachments.session, None);
    for (_, file) in &attachments.files {
        let mut first = 1;
        for text in blocks(store, *file).take_while(|_| !scanner.is_over()) {
            let text = text?;
            let mut lines = scanner.lines_in(&text, first);
            first += memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
            if lines.is_empty() {
                continue;
            }
            if callers.is_none() {
                callers = Some(attachments.callers(store)?);
            }
            let location = match callers.as_ref().and_then(|callers| callers.get(file)) {
                Some(caller) if !scanner.is_own(&caller.passage) => break,
                Some(caller) => {
                    // What the note shows has been reported with it.
                    let shown = shown_lines(&secrets.text(&caller.note), &secrets.text(&text));
                    lines.iter_mut().for_each(|line| line.is_match &= line.number > shown);
                    Location::within(caller.session.clone(), Place::Result).at(&caller.passage)
                }
                None => Location::within(session.clone(), Place::Result),
            };
            let Some(first_match) = lines.iter().position(|line| line.is_match) else { continue };
            lines.drain(..first_match.saturating_sub(scanner.pattern.before));
            let at = location.at.or(session.updated_at);
            if filter.since <= at && filter.until.is_none_or(|until| at < Some(until)) {
                report(Found { location, lines, copied_into: None });
            }
        }
    }
    Ok(())
}

/// How many of a text's first lines a note shows whole.
fn shown_lines(note: &str, text: &str) -> u64 {
    let note: Vec<&str> = note.lines().collect();
    let shown_from =
        |start: usize| note[start..].iter().zip(text.lines()).take_while(|(shown, line)| *shown == line).count();
    // A preview comes after a few lines that say where the file is.
    (0..note.len().min(8)).map(shown_from).max().unwrap_or(0) as u64
}
