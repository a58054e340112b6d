//! Markdown in which raw HTML is text, a link shows its target, and a picture is never fetched.

use std::cmp::Reverse;

use axum::http::Uri;
use maud::{Markup, PreEscaped, Render, html};
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::Highlighter;
use crate::model::text::clip;

/// A paragraph of a prompt that has one of these is shown as it was typed.
const PASTED: [&str; 4] = ["\\", "__", "\n    ", "\n\t"];

/// People paste code and paths into a prompt without marking them, so less of it is taken for markup.
pub(in crate::ui::web) fn markdown(text: &str, is_prompt: bool, highlighter: &Highlighter) -> Markup {
    let mut parser = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).into_offset_iter();
    // The parser drops a line such as `[ERROR]: refused`, which it takes to define a link.
    let mut definitions = Vec::from_iter(parser.reference_definitions().iter().map(|(_, it)| it.span.clone()));
    definitions.sort_by_key(|span| Reverse(span.start));
    // What closes each open link, which a picture's link may be within.
    let (mut events, mut closings) = (Vec::new(), Vec::new());
    let raw = |html: String| Event::InlineHtml(html.into());
    let verbatim = |source: &str| raw(html! { p.verbatim { (source.trim_end()) } }.into_string());
    while let Some((event, span)) = parser.next() {
        while let Some(definition) = definitions.pop_if(|it| it.start < span.start) {
            events.push(verbatim(&text[definition]));
        }
        let source = &text[span];
        let event = match event {
            Event::Start(Tag::Paragraph) if is_prompt && PASTED.iter().any(|sign| source.contains(sign)) => {
                parser.by_ref().take_while(|(event, _)| *event != Event::End(TagEnd::Paragraph)).for_each(drop);
                verbatim(source)
            }
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) if is_prompt => {
                Event::Text(source.get(..1).unwrap_or_default().into())
            }
            // A list keeps the numbers that were written.
            Event::Start(Tag::Item) => {
                let number =
                    source.trim_start().split_once(['.', ')']).and_then(|(number, _)| number.parse::<u32>().ok());
                raw(number.map_or("<li>".to_owned(), |number| format!("<li value=\"{number}\">")))
            }
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::Start(Tag::HtmlBlock) => raw("<p class=\"verbatim\">".to_owned()),
            Event::End(TagEnd::HtmlBlock) => raw("</p>".to_owned()),
            // People and models both mean their line breaks.
            Event::SoftBreak => Event::HardBreak,
            Event::Start(Tag::CodeBlock(kind)) => {
                let code = parser
                    .by_ref()
                    .map_while(|(event, _)| if let Event::Text(text) = event { Some(text) } else { None });
                let code = code.fold(String::new(), |all, text| all + &text);
                let language = if let CodeBlockKind::Fenced(language) = &kind { language } else { "" };
                raw(html! { pre { code { (highlighter.block(&code, language)) } } }.into_string())
            }
            Event::Start(Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. }) => {
                let shows_itself = link_type == pulldown_cmark::LinkType::Autolink;
                let (opening, closing) = link(&dest_url, closings.is_empty(), shows_itself);
                closings.push(closing);
                raw(opening)
            }
            Event::End(TagEnd::Link | TagEnd::Image) => raw(closings.pop().unwrap_or_default()),
            Event::Start(Tag::Heading { level, .. }) => raw(format!("<{}>", below_page_headings(level))),
            Event::End(TagEnd::Heading(level)) => raw(format!("</{}>", below_page_headings(level))),
            Event::Start(Tag::Table(columns)) => {
                events.push(raw("<div class=\"scrolls\" tabindex=\"0\">".to_owned()));
                // An alignment would be written as a style attribute, which the content security policy refuses.
                Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
            }
            Event::End(TagEnd::Table) => {
                events.push(Event::End(TagEnd::Table));
                raw("</div>".to_owned())
            }
            other => other,
        };
        events.push(event);
    }
    events.extend(definitions.into_iter().rev().map(|definition| verbatim(&text[definition])));
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    PreEscaped(html)
}

/// The HTML before and after a link's label. Only a web address becomes a link.
fn link(target: &str, may_be_link: bool, shows_itself: bool) -> (String, String) {
    let address =
        target.parse::<Uri>().ok().filter(|uri| may_be_link && matches!(uri.scheme_str(), Some("http" | "https")));
    // A browser ends the host at a backslash, and `user@` can pass for one.
    let address = address.filter(|uri| uri.authority().is_some_and(|host| !host.as_str().contains(['@', '\\'])));
    let escaped = target.render().into_string();
    let Some(address) = address else {
        return (format!("<span class=\"reference\" title=\"{escaped}\">"), "</span>".to_owned());
    };
    let place = format!("{}{}", address.host().unwrap_or_default(), clip(address.path().trim_end_matches('/'), 48));
    let shown = html! { @if !shows_itself { " " small.muted { "(" (place) ")" } } };
    (format!("<a href=\"{escaped}\" rel=\"noreferrer\" target=\"_blank\">"), format!("</a>{}", shown.into_string()))
}

fn below_page_headings(level: HeadingLevel) -> HeadingLevel {
    if level <= HeadingLevel::H2 { HeadingLevel::H3 } else { HeadingLevel::H4 }
}
