//! What a call did to a file. It is the same for every agent and tool.

use std::path::{Component, Path};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use strum::{Display, IntoStaticStr};

use super::{Hunk, LineCounts, without_lone_surrogates};

/// Replacing text everywhere can multiply a file's size, so a file is followed only up to this.
const MAX_GROWTH_BYTES: usize = 16 << 20;

/// Each part of a change passes over the whole file, so their product is limited.
const MAX_APPLIED_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Operation {
    Create,
    Change,
    Delete,
    Move,
}

/// One call's change to one file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Edit {
    /// For a move, the new path.
    pub path: String,
    pub moved_from: Option<String>,
    pub operation: Operation,
    pub change: Change,
}

/// What a call says of the text that it changes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Change {
    /// A patch of whole lines.
    Hunks(Vec<Hunk>),
    /// Applied one after another.
    Replacements(Vec<Replacement>),
    /// The whole new content. What the file held before is unknown.
    Content(String),
    /// The same, for one cell of a notebook.
    Cell(String),
    /// The whole content on both sides. No call has that, but its result or the earlier edits may.
    Rewrite { before: String, after: String },
    #[default]
    Unknown,
}

/// Either text may begin or end inside a line.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Replacement {
    pub old: String,
    pub new: String,
    /// It applies wherever the old text is.
    pub is_everywhere: bool,
}

/// What a result adds to its call's edit.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Applied {
    pub is_new_file: bool,
    /// The agent's own diff, which has line numbers.
    pub hunks: Option<Vec<Hunk>>,
    /// The file's earlier content as a JSON string. It is large, and a sync has no need to decode it.
    earlier_json: Option<String>,
}

impl Edit {
    pub fn new(path: &str, operation: Operation, change: Change) -> Self {
        Self { path: normalize(path), moved_from: None, operation, change }
    }

    /// Writes a whole file, which counts as new until something shows that it was there.
    pub fn write(path: &str, content: &str) -> Self {
        Self::new(path, Operation::Create, Change::Content(content.to_owned()))
    }

    pub fn patch(path: &str, operation: Operation, hunks: Vec<Hunk>) -> Self {
        Self::new(path, operation, Change::Hunks(hunks))
    }

    pub fn unknown(path: &str, operation: Operation) -> Self {
        Self::new(path, operation, Change::Unknown)
    }

    pub fn moved_to(self, path: &str) -> Self {
        Self { path: normalize(path), moved_from: Some(self.path), operation: Operation::Move, ..self }
    }

    /// Takes relative paths to be within `folder`.
    pub fn within(self, folder: &str) -> Self {
        if folder.is_empty() || self.path.starts_with('/') && self.moved_from.is_none() {
            return self;
        }
        Self { path: resolve(folder, &self.path), moved_from: self.moved_from.map(|it| resolve(folder, &it)), ..self }
    }

    pub fn line_counts(&self) -> LineCounts {
        match &self.change {
            Change::Hunks(hunks) => LineCounts::of(hunks),
            Change::Replacements(parts) => LineCounts::between(parts.iter().map(|part| (&*part.old, &*part.new))),
            Change::Rewrite { before, after } => LineCounts::between([(&**before, &**after)]),
            Change::Content(text) | Change::Cell(text) => {
                LineCounts { added: Some(text.lines().count() as u64), removed: None }
            }
            Change::Unknown => LineCounts { added: (self.operation == Operation::Delete).then_some(0), removed: None },
        }
    }
}

impl Change {
    pub fn into_hunks(self) -> Vec<Hunk> {
        match self {
            Self::Hunks(hunks) => hunks,
            Self::Replacements(parts) => parts.iter().map(Replacement::hunk).collect(),
            Self::Content(text) => vec![Hunk::between_files("", &text)],
            Self::Cell(text) => vec![Hunk::between_fragments("", &text)],
            Self::Rewrite { before, after } => vec![Hunk::between_files(&before, &after)],
            Self::Unknown => Vec::new(),
        }
    }

    /// The content of a file after this change. `None` if it does not fit `content`, or fits at several places.
    pub fn apply_to(&self, content: &str) -> Option<String> {
        let is_too_long = |parts: usize| parts.saturating_mul(content.len()) > MAX_APPLIED_BYTES;
        match self {
            Self::Replacements(parts) if is_too_long(parts.len()) => None,
            Self::Hunks(hunks) if is_too_long(hunks.len()) => None,
            Self::Content(after) => Some(after.clone()),
            Self::Replacements(parts) => parts.iter().try_fold(content.to_owned(), |text, part| part.apply_to(&text)),
            Self::Hunks(hunks) => hunks.iter().try_fold(content.to_owned(), |text, hunk| hunk.apply_to(&text)),
            Self::Rewrite { .. } | Self::Cell(_) | Self::Unknown => None,
        }
    }
}

impl Replacement {
    pub fn hunk(&self) -> Hunk {
        Hunk::between_fragments(&self.old, &self.new)
    }

    fn apply_to(&self, content: &str) -> Option<String> {
        let places = if self.old.is_empty() { 0 } else { content.matches(&self.old).count() };
        let is_bounded = places.saturating_mul(self.new.len()) <= MAX_GROWTH_BYTES && content.len() <= MAX_GROWTH_BYTES;
        (is_bounded && (places == 1 || places > 1 && self.is_everywhere)).then(|| content.replace(&self.old, &self.new))
    }
}

impl Applied {
    pub fn new_file() -> Self {
        Self { is_new_file: true, ..Self::default() }
    }

    pub fn to_existing_file(hunks: Option<Vec<Hunk>>, earlier_content: Option<&RawValue>) -> Self {
        Self { is_new_file: false, hunks, earlier_json: earlier_content.map(|json| json.get().to_owned()) }
    }

    pub fn has_text(&self) -> bool {
        self.hunks.is_some() || self.earlier_json.is_some()
    }

    pub fn earlier_content(&self) -> Option<String> {
        serde_json::from_str(&without_lone_surrogates(self.earlier_json.as_deref()?.into())).ok()
    }
}

/// Joins a path to a folder, unless it is absolute. Neither need be on this machine.
pub(crate) fn resolve(folder: &str, path: &str) -> String {
    if is_absolute(path) || folder.is_empty() { normalize(path) } else { normalize(&format!("{folder}/{path}")) }
}

pub(crate) fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '~']) || has_drive(path)
}

fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [_, b':', b'/' | b'\\', ..])
}

/// Drops `.` and `..`, and writes a Windows path with forward slashes.
fn normalize(path: &str) -> String {
    let path = if has_drive(path) { path.replace('\\', "/") } else { path.to_owned() };
    let mut names: Vec<&str> = Vec::new();
    for component in Path::new(&path).components() {
        match component {
            Component::Normal(name) => names.extend(name.to_str()),
            Component::ParentDir if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            Component::ParentDir => names.push(".."),
            _ => {}
        }
    }
    [if path.starts_with('/') { "/" } else { "" }, &names.join("/")].concat()
}
