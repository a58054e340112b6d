//! Finds the entries of the journal that are feed events, without reading their content.

use std::fmt;

use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Row, params_from_iter};
use serde::{Deserialize, Serialize};

use super::Consumer;
use super::history::{HAPPENED_AT, happened_after};
use crate::model::{Digest, StoredKey};
use crate::store::columns::{EventKind, time_in};
use crate::store::{Cached, Filter, Result, SessionId, Store};

/// Which events a reader wants. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Selection {
    pub kinds: Vec<EventKind>,
    pub agents: Vec<String>,
    pub project: Option<String>,
    pub any_case: bool,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Selection {
    pub fn new(kinds: Vec<EventKind>, filter: Filter) -> Self {
        let Filter { agents, project, any_case, since, until, .. } = filter;
        Self { kinds, agents, project, any_case, since, until }
    }
}

/// An event's id, which is the same in every revision. Consumers store ids, so their derivation must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EventId(pub(super) Digest);

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        StoredKey(self.0).fmt(f)
    }
}

/// An event without its content.
pub(crate) struct JournalEntry {
    pub seq: i64,
    pub id: EventId,
    pub session_id: String,
    pub(super) kind: EventKind,
    pub(super) revision: i64,
    pub(super) agent: String,
    pub(super) project: Option<String>,
    pub(super) at: Option<Timestamp>,
    pub(super) session: Option<SessionId>,
    pub(super) subject: Option<i64>,
}

/// SQL that selects the steps `x` of the turn `t`, whose prompt is `m`.
pub(super) const STEPS_OF_TURN: &str = "steps x WHERE x.session = t.session AND x.position BETWEEN m.position AND coalesce(
    (SELECT p.position - 1 FROM turns n JOIN steps p ON p.id = n.id WHERE n.session = t.session AND n.number = t.number + 1), 1 << 62)";

/// SQL for every current event, with the columns of `session_rows` that a filter reads.
///
/// A reopened turn is left out, because it gets a new event when it finishes. `content_seq` is the seq at which
/// the content was stored, which for a turn may be long before it finished.
fn current_events() -> String {
    let of_turn = |column| format!("(SELECT max(x.{column}) FROM {STEPS_OF_TURN} AND x.role IS NOT 'system')");
    format!(
        "SELECT j.seq, j.kind, j.session, j.subject, coalesce(m.key, r.key) AS key,
            1 AS visible, h.native_id, h.project, h.folder_name, h.cwd, h.repository, h.updated_at, h.written_at, h.last_original,
            coalesce(h.public_id, j.body ->> 'session_id', '') AS public_id,
            coalesce(h.agent, j.body ->> 'agent', '') AS agent,
            coalesce(t.revision, w.revision, m.revision, r.revision, iif(j.body IS NULL, h.revision, j.body ->> 'revision'), 1) AS revision,
            CASE j.kind WHEN 'turn' THEN {} WHEN 'session' THEN h.updated_at
                WHEN 'attention' THEN w.at ELSE coalesce(m.result_at, m.at, r.at, j.body ->> 'at') END AS at,
            iif(j.kind = 'turn', coalesce({}, j.seq), j.seq) AS content_seq
         FROM journal j
         LEFT JOIN session_rows h ON h.id = j.session
         LEFT JOIN steps m ON m.id = iif(j.kind IN ('message', 'tool_call', 'turn', 'attention'), j.subject, NULL)
         LEFT JOIN waits w ON w.step = iif(j.kind = 'attention', j.subject, NULL)
         LEFT JOIN turns t ON t.id = iif(j.kind = 'turn', j.subject, NULL)
         LEFT JOIN responses r ON r.id = iif(j.kind = 'usage', j.subject, NULL)
         WHERE j.body IS NOT NULL OR j.seq = CASE j.kind WHEN 'session' THEN h.event WHEN 'usage' THEN r.event
            WHEN 'attention' THEN iif(m.inherited, NULL, w.event)
            WHEN 'turn' THEN iif(t.ending IS NULL OR m.withdrawn, NULL, t.event) ELSE m.event END",
        of_turn("at"),
        of_turn("event"),
    )
}

impl JournalEntry {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let (seq, kind, session_id): (i64, EventKind, String) = (row.get(0)?, row.get(1)?, row.get(2)?);
        let name = <&str>::from(kind);
        let id = match (kind, row.get::<_, Option<Digest>>(3)?) {
            (EventKind::Message | EventKind::ToolCall, Some(key)) => key,
            (_, Some(key)) => key.and(name),
            (EventKind::Session, None) => Digest::of(&session_id).and(name),
            (_, None) => Digest::of(&session_id).and(name).and_number(seq),
        };
        Ok(Self {
            seq,
            id: EventId(id),
            session_id,
            kind,
            revision: row.get(4)?,
            agent: row.get(5)?,
            project: row.get(6)?,
            at: time_in(row, 7)?,
            session: row.get(8)?,
            subject: row.get(9)?,
        })
    }
}

impl Store {
    /// The first `limit` events after a seq, except those that `consumer` has marked as seen.
    pub fn entries(
        &self,
        after: i64,
        selection: &Selection,
        consumer: Option<&Consumer>,
        limit: usize,
    ) -> Result<Vec<JournalEntry>> {
        let (mut terms, mut values) = (vec!["s.seq > ?".to_owned()], vec![Value::from(after)]);
        let Selection { kinds, agents, project, any_case, since, until } = selection.clone();
        if !kinds.is_empty() {
            terms.push(format!("s.kind IN ({})", vec!["?"; kinds.len()].join(", ")));
            values.extend(kinds.iter().map(|kind| kind.to_string().into()));
        }
        if let Some(Consumer { name, since: Some(added_at), .. }) = consumer {
            terms.push("NOT EXISTS (SELECT 1 FROM journal WHERE seq = s.content_seq AND imported)".to_owned());
            terms.push(happened_after(*added_at));
            values.push(name.clone().into());
        }
        let general = Filter { agents, since, until, ..Filter::default() }.condition(HAPPENED_AT);
        // `forgotten` events pass any project filter, because the session's project was deleted with it.
        let project = Filter { project, any_case, ..Filter::default() }.condition(HAPPENED_AT);
        terms.extend([general.sql, format!("(s.kind = 'forgotten' OR {})", project.sql)]);
        values.extend(general.values.into_iter().chain(project.values));
        if let Some(consumer) = consumer {
            terms.push(
                "NOT EXISTS (SELECT 1 FROM marks k WHERE k.consumer = ? AND k.session_id IN (s.public_id, s.native_id)
                    AND iif(k.seq > 0, s.content_seq <= k.seq AND coalesce(s.at <= k.at, 1), s.at <= k.at))"
                    .to_owned(),
            );
            values.push(consumer.name.clone().into());
        }
        values.push(i64::try_from(limit).unwrap_or(i64::MAX).into());
        let sql = format!(
            "SELECT seq, kind, public_id, key, revision, agent, project, at, session, subject
             FROM ({}) s WHERE {} ORDER BY s.seq LIMIT ?",
            current_events(),
            terms.join(" AND ")
        );
        self.run(|db| db.all(&sql, params_from_iter(values), JournalEntry::from_row))
    }
}
