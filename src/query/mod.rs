//! Searches an archive and totals its usage. Every interface shares this code, so it knows nothing of terminals
//! or protocols.

mod active_time;
mod attachments;
mod changes;
mod commits;
mod diff;
mod edits;
mod excerpt;
pub(crate) mod files;
pub(crate) mod grep;
mod input;
pub(crate) mod outline;
mod phrase;
pub(crate) mod raw;
pub(crate) mod recap;
mod results;
mod scope;
pub(crate) mod search;
pub(crate) mod secrets;
mod session_cache;
pub(crate) mod sessions;
pub(crate) mod usage;
mod when;

pub(crate) use active_time::ActiveTime;
pub(crate) use attachments::{Attachments, Outputs, blocks};
pub(crate) use changes::{ChangedFile, Changes, short_target};
#[cfg(any(fuzzing, test))]
pub(crate) use commits::read_git_commands;
pub(crate) use commits::{Commit, PullRequest, commits_in, git_activity};
pub(crate) use diff::{diff_of, edits_with_subagents, net_diffs};
pub(crate) use edits::{EditReader, diffs_in, edits_in_diff, edits_in_input};
pub(crate) use excerpt::Excerpt;
pub(crate) use input::readable_input;
pub(crate) use phrase::Folded;
pub(crate) use results::FullResults;
pub(crate) use scope::{Location, Place, Scope};
pub(crate) use session_cache::{Origin, SessionCache, TimeLimit};
pub(crate) use when::{When, bounds, time_zone};
