//! The content, tools and results that both programs have.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Deserialize;

use crate::agents::common::{Content, Lenient, Media, Str, exit_code_on_line, join};
use crate::model::{CallKind, CallResult, CallStatus, Key, Tokens};

#[derive(Deserialize)]
pub(super) struct Piece<'a> {
    #[serde(borrow)]
    pub text: Lenient<Str<'a>>,
    pub think: Lenient<Str<'a>>,
    #[serde(alias = "imageUrl")]
    image_url: Lenient<Media<'a>>,
}

pub(super) type Pieces<'a> = Content<'a, Piece<'a>>;

pub(super) fn text_of(pieces: &Pieces) -> String {
    let blocks = pieces.blocks().iter().filter_map(|piece| {
        piece.text.text().map(Cow::from).or_else(|| piece.image_url.as_ref()?.placeholder().map(Cow::Owned))
    });
    join(pieces.plain().map(Cow::from).into_iter().chain(blocks))
}

#[derive(Deserialize)]
pub(super) struct Counts {
    #[serde(alias = "inputOther")]
    input_other: Lenient<u32>,
    output: Lenient<u32>,
    #[serde(alias = "inputCacheRead")]
    input_cache_read: Lenient<u32>,
    #[serde(alias = "inputCacheCreation")]
    input_cache_creation: Lenient<u32>,
}

impl Counts {
    pub fn tokens(&self) -> Tokens {
        Tokens {
            input: *self.input_other,
            output: *self.output,
            cache_read: *self.input_cache_read,
            cache_write: *self.input_cache_creation,
            cache_write_1h: None,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Outcome<'a> {
    #[serde(borrow)]
    output: Pieces<'a>,
    /// The Kimi CLI's remark on the output.
    message: Lenient<Str<'a>>,
    #[serde(alias = "isError")]
    is_error: Lenient<bool>,
}

impl Outcome<'_> {
    pub fn to_result(&self, key: Key, at: Option<Timestamp>) -> CallResult {
        let text = join([text_of(&self.output).as_str(), self.message.or_empty()]);
        result(key, at, self.is_error.is_true(), text)
    }
}

pub(super) fn result(key: Key, at: Option<Timestamp>, is_error: bool, text: String) -> CallResult {
    let last_line = text.lines().next_back().filter(|_| is_error).unwrap_or_default();
    let exit_code = exit_code_on_line(last_line, "Command failed with exit code:");
    let status = match is_error {
        false => CallStatus::Ok,
        true if exit_code.is_some() => CallStatus::Error,
        true if text.contains("rejected by the user") || text.contains("user rejected") => CallStatus::Denied,
        true if text.starts_with("The user manually interrupted") => CallStatus::Cancelled,
        true => CallStatus::Error,
    };
    CallResult::new(key, at, status, exit_code, Some(text))
}

pub(super) fn kind(tool: &str) -> CallKind {
    match tool {
        "Bash" | "Shell" => CallKind::Shell,
        "Read" | "ReadFile" | "ReadMediaFile" => CallKind::Read,
        "Write" | "Edit" | "WriteFile" | "StrReplaceFile" => CallKind::Edit,
        "Grep" | "Glob" => CallKind::Search,
        "WebSearch" | "SearchWeb" | "FetchURL" => CallKind::Web,
        "Agent" | "AgentSwarm" | "Task" => CallKind::Agent,
        _ => CallKind::Other,
    }
}
