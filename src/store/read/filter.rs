//! The filters that all lists share.

use jiff::Timestamp;
use rusqlite::types::Value;

/// Narrows a list. The default lets everything through.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// Any of these agents.
    pub agents: Vec<String>,
    /// A project's name, or a folder that the working directory lies in.
    pub project: Option<String>,
    /// At or after this time. A session goes by its last activity.
    pub since: Option<Timestamp>,
    /// Before this time.
    pub until: Option<Timestamp>,
    /// At most this many.
    pub limit: Option<usize>,
}

/// SQL for a `WHERE`, and the values of its `?`s in order.
pub(in crate::store) struct Condition {
    pub sql: String,
    pub values: Vec<Value>,
}

impl Filter {
    /// The condition on `threads s` and on the column `time`. The limit is the caller's to apply.
    pub(in crate::store) fn condition(&self, time: &str) -> Condition {
        let (mut terms, mut values) = (vec!["s.visible".to_owned()], Vec::new());
        if !self.agents.is_empty() {
            terms.push(format!("s.agent IN ({})", vec!["?"; self.agents.len()].join(", ")));
            values.extend(self.agents.iter().cloned().map(Value::from));
        }
        if let Some(project) = &self.project {
            terms.push("(s.project = ? OR instr(s.cwd || '/', ?) = 1)".to_owned());
            let folder = Some(project)
                .filter(|project| project.contains('/'))
                .map(|folder| format!("{}/", folder.trim_end_matches('/')));
            values.extend([project.clone().into(), folder.into()]);
        }
        for (bound, comparison) in [(self.since, ">="), (self.until, "<")] {
            if let Some(bound) = bound {
                terms.push(format!("{time} {comparison} ?"));
                values.push(bound.as_millisecond().into());
            }
        }
        Condition { sql: terms.join(" AND "), values }
    }

    /// The limit as SQLite takes it, where a negative one is none.
    pub(in crate::store) fn sql_limit(&self) -> i64 {
        self.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1)
    }
}
