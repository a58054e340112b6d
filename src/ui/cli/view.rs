//! `wakelog view`

use std::io::Write;

use anyhow::Context as _;
use serde::Serialize;

use super::team::TeamArgs;
use super::terminal::{Out, clean_line, eprint_line};
use super::{Context, Exit};

use crate::sys::signals::{STOP, on_signals};
use crate::ui::web::{DEFAULT_PORT, Server};

/// Read, search and watch sessions in your browser
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wakelog view\n  wakelog view last")]
pub(super) struct Args {
    /// Begin at this session: its id, the start of one, or `last`
    id: Option<String>,
    #[arg(long, value_name = "N", help = format!("Listen on this port of 127.0.0.1; 0 is any [default: {DEFAULT_PORT}, or any if that is taken]"))]
    port: Option<u16>,
    /// Only print the link
    #[arg(long)]
    no_open: bool,
    /// Also answer to this host name, such as that of a proxy; may be repeated
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    #[command(flatten)]
    pub source: TeamArgs,
}

#[derive(Serialize)]
struct Listening {
    url: String,
    base: String,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        // Only a named session is worth waiting for a sync.
        let session = |id: &str| anyhow::Ok(context.read()?.session(id)?.id);
        let session = self.id.as_deref().map(session).transpose()?;
        let offer_link = |link: &str| eprint_line(format_args!("A new link, for another browser: {link}"));
        let server = Server::bind(context.app.clone(), self.port, self.allow_host, session.as_deref(), offer_link)?;

        let is_remote = std::env::var_os("SSH_CONNECTION").is_some_and(|value| !value.is_empty());
        let page = (!self.no_open && !is_remote).then(|| open_browser(&server)).transpose();
        let mut page = page.inspect_err(|error| tracing::warn!("{error:#}; open the link yourself")).ok().flatten();
        on_signals(&STOP, move |_| {
            drop(page.take());
            std::process::exit(0)
        })?;

        let url = server.login_link(true)?;
        if context.json() {
            out.json(&Listening { url, base: server.base() })?;
        } else {
            writeln!(out, "{url}")?;
        }
        out.flush()?;
        if is_remote {
            let (port, host) = (server.port(), nix::unistd::gethostname().unwrap_or_default());
            let host = clean_line(&host.to_string_lossy()).into_owned();
            eprint_line(format_args!("First run this on your own machine: ssh -N -L {port}:127.0.0.1:{port} {host}"));
        }
        if !context.json() {
            eprint_line("That link logs in once, within ten minutes. Ctrl-C ends the viewer.");
        }
        server.run().map(|()| Exit::Success)
    }
}

/// Opens a file that only this user can read, which leads on to a login. The file lasts until it is dropped.
fn open_browser(server: &Server) -> anyhow::Result<tempfile::NamedTempFile> {
    let mut page = tempfile::Builder::new().prefix("wakelog-").suffix(".html").tempfile()?;
    page.write_all(server.login_page()?.as_bytes())?;
    open::that_detached(page.path()).context("cannot start a browser")?;
    Ok(page)
}
