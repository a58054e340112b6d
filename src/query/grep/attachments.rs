//! Searches attachments, and reports each match at the call that produced the file.

use super::Found;
use super::scanner::Scanner;
use crate::query::{Attachments, blocks};
use crate::query::{Location, Place, Scope};
use crate::store::{Result, SessionId};

pub(super) fn scan(scanner: &Scanner, session: SessionId, report: &mut dyn FnMut(Found)) -> Result<()> {
    let (store, Scope { filter, secrets, .. }) = (scanner.store, scanner.scope);
    let Some(attachments) = Attachments::of(store, session)? else { return Ok(()) };
    let (session, mut producing_calls) = (&attachments.session, None);
    for (_, file) in &attachments.files {
        let mut first = 1;
        for text in blocks(store, *file).take_while(|_| !scanner.is_cancelled()) {
            let text = text?;
            let mut lines = scanner.lines_in(&text, first);
            first += memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
            if lines.is_empty() {
                continue;
            }
            if producing_calls.is_none() {
                producing_calls = Some(attachments.producing_calls(store)?);
            }
            let location = match producing_calls.as_ref().and_then(|producing_calls| producing_calls.get(file)) {
                Some(call) if !scanner.should_report(&call.passage) => break,
                Some(call) => {
                    // Matches in the preview were already reported with the call's result.
                    let shown = previewed_lines(&secrets.text(&call.result_text), &secrets.text(&text));
                    lines.iter_mut().for_each(|line| line.is_match &= line.number > shown);
                    Location::within(call.session.clone(), Place::Result).at(&call.passage)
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

/// How many of the first lines of `text` appear in full in a call's result.
fn previewed_lines(result_text: &str, text: &str) -> u64 {
    let result_text: Vec<&str> = result_text.lines().collect();
    let shown_from =
        |start: usize| result_text[start..].iter().zip(text.lines()).take_while(|(shown, line)| *shown == line).count();
    // A preview comes after a few lines that say where the file is.
    (0..result_text.len().min(8)).map(shown_from).max().unwrap_or(0) as u64
}
