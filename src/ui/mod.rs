//! The interfaces. Each parses a request, calls `app` and renders the answer.

pub(crate) mod cli;
mod mcp;
mod outline;
mod remarks;
mod style;
mod tui;
