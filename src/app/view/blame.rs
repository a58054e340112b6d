//! From a file's lines to the sessions and prompts behind them.

use std::collections::HashMap;
use std::io::Read;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::View;
use crate::analysis::attribution::{Attributor, Checkout, File};
use crate::app::InvalidInput;
use crate::model::text::bytes;
use crate::model::{FileDiff, counted};
use crate::query::{EditReader, diff_of};
use crate::store::{FileEdit, Session};
use crate::sys::git::{Git, History};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// A prompt of fewer words, such as "yes, do that", makes sense only with the one before it.
const CLEAR_PROMPT_WORDS: usize = 8;
const MAX_EARLIER_PROMPTS: usize = 3;

/// A file, or some of its lines: `FILE`, `FILE:LINE` or `FILE:FIRST-LAST`.
#[derive(Clone)]
pub(crate) struct FileLines {
    pub path: PathBuf,
    pub lines: Option<RangeInclusive<NonZeroUsize>>,
}

pub(crate) struct Blame {
    pub lines: Vec<BlamedLine>,
    pub origins: Vec<Origin>,
}

pub(crate) struct BlamedLine {
    /// From 1.
    pub number: usize,
    pub text: String,
    /// An index into the origins, or `None` if the line cannot be placed.
    pub origin: Option<usize>,
}

/// The edit that wrote some lines.
pub(crate) struct Origin {
    pub session: Session,
    pub position: u64,
    pub turn: Option<u64>,
    pub at: Option<Timestamp>,
    /// What opened the edit's turn.
    pub prompt: Option<String>,
    /// Not masked, because it is used to look things up.
    pub(super) edit: FileEdit,
}

/// The conversation around an edit.
pub(crate) struct Explanation {
    /// The prompts that a short one follows on from, oldest first.
    pub earlier_prompts: Vec<String>,
    /// What the agent last said before the edit, in the same turn.
    pub before: Option<String>,
    /// What it said last in that turn, after the edit.
    pub after: Option<String>,
    pub diff: FileDiff,
}

impl FromStr for FileLines {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let is_range =
            |lines: &str| !lines.is_empty() && lines.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        let split = text.rsplit_once(':').filter(|(_, lines)| is_range(lines) && !Path::new(text).exists());
        let Some((path, lines)) = split else { return Ok(Self { path: text.into(), lines: None }) };
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        match (first.parse(), last.parse()) {
            (Ok(first), Ok(last)) if first <= last => Ok(Self { path: path.into(), lines: Some(first..=last) }),
            _ => Err(InvalidInput("expected a line such as 12, or a range such as 12-20; lines count from 1".into())),
        }
    }
}

impl Blame {
    /// The runs of adjacent lines that one prompt asked for, or that are unknown.
    pub fn runs(&self) -> impl Iterator<Item = (&[BlamedLine], Option<&Origin>)> {
        let turn = |line: &BlamedLine| self.origin_of(line).map(|origin| (origin.session.row, origin.turn));
        self.lines.chunk_by(move |one, next| turn(one) == turn(next)).map(|run| (run, self.origin_of(&run[0])))
    }

    pub fn origin_of(&self, line: &BlamedLine) -> Option<&Origin> {
        self.origins.get(line.origin?)
    }
}

impl View {
    /// Finds the edit that wrote each line of a file on this machine.
    pub fn blame(&self, request: &FileLines) -> Result<Blame> {
        self.store.require_edits()?;
        let name = request.path.display();
        let (path, text) = read_text(&request.path).with_context(|| format!("cannot blame {name}"))?;
        let lines: Vec<&str> = text.lines().collect();
        let shown = request.lines.as_ref().map_or(0..lines.len(), |it| it.start().get() - 1..it.end().get());
        if request.lines.is_some() && shown.start >= lines.len() {
            return Err(InvalidInput(format!(
                "there is no line {}: {name} has {}",
                shown.start + 1,
                counted(lines.len(), "line")
            ))
            .into());
        }
        let checkout = Checkout::containing(path.parent().unwrap_or(&path));
        let relative = checkout.relative(&path);
        let history = checkout.git.as_ref().map(|git| history(git, &relative)).unwrap_or_default();
        let file = File { path: &relative, lines: &lines, history };
        self.store.snapshot(|| {
            let authors = Attributor::new(&self.store, &checkout).attribute(&file)?;
            let (mut blame, mut places) = (Blame { lines: Vec::new(), origins: Vec::new() }, HashMap::new());
            let texts = self.secrets.lines(&lines);
            for (index, (text, edit)) in
                texts.into_iter().zip(authors).enumerate().filter(|(index, _)| shown.contains(index))
            {
                let origin =
                    edit.as_ref().map(|edit| *places.entry((edit.step, edit.number)).or_insert(blame.origins.len()));
                if let Some(edit) = edit.filter(|_| origin == Some(blame.origins.len())) {
                    blame.origins.push(self.origin(FileEdit::clone(&edit))?);
                }
                blame.lines.push(BlamedLine { number: index + 1, text, origin });
            }
            Ok(blame)
        })
    }

    pub fn explain(&self, origin: &Origin) -> Result<Explanation> {
        let Origin { session, edit, prompt, .. } = origin;
        let is_unclear = |prompt: &String| prompt.split_whitespace().count() < CLEAR_PROMPT_WORDS;
        let mut earlier_prompts = Vec::new();
        for turn in (1..edit.turn.unwrap_or(0)).rev().take(MAX_EARLIER_PROMPTS) {
            if earlier_prompts.first().or(prompt.as_ref()).is_some_and(is_unclear) {
                earlier_prompts.splice(..0, self.store.prompt_of(edit.session, turn)?);
            }
        }
        let (before, after) = self.store.replies_around(edit)?;
        let diff = self.masked(diff_of(&mut EditReader::new(&self.store), edit)?).relative_to(session.cwd.as_deref());
        let (before, after) = (self.masked(before), self.masked(after));
        Ok(Explanation { earlier_prompts: self.masked(earlier_prompts), before, after, diff })
    }

    pub(super) fn origin(&self, edit: FileEdit) -> Result<Origin> {
        let session =
            self.store.session(edit.session)?.context("the session of an edit is missing; run `wakelog verify`")?;
        let prompt = edit.turn.map(|turn| self.store.prompt_of(edit.session, turn)).transpose()?.flatten();
        let FileEdit { position, turn, at, .. } = edit;
        Ok(Origin { session: self.masked(session), position, turn, at, prompt: self.masked(prompt), edit })
    }
}

fn history(git: &Git, path: &str) -> History {
    git.history(path).unwrap_or_else(|error| {
        if !error.is_no_history() {
            tracing::warn!("answering without the history of {path}: {error}");
        }
        History::default()
    })
}

/// A file's canonical path and its text.
fn read_text(path: &Path) -> Result<(PathBuf, String)> {
    let path = path.canonicalize()?;
    // Opening a pipe would wait for its writer.
    if !path.metadata()?.is_file() {
        bail!("it is not a regular file; for a folder, try `wakelog sessions --file`");
    }
    let mut content = Vec::new();
    std::fs::File::open(&path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut content)?;
    if content.len() as u64 > MAX_FILE_BYTES {
        bail!(
            "it is too large, at over {}; `wakelog sessions --file` lists the sessions that changed it",
            bytes(MAX_FILE_BYTES)
        );
    }
    if content.contains(&0) {
        bail!("it is a binary file; `wakelog sessions --file` lists the sessions that changed it");
    }
    Ok((path, String::from_utf8_lossy(&content).trim_start_matches('\u{feff}').to_owned()))
}
