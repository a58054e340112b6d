//! `wakelog export`

mod document;
mod markdown;

use serde::Serialize;
use serde_json::value::RawValue;

use self::document::Document;
use super::terminal::Out;
use super::{Context, Exit};
use crate::archive::FullResults;
use crate::secrets::Secrets;
use crate::store::{Body, Session, Step};

/// Write a whole session as Markdown or JSON, with secrets masked
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wakelog export last > session.md\n  wakelog export 4379d1bf --json > session.json"
)]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    id: String,
    /// `--json` is short for `--format json`
    #[arg(long, value_name = "FORMAT", default_value = "markdown")]
    format: Format,
    /// In Markdown, leave out thinking, injected text, and what tools were given and returned
    #[arg(long)]
    brief: bool,
    /// Leave keys, tokens and passwords as they are
    #[arg(long)]
    reveal: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Json,
}

#[derive(Serialize)]
struct Export {
    #[serde(flatten)]
    session: Session,
    subagent_ids: Vec<String>,
    steps: Vec<Step>,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let (store, secrets) = (context.open()?, Secrets::masked_unless(self.reveal));
        let is_json = context.json() || self.format == Format::Json;
        let session = store.find_session(&self.id)?;
        let subagents = store.subagents(&session)?;
        let mut results = FullResults::new(&store);
        let steps = store.steps(&session, 1..=u64::MAX).map(|step| {
            let mut step = step?;
            if let (Body::ToolCall(call), true) = (&mut step.body, is_json || !self.brief) {
                results.fill(call)?;
            }
            anyhow::Ok(step)
        });

        if is_json {
            let subagent_ids = subagents.into_iter().map(|subagent| subagent.id).collect();
            let steps = steps.collect::<anyhow::Result<_>>()?;
            let json = serde_json::to_string(&Export { session, subagent_ids, steps })?;
            out.json(&serde_json::from_str::<&RawValue>(&secrets.json(&json))?)?;
        } else {
            let mut document = Document::new(out, secrets, self.brief);
            document.heading(&session, &subagents)?;
            for step in steps {
                document.step(&step?)?;
            }
        }
        Ok(Exit::Success)
    }
}
