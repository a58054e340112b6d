//! Exports stored rows as feed events, training pairs and Markdown.

pub(crate) mod feed;
pub(crate) mod markdown;
pub(crate) mod notifications;
pub(crate) mod pairs;
