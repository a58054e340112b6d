//! A reply of bounded size. All that comes from the archive passes through here, and is masked.

use serde::Serialize;
use serde_json::Value;

use crate::model::secrets::Secrets;

/// About 6,000 tokens, which is under what agents warn of or cut.
const BUDGET: usize = 24_000;

/// The most of any one text in a list.
const LONGEST_TEXT: usize = 2_000;

#[derive(Serialize)]
pub(super) struct Page {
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
    secrets: Secrets,
    #[serde(skip)]
    offset: usize,
    #[serde(skip)]
    limit: usize,
    #[serde(skip)]
    size: usize,
}

impl Page {
    /// For the items from `offset` on, which the caller skips to.
    pub fn new(offset: usize, limit: usize, secrets: Secrets) -> Self {
        let (about, next_offset, warning) = (None, None, None);
        Self { about, results: Vec::new(), next_offset, warning, secrets, offset, limit, size: 0 }
    }

    pub fn about(mut self, subject: &impl Serialize) -> serde_json::Result<Self> {
        self.about = Some(self.prepare(subject)?);
        Ok(self)
    }

    /// Returns whether it fitted. If not, the next page begins with it.
    pub fn add(&mut self, item: &impl Serialize) -> serde_json::Result<bool> {
        let item = self.prepare(item)?;
        let fits = self.results.is_empty() || (self.results.len() < self.limit && self.size <= BUDGET);
        if fits {
            self.results.push(item);
        } else {
            self.next_offset = Some(self.offset + self.results.len());
        }
        Ok(fits)
    }

    pub fn filled<T: Serialize, E: Into<anyhow::Error>>(
        mut self,
        items: impl Iterator<Item = Result<T, E>>,
    ) -> anyhow::Result<Self> {
        for item in items {
            if !self.add(&item.map_err(Into::into)?)? {
                break;
            }
        }
        Ok(self)
    }

    /// With as much of a text as fits, from the character at the offset.
    pub fn with_text(mut self, text: &str) -> Self {
        let text = self.secrets.text(text);
        let (mut rest, mut part) = (text.chars().skip(self.offset).peekable(), String::new());
        while let Some(character) = rest.next_if(|_| self.size < BUDGET) {
            // What JSON escapes takes more room.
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
        let mut value = serde_json::from_str(&self.secrets.json(&serde_json::to_string(item)?))?;
        trim(&mut value);
        self.size += value.to_string().len() + 1;
        Ok(value)
    }
}

/// Cuts long texts, and leaves out fields that say nothing.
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
