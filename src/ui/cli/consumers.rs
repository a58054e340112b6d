//! `wakelog consumers`

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use serde::Serialize;

use super::terminal::{Column, DIM, NOTE, Out, Table, ago, clean_line, tell};
use super::{Context, Exit};
use crate::app::settings::ConsumerName;
use crate::export::feed::{self, ConsumerStatus, Start};
use crate::model::counted;
use crate::store::{Consumer, Store};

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
        let store = context.open()?;
        let (done, sentence) = match &self.action {
            None => return list(&store, context, out),
            Some(Action::Import { name, file }) => import(&store, &name.0, file)?,
            Some(Action::Reset { name, after }) => reset(&store, &name.0, *after)?,
            Some(Action::Remove { name }) => remove(&store, &name.0)?,
        };
        if context.json() {
            out.json(&done)?;
        } else {
            writeln!(out, "{}", clean_line(&sentence))?;
        }
        Ok(Exit::Success)
    }
}

fn import<'a>(store: &Store, name: &'a str, file: &Path) -> anyhow::Result<(Done<'a>, String)> {
    let marks = File::open(file).map_err(anyhow::Error::from).and_then(feed::read_marks);
    let marks = marks.with_context(|| format!("{}: cannot import", file.display()))?;
    let _lock = feed::lock(store, name)?;
    let unknown_session_ids = store.write_with_retry(|writer| {
        if store.consumer(name)?.is_none() {
            writer.save_consumer(&Consumer::new(name, 0))?;
        }
        let mut unknown = Vec::new();
        for mark in &marks {
            if !writer.mark_seen(name, mark)? {
                unknown.push(mark.session_id.clone());
            }
        }
        Ok(unknown)
    })?;
    if let Some(example) = unknown_session_ids.first() {
        let unknown = counted(unknown_session_ids.len() as u64, "session");
        tracing::warn!(
            "the archive lacks {unknown} that the file names, such as {example}; if a first sync is under way, import again after it"
        );
    }
    let sessions = marks.len() - unknown_session_ids.len();
    let sentence = format!("Marked {} as seen by {name}.", counted(sessions as u64, "session"));
    Ok((Done::Imported { name, sessions, unknown_session_ids }, sentence))
}

fn reset<'a>(store: &Store, name: &'a str, after: Option<Start>) -> anyhow::Result<(Done<'a>, String)> {
    let _lock = feed::lock(store, name)?;
    let cursor = after.map_or(Ok(0), |start| start.seq(store))?;
    let mut consumer = Consumer { cursor, failure: None, ..existing(store, name)? };
    consumer.since = after.and(consumer.since);
    store.write_with_retry(|writer| {
        if after.is_none() {
            writer.remove_consumer(name)?;
        }
        writer.save_consumer(&consumer)
    })?;
    let sentence = match cursor {
        0 => format!("{name} starts again from the beginning."),
        _ => format!("{name} goes on after event {cursor}."),
    };
    Ok((Done::Reset { name, cursor }, sentence))
}

fn remove<'a>(store: &Store, name: &'a str) -> anyhow::Result<(Done<'a>, String)> {
    let _lock = feed::lock(store, name)?;
    existing(store, name)?;
    store.write_with_retry(|writer| writer.remove_consumer(name))?;
    Ok((Done::Removed { name }, format!("Removed {name}.")))
}

fn existing(store: &Store, name: &str) -> anyhow::Result<Consumer> {
    let missing = || format!("there is no consumer named {name:?}; `wakelog consumers` lists them");
    store.consumer(name)?.with_context(missing)
}

fn list(store: &Store, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
    let standings = ConsumerStatus::of_all(store)?;
    if context.json() {
        standings.iter().try_for_each(|standing| out.json(standing))?;
        return Ok(Exit::Success);
    }
    if standings.is_empty() {
        tell("There are no consumers yet; `wakelog feed --consumer NAME` makes one.");
        return Ok(Exit::Success);
    }
    let mut table = Table::new([
        Column::text("NAME").styled(NOTE),
        Column::text("KINDS").expendable(4),
        Column::number("CURSOR").expendable(3),
        Column::number("WAITING"),
        Column::number("DELIVERED").expendable(2),
        Column::text("LAST").styled(DIM).expendable(1),
        Column::text("STATE").shrinks_to(20),
    ]);
    for standing in &standings {
        let kinds: Vec<&str> = standing.kinds.iter().map(Into::into).collect();
        table.add([
            standing.name.clone(),
            if kinds.is_empty() { "all".to_owned() } else { kinds.join(",") },
            standing.cursor.to_string(),
            waiting(standing),
            standing.delivered.to_string(),
            standing.delivered_at.map(ago).unwrap_or_default(),
            state(standing),
        ]);
    }
    table.write(out)?;
    Ok(Exit::Success)
}

pub(super) fn waiting(ConsumerStatus { waiting, .. }: &ConsumerStatus) -> String {
    format!("{waiting}{}", if *waiting == ConsumerStatus::MOST_WAITING { "+" } else { "" })
}

pub(super) fn state(ConsumerStatus { hook, pid, error, .. }: &ConsumerStatus) -> String {
    let state = match (error, pid) {
        (Some(error), _) => format!("failed: {error}"),
        (None, Some(pid)) => format!("running, pid {pid}"),
        (None, None) => "not running".to_owned(),
    };
    if *hook { format!("hook, {state}") } else { state }
}
