//! A turn: its prompt and its replies, with the work between them folded to a line.

use std::ops::RangeInclusive;

use anyhow::Result;
use maud::{Markup, PreEscaped, html};

use super::{Document, Medium};
use crate::app::{Body, CallCounts, Results, Session, Step, Turn, Turns};
use crate::model::text::duration;
use crate::model::{CallStatus, Ending, Role, counted};
use crate::ui::web::params::{Part, SessionParams};
use crate::ui::web::parts::{self, Tone, badge};

/// A remark of this length is a reply in its own right, although more work follows it.
const REPLY_BYTES: usize = 900;

const FILES_NAMED: usize = 3;
const MAX_DEPTH: usize = 6;

/// Subagents, each with the position of the step that started it.
type Subagents = [(u64, Session)];

impl Document<'_, '_> {
    /// `outline` must have the turns at these positions.
    pub fn turns(&self, positions: RangeInclusive<u64>, outline: &[Turn]) -> Result<Markup> {
        let steps: Vec<Step> = self.transcript.steps(positions).collect::<Result<_>>()?;
        let (subagents, mut html) = (self.transcript.subagents_among(&steps)?, String::new());
        for steps in steps.chunk_by(|one, next| one.turn == next.turn) {
            let turn = outline.iter().find(|turn| (turn.position..=turn.last_position).contains(&steps[0].position));
            html += &self.turn(steps, turn, &subagents)?.into_string();
        }
        Ok(PreEscaped(html))
    }

    fn turn(&self, steps: &[Step], turn: Option<&Turn>, subagents: &Subagents) -> Result<Markup> {
        let (first, is_open) = (&steps[0], self.is_running && turn.is_none_or(|turn| turn.ending.is_none()));
        let is_reply = |step: &&Step| matches!(&step.body, Body::Message(message) if message.role == Role::Assistant);
        // While a turn goes on, a remark that work follows is not its reply.
        let reply = if is_open { steps.last().filter(is_reply) } else { steps.iter().rfind(is_reply) };
        let is_shown = |step: &Step| match &step.body {
            Body::ToolCall(_) => false,
            Body::Message(message) => match message.role {
                Role::Assistant => {
                    message.text.len() >= REPLY_BYTES || reply.is_some_and(|it| it.position == step.position)
                }
                Role::Thinking | Role::System => message.is_compaction,
                Role::User | Role::Command | Role::Task | Role::Answer => true,
            },
        };
        let ending = turn.filter(|turn| !turn.withdrawn).and_then(|turn| turn.ending);
        Ok(html! {
            section.turn.faded[first.inherited || first.withdrawn] id=(self.id("turn-", first.position)) {
                @if let Some(number) = first.turn {
                    header {
                        h2 { "Turn " (number) }
                        @if first.inherited && !first.withdrawn { (badge(Tone::Plain, "copied from the session that this one was forked from")) }
                        @if first.withdrawn { (badge(Tone::Warn, "undone")) }
                        @if let Some(at) = first.at { span { (parts::day_and_clock(at)) } }
                        @if let Some(cost) = turn.and_then(Turn::cost_text) { span { (cost) } }
                    }
                }
                @for run in steps.chunk_by(|one, next| !is_shown(one) && !is_shown(next)) {
                    @if is_shown(&run[0]) { (self.placed(&run[0], subagents)?) }
                    @else { (self.work(run, is_open, subagents)?) }
                }
                @if ending == Some(Ending::Interrupted) { p.ending { (badge(Tone::Warn, "Interrupted")) } }
                @if ending == Some(Ending::Failed) { p.ending.failure tabindex="-1" { (badge(Tone::Bad, "Ended in an error")) } }
            }
        })
    }

    fn work(&self, steps: &[Step], is_open: bool, subagents: &Subagents) -> Result<Markup> {
        let (mut counts, mut files, mut failed, mut stopped) = (CallCounts::default(), Vec::new(), 0, 0);
        for step in steps {
            let Body::ToolCall(call) = &step.body else { continue };
            counts.add(call.kind);
            failed += u64::from(call.status == CallStatus::Error);
            stopped += u64::from(matches!(call.status, CallStatus::Denied | CallStatus::Cancelled));
            for diff in call.diffs.iter().filter(|_| matches!(call.status, CallStatus::Ok | CallStatus::Unknown)) {
                let name = diff.path.rsplit(['/', '\\']).next().unwrap_or_default();
                files.extend((!files.contains(&name)).then_some(name));
            }
        }
        let rows = html! { @for step in steps { (self.placed(step, subagents)?) } };
        // One thought or note is a line already.
        if counts.total() == 0 && steps.len() == 1 {
            return Ok(rows);
        }
        let findings = steps.iter().filter_map(|step| self.findings.get(&step.position)).map(Vec::len).sum::<usize>();
        let (first, last) = (&steps[0], &steps[steps.len() - 1]);
        let time =
            first.at.zip(last.at).map(|(first, last)| last.duration_since(first)).filter(|it| it.as_secs() >= 10);
        let has_focus = self.focus.is_some_and(|focus| (first.position..=last.position).contains(&focus));
        Ok(html! {
            details.work id=(self.id("work-", first.position)) open[has_focus || is_open && first.turn.is_some()] {
                summary {
                    span { (counts.phrase().unwrap_or_else(|| counted(steps.len(), "note"))) }
                    @if failed > 0 { (badge(Tone::Bad, format!("{failed} failed"))) }
                    @if stopped > 0 { (badge(Tone::Warn, format!("{stopped} stopped"))) }
                    @if findings > 0 { (badge(Tone::Warn, "waste")) }
                    span.names {
                        (files[..files.len().min(FILES_NAMED)].join(", "))
                        @if files.len() > FILES_NAMED { " and " (files.len() - FILES_NAMED) " more" }
                    }
                    @if let Some(time) = time { span.number { (duration(time)) } }
                }
                .steps { (rows) }
            }
        })
    }

    /// A step, with the findings and subagents that begin at it.
    fn placed(&self, step: &Step, subagents: &Subagents) -> Result<Markup> {
        Ok(html! {
            (self.step(step)?)
            @for (pattern, finding) in self.findings.get(&step.position).into_iter().flatten() {
                p.finding title=(pattern.advice) {
                    b { (parts::pattern_name(&pattern.name)) } " " (parts::sentence(&finding.evidence))
                    @if let Some(amount) = parts::amount(finding.cost) { " " span.number { (amount) } }
                }
            }
            @for (_, subagent) in subagents.iter().filter(|(position, _)| *position == step.position) { (self.subagent(subagent)?) }
        })
    }

    fn subagent(&self, subagent: &Session) -> Result<Markup> {
        let part = SessionParams { part: Some(Part::Body), ..SessionParams::default() };
        let body = match self.medium {
            Medium::Served { .. } => html! {
                footer.links { a href=[self.address(subagent, "", SessionParams::default())] { "Open it on its own page" } }
            },
            // Sessions can name each other as parent, so the nesting needs an end.
            Medium::File { .. } if self.depth >= MAX_DEPTH => html! {},
            Medium::File { .. } => {
                let transcript = self.view.transcript(&subagent.id, Results::Whole)?.with_diffs();
                let mut document = Document::new(self.view, &transcript, self.medium, None, true);
                document.depth = self.depth + 1;
                document.turns(1..=transcript.last_position, &transcript.outline(Turns::All)?)?
            }
        };
        Ok(html! {
            details.step.subagent id={ "subagent-" (subagent.id) } data-src=[self.address(subagent, "", part)] {
                summary { b { "Subagent" } span.about { (parts::title(subagent)) } }
                .body { (body) }
            }
        })
    }
}
