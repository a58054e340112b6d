//! Each tool: arguments in, a page out.

use std::ops::ControlFlow;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::arguments::{self, Paging, Within, given};
use super::page::Page;
use crate::model::secrets::Secrets;
use crate::model::{CallStatus, Role, serialize_time};
use crate::query::Outputs;
use crate::query::grep::{Pattern, Syntax, grep};
use crate::query::search::{Terms, check_places, search};
use crate::query::usage::UsageSettings;
use crate::query::usage::{Totals, Unpriced, report};
use crate::query::{Scope, readable_input, time_zone};
use crate::store::{Body, Step, Store};

const SNIPPET_COLUMNS: usize = 300;
const MOST_CONTEXT: usize = 10;
const STEPS_BEFORE: usize = 3;
const MODELS_NAMED: usize = 20;

pub(super) struct Tools<'a> {
    pub store: Store,
    pub usage: &'a UsageSettings,
    pub secrets: Secrets,
}

/// A step as flat text, which can be cut, unlike an input of any shape.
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
    unpriced_models: &'a [Unpriced],
}

impl Tools<'_> {
    pub fn search(&self, asked: arguments::Search) -> anyhow::Result<Page> {
        let (terms, scope) = (Terms::parse(&asked.query)?, self.scope(&asked.within)?);
        check_places(&scope.places)?;
        let paging = asked.within.list.paging;
        self.page(paging).filled(search(&self.store, &terms, &scope, SNIPPET_COLUMNS)?.skip(paging.offset()))
    }

    pub fn grep(&self, asked: arguments::Grep) -> anyhow::Result<Page> {
        let syntax = Syntax { ignore_case: asked.ignore_case, fixed: asked.fixed_strings, whole_words: false };
        let (context, paging) = (asked.context.min(MOST_CONTEXT), asked.within.list.paging);
        let pattern = Pattern::new(&[asked.pattern], syntax)?.with_context(context, context);
        let (mut page, mut to_skip) = (self.page(paging), paging.offset());
        grep(&self.store, &pattern, &self.scope(&asked.within)?, |mut found| {
            found.lines.iter_mut().for_each(|line| line.excerpt = line.excerpt.shortened(SNIPPET_COLUMNS));
            for line in found.matches(&pattern) {
                if to_skip > 0 {
                    to_skip -= 1;
                } else if !page.add(&line)? {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(page)
    }

    pub fn list_sessions(&self, asked: arguments::ListSessions) -> anyhow::Result<Page> {
        let (mut filter, paging) = (asked.list.filter(TimeZone::system())?, asked.list.paging);
        filter.limit = Some(paging.offset().saturating_add(paging.limit()).saturating_add(1));
        let sessions = self.store.sessions_with_activity(&filter, asked.active)?;
        let sessions = sessions.into_iter().skip(paging.offset());
        self.page(paging).filled(sessions.map(|(session, activity)| self.store.with_totals(session, activity)))
    }

    pub fn read_session(&self, asked: arguments::ReadSession) -> anyhow::Result<Page> {
        let (session, limit) = (self.store.find_session(&asked.session_id)?, asked.paging.limit());
        // A next page is asked for with the same arguments and an offset, which therefore wins.
        let offset = match (asked.paging.offset(), asked.around) {
            (0, Some(position)) => position.saturating_sub(STEPS_BEFORE.min(limit / 2) + 1),
            (offset, _) => offset,
        };
        let steps = self.store.steps(&session, (offset as u64).saturating_add(1)..=u64::MAX);
        let mut outputs = Outputs::of(&self.store, &session)?;
        let page = Page::new(offset, limit, self.secrets).about(&self.store.with_totals(session, None)?)?;
        page.filled(steps.map(|step| self.flatten(step?, &mut outputs)))
    }

    pub fn read_step(&self, asked: arguments::ReadStep) -> anyhow::Result<Page> {
        let session = self.store.find_session(&asked.session_id)?;
        let last = self.store.last_position(session.row)?;
        let step = self.store.steps(&session, asked.position..=asked.position).next();
        let step = step.with_context(|| format!("this session's positions run from 1 to {last}"))??;
        let text = match self.flatten(step, &mut Outputs::of(&self.store, &session)?)?.body {
            FlatBody::Message { role, text } => format!("[{role}]\n{text}"),
            FlatBody::Call { name, input, status, result } => {
                format!("[{name}]\n{}\n[{status}]\n{}", input.trim_end(), result.unwrap_or_default())
            }
        };
        Ok(Page::new(asked.offset, 1, self.secrets).with_text(&text))
    }

    pub fn usage(&self, asked: arguments::Usage) -> anyhow::Result<Page> {
        let zone =
            time_zone(given(&asked.timezone).unwrap_or("local")).map_err(|forms| anyhow!("timezone: {forms}"))?;
        let (filter, paging) = (asked.list.filter(zone.clone())?, asked.list.paging);
        let mut report = report(&self.store, &filter, asked.by, &zone, self.usage)?;
        if asked.by.is_time() {
            report.rows.reverse();
        }
        report.unpriced_models.truncate(MODELS_NAMED);
        let summary = UsageSummary {
            timezone: report.timezone.as_deref(),
            total: report.total,
            unpriced_models: &report.unpriced_models,
        };
        self.page(paging).about(&summary)?.filled(report.rows.iter().skip(paging.offset()).map(anyhow::Ok))
    }

    fn page(&self, paging: Paging) -> Page {
        Page::new(paging.offset(), paging.limit(), self.secrets)
    }

    fn scope(&self, Within { place, session_id, list }: &Within) -> anyhow::Result<Scope> {
        let session = given(session_id).map(|id| self.store.find_session(id)).transpose()?;
        Ok(Scope {
            filter: list.filter(TimeZone::system())?,
            session: session.map(|session| session.row),
            places: place.iter().copied().collect(),
            secrets: self.secrets,
        })
    }

    /// With its whole result. The input is masked here, while its fields still have their names.
    fn flatten(&self, step: Step, outputs: &mut Outputs) -> anyhow::Result<FlatStep> {
        let Step { position, at, withdrawn, body, .. } = step;
        let body = match body {
            Body::Message(message) => FlatBody::Message { role: message.role, text: message.text },
            Body::ToolCall(mut call) => {
                outputs.fill(&mut call)?;
                let input = readable_input(&self.secrets.json(call.input()));
                FlatBody::Call { name: call.name, input, status: call.status, result: call.result }
            }
        };
        Ok(FlatStep { position, at, withdrawn, body })
    }
}
