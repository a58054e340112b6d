//! The interfaces. Each parses a request, calls `app` and renders the answer.
//!
//! The files beside their folders hold the wording and layout that several of them share.

pub(crate) mod cli;
mod mcp;
mod outline;
mod remarks;
mod status;
mod style;
mod tui;
mod usage_notes;
mod web;
mod word_diff;
