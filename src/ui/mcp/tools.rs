//! The tools. Each turns its arguments into a call on the view, and the answer into a reply.

use std::convert::identity;
use std::ops::ControlFlow;

use anyhow::anyhow;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::arguments;
use super::items::{FlatBody, FlatStep, FoundSession, OutlineTurn, SessionFacts};
use super::reply::{ENVELOPE_BYTES, Reply};
use crate::app::{
    self, Body, ModelTokens, Page, Pattern, Results, Search, SessionQuery, Step, Syntax, Totals, Turns, View, time_zone,
};

const SNIPPET_COLUMNS: usize = 300;
const MAX_CONTEXT: usize = 10;
const STEPS_BEFORE: usize = 3;
const MODELS_NAMED: usize = 20;
const MATCHES: usize = 5;

pub(super) struct Tools {
    pub view: View,
    pub reply_bytes: usize,
}

#[derive(Serialize)]
struct UsageSummary<'a> {
    timezone: Option<&'a str>,
    total: Totals,
    unpriced_models: &'a [ModelTokens],
}

impl Tools {
    pub fn search(&self, request: arguments::Search) -> anyhow::Result<Reply> {
        let (search, paging) = (Search::new(&request.query, request.within.resolve()?)?, request.within.list.paging);
        let reply = self
            .reply(paging.offset())
            .with_page(self.view.search(&search, SNIPPET_COLUMNS, paging.into())?, identity)?;
        let hint = "No step has all of these exact words. list_sessions with a query takes other word forms and typos, \
                    and grep also looks in tool output.";
        self.or_hint(reply, &request.within.list, hint)
    }

    pub fn grep(&self, request: arguments::Grep) -> anyhow::Result<Reply> {
        let syntax = Syntax { ignore_case: request.ignore_case, fixed: request.fixed_strings, whole_words: false };
        let (context, paging) = (request.context.min(MAX_CONTEXT), request.within.list.paging);
        let pattern = Pattern::new(&[request.pattern], syntax)?.with_context(context, context);
        let (mut reply, mut left) = (self.reply(paging.offset()), paging.limit());
        // The view is given no limit, because one more match shows that there is a next page.
        let from_offset = app::Paging::skipping(paging.offset());
        self.view.grep(&pattern, &request.within.resolve()?, from_offset, |mut found| {
            found.lines.iter_mut().for_each(|line| line.excerpt = line.excerpt.shortened(SNIPPET_COLUMNS));
            for line in found.matches(&pattern) {
                if left == 0 || !reply.add(&line)? {
                    reply.mark_incomplete();
                    return Ok(ControlFlow::Break(()));
                }
                left -= 1;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let hint =
            "No line matches. Try ignore_case, a shorter pattern, fixed_strings for punctuation, or fewer filters.";
        self.or_hint(reply, &request.within.list, hint)
    }

    pub fn list_sessions(&self, request: arguments::ListSessions) -> anyhow::Result<Reply> {
        let (filter, paging) = (request.list.filter(TimeZone::system())?, request.list.paging);
        let reply = self.reply(paging.offset());
        let Some(words) = &request.query else {
            let reply = reply.with_page(self.view.sessions(&filter, request.active, paging.into())?, identity)?;
            return self.or_hint(
                reply,
                &request.list,
                "No session passes these filters. Try fewer, or an earlier since.",
            );
        };
        let mut query = SessionQuery::new(words, filter)?;
        query.only_active = request.active;
        let paging =
            app::Paging { offset: paging.offset(), limit: paging.limit.filter(|&limit| limit > 0).or(Some(MATCHES)) };
        let reply = reply.with_page(self.view.top_sessions(&query, SNIPPET_COLUMNS, paging)?, FoundSession::from)?;
        self.or_hint(
            reply,
            &request.list,
            "No session has any of these words. Try other words, fewer filters, or grep for tool output.",
        )
    }

    pub fn outline(&self, request: arguments::Outline) -> anyhow::Result<Reply> {
        let transcript = self.view.transcript(&request.session_id, Results::Ends)?;
        let (turns, mut reply) = (transcript.outline(Turns::All)?, self.reply(request.offset));
        if request.offset == 0 {
            reply = reply.about(&SessionFacts::new(transcript.session(), &transcript.overview()?))?;
        }
        let bytes_each = self.reply_bytes / turns.len().max(1);
        let page = Page::of(&turns, app::Paging::skipping(request.offset));
        Ok(reply
            .with_page(page, |turn| OutlineTurn::new(turn, bytes_each))?
            .or_hint("This session has no turns; try read_session."))
    }

    pub fn handover(&self, request: arguments::Handover) -> anyhow::Result<Reply> {
        // A token is at most four bytes, and JSON's escapes add a few.
        let budget = request.budget.filter(|&budget| budget > 0).unwrap_or((self.reply_bytes - ENVELOPE_BYTES) * 2 / 9);
        let handover = self.view.transcript(&request.session_id, Results::Failures)?.handover(budget)?;
        Ok(self.reply(request.offset).with_text(&handover))
    }

    pub fn read_session(&self, request: arguments::ReadSession) -> anyhow::Result<Reply> {
        let (transcript, limit) = (self.view.transcript(&request.session_id, Results::Whole)?, request.paging.limit());
        // An offset overrides `around`, because the next page is requested with the same arguments and an offset.
        let offset = match (request.paging.offset(), request.around) {
            (0, Some(position)) => position.saturating_sub(STEPS_BEFORE.min(limit / 2) + 1),
            (offset, _) => offset,
        };
        let steps = transcript.page(app::Paging { offset, limit: Some(limit) });
        let reply =
            self.reply(offset).about(&transcript.with_totals()?)?.with_page(steps, |step| self.flatten(step))?;
        Ok(reply.or_hint("This session has no steps; grep with its session_id searches its files."))
    }

    pub fn read_step(&self, request: arguments::ReadStep) -> anyhow::Result<Reply> {
        let step = self.view.transcript(&request.session_id, Results::Whole)?.step(request.position)?;
        let text = match self.flatten(step).body {
            FlatBody::Message { role, text } => format!("[{role}]\n{text}"),
            FlatBody::Call { name, input, status, result } => {
                format!("[{name}]\n{}\n[{status}]\n{}", input.trim_end(), result.unwrap_or_default())
            }
        };
        Ok(self.reply(request.offset).with_text(&text))
    }

    pub fn usage(&self, request: arguments::Usage) -> anyhow::Result<Reply> {
        let zone =
            time_zone(request.timezone.as_deref().unwrap_or("local")).map_err(|forms| anyhow!("timezone: {forms}"))?;
        let (filter, paging) = (request.list.filter(zone.clone())?, request.list.paging);
        let mut report = self.view.usage(&app::UsageRequest { filter, by: vec![request.by], zone }, None)?;
        if report.is_chronological {
            report.rows.reverse();
        }
        report.unpriced_models.truncate(MODELS_NAMED);
        let summary = UsageSummary {
            timezone: report.timezone.as_deref(),
            total: report.total,
            unpriced_models: &report.unpriced_models,
        };
        let rows = Page::of(&report.rows, paging.into());
        let reply = self.reply(paging.offset()).about(&summary)?.with_page(rows, identity)?;
        self.or_hint(reply, &request.list, "No tokens are recorded for these filters. Try fewer, or an earlier since.")
    }

    fn reply(&self, offset: usize) -> Reply {
        Reply::new(self.reply_bytes, offset)
    }

    /// Gives an empty reply the hint, unless its project is to blame.
    fn or_hint(&self, reply: Reply, list: &arguments::List, hint: &str) -> anyhow::Result<Reply> {
        if !reply.is_empty() {
            return Ok(reply);
        }
        Ok(match self.view.projects_meant(&list.filter(TimeZone::UTC)?)? {
            Some(names) if names.is_empty() => reply.or_hint("No project has that name. usage by project lists them."),
            Some(names) => reply.or_hint(format!("No project has that name. Try {}.", names.join(" or "))),
            None => reply.or_hint(hint),
        })
    }

    fn flatten(&self, Step { position, at, withdrawn, body, .. }: Step) -> FlatStep {
        let body = match body {
            Body::Message(message) => FlatBody::Message { role: message.role, text: message.text },
            Body::ToolCall(call) => {
                let input = self.view.readable_input(&call);
                FlatBody::Call { name: call.name, input, status: call.status, result: call.result }
            }
        };
        FlatStep { position, at, withdrawn, body }
    }
}
