//! The questions that people and agents ask of an archive. The commands and the MCP server share
//! them, so nothing here knows of a terminal or a protocol.

mod attachments;
mod excerpt;
pub(crate) mod grep;
mod input;
mod results;
mod scope;
pub(crate) mod search;
pub(crate) mod usage;
mod when;

pub(crate) use attachments::{Attachments, Outputs, blocks};
pub(crate) use excerpt::Excerpt;
pub(crate) use input::readable_input;
pub(crate) use results::FullResults;
pub(crate) use scope::{Location, Place, Scope};
pub(crate) use when::{When, bounds, time_zone};
