//! The top of a session: what it is, what it cost and changed, and how to carry on with it.

use anyhow::Result;
use maud::{Markup, html};

use super::chart::chart;
use super::{Document, Medium, Totals};
use crate::app::{Activity, Changes, Turn};
use crate::model::text::{duration, short_count};
use crate::model::{Digest, LineCounts, Operation, counted, relative_path, with_commas};
use crate::ui::web::links::with_query;
use crate::ui::web::params::{ListParams, Mode, SessionParams};
use crate::ui::web::parts::{self, Tone, badge, copyable};

/// How many files, commits, subagents or findings are listed.
const LISTED: usize = 200;

pub(super) fn header(document: &Document, activity: Option<Activity>) -> Result<Markup> {
    let Document { session, view, transcript, medium, .. } = document;
    let served = if let Medium::Served { links, reveal } = *medium { Some((links, reveal)) } else { None };
    let related = |id: &str| -> Result<Markup> {
        let name = view.short_id(id)?;
        Ok(
            html! { @if let Some((links, _)) = served.filter(|_| view.session(id).is_ok()) { a href=(links.session(id)) { (name) } } @else { (name) } },
        )
    };
    let (resume, restore) = (transcript.resume_command()?, transcript.restore_command()?);
    Ok(html! {
        header #about data-live data-address=[served.map(|(links, _)| links.session(&session.id))] {
            h1 { (parts::title(session)) }
            p.facts {
                @if let Some((tone, text)) = activity.map(parts::activity) { (badge(tone, text)) }
                @if let Some(person) = &session.person { span { (person) } }
                @if let Some(project) = &session.project {
                    @let of_project = ListParams { project: Some(project.clone()), ..ListParams::default() };
                    @if let Some((links, _)) = served {
                        a href=(links.list("", &of_project)) title=[&session.cwd] { (project) }
                    } @else { span { (project) } }
                }
                @if let Some(branch) = &session.git_branch { span { (branch) } }
                span { (session.agent) }
                @if let Some(at) = session.started_at { span { (parts::day_and_clock(at)) } }
                @if let Some(parent) = &session.parent_id { span { "A subagent of " (related(parent)?) } }
                @else if let Some(source) = transcript.fork_source()? { span { "A fork of " (related(&source)?) } }
                @if !session.on_disk && served.is_some() { (badge(Tone::Warn, "Only in the archive")) }
            }
            @if let Some((links, reveal)) = served {
                @let search = ListParams { session: Some(session.id.clone()), mode: Some(Mode::Exact), ..ListParams::default() };
                @let other = SessionParams { reveal: !reveal, at: document.focus, ..SessionParams::default() };
                p.actions {
                    @for command in resume.iter().chain(&restore) { (copyable(command)) }
                    a #search-link href=(links.list("", &search)) { "Search within it" }
                    a href=(with_query(links.session(&session.id), &other)) { @if reveal { "Mask secrets" } @else { "Reveal secrets" } }
                }
            }
        }
    })
}

pub(super) fn totals(document: &Document, outline: &[Turn]) -> Result<Markup> {
    let Some(totals @ Totals { overview, waste }) = document.totals else {
        let params = SessionParams { totals: true, at: document.focus, ..SessionParams::default() };
        return Ok(
            html! { p.summing { a href=[document.address(&document.session, "", params)] { "Sum up this long session" } } },
        );
    };
    let (cost, models) = (overview.cost.as_ref(), Vec::from_iter(overview.models()));
    let (subagents, mut findings) = (document.transcript.subagents()?, Vec::from_iter(totals.findings()));
    findings.sort_by(|one, other| one.2.cost.rank(&other.2.cost).then(one.0.cmp(&other.0)));
    Ok(html! {
        .summary {
            dl.figures {
                @if let Some(cost) = cost {
                    div { dt { "Cost" } dd { (cost.total.cost_text()) } }
                    div { dt { "Tokens" } dd { (short_count(cost.total.total_tokens)) } }
                }
                div { dt { "Turns" } dd { (with_commas(overview.turns)) } }
                @if let Some(active) = overview.active.filter(|it| it.as_secs() > 0) { div { dt { "Active" } dd { (duration(active)) } } }
                @if !models.is_empty() { div { dt { "Model" } dd.minor { (models.join(", ")) } } }
            }
            @if let Some(cost) = cost { (chart(document, &cost.turns, outline)) }
            (files(document, &overview.changes))
            (commits(document, &overview.changes))
            @if !subagents.is_empty() {
                details #subagents {
                    summary { (counted(subagents.len(), "subagent")) }
                    ul.rows {
                        @for subagent in subagents.iter().take(LISTED) {
                            li { a href=[document.address(subagent, "", SessionParams::default())] { (parts::title(subagent)) } }
                        }
                    }
                }
            }
            @if let Some(waste) = waste.as_ref().filter(|_| !findings.is_empty()) {
                details #findings {
                    summary { (counted(findings.len(), "waste finding")) span.warn { (parts::amount(waste.wasted).unwrap_or_default()) } }
                    ul.rows {
                        @for (position, pattern, finding) in findings.iter().take(LISTED) {
                            li {
                                span { a href=(document.link_to(*position)) { (parts::pattern_name(&pattern.name)) } " " span.muted { (finding.evidence) } }
                                span.number { (parts::amount(finding.cost).unwrap_or_default()) }
                            }
                        }
                    }
                }
            }
        }
    })
}

fn files(document: &Document, changes: &Changes) -> Markup {
    let (session, files) = (&document.session, &changes.files);
    let links = if let Medium::Served { links, .. } = document.medium { Some(links) } else { None };

    html! {
        @if !files.is_empty() {
            details #files {
                summary { (counted(files.len(), "file")) " changed" (parts::line_counts(changes.line_counts())) }
                ul.rows {
                    @for file in files.iter().take(LISTED) {
                        li {
                            a href=[links.map(|links| links.file(&session.id, Digest::of(&file.path)))] {
                                (parts::path(relative_path(&file.path, session.cwd.as_deref())))
                            }
                            @if file.operation == Operation::Create { (badge(Tone::Plain, "new")) }
                            @if file.operation == Operation::Delete { (badge(Tone::Plain, "deleted")) }
                            (parts::line_counts(LineCounts { added: file.added, removed: file.removed }))
                        }
                    }
                    @if let Some(links) = links { li { a href={ (links.session(&session.id)) "/changes" } { "All of its changes as diffs" } } }
                }
            }
        }
    }
}

fn commits(document: &Document, Changes { commits, pull_requests, .. }: &Changes) -> Markup {
    let counts = [(commits.len(), "commit"), (pull_requests.len(), "pull request")];
    let counts =
        Vec::from_iter(counts.iter().filter(|(count, _)| *count > 0).map(|&(count, noun)| counted(count, noun)));
    html! {
        @if !counts.is_empty() {
            details #commits {
                summary { (counts.join(", ")) }
                ul.rows {
                    @for commit in commits.iter().take(LISTED) {
                        @let is_own = commit.session == document.session.row;
                        li {
                            a href=[is_own.then(|| document.link_to(commit.position))] { (commit.subject.as_deref().unwrap_or("A commit")) }
                            code.number { (commit.hash.as_deref().unwrap_or_default()) }
                        }
                    }
                    // The pattern that finds these addresses accepts only http and https.
                    @for request in pull_requests.iter().take(LISTED) {
                        li { span { (request.title.as_deref().unwrap_or_default()) " " a href=(request.url) rel="noreferrer" target="_blank" { (request.url) } } }
                    }
                }
            }
        }
    }
}
