//! The viewer: pages that are rendered here from `app`, a read-only server for them, and `export --html`.
//!
//! Every page works without its script. The script only fetches the same pages again, and patches in what changed.

mod access;
mod changes;
mod export;
mod layout;
mod links;
mod pages;
mod params;
mod parts;
mod routes;
mod server;
mod session;
mod text;

pub(super) use export::write_html;
pub(super) use server::{DEFAULT_PORT, Server};
