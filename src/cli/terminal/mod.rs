//! Writing for people and for scripts. Transcript text goes through `clean` or `Out::json`, always.

mod out;
mod table;
mod text;

pub(super) use out::{BAD, BOLD, DIM, GOOD, NOTE, Out, PLAIN, tell};
pub(super) use table::{Column, Table};
pub(super) use text::{ago, bytes, clean, clean_line, clip, duration, local_time, one_line, outcome, short_count};
