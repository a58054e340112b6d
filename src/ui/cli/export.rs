//! `wakelog export`

use serde::Serialize;
use serde_json::value::RawValue;

use super::terminal::Out;
use super::{BadUsage, Context, Exit};
use crate::export::markdown::Document;
use crate::model::secrets::Secrets;
use crate::query::Outputs;
use crate::store::{Body, Session, Step};

/// Write a whole session as Markdown or JSON, with secrets masked
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  wakelog export last > session.md\n  wakelog export 4379d1bf --json > session.json"
)]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    id: String,
    /// Leave out thinking, injected text, and what tools were given and returned
    #[arg(long)]
    brief: bool,
    /// Leave keys, tokens and passwords as they are
    #[arg(long)]
    reveal: bool,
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
        if context.json() && self.brief {
            return Err(BadUsage("--brief is for Markdown; JSON always has the whole session".to_owned()).into());
        }
        let (store, secrets) = (context.open()?, Secrets::masked_unless(self.reveal));
        let session = store.find_session(&self.id)?;
        let subagents = store.subagents(&session)?;
        let mut outputs = (!self.brief).then(|| Outputs::of(&store, &session)).transpose()?;
        let steps = store.steps(&session, 1..=u64::MAX).map(|step| {
            let mut step = step?;
            if let (Some(outputs), Body::ToolCall(call)) = (&mut outputs, &mut step.body) {
                outputs.fill(call)?;
            }
            anyhow::Ok(step)
        });

        if context.json() {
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
