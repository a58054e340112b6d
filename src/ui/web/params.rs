//! What a page's address can say. All of a view is in its address.

use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::app::{self, AgentName, Filter, InvalidInput, SortKey, When};

/// For the lists: sessions, usage, waste and files.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ListParams {
    pub q: Option<String>,
    pub mode: Option<Mode>,
    /// Where exact text and regular expressions are looked for.
    pub scope: Option<Scope>,
    pub session: Option<String>,
    pub project: Option<String>,
    pub agent: Option<String>,
    pub person: Option<String>,
    pub machine: Option<String>,
    pub model: Option<String>,
    pub since: Option<Date>,
    pub until: Option<Date>,
    /// Usage and waste cover the last 30 days unless this or a date is given.
    pub period: Option<AllTime>,
    pub sort: Option<SortKey>,
    pub stack: Option<Stack>,
    pub measure: Option<Measure>,
    pub offset: Option<usize>,
    /// Add up all of a team's usage page at once. No link keeps it.
    #[serde(default, skip_serializing)]
    pub whole: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum Mode {
    #[default]
    Ranked,
    Exact,
    Regex,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Scope {
    /// Prompts and replies.
    Conversation,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum AllTime {
    All,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub(super) enum Stack {
    #[default]
    Project,
    Model,
    Agent,
    Person,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub(super) enum Measure {
    Cost,
    Tokens,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SessionParams {
    /// A position, whose page is shown and whose step is unfolded.
    pub at: Option<u64>,
    pub turn: Option<u64>,
    /// Shows the nearest failure on this side of `at` instead.
    pub failure: Option<Direction>,
    /// The words to mark in that step, a line each.
    pub mark: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reveal: bool,
    /// The script has the page as it was at this change, and wants only the turns that differ.
    pub after: Option<i64>,
    /// Sum up even a very long session.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub totals: bool,
    pub part: Option<Part>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Part {
    Body,
    Raw,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Direction {
    Next,
    Previous,
}

/// A field that a form left empty counts as absent.
pub(super) fn parse<T: DeserializeOwned>(query: &str) -> Result<T> {
    let pairs =
        Vec::from_iter(query.split('&').filter(|pair| !pair.split_once('=').is_none_or(|(_, value)| value.is_empty())));
    serde_urlencoded::from_str(&pairs.join("&")).map_err(|cause| {
        let wrong = pairs.iter().find(|pair| serde_urlencoded::from_str::<T>(pair).is_err());
        InvalidInput(format!("cannot read `{}`: {cause}", wrong.unwrap_or(&query))).into()
    })
}

impl ListParams {
    pub fn filter(&self) -> Result<Filter> {
        let agent = self.agent.as_deref().map(str::parse::<AgentName>).transpose();
        let agent = agent.map_err(|cause| InvalidInput(cause.to_string()))?;
        let days = (self.since.map(When::Day), self.until.map(When::Day));
        let filter = app::filter(agent.as_slice(), self.project.clone(), days, TimeZone::system())?;
        Ok(Filter { person: self.person.clone(), machine: self.machine.clone(), model: self.model.clone(), ..filter })
    }

    /// Only what narrows a list, for a link to another page.
    pub fn filters(&self) -> Self {
        let Self { project, agent, person, machine, model, since, until, .. } = self.clone();
        Self { project, agent, person, machine, model, since, until, ..Self::default() }
    }
}
