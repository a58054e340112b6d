//! Chooses the page for a route, and turns an error into a page.

use anyhow::Result;
use axum::http::StatusCode;
use maud::{Markup, html};
use percent_encoding::percent_decode_str;

use super::changes::Import;
use super::layout::{self, HTML, Page, Section};
use super::links::Links;
use super::params::parse;
use super::{pages, parts, session};
use crate::app::{App, ErrorKind, Refresh, Results, View};
use crate::model::Digest;
use crate::model::secrets::Secrets;

/// What every page is made from.
pub(super) struct Request<'a> {
    pub app: &'a App,
    pub view: &'a View,
    pub links: &'a Links,
    pub import: Option<Import>,
}

pub(super) enum Answer {
    Page(Page),
    /// For a part of a page that is fetched when it is opened.
    Part(Markup),
    File(&'static str, Vec<u8>),
    Unchanged,
    NotFound,
}

pub(super) struct Reply {
    pub status: StatusCode,
    pub media_type: &'static str,
    pub body: Vec<u8>,
}

pub(super) fn answer(app: &App, links: &Links, import: Option<Import>, route: &str, query: &str) -> Reply {
    let segments = Vec::from_iter(route.split_terminator('/').map(|it| percent_decode_str(it).decode_utf8_lossy()));
    let segments = Vec::from_iter(segments.iter().map(|segment| &**segment));
    let html = |status, text: String| Reply { status, media_type: HTML, body: text.into() };
    let failure = |status, title: &str, cause: &str| {
        let body = parts::empty(
            title,
            html! { p { (parts::sentence(cause)) } p { a href=(links.to("")) { "Search the sessions" } } },
        );
        html(status, layout::served(&Page::new(title, Section::Other, html! { main #main { (body) } }), links, None))
    };
    match choose(app, links, import, &segments, query) {
        Ok(Answer::Page(page)) => html(page.status, layout::served(&page, links, import)),
        Ok(Answer::Part(part)) => html(StatusCode::OK, layout::finish(part)),
        Ok(Answer::File(media_type, body)) => Reply { status: StatusCode::OK, media_type, body },
        Ok(Answer::Unchanged) => html(StatusCode::NO_CONTENT, String::new()),
        Ok(Answer::NotFound) => failure(StatusCode::NOT_FOUND, "There is no such page", "check the address"),
        Err(error) => {
            let (status, title) = match ErrorKind::of(&error) {
                ErrorKind::NotFound => (StatusCode::NOT_FOUND, "That is not in the archive"),
                ErrorKind::InvalidInput | ErrorKind::Ambiguous => {
                    (StatusCode::BAD_REQUEST, "The address has a mistake")
                }
                ErrorKind::Busy | ErrorKind::AlreadyRunning => (StatusCode::SERVICE_UNAVAILABLE, "The archive is busy"),
                ErrorKind::Damaged | ErrorKind::Other => {
                    (StatusCode::INTERNAL_SERVER_ERROR, "This page cannot be read")
                }
            };
            failure(status, title, &format!("{error:#}"))
        }
    }
}

fn choose(app: &App, links: &Links, import: Option<Import>, segments: &[&str], query: &str) -> Result<Answer> {
    if let [name] = segments
        && let Some((media_type, text)) = layout::asset(name)
    {
        return Ok(Answer::File(media_type, text.into()));
    }
    let place: super::params::SessionParams = parse(query)?;
    let view = &app.read(Refresh::Later, Secrets::masked_unless(place.reveal))?;
    let request = &Request { app, view, links, import };
    Ok(match *segments {
        [] | ["sessions"] => Answer::Page(pages::home::page(request, &parse(query)?)?),
        ["sessions", id] => session::page(request, id, &place)?,
        ["sessions", id, "changes"] => Answer::Page(pages::files::of_session(request, id)?),
        ["sessions", id, "steps", step] if let Ok(position) = step.parse() => {
            session::step_page(request, id, position, &place)?
        }
        ["sessions", id, "steps", step, "pictures", picture]
            if let (Ok(position), Ok(picture)) = (step.parse(), picture.parse()) =>
        {
            let picture = view.transcript(id, Results::Ends)?.picture(position, picture)?;
            picture.map_or(Answer::NotFound, |picture| Answer::File(picture.media_type, picture.bytes))
        }
        ["usage"] => Answer::Page(pages::usage::page(request, &parse(query)?)?),
        ["waste"] => Answer::Page(pages::waste::page(request, &parse(query)?)?),
        ["files"] => Answer::Page(pages::files::recent(request, &parse(query)?)?),
        ["files", id, key] if let Ok(key) = u64::from_str_radix(key, 16) => {
            Answer::Page(pages::files::history(request, id, Digest(key), &parse(query)?)?)
        }
        ["status"] if !view.is_team() => Answer::Page(pages::status::page(request)?),
        _ => Answer::NotFound,
    })
}
