//! Output for people and for scripts. Transcript text must always pass through `clean` or `Out::json`.

mod diff;
mod out;
mod pager;
mod progress;
mod table;

pub(super) use crate::model::text::{
    ago, bytes, clean, clean_line, clip, duration, joined, local_time, one_line, outcome, short_count,
};
pub(super) use crate::ui::style::{BAD, BOLD, DIM, GOOD, NOTE, PERSON, PLAIN};
pub(super) use diff::write_diff;
pub(super) use out::{MAX_WIDTH, Out, ask, eprint_line, eprint_list, wrapping};
pub(super) use pager::keep_pager_open;
pub(super) use progress::{upgrade_progress, with_named_bar, with_progress_bar};
pub(super) use table::{Column, Table};
