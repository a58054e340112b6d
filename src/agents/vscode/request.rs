//! One request of a chat: a prompt and all that answered it.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use serde::Deserialize;

use super::tools::{Round, ToolData, ToolResult};
use crate::agents::common::{Lenient, Time, join};
use crate::model::{Ending, Json, Tokens};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    pub request_id: Lenient<String>,
    pub timestamp: Time,
    message: Lenient<Text>,
    model_id: Lenient<String>,
    response: Lenient<Vec<Lenient<Part>>>,
    result: Lenient<Outcome>,
    model_state: Lenient<State>,
    is_canceled: Lenient<bool>,
    /// The label of the button that sent it.
    confirmation: Lenient<String>,
    is_system_initiated: Lenient<bool>,
    hidden_from_transcript: Lenient<bool>,
    model_totals: Lenient<Vec<Lenient<ModelTotal>>>,
    prompt_tokens: Lenient<u32>,
    completion_tokens: Lenient<u32>,
}

#[derive(Deserialize)]
struct Text {
    text: Lenient<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct State {
    value: Lenient<u8>,
    completed_at: Time,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    metadata: Lenient<Metadata>,
    error_details: Lenient<Failure>,
    usage: Lenient<Metadata>,
}

#[derive(Deserialize)]
struct Failure {
    code: Lenient<String>,
    message: Lenient<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Metadata {
    pub tool_call_rounds: Lenient<Vec<Lenient<Round>>>,
    pub tool_call_results: Lenient<HashMap<String, Lenient<ToolResult>>>,
    resolved_model: Lenient<String>,
    prompt_tokens: Lenient<u32>,
    output_tokens: Lenient<u32>,
    completion_tokens: Lenient<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ModelTotal {
    model: Lenient<String>,
    input_tokens: Lenient<u32>,
    cached_tokens: Lenient<u32>,
    output_tokens: Lenient<u32>,
}

/// A part of the response. One without a kind is text.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Part {
    kind: Lenient<String>,
    value: Option<Json>,
    base_uri: Lenient<Reference>,
    name: Lenient<String>,
    inline_reference: Lenient<Reference>,
    pub tool_id: Lenient<String>,
    pub tool_call_id: Lenient<String>,
    pub sub_agent_invocation_id: Lenient<String>,
    /// A flag, or an object with a `type`.
    pub is_confirmed: Option<Json>,
    pub result_details: Option<Json>,
    pub result_error: Option<Json>,
    pub tool_specific_data: Lenient<ToolData>,
}

/// A file, a place in one, or a symbol.
#[derive(Deserialize)]
struct Reference {
    name: Lenient<String>,
    path: Lenient<String>,
    uri: Lenient<Box<Reference>>,
}

impl Reference {
    fn name(&self) -> Option<&str> {
        let file = || Path::new(self.path.text()?).file_name()?.to_str();
        self.name.text().or_else(file).or_else(|| self.uri.as_ref()?.name())
    }
}

impl Part {
    fn text(&self) -> String {
        let Some(value) = &self.value else { return String::new() };
        let pieces = value.root().items().map(|pieces| pieces.filter_map(|piece| piece.as_str()).collect());
        pieces.unwrap_or_else(|| value.as_str().unwrap_or_default().into())
    }

    fn is_edit(&self) -> bool {
        matches!(self.kind.or_empty(), "undoStop" | "codeblockUri" | "textEditGroup" | "notebookEditGroup")
    }
}

impl Request {
    pub fn prompt(&self) -> &str {
        self.message.as_ref().map_or("", |message| message.text.or_empty())
    }

    pub fn is_typed(&self) -> bool {
        self.confirmation.text().is_none()
            && !self.is_system_initiated.is_true()
            && !self.hidden_from_transcript.is_true()
    }

    pub fn metadata(&self) -> Option<&Metadata> {
        self.result.as_ref()?.metadata.as_ref()
    }

    /// The id begins with the model's vendor.
    pub fn model(&self) -> Option<String> {
        let chosen = self.model_id.text().map(|id| id.split_once('/').map_or(id, |(_, model)| model));
        let resolved = self.metadata().and_then(|metadata| metadata.resolved_model.text());
        chosen.filter(|model| *model != "auto").or(resolved).or(chosen).map(str::to_owned)
    }

    pub fn base_folder(&self) -> Option<&str> {
        self.response.items().find_map(|part| part.base_uri.as_ref()?.path.text())
    }

    pub fn invocations(&self) -> impl Iterator<Item = &Part> {
        let parts = self.response.items().filter(|part| part.kind.or_empty() == "toolInvocationSerialized");
        parts.filter(|part| !part.tool_id.or_empty().ends_with("_internal"))
    }

    pub fn thinking(&self) -> String {
        join(self.response.items().filter(|part| part.kind.or_empty() == "thinking").map(Part::text))
    }

    /// The text, with a blank line wherever a call came between two parts of it.
    pub fn reply(&self) -> String {
        let parts: Vec<&Part> = self.response.items().collect();
        let mut reply = String::new();
        for (index, part) in parts.iter().enumerate() {
            match part.kind.or_empty() {
                "" => {
                    let text = part.text();
                    // An edit is shown inside an empty code block.
                    let is_fence = text.contains("```") && text.trim().bytes().all(|byte| byte == b'`');
                    if !(is_fence && parts[index.saturating_sub(1)..].iter().take(3).any(|part| part.is_edit())) {
                        reply += &text;
                    }
                }
                "inlineReference" => reply.extend(part.name.text().or_else(|| part.inline_reference.as_ref()?.name())),
                "toolInvocationSerialized" if !reply.is_empty() && !reply.ends_with("\n\n") => reply += "\n\n",
                _ => {}
            }
        }
        reply.trim().to_owned()
    }

    pub fn completed_at(&self) -> Option<Timestamp> {
        self.model_state.as_ref()?.completed_at.0
    }

    fn failure(&self) -> Option<&Failure> {
        self.result.as_ref()?.error_details.as_ref()
    }

    pub fn error(&self) -> Option<&str> {
        self.failure().filter(|_| self.ending() == Some(Ending::Failed))?.message.text()
    }

    /// `None` while the request is running.
    pub fn ending(&self) -> Option<Ending> {
        let is_cancelled =
            self.is_canceled.is_true() || self.failure().is_some_and(|it| it.code.or_empty() == "canceled");
        match self.model_state.as_ref().and_then(|state| *state.value) {
            Some(0 | 4) => None,
            Some(2) => Some(Ending::Interrupted),
            _ if is_cancelled => Some(Ending::Interrupted),
            Some(3) => Some(Ending::Failed),
            _ if self.failure().is_some() => Some(Ending::Failed),
            Some(1) => Some(Ending::Completed),
            _ => self.result.as_ref().map(|_| Ending::Completed),
        }
    }

    /// Each model's tokens, and whether they are a lower bound. Most versions count only the last call's input.
    pub fn tokens(&self) -> Vec<(Option<String>, Tokens, bool)> {
        let totals = self.model_totals.items().map(|total| {
            let (input, cache_read) = (*total.input_tokens, *total.cached_tokens);
            let input = input.map(|input| input.checked_sub(cache_read.unwrap_or(0)).unwrap_or(input));
            (
                total.model.owned(),
                Tokens { input, output: *total.output_tokens, cache_read, ..Tokens::default() },
                false,
            )
        });
        let mut all: Vec<_> = totals.collect();
        if all.is_empty() {
            let last_call = || self.result.iter().flat_map(|result| result.metadata.iter().chain(result.usage.iter()));
            let input = self.prompt_tokens.or_else(|| last_call().find_map(|counts| *counts.prompt_tokens));
            let output = last_call().find_map(|counts| counts.output_tokens.or(*counts.completion_tokens));
            all.push((None, Tokens { input, output: self.completion_tokens.or(output), ..Tokens::default() }, true));
        }
        all.retain(|(_, tokens, _)| !tokens.is_empty());
        all
    }
}
