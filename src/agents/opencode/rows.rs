//! The fields of an export that are read. Where 1.x and 2.x differ, both spellings are here.

use serde::Deserialize;
use serde_json::Value;

use crate::agents::common::{Lenient, Prose, Str, Time};
use crate::model::{Json, Tokens};

#[derive(Deserialize)]
pub(super) struct Document<'a> {
    #[serde(borrow)]
    pub session: Session<'a>,
    pub messages: Vec<Entry<'a>>,
}

#[derive(Deserialize, PartialEq)]
pub(super) struct Session<'a> {
    #[serde(borrow)]
    pub id: Str<'a>,
    pub parent_id: Lenient<Str<'a>>,
    pub directory: Lenient<Str<'a>>,
    pub title: Lenient<Str<'a>>,
    pub time_created: Time,
    pub revert: Lenient<Revert<'a>>,
    pub fork_session_id: Lenient<Str<'a>>,
    version: Lenient<Str<'a>>,
}

impl Session<'_> {
    /// 1.x marks a fork only in its title.
    pub fn is_fork(&self) -> bool {
        self.fork_session_id.text().is_some() || self.title.or_empty().contains(" (fork #")
    }

    /// A copy has a new id and its old time. Kilo also copies a fork's subagents, and its extension's old tasks.
    pub fn has_copied(&self, message: &str, at: Time) -> bool {
        let is_migrated = self.id.starts_with("ses_migrated_");
        let may_copy = self.is_fork() || self.parent_id.text().is_some() || is_migrated;
        may_copy && at.0.is_some() && at.0 < self.time_created.0 || is_migrated && message.starts_with("msg_migrated_")
    }

    fn output_excludes_reasoning(&self) -> bool {
        let numbers: Result<Vec<u32>, _> = self.version.or_empty().split('.').map(str::parse).collect();
        numbers.map_or(true, |numbers| numbers[..] >= [1, 3, 16][..])
    }
}

#[derive(Deserialize, PartialEq)]
pub(super) struct Revert<'a> {
    #[serde(borrow, rename = "messageID")]
    pub message: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Entry<'a> {
    #[serde(borrow)]
    pub row: MessageRow<'a>,
    pub parts: Vec<PartRow<'a>>,
}

#[derive(Deserialize)]
pub(super) struct MessageRow<'a> {
    #[serde(borrow)]
    pub id: Lenient<Str<'a>>,
    /// The role, in 2.x.
    #[serde(rename = "type")]
    pub kind: Lenient<Str<'a>>,
    pub time_created: Time,
    pub data: Lenient<Data<'a>>,
}

#[derive(Deserialize)]
pub(super) struct PartRow<'a> {
    #[serde(borrow)]
    pub data: Lenient<Piece<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Data<'a> {
    #[serde(borrow)]
    pub role: Lenient<Str<'a>>,
    pub time: Lenient<Times>,
    pub tokens: Lenient<Counts>,
    pub cost: Lenient<f64>,
    pub finish: Lenient<Str<'a>>,
    pub error: Option<Lenient<Failure<'a>>>,
    /// On a prompt this is a list of diffs instead.
    pub summary: Lenient<bool>,
    #[serde(rename = "modelID")]
    model_id: Lenient<Str<'a>>,
    model: Lenient<Model<'a>>,
    pub text: Lenient<Str<'a>>,
    pub command: Lenient<Str<'a>>,
    pub content: Lenient<Vec<Lenient<Piece<'a>>>>,
}

impl Data<'_> {
    pub fn model(&self) -> Option<String> {
        self.model_id.owned().or_else(|| self.model.as_ref()?.id.owned())
    }
}

#[derive(Deserialize)]
struct Model<'a> {
    #[serde(borrow)]
    id: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
pub(super) struct Failure<'a> {
    #[serde(borrow)]
    name: Lenient<Str<'a>>,
    #[serde(rename = "type")]
    kind: Lenient<Str<'a>>,
    message: Lenient<Str<'a>>,
    data: Lenient<Box<Failure<'a>>>,
}

impl Failure<'_> {
    pub fn message(&self) -> &str {
        self.data.as_ref().map_or(&self.message, |data| &data.message).or_empty()
    }

    pub fn is_abort(&self) -> bool {
        self.name.or_empty() == "MessageAbortedError" || self.kind.or_empty() == "aborted"
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Times {
    #[serde(alias = "start")]
    pub created: Time,
    #[serde(alias = "end")]
    pub completed: Time,
}

/// A part in 1.x, and an element of `content` in 2.x.
#[derive(Deserialize)]
pub(super) struct Piece<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lenient<Str<'a>>,
    pub text: Lenient<Str<'a>>,
    pub synthetic: Lenient<bool>,
    pub time: Lenient<Times>,
    pub mime: Lenient<Str<'a>>,
    pub url: Lenient<Str<'a>>,
    pub state: Lenient<State<'a>>,
    #[serde(rename = "callID")]
    call_id: Lenient<Str<'a>>,
    id: Lenient<Str<'a>>,
    tool: Lenient<Str<'a>>,
    name: Lenient<Str<'a>>,
    metadata: Lenient<PieceMetadata<'a>>,
}

#[derive(Deserialize)]
struct PieceMetadata<'a> {
    #[serde(borrow, rename = "kilocode.lifecycle")]
    lifecycle: Lenient<Str<'a>>,
}

impl Piece<'_> {
    /// Kilo shows its progress in a part that it soon deletes.
    pub fn is_transient(&self) -> bool {
        self.metadata.as_ref().is_some_and(|metadata| metadata.lifecycle.text() == Some("transient"))
    }

    pub fn call_id(&self) -> Option<&str> {
        self.call_id.text().or(self.id.text())
    }

    pub fn tool(&self) -> &str {
        self.tool.text().unwrap_or(self.name.or_empty())
    }
}

#[derive(Default, Deserialize)]
pub(super) struct State<'a> {
    #[serde(borrow)]
    pub status: Lenient<Str<'a>>,
    pub input: Option<Json>,
    pub output: Lenient<Str<'a>>,
    pub content: Prose<'a>,
    /// Text in 1.x, and an object with a `message` in 2.x.
    pub error: Option<Value>,
    pub metadata: Lenient<Metadata>,
    pub time: Lenient<Times>,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Metadata {
    pub exit: Lenient<i64>,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Counts {
    total: Lenient<u64>,
    input: Lenient<u32>,
    output: Lenient<u32>,
    reasoning: Lenient<u32>,
    cache: Lenient<Cache>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Cache {
    read: Lenient<u32>,
    write: Lenient<u32>,
}

impl Counts {
    /// `None` for the zeros that a message holds until the model has answered.
    pub fn tokens(self, session: &Session) -> Option<Tokens> {
        let Cache { read, write } = self.cache.unwrap_or_default();
        let counts = [self.input, self.output, read, write];
        let sum: u64 = counts.iter().map(|count| u64::from(count.unwrap_or(0))).sum();
        let is_separate = self.total.map_or_else(|| session.output_excludes_reasoning(), |total| total != sum);
        let reasoning = self.reasoning.filter(|_| is_separate).unwrap_or(0);
        (sum > 0 || reasoning > 0).then(|| Tokens {
            input: *self.input,
            output: self.output.map(|output| output.saturating_add(reasoning)),
            cache_read: *read,
            cache_write: *write,
            cache_write_1h: None,
        })
    }
}
