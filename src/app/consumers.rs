//! Listing the feed's consumers, and changing their cursors.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};

use super::{App, ConsumerName};
use crate::export::feed::{self, ConsumerStatus, Start};
use crate::store::{Consumer, Store};

pub(crate) struct ImportedMarks {
    /// How many sessions were marked as seen.
    pub sessions: usize,
    pub unknown_session_ids: Vec<String>,
}

impl App {
    pub fn consumers(&self) -> Result<Vec<ConsumerStatus>> {
        Ok(ConsumerStatus::of_all(&self.open()?)?)
    }

    /// Marks the sessions that `file` lists as seen by a consumer, which is created if it is new.
    pub fn import_consumer(&self, ConsumerName(name): &ConsumerName, file: &Path) -> Result<ImportedMarks> {
        let store = self.open_for_writing()?;
        let marks = File::open(file).map_err(anyhow::Error::from).and_then(feed::read_cursor_file);
        let marks = marks.with_context(|| format!("{}: cannot import", file.display()))?;
        let _lock = feed::lock(&store, name)?;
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
        Ok(ImportedMarks { sessions: marks.len() - unknown_session_ids.len(), unknown_session_ids })
    }

    /// Moves a consumer's cursor, and returns it. Without `after`, the consumer also loses its imported marks.
    pub fn reset_consumer(&self, ConsumerName(name): &ConsumerName, after: Option<Start>) -> Result<i64> {
        let store = &self.open_for_writing()?;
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
        Ok(cursor)
    }

    pub fn remove_consumer(&self, ConsumerName(name): &ConsumerName) -> Result<()> {
        let store = self.open_for_writing()?;
        let _lock = feed::lock(&store, name)?;
        existing(&store, name)?;
        Ok(store.write_with_retry(|writer| writer.remove_consumer(name))?)
    }
}

fn existing(store: &Store, name: &str) -> Result<Consumer> {
    let missing = || format!("there is no consumer named {name:?}; `wakelog consumers` lists them");
    store.consumer(name)?.with_context(missing)
}
