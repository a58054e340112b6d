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
mod watcher;
