//! The tools. Each turns its arguments into a call on the view, and the answer into a reply.

use std::convert::identity;
use std::ops::ControlFlow;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::arguments::{self, given};
use super::reply::Reply;
use crate::app::{self, Body, ModelTokens, Page, Pattern, Results, Search, Step, Syntax, Totals, View, time_zone};
use crate::model::{CallStatus, Role, serialize_time};

const SNIPPET_COLUMNS: usize = 300;
const MAX_CONTEXT: usize = 10;
const STEPS_BEFORE: usize = 3;
const MODELS_NAMED: usize = 20;

pub(super) struct Tools {
    pub view: View,
}

/// A step with its input as text, which can be cut to length, unlike JSON of any shape.
#[derive(Serialize)]
struct FlatStep {
    position: u64,
    #[serde(serialize_with = "serialize_time")]
    at: Option<Timestamp>,
    withdrawn: bool,
    #[serde(flatten)]
    body: FlatBody,
}

#[derive(Serialize)]
#[serde(untagged)]
enum FlatBody {
    Message { role: Role, text: String },
    Call { name: String, input: String, status: CallStatus, result: Option<String> },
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
        Reply::new(paging.offset()).with_page(self.view.search(&search, SNIPPET_COLUMNS, paging.into())?, identity)
    }

    pub fn grep(&self, request: arguments::Grep) -> anyhow::Result<Reply> {
        let syntax = Syntax { ignore_case: request.ignore_case, fixed: request.fixed_strings, whole_words: false };
        let (context, paging) = (request.context.min(MAX_CONTEXT), request.within.list.paging);
        let pattern = Pattern::new(&[request.pattern], syntax)?.with_context(context, context);
        let (mut reply, mut left) = (Reply::new(paging.offset()), paging.limit());
        // The view is given no limit, because one more match shows that there is a next page.
        let from_offset = app::Paging { limit: None, ..paging.into() };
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
        Ok(reply)
    }

    pub fn list_sessions(&self, request: arguments::ListSessions) -> anyhow::Result<Reply> {
        let (filter, paging) = (request.list.filter(TimeZone::system())?, request.list.paging);
        Reply::new(paging.offset()).with_page(self.view.sessions(&filter, request.active, paging.into())?, identity)
    }

    pub fn read_session(&self, request: arguments::ReadSession) -> anyhow::Result<Reply> {
        let (transcript, limit) = (self.view.transcript(&request.session_id, Results::Whole)?, request.paging.limit());
        // An offset overrides `around`, because the next page is requested with the same arguments and an offset.
        let offset = match (request.paging.offset(), request.around) {
            (0, Some(position)) => position.saturating_sub(STEPS_BEFORE.min(limit / 2) + 1),
            (offset, _) => offset,
        };
        let steps = transcript.page(app::Paging { offset, limit: Some(limit) });
        Reply::new(offset).about(&transcript.with_totals()?)?.with_page(steps, |step| self.flatten(step))
    }

    pub fn read_step(&self, request: arguments::ReadStep) -> anyhow::Result<Reply> {
        let transcript = self.view.transcript(&request.session_id, Results::Whole)?;
        let step = transcript.steps(request.position..=request.position).next();
        let step =
            step.with_context(|| format!("this session's positions run from 1 to {}", transcript.last_position))??;
        let text = match self.flatten(step).body {
            FlatBody::Message { role, text } => format!("[{role}]\n{text}"),
            FlatBody::Call { name, input, status, result } => {
                format!("[{name}]\n{}\n[{status}]\n{}", input.trim_end(), result.unwrap_or_default())
            }
        };
        Ok(Reply::new(request.offset).with_text(&text))
    }

    pub fn usage(&self, request: arguments::Usage) -> anyhow::Result<Reply> {
        let zone =
            time_zone(given(&request.timezone).unwrap_or("local")).map_err(|forms| anyhow!("timezone: {forms}"))?;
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
        let rows = Page::new(report.rows.iter().skip(paging.offset()).map(Ok), paging.into());
        Reply::new(paging.offset()).about(&summary)?.with_page(rows, identity)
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
