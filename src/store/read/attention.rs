//! The sessions that wait for their person, and the plan limits that agents last reported.

use jiff::{SignedDuration, Timestamp};

use crate::model::{PlanLimit, WaitReason};
use crate::store::columns::{millis, time_in};
use crate::store::write::CLOCK_TOLERANCE_MS;
use crate::store::{Cached, Result, SessionId, Store};

/// SQL for whether the wait `w` at the step `m` still holds.
///
/// A call waits until it has a result or its turn ends. A message waits until the conversation goes on, which
/// most commands do not show: Claude Code runs one by itself when it hits a limit.
///
/// A subagent's wait also ends when its parent begins a turn, or has the result of every subagent that was running.
pub(in crate::store) const IS_PENDING: &str = "(NOT (w.is_answered OR m.withdrawn OR m.inherited) AND iif(m.kind NOTNULL,
    m.status ISNULL AND NOT EXISTS (SELECT 1 FROM turns t WHERE t.session = m.session AND t.number >= coalesce(m.turn, 0)
        AND (t.number IS NOT m.turn OR t.ending <> 'idle')),
    NOT EXISTS (SELECT 1 FROM steps x WHERE x.session = m.session AND x.position > m.position
        AND (coalesce(x.role, '') NOT IN ('system', 'command')
            OR x.role = 'command' AND substr(x.text, 1, instr(x.text || ' ', ' ') - 1) IN ('/exit', '/quit', '/clear'))))
    AND NOT EXISTS (SELECT 1 FROM session_rows c CROSS JOIN steps p
        ON p.id = (SELECT id FROM turns WHERE session = c.parent ORDER BY number DESC LIMIT 1)
        WHERE c.id = m.session AND (p.at > w.at OR (
            SELECT min(x.status NOTNULL) AND max(x.result_at) >= w.at FROM steps x
            WHERE x.session = p.session AND x.position > p.position AND x.kind = 'agent' AND x.at <= w.at))))";

/// No agent records its exit, so a wait that is older than this is taken to be abandoned.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(4);

impl Store {
    /// Each session that waits now, with the reason. The longest wait comes first, but limits come last, since
    /// nobody can answer one.
    pub fn waiting_sessions(&self) -> Result<Vec<(SessionId, WaitReason)>> {
        let sql = format!(
            "SELECT w.session, w.reason, min(w.at) FROM waits w CROSS JOIN session_rows s ON s.id = w.session CROSS JOIN steps m ON m.id = w.step
             WHERE coalesce(s.active_at, s.written_at) BETWEEN ?1 AND ?2 + {CLOCK_TOLERANCE_MS} AND {IS_PENDING} GROUP BY w.session
             ORDER BY w.reason = 'limit', 3"
        );
        let now = Timestamp::now();
        self.run(|db| db.all(&sql, [millis(now - LONGEST_WAIT), millis(now)], |row| Ok((row.get(0)?, row.get(1)?))))
    }

    /// The latest report of each agent's limits. A window that it no longer names is left out.
    pub fn plan_limits(&self) -> Result<Vec<(String, PlanLimit)>> {
        let sql = "SELECT s.agent, nullif(l.name, ''), l.window_minutes, max(l.used_percent), l.resets_at, l.at
                   FROM plan_limits l CROSS JOIN session_rows s ON s.id = l.session
                   WHERE (l.name, l.at) IN (SELECT name, max(at) FROM plan_limits WHERE at <= ? GROUP BY name) GROUP BY 1, 2, 3";
        self.run(|db| {
            db.all(sql, [Timestamp::now().as_millisecond() + CLOCK_TOLERANCE_MS], |row| {
                let limit = PlanLimit {
                    name: row.get(1)?,
                    window_minutes: row.get(2)?,
                    used_percent: row.get(3)?,
                    resets_at: time_in(row, 4)?,
                    at: time_in(row, 5)?.unwrap_or_default(),
                };
                Ok((row.get(0)?, limit))
            })
        })
    }
}
