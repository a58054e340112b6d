//! A command's output with its colours. Every other terminal escape is dropped.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use maud::{Markup, Render, html};

const ESCAPE: char = '\x1b';

#[derive(Clone, Copy, Default, PartialEq)]
struct Style {
    /// One of the eight basic colours.
    colour: Option<u16>,
    is_bold: bool,
}

#[derive(Default)]
struct Spans {
    style: Style,
    spans: Vec<(Style, String)>,
}

pub(in crate::ui::web) fn coloured(output: &str) -> Markup {
    if !output.contains([ESCAPE, '\r']) {
        return output.render();
    }
    let mut spans = Spans::default();
    for line in output.lines() {
        // A progress bar redraws its line, and only its last state stays on a screen.
        let line = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
        // A new parser for each line keeps an unfinished escape from swallowing the rest.
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        line.bytes().for_each(|byte| parser.advance(&mut spans, byte));
        spans.print('\n');
    }
    html! {
        @for (style, text) in &spans.spans {
            @if *style == Style::default() { (text) } @else {
                span class={ @if let Some(colour) = style.colour { "ansi" (colour) } @if style.is_bold { " bold" } } { (text) }
            }
        }
    }
}

impl Perform for Spans {
    fn print(&mut self, character: char) {
        match self.spans.last_mut().filter(|(style, _)| *style == self.style) {
            Some((_, text)) => text.push(character),
            None => self.spans.push((self.style, character.into())),
        }
    }

    fn execute(&mut self, byte: u8) {
        if byte == b'\t' {
            self.print('\t');
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: u8) {
        let mut codes = params.iter().flatten().copied().filter(|_| action == b'm' && intermediates.is_empty());
        while let Some(code) = codes.next() {
            match code {
                0 => self.style = Style::default(),
                1 | 22 => self.style.is_bold = code == 1,
                30..=37 | 90..=97 => self.style.colour = Some(code % 10),
                38 => self.style.colour = nearest_colour(&mut codes),
                39 => self.style.colour = None,
                // A background's numbers must not be taken for codes.
                48 => drop(nearest_colour(&mut codes)),
                _ => {}
            }
        }
    }
}

/// The basic colour that is nearest to one of 256, or to one given as red, green and blue.
fn nearest_colour(codes: &mut impl Iterator<Item = u16>) -> Option<u16> {
    let channels = match (codes.next()?, codes.next()?) {
        (5, index @ ..16) => return Some(index % 8),
        (5, index @ 16..232) => [36, 6, 1].map(|step| (index - 16) / step % 6),
        (2, red) => [red, codes.next()?, codes.next()?],
        _ => return None,
    };
    let brightest = channels.into_iter().max()?;
    Some(
        channels
            .into_iter()
            .zip([1, 2, 4])
            .map(|(channel, bit)| if channel > brightest / 3 * 2 { bit } else { 0 })
            .sum(),
    )
}
