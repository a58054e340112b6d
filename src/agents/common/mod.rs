//! What the formats have in common.

mod bundle;
mod call;
mod columns;
mod content;
mod database;
mod editor;
pub(super) mod genai;
mod item;
mod json;
mod json_lines;
mod lenient;
mod local_time;
mod occurrences;
mod path;
mod recent;
mod stored_with;
mod tables;
mod vendors;

pub(super) use bundle::{Bundle, SessionFolder, Settings};
pub(super) use call::{exit_code_after, exit_code_on_line, folders_in, is_view, new_call, status_of_exit, target};
pub(super) use columns::{count_column, has_column, json_or_string, text_column, to_json, write_json};
pub(super) use content::{Block, Content, Media, Prose, element, join, string_after};
pub(super) use database::{Database, LargeDatabase};
pub(super) use editor::{application_folders, path_in_uri};
pub(super) use item::Item;
pub(super) use json::{argument, embedded, json_or_text, number_in};
pub(super) use json_lines::for_each_line;
pub(super) use lenient::{Lenient, Str, Time};
pub(super) use local_time::{from_local_time, from_utc};
pub(super) use occurrences::Occurrences;
pub(super) use path::{components, export_name, hex, is_plain_name, is_uuid, matches_layout};
pub(super) use recent::{OpenCalls, Recent};
pub(super) use stored_with::StoredWith;
pub(super) use tables::{Export, MessageTable, export_end, known_columns, list_sessions};
pub(super) use vendors::{AnthropicBlock, FunctionCall};
