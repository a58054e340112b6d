//! Sorts errors into kinds, from which each interface picks its exit code or status.

use super::settings;
use crate::query::usage::BadPriceTable;
use crate::store;
use crate::sys::lock::AlreadyRunning;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    /// A mistake in the request or the settings.
    InvalidInput,
    /// No such archive or session.
    NotFound,
    /// An id prefix that fits several sessions.
    Ambiguous,
    /// Another process holds the lock of the daemon, a consumer or a monitor.
    AlreadyRunning,
    /// Another process held the archive for too long. Trying again may work.
    Busy,
    Damaged,
    Other,
}

impl ErrorKind {
    pub fn of(error: &anyhow::Error) -> Self {
        if error.is::<InvalidInput>() || error.is::<settings::Error>() || error.is::<BadPriceTable>() {
            return Self::InvalidInput;
        }
        if error.is::<AlreadyRunning>() {
            return Self::AlreadyRunning;
        }
        match error.downcast_ref::<store::Error>() {
            Some(error) if error.is_not_found() => Self::NotFound,
            Some(error) if error.is_ambiguous() => Self::Ambiguous,
            Some(error) if error.is_older_daemon() => Self::AlreadyRunning,
            Some(error) if error.is_busy() => Self::Busy,
            Some(error) if error.is_damage() => Self::Damaged,
            _ => Self::Other,
        }
    }
}

/// A mistake in a request that an argument parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct InvalidInput(pub String);

impl From<anyhow::Error> for InvalidInput {
    fn from(error: anyhow::Error) -> Self {
        Self(format!("{error:#}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;

    #[test]
    fn an_error_keeps_its_kind_under_added_context() {
        let folder = tempfile::tempdir().unwrap();
        let kind = |error: store::Error| ErrorKind::of(&anyhow::Error::from(error).context("while testing"));
        let path = folder.path().join("db");
        assert_eq!(kind(Store::create(&path).unwrap().find_session("absent").unwrap_err()), ErrorKind::NotFound);

        let mut bytes = std::fs::read(&path).unwrap();
        bytes[100..].fill(0xff);
        std::fs::write(&path, bytes).unwrap();
        let read = Store::open(&path).and_then(|store| store.find_session("any"));
        assert_eq!(kind(read.unwrap_err()), ErrorKind::Damaged);
    }
}
