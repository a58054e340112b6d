//! Integration tests, in one binary so that they are linked once.

#![allow(clippy::unwrap_used, reason = "a helper that cannot go on fails its test")]

mod antigravity;
mod background;
mod bad_input;
mod claude;
mod cline;
mod codex;
mod contract;
mod copilot;
mod cursor;
mod documents;
mod export;
mod filters;
mod fixtures;
mod folders;
mod followed;
mod forget;
mod forks;
mod gemini;
mod grep;
mod keys;
mod live;
mod long_results;
mod mcp;
mod monitor;
mod opencode;
mod pi;
mod push;
mod qwen;
mod random_faults;
mod reading;
mod restore;
mod roo;
mod search;
mod service;
mod settings;
mod support;
mod sync;
mod usage;
mod verify;
mod views;
mod waste;
mod watcher;
