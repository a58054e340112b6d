//! One bubble: a prompt, a thought, a piece of a reply, or a call with its result.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::chat::Model;
use crate::agents::common::{Item, Lenient, Time, embedded, json_or_text, path_in_uri, status_of_exit, target};
use crate::agents::cursor::chat::kind;
use crate::model::{Call, CallKind, CallResult, CallStatus, Json, Key, Tokens};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Bubble {
    #[serde(rename = "type")]
    kind: Lenient<u8>,
    pub bubble_id: Lenient<String>,
    pub text: Lenient<String>,
    pub created_at: Time,
    thinking: Lenient<Thinking>,
    model_info: Lenient<Model>,
    token_count: Lenient<Counts>,
    tool_former_data: Lenient<Tool>,
    workspace_uris: Lenient<Vec<Lenient<String>>>,
}

#[derive(Deserialize)]
struct Thinking {
    text: Lenient<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    input_tokens: Lenient<u32>,
    output_tokens: Lenient<u32>,
}

/// The arguments, parameters and result are strings of JSON.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tool {
    name: Lenient<String>,
    tool_call_id: Lenient<String>,
    model_call_id: Lenient<String>,
    status: Lenient<String>,
    user_decision: Lenient<String>,
    raw_args: Lenient<String>,
    params: Lenient<String>,
    result: Lenient<String>,
    error: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolOutput {
    output: Lenient<String>,
    contents: Lenient<String>,
    exit_code: Lenient<i64>,
    exit_code_v2: Lenient<i64>,
    rejected: Lenient<bool>,
    success: Lenient<Matches>,
}

/// What a search found, by the folder in which it looked.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Matches {
    workspace_results: Lenient<BTreeMap<String, IgnoredAny>>,
}

impl Bubble {
    pub fn is_prompt(&self) -> bool {
        *self.kind == Some(1)
    }

    pub fn model(&self) -> Option<&str> {
        self.model_info.as_ref()?.model_name.text()
    }

    pub fn thinking(&self) -> &str {
        self.thinking.as_ref().map_or("", |thinking| thinking.text.or_empty())
    }

    /// Zeros mean that nothing was counted.
    pub fn tokens(&self) -> Option<Tokens> {
        let counts = self.token_count.as_ref()?;
        Some(Tokens { input: *counts.input_tokens, output: *counts.output_tokens, ..Tokens::default() })
            .filter(|tokens| !tokens.is_empty())
    }

    pub fn workspace(&self) -> Option<String> {
        self.workspace_uris.items().next().map(|uri| path_in_uri(uri)).or_else(|| {
            let search =
                self.tool_former_data.as_ref().filter(|tool| kind(tool.name.or_empty()) == CallKind::Search)?;
            search.output().success.0?.workspace_results.0?.into_keys().next()
        })
    }

    pub fn call(&self, item: &Item) -> Option<Call> {
        let tool = self.tool_former_data.as_ref()?;
        let (name, params) = (tool.name.text()?, tool.params.text());
        let input = tool.raw_args.text().filter(|arguments| *arguments != "{}").or(params).map(json_or_text);
        let call = item.call(tool.tool_call_id.text(), name, kind(name), input);
        // The input streams in, so the key does not depend on it.
        let key = item.key.part("call");
        Some(Call {
            key,
            target: call.target.or_else(|| target(call.kind, &json_or_text(params?))),
            response: tool.model_call_id.text().map(|id| Key::local(&["response", id])).or(call.response),
            result: tool.result(key, call.kind),
            ..call
        })
    }
}

impl Tool {
    fn output(&self) -> ToolOutput {
        embedded::<Lenient<ToolOutput>>(self.result.or_empty()).and_then(|output| output.0).unwrap_or_default()
    }

    fn result(&self, key: Key, kind: CallKind) -> Option<CallResult> {
        let output = self.output();
        let exit_code = output.exit_code_v2.or(*output.exit_code).filter(|_| kind == CallKind::Shell);
        let status = match self.status.or_empty() {
            _ if self.user_decision.or_empty() == "rejected" || output.rejected.is_true() => CallStatus::Denied,
            "completed" => status_of_exit(exit_code),
            "error" => CallStatus::Error,
            "cancelled" => CallStatus::Cancelled,
            _ => return None,
        };
        let error = self.error.as_ref().filter(|_| status == CallStatus::Error);
        let error = error.map(|error| error.as_str().unwrap_or(error.text().into()).into_owned());
        let text = error.or(output.output.0).or(output.contents.0).or_else(|| self.result.owned());
        Some(CallResult::new(key, None, status, exit_code, text))
    }
}
