//! Conversions between Rust types and SQLite columns.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Row, ToSql};
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};

use crate::model::{CallKind, CallStatus, Digest, Ending, Operation, Place, ProblemKind, Role, StoredKey, WaitReason};

macro_rules! row_ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub(crate) struct $name(pub(super) i64);

        impl ToSql for $name {
            fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
                self.0.to_sql(to)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_i64().map(Self)
            }
        }
    )*};
}

row_ids!(
    /// A rowid of `session_rows`, the table of sessions. It is never reused.
    SessionId,
    /// A rowid of `steps`, which is never reused. A turn has the id of the step that opens it.
    StepId,
    /// A rowid of `originals`. It says nothing of age: a document keeps its id when it is rewritten.
    OriginalId
);

impl std::fmt::Display for OriginalId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// Stores an enum as the name that the views show. These impls are not part of the public API.
macro_rules! stored_by_name {
    ($($name:ty),*) => {$(
        #[doc(hidden)]
        impl ToSql for $name {
            fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
                <&str>::from(self).to_sql(to)
            }
        }

        #[doc(hidden)]
        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                Self::deserialize(StrDeserializer::<serde::de::value::Error>::new(value.as_str()?)).map_err(FromSqlError::other)
            }
        }
    )*};
}

stored_by_name!(WaitReason, Role, CallKind, CallStatus, Ending, Operation, ProblemKind, EventKind);

/// What a journal entry is about.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum EventKind {
    Session,
    Message,
    ToolCall,
    Usage,
    Turn,
    Attention,
    Alert,
    Forgotten,
}

impl ToSql for Digest {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.0.cast_signed().to_sql(to)
    }
}

impl FromSql for Digest {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(|bits| Self(bits.cast_unsigned()))
    }
}

impl ToSql for StoredKey {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(to)
    }
}

impl FromSql for StoredKey {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Digest::column_result(value).map(Self)
    }
}

pub(super) fn millis(at: impl Into<Option<Timestamp>>) -> Option<i64> {
    at.into().map(Timestamp::as_millisecond)
}

pub(super) fn time_in(row: &Row, column: usize) -> rusqlite::Result<Option<Timestamp>> {
    Ok(row.get::<_, Option<i64>>(column)?.and_then(|millis| Timestamp::from_millisecond(millis).ok()))
}

/// Reads a row that begins with `project, folder_name, cwd, repository`.
pub(super) fn place_in(row: &Row) -> rusqlite::Result<Place> {
    Ok(Place { project: row.get(0)?, folder_name: row.get(1)?, cwd: row.get(2)?, repository: row.get(3)? })
}

pub(super) fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub(super) fn path_in(row: &Row, column: usize) -> rusqlite::Result<PathBuf> {
    Ok(OsStr::from_bytes(row.get_ref(column)?.as_bytes()?).into())
}
