//! What was done in a period.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::View;
use crate::export::markdown;
use crate::query::recap::{self, recap};
use crate::store::Filter;

#[derive(Serialize)]
pub(crate) struct Recap(recap::Recap);

impl View {
    /// A filter with no start covers the seven days before its end. Its limit keeps the latest sessions.
    pub fn recap(&self, filter: &Filter) -> Result<Recap> {
        Ok(Recap(self.masked(self.with_ledger(|ledger| Ok(recap(&self.store, ledger, filter)?))?)))
    }
}

impl Recap {
    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        markdown::recap::write(&self.0, out)
    }
}
