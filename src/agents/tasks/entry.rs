//! What `ui_messages.json` holds.

use serde::Deserialize;

use super::Extension;
use crate::agents::common::{Lenient, Media, Str, Time, element, embedded, join};
use crate::model::Tokens;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry<'a> {
    pub ts: Time,
    #[serde(borrow)]
    pub say: Lenient<Str<'a>>,
    pub ask: Lenient<Str<'a>>,
    pub text: Lenient<Str<'a>>,
    /// The entry is still streaming, or was interrupted while streaming.
    pub partial: Lenient<bool>,
    images: Lenient<Vec<Lenient<Str<'a>>>>,
    model_info: Lenient<Model<'a>>,
    context_condense: Lenient<Compaction<'a>>,
}

#[derive(Deserialize)]
struct Compaction<'a> {
    #[serde(borrow)]
    summary: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Model<'a> {
    #[serde(borrow)]
    model_id: Lenient<Str<'a>>,
}

/// The JSON in the text of an `api_req_started`. The counts are added when the response ends.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    /// What the model was sent: the last call's result, then a description of the editor.
    pub request: Lenient<String>,
    pub cancel_reason: Lenient<String>,
    pub cost: Lenient<f64>,
    usage_missing: Lenient<bool>,
    tokens_in: Lenient<u32>,
    tokens_out: Lenient<u32>,
    cache_reads: Lenient<u32>,
    cache_writes: Lenient<u32>,
}

/// The JSON in the text of a plan or a question.
#[derive(Deserialize)]
struct Answer {
    response: Lenient<String>,
    question: Lenient<String>,
}

impl Entry<'_> {
    /// Many kinds are an `ask` if they needed approval and a `say` if not.
    pub fn kind(&self) -> &str {
        self.say.text().unwrap_or(self.ask.or_empty())
    }

    pub fn model(&self) -> Option<String> {
        self.model_info.as_ref()?.model_id.owned()
    }

    pub fn text_and_images(&self) -> String {
        let images = self
            .images
            .items()
            .filter_map(|url| Media { url: Lenient(Some(url.clone())), ..Media::default() }.placeholder());
        join(self.text.owned().into_iter().chain(images))
    }

    /// The entry's text, if it is a reply to the user.
    pub fn prose(&self) -> Option<String> {
        let text = self.text.text()?;
        match self.kind() {
            "text" => Some(text.to_owned()),
            "completion_result" => Some(text.trim_end_matches("HAS_CHANGES").to_owned()),
            "plan_mode_respond" | "act_mode_respond" | "followup" => {
                let answer = embedded::<Answer>(text);
                answer.map_or(Some(text.to_owned()), |it| it.response.owned().or(it.question.owned()))
            }
            _ => None,
        }
    }

    /// The summary, which may be empty, if this is one of Roo's compactions.
    pub fn compaction(&self) -> Option<&str> {
        let is_compaction =
            matches!(self.kind(), "condense_context" | "sliding_window_truncation") && !self.partial.is_true();
        is_compaction.then(|| self.context_condense.as_ref().map_or("", |it| it.summary.or_empty()))
    }

    pub fn request(&self) -> Option<Request> {
        (self.kind() == "api_req_started").then(|| embedded(self.text.or_empty()).unwrap_or_default())
    }
}

impl Request {
    /// `None` until something has been counted.
    pub fn tokens(&self, extension: Extension) -> Option<Tokens> {
        let (cache_read, cache_write) = (*self.cache_reads, *self.cache_writes);
        let cached = cache_read.unwrap_or(0).saturating_add(cache_write.unwrap_or(0));
        // Newer Roo versions include cached tokens in the input. An input below the cached count is
        // from an older version.
        let included = if extension == Extension::Cline { 0 } else { cached };
        let input = self.tokens_in.map(|input| input.checked_sub(included).unwrap_or(input));
        let output = *self.tokens_out;
        let is_counted = cached > 0 || input.max(output).unwrap_or(0) > 0;
        (is_counted && !self.usage_missing.is_true()).then_some(Tokens {
            input,
            output,
            cache_read,
            cache_write,
            cache_write_1h: None,
        })
    }

    pub fn cwd(&self) -> Option<&str> {
        cwd_in(self.request.text()?)
    }
}

/// The directory in the description of the editor that ends a request.
pub(super) fn cwd_in(request: &str) -> Option<&str> {
    let (_, editor) = request.rsplit_once("<environment_details>")?;
    let mut headings = editor.lines().filter_map(|line| line.strip_prefix("# Current Work"));
    headings.find_map(|heading| heading.split_once(" Directory (")?.1.strip_suffix(") Files"))
}

pub(super) fn model_in(request: &str) -> Option<&str> {
    element(request.rsplit_once("<environment_details>")?.1, "model")
}
