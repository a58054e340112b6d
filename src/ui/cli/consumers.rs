//! `wakelog consumers`

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::terminal::{Column, DIM, NOTE, Out, Table, ago, clean_line, eprint_line};
use super::{Context, Exit};
use crate::app::{ConsumerName, Start};
use crate::model::counted;
use crate::ui::status::{state, waiting};

/// List the feed's consumers and hooks, or change a cursor
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog consumers import memos ~/.memos/seen.json")]
pub(super) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Take over the cursor of a script of your own
    #[command(after_help = "Example:\n  wakelog consumers import memos ~/.memos/seen.json")]
    Import {
        /// The consumer, which is made if it is new
        name: ConsumerName,
        /// A JSON array of session ids, or an object from session id to epoch seconds or RFC 3339
        file: PathBuf,
    },
    /// Start a consumer again from the beginning, without what it imported
    #[command(after_help = "Example:\n  wakelog consumers reset memos --after now")]
    Reset {
        /// The consumer
        name: ConsumerName,
        /// Only move its cursor: to this event, or to the newest
        #[arg(long, value_name = "SEQ|now")]
        after: Option<Start>,
    },
    /// Delete a consumer's cursor
    #[command(after_help = "Example:\n  wakelog consumers remove memos")]
    Remove {
        /// The consumer
        name: ConsumerName,
    },
}

/// What an action did, for `--json`.
#[derive(Serialize)]
#[serde(untagged)]
enum Done<'a> {
    Imported { name: &'a str, sessions: usize, unknown_session_ids: Vec<String> },
    Reset { name: &'a str, cursor: i64 },
    Removed { name: &'a str },
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        context.refresh()?;
        let app = &context.app;
        let (done, sentence) = match &self.action {
            None => return list(context, out),
            Some(Action::Import { name, file }) => {
                let imported = app.import_consumer(name, file)?;
                let (name, sessions, unknown_session_ids) = (&name.0, imported.sessions, imported.unknown_session_ids);
                if let Some(example) = unknown_session_ids.first() {
                    let unknown = counted(unknown_session_ids.len(), "session");
                    tracing::warn!(
                        "the archive lacks {unknown} that the file names, such as {example}; if a first sync is under way, import again after it"
                    );
                }
                let sentence = format!("Marked {} as seen by {name}.", counted(sessions, "session"));
                (Done::Imported { name, sessions, unknown_session_ids }, sentence)
            }
            Some(Action::Reset { name, after }) => {
                let (cursor, name) = (app.reset_consumer(name, *after)?, &name.0);
                let sentence = match cursor {
                    0 => format!("{name} starts again from the beginning."),
                    _ => format!("{name} goes on after event {cursor}."),
                };
                (Done::Reset { name, cursor }, sentence)
            }
            Some(Action::Remove { name }) => {
                app.remove_consumer(name)?;
                (Done::Removed { name: &name.0 }, format!("Removed {}.", name.0))
            }
        };
        if context.json() {
            out.json(&done)?;
        } else {
            writeln!(out, "{}", clean_line(&sentence))?;
        }
        Ok(Exit::Success)
    }
}

fn list(context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
    let consumers = context.app.consumers()?;
    if context.json() {
        out.json_lines(&consumers)?;
        return Ok(Exit::Success);
    }
    if consumers.is_empty() {
        eprint_line("There are no consumers yet; `wakelog feed --consumer NAME` makes one.");
        return Ok(Exit::Success);
    }
    let mut table = Table::new([
        Column::text("NAME").styled(NOTE),
        Column::text("KINDS").drop_order(4),
        Column::number("CURSOR").drop_order(3),
        Column::number("WAITING"),
        Column::number("DELIVERED").drop_order(2),
        Column::text("LAST").styled(DIM).drop_order(1),
        Column::text("STATE").shrinks_to(20),
    ]);
    for consumer in &consumers {
        let kinds: Vec<&str> = consumer.kinds.iter().map(Into::into).collect();
        table.add([
            consumer.name.clone(),
            if kinds.is_empty() { "all".to_owned() } else { kinds.join(",") },
            consumer.cursor.to_string(),
            waiting(consumer),
            consumer.delivered.to_string(),
            consumer.delivered_at.map(ago).unwrap_or_default(),
            state(consumer),
        ]);
    }
    table.write(out)?;
    Ok(Exit::Success)
}
