//! What was changed lately, one file's history, and all that one session changed.

use anyhow::Result;
use maud::{Markup, html};

use super::filters;
use crate::app::{FileHistory, Origin, Paging, ProjectFiles, Results};
use crate::model::text::prose_line;
use crate::model::{Digest, FileDiff, LineCounts, counted};
use crate::ui::web::layout::{Page, Section, Updates};
use crate::ui::web::links::with_query;
use crate::ui::web::params::ListParams;
use crate::ui::web::parts::{self, empty};
use crate::ui::web::routes::Request;
use crate::ui::web::text::{Highlighter, diff};

const FILES_OF_EACH_PROJECT: usize = 12;
const FILES_OF_ONE_PROJECT: usize = 400;
const EDITS: usize = 20;
const PROMPT_WIDTH: usize = 400;
const DIFF_LINES: usize = 400;
const SESSION_DIFFS: usize = 300;
const HIGHLIGHTED_BYTES: usize = 48 << 10;

pub(in crate::ui::web) fn recent(request: &Request, params: &ListParams) -> Result<Page> {
    let limit = if params.project.is_some() { FILES_OF_ONE_PROJECT } else { FILES_OF_EACH_PROJECT };
    let recent = request.view.recent_files(&params.filter()?.limit(limit))?;
    let body = html! {
        main #main.column.wide {
            (filters::heading(request, "Files", "files", params)?)
            #report data-live {
                @for files in &recent.projects { (project(request, params, files)) }
                @if recent.projects.is_empty() {
                    (empty("No file was changed", html! { p { "The files that agents edit are listed here by project, each with its history." } }))
                }
                @if recent.has_older {
                    p.notes { "These come from the latest " (counted(recent.sessions, "session")) " that changed a file. Choose a project or dates to see others." }
                }
            }
        }
    };
    Ok(Page { updates: Updates::Throttled, ..Page::new("Files", Section::Files, body) })
}

fn project(Request { links, .. }: &Request, params: &ListParams, files: &ProjectFiles) -> Markup {
    let only = ListParams { project: files.project.clone(), ..params.clone() };
    html! {
        section.panel {
            h2 { (files.project.as_deref().unwrap_or("No project")) }
            ol.rows.files {
                @for file in &files.files {
                    li {
                        a href=(links.file(&file.session_id, file.key)) data-stop { (parts::path(&file.path)) }
                        span.muted { (counted(file.edits, "edit")) @if file.sessions > 1 { " in " (file.sessions) " sessions" } }
                        (parts::line_counts(LineCounts { added: Some(file.added), removed: Some(file.removed) }))
                        span.muted.number { (file.at.map(parts::day_and_clock).unwrap_or_default()) }
                    }
                }
            }
            @if files.omitted_files > 0 {
                p.cut { a href=[(only != *params).then(|| links.list("files", &only))] { (counted(files.omitted_files, "more file")) } }
            }
        }
    }
}

pub(in crate::ui::web) fn history(request: &Request, session: &str, key: Digest, params: &ListParams) -> Result<Page> {
    let (links, offset) = (request.links, params.offset.unwrap_or(0));
    let FileHistory { path, project, edits, edit_count } =
        request.view.file_history(session, key, Paging { offset, limit: Some(EDITS) })?;
    let highlighter = &Highlighter::new(HIGHLIGHTED_BYTES);
    let turn = |(origin, _): &(Origin, FileDiff)| (origin.session.row, origin.turn);
    let from =
        |offset| with_query(links.file(session, key), &ListParams { offset: Some(offset), ..ListParams::default() });
    let body = html! {
        main #main.column.wide {
            p.crumbs {
                a href=(links.list("files", &ListParams { project: project.clone(), ..ListParams::default() })) { (project.as_deref().unwrap_or("Files")) }
            }
            h1 { (parts::path(&path)) }
            p.muted { (counted(edit_count, "edit")) " by agents, the latest first, each under the prompt that asked for it." }
            @for edits in edits.chunk_by(|one, next| turn(one) == turn(next)) {
                @let Origin { session, position, prompt, at, .. } = &edits[edits.len() - 1].0;
                section.change {
                    .message.prompt {
                        h2 { (prose_line(prompt.as_deref().unwrap_or("Before the first prompt"), PROMPT_WIDTH)) }
                        p.facts {
                            a href=(links.step(&session.id, *position, [])) data-stop { (parts::title(session)) }
                            span { (session.agent) }
                            @if let Some(at) = at { span { (parts::day_and_clock(*at)) } }
                        }
                    }
                    @for (_, changed) in edits { (diff(changed, highlighter, DIFF_LINES)) }
                }
            }
            p.pager {
                @if offset > 0 { a rel="prev" href=(from(offset.saturating_sub(EDITS))) { "← Later edits" } }
                @if offset.saturating_add(EDITS) < edit_count { a rel="next" href=(from(offset + EDITS)) { "Earlier edits →" } }
            }
        }
    };
    Ok(Page::new(path, Section::Files, body))
}

pub(in crate::ui::web) fn of_session(Request { view, links, .. }: &Request, id: &str) -> Result<Page> {
    let transcript = view.transcript(id, Results::Ends)?;
    let (session, diffs) = (transcript.session(), transcript.diffs(1..=u64::MAX)?);
    let highlighter = &Highlighter::new(HIGHLIGHTED_BYTES);
    let body = html! {
        main #main.column.wide {
            p.crumbs { a href=(links.session(&session.id)) { (parts::title(&session)) } }
            h1 { "Changes" }
            @for changed in diffs.iter().take(SESSION_DIFFS) { .change tabindex="-1" data-stop { (diff(changed, highlighter, DIFF_LINES)) } }
            @if diffs.is_empty() { (empty("This session changed no file itself", html! {})) }
            @else { p.notes { "For every line of every diff, run " code { (view.command_for("show", &session.id)?) " --diff" } "." } }
        }
    };
    Ok(Page::new(format!("Changes of {}", parts::title(&session)), Section::Sessions, body))
}
