//! Recognises text that the agent has read before, whichever tool or range it used.

use std::collections::HashMap;

use super::output;
use super::step::Index;
use crate::model::Digest;
use crate::query::FullResults;
use crate::store::{Result, ToolCall};

/// Shorter reads are too cheap to matter, and match by chance.
const MIN_LINES: usize = 5;

/// For each line of a read, the latest earlier step that showed it.
#[derive(Default)]
pub(super) struct Sightings(Vec<Option<Index>>);

impl Sightings {
    pub fn lines(&self) -> usize {
        self.0.len()
    }

    /// Whether there are new lines between known ones, which means that the file has changed.
    pub fn has_changes(&self) -> bool {
        self.0.split(Option::is_none).filter(|known| known.len() >= MIN_LINES).nth(1).is_some()
    }

    /// The share of the lines that were last shown by one of these steps.
    pub fn share_in(&self, steps: std::ops::Range<Index>) -> f64 {
        let seen = self.0.iter().flatten().filter(|index| steps.contains(index)).count();
        if self.0.len() < MIN_LINES { 0.0 } else { seen as f64 / self.0.len() as f64 }
    }
}

/// What has been read of each file, by the file's name.
#[derive(Default)]
pub(super) struct Reads(HashMap<String, File>);

enum File {
    /// Most files are read once, so a first result is not loaded until there is a second.
    ReadOnce(Index, Box<ToolCall>),
    Lines(HashMap<Digest, Index>),
}

impl Reads {
    pub fn add(&mut self, name: &str, index: Index, call: ToolCall, results: &mut FullResults) -> Result<Sightings> {
        let mut seen = match self.0.remove(name) {
            None => {
                self.0.insert(name.to_owned(), File::ReadOnce(index, Box::new(call)));
                return Ok(Sightings::default());
            }
            Some(File::ReadOnce(first, call)) => {
                lines_read(*call, results)?.into_iter().map(|it| (it, first)).collect()
            }
            Some(File::Lines(seen)) => seen,
        };
        let lines = lines_read(call, results)?;
        let sightings = Sightings(lines.iter().map(|line| seen.get(line).copied()).collect());
        seen.extend(lines.into_iter().map(|line| (line, index)));
        self.0.insert(name.to_owned(), File::Lines(seen));
        Ok(sightings)
    }

    /// The agent has the text of a file that it wrote whole, as if it had read it.
    pub fn add_written(&mut self, name: &str, index: Index, text: &str) {
        self.0.insert(name.to_owned(), File::Lines(lines(text).into_iter().map(|line| (line, index)).collect()));
    }
}

fn lines_read(mut call: ToolCall, results: &mut FullResults) -> Result<Vec<Digest>> {
    results.fill(&mut call)?;
    Ok(lines(call.result.as_deref().and_then(|text| text.split("<system-reminder>").next()).unwrap_or_default()))
}

/// Hashes each line together with the one before, since a line such as `}` is everywhere.
fn lines(text: &str) -> Vec<Digest> {
    let lines: Vec<_> = output::lines(text).map(without_number).filter(|it| !it.is_empty()).map(Digest::of).collect();
    lines.iter().zip(lines.iter().skip(1)).map(|(first, second)| first.and_digest(*second)).collect()
}

fn without_number(line: &str) -> &str {
    line.trim_start_matches(|c: char| c.is_ascii_digit() || "→|: \t".contains(c))
}
