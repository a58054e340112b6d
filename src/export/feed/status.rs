//! A consumer's lock and status.

use jiff::Timestamp;
use serde::Serialize;

use crate::model::{Digest, serialize_time};
use crate::store::{Consumer, EventKind, Result, Store};
use crate::sys::lock::Lock;

/// Makes this process the only one that moves the consumer's cursor.
pub(crate) fn lock(store: &Store, name: &str) -> anyhow::Result<Lock> {
    Lock::take(store.path(), &lock_name(name), &format!("consumer {name}"))
}

/// The name is hashed, since it may not be a valid file name.
fn lock_name(name: &str) -> String {
    format!("consumer-{:016x}", Digest::of(name).0)
}

#[derive(Serialize)]
pub(crate) struct ConsumerStatus {
    pub name: String,
    pub hook: bool,
    /// The process that is running it.
    pub pid: Option<i32>,
    pub kinds: Vec<EventKind>,
    pub cursor: i64,
    /// Pending events, capped at `MAX_WAITING`.
    pub waiting: usize,
    pub delivered: u64,
    #[serde(serialize_with = "serialize_time")]
    pub delivered_at: Option<Timestamp>,
    pub error: Option<String>,
}

impl ConsumerStatus {
    pub const MAX_WAITING: usize = 10_000;

    pub fn of_all(store: &Store) -> Result<Vec<Self>> {
        store.consumers()?.into_iter().map(|consumer| Self::of(consumer, store)).collect()
    }

    fn of(consumer: Consumer, store: &Store) -> Result<Self> {
        let Consumer { cursor, selection, .. } = &consumer;
        let waiting = store.entries(*cursor, selection, Some(&consumer), Self::MAX_WAITING)?.len();
        Ok(Self {
            pid: Lock::holder(store.path(), &lock_name(&consumer.name)).map(|pid| pid.as_raw()),
            name: consumer.name,
            hook: consumer.is_hook,
            kinds: consumer.selection.kinds,
            cursor: consumer.cursor,
            waiting,
            delivered: consumer.delivered,
            delivered_at: consumer.delivered_at,
            error: consumer.failure,
        })
    }
}
