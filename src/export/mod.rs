//! Turns stored rows into what leaves the archive: feed events, training pairs and Markdown.

pub(crate) mod feed;
pub(crate) mod markdown;
pub(crate) mod pairs;
