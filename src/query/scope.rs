//! Where `search` and `grep` look, and where they found something.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::input::values_of;
use crate::model::secrets::Secrets;
use crate::model::{Role, serialize_time};
use crate::store::{Filter, Passage, Session, SessionId};

#[derive(Clone, Copy, Debug, PartialEq, Display, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Place {
    Prompt,
    Reply,
    Thinking,
    System,
    Input,
    Result,
}

impl Place {
    /// The place of a step's text. A tool call has no role.
    pub(super) fn of(role: Option<Role>) -> Self {
        match role {
            Some(Role::User | Role::Command | Role::Task | Role::Answer) => Self::Prompt,
            Some(Role::Assistant) => Self::Reply,
            Some(Role::Thinking) => Self::Thinking,
            Some(Role::System) => Self::System,
            None => Self::Input,
        }
    }

    /// Boosts prompts and replies in a ranking. It would otherwise favour short texts, which are mostly commands.
    pub(super) fn weight(self) -> f64 {
        match self {
            Self::Prompt => 1.5,
            Self::Reply => 1.25,
            _ => 1.0,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Scope {
    /// The filter's times apply to steps. The caller applies its limit.
    pub filter: Filter,
    /// Restricts the search to this session, including its inherited steps.
    pub session: Option<SessionId>,
    /// The places to search, or empty for all.
    pub places: Vec<Place>,
    /// Text is masked before matching. Otherwise a secret could be guessed one character at a time.
    pub secrets: Secrets,
}

impl Scope {
    pub(super) fn includes(&self, place: Place) -> bool {
        self.places.is_empty() || self.places.contains(&place)
    }
}

/// A step's prose, or its input decoded.
pub(super) fn searchable_text(passage: &Passage, secrets: Secrets) -> Cow<'_, str> {
    let text = passage.text.as_deref().unwrap_or_default();
    match passage.role {
        Some(_) => secrets.text(text),
        None => values_of(&secrets.json(text)).into(),
    }
}

/// The session and step in which a match was found.
#[derive(Serialize)]
pub(crate) struct Location {
    pub session_id: String,
    /// `None` for output whose call is unknown.
    pub position: Option<u64>,
    #[serde(serialize_with = "serialize_time")]
    pub at: Option<Timestamp>,
    #[serde(rename = "in")]
    pub place: Place,
    pub role: Option<Role>,
    #[serde(rename = "name")]
    pub tool: Option<String>,
    pub withdrawn: bool,
    pub agent: String,
    pub project: Option<String>,
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
}

impl Location {
    /// A location in a session, without a step.
    pub(super) fn within(session: Session, place: Place) -> Self {
        let Session { id: session_id, agent, project, title, person, .. } = session;
        let (position, at, role, tool) = (None, None, None, None);
        Self { session_id, position, at, place, role, tool, withdrawn: false, agent, project, title, person }
    }

    pub(super) fn at(self, passage: &Passage) -> Self {
        let &Passage { position, at, role, withdrawn, .. } = passage;
        Self { position, at, role, withdrawn, tool: passage.tool.clone(), ..self }
    }
}
