//! One message or tool call.

use anyhow::Result;
use base64::Engine;
use maud::{Markup, html};

use super::{Document, Medium};
use crate::app::{Body, Message, Step, ToolCall, error_lines, short_target};
use crate::model::text::{bytes, one_line, prose_line, without_escapes};
use crate::model::{CallKind, CallStatus, LineCounts, Role, pictures_in};
use crate::ui::web::params::{Part, SessionParams};
use crate::ui::web::parts::{self, Tone, badge};
use crate::ui::web::text::{Highlighter, coloured, diff, markdown};

const SUMMARY_WIDTH: usize = 200;
const ERROR_LINES: usize = 3;
const MAX_PICTURES: usize = 20;

/// A prompt that is longer than either of these is shown in part until it is opened.
const LONG_PROMPT_BYTES: usize = 1400;
const LONG_PROMPT_LINES: usize = 16;

/// How much of each text is shown.
#[derive(Clone, Copy)]
struct Limits {
    prose_bytes: usize,
    bytes: usize,
    diff_lines: usize,
    is_highlighted: bool,
}

const ON_PAGE: Limits = Limits { prose_bytes: 100_000, bytes: 16 << 10, diff_lines: 120, is_highlighted: false };
const OPENED: Limits = Limits { prose_bytes: 1_000_000, bytes: 1_000_000, diff_lines: 5000, is_highlighted: true };
const IN_FILE: Limits =
    Limits { prose_bytes: usize::MAX, bytes: usize::MAX, diff_lines: usize::MAX, is_highlighted: true };

impl Document<'_, '_> {
    pub(super) fn step(&self, step: &Step) -> Result<Markup> {
        let (limits, is_brief) = match self.medium {
            Medium::Served { .. } => (ON_PAGE, false),
            Medium::File { is_brief } => (IN_FILE, is_brief),
        };
        let (id, is_focus) = (self.id("", step.position), self.focus == Some(step.position));
        let (class, summary) = match &step.body {
            Body::Message(message) if message.is_compaction => {
                ("compaction", html! { b { "The context was compacted" } })
            }
            Body::Message(Message { role: Role::Thinking | Role::System, .. }) if is_brief => return Ok(html! {}),
            Body::Message(Message { role: role @ (Role::Thinking | Role::System), text, .. }) => {
                let name = if *role == Role::Thinking { "Thinking" } else { "System" };
                (
                    "note",
                    html! { b { (name) } span.about { (prose_line(&without_escapes(cut(text, 4096).0), SUMMARY_WIDTH)) } },
                )
            }
            Body::Message(message) => return self.message(step, message, if is_focus { OPENED } else { limits }),
            Body::ToolCall(call) if step.position < self.changed_from && call.status != CallStatus::Pending => {
                return Ok(html! { div id=(id) data-same {} });
            }
            Body::ToolCall(call) => {
                let is_failure = matches!(call.status, CallStatus::Error | CallStatus::Denied | CallStatus::Cancelled);
                (if is_failure { "call failure" } else { "call" }, self.call_summary(call, is_brief))
            }
        };
        if is_brief {
            return Ok(html! { .step.(class) id=(id) { .line { (summary) } } });
        }
        Ok(html! {
            details.step.(class).focus[is_focus].undone[step.withdrawn] id=(id) open[is_focus]
                data-src=[self.step_address(step.position, Some(Part::Body))] {
                summary { (summary) }
                .body { (self.body(step, limits)?) }
            }
        })
    }

    /// A step's whole body, with links.
    pub(super) fn whole_step(&self, step: &Step) -> Result<Markup> {
        Ok(html! {
            (self.body(step, OPENED)?)
            footer.links {
                a href=[self.address(&self.session, "", SessionParams { at: Some(step.position), ..SessionParams::default() })] {
                    "Step " (step.position)
                }
                @if let Some(at) = step.at { span { (parts::local(at).strftime("%H:%M:%S")) } }
                @if let Body::ToolCall(ToolCall { result_bytes: Some(size), .. }) = step.body { span { (bytes(size)) " returned" } }
                details.raw data-src=[self.step_address(step.position, Some(Part::Raw))] { summary { "Raw record" } .body {} }
            }
        })
    }

    pub(super) fn raw_records(&self, position: u64) -> Result<Markup> {
        let records = self.transcript.raw_records(position)?;
        let indented = |record: &str| {
            let json = (record.len() <= OPENED.bytes).then(|| serde_json::from_str::<serde_json::Value>(record).ok());
            json.flatten().map_or_else(|| record.to_owned(), |json| format!("{json:#}"))
        };
        Ok(html! {
            @for record in &records {
                @let record = indented(record);
                @let (shown, rest) = cut(&record, OPENED.bytes);
                pre.output tabindex="0" { (self.highlighter.block(shown, "json")) }
                @if rest > 0 { p.cut { (bytes(rest)) " more" } }
            }
            @if self.view.is_team() { p.muted { "The team's server has no raw records." } }
            @else if records.is_empty() { p.muted { "The record is not text. " code { "wakelog restore --to DIR" } " writes out its file." } }
        })
    }

    fn message(&self, step: &Step, message: &Message, limits: Limits) -> Result<Markup> {
        let (text, is_focus) = (&message.text, self.focus == Some(step.position));
        let is_prompt = message.role != Role::Assistant;
        let is_long = is_prompt && (text.len() > LONG_PROMPT_BYTES || text.lines().count() > LONG_PROMPT_LINES);
        Ok(html! {
            .message.(if is_prompt { "prompt" } else { "reply" }).focus[is_focus].undone[step.withdrawn] id=(self.id("", step.position)) {
                @if message.role == Role::Answer { p.label { "Answer" } }
                div.long[is_long] { (self.body(step, limits)?) }
                @if is_long { details.rest open[is_focus] { summary { span { "Show all" } span { "Show less" } } } }
                @if let Some(address) = self.step_address(step.position, None) {
                    a.source href=(address) aria-label={ "Raw record of step " (step.position) } { "Raw" }
                }
            }
        })
    }

    fn call_summary(&self, call: &ToolCall, is_brief: bool) -> Markup {
        let (tone, mark, outcome) = match (call.status, call.exit_code) {
            (CallStatus::Ok, _) => (Tone::Good, "✓", None),
            (CallStatus::Unknown, _) => (Tone::Plain, "○", None),
            (CallStatus::Pending, _) => (Tone::Plain, "…", Some("no result yet".to_owned())),
            (CallStatus::Error, code) => {
                (Tone::Bad, "✗", Some(code.map_or("failed".to_owned(), |code| format!("exit {code}"))))
            }
            (status @ (CallStatus::Denied | CallStatus::Cancelled), _) => (Tone::Warn, "⊘", Some(status.to_string())),
        };
        let about = match &call.target {
            Some(target) => short_target(target, self.session.cwd.as_deref(), SUMMARY_WIDTH),
            None if is_brief => String::new(),
            None => one_line(&self.view.readable_input(call), SUMMARY_WIDTH),
        };
        let count =
            |lines: fn(LineCounts) -> Option<u64>| call.diffs.iter().filter_map(|diff| lines(diff.line_counts())).sum();
        let result = call.result.as_deref().filter(|_| call.status == CallStatus::Error && !is_brief);
        html! {
            span class={ "mark " (tone) } aria-hidden="true" { (mark) }
            b { (one_line(&call.name, 48)) }
            code.about { (about) }
            @if let Some(outcome) = outcome { (badge(tone, outcome)) }
            @else if !call.diffs.is_empty() {
                (parts::line_counts(LineCounts { added: Some(count(|it| it.added)), removed: Some(count(|it| it.removed)) }))
            }
            @if let Some(result) = result { samp.why { (coloured(&error_lines(result, ERROR_LINES).join("\n"))) } }
        }
    }

    fn body(&self, step: &Step, limits: Limits) -> Result<Markup> {
        let plain = &Highlighter::new(0);
        let highlighter = if limits.is_highlighted { &self.highlighter } else { plain };
        let (shown, omitted, with_pictures) = match &step.body {
            Body::Message(Message { role, text, is_compaction, .. }) => {
                let is_prose = *is_compaction || !matches!(role, Role::System | Role::Command);
                let (shown, omitted) = cut(text, if *role == Role::System { limits.bytes } else { limits.prose_bytes });
                let shown = &without_placeholders(shown);
                let html = html! {
                    @if is_prose { .prose { (markdown(shown, matches!(role, Role::User | Role::Answer), &self.highlighter)) } }
                    @else if *role == Role::Command { pre.typed { (shown) } }
                    @else { pre.output tabindex="0" { (coloured(shown)) } }
                };
                (html, omitted, text.as_str())
            }
            Body::ToolCall(call) => {
                let (input, omitted_input) = self.input(call, limits, highlighter);
                let result = call.result.as_deref().unwrap_or_default();
                let (shown, omitted) = cut(result.trim_start_matches('\n').trim_end(), limits.bytes);
                let unread = call
                    .result_bytes
                    .filter(|_| !limits.is_highlighted)
                    .unwrap_or(0)
                    .saturating_sub(result.len() as u64);
                let only_confirms = call.status == CallStatus::Ok && !call.diffs.is_empty();
                let html = html! {
                    (input)
                    @if shown.is_empty() || only_confirms && !limits.is_highlighted {}
                    @else if only_confirms { details.result { summary { "Result" } pre.output tabindex="0" { (coloured(shown)) } } }
                    @else if call.kind == CallKind::Agent && call.status == CallStatus::Ok { .prose { (markdown(shown, false, highlighter)) } }
                    @else if let (CallKind::Read, CallStatus::Ok, Some(file)) = (call.kind, call.status, &call.target) {
                        pre.output tabindex="0" { (highlighter.block(shown, file)) }
                    } @else { pre.output tabindex="0" { (coloured(shown)) } }
                };
                (
                    html,
                    omitted_input + if only_confirms && !limits.is_highlighted { 0 } else { omitted + unread },
                    result,
                )
            }
        };
        Ok(html! {
            (shown)
            (self.pictures(step.position, with_pictures)?)
            @if omitted > 0 {
                p.cut {
                    (bytes(omitted)) " more: "
                    @if limits.is_highlighted { code { (self.view.command_for("show", &self.session.id)?) " --around " (step.position) } }
                    @else { a href=[self.step_address(step.position, None)] { "open the whole step" } }
                }
            }
        })
    }

    /// A call's input, and how many bytes of it are left out.
    fn input(&self, call: &ToolCall, limits: Limits, highlighter: &Highlighter) -> (Markup, u64) {
        if !call.diffs.is_empty() {
            return (html! { @for changed in &call.diffs { (diff(changed, highlighter, limits.diff_lines)) } }, 0);
        }
        let command = call.target.clone().filter(|_| call.kind == CallKind::Shell);
        let language = if command.is_some() { "sh" } else { "" };
        let text = command.unwrap_or_else(|| self.view.readable_input(call));
        let (shown, omitted) = cut(text.trim_end(), limits.bytes);
        let html = html! {
            @if !shown.is_empty() { pre.input.command[language == "sh"] tabindex="0" { (highlighter.block(shown, language)) } }
        };
        (html, omitted)
    }

    fn pictures(&self, position: u64, text: &str) -> Result<Markup> {
        let mut sources = Vec::new();
        for (_, id) in pictures_in(text).take(MAX_PICTURES) {
            sources.extend(match self.medium {
                Medium::Served { .. } => {
                    self.address(&self.session, &format!("/steps/{position}/pictures/{id}"), SessionParams::default())
                }
                Medium::File { is_brief: true } => None,
                Medium::File { .. } => self.transcript.picture(position, id)?.map(|picture| {
                    format!(
                        "data:{};base64,{}",
                        picture.media_type,
                        base64::prelude::BASE64_STANDARD.encode(picture.bytes)
                    )
                }),
            });
        }
        Ok(
            html! { @for source in sources { img.picture src=(source) alt="A picture from the transcript" loading="lazy"; } },
        )
    }
}

/// The start of a text, and how many bytes follow it.
fn cut(text: &str, limit: usize) -> (&str, u64) {
    let (start, rest) = text.split_at(text.floor_char_boundary(limit));
    (start, rest.len() as u64)
}

/// Drops each line that only stands for a picture.
fn without_placeholders(text: &str) -> String {
    let is_placeholder =
        |line: &str| line.starts_with('[') && pictures_in(line).any(|(at, _)| at.len() == line.trim_end().len());
    text.split_inclusive('\n').filter(|line| !is_placeholder(line)).collect()
}
