//! The filters that all lists share.

use std::time::SystemTime;

use jiff::Timestamp;
use rusqlite::types::Value;

use crate::store::SessionId;

/// Narrows a list. The default lets everything through.
///
/// ```
/// let filter = wakelog::Filter::default().agent("claude").agent("codex").project("shop").limit(10);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Filter {
    pub(crate) agents: Vec<String>,
    pub(crate) project: Option<String>,
    pub(crate) machine: Option<String>,
    /// Only a server applies this.
    pub(crate) person: Option<String>,
    /// Only the sessions that used this model.
    pub(crate) model: Option<String>,
    /// A project's name matches in upper or lower case.
    pub(crate) any_case: bool,
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
    pub(crate) limit: Option<usize>,
    /// Only these sessions.
    pub(crate) sessions: Option<Vec<SessionId>>,
}

/// SQL for a session that ran in or below a folder, or in a worktree of a repository there. Both values are `folder/`.
const IN_FOLDER: &str =
    r"instr(replace(s.cwd, '\', '/') || '/', ?) = 1 OR instr(replace(s.repository, '\', '/') || '/', ?) = 1";

/// SQL for a session whose repository has a name, although its project may have another. Both values are `/name/`.
const HAS_NAME: &str = r"substr('/' || replace(s.repository, '\', '/') || '/', -length(?)) = ?";

/// SQL for a `WHERE`, and the values of its `?`s in order.
pub(in crate::store) struct Condition {
    pub sql: String,
    pub values: Vec<Value>,
}

impl Filter {
    /// Only this agent, and any that were named before.
    pub fn agent(mut self, agent: impl Into<String>) -> Self {
        self.agents.push(agent.into());
        self
    }

    /// Only the project of this name, or the sessions that ran in or below this absolute path.
    ///
    /// The name of a session's own folder or repository matches too, and a path covers its repositories' worktrees.
    pub fn project(self, project: impl Into<String>) -> Self {
        Self { project: Some(project.into()), ..self }
    }

    /// At or after this time. For a session, the time of its last activity is compared.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(nearest(time)), ..self }
    }

    /// Before this time.
    pub fn until(self, time: SystemTime) -> Self {
        Self { until: Some(nearest(time)), ..self }
    }

    /// At most this many.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Whether a response is within the period, and of the model.
    pub(crate) fn counts(&self, response: &crate::store::Response) -> bool {
        self.covers(response.at) && (self.model.is_none() || self.model.as_deref() == response.model.as_deref())
    }

    /// Whether a time lies in the period. An unknown time lies only in one without bounds.
    pub(crate) fn covers(&self, at: Option<Timestamp>) -> bool {
        self.since.is_none_or(|since| at >= Some(since))
            && self.until.is_none_or(|until| at.is_some_and(|at| at < until))
    }

    /// The SQL condition on `session_rows s` and the expression `time`. The caller applies the limit.
    pub(in crate::store) fn condition(&self, time: &str) -> Condition {
        let (mut terms, mut values) = (vec!["s.visible".to_owned()], Vec::new());
        if !self.agents.is_empty() {
            terms.push(format!("s.agent IN ({})", vec!["?"; self.agents.len()].join(", ")));
            values.extend(self.agents.iter().cloned().map(Value::from));
        }
        if let Some(project) = &self.project {
            let path = project.replace('\\', "/");
            let collation = if self.any_case { "COLLATE NOCASE" } else { "" };
            let (term, value) = match path.contains('/') {
                true => (IN_FOLDER.to_owned(), format!("{}/", path.trim_end_matches('/'))),
                false => (format!("{HAS_NAME} {collation}"), format!("/{path}/")),
            };
            terms.push(format!("(? {collation} IN (s.project, s.folder_name) OR {term})"));
            values.push(project.clone().into());
            values.extend([value.clone().into(), value.into()]);
        }
        if let Some(sessions) = &self.sessions {
            let rows: Vec<_> = sessions.iter().map(|session| session.0.to_string()).collect();
            terms.push("s.id IN (SELECT value FROM json_each(?))".to_owned());
            values.push(format!("[{}]", rows.join(",")).into());
        }
        for (bound, comparison) in [(self.since, ">="), (self.until, "<")] {
            if let Some(bound) = bound {
                terms.push(format!("{time} {comparison} ?"));
                values.push(bound.as_millisecond().into());
            }
        }
        let used_model = "EXISTS (SELECT 1 FROM responses WHERE session = s.id AND model = ? AND NOT inherited)";
        for (term, value) in [("s.machine_name = ?", &self.machine), (used_model, &self.model)] {
            if let Some(value) = value {
                terms.push(term.to_owned());
                values.push(value.clone().into());
            }
        }
        Condition { sql: terms.join(" AND "), values }
    }

    /// The value for `LIMIT`, where -1 means no limit.
    pub(in crate::store) fn sql_limit(&self) -> i64 {
        self.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1)
    }
}

fn nearest(time: SystemTime) -> Timestamp {
    time.try_into().unwrap_or(if time < SystemTime::UNIX_EPOCH { Timestamp::MIN } else { Timestamp::MAX })
}
