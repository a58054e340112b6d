//! How long it takes to list sessions, rank them by words, and search.

use anyhow::Result;

use crate::measure::{Figures, median_ms};
use crate::product::Product;

/// The corpus is made from this project's own text, which has these words.
const COMMANDS: [(&str, &[&str]); 10] = [
    ("list of 30 with cost, ms", &["sessions", "--no-subagents", "--limit", "30"]),
    ("list sorted by cost, ms", &["sessions", "--sort", "cost", "--limit", "30"]),
    ("sessions by two words, ms", &["sessions", "vacuum", "tombstones"]),
    ("sessions by a question, ms", &["sessions", "why did the daemon keep reading the files of a session?"]),
    ("sessions with two typos, ms", &["sessions", "transacton", "chekcpoint"]),
    ("search, rare word, ms", &["search", "tombstones"]),
    ("search, commonest word, ms", &["search", "the"]),
    ("search, the same in one project, ms", &["search", "the", "--project", "project-7"]),
    ("search, common punctuation, ms", &["search", "=>"]),
    ("search, absent punctuation, ms", &["search", "=>=>=>"]),
];

pub fn measure(product: &Product) -> Result<Figures> {
    product.time(&["sync"])?;
    let time = |(name, args): (_, &[&str])| Ok((name, median_ms(product, &[args, &["--no-sync", "--json"]].concat())?));
    COMMANDS.into_iter().map(time).collect()
}
