//! Imports cursor files written by users' own scripts.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use crate::store::SeenMark;

/// Enough for a million sessions.
const SIZE_LIMIT: u64 = 64 << 20;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a JSON array of session ids, or an object from session id to time")]
enum Cursor {
    Sessions(Vec<String>),
    Times(BTreeMap<String, Value>),
}

pub(crate) fn read_cursor_file(file: impl Read) -> anyhow::Result<Vec<SeenMark>> {
    let text = std::io::read_to_string(file.take(SIZE_LIMIT + 1))?;
    ensure!(text.len() as u64 <= SIZE_LIMIT, "it is larger than the limit of 64 MiB");
    match serde_json::from_str(text.trim_start_matches('\u{feff}'))? {
        Cursor::Sessions(ids) => Ok(ids.into_iter().map(|session_id| SeenMark { session_id, up_to: None }).collect()),
        Cursor::Times(times) => times.into_iter().map(timed_mark).collect(),
    }
}

fn timed_mark((session_id, time): (String, Value)) -> anyhow::Result<SeenMark> {
    let up_to = parse_time(&time).and_then(end_of_second).with_context(|| {
        format!("{session_id}: {time} is neither epoch seconds nor a time like 2026-01-05T10:00:00Z")
    })?;
    Ok(SeenMark { session_id, up_to: Some(up_to) })
}

fn parse_time(time: &Value) -> Option<Timestamp> {
    let seconds = match time {
        Value::String(text) => match text.parse() {
            Ok(at) => return Some(at),
            Err(_) => text.parse().ok()?,
        },
        number => number.as_f64()?,
    };
    Timestamp::from_millisecond((Some(seconds).filter(|it| it.is_finite())? * 1e3).round() as i64).ok()
}

/// Extends a time in whole seconds to the end of that second, since the record's own time was truncated.
fn end_of_second(at: Timestamp) -> Option<Timestamp> {
    let rest = if at.subsec_nanosecond() == 0 { 999 } else { 0 };
    at.checked_add(SignedDuration::from_millis(rest)).ok()
}
