//! What the formats have in common.

mod call;
mod content;
mod database;
pub(super) mod genai;
mod item;
mod layout;
mod lenient;
mod occurrences;
mod path;
mod recent;

pub(super) use call::{canonical, exit_code_after, exit_code_on_line, json_or_text, status_of_exit, target};
pub(super) use content::{Block, Content, Media, Prose, element, join, string_after};
pub(super) use database::{has_column, text_column, write_json};
pub(super) use item::Item;
pub(super) use layout::lies_along;
pub(super) use lenient::{Lenient, Str, Time};
pub(super) use occurrences::Occurrences;
pub(super) use path::{components, is_plain_name, is_uuid};
pub(super) use recent::{OpenCalls, Recent};
