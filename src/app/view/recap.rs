//! What was done in a period.

use std::io::{self, Write};

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::View;
use crate::export::markdown;
use crate::query::recap::{self, recap, start_of_period};
use crate::query::usage::{By, Request};
use crate::store::Filter;

#[derive(Serialize)]
pub(crate) struct Recap(recap::Recap);

impl View {
    /// A filter with no start covers the seven days before its end. Its limit keeps the latest sessions.
    pub fn recap(&self, filter: &Filter) -> Result<Recap> {
        if let Some(team) = &self.team {
            let period = Filter { since: Some(start_of_period(filter)), ..filter.clone() };
            let local = self.load_period(team, &period)?;
            let costs = team.sums(&Request { filter: period, by: vec![By::Session], zone: TimeZone::UTC })?;
            return Ok(Recap(self.masked(recap(&self.store, &mut self.server_ledger(costs), &local)?)));
        }
        Ok(Recap(self.masked(self.with_ledger(|ledger| Ok(recap(&self.store, ledger, filter)?))?)))
    }
}

impl Recap {
    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        markdown::recap::write(&self.0, out)
    }
}
