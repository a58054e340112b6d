//! What Qwen Code writes.

use serde::Deserialize;

use crate::agents::common::genai::Parts;
use crate::agents::common::genai::ResultDisplay;
use crate::agents::common::{Lenient, Str, Time};
use crate::model::Tokens;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Line<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Lenient<Str<'a>>,
    pub subtype: Lenient<Str<'a>>,
    pub uuid: Lenient<Str<'a>>,
    pub parent_uuid: Lenient<Str<'a>>,
    pub timestamp: Time,
    /// In a subagent's log, this is the parent's id.
    pub session_id: Lenient<Str<'a>>,
    pub agent_id: Lenient<Str<'a>>,
    pub forked_from: Lenient<Origin<'a>>,
    pub cwd: Lenient<Str<'a>>,
    pub git_branch: Lenient<Str<'a>>,
    pub model: Lenient<Str<'a>>,
    pub message: Lenient<Body<'a>>,
    pub usage_metadata: Lenient<Counts>,
    pub tool_call_result: Lenient<Outcome<'a>>,
    pub system_payload: Lenient<Payload<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Origin<'a> {
    #[serde(borrow)]
    pub session_id: Lenient<Str<'a>>,
}

#[derive(Default, Deserialize)]
pub(super) struct Body<'a> {
    #[serde(borrow)]
    pub parts: Parts<'a>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outcome<'a> {
    #[serde(borrow)]
    pub call_id: Lenient<Str<'a>>,
    pub status: Lenient<Str<'a>>,
    pub result_display: Lenient<ResultDisplay<'a>>,
}

/// The fields of every subtype that is read.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Payload<'a> {
    /// A prompt before files and hooks were added to it.
    #[serde(borrow)]
    pub display_text: Lenient<Str<'a>>,
    pub custom_title: Lenient<Str<'a>>,
    pub parent_session_id: Lenient<Str<'a>>,
    pub raw_command: Lenient<Str<'a>>,
    pub phase: Lenient<Str<'a>>,
    pub compressed_history: Lenient<Vec<Lenient<Body<'a>>>>,
    pub ui_event: Lenient<UiEvent<'a>>,
}

#[derive(Deserialize)]
pub(super) struct UiEvent<'a> {
    #[serde(borrow, rename = "event.name")]
    name: Lenient<Str<'a>>,
    pub model: Lenient<Str<'a>>,
    pub prompt_id: Lenient<Str<'a>>,
    subagent_name: Lenient<Str<'a>>,
    input_token_count: Lenient<u32>,
    cached_content_token_count: Lenient<u32>,
    output_token_count: Lenient<u32>,
    total_token_count: Lenient<u32>,
}

impl UiEvent<'_> {
    /// `None` unless this event is a model's response that used tokens.
    pub fn response_tokens(&self) -> Option<Tokens> {
        let counts = Counts {
            prompt_token_count: self.input_token_count,
            cached_content_token_count: self.cached_content_token_count,
            candidates_token_count: self.output_token_count,
            total_token_count: self.total_token_count,
        };
        (self.name.text() == Some("qwen-code.api_response") && self.input_token_count.is_some_and(|count| count > 0))
            .then(|| counts.tokens())
    }

    /// Older versions name a subagent only in the prompt id, `<session>#<name>#<number>`.
    pub fn subagent(&self) -> Option<&str> {
        self.subagent_name.text().or(self.prompt_id.or_empty().split('#').nth(1).filter(|name| !name.is_empty()))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Counts {
    prompt_token_count: Lenient<u32>,
    cached_content_token_count: Lenient<u32>,
    candidates_token_count: Lenient<u32>,
    total_token_count: Lenient<u32>,
}

impl Counts {
    /// Output is the total minus the prompt. Only some back ends include reasoning in the candidates
    /// count, but all include it in the total.
    pub fn tokens(&self) -> Tokens {
        let (prompt, cached) = (*self.prompt_token_count, *self.cached_content_token_count);
        let rest = self.total_token_count.zip(prompt).and_then(|(all, prompt)| all.checked_sub(prompt));
        Tokens { input: prompt, output: rest.or(*self.candidates_token_count), cache_read: cached, ..Tokens::default() }
            .less_cached_input()
    }
}
