//! The HTTP server. All of the viewer's async code is in this file.

use std::convert::Infallible;
use std::io::ErrorKind::AddrInUse;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::State;
use axum::handler::Handler;
use axum::http::header::{ALLOW, CONTENT_SECURITY_POLICY, CONTENT_TYPE, COOKIE, HOST, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use tokio::sync::watch;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::WatchStream;

use super::access::{Access, Key};
use super::changes::{self, Changes};
use super::layout::{self, HTML};
use super::links::Links;
use super::routes::{self, Reply};
use crate::app::App;

pub(in crate::ui) const DEFAULT_PORT: u16 = 7463;

/// How many pages are rendered at once, which bounds memory.
const RENDERERS: usize = 3;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: [(&str, &str); 5] = [
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

pub(in crate::ui) struct Server {
    listener: TcpListener,
    site: Site,
}

struct Site {
    app: App,
    access: Access,
    links: Links,
    port: u16,
    /// Where a login leads.
    start: String,
    changes: watch::Receiver<Changes>,
    /// Prints a link for a browser that has none that works.
    offer_link: fn(&str),
}

impl Server {
    /// Without a port it takes the usual one, or else any. A login leads to `session`, if one is named.
    pub fn bind(
        app: App,
        port: Option<u16>,
        other_hosts: Vec<String>,
        session: Option<&str>,
        offer_link: fn(&str),
    ) -> Result<Self> {
        let (bind, wanted) = (|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)), port.unwrap_or(DEFAULT_PORT));
        let file = app.config().data_folder.join("view");
        let (listener, saved_key) = match bind(wanted) {
            // Whoever has the port may have been sent the saved cookie.
            Err(error) if error.kind() == AddrInUse && port.is_none() => (bind(0), None),
            bound => (bound, Key::saved(&file)),
        };
        let listener =
            listener.with_context(|| format!("cannot listen on port {wanted}; choose another with --port"))?;
        let (port, changes) = (listener.local_addr()?.port(), changes::follow(&app)?);
        let access = Access::new(saved_key.map_or_else(|| Key::create(&file), Ok)?, other_hosts);
        let links = Links::new(&access.key.folder, app.config().options.team);
        let start = session.map_or_else(|| links.to(""), |id| links.session(id));
        Ok(Self { listener, site: Site { app, access, links, port, start, changes, offer_link } })
    }

    pub fn port(&self) -> u16 {
        self.site.port
    }

    pub fn base(&self) -> String {
        self.site.address("")
    }

    /// A link that logs in once.
    pub fn login_link(&self, is_printed: bool) -> Result<String> {
        self.site.login_link(is_printed)
    }

    /// A page that leads to a link of its own. A link on a browser's command line would be visible to other users.
    pub fn login_page(&self) -> Result<String> {
        Ok(forward(&self.login_link(false)?).into_string())
    }

    /// Serves until the process ends.
    pub fn run(self) -> Result<()> {
        let runtime =
            tokio::runtime::Builder::new_current_thread().max_blocking_threads(RENDERERS).enable_all().build()?;
        self.listener.set_nonblocking(true)?;
        let service = respond.with_state(Arc::new(self.site)).into_make_service();
        Ok(runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(self.listener)?, service).await })?)
    }
}

async fn respond(State(site): State<Arc<Site>>, method: Method, uri: Uri, headers: HeaderMap) -> Response {
    let mut response = match site.admit(&method, &uri, &headers) {
        Err(refusal) => *refusal,
        Ok("events") => site.events(),
        Ok(route) => {
            let (route, query) = (route.to_owned(), uri.query().unwrap_or_default().to_owned());
            let reply = tokio::task::spawn_blocking(move || {
                let import = site.changes.borrow().import;
                routes::answer(&site.app, &site.links, import, &route, &query)
            });
            match reply.await {
                Ok(Reply { status, media_type, body }) => (status, [(CONTENT_TYPE, media_type)], body).into_response(),
                Err(_) => {
                    notice(StatusCode::INTERNAL_SERVER_ERROR, "This page failed", html! { "That is a bug in wakelog." })
                }
            }
        }
    };
    let headers = response.headers_mut();
    headers.entry(CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static(POLICY));
    HEADERS.into_iter().for_each(|(name, value)| drop(headers.insert(name, HeaderValue::from_static(value))));
    response
}

impl Site {
    fn address(&self, route: &str) -> String {
        format!("http://127.0.0.1:{}{}", self.port, self.links.to(route))
    }

    fn login_link(&self, is_printed: bool) -> Result<String> {
        Ok(self.address(&format!("login/{}", self.access.new_ticket(is_printed)?)))
    }

    /// The route of a request that may read, or else the whole answer.
    fn admit<'a>(&self, method: &Method, uri: &'a Uri, headers: &HeaderMap) -> Result<&'a str, Box<Response>> {
        let values = |name| headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
        if !values(HOST).next().is_some_and(|host| self.access.allows_host(host)) {
            let advice = html! { "To reach the viewer by this name, start it with " code { "--allow-host NAME" } "." };
            return Err(notice(StatusCode::FORBIDDEN, "This host name is not allowed", advice).into());
        }
        if method != Method::GET {
            let refusal =
                notice(StatusCode::METHOD_NOT_ALLOWED, "The viewer only reads", html! { "It answers only GET." });
            return Err(([(ALLOW, "GET")], refusal).into_response().into());
        }
        let (route, has_cookie) = (self.access.route(uri.path()), values(COOKIE).any(|it| self.access.has_cookie(it)));
        match route.map(|route| (route, route.strip_prefix("login/"))) {
            // After a redirect from another origin, a browser would withhold a strict cookie. So a page goes on instead.
            Some((_, Some(ticket))) if self.access.redeem(ticket) || has_cookie => {
                let headers = [(SET_COOKIE, self.access.cookie()), (CONTENT_TYPE, HTML.to_owned())];
                Err((headers, forward(&self.start).into_string()).into_response().into())
            }
            Some((route, None)) if has_cookie => Ok(route),
            _ => {
                if uri.path() != "/favicon.ico"
                    && !self.access.has_printed_ticket()
                    && let Ok(link) = self.login_link(true)
                {
                    (self.offer_link)(&link);
                }
                let advice = html! {
                    "Open the last link that " code { "wakelog view" } " printed. "
                    "A link works once, for ten minutes, and a new one is printed when it is needed."
                };
                Err(notice(StatusCode::FORBIDDEN, "You are not logged in", advice).into())
            }
        }
    }

    /// An event at once, and one at each change. A page that gets one asks for what it lacks.
    fn events(&self) -> Response {
        let event =
            |changes: Changes| Event::default().retry(Duration::from_millis(500)).data(changes.last.to_string());
        let events = WatchStream::new(self.changes.clone()).map(event).map(Ok::<_, Infallible>);
        Sse::new(events).keep_alive(KeepAlive::default()).into_response()
    }
}

fn forward(to: &str) -> Markup {
    html! {
        (maud::DOCTYPE)
        html lang="en" {
            meta http-equiv="refresh" content={ "0; url=" (to) };
            meta name="color-scheme" content="light dark";
            title { "wakelog" }
            a href=(to) { "Open wakelog" }
        }
    }
}

/// A page for someone who may not even fetch the style sheet.
fn notice(status: StatusCode, title: &str, advice: Markup) -> Response {
    let page = layout::standalone(title, html! { main.empty { h1 { (title) } p { (advice) } } });
    let policy = layout::standalone_policy() + "; frame-ancestors 'none'";
    (status, [(CONTENT_TYPE, HTML.to_owned()), (CONTENT_SECURITY_POLICY, policy)], page).into_response()
}
