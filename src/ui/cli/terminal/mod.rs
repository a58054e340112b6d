//! Writing for people and for scripts. Transcript text goes through `clean` or `Out::json`, always.

mod out;
mod table;

pub(super) use crate::model::text::{
    ago, bytes, clean, clean_line, clip, duration, local_time, one_line, outcome, short_count,
};
pub(super) use out::{BAD, BOLD, DIM, GOOD, NOTE, Out, PLAIN, tell};
pub(super) use table::{Column, Table};
