//! Writes a session as one HTML file that needs no server and makes no request.

use std::io::Write;

use anyhow::{Context, Result};
use maud::PreEscaped;

use super::session::{self, Document, Medium, Totals};
use super::{layout, parts};
use crate::app::{Results, Turns, View};

/// Stands for the turns, which are written a page at a time. Escaped text cannot hold it.
const TURNS: &str = "<!--turns-->";

pub(in crate::ui) fn write_html(view: &View, id: &str, is_brief: bool, out: &mut dyn Write) -> Result<()> {
    let transcript = view.transcript(id, if is_brief { Results::Ends } else { Results::Whole })?.with_diffs();
    let (totals, outline) = (Totals::of(view, &transcript)?, transcript.outline(Turns::All)?);
    let document = Document::new(view, &transcript, Medium::File { is_brief }, Some(&totals), false);
    let frame = session::whole(&document, &outline, PreEscaped(TURNS.to_owned()))?;
    let frame = layout::standalone(parts::title(&document.session), frame);
    let (before, after) = frame.split_once(TURNS).context("the page has no place for its turns")?;
    out.write_all(before.as_bytes())?;
    let mut next = 1;
    while next <= transcript.last_position {
        let positions = transcript.page_at(next)?.positions;
        next = positions.end() + 1;
        out.write_all(layout::finish(document.turns(positions, &outline)?).as_bytes())?;
    }
    Ok(writeln!(out, "{after}")?)
}
