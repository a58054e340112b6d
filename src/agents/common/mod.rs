//! What the formats have in common.

mod call;
mod content;
mod database;
mod editor;
pub(super) mod genai;
mod item;
mod json;
mod lenient;
mod occurrences;
mod path;
mod recent;
mod sqlite;

pub(super) use call::{exit_code_after, exit_code_on_line, folders_in, new_call, status_of_exit, target};
pub(super) use content::{Block, Content, Media, Prose, element, join, string_after};
pub(super) use database::{count_column, has_column, text_column, to_json, write_json};
pub(super) use editor::{application_folders, path_in_uri};
pub(super) use item::Item;
pub(super) use json::{argument, embedded, json_or_text};
pub(super) use lenient::{Lenient, Str, Time};
pub(super) use occurrences::Occurrences;
pub(super) use path::{components, is_plain_name, is_uuid, matches_layout};
pub(super) use recent::{OpenCalls, Recent};
pub(super) use sqlite::Database;
