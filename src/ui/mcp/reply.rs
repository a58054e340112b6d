//! A reply of bounded size.

use serde::Serialize;
use serde_json::Value;

use crate::app::Page;

/// About 6,000 tokens, which is below the size at which agents warn or truncate.
const BUDGET: usize = 24_000;

/// A text in a list is cut to this many bytes.
const LONGEST_TEXT: usize = 2_000;

#[derive(Serialize)]
pub(super) struct Reply {
    /// What the results have in common: their session, or their total.
    #[serde(skip_serializing_if = "Option::is_none")]
    about: Option<Value>,
    results: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
    /// Why the archive may be behind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(skip)]
    offset: usize,
    #[serde(skip)]
    size: usize,
}

impl Reply {
    /// Starts a reply whose first result is the list's item at `offset`.
    pub fn new(offset: usize) -> Self {
        Self { about: None, results: Vec::new(), next_offset: None, warning: None, offset, size: 0 }
    }

    pub fn about(mut self, subject: &impl Serialize) -> serde_json::Result<Self> {
        self.about = Some(self.prepare(subject)?);
        Ok(self)
    }

    /// Adds an item if it fits, and returns whether it did. Otherwise the next reply starts with it.
    pub fn add(&mut self, item: &impl Serialize) -> serde_json::Result<bool> {
        let item = self.prepare(item)?;
        let fits = self.results.is_empty() || self.size <= BUDGET;
        if fits {
            self.results.push(item);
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
        while let Some(character) = rest.next_if(|_| self.size < BUDGET) {
            // Characters that JSON escapes take more bytes.
            self.size += match character {
                '"' | '\\' | '\n' | '\t' | '\r' => 2,
                '\0'..' ' => 6,
                _ => character.len_utf8(),
            };
            part.push(character);
        }
        self.next_offset = rest.peek().map(|_| self.offset + part.chars().count());
        self.results.push(part.into());
        self
    }

    fn prepare(&mut self, item: &impl Serialize) -> serde_json::Result<Value> {
        let mut value = serde_json::to_value(item)?;
        trim(&mut value);
        self.size += value.to_string().len() + 1;
        Ok(value)
    }
}

/// Cuts long texts, and leaves out fields that are null or at their default.
fn trim(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > LONGEST_TEXT => *text = cut(text),
        Value::Array(items) => items.iter_mut().for_each(trim),
        Value::Object(fields) => {
            fields.retain(|name, field| !(field.is_null() || name == "withdrawn" && *field == false));
            fields.values_mut().for_each(trim);
        }
        _ => {}
    }
}

pub(super) fn cut(text: &str) -> String {
    match text.split_at(text.floor_char_boundary(LONGEST_TEXT)) {
        (_, "") => text.to_owned(),
        (start, rest) => format!("{start}[… {} more characters]", rest.chars().count()),
    }
}
