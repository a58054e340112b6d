//! Integration tests, in one binary so that they are linked once.

mod support;
mod watcher;
