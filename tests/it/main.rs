//! Integration tests, in one binary so that they are linked once.

mod antigravity;
mod claude;
mod cline;
mod codex;
mod contract;
mod copilot;
mod cursor;
mod documents;
mod fixtures;
mod folders;
mod followed;
mod gemini;
mod keys;
mod long_results;
mod opencode;
mod pi;
mod qwen;
mod roo;
mod support;
mod views;
#![allow(clippy::unwrap_used, reason = "a helper that cannot go on fails its test")]

mod bad_input;
mod forget;
mod forks;
mod live;
mod random_faults;
mod reading;
mod restore;
mod settings;
mod support;
mod sync;
mod verify;
mod watcher;
