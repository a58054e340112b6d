//! A reply of bounded size.

use serde::Serialize;
use serde_json::Value;

use crate::app::Page;

/// Copilot in VS Code moves a larger reply to a file, and Codex cuts one at 10,000 bytes for some models.
pub(crate) const DEFAULT_REPLY_BYTES: u32 = 8_000;

/// Room for what surrounds the results: the names of the fields, `next_offset` and a warning.
pub(super) const ENVELOPE_BYTES: usize = 400;

/// A text in a list is cut to this many bytes.
const LONGEST_TEXT: usize = 2_000;
const LONGEST_WARNING: usize = 240;

#[derive(Serialize)]
pub(super) struct Reply {
    /// What the results have in common: their session, or their total.
    #[serde(skip_serializing_if = "Option::is_none")]
    about: Option<Value>,
    results: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
    /// What to try if there are no results.
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    /// Why the archive may be behind.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
    #[serde(skip)]
    offset: usize,
    /// The bytes that are left.
    #[serde(skip)]
    room: usize,
}

impl Reply {
    /// Starts a reply of at most `bytes`, whose first result is the list's item at `offset`.
    pub fn new(bytes: usize, offset: usize) -> Self {
        let room = bytes.saturating_sub(ENVELOPE_BYTES);
        Self { about: None, results: Vec::new(), next_offset: None, hint: None, warning: None, offset, room }
    }

    pub fn about(mut self, subject: &impl Serialize) -> serde_json::Result<Self> {
        let (subject, size) = fit(subject, self.room / 3)?;
        (self.about, self.room) = (Some(subject), self.room.saturating_sub(size));
        Ok(self)
    }

    /// Adds an item if it fits, and returns whether it did. Otherwise the next reply starts with it.
    ///
    /// The first item is cut until it fits, so that every page makes progress.
    pub fn add(&mut self, item: &impl Serialize) -> serde_json::Result<bool> {
        let (item, size) = fit(item, if self.results.is_empty() { self.room } else { usize::MAX })?;
        let fits = self.results.is_empty() || size <= self.room;
        if fits {
            self.results.push(item);
            self.room = self.room.saturating_sub(size);
        } else {
            self.mark_incomplete();
        }
        Ok(fits)
    }

    /// Adds as much of a page as fits, with each item converted by `convert`.
    pub fn with_page<T, U: Serialize>(mut self, mut page: Page<T>, convert: impl Fn(T) -> U) -> anyhow::Result<Self> {
        for item in page.by_ref() {
            if !self.add(&convert(item?))? {
                return Ok(self);
            }
        }
        self.next_offset = page.next_offset();
        Ok(self)
    }

    /// Records that the list goes on after the results so far.
    pub fn mark_incomplete(&mut self) {
        self.next_offset = Some(self.offset + self.results.len());
    }

    /// Adds as much of a text as fits. The offset counts characters.
    pub fn with_text(mut self, text: &str) -> Self {
        let (mut rest, mut part) = (text.chars().skip(self.offset).peekable(), String::new());
        while let Some(character) = rest.next_if(|_| self.room > 0) {
            // Characters that JSON escapes take more bytes.
            self.room = self.room.saturating_sub(match character {
                '"' | '\\' | '\n' | '\t' | '\r' => 2,
                '\0'..' ' => 6,
                _ => character.len_utf8(),
            });
            part.push(character);
        }
        self.next_offset = rest.peek().map(|_| self.offset + part.chars().count());
        self.results.extend((!part.is_empty()).then(|| part.into()));
        self.or_hint("There is no text.")
    }

    pub fn is_empty(&self) -> bool {
        self.results.is_empty()
    }

    /// Says what to try, if there are no results.
    pub fn or_hint(mut self, hint: impl Into<String>) -> Self {
        if self.results.is_empty() {
            let past_end = "The offset may be past the end; leave it out to start again.";
            self.hint = Some(if self.offset > 0 { past_end.to_owned() } else { cut(&hint.into()) });
        }
        self
    }

    pub fn with_warning(self, warning: Option<&str>) -> Self {
        Self { warning: warning.map(|warning| cut_to(warning, LONGEST_WARNING)), ..self }
    }
}

/// An item as JSON with its size, with its texts cut further for as long as it exceeds `room`.
fn fit(item: &impl Serialize, room: usize) -> serde_json::Result<(Value, usize)> {
    const SHORTEST_TEXT: usize = 30;
    let mut longest = LONGEST_TEXT;
    loop {
        let mut value = serde_json::to_value(item)?;
        trim(&mut value, longest);
        let size = value.to_string().len() + 1;
        longest /= 2;
        if size <= room || longest < SHORTEST_TEXT {
            return Ok((value, size));
        }
    }
}

/// Cuts long texts, and leaves out fields that are null or at their default.
fn trim(value: &mut Value, longest: usize) {
    match value {
        Value::String(text) if text.len() > longest => *text = cut_to(text, longest),
        Value::Array(items) => items.iter_mut().for_each(|item| trim(item, longest)),
        Value::Object(fields) => {
            fields.retain(|name, field| !(field.is_null() || name == "withdrawn" && *field == false));
            fields.values_mut().for_each(|field| trim(field, longest));
        }
        _ => {}
    }
}

pub(super) fn cut(text: &str) -> String {
    cut_to(text, LONGEST_TEXT)
}

fn cut_to(text: &str, bytes: usize) -> String {
    match text.split_at(text.floor_char_boundary(bytes)) {
        (_, "") => text.to_owned(),
        (start, rest) => format!("{start}[… {} more characters]", rest.chars().count()),
    }
}
