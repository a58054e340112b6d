//! Integration tests, in one binary so that they are linked once.

mod antigravity;
mod claude;
mod codex;
mod contract;
mod fixtures;
mod keys;
mod opencode;
mod support;
mod watcher;
