//! Writes an exchange as a JSON line in each format, and recognises such lines.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::category::Category;
use super::context::Context;
use super::exchange::Exchange;
use super::later_events::LaterEvents;
use super::score::Score;
use super::trajectory::{Dialect, Trajectory};
use crate::model::secrets::Secrets;
use crate::model::{Digest, serialize_time};
use crate::store::{EventId, Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Format {
    Alpaca,
    OpenAi,
    Trl,
}

/// How our lines begin. This distinguishes a partial pair from unrelated text.
pub(super) const LINE_PREFIXES: [&[u8]; 2] = [br#"{"id":"#, br#"{"messages":"#];

/// The metadata written with an example.
#[derive(Serialize)]
pub(super) struct Metadata {
    #[serde(skip)]
    id: String,
    category: Category,
    quality_score: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    quality_reasons: Option<Vec<String>>,
    source: String,
    source_file: Option<String>,
    #[serde(serialize_with = "serialize_time")]
    extracted_at: Timestamp,
}

impl Metadata {
    pub fn new(id: EventId, exchange: &Exchange, score: Score, explain: bool, session: Session) -> Self {
        Self {
            id: id.to_string(),
            category: Category::of(&exchange.prompt),
            quality_score: score.value(),
            quality_reasons: explain.then(|| score.reasons()),
            source: session.agent,
            source_file: session.path,
            extracted_at: Timestamp::now(),
        }
    }
}

#[derive(Serialize)]
struct WithMetadata<'a, T> {
    id: &'a str,
    #[serde(flatten)]
    example: T,
    #[serde(flatten)]
    metadata: &'a Metadata,
}

#[derive(Serialize)]
struct Alpaca<'a> {
    instruction: &'a str,
    input: &'a str,
    output: &'a str,
}

/// Everything that a line is made from.
#[derive(Clone, Copy)]
pub(super) struct Example<'a> {
    pub exchange: &'a Exchange,
    pub context: &'a Context,
    pub later: &'a LaterEvents,
    pub secrets: Secrets,
}

impl Format {
    pub(super) fn line(self, example: Example, metadata: Metadata) -> serde_json::Result<String> {
        let (id, metadata) = (&metadata.id, &metadata);
        match self {
            Self::Alpaca => {
                let Example { exchange, secrets, .. } = example;
                let (instruction, output) = (&secrets.text(&exchange.prompt), &secrets.text(&exchange.answer));
                let example = Alpaca { instruction, input: &alpaca_input(example), output };
                serde_json::to_string(&WithMetadata { id, example, metadata })
            }
            // OpenAI's upload validation accepts no extra fields.
            Self::OpenAi => serde_json::to_string(&Trajectory::of(example, Dialect::OpenAi)),
            Self::Trl => {
                let example = Trajectory::of(example, Dialect::Trl);
                serde_json::to_string(&WithMetadata { id, example, metadata })
            }
        }
    }
}

/// The earlier turns and the calls, as text. The agent's remarks are left out, since they give the answer away.
fn alpaca_input(Example { exchange, context, secrets, .. }: Example) -> String {
    let turns = context
        .earlier
        .iter()
        .map(|(prompt, answer)| format!("User: {}\n\nAssistant: {}", secrets.text(prompt), secrets.text(answer)));
    let calls = exchange.calls().skip(context.omitted_calls).map(|call| {
        let result = secrets.text(call.result.as_deref().unwrap_or_default());
        format!("Call: {} {}\nResult: {result}", call.name, secrets.json(call.input()))
    });
    let sections = [("Earlier in the conversation", Vec::from_iter(turns)), ("Tool calls", calls.collect())];
    let filled = sections.into_iter().filter(|(_, parts)| !parts.is_empty());
    filled.map(|(heading, parts)| format!("## {heading}\n\n{}", parts.join("\n\n"))).collect::<Vec<_>>().join("\n\n")
}

pub(super) struct Recognised {
    pub format: Format,
    pub id: Option<String>,
    /// A hash of the example, without its metadata.
    pub content: Digest,
}

/// `None` if the line is not a pair.
pub(super) fn recognise(line: &[u8]) -> Option<Recognised> {
    #[derive(Deserialize)]
    struct Line<'a> {
        id: Option<serde_json::Value>,
        instruction: Option<String>,
        output: Option<String>,
        #[serde(borrow)]
        messages: Option<&'a RawValue>,
    }

    let Line { id, instruction, output, messages } = serde_json::from_slice(line).ok()?;
    let (format, content) = match messages {
        Some(messages) if id.is_some() => (Format::Trl, Digest::of(messages.get())),
        Some(messages) => (Format::OpenAi, Digest::of(messages.get())),
        None => (Format::Alpaca, Digest::of(instruction?).and(output?)),
    };
    Some(Recognised { format, id: id.and_then(|id| Some(id.as_str()?.to_owned())), content })
}
