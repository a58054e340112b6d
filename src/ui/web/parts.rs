//! Small pieces that several pages use.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use maud::{Markup, html};

use crate::app::{Activity, Excerpt, Session, WasteCost};
use crate::model::text::{dollars, short_count};
use crate::model::{LineCounts, WaitReason, with_commas};

/// The colour of a mark, which always has the same meaning.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Tone {
    Plain,
    Good,
    Warn,
    Bad,
}

pub(super) fn badge(tone: Tone, text: impl maud::Render) -> Markup {
    html! { span class={ "badge " (tone) } { (text) } }
}

/// What a running session is doing.
pub(super) fn activity(activity: Activity) -> (Tone, &'static str) {
    match activity {
        Activity::NeedsPerson(WaitReason::Question) => (Tone::Warn, "Needs your answer"),
        Activity::NeedsPerson(WaitReason::Plan) => (Tone::Warn, "Needs a plan approved"),
        Activity::NeedsPerson(WaitReason::Approval) => (Tone::Warn, "Needs your permission"),
        Activity::NeedsPerson(WaitReason::Limit) => (Tone::Warn, "Hit a limit"),
        Activity::Working => (Tone::Good, "Working"),
        Activity::Waiting => (Tone::Plain, "Your turn"),
    }
}

pub(super) fn title(session: &Session) -> &str {
    session.title.as_deref().unwrap_or("Untitled")
}

pub(super) fn empty(heading: &str, advice: Markup) -> Markup {
    html! { section.empty { h2 { (heading) } (advice) } }
}

/// One of the program's messages as a sentence, with what stands in backticks as code.
pub(super) fn sentence(message: &str) -> Markup {
    let stop = if message.ends_with(['.', '?', ':', '…']) { "" } else { "." };
    html! { (with_code(&capitalized(message))) (stop) }
}

pub(super) fn with_code(message: &str) -> Markup {
    html! { @for (index, part) in message.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub(super) fn capitalized(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// "Blind retry" for `BLIND_RETRY`.
pub(super) fn pattern_name(name: &str) -> String {
    capitalized(&name.to_lowercase().replace('_', " "))
}

/// Dollars, or else tokens.
pub(super) fn amount(cost: WasteCost) -> Option<String> {
    cost.cost_usd.map(dollars).or(cost.tokens.map(|tokens| short_count(tokens) + " tokens"))
}

pub(super) fn copyable(text: &str) -> Markup {
    html! { span.copyable { code { (text) } button.with-script type="button" data-copy=(text) aria-label={ "Copy: " (text) } { "Copy" } } }
}

pub(super) fn marked(excerpt: &Excerpt) -> Markup {
    html! { @for (text, is_marked) in excerpt.segments() { @if is_marked { mark { (text) } } @else { (text) } } }
}

pub(super) fn line_counts(LineCounts { added, removed }: LineCounts) -> Markup {
    html! {
        span.lines {
            @if let Some(added @ 1..) = added { span.good { "+" (with_commas(added)) } " " }
            @if let Some(removed @ 1..) = removed { span.bad { "−" (with_commas(removed)) } }
        }
    }
}

/// A path whose folder is dimmed.
pub(super) fn path(path: &str) -> Markup {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    html! { span.path { span.muted { (folder) } (name) } }
}

/// A bar that is `share` of its full width. A style attribute would be refused by the content security policy.
pub(super) fn meter(share: f64, class: &str) -> Markup {
    html! {
        svg.meter aria-hidden="true" { rect class=(class) width=(percent(share.clamp(0.0, 1.0))) height="100%" {} }
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

/// A link among several, of which one is the current choice.
pub(super) fn choice(label: impl maud::Render, href: String, is_current: bool) -> Markup {
    html! { a href=(href) aria-current=[is_current.then_some("true")] { (label) } }
}

pub(super) fn local(at: Timestamp) -> DateTime {
    TimeZone::system().to_datetime(at)
}

pub(super) fn today() -> Date {
    local(Timestamp::now()).date()
}

/// Such as "Mon 2 Mar", with the year unless it is this one.
pub(super) fn day(day: Date) -> String {
    day.strftime(if day.year() == today().year() { "%a %-d %b" } else { "%a %-d %b %Y" }).to_string()
}

pub(super) fn clock(at: Timestamp) -> String {
    local(at).strftime("%H:%M").to_string()
}

pub(super) fn day_and_clock(at: Timestamp) -> String {
    format!("{}, {}", day(local(at).date()), clock(at))
}
