//! What surrounds every page.

use axum::http::StatusCode;
use base64::Engine;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::changes::Import;
use super::links::Links;
use crate::model::text::{bytes, clean};

pub(super) const HTML: &str = "text/html; charset=utf-8";

const STYLE: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/lists.css"),
    include_str!("assets/session.css"),
    include_str!("assets/text.css"),
);
const SCRIPT: &str = include_str!("assets/view.js");
const ICON: &str = include_str!("assets/icon.svg");

const KEYS: [(&str, &str); 7] = [
    ("/", "Search"),
    ("j k", "Next or previous session, file or turn"),
    ("e E", "Next or previous failure"),
    ("o", "Unfold or fold the work of this turn"),
    ("O", "Unfold or fold the work of every turn"),
    ("G", "Go to the end"),
    ("?", "Show these keys"),
];

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub(super) enum Section {
    Sessions,
    Usage,
    Waste,
    Files,
    Status,
    Other,
}

pub(super) struct Page {
    pub title: String,
    pub section: Section,
    pub body: Markup,
    pub status: StatusCode,
    pub updates: Updates,
    /// The page is not finished. The script fetches it again at once, with these parameters.
    pub continues: Option<&'static str>,
}

/// When the script fetches a page again, to patch each element that is marked `data-live`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Updates {
    Never,
    /// After a change, at most every second or two.
    Throttled,
    /// At once, asking only for what follows this change.
    After(i64),
}

impl Page {
    pub fn new(title: impl Into<String>, section: Section, body: Markup) -> Self {
        Self { title: title.into(), section, body, status: StatusCode::OK, updates: Updates::Never, continues: None }
    }
}

/// A file's media type and text.
pub(super) fn asset(name: &str) -> Option<(&'static str, &'static str)> {
    match name {
        "style.css" => Some(("text/css; charset=utf-8", STYLE)),
        "view.js" => Some(("text/javascript; charset=utf-8", SCRIPT)),
        "icon.svg" => Some(("image/svg+xml", ICON)),
        _ => None,
    }
}

/// Every piece of HTML leaves through here, which makes control characters and direction overrides visible.
pub(super) fn finish(markup: Markup) -> String {
    let html = markup.into_string();
    match clean(&html) {
        std::borrow::Cow::Owned(cleaned) => cleaned,
        std::borrow::Cow::Borrowed(_) => html,
    }
}

pub(super) fn served(page: &Page, links: &Links, import: Option<Import>) -> String {
    let sections = [
        (Section::Sessions, ""),
        (Section::Usage, "usage"),
        (Section::Waste, "waste"),
        (Section::Files, "files"),
        (Section::Status, "status"),
    ];
    // The others are about this machine.
    let sections = &sections[..if links.is_team { 2 } else { sections.len() }];
    let updates = match page.updates {
        _ if links.is_team => None,
        Updates::Never => None,
        Updates::Throttled => Some(String::new()),
        Updates::After(seen) => Some(seen.to_string()),
    };
    let assets = html! {
        link rel="stylesheet" href=(links.to("style.css"));
        link rel="icon" href=(links.to("icon.svg"));
        script type="module" src=(links.to("view.js")) {}
    };
    let body = html! {
        body data-base=(links.to("")) data-updates=[updates] data-continues=[page.continues] {
            a.skip href="#main" { "Skip to the content" }
            header.top {
                a.brand href=(links.to("")) { (PreEscaped(ICON)) span { "wakelog" } }
                nav aria-label="Screens" {
                    @for &(section, route) in sections {
                        a href=(links.to(route)) aria-current=[(section == page.section).then_some("page")] { (section) }
                    }
                }
                button.quiet.with-script #show-keys type="button" { "Keys " kbd { "?" } }
            }
            #notice.banner role="status" {}
            #import data-live {
                @if let Some(Import { bytes_left, bytes: all }) = import {
                    label.banner {
                        "Reading your agents' transcripts: " (bytes(bytes_left)) " to go. "
                        progress max=(all) value=(all - bytes_left) {}
                    }
                }
            }
            (page.body)
            (keys())
        }
    };
    document(&page.title, assets, body)
}

/// A page that has its style and script within it, and may fetch nothing.
pub(super) fn standalone(title: &str, content: Markup) -> String {
    let assets = html! {
        meta http-equiv="Content-Security-Policy" content=(standalone_policy());
        meta name="referrer" content="no-referrer";
        link rel="icon" href="data:,";
        style { (PreEscaped(STYLE)) }
        script type="module" { (PreEscaped(SCRIPT)) }
    };
    document(title, assets, html! { body.standalone { (content) (keys()) } })
}

pub(super) fn standalone_policy() -> String {
    let hash = |text: &str| base64::prelude::BASE64_STANDARD.encode(Sha256::digest(text));
    let (style, script) = (hash(STYLE), hash(SCRIPT));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:; \
         form-action 'none'; base-uri 'none'"
    )
}

fn document(title: &str, assets: Markup, body: Markup) -> String {
    finish(html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · wakelog" }
                (assets)
            }
            (body)
        }
    })
}

fn keys() -> Markup {
    html! {
        dialog #keys aria-labelledby="keys-title" closedby="any" {
            h2 #keys-title { "Keys" }
            dl { @for (keys, meaning) in KEYS { dt { @for key in keys.split(' ') { kbd { (key) } " " } } dd { (meaning) } } }
            footer {
                label { input #use-keys type="checkbox" checked; " Use these keys" }
                button #close-keys type="button" { "Close" }
            }
        }
    }
}
