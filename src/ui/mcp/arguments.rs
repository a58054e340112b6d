//! What each tool takes. A model reads these comments with every request, so they are short.

use std::borrow::Cow;

use crate::app::{self, AgentName, By, Filter, Place, When};
use anyhow::anyhow;
use jiff::tz::TimeZone;
use rmcp::schemars::{self, JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use strum::VariantArray;

const DEFAULT_LIMIT: usize = 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    /// Words that must all be there; "double quotes" make a phrase.
    pub query: String,
    #[serde(flatten)]
    pub within: Within,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Grep {
    /// As for ripgrep.
    pub pattern: String,
    /// Take the pattern as exact text.
    #[serde(default)]
    pub fixed_strings: bool,
    #[serde(default)]
    pub ignore_case: bool,
    /// Lines around each match, up to 10.
    #[serde(default)]
    pub context: usize,
    #[serde(flatten)]
    pub within: Within,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ListSessions {
    /// A question or a few words about the session; other word forms and typos match too.
    pub query: Option<String>,
    /// Only those running now.
    #[serde(default)]
    pub active: bool,
    #[serde(flatten)]
    pub list: List,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Outline {
    /// An id, the start of one, or "last".
    pub session_id: String,
    /// Turns to skip.
    #[serde(default)]
    pub offset: usize,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Handover {
    /// An id, the start of one, or "last".
    pub session_id: String,
    /// In tokens. By default it fits in one reply.
    pub budget: Option<usize>,
    /// Characters to skip.
    #[serde(default)]
    pub offset: usize,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadSession {
    /// An id, the start of one, or "last".
    pub session_id: String,
    /// Begin shortly before this position.
    pub around: Option<usize>,
    #[serde(flatten)]
    pub paging: Paging,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadStep {
    pub session_id: String,
    pub position: u64,
    /// Characters to skip.
    #[serde(default)]
    pub offset: usize,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Usage {
    #[serde(default)]
    pub by: By,
    /// Such as Asia/Tokyo; the local one by default.
    pub timezone: Option<String>,
    #[serde(flatten)]
    pub list: List,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Within {
    /// Look only here.
    #[serde(rename = "in")]
    pub place: Option<Place>,
    /// Look only in this session.
    pub session_id: Option<String>,
    #[serde(flatten)]
    pub list: List,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct List {
    /// Such as claude or codex.
    agent: Option<String>,
    /// Its name, or its folder's absolute path.
    project: Option<String>,
    /// 12h, 2w, yesterday, monday or 2026-01-05.
    since: Option<String>,
    until: Option<String>,
    #[serde(flatten)]
    pub paging: Paging,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub(super) struct Paging {
    /// 20 by default.
    pub limit: Option<usize>,
    /// How many to skip.
    offset: Option<usize>,
}

impl Paging {
    pub fn limit(self) -> usize {
        self.limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LIMIT)
    }

    pub fn offset(self) -> usize {
        self.offset.unwrap_or(0)
    }
}

impl From<Paging> for app::Paging {
    fn from(paging: Paging) -> Self {
        Self { offset: paging.offset(), limit: Some(paging.limit()) }
    }
}

impl List {
    pub fn filter(&self, zone: TimeZone) -> anyhow::Result<Filter> {
        let when = |name: &str, text: &Option<String>| {
            text.as_deref().map(str::parse::<When>).transpose().map_err(|forms| anyhow!("{name}: {forms}"))
        };
        let times = (when("since", &self.since)?, when("until", &self.until)?);
        let agent = self.agent.as_deref().map(str::parse::<AgentName>).transpose()?;
        app::filter(agent.as_slice(), self.project.clone(), times, zone)
    }
}

impl Within {
    pub fn resolve(&self) -> anyhow::Result<app::Within> {
        Ok(app::Within {
            filter: self.list.filter(TimeZone::system())?,
            session: self.session_id.clone(),
            places: self.place.into_iter().collect(),
        })
    }
}

/// Describes the application's enums, which know nothing of MCP, as lists of strings.
macro_rules! string_schemas {
    ($($type:ident),+) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "enum": Self::VARIANTS })
            }
        }
    )+};
}

string_schemas!(By, Place);
