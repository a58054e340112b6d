//! Gathers a status line. It runs at every prompt, so it never syncs, waits for a lock or fails.

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{App, Filter, View, When};
use crate::agents::ClaudeStatus;
use crate::model::WaitReason;
use crate::model::secrets::Secrets;
use crate::query::usage::limits::{self, AgentLimit};
use crate::query::usage::{Ledger, Totals, total};
use crate::store::{SessionId, Store};

/// Whatever could not be found out is `None` or empty.
#[derive(Default, Serialize)]
pub(crate) struct StatusLine {
    pub model: Option<String>,
    pub context_percent: Option<f64>,
    pub session_cost_usd: Option<f64>,
    /// All agents since local midnight.
    pub today: Option<Totals>,
    /// Those whose window has not ended.
    pub limits: Vec<AgentLimit>,
    /// The other sessions that need their person.
    pub waiting: Vec<WaitingSession>,
    /// Without a daemon, the archive is only as new as the last sync.
    pub is_watching: bool,
}

#[derive(Serialize)]
pub(crate) struct WaitingSession {
    pub session_id: String,
    pub agent: String,
    pub project: Option<String>,
    pub reason: WaitReason,
}

impl App {
    /// `input` is what Claude Code hands to a status line, if it is the caller. Its limits are saved.
    pub fn status_line(&self, input: &str) -> StatusLine {
        let (now, archive) = (Timestamp::now(), &self.config.database);
        let claude = ClaudeStatus::parse(input, now);
        limits::save(archive, &claude);
        let mut line = StatusLine {
            model: claude.model,
            context_percent: claude.context_percent,
            session_cost_usd: claude.cost_usd,
            limits: limits::of_claude(archive),
            is_watching: self.has_daemon(),
            ..StatusLine::default()
        };
        if let Err(error) = self.add_from_archive(&mut line, claude.session_id.as_deref()) {
            tracing::debug!("{error:#}");
        }
        line.limits.retain(|it| !it.limit.has_reset(now));
        line
    }

    fn add_from_archive(&self, line: &mut StatusLine, session_id: Option<&str>) -> Result<()> {
        let store = Store::read_without_waiting(&self.config.database)?;
        let session = session_id.map(|id| store.session_named("claude", id)).transpose()?.flatten().map(|it| it.row);
        line.waiting = waiting(&store, session)?;
        line.limits.extend(limits::in_transcripts(&store)?);

        let today = super::filter(&[], None, (Some(When::DaysAgo(0)), Some(When::DaysAgo(0))), TimeZone::system())?;
        let totals = |ledger: &mut Ledger| {
            let of_session = session.map(|row| total(ledger, &Filter::default(), Some(row))).transpose()?;
            Ok((total(ledger, &today, None)?, of_session))
        };
        let (today, of_session) = View::new(store, None, self, Secrets::Revealed, Vec::new()).with_sums(totals)?;
        line.today = Some(today);
        // Claude Code counts requests that it does not log, and the archive counts earlier runs of the session.
        let costs = line.session_cost_usd.into_iter().chain(of_session.and_then(|totals| totals.cost_usd));
        line.session_cost_usd = costs.reduce(f64::max);
        Ok(())
    }
}

/// A subagent's wait is shown as that of the session in which its person sits.
fn waiting(store: &Store, own: Option<SessionId>) -> Result<Vec<WaitingSession>> {
    let (mut waiting, mut seen) = (Vec::new(), Vec::from_iter(own));
    for (row, reason) in store.waiting_sessions()? {
        let root = store.lineage(row, None)?.pop().unwrap_or(row);
        if !seen.contains(&root)
            && let Some(session) = store.session(root)?.filter(|session| session.on_disk)
        {
            seen.push(root);
            let project = session.project.map(|name| Secrets::Masked.name(&name).into_owned());
            waiting.push(WaitingSession { session_id: session.id, agent: session.agent, project, reason });
        }
    }
    Ok(waiting)
}
